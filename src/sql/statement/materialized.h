/* materialized.h: validates the statements on materialized tables. The server applies them; see sql/materialized.h. */
#pragma once

#include "sql/statement/execute.h"

/* `*old` is the stored definition and `*table` the one after the statement. Each is nullptr if there is none, and both
 * are if the statement has no effect. The transaction must be committed only by a check. */
tr_status tr_plan_materialized_command(const tr_execution *execution, const tr_materialized_command *command,
                                       const tr_catalog_table **old, tr_catalog_table **table, tr_error *err);
/* For the CREATE statement of a catalog file. */
tr_status tr_restore_materialized_table(const tr_execution *execution, const tr_materialized_command *command,
                                        tr_error *err);
/* Fails if `table` is materialized, since only its refresh may change it. `verb` starts the message: "DROP TABLE". */
tr_status tr_check_not_materialized(const tr_catalog_table *table, const char *verb, tr_pos pos, tr_error *err);
/* If `sink` writes a multiset, makes its input the distinct rows and their counts. */
tr_status tr_count_duplicates(tr_arena *arena, tr_node *sink, tr_error *err);
