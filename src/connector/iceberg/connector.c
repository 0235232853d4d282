#include "connector/iceberg/connector.h"

#include "base/cleanup.h"
#include "connector/iceberg/definition.h"

/* Checkpoints store the keys. */
#define TABLE_SUFFIX_FORMAT ", iceberg table %s.%s"
#define CATALOG_KEY_FORMAT "catalog %s%s"

static bool is_in_catalog(const tr_options *options) {
    return tr_options_find(options, TR_ICEBERG_CATALOG_PREFIX "type");
}

static tr_options get_catalog_options(tr_arena *arena, const tr_options *options) {
    if (!is_in_catalog(options)) return *options;
    tr_options selected = {};
    for (int i = 0; i < options->count; i++) {
        tr_option option = options->items[i];
        if (!tr_starts_with(option.key, TR_ICEBERG_CATALOG_PREFIX)) continue;
        option.key += strlen(TR_ICEBERG_CATALOG_PREFIX);
        TR_PUSH(arena, selected, option);
    }
    return selected;
}

static tr_iceberg_name get_name(const tr_options *options) {
    return (tr_iceberg_name){tr_options_get_string(options, "catalog-database", ""),
                             tr_options_get_string(options, "catalog-table", "")};
}

/* The other options of a declaration are for its catalog or its job, and may be secret. */
static bool is_table_property(const char *key) {
    static const char *const prefixes[] = {"write.",         "read.",    "commit.",
                                           "history.",       "gc.",      "engine.",
                                           "format-version", "location", TR_ICEBERG_PARTITIONING};
    for (size_t i = 0; i < TR_COUNT(prefixes); i++)
        if (tr_starts_with(key, prefixes[i])) return !tr_option_is_secret(key);
    return false;
}

static tr_status make_definition(tr_arena *arena, const tr_table *table, tr_iceberg_table_definition *definition,
                                 tr_error *err) {
    const tr_field *fields = table->row->fields.items;
    tr_catalog_table declared = {.name = table->name};
    for (int i = 0; i < table->row->fields.count; i++)
        TR_PUSH(arena, declared.columns, (tr_catalog_column){fields[i].name, .type = fields[i].type});
    for (int i = 0; i < table->primary_key.count; i++)
        TR_PUSH(arena, declared.primary_key, (tr_identifier){fields[table->primary_key.items[i]].name});
    for (int i = 0; i < table->partition_columns.count; i++)
        TR_PUSH(arena, declared.partition_columns, (tr_identifier){fields[table->partition_columns.items[i]].name});
    for (int i = 0; i < table->options.count; i++)
        if (is_table_property(table->options.items[i].key)) TR_PUSH(arena, declared.options, table->options.items[i]);
    return tr_iceberg_make_definition(arena, &declared, definition, err);
}

tr_status tr_iceberg_check_declaration(tr_arena *arena, const tr_table *table, tr_error *err) {
    tr_options options = get_catalog_options(arena, &table->options);
    TR_TRY(tr_require_option(table, "catalog-name", "lake", &(const tr_option *){}, err));
    TR_TRY(tr_iceberg_select_catalog(&options, &(const tr_iceberg_catalog_ops *){}, err));
    if (is_in_catalog(&table->options)) return TR_OK;
    TR_TRY(tr_reject_metadata_columns(table, err));
    return make_definition(arena, table, &(tr_iceberg_table_definition){}, err);
}

static tr_status open_catalog(tr_arena *arena, const tr_table *table, const tr_context *context,
                              tr_iceberg_catalog **catalog, tr_error *err) {
    tr_options options = get_catalog_options(arena, &table->options);
    return tr_iceberg_open_catalog(arena, tr_options_get_string(&table->options, "catalog-name", ""), &options,
                                   &context->settings, catalog, err);
}

tr_status tr_iceberg_open_declared_table(tr_arena *arena, const tr_table *table, const tr_context *context,
                                         tr_iceberg_handle **handle, tr_error *err) {
    tr_iceberg_table_definition *definition =
        is_in_catalog(&table->options) ? nullptr : TR_NEW(arena, tr_iceberg_table_definition);
    if (definition) TR_TRY(make_definition(arena, table, definition, err));
    tr_iceberg_catalog *catalog;
    tr_status status = open_catalog(arena, table, context, &catalog, err);
    if (status == TR_OK)
        status = tr_iceberg_open_handle(arena, catalog, get_name(&table->options), definition, handle, err);
    if (status != TR_OK) tr_error_add_prefix(err, "table '%s'", table->name);
    return status;
}

