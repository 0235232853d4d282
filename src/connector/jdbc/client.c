#include "connector/jdbc/client.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "column/number_text.h"

enum { SLEEP_STEP_MS = 20, INITIAL_BACKOFF_MS = 50, MAX_BACKOFF_MS = 2000 };

typedef struct {
    const char *sql;
    tr_jdbc_statement *statement;
} prepared_statement;

struct tr_jdbc_client {
    const tr_jdbc_table *table;
    const tr_jdbc_driver_ops *calls;
    tr_arena *arena;
    tr_arena_mark before_connection;
    const char *label; /* "table 'orders'" */
    uint64_t connection_number;
    /* Of the present connection. */
    tr_jdbc_connection *connection;
    tr_jdbc_names names;
    TR_LIST(prepared_statement) statements;
    tr_jdbc_statement *open_query;

    atomic_bool is_cancelled;
    pthread_mutex_t socket_lock;
    int socket; /* A duplicate of the connection's, which its library may close at any time. */
};

tr_jdbc_client *tr_jdbc_client_create(const tr_jdbc_table *table) {
    tr_arena *arena = tr_arena_create();
    tr_jdbc_client *client = TR_NEW(arena, tr_jdbc_client);
    const char *label = tr_arena_printf(arena, "table '%s'", table->table->name);
    *client = (tr_jdbc_client){table, &table->driver->ops, arena, tr_arena_save(arena), label, .socket = -1};
    pthread_mutex_init(&client->socket_lock, nullptr);
    return client;
}

static void replace_socket(tr_jdbc_client *client, int socket) {
    pthread_mutex_lock(&client->socket_lock);
    if (client->socket >= 0) close(client->socket);
    client->socket = socket;
    pthread_mutex_unlock(&client->socket_lock);
}

void tr_jdbc_cancel(tr_jdbc_client *client) {
    client->is_cancelled = true;
    pthread_mutex_lock(&client->socket_lock);
    if (client->socket >= 0) shutdown(client->socket, SHUT_RD); /* The client can still send its termination message. */
    pthread_mutex_unlock(&client->socket_lock);
}

void tr_jdbc_disconnect(tr_jdbc_client *client) {
    if (client->connection) client->calls->disconnect(client->connection);
    replace_socket(client, -1);
    client->connection = nullptr;
    client->open_query = nullptr;
    client->statements.count = client->statements.capacity = 0;
    tr_arena_rewind(client->arena, client->before_connection);
}

void tr_jdbc_client_destroy(tr_jdbc_client *client) {
    if (!client) return;
    tr_jdbc_disconnect(client);
    pthread_mutex_destroy(&client->socket_lock);
    tr_arena_destroy(client->arena);
}

/* Detects an unreachable host within a minute instead of hours. */
static void enable_keepalive(int socket) {
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){20}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){10}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){3}, sizeof(int));
}

