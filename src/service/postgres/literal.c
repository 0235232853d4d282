#include "service/postgres/literal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "column/decimal.h"
#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "column/uuid.h"
#include "sql/parser/quote.h"

static const char SPACES[] = " \t\r\n";

/* A smallint is an INT, as a small literal is: drivers choose that type by the value, and SMALLINT arithmetic wraps. */
static const char *get_sql_type_name(const tr_pg_base_type *type) {
    if (type->oid == TR_PG_INT2) return "INT";
    switch (type->kind) {
    case TR_DECIMAL: return "DECIMAL(38, 18)";
    case TR_VARCHAR: return "STRING";
    case TR_VARBINARY: return "BYTES";
    case TR_TIME: return "TIME(3)";
    case TR_TIMESTAMP_LTZ: return "TIMESTAMP_LTZ";
    case TR_INTERVAL_MILLIS: return "INTERVAL SECOND";
    default: return tr_type_kind_get_name(type->kind);
    }
}

tr_pg_type tr_pg_narrow_type(tr_pg_type type, tr_type_kind column_kind) {
    static const tr_pg_base_type narrow_types[] = {{.sql_name = "TINYINT", .kind = TR_TINYINT},
                                                   {.sql_name = "SMALLINT", .kind = TR_SMALLINT},
                                                   {.sql_name = "INT", .kind = TR_INT},
                                                   {.sql_name = "FLOAT", .kind = TR_FLOAT}};
    const tr_type_kind kind = type.base->kind;
    const bool is_same_family = column_kind == TR_FLOAT ? kind == TR_DOUBLE : kind >= TR_SMALLINT && kind <= TR_BIGINT;
    for (size_t i = 0; is_same_family && i < TR_COUNT(narrow_types); i++)
        if (narrow_types[i].kind == column_kind) type.base = &narrow_types[i];
    return type;
}

void tr_pg_write_sql_type(tr_buffer *out, tr_pg_type type) {
    tr_buffer_printf(out, "%s%s%s", type.is_array ? "ARRAY<" : "", get_sql_type_name(type.base),
                     type.is_array ? ">" : "");
}

/* ---- Scalars. Each writer returns false for an invalid value. ---- */

bool tr_pg_parse_boolean(tr_bytes text, bool *value) {
    static const char *const words[] = {"f", "t", "false", "true", "n", "y", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < TR_COUNT(words); i++) {
        *value = i % 2;
        if (tr_bytes_equal_fold(text, words[i])) return true;
    }
    return false;
}

static bool write_integer(tr_buffer *out, const tr_pg_base_type *type, tr_bytes text) {
    int64_t value;
    if (tr_parse_int64(text, &value) != TR_NUMBER_OK || (type->kind == TR_INT && value != (int32_t)value) ||
        (type->kind == TR_SMALLINT && value != (int16_t)value) || (type->kind == TR_TINYINT && value != (int8_t)value))
        return false;
    tr_buffer_printf(out, "CAST(%" PRId64 " AS %s)", value, get_sql_type_name(type));
    return true;
}

/* The constant has the scale of `text`, which is followed by white space or a NUL. */
static bool write_decimal(tr_buffer *out, tr_bytes text) {
    const char *point = memchr(text.data, '.', text.length), *exponent = strpbrk(text.data, "eE");
    int64_t scale = point ? (int64_t)strspn(point + 1, "0123456789") : 0;
    if (exponent) scale -= TR_MAX(TR_MIN(strtoll(exponent + 1, nullptr, 10), INT32_MAX), INT32_MIN);
    scale = TR_MAX(scale, 0);
    tr_int128 unscaled;
    if (scale > TR_MAX_DIGITS || tr_parse_decimal(text, TR_MAX_DIGITS, (int)scale, &unscaled) != TR_NUMBER_OK)
        return false;
    int precision = TR_MAX((int)scale, 1);
    while (tr_abs_int128(unscaled) >= (tr_uint128)tr_powers_of_ten[precision]) precision++;
    char digits[TR_NUMBER_TEXT_MAX];
    const int length = (int)(tr_write_decimal(digits, unscaled, (int)scale) - digits);
    tr_buffer_printf(out, "CAST('%.*s' AS DECIMAL(%d, %d))", length, digits, precision, (int)scale);
    return true;
}

