#include "service/jobs/record.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/json_arena.h"
#include "base/sanitize.h"
#include "filesystem/filesystem.h"

static constexpr char FORMAT_NAME[] = "tailrace-job";
static constexpr int FORMAT_VERSION = 1;

static const char *const stored_states[] = {
    [TR_SERVED_JOB_RUNNING] = "running",   [TR_SERVED_JOB_RESTARTING] = "running",
    [TR_SERVED_JOB_FINISHED] = "finished", [TR_SERVED_JOB_STOPPED] = "stopped",
    [TR_SERVED_JOB_FAILED] = "failed",     [TR_SERVED_JOB_STOPPED_WITH_SAVEPOINT] = "stopped-with-savepoint",
};

#define TEXT_MEMBER(name) {#name, offsetof(tr_job_record, name), sizeof((tr_job_record *)nullptr)->name}

static const struct {
    const char *key;
    size_t offset, size;
} text_members[] = {
    TEXT_MEMBER(name),  TEXT_MEMBER(owner),          TEXT_MEMBER(working_directory),
    TEXT_MEMBER(error), TEXT_MEMBER(savepoint_path), TEXT_MEMBER(checkpoint_directory),
};

static tr_path get_record_path(tr_arena *arena, const char *directory) {
    return tr_path_join(arena, tr_make_local_path(directory), TR_JOB_RECORD_FILE);
}

static bool unpack_record(json_t *json, tr_job_record *record) {
    const char *state;
    int has_started;
    json_int_t start_ms, end_ms;
    if (tr_json_tree_unpack(json, "{s:s, s:b, s:i, s:I, s:I}", "state", &state, "has_started", &has_started,
                            "restart_count", &record->restart_count, "start_ms", &start_ms, "end_ms", &end_ms) != 0)
        return false;
    int state_index = tr_names_find((tr_names){(const char **)stored_states, TR_COUNT(stored_states)}, state);
    record->state = (tr_served_job_state)TR_MAX(state_index, 0);
    record->has_started = has_started;
    record->start_ms = start_ms;
    record->end_ms = end_ms;
    for (size_t i = 0; i < TR_COUNT(text_members); i++)
        snprintf((char *)record + text_members[i].offset, text_members[i].size, "%s",
                 tr_json_get_string(json, text_members[i].key, ""));
    return state_index >= 0;
}

tr_status tr_job_record_read(const char *directory, tr_job_record *record, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(content);
    tr_path path = get_record_path(arena, directory);
    TR_TRY(tr_file_read_all(path, &content, err));
    json_t *json = tr_json_parse(arena, tr_buffer_get_bytes(&content));
    int64_t version = tr_json_get_integer(json, "version", 0);
    if (version > FORMAT_VERSION)
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "'%s' has version %lld, and this release reads version %d",
                                    path.text, (long long)version, FORMAT_VERSION),
                            "use the release that wrote it, or a later one");
    if (version == FORMAT_VERSION && strcmp(tr_json_get_string(json, "format", ""), FORMAT_NAME) == 0 &&
        unpack_record(json, record))
        return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "the job record '%s' is corrupt", path.text),
                        "restore the file, or move its directory elsewhere to abandon the job");
}

tr_status tr_job_record_write(const char *directory, const tr_job_record *record, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    json_t *json = tr_json_pack(arena, "{s:s, s:i, s:s, s:b, s:i, s:I, s:I}", "format", FORMAT_NAME, "version",
                                FORMAT_VERSION, "state", stored_states[record->state], "has_started",
                                record->has_started, "restart_count", record->restart_count, "start_ms",
                                (json_int_t)record->start_ms, "end_ms", (json_int_t)record->end_ms);
    for (size_t i = 0; i < TR_COUNT(text_members); i++) {
        char *text = tr_arena_copy_string(arena, tr_bytes_from_string((const char *)record + text_members[i].offset));
        tr_replace_invalid_utf8(text);
        if (*text) tr_json_set_string(json, text_members[i].key, text);
    }
    return tr_file_replace_private(get_record_path(arena, directory), tr_bytes_from_string(tr_json_dump(arena, json)),
                                   true, err);
}
