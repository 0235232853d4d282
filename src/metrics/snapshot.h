/* snapshot.h: the values of a job's metrics at one instant, as plain data. Durations are wall-clock time, so an
 * operator that waits for a database counts as busy. */
#pragma once

#include "metrics/plan_summary.h"

enum { TR_LATENCY_BUCKETS = 64, TR_UNKNOWN = -1 };

/* The lag of a source. Timestamps are milliseconds since the epoch, or INT64_MIN for none. */
typedef struct {
    int64_t backlog_rows, remaining_bytes; /* Or TR_UNKNOWN. */
    int64_t event_time_ms;                 /* Of the last row read. In a total, the minimum over the workers. */
    int64_t read_at_ms;                    /* When the last row was read. In a total, the maximum. */
    int64_t max_split_watermark_ms;
    /* May be ahead of the emitted watermark, which advances only when an operator would act on it. None while idle. */
    int64_t watermark_ms;
    const char *slowest_split; /* The open, non-idle split with the minimum watermark; nullptr for none. */
    int64_t slowest_split_watermark_ms;
    int64_t slowest_split_silent_since_ms; /* 0 while the split returns rows. */
} tr_source_metrics;

static constexpr tr_source_metrics TR_NO_SOURCE_METRICS = {TR_UNKNOWN, TR_UNKNOWN, INT64_MIN,
                                                           INT64_MIN,  INT64_MIN,  INT64_MIN};

/* One node on one worker, or totalled over all. The work of an exchange is attributed to the operator that feeds it. */
typedef struct {
    /* Monotonic counters. */
    int64_t rows_in, rows_out, late_rows;
    int64_t busy_ns;       /* Excludes the downstream operators that it calls. For a scan, includes decoding. */
    int64_t *latency_rows; /* Of a sink, else nullptr: a histogram of TR_LATENCY_BUCKETS, by time since the read. */
    /* Gauges, over the workers that currently run the node. */
    int worker_count;
    bool finished;
    int64_t state_bytes, peak_state_bytes; /* In memory. */
    int64_t state_entries;                 /* In memory and on disk. */
    int64_t applied_rows; /* The input rows that `state_entries` reflects: `rows_in` without a batch in progress. */
    int64_t input_watermark_ms, output_watermark_ms; /* The minimum; INT64_MIN for none. */
    int64_t progress_ms; /* In a total: the input watermark if the sources had emitted every advance of theirs. */
    tr_source_metrics source;
} tr_operator_metrics;

typedef struct {
    int index;    /* The operators' `worker`. */
    bool running; /* False from the end of a run until another run has a worker with this index. */
    /* These add up to the worker's total running time. It is back-pressured while it waits for channel credit. */
    int64_t busy_ns, idle_ns, back_pressured_ns;
    tr_operator_metrics *operators; /* Indexed by node ID. */
} tr_worker_metrics;

/* Job-wide values that autoscaling and load shedding report. */
typedef enum {
    TR_RECOMMENDED_WORKERS,
    TR_NEEDED_WORKERS, /* Before rounding and limits. */
    TR_RESCALES,
    TR_SHEDDING_LAG_SECONDS,
    TR_SHEDDING_DROP_RATIO,
    TR_SHED_ROWS,
    TR_SHED_WINDOWS,
    TR_JOB_GAUGE_COUNT
} tr_job_gauge;

typedef struct {
    const tr_plan_summary *plan;        /* Defines the node IDs. Owned by the tr_metrics. */
    int64_t at_ms, at_ns;               /* On the wall clock and on the monotonic clock. */
    int64_t span_ns;                    /* The interval that the counters cover. */
    TR_LIST(tr_worker_metrics) workers; /* All that have ever run, sorted by index. */
    tr_worker_metrics total;            /* Its `index` is unused. */
    int64_t *bad_rows;                  /* Indexed by node ID: records that ignore-parse-errors skipped or patched. */
    double gauges[TR_JOB_GAUGE_COUNT];  /* TR_UNKNOWN until first reported. */
} tr_metrics_snapshot;

/* Returns `later` with the counters of `earlier` subtracted, from which rates are computed. */
tr_metrics_snapshot tr_metrics_subtract(tr_arena *arena, const tr_metrics_snapshot *later,
                                        const tr_metrics_snapshot *earlier);
/* `delta` is from tr_metrics_subtract. Returns TR_UNKNOWN also if the value is outdated, because a worker has been
 * blocked for all of that time. */
int64_t tr_get_current_backlog_rows(const tr_metrics_snapshot *delta, int node_id);
/* `quantile` is between 0 and 1. Returns TR_UNKNOWN if the sink has received no rows. */
double tr_get_latency_quantile_ms(const tr_operator_metrics *sink, double quantile);

static inline double tr_get_rate_per_second(int64_t count, const tr_metrics_snapshot *snapshot) {
    return snapshot->span_ns > 0 ? (double)count * 1e9 / (double)snapshot->span_ns : 0;
}

/* `part_ns` as a fraction of the running time of `worker`, which may be a total. */
static inline double tr_get_time_ratio(int64_t part_ns, const tr_worker_metrics *worker) {
    int64_t total_ns = worker->busy_ns + worker->idle_ns + worker->back_pressured_ns;
    return total_ns > 0 ? (double)part_ns / (double)total_ns : 0;
}

/* How far `time_ms` is behind the snapshot's wall clock. TR_UNKNOWN for no timestamp, and for the final watermark. */
static inline int64_t tr_get_lag_ms(const tr_metrics_snapshot *snapshot, int64_t time_ms) {
    if (time_ms == INT64_MIN || time_ms == INT64_MAX) return TR_UNKNOWN;
    return TR_MAX(tr_saturating_add(snapshot->at_ms, -time_ms), 0);
}
