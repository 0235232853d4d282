#include "sql/statement/materialized_storage.h"

#include "catalog/materialized.h"
#include "config/environment.h"

#define MAX_AGE_PROPERTY "history.expire.max-snapshot-age-ms"

static const tr_option history_properties[] = {
    {"write.metadata.delete-after-commit.enabled", "true"},
    {"write.metadata.previous-versions-max", "16"},
    {"history.expire.min-snapshots-to-keep", "16"},
    {MAX_AGE_PROPERTY, "300000"},
};

/* A lookup by key decodes the key column of one row group, and the dictionary and one page of each other column. */
static const tr_option keyed_properties[] = {
    {"write.parquet.row-group-size-bytes", "524288"},
    {"write.parquet.dict-size-bytes", "32768"},
    {"write.parquet.page-row-limit", "4096"},
};

static void set_options(tr_arena *arena, tr_options *options, const tr_option *added, size_t count) {
    for (size_t i = 0; i < count; i++) tr_options_set(options, arena, added[i]);
}

void tr_bound_table_history(tr_arena *arena, tr_options *properties) {
    for (size_t i = 0; i < TR_COUNT(history_properties); i++)
        if (!tr_options_find(properties, history_properties[i].key))
            tr_options_set(properties, arena, history_properties[i]);
}

static tr_options make_properties(tr_arena *arena, const tr_catalog_table *table, tr_catalog_columns columns) {
    tr_options properties = {};
    /* A reader of version 3 loads a file's deleted rows as one bitmap. */
    tr_options_set(&properties, arena, (tr_option){"format-version", "3"});
    tr_bound_table_history(arena, &properties);
    tr_options_set(
        &properties, arena,
        (tr_option){TR_SPARSE_HISTORY_PROPERTY, tr_options_find(&table->options, MAX_AGE_PROPERTY) ? "false" : "true"});
    tr_ints derived_key = tr_get_derived_key(arena, &table->options);
    for (int i = 0; i < columns.count; i++) {
        if (columns.items[i].type->nullable && tr_ints_find(derived_key, i) < 0) continue;
        set_options(arena, &properties, keyed_properties, TR_COUNT(keyed_properties));
        const char *key = tr_arena_printf(arena, "write.parquet.bloom-filter-enabled.column.%s", columns.items[i].name);
        tr_options_set(&properties, arena, (tr_option){key, "true"});
    }
    tr_options declared = tr_options_without_prefix(arena, &table->options, TR_MATERIALIZED_PREFIX);
    for (int i = 0; i < declared.count; i++)
        if (!tr_option_is_secret(declared.items[i].key)) tr_options_set(&properties, arena, declared.items[i]);
    tr_options_remove(&properties, "connector");
    return properties;
}

/* Only the columns of the primary key are required, since Iceberg cannot add a required column later. */
static tr_catalog_table *make_definition(tr_arena *arena, const tr_catalog_table *table) {
    tr_catalog_table *storage = TR_NEW(arena, tr_catalog_table);
    *storage = (tr_catalog_table){table->namespace,
                                  table->name,
                                  table->pos,
                                  .comment = table->comment,
                                  .primary_key = table->primary_key,
                                  .partition_columns = table->partition_columns};
    for (int i = 0; i < table->columns.count; i++) {
        tr_catalog_column column = table->columns.items[i];
        if (column.kind != TR_PHYSICAL_COLUMN) continue;
        bool is_key = false;
        for (int j = 0; j < table->primary_key.count; j++)
            is_key |= strcmp(table->primary_key.items[j].text, column.name) == 0;
        column.type = tr_type_with_nullability(arena, tr_substitute_intervals(arena, column.type), !is_key);
        TR_PUSH(arena, storage->columns, column);
    }
    if (tr_options_find(&table->options, TR_MULTISET_OPTION)) {
        TR_PUSH(arena, storage->columns,
                (tr_catalog_column){TR_ROW_ORDINAL_COLUMN, .type = tr_type_from_kind(TR_BIGINT)});
        TR_PUSH(arena, storage->columns,
                (tr_catalog_column){TR_ROW_HASH_COLUMN, .type = tr_type_from_kind(TR_VARBINARY)});
    }
    storage->options = make_properties(arena, table, storage->columns);
    return storage;
}

