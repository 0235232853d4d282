#include "base/memory.h"
#include "column/arrow.h"

enum { NANOS_PER_MICRO = 1000, MICRO_DIGITS = 6 };

/* A consumer may move a child out and release it alone, so every node holds the arena. */
static void release_schema(struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release) schema->children[i]->release(schema->children[i]);
    schema->release = nullptr;
    tr_shared_arena_release(schema->private_data);
}

static void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release) array->children[i]->release(array->children[i]);
    array->release = nullptr;
    tr_shared_arena_release(array->private_data);
}

/* Holds are taken only once a whole tree is made, so that failing halfway leaves none. */
static void seal_schema(tr_shared_arena *shared, struct ArrowSchema *schema) {
    for (int64_t i = 0; i < schema->n_children; i++) seal_schema(shared, schema->children[i]);
    schema->private_data = tr_shared_arena_retain(shared);
    schema->release = release_schema;
}

static void seal_array(tr_shared_arena *shared, struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) seal_array(shared, array->children[i]);
    array->private_data = tr_shared_arena_retain(shared);
    array->release = release_array;
}

static const char *get_format(tr_arena *arena, const tr_type *type) {
    static const char *const plain[] = {[TR_NULL] = "n",
                                        [TR_BOOLEAN] = "b",
                                        [TR_TINYINT] = "c",
                                        [TR_SMALLINT] = "s",
                                        [TR_INT] = "i",
                                        [TR_BIGINT] = "l",
                                        [TR_FLOAT] = "f",
                                        [TR_DOUBLE] = "g",
                                        [TR_CHAR] = "u",
                                        [TR_VARCHAR] = "u",
                                        [TR_BINARY] = "z",
                                        [TR_VARBINARY] = "z",
                                        [TR_DATE] = "tdD",
                                        [TR_TIME] = "ttm",
                                        [TR_INTERVAL_MONTHS] = "tiM",
                                        [TR_INTERVAL_MILLIS] = "tDm",
                                        [TR_UUID] = "z",
                                        [TR_VARIANT] = "z",
                                        [TR_BITMAP] = "z",
                                        [TR_ARRAY] = "+l",
                                        [TR_MAP] = "+m",
                                        [TR_MULTISET] = "+m",
                                        [TR_ROW] = "+s"};
    if (type->kind == TR_DECIMAL) return tr_arena_printf(arena, "d:%d,%d", type->precision, type->scale);
    if (!tr_is_timestamp(type)) return plain[type->kind];
    char unit = type->precision <= 3 ? 'm' : type->precision <= MICRO_DIGITS ? 'u' : 'n';
    return tr_arena_printf(arena, "ts%c:%s", unit, type->kind == TR_TIMESTAMP_LTZ ? "UTC" : "");
}

static bool is_map(const tr_type *type) { return type->kind == TR_MAP || type->kind == TR_MULTISET; }

static struct ArrowSchema *make_schema(tr_arena *arena, const char *format, const char *name, int children) {
    struct ArrowSchema *schema = TR_NEW(arena, struct ArrowSchema);
    *schema = (struct ArrowSchema){.format = format,
                                   .name = tr_arena_copy_string(arena, tr_bytes_from_string(name)),
                                   .flags = ARROW_FLAG_NULLABLE,
                                   .n_children = children,
                                   .children = TR_NEW_ARRAY(arena, struct ArrowSchema *, children)};
    return schema;
}

static struct ArrowSchema *build_schema(tr_arena *arena, const tr_type *type, const char *name) {
    int count = type->fields.count;
    struct ArrowSchema *schema = make_schema(arena, get_format(arena, type), name, is_map(type) ? 1 : count);
    struct ArrowSchema *parent = schema;
    if (is_map(type)) parent = schema->children[0] = make_schema(arena, "+s", "entries", count);
    for (int i = 0; i < count; i++) {
        const char *fallback = !is_map(type) ? "item" : i == 0 ? "key" : "value";
        tr_field field = type->fields.items[i];
        parent->children[i] = build_schema(arena, field.type, field.name ? field.name : fallback);
    }
    if (is_map(type)) parent->flags = parent->children[0]->flags = 0;
    return schema;
}

void tr_arrow_export_type(tr_shared_arena *shared, const tr_type *type, struct ArrowSchema *out) {
    *out = *build_schema(shared->arena, type, "");
    seal_schema(shared, out);
}

static struct ArrowArray *make_array(tr_arena *arena, size_t rows, int buffers, int children) {
    struct ArrowArray *array = TR_NEW(arena, struct ArrowArray);
    *array = (struct ArrowArray){.length = (int64_t)rows,
                                 .n_buffers = buffers,
                                 .n_children = children,
                                 .buffers = TR_NEW_ARRAY(arena, const void *, buffers),
                                 .children = TR_NEW_ARRAY(arena, struct ArrowArray *, children)};
    return array;
}

/* A bit for each row: its byte, or with `flip` the opposite. */
static uint8_t *pack_bits(tr_arena *arena, const uint8_t *bytes, size_t rows, uint8_t flip) {
    uint8_t *bits = tr_arena_alloc_zeroed(arena, (rows + 7) / 8);
    for (size_t row = 0; row < rows; row++) bits[row / 8] |= (uint8_t)((bytes[row] ^ flip) << row % 8);
    return bits;
}

static tr_status report_too_large(tr_error *err) {
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a batch's column is too large for Arrow's 32-bit offsets"),
                        "lower tailrace.batch-rows");
}

