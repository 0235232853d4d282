/* statistics.h: ANALYZE TABLE. Its statement is a query for one row of aggregates, which the caller runs. Their values
 * become options of the table (catalog/statistics.h), so every catalog that stores options stores them. */
#pragma once

#include "sql/session.h"

struct tr_table_analysis {
    const char *table_name; /* Qualified and quoted. */
    tr_names keys;          /* The option for each column of the query. */
};

/* Parses the query, and sets `*analysis`. Both are allocated in `arena`. */
tr_status tr_sql_plan_analysis(const tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                               const tr_alter_command *command, const tr_table_analysis **analysis,
                               const tr_ast **query, tr_error *err);
/* `row` is the query's result. */
tr_status tr_sql_store_statistics(tr_sql_session *session, const tr_table_analysis *analysis, const tr_batch *row,
                                  tr_error *err);
