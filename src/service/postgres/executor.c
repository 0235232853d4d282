#include "service/postgres/executor.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/rows.h"
#include "service/postgres/session.h"
#include "service/postgres/writer.h"

/* ---- Describing ---- */

static bool sends_data_rows(const tr_pg_command *command) {
    return command->kind == TR_PG_COMMAND_SHOW || (command->kind == TR_PG_COMMAND_SQL && !command->copy_format);
}

/* FETCH also accepts a portal that Bind has created. */
static tr_status get_started_cursor(tr_pg_connection *connection, const char *name, tr_pg_portal **cursor,
                                    tr_error *err) {
    TR_TRY(tr_pg_get_portal(connection, name, cursor, err));
    if ((*cursor)->statement->command.is_query) return tr_pg_portal_start(connection, *cursor, err);
    return tr_pg_fail(connection, TR_PG_PORTAL_NOT_READY, err, "portal '%.100s' is not a query", name);
}

static tr_status get_row_type(tr_pg_connection *connection, const tr_pg_statement *statement,
                              const tr_pg_rendering *rendering, tr_arena *arena, const tr_type **row, tr_error *err) {
    const tr_pg_command *command = &statement->command;
    *row = nullptr;
    if (command->kind == TR_PG_COMMAND_FETCH) {
        tr_pg_portal *cursor;
        TR_TRY(get_started_cursor(connection, command->name, &cursor, err));
        *row = cursor->row;
    } else if (command->kind == TR_PG_COMMAND_SHOW) {
        tr_result *result;
        TR_TRY(tr_pg_show_variable(connection, command->name, &result, err));
        TR_DEFER(tr_result_close, result);
        *row = tr_type_copy(arena, result->row);
    } else if (sends_data_rows(command)) {
        return tr_pg_describe_body(connection, statement, rendering, arena, row, err);
    }
    return TR_OK;
}

/* Strings of all types have the same encoding. */
static bool has_same_encoding(const tr_type *left_row, const tr_type *right_row) {
    if (!left_row || !right_row || left_row->fields.count != right_row->fields.count) return left_row == right_row;
    for (int i = 0; i < left_row->fields.count; i++) {
        const tr_pg_type left = tr_pg_type_from_sql(tr_type_get_child(left_row, i));
        const tr_pg_type right = tr_pg_type_from_sql(tr_type_get_child(right_row, i));
        const bool are_strings = left.base->category == 'S' && right.base->category == 'S';
        if (left.is_array != right.is_array || (left.base != right.base && !are_strings)) return false;
    }
    return true;
}

static tr_status write_description(tr_pg_connection *connection, tr_pg_statement *statement, const tr_type *row,
                                   tr_ints formats, tr_error *err) {
    if (!statement->is_described || !has_same_encoding(statement->described_row, row))
        statement->described_row = row ? tr_type_copy(statement->arena, row) : nullptr;
    statement->is_described = true;
    return tr_pg_write_row_description(connection, row, formats, err);
}

tr_status tr_pg_describe_statement(tr_pg_connection *connection, tr_pg_statement *statement, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_pg_rendering rendering = {};
    const tr_type *row;
    if (statement->template.source.length > 0)
        TR_TRY(tr_pg_template_render(arena, &statement->template, statement->parameters, tr_zone_get_utc(), &rendering,
                                     err));
    TR_TRY(get_row_type(connection, statement, &rendering, arena, &row, err));
    tr_buffer *out = &connection->transport.output;
    const size_t start = tr_pg_begin_message(out, TR_PG_PARAMETER_DESCRIPTION);
    tr_pg_write_integer(out, statement->parameters.count, 2);
    for (int i = 0; i < statement->parameters.count; i++)
        tr_pg_write_integer(out, tr_pg_type_get_oid(statement->parameters.items[i].type), 4);
    tr_pg_end_message(out, start);
    return write_description(connection, statement, row, (tr_ints){}, err);
}

tr_status tr_pg_describe_portal(tr_pg_connection *connection, tr_pg_portal *portal, tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    if (portal->is_cursor) return tr_pg_write_row_description(connection, portal->row, (tr_ints){}, err);
    /* A query has no effects, so it starts now instead of being planned twice. */
    const bool starts_now = command->is_query && sends_data_rows(command);
    if (starts_now) TR_TRY(tr_pg_portal_start(connection, portal, err));
    const tr_type *row = portal->row;
    if (!starts_now) TR_TRY(get_row_type(connection, portal->statement, &portal->rendering, portal->arena, &row, err));
    return write_description(connection, portal->statement, row, portal->result_formats, err);
}

