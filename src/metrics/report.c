#include "metrics/report.h"

#include "base/cleanup.h"
#include "metrics/internal.h"

static constexpr int64_t SAMPLE_INTERVAL_NS = 1'000'000'000;

/* The maximum over all nodes. It is unknown while a node waits for the first watermark of one of its inputs. */
static int64_t get_watermark_lag_ms(const tr_metrics_snapshot *snapshot) {
    int64_t max_lag_ms = TR_UNKNOWN;
    for (int id = 0; id < snapshot->plan->nodes.count; id++) {
        const tr_node_summary *node = &snapshot->plan->nodes.items[id];
        const tr_operator_metrics *metrics = &snapshot->total.operators[id];
        if (node->has_watermark && node->inputs.count > 1 && metrics->worker_count && metrics->progress_ms == INT64_MIN)
            return TR_UNKNOWN;
        int64_t lag_ms = tr_get_lag_ms(snapshot, metrics->progress_ms);
        max_lag_ms = TR_MAX(max_lag_ms, lag_ms);
    }
    return max_lag_ms;
}

/* The sum over all sources that have a backlog. It is unknown while that of one of them is outdated. */
static int64_t get_backlog_rows(const tr_metrics_snapshot *second) {
    int64_t total_rows = TR_UNKNOWN;
    for (int id = 0; id < second->plan->nodes.count; id++) {
        if (second->total.operators[id].source.backlog_rows == TR_UNKNOWN) continue;
        int64_t row_count = tr_get_current_backlog_rows(second, id);
        if (row_count == TR_UNKNOWN) return TR_UNKNOWN;
        total_rows = TR_MAX(total_rows, 0) + row_count;
    }
    return total_rows;
}

static tr_trend_point make_trend_point(const tr_metrics_snapshot *second, const tr_metrics_snapshot *before) {
    double shed = TR_MAX(second->gauges[TR_SHED_ROWS], 0) - TR_MAX(before->gauges[TR_SHED_ROWS], 0);
    tr_trend_point point = {.at_ms = second->at_ms,
                            .shed_per_s = tr_get_rate_per_second((int64_t)shed, second),
                            .busy_ratio = tr_get_time_ratio(second->total.busy_ns, &second->total),
                            .watermark_lag_ms = get_watermark_lag_ms(second),
                            .backlog_rows = get_backlog_rows(second),
                            .latency_ms = TR_UNKNOWN};
    for (int id = 0; id < second->plan->nodes.count; id++) {
        const tr_operator_metrics *metrics = &second->total.operators[id];
        tr_node_kind kind = second->plan->nodes.items[id].kind;
        point.state_bytes += metrics->state_bytes;
        if (kind == TR_NODE_SCAN) point.read_per_s += tr_get_rate_per_second(metrics->rows_in, second);
        if (kind == TR_NODE_SINK) point.written_per_s += tr_get_rate_per_second(metrics->rows_in, second);
        double latency_ms = tr_get_latency_quantile_ms(metrics, 0.99);
        point.latency_ms = TR_MAX(point.latency_ms, latency_ms);
    }
    return point;
}

static void update_history(tr_node_history *history, const tr_operator_metrics *metrics, int64_t now_ms) {
    if (!metrics->worker_count) return; /* Between runs, the gauges have no values. */
    tr_state_growth_add_sample(&history->state,
                               (tr_state_sample){now_ms, metrics->state_entries, metrics->applied_rows});
    tr_watermark_progress_add_sample(
        &history->watermark,
        (tr_watermark_sample){now_ms, metrics->progress_ms, metrics->rows_in, metrics->source.event_time_ms});
}

void tr_metrics_sample(tr_metrics *self) {
    TR_SCOPED_LOCK(&self->lock);
    int64_t now_ns = tr_get_monotonic_ns();
    if (self->is_sampling_stopped || now_ns < self->next_sample_ns) return;
    /* Keeps a fixed period, although the callers are slightly late. */
    bool is_on_schedule = now_ns - self->next_sample_ns < SAMPLE_INTERVAL_NS / 2;
    self->next_sample_ns = (is_on_schedule ? self->next_sample_ns : now_ns) + SAMPLE_INTERVAL_NS;

    tr_sample *next = &self->samples[self->sample_count % TR_MAX_SAMPLES];
    if (!next->arena) next->arena = tr_arena_create();
    tr_arena_reset(next->arena);
    next->snapshot = (tr_metrics_snapshot){0};
    next->snapshot = tr_metrics_take_snapshot_locked(self, next->arena);
    if (self->sample_count) {
        const tr_metrics_snapshot *last = &self->samples[(self->sample_count - 1) % TR_MAX_SAMPLES].snapshot;
        tr_metrics_snapshot second = tr_metrics_subtract(next->arena, &next->snapshot, last);
        self->trend[self->point_count++ % TR_MAX_TREND_POINTS] = make_trend_point(&second, last);
    }
    self->sample_count++;
    for (int id = 0; id < next->snapshot.plan->nodes.count; id++)
        update_history(&self->counters->history[id], &next->snapshot.total.operators[id], next->snapshot.at_ms);
}

void tr_metrics_stop_sampling(tr_metrics *self) {
    TR_SCOPED_LOCK(&self->lock);
    self->is_sampling_stopped = true;
}

tr_metrics_report tr_metrics_get_report(tr_metrics *self, tr_arena *arena) {
    TR_SCOPED_LOCK(&self->lock);
    tr_metrics_report report = {.now = tr_metrics_take_snapshot_locked(self, arena)};
    const tr_sample *oldest = &self->samples[TR_MAX(self->sample_count - TR_MAX_SAMPLES, 0) % TR_MAX_SAMPLES];
    report.recent =
        tr_metrics_subtract(arena, &report.now, self->is_sampling_stopped ? &report.now : &oldest->snapshot);
    int node_count = report.now.plan->nodes.count;
    report.history = tr_arena_copy(arena, self->counters->history, sizeof(tr_node_history) * (size_t)node_count);
    report.hot_keys = TR_RAW_ARRAY(arena, tr_hot_keys, node_count);
    for (int id = 0; id < node_count; id++)
        report.hot_keys[id] = tr_find_hot_keys(self->counters, arena, &report.recent, id);
    for (int64_t i = TR_MAX(self->point_count - TR_MAX_TREND_POINTS, 0); i < self->point_count; i++)
        TR_PUSH(arena, report.trend, self->trend[i % TR_MAX_TREND_POINTS]);
    return report;
}
