#include "service/tables/refresh_jobs.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "catalog/materialized.h"
#include "service/tables/inputs.h"
#include "service/tables/schedule.h"
#include "sql/materialized.h"

enum { MAX_RETRY_DELAY_MS = 5 * 60'000, PREVIOUS_REFRESH_TIMEOUT_MS = 30'000, POLL_INTERVAL_MS = 20 };

/* The owner of a job is "ID/GENERATION/BEFORE/AFTER", and the registry stores it. The last two are the progress of a
 * full refresh's schedule until the job has finished, and from then on. */
typedef struct {
    int64_t before_ms, after_ms; /* The table has every period before this time. With 0, it has none. */
} coverage;

static const char *get_option(const tr_catalog_table *table, const char *key) {
    return tr_options_get_string(&table->options, key, "");
}

bool tr_has_refresh_state(const tr_catalog_table *table, const char *state) {
    return strcmp(get_option(table, TR_REFRESH_STATE_OPTION), state) == 0;
}

/* The text after `part` and a slash, or nullptr if `text`, which may be nullptr, does not start with those. */
static const char *skip_part(const char *text, const char *part) {
    return text && tr_starts_with(text, part) && text[strlen(part)] == '/' ? text + strlen(part) + 1 : nullptr;
}

static bool is_owned(const tr_served_job *job, const tr_catalog_table *table) {
    return skip_part(job->owner, get_option(table, TR_TABLE_ID_OPTION));
}

static const char *find_coverage(const tr_served_job *job, const tr_catalog_table *table) {
    return skip_part(skip_part(job->owner, get_option(table, TR_TABLE_ID_OPTION)),
                     get_option(table, TR_GENERATION_OPTION));
}

static int64_t get_covered_ms(const tr_served_job *job, const tr_catalog_table *table) {
    char *end;
    int64_t before_ms = strtoll(find_coverage(job, table), &end, 10);
    return job->state == TR_SERVED_JOB_FINISHED && *end ? strtoll(end + 1, nullptr, 10) : before_ms;
}

const tr_served_job *tr_find_refresh_job(tr_served_jobs jobs, const tr_catalog_table *table) {
    for (int i = jobs.count - 1; i >= 0; i--)
        if (find_coverage(&jobs.items[i], table)) return &jobs.items[i];
    return nullptr;
}

tr_status tr_remove_orphan_jobs(const tr_service_context *service, tr_catalog_tables tables, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_served_jobs jobs = tr_job_registry_list(service->jobs, arena);
    for (int i = 0; i < jobs.count; i++) {
        bool is_orphan = jobs.items[i].owner != nullptr;
        for (int j = 0; j < tables.count; j++) is_orphan &= !is_owned(&jobs.items[i], tables.items[j]);
        if (is_orphan) TR_TRY(tr_job_registry_remove(service->jobs, jobs.items[i].id, err));
    }
    return TR_OK;
}

/* ---- One table ---- */

typedef struct {
    const tr_service_context *service;
    tr_arena *arena;
    const tr_catalog_table *table;
    tr_served_jobs jobs;      /* Of the whole server, before any change. */
    const tr_served_job *job; /* The table's current one, or nullptr. */
} table_jobs;

static table_jobs list_jobs(const tr_service_context *service, tr_arena *arena, const tr_catalog_table *table) {
    tr_served_jobs jobs = tr_job_registry_list(service->jobs, arena);
    return (table_jobs){service, arena, table, jobs, tr_find_refresh_job(jobs, table)};
}

static tr_status stop_jobs(const table_jobs *self, tr_error *err) {
    for (int i = 0; i < self->jobs.count; i++)
        if (is_owned(&self->jobs.items[i], self->table) && tr_is_job_active(&self->jobs.items[i]))
            TR_TRY(tr_job_registry_stop(self->service->jobs, self->jobs.items[i].id, (tr_job_stop_options){},
                                        self->arena, &(tr_served_job){}, err));
    return TR_OK;
}

/* `kept` may be nullptr. */
static tr_status remove_jobs(const table_jobs *self, const tr_served_job *kept, tr_error *err) {
    for (int i = 0; i < self->jobs.count; i++)
        if (is_owned(&self->jobs.items[i], self->table) && &self->jobs.items[i] != kept)
            TR_TRY(tr_job_registry_remove(self->service->jobs, self->jobs.items[i].id, err));
    return TR_OK;
}

/* An earlier job is only stopped until the new one has started, so that a failed ALTER can resume it. */
static tr_status replace_job(const table_jobs *self, tr_refresh_request request, coverage covered, tr_error *err) {
    const tr_catalog_table *table = self->table;
    TR_SCOPED_BUFFER(script);
    TR_TRY(tr_write_refresh_script(self->service, table, request, &script, err));
    tr_job_submission submission = {
        tr_arena_printf(self->arena, "refresh of %s.%s.%s", table->namespace.catalog, table->namespace.database,
                        table->name),
        tr_arena_printf(self->arena, "%s/%s/%" PRId64 "/%" PRId64, get_option(table, TR_TABLE_ID_OPTION),
                        get_option(table, TR_GENERATION_OPTION), covered.before_ms, covered.after_ms),
        tr_buffer_get_bytes(&script)};
    TR_TRY(stop_jobs(self, err));
    TR_TRY(tr_job_registry_submit(self->service->jobs, submission, self->arena, &(tr_served_job){}, err));
    return remove_jobs(self, nullptr, err);
}