/* ---- Statements with results ---- */

static void complete_command(tr_pg_connection *connection, const char *tag, int64_t row_count) {
    tr_pg_write_notices(connection);
    if (row_count >= 0)
        tag = tr_arena_printf(connection->scratch, "%s %s%" PRId64, tag, strcmp(tag, "INSERT") == 0 ? "0 " : "",
                              row_count);
    tr_pg_write_command_complete(&connection->transport.output, tag);
}

/* Runs a statement whose rows, if it has any, the client does not expect. */
static tr_status execute_without_rows(tr_pg_connection *connection, tr_pg_portal *portal, tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    tr_result *result = portal->result;
    const bool is_first_execution = !portal->has_ended && !portal->has_failed;
    const tr_status status =
        tr_pg_send_rows(connection, portal, TR_PG_SKIP_ROWS, (tr_ints){}, INT64_MAX, &(int64_t){}, err);
    tr_pg_write_counts *counts = &connection->transaction.write_counts;
    if (command->is_write && is_first_execution) ++*(status == TR_OK ? &counts->committed : &counts->failed);
    TR_TRY(status);
    if (result->kind == TR_RESULT_JOB)
        tr_pg_queue_notice(connection, tr_arena_printf(connection->scratch, "job %s has started", result->job_id));
    const bool has_count = result->kind == TR_RESULT_INSERT &&
                           (strcmp(command->tag, "INSERT") == 0 || strcmp(command->tag, "UPDATE") == 0 ||
                            strcmp(command->tag, "DELETE") == 0);
    complete_command(connection, command->tag, has_count ? tr_result_get_written_row_count(result) : -1);
    return TR_OK;
}

static tr_status execute_with_result(tr_pg_connection *connection, tr_pg_portal *portal, bool is_simple_query,
                                     int64_t max_row_count, tr_error *err) {
    const tr_pg_statement *statement = portal->statement;
    const tr_pg_command *command = &statement->command;
    const bool has_started = portal->result != nullptr;
    TR_TRY(tr_pg_portal_start(connection, portal, err));
    /* Whether an INSERT becomes a job is not known when it is described. */
    const bool is_described_without_rows = statement->is_described && !statement->described_row;
    if (!portal->row || (!is_simple_query && portal->result->kind == TR_RESULT_JOB) ||
        (command->is_write && is_described_without_rows))
        return execute_without_rows(connection, portal, err);
    if (command->is_write && !has_started) connection->transaction.write_counts.committed++;

    int64_t count;
    if (command->copy_format) {
        TR_TRY(tr_pg_send_rows(connection, portal, TR_PG_SEND_COPY_DATA, (tr_ints){}, INT64_MAX, &count, err));
        complete_command(connection, command->tag, count);
        return TR_OK;
    }
    if (statement->is_described && !has_same_encoding(statement->described_row, portal->row))
        return tr_pg_fail(connection, TR_PG_FEATURE_NOT_SUPPORTED, err, TR_PG_STALE_STATEMENT_MESSAGE);
    if (is_simple_query) TR_TRY(tr_pg_write_row_description(connection, portal->row, (tr_ints){}, err));
    TR_TRY(
        tr_pg_send_rows(connection, portal, TR_PG_SEND_DATA_ROWS, portal->result_formats, max_row_count, &count, err));
    if (!portal->has_ended)
        tr_pg_write_empty_message(&connection->transport.output, TR_PG_PORTAL_SUSPENDED);
    else if (command->kind == TR_PG_COMMAND_SHOW)
        complete_command(connection, command->tag, -1);
    else
        complete_command(connection, "SELECT", count);
    return TR_OK;
}

/* ---- Cursors ---- */

static tr_status declare_cursor(tr_pg_connection *connection, const tr_pg_portal *portal, tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    if (!connection->transaction.is_open && !command->is_holdable)
        return tr_with_hint(
            err, tr_pg_fail(connection, TR_PG_NO_ACTIVE_TRANSACTION, err, "DECLARE needs a transaction block"),
            "send BEGIN first, or declare the cursor WITH HOLD");
    tr_pg_portal *cursor = nullptr;
    TR_DEFER(tr_pg_portal_release, &cursor);
    TR_TRY(tr_pg_portal_create(connection, portal->statement, portal->parameters, &cursor, err));
    cursor->is_cursor = true;
    TR_TRY(tr_pg_portal_start(connection, cursor, err));
    return tr_pg_add_portal(connection, command->name, cursor, err);
}

