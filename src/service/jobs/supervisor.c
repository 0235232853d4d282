#include "service/jobs/supervisor.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/thread.h"
#include "service/jobs/process.h"
#include "state/memory_pool.h"

static constexpr int64_t INITIAL_DELAY_MS = 100;
static constexpr int64_t MAX_DELAY_MS = 30'000;
/* A job that has never opened its sources and sinks has nothing to commit. */
static constexpr int64_t UNSTARTED_KILL_TIMEOUT_MS = 500;
/* Without a checkpoint in between, this many crashes are taken to be permanent. */
static constexpr int MAX_CONSECUTIVE_CRASHES = 5;

typedef struct {
    tr_supervised_job *job;
    tr_job_environment *environment;
    tr_job_record record; /* The thread's copy, which it stores before it publishes it. */
    int64_t delay_ms;
    int crash_count;
    tr_job_report last_report; /* Of the current process. */
    bool has_process_started;
} supervisor;

/* ---- The record ---- */

static void log_event(const supervisor *self, tr_log_level level, const char *event, const char *cause) {
    char text[2 * TR_ERROR_TEXT_BYTES];
    snprintf(text, sizeof text, "job %s (%s) %s%s%s", self->job->id, self->record.name, event, *cause ? ": " : "",
             cause);
    tr_session_log(self->environment->service->session, level, text);
}

static tr_status write_record(void *argument, tr_error *err) {
    const supervisor *self = argument;
    return tr_job_record_write(self->job->directory, &self->record, err);
}

static tr_status store_record(supervisor *self, tr_error *err) {
    tr_status status = tr_catch_errors(write_record, self, err);
    if (status != TR_OK) log_event(self, TR_LOG_ERROR, "cannot store its state", err->message);
    return status;
}

static void publish_record(const supervisor *self, int web_port, bool is_starting) {
    tr_supervised_job *job = self->job;
    TR_SCOPED_LOCK(&self->environment->lock);
    job->record = self->record;
    job->web_port = web_port;
    job->is_starting &= is_starting;
    pthread_cond_broadcast(&self->environment->changed);
}

static void set_error(tr_job_record *record, const tr_error *error) {
    if (error->status != TR_OK) tr_error_format(error, record->error, sizeof record->error);
}

/* ---- Requests ---- */

static bool get_request(const supervisor *self, tr_job_control_message *request) {
    TR_SCOPED_LOCK(&self->environment->lock);
    if (self->job->has_request) *request = self->job->request;
    return self->job->has_request;
}

static bool needs_process(const tr_job_control_message *request) {
    return request->writes_savepoint || request->drains;
}

static void end_request(const supervisor *self, const tr_error *cause) {
    TR_SCOPED_LOCK(&self->environment->lock);
    self->job->has_request = false;
    self->job->request_outcome = *cause;
    self->job->record = self->record;
    if (!self->job->request.keeps_running) tr_error_add_prefix(&self->job->request_outcome, "the job was not stopped");
    pthread_cond_broadcast(&self->environment->changed);
}

/* ---- One process ---- */

static void apply_report(supervisor *self, const tr_job_report *report) {
    tr_job_record *record = &self->record;
    bool is_first_start = report->has_started && !record->has_started;
    record->has_started |= report->has_started;
    self->has_process_started |= report->has_started;
    record->restart_count += report->restart_count;
    if (report->checkpoint_directory[0]) strcpy(record->checkpoint_directory, report->checkpoint_directory);
    if (report->savepoint_path[0]) strcpy(record->savepoint_path, report->savepoint_path);
    if (report->has_checkpoint) {
        self->delay_ms = INITIAL_DELAY_MS;
        self->crash_count = 0;
    }
    if (report->kind > TR_REPORT_RESTARTING) return;
    record->state = report->kind == TR_REPORT_RUNNING ? TR_SERVED_JOB_RUNNING : TR_SERVED_JOB_RESTARTING;
    set_error(record, &report->error);
    if (is_first_start) (void)store_record(self, &(tr_error){});
    publish_record(self, report->web_port, false);
}

