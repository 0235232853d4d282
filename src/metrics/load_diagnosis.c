/* load_diagnosis.c: finds the operator that limits a job's throughput, and the keys that skew its load. */
#include "metrics/diagnosis_internal.h"

static constexpr double SATURATED_RATIO = 0.9;
static constexpr double BLOCKING_RATIO = 0.8;
static constexpr double HOT_KEY_RATIO = 0.25;
static constexpr double DOMINANT_KEY_RATIO = 0.67; /* Such a key is noted even if it causes no skew. */
static constexpr double SKEW_FACTOR = 1.3;

/* Whether an operator that takes a worker's time has processed no rows in it. A scan may just be skipping input. */
static bool is_blocked(const tr_node_summary *node, const tr_operator_metrics *metrics) {
    return node->kind != TR_NODE_SCAN && !metrics->rows_in && !metrics->rows_out;
}

int tr_find_blocking_node(const tr_diagnosis *self) {
    for (int i = 0; i < self->recent->workers.count; i++) {
        const tr_worker_metrics *worker = &self->recent->workers.items[i];
        for (int id = 0; worker->running && id < self->plan->nodes.count; id++) {
            const tr_node_summary *node = &self->plan->nodes.items[id];
            if (tr_get_time_ratio(worker->operators[id].busy_ns, worker) >= BLOCKING_RATIO &&
                (node->kind == TR_NODE_SINK || is_blocked(node, &worker->operators[id])))
                return id;
        }
    }
    return TR_NO_NODE;
}

static const tr_worker_metrics *find_busiest_worker(const tr_metrics_snapshot *recent) {
    const tr_worker_metrics *busiest = nullptr;
    for (int i = 0; i < recent->workers.count; i++) {
        const tr_worker_metrics *worker = &recent->workers.items[i];
        if (worker->running && (!busiest || worker->busy_ns > busiest->busy_ns)) busiest = worker;
    }
    return busiest;
}

static bool is_in_source_stage(const tr_plan_summary *summary, const tr_node_summary *node) {
    while (node->inputs.count && !node->inputs.items[0].exchanged)
        node = &summary->nodes.items[node->inputs.items[0].node];
    return node->kind == TR_NODE_SCAN;
}

static const char *get_bottleneck_hint(const tr_diagnosis *self, int id) {
    const tr_node_summary *node = &self->plan->nodes.items[id];
    bool has_idle_workers =
        tr_get_time_ratio(self->recent->total.busy_ns, &self->recent->total) < SATURATED_RATIO / SKEW_FACTOR;
    if (node->kind == TR_NODE_SINK)
        return node->table[0] ? "repair or speed up what it writes to, or write fewer rows"
                              : "read the result faster, or write it to a table";
    if (node->kind == TR_NODE_PROCESS)
        return "make its function cheaper; Python needs more processes to use more cores";
    if (!has_idle_workers) return "every worker is busy: use more workers if there are idle cores, or filter earlier";
    if (is_in_source_stage(self->plan, node)) return "other workers are idle: give its table more partitions or files";
    return self->recent->total.operators[id].worker_count == 1 ? "it runs on one worker: give it a partition key"
                                                               : "other workers are idle: its keys are skewed";
}

void tr_diagnose_load(tr_diagnosis *self) {
    const tr_worker_metrics *worker = find_busiest_worker(self->recent);
    if (!worker || worker->busy_ns < TR_MIN_DIAGNOSIS_SPAN_NS ||
        tr_get_time_ratio(worker->busy_ns, worker) < SATURATED_RATIO)
        return;
    int slowest = 0;
    for (int id = 1; id < self->plan->nodes.count; id++)
        if (worker->operators[id].busy_ns > worker->operators[slowest].busy_ns) slowest = id;
    const tr_node_summary *node = &self->plan->nodes.items[slowest];
    double ratio = tr_get_time_ratio(worker->operators[slowest].busy_ns, worker);
    const char *effect =
        !is_blocked(node, &worker->operators[slowest])
            ? tr_arena_printf(self->arena,
                              "takes %.0f%% of the time of worker %d, which is saturated, at %.0f rows a second",
                              ratio * 100, worker->index,
                              tr_get_rate_per_second(self->recent->total.operators[slowest].rows_in, self->recent))
            : tr_arena_printf(self->arena, "blocks worker %d, and accepts no rows", worker->index);
    const char *text = tr_arena_printf(self->arena, "the bottleneck is %s'%s': it %s",
                                       node->kind == TR_NODE_SINK ? "the sink " : "", node->label, effect);
    /* A job with an end is meant to keep its workers busy. */
    bool is_warning = !self->plan->bounded || (node->kind == TR_NODE_SINK && node->table[0] && ratio >= BLOCKING_RATIO);
    tr_add_finding(self,
                   (tr_finding){TR_FINDING_BOTTLENECK, slowest, is_warning, text, get_bottleneck_hint(self, slowest)});
}

void tr_diagnose_keys(tr_diagnosis *self, int id) {
    const tr_node_summary *node = &self->plan->nodes.items[id];
    const tr_operator_metrics *metrics = &self->recent->total.operators[id];
    const tr_hot_keys *keys = &self->report->hot_keys[id];
    if (!keys->count || keys->items[0].ratio < HOT_KEY_RATIO) return;
    const tr_hot_key *hot = &keys->items[0];
    const tr_worker_metrics *worker = self->recent->workers.items;
    while (worker->index != hot->worker) worker++;
    double skew = (double)worker->operators[id].rows_in * metrics->worker_count / (double)metrics->rows_in;
    const char *text = tr_arena_printf(self->arena, "the key %s = %s is hot: it has about %.0f%% of the rows of '%s'",
                                       node->key_names, hot->key, hot->ratio * 100, node->label);
    tr_finding finding = {TR_FINDING_HOT_KEY, id, .text = text};
    if (node->is_local_aggregate || metrics->worker_count < 2 || skew < SKEW_FACTOR) {
        if (hot->ratio < DOMINANT_KEY_RATIO) return;
        finding.hint = node->is_local_aggregate ? "no action is needed: its rows are pre-aggregated on every worker"
                                                : "it causes no skew now, but more workers would not share its rows";
    } else {
        finding.is_warning = !self->plan->bounded && tr_get_time_ratio(worker->busy_ns, worker) >= SATURATED_RATIO;
        finding.text =
            tr_arena_printf(self->arena, "%s, so worker %d gets %.1f times its share", text, hot->worker, skew);
        finding.hint = "filter it out if it is a placeholder, or add a column to the key";
        if (node->kind == TR_NODE_AGGREGATE) {
            finding.hint = "pre-aggregate its rows before the exchange";
            finding.statement = "SET 'table.exec.mini-batch.enabled' = 'true';";
        }
    }
    tr_add_finding(self, finding);
}
