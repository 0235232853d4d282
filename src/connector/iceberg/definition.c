#include "connector/iceberg/definition.h"

#include "column/number_text.h"

static constexpr int DEFAULT_FORMAT_VERSION = 2;

/* ---- Partitioning ---- */

static const char *copy_trimmed(tr_arena *arena, const char *text, size_t length) {
    tr_bytes name = tr_bytes_trim((tr_bytes){text, length});
    if (name.length >= 2 && name.data[0] == '`') name = (tr_bytes){name.data + 1, name.length - 2};
    return tr_arena_copy_string(arena, name);
}

/* `path` has a dot before the name of a nested field. */
static const tr_iceberg_field *find_source(tr_arena *arena, const tr_iceberg_field *parent, const char *path) {
    const tr_iceberg_field *field = tr_iceberg_find_child(parent, path);
    const char *dot = strchr(path, '.');
    if (field || !dot) return field;
    field = tr_iceberg_find_child(parent, copy_trimmed(arena, path, (size_t)(dot - path)));
    return field && field->kind == TR_ICEBERG_STRUCT ? find_source(arena, field, dot + 1) : nullptr;
}

static tr_status add_partition_field(tr_arena *arena, const tr_iceberg_field *root, const char *column,
                                     const char *transform, tr_iceberg_spec *spec, tr_error *err) {
    const tr_iceberg_field *source = find_source(arena, root, column);
    if (!source) return tr_fail(err, TR_BAD_SQL, "the partitioning names '%s', which is not a column", column);
    tr_iceberg_partition_field field = tr_iceberg_make_partition_field(
        source, transform, TR_ICEBERG_FIRST_PARTITION_FIELD_ID + spec->fields.count, column);
    if (field.transform == TR_ICEBERG_UNKNOWN_TRANSFORM)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL,
                                    "the partition transform %s does not apply to column '%s' of type %s", transform,
                                    column, tr_iceberg_get_type_name(arena, source)),
                            "the transforms are year(c), month(c), day(c), hour(c), bucket(N, c) and truncate(N, c)");
    if (field.transform != TR_ICEBERG_IDENTITY)
        field.result.name =
            tr_arena_printf(arena, "%s_%.*s", column,
                            field.transform == TR_ICEBERG_TRUNCATE ? 5 : (int)strcspn(transform, "["), transform);
    bool is_taken = field.transform != TR_ICEBERG_IDENTITY && tr_iceberg_find_child(root, field.result.name);
    for (int i = 0; i < spec->fields.count; i++)
        is_taken |= strcmp(spec->fields.items[i].result.name, field.result.name) == 0;
    if (is_taken)
        return tr_fail(err, TR_BAD_SQL, "the name of partition field '%s' is already in use", field.result.name);
    TR_PUSH(arena, spec->fields, field);
    return TR_OK;
}

/* One of "column", "transform(column)" and "transform(N, column)", whose transform may be in the plural. */
static tr_status parse_term(tr_arena *arena, const tr_iceberg_field *root, const char *term, tr_iceberg_spec *spec,
                            tr_error *err) {
    const char *open = strchr(term, '('), *comma = strchr(term, ',');
    if (!open || !tr_ends_with(term, ")")) return add_partition_field(arena, root, term, "identity", spec, err);
    char *transform = tr_arena_printf(arena, "%s", copy_trimmed(arena, term, (size_t)(open - term)));
    for (char *at = transform; *at; at++) *at = at[1] || tr_ascii_lower(*at) != 's' ? tr_ascii_lower(*at) : '\0';
    if (comma)
        transform =
            tr_arena_printf(arena, "%s[%s]", transform, copy_trimmed(arena, open + 1, (size_t)(comma - open - 1)));
    const char *column = (comma ? comma : open) + 1;
    return add_partition_field(arena, root, copy_trimmed(arena, column, strlen(column) - 1), transform, spec, err);
}