static int64_t get_kill_time_ms(const supervisor *self, const tr_job_control_message *request) {
    bool has_work = self->record.has_started || needs_process(request);
    return tr_saturating_add(tr_get_monotonic_ms(),
                             has_work ? self->environment->kill_timeout_ms : UNSTARTED_KILL_TIMEOUT_MS);
}

/* Returns true once the process has closed its socket, which it does by exiting, or false if it ignores a request. */
static bool follow_process(supervisor *self, tr_job_process *process) {
    bool is_request_sent = false;
    int64_t kill_at_ms = INT64_MAX;
    tr_job_control_message request = {};
    for (;;) {
        if (!is_request_sent && get_request(self, &request)) {
            tr_send_job_message(process->socket_fd, &request, sizeof request);
            is_request_sent = true;
            kill_at_ms = get_kill_time_ms(self, &request);
        }
        struct pollfd fds[] = {{}, {process->socket_fd, POLLIN}, {process->output_fd, POLLIN}};
        tr_latch_wait(&self->job->wakeup, kill_at_ms, fds, TR_COUNT(fds));
        if (!fds[1].revents && tr_get_monotonic_ms() >= kill_at_ms) return false;
        if (fds[2].revents) tr_job_process_copy_output(process);
        if (!fds[1].revents) continue;
        tr_job_report report;
        if (!tr_receive_job_message(process->socket_fd, &report, sizeof report)) return true;
        apply_report(self, &report);
        self->last_report = report;
        if (is_request_sent) kill_at_ms = get_kill_time_ms(self, &request);
        if (report.kind != TR_REPORT_REQUEST_ENDED) continue;
        if (report.error.status == TR_OK) (void)store_record(self, &report.error);
        end_request(self, &report.error);
        is_request_sent = false;
        kill_at_ms = INT64_MAX;
    }
}

/* A process that is killed has no fault of its own, unless it has never been able to start. */
static tr_status report_crash(supervisor *self, int wait_status, tr_error *err) {
    if (WIFSIGNALED(wait_status))
        tr_error_set(err, TR_IO, (tr_pos){}, "its process was terminated by signal %d (%s)", WTERMSIG(wait_status),
                     sigdescr_np(WTERMSIG(wait_status)) ?: "unknown");
    else
        tr_error_set(err, TR_IO, (tr_pos){}, "its process exited with status %d", WEXITSTATUS(wait_status));
    bool is_killed = WIFSIGNALED(wait_status) && (WTERMSIG(wait_status) == SIGKILL || WTERMSIG(wait_status) == SIGTERM);
    self->crash_count += !is_killed || !self->record.has_started;
    if (self->crash_count >= MAX_CONSECUTIVE_CRASHES) err->cause = TR_CAUSE_PERMANENT;
    tr_error_set_hint(err, "its output is in '%s/" TR_JOB_LOG_FILE "'", self->job->directory);
    return TR_IO;
}

/* Sets `last_report` to a final report. Fails if there is none; a new process may then succeed, unless the error is
 * permanent. */
static tr_status run_process(void *argument, tr_error *err) {
    supervisor *self = argument;
    const tr_job_environment *environment = self->environment;
    TR_SCOPED_ARENA(arena);
    tr_job_process process;
    tr_status status = tr_job_process_start(&process, environment->service, self->job->directory,
                                            environment->memory_pool_fd, arena, err);
    if (status != TR_OK) return self->record.has_started ? status : tr_mark_permanent(err, status);
    tr_job_start_message start = {self->job->memory_share};
    snprintf(start.savepoint_directory, sizeof start.savepoint_directory, "%s", environment->savepoint_directory);
    tr_send_job_message(process.socket_fd, &start, sizeof start);
    bool has_exited = follow_process(self, &process);
    kill(process.pid, SIGKILL); /* It does not change the status of a process that is already exiting. */
    int wait_status = tr_job_process_wait(&process);
    tr_memory_pool_clear_share(start.memory_share);
    if (self->last_report.kind >= TR_REPORT_FINISHED) return TR_OK;
    if (has_exited) return report_crash(self, wait_status, err);
    return tr_fail(err, TR_IO, "its process did not respond within tailrace.stop-timeout, and was killed");
}

