/* statements.h: a client's statements that start, list and stop jobs. */
#pragma once

#include "service/client.h"

tr_result *tr_make_job_result(const char *id); /* Of kind TR_RESULT_JOB. */

/* Starts `ast` as a job. `statement` is its planned form, so a CREATE TABLE AS has created its table. */
tr_status tr_submit_client_job(tr_client *client, const tr_ast *ast, const tr_statement *statement,
                               tr_cancellation cancellation, tr_result **result, tr_error *err);

/* SHOW JOBS, DESCRIBE JOB, STOP JOB or RESTART JOB. */
tr_status tr_execute_job_command(tr_client *client, const tr_job_command *command, tr_result **result, tr_error *err);
const tr_type *tr_job_command_get_row_type(const tr_job_command *command, tr_arena *arena); /* nullptr for no rows. */
