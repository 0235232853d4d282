/* catalog.h: the interface of a store of definitions. A definition is fetched by name when a statement uses it, so an
 * implementation need not load the others. One thread at a time calls a catalog. */
#pragma once

#include "catalog/definition.h"

typedef enum {
    TR_NAMESPACE_ENTRY,
    TR_TABLE_ENTRY,
    /* An external catalog has none of the following kinds. */
    TR_AGGREGATE_ENTRY,
    TR_FUNCTION_ENTRY,
    TR_MODEL_ENTRY,
    TR_ENTRY_KIND_COUNT,
} tr_catalog_entry_kind;

typedef struct {
    tr_catalog_entry_kind kind;
    tr_namespace namespace; /* The namespace itself, or that of the table. Empty for an aggregate. */
    const char *name;       /* nullptr for a namespace. */
} tr_catalog_key;
typedef TR_LIST(tr_catalog_key) tr_catalog_keys;

typedef struct {
    tr_catalog_key key;
    union {                     /* `key.kind` selects the member. */
        const void *definition; /* nullptr if the entry does not exist. */
        const tr_catalog_namespace *namespace;
        const tr_catalog_table *table;
        const tr_catalog_aggregate *aggregate;
        const struct tr_catalog_routine *routine; /* A function or a model. */
    };
} tr_catalog_entry;
typedef TR_LIST(tr_catalog_entry) tr_catalog_entries;

typedef struct tr_catalog tr_catalog;

typedef struct {
    /* Sets `entry->definition` for `entry->key`. The definition stays valid until `arena` is destroyed, even if the
     * entry is dropped or the catalog is destroyed first. */
    tr_status (*get_entry)(tr_catalog *self, tr_arena *arena, tr_catalog_entry *entry, tr_error *err);
    /* Appends the keys of this kind within `scope` (see tr_namespace_contains), each catalog before its databases. */
    tr_status (*list_keys)(tr_catalog *self, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                           tr_catalog_keys *keys, tr_error *err);
    /* Applies all `changes` in order, or none. An entry with a definition is copied, and replaces any with its key.
     * One without is removed, a namespace together with its contents. */
    tr_status (*apply_changes)(tr_catalog *self, tr_catalog_entries changes, tr_error *err);
    /* Optional. Called before each statement, to make the changes of other processes visible. */
    tr_status (*refresh)(tr_catalog *self, tr_error *err);
    /* Optional, as a pair. They exclude other writers from a refresh until the end of apply_changes. */
    tr_status (*lock)(tr_catalog *self, tr_error *err);
    void (*unlock)(tr_catalog *self);
    void (*destroy)(tr_catalog *self);
} tr_catalog_ops;

struct tr_catalog {
    const tr_catalog_ops *ops;
};

bool tr_catalog_keys_equal(tr_catalog_key a, tr_catalog_key b);
tr_catalog_entry tr_make_namespace_entry(const tr_catalog_namespace *definition);
tr_catalog_entry tr_make_table_entry(const tr_catalog_table *table);
tr_catalog_entry tr_make_aggregate_entry(const tr_catalog_aggregate *aggregate);

/* Puts the default catalog and its database. */
tr_status tr_catalog_add_defaults(tr_catalog *catalog, tr_error *err);
/* Puts every entry of `source` into `target`. */
tr_status tr_catalog_copy_entries(tr_catalog *source, tr_catalog *target, tr_error *err);

tr_status tr_catalog_refresh(tr_catalog *catalog, tr_error *err);
tr_status tr_catalog_lock(tr_catalog *catalog, tr_error *err);
void tr_catalog_unlock(tr_catalog *catalog);
void tr_catalog_destroy(tr_catalog *catalog); /* Accepts nullptr. */
