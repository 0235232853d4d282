#include "service/jobs/statements.h"

#include "base/cleanup.h"
#include "runtime/job_handle/job_handle.h"
#include "service/jobs/registry.h"
#include "sql/session_script.h"

/* ---- Results ---- */

typedef enum {
    /* Those of Flink's SHOW JOBS and DESCRIBE JOB. */
    COLUMN_ID,
    COLUMN_NAME,
    COLUMN_STATUS,
    COLUMN_START_TIME,
    /* DESCRIBE JOB adds these. */
    COLUMN_END_TIME,
    COLUMN_RESTART_COUNT,
    COLUMN_ERROR,
    COLUMN_SAVEPOINT_PATH,
    COLUMN_CHECKPOINT_DIRECTORY,
    COLUMN_LOG_PATH,
    COLUMN_COUNT,
} job_column;

static const struct {
    const char *name;
    tr_type_kind kind;
    size_t offset; /* In tr_served_job. */
} columns[COLUMN_COUNT] = {
    [COLUMN_ID] = {"job id", TR_VARCHAR, offsetof(tr_served_job, id)},
    [COLUMN_NAME] = {"job name", TR_VARCHAR, offsetof(tr_served_job, name)},
    [COLUMN_STATUS] = {"status", TR_VARCHAR},
    [COLUMN_START_TIME] = {"start time", TR_TIMESTAMP_LTZ, offsetof(tr_served_job, start_ms)},
    [COLUMN_END_TIME] = {"end time", TR_TIMESTAMP_LTZ, offsetof(tr_served_job, end_ms)},
    [COLUMN_RESTART_COUNT] = {"restarts", TR_INT},
    [COLUMN_ERROR] = {"error", TR_VARCHAR, offsetof(tr_served_job, error)},
    [COLUMN_SAVEPOINT_PATH] = {"savepoint path", TR_VARCHAR, offsetof(tr_served_job, savepoint_path)},
    [COLUMN_CHECKPOINT_DIRECTORY] = {"checkpoint directory", TR_VARCHAR, offsetof(tr_served_job, checkpoint_directory)},
    [COLUMN_LOG_PATH] = {"log file", TR_VARCHAR, offsetof(tr_served_job, log_path)},
};

typedef struct {
    job_column first;
    int count;
} column_range;

static column_range get_column_range(const tr_job_command *command) {
    switch (command->action) {
    case TR_JOB_SHOW: return (column_range){COLUMN_ID, COLUMN_START_TIME + 1};
    case TR_JOB_DESCRIBE: return (column_range){COLUMN_ID, COLUMN_COUNT};
    default: return (column_range){COLUMN_SAVEPOINT_PATH, command->writes_savepoint};
    }
}

static const tr_type *make_row_type(tr_arena *arena, column_range range) {
    tr_fields fields = {};
    for (job_column column = range.first; column < range.first + (unsigned)range.count; column++)
        TR_PUSH(arena, fields, (tr_field){columns[column].name, tr_type_from_kind(columns[column].kind)});
    return fields.count ? tr_type_make_row(arena, fields) : nullptr;
}

static void set_cell(tr_arena *arena, tr_vector *vector, size_t row, job_column column, const tr_served_job *job) {
    const void *member = (const char *)job + columns[column].offset;
    if (column == COLUMN_RESTART_COUNT) {
        TR_VALUES(vector, int32_t)[row] = job->restart_count;
    } else if (columns[column].kind == TR_TIMESTAMP_LTZ) {
        TR_VALUES(vector, int64_t)[row] = *(const int64_t *)member;
        if (*(const int64_t *)member == 0) tr_vector_set_null(arena, vector, row);
    } else {
        const char *text =
            column == COLUMN_STATUS ? tr_served_job_state_get_name(job->state) : *(const char *const *)member;
        TR_VALUES(vector, tr_bytes)[row] = tr_bytes_from_string(text ?: "");
        if (!text) tr_vector_set_null(arena, vector, row);
    }
}

static tr_result *create_result(tr_arena *arena, tr_result fields, column_range range, tr_served_jobs jobs) {
    fields.row = make_row_type(arena, range);
    if (!fields.row) return tr_result_create((tr_result){TR_RESULT_DONE}, nullptr);
    tr_batch rows = tr_batch_make(arena, range.count, (size_t)jobs.count);
    for (int i = 0; i < range.count; i++) {
        rows.columns[i] = tr_vector_make(arena, fields.row->fields.items[i].type, rows.row_count);
        for (size_t row = 0; row < rows.row_count; row++)
            set_cell(arena, &rows.columns[i], row, range.first + (unsigned)i, &jobs.items[row]);
    }
    return tr_result_create(fields, &rows);
}

