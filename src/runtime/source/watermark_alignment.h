/* watermark_alignment.h: pauses reading that runs ahead in event time, whose rows would only accumulate as state.
 *
 * Every source task publishes its progress to the run's aligner, and three limits apply:
 * - A task is throttled while a task with a backlog has not reached the watermark that it had 32 batches ago.
 * - A split is paused after 32 batches of rows ahead of a partition of the same task that is fetching its backlog.
 * - A split is paused while it is more than scan.watermark.alignment.max-drift ahead of its alignment group. */
#pragma once

#include "runtime/source/split.h"
#include "runtime/task/execution_graph.h"

constexpr size_t TR_MAX_BATCHES_AHEAD = 32;

/* Written by one source task, and read by all. TR_NEVER limits no other task. */
typedef struct {
    _Atomic int64_t backlog_watermark_ms; /* The minimum bound of its splits that have a backlog. */
    _Atomic int64_t group_watermark_ms;   /* The minimum bound of its splits that are not idle. */
    atomic_bool is_throttled;
} tr_task_progress;

typedef struct {
    const char *group; /* nullptr for none. */
    int64_t max_drift_ms;
    tr_task_progress *tasks; /* By worker index. */
} tr_aligned_source;

/* One for each run. Initialize only `graph`. */
typedef struct {
    const tr_execution_graph *graph;
    TR_LIST(tr_aligned_source) sources;
    atomic_int throttled_task_count;
} tr_watermark_aligner;

/* Before the workers start. */
tr_status tr_aligner_add_source(tr_watermark_aligner *aligner, const tr_scan_spec *scan, bool is_partitioned,
                                tr_aligned_source *added, tr_error *err);

/* One source task's state. Its worker thread only. */
typedef struct {
    tr_watermark_aligner *aligner;
    const tr_aligned_source *source;
    tr_task_progress *progress;
    uint64_t batch_count;
    int64_t recent_watermarks_ms[TR_MAX_BATCHES_AHEAD]; /* A ring: `backlog_watermark_ms` after each batch. */
    /* These two hold for one iteration. */
    int64_t max_watermark_ms;  /* That the alignment group allows. */
    int64_t fetching_bound_ms; /* The minimum bound of the partitions that are fetching their backlog. */
} tr_task_alignment;

/* Starts an iteration of the task. Returns false if the task is throttled, and must not read. */
[[nodiscard]] bool tr_alignment_begin_iteration(tr_task_alignment *self);
bool tr_alignment_is_split_paused(const tr_task_alignment *self, const tr_split_state *split);
void tr_alignment_on_fetching(tr_task_alignment *self, const tr_split_state *split);
void tr_alignment_on_batch(tr_task_alignment *self, tr_split_state *split, size_t row_count);

/* Each wakes the workers that may be waiting for the change. */
void tr_alignment_publish_backlog_watermark(tr_task_alignment *self, int64_t watermark_ms);
void tr_alignment_publish_group_watermark(tr_task_alignment *self, int64_t watermark_ms);
/* Publishes both at the end of an iteration. */
void tr_alignment_end_iteration(tr_task_alignment *self, int64_t backlog_watermark_ms, int64_t group_watermark_ms);
