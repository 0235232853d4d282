/* job.c: the calls on a tailrace_job. */
#include "api/session.h"
#include "api/values.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "column/value_text.h"
#include "engine/async_job.h"

struct tailrace_job {
    tr_async_job *impl; /* Its arena holds this struct. */
    tr_queued_batch *current;
    tr_buffer cell_text;
    char error[TR_ERROR_TEXT_BYTES];
};

typedef struct {
    tr_session *session;
    const char *name;
    tr_bytes sql;
    tailrace_job **job;
} prepare_request;

static tr_status prepare_job(void *argument, tr_error *err) {
    const prepare_request *request = argument;
    tr_async_job *impl;
    TR_TRY(tr_async_job_prepare(request->session, request->name, request->sql, &impl, err));
    if (!impl) return TR_OK;
    TR_ON_UNWIND(tr_async_job_destroy, impl);
    *request->job = TR_NEW(impl->arena, tailrace_job);
    (*request->job)->impl = impl;
    return TR_OK;
}

tailrace_status tailrace_prepare(tailrace_session *session, const char *name, const char *sql, size_t length,
                                 tailrace_job **job) {
    *job = nullptr;
    return tr_api_call(session, prepare_job, &(prepare_request){&session->engine, name, {sql, length}, job});
}

unsigned tailrace_job_traits(const tailrace_job *job) {
    const tr_statement *statement = &job->impl->statement;
    const tr_node *sink = tr_async_job_get_result_sink(job->impl);
    return (statement->is_metadata_query ? TAILRACE_JOB_DESCRIBES : 0) |
           (sink && tr_node_get_input(sink, 0)->changes != TR_INSERTS_ONLY ? TAILRACE_JOB_UPDATES : 0) |
           (tr_plan_is_bounded(&statement->plan) ? TAILRACE_JOB_BOUNDED : 0) |
           (statement->context.batch_mode ? TAILRACE_JOB_BATCH_MODE : 0);
}

const tailrace_type *tailrace_job_type(const tailrace_job *job) {
    const tr_node *sink = tr_async_job_get_result_sink(job->impl);
    return sink ? tr_to_public_type(sink->row) : nullptr;
}

const char *tailrace_job_sink(const tailrace_job *job, size_t sink) {
    tr_nodes sinks = job->impl->statement.plan.sinks;
    for (int i = 0; i < sinks.count; i++)
        if (sinks.items[i]->sink.table && sink-- == 0) return sinks.items[i]->sink.table->name;
    return nullptr;
}

const char *tailrace_job_checkpoint_directory(const tailrace_job *job) {
    const tr_sequence_entry *entry = job->impl->request.sequence_entry;
    return entry ? tr_sequence_get_directory(entry) : nullptr;
}

void tailrace_job_disable_checkpoints(tailrace_job *job) {
    job->impl->is_checkpointing_disabled =
        !tr_options_find(&job->impl->statement.context.settings, "tailrace.cluster.name");
}

void tailrace_job_require_result(tailrace_job *job) { job->impl->is_result_required = true; }

void tailrace_job_on_print(tailrace_job *job, tailrace_print_handler *handler) {
    job->impl->statement.context.extensions->print = handler;
}

int tailrace_job_has_opened(const tailrace_job *job) { return tr_async_job_has_opened(job->impl); }

static tailrace_status report_error(tailrace_job *job, const tr_error *err) {
    if (err->status != TR_OK) tr_error_format(err, job->error, sizeof job->error);
    return tr_to_public_status(err->status);
}

static tailrace_status reject_call(tailrace_job *job, const char *message) {
    tr_error err;
    tr_error_set(&err, TR_BAD_SQL, (tr_pos){}, "%s", message);
    return report_error(job, &err);
}

static tailrace_status run_guarded(tailrace_job *job, tr_status (*work)(void *argument, tr_error *err),
                                   void *argument) {
    tr_error err;
    return tr_catch_errors(work, argument, &err) == TR_OK ? TAILRACE_OK : report_error(job, &err);
}

static tr_status start_job(void *impl, tr_error *err) { return tr_async_job_start(impl, err); }

tailrace_status tailrace_job_start(tailrace_job *job, void *owner) {
    if (job->impl->is_started) return reject_call(job, "the job has been started already");
    job->impl->statement.context.extensions->user_data = owner;
    return run_guarded(job, start_job, job->impl);
}

