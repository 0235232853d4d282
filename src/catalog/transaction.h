/* transaction.h: one statement's view of a session's catalogs. It resolves names, and buffers the statement's changes
 * until they are committed, so a statement that fails or is only explained changes nothing. */
#pragma once

#include "catalog/external.h"

typedef struct {
    tr_catalog *catalog;        /* nullptr acts as an empty, read-only catalog. */
    tr_catalog_entries changes; /* Uncommitted. */
} tr_catalog_layer;

/* It needs no cleanup. A temporary object hides a permanent one of the same name. */
typedef struct {
    tr_arena *arena; /* The statement's. Fetched definitions stay valid until it is destroyed. */
    tr_namespace current;
    tr_catalog_layer permanent, temporary;
    /* During a check: the names whose CREATE failed. Resolving one is TR_CANCELLED, since that error was reported. */
    tr_names failed_names;
    tr_external_catalogs *external; /* May be nullptr. The permanent layer routes their databases and tables to them. */
} tr_catalog_transaction;

/* ---- Entries. A get sees the uncommitted changes, and sets its output to nullptr if there is no such entry. ---- */

tr_status tr_transaction_get_namespace(const tr_catalog_transaction *self, tr_namespace namespace,
                                       const tr_catalog_namespace **definition, tr_error *err);
tr_status tr_transaction_get_table(const tr_catalog_transaction *self, tr_namespace namespace, const char *name,
                                   bool is_temporary, const tr_catalog_table **table, tr_error *err);
/* The temporary table of that name, or else the permanent one. */
tr_status tr_transaction_find_table(const tr_catalog_transaction *self, tr_namespace namespace, const char *name,
                                    const tr_catalog_table **table, tr_error *err);
/* An aggregate has no namespace, so it is always in a catalog of the session itself, whose reads cannot fail. */
const tr_catalog_aggregate *tr_transaction_get_aggregate(const tr_catalog_transaction *self, const char *name,
                                                         bool is_temporary);
const tr_catalog_aggregate *tr_transaction_find_aggregate(const tr_catalog_transaction *self, const char *name);

/* Sets `*definition` to the catalog named `catalog_name` if that is an external one, and otherwise to nullptr. */
tr_status tr_transaction_find_external(const tr_catalog_transaction *self, const char *catalog_name,
                                       const tr_catalog_namespace **definition, tr_error *err);

/* Like tr_transaction_find_external, but for a table of the default catalog it finds the warehouse, if there is one. */
tr_status tr_transaction_find_storage(const tr_catalog_transaction *self, tr_catalog_key key,
                                      const tr_catalog_namespace **definition, tr_error *err);
/* Replaces the materialized `*table` with a copy that has the connector options of its storage. Every get does so. */
tr_status tr_transaction_locate_storage(const tr_catalog_transaction *self, const tr_catalog_table **table,
                                        tr_error *err);

/* The committed keys of both layers within `scope`. A name that is in both layers is listed twice. The contents of an
 * external catalog are listed only if `scope` names it. */
tr_status tr_transaction_list_keys(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace scope,
                                   tr_catalog_keys *keys, tr_error *err);

/* `entry` is not copied until the commit. */
void tr_transaction_put(tr_catalog_transaction *self, tr_catalog_entry entry, bool is_temporary);
void tr_transaction_remove(tr_catalog_transaction *self, tr_catalog_key key, bool is_temporary);
/* Atomic for a transaction that changes one layer and no external catalog. No statement changes two layers or two
 * external catalogs. A materialized table is always defined in the session's own catalog. The caller holds the
 * catalog's lock. */
tr_status tr_transaction_commit(tr_catalog_transaction *self, tr_error *err);

/* ---- Name resolution. An error has the position of the name, and suggests a similar name. ---- */

/* The namespace of a table's `path`, of one to three parts. `base` supplies the omitted parts. */
tr_status tr_qualify_table_path(tr_namespace base, tr_identifiers path, tr_namespace *namespace, tr_error *err);
/* The catalog or database that `path` denotes, whether or not it exists. */
tr_status tr_qualify_namespace_path(tr_namespace base, tr_identifiers path, bool is_catalog, tr_namespace *namespace,
                                    tr_error *err);

tr_status tr_resolve_table(const tr_catalog_transaction *self, tr_namespace base, tr_identifiers path,
                           const tr_catalog_table **table, tr_error *err);
tr_status tr_resolve_aggregate(const tr_catalog_transaction *self, tr_identifier name,
                               const tr_catalog_aggregate **aggregate, tr_error *err);
/* `definition` may be nullptr. */
tr_status tr_resolve_namespace(const tr_catalog_transaction *self, tr_namespace namespace, tr_pos pos,
                               const tr_catalog_namespace **definition, tr_error *err);
/* TR_CANCELLED if `name` is in `failed_names`, in any letter case. */
tr_status tr_check_function_not_failed(const tr_catalog_transaction *self, const char *name, tr_pos pos, tr_error *err);
