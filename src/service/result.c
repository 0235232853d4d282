#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "column/row.h"
#include "output/materialized_result.h"
#include "runtime/job_handle/job_handle.h"
#include "service/result_internal.h"

enum { BATCH_ROWS = 1024 };

typedef struct {
    tr_result fields; /* The first member, so that a tr_result can be cast. */
    tr_arena *arena, *scratch;
    atomic_bool is_cancelled;
    tr_batch current;

    /* A result reads its job to the end, if it has one, and then returns the stored rows. */
    tr_client *client;
    tr_async_job *job;
    bool has_job_ended;
    tr_queued_batch *queued_batch;        /* Holds `current`. */
    tr_materialized_result *materialized; /* Receives the job's changes, and yields the stored rows. */

    const tr_bytes *stored_rows;
    size_t stored_row_count, next_row_index;
} result_state;

static const char *copy_optional_string(tr_arena *arena, const char *text) {
    return text ? tr_arena_copy_string(arena, tr_bytes_from_string(text)) : nullptr;
}

tr_result *tr_result_create(tr_result fields, const tr_batch *rows) {
    result_state *self = tr_alloc(sizeof *self);
    TR_ON_UNWIND(tr_result_close, &self->fields);
    tr_arena *arena = self->arena = tr_arena_create();
    self->scratch = tr_arena_create();
    self->fields = fields;
    self->fields.row = fields.row ? tr_type_copy(arena, fields.row) : nullptr;
    self->fields.zone = fields.zone ? fields.zone : tr_zone_get_utc();
    self->fields.job_id = copy_optional_string(arena, fields.job_id);
    if (rows) {
        self->stored_rows = tr_rows_encode(arena, rows);
        self->stored_row_count = rows->row_count;
    }
    return &self->fields;
}

tr_status tr_result_set_session_zone(tr_result *result, tr_client *client, tr_error *err) {
    return tr_sql_get_zone(client->engine.sql, ((result_state *)result)->arena, &result->zone, err);
}

tr_status tr_result_start_job(tr_client *client, tr_async_job **job, bool is_final, tr_result **result, tr_error *err) {
    const tr_statement *statement = &(*job)->statement;
    const tr_node *sink = tr_async_job_get_result_sink(*job);
    tr_result_kind kind = !sink                          ? TR_RESULT_INSERT
                          : statement->is_metadata_query ? TR_RESULT_METADATA
                                                         : TR_RESULT_QUERY;
    *result = tr_result_create((tr_result){kind, .zone = statement->context.zone}, nullptr);
    result_state *self = (result_state *)*result;
    self->client = client;
    self->job = *job;
    *job = nullptr;

    bool has_changes = sink && tr_node_get_input(sink, 0)->changes != TR_INSERTS_ONLY;
    self->fields.row = sink ? sink->row : nullptr;
    self->fields.has_changes = has_changes && !is_final;
    if (has_changes && is_final) self->materialized = tr_materialized_result_create(sink);
    tr_result_queue_get_sink(self->job->queue)->shows_only_final_rows = self->materialized != nullptr;
    self->job->is_checkpointing_disabled = true;
    TR_TRY(tr_async_job_start(self->job, err));
    if (self->job->request.handle) self->fields.job_id = tr_job_handle_get_id(self->job->request.handle);
    return TR_OK;
}

static void release_queued_batch(result_state *self) {
    if (self->queued_batch) tr_shared_arena_release(self->queued_batch->memory);
    self->queued_batch = nullptr;
}

/* Drops the table of a CREATE TABLE AS that has not succeeded, so that the statement can run again. */
static void end_job(result_state *self) {
    const tr_async_job *job = self->job;
    self->has_job_ended = true;
    if (!job->statement.undo.created || (job->is_started && job->outcome.status == TR_OK)) return;
    TR_SCOPED_LOCK(&self->client->lock);
    tr_session_undo(&self->client->engine, job->statement.undo);
}

