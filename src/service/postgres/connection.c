/* connection.c: the loop that handles a client's messages. */
#include "service/postgres/connection.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "service/postgres/decoder.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/executor.h"
#include "service/postgres/session.h"
#include "service/postgres/startup.h"
#include "service/postgres/writer.h"

/* ---- The simple protocol ---- */

static tr_status execute_simple_statement(tr_pg_connection *connection, tr_pg_source *source, tr_error *err) {
    tr_pg_statement *statement = nullptr;
    tr_pg_portal *portal = nullptr;
    TR_DEFER(tr_pg_statement_release, &statement);
    TR_DEFER(tr_pg_portal_release, &portal);
    TR_TRY(tr_pg_statement_create(connection, source, nullptr, &statement, err));
    TR_TRY(tr_pg_portal_create(connection, statement, (tr_pg_parameters){}, &portal, err));
    return tr_pg_execute_portal(connection, portal, true, INT64_MAX, err);
}

static tr_status handle_query(tr_pg_connection *connection, tr_bytes sql, tr_error *err) {
    tr_pg_close_portal(connection, "");
    tr_pg_close_statement(connection, "");
    tr_pg_source source;
    TR_TRY(tr_pg_source_open(connection, sql, &source, err));
    for (;;) {
        TR_TRY(execute_simple_statement(connection, &source, err));
        if (!tr_pg_source_has_statement(&source)) return TR_OK;
        TR_TRY(tr_pg_flush_if_full(&connection->transport, err));
        TR_TRY(tr_pg_check_peer(&connection->transport, err));
    }
}

/* ---- The extended protocol ---- */

static tr_status handle_parse(tr_pg_connection *connection, const tr_pg_message *message, tr_error *err) {
    if (!*message->statement_name) tr_pg_close_statement(connection, "");
    tr_pg_source source;
    TR_TRY(tr_pg_source_open(connection, message->sql, &source, err));
    tr_pg_statement *statement = nullptr;
    TR_DEFER(tr_pg_statement_release, &statement);
    TR_TRY(tr_pg_statement_create(connection, &source, &message->parameter_oids, &statement, err));
    if (tr_pg_source_has_statement(&source))
        return tr_pg_fail(connection, TR_PG_SYNTAX_ERROR, err,
                          "a prepared statement must be one statement, not several");
    TR_TRY(tr_pg_add_statement(connection, message->statement_name, statement, err));
    tr_pg_write_empty_message(&connection->transport.output, TR_PG_PARSE_COMPLETE);
    return TR_OK;
}

static tr_status handle_bind(tr_pg_connection *connection, const tr_pg_message *message, tr_error *err) {
    tr_pg_statement *statement;
    TR_TRY(tr_pg_get_statement(connection, message->statement_name, &statement, err));
    if (message->values.count != statement->parameters.count)
        return tr_pg_fail(connection, TR_PG_PROTOCOL_VIOLATION, err,
                          "Bind has %d values, but the statement has %d parameters", message->values.count,
                          statement->parameters.count);
    tr_pg_parameters parameters = {};
    for (int i = 0; i < message->values.count; i++) {
        tr_pg_parameter parameter = statement->parameters.items[i];
        const bool is_binary = tr_pg_is_binary_format(message->parameter_formats, i);
        const tr_status status = tr_pg_decode_parameter(connection->scratch, parameter.type, message->values.items[i],
                                                        is_binary, &parameter.text, err);
        TR_PUSH(connection->scratch, parameters, parameter);
        if (status == TR_OK) continue;
        connection->sqlstate = is_binary ? TR_PG_INVALID_BINARY : TR_PG_INVALID_ENCODING;
        tr_error_add_prefix(err, "parameter $%d", i + 1);
        return err->status;
    }
    tr_pg_portal *portal = nullptr;
    TR_DEFER(tr_pg_portal_release, &portal);
    TR_TRY(tr_pg_portal_create(connection, statement, parameters, &portal, err));
    for (int i = 0; i < message->result_formats.count; i++)
        TR_PUSH(portal->arena, portal->result_formats, message->result_formats.items[i]);
    TR_TRY(tr_pg_add_portal(connection, message->portal_name, portal, err));
    tr_pg_write_empty_message(&connection->transport.output, TR_PG_BIND_COMPLETE);
    return TR_OK;
}

static tr_status handle_describe(tr_pg_connection *connection, const tr_pg_message *message, tr_error *err) {
    if (message->statement_name) {
        tr_pg_statement *statement;
        TR_TRY(tr_pg_get_statement(connection, message->statement_name, &statement, err));
        return tr_pg_describe_statement(connection, statement, err);
    }
    tr_pg_portal *portal;
    TR_TRY(tr_pg_get_portal(connection, message->portal_name, &portal, err));
    return tr_pg_describe_portal(connection, portal, err);
}

static tr_status handle_execute(tr_pg_connection *connection, const tr_pg_message *message, tr_error *err) {
    tr_pg_portal *portal;
    TR_TRY(tr_pg_get_portal(connection, message->portal_name, &portal, err));
    portal->reference_count++;
    TR_DEFER(tr_pg_portal_release, &portal);
    return tr_pg_execute_portal(connection, portal, false,
                                message->max_row_count > 0 ? message->max_row_count : INT64_MAX, err);
}

