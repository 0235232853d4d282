#include "service/gateway/result_json.h"

#include "base/cleanup.h"
#include "column/calendar.h"
#include "column/json_text.h"
#include "column/value_text.h"
#include "format/json/json.h"

const char *tr_row_format_get_name(tr_row_format format) {
    return format == TR_ROW_FORMAT_JSON ? "JSON" : "PLAIN_TEXT";
}

/* ---- Types ---- */

/* The name in Flink's LogicalTypeRoot. */
static const char *get_type_root(tr_type_kind kind) {
    switch (kind) {
    case TR_INT: return "INTEGER";
    case TR_TIME: return "TIME_WITHOUT_TIME_ZONE";
    case TR_TIMESTAMP: return "TIMESTAMP_WITHOUT_TIME_ZONE";
    case TR_TIMESTAMP_LTZ: return "TIMESTAMP_WITH_LOCAL_TIME_ZONE";
    case TR_INTERVAL_MONTHS: return "INTERVAL_YEAR_MONTH";
    case TR_INTERVAL_MILLIS: return "INTERVAL_DAY_TIME";
    default: return tr_type_kind_get_name(kind);
    }
}

static void write_type(tr_buffer *out, const char *key, const tr_type *type);

static void write_fields(tr_buffer *out, tr_fields fields, const char *type_key, const char *other_members) {
    tr_buffer_add_char(out, '[');
    for (int i = 0; i < fields.count; i++) {
        tr_buffer_add_string(out, i ? ",{\"name\":" : "{\"name\":");
        tr_json_write_string(out, tr_bytes_from_string(fields.items[i].name));
        write_type(out, type_key, fields.items[i].type);
        tr_buffer_printf(out, "%s}", other_members);
    }
    tr_buffer_add_char(out, ']');
}

/* Appends a comma and the member `key`. */
static void write_type(tr_buffer *out, const char *key, const tr_type *type) {
    tr_buffer_printf(out, ",\"%s\":{\"type\":\"%s\"", key, get_type_root(type->kind));
    if (type->kind != TR_NULL) tr_buffer_printf(out, ",\"nullable\":%s", type->nullable ? "true" : "false");
    switch (type->kind) {
    case TR_CHAR:
    case TR_VARCHAR:
    case TR_BINARY:
    case TR_VARBINARY: tr_buffer_printf(out, ",\"length\":%d", type->precision); break;
    case TR_DECIMAL: tr_buffer_printf(out, ",\"precision\":%d,\"scale\":%d", type->precision, type->scale); break;
    case TR_TIME:
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: tr_buffer_printf(out, ",\"precision\":%d", type->precision); break;
    /* Flink's planner reduces every interval to one of these two types. */
    case TR_INTERVAL_MONTHS: tr_buffer_add_string(out, ",\"precision\":2,\"resolution\":\"MONTH\""); break;
    case TR_INTERVAL_MILLIS:
        tr_buffer_add_string(out, ",\"precision\":2,\"fractionalPrecision\":3,\"resolution\":\"SECOND\"");
        break;
    case TR_ARRAY:
    case TR_MULTISET: write_type(out, "elementType", tr_type_get_child(type, 0)); break;
    case TR_MAP:
        write_type(out, "keyType", tr_type_get_child(type, 0));
        write_type(out, "valueType", tr_type_get_child(type, 1));
        break;
    case TR_ROW:
        tr_buffer_add_string(out, ",\"fields\":");
        write_fields(out, type->fields, "fieldType", "");
        break;
    default: break;
    }
    tr_buffer_add_char(out, '}');
}

void tr_gateway_write_columns(tr_buffer *out, const tr_type *row) {
    write_fields(out, row->fields, "logicalType", ",\"comment\":null");
}

/* ---- Rows ---- */

/* Flink's JDBC driver expects a TIMESTAMP_LTZ in the session's zone, although its JSON text ends with Z. */
static tr_vector convert_to_local_time(tr_arena *arena, const tr_vector *from, const tr_zone *zone) {
    tr_vector to = *from;
    if (from->type->kind == TR_TIMESTAMP_LTZ) {
        to.values = tr_arena_alloc(arena, from->row_count * tr_type_get_width(from->type));
        for (size_t row = 0; row < from->row_count; row++) {
            tr_timestamp value = tr_vector_get_timestamp(from, row);
            if (!tr_is_null(from, row)) value.ms = tr_zone_to_local_ms(zone, value.ms);
            tr_timestamp_store(to.type, tr_vector_get_slot(&to, row), value);
        }
    }
    to.children = TR_NEW_ARRAY(arena, tr_vector, from->type->fields.count);
    for (int i = 0; i < from->type->fields.count; i++)
        to.children[i] = convert_to_local_time(arena, &from->children[i], zone);
    return to;
}

typedef struct {
    tr_vector vector;
    tr_json_writer *json_writer; /* nullptr for TR_ROW_FORMAT_PLAIN_TEXT. */
} column_writer;

static column_writer make_column_writer(tr_arena *arena, const tr_vector *vector, tr_row_format format,
                                        const tr_zone *zone) {
    if (format == TR_ROW_FORMAT_PLAIN_TEXT) return (column_writer){*vector};
    tr_scalar_style style = {.iso_timestamps = true, .plain_decimals = true};
    return (column_writer){tr_zone_is_utc(zone) ? *vector : convert_to_local_time(arena, vector, zone),
                           tr_json_writer_make(vector->type, style, arena)};
}

static void write_field(tr_buffer *out, const column_writer *column, size_t row, const tr_zone *zone,
                        tr_buffer *scratch) {
    if (column->json_writer) {
        tr_json_write_value(column->json_writer, &column->vector, row, out);
    } else if (tr_is_null(&column->vector, row)) {
        tr_buffer_add_string(out, "\"<NULL>\"");
    } else {
        scratch->length = 0;
        tr_value_write(scratch, &column->vector, row, TR_TEXT_DISPLAY, zone);
        tr_json_write_string(out, tr_buffer_get_bytes(scratch));
    }
}

size_t tr_gateway_write_rows(tr_buffer *out, size_t max_bytes, const tr_batch *rows, tr_row_format format,
                             const tr_zone *zone) {
    static const char *const kinds[] = {"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"};
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(scratch);
    column_writer *columns = TR_NEW_ARRAY(arena, column_writer, rows->column_count);
    for (int i = 0; i < rows->column_count; i++)
        columns[i] = make_column_writer(arena, &rows->columns[i], format, zone);
    size_t row = 0;
    for (; row < rows->row_count && out->length < max_bytes; row++) {
        tr_buffer_add_string(out, out->length ? ",{\"kind\":\"" : "{\"kind\":\"");
        tr_buffer_add_string(out, kinds[tr_batch_get_change(rows, row)]);
        tr_buffer_add_string(out, "\",\"fields\":[");
        for (int i = 0; i < rows->column_count; i++) {
            if (i) tr_buffer_add_char(out, ',');
            write_field(out, &columns[i], row, zone, &scratch);
        }
        tr_buffer_add_string(out, "]}");
    }
    return row;
}