static tr_status make_spec(tr_arena *arena, const tr_catalog_table *table, const tr_iceberg_field *root,
                           tr_iceberg_spec *spec, tr_error *err) {
    const tr_option *option = tr_options_find(&table->options, TR_ICEBERG_PARTITIONING);
    for (int i = 0; !option && i < table->partition_columns.count; i++)
        TR_TRY(add_partition_field(arena, root, table->partition_columns.items[i].text, "identity", spec, err));
    if (option && table->partition_columns.count && !table->stored_id)
        return tr_fail(err, TR_BAD_SQL, "a table cannot have both PARTITIONED BY and '" TR_ICEBERG_PARTITIONING "'");
    for (const char *rest = option ? option->value : ""; *rest;) {
        size_t length = strcspn(rest, ",(");
        if (rest[length] == '(') length += strcspn(rest + length, ")");
        length += strcspn(rest + length, ",");
        TR_TRY(parse_term(arena, root, copy_trimmed(arena, rest, length), spec, err));
        rest += length + (rest[length] != '\0');
    }
    return TR_OK;
}

static const char *get_field_path(tr_arena *arena, const tr_iceberg_field *parent, int id) {
    for (int i = 0; i < parent->children.count; i++) {
        const tr_iceberg_field *child = &parent->children.items[i];
        if (child->id == id) return child->name;
        if (tr_iceberg_find_field(child, id))
            return tr_arena_printf(arena, "%s.%s", child->name, get_field_path(arena, child, id));
    }
    return "";
}

static void describe_partitioning(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_catalog_table *table) {
    const char *text = "";
    bool needs_option = false;
    for (int i = 0; i < metadata->spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &metadata->spec->fields.items[i];
        const char *term = get_field_path(arena, &metadata->schema->root, field->source.id),
                   *name = field->transform_name;
        if (field->transform == TR_ICEBERG_VOID) continue;
        if (field->transform != TR_ICEBERG_IDENTITY)
            term = tr_arena_printf(arena, "%.*s(%s%s)", (int)strcspn(name, "["), name,
                                   field->parameter ? tr_arena_printf(arena, "%d, ", field->parameter) : "", term);
        needs_option |= tr_table_get_column_index(table, term) < 0;
        TR_PUSH(arena, table->partition_columns, (tr_identifier){term});
        text = tr_arena_printf(arena, "%s%s%s", text, *text ? ", " : "", term);
    }
    if (!needs_option) return;
    table->partition_columns.count = 0;
    TR_PUSH(arena, table->options, (tr_option){TR_ICEBERG_PARTITIONING, text, .unexpanded_value = text});
}

/* ---- From SQL ---- */

static bool is_reserved_option(const char *key) {
    return strcmp(key, "format-version") == 0 || strcmp(key, "location") == 0 ||
           strcmp(key, TR_ICEBERG_PARTITIONING) == 0;
}

static tr_options get_properties(tr_arena *arena, const tr_catalog_table *table) {
    tr_options properties = {};
    for (int i = 0; i < table->options.count; i++)
        if (!is_reserved_option(table->options.items[i].key)) TR_PUSH(arena, properties, table->options.items[i]);
    if (table->comment) tr_options_set(&properties, arena, (tr_option){"comment", table->comment});
    return properties;
}

static tr_status get_format_version(const tr_catalog_table *table, int min_version, int *version, tr_error *err) {
    int64_t value = *version;
    TR_TRY(
        tr_options_get_int(&table->options, "format-version", min_version, TR_ICEBERG_MAX_FORMAT_VERSION, &value, err));
    *version = (int)value;
    return TR_OK;
}

