#include "service/postgres/transaction.h"

#include <inttypes.h>
#include <stdlib.h>

#include "service/postgres/diagnostics.h"
#include "service/postgres/portal.h"

static constexpr size_t MAX_SAVEPOINTS = 1000;

static void truncate_savepoints(tr_pg_transaction *transaction, size_t count) {
    while (transaction->savepoints.count > count)
        free(transaction->savepoints.items[--transaction->savepoints.count].name);
}

void tr_pg_clear_transaction(tr_pg_transaction *transaction) {
    truncate_savepoints(transaction, 0);
    free(transaction->savepoints.items);
    *transaction = (tr_pg_transaction){};
}

bool tr_pg_is_read_only(tr_pg_connection *connection) {
    if (connection->transaction.is_open) return connection->transaction.is_read_only;
    return strcmp(tr_pg_get_variable(connection, "default_transaction_read_only"), "on") == 0;
}

static tr_status apply_modes(tr_pg_connection *connection, const tr_pg_command *command, tr_error *err) {
    if (command->modes.needs_isolation)
        tr_pg_write_warning(connection, "the isolation level has no effect: each statement reads its own snapshot");
    if (!command->modes.is_read_only && !command->modes.is_read_write) return TR_OK;
    if (command->kind == TR_PG_COMMAND_SET_DEFAULT_TRANSACTION)
        return tr_pg_set_variable(connection, "default_transaction_read_only",
                                  command->modes.is_read_only ? "on" : "off", err);
    connection->transaction.is_read_only = command->modes.is_read_only;
    return TR_OK;
}

static tr_status check_rollback(tr_pg_connection *connection, tr_pg_write_counts before, tr_error *err) {
    const tr_pg_write_counts now = connection->transaction.write_counts;
    if (now.failed > before.failed)
        tr_pg_write_warning(connection, "ROLLBACK does not remove any rows that a failed statement has written");
    const int64_t count = now.committed - before.committed;
    if (count == 0) return TR_OK;
    return tr_with_hint(err,
                        tr_pg_fail(connection, TR_PG_FEATURE_NOT_SUPPORTED, err,
                                   "ROLLBACK cannot undo %" PRId64 " statement%s that ha%s already been committed",
                                   count, count == 1 ? "" : "s", count == 1 ? "s" : "ve"),
                        "Tailrace has no transactions: each statement takes effect when it ends");
}

static tr_status end_transaction(tr_pg_connection *connection, bool is_rollback, tr_error *err) {
    if (!connection->transaction.is_open) {
        tr_pg_write_warning(connection, "there is no transaction in progress");
        return TR_OK;
    }
    const tr_status status = is_rollback ? check_rollback(connection, (tr_pg_write_counts){}, err) : TR_OK;
    tr_pg_clear_transaction(&connection->transaction);
    tr_pg_close_portals(connection, false);
    return status;
}

static tr_status execute_savepoint_command(tr_pg_connection *connection, const tr_pg_command *command, tr_error *err) {
    tr_pg_transaction *transaction = &connection->transaction;
    if (!transaction->is_open)
        return tr_pg_fail(connection, TR_PG_NO_ACTIVE_TRANSACTION, err, "a savepoint needs a transaction block");
    size_t count = transaction->savepoints.count;
    if (command->kind == TR_PG_COMMAND_SAVEPOINT) {
        if (count == MAX_SAVEPOINTS)
            return tr_pg_fail(connection, TR_PG_LIMIT_EXCEEDED, err,
                              "a transaction block can have at most %zu savepoints", MAX_SAVEPOINTS);
        TR_APPEND(transaction->savepoints, (tr_pg_savepoint){tr_strdup(command->name), transaction->write_counts});
        return TR_OK;
    }
    while (count > 0 && strcmp(transaction->savepoints.items[count - 1].name, command->name) != 0) count--;
    if (count == 0)
        return tr_pg_fail(connection, TR_PG_INVALID_SAVEPOINT, err, "there is no savepoint '%.100s'", command->name);
    const bool is_release = command->kind == TR_PG_COMMAND_RELEASE;
    truncate_savepoints(transaction, count - is_release);
    return is_release ? TR_OK : check_rollback(connection, transaction->savepoints.items[count - 1].write_counts, err);
}

tr_status tr_pg_execute_transaction_command(tr_pg_connection *connection, const tr_pg_command *command, tr_error *err) {
    tr_pg_transaction *transaction = &connection->transaction;
    switch (command->kind) {
    case TR_PG_COMMAND_BEGIN:
        if (transaction->is_open)
            tr_pg_write_warning(connection, "there is already a transaction in progress");
        else
            *transaction = (tr_pg_transaction){true, tr_pg_is_read_only(connection)};
        return apply_modes(connection, command, err);
    case TR_PG_COMMAND_SET_TRANSACTION:
        if (!transaction->is_open) tr_pg_write_warning(connection, "SET TRANSACTION needs a transaction block");
        return apply_modes(connection, command, err);
    case TR_PG_COMMAND_SET_DEFAULT_TRANSACTION: return apply_modes(connection, command, err);
    case TR_PG_COMMAND_COMMIT:
    case TR_PG_COMMAND_ROLLBACK: return end_transaction(connection, command->kind == TR_PG_COMMAND_ROLLBACK, err);
    default: return execute_savepoint_command(connection, command, err);
    }
}
