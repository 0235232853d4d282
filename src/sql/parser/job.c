/* job.c: the statements on a server's jobs. */
#include "sql/parser/parser.h"

static bool is_at_describe_job(const tr_parser *p) {
    return tr_find_ahead(p, 0, TR_PHRASES("DESCRIBE JOB", "DESC JOB")) >= 0 && tr_peek(p, 2)->kind == TR_TOKEN_STRING;
}

bool tr_try_job_statement(tr_parser *p, tr_command *command) {
    static const char *const phrases[] = {[TR_JOB_SHOW] = "SHOW JOBS",
                                          [TR_JOB_DESCRIBE] = "DESCRIBE JOB",
                                          [TR_JOB_STOP] = "STOP JOB",
                                          [TR_JOB_RESTART] = "RESTART JOB",
                                          nullptr};
    int action = is_at_describe_job(p) ? TR_JOB_DESCRIBE : tr_find_ahead(p, 0, phrases);
    if (action < 0 || (action == TR_JOB_DESCRIBE && !is_at_describe_job(p))) return false; /* A table named job. */
    tr_advance(p);
    tr_advance(p);
    *command = (tr_command){TR_COMMAND_JOB, .job = {(tr_job_action)action}};
    tr_job_command *job = &command->job;
    if (action != TR_JOB_SHOW) job->job = tr_read_string(p, "a job's ID or name in single quotes");
    if (action != TR_JOB_STOP) return true;
    job->writes_savepoint = tr_accept(p, "WITH SAVEPOINT");
    job->drains = tr_accept(p, "WITH DRAIN");
    return true;
}
