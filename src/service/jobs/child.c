#include "service/jobs/child.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"
#include "engine/job_runner.h"
#include "engine/planner.h"
#include "engine/stop.h"
#include "filesystem/filesystem.h"
#include "libraries.h"
#include "runtime/job_handle/lifecycle.h"
#include "runtime/job_handle/savepoint_requests.h"
#include "server/context/web_context.h"
#include "server/server.h"
#include "service/jobs/protocol.h"
#include "state/memory_pool.h"

/* A job's handle has no wakeup for its changes of state. */
static constexpr int64_t TRANSITION_POLL_INTERVAL_MS = 5;
static constexpr int64_t POLL_INTERVAL_MS = 500;
static constexpr int64_t HEARTBEAT_INTERVAL_MS = 500;

static constexpr char CHECKPOINT_DIRECTORY_KEY[] = "execution.checkpointing.dir";
static constexpr char SAVEPOINT_DIRECTORY_KEY[] = "execution.checkpointing.savepoint-dir";

typedef struct {
    tr_session *session;
    tr_arena *arena;
    const char *directory, *id;
    tr_job_start_message start;
    tr_job_record record;
    tr_directory_lock lock;
    tr_statement statement;
    tr_job_request request;
    tr_latch control;
    tr_web *web;

    pthread_t thread;
    atomic_bool has_ended;
    tr_error outcome; /* The job's thread writes it before `has_ended`. */

    tr_job_report report; /* The last one sent. */
    int64_t reported_restart_count;
    bool has_message, is_message_submitted, is_suspending;
    tr_job_control_message message;
    int64_t message_received_ms, heartbeat_sent_ms;
    tr_savepoint_request savepoint;
    tr_stop_timer stop_timer;
} served_job;

/* ---- Preparing ---- */

/* The kernel kills this process with the server. If the server has died before this call, its socket is closed. */
static tr_status attach_to_server(served_job *self, tr_error *err) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "tailrace");
    struct pollfd server = {TR_JOB_SOCKET_FD, POLLIN};
    if (!tr_receive_job_message(server.fd, &self->start, sizeof self->start) ||
        (poll(&server, 1, 0) > 0 && server.revents & POLLHUP))
        return tr_fail(err, TR_BAD_SQL, "only a running server can use the setting 'tailrace.serve.job'");
    fcntl(server.fd, F_SETFD, FD_CLOEXEC);
    TR_SCOPED_DESCRIPTOR(pool_fd, TR_JOB_MEMORY_POOL_FD);
    return tr_memory_pool_join(pool_fd, self->start.memory_share, err);
}

static tr_status override_setting(const served_job *self, const char *key, const char *value, tr_error *err) {
    return tr_sql_set(self->session->sql, (tr_option){key, value, .unexpanded_value = value}, err);
}

/* As in Flink, each job has its own subdirectory of a configured checkpoint directory. So it never resumes from the
 * checkpoint of another job with the same statement. */
static tr_status override_settings(served_job *self, tr_error *err) {
    tr_arena *arena = self->arena;
    const tr_option *parent = tr_options_find(tr_sql_get_settings(self->session->sql), CHECKPOINT_DIRECTORY_KEY);
    const char *directory = parent ? tr_arena_printf(arena, "%s/%s", parent->value, self->id)
                                   : tr_arena_printf(arena, "%s/checkpoints", self->directory);
    snprintf(self->report.checkpoint_directory, sizeof self->report.checkpoint_directory, "%s",
             parent ? tr_arena_printf(arena, "%s/%s", tr_option_get_redacted(arena, parent), self->id) : directory);
    TR_TRY(override_setting(self, CHECKPOINT_DIRECTORY_KEY, directory, err));
    TR_TRY(override_setting(self, "pipeline.name", self->record.name, err));
    return TAILRACE_HAS_HTTPD ? override_setting(self, "tailrace.web", "127.0.0.1:0", err) : TR_OK;
}

