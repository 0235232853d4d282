/* Functions that measure, search or cut a string. Their results point into the argument. */
#include <utf8proc.h>

#include "column/number_text.h"
#include "expr/text/text_call.h"

TR_VECTORIZED static tr_status char_length(tr_call *call, tr_error *err) {
    TR_MAP_UNARY(call, tr_bytes, int32_t, tr_utf8_count_characters(a));
    return TR_OK;
}

/* The offset of character `index`, given the continuation bytes of the text as a mask. */
TR_INLINE size_t find_character(uint64_t continuations, size_t index) {
    for (; continuations && (size_t)__builtin_ctzll(continuations) <= index; continuations &= continuations - 1)
        index++;
    return index;
}

/* Slices a text of at least TR_LANES bytes from one mask, unless the slice may pass its first TR_MATCHED_BYTES. */
TR_INLINE bool slice_head(tr_bytes text, size_t first, size_t count, tr_bytes *slice) {
    const uint64_t continuations = tr_lanes_match(text, 0, tr_utf8_select_continuations, nullptr) & ~UINT64_C(1);
    const size_t end = find_character(continuations, first + count);
    if (end >= TR_MATCHED_BYTES) return false;
    *slice = tr_slice_bytes(text, TR_MIN(find_character(continuations, first), text.length), TR_MIN(end, text.length));
    return true;
}

/* `count` characters from character `first`, which counts from 0, or back from the end if negative. */
TR_INLINE tr_bytes slice_characters(tr_bytes text, int64_t first, size_t count) {
    tr_bytes slice;
    if (first >= 0 && (size_t)first + count < TR_MATCHED_BYTES && text.length >= TR_LANES &&
        slice_head(text, (size_t)first, count, &slice))
        return slice;
    /* From the start, only the slice and the byte after it matter. */
    bool ascii =
        tr_is_ascii(tr_slice_bytes(text, 0, first < 0 ? text.length : TR_MIN((size_t)first + count + 1, text.length)));
    if (first < 0) first += (int64_t)(ascii ? text.length : tr_utf8_count_characters(text));
    if (first < 0) return TR_BYTES("");
    if (ascii)
        return tr_slice_bytes(text, TR_MIN((size_t)first, text.length), TR_MIN((size_t)first + count, text.length));
    size_t start = tr_utf8_advance(text, 0, (size_t)first);
    return tr_slice_bytes(text, start, tr_utf8_advance(text, start, count));
}

TR_VECTORIZED static tr_status substring(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        int32_t from = tr_get_int_arg(call, 1, row), count = tr_get_int_arg_or(call, 2, row, INT32_MAX);
        if (count < 0)
            tr_call_set_null(call, row);
        else
            out[row] = slice_characters(tr_get_text_arg(call, 0, row), from > 0 ? from - 1 : from, (size_t)count);
    }
    return TR_OK;
}

static size_t get_count_arg(const tr_call *call, size_t row) { return (size_t)TR_MAX(tr_get_int_arg(call, 1, row), 0); }

TR_VECTORIZED static tr_status left(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row)
    out[row] = slice_characters(tr_get_text_arg(call, 0, row), 0, get_count_arg(call, row));
    return TR_OK;
}

static tr_status right(tr_call *call, tr_error *err) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row);
        out[row] = tr_slice_bytes(text, tr_utf8_rewind(text, text.length, get_count_arg(call, row)), text.length);
    }
    return TR_OK;
}

static bool is_in_set(tr_bytes character, tr_bytes set) {
    return set.length == 1 ? character.data[0] == set.data[0] : tr_find_substring(set, character, 0) != TR_NOT_FOUND;
}

static tr_bytes trim_characters(tr_bytes text, tr_bytes set, bool leading, bool trailing) {
    size_t start = 0, end = text.length;
    while (leading && start < end && is_in_set(tr_utf8_get_character(text, start), set))
        start = tr_utf8_advance(text, start, 1);
    while (trailing && start < end) {
        size_t last = tr_utf8_rewind(text, end, 1);
        if (!is_in_set(tr_slice_bytes(text, last, end), set)) break;
        end = last;
    }
    return tr_slice_bytes(text, start, end);
}

/* Whether a text has a space at an end is unpredictable, so one byte of each end is removed without a branch. */
TR_INLINE tr_bytes trim_text(tr_bytes text, tr_bytes set, bool leading, bool trailing) {
    if (TR_LIKELY(set.length == 1 && (uint8_t)*set.data < 0x80 && text.length > 2)) {
        const char removed = *set.data;
        const size_t start = leading & (text.data[0] == removed),
                     end = text.length - (trailing & (text.data[text.length - 1] == removed));
        const char first = text.data[start], last = text.data[end - 1];
        /* A continuation belongs to the character before it, which in malformed text may be `removed`. */
        const bool needs_more = (leading & ((first == removed) | tr_utf8_is_continuation(first))) |
                                (trailing & ((last == removed) | tr_utf8_is_continuation(last)));
        if (TR_LIKELY(!needs_more)) return (tr_bytes){text.data + start, end - start};
    }
    return trim_characters(text, set, leading, trailing);
}

