/* client.h: a connection to a table's database, which is opened on demand and reopened after a failure. One thread at a
 * time may use it, except for tr_jdbc_cancel. */
#pragma once

#include "connector/jdbc/sql.h"

typedef struct tr_jdbc_client tr_jdbc_client;
typedef TR_LIST(tr_jdbc_value) tr_jdbc_values;

tr_jdbc_client *tr_jdbc_client_create(const tr_jdbc_table *table);
void tr_jdbc_client_destroy(tr_jdbc_client *client);
void tr_jdbc_cancel(tr_jdbc_client *client); /* Makes the current call and all later ones fail promptly. */

/* Frees the server's resources for the connection, such as prepared statements. The next operation reconnects. */
void tr_jdbc_disconnect(tr_jdbc_client *client);

/* Runs `operation` on a connection. After a transient error it retries on a new connection, at most `retries` times. A
 * failure of the first connection is not retried. The error names the table. */
tr_status tr_jdbc_run_with_retries(tr_jdbc_client *client, int64_t retries,
                                   tr_status (*operation)(void *argument, tr_error *err), void *argument,
                                   tr_error *err);
bool tr_jdbc_sleep(const tr_jdbc_client *client, int64_t ms); /* False if the client is cancelled. */

/* The remaining functions are for use within `operation`. A statement is prepared once for each connection. */
const tr_jdbc_names *tr_jdbc_get_names(const tr_jdbc_client *client);
tr_jdbc_connection *tr_jdbc_get_connection(const tr_jdbc_client *client); /* nullptr while disconnected. */
uint64_t tr_jdbc_get_connection_number(const tr_jdbc_client *client); /* From 1; incremented for each new connection. */
tr_status tr_jdbc_run_command(tr_jdbc_client *client, const char *sql, tr_error *err);
/* `values` are the parameters of the first execution, and are followed in memory by those of the others. An
 * `execution_count` of 0 only prepares the statement. `matched_rows` may be nullptr. */
tr_status tr_jdbc_execute(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, size_t execution_count,
                          int64_t *matched_rows, tr_error *err);
tr_status tr_jdbc_query(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, tr_error *err);
tr_status tr_jdbc_fetch(tr_jdbc_client *client, const tr_jdbc_value **cells,
                        tr_error *err); /* As the driver's `fetch`. */
/* As the driver's operations of these names. */
tr_status tr_jdbc_start_log(tr_jdbc_client *client, const tr_jdbc_log_request *request, tr_error *err);
tr_status tr_jdbc_read_log(tr_jdbc_client *client, int timeout_ms, tr_bytes *message, tr_error *err);
tr_status tr_jdbc_write_log_reply(tr_jdbc_client *client, tr_bytes reply, tr_error *err);
/* Whether the last command, statement or query failed because of a value. The connection is then
 * usable, but an open transaction must be rolled back, at least to a savepoint. */
bool tr_jdbc_is_value_error(const tr_jdbc_client *client);
[[nodiscard]] bool tr_jdbc_read_integer(tr_jdbc_value cell, int64_t *number); /* False if `cell` is not an integer. */
/* For a query that returns one integer. `*number` is unchanged if there is no row, or if the value is NULL. */
tr_status tr_jdbc_query_number(tr_jdbc_client *client, const char *sql, tr_jdbc_values values, int64_t *number,
                               tr_error *err);

#define TR_JDBC_VALUES(...)                                                                                            \
    ((tr_jdbc_values){(tr_jdbc_value[]){__VA_ARGS__}, TR_COUNT(((tr_jdbc_value[]){__VA_ARGS__}))})
