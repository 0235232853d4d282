#include "connector/jdbc/parameters.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "column/encoded.h"
#include "column/number_text.h"
#include "column/time_text.h"

enum { SCALAR_TEXT_MAX = TR_TIME_TEXT_MAX + 16 };
#define YEAR_1_MS INT64_C(-62135596800000)

static tr_jdbc_kind get_value_kind(const tr_type *type) {
    switch (type->kind) {
    case TR_BOOLEAN: return TR_JDBC_BOOLEAN;
    case TR_DECIMAL: return TR_JDBC_DECIMAL;
    case TR_FLOAT: return TR_JDBC_FLOAT;
    case TR_DOUBLE: return TR_JDBC_DOUBLE;
    default:
        return tr_is_integer(type)                             ? TR_JDBC_INTEGER
               : tr_is_binary(type) || type->kind == TR_BITMAP ? TR_JDBC_BYTES
                                                               : TR_JDBC_TEXT;
    }
}

/* With an offset it suits both kinds of column: one without a zone keeps the session's wall-clock time. */
static char *write_timestamp(const tr_jdbc_table *table, char *out, const tr_type *type, tr_timestamp value) {
    if (!table->driver->has_offsets) return tr_write_timestamp(out, value, ' ', TR_SHORTEST_FRACTION);
    const tr_zone *zone = table->context->zone;
    int64_t utc_ms = type->kind == TR_TIMESTAMP_LTZ ? value.ms : tr_zone_to_utc_ms(zone, value.ms, false);
    bool has_local_date = utc_ms >= YEAR_1_MS + TR_MS_PER_DAY; /* There is no year 0 to fall back into. */
    if (type->kind == TR_TIMESTAMP_LTZ && has_local_date) value.ms = tr_zone_to_local_ms(zone, utc_ms);
    int offset_s = (int)((value.ms - utc_ms) / 1000), absolute_offset_s = abs(offset_s);
    out = tr_write_timestamp(out, value, ' ', TR_SHORTEST_FRACTION);
    *out++ = offset_s < 0 ? '-' : '+';
    return tr_write_time(out, absolute_offset_s * 1000, 0) - (absolute_offset_s % 60 ? 0 : strlen(":00"));
}

/* PostgreSQL calls the year 0 the year 1 BC. */
static char *convert_year_zero(const tr_jdbc_table *table, char *text, char *end) {
    if (!table->driver->has_offsets || memcmp(text, "0000-", 5) != 0) return end;
    text[3] = '1';
    return tr_bytes_put(end, TR_BYTES(" BC"));
}

/* For the types that are neither text, bytes nor arrays. */
static char *write_scalar(const tr_jdbc_table *table, char *out, const tr_vector *column, size_t row) {
    switch (column->type->kind) {
    case TR_FLOAT: return tr_write_float(out, TR_VALUES(column, float)[row]);
    case TR_DOUBLE: return tr_write_double(out, TR_VALUES(column, double)[row]);
    case TR_DATE: return convert_year_zero(table, out, tr_write_date(out, TR_VALUES(column, int32_t)[row]));
    case TR_TIME: return tr_write_time(out, TR_VALUES(column, int32_t)[row], TR_SHORTEST_FRACTION);
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ:
        return convert_year_zero(table, out,
                                 write_timestamp(table, out, column->type, tr_vector_get_timestamp(column, row)));
    case TR_DECIMAL: return tr_write_decimal(out, tr_get_integer(column, row), column->type->scale);
    default: return tr_write_int64(out, (int64_t)tr_get_integer(column, row));
    }
}