static tr_status trim_rows(tr_call *call, int text_arg, bool leading, bool trailing) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes set = tr_get_text_arg_or(call, 1, row, TR_BYTES(" "));
        out[row] = trim_text(tr_get_text_arg(call, text_arg, row), set, leading, trailing);
    }
    return TR_OK;
}

static tr_status trim(tr_call *call, tr_error *err) {
    return trim_rows(call, 2, !tr_keyword_is(call, 0, "TRAILING"), !tr_keyword_is(call, 0, "LEADING"));
}
static tr_status ltrim(tr_call *call, tr_error *err) { return trim_rows(call, 0, true, false); }
static tr_status rtrim(tr_call *call, tr_error *err) { return trim_rows(call, 0, false, true); }
static tr_status btrim(tr_call *call, tr_error *err) { return trim_rows(call, 0, true, true); }

TR_INLINE int32_t get_character_position(tr_bytes text, size_t at) {
    if (at == TR_NOT_FOUND) return 0;
    const tr_bytes prefix = tr_slice_bytes(text, 0, at);
    return (int32_t)(tr_is_ascii(prefix) ? at : tr_utf8_count_characters(prefix)) + 1;
}

TR_VECTORIZED static tr_status position(tr_call *call, tr_error *err) {
    int32_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes needle = tr_get_text_arg(call, 0, row), text = tr_get_text_arg(call, 1, row);
        int32_t from = needle.length ? tr_get_int_arg_or(call, 2, row, 1) : 1;
        size_t start = tr_utf8_advance(text, 0, (size_t)TR_MAX(from, 1) - 1);
        out[row] = get_character_position(text, tr_find_substring(text, needle, start));
    }
    return TR_OK;
}

/* Occurrences may overlap. */
static size_t find_nth(tr_bytes text, tr_bytes needle, int32_t from, int32_t nth) {
    size_t at = tr_find_substring(text, needle, tr_utf8_advance(text, 0, (size_t)from - 1));
    while (at != TR_NOT_FOUND && --nth > 0)
        at = at < text.length ? tr_find_substring(text, needle, at + 1) : TR_NOT_FOUND;
    return at;
}

static size_t find_nth_backwards(tr_bytes text, tr_bytes needle, size_t skipped, int32_t nth) {
    for (size_t end = tr_utf8_rewind(text, text.length, skipped); end > 0; end--)
        if (tr_has_suffix(tr_slice_bytes(text, 0, end), needle) && --nth == 0) return end - needle.length;
    return TR_NOT_FOUND;
}

static tr_status instr(tr_call *call, tr_error *err) {
    int32_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        tr_bytes text = tr_get_text_arg(call, 0, row), needle = tr_get_text_arg(call, 1, row);
        int32_t from = tr_get_int_arg_or(call, 2, row, 1), nth = tr_get_int_arg_or(call, 3, row, 1);
        if (nth < 1)
            return tr_fail(err, TR_BAD_DATA, "the occurrence number of INSTR must be at least 1, but is %d", nth);
        if (from > 0)
            out[row] = get_character_position(text, find_nth(text, needle, from, nth));
        else if (from < 0)
            out[row] = get_character_position(text, find_nth_backwards(text, needle, (size_t)(-1 - from), nth));
    }
    return TR_OK;
}

static tr_status starts_with(tr_call *call, tr_error *err) {
    TR_MAP_BINARY(call, tr_bytes, uint8_t, tr_has_prefix(a, b));
    return TR_OK;
}

static tr_status ends_with(tr_call *call, tr_error *err) {
    TR_MAP_BINARY(call, tr_bytes, uint8_t, tr_has_suffix(a, b));
    return TR_OK;
}

static tr_status ascii(tr_call *call, tr_error *err) {
    TR_MAP_UNARY(call, tr_bytes, int32_t, a.length ? (int8_t)a.data[0] : 0);
    return TR_OK;
}

static bool is_all_of(tr_bytes text, utf8proc_category_t first, utf8proc_category_t last) {
    for (size_t at = 0; at < text.length;) {
        utf8proc_category_t category = utf8proc_category(tr_utf8_decode(text, &at));
        if (category < first || category > last) return false;
    }
    return text.length > 0;
}

