/* savepoints.h: the savepoints of a running job. Each is a copy of a checkpoint that was taken for it. Only the
 * coordinator thread may call these functions. */
#pragma once

#include "checkpoint/writer.h"
#include "runtime/job_handle/job_handle.h"

/* Returns true if a pending request needs a checkpoint, and requests a stop on `control` if the request asks for one.
 * A request whose directory cannot be created fails here, so that it does not stop the job. */
[[nodiscard]] bool tr_accept_savepoint_request(tr_job_handle *handle, const tr_context *context, tr_latch *control);
/* After the sinks have committed: completes the accepted request. Returns false if the savepoint failed, which is
 * reported to the requester and does not fail the job. */
[[nodiscard]] bool tr_write_requested_savepoint(tr_job_handle *handle, const tr_context *context,
                                                tr_checkpoint_writer *writer);
/* After the last commit of a stopped job: writes a savepoint if execution.checkpointing.savepoint-dir is set. */
[[nodiscard]] tr_status tr_write_stop_savepoint(tr_job_handle *handle, const tr_context *context,
                                                tr_checkpoint_writer *writer, tr_error *err);
