#include "format/parquet/shredding.h"

#include "format/parquet/variant.h"

/* The levels down to some field. Each entry has a value of that field, unless an ancestor is NULL or empty. */
typedef struct {
    size_t count;
    size_t first_row;
    uint32_t *rows;       /* TR_NO_ROW for no value. nullptr if they ascend from `first_row`. */
    uint8_t *definitions; /* Only those without a value are final. nullptr if `rows` is. */
    uint8_t *repetitions; /* nullptr outside lists. */
    uint8_t definition_level, repetition_level;
} entries;

typedef struct {
    tr_arena *arena;
    tr_parquet_column_writer *next_column;
    tr_error *err;
} shredder;

static uint32_t get_row(const entries *list, size_t index) {
    return list->rows ? list->rows[index] : (uint32_t)(list->first_row + index);
}

/* Ends the entries whose value is NULL. Returns whether there was one. */
static bool remove_nulls(entries *list, const tr_vector *vector, tr_arena *arena) {
    if (!vector->nulls || (!list->rows && !memchr(vector->nulls + list->first_row, 1, list->count))) return false;
    const entries parent = *list;
    const uint8_t *nulls = vector->nulls;
    uint32_t *rows = list->rows = TR_RAW_ARRAY(arena, uint32_t, parent.count);
    uint8_t *definitions = list->definitions = tr_arena_alloc(arena, parent.count);
    bool has_nulls = false;
    for (size_t i = 0; i < parent.count; i++) {
        uint32_t row = get_row(&parent, i);
        bool is_null = row != TR_NO_ROW && nulls[row];
        definitions[i] = parent.rows && row == TR_NO_ROW ? parent.definitions[i] : parent.definition_level;
        rows[i] = is_null ? TR_NO_ROW : row;
        has_nulls |= is_null;
    }
    return has_nulls;
}

static entries expand_lists(const entries *parent, const tr_vector *lists, tr_arena *arena) {
    size_t count = 0;
    for (size_t i = 0; i < parent->count; i++)
        count += get_row(parent, i) == TR_NO_ROW ? 1 : TR_MAX(tr_get_span(lists, get_row(parent, i)).length, 1);
    entries elements = {.rows = TR_RAW_ARRAY(arena, uint32_t, count),
                        .definitions = tr_arena_alloc(arena, count),
                        .repetitions = tr_arena_alloc(arena, count),
                        .definition_level = parent->definition_level + 1,
                        .repetition_level = parent->repetition_level + 1};
    memset(elements.repetitions, elements.repetition_level, count);
    for (size_t i = 0; i < parent->count; i++) {
        uint32_t row = get_row(parent, i);
        tr_span span = row == TR_NO_ROW ? (tr_span){} : tr_get_span(lists, row);
        elements.repetitions[elements.count] = parent->repetitions ? parent->repetitions[i] : 0;
        for (uint32_t k = 0; k < span.length; k++) elements.rows[elements.count++] = span.offset + k;
        if (span.length) continue;
        elements.definitions[elements.count] =
            parent->rows && row == TR_NO_ROW ? parent->definitions[i] : parent->definition_level;
        elements.rows[elements.count++] = TR_NO_ROW;
    }
    return elements;
}

static tr_status add_leaf(shredder *self, const tr_vector *vector, const entries *list) {
    tr_parquet_column_writer *column = self->next_column;
    tr_parquet_leaf_rows rows = {.repetitions = list->repetitions, .level_count = list->count};
    tr_vector values;
    if (list->rows) {
        const entries own = *list;
        tr_selection present = {TR_RAW_ARRAY(self->arena, uint32_t, own.count)};
        uint8_t *definitions = tr_arena_alloc(self->arena, own.count);
        for (size_t i = 0; i < own.count; i++) {
            present.rows[present.count] = own.rows[i];
            present.count += own.rows[i] != TR_NO_ROW;
            definitions[i] = own.rows[i] == TR_NO_ROW ? own.definitions[i] : own.definition_level;
        }
        rows.definitions = definitions;
        values = tr_vector_gather(self->arena, &(tr_vector){vector->type, vector->row_count, vector->values}, present);
    } else {
        values = tr_vector_slice(self->arena, vector, list->first_row, list->count);
    }
    rows.value_count = values.row_count;
    if (tr_parquet_make_physical_values(column->leaf, &values, self->arena, &rows.physical, self->err) != TR_OK ||
        tr_parquet_column_writer_add(column, rows, self->err) != TR_OK) {
        tr_error_add_prefix(self->err, "column '%.200s'", column->leaf->name);
        return self->err->status;
    }
    self->next_column++;
    return TR_OK;
}

static tr_status shred_children(shredder *self, const tr_type *parent, const tr_vector *children,
                                const entries *parent_entries) {
    for (int i = 0; i < parent->fields.count; i++) {
        tr_arena_mark mark = tr_arena_save(self->arena);
        const tr_type *type = tr_type_get_child(parent, i);
        entries list = *parent_entries;
        bool is_optional = tr_parquet_is_optional_child(parent, i);
        if (remove_nulls(&list, &children[i], self->arena) && !is_optional)
            return tr_with_hint(self->err,
                                tr_fail(self->err, TR_BAD_DATA,
                                        "cannot write NULL to the required Parquet field %s '%.200s'",
                                        type->fields.count ? "above" : "at", self->next_column->leaf->name),
                                "a map's key and a NOT NULL field must have a value");
        list.definition_level += is_optional;
        if (tr_type_get_layout(type) == TR_LAYOUT_LIST) list = expand_lists(&list, &children[i], self->arena);
        const tr_vector values =
            type->kind == TR_VARIANT ? tr_parquet_split_variants(self->arena, &children[i]) : children[i];
        if (type->kind == TR_VARIANT) type = values.type;
        TR_TRY(type->fields.count ? shred_children(self, type, values.children, &list)
                                  : add_leaf(self, &children[i], &list));
        tr_arena_rewind(self->arena, mark);
    }
    return TR_OK;
}

tr_status tr_parquet_shred_rows(tr_parquet_write_context *context, tr_parquet_column_writer *columns,
                                const tr_batch *rows, size_t first, size_t count, tr_error *err) {
    return shred_children(&(shredder){context->scratch, columns, err}, context->options.row, rows->columns,
                          &(entries){count, first});
}
