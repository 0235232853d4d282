/* status.h: a copy of a job's state, history and metrics, for display. */
#pragma once

#include "metrics/diagnosis.h"
#include "runtime/job_handle/job_handle.h"

enum { TR_MAX_CHECKPOINT_REPORTS = 40, TR_MAX_FAILURE_REPORTS = 16 };

typedef struct {
    int64_t at_ms;
    const char *text;
} tr_failure_report;

typedef struct {
    const char *id, *name, *restart_strategy;
    tr_job_state state;
    int64_t started_ms, running_since_ms;
    int64_t ended_ms;  /* 0 until the job ends. */
    bool is_stopped;   /* It has ended on request. Flink's state for that is FINISHED, unless it was cancelled. */
    const char *error; /* Of a job that has ended as TR_JOB_FAILED, else nullptr. */
    int64_t restarts, restores;
    tr_metrics_report metrics;

    bool takes_checkpoints;
    const char *savepoint_directory;            /* The default, or nullptr. */
    tr_checkpoint_schedule checkpoint_schedule; /* Zeroed until a run that takes checkpoints has started. */
    int64_t next_checkpoint_ms;                 /* 0 if none is scheduled. */
    int64_t checkpoint_pending_since_ms;        /* Of the oldest checkpoint or commit in progress; 0 for none. */
    int committing_node;                        /* Or TR_NO_NODE. */
    int64_t completed_checkpoints, failed_checkpoints, checkpoints_in_progress;
    TR_LIST(tr_checkpoint_report) checkpoints;              /* The most recent ones, oldest first. */
    tr_checkpoint_report latest_savepoint, latest_restored; /* `completed_ms` is 0 if there has been none. */
    int64_t failure_count;
    TR_LIST(tr_failure_report) failures; /* The most recent ones, oldest first. */
} tr_job_status;

/* Any thread. The status is allocated in `arena`, and must not outlive `handle`. */
tr_job_status tr_job_handle_get_status(tr_job_handle *handle, tr_arena *arena);
const tr_checkpoint_report *tr_find_latest_checkpoint(const tr_job_status *status, bool failed); /* nullptr for none. */
tr_findings tr_diagnose_job(tr_arena *arena, const tr_job_status *status); /* Empty once the job has ended. */
