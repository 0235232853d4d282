#include "service/postgres/encoder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "column/decimal.h"
#include "column/json_text.h"
#include "column/time_text.h"
#include "column/value_text.h"
#include "format/json/json.h"
#include "service/postgres/writer.h"

static constexpr int US_PER_MS = 1000;
static constexpr int NS_PER_US = 1000;
static constexpr int MONTHS_PER_YEAR = 12;

tr_pg_encoder tr_pg_encoder_make(tr_arena *arena, const tr_type *type, bool is_binary, const tr_zone *zone) {
    tr_pg_encoder encoder = {tr_pg_type_from_sql(type), is_binary, zone};
    if (encoder.type.base->oid == TR_PG_JSON)
        encoder.json_writer =
            tr_json_writer_make(type, (tr_scalar_style){.iso_timestamps = true, .plain_decimals = true}, arena);
    return encoder;
}

/* ---- Text ---- */

static void write_time_of_day(tr_buffer *out, int64_t ms, int32_t sub_ns) {
    char text[TR_TIME_TEXT_MAX];
    const tr_timestamp time = {tr_floor_mod(ms, TR_MS_PER_DAY), sub_ns - sub_ns % NS_PER_US};
    const char *end = tr_write_timestamp(text, time, ' ', TR_SHORTEST_FRACTION), *start = text + strlen("1970-01-01 ");
    tr_buffer_add(out, (tr_bytes){start, (size_t)(end - start)});
}

static void write_offset(tr_buffer *out, int offset_s) {
    const int seconds = abs(offset_s);
    tr_buffer_printf(out, "%c%02d", offset_s < 0 ? '-' : '+', seconds / 3600);
    if (seconds % 3600) tr_buffer_printf(out, ":%02d", seconds / 60 % 60);
    if (seconds % 60) tr_buffer_printf(out, ":%02d", seconds % 60);
}

/* PostgreSQL has no year 0, and writes no sign before a year of five digits. */
static void write_datetime(tr_buffer *out, tr_type_kind kind, tr_timestamp value, const tr_zone *zone) {
    const int64_t local_ms = kind == TR_TIMESTAMP_LTZ ? tr_zone_to_local_ms(zone, value.ms) : value.ms;
    const int32_t days = (int32_t)tr_floor_div(local_ms, TR_MS_PER_DAY);
    const tr_date date = tr_date_from_days(days);
    if (date.year >= 1 && date.year <= 9999)
        out->length = (size_t)(tr_write_date(tr_buffer_reserve(out, TR_TIME_TEXT_MAX), days) - out->data);
    else
        tr_buffer_printf(out, "%04d-%02d-%02d", date.year < 1 ? 1 - date.year : date.year, date.month, date.day);
    if (kind != TR_DATE) {
        tr_buffer_add_char(out, ' ');
        write_time_of_day(out, local_ms, value.sub_ns);
    }
    if (kind == TR_TIMESTAMP_LTZ) write_offset(out, (int)((local_ms - value.ms) / TR_MS_PER_SECOND));
    if (date.year < 1) tr_buffer_add_string(out, " BC");
}

static void write_interval_field(tr_buffer *out, size_t start, int64_t count, const char *unit) {
    if (count)
        tr_buffer_printf(out, "%s%" PRId64 " %s%s", out->length > start ? " " : "", count, unit, count == 1 ? "" : "s");
}

static void write_interval(tr_buffer *out, int64_t months, int64_t ms) {
    const size_t start = out->length;
    write_interval_field(out, start, months / MONTHS_PER_YEAR, "year");
    write_interval_field(out, start, months % MONTHS_PER_YEAR, "mon");
    write_interval_field(out, start, ms / TR_MS_PER_DAY, "day");
    const int64_t time_ms = ms % TR_MS_PER_DAY;
    if (time_ms == 0 && out->length > start) return;
    tr_buffer_printf(out, "%s%s", out->length > start ? " " : "", time_ms < 0 ? "-" : "");
    write_time_of_day(out, llabs(time_ms), 0);
}