/* Copies the IDs and the defaults from `old`. A nested field that `old` lacks is new. */
static tr_status evolve_field(tr_arena *arena, const tr_iceberg_field *old, tr_iceberg_field *field, tr_error *err) {
    const tr_type *old_type, *type;
    TR_TRY(tr_iceberg_get_sql_type(arena, old, &old_type, err));
    TR_TRY(tr_iceberg_get_sql_type(arena, field, &type, err));
    if (!tr_iceberg_is_nested(old) && tr_type_equal(old_type, type)) { /* Such as uuid, which is BINARY(16). */
        field->kind = old->kind;
        field->precision = old->precision;
    }
    if (!tr_iceberg_can_promote(old, field) || (field->is_required && !old->is_required))
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_SQL, "Iceberg cannot change field '%s' from %s to %s%s", field->name,
                    tr_type_get_name(arena, old_type), tr_type_get_name(arena, type),
                    field->is_required ? " NOT NULL" : ""),
            "a field can become nullable, BIGINT from INT, DOUBLE from FLOAT, or a DECIMAL of more digits");
    field->id = old->id;
    field->initial_default = old->initial_default;
    field->write_default = old->write_default;
    for (int i = 0; i < field->children.count; i++) {
        tr_iceberg_field *child = &field->children.items[i];
        const tr_iceberg_field *old_child = tr_iceberg_find_child(old, child->name);
        if (!old_child && child->is_required)
            return tr_fail(err, TR_BAD_SQL, "the new field '%s' cannot be NOT NULL", child->name);
        if (old_child) child->doc = old_child->doc;
        if (old_child) TR_TRY(evolve_field(arena, old_child, child, err));
    }
    return TR_OK;
}

/* `old_root` is nullptr for a new table. */
static tr_status make_schema(tr_arena *arena, const tr_catalog_table *table, const tr_iceberg_field *old_root,
                             int format_version, int *last_id, tr_iceberg_schema *schema, tr_error *err) {
    schema->root = (tr_iceberg_field){.name = table->name, .kind = TR_ICEBERG_STRUCT};
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        tr_iceberg_field field = {.name = column->name, .doc = column->comment};
        TR_TRY(tr_iceberg_set_sql_type(arena, &field, column->type, format_version, err));
        const tr_iceberg_field *old = old_root ? tr_iceberg_find_field(old_root, column->field_id) : nullptr;
        if (old) TR_TRY(evolve_field(arena, old, &field, err));
        if (old_root && !old && field.is_required)
            return tr_fail(err, TR_BAD_SQL, "the new column '%s' cannot be NOT NULL", field.name);
        TR_PUSH(arena, schema->root.children, field);
    }
    tr_iceberg_assign_field_ids(&schema->root, last_id);
    for (int i = 0; i < table->primary_key.count; i++) {
        const tr_iceberg_field *key = tr_iceberg_find_child(&schema->root, table->primary_key.items[i].text);
        if (tr_iceberg_is_nested(key) || key->kind == TR_ICEBERG_VARIANT || key->kind == TR_ICEBERG_FLOAT ||
            key->kind == TR_ICEBERG_DOUBLE)
            return tr_fail(err, TR_BAD_SQL, "Iceberg cannot have column '%s' of type %s in a primary key", key->name,
                           tr_iceberg_get_type_name(arena, key));
        TR_PUSH(arena, schema->identifier_ids, key->id);
    }
    return TR_OK;
}

tr_status tr_iceberg_make_definition(tr_arena *arena, const tr_catalog_table *table,
                                     tr_iceberg_table_definition *definition, tr_error *err) {
    *definition =
        (tr_iceberg_table_definition){.properties = get_properties(arena, table),
                                      .format_version = DEFAULT_FORMAT_VERSION,
                                      .location = tr_options_get_string(&table->options, "location", nullptr)};
    TR_TRY(get_format_version(table, 1, &definition->format_version, err));
    TR_TRY(make_schema(arena, table, nullptr, definition->format_version, &(int){0}, &definition->schema, err));
    return make_spec(arena, table, &definition->schema.root, &definition->spec, err);
}

/* ---- To SQL ---- */

tr_status tr_iceberg_describe_columns(tr_arena *arena, const tr_iceberg_field *root, tr_catalog_table *table,
                                      tr_error *err) {
    for (int i = 0; i < root->children.count; i++) {
        const tr_iceberg_field *field = &root->children.items[i];
        tr_catalog_column column = {field->name, .comment = field->doc, .field_id = field->id};
        TR_TRY(tr_iceberg_get_sql_type(arena, field, &column.type, err));
        TR_PUSH(arena, table->columns, column);
    }
    return TR_OK;
}

