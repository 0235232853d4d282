#include "format/text/scalar_parser.h"

#include "column/decimal.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "expr/text/encoded_text.h"

const int64_t tr_short_powers_of_ten[19] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

tr_fast_kind tr_get_fast_kind(const tr_type *type) {
    switch (type->kind) {
    case TR_CHAR:
    case TR_VARCHAR: return TR_FAST_STRING;
    case TR_BOOLEAN: return TR_FAST_BOOLEAN;
    case TR_INT: return TR_FAST_INT;
    case TR_BIGINT: return TR_FAST_BIGINT;
    case TR_DOUBLE: return TR_FAST_DOUBLE;
    case TR_DECIMAL: return type->precision <= TR_MAX_SHORT_DIGITS ? TR_FAST_DECIMAL : TR_FAST_OTHER_NUMBER;
    case TR_TINYINT:
    case TR_SMALLINT:
    case TR_FLOAT: return TR_FAST_OTHER_NUMBER;
    case TR_DATE: return TR_FAST_OTHER_TIME;
    case TR_TIMESTAMP: return type->precision == 3 ? TR_FAST_TIMESTAMP : TR_FAST_OTHER_TIME;
    case TR_TIMESTAMP_LTZ: return type->precision == 3 ? TR_FAST_INSTANT : TR_FAST_OTHER_TIME;
    default: return TR_FAST_NONE;
    }
}

/* Whether `text` starts like `pattern`, in which 9 stands for any digit. CAST takes looser spellings than a file
 * should be trusted with: "12-03-04" is no date. */
static bool matches_pattern(tr_bytes text, const char *pattern) {
    for (size_t i = 0; pattern[i]; i++)
        if (i == text.length || (pattern[i] == '9' ? !tr_is_digit(text.data[i]) : text.data[i] != pattern[i]))
            return false;
    return true;
}

/* Parses eight bytes such as "25-06-01": three pairs of digits, and the two separators in `zeros`, which is that text
 * with all digits 0. */
static bool parse_three_pairs(const char *at, const char zeros[static 8], int pairs[static 3]) {
    uint64_t word = tr_load_word(at) ^ tr_load_word(zeros);
    if (((word + 0x76767F76767F7676u) | word) & 0x8080808080808080u) return false;
    word = word * 10 + (word >> 8);
    for (int i = 0; i < 3; i++) pairs[i] = (int)(word >> 24 * i & 0xFF);
    return true;
}

/* "2025-06-01" */
static bool parse_date(const char *at, int32_t *days) {
    int pairs[3];
    if (!tr_is_digit(at[0]) || !tr_is_digit(at[1]) || !parse_three_pairs(at + 2, "00-00-00", pairs)) return false;
    const tr_date date = {(at[0] - '0') * 1000 + (at[1] - '0') * 100 + pairs[0], pairs[1], pairs[2]};
    if (date.year < 1 || date.month < 1 || date.month > 12 || date.day < 1 ||
        (date.day > 28 && date.day > tr_get_days_in_month(date.year, date.month)))
        return false;
    *days = tr_date_to_days(date);
    return true;
}

bool tr_minute_cache_fill(tr_minute_cache *cache, const char *at) {
    int32_t days;
    int time[3];
    if (!parse_date(at, &days) || (at[10] != ' ' && at[10] != 'T') || !parse_three_pairs(at + 11, "00:00:00", time) ||
        time[0] > 23 || time[1] > 59)
        return false;
    *cache = (tr_minute_cache){{tr_load_word(at), tr_load_word(at + 8)},
                               days * (int64_t)TR_MS_PER_DAY + (time[0] * 60 + time[1]) * INT64_C(60000)};
    return true;
}