/* All statements but the last are definitions and settings. */
static tr_status prepare_script(served_job *self, tr_error *err) {
    tr_sql_session *sql = self->session->sql;
    TR_SCOPED_BUFFER(text);
    tr_asts statements;
    TR_TRY(tr_file_read_all(tr_path_join(self->arena, tr_make_local_path(self->directory), TR_JOB_SCRIPT_FILE), &text,
                            err));
    TR_TRY(tr_sql_parse(sql, self->arena, TR_JOB_SCRIPT_FILE, tr_buffer_get_bytes(&text), &statements, err));
    for (int i = 0; i < statements.count && self->statement.kind == TR_STATEMENT_DONE; i++) {
        bool is_last = i == statements.count - 1;
        if (is_last) TR_TRY(override_settings(self, err));
        TR_TRY(tr_sql_prepare(sql, statements.items[i], self->arena, &self->statement, err));
        tr_session_read_log_format(self->session);
        if (is_last && self->statement.kind == TR_STATEMENT_INSERT)
            return tr_plan_statement(self->arena, &self->statement, err);
    }
    return tr_fail(err, TR_BAD_DATA, "'%s/" TR_JOB_SCRIPT_FILE "' must have one INSERT or statement set, at its end",
                   self->directory);
}

static tr_status prepare_job(served_job *self, tr_error *err) {
    /* The process of a killed server may still be exiting. Its locks are released in reverse order, so this one last.
     */
    TR_TRY(tr_directory_lock_acquire(tr_make_local_path(self->directory), true, &self->lock, err));
    TR_TRY(tr_job_record_read(self->directory, &self->record, err));
    if (chdir(self->record.working_directory) != 0)
        return tr_with_hint(
            err,
            tr_fail_errno(err, "cannot enter '%s', the working directory of the job", self->record.working_directory),
            "create that directory again, and restart the job");
    TR_TRY(prepare_script(self, err));

    /* With the setting, every stop would write a savepoint, even that of a shutdown. */
    tr_context *context = &self->statement.context;
    const char *savepoint_directory =
        tr_options_get_string(&context->settings, SAVEPOINT_DIRECTORY_KEY, self->start.savepoint_directory);
    tr_options_remove(&context->settings, SAVEPOINT_DIRECTORY_KEY);
    TR_TRY(tr_latch_open(&self->control, err));
    self->request = (tr_job_request){&self->statement.plan, context, .control = &self->control,
                                     .query = self->statement.fingerprint};
    tr_session_register_job(self->session, self->arena, &self->statement, true, &self->request);
    tr_job_handle_set_id(self->request.handle, self->id);
    tr_set_default_savepoint_directory(self->request.handle, savepoint_directory);
    TR_TRY(tr_web_open(context, &self->web, err));
    self->report.web_port = self->web ? self->web->address.port : 0;
    return TR_OK;
}

/* ---- Reports ---- */

static void send_report(served_job *self, tr_job_report_kind kind, const tr_error *error) {
    tr_job_report *report = &self->report;
    tr_job_handle *handle = self->request.handle;
    report->kind = kind;
    report->error = *error;
    if (handle) {
        TR_SCOPED_ARENA(arena);
        tr_job_status status = tr_job_handle_get_status(handle, arena);
        report->has_started |= tr_job_handle_has_been_ready(handle) || kind == TR_REPORT_RESTARTING;
        report->has_checkpoint = status.completed_checkpoints > 0;
        report->restart_count = (int)(status.restarts - self->reported_restart_count);
        self->reported_restart_count = status.restarts;
        snprintf(report->savepoint_path, sizeof report->savepoint_path, "%s", status.latest_savepoint.path ?: "");
        if (kind == TR_REPORT_RESTARTING && status.failures.count)
            tr_error_set(&report->error, TR_IO, (tr_pos){}, "%s",
                         status.failures.items[status.failures.count - 1].text);
    }
    tr_send_job_message(TR_JOB_SOCKET_FD, report, sizeof *report);
}

static void report_changes(served_job *self) {
    tr_job_handle *handle = self->request.handle;
    tr_job_state state = tr_job_handle_get_state(handle);
    if (state != TR_JOB_RESTARTING && (state != TR_JOB_RUNNING || !tr_job_handle_has_been_ready(handle))) return;
    tr_job_report_kind kind = state == TR_JOB_RUNNING ? TR_REPORT_RUNNING : TR_REPORT_RESTARTING;
    bool has_checkpoint = tr_job_handle_count_completed_checkpoints(handle) > 0;
    if (!self->report.has_started || kind != self->report.kind || has_checkpoint != self->report.has_checkpoint)
        send_report(self, kind, &(tr_error){});
}

/* A script skips a job that has finished, but a client that submits one expects it to run. */
static tr_status check_job_has_run(const served_job *self, tr_error *err) {
    const tr_option *recovery_path =
        tr_options_find(&self->statement.context.settings, "execution.state-recovery.path");
    if (!recovery_path || self->record.has_started || self->control.stop_requested ||
        tr_job_handle_has_been_ready(self->request.handle))
        return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL,
                                "'%s' is from a job that was drained or had finished, so it has no state",
                                recovery_path->value),
                        "RESET 'execution.state-recovery.path', or use a savepoint that was taken without WITH DRAIN");
}