static tr_status fetch_from_cursor(tr_pg_connection *connection, const tr_pg_portal *portal, bool is_simple_query,
                                   tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    const bool is_move = command->kind == TR_PG_COMMAND_MOVE;
    tr_pg_portal *cursor;
    TR_TRY(get_started_cursor(connection, command->name, &cursor, err));
    if (is_simple_query && !is_move) TR_TRY(tr_pg_write_row_description(connection, cursor->row, (tr_ints){}, err));
    int64_t count;
    if (tr_pg_send_rows(connection, cursor, is_move ? TR_PG_SKIP_ROWS : TR_PG_SEND_DATA_ROWS, portal->result_formats,
                        command->row_count, &count, err) != TR_OK) {
        connection->error_position = 0; /* It is in the text of the DECLARE. */
        return err->status;
    }
    complete_command(connection, command->tag, count);
    return TR_OK;
}

/* ---- Other commands ---- */

static tr_status close_cursors(tr_pg_connection *connection, const char *name, tr_error *err) {
    if (!name) {
        tr_pg_close_portals(connection, true);
        return TR_OK;
    }
    TR_TRY(tr_pg_get_portal(connection, name, &(tr_pg_portal *){}, err));
    tr_pg_close_portal(connection, name);
    return TR_OK;
}

static tr_status deallocate_statements(tr_pg_connection *connection, const char *name, tr_error *err) {
    if (!name) {
        tr_pg_close_statements(connection);
        return TR_OK;
    }
    TR_TRY(tr_pg_get_statement(connection, name, &(tr_pg_statement *){}, err));
    tr_pg_close_statement(connection, name);
    return TR_OK;
}

static tr_status execute_command(tr_pg_connection *connection, const tr_pg_portal *portal, tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    switch (command->kind) {
    case TR_PG_COMMAND_DECLARE: return declare_cursor(connection, portal, err);
    case TR_PG_COMMAND_CLOSE: return close_cursors(connection, command->name, err);
    case TR_PG_COMMAND_DEALLOCATE: return deallocate_statements(connection, command->name, err);
    case TR_PG_COMMAND_SET: return tr_pg_set_variable(connection, command->name, command->value, err);
    case TR_PG_COMMAND_RESET:
        return command->name ? tr_pg_set_variable(connection, command->name, nullptr, err)
                             : tr_pg_reset_variables(connection, err);
    case TR_PG_COMMAND_DISCARD_ALL:
        if (!connection->transaction.is_open) return tr_pg_open_session(connection, err);
        return tr_pg_fail(connection, TR_PG_ACTIVE_TRANSACTION, err, "DISCARD ALL cannot run in a transaction block");
    case TR_PG_COMMAND_DISCARD_PLANS: /* No plan is cached, and no channel is listened to. */
    case TR_PG_COMMAND_UNLISTEN: return TR_OK;
    default: return tr_pg_execute_transaction_command(connection, command, err);
    }
}

tr_status tr_pg_execute_portal(tr_pg_connection *connection, tr_pg_portal *portal, bool is_simple_query,
                               int64_t max_row_count, tr_error *err) {
    const tr_pg_command *command = &portal->statement->command;
    switch (portal->is_cursor ? TR_PG_COMMAND_SQL : command->kind) {
    case TR_PG_COMMAND_EMPTY:
        tr_pg_write_empty_message(&connection->transport.output, TR_PG_EMPTY_QUERY_RESPONSE);
        return TR_OK;
    case TR_PG_COMMAND_SQL:
    case TR_PG_COMMAND_SHOW: return execute_with_result(connection, portal, is_simple_query, max_row_count, err);
    case TR_PG_COMMAND_FETCH:
    case TR_PG_COMMAND_MOVE: return fetch_from_cursor(connection, portal, is_simple_query, err);
    default:
        TR_TRY(execute_command(connection, portal, err));
        complete_command(connection, command->tag, -1);
        return TR_OK;
    }
}
