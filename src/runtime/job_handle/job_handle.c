/* job_handle.c: the handle's lifetime, and the events of runs and checkpoints. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/sanitize.h"
#include "runtime/job_handle/internal.h"

enum { MAX_NAME_BYTES = 200 };

const char *tr_format_job_name(tr_arena *arena, const tr_plan *plan, const tr_context *context) {
    const char *name = tr_options_get_string(&context->settings, "pipeline.name", nullptr), *tables = nullptr;
    for (int i = 0; i < plan->sinks.count; i++) {
        const tr_table *table = plan->sinks.items[i]->sink.table;
        if (table)
            tables = tr_arena_printf(arena, "%s%s%s", tables ? tables : "insert-into_", tables ? "," : "", table->name);
    }
    return tr_sanitize_text(arena, tr_bytes_from_string(name ? name : tables ? tables : "collect"), MAX_NAME_BYTES);
}

void tr_generate_id(char id[TR_REQUEST_ID_BYTES]) {
    snprintf(id, TR_REQUEST_ID_BYTES, "%016" PRIx64 "%016" PRIx64, tr_random_make_seed(), tr_random_make_seed());
}

tr_job_handle *tr_job_handle_create(const tr_plan *plan, const tr_context *context, tr_latch *control,
                                    bool takes_checkpoints) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_job_handle *handle = TR_NEW(arena, tr_job_handle);
    handle->reference_count = 1;
    handle->committing_node = TR_NO_NODE;
    handle->restart_strategy = "none";
    tr_generate_id(handle->id);
    handle->name = tr_format_job_name(arena, plan, context);
    handle->running_since_ms = handle->started_ms = tr_get_wall_clock_ms();
    handle->takes_checkpoints = takes_checkpoints;
    handle->context = context;
    handle->control = control;
    handle->arena = arena;
    handle->failures = TR_RAW_ARRAY(arena, tr_failure_record, TR_MAX_FAILURE_REPORTS);
    handle->metrics = tr_metrics_create(plan, context);
    tr_diagnosis_log_init(&handle->diagnosis_log);
    pthread_mutex_init(&handle->lock, nullptr);
    pthread_mutex_init(&handle->subscriptions_lock, nullptr);
    return handle;
}

void tr_job_handle_set_id(tr_job_handle *handle, const char *id) { snprintf(handle->id, sizeof handle->id, "%s", id); }

tr_job_handle *tr_job_handle_retain(tr_job_handle *handle) {
    handle->reference_count++;
    return handle;
}

void tr_job_handle_release(tr_job_handle *handle) {
    if (!handle || --handle->reference_count) return;
    tr_metrics_destroy(handle->metrics);
    tr_diagnosis_log_destroy(&handle->diagnosis_log);
    for (int i = 0; i < TR_MAX_CHECKPOINT_REPORTS; i++) free((char *)handle->checkpoints[i].path);
    free((char *)handle->latest_savepoint.path);
    free((char *)handle->latest_restored.path);
    pthread_mutex_destroy(&handle->lock);
    pthread_mutex_destroy(&handle->subscriptions_lock);
    tr_arena_destroy(handle->arena);
}

const char *tr_job_handle_get_id(const tr_job_handle *handle) { return handle->id; }

tr_metrics *tr_job_handle_get_metrics(const tr_job_handle *handle) { return handle->metrics; }

tr_job_state tr_job_handle_get_state_locked(const tr_job_handle *handle) {
    return handle->has_ended                                    ? handle->final_state
           : handle->restarting_run_count                       ? TR_JOB_RESTARTING
           : handle->starting_run_count || !handle->has_started ? TR_JOB_INITIALIZING
                                                                : TR_JOB_RUNNING;
}

tr_job_state tr_job_handle_get_state(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    tr_job_state state = tr_job_handle_get_state_locked(handle);
    pthread_mutex_unlock(&handle->lock);
    return state;
}

const char *tr_get_job_state_name(tr_job_state state) {
    static const char *const names[] = {"INITIALIZING", "RUNNING", "RESTARTING", "FINISHED", "CANCELED", "FAILED"};
    return names[state];
}

void tr_job_handle_cancel(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    handle->is_cancelled = true;
    if (!handle->has_ended) tr_latch_request_stop(handle->control);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_drain(tr_job_handle *handle) {
    TR_SCOPED_LOCK(&handle->lock);
    handle->is_draining = true;
    if (!handle->has_ended) tr_latch_set(handle->control);
}

bool tr_job_handle_is_draining(const tr_job_handle *handle) { return handle->is_draining; }

static bool is_failure(const tr_error *outcome) {
    return outcome->status != TR_OK && outcome->status != TR_CANCELLED && outcome->status != TR_CLOSED;
}

static void record_failure(tr_failure_record *failure, const tr_error *outcome) {
    failure->at_ms = tr_get_wall_clock_ms();
    tr_error_format(outcome, failure->text, sizeof failure->text);
}

void tr_job_handle_terminate(tr_job_handle *handle, const tr_error *outcome) {
    tr_metrics_stop_sampling(handle->metrics);
    pthread_mutex_lock(&handle->lock);
    handle->has_ended = true;
    handle->ended_ms = tr_get_wall_clock_ms();
    handle->final_state = is_failure(outcome)                                       ? TR_JOB_FAILED
                          : handle->is_cancelled || outcome->status == TR_CANCELLED ? TR_JOB_CANCELED
                                                                                    : TR_JOB_FINISHED;
    handle->is_stopped = !is_failure(outcome) && !handle->has_input_ended && handle->control->stop_requested;
    if (is_failure(outcome)) record_failure(&handle->final_failure, outcome);
    tr_cancel_savepoint_requests(handle);
    tr_triggers_cancel(handle);
    pthread_mutex_unlock(&handle->lock);
    tr_subscriptions_end(handle);
}

/* ---- Runs ---- */

