#include "service/postgres/portal.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "expr/text/utf8.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/session.h"

static constexpr size_t MAX_PORTALS = 64; /* Each may hold a running query. */

tr_status tr_pg_portal_create(tr_pg_connection *connection, tr_pg_statement *statement, tr_pg_parameters parameters,
                              tr_pg_portal **portal, tr_error *err) {
    tr_pg_portal *self = *portal = tr_alloc(sizeof *self);
    *self = (tr_pg_portal){.reference_count = 1, .statement = statement};
    statement->reference_count++;
    self->arena = tr_arena_create();
    for (int i = 0; i < parameters.count; i++) {
        tr_pg_parameter parameter = parameters.items[i];
        if (parameter.text) parameter.text = tr_arena_copy_string(self->arena, tr_bytes_from_string(parameter.text));
        TR_PUSH(self->arena, self->parameters, parameter);
    }
    if (statement->template.source.length == 0) return TR_OK;
    const tr_zone *zone = tr_zone_get_utc();
    if (parameters.count > 0) TR_TRY(tr_pg_get_zone(connection, self->arena, &zone, err));
    return tr_pg_classify_bad_data(
        connection, TR_PG_INVALID_TEXT,
        tr_pg_template_render(self->arena, &statement->template, parameters, zone, &self->rendering, err));
}

void tr_pg_portal_release(tr_pg_portal **portal) {
    tr_pg_portal *self = *portal;
    *portal = nullptr;
    if (!self || --self->reference_count > 0) return;
    tr_result_close(self->result);
    tr_pg_statement_release(&self->statement);
    tr_arena_destroy(self->arena);
    free(self);
}

tr_status tr_pg_locate_error(tr_pg_connection *connection, const tr_pg_statement *statement,
                             const tr_pg_rendering *rendering, const tr_error *err) {
    const tr_bytes sql = tr_bytes_from_string(rendering->sql), source = statement->template.source;
    size_t offset;
    if (!tr_pg_find_error_offset(err, sql, &offset)) return err->status;
    offset = TR_MIN(tr_pg_template_get_source_offset(&statement->template, rendering, offset), source.length);
    connection->error_position =
        statement->character_offset + tr_utf8_count_characters((tr_bytes){source.data, offset}) + 1;
    return err->status;
}

static tr_result_mode get_result_mode(const tr_pg_statement *statement) {
    return statement->command.is_subscription ? TR_RESULT_SUBSCRIPTION : TR_RESULT_FINAL;
}

static const tr_type *make_client_row(tr_arena *arena, const tr_pg_statement *statement, const tr_type *row) {
    if (!statement->command.is_subscription) return row;
    tr_fields fields = {};
    TR_PUSH(arena, fields, (tr_field){"op", tr_type_from_kind(TR_VARCHAR)});
    for (int i = 0; i < row->fields.count; i++) TR_PUSH(arena, fields, row->fields.items[i]);
    return tr_type_make_row(arena, fields);
}

tr_status tr_pg_describe_body(tr_pg_connection *connection, const tr_pg_statement *statement,
                              const tr_pg_rendering *rendering, tr_arena *arena, const tr_type **row, tr_error *err) {
    const tr_bytes sql = tr_bytes_from_string(rendering->sql);
    if (statement->is_catalog_query) {
        const tr_pg_catalog_session session = tr_pg_make_catalog_session(connection);
        return tr_pg_describe_catalog_query(&session, sql, arena, row, &(tr_ints){}, err);
    }
    if (tr_client_describe(connection->client, sql, get_result_mode(statement), arena, row, err) != TR_OK)
        return tr_pg_locate_error(connection, statement, rendering, err);
    *row = make_client_row(arena, statement, *row);
    return TR_OK;
}

int64_t tr_pg_get_statement_deadline_ms(const tr_pg_connection *connection) {
    const int64_t timeout_ms = connection->variables.statement_timeout_ms;
    return timeout_ms ? tr_saturating_add(tr_get_monotonic_ms(), timeout_ms) : INT64_MAX;
}

tr_status tr_pg_check_cancellation(tr_pg_connection *connection, int64_t deadline_ms, tr_error *err) {
    if (atomic_exchange(&connection->is_cancelled, false))
        return tr_fail(err, TR_CANCELLED, "the statement was cancelled at the client's request");
    if (tr_get_monotonic_ms() < deadline_ms) return TR_OK;
    return tr_fail(err, TR_CANCELLED, "the statement was cancelled after its statement_timeout of %" PRId64 " ms",
                   connection->variables.statement_timeout_ms);
}

