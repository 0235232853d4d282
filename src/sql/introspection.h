/* introspection.h: read access to a session's catalogs, for code that lists them outside a statement. */
#pragma once

#include "sql/session.h"
#include "sql/statement/execute.h"

/* Starts a transaction on the current definitions, which is never committed. It lasts until `arena` is destroyed. */
tr_status tr_sql_begin_introspection(tr_sql_session *session, tr_arena *arena, tr_execution *execution, tr_error *err);