static bool write_floating(tr_buffer *out, const tr_pg_base_type *type, tr_bytes text) {
    static const char *const aliases[][2] = {{"inf", "Infinity"}, {"-inf", "-Infinity"}, {"nan", "NaN"}};
    for (size_t i = 0; i < TR_COUNT(aliases); i++)
        if (tr_bytes_equal_fold(text, aliases[i][0])) text = tr_bytes_from_string(aliases[i][1]);
    double value;
    if (!tr_parse_double(text, &value) || (type->kind == TR_FLOAT && isfinite(value) && isinf((float)value)))
        return false;
    char digits[TR_NUMBER_TEXT_MAX];
    const int length = (int)(tr_write_double(digits, value) - digits);
    tr_buffer_printf(out, "CAST('%.*s' AS %s)", length, digits, get_sql_type_name(type));
    return true;
}

/* The hex format, or the escape format, in which a backslash precedes another or three octal digits. */
static bool write_bytes(tr_buffer *out, const char *text) {
    tr_buffer_add_string(out, "CAST(x'");
    const bool is_hex = tr_starts_with(text, "\\x");
    for (const char *cursor = is_hex ? text + 2 : text; *cursor;) {
        int byte = (uint8_t)*cursor, width = 1;
        if (is_hex) {
            byte = tr_parse_hex_pair(cursor);
            width = 2;
        } else if (byte == '\\' && cursor[1] == '\\') {
            width = 2;
        } else if (byte == '\\') {
            for (byte = 0; width < 4; width++) {
                if (cursor[width] < '0' || cursor[width] > '7') return false;
                byte = byte * 8 + cursor[width] - '0';
            }
        }
        if (byte < 0 || byte > UINT8_MAX) return false;
        tr_hex_write(out, (tr_bytes){&(char){(char)byte}, 1}, false);
        cursor += width;
    }
    tr_buffer_add_string(out, "' AS BYTES)");
    return true;
}

/* Drivers append an offset even to a date or a time, and a type without a zone ignores it. */
static bool parse_datetime(const char *text, tr_type_kind kind, tr_parsed_timestamp *value) {
    const char *date = text + strspn(text, SPACES), *time = date;
    int32_t days = 0;
    if (kind != TR_TIME) {
        time += strcspn(date, " T");
        if (!tr_parse_date((tr_bytes){date, (size_t)(time - date)}, &days)) return false;
        time += strspn(time, " T");
    }
    const size_t time_length = strspn(time, "0123456789:.");
    char joined[2 * TR_TIME_TEXT_MAX], *end = tr_write_date(joined, days);
    if (time_length >= TR_TIME_TEXT_MAX || (time_length == 0 && kind == TR_TIME)) return false;
    if (time_length > 0) end = tr_bytes_put(tr_bytes_put(end, TR_BYTES(" ")), (tr_bytes){time, time_length});
    if (!tr_parse_timestamp((tr_bytes){joined, (size_t)(end - joined)}, value)) return false;
    const tr_bytes offset = tr_bytes_trim(tr_bytes_from_string(time + time_length));
    value->has_offset = offset.length > 0;
    return !value->has_offset || tr_parse_offset(offset, &value->offset_s);
}

static bool write_datetime(tr_buffer *out, tr_type_kind kind, const char *text, const tr_zone *zone) {
    tr_parsed_timestamp parsed = {};
    if (!parse_datetime(text, kind, &parsed)) return false;
    tr_timestamp value = parsed.local;
    if (kind == TR_TIMESTAMP_LTZ) /* Its literal is in UTC. */
        value.ms = parsed.has_offset ? value.ms - (int64_t)parsed.offset_s * TR_MS_PER_SECOND
                                     : tr_zone_to_utc_ms(zone, value.ms, false);
    char digits[TR_TIME_TEXT_MAX];
    const char *end = kind == TR_DATE   ? tr_write_date(digits, (int32_t)tr_floor_div(value.ms, TR_MS_PER_DAY))
                      : kind == TR_TIME ? tr_write_time(digits, (int32_t)value.ms, TR_SHORTEST_FRACTION)
                                        : tr_write_timestamp(digits, value, ' ', TR_SHORTEST_FRACTION);
    tr_buffer_printf(out, "(%s '%.*s')",
                     kind == TR_TIMESTAMP_LTZ ? "TIMESTAMP WITH LOCAL TIME ZONE" : tr_type_kind_get_name(kind),
                     (int)(end - digits), digits);
    return true;
}

typedef struct {
    tr_int128 months, us;
} interval;

