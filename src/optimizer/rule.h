/* rule.h: the optimizer's rules. Each is defined and described in the file of the same name under rules/. optimizer.c
 * lists them in execution order. */
#pragma once

#include "expr/context.h"
#include "plan/plan.h"

typedef struct {
    tr_arena *arena;
    tr_plan *plan; /* Node IDs are reassigned before each rule. */
    const tr_context *context;
    tr_error *err;
    const tr_plan *previous; /* The physical plan of the checkpoint that an edited job resumes from, or nullptr. */
} tr_rewriter;

/* Called on every node, inputs first. It may modify `**slot`, or replace `*slot` with a node with the same columns. */
typedef tr_status tr_node_rule(tr_rewriter *rewriter, tr_node **slot);
/* Called once per plan, for a rule that needs to see a node's consumers. */
typedef tr_status tr_plan_rule(tr_rewriter *rewriter);

tr_node_rule tr_normalize_sources, tr_fold_constants, tr_factor_conditions, tr_flatten_unions, tr_merge_projections;
tr_node_rule tr_prune_partitions, tr_make_top_n, tr_find_join_keys, tr_order_filters, tr_drop_empty_inputs,
    tr_share_expensive_calls, tr_project_arguments;
tr_node_rule tr_check_time_attributes, tr_make_window_aggregate, tr_make_window_rank, tr_make_window_join;
tr_node_rule tr_make_interval_join, tr_make_temporal_join, tr_make_lookup_join, tr_rank_limited_rows;
tr_node_rule tr_restore_window_time, tr_set_window_trigger, tr_resolve_early_fire, tr_prepare_to_changelog;
tr_node_rule tr_infer_time_attributes, tr_infer_changes, tr_check_changes;
tr_node_rule tr_split_aggregate, tr_insert_exchanges, tr_prepare_sink;
tr_plan_rule tr_push_filters, tr_order_joins, tr_share_subplans, tr_trim_watermarks, tr_prune_columns;
tr_plan_rule tr_pad_empty_aggregates, tr_offer_pushdown, tr_offer_used_fields, tr_release_scan_order;
tr_plan_rule tr_repeat_columnar_scans, tr_choose_build_sides, tr_index_scalar_comparisons;
tr_plan_rule tr_match_retractions, tr_reconcile_changes, tr_memoize_volatile_values, tr_skip_update_before,
    tr_assign_scan_phases;

/* Marks the scans of a lookup table until phases are assigned, and prevents sharing them with other scans. */
constexpr int TR_LOOKUP_PHASE = -1;
