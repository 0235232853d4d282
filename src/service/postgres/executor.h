/* executor.h: describes and executes statements of every kind, for both the simple and the extended protocol. */
#pragma once

#include "service/postgres/portal.h"

/* Each writes a RowDescription or NoData. */
tr_status tr_pg_describe_statement(tr_pg_connection *connection, tr_pg_statement *statement, tr_error *err);
tr_status tr_pg_describe_portal(tr_pg_connection *connection, tr_pg_portal *portal, tr_error *err);

/* Writes up to `max_row_count` rows, and then CommandComplete or PortalSuspended. In a simple query, it writes their
 * RowDescription first. The caller holds a reference to `portal`, which its own statement may close. */
tr_status tr_pg_execute_portal(tr_pg_connection *connection, tr_pg_portal *portal, bool is_simple_query,
                               int64_t max_row_count, tr_error *err);
