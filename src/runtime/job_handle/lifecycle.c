#include "runtime/job_handle/lifecycle.h"

#include "runtime/job_handle/internal.h"

bool tr_job_handle_has_been_ready(const tr_job_handle *handle) { return handle->has_been_ready; }

int64_t tr_job_handle_count_completed_checkpoints(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    int64_t count = handle->checkpoint_count - handle->failed_checkpoints;
    pthread_mutex_unlock(&handle->lock);
    return count;
}

void tr_job_handle_set_restart_strategy(tr_job_handle *handle, const char *name) { handle->restart_strategy = name; }

void tr_job_handle_set_input_ended(tr_job_handle *handle) { handle->has_input_ended = true; }
bool tr_job_handle_has_input_ended(const tr_job_handle *handle) { return handle->has_input_ended; }

void tr_job_handle_set_committing_node(tr_job_handle *handle, int node_id) {
    handle->commit_started_ms = node_id == TR_NO_NODE ? 0 : tr_get_wall_clock_ms();
    handle->committing_node = node_id;
}

const tr_node_summary *tr_job_handle_find_busy_node(tr_job_handle *handle) {
    return tr_metrics_find_busy_node(handle->metrics, handle->committing_node);
}

bool tr_job_handle_is_savepoint_due(tr_job_handle *handle) {
    TR_SCOPED_LOCK(&handle->lock);
    return handle->pending_savepoint_count || handle->is_draining ||
           (!handle->has_ended && tr_options_find(&handle->context->settings, "execution.checkpointing.savepoint-dir"));
}
