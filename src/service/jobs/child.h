/* child.h: the program of a job's process, which the server starts as `tailrace serve -Dtailrace.serve.job=DIR`. */
#pragma once

#include "engine/session.h"

/* Runs the job in `directory`, and reports on it as protocol.h describes. A stop of `session` suspends the job. */
tr_status tr_run_served_job(tr_session *session, const char *directory, tr_error *err);
