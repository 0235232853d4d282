/* hive_catalog.c: CREATE CATALOG ... WITH ('type' = 'hive'). A table of the hive connector is stored as Hive's own
 * (hive_table.h), and any other table or view as Flink stores it (flink_properties.h). */
#include <strings.h>

#include "base/cleanup.h"
#include "config/environment.h"
#include "connector/hive/connector.h"
#include "connector/hive/storage.h"
#include "sql/catalogs/catalog_types.h"
#include "sql/catalogs/flink_properties.h"
#include "sql/catalogs/hive_table.h"

#define VIEW_TYPE "VIRTUAL_VIEW"
#define DATABASE_LOCATION_OPTION "hive.database.location-uri"
#define DEFAULT_FORMAT "textfile"

typedef struct {
    tr_catalog base;
    tr_arena *arena;
    const tr_catalog_namespace *definition;
    tr_metastore *metastore;
    bool has_loaded_table; /* Otherwise a put is a creation, which must not overwrite a concurrent one. */
} hive_catalog;

static tr_hive_name get_name(tr_catalog_key key) { return (tr_hive_name){key.namespace.database, key.name}; }

static bool is_hive_table(const tr_catalog_table *table) {
    return strcasecmp(tr_options_get_string(&table->options, "connector", ""), "hive") == 0;
}

static void set_connector_options(const tr_catalog_namespace *catalog, tr_arena *arena, tr_catalog_table *table) {
    tr_option options[] = {
        {"connector", "hive"},
        {TR_HIVE_CATALOG_CONF_DIR_OPTION, tr_options_get_string(&catalog->options, TR_HIVE_CONF_DIR_OPTION, "")},
        {TR_HIVE_DATABASE_OPTION, table->namespace.database},
        {TR_HIVE_TABLE_OPTION, table->name},
    };
    table->connector_options = tr_options_copy(&(tr_options){options, TR_COUNT(options)}, arena);
}

/* ---- Reading ---- */

static tr_status describe_table(const hive_catalog *self, tr_arena *arena, const tr_hive_value *stored,
                                tr_catalog_table *table, tr_error *err) {
    tr_options parameters = tr_hive_get_map(arena, stored, TR_HIVE_TABLE_PARAMETERS);
    bool is_view = strcmp(tr_hive_get_string(stored, TR_HIVE_TABLE_TYPE), VIEW_TYPE) == 0;
    if (is_view)
        table->query = tr_make_stored_span(arena, table, tr_hive_get_string(stored, TR_HIVE_TABLE_EXPANDED_QUERY));
    table->comment = tr_options_get_string(&parameters, "comment", nullptr);
    if (is_view || tr_has_flink_properties(&parameters))
        return tr_read_flink_properties(arena, &parameters, table, err);
    table->stored_id = tr_hive_get_table_name(stored).table;
    set_connector_options(self->definition, arena, table);
    return tr_describe_hive_table(arena, stored, table, err);
}

static tr_status load_table(hive_catalog *self, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    tr_hive_value *stored;
    TR_TRY(tr_metastore_get_table(self->metastore, arena, get_name(entry->key), &stored, err));
    if (!stored) return TR_OK;
    tr_catalog_table table = {entry->key.namespace, entry->key.name};
    tr_status status = describe_table(self, arena, stored, &table, err);
    if (status == TR_OK) {
        entry->table = tr_catalog_table_clone(arena, &table);
        self->has_loaded_table = true;
        return TR_OK;
    }
    tr_error_add_prefix(err, "cannot use table '%s'", table.name);
    return err->status = TR_UNSUPPORTED; /* TR_BAD_SQL would mean that there is no such table. */
}

static tr_status get_entry(tr_catalog *base, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    hive_catalog *self = (hive_catalog *)base;
    entry->definition = nullptr;
    if (entry->key.kind == TR_TABLE_ENTRY) return load_table(self, arena, entry, err);
    tr_hive_value *stored;
    TR_TRY(tr_metastore_get_database(self->metastore, arena, entry->key.namespace.database, &stored, err));
    const char *comment = tr_hive_get_string(stored, TR_HIVE_DATABASE_COMMENT);
    tr_catalog_namespace database = {entry->key.namespace, *comment ? comment : nullptr,
                                     tr_hive_get_map(arena, stored, TR_HIVE_DATABASE_PARAMETERS)};
    if (stored) entry->namespace = tr_catalog_namespace_clone(arena, &database);
    return TR_OK;
}

