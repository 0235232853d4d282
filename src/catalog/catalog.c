#include "catalog/catalog.h"

#include <strings.h>

#include "base/cleanup.h"
#include "catalog/external.h"

bool tr_catalog_keys_equal(tr_catalog_key a, tr_catalog_key b) {
    if (a.kind != b.kind) return false;
    if (a.kind == TR_AGGREGATE_ENTRY) return strcasecmp(a.name, b.name) == 0;
    return (a.kind == TR_NAMESPACE_ENTRY || strcmp(a.name, b.name) == 0) &&
           tr_namespace_equal(a.namespace, b.namespace);
}

tr_catalog_entry tr_make_namespace_entry(const tr_catalog_namespace *definition) {
    return (tr_catalog_entry){{TR_NAMESPACE_ENTRY, definition->namespace}, .namespace = definition};
}

tr_catalog_entry tr_make_table_entry(const tr_catalog_table *table) {
    return (tr_catalog_entry){{TR_TABLE_ENTRY, table->namespace, table->name}, .table = table};
}

tr_catalog_entry tr_make_aggregate_entry(const tr_catalog_aggregate *aggregate) {
    return (tr_catalog_entry){{TR_AGGREGATE_ENTRY, .name = aggregate->name.text}, .aggregate = aggregate};
}

tr_status tr_catalog_add_defaults(tr_catalog *catalog, tr_error *err) {
    tr_option options[] = {{"type", TR_IN_MEMORY_CATALOG_TYPE}, {"default-database", TR_DEFAULT_DATABASE}};
    tr_catalog_namespace default_catalog = {{TR_DEFAULT_CATALOG}, .options = {options, TR_COUNT(options)}};
    tr_catalog_namespace default_database = {TR_DEFAULT_NAMESPACE};
    tr_catalog_entry entries[] = {tr_make_namespace_entry(&default_catalog),
                                  tr_make_namespace_entry(&default_database)};
    return catalog->ops->apply_changes(catalog, (tr_catalog_entries){entries, TR_COUNT(entries)}, err);
}

tr_status tr_catalog_copy_entries(tr_catalog *source, tr_catalog *target, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_catalog_keys keys = {};
    for (tr_catalog_entry_kind kind = TR_NAMESPACE_ENTRY; kind < TR_ENTRY_KIND_COUNT; kind++)
        TR_TRY(source->ops->list_keys(source, arena, kind, (tr_namespace){}, &keys, err));
    tr_catalog_entries entries = {};
    for (int i = 0; i < keys.count; i++) {
        TR_PUSH(arena, entries, (tr_catalog_entry){keys.items[i]});
        TR_TRY(source->ops->get_entry(source, arena, &entries.items[i], err));
    }
    return target->ops->apply_changes(target, entries, err);
}

tr_status tr_catalog_refresh(tr_catalog *catalog, tr_error *err) {
    return catalog->ops->refresh ? catalog->ops->refresh(catalog, err) : TR_OK;
}

tr_status tr_catalog_lock(tr_catalog *catalog, tr_error *err) {
    return catalog->ops->lock ? catalog->ops->lock(catalog, err) : TR_OK;
}

void tr_catalog_unlock(tr_catalog *catalog) {
    if (catalog->ops->unlock) catalog->ops->unlock(catalog);
}

void tr_catalog_destroy(tr_catalog *catalog) {
    if (catalog) catalog->ops->destroy(catalog);
}