void tr_job_handle_on_run_started(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    handle->has_started = true;
    handle->starting_run_count++;
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_on_no_slots(tr_job_handle *handle) {
    /* The load of its former slots is now reported by other processes. */
    tr_metrics_reset_gauge(handle->metrics, TR_RECOMMENDED_WORKERS);
    tr_metrics_reset_gauge(handle->metrics, TR_NEEDED_WORKERS);
    pthread_mutex_lock(&handle->lock);
    handle->has_been_ready = handle->has_started = true;
    pthread_mutex_unlock(&handle->lock);
}

static void schedule_checkpoint(tr_job_handle *handle) {
    handle->next_checkpoint_ms = tr_saturating_add(tr_get_wall_clock_ms(), handle->checkpoint_schedule.interval_ms);
}

void tr_job_handle_on_run_ready(tr_job_handle *handle, tr_run_status *run, bool has_restored_state) {
    pthread_mutex_lock(&handle->lock);
    handle->restores += has_restored_state;
    handle->has_been_ready = run->is_ready = true;
    handle->starting_run_count--;
    schedule_checkpoint(handle);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_set_restarting(tr_job_handle *handle, bool is_restarting) {
    pthread_mutex_lock(&handle->lock);
    handle->restarting_run_count += is_restarting ? 1 : -1;
    handle->restarts += is_restarting;
    handle->running_since_ms = tr_get_wall_clock_ms();
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_on_slot_restart(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    handle->restarts++;
    pthread_mutex_unlock(&handle->lock);
}

/* Runs under the lock, so it must not unwind: if memory runs out, the path is NULL. */
static void store_report(tr_checkpoint_report *stored, tr_checkpoint_report report) {
    report.path = report.path ? tr_try_strdup(report.path) : nullptr;
    free((char *)stored->path);
    *stored = report;
}

static void end_checkpoint(tr_job_handle *handle, tr_run_status *run, tr_checkpoint_report report) {
    if (!run->checkpoint_started_ms) return;
    report.started_ms = run->checkpoint_started_ms;
    report.completed_ms = tr_get_wall_clock_ms();
    store_report(&handle->checkpoints[handle->checkpoint_count++ % TR_MAX_CHECKPOINT_REPORTS], report);
    tr_triggers_complete(handle, &report);
    handle->failed_checkpoints += report.failed;
    int64_t pause_end_ms = tr_saturating_add(report.completed_ms, handle->checkpoint_schedule.min_pause_ms);
    handle->next_checkpoint_ms = TR_MAX(handle->next_checkpoint_ms, pause_end_ms);
    tr_run_status **link = &handle->checkpointing_runs;
    while (*link != run) link = &(*link)->next;
    *link = run->next;
    run->checkpoint_started_ms = 0;
}

void tr_job_handle_on_run_ended(tr_job_handle *handle, tr_run_status *run, const tr_error *outcome) {
    pthread_mutex_lock(&handle->lock);
    handle->starting_run_count -= !run->is_ready;
    end_checkpoint(handle, run, (tr_checkpoint_report){.failed = true});
    handle->next_checkpoint_ms = 0;
    if (is_failure(outcome))
        record_failure(&handle->failures[handle->failure_count++ % TR_MAX_FAILURE_REPORTS], outcome);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_set_checkpoint_schedule(tr_job_handle *handle, tr_checkpoint_schedule schedule) {
    TR_SCOPED_LOCK(&handle->lock);
    if (handle->takes_checkpoints) handle->checkpoint_schedule = schedule;
}

void tr_job_handle_on_checkpoint_started(tr_job_handle *handle, tr_run_status *run) {
    pthread_mutex_lock(&handle->lock);
    run->checkpoint_started_ms = tr_get_wall_clock_ms();
    run->next = handle->checkpointing_runs;
    handle->checkpointing_runs = run;
    schedule_checkpoint(handle);
    tr_triggers_start(handle);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_on_checkpoint_completed(tr_job_handle *handle, tr_run_status *run, tr_checkpoint_report report) {
    pthread_mutex_lock(&handle->lock);
    end_checkpoint(handle, run, report);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_on_checkpoint_restored(tr_job_handle *handle, tr_checkpoint_report report) {
    report.completed_ms = tr_get_wall_clock_ms();
    pthread_mutex_lock(&handle->lock);
    store_report(&handle->latest_restored, report);
    pthread_mutex_unlock(&handle->lock);
}

void tr_job_handle_on_savepoint_written(tr_job_handle *handle, const char *path) {
    TR_SCOPED_LOCK(&handle->lock);
    if (!handle->checkpoint_count) return;
    tr_checkpoint_report report = handle->checkpoints[(handle->checkpoint_count - 1) % TR_MAX_CHECKPOINT_REPORTS];
    report.completed_ms = tr_get_wall_clock_ms();
    report.new_bytes = report.bytes;
    report.path = path;
    report.is_savepoint = true;
    store_report(&handle->latest_savepoint, report);
}

/* A run is active, so `context` is valid. */
void tr_job_handle_tick(tr_job_handle *handle) {
    tr_metrics_sample(handle->metrics);
    if (!tr_diagnosis_log_try_schedule(&handle->diagnosis_log)) return;
    bool is_enabled = true;
    tr_error ignored; /* The session validated the value when it was set. */
    if (tr_options_get_bool(&handle->context->settings, "tailrace.log.diagnosis", &is_enabled, &ignored) != TR_OK ||
        !is_enabled)
        return;
    TR_SCOPED_ARENA(arena);
    tr_job_status status = tr_job_handle_get_status(handle, arena);
    tr_diagnosis_log_write(&handle->diagnosis_log, arena, tr_diagnose_job(arena, &status), handle->context);
}
