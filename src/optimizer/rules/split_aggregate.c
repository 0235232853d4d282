/* Splits an aggregate into a LOCAL phase before the exchange and a GLOBAL phase after it, so that fewer rows are
 * exchanged and a hot key does not overload one worker. That hides the changes of individual rows, so a stream without
 * a window is split only under mini-batch. */
#include "optimizer/properties/distribution.h"
#include "optimizer/rule.h"

enum { ONE_PHASE = 1 };

static bool can_split(const tr_aggregate_spec *aggregate, const tr_context *context) {
    const tr_window_spec *window = &aggregate->window;
    if (window->kind == TR_SESSION || window->processing_time || tr_aggregate_has_trigger(aggregate)) return false;
    if (window->kind == TR_NO_WINDOW && !context->batch_mode && context->mini_batch_rows == 0) return false;
    for (int i = 0; i < aggregate->calls.count; i++)
        if (!tr_aggregate_can_split(&aggregate->calls.items[i], aggregate->source_updates)) return false;
    return true;
}

static const tr_type *make_partial_row_type(tr_arena *arena, const tr_node *node) {
    tr_fields fields = {node->row->fields.items, node->aggregate.keys.count, 0};
    if (node->aggregate.window.kind != TR_NO_WINDOW)
        TR_PUSH(arena, fields, (tr_field){"$slice", tr_type_from_kind(TR_BIGINT)});
    TR_PUSH(arena, fields, (tr_field){"$partial", tr_type_from_kind(TR_VARBINARY)});
    return tr_type_make_row(arena, fields);
}

tr_status tr_split_aggregate(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (node->kind != TR_NODE_AGGREGATE) return TR_OK;
    tr_arena *arena = rewriter->arena;
    tr_node *input = tr_node_get_input(node, 0);
    int strategy = 0;
    TR_TRY(tr_options_get_choice(&rewriter->context->settings, "table.optimizer.agg-phase-strategy",
                                 "AUTO|ONE_PHASE|TWO_PHASE", &strategy, rewriter->err));
    TR_TRY(tr_infer_changes(rewriter, slot));
    if (strategy == ONE_PHASE || !can_split(&node->aggregate, rewriter->context)) return TR_OK;
    if (tr_is_partitioned_by(arena, input, node->aggregate.keys)) return TR_OK;

    tr_node *local = tr_node_create(arena, TR_NODE_AGGREGATE, make_partial_row_type(arena, node), input, node->pos);
    local->aggregate = node->aggregate;
    local->aggregate.phase = TR_LOCAL;
    local->state_ttl_ms[0] = node->state_ttl_ms[0];
    node->inputs.items[0] = local;
    node->aggregate.keys = tr_ints_make_range(arena, 0, node->aggregate.keys.count);
    node->aggregate.phase = TR_GLOBAL;
    return TR_OK;
}