tr_status tr_iceberg_open_for_reading(tr_arena *arena, const tr_table *table, tr_ints columns,
                                      const tr_context *context, tr_iceberg_read_config *reading, tr_error *err) {
    const tr_iceberg_table *stored;
    TR_TRY(tr_iceberg_open_declared_table(arena, table, context, &reading->handle, err));
    TR_TRY(tr_iceberg_get_table(reading->handle, arena, false, &stored, err));
    reading->metadata = &stored->metadata;
    tr_status status =
        tr_iceberg_bind_columns(arena, &stored->metadata.schema->root, tr_type_project(arena, table->row, columns),
                                false, &reading->columns, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot read table '%s'", table->name);
    return status;
}

tr_status tr_iceberg_load_declared_table(tr_arena *arena, const tr_table *table, const tr_context *context,
                                         const tr_iceberg_table **stored, tr_error *err) {
    tr_iceberg_catalog *catalog;
    TR_TRY(open_catalog(arena, table, context, &catalog, err));
    return catalog->ops->load_table(catalog, arena, get_name(&table->options), nullptr, stored, err);
}

static tr_status load_uuid(const tr_table *table, const tr_context *context, tr_arena *arena, const char **uuid,
                           tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    const tr_iceberg_table *stored;
    TR_TRY(tr_iceberg_load_declared_table(scratch, table, context, &stored, err));
    *uuid = tr_arena_printf(arena, "%s", stored ? stored->metadata.uuid : "");
    return TR_OK;
}

static tr_status load_write_defaults(const tr_table *table, const tr_context *context, tr_ints columns, tr_arena *arena,
                                     tr_vector *defaults, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    const tr_iceberg_table *stored;
    TR_TRY(tr_iceberg_load_declared_table(scratch, table, context, &stored, err));
    if (!stored) return TR_OK;
    tr_iceberg_columns bound;
    TR_TRY(tr_iceberg_bind_columns(scratch, &stored->metadata.schema->root,
                                   tr_type_project(scratch, table->row, columns), true, &bound, err));
    for (int i = 0; i < columns.count; i++) {
        const json_t *json = bound.items[i].field->write_default;
        if (!json) continue;
        tr_vector value;
        TR_TRY(tr_iceberg_make_default(scratch, bound.items[i], json, &value, err));
        defaults[columns.items[i]] = tr_vector_copy(arena, &value, nullptr);
    }
    return TR_OK;
}

bool tr_iceberg_is_upsert_enabled(const tr_options *options) {
    return tr_iceberg_is_enabled(options, "upsert-enabled",
                                 tr_iceberg_is_enabled(options, "write.upsert.enabled", false));
}

static void locate_table(const tr_options *options, const char *base_directory, tr_arena *arena,
                         tr_location *location) {
    tr_options catalog_options = get_catalog_options(arena, options);
    const char *suffix =
        tr_arena_printf(arena, TABLE_SUFFIX_FORMAT, get_name(options).database, get_name(options).table);
    const tr_iceberg_catalog_ops *ops = nullptr;
    (void)tr_iceberg_select_catalog(&catalog_options, &ops, &(tr_error){});
    location->kind = TR_LOCATION_DATABASE;
    if (ops == &tr_iceberg_hadoop_catalog)
        tr_location_add_path(arena, location, tr_options_get_string(&catalog_options, "warehouse", ""), suffix,
                             base_directory);
    else
        TR_PUSH(arena, location->keys,
                tr_arena_printf(arena, CATALOG_KEY_FORMAT, tr_options_get_string(options, "catalog-name", ""), suffix));
}

const tr_connector tr_iceberg_connector = {.name = "iceberg",
                                           .check_source = tr_iceberg_check_source,
                                           .create_source = tr_iceberg_create_source,
                                           .check_sink = tr_iceberg_check_sink,
                                           .create_sink = tr_iceberg_create_sink,
                                           .load_defaults = load_write_defaults,
                                           .create_lookup = tr_iceberg_create_lookup,
                                           .locate = locate_table,
                                           .load_target_id = load_uuid,
                                           .list_new_commits = tr_iceberg_list_new_commits};
