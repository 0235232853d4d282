#include "runtime/job_handle/status.h"

#include "runtime/job_handle/internal.h"

static int64_t get_oldest_index(int64_t count, int capacity) { return TR_MAX(count - capacity, 0); }

static tr_checkpoint_report copy_report(tr_arena *arena, tr_checkpoint_report report) {
    if (report.path) report.path = tr_arena_copy_string(arena, tr_bytes_from_string(report.path));
    return report;
}

static void copy_history(const tr_job_handle *handle, tr_arena *arena, tr_job_status *status) {
    for (int64_t i = get_oldest_index(handle->checkpoint_count, TR_MAX_CHECKPOINT_REPORTS);
         i < handle->checkpoint_count; i++)
        TR_PUSH(arena, status->checkpoints, copy_report(arena, handle->checkpoints[i % TR_MAX_CHECKPOINT_REPORTS]));
    status->latest_savepoint = copy_report(arena, handle->latest_savepoint);
    status->latest_restored = copy_report(arena, handle->latest_restored);
    for (int64_t i = get_oldest_index(handle->failure_count, TR_MAX_FAILURE_REPORTS); i < handle->failure_count; i++) {
        const tr_failure_record *failure = &handle->failures[i % TR_MAX_FAILURE_REPORTS];
        TR_PUSH(arena, status->failures,
                (tr_failure_report){failure->at_ms, tr_arena_copy_string(arena, tr_bytes_from_string(failure->text))});
    }
}

static void copy_checkpoint_progress(const tr_job_handle *handle, tr_job_status *status) {
    status->takes_checkpoints = handle->takes_checkpoints;
    status->checkpoint_schedule = handle->checkpoint_schedule;
    if (handle->checkpoint_schedule.interval_ms && handle->next_checkpoint_ms != TR_NEVER)
        status->next_checkpoint_ms = handle->next_checkpoint_ms;
    status->committing_node = handle->committing_node;
    int64_t since_ms = handle->commit_started_ms;
    for (const tr_run_status *run = handle->checkpointing_runs; run; run = run->next) {
        status->checkpoints_in_progress++;
        if (!since_ms || run->checkpoint_started_ms < since_ms) since_ms = run->checkpoint_started_ms;
    }
    status->checkpoint_pending_since_ms = since_ms;
}

static tr_job_status copy_status(tr_job_handle *handle, tr_arena *arena) {
    TR_SCOPED_LOCK(&handle->lock);
    tr_job_status status = {
        .id = handle->id,
        .name = handle->name,
        .restart_strategy = handle->restart_strategy,
        .state = tr_job_handle_get_state_locked(handle),
        .started_ms = handle->started_ms,
        .running_since_ms = handle->running_since_ms,
        .ended_ms = handle->ended_ms,
        .is_stopped = handle->is_stopped,
        .restarts = handle->restarts,
        .restores = handle->restores,

        .completed_checkpoints = handle->checkpoint_count - handle->failed_checkpoints,
        .failed_checkpoints = handle->failed_checkpoints,
        .failure_count = handle->failure_count,
    };
    if (status.state == TR_JOB_FAILED)
        status.error = tr_arena_copy_string(arena, tr_bytes_from_string(handle->final_failure.text));
    const char *directory = tr_get_savepoint_directory_locked(handle);
    if (directory) status.savepoint_directory = tr_arena_copy_string(arena, tr_bytes_from_string(directory));
    copy_checkpoint_progress(handle, &status);
    copy_history(handle, arena, &status);
    return status;
}

/* The metrics are read last, so the status of an ended job has the final counts. */
tr_job_status tr_job_handle_get_status(tr_job_handle *handle, tr_arena *arena) {
    tr_job_status status = copy_status(handle, arena);
    status.metrics = tr_metrics_get_report(handle->metrics, arena);
    return status;
}

const tr_checkpoint_report *tr_find_latest_checkpoint(const tr_job_status *status, bool failed) {
    for (int i = status->checkpoints.count - 1; i >= 0; i--)
        if (status->checkpoints.items[i].failed == failed) return &status->checkpoints.items[i];
    return nullptr;
}

tr_findings tr_diagnose_job(tr_arena *arena, const tr_job_status *status) {
    if (status->ended_ms) return (tr_findings){};
    tr_job_activity activity = {
        .is_running = status->state == TR_JOB_RUNNING,
        .running_since_ms = status->running_since_ms,
        .restart_count = status->restarts,
        .last_failure_ms = status->failures.count ? status->failures.items[status->failures.count - 1].at_ms : 0,
        .checkpoint_pending_since_ms = status->checkpoint_pending_since_ms,
        .checkpoint_interval_ms = status->checkpoint_schedule.interval_ms,
        /* A restored plan may have replaced the one that the ID refers to. */
        .committing_node =
            status->committing_node < status->metrics.now.plan->nodes.count ? status->committing_node : TR_NO_NODE,
    };
    for (int i = 0; i < status->checkpoints.count; i++) {
        const tr_checkpoint_report *report = &status->checkpoints.items[i];
        if (!report->failed)
            activity.max_checkpoint_duration_ms =
                TR_MAX(activity.max_checkpoint_duration_ms, report->completed_ms - report->started_ms);
    }
    return tr_diagnose(arena, &status->metrics, &activity);
}
