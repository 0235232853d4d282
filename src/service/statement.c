/* statement.c: decides where each statement of a client runs: in its session, in the server, or as a job. */
#include <errno.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"
#include "optimizer/traversal.h"
#include "service/jobs/statements.h"
#include "service/result_internal.h"
#include "service/tables/materialized_tables.h"

typedef struct {
    tr_client *client;
    tr_result_mode mode;
    tr_cancellation cancellation;
    tr_bytes sql;
    tr_async_job *job;
    tr_result *result;
} execution;

static void close_execution(execution *self) {
    tr_result_close(self->result);
    tr_async_job_destroy(self->job);
    tr_sql_override_runtime_mode(self->client->engine.sql, TR_MODE_BY_SETTINGS);
}

/* An INSERT keeps the session's mode, since it may have to become a continuous job. */
static bool prefers_batch_mode(const tr_ast *ast) {
    if (tr_ast_is_command(ast, TR_COMMAND_EXPLAIN)) return prefers_batch_mode(ast->command->explain.statement);
    return tr_ast_is_query(ast) || (tr_ast_is_command(ast, TR_COMMAND_INSERT) &&
                                    (ast->command->insert.modification || ast->command->insert.overwrites));
}

static tr_status parse_statement(execution *self, tr_error *err) {
    self->job = tr_async_job_create(&self->client->engine);
    TR_TRY(tr_async_job_parse(self->job, TR_CLIENT_SCRIPT_NAME, self->sql, err));
    const tr_ast *ast = self->job->ast;
    if (tr_ast_is_command(ast, TR_COMMAND_INVALID)) return tr_async_job_bind(self->job, err);
    if (self->mode == TR_RESULT_SUBSCRIPTION && !tr_ast_is_query(ast))
        return tr_fail_at(err, TR_BAD_SQL, ast->pos, "only a query, such as a SELECT, can be subscribed to");
    if (self->mode == TR_RESULT_SUBSCRIPTION) tr_sql_override_runtime_mode(self->client->engine.sql, TR_MODE_STREAMING);
    if (self->mode == TR_RESULT_FINAL && prefers_batch_mode(ast))
        tr_sql_override_runtime_mode(self->client->engine.sql, TR_MODE_BATCH_BY_DEFAULT);
    return TR_OK;
}

static tr_status check_scan(const execution *self, const tr_node *scan, tr_error *err) {
    const tr_table *table = scan->scan.table;
    if (strcmp(tr_options_get_string(&table->options, "connector", ""), "stdin") == 0)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, scan->pos,
                                       "table '%s' reads standard input, which a server does not have", table->name),
                            "use tailrace run, or another connector");
    if (self->mode != TR_RESULT_FINAL || self->job->statement.kind != TR_STATEMENT_QUERY || scan->scan.traits.bounded)
        return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, scan->pos,
                                   "this query has no final result, since table '%s' is unbounded", table->name),
                        "put SUBSCRIBE before it to receive its changes, or create a materialized table from it");
}

static tr_nodes list_scans(const execution *self) {
    tr_nodes sinks = self->job->statement.plan.sinks, scans = {};
    for (int i = 0; i < sinks.count; i++) tr_collect_scans(self->job->arena, sinks.items[i], &scans);
    return scans;
}

static tr_status check_scans(const execution *self, tr_error *err) {
    TR_TRY(tr_plan_check_size(&self->job->statement.plan, err));
    tr_nodes scans = list_scans(self);
    for (int i = 0; i < scans.count; i++) {
        TR_TRY(check_scan(self, scans.items[i], err));
        tr_warn_if_refresh_failed(self->client, scans.items[i]->scan.table);
    }
    return TR_OK;
}

typedef struct {
    tr_async_job *job;
    tr_latch ended; /* Gets a stop request once `outcome` is valid. */
    tr_error outcome;
} table_analysis;

static tr_status run_analysis(void *job, tr_error *err) { return tr_async_job_plan(job, err); }

static void *run_analysis_thread(void *argument) {
    table_analysis *self = argument;
    self->outcome.status = tr_catch_errors(run_analysis, self->job, &self->outcome);
    tr_latch_request_stop(&self->ended);
    return nullptr;
}

/* ANALYZE TABLE reads its table while it is planned. It does that on another thread, so that this one can cancel it. */
static tr_status analyze_table(execution *self, tr_error *err) {
    table_analysis analysis = {self->job};
    tr_latch *control = &self->client->engine.control;
    TR_TRY(tr_latch_open(&analysis.ended, err));
    TR_DEFER(tr_latch_close, &analysis.ended);
    pthread_t thread;
    errno = tr_thread_start(&thread, run_analysis_thread, &analysis);
    if (errno) return tr_fail_errno(err, "cannot start a thread for ANALYZE TABLE");
    tr_status status = TR_OK;
    while (!analysis.ended.stop_requested && (status = tr_check_cancellation(self->cancellation, err)) == TR_OK)
        tr_latch_wait(&analysis.ended, tr_get_monotonic_ms() + TR_CANCELLATION_POLL_MS, nullptr, 0);
    if (status != TR_OK) tr_latch_request_stop(control);
    pthread_join(thread, nullptr);
    control->stop_requested = false;
    if (analysis.outcome.status == TR_OK) return TR_OK;
    if (status == TR_OK) *err = analysis.outcome;
    return err->status;
}