static tr_status load_zone(const table_jobs *self, const tr_zone **zone, tr_error *err) {
    const char *server_zone = tr_options_get_string(&self->service->settings, "table.local-time-zone", nullptr);
    return tr_zone_load(
        self->arena,
        tr_options_get_string(&self->table->options, TR_SAVED_SETTING_PREFIX "table.local-time-zone", server_zone),
        zone, err);
}

static tr_status refresh_now(const table_jobs *self, tr_options partition, tr_error *err) {
    const tr_zone *zone;
    TR_TRY(load_zone(self, &zone, err));
    int64_t before_ms = self->job ? get_covered_ms(self->job, self->table) : 0;
    int64_t after_ms = partition.count ? before_ms : tr_get_period_start_ms(self->table, zone, tr_get_wall_clock_ms());
    return replace_job(self, (tr_refresh_request){partition}, (coverage){before_ms, after_ms}, err);
}

static tr_status refresh_if_due(const table_jobs *self, tr_error *err) {
    int64_t now_ms = tr_get_wall_clock_ms(), covered_ms = get_covered_ms(self->job, self->table);
    int64_t retry_delay_ms = TR_MIN(tr_get_freshness_ms(&self->table->options), MAX_RETRY_DELAY_MS);
    if (self->job->state == TR_SERVED_JOB_FAILED && now_ms - self->job->end_ms < retry_delay_ms) return TR_OK;
    if (covered_ms == 0) return refresh_now(self, (tr_options){}, err);
    const tr_zone *zone;
    TR_TRY(load_zone(self, &zone, err));
    if (covered_ms >= tr_get_period_start_ms(self->table, zone, now_ms)) return TR_OK;
    tr_refresh_request request = {};
    int64_t end_ms = tr_plan_next_period(self->arena, self->table, zone, covered_ms, now_ms, &request.partition);
    return replace_job(self, request, (coverage){covered_ms, end_ms}, err);
}

tr_status tr_reconcile_table(const tr_service_context *service, tr_sql_session *session, const tr_catalog_table *table,
                             tr_notices *notices, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    table_jobs self = list_jobs(service, arena, table);
    bool is_continuous = tr_is_refreshed_continuously(&table->options);
    if (tr_has_refresh_state(table, TR_REFRESH_DROPPING)) {
        TR_TRY(remove_jobs(&self, nullptr, err));
        tr_release_inputs(session, table, nullptr, notices);
        return tr_sql_drop_materialized(session, table, err);
    }
    if (tr_has_refresh_state(table, TR_REFRESH_SUSPENDED)) {
        if (is_continuous) TR_TRY(stop_jobs(&self, err));
        return remove_jobs(&self, self.job, err);
    }
    if (!self.job) {
        TR_TRY(tr_sql_update_storage(session, table, err));
        return refresh_now(&self, (tr_options){}, err);
    }
    TR_TRY(remove_jobs(&self, self.job, err));
    if (self.job->state == TR_SERVED_JOB_STOPPED)
        return tr_job_registry_resume(service->jobs, self.job->id, (tr_bytes){}, err);
    self = list_jobs(service, arena, table);
    return is_continuous || tr_is_job_active(self.job) ? TR_OK : refresh_if_due(&self, err);
}

tr_status tr_restart_refresh_job(const tr_service_context *service, const tr_catalog_table *table,
                                 tr_options sink_options, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    table_jobs self = list_jobs(service, arena, table);
    if (!self.job || self.job->state == TR_SERVED_JOB_FINISHED || (tr_is_job_active(self.job) && !sink_options.count))
        return TR_OK;
    TR_SCOPED_BUFFER(script);
    TR_TRY(tr_write_refresh_script(service, table, (tr_refresh_request){.sink_options = sink_options}, &script, err));
    TR_TRY(stop_jobs(&self, err));
    return tr_job_registry_resume(service->jobs, self.job->id, tr_buffer_get_bytes(&script), err);
}

tr_status tr_start_full_refresh(const tr_service_context *service, const tr_catalog_table *table, tr_options partition,
                                tr_error *err) {
    int64_t deadline_ms = tr_get_monotonic_ms() + PREVIOUS_REFRESH_TIMEOUT_MS;
    for (;; poll(nullptr, 0, POLL_INTERVAL_MS)) {
        TR_SCOPED_ARENA(arena);
        table_jobs self = list_jobs(service, arena, table);
        /* A refresh of the whole table includes whatever the running one would replace. */
        if (!self.job || !tr_is_job_active(self.job) || partition.count == 0) return refresh_now(&self, partition, err);
        if (tr_get_monotonic_ms() >= deadline_ms)
            return tr_with_hint(err,
                                tr_fail(err, TR_IO, "job %s is still refreshing table '%s'", self.job->id, table->name),
                                "repeat the statement when SHOW JOBS lists that job as finished");
    }
}
