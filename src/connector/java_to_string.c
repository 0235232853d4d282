#include "connector/java_to_string.h"

#include "column/bitmap.h"
#include "column/encoded.h"
#include "column/time_text.h"
#include "format/text/scalar_writer.h"

/* Java writes a fraction in groups of three digits, and leaves out seconds that are zero, except in an instant. */
static char *write_temporal(char *to, const tr_vector *vector, size_t row) {
    tr_type_kind kind = vector->type->kind;
    tr_timestamp time =
        kind == TR_TIME ? (tr_timestamp){TR_VALUES(vector, int32_t)[row]} : tr_vector_get_timestamp(vector, row);
    int digits = time.sub_ns % 1000 ? 9 : time.sub_ns ? 6 : time.ms % 1000 ? 3 : 0;
    to = kind == TR_TIME ? tr_write_time(to, (int32_t)time.ms, digits) : tr_write_timestamp(to, time, 'T', digits);
    if (kind == TR_TIMESTAMP_LTZ) return tr_bytes_put(to, TR_BYTES("Z"));
    return !digits && time.ms % 60000 == 0 ? to - strlen(":00") : to;
}

static void write_duration(tr_buffer *out, int64_t ms) {
    long long hours = ms / 3600000, minutes = ms / 60000 % 60, remainder_ms = ms % 60000;
    tr_buffer_add_string(out, "PT");
    if (hours) tr_buffer_printf(out, "%lldH", hours);
    if (minutes) tr_buffer_printf(out, "%lldM", minutes);
    if (remainder_ms || !ms) tr_buffer_printf(out, "%gS", (double)remainder_ms / 1000);
}

static void write_list(tr_buffer *out, const tr_vector *vector, size_t row) {
    bool is_map = vector->type->kind != TR_ARRAY;
    tr_span span = tr_get_span(vector, row);
    tr_buffer_add_char(out, is_map ? '{' : '[');
    for (uint32_t i = 0; i < span.length; i++) {
        if (i) tr_buffer_add_string(out, ", ");
        tr_java_write_value(out, &vector->children[0], span.offset + i);
        if (!is_map) continue;
        tr_buffer_add_char(out, '=');
        tr_java_write_value(out, &vector->children[1], span.offset + i);
    }
    tr_buffer_add_char(out, is_map ? '}' : ']');
}

void tr_java_write_value(tr_buffer *out, const tr_vector *vector, size_t row) {
    const tr_type *type = vector->type;
    if (tr_is_null(vector, row)) {
        tr_buffer_add_string(out, "null");
    } else if (tr_is_string(type)) {
        tr_buffer_add(out, tr_get_bytes(vector, row));
    } else if (tr_is_binary(type)) {
        tr_bytes bytes = tr_get_bytes(vector, row);
        tr_buffer_add_char(out, '[');
        for (size_t i = 0; i < bytes.length; i++) tr_buffer_printf(out, i ? ", %d" : "%d", (signed char)bytes.data[i]);
        tr_buffer_add_char(out, ']');
    } else if (type->kind == TR_BITMAP) {
        tr_bitmap_write_text(out, tr_get_bytes(vector, row));
    } else if (tr_is_encoded(type)) {
        tr_encoded_write_text(out, type->kind, tr_get_bytes(vector, row));
    } else if (type->kind == TR_ROW) {
        tr_java_write_row(out, TR_INSERT, vector->children, type->fields.count, row);
    } else if (tr_is_nested(type)) {
        write_list(out, vector, row);
    } else if (type->kind == TR_INTERVAL_MONTHS) {
        tr_buffer_printf(out, TR_VALUES(vector, int32_t)[row] ? "P%dM" : "P%dD", TR_VALUES(vector, int32_t)[row]);
    } else if (type->kind == TR_INTERVAL_MILLIS) {
        write_duration(out, TR_VALUES(vector, int64_t)[row]);
    } else {
        char *to = tr_buffer_reserve(out, TR_SCALAR_TEXT_MAX);
        to = type->kind == TR_TIME || tr_is_timestamp(type)
                 ? write_temporal(to, vector, row)
                 : tr_write_scalar(to, vector, row, (tr_scalar_style){.plain_decimals = true});
        out->length = (size_t)(to - out->data);
    }
}

void tr_java_write_row(tr_buffer *out, tr_change change, const tr_vector *fields, int width, size_t row) {
    tr_buffer_add_string(out, tr_change_get_name(change));
    tr_buffer_add_char(out, '[');
    for (int i = 0; i < width; i++) {
        if (i) tr_buffer_add_string(out, ", ");
        tr_java_write_value(out, &fields[i], row);
    }
    tr_buffer_add_char(out, ']');
}
