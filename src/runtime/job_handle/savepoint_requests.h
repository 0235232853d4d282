/* savepoint_requests.h: savepoints that clients request from a running job. A request stays in the handle until a
 * coordinator completes it, so it survives a restart. Thread-safe. */
#pragma once

#include <limits.h>

#include "runtime/job_handle/job_handle.h"

typedef struct {
    char id[TR_REQUEST_ID_BYTES];
    char directory[PATH_MAX]; /* The parent directory; after completion, the savepoint's. */
    bool stops_job, is_done;
    bool drains_job; /* With `stops_job`; see tr_job_handle_drain. */
    tr_error outcome;
} tr_savepoint_request;

/* Before the handle is shared. `directory` stands in for execution.checkpointing.savepoint-dir in requests, and must be
 * valid until tr_job_handle_terminate. */
void tr_set_default_savepoint_directory(tr_job_handle *handle, const char *directory);
/* An empty `directory` means execution.checkpointing.savepoint-dir. An empty `id` is generated. Submitting a known `id`
 * again has no effect. */
tr_status tr_submit_savepoint_request(tr_job_handle *handle, tr_savepoint_request *request, tr_error *err);
bool tr_find_savepoint_request(tr_job_handle *handle, const char *id, tr_savepoint_request *request);
/* Whether the latest request stops the job or was cancelled by its end, and no client has read its result. */
bool tr_has_unread_savepoint_result(tr_job_handle *handle);

/* For the coordinator. */
bool tr_peek_savepoint_request(tr_job_handle *handle, tr_savepoint_request *request);
void tr_complete_savepoint_request(tr_job_handle *handle, const tr_savepoint_request *request);
