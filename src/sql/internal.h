/* internal.h: the state of a SQL session, for the files of this directory. */
#pragma once

#include "catalog/transaction.h"
#include "sql/session.h"
#include "sql/settings.h"
#include "sql/statement/execute.h"

struct tr_sql_session {
    tr_arena *arena; /* Holds the extensions, the processes and `failed_names`. */
    tr_settings settings;
    tr_mode_override mode_override;
    tr_catalog *permanent, *temporary;
    const tr_catalog_namespace *warehouse; /* nullptr outside a server. */
    tr_namespace current;
    tr_arena *current_arena; /* Holds `current` after a USE. */
    uint64_t statement_count;
    bool is_checking;
    tr_names failed_names; /* See tr_catalog_transaction. */
    tr_dry_run dry_run;    /* Used if `is_checking`. */
    tr_extension_registry extensions;
    tr_function_handler *on_function;
    void *function_user;
};

/* Fills in `context`, and makes other processes' catalog changes visible. */
tr_status tr_sql_begin_execution(tr_sql_session *session, tr_arena *arena, tr_context *context, tr_execution *execution,
                                 tr_error *err);
/* The transaction is allocated in `arena`. */
tr_catalog_transaction *tr_sql_begin_transaction(tr_sql_session *session, tr_arena *arena);
/* Commits the catalog changes and the current namespace. */
tr_status tr_sql_commit(tr_sql_session *session, tr_catalog_transaction *transaction, tr_error *err);
