/* EXPLAIN lists the stages in the order in which rows pass them. A stage is the operators that call one another
 * directly, from a source or from the far side of exchanges up to the next exchanges or sinks. */
#include "base/cleanup.h"
#include "optimizer/describe.h"
#include "optimizer/optimizer.h"
#include "optimizer/runtime_filters.h"
#include "plan/time_order.h"

static bool starts_stage(const tr_node *node) {
    return node->inputs.count == 0 || tr_node_get_input(node, 0)->kind == TR_NODE_EXCHANGE;
}

static bool over_state_grows(const tr_node *node) {
    const tr_over_spec *over = &node->over;
    if (tr_get_order_time_attribute(node, over->order) == TR_NOT_TIME) return true;
    for (int i = 0; i < over->calls.count; i++)
        if (!over->frames[i].range || over->frames[i].from == TR_UNBOUNDED_PRECEDING) return true;
    return false;
}

/* Whether the node keeps state for each key or row that no watermark or clock ever removes. */
static bool state_grows(const tr_node *node) {
    switch (node->kind) {
    case TR_NODE_AGGREGATE: return node->aggregate.window.kind == TR_NO_WINDOW && node->aggregate.phase != TR_LOCAL;
    case TR_NODE_OVER: return over_state_grows(node);
    case TR_NODE_JOIN:
        return node->join.method == TR_JOIN_REGULAR || node->join.method == TR_JOIN_TEMPORAL ||
               node->join.method == TR_JOIN_SNAPSHOT || tr_join_has_non_expiring_side(&node->join) ||
               node->join.memoizes_matches;
    case TR_NODE_RANK: return node->rank.window.kind == TR_NO_WINDOW;
    case TR_NODE_RECONCILE: return node->reconcile.keys.count > 0;
    case TR_NODE_MEMOIZE:
    case TR_NODE_NORMALIZE:
    case TR_NODE_MATERIALIZE: return true;
    default: return false;
    }
}

static constexpr int RETAIN_UNTIL_COMPLETE = 0;
static constexpr int RETAIN_FOREVER = -1;

static int64_t get_state_retention_ms(const tr_node *node, const tr_context *context) {
    if (!context->batch_mode && tr_node_reads_edges(node)) return RETAIN_FOREVER;
    if (context->batch_mode || !state_grows(node)) return RETAIN_UNTIL_COMPLETE;
    int64_t default_ms = 0, longest_ms = 0;
    tr_error unread; /* The session checked the value when it was set. */
    if (tr_options_get_duration_ms(&context->settings, "table.exec.state.ttl", &default_ms, &unread) != TR_OK)
        return RETAIN_FOREVER;
    const bool stores_only_right = node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_SNAPSHOT;
    for (int i = stores_only_right; i < node->inputs.count; i++) {
        int64_t ttl_ms = node->state_ttl_ms[i] ? node->state_ttl_ms[i] : default_ms;
        if (ttl_ms == 0) return RETAIN_FOREVER;
        longest_ms = TR_MAX(longest_ms, ttl_ms);
    }
    return longest_ms;
}

bool tr_has_unbounded_state(const tr_node *node, const tr_context *context) {
    return get_state_retention_ms(node, context) == RETAIN_FOREVER;
}

static void write_state(tr_buffer *out, const tr_node *node, const tr_context *context) {
    int64_t retention_ms = get_state_retention_ms(node, context);
    if (retention_ms == RETAIN_UNTIL_COMPLETE) return;
    tr_buffer_add_string(out, retention_ms == RETAIN_FOREVER ? ", keeps state for ever" : ", keeps state for ");
    if (retention_ms != RETAIN_FOREVER) tr_describe_duration(out, retention_ms);
}

static void write_changes(tr_buffer *out, unsigned changes) {
    const char *gap = "";
    for (tr_change change = TR_INSERT; change <= TR_DELETE; change++) {
        if (!(changes & 1U << change)) continue;
        tr_buffer_printf(out, "%s%s", gap, tr_change_get_name(change));
        gap = " ";
    }
}

typedef struct {
    tr_buffer *out;
    tr_arena *scratch;
    const tr_context *context;
    int *lines; /* By id: the number under which a node is listed. */
    int line_count;
    tr_runtime_filter_specs runtime_filters;
} listing;

static void write_runtime_filters(const listing *list, const tr_node *node) {
    tr_ints columns = {};
    for (int i = 0; i < list->runtime_filters.count; i++) {
        const tr_runtime_filter_spec *filter = &list->runtime_filters.items[i];
        if (filter->target != node || tr_ints_find(columns, filter->column) >= 0) continue;
        tr_buffer_printf(list->out, "%s%s", columns.count ? ", " : "; runtime filter on ",
                         node->row->fields.items[filter->column].name);
        TR_PUSH(list->scratch, columns, filter->column);
    }
}

static void write_node(listing *list, const tr_node *node) {
    tr_buffer *out = list->out;
    int number = list->lines[node->id] = ++list->line_count;
    tr_buffer_printf(out, "%4d  ", number);
    tr_describe_node(out, list->scratch, node);
    write_runtime_filters(list, node);
    tr_buffer_add_string(out, "  [");
    if (node->inputs.count > 1 ||
        (node->inputs.count == 1 && list->lines[tr_node_get_input(node, 0)->id] != number - 1)) {
        for (int i = 0; i < node->inputs.count; i++)
            tr_buffer_printf(out, "%s%d", i ? " and " : "from ", list->lines[tr_node_get_input(node, i)->id]);
        tr_buffer_add_string(out, ", ");
    }
    write_changes(out, node->changes);
    write_state(out, node, list->context);
    tr_buffer_add_string(out, "]\n");
}

static bool runs_on_one_worker(const tr_node *first) {
    return first->inputs.count > 0 && tr_node_get_input(first, 0)->exchange.routing == TR_GATHER;
}

void tr_explain(tr_buffer *out, const tr_plan *plan, const tr_context *context) {
    tr_explain_annotated(out, plan, context, nullptr);
}

void tr_explain_annotated(tr_buffer *out, const tr_plan *plan, const tr_context *context,
                          const char *const *annotations) {
    tr_nodes nodes = plan->nodes;
    TR_SCOPED_ARENA(scratch);
    tr_nodes *stages = TR_NEW_ARRAY(scratch, tr_nodes, nodes.count);
    int *stage_of = TR_NEW_ARRAY(scratch, int, nodes.count), stage_count = 0;
    for (int id = 0; id < nodes.count; id++) {
        tr_node *node = nodes.items[id];
        stage_of[id] = starts_stage(node) ? stage_count++ : stage_of[tr_node_get_input(node, 0)->id];
        TR_PUSH(scratch, stages[stage_of[id]], node);
    }
    listing list = {
        out, scratch, context, TR_NEW_ARRAY(scratch, int, nodes.count), 0, tr_plan_list_runtime_filters(scratch, plan)};
    for (int stage = 0; stage < stage_count; stage++) {
        tr_buffer_printf(out, "Stage %d%s\n", stage + 1,
                         runs_on_one_worker(stages[stage].items[0]) ? ", on one worker" : "");
        for (int i = 0; i < stages[stage].count; i++) {
            const tr_node *node = stages[stage].items[i];
            write_node(&list, node);
            if (annotations && annotations[node->id]) tr_buffer_printf(out, "        %s\n", annotations[node->id]);
        }
    }
}
