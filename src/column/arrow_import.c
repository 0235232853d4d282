#include "column/arrow_format.h"
#include "column/calendar.h"
#include "column/encoded.h"
#include "column/slot.h"

enum { VIEW_BYTES = 16, INLINE_VIEW_BYTES = 12 };

/* Some rows of an array. */
typedef struct {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
    size_t first, row_count; /* `first` leaves out the array's own offset. */
    const uint8_t *ignored;  /* Rows under a NULL, whose values mean nothing; may be NULL. */
    tr_arrow_format format;
} array_slice;

static tr_status import_slice(tr_arena *arena, array_slice from, const tr_type *type, tr_vector *out, tr_error *err);

static const char *get_name(const array_slice *from) { return from->schema->name ? from->schema->name : ""; }
static size_t get_index(const array_slice *from, size_t row) { return (size_t)from->array->offset + from->first + row; }
static bool get_bit(const void *bits, size_t at) { return ((const uint8_t *)bits)[at / 8] >> at % 8 & 1; }

static tr_status report_corrupt(const array_slice *from, tr_error *err) {
    return tr_fail(err, TR_BAD_DATA, "the Arrow array '%.100s' does not match its schema", get_name(from));
}

static tr_status reject_value(tr_arena *arena, const array_slice *from, const tr_type *type, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA, "a value in the Arrow array '%.100s' does not fit %s", get_name(from),
                                tr_type_get_name(arena, type)),
                        "declare a wider type");
}

static tr_int128 get_integer(const array_slice *from, size_t row) {
    size_t width = (size_t)from->format.width;
    const uint8_t *bytes = (const uint8_t *)from->array->buffers[1] + get_index(from, row) * width;
    tr_int128 value = from->format.storage != TR_ARROW_UNSIGNED && bytes[width - 1] & 0x80 ? -1 : 0;
    memcpy(&value, bytes, TR_MIN(width, sizeof value));
    return value;
}

static double get_floating(const array_slice *from, size_t row) {
    const char *bytes = (const char *)from->array->buffers[1] + get_index(from, row) * (size_t)from->format.width;
    float narrow;
    double wide;
    if (from->format.width == sizeof narrow) return *(float *)memcpy(&narrow, bytes, sizeof narrow);
    return *(double *)memcpy(&wide, bytes, sizeof wide);
}

static bool store_value(const array_slice *from, size_t row, const tr_type *type, void *slot) {
    tr_arrow_format format = from->format;
    if (format.storage == TR_ARROW_BITS)
        return tr_slot_put_integer(type, slot, get_bit(from->array->buffers[1], get_index(from, row)));
    if (format.storage == TR_ARROW_FLOATING) return tr_slot_put_double(type, slot, get_floating(from, row));
    tr_int128 value = get_integer(from, row);
    if (tr_is_numeric(type)) return tr_slot_put_decimal(type, slot, (tr_decimal){value, format.scale});
    if (type->kind == TR_INTERVAL_MONTHS) return tr_slot_put_integer(type, slot, value);
    if (type->kind == TR_DATE)
        return tr_slot_put_integer(type, slot, format.scale ? tr_floor_div((int64_t)value, TR_MS_PER_DAY) : value);
    return tr_slot_put_nanoseconds(type, slot, value * tr_powers_of_ten[9 - format.scale]);
}

static bool can_share(const array_slice *from, const tr_type *type, const void *values) {
    bool has_same_layout = from->format.kind == type->kind && from->format.storage != TR_ARROW_UNSIGNED &&
                           (size_t)from->format.width == tr_type_get_width(type);
    return has_same_layout && (tr_is_integer(type) || tr_is_floating(type)) &&
           (uintptr_t)values % tr_type_get_width(type) == 0;
}

static tr_status import_fixed(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    const char *values = (const char *)from->array->buffers[1] + get_index(from, 0) * (size_t)from->format.width;
    if (can_share(from, out->type, values)) {
        out->values = (void *)values;
        return TR_OK;
    }
    out->values = tr_arena_alloc_zeroed(arena, out->row_count * tr_type_get_width(out->type));
    for (size_t row = 0; row < out->row_count; row++)
        if (!tr_is_null(out, row) && !store_value(from, row, out->type, tr_vector_get_slot(out, row)))
            return reject_value(arena, from, out->type, err);
    return TR_OK;
}

/* Where a row's bytes or elements start; they end where the next row's start. */
static int64_t get_start_offset(const array_slice *from, size_t row) {
    if (from->format.storage == TR_ARROW_FIXED) return (int64_t)get_index(from, row) * from->format.width;
    return (int64_t)get_integer(from, row);
}

