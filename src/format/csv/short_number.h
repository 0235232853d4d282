/* short_number.h: parses an unsigned number of up to 8 characters from one word. Unlike the parsers of scalar_parser.h,
 * it knows the field's length, and need not search for the end of the digits. */
#pragma once

#include "format/text/scalar_parser.h"

/* Each byte of `word` is a character XOR '0', and the last digit is in the highest. */
TR_INLINE bool tr_csv_combine_if_digits(uint64_t word, int64_t *value) {
    *value = (int64_t)tr_combine_digits(word);
    return !(((word + 0x7676767676767676u) | word) & 0x8080808080808080u);
}

/* `text` has 1 to 8 bytes. */
TR_INLINE uint64_t tr_csv_load_right_aligned(tr_bytes text) {
    return (tr_load_word(text.data) ^ 0x3030303030303030u) << (-8 * text.length & 63);
}

/* For text with exactly `scale` digits after the point, which is from 1 to 6. */
TR_INLINE bool tr_csv_parse_short_decimal(tr_bytes text, int scale, int64_t limit, int64_t *value) {
    const int point_shift = 8 * (7 - scale);
    const uint64_t word = tr_csv_load_right_aligned(text) ^ (uint64_t)('.' ^ '0') << point_shift;
    const uint64_t whole = word & ((UINT64_C(1) << point_shift) - 1);
    return text.length > (size_t)scale + 1 && !(word >> point_shift & 0xFF) &&
           tr_csv_combine_if_digits((word ^ whole) | whole << 8, value) && *value < limit;
}

TR_INLINE bool tr_csv_has_short_numbers(tr_fast_kind kind, const tr_type *type) {
    return kind == TR_FAST_INT || kind == TR_FAST_BIGINT ||
           (kind == TR_FAST_DECIMAL && type->scale >= 1 && type->scale <= 6);
}

/* Writes to `values` at `row`, even if it returns false. `text` is padded. Requires tr_csv_has_short_numbers. */
TR_INLINE bool tr_csv_parse_short_number(tr_fast_kind kind, const tr_type *type, tr_bytes text, void *values,
                                         size_t row) {
    if (text.length - 1 >= sizeof(uint64_t)) return false;
    if (kind == TR_FAST_DECIMAL)
        return tr_csv_parse_short_decimal(text, type->scale, tr_short_powers_of_ten[type->precision],
                                          (int64_t *)values + row);
    int64_t value;
    const bool is_valid = tr_csv_combine_if_digits(tr_csv_load_right_aligned(text), &value);
    if (kind == TR_FAST_INT)
        ((int32_t *)values)[row] = (int32_t)value;
    else
        ((int64_t *)values)[row] = value;
    return is_valid;
}
