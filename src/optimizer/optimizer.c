#include "optimizer/optimizer.h"

#include "optimizer/rule.h"
#include "optimizer/rules/decorrelate.h"
#include "optimizer/traversal.h"

static constexpr int MAX_RULES_PER_PASS = 16;

/* Either one rule for the whole plan, or several rules that run on each node in turn, so that each sees the inputs as
 * all of them have rewritten those. */
typedef struct {
    tr_plan_rule *plan_rule;
    tr_node_rule *node_rules[MAX_RULES_PER_PASS];
} pass;

static const pass passes[] = {
    /* Each sink's plan is a tree, so a rule may change anything upstream of its node. */
    {.plan_rule = tr_pad_empty_aggregates},
    {.node_rules = {tr_normalize_sources, tr_merge_projections, tr_fold_constants, tr_factor_conditions,
                    tr_flatten_unions}},
    {.plan_rule = tr_push_filters},
    {.node_rules = {tr_fold_constants, tr_prune_partitions, tr_make_top_n, tr_drop_empty_inputs, tr_merge_projections}},
    {.plan_rule = tr_order_joins},
    {.node_rules = {tr_find_join_keys}},
    /* What an operator can do depends on which of its input's columns still tell the time, and on its changes. */
    {.node_rules = {tr_restore_window_time, tr_check_time_attributes, tr_set_window_trigger, tr_make_window_aggregate,
                    tr_rank_limited_rows, tr_make_window_rank, tr_make_window_join, tr_make_interval_join,
                    tr_resolve_early_fire, tr_make_temporal_join, tr_make_lookup_join, tr_prepare_to_changelog,
                    tr_infer_time_attributes, tr_infer_changes, tr_check_changes}},
    {.node_rules = {tr_merge_projections, tr_order_filters, tr_share_expensive_calls, tr_project_arguments}},
    /* From here a node may have several consumers. Sharing comes before pruning, which would tell twins apart. */
    {.plan_rule = tr_share_subplans},
    {.plan_rule = tr_repeat_columnar_scans},
    {.plan_rule = tr_trim_watermarks},
    {.plan_rule = tr_prune_columns},
    {.plan_rule = tr_choose_build_sides},
    {.plan_rule = tr_index_scalar_comparisons},
    {.plan_rule = tr_match_retractions},
    {.plan_rule = tr_reconcile_changes},
    {.node_rules = {tr_split_aggregate, tr_insert_exchanges, tr_prepare_sink, tr_infer_changes}},
    {.plan_rule = tr_memoize_volatile_values},
    {.plan_rule = tr_skip_update_before},
    {.plan_rule = tr_assign_scan_phases},
    {.plan_rule = tr_offer_pushdown},
    {.plan_rule = tr_offer_used_fields},
    {.plan_rule = tr_release_scan_order},
};

static tr_status rewrite_each_node(tr_rewriter *rewriter, tr_node_rule *const *rules) {
    tr_plan *plan = rewriter->plan;
    tr_node **rewritten = TR_NEW_ARRAY(rewriter->arena, tr_node *, plan->nodes.count);
    for (int id = 0; id < plan->nodes.count; id++) {
        tr_node *node = plan->nodes.items[id];
        tr_replace_nodes(node->inputs, rewritten);
        for (int i = 0; i < MAX_RULES_PER_PASS && rules[i]; i++) TR_TRY(rules[i](rewriter, &node));
        rewritten[id] = node;
    }
    tr_replace_nodes(plan->sinks, rewritten);
    return TR_OK;
}

static tr_status run_passes(tr_rewriter *rewriter) {
    rewriter->plan->sinks = tr_copy_trees(rewriter->arena, rewriter->plan->logical_sinks);
    for (const pass *step = passes; step < passes + TR_COUNT(passes); step++) {
        tr_plan_assign_ids(rewriter->arena, rewriter->plan);
        TR_TRY(step->plan_rule ? step->plan_rule(rewriter) : rewrite_each_node(rewriter, step->node_rules));
    }
    tr_plan_assign_ids(rewriter->arena, rewriter->plan);
    return TR_OK;
}

tr_status tr_optimize(tr_arena *arena, tr_plan *plan, const tr_context *context, tr_error *err) {
    TR_TRY(tr_plan_check_size(plan, err));
    for (int i = 0; i < plan->sinks.count; i++) TR_TRY(tr_decorrelate(arena, &plan->sinks.items[i], context, err));
    TR_TRY(tr_plan_check_size(plan, err));
    plan->logical_sinks = plan->sinks;
    return run_passes(&(tr_rewriter){arena, plan, context, err});
}

tr_status tr_reoptimize(tr_arena *arena, const tr_plan *plan, const tr_plan *previous, const tr_context *context,
                        tr_plan *out, tr_error *err) {
    *out = *plan;
    if (!plan->logical_sinks.count) return TR_OK;
    tr_context silent_context = *context;
    silent_context.notices = nullptr; /* tr_optimize has reported them. */
    return run_passes(&(tr_rewriter){arena, out, &silent_context, err, previous});
}
