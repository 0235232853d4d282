/* sql_catalog.c: presents an Iceberg catalog to SQL statements, for CREATE CATALOG ... WITH ('type' = 'iceberg'). */
#include <inttypes.h>

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "config/environment.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/definition.h"
#include "connector/iceberg/metadata_tables.h"
#include "connector/row_modification.h"

typedef struct {
    tr_catalog base;
    tr_arena *arena;
    const tr_catalog_namespace *definition;
    tr_iceberg_catalog *catalog;
    tr_catalog_entries loaded; /* So that a statement sees one version of each table. */
} sql_catalog;

static tr_iceberg_name get_name(tr_catalog_key key) { return (tr_iceberg_name){key.namespace.database, key.name}; }

static void set_connector_options(const tr_catalog_namespace *catalog, tr_arena *arena, const char *stored_name,
                                  tr_catalog_table *table) {
    tr_option names[] = {{"connector", "iceberg"},
                         {"catalog-name", catalog->namespace.catalog},
                         {"catalog-database", table->namespace.database},
                         {"catalog-table", stored_name}};
    table->connector_options = tr_options_copy(&(tr_options){names, TR_COUNT(names)}, arena);
    for (int i = 0; i < catalog->options.count; i++) {
        tr_option option = catalog->options.items[i];
        option.key = tr_arena_printf(arena, TR_ICEBERG_CATALOG_PREFIX "%s", option.key);
        tr_options_set(&table->connector_options, arena, option);
    }
}

/* Changes with every commit that an ALTER TABLE conflicts with. */
static const char *make_stored_id(tr_arena *arena, const tr_iceberg_metadata *metadata) {
    return tr_arena_printf(arena, "%s %d %d", metadata->uuid, metadata->schema->id, metadata->spec->id);
}

/* ---- Reading ---- */

static tr_status load_table(sql_catalog *self, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    tr_iceberg_name name = get_name(entry->key);
    const char *dollar = strrchr(name.table, '$');
    const char *metadata_table = dollar && tr_iceberg_is_metadata_table(dollar + 1) ? dollar + 1 : nullptr;
    if (metadata_table) name.table = tr_arena_copy_string(arena, (tr_bytes){name.table, (size_t)(dollar - name.table)});
    const tr_iceberg_table *stored;
    TR_TRY(self->catalog->ops->load_table(self->catalog, arena, name, nullptr, &stored, err));
    if (!stored) return TR_OK;
    const tr_iceberg_metadata *metadata = &stored->metadata;
    tr_catalog_table table = {entry->key.namespace, entry->key.name, .stored_id = make_stored_id(arena, metadata)};
    set_connector_options(self->definition, arena, name.table, &table);
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_ref(metadata, TR_ICEBERG_MAIN_BRANCH);
    if (metadata_table) {
        TR_TRY(tr_iceberg_describe_columns(arena, tr_iceberg_get_metadata_schema(arena, metadata, metadata_table),
                                           &table, err));
        TR_PUSH(arena, table.connector_options, (tr_option){TR_ICEBERG_METADATA_TABLE_OPTION, metadata_table});
    } else {
        TR_TRY(tr_iceberg_describe_table(arena, metadata, &table, err));
        TR_PUSH(arena, table.connector_options,
                (tr_option){TR_MODIFICATION_BASE_OPTION,
                            tr_arena_printf(arena, "%" PRId64, metadata->last_sequence_number)});
        int64_t size_bytes = snapshot ? tr_iceberg_get_summary_count(snapshot, "total-files-size") : 0;
        TR_PUSH(arena, table.connector_options,
                (tr_option){TR_ICEBERG_SIZE_OPTION, tr_arena_printf(arena, "%" PRId64, size_bytes)});
        if (snapshot && tr_options_find(&metadata->properties, TR_SPARSE_HISTORY_PROPERTY))
            TR_PUSH(arena, table.connector_options,
                    (tr_option){TR_REFRESH_TIME_OPTION, tr_arena_printf(arena, "%" PRId64, snapshot->timestamp_ms)});
    }
    entry->table = tr_catalog_table_clone(arena, &table);
    return TR_OK;
}

static tr_status load_database(sql_catalog *self, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    json_t *properties;
    TR_TRY(self->catalog->ops->load_database(self->catalog, arena, entry->key.namespace.database, &properties, err));
    if (!properties) return TR_OK;
    tr_catalog_namespace database = {entry->key.namespace, tr_json_get_string(properties, "comment", nullptr),
                                     tr_iceberg_parse_properties(arena, properties)};
    tr_options_remove(&database.options, "comment");
    entry->namespace = tr_catalog_namespace_clone(arena, &database);
    return TR_OK;
}

