#include "catalog/transaction.h"

#include <assert.h>
#include <limits.h>

#include "catalog/routine.h"

tr_status tr_transaction_find_external(const tr_catalog_transaction *self, const char *catalog_name,
                                       const tr_catalog_namespace **definition, tr_error *err) {
    *definition = nullptr;
    if (!self->external || !catalog_name) return TR_OK;
    TR_TRY(tr_transaction_get_namespace(self, (tr_namespace){catalog_name}, definition, err));
    if (*definition && !tr_catalog_is_external(*definition)) *definition = nullptr;
    return TR_OK;
}

static bool is_directory_name(const char *name) {
    return !name || (!strchr(name, '/') && name[strspn(name, ".")] && strlen(name) <= NAME_MAX);
}

/* `key` may be a scope, in which any part is nullptr. */
static bool may_be_in_warehouse(const tr_catalog_transaction *self, tr_catalog_key key) {
    return self->external && self->external->warehouse && key.kind == TR_TABLE_ENTRY &&
           tr_namespace_contains((tr_namespace){key.namespace.catalog}, TR_DEFAULT_NAMESPACE) &&
           is_directory_name(key.namespace.database) && is_directory_name(key.name);
}

/* A catalog's own entry has no database. */
tr_status tr_transaction_find_storage(const tr_catalog_transaction *self, tr_catalog_key key,
                                      const tr_catalog_namespace **definition, tr_error *err) {
    const bool may_be_external = key.kind <= TR_TABLE_ENTRY && key.namespace.database;
    TR_TRY(tr_transaction_find_external(self, may_be_external ? key.namespace.catalog : nullptr, definition, err));
    if (!*definition && may_be_in_warehouse(self, key)) *definition = self->external->warehouse;
    return TR_OK;
}

tr_status tr_transaction_locate_storage(const tr_catalog_transaction *self, const tr_catalog_table **table,
                                        tr_error *err) {
    tr_catalog_entry stored = {tr_make_table_entry(*table).key};
    const tr_catalog_namespace *storage;
    TR_TRY(tr_transaction_find_storage(self, stored.key, &storage, err));
    if (!storage) return TR_OK;
    TR_TRY(tr_external_get_entry(self->external, storage, &stored, err));
    tr_catalog_table missing = {(*table)->namespace, (*table)->name, .stored_id = ""};
    if (!stored.table) { /* It is being created or dropped. */
        const tr_catalog_type *type;
        TR_TRY(tr_external_find_type(self->external, storage, &type, err));
        TR_TRY(type->prepare_table(storage, self->arena, &missing, err));
    }
    tr_catalog_table *located = tr_arena_copy(self->arena, *table, sizeof **table);
    located->connector_options = (stored.table ? stored.table : &missing)->connector_options;
    *table = located;
    return TR_OK;
}

static bool is_materialized(tr_catalog_entry entry) {
    return entry.key.kind == TR_TABLE_ENTRY && entry.table && tr_table_is_materialized(entry.table);
}

static tr_status get_entry(const tr_catalog_transaction *self, bool is_temporary, tr_catalog_entry *entry,
                           tr_error *err) {
    const tr_catalog_layer *layer = is_temporary ? &self->temporary : &self->permanent;
    for (int i = layer->changes.count - 1; i >= 0; i--) {
        if (!tr_catalog_keys_equal(layer->changes.items[i].key, entry->key)) continue;
        *entry = layer->changes.items[i];
        return TR_OK;
    }
    const tr_catalog_namespace *external = nullptr;
    if (!is_temporary) TR_TRY(tr_transaction_find_storage(self, entry->key, &external, err));
    if (layer->catalog) TR_TRY(layer->catalog->ops->get_entry(layer->catalog, self->arena, entry, err));
    if (is_materialized(*entry)) return tr_transaction_locate_storage(self, &entry->table, err);
    return external && !entry->definition ? tr_external_get_entry(self->external, external, entry, err) : TR_OK;
}

tr_status tr_transaction_get_namespace(const tr_catalog_transaction *self, tr_namespace namespace,
                                       const tr_catalog_namespace **definition, tr_error *err) {
    tr_catalog_entry entry = {{TR_NAMESPACE_ENTRY, namespace}};
    tr_status status = get_entry(self, false, &entry, err);
    *definition = entry.namespace;
    return status;
}

tr_status tr_transaction_get_table(const tr_catalog_transaction *self, tr_namespace namespace, const char *name,
                                   bool is_temporary, const tr_catalog_table **table, tr_error *err) {
    tr_catalog_entry entry = {{TR_TABLE_ENTRY, namespace, name}};
    tr_status status = get_entry(self, is_temporary, &entry, err);
    *table = entry.table;
    return status;
}

tr_status tr_transaction_find_table(const tr_catalog_transaction *self, tr_namespace namespace, const char *name,
                                    const tr_catalog_table **table, tr_error *err) {
    TR_TRY(tr_transaction_get_table(self, namespace, name, true, table, err));
    return *table ? TR_OK : tr_transaction_get_table(self, namespace, name, false, table, err);
}

