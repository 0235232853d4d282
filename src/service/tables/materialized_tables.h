/* materialized_tables.h: tables that the server keeps equal to a query. Each is an Iceberg table and the job that
 * refreshes it. All functions but open and close are thread-safe. */
#pragma once

#include "service/client.h"

typedef struct tr_materialized_tables tr_materialized_tables;

typedef struct {
    const char *name; /* Qualified and quoted. */
    const char *query;
    bool is_continuous, is_suspended;
    int64_t freshness_ms;
    int64_t refreshed_at_ms; /* Since 1970: its last commit, or 0. */
    const char *job_id;      /* Its current or last job, or nullptr. */
} tr_materialized_table_status;
typedef TR_LIST(tr_materialized_table_status) tr_materialized_table_statuses;

/* After the job registry has opened. Completes any change that a crash interrupted, and schedules full refreshes. */
tr_status tr_materialized_tables_open(tr_service_context *service, tr_materialized_tables **tables, tr_error *err);
void tr_materialized_tables_close(tr_materialized_tables *tables); /* Accepts nullptr. */

tr_status tr_materialized_tables_list(tr_materialized_tables *tables, tr_arena *arena,
                                      tr_materialized_table_statuses *statuses, tr_error *err);

/* Sends a notice to `client` if `table` is a materialized table whose refresh has failed. */
void tr_warn_if_refresh_failed(const tr_client *client, const tr_table *table);

/* CREATE, ALTER or DROP MATERIALIZED TABLE. The result of REFRESH is the ID of its job. */
tr_status tr_execute_materialized_command(tr_client *client, const tr_materialized_command *command, tr_result **result,
                                          tr_error *err);
