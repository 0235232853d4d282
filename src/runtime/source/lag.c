#include "runtime/source/lag.h"

#include "base/clock.h"

static constexpr int64_t BACKLOG_POLL_INTERVAL_MS = 500;

void tr_lag_add_split(tr_lag_tracker *self, tr_split_state *split) {
    split->backlog_rows = TR_UNKNOWN;
    split->bytes_read = 0;
    if (split->split.size_bytes >= 0)
        self->metrics.remaining_bytes = TR_MAX(self->metrics.remaining_bytes, 0) + split->split.size_bytes;
}

/* A resumed reader does not report the bytes that it skips, so they are subtracted at the end of the split. */
void tr_lag_on_read(tr_lag_tracker *self, tr_split_state *split, const tr_read_result *read) {
    int64_t unread_bytes = split->split.size_bytes - split->bytes_read;
    int64_t bytes = TR_MAX(read->outcome == TR_READ_END ? unread_bytes : TR_MIN(read->bytes, unread_bytes), 0);
    split->bytes_read += bytes;
    self->metrics.remaining_bytes -= bytes;
    split->backlog_rows = read->backlog_rows;
    if (read->is_from_log) self->metrics.remaining_bytes = read->backlog_bytes;
    if (read->commit_time_ms) self->metrics.event_time_ms = read->commit_time_ms;
}

void tr_lag_on_batch(tr_lag_tracker *self, const tr_timestamped_rows *batch) {
    self->metrics.read_at_ms = tr_get_wall_clock_ms();
    if (batch->times_ms && batch->rows.row_count)
        self->metrics.event_time_ms = batch->times_ms[batch->rows.row_count - 1];
}

void tr_lag_set_behind(const tr_lag_tracker *self, bool is_behind) {
    if (is_behind != (*self->behind_since_ns != 0)) *self->behind_since_ns = is_behind ? tr_get_monotonic_ns() : 0;
}

/* A paused split is not read, but its backlog still grows, so it is polled. */
static int64_t get_backlog_rows(const tr_watermark_generator *watermarks, const tr_task_alignment *alignment,
                                const tr_split_state *split) {
    const tr_source_ops *ops = watermarks->scheduler->coordinator->source->ops;
    if (!ops->get_backlog_rows ||
        !(alignment->progress->is_throttled || tr_alignment_is_split_paused(alignment, split)))
        return split->backlog_rows;
    tr_worker *worker = watermarks->scan->task->worker;
    worker->wake_at_ms = TR_MIN(worker->wake_at_ms, tr_get_monotonic_ms() + BACKLOG_POLL_INTERVAL_MS);
    return ops->get_backlog_rows(split->reader);
}

void tr_lag_report(const tr_lag_tracker *self, const tr_watermark_generator *watermarks,
                   const tr_task_alignment *alignment, bool is_idle) {
    tr_source_metrics metrics = self->metrics;
    metrics.watermark_ms = is_idle ? TR_NO_WATERMARK : watermarks->current_ms;
    metrics.max_split_watermark_ms = tr_get_max_split_watermark(watermarks);
    const tr_split_list *open = &watermarks->scheduler->open;
    for (size_t i = 0; i < open->count; i++) {
        const tr_split_state *split = open->items[i];
        int64_t backlog_rows = get_backlog_rows(watermarks, alignment, split);
        if (backlog_rows >= 0) metrics.backlog_rows = TR_MAX(metrics.backlog_rows, 0) + backlog_rows;
        if (split->is_idle || (metrics.slowest_split && metrics.slowest_split_watermark_ms <= split->bound_ms))
            continue;
        metrics.slowest_split = split->split.name;
        metrics.slowest_split_watermark_ms = split->bound_ms;
        metrics.slowest_split_silent_since_ms =
            split->waiting_since_ms ? tr_get_wall_clock_ms() - (tr_get_monotonic_ms() - split->waiting_since_ms) : 0;
    }
    tr_record_source_metrics(watermarks->scan->counters, &metrics);
}