/* Adds the term at `*cursor`, such as "2 days" or "-01:30:00", to `total`. */
static bool parse_interval_term(const char **cursor, interval *total) {
    constexpr int64_t second_us = 1'000'000;
    constexpr int64_t hour_us = 3600 * second_us;
    static const struct {
        const char *name;
        int64_t months, us;
    } units[] = {{"seconds", 0, second_us},
                 {"secs", 0, second_us},
                 {"minutes", 0, 60 * second_us},
                 {"mins", 0, 60 * second_us},
                 {"hours", 0, hour_us},
                 {"days", 0, 24 * hour_us},
                 {"weeks", 0, 7 * 24 * hour_us},
                 {"months", 1},
                 {"mons", 1},
                 {"years", 12},
                 {"milliseconds", 0, 1000},
                 {"ms", 0, 1000},
                 {"microseconds", 0, 1},
                 {"us", 0, 1}};
    const bool is_negative = **cursor == '-';
    tr_int128 millionths;
    for (int64_t clock_unit_us = hour_us;; clock_unit_us /= 60) {
        const size_t length = strspn(*cursor, clock_unit_us == hour_us ? "+-0123456789." : "0123456789.");
        if (tr_parse_decimal((tr_bytes){*cursor, length}, 25, 6, &millionths) != TR_NUMBER_OK) return false;
        *cursor += length;
        if (clock_unit_us == hour_us && **cursor != ':') break;
        total->us += (tr_int128)tr_abs_int128(millionths) * (is_negative ? -1 : 1) * (clock_unit_us / second_us);
        if (**cursor != ':' || clock_unit_us == second_us) return true;
        ++*cursor;
    }
    const char *word = *cursor + strspn(*cursor, SPACES);
    const size_t length = strcspn(word, " ,");
    *cursor = word + length;
    for (size_t i = 0; i < TR_COUNT(units); i++) {
        if (strncasecmp(word, units[i].name, length) != 0) continue;
        total->months += millionths * units[i].months / second_us;
        total->us += millionths * units[i].us / second_us;
        return millionths * units[i].months % second_us == 0;
    }
    return false;
}

static bool write_interval(tr_buffer *out, const char *text) {
    interval total = {};
    const char *cursor = text + strspn(text, SPACES);
    do {
        if (!parse_interval_term(&cursor, &total) || tr_abs_int128(total.us) > INT64_MAX ||
            tr_abs_int128(total.months) > INT32_MAX)
            return false;
        cursor += strspn(cursor, " ,");
    } while (*cursor);
    tr_buffer_printf(out, "(INTERVAL '%" PRId64 "' %s)", (int64_t)(total.months ? total.months : total.us / 1000),
                     total.months ? "MONTH" : "MILLISECOND");
    return total.months == 0 || total.us == 0;
}

static bool write_uuid(tr_buffer *out, tr_bytes text) {
    TR_SCOPED_ARENA(arena);
    tr_bytes uuid;
    if (!tr_parse_uuid(arena, text, &uuid)) return false;
    const tr_bytes formatted = tr_format_uuid(arena, uuid.data);
    tr_buffer_printf(out, "(UUID '%.*s')", TR_BYTES_ARGS(formatted));
    return true;
}

static bool write_scalar(tr_buffer *out, const tr_pg_base_type *type, const char *text, const tr_zone *zone) {
    const tr_bytes trimmed = tr_bytes_trim(tr_bytes_from_string(text));
    switch (type->kind) {
    case TR_BOOLEAN: {
        bool value;
        if (!tr_pg_parse_boolean(trimmed, &value)) return false;
        tr_buffer_add_string(out, value ? "(TRUE)" : "(FALSE)");
        return true;
    }
    case TR_TINYINT:
    case TR_SMALLINT:
    case TR_INT:
    case TR_BIGINT: return write_integer(out, type, trimmed);
    case TR_DECIMAL: return write_decimal(out, trimmed);
    case TR_FLOAT:
    case TR_DOUBLE: return write_floating(out, type, trimmed);
    case TR_VARBINARY: return write_bytes(out, text);
    case TR_DATE:
    case TR_TIME:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: return write_datetime(out, type->kind, text, zone);
    case TR_INTERVAL_MILLIS: return write_interval(out, text);
    case TR_UUID: return write_uuid(out, trimmed);
    default:
        tr_buffer_add_string(out, "CAST(");
        tr_write_string(out, text);
        tr_buffer_add_string(out, " AS STRING)");
        return true;
    }
}

static tr_status reject_value(tr_pg_type type, const char *text, tr_error *err) {
    tr_error_set(err, TR_BAD_DATA, (tr_pos){}, "'%.100s' is not a valid %s%s, or is out of range", text,
                 type.base->sql_name, type.is_array ? "[]" : "");
    if (type.is_array)
        tr_error_set_hint(err, "an array has one dimension, as in {1,2}");
    else if (type.base->oid == TR_PG_INTERVAL)
        tr_error_set_hint(err, "an interval has either years and months, or days and smaller units");
    else if (type.base->oid == TR_PG_NUMERIC)
        tr_error_set_hint(err, "a DECIMAL has up to %d digits", TR_MAX_DIGITS);
    return TR_BAD_DATA;
}

