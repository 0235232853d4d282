#include "metrics/registry.h"

#include "base/cleanup.h"
#include "metrics/internal.h"

static constexpr size_t CACHE_LINE_BYTES = 64;

static tr_plan_counters *create_plan_counters(tr_arena *arena, const tr_plan *plan, const tr_context *context) {
    tr_plan_counters *counters = TR_NEW(arena, tr_plan_counters);
    counters->plan = tr_plan_summary_create(arena, plan, context);
    counters->bad_rows = TR_NEW_ARRAY(arena, atomic_int_fast64_t, plan->nodes.count);
    counters->history = TR_NEW_ARRAY(arena, tr_node_history, plan->nodes.count);
    return counters;
}

tr_metrics *tr_metrics_create(const tr_plan *plan, const tr_context *context) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_metrics *self = TR_NEW(arena, tr_metrics);
    for (int i = 0; i < TR_JOB_GAUGE_COUNT; i++) self->gauges[i] = TR_UNKNOWN;
    self->started_ns = tr_get_monotonic_ns();
    self->arena = arena;
    self->counters = create_plan_counters(arena, plan, context);
    self->trend = TR_RAW_ARRAY(arena, tr_trend_point, TR_MAX_TREND_POINTS);
    pthread_mutex_init(&self->lock, nullptr);
    return self;
}

void tr_metrics_destroy(tr_metrics *self) {
    if (!self) return;
    for (int i = 0; i < TR_MAX_SAMPLES; i++) tr_arena_destroy(self->samples[i].arena);
    pthread_mutex_destroy(&self->lock);
    tr_arena_destroy(self->arena);
}

/* The padding prevents false sharing with the counters of other workers. */
static void *allocate_padded(tr_arena *arena, size_t bytes) {
    return (char *)tr_arena_alloc_zeroed(arena, CACHE_LINE_BYTES + bytes + CACHE_LINE_BYTES) + CACHE_LINE_BYTES;
}

static tr_worker_counters *create_worker_counters(tr_arena *arena, const tr_plan_counters *plan_counters) {
    const tr_plan_summary *plan = plan_counters->plan;
    tr_worker_counters *worker = allocate_padded(arena, sizeof *worker);
    worker->node_count = plan->nodes.count;
    worker->operators = allocate_padded(arena, sizeof *worker->operators * (size_t)worker->node_count);
    worker->bad_rows = plan_counters->bad_rows;
    pthread_mutex_init(&worker->lock, nullptr);
    for (int id = 0; id < worker->node_count; id++) {
        tr_operator_counters *counters = &worker->operators[id];
        counters->lock = &worker->lock;
        counters->source = TR_NO_SOURCE_METRICS;
        if (plan->nodes.items[id].kind == TR_NODE_SINK)
            counters->latency_rows = allocate_padded(arena, sizeof(tr_counter) * TR_LATENCY_BUCKETS);
        if (plan->nodes.items[id].key_names) counters->key_sample = tr_key_sample_create(arena);
    }
    return worker;
}

tr_worker_counters *tr_metrics_attach_worker(tr_metrics *self, const tr_plan *plan, const tr_context *context,
                                             int index) {
    TR_SCOPED_LOCK(&self->lock);
    if (!tr_plan_summary_matches(self->counters->plan, plan))
        self->counters = create_plan_counters(self->arena, plan, context);
    tr_plan_counters *counters = self->counters;
    if (index >= counters->worker_count) {
        int count = 2 * index + 1;
        tr_worker_counters **resized = TR_NEW_ARRAY(self->arena, tr_worker_counters *, count);
        for (int i = 0; i < counters->worker_count; i++) resized[i] = counters->workers[i];
        counters->workers = resized;
        counters->worker_count = count;
    }
    if (!counters->workers[index]) counters->workers[index] = create_worker_counters(self->arena, counters);
    counters->workers[index]->is_running = true;
    return counters->workers[index];
}

tr_operator_counters *tr_metrics_attach_operator(tr_metrics *self, tr_worker_counters *worker, int node_id) {
    TR_SCOPED_LOCK(&self->lock);
    tr_operator_counters *counters = &worker->operators[node_id];
    counters->is_running = true;
    tr_counter_set(&counters->input_watermark_ms, TR_NO_WATERMARK);
    tr_counter_set(&counters->output_watermark_ms, TR_NO_WATERMARK);
    return counters;
}

void tr_metrics_detach_worker(tr_metrics *self, tr_worker_counters *worker) {
    TR_SCOPED_LOCK(&self->lock);
    worker->is_running = false;
    for (int id = 0; id < worker->node_count; id++) {
        worker->operators[id].is_running = false;
        worker->operators[id].source = TR_NO_SOURCE_METRICS;
    }
}

void tr_metrics_set_gauge(tr_metrics *self, tr_job_gauge gauge, double value) { self->gauges[gauge] = value; }

void tr_metrics_add_to_gauge(tr_metrics *self, tr_job_gauge gauge, double increment) {
    double old = self->gauges[gauge];
    while (!atomic_compare_exchange_weak(&self->gauges[gauge], &old, TR_MAX(old, 0) + increment)) continue;
}

void tr_metrics_reset_gauge(tr_metrics *self, tr_job_gauge gauge) {
    if (self->gauges[gauge] > 0) self->gauges[gauge] = 0;
}

tr_metrics_snapshot tr_metrics_take_snapshot(tr_metrics *self, tr_arena *arena) {
    TR_SCOPED_LOCK(&self->lock);
    return tr_metrics_take_snapshot_locked(self, arena);
}

static bool is_node_busy(const tr_plan_counters *counters, int id) {
    for (int i = 0; i < counters->worker_count; i++)
        if (counters->workers[i] && tr_stopwatch_is_running(&counters->workers[i]->operators[id].busy)) return true;
    return false;
}

const tr_node_summary *tr_metrics_find_busy_node(tr_metrics *self, int busy_node_id) {
    TR_SCOPED_LOCK(&self->lock);
    const tr_plan_summary *plan = self->counters->plan;
    const tr_node_summary *busy = nullptr;
    for (int id = 0; id < plan->nodes.count && !(busy && busy->kind == TR_NODE_SINK); id++)
        if (id == busy_node_id || is_node_busy(self->counters, id)) busy = &plan->nodes.items[id];
    return busy;
}