const tr_catalog_aggregate *tr_transaction_get_aggregate(const tr_catalog_transaction *self, const char *name,
                                                         bool is_temporary) {
    tr_catalog_entry entry = {{TR_AGGREGATE_ENTRY, .name = name}};
    tr_error err;
    tr_status status = get_entry(self, is_temporary, &entry, &err);
    assert(status == TR_OK);
    return entry.aggregate;
}

const tr_catalog_aggregate *tr_transaction_find_aggregate(const tr_catalog_transaction *self, const char *name) {
    const tr_catalog_aggregate *temporary = tr_transaction_get_aggregate(self, name, true);
    return temporary ? temporary : tr_transaction_get_aggregate(self, name, false);
}

const tr_catalog_routine *tr_transaction_get_routine(const tr_catalog_transaction *self, tr_catalog_key key,
                                                     bool is_temporary) {
    tr_catalog_entry entry = {key};
    tr_error err;
    tr_status status = get_entry(self, is_temporary, &entry, &err);
    assert(status == TR_OK);
    return entry.routine;
}

tr_status tr_transaction_list_keys(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace scope,
                                   tr_catalog_keys *keys, tr_error *err) {
    tr_catalog *permanent = self->permanent.catalog, *catalogs[] = {permanent, self->temporary.catalog};
    *keys = (tr_catalog_keys){};
    for (size_t i = 0; i < TR_COUNT(catalogs); i++)
        if (catalogs[i]) TR_TRY(catalogs[i]->ops->list_keys(catalogs[i], self->arena, kind, scope, keys, err));
    const tr_catalog_namespace *external;
    TR_TRY(tr_transaction_find_external(self, kind <= TR_TABLE_ENTRY ? scope.catalog : nullptr, &external, err));
    if (!external && may_be_in_warehouse(self, (tr_catalog_key){kind, scope})) external = self->external->warehouse;
    if (!external) return TR_OK;
    tr_catalog_keys stored = {};
    scope.catalog = external->namespace.catalog;
    TR_TRY(tr_external_list_keys(self->external, external, kind, scope, &stored, err));
    for (int i = 0; i < stored.count; i++) {
        tr_catalog_entry own = {stored.items[i]};
        if (permanent) TR_TRY(permanent->ops->get_entry(permanent, self->arena, &own, err));
        if (!own.definition) TR_PUSH(self->arena, *keys, own.key);
    }
    return TR_OK;
}

void tr_transaction_put(tr_catalog_transaction *self, tr_catalog_entry entry, bool is_temporary) {
    tr_catalog_layer *layer = is_temporary ? &self->temporary : &self->permanent;
    TR_PUSH(self->arena, layer->changes, entry);
}

void tr_transaction_remove(tr_catalog_transaction *self, tr_catalog_key key, bool is_temporary) {
    tr_transaction_put(self, (tr_catalog_entry){key}, is_temporary);
}

static tr_status commit_layer(tr_catalog_layer *layer, tr_error *err) {
    if (layer->changes.count == 0) return TR_OK;
    TR_TRY(layer->catalog->ops->apply_changes(layer->catalog, layer->changes, err));
    layer->changes.count = 0;
    return TR_OK;
}

/* Sets `*storage` to nullptr if `change` is for the session's own catalog. */
static tr_status route_change(const tr_catalog_transaction *self, tr_catalog_entry change,
                              const tr_catalog_namespace **storage, tr_error *err) {
    TR_TRY(tr_transaction_find_storage(self, change.key, storage, err));
    if (!*storage || self->external->dry_run || change.key.kind != TR_TABLE_ENTRY) return TR_OK;
    tr_catalog_entry own = {change.key};
    if (!change.table) TR_TRY(self->permanent.catalog->ops->get_entry(self->permanent.catalog, self->arena, &own, err));
    bool has_own_connector =
        *storage == self->external->warehouse && change.table && !change.table->connector_options.count;
    if (own.table || has_own_connector || is_materialized(change)) *storage = nullptr;
    return TR_OK;
}

tr_status tr_transaction_commit(tr_catalog_transaction *self, tr_error *err) {
    tr_catalog_entries own_changes = {}, external_changes = {};
    const tr_catalog_namespace *external = nullptr;
    for (int i = 0; i < self->permanent.changes.count; i++) {
        tr_catalog_entry change = self->permanent.changes.items[i];
        const tr_catalog_namespace *storage;
        TR_TRY(route_change(self, change, &storage, err));
        if (storage) external = storage;
        if (storage) TR_PUSH(self->arena, external_changes, change);
        if (!storage || self->external->dry_run) TR_PUSH(self->arena, own_changes, change);
    }
    if (external) TR_TRY(tr_external_apply_changes(self->external, external, external_changes, err));
    self->permanent.changes = own_changes;
    TR_TRY(commit_layer(&self->permanent, err));
    return commit_layer(&self->temporary, err);
}
