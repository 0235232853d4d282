#include "column/value_text.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "column/bitmap.h"
#include "column/encoded.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "column/variant_text.h"

enum { SCALAR_TEXT_MAX = 64 };

static char *write_months(char *out, int64_t months) {
    *out++ = months < 0 ? '-' : '+';
    if (months < 0) months = -months;
    out = tr_write_int64(out, months / 12);
    *out++ = '-';
    *out++ = (char)('0' + months % 12 / 10);
    *out++ = (char)('0' + months % 12 % 10);
    return out;
}

static char *write_millis(char *out, int64_t ms) {
    uint64_t magnitude = ms < 0 ? 0 - (uint64_t)ms : (uint64_t)ms;
    *out++ = ms < 0 ? '-' : '+';
    out = tr_write_int64(out, (int64_t)(magnitude / TR_MS_PER_DAY));
    *out++ = ' ';
    return tr_write_time(out, (int32_t)(magnitude % TR_MS_PER_DAY), 3);
}

/* Unlike a timestamp's, the fraction drops its trailing zeros, all but one. */
static char *write_time(char *out, int32_t ms_of_day, int precision) {
    char *end = tr_write_time(out, ms_of_day, TR_MIN(precision, 3));
    while (precision > 0 && end[-1] == '0' && end[-2] != '.') end--;
    return end;
}

static char *write_timestamp(char *out, const tr_vector *vector, size_t row, const tr_zone *zone) {
    tr_timestamp value = tr_vector_get_timestamp(vector, row);
    if (vector->type->kind == TR_TIMESTAMP_LTZ && zone) value.ms = tr_zone_to_local_ms(zone, value.ms);
    return tr_write_timestamp(out, value, ' ', vector->type->precision);
}

static void write_scalar(tr_buffer *out, const tr_vector *vector, size_t row, const tr_zone *zone) {
    const tr_type *type = vector->type;
    char *at = tr_buffer_reserve(out, SCALAR_TEXT_MAX);
    switch (type->kind) {
    case TR_BOOLEAN: at = tr_bytes_put(at, tr_is_true(vector, row) ? TR_BYTES("TRUE") : TR_BYTES("FALSE")); break;
    case TR_DECIMAL: at = tr_write_decimal(at, tr_get_integer(vector, row), type->scale); break;
    case TR_FLOAT: at = tr_write_float(at, TR_VALUES(vector, float)[row]); break;
    case TR_DOUBLE: at = tr_write_double(at, TR_VALUES(vector, double)[row]); break;
    case TR_DATE: at = tr_write_date(at, TR_VALUES(vector, int32_t)[row]); break;
    case TR_TIME: at = write_time(at, TR_VALUES(vector, int32_t)[row], type->precision); break;
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: at = write_timestamp(at, vector, row, zone); break;
    case TR_INTERVAL_MONTHS: at = write_months(at, TR_VALUES(vector, int32_t)[row]); break;
    case TR_INTERVAL_MILLIS: at = write_millis(at, TR_VALUES(vector, int64_t)[row]); break;
    default: at = tr_write_int64(at, (int64_t)tr_get_integer(vector, row));
    }
    out->length = (size_t)(at - out->data);
}

/* The shortest of SQL's spellings: INTERVAL '5' MINUTE. */
static void write_interval_literal(tr_buffer *out, const tr_vector *vector, size_t row) {
    static const struct {
        tr_type_kind kind;
        int64_t size;
        const char *name;
    } units[] = {
        {TR_INTERVAL_MONTHS, 12, "YEAR"},           {TR_INTERVAL_MONTHS, 1, "MONTH"},
        {TR_INTERVAL_MILLIS, TR_MS_PER_DAY, "DAY"}, {TR_INTERVAL_MILLIS, 3600000, "HOUR"},
        {TR_INTERVAL_MILLIS, 60000, "MINUTE"},      {TR_INTERVAL_MILLIS, 1000, "SECOND"},
    };
    int64_t value = (int64_t)tr_get_integer(vector, row);
    for (size_t i = 0; i < TR_COUNT(units); i++) {
        if (units[i].kind != vector->type->kind || value % units[i].size != 0) continue;
        tr_buffer_printf(out, "INTERVAL '%" PRId64 "' %s", value / units[i].size, units[i].name);
        return;
    }
    char seconds[TR_NUMBER_TEXT_MAX];
    int length = (int)(tr_write_decimal(seconds, value, 3) - seconds);
    tr_buffer_printf(out, "INTERVAL '%.*s' SECOND", length, seconds);
}

static void write_time_literal(tr_buffer *out, const tr_vector *vector, size_t row, const tr_zone *zone) {
    tr_buffer_printf(out, "%s '", tr_type_kind_get_name(vector->type->kind));
    write_scalar(out, vector, row, zone);
    tr_buffer_add_char(out, '\'');
}

