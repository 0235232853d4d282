/* refresh_jobs.h: makes the storage and the jobs of a materialized table agree with its definition.
 *
 * A statement first commits the definition, and then calls tr_reconcile_table, as the server does when it starts. That
 * call is idempotent, so a crash at any point loses nothing but time. One thread at a time calls these functions. */
#pragma once

#include "service/jobs/registry.h"
#include "service/tables/refresh_plan.h"

/* The newest job of the table's current generation. It is in `jobs`, or nullptr. */
const tr_served_job *tr_find_refresh_job(tr_served_jobs jobs, const tr_catalog_table *table);
/* Removes the jobs of tables other than `tables`. */
tr_status tr_remove_orphan_jobs(const tr_service_context *service, tr_catalog_tables tables, tr_error *err);

bool tr_has_refresh_state(const tr_catalog_table *table, const char *state);
static inline bool tr_is_job_active(const tr_served_job *job) {
    return job->state == TR_SERVED_JOB_RUNNING || job->state == TR_SERVED_JOB_RESTARTING;
}

/* Also starts a full refresh that is due, and completes a DROP. `session` is a session of the server. */
tr_status tr_reconcile_table(const tr_service_context *service, tr_sql_session *session, const tr_catalog_table *table,
                             tr_notices *notices, tr_error *err);
/* Starts the job of a continuous table again from its checkpoint, with `sink_options`. It does nothing without one. */
tr_status tr_restart_refresh_job(const tr_service_context *service, const tr_catalog_table *table,
                                 tr_options sink_options, tr_error *err);
/* Starts a full refresh now, once the previous one has ended. */
tr_status tr_start_full_refresh(const tr_service_context *service, const tr_catalog_table *table, tr_options partition,
                                tr_error *err);
