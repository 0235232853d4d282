/* job_control.h: the state through which the coordinator and the workers of one run synchronize. */
#pragma once

#include "base/latch.h"
#include "connector/sink.h"
#include "runtime/task/failpoints.h"

typedef struct {
    tr_prepare_reason reason;
    bool is_checkpoint;
    bool is_last;    /* Nothing is read or emitted after it. */
    bool ends_job;   /* It follows the end of all input. */
    bool rescales;   /* It is the last, and a run with another worker count follows. */
    bool ends_input; /* The job drains: each source ends after it, and so at a consistent position. */
} tr_barrier;

typedef struct {
    tr_latch *coordinator_latch;    /* Also carries the job's stop request. */
    atomic_bool is_terminated;      /* The run has ended or failed. Workers exit as soon as they see it. */
    atomic_bool are_sources_paused; /* A stop is waiting for a commit, and its barrier will be the next. */
    atomic_int ready_worker_count, running_task_count;
    /* One barrier is in flight at a time. The coordinator writes `barrier` and `pending_ack_count`, then increments
     * `barrier_count`. */
    tr_barrier barrier;
    _Atomic uint64_t barrier_count;
    atomic_int pending_ack_count;
    tr_failpoints failpoints;
} tr_job_control;

static inline tr_status tr_check_job_running(const tr_job_control *control, tr_error *err) {
    return TR_UNLIKELY(control->is_terminated) ? tr_fail(err, TR_CANCELLED, "the job has ended") : TR_OK;
}

/* Publishes the caller's snapshots to the coordinator, which completes the barrier after the last acknowledgment. */
static inline void tr_acknowledge_barrier(tr_job_control *control) {
    if (--control->pending_ack_count == 0) tr_latch_set(control->coordinator_latch);
}