static tr_status list_keys(tr_catalog *base, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                           tr_catalog_keys *keys, tr_error *err) {
    tr_metastore *metastore = ((hive_catalog *)base)->metastore;
    tr_names databases = {};
    if (kind == TR_TABLE_ENTRY && scope.database)
        TR_PUSH(arena, databases, scope.database);
    else
        TR_TRY(tr_metastore_list_databases(metastore, arena, &databases, err));
    for (int i = 0; i < databases.count; i++) {
        tr_namespace namespace = {scope.catalog, databases.items[i]};
        tr_names tables = {};
        if (kind == TR_NAMESPACE_ENTRY && tr_namespace_contains(scope, namespace))
            TR_PUSH(arena, *keys, (tr_catalog_key){kind, namespace});
        if (kind == TR_TABLE_ENTRY)
            TR_TRY(tr_metastore_list_tables(metastore, arena, namespace.database, &tables, err));
        for (int j = 0; j < tables.count; j++)
            TR_PUSH(arena, *keys, (tr_catalog_key){kind, namespace, tables.items[j]});
    }
    return TR_OK;
}

/* ---- Writing ---- */

static tr_status change_database(const hive_catalog *self, tr_arena *arena, tr_catalog_entry entry, tr_error *err) {
    const char *name = entry.key.namespace.database;
    if (!entry.namespace) return tr_metastore_drop_database(self->metastore, name, true, err);
    tr_options parameters = tr_options_copy(&entry.namespace->options, arena);
    const char *location = tr_options_get_string(&parameters, DATABASE_LOCATION_OPTION, nullptr);
    tr_options_remove(&parameters, DATABASE_LOCATION_OPTION);
    return tr_metastore_store_database(self->metastore, name, entry.namespace->comment, location, parameters, err);
}

static void build_flink_table(tr_arena *arena, const tr_catalog_table *table, tr_hive_value **stored) {
    bool is_view = tr_table_is_view(table);
    if (!*stored)
        *stored = tr_hive_make_table(arena, (tr_hive_name){table->namespace.database, table->name},
                                     is_view ? VIEW_TYPE : "MANAGED_TABLE", tr_hive_find_storage_format(DEFAULT_FORMAT),
                                     nullptr);
    tr_options parameters = tr_hive_get_map(arena, *stored, TR_HIVE_TABLE_PARAMETERS);
    tr_write_flink_properties(arena, table, &parameters);
    tr_hive_set_field(arena, *stored, TR_HIVE_TABLE_PARAMETERS, tr_hive_make_map(arena, parameters));
    if (!is_view) return;
    tr_hive_value *query = tr_hive_make_string(arena, tr_arena_copy_string(arena, tr_pos_get_text(table->query)));
    tr_hive_set_field(arena, *stored, TR_HIVE_TABLE_ORIGINAL_QUERY, query);
    tr_hive_set_field(arena, *stored, TR_HIVE_TABLE_EXPANDED_QUERY, query);
}

static bool has_secrets(tr_arena *arena, const tr_options *options) {
    for (int i = 0; i < options->count; i++)
        if (strcmp(tr_option_get_redacted(arena, &options->items[i]), options->items[i].value) != 0) return true;
    return false;
}

static tr_status store_table(const hive_catalog *self, tr_arena *arena, tr_hive_name name,
                             const tr_catalog_table *table, tr_error *err) {
    tr_hive_value *stored = nullptr;
    if (self->has_loaded_table) TR_TRY(tr_metastore_get_table(self->metastore, arena, name, &stored, err));
    bool exists = stored, is_stored = true;
    tr_options parameters = tr_hive_get_map(arena, stored, TR_HIVE_TABLE_PARAMETERS);
    bool was_hive_table = !tr_has_flink_properties(&parameters) && !tr_table_is_view(table);
    if (exists && (was_hive_table != is_hive_table(table) || (was_hive_table && !table->stored_id)))
        return tr_with_hint(
            err, tr_fail(err, TR_UNSUPPORTED, "replacing '%s' is not supported for a Hive table", name.table),
            "use INSERT OVERWRITE, or DROP TABLE first");
    tr_hive_value *database;
    TR_TRY(tr_metastore_get_database(self->metastore, arena, name.database, &database, err));
    if (!database)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "there is no database '%s'", name.database),
                            "create it with CREATE DATABASE");
    const char *format = tr_metastore_get_property(self->metastore, "hive.default.fileformat", DEFAULT_FORMAT);
    if (is_hive_table(table))
        TR_TRY(tr_build_hive_table(arena, table, format, &stored, err));
    else
        build_flink_table(arena, table, &stored);
    tr_status status = exists ? tr_metastore_alter_table(self->metastore, name, stored, nullptr, err)
                              : tr_metastore_create_table(self->metastore, stored, &is_stored, err);
    if (status != TR_OK && tr_metastore_get_exception(self->metastore) && has_secrets(arena, &table->options))
        return tr_with_hint(err, tr_fail(err, TR_IO, "the Hive metastore rejected table '%s'", name.table),
                            "its message may quote a secret option, so read it in the metastore's log");
    TR_TRY(status);
    return is_stored ? TR_OK : tr_fail(err, TR_IO, "another process has just created table '%s'", name.table);
}

