/* session.h: the engine's session behind a connection. */
#pragma once

#include "service/postgres/connection.h"

/* Opens it with the startup parameters. If one is open, it replaces that, with its statements and portals. */
tr_status tr_pg_open_session(tr_pg_connection *connection, tr_error *err);
void tr_pg_close_session(tr_pg_connection *connection); /* Does nothing if none is open. */

/* Executes `prefix`, followed by `name` in quotes unless that is nullptr. The statement must have no rows. */
tr_status tr_pg_execute_internal(tr_pg_connection *connection, const char *prefix, const char *name, tr_error *err);
/* The zone is valid until `arena` is destroyed. */
tr_status tr_pg_get_zone(tr_pg_connection *connection, tr_arena *arena, const tr_zone **zone, tr_error *err);
