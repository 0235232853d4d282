/* external.h: catalogs whose databases and tables are stored in another system. The session stores only the CREATE
 * CATALOG definition. A statement connects when it first needs an entry, and disconnects when its arena is destroyed.
 */
#pragma once

#include "base/notices.h"
#include "catalog/catalog.h"

#define TR_IN_MEMORY_CATALOG_TYPE "generic_in_memory"

/* A value of the option 'type'. Only the operations of the opened catalog may contact a server. They return TR_IO if it
 * is unreachable. */
typedef struct {
    const char *name;
    tr_status (*check_options)(const tr_catalog_namespace *definition, tr_pos pos, tr_error *err);
    /* Rejects a table or a view that the catalog cannot store, and sets the table's `connector_options`. */
    tr_status (*prepare_table)(const tr_catalog_namespace *definition, tr_arena *arena, tr_catalog_table *table,
                               tr_error *err);
    /* `definition` and `settings` outlive the catalog. It has no aggregates and no entry for itself, and is listed only
     * within its own name. Its `apply_changes` need not be atomic. */
    tr_status (*open)(const tr_catalog_namespace *definition, const tr_options *settings, tr_catalog **catalog,
                      tr_error *err);
} tr_catalog_type;

/* The state of a check, which never writes to an external catalog. Entries that the check has put are in the session's
 * own catalog. */
typedef struct {
    tr_arena *arena;
    tr_catalog_keys removed_keys;
    tr_names unreachable_catalogs; /* These act as if they had every database, and no table. */
} tr_dry_run;

typedef struct {
    const char *name;
    tr_catalog *catalog;
} tr_opened_catalog;

/* The external catalogs of one statement. */
typedef struct {
    tr_arena *arena;
    const tr_catalog_type *const *types; /* Ends with nullptr. */
    const tr_options *settings;
    tr_notices *notices;
    tr_dry_run *dry_run; /* nullptr outside a check. */
    /* nullptr outside a server. It stores those tables of the default catalog that have no connector. */
    const tr_catalog_namespace *warehouse;
    TR_LIST(tr_opened_catalog) opened;
} tr_external_catalogs;

/* An Iceberg catalog in `directory`, with the name of the default catalog. */
const tr_catalog_namespace *tr_make_warehouse_definition(tr_arena *arena, const char *directory);

bool tr_catalog_is_external(const tr_catalog_namespace *definition);
tr_status tr_external_find_type(const tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                const tr_catalog_type **type, tr_error *err);
bool tr_external_is_unreachable(const tr_external_catalogs *self, const char *catalog_name);

/* As the operations of tr_catalog_ops, on the catalog that `definition` describes. */
tr_status tr_external_get_entry(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                tr_catalog_entry *entry, tr_error *err);
tr_status tr_external_list_keys(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                tr_catalog_entry_kind kind, tr_namespace scope, tr_catalog_keys *keys, tr_error *err);
/* In a check, only records the removals. */
tr_status tr_external_apply_changes(tr_external_catalogs *self, const tr_catalog_namespace *definition,
                                    tr_catalog_entries changes, tr_error *err);
