/* registry.h: the functions that select the operator implementation for each kind of node. */
#pragma once

#include "operator/operator.h"

typedef const tr_operator_ops *tr_operator_selector(const tr_node *node, const tr_context *context);

tr_operator_selector tr_select_filter_operator, tr_select_project_operator, tr_select_union_operator,
    tr_select_unnest_operator;
tr_operator_selector tr_select_window_operator, tr_select_aggregate_operator, tr_select_over_operator;
tr_operator_selector tr_select_join_operator, tr_select_sort_operator, tr_select_rank_operator,
    tr_select_match_operator;
tr_operator_selector tr_select_normalize_operator, tr_select_materialize_operator, tr_select_process_operator,
    tr_select_watermark_operator;
tr_operator_selector tr_select_memoize_operator;

extern const tr_operator_ops tr_verify_retractions_ops, tr_keep_first_ops;

/* The stream functions. */
extern const tr_operator_ops tr_sample_ops, tr_change_stream_ops, tr_to_changelog_ops, tr_from_changelog_ops,
    tr_components_ops, tr_spanner_ops;
