/* lifecycle.h: a job's progress and blocking calls, for the restart strategy and the stop timeout. Thread-safe. */
#pragma once

#include "runtime/job_handle/job_handle.h"

/* Whether any run has opened all its sources, operators and sinks, and restored its state. In a cluster, also
 * whether the process has joined without getting a slot. */
bool tr_job_handle_has_been_ready(const tr_job_handle *handle);
int64_t tr_job_handle_count_completed_checkpoints(tr_job_handle *handle);
/* `name` must be a string literal. */
void tr_job_handle_set_restart_strategy(tr_job_handle *handle, const char *name);

/* The barrier that follows the end of all input has been committed. */
void tr_job_handle_set_input_ended(tr_job_handle *handle);
bool tr_job_handle_has_input_ended(const tr_job_handle *handle);

/* A coordinator is calling the sink whose node has this id; -1 when the call has returned. */
void tr_job_handle_set_committing_node(tr_job_handle *handle, int node_id);
/* The node that a thread of the job is executing, preferring a sink; nullptr for none. Owned by the handle. */
const tr_node_summary *tr_job_handle_find_busy_node(tr_job_handle *handle);
/* Whether a stop of the job includes a drain, or writing a savepoint. */
bool tr_job_handle_is_savepoint_due(tr_job_handle *handle);
