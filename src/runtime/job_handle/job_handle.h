/* job_handle.h: the reference-counted handle through which other threads observe and control a job, from before its
 * first run until after its last. Several runs may be active at once, as slots are. Every function is thread-safe. */
#pragma once

#include "base/latch.h"
#include "metrics/registry.h"

typedef struct tr_job_handle tr_job_handle;

enum { TR_REQUEST_ID_BYTES = 33 };

typedef enum {
    TR_JOB_INITIALIZING,
    TR_JOB_RUNNING,
    TR_JOB_RESTARTING,
    TR_JOB_FINISHED,
    TR_JOB_CANCELED,
    TR_JOB_FAILED
} tr_job_state;

void tr_generate_id(char id[TR_REQUEST_ID_BYTES]); /* 32 random hexadecimal digits. */
const char *tr_format_job_name(tr_arena *arena, const tr_plan *plan, const tr_context *context); /* As in Flink. */

/* `context` and `control` must remain valid until tr_job_handle_terminate. The handle sets `control` to wake the
 * coordinator and to request a stop. */
tr_job_handle *tr_job_handle_create(const tr_plan *plan, const tr_context *context, tr_latch *control,
                                    bool takes_checkpoints);
void tr_job_handle_set_id(tr_job_handle *handle, const char *id); /* Before the handle is shared. */
/* After the last run. Fails the pending requests, and ends the subscriptions. */
void tr_job_handle_terminate(tr_job_handle *handle, const tr_error *outcome);
tr_job_handle *tr_job_handle_retain(tr_job_handle *handle);
void tr_job_handle_release(tr_job_handle *handle); /* Accepts nullptr. */

const char *tr_job_handle_get_id(const tr_job_handle *handle);      /* 32 hexadecimal digits. */
tr_metrics *tr_job_handle_get_metrics(const tr_job_handle *handle); /* Owned by the handle. */
tr_job_state tr_job_handle_get_state(tr_job_handle *handle);
const char *tr_get_job_state_name(tr_job_state state); /* Flink's spelling. */
void tr_job_handle_cancel(tr_job_handle *handle);      /* Requests a stop, as SIGINT does. */
/* Ends the job's input at the next barrier. Event time then advances to its end, the sinks commit, and the job has
 * finished. A stop request no longer interrupts it. Not for a cluster. */
void tr_job_handle_drain(tr_job_handle *handle);
bool tr_job_handle_is_draining(const tr_job_handle *handle);

/* ---- Events that the runs report ---- */

/* Owned by a run, and zeroed at its start. Only the handle accesses the fields. */
typedef struct tr_run_status {
    bool is_ready;
    int64_t checkpoint_started_ms; /* 0 while no checkpoint is in progress. */
    struct tr_run_status *next;    /* In the handle's list of the runs with a checkpoint in progress. */
} tr_run_status;

typedef struct {
    int64_t interval_ms, min_pause_ms; /* The interval is TR_NEVER if there are no periodic checkpoints. */
    bool is_per_slot;                  /* The job runs in a cluster. */
} tr_checkpoint_schedule;

typedef struct {
    int64_t number; /* 0 for none. */
    int64_t started_ms, completed_ms;
    int64_t bytes, new_bytes;
    bool failed;
    const char *path; /* A value for execution.state-recovery.path, or nullptr. The handle copies it. */
    bool is_savepoint;
} tr_checkpoint_report;

void tr_job_handle_on_run_started(tr_job_handle *handle);
/* All operators are open, and their state, if any, is restored. */
void tr_job_handle_on_run_ready(tr_job_handle *handle, tr_run_status *run, bool has_restored_state);
void tr_job_handle_on_run_ended(tr_job_handle *handle, tr_run_status *run, const tr_error *outcome);
void tr_job_handle_set_restarting(tr_job_handle *handle, bool is_restarting);
void tr_job_handle_on_no_slots(tr_job_handle *handle);     /* The process is in a cluster, and has no slot to run. */
void tr_job_handle_on_slot_restart(tr_job_handle *handle); /* The other slots keep running. */
void tr_job_handle_set_checkpoint_schedule(tr_job_handle *handle, tr_checkpoint_schedule schedule);
void tr_job_handle_on_checkpoint_started(tr_job_handle *handle, tr_run_status *run);
void tr_job_handle_on_checkpoint_completed(tr_job_handle *handle, tr_run_status *run, tr_checkpoint_report report);
void tr_job_handle_on_savepoint_written(tr_job_handle *handle, const char *path); /* Of the latest checkpoint. */
/* Reads only `number`, `path` and `is_savepoint`. */
void tr_job_handle_on_checkpoint_restored(tr_job_handle *handle, tr_checkpoint_report report);
/* A coordinator calls it several times a second. Samples the metrics, and logs new warnings of the diagnosis. */
void tr_job_handle_tick(tr_job_handle *handle);
