/* report.h: the metrics that are derived from periodic samples: recent rates, trends, state growth and hot keys. Every
 * function is thread-safe. */
#pragma once

#include "metrics/registry.h"
#include "metrics/state_growth.h"
#include "metrics/watermark_progress.h"

enum { TR_MAX_TREND_POINTS = 600, TR_MAX_HOT_KEYS = 5 };

/* Job-wide values for one second. A value that is not known is TR_UNKNOWN. */
typedef struct {
    int64_t at_ms;
    double read_per_s, written_per_s, shed_per_s, busy_ratio;
    int64_t watermark_lag_ms, backlog_rows, state_bytes;
    double latency_ms; /* The 99th percentile of the slowest sink. */
} tr_trend_point;

typedef struct {
    const char *key;
    double ratio; /* Estimated fraction of the node's input rows. */
    int worker;
} tr_hot_key;
typedef TR_LIST(tr_hot_key) tr_hot_keys;

typedef struct {
    tr_state_growth state;
    tr_watermark_progress watermark;
} tr_node_history;

typedef struct {
    tr_metrics_snapshot now;
    tr_metrics_snapshot recent;    /* `now` minus the snapshot of a few seconds earlier. */
    tr_hot_keys *hot_keys;         /* Indexed by node ID; the most frequent key first. */
    tr_node_history *history;      /* Indexed by node ID. */
    TR_LIST(tr_trend_point) trend; /* Oldest first. */
} tr_metrics_report;

/* Takes a sample, unless one has been taken in the current second. */
void tr_metrics_sample(tr_metrics *self);
/* For a job that has ended. From then on `recent` covers no time. */
void tr_metrics_stop_sampling(tr_metrics *self);
/* The report is allocated in `arena`, and must not outlive `self`. */
tr_metrics_report tr_metrics_get_report(tr_metrics *self, tr_arena *arena);
