#include "operator/registry.h"

#include "operator/bundle.h"

static const tr_operator_ops *select_stream_function_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops *const ops[] = {[TR_TABLESAMPLE] = &tr_sample_ops,
                                                 [TR_ISTREAM] = &tr_change_stream_ops,
                                                 [TR_DSTREAM] = &tr_change_stream_ops,
                                                 [TR_COMPONENTS] = &tr_components_ops,
                                                 [TR_SPANNER] = &tr_spanner_ops,
                                                 [TR_TO_CHANGELOG] = &tr_to_changelog_ops,
                                                 [TR_FROM_CHANGELOG] = &tr_from_changelog_ops};
    return ops[node->stream_function.function];
}

static const tr_operator_ops *select_reconcile_operator(const tr_node *node, const tr_context *context) {
    return node->reconcile.keys.count ? tr_select_normalize_operator(node, context) : &tr_verify_retractions_ops;
}

static tr_operator_selector *const selectors[TR_NODE_EXCHANGE + 1] = {
    [TR_NODE_FILTER] = tr_select_filter_operator,
    [TR_NODE_PROJECT] = tr_select_project_operator,
    [TR_NODE_EXPAND] = tr_select_project_operator,
    [TR_NODE_UNNEST] = tr_select_unnest_operator,
    [TR_NODE_UNION] = tr_select_union_operator,
    [TR_NODE_WINDOW] = tr_select_window_operator,
    [TR_NODE_AGGREGATE] = tr_select_aggregate_operator,
    [TR_NODE_OVER] = tr_select_over_operator,
    [TR_NODE_JOIN] = tr_select_join_operator,
    [TR_NODE_SORT] = tr_select_sort_operator,
    [TR_NODE_MATCH] = tr_select_match_operator,
    [TR_NODE_RANK] = tr_select_rank_operator,
    [TR_NODE_NORMALIZE] = tr_select_normalize_operator,
    [TR_NODE_MATERIALIZE] = tr_select_materialize_operator,
    [TR_NODE_RECONCILE] = select_reconcile_operator,
    [TR_NODE_MEMOIZE] = tr_select_memoize_operator,
    [TR_NODE_PROCESS] = tr_select_process_operator,
    [TR_NODE_WATERMARK] = tr_select_watermark_operator,
    [TR_NODE_STREAM_FUNCTION] = select_stream_function_operator,
};

const tr_operator_ops *tr_select_operator(const tr_node *node, const tr_context *context) {
    assert(selectors[node->kind]);
    return tr_needs_bundling(node, context) ? &tr_bundle_ops : selectors[node->kind](node, context);
}