/* ---- The thread ---- */

/* Once a job is running, its own restart strategy has had the last word on an error. But it gives up on any error
 * at the start, which for a job that has run before may be an outage. */
static bool is_transient_failure(const supervisor *self, const tr_error *error) {
    return self->record.has_started && !self->has_process_started && error->status == TR_IO &&
           error->cause != TR_CAUSE_PERMANENT;
}

/* Returns true if the job needs another process. Otherwise `*error` and the record's state are final. */
static bool run_attempt(supervisor *self, tr_error *error) {
    tr_job_report *report = &self->last_report;
    *report = (tr_job_report){};
    self->has_process_started = false;
    if (tr_catch_errors(run_process, self, error) != TR_OK) {
        self->record.state = TR_SERVED_JOB_FAILED;
        return error->cause != TR_CAUSE_PERMANENT;
    }
    *error = report->error;
    self->record.state = report->kind == TR_REPORT_FINISHED  ? TR_SERVED_JOB_FINISHED
                         : report->kind == TR_REPORT_STOPPED ? TR_SERVED_JOB_STOPPED
                                                             : TR_SERVED_JOB_FAILED;
    if (report->kind == TR_REPORT_STOPPED && report->has_requested_savepoint && error->status == TR_OK)
        self->record.state = TR_SERVED_JOB_STOPPED_WITH_SAVEPOINT;
    return report->kind == TR_REPORT_SUSPENDED ||
           (report->kind == TR_REPORT_FAILED && is_transient_failure(self, error));
}

/* Returns false if a stop request has ended the supervision instead. A request that needs a process cuts the delay
 * short, and is rejected if that process does not fulfill it. */
static bool wait_for_restart(supervisor *self, tr_error *error) {
    self->record.state = TR_SERVED_JOB_RESTARTING;
    tr_job_control_message request;
    bool has_request = get_request(self, &request);
    if (has_request && needs_process(&request)) {
        if (error->status == TR_OK) tr_error_set(error, TR_IO, (tr_pos){}, "its process received a stop signal");
        end_request(self, error);
        has_request = false;
    }
    if (!has_request) {
        self->record.restart_count++;
        set_error(&self->record, error);
        log_event(self, TR_LOG_NOTICE, "restarts", error->message);
        (void)store_record(self, &(tr_error){});
        publish_record(self, 0, !self->record.has_started);
        int64_t restart_at_ms = tr_get_monotonic_ms() + self->delay_ms;
        self->delay_ms = TR_MIN(self->delay_ms * 3 / 2, MAX_DELAY_MS);
        while (!(has_request = get_request(self, &request)) && tr_get_monotonic_ms() < restart_at_ms)
            tr_latch_wait(&self->job->wakeup, restart_at_ms, nullptr, 0);
    }
    if (!has_request || needs_process(&request)) return true;
    if (!request.is_shutdown) self->record.state = TR_SERVED_JOB_STOPPED;
    return false;
}

/* A request may arrive after the process has ended for another reason. */
static tr_status check_request_fulfilled(const supervisor *self, const tr_job_control_message *request,
                                         const tr_error *error, tr_error *err) {
    if (!needs_process(request)) return TR_OK;
    *err = *error;
    if (error->status != TR_OK) return error->status;
    if (request->writes_savepoint && !self->last_report.has_requested_savepoint)
        return tr_fail(err, TR_BAD_DATA, "the job ended before the savepoint was taken");
    if (request->drains && self->record.state != TR_SERVED_JOB_FINISHED)
        return tr_fail(err, TR_BAD_DATA, "the job was stopped before it was drained");
    return TR_OK;
}

