#include "catalog/external.h"

const tr_catalog_namespace *tr_make_warehouse_definition(tr_arena *arena, const char *directory) {
    tr_option options[] = {{"type", "iceberg"}, {"catalog-type", "hadoop"}, {"warehouse", directory}};
    return tr_catalog_namespace_clone(
        arena, &(tr_catalog_namespace){{TR_DEFAULT_CATALOG}, .options = {options, TR_COUNT(options)}});
}

bool tr_catalog_is_external(const tr_catalog_namespace *definition) {
    return strcmp(tr_options_get_string(&definition->options, "type", TR_IN_MEMORY_CATALOG_TYPE),
                  TR_IN_MEMORY_CATALOG_TYPE) != 0;
}

tr_status tr_external_find_type(const tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                const tr_catalog_type **type, tr_error *err) {
    const tr_option *option = tr_options_find(&definition->options, "type");
    const char *names = "'" TR_IN_MEMORY_CATALOG_TYPE "'";
    for (const tr_catalog_type *const *candidate = self->types; *candidate; candidate++) {
        *type = *candidate;
        if (strcmp((*type)->name, option->value) == 0) return TR_OK;
        names = tr_arena_printf(self->arena, "%s, '%s'", names, (*type)->name);
    }
    return tr_with_hint(
        err, tr_fail_at(err, TR_UNSUPPORTED, option->pos, "catalogs of type '%s' are not supported", option->value),
        "the types are %s; with the first, define the tables with CREATE TABLE, and keep them with --catalog FILE",
        names);
}

bool tr_external_is_unreachable(const tr_external_catalogs *self, const char *catalog_name) {
    return self && self->dry_run && tr_names_find(self->dry_run->unreachable_catalogs, catalog_name) >= 0;
}

static void destroy_catalog(void *catalog) { tr_catalog_destroy(catalog); }

static tr_status open_catalog(tr_external_catalogs *self, const tr_catalog_namespace *definition, tr_catalog **catalog,
                              tr_error *err) {
    for (int i = 0; i < self->opened.count; i++) {
        *catalog = self->opened.items[i].catalog;
        if (strcmp(self->opened.items[i].name, definition->namespace.catalog) == 0) return TR_OK;
    }
    const tr_catalog_type *type;
    TR_TRY(tr_external_find_type(self, definition, &type, err));
    TR_TRY(type->open(definition, self->settings, catalog, err));
    tr_arena_on_destroy(self->arena, destroy_catalog, *catalog);
    TR_PUSH(self->arena, self->opened, (tr_opened_catalog){definition->namespace.catalog, *catalog});
    return TR_OK;
}

/* A script is often checked on a machine without access to its catalogs, so in a check TR_IO is only a notice. */
static tr_status handle_result(const tr_external_catalogs *self, const char *name, tr_status status, tr_error *err) {
    if (status == TR_OK) return TR_OK;
    if (status != TR_IO || !self->dry_run) {
        tr_error_add_prefix(err, "catalog '%s'", name);
        return status;
    }
    tr_notice(self->notices, "could not connect to catalog '%s', so statements on its tables are not checked: %s", name,
              err->message);
    tr_arena *arena = self->dry_run->arena;
    TR_PUSH(arena, self->dry_run->unreachable_catalogs, tr_arena_printf(arena, "%s", name));
    return TR_OK;
}

static bool is_removed(const tr_external_catalogs *self, tr_catalog_key key) {
    for (int i = 0; self->dry_run && i < self->dry_run->removed_keys.count; i++) {
        tr_catalog_key removed = self->dry_run->removed_keys.items[i];
        if (removed.kind == TR_NAMESPACE_ENTRY ? tr_namespace_contains(removed.namespace, key.namespace)
                                               : tr_catalog_keys_equal(removed, key))
            return true;
    }
    return false;
}

tr_status tr_external_get_entry(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                tr_catalog_entry *entry, tr_error *err) {
    const char *name = definition->namespace.catalog;
    entry->definition = nullptr;
    if (is_removed(self, entry->key)) return TR_OK;
    if (!tr_external_is_unreachable(self, name)) {
        tr_catalog *catalog;
        tr_status status = open_catalog(self, definition, &catalog, err);
        if (status == TR_OK) status = catalog->ops->get_entry(catalog, self->arena, entry, err);
        TR_TRY(handle_result(self, name, status, err));
    }
    if (entry->key.kind == TR_NAMESPACE_ENTRY && tr_external_is_unreachable(self, name))
        entry->namespace = tr_catalog_namespace_clone(self->arena, &(tr_catalog_namespace){entry->key.namespace});
    return TR_OK;
}

tr_status tr_external_list_keys(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                tr_catalog_entry_kind kind, tr_namespace scope, tr_catalog_keys *keys, tr_error *err) {
    if (tr_external_is_unreachable(self, scope.catalog)) return TR_OK;
    tr_catalog *catalog;
    tr_catalog_keys listed = {};
    tr_status status = open_catalog(self, definition, &catalog, err);
    if (status == TR_OK) status = catalog->ops->list_keys(catalog, self->arena, kind, scope, &listed, err);
    for (int i = 0; i < listed.count; i++)
        if (!is_removed(self, listed.items[i])) TR_PUSH(self->arena, *keys, listed.items[i]);
    return handle_result(self, scope.catalog, status, err);
}

static void record_removal(tr_dry_run *dry_run, tr_catalog_key key) {
    key.namespace = tr_namespace_copy(dry_run->arena, key.namespace);
    if (key.name) key.name = tr_arena_printf(dry_run->arena, "%s", key.name);
    TR_PUSH(dry_run->arena, dry_run->removed_keys, key);
}

tr_status tr_external_apply_changes(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                    tr_catalog_entries changes, tr_error *err) {
    if (self->dry_run) {
        for (int i = 0; i < changes.count; i++)
            if (!changes.items[i].definition) record_removal(self->dry_run, changes.items[i].key);
        return TR_OK;
    }
    tr_catalog *catalog;
    tr_status status = open_catalog(self, definition, &catalog, err);
    if (status == TR_OK) status = catalog->ops->apply_changes(catalog, changes, err);
    return handle_result(self, definition->namespace.catalog, status, err);
}
