#include "runtime/source/watermark_alignment.h"

tr_status tr_aligner_add_source(tr_watermark_aligner *aligner, const tr_scan_spec *scan, bool is_partitioned,
                                tr_aligned_source *added, tr_error *err) {
    const tr_execution_graph *graph = aligner->graph;
    *added = (tr_aligned_source){.tasks = TR_NEW_ARRAY(graph->arena, tr_task_progress, graph->worker_count)};
    for (int i = 0; i < graph->worker_count; i++) added->tasks[i] = (tr_task_progress){TR_NEVER, TR_NEVER};
    if (is_partitioned && scan->watermark) {
        const tr_options *options = &scan->table->options;
        added->group = tr_options_get_string(options, "scan.watermark.alignment.group", nullptr);
        TR_TRY(tr_options_get_duration_ms(options, "scan.watermark.alignment.max-drift", &added->max_drift_ms, err));
    }
    TR_PUSH(graph->arena, aligner->sources, *added);
    return TR_OK;
}

static bool is_far_ahead(const tr_task_alignment *self) {
    int64_t current_ms = self->progress->backlog_watermark_ms;
    if (self->batch_count < TR_MAX_BATCHES_AHEAD || current_ms == TR_NEVER) return false;
    int64_t limit_ms = TR_MIN(self->recent_watermarks_ms[(self->batch_count + 1) % TR_MAX_BATCHES_AHEAD], current_ms);
    const tr_watermark_aligner *aligner = self->aligner;
    for (int i = 0; i < aligner->sources.count; i++)
        for (int worker = 0; worker < aligner->graph->worker_count; worker++)
            if (aligner->sources.items[i].tasks[worker].backlog_watermark_ms < limit_ms) return true;
    return false;
}

/* The task is counted as throttled before the second test, so that a task that advances in between wakes it. */
static void update_throttle(tr_task_alignment *self) {
    if (!self->progress->is_throttled && is_far_ahead(self)) {
        self->progress->is_throttled = true;
        self->aligner->throttled_task_count++;
    }
    if (self->progress->is_throttled && !is_far_ahead(self)) {
        self->progress->is_throttled = false;
        self->aligner->throttled_task_count--;
    }
}

static int64_t get_group_watermark(const tr_watermark_aligner *aligner, const char *group) {
    int64_t min_ms = TR_NEVER;
    for (int i = 0; group && i < aligner->sources.count; i++) {
        const tr_aligned_source *source = &aligner->sources.items[i];
        if (!source->group || strcmp(source->group, group) != 0) continue;
        for (int worker = 0; worker < aligner->graph->worker_count; worker++) {
            int64_t watermark_ms = source->tasks[worker].group_watermark_ms;
            min_ms = TR_MIN(min_ms, watermark_ms);
        }
    }
    return min_ms;
}

bool tr_alignment_begin_iteration(tr_task_alignment *self) {
    update_throttle(self);
    if (self->progress->is_throttled) return false;
    self->max_watermark_ms =
        tr_saturating_add(get_group_watermark(self->aligner, self->source->group), self->source->max_drift_ms);
    self->fetching_bound_ms = TR_NEVER;
    return true;
}

bool tr_alignment_is_split_paused(const tr_task_alignment *self, const tr_split_state *split) {
    return split->watermark_ms > self->max_watermark_ms ||
           (split->bound_ms > self->fetching_bound_ms &&
            split->rows_ahead >= TR_MAX_BATCHES_AHEAD * self->aligner->graph->context->batch_rows);
}

void tr_alignment_on_fetching(tr_task_alignment *self, const tr_split_state *split) {
    self->fetching_bound_ms = TR_MIN(self->fetching_bound_ms, split->bound_ms);
}

void tr_alignment_on_batch(tr_task_alignment *self, tr_split_state *split, size_t row_count) {
    split->rows_ahead = split->bound_ms > self->fetching_bound_ms ? split->rows_ahead + row_count : 0;
    self->batch_count++;
}

static void wake_throttled_tasks(const tr_watermark_aligner *aligner) {
    for (int i = 0; i < aligner->sources.count; i++)
        for (int worker = 0; worker < aligner->graph->worker_count; worker++)
            if (aligner->sources.items[i].tasks[worker].is_throttled)
                tr_latch_set(&aligner->graph->workers[worker].latch);
}

void tr_alignment_publish_backlog_watermark(tr_task_alignment *self, int64_t watermark_ms) {
    if (atomic_exchange(&self->progress->backlog_watermark_ms, watermark_ms) != watermark_ms &&
        self->aligner->throttled_task_count)
        wake_throttled_tasks(self->aligner);
}

/* Paused splits are not counted, so every change wakes the workers. */
void tr_alignment_publish_group_watermark(tr_task_alignment *self, int64_t watermark_ms) {
    if (self->source->group && atomic_exchange(&self->progress->group_watermark_ms, watermark_ms) != watermark_ms)
        tr_wake_workers(self->aligner->graph);
}

void tr_alignment_end_iteration(tr_task_alignment *self, int64_t backlog_watermark_ms, int64_t group_watermark_ms) {
    tr_alignment_publish_backlog_watermark(self, backlog_watermark_ms);
    tr_alignment_publish_group_watermark(self, group_watermark_ms);
    self->recent_watermarks_ms[self->batch_count % TR_MAX_BATCHES_AHEAD] =
        backlog_watermark_ms == TR_NEVER ? TR_NO_WATERMARK : backlog_watermark_ms;
}
