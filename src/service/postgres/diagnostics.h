/* diagnostics.h: errors and notices, as PostgreSQL reports them. */
#pragma once

#include "service/postgres/connection.h"

/* The SQLSTATE codes of the port's own errors. */
#define TR_PG_ACTIVE_TRANSACTION "25001"
#define TR_PG_CANNOT_CHANGE_VARIABLE "55P02"
#define TR_PG_DUPLICATE_CURSOR "42P03"
#define TR_PG_DUPLICATE_STATEMENT "42P05"
#define TR_PG_FEATURE_NOT_SUPPORTED "0A000"
#define TR_PG_INVALID_AUTHORIZATION "28000"
#define TR_PG_INVALID_BINARY "22P03"
#define TR_PG_INVALID_CURSOR_NAME "34000"
#define TR_PG_INVALID_ENCODING "22021"
#define TR_PG_INVALID_PASSWORD "28P01"
#define TR_PG_INVALID_SAVEPOINT "3B001"
#define TR_PG_INVALID_STATEMENT_NAME "26000"
#define TR_PG_INVALID_TEXT "22P02"
#define TR_PG_INVALID_VALUE "22023"
#define TR_PG_LIMIT_EXCEEDED "54000"
#define TR_PG_NO_ACTIVE_TRANSACTION "25P01"
#define TR_PG_PORTAL_NOT_READY "55000"
#define TR_PG_PROTOCOL_VIOLATION "08P01"
#define TR_PG_READ_ONLY_TRANSACTION "25006"
#define TR_PG_SYNTAX_ERROR "42601"
#define TR_PG_UNDEFINED_OBJECT "42704"

/* Drivers recognize this error by its routine or its message, and prepare the statement again. */
#define TR_PG_STALE_STATEMENT_MESSAGE "cached plan must not change result type"
#define TR_PG_STALE_STATEMENT_ROUTINE "RevalidateCachedQuery"

/* Like tr_fail, with the error's SQLSTATE. Any other error gets one from its status and its message. */
#define tr_pg_fail(connection, code, err, ...) ((connection)->sqlstate = (code), tr_fail(err, TR_BAD_SQL, __VA_ARGS__))

/* Returns `status`, and assigns `code` if that is TR_BAD_DATA. */
static inline tr_status tr_pg_classify_bad_data(tr_pg_connection *connection, const char *code, tr_status status) {
    if (status == TR_BAD_DATA) connection->sqlstate = code;
    return status;
}

/* Whether `err` is located in `text`, and not in a view's definition, for example. If so, it sets `*offset`. */
[[nodiscard]] bool tr_pg_find_error_offset(const tr_error *err, tr_bytes text, size_t *offset);

/* `severity` is "ERROR" or "FATAL". It writes the pending notices first. */
void tr_pg_write_error(tr_pg_connection *connection, const char *severity, const tr_error *err);
void tr_pg_write_warning(tr_pg_connection *connection, const char *text);

void tr_pg_queue_notice(void *user, const char *text); /* Any thread. `user` is the connection. */
void tr_pg_write_notices(tr_pg_connection *connection);