tr_status tr_iceberg_describe_table(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_catalog_table *table,
                                    tr_error *err) {
    const tr_iceberg_schema *schema = metadata->schema;
    TR_TRY(tr_iceberg_describe_columns(arena, &schema->root, table, err));
    const char *constraint_name = "PK";
    for (int i = 0; i < table->columns.count; i++) {
        if (tr_ints_find(schema->identifier_ids, table->columns.items[i].field_id) < 0) continue;
        TR_PUSH(arena, table->primary_key, (tr_identifier){table->columns.items[i].name});
        table->constraint_name = constraint_name =
            tr_arena_printf(arena, "%s_%s", constraint_name, table->columns.items[i].name);
    }
    if (table->primary_key.count != schema->identifier_ids.count) table->primary_key.count = 0; /* A key is nested. */
    for (int i = 0; i < metadata->properties.count; i++) {
        tr_option property = metadata->properties.items[i];
        property.unexpanded_value = property.value; /* A stored property must not read this process's environment. */
        if (strcmp(property.key, "comment") == 0)
            table->comment = property.value;
        else if (!is_reserved_option(property.key) && !tr_starts_with(property.key, TR_ICEBERG_COMMIT_PROPERTY))
            TR_PUSH(arena, table->options, property);
    }
    TR_PUSH(arena, table->options,
            (tr_option){"format-version", tr_arena_printf(arena, "%d", metadata->format_version)});
    describe_partitioning(arena, metadata, table);
    return TR_OK;
}

/* ---- ALTER TABLE ---- */

static bool is_same_partitioning(const tr_iceberg_partition_field *a, const tr_iceberg_partition_field *b) {
    return a->source.id == b->source.id && a->transform == b->transform && a->parameter == b->parameter;
}

static tr_status plan_partitioning(tr_arena *arena, const tr_iceberg_metadata *metadata,
                                   const tr_catalog_table *altered, int format_version, json_t *updates,
                                   tr_error *err) {
    if (format_version == 1)
        return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "changing the partitioning needs format version 2"),
                            "set 'format-version' to '2' too");
    tr_iceberg_spec spec = {tr_iceberg_get_next_spec_id(metadata)};
    TR_TRY(make_spec(arena, altered, &metadata->schema->root, &spec, err));
    int last_id = metadata->last_partition_id;
    for (int i = 0; i < spec.fields.count; i++) {
        tr_iceberg_partition_field *field = &spec.fields.items[i];
        field->result.id = 0;
        for (int j = 0; j < metadata->specs.count; j++)
            for (int k = 0; k < metadata->specs.items[j].fields.count; k++)
                if (is_same_partitioning(field, &metadata->specs.items[j].fields.items[k]))
                    field->result = metadata->specs.items[j].fields.items[k].result;
        if (field->result.id == 0 && field->parameter) /* An earlier field may have another parameter. */
            field->result.name = tr_arena_printf(arena, "%s_%d", field->result.name, field->parameter);
        if (field->result.id == 0) field->result.id = ++last_id;
    }
    int id = -1;
    for (int i = 0; i < metadata->specs.count; i++)
        if (json_equal(tr_iceberg_serialize_spec_fields(arena, &metadata->specs.items[i]),
                       tr_iceberg_serialize_spec_fields(arena, &spec)))
            id = metadata->specs.items[i].id;
    if (id < 0) tr_iceberg_add_spec_update(arena, updates, &spec);
    tr_iceberg_add_update(updates, "set-default-spec", tr_json_pack(arena, "{s:i}", "spec-id", id));
    return TR_OK;
}