const char *tr_fast_parse_other_time(const char *at, const tr_type *type, tr_minute_cache *cache, void *slot) {
    enum { DATE_LENGTH = 10, FRACTION_OFFSET = 20, MS_LENGTH = 23, SUB_MS_DIGITS = 6 };
    if (type->kind == TR_DATE) return parse_date(at, slot) ? at + DATE_LENGTH : nullptr;
    int64_t ms;
    uint64_t sub_ms;
    const char *end = tr_fast_parse_timestamp(at, cache, false, &ms);
    if (!end) return nullptr;
    const size_t sub_ms_digits = end == at + MS_LENGTH ? tr_fast_parse_digits(end, &sub_ms) : 0;
    end += sub_ms_digits;
    if (sub_ms_digits > SUB_MS_DIGITS || end - at - FRACTION_OFFSET > type->precision ||
        (type->kind == TR_TIMESTAMP_LTZ && *end++ != 'Z'))
        return nullptr;
    const int64_t sub_ns = sub_ms_digits ? (int64_t)sub_ms * tr_short_powers_of_ten[SUB_MS_DIGITS - sub_ms_digits] : 0;
    tr_integer_store(type, slot, type->precision <= 3 ? ms : (tr_int128)ms * TR_NS_PER_MS + sub_ns);
    return end;
}

const char *tr_fast_parse_other_number(const char *at, const tr_type *type, void *slot) {
    enum { MAX_EXACT_FLOAT_SCALE = 10 };
    bool is_negative;
    int64_t digits;
    int scale;
    const char *end = tr_fast_parse_fraction(at, &is_negative, &digits, &scale);
    if (!end) return nullptr;
    if (type->kind == TR_FLOAT) { /* Both operands of the division are exact. */
        if (digits > 1 << FLT_MANT_DIG || scale > MAX_EXACT_FLOAT_SCALE) return nullptr;
        *(float *)slot = (float)digits / (float)tr_short_powers_of_ten[scale] * (is_negative ? -1.0F : 1.0F);
        return end;
    }
    tr_int128 value = is_negative ? -digits : digits;
    if (scale > type->scale || (type->kind == TR_DECIMAL ? !tr_decimal_rescale((tr_decimal){value, scale},
                                                                               type->precision, type->scale, &value)
                                                         : digits > (type->kind == TR_TINYINT ? INT8_MAX : INT16_MAX)))
        return nullptr;
    tr_integer_store(type, slot, value);
    return end;
}

static const char *get_syntax_hint(const tr_type *type) {
    switch (type->kind) {
    case TR_BOOLEAN:
        return "write true, false, 1 or 0, or read the column as STRING and CAST it, which accepts yes and no";
    case TR_DATE: return "write dates as 2025-03-04, or read the column as STRING and use TO_DATE with its pattern";
    case TR_TIME: return "write times as 09:30:00";
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ:
        return "write timestamps as 2025-03-04 09:30:00 (with Z or an offset for TIMESTAMP_LTZ), or read the column as "
               "STRING and use TO_TIMESTAMP with its pattern";
    case TR_BINARY:
    case TR_VARBINARY: return "write bytes in Base64";
    case TR_UUID: return "write 32 hexadecimal digits, with or without hyphens";
    case TR_VARIANT: return "write a JSON value";
    case TR_BITMAP: return "write the portable Roaring format in Base64";
    default: return nullptr;
    }
}

void tr_reject_value(tr_bytes text, const char *name, const char *hint, tr_builder *column, tr_record_error *error) {
    tr_builder_add_null(column);
    if (error->reason) return;
    tr_arena *arena = column->arena;
    error->reason = tr_arena_printf(arena, "column '%s': cannot read '%s' as %s", name, tr_make_excerpt(arena, text),
                                    tr_type_get_name(arena, column->type));
    error->hint = hint ? hint : get_syntax_hint(column->type);
}

static bool read_integer(tr_bytes text, tr_builder *column, const char **hint) {
    int64_t value = 0, maximum = INT64_MAX >> (64 - 8 * column->width);
    tr_number_result result = tr_parse_int64(text, &value);
    if (result == TR_NUMBER_MALFORMED) return false;
    if (result == TR_NUMBER_TOO_LARGE || value > maximum || value < -maximum - 1) {
        *hint = "declare the column with a wider type";
        return false;
    }
    tr_integer_store(column->type, tr_builder_add(column), value);
    return true;
}

static bool read_decimal(tr_bytes text, const char *name, tr_builder *column, tr_decoder_output *out) {
    tr_int128 value;
    tr_number_result result = tr_parse_decimal(text, column->type->precision, column->type->scale, &value);
    if (result == TR_NUMBER_OK) tr_integer_store(column->type, tr_builder_add(column), value);
    if (result == TR_NUMBER_TOO_LARGE) {
        tr_builder_add_null(column);
        tr_report_notice(out, tr_arena_printf(out->arena, "column '%s' has numbers too large for %s, which are NULL",
                                              name, tr_type_get_name(out->arena, column->type)));
    }
    return result != TR_NUMBER_MALFORMED;
}

