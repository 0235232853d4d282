/* snapshot.c: reads the counters into snapshots, and computes totals and differences. */
#include <stdio.h>

#include "base/sanitize.h"
#include "metrics/internal.h"

enum { MAX_SPLIT_NAME_BYTES = 300 };

static tr_operator_metrics make_empty_metrics(void) {
    return (tr_operator_metrics){
        .input_watermark_ms = TR_NO_WATERMARK, .output_watermark_ms = TR_NO_WATERMARK, .source = TR_NO_SOURCE_METRICS};
}

static tr_operator_metrics read_operator(tr_arena *arena, const tr_operator_counters *counters) {
    tr_operator_metrics metrics = make_empty_metrics();
    metrics.rows_in = tr_counter_get(&counters->rows_in);
    metrics.rows_out = tr_counter_get(&counters->rows_out);
    metrics.late_rows = tr_counter_get(&counters->late_rows);
    metrics.busy_ns = tr_stopwatch_get_ns(&counters->busy);
    metrics.peak_state_bytes = tr_counter_get(&counters->peak_state_bytes);
    if (counters->latency_rows) metrics.latency_rows = TR_RAW_ARRAY(arena, int64_t, TR_LATENCY_BUCKETS);
    for (int i = 0; metrics.latency_rows && i < TR_LATENCY_BUCKETS; i++)
        metrics.latency_rows[i] = tr_counter_get(&counters->latency_rows[i]);
    if (!counters->is_running) return metrics;

    metrics.worker_count = 1;
    metrics.state_bytes = tr_counter_get(&counters->state_bytes);
    metrics.state_entries = tr_counter_get(&counters->state_entries);
    metrics.applied_rows = tr_counter_get(&counters->applied_rows);
    metrics.input_watermark_ms = tr_counter_get(&counters->input_watermark_ms);
    metrics.finished = metrics.input_watermark_ms == TR_FINAL_WATERMARK;
    metrics.output_watermark_ms =
        metrics.finished ? TR_FINAL_WATERMARK : tr_counter_get(&counters->output_watermark_ms);
    char
        split_name[MAX_SPLIT_NAME_BYTES + 8]; /* Longer than is shown, so that tr_sanitize_text marks the truncation. */
    pthread_mutex_lock(counters->lock);
    metrics.source = counters->source;
    if (metrics.source.slowest_split) snprintf(split_name, sizeof split_name, "%s", metrics.source.slowest_split);
    pthread_mutex_unlock(counters->lock);
    if (metrics.finished) metrics.source.watermark_ms = TR_NO_WATERMARK;
    if (metrics.source.slowest_split)
        metrics.source.slowest_split = tr_sanitize_text(arena, tr_bytes_from_string(split_name), MAX_SPLIT_NAME_BYTES);
    return metrics;
}

static tr_worker_metrics read_worker(tr_arena *arena, const tr_plan_summary *summary,
                                     const tr_worker_counters *counters) {
    tr_worker_metrics worker = {.running = counters->is_running,
                                .busy_ns = tr_stopwatch_get_ns(&counters->between_operators),
                                .idle_ns = tr_stopwatch_get_ns(&counters->idle),
                                .back_pressured_ns = tr_stopwatch_get_ns(&counters->back_pressured),
                                .operators = TR_RAW_ARRAY(arena, tr_operator_metrics, summary->nodes.count)};
    for (int id = 0; id < summary->nodes.count; id++) {
        tr_operator_metrics *metrics = &worker.operators[id];
        *metrics = read_operator(arena, &counters->operators[id]);
        worker.busy_ns += metrics->busy_ns;
        /* A PROCESS node emits directly through its OUTPUT nodes. */
        if (summary->nodes.items[id].kind != TR_NODE_OUTPUT) continue;
        metrics->rows_in = metrics->rows_out;
        worker.operators[summary->nodes.items[id].inputs.items[0].node].rows_out += metrics->rows_out;
    }
    return worker;
}

static int64_t add_known(int64_t a, int64_t b) { return a == TR_UNKNOWN ? b : b == TR_UNKNOWN ? a : a + b; }
static int64_t min_known(int64_t a, int64_t b) { return a == INT64_MIN ? b : b == INT64_MIN ? a : TR_MIN(a, b); }

