#include "runtime/source/source_task.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "runtime/source/idleness.h"
#include "runtime/source/lag.h"
#include "runtime/source/split_tracking.h"
#include "runtime/task/operator_instance.h"
#include "runtime/task/runtime_filter.h"
#include "runtime/task/task.h"

struct tr_source_task {
    tr_task *task;
    tr_source_coordinator *coordinator;
    tr_source_task_state *shared;
    tr_split_scheduler scheduler;
    tr_timestamp_assigner assigner;
    tr_watermark_generator watermarks;
    tr_task_alignment alignment;
    tr_idleness idleness;
    tr_lag_tracker lag;
    const tr_split_state *current_split; /* Of the rows being evaluated or emitted. */
    bool has_started, is_input_ended;
    bool is_in_snapshot, has_caught_up;
};

static bool has_watermark(const tr_source_task *self) { return self->assigner.watermark != nullptr; }

/* ---- Splits from and to the coordinator ---- */

static bool is_discovering(const tr_source_task *self) {
    return self->coordinator->source->enumerator->discovery_interval_ms != 0;
}

static bool expects_splits(const tr_source_task *self) {
    return is_discovering(self) &&
           (!tr_source_has_one_reader(self->coordinator->source) || self->task->worker->rank == 0);
}

static bool releases_splits(const tr_source_task *self) {
    return is_discovering(self) && tr_source_tracks_splits(self->coordinator);
}

static void adopt_splits(tr_source_task *self, const tr_split_list *splits) {
    for (size_t i = 0; i < splits->count; i++) {
        if (splits->items[i]->owner != self->task->worker->index) continue;
        tr_split_scheduler_add(&self->scheduler, splits->items[i]);
        tr_lag_add_split(&self->lag, splits->items[i]);
    }
}

static void adopt_pending_splits(tr_source_task *self) {
    if (!self->shared->pending_splits) return;
    pthread_mutex_lock(&self->coordinator->lock);
    tr_split_list *splits = atomic_exchange(&self->shared->pending_splits, nullptr);
    if (splits) self->watermarks.held_ms = self->coordinator->held_watermark_ms;
    pthread_mutex_unlock(&self->coordinator->lock);
    if (!splits) return;
    TR_DEFER(free, splits);
    TR_DEFER(free, splits->items);
    adopt_splits(self, splits);
}

static void finish_split(tr_source_task *self, tr_split_state *split, bool holds_watermark) {
    tr_watermark_generator *watermarks = &self->watermarks;
    tr_split_scheduler_finish(&self->scheduler, split);
    watermarks->finished_splits_ms = TR_MAX(watermarks->finished_splits_ms, split->watermark_ms);
    if (!releases_splits(self)) return;
    tr_split_scheduler_remove(&self->scheduler, split);
    split->split.holds_watermark = holds_watermark;
    if (holds_watermark) watermarks->held_ms = TR_MIN(watermarks->held_ms, split->bound_ms);
    if (TAILRACE_METERS) tr_source_task_report_lag(self); /* The metrics must not point to the split's name. */
    tr_source_release_split(self->coordinator, split);
}

bool tr_source_task_prepare_barrier(tr_source_task *self) {
    tr_source *source = self->coordinator->source;
    return !source->ops->prepare_barrier || self->task->worker->rank != 0 || source->ops->prepare_barrier(source);
}

void tr_source_task_end_input(tr_source_task *self) { self->is_input_ended = true; }

void tr_source_task_snapshot_positions(tr_source_task *self) {
    self->shared->has_caught_up = self->has_caught_up || self->task->has_ended;
    for (size_t i = 0; i < self->scheduler.owned.count; i++) {
        tr_split_state *split = self->scheduler.owned.items[i];
        if (split->reader) tr_split_save_position(split, self->coordinator->source);
        tr_split_snapshot_position(split);
    }
    if (!releases_splits(self)) return;
    /* The coordinator does not collect released splits while a barrier is in flight. Other tasks, which may be past the
     * barrier, only prepend to the list. */
    pthread_mutex_lock(&self->coordinator->lock);
    tr_split_state *released = self->coordinator->released;
    pthread_mutex_unlock(&self->coordinator->lock);
    for (tr_split_state *split = released; split; split = split->next_released)
        if (split->owner == self->task->worker->index) tr_split_snapshot_position(split);
}

/* ---- Reading ---- */

static void register_wakeup(tr_source_task *self, tr_split_state *split, const tr_read_result *read) {
    tr_worker *worker = self->task->worker;
    if (read->wait_fd >= 0) TR_APPEND(worker->poll_fds, (struct pollfd){.fd = read->wait_fd, .events = POLLIN});
    worker->wake_at_ms = TR_MIN(worker->wake_at_ms, read->wait_until_ms);
    /* A split with a backlog is never idle, however long its fetch takes. */
    if (split->has_backlog)
        tr_alignment_on_fetching(&self->alignment, split);
    else
        tr_idleness_on_no_input(&self->idleness, split);
}

