#include "engine/script.h"

#include "base/cleanup.h"
#include "engine/analyze_table.h"
#include "engine/planner.h"
#include "engine/supervisor.h"
#include "sql/fingerprint.h"

typedef struct {
    tr_supervisor supervisor;
    const char *name;
    tr_bytes sql;
    tr_script_job *job; /* Owned here until the supervisor has it, so that an allocation failure frees it. */
} script_run;

static void undo_statement(tr_script_job *job) { tr_session_undo(job->session, job->statement.undo); }

/* Leaves `run->job` without a thread if the statement needs none. */
static tr_status start_statement(script_run *run, tr_shared_arena *trees, const tr_ast *ast, tr_error *err) {
    tr_session *session = run->supervisor.session;
    tr_script_job *job = run->job = tr_script_job_create(session);
    tr_statement *statement = &job->statement;
    tr_arena_pin(job->arena, trees);
    TR_TRY(tr_sql_prepare(session->sql, ast, job->arena, statement, err));
    tr_session_read_log_format(session);
    if (statement->kind == TR_STATEMENT_DONE) return TR_OK;
    if (statement->analysis) return tr_run_analyze_table(session, job->arena, statement, err);
    if (statement->definition.length && session->hooks->prints_plain_text(session)) {
        tr_buffer_add(&job->text, tr_bytes_trim(statement->definition));
        tr_buffer_add_string(&job->text, ";\n");
        return session->hooks->print_text(session, &job->text, err);
    }
    TR_ON_UNWIND(undo_statement, job);
    tr_status status = tr_plan_statement(job->arena, statement, err);
    if (statement->kind == TR_STATEMENT_COMPILE) return status;
    if (status == TR_OK) status = tr_script_job_start(job, err);
    if (status != TR_OK) undo_statement(job);
    return status;
}

static tr_status run_statements(void *argument, tr_error *err) {
    script_run *run = argument;
    tr_supervisor *supervisor = &run->supervisor;
    tr_session *session = supervisor->session;
    tr_shared_arena *trees = tr_shared_arena_create(); /* A background job outlives this call. */
    TR_DEFER(tr_shared_arena_release, trees);
    tr_asts statements;
    TR_TRY(tr_sql_parse(session->sql, trees->arena, run->name, run->sql, &statements, err));
    tr_sequence_set_upcoming(session->sequence, tr_list_statement_keys(trees->arena, statements));
    tr_supervisor_poll(supervisor);
    /* A stop that precedes the call is passed to the first job. */
    int index = 0;
    while (index < statements.count && (index ? !supervisor->is_halted : supervisor->outcome == TR_SCRIPT_OK)) {
        TR_TRY(start_statement(run, trees, statements.items[index++], err));
        tr_script_job *job = run->job;
        run->job = nullptr;
        if (job->has_thread) {
            tr_supervisor_add_job(supervisor, job);
        } else {
            tr_script_job_destroy(job);
            tr_supervisor_poll(supervisor);
        }
    }
    if (index < statements.count && supervisor->outcome == TR_SCRIPT_OK &&
        tr_fail_script_incomplete(tr_sql_get_settings(session->sql), statements.items[index]->pos, err) != TR_OK)
        tr_supervisor_record_incomplete(supervisor, err);
    return TR_OK;
}

static tr_status wait_for_jobs(void *argument, tr_error *err) {
    tr_supervisor *supervisor = argument;
    tr_supervisor_wait_for_all(supervisor);
    return TR_OK;
}

static tr_script_result finish_supervision(tr_supervisor *supervisor, bool waits_for_jobs) {
    tr_error err;
    while (waits_for_jobs && tr_catch_errors(wait_for_jobs, supervisor, &err) != TR_OK)
        tr_supervisor_record_error(supervisor, &err);
    supervisor->session->control.stop_requested = false;
    return (tr_script_result){supervisor->outcome, supervisor->has_stop_timed_out, supervisor->error};
}

tr_script_result tr_run_script(tr_session *session, const char *name, tr_bytes sql, tr_script_options options) {
    script_run run = {{session, options.is_interactive, options.has_stop_timeout}, name, sql};
    tr_error err = {};
    err.status = tr_catch_errors(run_statements, &run, &err);
    if (err.status != TR_OK) tr_supervisor_record_error(&run.supervisor, &err);
    tr_script_job_destroy(run.job);
    tr_sequence_set_upcoming(session->sequence, (tr_statement_keys){});
    return finish_supervision(&run.supervisor, options.waits_for_jobs || run.supervisor.is_stopping);
}

tr_script_result tr_stop_background_jobs(tr_session *session) {
    tr_supervisor supervisor = {session, .has_stop_timeout = true};
    tr_supervisor_stop_all(&supervisor);
    return finish_supervision(&supervisor, true);
}
