#include "engine/async_job.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/thread.h"
#include "engine/analyze_table.h"
#include "engine/explain_analyze.h"
#include "engine/job_runner.h"
#include "engine/planner.h"
#include "optimizer/optimizer.h"
#include "runtime/job_handle/lifecycle.h"

const tr_node *tr_async_job_get_result_sink(const tr_async_job *job) {
    tr_nodes sinks = job->statement.plan.sinks;
    for (int i = 0; i < sinks.count; i++)
        if (!sinks.items[i]->sink.table) return sinks.items[i];
    return nullptr;
}

tr_async_job *tr_async_job_create(tr_session *session) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_async_job *job = TR_NEW(arena, tr_async_job);
    job->session = session;
    job->arena = arena;
    return job;
}

static tr_status plan_job(void *argument, tr_error *err) {
    tr_async_job *job = argument;
    tr_statement *statement = &job->statement;
    TR_TRY(tr_plan_statement(job->arena, statement, err));
    if (statement->kind == TR_STATEMENT_COMPILE) return TR_OK;
    if (statement->kind == TR_STATEMENT_EXPLAIN) {
        TR_SCOPED_BUFFER(text);
        job->explained = *statement;
        tr_explain(&text, &statement->plan, &statement->context);
        TR_TRY(tr_explain_as_query(job->arena, statement, tr_buffer_get_bytes(&text), err));
    }
    const tr_node *sink = tr_async_job_get_result_sink(job);
    job->queue = tr_result_queue_create(sink ? sink->row : nullptr);
    return tr_latch_open(&job->control, err);
}

tr_status tr_async_job_parse(tr_async_job *job, const char *name, tr_bytes sql, tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(job->session->sql, job->arena, name, sql, &statements, err));
    if (statements.count != 1)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, statements.count ? statements.items[1]->pos : (tr_pos){},
                                       "expected one statement, but there are %d", statements.count),
                            "pass each statement in a separate call");
    job->ast = statements.items[0];
    return TR_OK;
}

tr_status tr_async_job_bind(tr_async_job *job, tr_error *err) {
    return tr_sql_prepare(job->session->sql, job->ast, job->arena, &job->statement, err);
}

tr_status tr_async_job_plan(tr_async_job *job, tr_error *err) {
    if (job->statement.kind == TR_STATEMENT_DONE) return TR_OK;
    if (job->statement.analysis) return tr_run_analyze_table(job->session, job->arena, &job->statement, err);
    tr_status status = tr_catch_errors(plan_job, job, err);
    if (status != TR_OK) tr_session_undo(job->session, job->statement.undo);
    return status;
}

static tr_status prepare_job(tr_async_job *job, const char *name, tr_bytes sql, tr_error *err) {
    TR_TRY(tr_async_job_parse(job, name, sql, err));
    TR_TRY(tr_async_job_bind(job, err));
    return tr_async_job_plan(job, err);
}

tr_status tr_async_job_prepare(tr_session *session, const char *name, tr_bytes sql, tr_async_job **job, tr_error *err) {
    tr_async_job *self = tr_async_job_create(session);
    TR_ON_UNWIND(tr_async_job_destroy, self);
    tr_status status = prepare_job(self, name, sql, err);
    *job = status == TR_OK && self->queue ? self : nullptr;
    if (!*job) tr_async_job_destroy(self);
    return status;
}

static tr_status run_job(void *argument, tr_error *err) {
    tr_async_job *job = argument;
    tr_statement statement = job->explained.is_explain_analyze ? job->explained : job->statement;
    if (statement.is_explain_analyze) {
        TR_TRY(tr_run_explain_analyze(job->session, job->arena, &statement, &job->control, &job->explanation, err));
        TR_TRY(tr_explain_as_query(job->arena, &statement, tr_buffer_get_bytes(&job->explanation), err));
    }
    tr_job_request request = job->request;
    request.plan = &statement.plan;
    return tr_session_run_job(job->session, &request, err);
}

static void *run_thread(void *argument) {
    tr_async_job *job = argument;
    job->outcome.status = tr_catch_errors(run_job, job, &job->outcome);
    if (job->outcome.status == TR_OK)
        job->incomplete.status = tr_check_job_complete(&job->request, job->statement.pos, &job->incomplete);
    tr_result_queue_end(job->queue);
    return nullptr;
}

tr_status tr_async_job_start(tr_async_job *job, tr_error *err) {
    const tr_statement *statement = &job->statement;
    bool has_result = tr_async_job_get_result_sink(job) != nullptr;
    tr_job_handle_release(job->request.handle); /* An earlier attempt to start may have failed. */
    job->request = (tr_job_request){
        .plan = &statement->plan,
        .context = &statement->context,
        .result = has_result ? tr_result_queue_get_sink(job->queue) : nullptr,
        .control = &job->control,
        .query = statement->fingerprint,
        .is_result_required = job->is_result_required || has_result,
    };
    if (!statement->is_metadata_query)
        tr_session_register_job(job->session, job->arena, statement, !job->is_checkpointing_disabled, &job->request);
    errno = tr_thread_start(&job->thread, run_thread, job);
    if (errno) return tr_fail_errno(err, "cannot start a thread for the job");
    job->is_started = true;
    return TR_OK;
}

bool tr_async_job_has_opened(const tr_async_job *job) {
    return job->request.handle && tr_job_handle_has_been_ready(job->request.handle);
}

void tr_async_job_stop(tr_async_job *job) {
    tr_latch_request_stop(&job->control);
    tr_result_queue_abandon(job->queue);
}

void tr_async_job_destroy(tr_async_job *job) {
    if (!job) return;
    if (job->is_started) {
        tr_async_job_stop(job);
        pthread_join(job->thread, nullptr);
    }
    tr_job_handle_release(job->request.handle);
    tr_result_queue_destroy(job->queue);
    tr_latch_close(&job->control);
    tr_buffer_free(&job->explanation);
    tr_arena_destroy(job->arena);
}