static void write_text(const tr_vector *vector, size_t row, const tr_zone *zone, tr_buffer *out) {
    const tr_type_kind kind = vector->type->kind;
    switch (kind) {
    case TR_BOOLEAN: tr_buffer_add_char(out, tr_is_true(vector, row) ? 't' : 'f'); break;
    case TR_BINARY:
    case TR_VARBINARY:
    case TR_BITMAP:
        tr_buffer_add_string(out, "\\x");
        tr_hex_write(out, tr_get_bytes(vector, row), false);
        break;
    case TR_DATE:
        write_datetime(out, kind, (tr_timestamp){TR_VALUES(vector, int32_t)[row] * TR_MS_PER_DAY}, zone);
        break;
    case TR_TIME: write_time_of_day(out, TR_VALUES(vector, int32_t)[row], 0); break;
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: write_datetime(out, kind, tr_vector_get_timestamp(vector, row), zone); break;
    case TR_INTERVAL_MONTHS: write_interval(out, TR_VALUES(vector, int32_t)[row], 0); break;
    case TR_INTERVAL_MILLIS: write_interval(out, 0, TR_VALUES(vector, int64_t)[row]); break;
    default: tr_value_write(out, vector, row, TR_TEXT_CAST, zone);
    }
}

static bool is_one_of(char c, const char *characters) { return c && strchr(characters, c); }

bool tr_pg_suffix_contains(const tr_buffer *out, size_t start, const char *characters) {
    for (size_t i = start; i < out->length; i++)
        if (is_one_of(out->data[i], characters)) return true;
    return false;
}

void tr_pg_escape_suffix(tr_buffer *out, size_t start, const char *special, char escape) {
    size_t count = 0;
    for (size_t i = start; i < out->length; i++) count += is_one_of(out->data[i], special);
    tr_buffer_reserve(out, count);
    size_t from = out->length, to = out->length += count;
    while (to > from) {
        const char c = out->data[--to] = out->data[--from];
        if (is_one_of(c, special)) out->data[--to] = escape;
    }
}

void tr_pg_quote_suffix(tr_buffer *out, size_t start) {
    tr_buffer_add_string(out, "\"\"");
    memmove(out->data + start + 1, out->data + start, out->length - start - 2);
    out->data[start] = '"';
}

void tr_pg_quote_array_element(tr_buffer *out, size_t start) {
    const tr_bytes text = {out->data + start, out->length - start};
    if (text.length > 0 && !tr_bytes_equal_fold(text, "NULL") &&
        !tr_pg_suffix_contains(out, start, "{},\"\\ \t\n\r\v\f"))
        return;
    tr_pg_escape_suffix(out, start, "\"\\", '\\');
    tr_pg_quote_suffix(out, start);
}

static void write_text_array(const tr_vector *elements, tr_span span, const tr_zone *zone, tr_buffer *out) {
    tr_buffer_add_char(out, '{');
    for (size_t row = span.offset; row < (size_t)span.offset + span.length; row++) {
        if (row > span.offset) tr_buffer_add_char(out, ',');
        if (tr_is_null(elements, row)) {
            tr_buffer_add_string(out, "NULL");
            continue;
        }
        const size_t start = out->length;
        write_text(elements, row, zone, out);
        tr_pg_quote_array_element(out, start);
    }
    tr_buffer_add_char(out, '}');
}

/* ---- Binary ---- */

/* The digits are in base 10000, with the decimal point between two of them. */
static void write_binary_numeric(tr_buffer *out, tr_int128 unscaled, int scale) {
    int digits[TR_MAX_DIGITS / TR_PG_NUMERIC_BASE_DIGITS + 2], count = 0, first = 0; /* The least significant first. */
    tr_uint128 rest = tr_abs_int128(unscaled);
    const int partial_width = scale % TR_PG_NUMERIC_BASE_DIGITS;
    if (partial_width && rest) {
        const unsigned divisor = (unsigned)tr_powers_of_ten[partial_width];
        digits[count++] = (int)(rest % divisor * (TR_PG_NUMERIC_BASE / divisor));
        rest /= divisor;
    }
    for (; rest; rest /= TR_PG_NUMERIC_BASE) digits[count++] = (int)(rest % TR_PG_NUMERIC_BASE);
    while (first < count && digits[first] == 0) first++;
    const int fraction_count = scale / TR_PG_NUMERIC_BASE_DIGITS + (partial_width > 0);
    tr_pg_write_integer(out, count - first, 2);
    tr_pg_write_integer(out, count ? count - fraction_count - 1 : 0, 2);
    tr_pg_write_integer(out, unscaled < 0 ? TR_PG_NUMERIC_NEGATIVE : 0, 2);
    tr_pg_write_integer(out, scale, 2);
    while (count > first) tr_pg_write_integer(out, digits[--count], 2);
}