static void add_source(tr_source_metrics *total, const tr_source_metrics *part) {
    total->backlog_rows = add_known(total->backlog_rows, part->backlog_rows);
    total->remaining_bytes = add_known(total->remaining_bytes, part->remaining_bytes);
    total->event_time_ms = min_known(total->event_time_ms, part->event_time_ms);
    total->watermark_ms = min_known(total->watermark_ms, part->watermark_ms);
    total->read_at_ms = TR_MAX(total->read_at_ms, part->read_at_ms);
    total->max_split_watermark_ms = TR_MAX(total->max_split_watermark_ms, part->max_split_watermark_ms);
    if (!part->slowest_split ||
        (total->slowest_split && total->slowest_split_watermark_ms <= part->slowest_split_watermark_ms))
        return;
    total->slowest_split = part->slowest_split;
    total->slowest_split_watermark_ms = part->slowest_split_watermark_ms;
    total->slowest_split_silent_since_ms = part->slowest_split_silent_since_ms;
}

static void add_operator(tr_arena *arena, tr_operator_metrics *total, const tr_operator_metrics *part) {
    total->rows_in += part->rows_in;
    total->rows_out += part->rows_out;
    total->late_rows += part->late_rows;
    total->busy_ns += part->busy_ns;
    total->peak_state_bytes += part->peak_state_bytes;
    if (part->latency_rows && !total->latency_rows)
        total->latency_rows = TR_NEW_ARRAY(arena, int64_t, TR_LATENCY_BUCKETS);
    for (int i = 0; part->latency_rows && i < TR_LATENCY_BUCKETS; i++) total->latency_rows[i] += part->latency_rows[i];
    if (!part->worker_count) return;

    bool first = total->worker_count++ == 0;
    total->finished = part->finished && (first || total->finished);
    total->state_bytes += part->state_bytes;
    total->state_entries += part->state_entries;
    total->applied_rows += part->applied_rows;
    if (first || part->input_watermark_ms < total->input_watermark_ms)
        total->input_watermark_ms = part->input_watermark_ms;
    if (first || part->output_watermark_ms < total->output_watermark_ms)
        total->output_watermark_ms = part->output_watermark_ms;
    add_source(&total->source, &part->source);
}

static void compute_progress(const tr_plan_summary *summary, tr_operator_metrics *steps) {
    for (int id = 0; id < summary->nodes.count; id++) {
        const tr_node_summary *node = &summary->nodes.items[id];
        int64_t min_ms = node->inputs.count ? INT64_MAX : steps[id].source.watermark_ms;
        for (int i = 0; i < node->inputs.count; i++)
            min_ms = TR_MIN(min_ms, steps[node->inputs.items[i].node].progress_ms);
        steps[id].progress_ms = TR_MAX(min_ms, steps[id].input_watermark_ms);
    }
}

static void compute_totals(tr_arena *arena, tr_metrics_snapshot *snapshot) {
    int nodes = snapshot->plan->nodes.count;
    tr_worker_metrics *total = &snapshot->total;
    *total = (tr_worker_metrics){.operators = TR_RAW_ARRAY(arena, tr_operator_metrics, nodes)};
    for (int id = 0; id < nodes; id++) total->operators[id] = make_empty_metrics();
    for (int i = 0; i < snapshot->workers.count; i++) {
        const tr_worker_metrics *worker = &snapshot->workers.items[i];
        total->running |= worker->running;
        total->busy_ns += worker->busy_ns;
        total->idle_ns += worker->idle_ns;
        total->back_pressured_ns += worker->back_pressured_ns;
        for (int id = 0; id < nodes; id++) add_operator(arena, &total->operators[id], &worker->operators[id]);
    }
    compute_progress(snapshot->plan, total->operators);
}

