#include "engine/stop.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/job_handle/lifecycle.h"
#include "runtime/job_handle/status.h"
#include "runtime/task/failpoints.h"

/* Kubernetes sends SIGKILL 30 s after SIGTERM by default, and the cause must be in the log before that. */
static constexpr int64_t DEFAULT_STOP_TIMEOUT_MS = 25'000;
static constexpr int64_t MAX_WARNING_DELAY_MS = 5'000;

static bool is_resumable(const tr_options *settings) {
    return tr_options_find(settings, "execution.checkpointing.dir") != nullptr;
}

static void describe_blocker(const tr_node_summary *node, char *text, size_t size) {
    if (!node)
        snprintf(text, size, "the job's last checkpoint, or for its connections to close");
    else if (node->kind != TR_NODE_SINK)
        snprintf(text, size, "operator '%s'", node->label);
    else if (node->table[0])
        snprintf(text, size, "sink '%s' to accept its rows", node->table);
    else
        snprintf(text, size, "the reader of the query's output to accept its rows");
}

/* Standard error may be the same full pipe that blocks the job, and a notice would then block the timeout too. */
static bool is_stderr_writable(void) { return poll(&(struct pollfd){STDERR_FILENO, POLLOUT}, 1, 0) > 0; }

tr_status tr_get_stop_timeout_ms(const tr_options *settings, int64_t *timeout_ms, tr_error *err) {
    *timeout_ms = DEFAULT_STOP_TIMEOUT_MS;
    TR_TRY(tr_options_get_duration_ms(settings, "tailrace.stop-timeout", timeout_ms, err));
    if (*timeout_ms == 0) *timeout_ms = INT64_MAX;
    return TR_OK;
}

tr_status tr_stop_timer_check(tr_stop_timer *timer, const tr_statement *statement, tr_job_handle *handle,
                              tr_error *err) {
    const tr_options *settings = &statement->context.settings;
    int64_t now_ms = tr_get_monotonic_ms(), timeout_ms;
    TR_TRY(tr_get_stop_timeout_ms(settings, &timeout_ms, err));
    if (!timer->started_ms) timer->started_ms = now_ms;
    int64_t elapsed_ms = now_ms - timer->started_ms;
    if (elapsed_ms < TR_MIN(timeout_ms / 2, MAX_WARNING_DELAY_MS)) return TR_OK;
    if (handle && tr_job_handle_get_state(handle) >= TR_JOB_FINISHED) return TR_OK;

    const tr_node_summary *node = handle ? tr_job_handle_find_busy_node(handle) : nullptr;
    /* A savepoint takes time in proportion to the state, and the user has asked for it. */
    if (handle && !(node && node->kind == TR_NODE_SINK) && tr_job_handle_is_savepoint_due(handle)) return TR_OK;
    char blocker[400];
    describe_blocker(node, blocker, sizeof blocker);
    if (!timer->has_warned && is_stderr_writable()) {
        tr_notice(statement->context.notices, "the stop is waiting for %s", blocker);
        timer->has_warned = true;
    }
    if (elapsed_ms < timeout_ms) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_IO, statement->pos,
                                   "the job did not stop within tailrace.stop-timeout, %g s: it is waiting for %s",
                                   (double)timeout_ms / 1000, blocker),
                        "%s",
                        is_resumable(settings)
                            ? "the same command resumes the job from its last completed checkpoint"
                            : "the job's output is incomplete, and it has no checkpoint directory to resume from");
}

/* TAILRACE_FAILPOINT_STOP_AFTER splits a run into parts, each of which is expected to succeed. */
static bool is_stopped_by_failpoint(void) { return TR_FAILPOINT(tr_failpoints_has_stop()); }

tr_status tr_check_job_complete(const tr_job_request *request, tr_pos pos, tr_error *err) {
    if (!request->handle || !request->control->stop_requested || !tr_plan_is_bounded(request->plan) ||
        tr_job_handle_has_input_ended(request->handle) || is_stopped_by_failpoint())
        return TR_OK;
    return tr_with_hint(err, tr_fail_at(err, TR_CANCELLED, pos, "stopped before the end of the input"),
                        "the same command resumes the job from its checkpoint");
}

tr_status tr_fail_script_incomplete(const tr_options *settings, tr_pos pos, tr_error *err) {
    if (is_stopped_by_failpoint()) return TR_OK;
    tr_error_set(err, TR_CANCELLED, pos, "stopped before this statement ran");
    if (is_resumable(settings)) tr_error_set_hint(err, "the same command resumes the script from its checkpoints");
    return TR_CANCELLED;
}