static tr_status plan_schema(tr_arena *arena, const tr_iceberg_metadata *metadata, const tr_catalog_table *original,
                             const tr_catalog_table *altered, json_t *updates, tr_error *err) {
    tr_iceberg_schema schema = {metadata->schema->id}, unchanged = schema;
    const tr_iceberg_field *root = &metadata->schema->root;
    int last_id = metadata->last_column_id;
    TR_TRY(make_schema(arena, original, root, metadata->format_version, &last_id, &unchanged, err));
    TR_TRY(make_schema(arena, altered, root, metadata->format_version, &last_id, &schema, err));
    if (json_equal(tr_iceberg_serialize_schema(arena, &schema), tr_iceberg_serialize_schema(arena, &unchanged)))
        return TR_OK;
    if (!original->primary_key.count && !altered->primary_key.count)
        schema.identifier_ids = metadata->schema->identifier_ids;
    for (int i = 0; i < metadata->spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &metadata->spec->fields.items[i];
        if (field->transform != TR_ICEBERG_VOID && !tr_iceberg_find_field(&schema.root, field->source.id))
            return tr_fail(err, TR_BAD_SQL, "column '%s' cannot be dropped: the table is partitioned by it",
                           field->source.name);
    }
    for (int i = 0; i < metadata->schemas.count; i++) schema.id = TR_MAX(schema.id, metadata->schemas.items[i].id + 1);
    tr_iceberg_add_update(updates, "add-schema",
                          tr_json_pack(arena, "{s:O, s:i}", "schema", tr_iceberg_serialize_schema(arena, &schema),
                                       "last-column-id", last_id));
    tr_iceberg_add_update(updates, "set-current-schema", tr_json_pack(arena, "{s:i}", "schema-id", -1));
    return TR_OK;
}

/* As in Iceberg's Flink catalog, setting this option rolls the table back. */
static tr_status plan_rollback(tr_arena *arena, const tr_iceberg_metadata *metadata, const tr_option *option,
                               json_t *updates, tr_error *err) {
    int64_t id;
    if (tr_parse_int64(tr_bytes_from_string(option->value), &id) != TR_NUMBER_OK ||
        !tr_iceberg_find_snapshot(metadata, id))
        return tr_reject_option(option, "the ID of one of the table's snapshots", err);
    tr_iceberg_add_branch_update(arena, updates, metadata, TR_ICEBERG_MAIN_BRANCH, id);
    return TR_OK;
}

tr_status tr_iceberg_plan_alteration(tr_arena *arena, const tr_iceberg_metadata *metadata,
                                     const tr_catalog_table *altered, json_t *updates, tr_error *err) {
    tr_catalog_table original = {.name = altered->name};
    int version = metadata->format_version;
    TR_TRY(tr_iceberg_describe_table(arena, metadata, &original, err));
    TR_TRY(get_format_version(altered, version, &version, err));
    if (version != metadata->format_version)
        tr_iceberg_add_update(updates, "upgrade-format-version",
                              tr_json_pack(arena, "{s:i}", "format-version", version));
    TR_TRY(plan_schema(arena, metadata, &original, altered, updates, err));
    if (strcmp(tr_options_get_string(&original.options, TR_ICEBERG_PARTITIONING, "?"),
               tr_options_get_string(&altered->options, TR_ICEBERG_PARTITIONING, "?")) != 0)
        TR_TRY(plan_partitioning(arena, metadata, altered, version, updates, err));
    const char *location = tr_options_get_string(&altered->options, "location", nullptr);
    if (location) tr_iceberg_add_update(updates, "set-location", tr_json_pack(arena, "{s:s}", "location", location));

    tr_options before = get_properties(arena, &original), after = get_properties(arena, altered);
    json_t *changed = tr_json_pack(arena, "{}"), *removed = tr_json_pack(arena, "[]");
    for (int i = 0; i < after.count; i++) {
        const tr_option *option = &after.items[i], *old = tr_options_find(&before, option->key);
        if (old && strcmp(old->value, option->value) == 0) continue;
        if (strcmp(option->key, "cherry-pick-snapshot-id") == 0)
            return tr_fail_at(err, TR_UNSUPPORTED, option->pos, "'cherry-pick-snapshot-id' is not supported");
        if (strcmp(option->key, "current-snapshot-id") == 0)
            TR_TRY(plan_rollback(arena, metadata, option, updates, err));
        else
            tr_json_set_string(changed, option->key, option->value);
    }
    for (int i = 0; i < before.count; i++)
        if (!tr_options_find(&after, before.items[i].key))
            tr_json_append(removed, tr_json_pack(arena, "s", before.items[i].key));
    if (json_object_size(changed))
        tr_iceberg_add_update(updates, "set-properties", tr_json_pack(arena, "{s:O}", "updates", changed));
    if (json_array_size(removed))
        tr_iceberg_add_update(updates, "remove-properties", tr_json_pack(arena, "{s:O}", "removals", removed));
    return TR_OK;
}