static bool read_view(const array_slice *from, size_t row, tr_bytes *out) {
    const char *view = (const char *)from->array->buffers[1] + get_index(from, row) * VIEW_BYTES;
    int32_t words[4]; /* The length, a prefix, a buffer and an offset. */
    memcpy(words, view, sizeof words);
    *out = (tr_bytes){view + sizeof(int32_t), (size_t)words[0]};
    if (words[0] <= INLINE_VIEW_BYTES) return words[0] >= 0;
    if (words[2] < 0 || words[2] >= from->array->n_buffers - 3 || words[3] < 0) return false;
    out->data = (const char *)from->array->buffers[2 + words[2]] + words[3];
    return true;
}

static tr_status import_text(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    tr_bytes *values = out->values = TR_NEW_ARRAY(arena, tr_bytes, out->row_count);
    const char *text = from->array->buffers[from->format.storage == TR_ARROW_FIXED ? 1 : 2];
    for (size_t row = 0; row < out->row_count; row++) {
        if (tr_is_null(out, row)) continue;
        if (from->format.storage == TR_ARROW_VIEWS) {
            if (!read_view(from, row, &values[row])) return report_corrupt(from, err);
            continue;
        }
        int64_t start = get_start_offset(from, row), end = get_start_offset(from, row + 1);
        if (start < 0 || end < start || (end > start && !text)) return report_corrupt(from, err);
        if (end > start) values[row] = (tr_bytes){text + start, (size_t)(end - start)};
    }
    return TR_OK;
}

static tr_status import_fields(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    int count = out->type->fields.count;
    if (from->array->n_children != from->schema->n_children) return report_corrupt(from, err);
    if (from->schema->n_children != count)
        return tr_fail(err, TR_BAD_DATA, "the Arrow data has %d fields where %s has %d", (int)from->schema->n_children,
                       tr_type_get_name(arena, out->type), count);
    out->children = TR_NEW_ARRAY(arena, tr_vector, count);
    for (int i = 0; i < count; i++) {
        array_slice field = {from->schema->children[i], from->array->children[i], get_index(from, 0), from->row_count,
                             out->nulls};
        TR_TRY(import_slice(arena, field, tr_type_get_child(out->type, i), &out->children[i], err));
    }
    return TR_OK;
}

static tr_status import_lists(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    int64_t first = get_start_offset(from, 0), end = get_start_offset(from, out->row_count);
    if (from->array->n_children != 1 || first < 0 || end < first || end - first > INT32_MAX)
        return report_corrupt(from, err);
    tr_span *spans = out->values = TR_NEW_ARRAY(arena, tr_span, out->row_count);
    uint8_t *ignored = out->nulls ? tr_arena_alloc_zeroed(arena, (size_t)(end - first)) : nullptr;
    for (size_t row = 0; row < out->row_count; row++) {
        int64_t start = get_start_offset(from, row), next = get_start_offset(from, row + 1);
        if (next < start || next > end) return report_corrupt(from, err);
        if (ignored && out->nulls[row])
            memset(ignored + (start - first), 1, (size_t)(next - start));
        else
            spans[row] = (tr_span){(uint32_t)(start - first), (uint32_t)(next - start)};
    }
    array_slice entries = {from->schema->children[0], from->array->children[0], (size_t)first, (size_t)(end - first),
                           ignored};
    tr_vector *child = TR_NEW(arena, tr_vector);
    bool is_array = out->type->kind == TR_ARRAY;
    tr_fields pair = {0};
    for (int i = 0; !is_array && i < 2; i++) TR_PUSH(arena, pair, (tr_field){"", tr_type_get_child(out->type, i)});
    TR_TRY(import_slice(arena, entries, is_array ? tr_type_get_child(out->type, 0) : tr_type_make_row(arena, pair),
                        child, err));
    out->children = is_array ? child : child->children;
    return TR_OK;
}

static tr_status import_dictionary(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    const struct ArrowArray *words = from->array->dictionary;
    bool indexed = from->format.storage == TR_ARROW_SIGNED || from->format.storage == TR_ARROW_UNSIGNED;
    if (!words || !indexed || words->length < 0 || words->length > INT32_MAX) return report_corrupt(from, err);
    tr_vector values;
    TR_TRY(import_slice(arena, (array_slice){from->schema->dictionary, words, 0, (size_t)words->length}, out->type,
                        &values, err));
    tr_selection indexes = {TR_RAW_ARRAY(arena, uint32_t, out->row_count), out->row_count};
    for (size_t row = 0; row < out->row_count; row++) {
        tr_int128 index = get_integer(from, row);
        if (!tr_is_null(out, row) && (index < 0 || index >= words->length)) return report_corrupt(from, err);
        indexes.rows[row] = tr_is_null(out, row) ? TR_NO_ROW : (uint32_t)index;
    }
    *out = tr_vector_gather_padded(arena, &values, indexes);
    return TR_OK;
}