static tr_status replan_in_batch_mode(execution *self, tr_error *err) {
    tr_async_job_destroy(self->job);
    self->job = nullptr;
    TR_TRY(parse_statement(self, err));
    tr_sql_override_runtime_mode(self->client->engine.sql, TR_MODE_BATCH_BY_DEFAULT);
    TR_TRY(tr_async_job_bind(self->job, err));
    return tr_async_job_plan(self->job, err);
}

/* Streaming mode rejects some INSERTs, such as that of an aggregate into a table without a key. From bounded input,
 * batch mode writes their final rows. If it fails too, the first error stands. */
static tr_status plan_insert(execution *self, tr_error *err) {
    bool can_use_batch_mode = self->mode == TR_RESULT_FINAL && !self->job->statement.context.batch_mode;
    tr_nodes scans = list_scans(self);
    for (int i = 0; i < scans.count; i++) can_use_batch_mode &= scans.items[i]->scan.traits.bounded;
    tr_status status = tr_async_job_plan(self->job, err);
    return status != TR_OK && can_use_batch_mode && replan_in_batch_mode(self, &(tr_error){}) == TR_OK ? TR_OK : status;
}

static tr_status plan_statement(execution *self, tr_error *err) {
    TR_TRY(tr_async_job_bind(self->job, err));
    const tr_statement *statement = &self->job->statement;
    if (check_scans(self, err) != TR_OK) {
        tr_session_undo(&self->client->engine, statement->undo);
        return err->status;
    }
    if (statement->analysis) return analyze_table(self, err);
    return statement->kind == TR_STATEMENT_INSERT ? plan_insert(self, err) : tr_async_job_plan(self->job, err);
}

static bool is_continuous_insert(const tr_statement *statement) {
    return statement->kind == TR_STATEMENT_INSERT && !tr_plan_is_bounded(&statement->plan);
}

/* Sets `self->result` if the statement is one of the server's own. */
static tr_status execute_server_command(execution *self, tr_error *err) {
    const tr_ast *ast = self->job->ast;
    if (tr_ast_is_command(ast, TR_COMMAND_SET)) return tr_check_client_setting(&ast->command->set, err);
    if (tr_ast_is_command(ast, TR_COMMAND_MATERIALIZED))
        return tr_execute_materialized_command(self->client, &ast->command->materialized, &self->result, err);
    if (tr_ast_is_command(ast, TR_COMMAND_JOB))
        return tr_execute_job_command(self->client, &ast->command->job, &self->result, err);
    return TR_OK;
}

static tr_status submit_job(execution *self, tr_error *err) {
    if (tr_submit_client_job(self->client, self->job->ast, &self->job->statement, self->cancellation, &self->result,
                             err) == TR_OK)
        return tr_result_set_session_zone(self->result, self->client, err);
    tr_session_undo(&self->client->engine, self->job->statement.undo);
    return err->status;
}

static tr_status execute_statement(execution *self, tr_error *err) {
    TR_TRY(execute_server_command(self, err));
    if (self->result) return tr_result_set_session_zone(self->result, self->client, err);
    TR_TRY(plan_statement(self, err));
    if (is_continuous_insert(&self->job->statement)) return submit_job(self, err);
    if (self->job->queue)
        return tr_result_start_job(self->client, &self->job, self->mode == TR_RESULT_FINAL, &self->result, err);
    self->result = tr_result_create((tr_result){TR_RESULT_DONE}, nullptr);
    return TR_OK;
}

tr_status tr_client_execute(tr_client *client, tr_bytes sql, tr_result_mode mode, tr_cancellation cancellation,
                            tr_result **result, tr_error *err) {
    *result = nullptr;
    TR_SCOPED_LOCK(&client->lock);
    execution self = {client, mode, cancellation, sql};
    TR_DEFER(close_execution, &self);
    TR_TRY(parse_statement(&self, err));
    TR_TRY(execute_statement(&self, err));
    *result = self.result;
    self.result = nullptr;
    return TR_OK;
}

static bool returns_rows(const tr_ast *ast) {
    return tr_ast_is_query(ast) || tr_ast_is_command(ast, TR_COMMAND_SHOW) ||
           tr_ast_is_command(ast, TR_COMMAND_EXPLAIN) ||
           (tr_ast_is_command(ast, TR_COMMAND_PLAN) && ast->command->plan.action == TR_PLAN_EXPLAIN);
}

tr_status tr_client_describe(tr_client *client, tr_bytes sql, tr_result_mode mode, tr_arena *arena, const tr_type **row,
                             tr_error *err) {
    *row = nullptr;
    TR_SCOPED_LOCK(&client->lock);
    execution self = {client, mode, .sql = sql};
    TR_DEFER(close_execution, &self);
    TR_TRY(parse_statement(&self, err));
    if (tr_ast_is_command(self.job->ast, TR_COMMAND_JOB))
        *row = tr_job_command_get_row_type(&self.job->ast->command->job, arena);
    if (!returns_rows(self.job->ast)) return TR_OK;
    TR_TRY(tr_async_job_bind(self.job, err));
    if (self.job->statement.kind == TR_STATEMENT_EXPLAIN) TR_TRY(tr_async_job_plan(self.job, err));
    *row = tr_type_copy(arena, tr_async_job_get_result_sink(self.job)->row);
    return TR_OK;
}
