/* materialized.h: what the server needs from a session to maintain materialized tables. Each result is allocated or
 * pinned in `arena`. */
#pragma once

#include "sql/session.h"

/* From now on, the default catalog stores materialized tables, and tables without a connector, as Iceberg tables under
 * `directory`. Call it before any statement. */
void tr_sql_set_warehouse(tr_sql_session *session, const char *directory);

/* Validates `command`, and changes nothing. `*old` is the stored definition and `*table` the one after the statement.
 * Each is nullptr if there is none, and both are if the statement has no effect. */
tr_status tr_sql_plan_materialized(tr_sql_session *session, tr_arena *arena, const tr_materialized_command *command,
                                   const tr_catalog_table **old, tr_catalog_table **table, tr_error *err);
/* Whether the two differ in more than their comment. */
bool tr_sql_is_redefined(const tr_catalog_table *old, const tr_catalog_table *table);

tr_names tr_sql_get_jars(const tr_sql_session *session); /* Those of ADD JAR. */

const char *tr_sql_format_query(tr_arena *arena, const tr_catalog_table *table); /* Without secrets. */

/* In every catalog, and without their connector options. */
tr_status tr_sql_list_materialized(tr_sql_session *session, tr_arena *arena, tr_catalog_tables *tables, tr_error *err);
/* Replaces `*table` with a copy that has the connector options of its storage, as that is now. */
tr_status tr_sql_locate_storage(tr_sql_session *session, tr_arena *arena, const tr_catalog_table **table,
                                tr_error *err);
/* The views and tables that the query of `table` reads. */
tr_status tr_sql_list_inputs(tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                             tr_catalog_tables *inputs, tr_error *err);

/* Puts a temporary table, or the definition of a materialized one. Fails if any other kind of table has that name. */
tr_status tr_sql_store_table(tr_sql_session *session, const tr_catalog_table *table, tr_error *err);
/* Creates or alters the Iceberg table of a materialized table. */
tr_status tr_sql_update_storage(tr_sql_session *session, const tr_catalog_table *table, tr_error *err);
/* Drops the Iceberg table, and then the definition. */
tr_status tr_sql_drop_materialized(tr_sql_session *session, const tr_catalog_table *table, tr_error *err);
