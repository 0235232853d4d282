#include "column/row.h"

#include <math.h>

#include "base/lanes.h"
#include "base/varint.h"

enum { NULL_TAG = 0, VALUE_TAG = 1, LONG_TEXT_TAG = 255 };
static constexpr size_t MAX_ROW_STRIDE = 96;

TR_INLINE size_t get_text_size(size_t length) { return length + (length + 1 < LONG_TEXT_TAG ? 1 : 5); }

static size_t get_value_size(const tr_vector *vector, size_t row);

static size_t get_children_size(const tr_vector *vector, size_t row) {
    size_t size = 0;
    for (int i = 0; i < vector->type->fields.count; i++) size += get_value_size(&vector->children[i], row);
    return size;
}

static size_t get_value_size(const tr_vector *vector, size_t row) {
    if (tr_is_null(vector, row)) return 1;
    switch (tr_type_get_layout(vector->type)) {
    case TR_LAYOUT_BYTES: return get_text_size(tr_get_bytes(vector, row).length);
    case TR_LAYOUT_ROW: return 1 + get_children_size(vector, row);
    case TR_LAYOUT_LIST: {
        tr_span span = tr_get_span(vector, row);
        size_t size = 5;
        for (uint32_t i = 0; i < span.length; i++) size += get_children_size(vector, span.offset + i);
        return size;
    }
    default: return 1 + tr_type_get_width(vector->type);
    }
}

TR_INLINE char *put_fixed(char *out, char tag, const void *value, size_t width) {
    *out = tag;
    memcpy(out + 1, value, width);
    return out + 1 + width;
}

TR_INLINE char *put_text(char *out, tr_bytes text) {
    if (TR_LIKELY(text.length + 1 < LONG_TEXT_TAG)) {
        *out++ = (char)(text.length + 1);
    } else {
        out = put_fixed(out, (char)LONG_TEXT_TAG, &(uint32_t){(uint32_t)text.length}, 4);
    }
    return tr_put_text(out, text);
}

static char *put_value(char *out, const tr_vector *vector, size_t row);

static char *put_children(char *out, const tr_vector *vector, size_t row) {
    for (int i = 0; i < vector->type->fields.count; i++) out = put_value(out, &vector->children[i], row);
    return out;
}

/* NaN has many bit patterns, and must be one key. */
static char *put_value(char *out, const tr_vector *vector, size_t row) {
    if (tr_is_null(vector, row)) {
        *out = NULL_TAG;
        return out + 1;
    }
    switch (tr_type_get_layout(vector->type)) {
    case TR_LAYOUT_F32: {
        float value = TR_VALUES(vector, float)[row];
        return put_fixed(out, VALUE_TAG, &(float){isnan(value) ? NAN : value}, 4);
    }
    case TR_LAYOUT_F64: {
        double value = TR_VALUES(vector, double)[row];
        return put_fixed(out, VALUE_TAG, &(double){isnan(value) ? (double)NAN : value}, 8);
    }
    case TR_LAYOUT_BYTES: return put_text(out, tr_get_bytes(vector, row));
    case TR_LAYOUT_ROW: *out = VALUE_TAG; return put_children(out + 1, vector, row);
    case TR_LAYOUT_LIST: {
        tr_span span = tr_get_span(vector, row);
        out = put_fixed(out, VALUE_TAG, &span.length, 4);
        for (uint32_t i = 0; i < span.length; i++) out = put_children(out, vector, span.offset + i);
        return out;
    }
    default:
        *out = VALUE_TAG;
        return tr_bytes_put(out + 1, (tr_bytes){tr_vector_get_slot(vector, row), tr_type_get_width(vector->type)});
    }
}

void tr_value_encode(tr_buffer *out, const tr_vector *vector, size_t row) {
    out->length = (size_t)(put_value(tr_buffer_reserve(out, get_value_size(vector, row)), vector, row) - out->data);
}

/* As a grouping set or an outer join leaves a column. */
static bool is_all_null(const tr_vector *column, size_t count) {
    return column->nulls && !memchr(column->nulls, 0, count);
}