static bool read_boolean(tr_bytes text, tr_builder *column) {
    bool value = tr_bytes_equal_fold(text, "true") || tr_bytes_equal(text, TR_BYTES("1"));
    if (!value && !tr_bytes_equal_fold(text, "false") && !tr_bytes_equal(text, TR_BYTES("0"))) return false;
    TR_BUILD(column, uint8_t, value);
    return true;
}

static bool read_timestamp(tr_bytes text, tr_builder *column, const char **hint) {
    tr_parsed_timestamp parsed;
    if (!matches_pattern(text, "9999-99-99") || !tr_parse_timestamp(text, &parsed) || !parsed.has_time) return false;
    if (parsed.has_offset != (column->type->kind == TR_TIMESTAMP_LTZ)) {
        *hint = parsed.has_offset ? "it has a time zone, so declare the column as TIMESTAMP_LTZ"
                                  : "it has no time zone, so declare the column as TIMESTAMP";
        return false;
    }
    if (parsed.has_offset) parsed.local.ms -= (int64_t)parsed.offset_s * 1000;
    tr_timestamp_store(column->type, tr_builder_add(column), parsed.local);
    return true;
}

static bool read_trimmed(tr_bytes text, const char *name, tr_builder *column, tr_decoder_output *out,
                         const char **hint) {
    union {
        float single;
        double real;
        int32_t integer;
        tr_bytes bytes;
    } value;
    bool read;
    switch (column->type->kind) {
    case TR_NULL: tr_builder_add_null(column); return true;
    case TR_BOOLEAN: return read_boolean(text, column);
    case TR_DECIMAL: return read_decimal(text, name, column, out);
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: return read_timestamp(text, column, hint);
    case TR_FLOAT: read = tr_parse_float(text, &value.single); break;
    case TR_DOUBLE: read = tr_parse_double(text, &value.real); break;
    case TR_BINARY:
    case TR_VARBINARY: read = tr_base64_read(column->arena, text, &value.bytes); break;
    case TR_UUID:
    case TR_VARIANT:
    case TR_BITMAP: read = tr_encoded_parse_text(column->arena, column->type->kind, text, &value.bytes); break;
    case TR_DATE:
        read = matches_pattern(text, "9999-9") && text.length >= 8 && text.length <= 10 &&
               tr_parse_date(text, &value.integer);
        break;
    case TR_TIME:
        read = matches_pattern(text, "99:99") && tr_parse_time(text, &value.integer);
        if (read && column->type->precision < 3)
            value.integer -= value.integer % (int32_t)tr_short_powers_of_ten[3 - column->type->precision];
        break;
    default: return read_integer(text, column, hint);
    }
    if (read) memcpy(tr_builder_add(column), &value, column->width);
    return read;
}

void tr_read_scalar(tr_bytes text, const char *name, tr_builder *column, tr_decoder_output *out,
                    tr_record_error *error) {
    const char *hint = nullptr;
    if (tr_is_string(column->type))
        TR_BUILD(column, tr_bytes, text);
    else if (tr_is_nested(column->type) || !read_trimmed(tr_bytes_trim(text), name, column, out, &hint))
        tr_reject_value(text, name, hint, column, error);
}

bool tr_reads_not_null(const tr_format_spec *spec) {
    for (int i = 0; i < spec->projection.count; i++)
        if (!tr_type_get_child(spec->row, spec->projection.items[i])->nullable) return true;
    return false;
}

tr_record_error tr_check_not_null(const tr_format_spec *spec, const tr_decoder_output *out) {
    for (int i = 0; i < out->column_count; i++) {
        const tr_builder *column = &out->columns[i];
        if (column->type->nullable || !column->nulls || !column->nulls[column->row_count - 1]) continue;
        const char *name = spec->row->fields.items[spec->projection.items[i]].name;
        return (tr_record_error){.reason =
                                     tr_arena_printf(out->arena, "column '%s' is NOT NULL, but has no value", name),
                                 .hint = "declare the column as nullable"};
    }
    return (tr_record_error){0};
}
