/* inputs.h: adapts the tables that a continuous refresh reads, whose options were chosen with one job in mind. */
#pragma once

#include "sql/session.h"

/* Temporary copies of the inputs of `table` that its job reads with other options than they declare. */
tr_status tr_list_adapted_inputs(tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                                 tr_catalog_tables *adapted, tr_error *err);
/* Drops the replication slots that jobs of `table` have used, except those that `successor` uses. `successor` may be
 * nullptr. A failure is only a notice, since an unreachable database must not prevent a DROP. */
void tr_release_inputs(tr_sql_session *session, const tr_catalog_table *table, const tr_catalog_table *successor,
                       tr_notices *notices);