/* Adds what varies to each row's length, and returns what does not. */
static size_t measure_column(const tr_vector *column, tr_bytes *restrict rows, size_t count) {
    const tr_layout layout = tr_type_get_layout(column->type);
    const uint8_t *nulls = column->nulls;
    const tr_bytes *texts = column->values;
    if (is_all_null(column, count)) return 1;
    if (layout < TR_LAYOUT_BYTES) {
        const size_t width = tr_type_get_width(column->type);
        if (!nulls) return 1 + width;
        for (size_t row = 0; row < count; row++) rows[row].length += width * !nulls[row];
        return 1;
    }
    if (layout > TR_LAYOUT_BYTES) {
        for (size_t row = 0; row < count; row++) rows[row].length += get_value_size(column, row);
    } else if (nulls) {
        for (size_t row = 0; row < count; row++) rows[row].length += get_text_size(texts[row].length * !nulls[row]);
    } else {
        for (size_t row = 0; row < count; row++) rows[row].length += get_text_size(texts[row].length);
    }
    return 0;
}

/* NULLs are unpredictable, so their values are copied to a discarded buffer instead of being skipped. */
TR_INLINE void put_fixed_column(const tr_vector *column, char **restrict ends, size_t count, size_t width) {
    const char *values = column->values;
    const uint8_t *nulls = column->nulls;
    char discarded[sizeof(tr_int128)];
    for (size_t row = 0; !nulls && row < count; row++)
        ends[row] = put_fixed(ends[row], VALUE_TAG, values + row * width, width);
    for (size_t row = 0; nulls && row < count; row++) {
        const bool is_present = !nulls[row];
        char *out = ends[row], *const destinations[] = {discarded, out + 1};
        *out = is_present ? VALUE_TAG : NULL_TAG;
        memcpy(destinations[is_present], values + row * width, width);
        ends[row] = out + 1 + width * is_present;
    }
}

static void put_text_column(const tr_vector *column, char **restrict ends, size_t count) {
    const tr_bytes *texts = column->values;
    const uint8_t *nulls = column->nulls;
    for (size_t row = 0; row < count; row++) {
        if (nulls && nulls[row])
            *ends[row]++ = NULL_TAG;
        else
            ends[row] = put_text(ends[row], texts[row]);
    }
}

static void put_column(const tr_vector *column, char **restrict ends, size_t count) {
    if (is_all_null(column, count)) {
        for (size_t row = 0; row < count; row++) *ends[row]++ = NULL_TAG;
        return;
    }
    switch (tr_type_get_layout(column->type)) {
    case TR_LAYOUT_I8: put_fixed_column(column, ends, count, 1); break;
    case TR_LAYOUT_I16: put_fixed_column(column, ends, count, 2); break;
    case TR_LAYOUT_I32: put_fixed_column(column, ends, count, 4); break;
    case TR_LAYOUT_I64: put_fixed_column(column, ends, count, 8); break;
    case TR_LAYOUT_I128: put_fixed_column(column, ends, count, 16); break;
    case TR_LAYOUT_BYTES: put_text_column(column, ends, count); break;
    default:
        for (size_t row = 0; row < count; row++) ends[row] = put_value(ends[row], column, row);
    }
}

/* Whether all rows have one length, since each column is all NULL, or has integers and no NULL. */
static bool has_only_integer_columns(const tr_batch *batch) {
    for (int i = 0; i < batch->column_count; i++) {
        const tr_vector *column = &batch->columns[i];
        const tr_layout layout = tr_type_get_layout(column->type);
        const bool is_integer = layout == TR_LAYOUT_I32 || layout == TR_LAYOUT_I64 || layout == TR_LAYOUT_I128;
        if (column->nulls ? !is_all_null(column, batch->row_count) : !is_integer) return false;
    }
    return true;
}

TR_INLINE void put_strided(char *restrict out, size_t stride, const char *values, size_t count, size_t width) {
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) put_fixed(out + row * stride, VALUE_TAG, values + row * width, width);
}

/* The usual key. */
static tr_bytes *encode_integer_columns(tr_arena *arena, const tr_batch *batch) {
    const size_t count = batch->row_count;
    size_t length = 0;
    for (int i = 0; i < batch->column_count; i++)
        length += 1 + (batch->columns[i].nulls ? 0 : tr_type_get_width(batch->columns[i].type));
    tr_bytes *rows = TR_RAW_ARRAY(arena, tr_bytes, count);
    char *out = tr_arena_alloc(arena, length * count);
    for (size_t row = 0; row < count; row++) rows[row] = (tr_bytes){out + row * length, length};
    for (int i = 0; i < batch->column_count && count; i++) {
        const tr_vector *column = &batch->columns[i];
        const size_t width = column->nulls ? 0 : tr_type_get_width(column->type);
        switch (width) {
        case 4: put_strided(out, length, column->values, count, 4); break;
        case 8: put_strided(out, length, column->values, count, 8); break;
        case 16: put_strided(out, length, column->values, count, 16); break;
        default:
            for (size_t row = 0; row < count; row++) out[row * length] = NULL_TAG;
        }
        out += 1 + width;
    }
    return rows;
}

