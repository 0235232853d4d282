#include "service/postgres/session.h"

#include "base/cleanup.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/portal.h"
#include "sql/parser/quote.h"

tr_status tr_pg_execute_internal(tr_pg_connection *connection, const char *prefix, const char *name, tr_error *err) {
    TR_SCOPED_BUFFER(sql);
    tr_buffer_add_string(&sql, prefix);
    if (name) tr_write_name(&sql, name);
    tr_result *result;
    const tr_status status = tr_client_execute(connection->client, tr_buffer_get_bytes(&sql), TR_RESULT_FINAL,
                                               (tr_cancellation){}, &result, err);
    tr_result_close(result);
    if (status != TR_OK) err->location[0] = '\0'; /* The client has not seen this text. */
    return status;
}

tr_status tr_pg_get_zone(tr_pg_connection *connection, tr_arena *arena, const tr_zone **zone, tr_error *err) {
    return tr_sql_get_zone(connection->client->engine.sql, arena, zone, err);
}

/* Clients name a database even if their user has not, so a name that matches nothing keeps the defaults. */
static tr_status select_database(tr_pg_connection *connection, const char *name, tr_error *err) {
    tr_status status = tr_pg_execute_internal(connection, "USE CATALOG ", name, err);
    if (status == TR_BAD_SQL)
        status = tr_pg_set_initial_variable(connection, "search_path",
                                            tr_arena_printf(connection->scratch, "\"%s\"", name), err);
    return status == TR_BAD_SQL ? TR_OK : status;
}

/* `options` has the form "-c name=value --name=value", where a backslash escapes a space. */
static tr_status apply_options(tr_pg_connection *connection, const char *options, tr_error *err) {
    while (*(options += strspn(options, " \t"))) {
        char *word = tr_arena_alloc(connection->scratch, strlen(options) + 1), *end = word;
        for (; *options && !strchr(" \t", *options); *end++ = *options++) options += *options == '\\' && options[1];
        *end = '\0';
        if (tr_starts_with(word, "-c") || tr_starts_with(word, "--")) word += 2;
        if (!*word) continue;
        char *separator = strchr(word, '=');
        if (!separator)
            return tr_pg_fail(connection, TR_PG_SYNTAX_ERROR, err,
                              "the startup parameter 'options' must have the form '-c name=value'");
        *separator = '\0';
        TR_TRY(tr_pg_set_initial_variable(connection, word, separator + 1, err));
    }
    return TR_OK;
}

static tr_status apply_startup_parameters(tr_pg_connection *connection, tr_error *err) {
    const tr_options *parameters = &connection->startup_parameters;
    const char *database = tr_options_get_string(parameters, "database", "");
    if (*database) TR_TRY(select_database(connection, database, err));
    TR_TRY(apply_options(connection, tr_options_get_string(parameters, "options", ""), err));
    for (int i = 0; i < parameters->count; i++) {
        const char *key = parameters->items[i].key;
        if (strcmp(key, "user") != 0 && strcmp(key, "database") != 0 && strcmp(key, "options") != 0)
            TR_TRY(tr_pg_set_initial_variable(connection, key, parameters->items[i].value, err));
    }
    return TR_OK;
}

void tr_pg_close_session(tr_pg_connection *connection) {
    tr_pg_close_portals(connection, true);
    tr_pg_close_statements(connection);
    tr_client_close(connection->client);
    connection->client = nullptr;
}

tr_status tr_pg_open_session(tr_pg_connection *connection, tr_error *err) {
    tr_pg_close_session(connection);
    TR_TRY(tr_client_open(connection->server->service, &connection->client, err));
    connection->client->on_notice = tr_pg_queue_notice;
    connection->client->notice_user = connection;
    tr_pg_clear_variables(&connection->variables);
    return apply_startup_parameters(connection, err);
}
