/* checkpoints.c: a job's checkpoint statistics and configuration, in the shape of Flink's REST API. */
#include "server/rest/handlers.h"

static json_t *encode_path(tr_arena *arena, const tr_checkpoint_report *report) {
    return report->path ? tr_make_json_string(arena, report->path) : json_null();
}

static json_t *encode_checkpoint(tr_arena *arena, const tr_checkpoint_report *report) {
    if (!report || !report->completed_ms) return json_null();
    json_t *checkpoint = json_pack(
        "{s:s, s:I, s:s, s:b, s:s, s:I, s:I, s:I, s:I, s:I}", "className", report->failed ? "failed" : "completed",
        "id", (json_int_t)report->number, "status", report->failed ? "FAILED" : "COMPLETED", "is_savepoint",
        report->is_savepoint, "checkpoint_type", report->is_savepoint ? "SAVEPOINT" : "CHECKPOINT", "trigger_timestamp",
        (json_int_t)report->started_ms, "latest_ack_timestamp", (json_int_t)report->completed_ms, "state_size",
        (json_int_t)report->bytes, "checkpointed_size", (json_int_t)report->new_bytes, "end_to_end_duration",
        (json_int_t)(report->completed_ms - report->started_ms));
    if (!report->failed) json_object_set_new(checkpoint, "external_path", encode_path(arena, report));
    return checkpoint;
}

static json_t *encode_restored(tr_arena *arena, const tr_checkpoint_report *report) {
    if (!report->completed_ms) return json_null();
    return json_pack("{s:I, s:I, s:b, s:o}", "id", (json_int_t)report->number, "restore_timestamp",
                     (json_int_t)report->completed_ms, "is_savepoint", report->is_savepoint, "external_path",
                     encode_path(arena, report));
}

/* Adds the minimum, maximum and mean of one member of the completed checkpoints in `history`. */
static void add_summary(json_t *summary, const json_t *history, const char *member) {
    json_int_t minimum = 0, maximum = 0, sum = 0, count = 0;
    for (size_t i = 0; i < json_array_size(history); i++) {
        const json_t *checkpoint = json_array_get(history, i);
        if (strcmp(json_string_value(json_object_get(checkpoint, "status")), "COMPLETED") != 0) continue;
        json_int_t value = json_integer_value(json_object_get(checkpoint, member));
        minimum = count++ ? TR_MIN(minimum, value) : value;
        maximum = TR_MAX(maximum, value);
        sum += value;
    }
    json_object_set_new(summary, member,
                        json_pack("{s:I, s:I, s:I}", "min", minimum, "max", maximum, "avg", count ? sum / count : 0));
}

void tr_serve_checkpoints(tr_request *request) {
    tr_arena *arena = request->arena;
    tr_job_status status = tr_job_handle_get_status(request->job->handle, arena);
    json_t *history = json_array(), *summary = json_object();
    for (int i = status.checkpoints.count - 1; i >= 0; i--)
        json_array_append_new(history, encode_checkpoint(arena, &status.checkpoints.items[i]));
    add_summary(summary, history, "checkpointed_size");
    add_summary(summary, history, "state_size");
    add_summary(summary, history, "end_to_end_duration");
    json_t *counts =
        json_pack("{s:I, s:I, s:I, s:I, s:I}", "restored", (json_int_t)status.restores, "total",
                  (json_int_t)status.completed_checkpoints + status.failed_checkpoints + status.checkpoints_in_progress,
                  "in_progress", (json_int_t)status.checkpoints_in_progress, "completed",
                  (json_int_t)status.completed_checkpoints, "failed", (json_int_t)status.failed_checkpoints);
    json_t *latest = json_pack("{s:o, s:o, s:o, s:o}", "completed",
                               encode_checkpoint(arena, tr_find_latest_checkpoint(&status, false)), "savepoint",
                               encode_checkpoint(arena, &status.latest_savepoint), "failed",
                               encode_checkpoint(arena, tr_find_latest_checkpoint(&status, true)), "restored",
                               encode_restored(arena, &status.latest_restored));
    tr_respond_json(
        request, 200,
        json_pack("{s:o, s:o, s:o, s:o}", "counts", counts, "summary", summary, "latest", latest, "history", history));
}

/* A checkpoint has no timeout, and it outlives its job. */
void tr_serve_checkpoint_config(tr_request *request) {
    tr_job_status status = tr_job_handle_get_status(request->job->handle, request->arena);
    const tr_checkpoint_schedule *schedule = &status.checkpoint_schedule;
    if (!schedule->interval_ms) {
        tr_respond_error(request, 404, "%s",
                         status.takes_checkpoints
                             ? "the job has not started to run in this process"
                             : "the job takes no checkpoints; start it with execution.checkpointing.dir set");
        return;
    }
    tr_respond_json(request, 200,
                    json_pack("{s:s, s:I, s:I, s:I, s:i, s:{s:b, s:b}, s:b, s:i, s:b, s:b}", "mode", "exactly_once",
                              "interval", (json_int_t)schedule->interval_ms, "timeout", (json_int_t)TR_NEVER,
                              "min_pause", (json_int_t)schedule->min_pause_ms, "max_concurrent", 1, "externalization",
                              "enabled", true, "delete_on_cancellation", false, "unaligned_checkpoints", false,
                              "tolerable_failed_checkpoints", 0, "checkpoints_after_tasks_finish", true,
                              "state_changelog_enabled", false));
}