static tr_status apply_changes(tr_catalog *base, tr_catalog_entries changes, tr_error *err) {
    const hive_catalog *self = (hive_catalog *)base;
    TR_SCOPED_ARENA(arena);
    const tr_catalog_entry *entries = changes.items;
    if (changes.count == 2 && entries[0].key.kind == TR_TABLE_ENTRY && !entries[0].table && entries[1].table)
        return tr_metastore_rename_table(self->metastore, get_name(entries[0].key), get_name(entries[1].key), nullptr,
                                         err);
    for (int i = 0; i < changes.count; i++) {
        if (entries[i].key.kind != TR_TABLE_ENTRY)
            TR_TRY(change_database(self, arena, entries[i], err));
        else if (entries[i].table)
            TR_TRY(store_table(self, arena, get_name(entries[i].key), entries[i].table, err));
        else
            TR_TRY(tr_metastore_drop_table(self->metastore, get_name(entries[i].key), true, err));
    }
    return TR_OK;
}

/* ---- The type ---- */

static tr_status check_options(const tr_catalog_namespace *definition, tr_pos pos, tr_error *err) {
    return tr_check_catalog_keys(
        definition, (const char *[]){TR_HIVE_CONF_DIR_OPTION, "hadoop-conf-dir", "hive-version", nullptr}, err);
}

static tr_status prepare_table(const tr_catalog_namespace *definition, tr_arena *arena, tr_catalog_table *table,
                               tr_error *err) {
    for (int i = 0; i < table->primary_key.count; i++)
        if (strchr(table->primary_key.items[i].text, ','))
            return tr_fail_at(err, TR_UNSUPPORTED, table->primary_key.items[i].pos,
                              "a Hive catalog cannot store a primary key column whose name has a comma");
    if (!is_hive_table(table)) return TR_OK;
    /* Writing its parameters back could undo a concurrent commit. */
    if (tr_options_find(&table->options, "metadata_location"))
        return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, table->pos, "'%s' is an Iceberg table", table->name),
                            "use it through a catalog with 'type' = 'iceberg' and 'catalog-type' = 'hive'");
    set_connector_options(definition, arena, table);
    return tr_build_hive_table(arena, table, DEFAULT_FORMAT, &(tr_hive_value *){}, err);
}

static void destroy_catalog(tr_catalog *base) { tr_arena_destroy(((hive_catalog *)base)->arena); }

static tr_status open_catalog(const tr_catalog_namespace *definition, const tr_options *settings, tr_catalog **catalog,
                              tr_error *err) {
    static const tr_catalog_ops ops = {
        .get_entry = get_entry, .list_keys = list_keys, .apply_changes = apply_changes, .destroy = destroy_catalog};
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    hive_catalog *self = TR_NEW(arena, hive_catalog);
    *self = (hive_catalog){{&ops}, arena, definition};
    *catalog = &self->base;
    tr_options options = tr_options_copy(&definition->options, arena);
    tr_status status = tr_options_expand(&options, arena, err);
    if (status == TR_OK)
        status = tr_metastore_create(arena, nullptr, tr_options_get_string(&options, TR_HIVE_CONF_DIR_OPTION, nullptr),
                                     settings, &self->metastore, err);
    if (status != TR_OK) tr_arena_destroy(arena);
    return status;
}

const tr_catalog_type tr_hive_catalog_type = {"hive", check_options, prepare_table, open_catalog};