static void report_end(served_job *self, const tr_error *outcome) {
    bool is_cut_short = self->control.stop_requested && !tr_job_handle_has_input_ended(self->request.handle);
    tr_error error = outcome->status == TR_CANCELLED && is_cut_short ? (tr_error){} : *outcome;
    tr_job_report_kind kind = is_cut_short            ? (self->is_suspending ? TR_REPORT_SUSPENDED : TR_REPORT_STOPPED)
                              : error.status == TR_OK ? TR_REPORT_FINISHED
                                                      : TR_REPORT_FAILED;
    self->report.has_requested_savepoint =
        self->is_message_submitted && self->message.writes_savepoint &&
        tr_find_savepoint_request(self->request.handle, self->savepoint.id, &self->savepoint);
    if (error.status == TR_OK && self->report.has_requested_savepoint) error = self->savepoint.outcome;
    send_report(self, kind, &error);
}

/* ---- Requests ---- */

static void end_request(served_job *self, const tr_error *cause) {
    self->has_message = self->is_message_submitted = false;
    self->stop_timer = (tr_stop_timer){};
    send_report(self, TR_REPORT_REQUEST_ENDED, cause);
}

/* The request is rejected in the end, since it blocks every other one for this job. */
static void wait_for_opening(served_job *self) {
    tr_error err;
    int64_t timeout_ms;
    if (tr_get_stop_timeout_ms(&self->statement.context.settings, &timeout_ms, &err) == TR_OK) {
        if (tr_get_monotonic_ms() - self->message_received_ms < timeout_ms) return;
        tr_error_set(&err, TR_IO, (tr_pos){}, "it has not opened its sources and sinks within tailrace.stop-timeout");
    }
    end_request(self, &err);
}

static void submit_request(served_job *self) {
    tr_job_handle *handle = self->request.handle;
    const tr_job_control_message *message = &self->message;
    tr_error err;
    if (!message->writes_savepoint && !message->drains) {
        /* A shutdown does not revive a job that a client of its own routes has stopped. */
        self->is_suspending = message->is_shutdown && (self->is_suspending || !self->control.stop_requested);
        tr_job_handle_cancel(handle);
    } else if (tr_job_handle_get_state(handle) == TR_JOB_RESTARTING) {
        tr_error_set(&err, TR_IO, (tr_pos){}, "it is restarting after a failure");
        if (!message->keeps_running)
            tr_error_set_hint(&err, "a stop without a savepoint or a drain keeps its last checkpoint");
        end_request(self, &err);
        return;
    } else if (!tr_job_handle_has_been_ready(handle)) {
        wait_for_opening(self);
        return;
    } else if (message->writes_savepoint) {
        self->savepoint = (tr_savepoint_request){.stops_job = !message->keeps_running, .drains_job = message->drains};
        strcpy(self->savepoint.directory, message->savepoint_directory);
        if (tr_submit_savepoint_request(handle, &self->savepoint, &err) != TR_OK) {
            end_request(self, &err);
            return;
        }
    } else {
        tr_job_handle_drain(handle);
    }
    self->is_message_submitted = true;
}

static void abandon_savepoint(served_job *self, const char *cause) {
    tr_error err;
    tr_error_set(&err, TR_IO, (tr_pos){}, "the savepoint was not taken: %s", cause);
    end_request(self, &err);
}

/* A stop whose savepoint directory cannot be created leaves the job running. After a failure, a stop could wait for as
 * long as the outage lasts, so the job stops at its last checkpoint. */
static void follow_request(served_job *self) {
    tr_job_handle *handle = self->request.handle;
    tr_savepoint_request *savepoint = &self->savepoint;
    if (tr_job_handle_get_state(handle) == TR_JOB_RESTARTING) {
        if (self->message.keeps_running) {
            abandon_savepoint(self, "the job is restarting after a failure");
            return;
        }
        tr_job_handle_cancel(handle);
    }
    if (self->message.writes_savepoint && tr_find_savepoint_request(handle, savepoint->id, savepoint) &&
        savepoint->is_done && !self->control.stop_requested && !tr_job_handle_is_draining(handle) &&
        tr_job_handle_get_state(handle) < TR_JOB_FINISHED)
        end_request(self, &savepoint->outcome);
}

