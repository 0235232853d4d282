#include "runtime/savepoints.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "filesystem/filesystem.h"
#include "runtime/job_handle/savepoint_requests.h"

static tr_status create_parent(tr_arena *arena, const tr_context *context, const char *location, tr_path *parent,
                               tr_error *err) {
    TR_TRY(tr_path_resolve(location, &context->settings, arena, parent, err));
    TR_TRY(tr_directory_create(*parent, err));
    return tr_file_stat(*parent, &(tr_file_info){}, err); /* On an object store, this is the first request. */
}

bool tr_accept_savepoint_request(tr_job_handle *handle, const tr_context *context, tr_latch *control) {
    for (tr_savepoint_request request; tr_peek_savepoint_request(handle, &request);
         tr_complete_savepoint_request(handle, &request)) {
        TR_SCOPED_ARENA(arena);
        tr_path parent;
        if (create_parent(arena, context, request.directory, &parent, &request.outcome) != TR_OK) continue;
        if (request.drains_job)
            tr_job_handle_drain(handle);
        else if (request.stops_job)
            control->stop_requested = true;
        return true;
    }
    return false;
}

static void get_absolute_path(tr_path path, char out[PATH_MAX]) {
    if (!tr_path_is_local(path) || !realpath(path.text, out)) snprintf(out, PATH_MAX, "%s", path.text);
}

static tr_status write_savepoint(tr_job_handle *handle, const tr_context *context, tr_checkpoint_writer *writer,
                                 tr_savepoint_request *request, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_path parent, directory;
    TR_TRY(create_parent(arena, context, request->directory, &parent, err));
    TR_TRY(tr_checkpoint_writer_write_savepoint(writer, parent, &directory, err));
    get_absolute_path(directory, request->directory);
    tr_notice(context->notices, "wrote the savepoint '%s'", request->directory);
    tr_job_handle_on_savepoint_written(handle, request->directory);
    return TR_OK;
}

bool tr_write_requested_savepoint(tr_job_handle *handle, const tr_context *context, tr_checkpoint_writer *writer) {
    tr_savepoint_request request;
    if (!tr_peek_savepoint_request(handle, &request)) return false;
    request.outcome.status = write_savepoint(handle, context, writer, &request, &request.outcome);
    if (request.outcome.status != TR_OK)
        tr_notice(context->notices, "the savepoint failed: %s", request.outcome.message);
    tr_complete_savepoint_request(handle, &request);
    return request.outcome.status == TR_OK;
}

tr_status tr_write_stop_savepoint(tr_job_handle *handle, const tr_context *context, tr_checkpoint_writer *writer,
                                  tr_error *err) {
    const char *location = tr_options_get_string(&context->settings, "execution.checkpointing.savepoint-dir", nullptr);
    if (!location) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_path parent, directory;
    TR_TRY(tr_path_resolve(location, &context->settings, arena, &parent, err));
    TR_TRY(tr_checkpoint_writer_write_savepoint(writer, parent, &directory, err));
    tr_notice(context->notices, "wrote the savepoint '%s'", directory.text);
    char absolute_path[PATH_MAX];
    get_absolute_path(directory, absolute_path);
    tr_job_handle_on_savepoint_written(handle, absolute_path);
    return TR_OK;
}