const tr_type *tr_job_command_get_row_type(const tr_job_command *command, tr_arena *arena) {
    return make_row_type(arena, get_column_range(command));
}

tr_result *tr_make_job_result(const char *id) {
    TR_SCOPED_ARENA(arena);
    return create_result(arena, (tr_result){TR_RESULT_JOB, .job_id = id}, (column_range){COLUMN_ID, 1},
                         (tr_served_jobs){&(tr_served_job){id}, 1});
}

/* ---- Statements ---- */

tr_status tr_submit_client_job(tr_client *client, const tr_ast *ast, const tr_statement *statement,
                               tr_cancellation cancellation, tr_result **result, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(script);
    tr_sql_session *session = client->engine.sql;
    if (tr_ast_is_command(ast, TR_COMMAND_CREATE_TABLE))
        TR_TRY(tr_sql_make_insert(session, &ast->command->create_table, statement->undo.created, arena, &ast, err));
    TR_TRY(tr_sql_write_script(session, ast, &script, err));
    tr_job_submission submission = {tr_format_job_name(arena, &statement->plan, &statement->context),
                                    .script = tr_buffer_get_bytes(&script), .cancellation = cancellation};
    tr_served_job job;
    TR_TRY(tr_job_registry_submit(client->service->jobs, submission, arena, &job, err));
    *result = tr_make_job_result(job.id);
    return TR_OK;
}

/* A name denotes the one job that has it, or else the one of those that has not ended. */
static tr_status resolve_job(tr_served_jobs jobs, tr_identifier reference, tr_served_job *job, tr_error *err) {
    int named_count = 0, active_count = 0;
    for (int i = 0; i < jobs.count; i++) {
        const tr_served_job *candidate = &jobs.items[i];
        if (tr_bytes_equal_fold(tr_bytes_from_string(reference.text), candidate->id)) {
            *job = *candidate;
            return TR_OK;
        }
        if (strcmp(reference.text, candidate->name) != 0) continue;
        if (!active_count) *job = *candidate;
        named_count++;
        active_count += !candidate->end_ms;
    }
    if (named_count == 1 || active_count == 1) return TR_OK;
    if (named_count == 0)
        return tr_with_hint(
            err, tr_fail_at(err, TR_BAD_SQL, reference.pos, "there is no job with the ID or name '%s'", reference.text),
            "SHOW JOBS lists the jobs");
    return tr_with_hint(
        err, tr_fail_at(err, TR_BAD_SQL, reference.pos, "%d jobs are named '%s'", named_count, reference.text),
        "use the job's ID, which SHOW JOBS lists");
}

static tr_status change_job(tr_client *client, const tr_job_command *command, tr_arena *arena, tr_served_job *job,
                            tr_error *err) {
    tr_job_registry *registry = client->service->jobs;
    if (job->owner)
        return tr_with_hint(
            err, tr_fail_at(err, TR_BAD_SQL, command->job.pos, "job '%s' refreshes a materialized table", job->name),
            "use ALTER MATERIALIZED TABLE with SUSPEND or RESUME");
    if (command->action == TR_JOB_RESTART) return tr_job_registry_resume(registry, job->id, (tr_bytes){}, err);
    if (job->end_ms)
        return tr_fail_at(err, TR_BAD_SQL, command->job.pos, "job '%s' has already ended, and is %s", job->name,
                          tr_served_job_state_get_name(job->state));
    const tr_options *settings = tr_sql_get_settings(client->engine.sql);
    tr_job_stop_options options = {command->writes_savepoint, command->drains,
                                   tr_options_get_string(settings, "execution.checkpointing.savepoint-dir", nullptr)};
    const char *earlier_error = job->error ?: "";
    TR_TRY(tr_job_registry_stop(registry, job->id, options, arena, job, err));
    if (job->error && strcmp(job->error, earlier_error) != 0)
        tr_notice(client->engine.notices, "job '%s' has stopped without a new checkpoint: %s", job->name, job->error);
    return TR_OK;
}

tr_status tr_execute_job_command(tr_client *client, const tr_job_command *command, tr_result **result, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_served_jobs jobs = tr_job_registry_list(client->service->jobs, arena);
    tr_served_job job = {};
    if (command->action != TR_JOB_SHOW) {
        TR_TRY(resolve_job(jobs, command->job, &job, err));
        jobs = (tr_served_jobs){&job, 1};
        if (command->action != TR_JOB_DESCRIBE) TR_TRY(change_job(client, command, arena, &job, err));
    }
    *result = create_result(arena, (tr_result){TR_RESULT_METADATA}, get_column_range(command), jobs);
    return TR_OK;
}
