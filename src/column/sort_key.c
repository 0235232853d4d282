#include "column/sort_key.h"

#include <math.h>

/* A value is a mark, then bytes that are inverted for a descending order:
 *   integers   big-endian, with the sign bit flipped
 *   floats     likewise, and negative ones inverted
 *   text       each 0 byte written as 0 255, then 0 0
 *   lists      1 before each element, then 0 */
enum { NULL_FIRST_TAG = 0, VALUE_TAG = 1, NULL_LAST_TAG = 2 };

static size_t get_max_text_size(tr_bytes text) { return 3 + 2 * text.length; }

static size_t get_max_size(const tr_vector *vector, size_t row);

static size_t get_max_children_size(const tr_vector *vector, size_t row) {
    size_t size = 1;
    for (int i = 0; i < vector->type->fields.count; i++) size += get_max_size(&vector->children[i], row);
    return size;
}

static size_t get_max_size(const tr_vector *vector, size_t row) {
    switch (tr_type_get_layout(vector->type)) {
    case TR_LAYOUT_BYTES: return get_max_text_size(tr_get_bytes(vector, row));
    case TR_LAYOUT_ROW: return get_max_children_size(vector, row);
    case TR_LAYOUT_LIST: {
        tr_span span = tr_get_span(vector, row);
        size_t size = 2;
        for (uint32_t i = 0; i < span.length; i++) size += get_max_children_size(vector, span.offset + i);
        return size;
    }
    default: return 1 + tr_type_get_width(vector->type);
    }
}

static char *put_signed(char *out, const char *little_endian, size_t width) {
    for (size_t i = 0; i < width; i++) out[i] = little_endian[width - 1 - i];
    out[0] ^= (char)0x80;
    return out + width;
}

static char *put_floating(char *out, const void *value, size_t width) {
    char *end = put_signed(out, value, width);
    if (!(out[0] & 0x80)) {
        out[0] ^= (char)0x80;
        for (char *byte = out; byte < end; byte++) *byte = (char)~*byte;
    }
    return end;
}

TR_INLINE char *put_text(char *out, tr_bytes text) {
    for (const char *zero; text.length && (zero = memchr(text.data, 0, text.length));) {
        size_t length = (size_t)(zero - text.data) + 1;
        out = tr_bytes_put(out, (tr_bytes){text.data, length});
        *out++ = (char)0xFF;
        text = (tr_bytes){text.data + length, text.length - length};
    }
    out = tr_bytes_put(out, text);
    out[0] = out[1] = 0;
    return out + 2;
}

static char *put_value(char *out, const tr_vector *vector, size_t row, bool descending, bool nulls_first);

static char *put_children(char *out, const tr_vector *vector, size_t row) {
    for (int i = 0; i < vector->type->fields.count; i++) out = put_value(out, &vector->children[i], row, false, true);
    return out;
}

static char *put_ascending(char *out, const tr_vector *vector, size_t row) {
    switch (tr_type_get_layout(vector->type)) {
    case TR_LAYOUT_F32: {
        float value = TR_VALUES(vector, float)[row];
        return put_floating(out, &(float){isnan(value) ? NAN : value}, 4);
    }
    case TR_LAYOUT_F64: {
        double value = TR_VALUES(vector, double)[row];
        return put_floating(out, &(double){isnan(value) ? (double)NAN : value}, 8);
    }
    case TR_LAYOUT_BYTES: return put_text(out, tr_get_bytes(vector, row));
    case TR_LAYOUT_ROW: return put_children(out, vector, row);
    case TR_LAYOUT_LIST: {
        tr_span span = tr_get_span(vector, row);
        for (uint32_t i = 0; i < span.length; i++) {
            *out = 1;
            out = put_children(out + 1, vector, span.offset + i);
        }
        *out = 0;
        return out + 1;
    }
    default: return put_signed(out, tr_vector_get_slot(vector, row), tr_type_get_width(vector->type));
    }
}

static char *put_value(char *out, const tr_vector *vector, size_t row, bool descending, bool nulls_first) {
    if (tr_is_null(vector, row)) {
        *out = nulls_first ? NULL_FIRST_TAG : NULL_LAST_TAG;
        return out + 1;
    }
    *out++ = VALUE_TAG;
    char *end = put_ascending(out, vector, row);
    for (char *byte = out; descending && byte < end; byte++) *byte = (char)~*byte;
    return end;
}

static void put_column(const tr_vector *column, tr_sort_column order, char **restrict ends, size_t count) {
    if (!column->nulls && tr_type_get_layout(column->type) == TR_LAYOUT_BYTES && !order.descending) {
        for (size_t row = 0; row < count; row++) {
            *ends[row] = VALUE_TAG;
            ends[row] = put_text(ends[row] + 1, tr_get_bytes(column, row));
        }
        return;
    }
    if (column->nulls || tr_type_get_layout(column->type) != TR_LAYOUT_I64) {
        for (size_t row = 0; row < count; row++)
            ends[row] = put_value(ends[row], column, row, order.descending, order.nulls_first);
        return;
    }
    const int64_t *values = column->values, flip = order.descending ? -1 : 0;
    for (size_t row = 0; row < count; row++) {
        *ends[row] = VALUE_TAG;
        tr_sort_key_from_int(ends[row] + 1, values[row] ^ flip);
        ends[row] += 9;
    }
}

tr_bytes *tr_sort_keys_encode(tr_arena *arena, const tr_batch *batch, tr_sort_order order) {
    size_t count = batch->row_count, fixed = 0, total = 0;
    tr_bytes *keys = TR_NEW_ARRAY(arena, tr_bytes, count);
    for (int i = 0; i < order.count; i++) {
        const tr_vector *column = &batch->columns[order.items[i].column];
        if (tr_type_get_layout(column->type) < TR_LAYOUT_BYTES) {
            fixed += 1 + tr_type_get_width(column->type);
        } else if (tr_type_get_layout(column->type) == TR_LAYOUT_BYTES) {
            for (size_t row = 0; row < count; row++) keys[row].length += get_max_text_size(tr_get_bytes(column, row));
        } else {
            for (size_t row = 0; row < count; row++) keys[row].length += get_max_size(column, row);
        }
    }
    for (size_t row = 0; row < count; row++) total += keys[row].length += fixed;

    char *next = tr_arena_alloc(arena, total), **ends = TR_RAW_ARRAY(arena, char *, count);
    for (size_t row = 0; row < count; row++) {
        keys[row].data = ends[row] = next;
        next += keys[row].length;
    }
    for (int i = 0; i < order.count; i++)
        put_column(&batch->columns[order.items[i].column], order.items[i], ends, count);
    for (size_t row = 0; row < count; row++) keys[row].length = (size_t)(ends[row] - keys[row].data);
    return keys;
}