static tr_status get_entry(tr_catalog *base, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    sql_catalog *self = (sql_catalog *)base;
    entry->definition = nullptr;
    if (entry->key.kind == TR_NAMESPACE_ENTRY) return load_database(self, arena, entry, err);
    for (int i = 0; i < self->loaded.count; i++) {
        if (!tr_catalog_keys_equal(self->loaded.items[i].key, entry->key)) continue;
        entry->table = tr_catalog_table_clone(arena, self->loaded.items[i].table);
        return TR_OK;
    }
    TR_TRY(load_table(self, arena, entry, err));
    if (entry->table)
        TR_PUSH(self->arena, self->loaded, tr_make_table_entry(tr_catalog_table_clone(self->arena, entry->table)));
    return TR_OK;
}

static tr_status list_keys(tr_catalog *base, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                           tr_catalog_keys *keys, tr_error *err) {
    tr_iceberg_catalog *catalog = ((sql_catalog *)base)->catalog;
    tr_names databases = {};
    if (kind == TR_TABLE_ENTRY && scope.database)
        TR_PUSH(arena, databases, scope.database);
    else
        TR_TRY(catalog->ops->list_databases(catalog, arena, &databases, err));
    for (int i = 0; i < databases.count; i++) {
        tr_namespace namespace = {scope.catalog, databases.items[i]};
        tr_names tables = {};
        if (kind == TR_NAMESPACE_ENTRY && tr_namespace_contains(scope, namespace))
            TR_PUSH(arena, *keys, (tr_catalog_key){kind, namespace});
        if (kind == TR_TABLE_ENTRY) TR_TRY(catalog->ops->list_tables(catalog, arena, namespace.database, &tables, err));
        for (int j = 0; j < tables.count; j++)
            TR_PUSH(arena, *keys, (tr_catalog_key){kind, namespace, tables.items[j]});
    }
    return TR_OK;
}

/* ---- Writing ---- */

static tr_status change_database(tr_iceberg_catalog *catalog, tr_arena *arena, tr_catalog_entry entry, tr_error *err) {
    const char *database = entry.key.namespace.database;
    if (!entry.namespace) {
        tr_names tables = {};
        TR_TRY(catalog->ops->list_tables(catalog, arena, database, &tables, err));
        for (int i = 0; i < tables.count; i++)
            TR_TRY(catalog->ops->drop_table(catalog, (tr_iceberg_name){database, tables.items[i]}, err));
        return catalog->ops->drop_database(catalog, database, err);
    }
    json_t *previous, *properties = tr_iceberg_serialize_properties(arena, &entry.namespace->options);
    if (entry.namespace->comment) tr_json_set_string(properties, "comment", entry.namespace->comment);
    TR_TRY(catalog->ops->load_database(catalog, arena, database, &previous, err));
    return catalog->ops->store_database(catalog, database, previous, properties, err);
}

static tr_status build_alteration(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                                  tr_error *err) {
    const tr_catalog_table *table = user;
    if (strcmp(table->stored_id, make_stored_id(arena, &base->metadata)) != 0)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "table '%s' has been changed concurrently", table->name),
                            "check it with SHOW CREATE TABLE, and repeat the statement if it is still needed");
    return tr_iceberg_plan_alteration(arena, &base->metadata, table, updates, err);
}

static bool was_loaded(const sql_catalog *self, tr_catalog_key key) {
    for (int i = 0; i < self->loaded.count; i++)
        if (tr_catalog_keys_equal(self->loaded.items[i].key, key)) return true;
    return false;
}

static tr_status change_table(sql_catalog *self, tr_arena *arena, tr_catalog_entry entry, tr_error *err) {
    tr_iceberg_catalog *catalog = self->catalog;
    tr_iceberg_name name = get_name(entry.key);
    if (!entry.table) return catalog->ops->drop_table(catalog, name, err);
    if (entry.table->stored_id) {
        tr_iceberg_handle *handle;
        TR_TRY(tr_iceberg_open_handle(arena, catalog, name, nullptr, &handle, err));
        return tr_iceberg_commit_updates(handle, build_alteration, (void *)entry.table, err);
    }
    /* Dropping the old table first would lose it if the statement then failed. */
    if (was_loaded(self, entry.key))
        return tr_with_hint(
            err, tr_fail(err, TR_UNSUPPORTED, "replacing the Iceberg table '%s' is not supported", name.table),
            "use INSERT OVERWRITE, or DROP TABLE first");
    tr_iceberg_table_definition definition;
    bool is_created;
    TR_TRY(tr_iceberg_make_definition(arena, entry.table, &definition, err));
    TR_TRY(tr_iceberg_create_table(catalog, name, &definition, &is_created, err));
    return is_created ? TR_OK : tr_fail(err, TR_IO, "another process has just created table '%s'", name.table);
}

