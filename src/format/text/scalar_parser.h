/* scalar_parser.h: parses non-nested values from the text of CSV fields and JSON strings. The inline fast paths handle
 * the most common forms in padded input; tr_read_scalar handles all forms. */
#pragma once

#include <float.h>

#include "format/text/lossless.h"
#include "format/text/structural_index.h"
#include "format/text_input.h"

/* The fast path for a column in a decoder's inner loop. */
typedef enum {
    TR_FAST_NONE, /* No fast path. */
    TR_FAST_STRING,
    TR_FAST_BOOLEAN,
    TR_FAST_INT,
    TR_FAST_BIGINT,
    TR_FAST_DECIMAL,      /* Of up to 18 digits. */
    TR_FAST_EXACT_DOUBLE, /* Only values whose digits a DOUBLE preserves. */
    TR_FAST_DOUBLE,
    TR_FAST_OTHER_NUMBER, /* TINYINT, SMALLINT, FLOAT or a wider DECIMAL. */
    TR_FAST_TIMESTAMP,    /* In ms. */
    TR_FAST_INSTANT,      /* TIMESTAMP_LTZ, in ms. */
    TR_FAST_OTHER_TIME,   /* DATE, or a timestamp of another precision. */
} tr_fast_kind;

tr_fast_kind tr_get_fast_kind(const tr_type *type);
static inline tr_fast_kind tr_get_lossless_kind(tr_fast_kind kind) {
    return kind == TR_FAST_DOUBLE ? TR_FAST_EXACT_DOUBLE : kind;
}
static inline bool tr_is_fast_number(tr_fast_kind kind) { return kind >= TR_FAST_INT && kind <= TR_FAST_OTHER_NUMBER; }
/* Whether JSON has such a value in quotes. */
static inline bool tr_is_fast_text(tr_fast_kind kind) { return kind == TR_FAST_STRING || kind >= TR_FAST_TIMESTAMP; }

/* Appends the value of `text` to `column`, or appends NULL and sets `error` unless it is set already. */
void tr_read_scalar(tr_bytes text, const char *name, tr_builder *column, tr_decoder_output *out,
                    tr_record_error *error);
/* Appends NULL instead of `text`, and sets `error` likewise. */
void tr_reject_value(tr_bytes text, const char *name, const char *hint, tr_builder *column, tr_record_error *error);
/* Returns an error if the last row has a NULL in a NOT NULL column. */
tr_record_error tr_check_not_null(const tr_format_spec *spec, const tr_decoder_output *out);
bool tr_reads_not_null(const tr_format_spec *spec);

/* The value of eight digits, each a byte from 0 to 9, with the most significant in the lowest byte. */
TR_INLINE uint64_t tr_combine_digits(uint64_t word) {
    word = (word * 2561) >> 8 & 0x00FF00FF00FF00FFu;
    word = (word * 6553601) >> 16 & 0x0000FFFF0000FFFFu;
    return (word * 42949672960001u) >> 32;
}

/* Parses up to eight digits at once, and returns their number. If that is 0, `*value` is unspecified. */
TR_INLINE size_t tr_fast_parse_digits(const char *at, uint64_t *value) {
    uint64_t word = tr_load_word(at) ^ 0x3030303030303030u;
    uint64_t others = ((word + 0x7676767676767676u) | word) & 0x8080808080808080u;
    uint64_t bits = (uint64_t)__builtin_ctzg(others >> 7, 64);
    *value = tr_combine_digits(word << (-bits & 63));
    return bits / 8;
}

extern const int64_t tr_short_powers_of_ten[19];

/* Parses up to 16 digits; the caller must reject any that follow. Returns their end, or `at` if there are none. */
TR_INLINE const char *tr_fast_parse_unsigned(const char *at, uint64_t *value) {
    size_t count = tr_fast_parse_digits(at, value);
    if (TR_LIKELY(!tr_is_digit(at[count]))) return at + count;
    uint64_t low;
    count = tr_fast_parse_digits(at + 8, &low);
    *value = *value * (uint64_t)tr_short_powers_of_ten[count] + low;
    return at + 8 + count;
}

/* Each reader below returns the end of the value, or nullptr. The caller checks that the value does end there. */

TR_INLINE const char *tr_fast_parse_integer(const char *at, int64_t *value) {
    uint64_t digits;
    if (TR_UNLIKELY(*at == '-')) {
        const char *end = tr_fast_parse_unsigned(at + 1, &digits);
        *value = -(int64_t)digits;
        return end == at + 1 ? nullptr : end;
    }
    const char *end = tr_fast_parse_unsigned(at, &digits);
    *value = (int64_t)digits;
    return end == at ? nullptr : end;
}

/* JSON forbids "007". `end` may be nullptr. */
TR_INLINE const char *tr_reject_leading_zero(const char *at, const char *end) {
    if (TR_LIKELY(*at > '0')) return end;
    at += *at == '-';
    return at[0] == '0' && tr_is_digit(at[1]) ? nullptr : end;
}

/* Digits with an optional fraction, 18 at most, as their sign, value and the number of them after the point. */
TR_INLINE const char *tr_fast_parse_fraction(const char *at, bool *negative, int64_t *digits, int *scale) {
    *negative = *at == '-';
    at += *negative;
    uint64_t whole, fraction = 0;
    const char *point = tr_fast_parse_unsigned(at, &whole), *end = point;
    if (point == at) return nullptr;
    *scale = 0;
    if (*point == '.') {
        end = tr_fast_parse_unsigned(point + 1, &fraction);
        *scale = (int)(end - point - 1);
        if (*scale == 0 || end - at > 19) return nullptr;
    }
    *digits = (int64_t)whole * tr_short_powers_of_ten[*scale] + (int64_t)fraction;
    return end;
}