static tr_status emit_batch(tr_source_task *self, tr_split_state *split, const tr_batch *rows, tr_error *err) {
    tr_alignment_on_batch(&self->alignment, split, rows->row_count);
    tr_lag_set_behind(&self->lag, true);
    TR_FAILPOINT(tr_failpoints_on_batch(&self->task->worker->control->failpoints));
    self->coordinator->rows_read += (int64_t)rows->row_count;
    TR_TRY(tr_idleness_on_rows(&self->idleness, split, err));
    self->current_split = split;
    self->watermarks.slice_start = 0;
    tr_timestamped_rows batch;
    TR_TRY(tr_assign_timestamps(&self->assigner, rows, &batch, err));
    tr_lag_on_batch(&self->lag, &batch);
    return tr_emit_source_rows(&self->watermarks, split, &batch, self->assigner.op.scratch, err);
}

/* If it sets `*has_read`, `split` may have been released. */
static tr_status read_split(tr_source_task *self, tr_split_state *split, bool *has_read, tr_error *err) {
    tr_read_result read;
    TR_TRY(tr_split_scheduler_read(&self->scheduler, split, &read, err));
    *has_read = !split->is_blocked;
    self->is_in_snapshot = read.is_in_snapshot;
    self->coordinator->bytes_read += read.bytes;
    tr_lag_on_read(&self->lag, split, &read);
    if (read.outcome == TR_READ_WAIT) register_wakeup(self, split, &read);
    if (read.outcome == TR_READ_END) finish_split(self, split, read.holds_watermark);
    return read.outcome == TR_READ_ROWS && read.rows.row_count ? emit_batch(self, split, &read.rows, err) : TR_OK;
}

static tr_status read_next_batch(tr_source_task *self, bool *has_read, tr_error *err) {
    tr_split_scheduler_unblock_all(&self->scheduler);
    for (;;) {
        tr_split_state *split;
        TR_TRY(tr_split_scheduler_choose(&self->scheduler, &self->alignment, &split, err));
        if (!split) return TR_OK;
        TR_TRY(read_split(self, split, has_read, err));
        /* While another thread decodes this split, reading a later one would run ahead in event time. */
        if (*has_read || (!split->waiting_since_ms && !split->has_backlog)) return TR_OK;
    }
}

static bool has_backlog(const tr_source_task *self) {
    for (size_t i = 0; i < self->scheduler.open.count; i++)
        if (self->scheduler.open.items[i]->has_backlog) return true;
    return self->is_in_snapshot || self->scheduler.closed.count;
}

/* No split has rows. Unless some are being decoded, flush the downstream operators. */
static tr_status handle_no_input(tr_source_task *self, bool *made_progress, tr_error *err) {
    tr_watermark_generator *watermarks = &self->watermarks;
    tr_input_status input = tr_idleness_classify(&self->idleness, &self->scheduler, watermarks->held_ms != TR_NEVER);
    if (input == TR_INPUT_PENDING) return TR_OK;
    tr_lag_set_behind(&self->lag, false);
    self->has_caught_up = self->has_caught_up || !has_backlog(self);
    if (input == TR_INPUT_IDLE) {
        watermarks->needs_flush |= !self->idleness.is_idle;
        TR_TRY(tr_idleness_set(&self->idleness, true, err));
    }
    if (!watermarks->needs_flush) return TR_OK;
    watermarks->needs_flush = false;
    *made_progress = true;
    return tr_instance_flush(tr_task_get_head(self->task), err);
}

/* The bounds of new splits are not known yet, so other tasks are aligned to the emitted watermark. */
static tr_status probe_next_split(tr_source_task *self, tr_error *err) {
    if (has_watermark(self) && self->scheduler.unprobed.items[0]->split.size_bytes >= 0)
        tr_alignment_publish_backlog_watermark(&self->alignment, self->watermarks.emitted_ms);
    tr_alignment_publish_group_watermark(&self->alignment, self->watermarks.emitted_ms);
    if (self->coordinator->source->is_partitioned) TR_TRY(tr_idleness_set(&self->idleness, false, err));
    return tr_split_scheduler_probe_next(&self->scheduler, &self->assigner, err);
}

static tr_status finish_source(tr_source_task *self, tr_error *err) {
    tr_lag_set_behind(&self->lag, false);
    tr_alignment_end_iteration(&self->alignment, TR_NEVER, TR_NEVER);
    self->shared->watermark_ms = TR_NEVER;
    self->shared->has_ended = true;
    TR_TRY(tr_task_end(self->task, err));
    if (--self->coordinator->running_task_count == 0) tr_wake_workers(self->coordinator->graph);
    return TR_OK;
}

/* The tables of a DataStream's HybridSource are named "$hybrid GROUP/POSITION ...". */
static bool is_earlier_hybrid_part(const char *name, const char *later_name) {
    if (!tr_starts_with(later_name, "$hybrid ")) return false;
    size_t prefix_length = strcspn(later_name, "/") + 1;
    return prefix_length <= strlen(later_name) && strncmp(name, later_name, prefix_length) == 0 &&
           strtol(name + prefix_length, nullptr, 10) < strtol(later_name + prefix_length, nullptr, 10);
}