static bool has_request(const served_job *self) { return self->has_message || self->control.stop_requested; }

/* It exits, because the blocked threads cannot be joined. */
static void check_stop_timeout(served_job *self) {
    tr_error err;
    if (tr_stop_timer_check(&self->stop_timer, &self->statement, self->request.handle, &err) == TR_OK) return;
    if (!self->control.stop_requested && self->message.keeps_running) {
        abandon_savepoint(self, "a sink has not accepted its rows within tailrace.stop-timeout");
        return;
    }
    tr_error_set_hint(&err, "the job keeps its last completed checkpoint");
    send_report(self, self->is_suspending ? TR_REPORT_SUSPENDED : TR_REPORT_STOPPED, &err);
    _exit(EXIT_FAILURE);
}

static void send_heartbeat(served_job *self) {
    if (!self->has_message || !(self->message.writes_savepoint || self->message.drains) ||
        tr_get_monotonic_ms() - self->heartbeat_sent_ms < HEARTBEAT_INTERVAL_MS)
        return;
    self->heartbeat_sent_ms = tr_get_monotonic_ms();
    tr_send_job_message(TR_JOB_SOCKET_FD, &(tr_job_report){TR_REPORT_HEARTBEAT}, sizeof(tr_job_report));
}

/* ---- Running ---- */

static tr_status run_job(void *argument, tr_error *err) {
    const served_job *self = argument;
    return tr_session_run_job(self->session, &self->request, err);
}

static void *run_job_thread(void *argument) {
    served_job *self = argument;
    tr_error *outcome = &self->outcome;
    if (tr_catch_errors(run_job, self, outcome) == TR_OK) *outcome = (tr_error){};
    self->has_ended = true;
    tr_latch_set(&self->session->control);
    return nullptr;
}

static tr_status control_job(void *argument, tr_error *err) {
    served_job *self = argument;
    tr_latch *wakeup = &self->session->control;
    while (!self->has_ended) {
        if (wakeup->stop_requested && !has_request(self)) {
            self->is_suspending = true;
            tr_job_handle_cancel(self->request.handle);
        }
        report_changes(self);
        if (self->has_message) (self->is_message_submitted ? follow_request : submit_request)(self);
        if (self->is_message_submitted || self->control.stop_requested) check_stop_timeout(self);
        send_heartbeat(self);
        bool is_steady = self->report.has_started && !has_request(self);
        struct pollfd fds[] = {{}, {TR_JOB_SOCKET_FD, POLLIN}};
        tr_latch_wait(wakeup, tr_get_monotonic_ms() + (is_steady ? POLL_INTERVAL_MS : TRANSITION_POLL_INTERVAL_MS), fds,
                      TR_COUNT(fds));
        if (!fds[1].revents) continue;
        if (!tr_receive_job_message(TR_JOB_SOCKET_FD, &self->message, sizeof self->message)) _exit(EXIT_FAILURE);
        self->has_message = true;
        self->message_received_ms = tr_get_monotonic_ms();
    }
    return TR_OK;
}

static tr_status start_job(void *argument, tr_error *err) {
    served_job *self = argument;
    TR_TRY(prepare_job(self, err));
    errno = tr_thread_start(&self->thread, run_job_thread, self);
    return errno ? tr_fail_errno(err, "cannot start a thread for the job") : TR_OK;
}

static void close_job(served_job *self) {
    tr_web_release(self->web);
    tr_job_handle_release(self->request.handle);
    tr_latch_close(&self->control);
    tr_arena_destroy(self->arena);
    tr_directory_lock_release(&self->lock);
}

tr_status tr_run_served_job(tr_session *session, const char *directory, tr_error *err) {
    served_job self = {session, tr_arena_create()};
    TR_DEFER(close_job, &self);
    self.directory = tr_arena_copy_string(self.arena, tr_bytes_from_string(directory));
    self.id = tr_get_base_name(self.directory);
    TR_TRY(attach_to_server(&self, err));
    if (tr_catch_errors(start_job, &self, err) != TR_OK) {
        send_report(&self, TR_REPORT_FAILED, err);
        return err->status;
    }
    if (tr_catch_errors(control_job, &self, err) != TR_OK) _exit(EXIT_FAILURE); /* The server starts it again. */
    pthread_join(self.thread, nullptr);
    if (self.outcome.status == TR_OK) self.outcome.status = check_job_has_run(&self, &self.outcome);
    report_end(&self, &self.outcome);
    *err = self.outcome;
    return err->status;
}