static tr_status export_text(tr_arena *arena, const tr_vector *vector, struct ArrowArray *array, tr_error *err) {
    int32_t *offsets = TR_NEW_ARRAY(arena, int32_t, vector->row_count + 1);
    size_t total = 0;
    for (size_t row = 0; row < vector->row_count; row++) {
        if (!tr_is_null(vector, row)) total += tr_get_bytes(vector, row).length;
        if (total > INT32_MAX) return report_too_large(err);
        offsets[row + 1] = (int32_t)total;
    }
    char *text = tr_arena_alloc(arena, total);
    for (size_t row = 0; row < vector->row_count; row++)
        if (!tr_is_null(vector, row)) tr_bytes_put(text + offsets[row], tr_get_bytes(vector, row));
    array->buffers[1] = offsets;
    array->buffers[2] = text;
    return TR_OK;
}

static tr_status export_fine_timestamps(tr_arena *arena, const tr_vector *vector, struct ArrowArray *array,
                                        tr_error *err) {
    int64_t *values = TR_RAW_ARRAY(arena, int64_t, vector->row_count);
    for (size_t row = 0; row < vector->row_count; row++) {
        tr_int128 value = tr_is_null(vector, row) ? 0 : TR_VALUES(vector, tr_int128)[row];
        if (vector->type->precision <= MICRO_DIGITS) value /= NANOS_PER_MICRO;
        values[row] = (int64_t)value;
        if (values[row] != value)
            return tr_with_hint(
                err, tr_fail(err, TR_BAD_DATA, "Arrow's nanosecond timestamps cover only the years 1677 to 2262"),
                "cast the column to a precision of 6 or less");
    }
    array->buffers[1] = values;
    return TR_OK;
}

static tr_status export_vector(tr_arena *arena, const tr_vector *vector, struct ArrowArray **out, tr_error *err);

/* Arrow's lists lie end to end, and the spans of a vector need not. */
static tr_status export_lists(tr_arena *arena, const tr_vector *vector, struct ArrowArray *array, tr_error *err) {
    int32_t *offsets = TR_NEW_ARRAY(arena, int32_t, vector->row_count + 1);
    tr_selection entries = {0};
    for (size_t row = 0; row < vector->row_count; row++) {
        if (!tr_is_null(vector, row)) entries.count += tr_get_span(vector, row).length;
        if (entries.count > INT32_MAX) return report_too_large(err);
        offsets[row + 1] = (int32_t)entries.count;
    }
    entries.rows = TR_RAW_ARRAY(arena, uint32_t, entries.count);
    for (size_t row = 0; row < vector->row_count; row++)
        for (int32_t at = offsets[row]; at < offsets[row + 1]; at++)
            entries.rows[at] = tr_get_span(vector, row).offset + (uint32_t)(at - offsets[row]);
    array->buffers[1] = offsets;
    struct ArrowArray *parent = array;
    if (is_map(vector->type)) parent = array->children[0] = make_array(arena, entries.count, 1, 2);
    for (int i = 0; i < vector->type->fields.count; i++) {
        tr_vector child = tr_vector_gather(arena, &vector->children[i], entries);
        TR_TRY(export_vector(arena, &child, &parent->children[i], err));
    }
    if (is_map(vector->type) && parent->children[0]->null_count)
        return tr_fail(err, TR_BAD_DATA, "a map has a NULL key, which Arrow does not allow");
    return TR_OK;
}

static tr_status export_values(tr_arena *arena, const tr_vector *vector, struct ArrowArray *array, tr_error *err) {
    const tr_type *type = vector->type;
    tr_layout layout = tr_type_get_layout(type);
    if (layout == TR_LAYOUT_BYTES) return export_text(arena, vector, array, err);
    if (layout == TR_LAYOUT_LIST) return export_lists(arena, vector, array, err);
    if (layout == TR_LAYOUT_I128 && tr_is_timestamp(type)) return export_fine_timestamps(arena, vector, array, err);
    if (layout == TR_LAYOUT_ROW) {
        for (int i = 0; i < type->fields.count; i++) {
            tr_vector field = tr_vector_slice(arena, &vector->children[i], 0, vector->row_count);
            TR_TRY(export_vector(arena, &field, &array->children[i], err));
        }
    } else if (type->kind == TR_BOOLEAN) {
        array->buffers[1] = pack_bits(arena, vector->values, vector->row_count, 0);
    } else if (type->kind == TR_DECIMAL && layout == TR_LAYOUT_I64) {
        tr_int128 *wide = TR_RAW_ARRAY(arena, tr_int128, vector->row_count);
        for (size_t row = 0; row < vector->row_count; row++) wide[row] = TR_VALUES(vector, int64_t)[row];
        array->buffers[1] = wide;
    } else {
        array->buffers[1] = vector->values;
    }
    return TR_OK;
}

static tr_status export_vector(tr_arena *arena, const tr_vector *vector, struct ArrowArray **out, tr_error *err) {
    const tr_type *type = vector->type;
    tr_layout layout = tr_type_get_layout(type);
    int buffers = type->kind == TR_NULL ? 0 : layout == TR_LAYOUT_ROW ? 1 : layout == TR_LAYOUT_BYTES ? 3 : 2;
    struct ArrowArray *array = *out =
        make_array(arena, vector->row_count, buffers, is_map(type) ? 1 : type->fields.count);
    if (type->kind == TR_NULL) {
        array->null_count = array->length;
        return TR_OK;
    }
    for (size_t row = 0; vector->nulls && row < vector->row_count; row++) array->null_count += vector->nulls[row];
    if (array->null_count) array->buffers[0] = pack_bits(arena, vector->nulls, vector->row_count, 1);
    return export_values(arena, vector, array, err);
}

tr_status tr_arrow_export(tr_shared_arena *shared, const tr_vector *vector, struct ArrowArray *out, tr_error *err) {
    struct ArrowArray *array;
    TR_TRY(export_vector(shared->arena, vector, &array, err));
    *out = *array;
    seal_array(shared, out);
    return TR_OK;
}