/* An upper bound on the size of the column's values, which is more than MAX_ROW_STRIDE if it has none that is small. */
TR_INLINE size_t get_value_size_bound(const tr_vector *column, size_t count) {
    const tr_layout layout = tr_type_get_layout(column->type);
    if (is_all_null(column, count)) return 1;
    if (layout < TR_LAYOUT_BYTES) return 1 + tr_type_get_width(column->type);
    if (layout > TR_LAYOUT_BYTES) return MAX_ROW_STRIDE + 1;
    size_t length_bits = 0;
    for (size_t row = 0; row < count; row++) length_bits |= TR_VALUES(column, tr_bytes)[row].length;
    return get_text_size(length_bits);
}

/* Stores the start of each row's memory in `rows` and `ends`. Short rows are a fixed stride apart, which spares
 * measuring them. */
TR_INLINE void allocate_rows(tr_arena *arena, const tr_batch *batch, tr_bytes *restrict rows, char **restrict ends) {
    const size_t count = batch->row_count;
    size_t stride = 0, fixed = 0, total = 0;
    for (int i = 0; i < batch->column_count && stride <= MAX_ROW_STRIDE; i++)
        stride += get_value_size_bound(&batch->columns[i], count);
    if (stride <= MAX_ROW_STRIDE) {
        char *const start = tr_arena_alloc(arena, stride * count);
        for (size_t row = 0; row < count; row++) rows[row].data = ends[row] = start + row * stride;
        return;
    }
    memset(rows, 0, count * sizeof *rows);
    for (int i = 0; i < batch->column_count; i++) fixed += measure_column(&batch->columns[i], rows, count);
    for (size_t row = 0; row < count; row++) total += rows[row].length;
    char *next = tr_arena_alloc(arena, total + fixed * count);
    for (size_t row = 0; row < count; row++) {
        rows[row].data = ends[row] = next;
        next += rows[row].length + fixed;
    }
}

tr_bytes *tr_rows_encode(tr_arena *arena, const tr_batch *batch) {
    const size_t count = batch->row_count;
    if (has_only_integer_columns(batch)) return encode_integer_columns(arena, batch);
    tr_bytes *rows = TR_RAW_ARRAY(arena, tr_bytes, count);
    char **ends = TR_RAW_ARRAY(arena, char *, count);
    allocate_rows(arena, batch, rows, ends);
    for (int i = 0; i < batch->column_count; i++) put_column(&batch->columns[i], ends, count);
    for (size_t row = 0; row < count; row++) rows[row].length = (size_t)(ends[row] - rows[row].data);
    return rows;
}

TR_INLINE uint32_t read_count(const char *encoded) {
    uint32_t count;
    memcpy(&count, encoded + 1, 4);
    return count;
}

TR_INLINE tr_bytes read_text(const char *encoded) {
    uint8_t tag = (uint8_t)*encoded;
    return TR_LIKELY(tag != LONG_TEXT_TAG) ? (tr_bytes){encoded + 1, tag - 1u}
                                           : (tr_bytes){encoded + 5, read_count(encoded)};
}

const char *tr_value_decode(tr_builder *into, const char *encoded) {
    if (*encoded == NULL_TAG) {
        tr_builder_add_null(into);
        return encoded + 1;
    }
    tr_layout layout = tr_type_get_layout(into->type);
    if (layout == TR_LAYOUT_BYTES) {
        tr_bytes text = TR_BUILD(into, tr_bytes, read_text(encoded));
        return text.data + text.length;
    }
    if (layout < TR_LAYOUT_BYTES) {
        tr_bytes_put(tr_builder_add(into), (tr_bytes){encoded + 1, into->width});
        return encoded + 1 + into->width;
    }
    uint32_t count = layout == TR_LAYOUT_LIST ? read_count(encoded) : 1;
    encoded += layout == TR_LAYOUT_LIST ? 5 : 1;
    for (; count; count--)
        for (int i = 0; i < into->type->fields.count; i++) encoded = tr_value_decode(&into->children[i], encoded);
    if (layout == TR_LAYOUT_LIST) {
        tr_builder_end_list(into);
    } else {
        tr_builder_add(into);
    }
    return encoded;
}

