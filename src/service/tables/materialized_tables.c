/* materialized_tables.c: the scheduler, which reconciles every table once a second. statements.c has the DDL. */
#include "service/tables/internal.h"

#include <errno.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"
#include "catalog/materialized.h"
#include "service/tables/refresh_jobs.h"
#include "sql/materialized.h"

enum { TICK_MS = 1000, RETRY_DELAY_MS = 10'000 };

static void log_failure(const tr_materialized_tables *self, const tr_error *err) {
    char text[TR_ERROR_TEXT_BYTES];
    tr_error_format(err, text, sizeof text);
    tr_session_log(self->service->session, TR_LOG_ERROR, text);
}

/* Also forgets the retries that are due. */
static bool is_retry_pending(tr_materialized_tables *self, uint64_t id_hash) {
    for (size_t i = self->retries.count; i-- > 0;) {
        if (self->retries.items[i].retry_at_ms <= tr_get_monotonic_ms())
            self->retries.items[i] = self->retries.items[--self->retries.count];
        else if (self->retries.items[i].id_hash == id_hash)
            return true;
    }
    return false;
}

static tr_status reconcile_tables(void *argument, tr_error *err) {
    tr_materialized_tables *self = argument;
    TR_SCOPED_LOCK(&self->lock);
    TR_SCOPED_ARENA(arena);
    tr_catalog_tables tables;
    TR_TRY(tr_sql_list_materialized(self->session, arena, &tables, err));
    for (int i = 0; i < tables.count && !self->latch.stop_requested; i++) {
        const tr_catalog_table *table = tables.items[i];
        uint64_t id_hash =
            tr_hash(tr_bytes_from_string(tr_options_get_string(&table->options, TR_TABLE_ID_OPTION, "")));
        if (is_retry_pending(self, id_hash) ||
            tr_reconcile_table(self->service, self->session, table, self->service->session->notices, err) == TR_OK)
            continue;
        tr_error_add_prefix(err, "materialized table '%s'", table->name);
        log_failure(self, err);
        TR_APPEND(self->retries, (tr_table_retry){id_hash, tr_get_monotonic_ms() + RETRY_DELAY_MS});
    }
    return TR_OK;
}

/* A tick follows each whole second of the wall clock, at which every period starts. */
static void *run_scheduler(void *argument) {
    tr_materialized_tables *self = argument;
    int64_t delay_ms = 0;
    for (;;) {
        delay_ms += TICK_MS - tr_get_wall_clock_ms() % TICK_MS + 1;
        tr_latch_wait(&self->latch, tr_get_monotonic_ms() + delay_ms, nullptr, 0);
        if (self->latch.stop_requested) return nullptr;
        tr_error err;
        delay_ms = tr_catch_errors(reconcile_tables, self, &err) == TR_OK ? 0 : RETRY_DELAY_MS;
        if (delay_ms) log_failure(self, &err);
    }
}

static tr_status start_tables(tr_materialized_tables *self, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_catalog_tables tables;
    self->arena = tr_arena_create();
    TR_TRY(tr_latch_open(&self->latch, err));
    TR_TRY(tr_open_server_session(self->service, self->arena, &self->session, err));
    TR_TRY(tr_sql_list_materialized(self->session, arena, &tables, err));
    TR_TRY(tr_remove_orphan_jobs(self->service, tables, err));
    TR_TRY(reconcile_tables(self, err));
    errno = tr_thread_start(&self->scheduler, run_scheduler, self);
    self->has_scheduler = errno == 0;
    return self->has_scheduler ? TR_OK : tr_fail_errno(err, "cannot start the scheduler of materialized tables");
}

tr_status tr_materialized_tables_open(tr_service_context *service, tr_materialized_tables **tables, tr_error *err) {
    tr_materialized_tables *self = tr_alloc(sizeof *self);
    *self = (tr_materialized_tables){service, PTHREAD_MUTEX_INITIALIZER};
    TR_ON_UNWIND(tr_materialized_tables_close, self);
    tr_status status = start_tables(self, err);
    *tables = status == TR_OK ? self : nullptr;
    if (status != TR_OK) tr_materialized_tables_close(self);
    return status;
}

void tr_materialized_tables_close(tr_materialized_tables *tables) {
    if (!tables) return;
    if (tables->has_scheduler) {
        tr_latch_request_stop(&tables->latch);
        pthread_join(tables->scheduler, nullptr);
    }
    tr_latch_close(&tables->latch);
    tr_arena_destroy(tables->arena);
    free(tables->retries.items);
    free(tables);
}

/* It has its own session, since a statement may hold the lock for as long as its job takes to start. */
tr_status tr_materialized_tables_list(tr_materialized_tables *tables, tr_arena *arena,
                                      tr_materialized_table_statuses *statuses, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    tr_sql_session *session;
    tr_catalog_tables definitions;
    *statuses = (tr_materialized_table_statuses){};
    TR_TRY(tr_open_server_session(tables->service, scratch, &session, err));
    TR_TRY(tr_sql_list_materialized(session, scratch, &definitions, err));
    tr_served_jobs jobs = tr_job_registry_list(tables->service->jobs, arena);
    for (int i = 0; i < definitions.count; i++) {
        const tr_catalog_table *table = definitions.items[i];
        const tr_served_job *job = tr_find_refresh_job(jobs, table);
        (void)tr_sql_locate_storage(session, scratch, &table,
                                    err); /* An unreachable catalog must not hide the others. */
        const char *refresh_time = tr_options_get_string(&table->connector_options, TR_REFRESH_TIME_OPTION, "0");
        TR_PUSH(arena, *statuses,
                (tr_materialized_table_status){
                    tr_format_table_name(arena, table), tr_sql_format_query(arena, table),
                    tr_is_refreshed_continuously(&table->options), tr_has_refresh_state(table, TR_REFRESH_SUSPENDED),
                    tr_get_freshness_ms(&table->options), strtoll(refresh_time, nullptr, 10), job ? job->id : nullptr});
    }
    return TR_OK;
}

void tr_warn_if_refresh_failed(const tr_client *client, const tr_table *table) {
    if (!tr_options_find(&table->options, TR_TABLE_ID_OPTION)) return;
    TR_SCOPED_ARENA(arena);
    const tr_served_job *job = tr_find_refresh_job(tr_job_registry_list(client->service->jobs, arena),
                                                   &(tr_catalog_table){.options = table->options});
    if (job && job->state == TR_SERVED_JOB_FAILED)
        tr_notice(client->engine.notices, "materialized table '%s' is stale, since its job '%s' has failed: %s",
                  table->name, job->id, job->error ? job->error : "see its log");
}