static tr_status apply_changes(tr_catalog *base, tr_catalog_entries changes, tr_error *err) {
    sql_catalog *self = (sql_catalog *)base;
    TR_SCOPED_ARENA(arena);
    const tr_catalog_entry *entries = changes.items;
    tr_status status = TR_OK;
    if (changes.count == 2 && entries[0].key.kind == TR_TABLE_ENTRY && !entries[0].table && entries[1].table)
        status =
            self->catalog->ops->rename_table(self->catalog, get_name(entries[0].key), get_name(entries[1].key), err);
    else
        for (int i = 0; i < changes.count && status == TR_OK; i++)
            status = entries[i].key.kind == TR_TABLE_ENTRY ? change_table(self, arena, entries[i], err)
                                                           : change_database(self->catalog, arena, entries[i], err);
    self->loaded.count = 0;
    return status;
}

/* ---- The type ---- */

static tr_status check_options(const tr_catalog_namespace *definition, tr_pos pos, tr_error *err) {
    tr_status status = tr_iceberg_select_catalog(&definition->options, &(const tr_iceberg_catalog_ops *){}, err);
    if (status != TR_OK) tr_error_locate(err, pos);
    return status;
}

static bool needs_version_3(const tr_type *type) {
    for (int i = 0; i < type->fields.count; i++)
        if (needs_version_3(type->fields.items[i].type)) return true;
    return type->kind == TR_VARIANT ||
           ((type->kind == TR_TIMESTAMP || type->kind == TR_TIMESTAMP_LTZ) && type->precision > 6);
}

/* Other catalogs cut timestamps to microseconds in version 2, as Flink does. The server's own tables lose no digits. */
static tr_status choose_format_version(tr_arena *arena, tr_catalog_table *table, tr_error *err) {
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        if (!needs_version_3(column->type)) continue;
        if (!table->stored_id && !tr_options_find(&table->options, "format-version"))
            tr_options_set(&table->options, arena, (tr_option){"format-version", "3"});
        if (strcmp(tr_options_get_string(&table->options, "format-version", ""), "3") != 0)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_BAD_SQL, table->pos,
                                           "column '%s' is %s, which needs Iceberg's format version 3", column->name,
                                           tr_type_get_name(arena, column->type)),
                                "set 'format-version' = '3'");
    }
    return TR_OK;
}

static tr_status prepare_table(const tr_catalog_namespace *definition, tr_arena *arena, tr_catalog_table *table,
                               tr_error *err) {
    const char *feature = tr_table_is_view(table) ? "a view" : tr_table_has_watermark(table) ? "a WATERMARK" : nullptr;
    for (int i = 0; i < table->columns.count; i++)
        if (table->columns.items[i].kind != TR_PHYSICAL_COLUMN) feature = "a computed or metadata column";
    const char *connector = tr_options_get_string(&table->options, "connector", "iceberg");
    if (strcmp(connector, "iceberg") != 0 && !table->stored_id)
        feature = tr_arena_printf(arena, "a table of connector '%s'", connector);
    if (feature)
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, table->pos, "the Iceberg catalog '%s' cannot store %s",
                       definition->namespace.catalog, feature),
            "create it as TEMPORARY or in default_catalog; with LIKE, such a table reads an Iceberg table");
    if (strcmp(definition->namespace.catalog, TR_DEFAULT_CATALOG) == 0)
        TR_TRY(choose_format_version(arena, table, err));
    if (!table->stored_id) {
        tr_options_remove(&table->options, "connector");
        TR_TRY(tr_options_expand(&table->options, arena, err));
        TR_TRY(tr_iceberg_make_definition(arena, table, &(tr_iceberg_table_definition){}, err));
    }
    set_connector_options(definition, arena, table->name, table);
    TR_PUSH(arena, table->connector_options, (tr_option){TR_MODIFICATION_BASE_OPTION, "0"}); /* For a check. */
    return TR_OK;
}

static void destroy_catalog(tr_catalog *base) { tr_arena_destroy(((sql_catalog *)base)->arena); }

static tr_status open_catalog(const tr_catalog_namespace *definition, const tr_options *settings, tr_catalog **catalog,
                              tr_error *err) {
    static const tr_catalog_ops ops = {
        .get_entry = get_entry, .list_keys = list_keys, .apply_changes = apply_changes, .destroy = destroy_catalog};
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    sql_catalog *self = TR_NEW(arena, sql_catalog);
    *self = (sql_catalog){{&ops}, arena, definition};
    *catalog = &self->base;
    tr_status status = tr_iceberg_open_catalog(arena, definition->namespace.catalog, &definition->options, settings,
                                               &self->catalog, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    return status;
}

const tr_catalog_type tr_iceberg_catalog_type = {"iceberg", check_options, prepare_table, open_catalog};