/* ---- Arrays ---- */

/* Reads the element at `*cursor` into `element`. */
static bool read_array_element(const char **cursor, tr_buffer *element, bool *is_null) {
    const char *at = *cursor + strspn(*cursor, SPACES);
    const bool is_quoted = *at == '"';
    size_t kept_length = 0; /* Without unquoted white space at the end. */
    element->length = 0;
    for (at += is_quoted; *at && !strchr(is_quoted ? "\"" : ",{}\"", *at); at++) {
        const bool is_escaped = *at == '\\' && at[1];
        at += is_escaped;
        tr_buffer_add_char(element, *at);
        if (is_quoted || is_escaped || !strchr(SPACES, *at)) kept_length = element->length;
    }
    element->length = kept_length;
    if (is_quoted ? *at++ != '"' : kept_length == 0) return false;
    *is_null = !is_quoted && tr_bytes_equal_fold(tr_buffer_get_bytes(element), "NULL");
    *cursor = at + strspn(at, SPACES);
    return true;
}

/* Appends nothing for an empty array. */
static tr_status write_elements(tr_buffer *out, tr_pg_type type, const char *text, const tr_zone *zone, tr_error *err) {
    const char *cursor = text + strspn(text, SPACES);
    if (*cursor++ != '{') return reject_value(type, text, err);
    cursor += strspn(cursor, SPACES);
    TR_SCOPED_BUFFER(element);
    for (bool is_first = true; *cursor != '}'; is_first = false) {
        bool is_null;
        if ((!is_first && *cursor++ != ',') || !read_array_element(&cursor, &element, &is_null))
            return reject_value(type, text, err);
        if (!is_first) tr_buffer_add_char(out, ',');
        TR_TRY(tr_pg_write_literal(out, (tr_pg_type){type.base}, is_null ? nullptr : tr_buffer_get_string(&element),
                                   zone, err));
    }
    return cursor[1 + strspn(cursor + 1, SPACES)] ? reject_value(type, text, err) : TR_OK;
}

static void write_null(tr_buffer *out, tr_pg_type type) {
    tr_buffer_add_string(out, "CAST(NULL AS ");
    tr_pg_write_sql_type(out, type);
    tr_buffer_add_char(out, ')');
}

tr_status tr_pg_write_literal(tr_buffer *out, tr_pg_type type, const char *text, const tr_zone *zone, tr_error *err) {
    if (!text) {
        write_null(out, type);
        return TR_OK;
    }
    if (!type.is_array) return write_scalar(out, type.base, text, zone) ? TR_OK : reject_value(type, text, err);
    const size_t start = out->length;
    tr_buffer_add_string(out, "(ARRAY[");
    const size_t elements_start = out->length;
    TR_TRY(write_elements(out, type, text, zone, err));
    if (out->length > elements_start) {
        tr_buffer_add_string(out, "])");
        return TR_OK;
    }
    /* The constructor needs an element. */
    out->length = start;
    tr_buffer_add_string(out, "ARRAY_SLICE(ARRAY[");
    write_null(out, (tr_pg_type){type.base});
    tr_buffer_add_string(out, "], 2)");
    return TR_OK;
}

tr_status tr_pg_write_literal_list(tr_buffer *out, tr_pg_type type, const char *text, const tr_zone *zone,
                                   tr_error *err) {
    const size_t start = out->length;
    if (text) TR_TRY(write_elements(out, type, text, zone, err));
    if (out->length > start) return TR_OK;
    /* A list cannot be empty, but a query's result can. */
    if (text) tr_buffer_add_string(out, "SELECT ");
    write_null(out, (tr_pg_type){type.base});
    if (text) tr_buffer_add_string(out, " WHERE FALSE");
    return TR_OK;
}

tr_status tr_pg_write_row_count(tr_buffer *out, const char *text, int64_t default_count, tr_error *err) {
    int64_t count = default_count;
    if (text && (tr_parse_int64(tr_bytes_trim(tr_bytes_from_string(text)), &count) != TR_NUMBER_OK || count < 0))
        return tr_fail(err, TR_BAD_DATA, "the number of rows must be a non-negative integer, but it is '%.100s'", text);
    tr_buffer_printf(out, " %" PRId64 " ", TR_MIN(count, INT64_MAX / 2)); /* The parser's limit. */
    return TR_OK;
}
