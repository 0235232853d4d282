/* routine.h: the definition of a function or a model. It is stored as SQL text, which is parsed at each use. A routine
 * is always in a catalog of the session itself, even if its namespace belongs to an external catalog. */
#pragma once

#include "catalog/transaction.h"

typedef struct tr_catalog_routine {
    tr_catalog_key key; /* A function's name is in lower case, and a system function's namespace is empty. */
    bool is_temporary;
    tr_pos body; /* The text after the name in its CREATE statement. */
} tr_catalog_routine;

static inline tr_catalog_entry tr_make_routine_entry(const tr_catalog_routine *routine) {
    return (tr_catalog_entry){routine->key, .routine = routine};
}

/* A deep copy, which also pins in `arena` the script of `body`. */
tr_catalog_routine *tr_catalog_routine_clone(tr_arena *arena, const tr_catalog_routine *routine);
/* "function" or "model". */
const char *tr_routine_get_kind_name(tr_catalog_entry_kind kind);

/* The key that `path` denotes. `base` supplies the omitted parts; it is empty for a system function. */
tr_status tr_make_routine_key(tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace base, tr_identifiers path,
                              tr_catalog_key *key, tr_error *err);

/* Each returns nullptr if there is no such routine. */
const tr_catalog_routine *tr_transaction_get_routine(const tr_catalog_transaction *self, tr_catalog_key key,
                                                     bool is_temporary);
/* The routine that `path` names in a query: a system function before one in `base`, and a temporary one before a
 * permanent one. */
const tr_catalog_routine *tr_transaction_find_routine(const tr_catalog_transaction *self, tr_catalog_entry_kind kind,
                                                      tr_namespace base, tr_identifiers path);

/* Like tr_transaction_find_routine, but fails with a suggestion. */
tr_status tr_resolve_routine(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace base,
                             tr_identifiers path, const tr_catalog_routine **routine, tr_error *err);
/* Appends the names of the routines in `database`, and of the system functions. */
tr_status tr_list_routine_names(const tr_catalog_transaction *self, tr_catalog_entry_kind kind, tr_namespace database,
                                tr_names *names, tr_error *err);