/* Returns whether `current` has a batch for the caller. */
static bool read_job(result_state *self, int64_t timeout_ms) {
    int64_t deadline_ms = tr_saturating_add(tr_get_monotonic_ms(), timeout_ms);
    while (tr_result_queue_take(self->job->queue, timeout_ms, &self->queued_batch)) {
        const tr_queued_batch *batch = self->queued_batch;
        if (!batch) {
            end_job(self);
            break;
        }
        self->current = (tr_batch){batch->rows.row_count, self->fields.row->fields.count, batch->rows.children,
                                   (uint8_t *)batch->changes};
        if (!self->materialized) return true;
        tr_materialized_result_apply(self->materialized, &self->current);
        release_queued_batch(self);
        if (timeout_ms >= 0 && (timeout_ms = deadline_ms - tr_get_monotonic_ms()) < 0) break;
    }
    return false;
}

static tr_status get_outcome(const result_state *self, tr_error *err) {
    const tr_error *outcome = self->job ? &self->job->outcome : &(tr_error){};
    /* An INSERT that committed before it was cancelled has succeeded, whereas a query has lost its unread rows. */
    bool is_committed = self->fields.kind == TR_RESULT_INSERT && outcome->status == TR_OK;
    if (outcome->status == TR_CANCELLED || (outcome->status == TR_OK && self->is_cancelled && !is_committed))
        return tr_fail(err, TR_CANCELLED, "the statement was cancelled");
    if (outcome->status != TR_OK) *err = *outcome;
    return outcome->status;
}

static bool read_stored_rows(result_state *self) {
    if (self->materialized && !self->stored_rows)
        self->stored_rows = tr_materialized_result_get_rows(self->materialized, self->arena, &self->stored_row_count);
    size_t row_count = TR_MIN(self->stored_row_count - self->next_row_index, (size_t)BATCH_ROWS);
    if (row_count == 0) return false;
    tr_arena_reset(self->scratch);
    self->current = tr_batch_make(self->scratch, self->fields.row->fields.count, row_count);
    tr_rows_decode(self->scratch, self->fields.row, self->stored_rows + self->next_row_index, row_count,
                   self->current.columns);
    self->next_row_index += row_count;
    return true;
}

tr_status tr_result_fetch(tr_result *result, int64_t timeout_ms, const tr_batch **rows, bool *has_ended,
                          tr_error *err) {
    result_state *self = (result_state *)result;
    release_queued_batch(self);
    *rows = self->job && !self->has_job_ended && read_job(self, timeout_ms) ? &self->current : nullptr;
    *has_ended = !self->job || self->has_job_ended;
    if (!*has_ended) return TR_OK;
    TR_TRY(get_outcome(self, err));
    *has_ended = !read_stored_rows(self);
    if (!*has_ended) *rows = &self->current;
    return TR_OK;
}

int64_t tr_result_get_written_row_count(tr_result *result) {
    const result_state *self = (result_state *)result;
    tr_metrics_snapshot snapshot =
        tr_metrics_take_snapshot(tr_job_handle_get_metrics(self->job->request.handle), self->scratch);
    tr_nodes sinks = self->job->statement.plan.sinks;
    int64_t row_count = 0;
    for (int i = 0; i < sinks.count; i++) row_count += snapshot.total.operators[sinks.items[i]->id].rows_in;
    return row_count;
}

void tr_result_cancel(tr_result *result) {
    result_state *self = (result_state *)result;
    self->is_cancelled = true;
    if (self->job) tr_async_job_stop(self->job);
}

void tr_result_close(tr_result *result) {
    result_state *self = (result_state *)result;
    if (!self) return;
    release_queued_batch(self);
    if (self->job && !self->has_job_ended) {
        tr_async_job_stop(self->job);
        if (self->job->is_started) tr_result_queue_await_end(self->job->queue, -1);
        end_job(self);
    }
    tr_materialized_result_destroy(self->materialized);
    tr_async_job_destroy(self->job);
    tr_arena_destroy(self->scratch);
    tr_arena_destroy(self->arena);
    free(self);
}