typedef struct {
    tr_pg_connection *connection;
    int64_t deadline_ms;
} statement_start;

static tr_status check_start(void *user, tr_error *err) {
    const statement_start *start = user;
    TR_TRY(tr_pg_check_peer(&start->connection->transport, err));
    return tr_pg_check_cancellation(start->connection, start->deadline_ms, err);
}

static tr_status start_body(tr_pg_connection *connection, tr_pg_portal *self, tr_error *err) {
    const tr_pg_statement *statement = self->statement;
    const tr_bytes sql = tr_bytes_from_string(self->rendering.sql);
    if (statement->is_catalog_query) {
        const tr_pg_catalog_session session = tr_pg_make_catalog_session(connection);
        tr_names values = {};
        for (int i = 0; i < self->parameters.count; i++) TR_PUSH(self->arena, values, self->parameters.items[i].text);
        return tr_pg_execute_catalog_query(&session, sql, values, &self->result, err);
    }
    if (statement->command.is_write && tr_pg_is_read_only(connection))
        return tr_pg_fail(connection, TR_PG_READ_ONLY_TRANSACTION, err, "cannot execute %s in a read-only transaction",
                          statement->command.tag);
    statement_start start = {connection, tr_pg_get_statement_deadline_ms(connection)};
    return tr_client_execute(connection->client, sql, get_result_mode(statement),
                             (tr_cancellation){check_start, &start}, &self->result, err);
}

tr_status tr_pg_portal_start(tr_pg_connection *connection, tr_pg_portal *portal, tr_error *err) {
    if (portal->result) return TR_OK;
    const tr_pg_command *command = &portal->statement->command;
    if (command->kind == TR_PG_COMMAND_SHOW)
        TR_TRY(tr_pg_show_variable(connection, command->name, &portal->result, err));
    else if (start_body(connection, portal, err) != TR_OK)
        return tr_pg_locate_error(connection, portal->statement, &portal->rendering, err);
    portal->row = make_client_row(portal->arena, portal->statement, portal->result->row);
    return TR_OK;
}

/* ---- The connection's portals ---- */

static tr_pg_portal **find_portal(const tr_pg_connection *connection, const char *name) {
    for (size_t i = 0; i < connection->portals.count; i++)
        if (strcmp(connection->portals.items[i]->name, name) == 0) return &connection->portals.items[i];
    return nullptr;
}

tr_status tr_pg_add_portal(tr_pg_connection *connection, const char *name, tr_pg_portal *portal, tr_error *err) {
    if (!*name) tr_pg_close_portal(connection, name);
    if (find_portal(connection, name))
        return tr_pg_fail(connection, TR_PG_DUPLICATE_CURSOR, err, "a cursor named '%.100s' already exists", name);
    if (*name && connection->portals.count >= MAX_PORTALS)
        return tr_with_hint(err,
                            tr_pg_fail(connection, TR_PG_LIMIT_EXCEEDED, err,
                                       "a connection can have at most %zu open cursors and portals", MAX_PORTALS),
                            "close those that are no longer used, or end the transaction block");
    portal->name = tr_arena_copy_string(portal->arena, tr_bytes_from_string(name));
    TR_APPEND(connection->portals, portal);
    portal->reference_count++;
    return TR_OK;
}

tr_status tr_pg_get_portal(tr_pg_connection *connection, const char *name, tr_pg_portal **portal, tr_error *err) {
    tr_pg_portal **slot = find_portal(connection, name);
    if (!slot) return tr_pg_fail(connection, TR_PG_INVALID_CURSOR_NAME, err, "cursor '%.100s' does not exist", name);
    *portal = *slot;
    return TR_OK;
}

static void remove_portal(tr_pg_connection *connection, tr_pg_portal **slot) {
    tr_pg_portal_release(slot);
    *slot = connection->portals.items[--connection->portals.count];
}

void tr_pg_close_portal(tr_pg_connection *connection, const char *name) {
    tr_pg_portal **slot = find_portal(connection, name);
    if (slot) remove_portal(connection, slot);
}

void tr_pg_close_portals(tr_pg_connection *connection, bool includes_holdable) {
    for (size_t i = connection->portals.count; i-- > 0;) {
        tr_pg_portal **slot = &connection->portals.items[i];
        if (includes_holdable || !(*slot)->is_cursor || !(*slot)->statement->command.is_holdable)
            remove_portal(connection, slot);
    }
}
