#include "column/encoded.h"
#include "format/parquet/projection_internal.h"
#include "format/parquet/variant.h"

static tr_status prefix_error_with_column(const char *path, tr_error *err) {
    tr_error_add_prefix(err, "column '%.200s'", path);
    return err->status;
}

/* ---- Binding ---- */

typedef struct {
    const tr_parquet_file *file;
    const tr_parquet_read_options *options;
    tr_parquet_compressor *compressor;
    tr_arena *arena;
    tr_parquet_projection *projection;
    tr_error *err;
} binder;

static tr_status bind_field(binder *self, const tr_parquet_field *field, tr_parquet_binding *binding);

static tr_status find_child(binder *self, const tr_parquet_node *row, const char *name, int32_t id,
                            const tr_parquet_node **found) {
    enum { BY_ID, BY_NAME, IGNORING_CASE } method = id && self->file->has_field_ids ? BY_ID : BY_NAME;
    for (*found = nullptr; !*found && method <= IGNORING_CASE; method++) {
        for (const tr_parquet_node *child = row->children.items; child < row->children.items + row->children.count;
             child++) {
            bool matches = method == BY_ID     ? child->id == id
                           : method == BY_NAME ? strcmp(child->name, name) == 0
                                               : tr_bytes_equal_fold(tr_bytes_from_string(child->name), name);
            if (matches && *found)
                return tr_fail(self->err, TR_BAD_DATA, "the file has several fields named '%.200s'", name);
            if (matches) *found = child;
        }
        if (method == BY_ID) break;
    }
    return TR_OK;
}

static void add_column(binder *self, const tr_parquet_node *leaf, const char *path, tr_parquet_converter converter) {
    TR_PUSH(self->arena, self->projection->columns,
            (tr_parquet_column_reader){
                leaf, path, converter, {self->file, self->compressor, &self->projection->stored_page}});
}

static const tr_zone *get_zone(const binder *self, const tr_parquet_node *leaf, const tr_type *type) {
    bool is_instant = leaf->kind == TR_TIMESTAMP_LTZ || leaf->physical_type == TR_PARQUET_INT96;
    bool shifts =
        type->kind == TR_TIMESTAMP ? is_instant || self->file->shifts_local_timestamps : self->file->is_from_flink;
    return shifts ? self->options->zone : nullptr;
}

static tr_status reject_type(const binder *self, const tr_parquet_binding *binding) {
    const tr_type *stored = tr_parquet_node_get_type(binding->node, false, self->arena);
    return tr_with_hint(self->err,
                        tr_fail(self->err, TR_BAD_DATA,
                                "column '%.200s' is of type %.300s in the file, where %.300s is needed", binding->path,
                                tr_type_get_name(self->arena, stored), tr_type_get_name(self->arena, binding->type)),
                        "declare the file's type, and convert it in a computed column");
}

static tr_status bind_leaf(binder *self, const tr_parquet_binding *binding) {
    tr_parquet_conversion_rules rules = {get_zone(self, binding->node, binding->type), self->options->is_lossless,
                                         self->file->has_julian_calendar};
    tr_parquet_converter converter;
    if (!tr_parquet_converter_init(&converter, binding->node, binding->type, rules)) return reject_type(self, binding);
    add_column(self, binding->node, binding->path, converter);
    return TR_OK;
}

static const char *join_path(binder *self, const char *path, const char *name) {
    return tr_arena_printf(self->arena, "%s%s%s", path, *path ? "." : "", name);
}

static tr_status check_fields_are_declared(binder *self, const tr_parquet_binding *row) {
    for (int i = 0; i < row->node->children.count; i++) {
        const tr_parquet_node *stored = &row->node->children.items[i];
        bool is_declared = false;
        for (int k = 0; !is_declared && k < row->type->fields.count; k++) is_declared = row->children[k].node == stored;
        if (!is_declared)
            return tr_parquet_reject_undeclared_field(join_path(self, row->path, stored->name), self->err);
    }
    return TR_OK;
}