static void write_quoted(tr_buffer *out, tr_bytes text) {
    tr_buffer_add_char(out, '\'');
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '\'') tr_buffer_add_char(out, '\'');
        tr_buffer_add_char(out, text.data[i]);
    }
    tr_buffer_add_char(out, '\'');
}

static void write_hex(tr_buffer *out, tr_bytes bytes) {
    static const char digits[] = "0123456789abcdef";
    tr_buffer_add_string(out, "x'");
    for (size_t i = 0; i < bytes.length; i++) {
        tr_buffer_add_char(out, digits[(unsigned char)bytes.data[i] >> 4]);
        tr_buffer_add_char(out, digits[bytes.data[i] & 15]);
    }
    tr_buffer_add_char(out, '\'');
}

static void write_list(tr_buffer *out, const tr_vector *vector, size_t row, tr_text_style style, const tr_zone *zone) {
    bool is_array = vector->type->kind == TR_ARRAY, literal = style == TR_TEXT_LITERAL;
    tr_span span = tr_get_span(vector, row);
    if (literal) tr_buffer_add_string(out, is_array ? "ARRAY" : "MAP");
    tr_buffer_add_char(out, is_array || literal ? '[' : '{');
    for (size_t i = 0; i < span.length; i++) {
        if (i) tr_buffer_add_string(out, ", ");
        tr_value_write(out, &vector->children[0], span.offset + i, style, zone);
        if (is_array) continue;
        tr_buffer_add_string(out, literal ? ", " : "=");
        tr_value_write(out, &vector->children[1], span.offset + i, style, zone);
    }
    tr_buffer_add_char(out, is_array || literal ? ']' : '}');
}

static void write_row(tr_buffer *out, const tr_vector *vector, size_t row, tr_text_style style, const tr_zone *zone) {
    tr_buffer_add_string(out, style == TR_TEXT_LITERAL ? "ROW(" : "(");
    for (int field = 0; field < vector->type->fields.count; field++) {
        if (field) tr_buffer_add_string(out, ", ");
        if (vector->type->class_name && style != TR_TEXT_LITERAL)
            tr_buffer_printf(out, "%s=", vector->type->fields.items[field].name);
        tr_value_write(out, &vector->children[field], row, style, zone);
    }
    tr_buffer_add_char(out, ')');
}

static void write_encoded_literal(tr_buffer *out, tr_type_kind kind, tr_bytes value) {
    tr_buffer_add_string(out, kind == TR_UUID ? "UUID " : kind == TR_VARIANT ? "PARSE_JSON(" : "BITMAP_FROM_BYTES(");
    if (kind == TR_BITMAP) {
        write_hex(out, value);
    } else {
        TR_SCOPED_BUFFER(text);
        tr_encoded_write_text(&text, kind, value);
        write_quoted(out, tr_buffer_get_bytes(&text));
    }
    if (kind != TR_UUID) tr_buffer_add_char(out, ')');
}

static void write_encoded(tr_buffer *out, tr_type_kind kind, tr_bytes value, tr_text_style style, const tr_zone *zone) {
    if (style == TR_TEXT_LITERAL) {
        write_encoded_literal(out, kind, value);
    } else if (kind == TR_VARIANT) {
        const tr_variant root = tr_variant_open(value);
        tr_variant_write_text(out, &root, style, zone);
    } else if (kind == TR_BITMAP) {
        tr_bitmap_write_text(out, value);
    } else {
        tr_encoded_write_text(out, kind, value);
    }
}

void tr_value_write(tr_buffer *out, const tr_vector *vector, size_t row, tr_text_style style, const tr_zone *zone) {
    const tr_type *type = vector->type;
    bool literal = style == TR_TEXT_LITERAL;
    if (tr_is_null(vector, row) || type->kind == TR_NULL)
        tr_buffer_add_string(out, "NULL");
    else if (tr_is_string(type) && literal)
        write_quoted(out, tr_get_bytes(vector, row));
    else if (tr_is_binary(type) && style != TR_TEXT_CAST)
        write_hex(out, tr_get_bytes(vector, row));
    else if (tr_is_encoded(type))
        write_encoded(out, type->kind, tr_get_bytes(vector, row), style, zone);
    else if (tr_type_get_layout(type) == TR_LAYOUT_BYTES)
        tr_buffer_add(out, tr_get_bytes(vector, row));
    else if (type->kind == TR_ROW)
        write_row(out, vector, row, style, zone);
    else if (tr_is_nested(type))
        write_list(out, vector, row, style, zone);
    else if (literal && tr_is_interval(type))
        write_interval_literal(out, vector, row);
    else if (literal && (type->kind == TR_DATE || type->kind == TR_TIME || tr_is_timestamp(type)))
        write_time_literal(out, vector, row, zone);
    else
        write_scalar(out, vector, row, zone);
}