TR_INLINE const char *tr_fast_parse_decimal(const char *at, const tr_type *type, int64_t *value) {
    bool negative;
    int scale;
    const char *end = tr_fast_parse_fraction(at, &negative, value, &scale);
    if (!end || scale > type->scale || *value >= tr_short_powers_of_ten[type->precision - type->scale + scale])
        return nullptr;
    *value *= (negative ? -1 : 1) * tr_short_powers_of_ten[type->scale - scale];
    return end;
}

/* Both operands of the division are exact, so its one rounding is the right one. */
TR_INLINE const char *tr_fast_parse_double(const char *at, double *value) {
    bool negative;
    int scale;
    int64_t digits;
    const char *end = tr_fast_parse_fraction(at, &negative, &digits, &scale);
    if (!end || digits > INT64_C(1) << 53) return nullptr;
    *value = (double)digits / (double)tr_short_powers_of_ten[scale] * (negative ? -1.0 : 1.0);
    return end;
}

/* The last minute parsed in a column, which consecutive events usually share. */
typedef struct {
    uint64_t text[2];
    int64_t ms;
} tr_minute_cache;

#define TR_EMPTY_MINUTE_CACHE                                                                                          \
    ((tr_minute_cache){{0x2D31302D30373931u, 0x30303A3030203130u}, 0}) /* 1970-01-01 00:00                             \
                                                                        */

bool tr_minute_cache_fill(tr_minute_cache *cache, const char *at);

/* "2025-06-01 23:59:30" with a space or T, and a fraction of up to three digits. With `predicts_length`, the result for
 * three digits does not depend on the data, so a caller that continues there need not wait for it. */
TR_INLINE const char *tr_fast_parse_timestamp(const char *at, tr_minute_cache *cache, bool predicts_length,
                                              int64_t *ms) {
    if (TR_UNLIKELY((tr_load_word(at) ^ cache->text[0]) | (tr_load_word(at + 8) ^ cache->text[1])) &&
        !tr_minute_cache_fill(cache, at))
        return nullptr;
    /* After this each byte of ":59.999" is its digit, and the separators are 0. The addition overflows a byte's
     * seven low bits wherever it is above its limit. */
    uint64_t rest = tr_load_word(at + 16) ^ 0x3030302E30303Au;
    uint64_t wrong = ((rest + 0x7676767F767A7Fu) | rest) & 0x80808080808080u;
    size_t length = 7;
    if (!predicts_length || wrong) {
        if (TR_UNLIKELY(wrong & 0xFFFFFF)) return nullptr;
        length = (size_t)__builtin_ctzll(wrong | UINT64_C(1) << 63) / 8;
        rest &= (UINT64_C(1) << 8 * length) - 1;
        length -= length == 4; /* A point without digits is not part of the value. */
    }
    /* The five digits, moved together to the end of a word. */
    *ms = cache->ms + (int64_t)tr_combine_digits((uint64_t)(uint32_t)rest << 16 | rest >> 32 << 40);
    return at + 16 + length;
}

const char *tr_fast_parse_other_number(const char *at, const tr_type *type, void *slot);
const char *tr_fast_parse_other_time(const char *at, const tr_type *type, tr_minute_cache *cache, void *slot);

/* Any kind but a string, into `values` at `row`. */
TR_INLINE const char *tr_fast_parse_value(tr_fast_kind kind, const tr_type *type, tr_minute_cache *minute,
                                          const char *at, void *values, size_t row) {
    const char *end;
    int64_t integer;
    switch (kind) {
    case TR_FAST_BIGINT: return tr_fast_parse_integer(at, (int64_t *)values + row);
    case TR_FAST_DECIMAL: return tr_fast_parse_decimal(at, type, (int64_t *)values + row);
    case TR_FAST_DOUBLE: return tr_fast_parse_double(at, (double *)values + row);
    case TR_FAST_EXACT_DOUBLE:
        end = tr_fast_parse_double(at, (double *)values + row);
        return TR_LIKELY(end && end - at <= DBL_DIG) ? end : tr_read_exact_double(at, end, (double *)values + row);
    case TR_FAST_INT:
        end = tr_fast_parse_integer(at, &integer);
        ((int32_t *)values)[row] = (int32_t)integer;
        return integer == (int32_t)integer ? end : nullptr;
    case TR_FAST_BOOLEAN: {
        const bool is_true = tr_xor_words(at, "true", 0, 4) == 0;
        const bool is_false = (tr_load_word(at) & 0xFFFFFFFFFF) == tr_load_word("false\0\0");
        ((uint8_t *)values)[row] = is_true;
        return is_true || is_false ? at + 5 - is_true : nullptr;
    }
    case TR_FAST_TIMESTAMP:
    case TR_FAST_INSTANT:
        end = tr_fast_parse_timestamp(at, minute, false, (int64_t *)values + row);
        return kind == TR_FAST_TIMESTAMP ? end : end && *end == 'Z' ? end + 1 : nullptr;
    case TR_FAST_OTHER_NUMBER:
        return tr_fast_parse_other_number(at, type, (char *)values + row * tr_type_get_width(type));
    case TR_FAST_OTHER_TIME:
        return tr_fast_parse_other_time(at, type, minute, (char *)values + row * tr_type_get_width(type));
    default: return nullptr;
    }
}