static void end_supervision(supervisor *self, const tr_error *error) {
    tr_supervised_job *job = self->job;
    tr_job_record *record = &self->record;
    tr_error outcome = {};
    if (record->state != TR_SERVED_JOB_RESTARTING) {
        record->end_ms = tr_get_wall_clock_ms();
        set_error(record, error);
        outcome.status = store_record(self, &outcome);
    }
    if (record->state == TR_SERVED_JOB_FAILED && record->has_started)
        log_event(self, TR_LOG_ERROR, "has failed", record->error);

    TR_SCOPED_LOCK(&self->environment->lock);
    if (job->has_request) {
        if (outcome.status == TR_OK) outcome.status = check_request_fulfilled(self, &job->request, error, &outcome);
        job->request_outcome = outcome;
    }
    job->record = *record;
    job->failure = *error;
    job->is_starting &= !self->has_process_started;
    job->web_port = job->memory_share = 0;
    job->has_request = job->is_supervised = false;
    pthread_cond_broadcast(&self->environment->changed);
}

static void *run_thread(void *argument) {
    tr_supervised_job *job = argument;
    supervisor self = {job, job->environment, job->record, INITIAL_DELAY_MS};
    tr_error error;
    while (run_attempt(&self, &error) && wait_for_restart(&self, &error)) continue;
    end_supervision(&self, &error);
    return nullptr;
}

/* ---- The caller's side ---- */

tr_status tr_job_supervisor_start(tr_supervised_job *job, tr_error *err) {
    tr_job_supervisor_join(job);
    TR_SCOPED_LOCK(&job->environment->lock);
    job->is_starting = true;
    tr_status status = tr_latch_open(&job->wakeup, err);
    if (status == TR_OK && (errno = tr_thread_start(&job->thread, run_thread, job)) != 0) {
        status = tr_fail_errno(err, "cannot start a thread for the job");
        tr_latch_close(&job->wakeup);
    }
    job->has_thread = job->is_supervised = status == TR_OK;
    if (job->has_thread) return TR_OK;
    job->memory_share = 0;
    job->record.state = TR_SERVED_JOB_FAILED;
    job->record.end_ms = tr_get_wall_clock_ms();
    set_error(&job->record, err);
    return status;
}

static void set_request_locked(tr_supervised_job *job, const tr_job_control_message *request) {
    job->has_request = true;
    job->request = *request;
    tr_latch_set(&job->wakeup);
}

void tr_job_supervisor_request_shutdown_locked(tr_supervised_job *job) {
    if (job->is_supervised && !job->has_request)
        set_request_locked(job, &(tr_job_control_message){.is_shutdown = true});
}

tr_status tr_job_supervisor_wait_for_start(tr_supervised_job *job, tr_cancellation cancellation, tr_error *err) {
    tr_job_environment *environment = job->environment;
    TR_SCOPED_LOCK(&environment->lock);
    while (job->is_starting && job->is_supervised) {
        if (tr_check_cancellation(cancellation, err) != TR_OK) {
            set_request_locked(job, &(tr_job_control_message){});
            while (job->is_supervised) pthread_cond_wait(&environment->changed, &environment->lock);
            return err->status;
        }
        tr_cond_wait_until(&environment->changed, &environment->lock, tr_make_deadline(TR_CANCELLATION_POLL_MS));
    }
    if (job->is_starting && !job->record.end_ms) return tr_fail(err, TR_CANCELLED, "the server is stopping");
    if (!job->is_starting || job->record.state != TR_SERVED_JOB_FAILED) return TR_OK;
    *err = job->failure;
    return err->status;
}

bool tr_job_supervisor_send_request(tr_supervised_job *job, const tr_job_control_message *request) {
    TR_SCOPED_LOCK(&job->environment->lock);
    while (job->has_request) pthread_cond_wait(&job->environment->changed, &job->environment->lock); /* A shutdown. */
    if (job->is_supervised) set_request_locked(job, request);
    return job->is_supervised;
}

tr_status tr_job_supervisor_wait_for_request(tr_supervised_job *job, tr_error *err) {
    tr_job_environment *environment = job->environment;
    TR_SCOPED_LOCK(&environment->lock);
    while (job->has_request) pthread_cond_wait(&environment->changed, &environment->lock);
    *err = job->request_outcome;
    return err->status;
}

void tr_job_supervisor_join(tr_supervised_job *job) {
    if (!job->has_thread) return;
    pthread_join(job->thread, nullptr);
    tr_latch_close(&job->wakeup);
    job->has_thread = false;
}
