/* internal.h: the fields of tr_metrics, for the files of this directory. */
#pragma once

#include "metrics/report.h"

enum { TR_MAX_SAMPLES = 5 };

/* The counters for one plan. */
typedef struct {
    const tr_plan_summary *plan;
    tr_worker_counters **workers; /* By worker index; nullptr for a worker that has never run. */
    int worker_count;
    atomic_int_fast64_t *bad_rows;
    tr_node_history *history;
} tr_plan_counters;

typedef struct {
    tr_arena *arena;
    tr_metrics_snapshot snapshot;
} tr_sample;

struct tr_metrics {
    _Atomic double gauges[TR_JOB_GAUGE_COUNT];
    int64_t started_ns;

    pthread_mutex_t lock; /* Guards the following fields. */
    tr_arena *arena;
    tr_plan_counters *counters;
    bool is_sampling_stopped;
    int64_t next_sample_ns;
    /* Ring buffers. Each count is the number of elements ever added. */
    tr_sample samples[TR_MAX_SAMPLES];
    tr_trend_point *trend;
    int64_t sample_count, point_count;
};

/* counters.c */
double tr_get_latency_bucket_ms(int bucket); /* The bucket's upper bound. */

/* snapshot.c */
tr_metrics_snapshot tr_metrics_take_snapshot_locked(const tr_metrics *self, tr_arena *arena);

/* hot_keys.c */
struct tr_key_sample *tr_key_sample_create(tr_arena *arena);
void tr_sample_keys(tr_operator_counters *counters, int64_t now_ns, const tr_operator *op, int input,
                    const tr_batch *rows);
tr_hot_keys tr_find_hot_keys(const tr_plan_counters *plan_counters, tr_arena *arena, const tr_metrics_snapshot *recent,
                             int node);
