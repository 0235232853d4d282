/* mysql_connection.h: a connection of the driver for MySQL, which mysql.c opens and mysql_binlog.c may stream from. */
#pragma once

#include <mysql.h>

#include "base/library.h"
#include "connector/jdbc/driver.h"

// clang-format off
#define TR_MYSQL_CALLS(X) \
    X(init) X(optionsv) X(real_connect) X(close) X(error) X(get_socket) X(get_ssl_cipher) X(real_query) \
    X(stmt_init) X(stmt_prepare) X(stmt_close) X(stmt_error) X(stmt_errno) X(stmt_param_count) X(stmt_field_count) \
    X(stmt_bind_param) X(stmt_execute) X(stmt_affected_rows) X(stmt_result_metadata) X(stmt_bind_result) \
    X(stmt_fetch) X(stmt_fetch_column) X(stmt_free_result) X(stmt_more_results) X(stmt_next_result) \
    X(fetch_field_direct) X(free_result) X(stmt_sqlstate) X(warning_count) X(client_register_plugin) \
    X(get_client_version) X(client_find_plugin) X(net_read_packet)
// clang-format on

typedef enum {
    TR_MYSQL_ZERO_DATE_FAILS,
    TR_MYSQL_ZERO_DATE_IS_NULL,
    TR_MYSQL_ZERO_DATE_IS_ROUNDED
} tr_mysql_zero_date_policy;

typedef struct {
    tr_jdbc_connection base;
    struct {
#define TR_MYSQL_MEMBER(name) TR_LIBRARY_MEMBER(mysql_, name)
        TR_MYSQL_CALLS(TR_MYSQL_MEMBER)
#undef TR_MYSQL_MEMBER
        typeof(&mysql_errno) error_number; /* Under its own name it would be C's macro. */
    } api;
    MYSQL *connection;
    tr_arena *arena;
    TR_LIST(MYSQL_STMT *) handles;
    tr_mysql_zero_date_policy zero_dates;
    int64_t max_packet_bytes;
    int64_t arrived_log_bytes; /* An estimate of what can be read without waiting; too high with TLS. */
} tr_mysql_connection;

/* Fails with the connection's last error. */
tr_status tr_mysql_fail_connection(const tr_mysql_connection *self, tr_error *err);