static void release_batch(tailrace_job *job) {
    if (job->current) tr_shared_arena_release(job->current->memory);
    job->current = nullptr;
}

tailrace_status tailrace_job_next(tailrace_job *job, int64_t timeout_ms, const tailrace_column **rows,
                                  const uint8_t **changes) {
    const tr_async_job *impl = job->impl;
    release_batch(job);
    bool is_ready = impl->is_started && tr_result_queue_take(impl->queue, timeout_ms, &job->current);
    *rows = job->current ? tr_to_public_column(&job->current->rows) : nullptr;
    if (changes) *changes = job->current ? job->current->changes : nullptr;
    if (!impl->is_started) return reject_call(job, "the job has not been started");
    return !is_ready ? TAILRACE_TIMED_OUT : job->current ? TAILRACE_OK : report_error(job, &impl->outcome);
}

typedef struct {
    tailrace_job *job;
    struct ArrowArray *array;
    size_t row, field;
} batch_request;

static tr_status export_batch(void *argument, tr_error *err) {
    const batch_request *request = argument;
    return tr_arrow_export(request->job->current->memory, &request->job->current->rows, request->array, err);
}

tailrace_status tailrace_job_export(tailrace_job *job, struct ArrowArray *array) {
    if (!job->current) return reject_call(job, "there is no batch to export: call tailrace_job_next first");
    return run_guarded(job, export_batch, &(batch_request){job, array});
}

static tr_status write_cell(void *argument, tr_error *err) {
    const batch_request *request = argument;
    tailrace_job *job = request->job;
    job->cell_text.length = 0;
    tr_value_write(&job->cell_text, &job->current->rows.children[request->field], request->row, TR_TEXT_DISPLAY,
                   job->impl->statement.context.zone);
    tr_buffer_get_string(&job->cell_text);
    return TR_OK;
}

const char *tailrace_job_cell(tailrace_job *job, size_t row, size_t field, size_t *length) {
    const tailrace_column *column =
        job->current ? tailrace_column_child(tr_to_public_column(&job->current->rows), field) : nullptr;
    bool is_written = !tailrace_is_null(column, row) &&
                      run_guarded(job, write_cell, &(batch_request){job, .row = row, .field = field}) == TAILRACE_OK;
    if (length) *length = is_written ? job->cell_text.length : 0;
    return is_written ? job->cell_text.data : nullptr;
}

tailrace_status tailrace_job_wait(tailrace_job *job, int64_t timeout_ms) {
    if (!job->impl->is_started) return reject_call(job, "the job has not been started");
    if (!tr_result_queue_await_end(job->impl->queue, timeout_ms)) return TAILRACE_TIMED_OUT;
    return report_error(job, &job->impl->outcome);
}

void tailrace_job_stop(tailrace_job *job) { tr_async_job_stop(job->impl); }

tailrace_status tailrace_job_wait_stopped(tailrace_job *job, int64_t timeout_ms) {
    tr_async_job *impl = job->impl;
    int64_t deadline_ms = timeout_ms < 0 ? INT64_MAX : tr_saturating_add(tr_get_monotonic_ms(), timeout_ms);
    tailrace_status status;
    do {
        int64_t remaining_ms = TR_MAX(deadline_ms - tr_get_monotonic_ms(), 0);
        status = tailrace_job_wait(job, TR_MIN(remaining_ms, TR_STOP_POLL_INTERVAL_MS));
        tr_error err;
        if (status == TAILRACE_TIMED_OUT && impl->control.stop_requested &&
            tr_stop_timer_check(&impl->stop_timer, &impl->statement, impl->request.handle, &err) != TR_OK) {
            report_error(job, &err);
            return TAILRACE_STOP_TIMED_OUT;
        }
    } while (status == TAILRACE_TIMED_OUT && tr_get_monotonic_ms() < deadline_ms);
    return status == TAILRACE_OK && report_error(job, &impl->incomplete) != TAILRACE_OK ? TAILRACE_INCOMPLETE : status;
}

const char *tailrace_job_error(const tailrace_job *job) { return job->error; }

void tailrace_job_close(tailrace_job *job) {
    if (!job) return;
    release_batch(job);
    tr_buffer_free(&job->cell_text);
    tr_async_job_destroy(job->impl);
}
