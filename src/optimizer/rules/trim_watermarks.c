/* Derives the watermark granularity that the operators downstream of each scan can observe. An unused watermark is
 * removed, so the scan need not read the columns that it is computed from. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/window_columns.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"
#include "plan/time_order.h"

/* A granularity is in milliseconds. That of several consumers is their greatest common divisor. */
static constexpr int UNUSED = 0;
static constexpr int EVERY_WATERMARK = 1;
static constexpr int ZONE_OFFSET_GRANULARITY_MS = 1000;
static constexpr int ONLY_FOR_LAG_MS = INT32_MAX;

static int64_t get_common_granularity(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static int64_t get_window_granularity(const tr_node *input, const tr_window_spec *window) {
    if (window->kind == TR_NO_WINDOW || window->processing_time) return UNUSED;
    if (window->kind == TR_ATTACHED) window = tr_trace_window_column(input, window->end_column).window;
    if (window->kind == TR_SESSION) return EVERY_WATERMARK;
    int64_t granularity_ms =
        get_common_granularity(get_common_granularity(window->size_ms, window->step_ms), window->offset_ms);
    return window->is_local_time_zone ? get_common_granularity(granularity_ms, ZONE_OFFSET_GRANULARITY_MS)
                                      : granularity_ms;
}

static int64_t get_join_granularity(const tr_node *node, int side) {
    const tr_join_spec *join = &node->join;
    if (join->method == TR_JOIN_SNAPSHOT) return side == 1 ? EVERY_WATERMARK : UNUSED;
    if (join->method == TR_JOIN_WINDOW)
        return get_window_granularity(tr_node_get_input(node, side),
                                      &(tr_window_spec){.kind = TR_ATTACHED, .end_column = join->time_columns[side]});
    for (int never_expires = 0; never_expires < 2; never_expires++)
        if (join->never_expires[never_expires])
            return get_window_granularity(
                tr_node_get_input(node, never_expires),
                &(tr_window_spec){.kind = TR_ATTACHED, .end_column = join->time_columns[never_expires]});
    bool follows_time = join->method == TR_JOIN_TEMPORAL || join->method == TR_JOIN_INTERVAL;
    return follows_time && !join->processing_time ? EVERY_WATERMARK : UNUSED;
}

static int64_t get_time_granularity(tr_time_attribute time) { return time == TR_EVENT_TIME ? EVERY_WATERMARK : UNUSED; }

static bool commits_by_partition_time(const tr_table *table) {
    const char *trigger = table ? tr_options_get_string(&table->options, "sink.partition-commit.trigger", "") : "";
    return tr_bytes_equal_fold(tr_bytes_from_string(trigger), "partition-time");
}

/* The granularity that the node itself needs from one input. */
static int64_t get_node_granularity(const tr_node *node, int side) {
    const tr_node *input = tr_node_get_input(node, side);
    switch (node->kind) {
    case TR_NODE_WINDOW: return node->window.kind == TR_SESSION ? get_window_granularity(input, &node->window) : UNUSED;
    case TR_NODE_AGGREGATE:
        return get_common_granularity(get_window_granularity(input, &node->aggregate.window),
                                      node->aggregate.trigger.allowed_lateness_ms);
    case TR_NODE_JOIN: return get_join_granularity(node, side);
    case TR_NODE_OVER: return get_time_granularity(tr_get_order_time_attribute(node, node->over.order));
    case TR_NODE_SORT: return get_time_granularity(tr_get_order_time_attribute(node, node->sort.order));
    case TR_NODE_MATCH: return get_time_granularity(tr_get_order_time_attribute(node, node->match.order));
    case TR_NODE_RANK:
        if (node->rank.window.kind != TR_NO_WINDOW) return get_window_granularity(input, &node->rank.window);
        return get_time_granularity(tr_get_first_row_time_attribute(node));
    case TR_NODE_PROCESS: return EVERY_WATERMARK;
    case TR_NODE_SINK: return commits_by_partition_time(node->sink.table) ? EVERY_WATERMARK : UNUSED;
    default: return UNUSED;
    }
}

static bool reads_watermark(tr_arena *arena, const tr_node *node) {
    tr_exprs exprs = tr_node_list_exprs(arena, node);
    for (int i = 0; i < exprs.count; i++)
        if (tr_calls_function(exprs.items[i], "CURRENT_WATERMARK")) return true;
    return false;
}

/* Whether the watermark's value matters for rows that are not late. A test for NULL, or a comparison with the row's own
 * event time, has one result for all such rows, so they need not be sent one at a time. */
static bool exposes_watermark(const tr_expr *expr) {
    static const char *const null_tests[] = {"IS NULL", "IS NOT NULL", nullptr};
    static const char *const comparisons[] = {"<", "<=", ">", ">=", nullptr};
    if (tr_expr_is_call(expr, "CURRENT_WATERMARK")) return true;
    for (int i = 0; i < expr->args.count; i++) {
        const tr_expr *argument = expr->args.items[i];
        bool tests_lateness = tr_expr_is_call(argument, "CURRENT_WATERMARK") &&
                              (tr_expr_is_any_call(expr, null_tests) ||
                               (tr_expr_is_any_call(expr, comparisons) &&
                                tr_expr_equal(argument->args.items[0], expr->args.items[1 - i])));
        if (!tests_lateness && exposes_watermark(argument)) return true;
    }
    return false;
}

static void mark_per_row_watermarks(tr_arena *arena, tr_nodes nodes) {
    bool *is_exposed = TR_NEW_ARRAY(arena, bool, nodes.count);
    for (int id = nodes.count - 1; id >= 0; id--) {
        tr_node *node = nodes.items[id];
        tr_exprs exprs = tr_node_list_exprs(arena, node);
        for (int i = 0; i < exprs.count; i++) is_exposed[id] |= exposes_watermark(exprs.items[i]);
        for (int side = 0; side < node->inputs.count; side++)
            is_exposed[tr_node_get_input(node, side)->id] |= is_exposed[id];
        if (node->kind == TR_NODE_SCAN) node->scan.watermark_per_row = is_exposed[id];
        if (node->kind == TR_NODE_WATERMARK) node->watermark.per_row = is_exposed[id];
    }
}

/* Load shedding measures the lag of a source by the progress of its watermark. */
static bool measures_lag(const tr_context *context, const tr_scan_spec *scan) {
    return !scan->traits.bounded && tr_options_find(&context->settings, "tailrace.shedding.max-lag");
}

tr_status tr_trim_watermarks(tr_rewriter *rewriter) {
    tr_nodes nodes = rewriter->plan->nodes;
    mark_per_row_watermarks(rewriter->arena, nodes);
    int64_t *granularities_ms = TR_NEW_ARRAY(rewriter->arena, int64_t, nodes.count);
    for (int id = nodes.count - 1; id >= 0; id--) {
        tr_node *node = nodes.items[id];
        int64_t granularity_ms = reads_watermark(rewriter->arena, node) ? EVERY_WATERMARK : granularities_ms[id];
        for (int side = 0; side < node->inputs.count; side++) {
            if (node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_LOOKUP && side == 1) continue;
            int64_t *of_input = &granularities_ms[tr_node_get_input(node, side)->id];
            *of_input = get_common_granularity(
                *of_input, get_common_granularity(granularity_ms, get_node_granularity(node, side)));
        }
        if (node->kind != TR_NODE_SCAN) continue;
        if (granularity_ms == UNUSED && measures_lag(rewriter->context, &node->scan)) granularity_ms = ONLY_FOR_LAG_MS;
        if (granularity_ms == UNUSED || rewriter->context->batch_mode) {
            node->scan.watermark = nullptr;
            node->scan.time_column = -1;
        }
        node->scan.watermark_granularity_ms = node->scan.watermark ? granularity_ms : 0;
    }
    return TR_OK;
}
