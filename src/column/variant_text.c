#include "column/variant_text.h"

#include <math.h>

#include "column/json_text.h"
#include "column/number_text.h"
#include "column/time_text.h"
#include "column/uuid.h"

/* As in Flink, a decimal has no trailing zeros. */
static void write_number(tr_buffer *out, const tr_variant *value) {
    char *at = tr_buffer_reserve(out, TR_NUMBER_TEXT_MAX);
    at = value->kind == TR_BIGINT    ? tr_write_int64(at, (int64_t)value->integer)
         : value->kind == TR_DECIMAL ? tr_write_decimal(at, value->integer, value->scale)
         : value->kind == TR_FLOAT   ? tr_write_float(at, (float)value->real)
                                     : tr_write_double(at, value->real);
    if (value->scale > 0) {
        while (at[-1] == '0') at--;
        at -= at[-1] == '.';
    }
    out->length = (size_t)(at - out->data);
}

static bool is_number(const tr_variant *value) { return value->kind >= TR_BIGINT && value->kind <= TR_DOUBLE; }

static void write_scalar_text(tr_buffer *out, const tr_variant *value, tr_text_style style, const tr_zone *zone) {
    const tr_type type = {value->kind, .precision = value->scale};
    union {
        tr_int128 integer;
        tr_bytes bytes;
    } slot = {};
    if (tr_is_timestamp(&type))
        tr_timestamp_store(&type, &slot, tr_variant_get_timestamp(value));
    else if (tr_type_get_layout(&type) == TR_LAYOUT_BYTES)
        slot.bytes = value->bytes;
    else
        tr_integer_store(&type, &slot, value->kind == TR_TIME ? value->integer / 1000 : value->integer);
    tr_value_write(out, &(tr_vector){&type, 1, &slot}, 0, style, zone);
}

void tr_variant_write_text(tr_buffer *out, const tr_variant *value, tr_text_style style, const tr_zone *zone) {
    if (is_number(value)) {
        write_number(out, value);
    } else if (!tr_variant_is_container(value)) {
        write_scalar_text(out, value, style, zone);
    } else {
        const bool is_object = value->kind == TR_MAP;
        tr_buffer_add_char(out, is_object ? '{' : '[');
        for (size_t i = 0; i < value->container.count; i++) {
            if (i > 0) tr_buffer_add_string(out, ", ");
            if (is_object) tr_buffer_add(out, tr_variant_get_key(value, i));
            if (is_object) tr_buffer_add_char(out, '=');
            const tr_variant child = tr_variant_get_child(value, i);
            tr_variant_write_text(out, &child, style, zone);
        }
        tr_buffer_add_char(out, is_object ? '}' : ']');
    }
}

static char *put_temporal(char *at, const tr_variant *value) {
    if (value->kind == TR_DATE) return tr_write_date(at, (int32_t)value->integer);
    char text[TR_TIME_TEXT_MAX];
    const char *end = tr_write_timestamp(text, tr_variant_get_timestamp(value), 'T', TR_SHORTEST_FRACTION);
    const char *start = text + (value->kind == TR_TIME ? strlen("1970-01-01T") : 0);
    at = tr_bytes_put(at, (tr_bytes){start, (size_t)(end - start)});
    if (value->kind == TR_TIMESTAMP_LTZ) *at++ = 'Z';
    return at;
}

/* For the scalars that JSON has no type for. Their text needs no escapes. */
static void write_quoted(tr_buffer *out, const tr_variant *value) {
    tr_buffer_add_char(out, '"');
    if (value->kind == TR_VARBINARY) {
        tr_base64_write(out, value->bytes);
    } else if (is_number(value)) {
        write_number(out, value);
    } else {
        char *at = tr_buffer_reserve(out, TR_TIME_TEXT_MAX + 1);
        at = value->kind == TR_UUID ? tr_write_uuid(at, value->bytes.data) : put_temporal(at, value);
        out->length = (size_t)(at - out->data);
    }
    tr_buffer_add_char(out, '"');
}

static void write_container_json(tr_buffer *out, const tr_variant *value) {
    const bool is_object = value->kind == TR_MAP;
    tr_buffer_add_char(out, is_object ? '{' : '[');
    for (size_t i = 0; i < value->container.count; i++) {
        if (i > 0) tr_buffer_add_char(out, ',');
        if (is_object) tr_json_write_string(out, tr_variant_get_key(value, i));
        if (is_object) tr_buffer_add_char(out, ':');
        const tr_variant child = tr_variant_get_child(value, i);
        tr_variant_write_json(out, &child);
    }
    tr_buffer_add_char(out, is_object ? '}' : ']');
}

void tr_variant_write_json(tr_buffer *out, const tr_variant *value) {
    switch (value->kind) {
    case TR_NULL: tr_buffer_add(out, TR_BYTES("null")); break;
    case TR_BOOLEAN: tr_buffer_add(out, value->integer ? TR_BYTES("true") : TR_BYTES("false")); break;
    case TR_VARCHAR: tr_json_write_string(out, value->bytes); break;
    case TR_BIGINT:
    case TR_DECIMAL: write_number(out, value); break;
    case TR_FLOAT:
    case TR_DOUBLE: (isfinite(value->real) ? write_number : write_quoted)(out, value); break;
    case TR_ARRAY:
    case TR_MAP: write_container_json(out, value); break;
    default: write_quoted(out, value);
    }
}
