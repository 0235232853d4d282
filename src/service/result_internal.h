/* result_internal.h: how a client's statement becomes a result. */
#pragma once

#include "engine/async_job.h"
#include "service/client.h"

/* Takes ownership of the planned `*job`, sets that pointer to nullptr, and starts the job. With `is_final`, it applies
 * the job's changes, and returns only the rows that remain. The caller closes `*result`, even after a failure. */
tr_status tr_result_start_job(tr_client *client, tr_async_job **job, bool is_final, tr_result **result, tr_error *err);
/* For a result of tr_result_create. */
tr_status tr_result_set_session_zone(tr_result *result, tr_client *client, tr_error *err);