const char *tr_value_skip(const tr_type *type, const char *encoded) {
    if (*encoded == NULL_TAG) return encoded + 1;
    tr_layout layout = tr_type_get_layout(type);
    if (layout < TR_LAYOUT_BYTES) return encoded + 1 + tr_type_get_width(type);
    if (layout == TR_LAYOUT_BYTES) return read_text(encoded).data + read_text(encoded).length;
    uint32_t count = layout == TR_LAYOUT_LIST ? read_count(encoded) : 1;
    encoded += layout == TR_LAYOUT_LIST ? 5 : 1;
    for (; count; count--)
        for (int i = 0; i < type->fields.count; i++) encoded = tr_value_skip(tr_type_get_child(type, i), encoded);
    return encoded;
}

/* `width` is 0 for text. */
TR_INLINE void decode_scalars(tr_arena *arena, tr_vector *column, const char **restrict next, size_t width) {
    char *restrict values = column->values;
    size_t slot = width ? width : sizeof(tr_bytes), count = column->row_count;
    for (size_t row = 0; row < count; row++) {
        const char *encoded = next[row];
        if (TR_UNLIKELY(!encoded || *encoded == NULL_TAG)) {
            memset(values + row * slot, 0, slot);
            tr_vector_set_null(arena, column, row);
            if (encoded) next[row]++;
        } else if (width) {
            memcpy(values + row * width, encoded + 1, width);
            next[row] = encoded + 1 + width;
        } else {
            tr_bytes text = ((tr_bytes *)values)[row] = read_text(encoded);
            next[row] = text.data + text.length;
        }
    }
}

static tr_vector decode_column(tr_arena *arena, const tr_type *type, const char **next, size_t count) {
    if (tr_is_nested(type)) {
        tr_builder builder = tr_builder_make(arena, type, count);
        for (size_t row = 0; row < count; row++) {
            if (next[row]) {
                next[row] = tr_value_decode(&builder, next[row]);
            } else {
                tr_builder_add_null(&builder);
            }
        }
        return tr_builder_finish(&builder);
    }
    size_t width = tr_type_get_width(type);
    tr_vector column = {.type = type, .row_count = count, .values = tr_arena_alloc(arena, count * width)};
    switch (tr_type_get_layout(type) == TR_LAYOUT_BYTES ? 0 : width) {
    case 0: decode_scalars(arena, &column, next, 0); break;
    case 1: decode_scalars(arena, &column, next, 1); break;
    case 2: decode_scalars(arena, &column, next, 2); break;
    case 4: decode_scalars(arena, &column, next, 4); break;
    case 8: decode_scalars(arena, &column, next, 8); break;
    default: decode_scalars(arena, &column, next, 16);
    }
    return column;
}

void tr_rows_decode(tr_arena *arena, const tr_type *type, const tr_bytes *rows, size_t count, tr_vector *columns) {
    const char **next = TR_RAW_ARRAY(arena, const char *, count);
    for (size_t row = 0; row < count; row++) next[row] = rows[row].data;
    for (int i = 0; i < type->fields.count; i++)
        columns[i] = decode_column(arena, tr_type_get_child(type, i), next, count);
}

static bool validate_fields(const tr_type *type, tr_bytes *in);

static bool validate_value(const tr_type *type, tr_bytes *in) {
    tr_bytes tag, skipped;
    if (!tr_consume_bytes(in, 1, &tag)) return false;
    if (*tag.data == NULL_TAG) return true;
    tr_layout layout = tr_type_get_layout(type);
    bool has_count = layout == TR_LAYOUT_LIST || (layout == TR_LAYOUT_BYTES && (uint8_t)*tag.data == LONG_TEXT_TAG);
    if (has_count && !tr_consume_bytes(in, 4, &skipped)) return false;
    if (layout == TR_LAYOUT_BYTES) return tr_consume_bytes(in, read_text(tag.data).length, &skipped);
    if (*tag.data != VALUE_TAG) return false;
    if (layout < TR_LAYOUT_BYTES) return tr_consume_bytes(in, tr_type_get_width(type), &skipped);
    for (uint32_t count = has_count ? read_count(tag.data) : 1; count; count--)
        if (!validate_fields(type, in)) return false;
    return true;
}

static bool validate_fields(const tr_type *type, tr_bytes *in) {
    for (int i = 0; i < type->fields.count; i++)
        if (!validate_value(tr_type_get_child(type, i), in)) return false;
    return true;
}

bool tr_row_is_complete(const tr_type *type, tr_bytes encoded) { return validate_fields(type, &encoded); }