static tr_status connect_once(tr_jdbc_client *client, tr_error *err) {
    TR_TRY(client->calls->connect(&client->table->address, &client->is_cancelled, &client->connection, err));
    if (client->connection->socket >= 0) {
        enable_keepalive(client->connection->socket);
        replace_socket(client, fcntl(client->connection->socket, F_DUPFD_CLOEXEC, 0));
    }
    if (client->is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    client->connection_number++;
    const tr_jdbc_table *table = client->table;
    if (!table->name.count && !table->query && !table->statement) return TR_OK;
    return tr_jdbc_resolve_names(client->table, client->connection, client->arena, &client->names, err);
}

bool tr_jdbc_sleep(const tr_jdbc_client *client, int64_t ms) {
    int64_t deadline_ms = tr_saturating_add(tr_get_monotonic_ms(), ms);
    for (; ms > 0 && !client->is_cancelled; ms = deadline_ms - tr_get_monotonic_ms())
        poll(nullptr, 0, (int)TR_MIN(ms, SLEEP_STEP_MS));
    return !client->is_cancelled;
}

static tr_status connect_with_retries(tr_jdbc_client *client, tr_error *err) {
    int64_t deadline_ms =
        tr_saturating_add(tr_get_monotonic_ms(), client->connection_number ? client->table->reconnect_timeout_ms : 0);
    for (int64_t backoff_ms = INITIAL_BACKOFF_MS;; backoff_ms = TR_MIN(2 * backoff_ms, MAX_BACKOFF_MS)) {
        tr_status status = connect_once(client, err);
        if (status == TR_OK) return TR_OK;
        tr_jdbc_disconnect(client);
        int64_t remaining_ms = deadline_ms - tr_get_monotonic_ms();
        if (status != TR_IO || remaining_ms <= 0 || !tr_jdbc_sleep(client, TR_MIN(backoff_ms, remaining_ms)))
            return status;
    }
}

static tr_status add_table_context(const tr_jdbc_client *client, tr_error *err) {
    const tr_table *table = client->table->table;
    if (!tr_starts_with(err->message, client->label)) tr_error_add_prefix(err, "%s", client->label);
    tr_error_locate(err, table->pos);
    return err->status;
}

tr_status tr_jdbc_run_with_retries(tr_jdbc_client *client, int64_t retries,
                                   tr_status (*operation)(void *argument, tr_error *err), void *argument,
                                   tr_error *err) {
    for (int64_t backoff_ms = INITIAL_BACKOFF_MS;; backoff_ms = TR_MIN(4 * backoff_ms, MAX_BACKOFF_MS)) {
        if (!client->connection && connect_with_retries(client, err) != TR_OK) return add_table_context(client, err);
        tr_status status = operation(argument, err);
        if (status == TR_OK) return TR_OK;
        tr_jdbc_disconnect(client);
        if (status != TR_IO || retries-- <= 0 || client->is_cancelled) return add_table_context(client, err);
        tr_notice(client->table->context->notices, "table '%s': %s; trying again", client->table->table->name,
                  err->message);
        tr_jdbc_sleep(client, backoff_ms);
    }
}

const tr_jdbc_names *tr_jdbc_get_names(const tr_jdbc_client *client) { return &client->names; }
tr_jdbc_connection *tr_jdbc_get_connection(const tr_jdbc_client *client) { return client->connection; }
uint64_t tr_jdbc_get_connection_number(const tr_jdbc_client *client) { return client->connection_number; }

tr_status tr_jdbc_run_command(tr_jdbc_client *client, const char *sql, tr_error *err) {
    client->connection->is_value_error = false;
    return client->calls->run_command(client->connection, sql, err);
}

static tr_status prepare_statement(tr_jdbc_client *client, const char *sql, tr_jdbc_values values,
                                   tr_jdbc_statement **statement, tr_error *err) {
    client->connection->is_value_error = false;
    for (int i = 0; i < client->statements.count; i++) {
        *statement = client->statements.items[i].statement;
        if (strcmp(client->statements.items[i].sql, sql) == 0) return TR_OK;
    }
    int parameter_count;
    tr_status status =
        client->calls->prepare(client->connection, sql, values.items, values.count, statement, &parameter_count, err);
    client->connection->is_value_error = false; /* No value has been sent. */
    TR_TRY(status);
    if (parameter_count != values.count)
        return tr_fail(err, TR_BAD_SQL, "the statement takes %d parameter%s (?), and there %s %d for it",
                       parameter_count, parameter_count == 1 ? "" : "s", values.count == 1 ? "is" : "are",
                       values.count);
    TR_PUSH(client->arena, client->statements,
            (prepared_statement){tr_arena_copy_string(client->arena, tr_bytes_from_string(sql)), *statement});
    return TR_OK;
}

tr_status tr_jdbc_execute(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, size_t execution_count,
                          int64_t *matched_rows, tr_error *err) {
    tr_jdbc_statement *statement;
    int64_t ignored_rows;
    TR_TRY(prepare_statement(client, sql, values, &statement, err));
    if (execution_count == 0) return TR_OK;
    return client->calls->execute(client->connection, statement, values.items, execution_count,
                                  matched_rows ? matched_rows : &ignored_rows, err);
}

tr_status tr_jdbc_query(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, tr_error *err) {
    TR_TRY(prepare_statement(client, sql, values, &client->open_query, err));
    return client->calls->query(client->connection, client->open_query, values.items, err);
}

tr_status tr_jdbc_fetch(tr_jdbc_client *client, const tr_jdbc_value **cells, tr_error *err) {
    if (client->is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    return client->calls->fetch(client->connection, client->open_query, cells, err);
}

tr_status tr_jdbc_start_log(tr_jdbc_client *client, const tr_jdbc_log_request *request, tr_error *err) {
    return client->calls->start_log(client->connection, request, err);
}

tr_status tr_jdbc_read_log(tr_jdbc_client *client, int timeout_ms, tr_bytes *message, tr_error *err) {
    return client->calls->read_log(client->connection, timeout_ms, message, err);
}

tr_status tr_jdbc_write_log_reply(tr_jdbc_client *client, tr_bytes reply, tr_error *err) {
    return client->calls->write_log_reply(client->connection, reply, err);
}

bool tr_jdbc_is_value_error(const tr_jdbc_client *client) { return client->connection->is_value_error; }

bool tr_jdbc_read_integer(tr_jdbc_value cell, int64_t *number) {
    if (cell.is_null) return false;
    if (cell.kind == TR_JDBC_TEXT) return tr_parse_int64(cell.bytes, number) == TR_NUMBER_OK;
    *number = cell.integer;
    return cell.kind == TR_JDBC_INTEGER || cell.kind == TR_JDBC_BOOLEAN;
}

tr_status tr_jdbc_query_number(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, int64_t *number,
                               tr_error *err) {
    TR_TRY(tr_jdbc_query(client, sql, values, err));
    for (const tr_jdbc_value *cell;;) {
        TR_TRY(tr_jdbc_fetch(client, &cell, err));
        if (!cell) return TR_OK;
        if (!cell->is_null && !tr_jdbc_read_integer(*cell, number))
            return tr_fail(err, TR_BAD_DATA, "this query did not return an integer: %s", sql);
    }
}