static tr_status find_storage_catalog(const tr_catalog_transaction *catalog, const tr_catalog_table *table,
                                      const tr_catalog_namespace **definition, tr_error *err) {
    TR_TRY(tr_transaction_find_storage(catalog, tr_make_table_entry(table).key, definition, err));
    if (!*definition && catalog->external->dry_run && strcmp(table->namespace.catalog, TR_DEFAULT_CATALOG) == 0)
        *definition = tr_make_warehouse_definition(catalog->arena, ".");
    if (*definition && strcmp(tr_options_get_string(&(*definition)->options, "type", ""), "iceberg") == 0) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_UNSUPPORTED, table->pos,
                                   "catalog '%s' cannot store the materialized table '%s'", table->namespace.catalog,
                                   table->name),
                        "use an Iceberg catalog, or " TR_DEFAULT_CATALOG " and names that are valid for directories");
}

tr_status tr_prepare_storage(const tr_catalog_transaction *catalog, tr_catalog_table *table, tr_error *err) {
    const tr_catalog_namespace *definition;
    const tr_catalog_type *type;
    tr_catalog_table *storage = make_definition(catalog->arena, table);
    TR_TRY(tr_options_get_int(&storage->options, "format-version", 2, 3, &(int64_t){}, err));
    TR_TRY(find_storage_catalog(catalog, table, &definition, err));
    TR_TRY(tr_external_find_type(catalog->external, definition, &type, err));
    TR_TRY(type->prepare_table(definition, catalog->arena, storage, err));
    table->connector_options = storage->connector_options;
    return TR_OK;
}

static tr_status load_storage(const tr_catalog_transaction *catalog, const tr_catalog_table *table,
                              const tr_catalog_namespace **definition, tr_catalog_entry *entry, tr_error *err) {
    *entry = (tr_catalog_entry){tr_make_table_entry(table).key};
    TR_TRY(find_storage_catalog(catalog, table, definition, err));
    return tr_external_get_entry(catalog->external, *definition, entry, err);
}

tr_status tr_update_storage(const tr_catalog_transaction *catalog, const tr_catalog_table *table, tr_error *err) {
    tr_arena *arena = catalog->arena;
    const tr_catalog_namespace *definition;
    tr_catalog_entry entry;
    TR_TRY(load_storage(catalog, table, &definition, &entry, err));
    tr_catalog_table *expected = make_definition(arena, table);
    TR_TRY(tr_options_expand(&expected->options, arena, err));
    if (entry.table) {
        tr_catalog_table *altered = tr_catalog_table_clone(arena, entry.table);
        altered->comment = expected->comment;
        set_options(arena, &altered->options, expected->options.items, (size_t)expected->options.count);
        for (int i = 0; i < expected->columns.count; i++)
            if (tr_table_get_column_index(altered, expected->columns.items[i].name) < 0)
                TR_PUSH(arena, altered->columns, expected->columns.items[i]);
        expected = altered;
    }
    entry.table = expected;
    return tr_external_apply_changes(catalog->external, definition, (tr_catalog_entries){&entry, 1}, err);
}

tr_status tr_drop_storage(const tr_catalog_transaction *catalog, const tr_catalog_table *table, tr_error *err) {
    const tr_catalog_namespace *definition;
    tr_catalog_entry entry = {tr_make_table_entry(table).key};
    TR_TRY(find_storage_catalog(catalog, table, &definition, err));
    /* An interrupted removal of a directory may have left any subset of its files. */
    if (definition != catalog->external->warehouse) {
        TR_TRY(load_storage(catalog, table, &definition, &entry, err));
        if (!entry.table) return TR_OK;
    }
    entry.table = nullptr;
    return tr_external_apply_changes(catalog->external, definition, (tr_catalog_entries){&entry, 1}, err);
}
