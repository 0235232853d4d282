/* stop.h: the timeout of a stop request, and the check whether a stopped job had completed. */
#pragma once

#include "runtime/job.h"
#include "sql/session.h"

/* Belongs to the thread that waits for the job. Zeroed, it has not started. */
typedef struct {
    int64_t started_ms;
    bool has_warned;
} tr_stop_timer;

/* The longest that the waiting thread may sleep between calls of tr_stop_timer_check. */
constexpr int64_t TR_STOP_POLL_INTERVAL_MS = 100;

tr_status tr_get_stop_timeout_ms(const tr_options *settings, int64_t *timeout_ms, tr_error *err); /* Or INT64_MAX. */

/* For a job with a stop request; the first call starts the timer. Emits a notice if the stop is slow, and fails
 * once it has exceeded tailrace.stop-timeout. Both name the sink that blocks it. `handle` may be nullptr. */
tr_status tr_stop_timer_check(tr_stop_timer *timer, const tr_statement *statement, struct tr_job_handle *handle,
                              tr_error *err);

/* On the job's thread, after it has returned TR_OK: fails if a stop ended it before the end of its bounded input. */
tr_status tr_check_job_complete(const tr_job_request *request, tr_pos pos, tr_error *err);
/* For a script that a stop has ended before the statement at `pos`: fails likewise. */
tr_status tr_fail_script_incomplete(const tr_options *settings, tr_pos pos, tr_error *err);