static bool must_precede(const tr_scan_spec *scan, const tr_scan_spec *later) {
    return scan->phase < later->phase || is_earlier_hybrid_part(scan->table->name, later->table->name);
}

static bool have_earlier_scans_ended(const tr_source_task *self) {
    const tr_execution_graph *graph = self->coordinator->graph;
    for (int id = 0; id < graph->plan->nodes.count; id++) {
        const tr_exec_node *other = &graph->nodes[id];
        if (other->source_coordinator && must_precede(&other->node->scan, self->assigner.scan) &&
            other->source_coordinator->running_task_count)
            return false;
    }
    return true;
}

static bool try_start(const tr_source_task *self) {
    if (!have_earlier_scans_ended(self)) return false;
    const tr_operator_instance *scan = tr_task_get_head(self->task);
    if (!scan->runtime_filters) return true;
    if (!tr_runtime_filters_are_ready(scan)) return false;
    self->coordinator->source->runtime_filter = tr_runtime_filters_make_predicate(scan);
    return true;
}

tr_status tr_source_task_run(tr_source_task *self, bool *made_progress, tr_error *err) {
    if (TR_UNLIKELY(self->coordinator->exec_node->is_unneeded)) {
        tr_source *source = self->coordinator->source;
        if (source->ops->abandon && self->task->worker->rank == 0) source->ops->abandon(source);
        *made_progress = true;
        return finish_source(self, err);
    }
    if (TR_UNLIKELY(self->is_input_ended)) {
        *made_progress = true;
        return finish_source(self, err);
    }
    self->has_started = self->has_started || try_start(self);
    if (!self->has_started) return TR_OK;
    if (expects_splits(self)) adopt_pending_splits(self);
    if (self->scheduler.unprobed.count) {
        *made_progress = true;
        return probe_next_split(self, err);
    }
    if (self->scheduler.open.count + self->scheduler.closed.count == 0 && !expects_splits(self)) {
        *made_progress = true;
        return finish_source(self, err);
    }
    if (!tr_alignment_begin_iteration(&self->alignment)) return TR_OK;
    bool has_read = false;
    TR_TRY(read_next_batch(self, &has_read, err));
    *made_progress |= has_read;
    if (has_watermark(self)) TR_TRY(tr_advance_source_watermark(&self->watermarks, &self->alignment, err));
    return has_read ? TR_OK : handle_no_input(self, made_progress, err);
}

void tr_source_task_report_lag(const tr_source_task *self) {
    tr_lag_report(&self->lag, &self->watermarks, &self->alignment, self->idleness.is_idle);
}

void tr_source_task_locate_row(const tr_source_task *self, size_t row_index, tr_buffer *location) {
    const tr_source_ops *ops = self->coordinator->source->ops;
    row_index = tr_get_original_index(self->assigner.read_indexes, self->watermarks.slice_start + row_index);
    if (ops->locate_row) ops->locate_row(self->current_split->reader, row_index, location);
}

/* ---- Opening and closing ---- */

tr_status tr_source_task_open(tr_task *task, tr_error *err) {
    tr_operator_instance *scan = tr_task_get_head(task);
    tr_source_coordinator *coordinator = scan->exec_node->source_coordinator;
    tr_source_task_state *shared = &coordinator->tasks[task->worker->index];
    tr_source_task *self = task->source_task = TR_NEW(task->worker->arena, tr_source_task);
    *self = (tr_source_task){
        .task = task,
        .coordinator = coordinator,
        .shared = shared,
        .scheduler = {coordinator},
        .watermarks = {scan, &self->scheduler, &shared->watermark_ms, .current_ms = TR_NO_WATERMARK,
                       .emitted_ms = TR_NO_WATERMARK, .finished_splits_ms = TR_NO_WATERMARK, .held_ms = TR_NEVER},
        .alignment = {coordinator->aligner, &coordinator->alignment,
                      &coordinator->alignment.tasks[task->worker->index]},
        .lag = {TR_NO_SOURCE_METRICS, &shared->behind_since_ns},
    };
    if (releases_splits(self) && task->worker->rank == 0) {
        self->watermarks.held_ms = coordinator->held_watermark_ms;
        self->watermarks.finished_splits_ms = coordinator->earlier_splits_watermark_ms;
    }
    coordinator->source->runtime_filter = nullptr; /* That of an earlier run has been freed. */
    adopt_splits(self, &coordinator->splits);
    tr_timestamp_assigner_open(&self->assigner, scan->op);
    return tr_idleness_open(&self->idleness, scan, err);
}

void tr_source_task_close(tr_source_task *self) {
    if (!self) return;
    tr_split_scheduler_close(&self->scheduler);
    tr_timestamp_assigner_close(&self->assigner);
}
