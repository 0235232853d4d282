#include "format/parquet/variant.h"

#include "column/variant_builder.h"

#define METADATA_FIELD "metadata"
#define VALUE_FIELD "value"
#define TYPED_VALUE_FIELD "typed_value"

/* ---- Writing ---- */

const tr_type *tr_parquet_get_unshredded_type(tr_arena *arena) {
    const tr_type *bytes = tr_type_with_nullability(arena, tr_type_from_kind(TR_VARBINARY), false);
    return tr_type_make_row(arena, (tr_fields){(tr_field[]){{METADATA_FIELD, bytes}, {VALUE_FIELD, bytes}}, 2});
}

tr_vector tr_parquet_split_variants(tr_arena *arena, const tr_vector *variants) {
    tr_vector groups = tr_vector_make(arena, tr_parquet_get_unshredded_type(arena), variants->row_count);
    groups.nulls = variants->nulls;
    for (size_t row = 0; row < variants->row_count; row++) {
        const tr_bytes encoded = tr_get_bytes(variants, row);
        const size_t length = tr_variant_get_metadata_length(encoded);
        if (length == 0) continue;
        TR_VALUES(&groups.children[0], tr_bytes)[row] = (tr_bytes){encoded.data, length};
        TR_VALUES(&groups.children[1], tr_bytes)[row] = (tr_bytes){encoded.data + length, encoded.length - length};
    }
    return groups;
}

/* ---- Reading ---- */

static const tr_type *get_pair_type(const tr_parquet_node *group, bool is_root, tr_arena *arena);

static const tr_type *get_typed_value_type(const tr_parquet_node *node, tr_arena *arena) {
    if (tr_parquet_is_leaf(node))
        return node->annotation == TR_LOGICAL_UUID ? tr_type_from_kind(TR_UUID)
                                                   : tr_parquet_node_get_type(node, false, arena);
    tr_fields fields = {};
    for (int i = 0; i < node->children.count; i++) {
        const tr_field field = {node->children.items[i].name, get_pair_type(&node->children.items[i], false, arena)};
        if (!field.type || node->kind == TR_MAP) return nullptr;
        if (node->kind == TR_ARRAY) return tr_type_make_array(arena, field.type);
        TR_PUSH(arena, fields, field);
    }
    return tr_type_make_row(arena, fields);
}

/* ROW<value, typed_value>, and for the root also metadata. A field that the file lacks is read as NULL. */
static const tr_type *get_pair_type(const tr_parquet_node *group, bool is_root, tr_arena *arena) {
    const tr_type *bytes = tr_type_from_kind(TR_VARBINARY);
    tr_field fields[] = {{VALUE_FIELD, bytes}, {TYPED_VALUE_FIELD, bytes}, {METADATA_FIELD, bytes}};
    bool has_metadata = false;
    for (int i = 0; i < group->children.count; i++) {
        const tr_parquet_node *child = &group->children.items[i];
        if (strcmp(child->name, TYPED_VALUE_FIELD) == 0)
            fields[1].type = get_typed_value_type(child, arena);
        else if (strcmp(child->name, METADATA_FIELD) == 0)
            has_metadata = true;
        else if (strcmp(child->name, VALUE_FIELD) != 0)
            return nullptr;
    }
    if (group->kind != TR_ROW || !fields[1].type || has_metadata != is_root) return nullptr;
    return tr_type_make_row(arena, (tr_fields){fields, 2 + is_root});
}

const tr_type *tr_parquet_get_variant_group_type(const tr_parquet_node *group, tr_arena *arena) {
    return get_pair_type(group, true, arena);
}

static bool is_missing(const tr_vector *pairs, size_t row) {
    return tr_is_null(pairs, row) || (tr_is_null(&pairs->children[0], row) && tr_is_null(&pairs->children[1], row));
}

/* A missing value becomes a variant null. */
static void add_pair(tr_variant_builder *builder, tr_bytes key, tr_bytes metadata, const tr_vector *pairs, size_t row) {
    const tr_vector *typed = &pairs->children[1];
    const bool has_value = !is_missing(pairs, row) && !tr_is_null(pairs->children, row);
    const tr_variant value =
        has_value ? tr_variant_open_parts(metadata, tr_get_bytes(pairs->children, row)) : (tr_variant){};
    if (is_missing(pairs, row) || tr_is_null(typed, row)) {
        tr_variant_add_copy(builder, key, &value);
        return;
    }
    if (has_value && (typed->type->kind != TR_ROW || value.kind != TR_MAP))
        builder->error = "it has both a value and a typed_value, and is not an object";
    if (!tr_is_nested(typed->type)) {
        tr_variant_add_value(builder, key, typed, row);
        return;
    }
    const bool is_array = typed->type->kind == TR_ARRAY;
    tr_variant_begin_container(builder, key, is_array ? TR_ARRAY : TR_MAP);
    if (value.kind == TR_MAP) tr_variant_add_children(builder, &value);
    for (size_t i = 0; is_array && i < tr_get_span(typed, row).length; i++)
        add_pair(builder, key, metadata, typed->children, tr_get_span(typed, row).offset + i);
    for (int i = 0; !is_array && i < typed->type->fields.count; i++)
        if (!is_missing(&typed->children[i], row))
            add_pair(builder, tr_bytes_from_string(typed->type->fields.items[i].name), metadata, &typed->children[i],
                     row);
    tr_variant_end_container(builder);
}

tr_status tr_parquet_join_variants(tr_arena *arena, const tr_vector *groups, const tr_type *type, tr_vector *out,
                                   tr_error *err) {
    *out = tr_vector_make(arena, type, groups->row_count);
    out->nulls = groups->nulls;
    tr_variant_builder builder = {arena, .allows_duplicate_keys = true};
    for (size_t row = 0; row < groups->row_count; row++) {
        if (tr_is_null(groups, row)) continue;
        add_pair(&builder, (tr_bytes){}, tr_get_bytes(&groups->children[2], row), groups, row);
        const char *reason = tr_variant_finish(&builder, arena, &TR_VALUES(out, tr_bytes)[row]);
        if (reason)
            return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a VARIANT is invalid: %s", reason),
                                "declare the column as ROW<metadata BYTES, `value` BYTES> to read its bytes");
    }
    return TR_OK;
}