static void write_element(const tr_jdbc_table *table, tr_buffer *out, const tr_vector *column, size_t row) {
    const tr_type *type = column->type;
    if (tr_is_null(column, row)) {
        tr_buffer_add_string(out, "NULL");
        return;
    }
    tr_buffer_add_char(out, type->kind == TR_ARRAY ? '{' : '"');
    if (type->kind == TR_ARRAY) {
        tr_span span = tr_get_span(column, row);
        for (uint32_t i = 0; i < span.length; i++) {
            if (i) tr_buffer_add_char(out, ',');
            write_element(table, out, &column->children[0], span.offset + i);
        }
    } else if (get_value_kind(type) == TR_JDBC_BYTES) {
        tr_bytes bytes = tr_get_bytes(column, row);
        tr_buffer_add_string(out, "\\\\x");
        for (size_t i = 0; i < bytes.length; i++) tr_buffer_printf(out, "%02x", (uint8_t)bytes.data[i]);
    } else if (tr_type_get_layout(type) == TR_LAYOUT_BYTES) {
        TR_SCOPED_BUFFER(decoded);
        if (tr_is_encoded(type)) tr_encoded_write_text(&decoded, type->kind, tr_get_bytes(column, row));
        tr_bytes text = tr_is_encoded(type) ? tr_buffer_get_bytes(&decoded) : tr_get_bytes(column, row);
        for (size_t i = 0; i < text.length; i++) {
            if (text.data[i] == '"' || text.data[i] == '\\') tr_buffer_add_char(out, '\\');
            tr_buffer_add_char(out, text.data[i]);
        }
    } else {
        char *end = write_scalar(table, tr_buffer_reserve(out, SCALAR_TEXT_MAX), column, row);
        out->length = (size_t)(end - out->data);
    }
    tr_buffer_add_char(out, type->kind == TR_ARRAY ? '}' : '"');
}

static tr_bytes format_value(const tr_jdbc_table *table, const tr_vector *column, size_t row, tr_arena *arena) {
    if (column->type->kind != TR_ARRAY && !tr_is_encoded(column->type)) {
        char text[SCALAR_TEXT_MAX];
        return tr_arena_copy_bytes(arena, (tr_bytes){text, (size_t)(write_scalar(table, text, column, row) - text)});
    }
    TR_SCOPED_BUFFER(text);
    if (tr_is_encoded(column->type))
        tr_encoded_write_text(&text, column->type->kind, tr_get_bytes(column, row));
    else
        write_element(table, &text, column, row);
    return tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&text));
}

tr_jdbc_value tr_jdbc_make_parameter(const tr_jdbc_table *table, const tr_vector *column, size_t row, tr_arena *arena) {
    tr_jdbc_value value = {get_value_kind(column->type), tr_is_null(column, row)};
    if (value.is_null) return value;
    if (value.kind == TR_JDBC_BOOLEAN || value.kind == TR_JDBC_INTEGER)
        value.integer = (int64_t)tr_get_integer(column, row);
    else if (tr_is_floating(column->type))
        value.real = value.kind == TR_JDBC_FLOAT ? TR_VALUES(column, float)[row] : TR_VALUES(column, double)[row];
    else if (value.kind == TR_JDBC_BYTES || tr_is_string(column->type))
        value.bytes = tr_get_bytes(column, row);
    else
        value.bytes = format_value(table, column, row, arena);
    return value;
}

/* Describes a value that the database would silently alter; nullptr for any other value. */
static const char *describe_unsupported_value(const tr_jdbc_driver *driver, tr_jdbc_value value) {
    if (value.is_null) return nullptr;
    if (value.kind == TR_JDBC_TEXT)
        return !driver->has_nul_in_text && value.bytes.length && memchr(value.bytes.data, 0, value.bytes.length)
                   ? "text with the character U+0000"
                   : nullptr;
    if (value.kind != TR_JDBC_FLOAT && value.kind != TR_JDBC_DOUBLE) return nullptr;
    return isnan(value.real) && !driver->has_nan        ? "NaN"
           : isinf(value.real) && !driver->has_infinity ? "infinity"
                                                        : nullptr;
}

tr_status tr_jdbc_make_parameters(const tr_jdbc_table *table, const tr_batch *rows, tr_ints columns, size_t first,
                                  size_t count, tr_arena *arena, tr_jdbc_values *values, tr_error *err) {
    *values = (tr_jdbc_values){TR_RAW_ARRAY(arena, tr_jdbc_value, count * (size_t)rows->column_count)};
    for (size_t row = first; row < first + count; row++) {
        for (int i = 0; i < rows->column_count; i++) {
            tr_jdbc_value value =
                tr_jdbc_make_parameter(table, &rows->columns[i], TR_MIN(row, rows->row_count - 1), arena);
            const char *description = describe_unsupported_value(table->driver, value);
            if (description)
                return tr_with_hint(err,
                                    tr_fail(err, TR_BAD_DATA, "a value for column '%s' is %s, which %s cannot hold",
                                            table->table->row->fields.items[columns.items[i]].name, description,
                                            table->driver->name),
                                    "replace such values in the query");
            values->items[values->count++] = value;
        }
    }
    return TR_OK;
}