static tr_status bind_children(binder *self, const tr_parquet_field *fields, tr_parquet_binding *binding) {
    const tr_type *type = binding->type;
    binding->children = TR_NEW_ARRAY(self->arena, tr_parquet_binding, type->fields.count);
    for (int i = 0; i < type->fields.count; i++) {
        tr_parquet_binding *child = &binding->children[i];
        *child = (tr_parquet_binding){tr_type_get_child(type, i), binding->path};
        if (type->kind != TR_ROW) {
            child->node = &binding->node->children.items[i];
            continue;
        }
        child->path = join_path(self, binding->path, type->fields.items[i].name);
        const char *name = fields && fields[i].name ? fields[i].name : type->fields.items[i].name;
        TR_TRY(find_child(self, binding->node, name, fields ? fields[i].id : 0, &child->node));
    }
    if (self->options->is_lossless && type->kind == TR_ROW && binding != &self->projection->root)
        TR_TRY(check_fields_are_declared(self, binding));
    for (int i = 0; i < type->fields.count; i++)
        TR_TRY(bind_field(self, fields ? &fields[i] : &(tr_parquet_field){}, &binding->children[i]));
    return TR_OK;
}

static tr_status bind_variant(binder *self, tr_parquet_binding *binding) {
    const tr_type *group_type = tr_parquet_get_variant_group_type(binding->node, self->arena);
    if (!group_type) return reject_type(self, binding);
    binding->children = TR_NEW(self->arena, tr_parquet_binding);
    *binding->children = (tr_parquet_binding){group_type, binding->path, binding->node};
    tr_parquet_read_options options = *self->options;
    options.is_lossless = false; /* A shredded TIME keeps only milliseconds. */
    options.zone = nullptr;
    binder group_binder = *self;
    group_binder.options = &options;
    return bind_field(&group_binder, &(tr_parquet_field){}, binding->children);
}

static tr_status bind_field(binder *self, const tr_parquet_field *field, tr_parquet_binding *binding) {
    binding->is_unused = field->is_unused;
    if (field->is_unused || (binding->node && binding->node->annotation == TR_LOGICAL_NULL)) binding->node = nullptr;
    const tr_parquet_node *node = binding->node;
    if (!node) return TR_OK;
    binding->first_column = self->projection->columns.count;
    if (tr_parquet_is_leaf(node))
        TR_TRY(bind_leaf(self, binding));
    else if (binding->type->kind == TR_VARIANT)
        TR_TRY(bind_variant(self, binding));
    else if (node->kind == (binding->type->kind == TR_MULTISET ? TR_MAP : binding->type->kind))
        TR_TRY(bind_children(self, field->children, binding));
    else
        return reject_type(self, binding);
    /* No leaf below it is read, but it takes one to know which of its values are NULL. */
    if (self->projection->columns.count == binding->first_column)
        add_column(self, self->file->schema.leaves.items[node->column], binding->path, (tr_parquet_converter){});
    binding->end_column = self->projection->columns.count;
    return TR_OK;
}

tr_status tr_parquet_reject_undeclared_field(const char *path, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA,
                                "its field '%.200s' would be lost, since the schema was inferred from other files",
                                path),
                        "print it with 'tailrace describe PATH', and add the field to the CREATE TABLE");
}

tr_status tr_parquet_projection_bind(const tr_parquet_file *file, const tr_parquet_read_options *options,
                                     tr_parquet_compressor *compressor, tr_arena *arena,
                                     tr_parquet_projection *projection, tr_error *err) {
    projection->root = (tr_parquet_binding){options->row, "", &file->schema.root};
    return bind_children(&(binder){file, options, compressor, arena, projection, err}, options->fields,
                         &projection->root);
}

void tr_parquet_projection_free(tr_parquet_projection *projection) {
    for (int i = 0; i < projection->columns.count; i++) tr_parquet_column_free(&projection->columns.items[i]);
    tr_buffer_free(&projection->stored_page);
}

/* ---- Assembly ---- */

static tr_status fail_inconsistent(const tr_parquet_binding *binding, tr_error *err) {
    return tr_parquet_fail_damaged(err, "the levels of column '%.200s' are inconsistent", binding->path);
}

/* Sets the NULLs of `out`, and the spans of a list. Returns false unless the levels have exactly its rows. */
static bool decode_structure(const tr_parquet_node *node, const tr_parquet_column_reader *column, tr_arena *arena,
                             tr_vector *out, size_t *element_count) {
    const uint8_t *definitions = (const uint8_t *)column->definition_levels.data;
    const uint8_t *repetitions = (const uint8_t *)column->repetition_levels.data;
    tr_span *spans = node->kind == TR_ROW ? nullptr : out->values;
    uint8_t *nulls = tr_arena_alloc(arena, out->row_count), has_nulls = 0;
    uint8_t own_repetition = node->repetition_level, slot_level = node->slot_level, own_level = node->definition_level;
    size_t row_count = 0;
    uint32_t offset = 0;
    for (size_t i = 0; i < column->level_count; i++) {
        uint8_t definition = definitions[i], repetition = repetitions ? repetitions[i] : 0;
        if (repetition <= own_repetition && definition >= slot_level) {
            if (row_count == out->row_count) return false;
            if (spans) spans[row_count] = (tr_span){offset};
            has_nulls |= nulls[row_count++] = definition < own_level;
        }
        if (!spans || repetition > own_repetition + 1 || definition <= own_level) continue;
        if (!row_count || nulls[row_count - 1]) return false;
        spans[row_count - 1].length++;
        offset++;
    }
    out->nulls = has_nulls ? nulls : nullptr;
    if (spans) *element_count = offset;
    return row_count == out->row_count;
}

