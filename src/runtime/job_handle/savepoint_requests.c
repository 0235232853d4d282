#include <stdio.h>

#include "runtime/job_handle/internal.h"

static int64_t get_oldest_index(const tr_job_handle *handle) {
    return TR_MAX(handle->savepoint_count - TR_MAX_SAVEPOINT_REQUESTS, 0);
}
static tr_savepoint_record *get_record(const tr_job_handle *handle, int64_t at) {
    return &handle->savepoints[at % TR_MAX_SAVEPOINT_REQUESTS];
}

static tr_savepoint_record *find_record(const tr_job_handle *handle, const char *id) {
    for (int64_t at = get_oldest_index(handle); at < handle->savepoint_count; at++)
        if (strcmp(get_record(handle, at)->request.id, id) == 0) return get_record(handle, at);
    return nullptr;
}

const char *tr_get_savepoint_directory_locked(const tr_job_handle *handle) {
    if (handle->has_ended) return nullptr;
    return tr_options_get_string(&handle->context->settings, "execution.checkpointing.savepoint-dir",
                                 handle->default_savepoint_directory);
}

static tr_status validate_request(const tr_job_handle *handle, tr_savepoint_request *request, tr_error *err) {
    if (handle->has_ended) return tr_fail(err, TR_BAD_DATA, "the job has ended");
    if (!handle->takes_checkpoints)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "the job takes no checkpoints, so it cannot write a savepoint"),
                            "start it with execution.checkpointing.dir set");
    if (!request->directory[0])
        snprintf(request->directory, sizeof request->directory, "%s", tr_get_savepoint_directory_locked(handle) ?: "");
    if (!request->directory[0])
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "no directory is specified for the savepoint"),
                            "specify one, or start the job with execution.checkpointing.savepoint-dir set");
    if (handle->pending_savepoint_count == TR_MAX_SAVEPOINT_REQUESTS)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "%d savepoint requests are pending", TR_MAX_SAVEPOINT_REQUESTS),
                            "retry when one has completed");
    return TR_OK;
}

void tr_set_default_savepoint_directory(tr_job_handle *handle, const char *directory) {
    handle->default_savepoint_directory = directory;
}

tr_status tr_submit_savepoint_request(tr_job_handle *handle, tr_savepoint_request *request, tr_error *err) {
    if (!request->id[0]) tr_generate_id(request->id);
    TR_SCOPED_LOCK(&handle->lock);
    if (find_record(handle, request->id)) return TR_OK;
    TR_TRY(validate_request(handle, request, err));
    if (!handle->savepoints)
        handle->savepoints = TR_RAW_ARRAY(handle->arena, tr_savepoint_record, TR_MAX_SAVEPOINT_REQUESTS);
    *get_record(handle, handle->savepoint_count++) = (tr_savepoint_record){*request};
    handle->pending_savepoint_count++;
    tr_latch_set(handle->control);
    return TR_OK;
}

bool tr_find_savepoint_request(tr_job_handle *handle, const char *id, tr_savepoint_request *request) {
    pthread_mutex_lock(&handle->lock);
    tr_savepoint_record *record = find_record(handle, id);
    if (record) *request = record->request;
    if (record) record->is_result_read = record->request.is_done;
    pthread_mutex_unlock(&handle->lock);
    return record != nullptr;
}

bool tr_has_unread_savepoint_result(tr_job_handle *handle) {
    pthread_mutex_lock(&handle->lock);
    const tr_savepoint_record *last =
        handle->savepoint_count ? get_record(handle, handle->savepoint_count - 1) : nullptr;
    bool is_unread =
        last && !last->is_result_read && (last->request.stops_job || last->request.outcome.status == TR_CANCELLED);
    pthread_mutex_unlock(&handle->lock);
    return is_unread;
}

/* Requests complete in FIFO order, so the pending ones are the most recent. */
static tr_savepoint_record *get_first_pending(const tr_job_handle *handle) {
    return get_record(handle, handle->savepoint_count - handle->pending_savepoint_count);
}

bool tr_peek_savepoint_request(tr_job_handle *handle, tr_savepoint_request *request) {
    if (!handle->pending_savepoint_count) return false;
    pthread_mutex_lock(&handle->lock);
    bool any = handle->pending_savepoint_count > 0;
    if (any) *request = get_first_pending(handle)->request;
    pthread_mutex_unlock(&handle->lock);
    return any;
}

void tr_complete_savepoint_request(tr_job_handle *handle, const tr_savepoint_request *request) {
    pthread_mutex_lock(&handle->lock);
    tr_savepoint_record *record = find_record(handle, request->id);
    if (record && !record->request.is_done) {
        record->request = *request;
        record->request.is_done = true;
        handle->pending_savepoint_count--;
    }
    pthread_mutex_unlock(&handle->lock);
}

void tr_cancel_savepoint_requests(tr_job_handle *handle) {
    for (; handle->pending_savepoint_count; handle->pending_savepoint_count--) {
        tr_savepoint_request *request = &get_first_pending(handle)->request;
        tr_error_set(&request->outcome, TR_CANCELLED, (tr_pos){0}, "the job ended before the savepoint was taken");
        request->is_done = true;
    }
}