static tr_status import_nulls(tr_arena *arena, const array_slice *from, tr_vector *out, tr_error *err) {
    bool all = from->format.storage == TR_ARROW_NO_STORAGE;
    const void *valid = all || from->array->null_count == 0 ? nullptr : from->array->buffers[0];
    for (size_t row = 0; (all || valid || from->ignored) && row < out->row_count; row++) {
        bool ignored = from->ignored && from->ignored[row];
        if (!ignored && !all && (!valid || get_bit(valid, get_index(from, row)))) continue;
        if (!ignored && !out->type->nullable)
            return tr_fail(err, TR_BAD_DATA, "the Arrow array '%.100s' has a NULL, and its type is NOT NULL",
                           get_name(from));
        tr_vector_set_null(arena, out, row);
    }
    return TR_OK;
}

static bool is_convertible(tr_type_kind kind, const tr_type *to) {
    const tr_type *from = &(tr_type){kind};
    return kind == to->kind || kind == TR_NULL || (tr_is_numeric(from) && tr_is_numeric(to)) ||
           (kind == TR_VARCHAR && tr_is_string(to)) ||
           (kind == TR_VARBINARY && (tr_is_binary(to) || tr_is_encoded(to))) ||
           (tr_is_timestamp(from) && tr_is_timestamp(to)) || (kind == TR_MAP && to->kind == TR_MULTISET);
}

static int get_min_buffer_count(tr_arrow_format format) {
    if (format.storage == TR_ARROW_NO_STORAGE) return 0;
    if (format.storage == TR_ARROW_FIXED) return format.kind == TR_ARRAY ? 1 : 2;
    return format.kind == TR_ROW ? 1 : format.kind == TR_VARCHAR || format.kind == TR_VARBINARY ? 3 : 2;
}

static tr_status import_slice(tr_arena *arena, array_slice from, const tr_type *type, tr_vector *out, tr_error *err) {
    TR_TRY(tr_arrow_read_format(from.schema, &from.format, err));
    if (!from.schema->dictionary && !is_convertible(from.format.kind, type))
        return tr_fail(err, TR_BAD_DATA, "the Arrow array '%.100s' is of type %s, where %s is needed", get_name(&from),
                       tr_type_kind_get_name(from.format.kind), tr_type_get_name(arena, type));
    const struct ArrowArray *array = from.array;
    if (!array || array->offset < 0 || array->length < (int64_t)(from.first + from.row_count) ||
        array->n_buffers < get_min_buffer_count(from.format))
        return report_corrupt(&from, err);
    *out = (tr_vector){.type = type, .row_count = from.row_count, .values = tr_arena_alloc(arena, 0)};
    TR_TRY(import_nulls(arena, &from, out, err));
    if (from.format.storage == TR_ARROW_NO_STORAGE || from.row_count == 0) {
        *out = tr_vector_make_all_null(arena, type, from.row_count);
        return TR_OK;
    }
    if (get_min_buffer_count(from.format) >= 2 && from.format.storage != TR_ARROW_FIXED && !array->buffers[1])
        return report_corrupt(&from, err);
    if (from.schema->dictionary) return import_dictionary(arena, &from, out, err);
    switch (tr_type_get_layout(type)) {
    case TR_LAYOUT_ROW: return import_fields(arena, &from, out, err);
    case TR_LAYOUT_LIST: return import_lists(arena, &from, out, err);
    case TR_LAYOUT_BYTES:
        TR_TRY(import_text(arena, &from, out, err));
        if (!tr_is_encoded(type) || tr_encoded_import_vector(arena, out)) return TR_OK;
        return tr_fail(err, TR_BAD_DATA, "the Arrow array '%.100s' has bytes that are not a %s", get_name(&from),
                       tr_type_kind_get_name(type->kind));
    default: return import_fixed(arena, &from, out, err);
    }
}

tr_status tr_arrow_import(tr_arena *arena, const struct ArrowSchema *schema, const struct ArrowArray *array,
                          const tr_type *type, tr_vector *out, tr_error *err) {
    if (!array || !array->release || array->length < 0 || array->length > INT32_MAX)
        return tr_fail(err, TR_BAD_DATA, "an Arrow array is missing, released, or longer than %d rows", INT32_MAX);
    return import_slice(arena, (array_slice){schema, array, 0, (size_t)array->length}, type, out, err);
}
