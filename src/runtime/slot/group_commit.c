#include "runtime/slot/group_commit.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"

typedef struct {
    tr_path path;
    long rank;
    uint64_t checkpoint_id;
} staged_file;
typedef TR_LIST(staged_file) staged_files;

tr_path tr_get_staging_directory(tr_arena *arena, tr_path slot_directory, int sink_index) {
    const char *cluster_directory = tr_get_parent_directory(arena, slot_directory.text);
    return tr_path_with_text(
        slot_directory, tr_arena_printf(arena, "%s/" TR_STAGING_DIRECTORY "/sink-%d", cluster_directory, sink_index));
}

static tr_status list_staged_files(const tr_group_commit *self, tr_arena *arena, staged_files *files, tr_error *err) {
    tr_names names = {};
    *files = (staged_files){};
    TR_TRY(tr_directory_list(self->directory, arena, &names, err));
    for (int i = 0; i < names.count; i++) {
        char *end;
        staged_file file = {tr_path_join(arena, self->directory, names.items[i]), strtol(names.items[i], &end, 10)};
        if (*end != '-') continue;
        file.checkpoint_id = strtoull(end + 1, &end, 10);
        if (!*end) TR_PUSH(arena, *files, file); /* Otherwise it is a temporary file. */
    }
    return TR_OK;
}

/* An earlier owner of the slot may have died while it staged a file. */
static tr_status prepare_directory(const tr_group_commit *self, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_names names = {};
    TR_TRY(tr_directory_create_private(self->directory, err));
    TR_TRY(tr_directory_list(self->directory, arena, &names, err));
    const char *prefix = tr_arena_printf(arena, "%d-", self->rank);
    for (int i = 0; i < names.count; i++)
        if (tr_starts_with(names.items[i], prefix) && tr_ends_with(names.items[i], TR_TEMPORARY_SUFFIX))
            TR_TRY(tr_file_remove(tr_path_join(arena, self->directory, names.items[i]), err));
    return TR_OK;
}

/* The result is empty if another slot has just committed and removed the file. */
static tr_status read_staged_file(tr_arena *arena, tr_path path, tr_bytes *pending, tr_error *err) {
    TR_SCOPED_BUFFER(content);
    tr_status status = tr_file_read_all(path, &content, err);
    *pending = status == TR_OK ? tr_arena_copy_bytes(arena, tr_buffer_get_bytes(&content)) : (tr_bytes){};
    tr_file_info info;
    if (status == TR_OK || (tr_file_stat(path, &info, &(tr_error){}) == TR_OK && info.kind == TR_FILE_MISSING))
        return TR_OK;
    return status;
}

static tr_status commit_files(tr_sink *sink, tr_arena *arena, staged_files files, bool is_last, tr_error *err) {
    tr_commit_requests requests = {};
    for (int i = 0; i < files.count; i++) {
        tr_commit_request request = {files.items[i].checkpoint_id, .is_last = is_last};
        TR_TRY(read_staged_file(arena, files.items[i].path, &request.pending, err));
        if (request.pending.length) TR_PUSH(arena, requests, request);
    }
    if (requests.count) TR_TRY(sink->ops->commit_group(sink, requests, err));
    for (int i = 0; i < files.count; i++) TR_TRY(tr_file_remove(files.items[i].path, err));
    return TR_OK;
}

/* Commits all staged files, if one is this slot's and there are at least `min_file_count`. */
static tr_status commit_staged_files(tr_group_commit *self, tr_sink *sink, int min_file_count, bool is_last,
                                     tr_error *err) {
    TR_SCOPED_ARENA(arena);
    staged_files files;
    TR_TRY(list_staged_files(self, arena, &files, err));
    bool has_own_file = false;
    for (int i = 0; i < files.count; i++) has_own_file |= files.items[i].rank == self->rank;
    if (has_own_file && files.count < min_file_count) return TR_OK;
    if (has_own_file) TR_TRY(commit_files(sink, arena, files, is_last, err));
    self->deadline_ms = INT64_MAX;
    return TR_OK;
}

tr_status tr_group_commit_submit(tr_group_commit *self, tr_sink *sink, const tr_commit_request *request, bool flushes,
                                 tr_error *err) {
    bool has_output = request->pending.length > 0;
    if (self->deadline_ms == 0) TR_TRY(prepare_directory(self, err));
    if (self->deadline_ms != INT64_MAX && (has_output || flushes || tr_get_monotonic_ms() >= self->deadline_ms))
        TR_TRY(commit_staged_files(self, sink, 1, request->is_last, err));
    if (!has_output) return TR_OK;
    TR_SCOPED_ARENA(arena);
    const char *name = tr_arena_printf(arena, "%d-%" PRIu64, self->rank, request->checkpoint_id);
    self->deadline_ms = TR_MIN(tr_saturating_add(tr_get_monotonic_ms(), self->interval_ms), INT64_MAX - 1);
    TR_TRY(tr_file_create_exclusively(tr_path_join(arena, self->directory, name), request->pending, &(bool){}, err));
    return commit_staged_files(self, sink, flushes ? 1 : self->slot_count, request->is_last, err);
}
