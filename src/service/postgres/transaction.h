/* transaction.h: transaction blocks, which drivers open unasked. Each statement commits on its own, so a block only
 * scopes portals and READ ONLY, and counts its writes in order to refuse a ROLLBACK that cannot undo them. */
#pragma once

#include "base/memory.h"
#include "service/postgres/command.h"

typedef struct tr_pg_connection tr_pg_connection;

typedef struct {
    int64_t committed, failed; /* A failed INSERT may have written some rows. */
} tr_pg_write_counts;

typedef struct {
    char *name;
    tr_pg_write_counts write_counts; /* When it was created. */
} tr_pg_savepoint;

typedef struct {
    bool is_open, is_read_only;
    tr_pg_write_counts write_counts;
    TR_HEAP_LIST(tr_pg_savepoint) savepoints;
} tr_pg_transaction;

void tr_pg_clear_transaction(tr_pg_transaction *transaction);
bool tr_pg_is_read_only(tr_pg_connection *connection);
/* For TR_PG_COMMAND_BEGIN and the kinds after it. */
tr_status tr_pg_execute_transaction_command(tr_pg_connection *connection, const tr_pg_command *command, tr_error *err);
