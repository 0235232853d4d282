/* session_script.h: a statement as a script that another process can run. */
#pragma once

#include "sql/session.h"

/* Appends the session's settings, the definitions that `statement` uses, its current namespace, and `statement`, which
 * is an INSERT, a statement set or the execution of a compiled plan whose file exists. Options are not redacted, and
 * keep their references to environment variables. The objects of an external catalog are not copied. */
tr_status tr_sql_write_script(tr_sql_session *session, const tr_ast *statement, tr_buffer *script, tr_error *err);

/* The INSERT that fills the table of a CREATE TABLE AS, in `arena`. `has_created_table` is false if IF NOT EXISTS has
 * found a table, whose columns are then matched by position. */
tr_status tr_sql_make_insert(tr_sql_session *session, const tr_create_table_command *command, bool has_created_table,
                             tr_arena *arena, const tr_ast **insert, tr_error *err);