static void handle_close(tr_pg_connection *connection, const tr_pg_message *message) {
    if (message->statement_name)
        tr_pg_close_statement(connection, message->statement_name);
    else
        tr_pg_close_portal(connection, message->portal_name);
    tr_pg_write_empty_message(&connection->transport.output, TR_PG_CLOSE_COMPLETE);
}

/* ---- The loop ---- */

static tr_status dispatch_message(tr_pg_connection *connection, const tr_pg_message *message, tr_error *err) {
    switch (message->type) {
    case TR_PG_QUERY_MESSAGE: return handle_query(connection, message->sql, err);
    case TR_PG_PARSE_MESSAGE: return handle_parse(connection, message, err);
    case TR_PG_BIND_MESSAGE: return handle_bind(connection, message, err);
    case TR_PG_DESCRIBE_MESSAGE: return handle_describe(connection, message, err);
    case TR_PG_EXECUTE_MESSAGE: return handle_execute(connection, message, err);
    case TR_PG_CLOSE_MESSAGE: handle_close(connection, message); return TR_OK;
    case TR_PG_FLUSH_MESSAGE: return tr_pg_flush(&connection->transport, err);
    case TR_PG_FUNCTION_CALL_MESSAGE: return tr_fail(err, TR_UNSUPPORTED, "the FunctionCall message is not supported");
    default: return TR_OK; /* Sync, or the data of a COPY that was refused. */
    }
}

static tr_status send_ready_for_query(tr_pg_connection *connection, tr_error *err) {
    if (!connection->transaction.is_open) tr_pg_close_portals(connection, false);
    connection->skips_until_sync = false;
    tr_pg_write_notices(connection);
    tr_pg_report_variables(connection);
    tr_buffer *out = &connection->transport.output;
    const size_t start = tr_pg_begin_message(out, TR_PG_READY_FOR_QUERY);
    tr_buffer_add_char(out, connection->transaction.is_open ? 'T' : 'I');
    tr_pg_end_message(out, start);
    return tr_pg_flush(&connection->transport, err);
}

static tr_status receive_message(tr_pg_connection *connection, tr_pg_message *message, tr_error *err) {
    char type;
    tr_bytes body;
    TR_TRY(tr_pg_receive_message(&connection->transport, TR_PG_MAX_MESSAGE_BYTES, &type, &body, err));
    return tr_pg_parse_message(connection->scratch, type, body, message, err);
}

/* Handles the messages up to the next ReadyForQuery. An error that it returns ends the connection. */
static tr_status serve_request(tr_pg_connection *connection, tr_error *err) {
    for (bool is_first = true;; is_first = false) {
        /* A reset would retain the memory of the largest message. */
        tr_arena_destroy(connection->scratch);
        connection->scratch = nullptr;
        connection->scratch = tr_arena_create();
        tr_pg_message message;
        TR_TRY(
            tr_pg_classify_bad_data(connection, TR_PG_PROTOCOL_VIOLATION, receive_message(connection, &message, err)));
        if (message.type == TR_PG_TERMINATE_MESSAGE) return tr_fail(err, TR_CLOSED, "the client has ended its session");
        if (is_first) connection->is_cancelled = false; /* A request that arrives between statements has no effect. */
        if (message.type == TR_PG_SYNC_MESSAGE) return TR_OK;
        if (connection->skips_until_sync) continue;
        const tr_status status = dispatch_message(connection, &message, err);
        if (status == TR_CLOSED || !connection->client) return status;
        if (status != TR_OK) {
            tr_pg_write_error(connection, "ERROR", err);
            connection->skips_until_sync = true;
        }
        if (message.type == TR_PG_QUERY_MESSAGE || message.type == TR_PG_FUNCTION_CALL_MESSAGE) return TR_OK;
        TR_TRY(status == TR_OK ? tr_pg_flush_if_full(&connection->transport, err)
                               : tr_pg_flush(&connection->transport, err));
    }
}

/* Returns TR_OK once it has sent the client a fatal error. */
static tr_status serve_requests(void *argument, tr_error *err) {
    tr_pg_connection *connection = argument;
    connection->arena = tr_arena_create();
    connection->scratch = tr_arena_create();
    tr_status status = tr_pg_start_connection(connection, err);
    while (status == TR_OK) {
        status = send_ready_for_query(connection, err);
        if (status == TR_OK) status = serve_request(connection, err);
    }
    if (status == TR_CLOSED) return status;
    tr_pg_write_error(connection, "FATAL", err);
    return tr_pg_flush(&connection->transport, err);
}

static tr_status close_session(void *connection, tr_error *err) {
    tr_pg_close_session(connection);
    return TR_OK;
}

void tr_pg_serve_connection(tr_pg_connection *connection) {
    tr_error err;
    /* After an unwinding, the output may end inside a message, so the client cannot be told. */
    tr_status status = tr_catch_errors(serve_requests, connection, &err);
    if (status != TR_OK && status != TR_CLOSED)
        tr_session_log(connection->server->service->session, TR_LOG_ERROR, err.message);
    (void)tr_catch_errors(close_session, connection, &err);
    if (status == TR_OK) tr_pg_linger(&connection->transport);
    tr_pg_clear_transaction(&connection->transaction);
    tr_pg_clear_variables(&connection->variables);
    free(connection->statements.items);
    free(connection->portals.items);
    tr_buffer_free(&connection->pending_notices);
    tr_pg_transport_free(&connection->transport);
    tr_arena_destroy(connection->scratch);
    tr_arena_destroy(connection->arena);
}