static void write_binary_interval(tr_buffer *out, int64_t months, int64_t ms) {
    tr_pg_write_integer(out, ms % TR_MS_PER_DAY * US_PER_MS, 8);
    tr_pg_write_integer(out, TR_MAX(TR_MIN(ms / TR_MS_PER_DAY, INT32_MAX), INT32_MIN), 4);
    tr_pg_write_integer(out, months, 4);
}

/* A value beyond the 292,000 years of the format becomes infinity. */
static void write_binary_timestamp(tr_buffer *out, tr_timestamp value) {
    const tr_int128 us =
        ((tr_int128)value.ms - TR_PG_EPOCH_DAYS * TR_MS_PER_DAY) * US_PER_MS + value.sub_ns / NS_PER_US;
    tr_pg_write_integer(out, (int64_t)TR_MAX(TR_MIN(us, INT64_MAX), INT64_MIN), 8);
}

static void write_binary(const tr_vector *vector, size_t row, tr_buffer *out) {
    switch (vector->type->kind) {
    case TR_BOOLEAN: tr_pg_write_integer(out, tr_is_true(vector, row), 1); break;
    case TR_TINYINT:
    case TR_SMALLINT: tr_pg_write_integer(out, (int64_t)tr_get_integer(vector, row), 2); break;
    case TR_INT:
    case TR_FLOAT: tr_pg_write_integer(out, TR_VALUES(vector, int32_t)[row], 4); break;
    case TR_BIGINT:
    case TR_DOUBLE: tr_pg_write_integer(out, TR_VALUES(vector, int64_t)[row], 8); break;
    case TR_DECIMAL: write_binary_numeric(out, tr_get_integer(vector, row), vector->type->scale); break;
    case TR_DATE: tr_pg_write_integer(out, TR_VALUES(vector, int32_t)[row] - TR_PG_EPOCH_DAYS, 4); break;
    case TR_TIME: tr_pg_write_integer(out, (int64_t)TR_VALUES(vector, int32_t)[row] * US_PER_MS, 8); break;
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: write_binary_timestamp(out, tr_vector_get_timestamp(vector, row)); break;
    case TR_INTERVAL_MONTHS: write_binary_interval(out, TR_VALUES(vector, int32_t)[row], 0); break;
    case TR_INTERVAL_MILLIS: write_binary_interval(out, 0, TR_VALUES(vector, int64_t)[row]); break;
    default: tr_buffer_add(out, tr_get_bytes(vector, row));
    }
}

static void write_binary_array(const tr_vector *elements, tr_span span, uint32_t element_oid, tr_buffer *out) {
    const bool has_nulls = elements->nulls && memchr(elements->nulls + span.offset, 1, span.length);
    tr_pg_write_integer(out, span.length > 0, 4); /* The number of dimensions. */
    tr_pg_write_integer(out, has_nulls, 4);
    tr_pg_write_integer(out, element_oid, 4);
    if (span.length == 0) return;
    tr_pg_write_integer(out, span.length, 4);
    tr_pg_write_integer(out, 1, 4); /* The lower bound. */
    for (size_t row = span.offset; row < (size_t)span.offset + span.length; row++) {
        if (tr_is_null(elements, row)) {
            tr_pg_write_integer(out, -1, 4);
            continue;
        }
        const size_t start = tr_pg_begin_value(out);
        write_binary(elements, row, out);
        tr_pg_end_value(out, start);
    }
}

void tr_pg_encode(const tr_pg_encoder *encoder, const tr_vector *vector, size_t row, tr_buffer *out) {
    if (encoder->json_writer)
        tr_json_write_value(encoder->json_writer, vector, row, out);
    else if (encoder->type.is_array && encoder->is_binary)
        write_binary_array(&vector->children[0], tr_get_span(vector, row), encoder->type.base->oid, out);
    else if (encoder->type.is_array)
        write_text_array(&vector->children[0], tr_get_span(vector, row), encoder->zone, out);
    else if (encoder->is_binary)
        write_binary(vector, row, out);
    else
        write_text(vector, row, encoder->zone, out);
}
