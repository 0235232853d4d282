/* internal.h: the fields of tr_job_handle, for the files of this directory. */
#pragma once

#include "base/cleanup.h"
#include "metrics/diagnosis_log.h"
#include "runtime/job_handle/checkpoint_triggers.h"
#include "runtime/job_handle/savepoint_requests.h"
#include "runtime/job_handle/status.h"

enum { TR_MAX_SAVEPOINT_REQUESTS = 16, TR_MAX_TRIGGERS = 16, TR_MAX_OBSERVERS = 32 };

typedef struct {
    int64_t at_ms;
    char text[sizeof(tr_error) + 32];
} tr_failure_record;

typedef struct {
    tr_savepoint_request request;
    bool is_result_read; /* A client has read the request after it completed. */
} tr_savepoint_record;

typedef struct {
    int64_t id;
    int64_t polled_at_ms; /* Monotonic; 0 once the observer has read the final state. */
} tr_observer;

struct tr_job_handle {
    /* Immutable. */
    char id[TR_REQUEST_ID_BYTES];
    const char *name;
    int64_t started_ms;
    bool takes_checkpoints;
    const char *default_savepoint_directory; /* Valid like `context`; nullptr for that of its settings. */
    tr_metrics *metrics;

    atomic_int reference_count, subscriber_count, pending_savepoint_count;
    atomic_bool accepts_triggers, has_pending_trigger, has_been_ready, has_input_ended, is_draining;
    atomic_int committing_node;        /* The node ID of the sink that a coordinator is calling, or -1. */
    _Atomic int64_t commit_started_ms; /* When that call started; 0 without one. */
    _Atomic(const char *) restart_strategy;
    tr_diagnosis_log diagnosis_log;

    pthread_mutex_t lock; /* Guards the fields up to `subscriptions_lock`. */
    tr_arena *arena;
    bool has_started, is_cancelled, has_ended, is_stopped;
    const tr_context *context; /* `context` and `control` are valid until `has_ended`. */
    tr_latch *control;
    tr_job_state final_state;
    tr_failure_record final_failure; /* Of a job that has ended as TR_JOB_FAILED. */
    int starting_run_count, restarting_run_count;
    tr_checkpoint_schedule checkpoint_schedule;
    tr_run_status *checkpointing_runs;
    int64_t next_checkpoint_ms; /* When the next periodic checkpoint is due; 0 while no run is ready. */
    tr_observer observers[TR_MAX_OBSERVERS];
    int64_t running_since_ms, ended_ms, restarts, restores, failed_checkpoints;
    tr_checkpoint_report latest_savepoint, latest_restored; /* Each report here and below owns its `path`. */
    /* Ring buffers. Each count is the number of elements ever added. */
    tr_checkpoint_report checkpoints[TR_MAX_CHECKPOINT_REPORTS];
    tr_checkpoint_trigger triggers[TR_MAX_TRIGGERS];
    tr_failure_record *failures;
    tr_savepoint_record *savepoints;
    int64_t checkpoint_count, trigger_count, failure_count, savepoint_count;

    pthread_mutex_t subscriptions_lock; /* Workers take it, so it is held only briefly. */
    struct tr_subscription *subscriptions;
    bool results_ended;
};

void tr_subscriptions_end(tr_job_handle *handle);

/* The caller of these functions holds `lock`. */
tr_job_state tr_job_handle_get_state_locked(const tr_job_handle *handle);
const char *tr_get_savepoint_directory_locked(const tr_job_handle *handle); /* The default, or nullptr. */
void tr_triggers_start(tr_job_handle *handle);
void tr_triggers_complete(tr_job_handle *handle, const tr_checkpoint_report *report);
void tr_triggers_cancel(tr_job_handle *handle);
void tr_cancel_savepoint_requests(tr_job_handle *handle);
