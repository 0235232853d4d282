/* catalog_query.h: queries on pg_catalog and information_schema, in PostgreSQL's dialect. A catalog of the session is
 * a PostgreSQL database, and its databases are the schemas. Call these functions on the session's thread. */
#pragma once

#include <stdatomic.h>

#include "service/result.h"
#include "sql/session.h"

typedef struct {
    tr_sql_session *sql;
    const char *user_name;
    int32_t process_id;
    /* What SHOW returns for `name`, which is in lower case; nullptr if there is no such parameter. */
    const char *(*get_setting)(void *connection, const char *name);
    void *connection;
    const atomic_bool *is_cancelled; /* Any thread may set it. The query then fails with TR_CANCELLED. */
    int64_t timeout_ms;              /* 0 selects the default. */
    /* Optional. Does what SET does. */
    tr_status (*set_setting)(void *connection, const char *name, const char *value, tr_error *err);
} tr_pg_catalog_session;

/* Whether the statement in `sql` is a query that reads a system relation, or that reads no table and calls a system
 * function such as version(). It reads no external catalog unless a table's name could be that of a system relation. */
bool tr_pg_is_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql);

/* Sets the row type, and the OID of the type of each of $1, $2, ..., all in `arena`. */
tr_status tr_pg_describe_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql, tr_arena *arena,
                                       const tr_type **row, tr_ints *parameter_oids, tr_error *err);
/* Each of `parameters` is in PostgreSQL's text format, or is nullptr for NULL. `*result` already holds all rows. */
tr_status tr_pg_execute_catalog_query(const tr_pg_catalog_session *session, tr_bytes sql, tr_names parameters,
                                      tr_result **result, tr_error *err);
