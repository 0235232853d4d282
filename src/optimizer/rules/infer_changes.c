/* Derives the change kinds that each node may emit. */
#include "optimizer/rule.h"
#include "plan/time_order.h"

static unsigned get_input_changes(const tr_node *node) {
    unsigned changes = TR_INSERTS_ONLY;
    for (int i = 0; i < node->inputs.count; i++) changes |= tr_node_get_input(node, i)->changes;
    return changes;
}

static unsigned get_changes_if_final(bool is_final) { return is_final ? TR_INSERTS_ONLY : TR_ALL_CHANGES; }

static unsigned get_aggregate_changes(const tr_aggregate_spec *aggregate) {
    const bool emits_once = aggregate->window.kind != TR_NO_WINDOW && !tr_aggregate_has_trigger(aggregate);
    if (emits_once || aggregate->phase == TR_LOCAL) return TR_INSERTS_ONLY;
    unsigned changes = aggregate->source_updates ? TR_ALL_CHANGES : TR_ALL_CHANGES & ~(1U << TR_DELETE);
    /* A group with nothing but its keys has nothing to update. */
    return aggregate->calls.count ? changes : changes & ~(1U << TR_UPDATE_BEFORE | 1U << TR_UPDATE_AFTER);
}

static unsigned get_join_changes(const tr_node *node) {
    const tr_join_spec *join = &node->join;
    if (join->early_fire_delay_ms) return TR_ALL_CHANGES & ~(1U << TR_DELETE);
    if (join->method != TR_JOIN_REGULAR) return tr_node_get_input(node, 0)->changes;
    return get_changes_if_final(get_input_changes(node) == TR_INSERTS_ONLY &&
                                (join->type == TR_INNER || join->type == TR_SEMI));
}

static unsigned get_streaming_changes(const tr_node *node) {
    switch (node->kind) {
    case TR_NODE_SCAN: return node->scan.traits.changes;
    case TR_NODE_AGGREGATE: return get_aggregate_changes(&node->aggregate);
    case TR_NODE_JOIN: return get_join_changes(node);
    case TR_NODE_OVER: return get_changes_if_final(tr_get_order_time_attribute(node, node->over.order) != TR_NOT_TIME);
    case TR_NODE_RANK:
        return get_changes_if_final(node->rank.window.kind != TR_NO_WINDOW ||
                                    tr_get_first_row_time_attribute(node) != TR_NOT_TIME);
    case TR_NODE_OUTPUT: return tr_node_get_input(node, 0)->process.outputs.items[node->output].changes;
    case TR_NODE_PROCESS:
    case TR_NODE_SORT:
    case TR_NODE_MATCH: return TR_INSERTS_ONLY;
    case TR_NODE_STREAM_FUNCTION:
        if (tr_node_applies(node, TR_COMPONENTS)) return TR_ALL_CHANGES & ~(1U << TR_DELETE);
        if (tr_node_applies(node, TR_FROM_CHANGELOG)) return node->stream_function.mapped_changes | TR_INSERTS_ONLY;
        return tr_node_applies(node, TR_TABLESAMPLE) ? get_input_changes(node) : TR_INSERTS_ONLY;
    case TR_NODE_NORMALIZE: return TR_ALL_CHANGES;
    case TR_NODE_MATERIALIZE:
        if (tr_conflict_keeps_first(node->on_conflict))
            return get_changes_if_final(get_input_changes(node) == TR_INSERTS_ONLY);
        return TR_ALL_CHANGES & ~(1U << TR_UPDATE_BEFORE);
    default: return get_input_changes(node);
    }
}

tr_status tr_infer_changes(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    if (node->kind == TR_NODE_AGGREGATE && node->aggregate.phase != TR_GLOBAL)
        node->aggregate.source_updates = !tr_is_insert_only(tr_node_get_input(node, 0));
    node->changes = rewriter->context->batch_mode ? TR_INSERTS_ONLY : get_streaming_changes(node);
    return TR_OK;
}