/* Under a NULL row, a field has no value, whatever its type. */
static tr_status check_not_null(const tr_parquet_binding *binding, const tr_vector *values, const uint8_t *parent_nulls,
                                tr_error *err) {
    for (size_t row = 0; !binding->type->nullable && values->nulls && row < values->row_count; row++)
        if (values->nulls[row] && !(parent_nulls && parent_nulls[row]))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "column '%.200s' %s, and its type is NOT NULL", binding->path,
                                        binding->node ? "has a NULL" : "is not in the file"),
                                "declare it without NOT NULL");
    return TR_OK;
}

static tr_status assemble(const tr_parquet_projection *projection, const tr_parquet_binding *binding, size_t row_count,
                          const uint8_t *parent_nulls, tr_arena *arena, tr_vector *out, tr_error *err) {
    const tr_parquet_node *node = binding->node;
    const tr_type *type = binding->type;
    if (!node) {
        *out =
            (binding->is_unused && !type->nullable ? tr_vector_make : tr_vector_make_all_null)(arena, type, row_count);
        return check_not_null(binding, out, parent_nulls, err);
    }
    const tr_parquet_column_reader *column = &projection->columns.items[binding->first_column];
    if (tr_parquet_is_leaf(node)) {
        *out = column->values;
        if (out->row_count != row_count) return fail_inconsistent(binding, err);
        if (tr_is_encoded(type) && !tr_encoded_import_vector(arena, out))
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_DATA, "column '%.200s' has bytes that are not a %s", binding->path,
                                        tr_type_kind_get_name(type->kind)),
                                "declare it as BYTES");
        return check_not_null(binding, out, parent_nulls, err);
    }
    if (type->kind == TR_VARIANT) {
        tr_vector groups;
        TR_TRY(assemble(projection, binding->children, row_count, parent_nulls, arena, &groups, err));
        if (!groups.nulls) groups.nulls = (uint8_t *)parent_nulls;
        if (tr_parquet_join_variants(arena, &groups, type, out, err) != TR_OK)
            return prefix_error_with_column(binding->path, err);
        return check_not_null(binding, out, parent_nulls, err);
    }
    *out = (tr_vector){type, row_count, tr_arena_alloc(arena, row_count * tr_type_get_width(type)),
                       .children = TR_RAW_ARRAY(arena, tr_vector, type->fields.count)};
    size_t child_row_count = row_count;
    if ((node->kind != TR_ROW || node->definition_level > node->slot_level) &&
        !decode_structure(node, column, arena, out, &child_row_count))
        return fail_inconsistent(binding, err);
    for (int i = 0; i < type->fields.count; i++)
        TR_TRY(assemble(projection, &binding->children[i], child_row_count, node->kind == TR_ROW ? out->nulls : nullptr,
                        arena, &out->children[i], err));
    return check_not_null(binding, out, parent_nulls, err);
}

tr_status tr_parquet_projection_read(tr_parquet_projection *projection, int field, tr_parquet_row_request request,
                                     tr_parquet_batch_memory *memory, tr_vector *out, tr_error *err) {
    const tr_parquet_binding *binding = &projection->root.children[field];
    const tr_selection *selection = request.selection;
    bool selects_early = selection && (!binding->node || tr_parquet_is_leaf(binding->node));
    if (!selects_early) request.selection = nullptr;
    request.keeps_codes &= !tr_is_encoded(binding->type); /* Assembly validates and rewrites those values. */
    for (int i = binding->first_column; i < binding->end_column; i++) {
        tr_parquet_column_reader *column = &projection->columns.items[i];
        if (tr_parquet_column_read(column, request, memory, err) != TR_OK)
            return prefix_error_with_column(column->path, err);
    }
    tr_vector assembled;
    TR_TRY(assemble(projection, binding, selects_early ? selection->count : request.row_count, nullptr, memory->arena,
                    &assembled, err));
    *out = selection && !selects_early ? tr_vector_gather(memory->arena, &assembled, *selection) : assembled;
    return TR_OK;
}