static bool is_letters(tr_bytes text) { return is_all_of(text, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO); }
static bool is_digits(tr_bytes text) { return is_all_of(text, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_ND); }

static bool is_number(tr_bytes text) {
    double value;
    text = tr_bytes_trim(text);
    /* Java's numbers may end in a letter that tells their type. */
    if (text.length > 1 && ((text.data[text.length - 1] | 0x20) == 'f' || (text.data[text.length - 1] | 0x20) == 'd'))
        text.length--;
    return tr_parse_double(text, &value);
}

/* These tests take any type, and are FALSE for NULL. */
static tr_status test_rows(tr_call *call, bool (*holds)(tr_bytes text), bool holds_for_numbers) {
    const tr_vector *value = &call->args[0];
    uint8_t *out = tr_call_allocate_non_null_result(call);
    for (size_t row = 0; row < call->rows; row++)
        out[row] = !tr_is_null(value, row) &&
                   (tr_is_string(value->type) ? holds(tr_get_bytes(value, row)) : holds_for_numbers);
    return TR_OK;
}

static tr_status is_alpha(tr_call *call, tr_error *err) { return test_rows(call, is_letters, false); }
static tr_status is_digit(tr_call *call, tr_error *err) {
    return test_rows(call, is_digits, tr_is_integer(call->args[0].type));
}
static tr_status is_decimal(tr_call *call, tr_error *err) {
    return test_rows(call, is_number, tr_is_numeric(call->args[0].type));
}

const tr_function tr_string_functions[] = {
    {"CHAR_LENGTH", "(STRING) -> INT", char_length, "The number of characters."},
    {"CHARACTER_LENGTH", "(STRING) -> INT", char_length, "The same as CHAR_LENGTH."},
    {"SUBSTRING", "(STRING, INT [, INT]) -> STRING", substring,
     "The characters from a position, counted from 1 or back from -1, up to a length. NULL for a negative length.",
     TR_MAY_RETURN_NULL},
    {"SUBSTR", "(STRING, INT [, INT]) -> STRING", substring, "The same as SUBSTRING.", TR_MAY_RETURN_NULL},
    {"LEFT", "(STRING, INT) -> STRING", left, "The first so many characters."},
    {"RIGHT", "(STRING, INT) -> STRING", right, "The last so many characters."},
    {"TRIM", "(STRING, STRING, STRING) -> STRING", trim,
     "Written TRIM([BOTH, LEADING or TRAILING] [characters] FROM text) or TRIM(text): strips those characters, or "
     "spaces."},
    {"LTRIM", "(STRING [, STRING]) -> STRING", ltrim, "Strips the given characters, or spaces, from the start."},
    {"RTRIM", "(STRING [, STRING]) -> STRING", rtrim, "Strips the given characters, or spaces, from the end."},
    {"BTRIM", "(STRING [, STRING]) -> STRING", btrim, "Strips the given characters, or spaces, from both ends."},
    {"POSITION", "(STRING, STRING [, INT]) -> INT", position,
     "Written POSITION(part IN text [FROM start]): where the part first occurs, counted from 1; or 0."},
    {"LOCATE", "(STRING, STRING [, INT]) -> INT", position, "The same as POSITION: the part comes first."},
    {"INSTR", "(STRING, STRING) -> INT", instr,
     "Where the second string first occurs in the first, counted from 1; or 0."},
    {"INSTR", "(STRING, STRING, INT [, INT]) -> INT", instr,
     "Likewise from a position, backwards if that is negative, and for the nth occurrence.", TR_MAY_FAIL},
    {"STARTSWITH", "(STRING, STRING) -> BOOLEAN", starts_with, "Whether the first begins with the second."},
    {"STARTSWITH", "(BYTES, BYTES) -> BOOLEAN", starts_with, "Likewise for bytes."},
    {"ENDSWITH", "(STRING, STRING) -> BOOLEAN", ends_with, "Whether the first ends with the second."},
    {"ENDSWITH", "(BYTES, BYTES) -> BOOLEAN", ends_with, "Likewise for bytes."},
    {"ASCII", "(STRING) -> INT", ascii, "The first byte, which is negative outside ASCII; 0 for an empty string."},
    {"IS_ALPHA", "(ANY) -> BOOLEAN", is_alpha, "Whether it is a string of letters. FALSE for NULL.", TR_NEVER_NULL},
    {"IS_DIGIT", "(ANY) -> BOOLEAN", is_digit, "Whether it is an integer or a string of digits. FALSE for NULL.",
     TR_NEVER_NULL},
    {"IS_DECIMAL", "(ANY) -> BOOLEAN", is_decimal, "Whether it is a number or the text of one. FALSE for NULL.",
     TR_NEVER_NULL},
    {0},
};