tr_metrics_snapshot tr_metrics_take_snapshot_locked(const tr_metrics *self, tr_arena *arena) {
    const tr_plan_counters *set = self->counters;
    tr_metrics_snapshot snapshot = {.plan = set->plan, .at_ms = tr_get_wall_clock_ms(), .at_ns = tr_get_monotonic_ns()};
    snapshot.span_ns = snapshot.at_ns - self->started_ns;
    for (int index = 0; index < set->worker_count; index++) {
        if (!set->workers[index]) continue;
        TR_PUSH(arena, snapshot.workers, read_worker(arena, set->plan, set->workers[index]));
        snapshot.workers.items[snapshot.workers.count - 1].index = index;
    }
    snapshot.bad_rows = TR_RAW_ARRAY(arena, int64_t, set->plan->nodes.count);
    for (int id = 0; id < set->plan->nodes.count; id++) snapshot.bad_rows[id] = set->bad_rows[id];
    for (int i = 0; i < TR_JOB_GAUGE_COUNT; i++) snapshot.gauges[i] = self->gauges[i];
    compute_totals(arena, &snapshot);
    return snapshot;
}

/* A stopwatch that is read while it stops may report slightly more than its final value. */
static void subtract_clamped(int64_t *later, int64_t earlier) { *later = TR_MAX(*later - earlier, 0); }

static void subtract_worker(tr_arena *arena, tr_worker_metrics *worker, const tr_worker_metrics *earlier, int nodes) {
    subtract_clamped(&worker->busy_ns, earlier->busy_ns);
    subtract_clamped(&worker->idle_ns, earlier->idle_ns);
    subtract_clamped(&worker->back_pressured_ns, earlier->back_pressured_ns);
    worker->operators = tr_arena_copy(arena, worker->operators, sizeof *worker->operators * (size_t)nodes);
    for (int id = 0; id < nodes; id++) {
        tr_operator_metrics *metrics = &worker->operators[id];
        const tr_operator_metrics *before = &earlier->operators[id];
        metrics->rows_in -= before->rows_in;
        metrics->rows_out -= before->rows_out;
        metrics->late_rows -= before->late_rows;
        subtract_clamped(&metrics->busy_ns, before->busy_ns);
        if (!metrics->latency_rows) continue;
        metrics->latency_rows = tr_arena_copy(arena, metrics->latency_rows, sizeof(int64_t) * TR_LATENCY_BUCKETS);
        for (int i = 0; i < TR_LATENCY_BUCKETS; i++) metrics->latency_rows[i] -= before->latency_rows[i];
    }
}

tr_metrics_snapshot tr_metrics_subtract(tr_arena *arena, const tr_metrics_snapshot *later,
                                        const tr_metrics_snapshot *earlier) {
    tr_metrics_snapshot delta = *later;
    if (later->plan != earlier->plan) return delta;
    int nodes = later->plan->nodes.count;
    delta.span_ns = later->at_ns - earlier->at_ns;
    delta.workers.items =
        tr_arena_copy(arena, later->workers.items, sizeof(tr_worker_metrics) * (size_t)later->workers.count);
    delta.workers.capacity = 0;
    for (int i = 0, at = 0; i < delta.workers.count && at < earlier->workers.count; i++)
        if (delta.workers.items[i].index == earlier->workers.items[at].index)
            subtract_worker(arena, &delta.workers.items[i], &earlier->workers.items[at++], nodes);
    delta.bad_rows = TR_RAW_ARRAY(arena, int64_t, nodes);
    for (int id = 0; id < nodes; id++) delta.bad_rows[id] = later->bad_rows[id] - earlier->bad_rows[id];
    compute_totals(arena, &delta);
    return delta;
}

int64_t tr_get_current_backlog_rows(const tr_metrics_snapshot *delta, int node_id) {
    for (int i = 0; i < delta->workers.count; i++) {
        const tr_worker_metrics *worker = &delta->workers.items[i];
        const tr_operator_metrics *scan = &worker->operators[node_id];
        if (scan->source.backlog_rows != TR_UNKNOWN && !scan->busy_ns && !worker->idle_ns) return TR_UNKNOWN;
    }
    return delta->total.operators[node_id].source.backlog_rows;
}

double tr_get_latency_quantile_ms(const tr_operator_metrics *sink, double quantile) {
    int64_t rows = 0, passed = 0;
    for (int i = 0; sink->latency_rows && i < TR_LATENCY_BUCKETS; i++) rows += sink->latency_rows[i];
    for (int i = 0; rows && i < TR_LATENCY_BUCKETS; i++) {
        passed += sink->latency_rows[i];
        if ((double)passed >= quantile * (double)rows) return tr_get_latency_bucket_ms(i);
    }
    return TR_UNKNOWN;
}
