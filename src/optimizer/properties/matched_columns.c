#include "optimizer/properties/matched_columns.h"

static bool deletes_by_key(const tr_sink_spec *sink) {
    return sink->table && !(sink->traits.changes & 1U << TR_UPDATE_BEFORE);
}

/* Whether the node itself, regardless of its consumers, depends on the retractions from `input`. */
static bool matches_retractions(const tr_node *node, int input) {
    switch (node->kind) {
    case TR_NODE_SINK: return !deletes_by_key(&node->sink) || node->sink.table->primary_key.count > 0;
    case TR_NODE_JOIN:
        return !(node->join.method == TR_JOIN_TEMPORAL && input == 1) &&
               !(node->join.method == TR_JOIN_LOOKUP && input == 0);
    case TR_NODE_WINDOW: return node->window.kind == TR_SESSION;
    case TR_NODE_RECONCILE: return node->reconcile.keys.count == 0;
    case TR_NODE_STREAM_FUNCTION: return !tr_node_ignores_old_rows(node);
    case TR_NODE_AGGREGATE:
    case TR_NODE_OVER:
    case TR_NODE_SORT:
    case TR_NODE_RANK:
    case TR_NODE_PROCESS:
    case TR_NODE_MATERIALIZE: return true;
    default: return false;
    }
}

/* It retracts the rows that it has stored, and finds them by their keys. */
static bool retracts_by_key(const tr_node *node, int input) {
    return node->kind == TR_NODE_NORMALIZE || (node->kind == TR_NODE_RECONCILE && node->reconcile.keys.count > 0) ||
           (node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_TEMPORAL && input == 1);
}

static void mark_listed(tr_ints columns, bool *flags) {
    for (int i = 0; i < columns.count; i++) flags[columns.items[i]] = true;
}

/* False where all of the input's columns must match. */
static bool mark_some_columns(const tr_node *node, const bool *output, bool *input) {
    switch (node->kind) {
    case TR_NODE_SINK:
        if (deletes_by_key(&node->sink)) mark_listed(node->sink.table->primary_key, input);
        return deletes_by_key(&node->sink);
    case TR_NODE_PROJECT:
        for (int i = 0; i < node->project.count; i++) {
            if (!output[i]) continue;
            if (!tr_expr_is_deterministic(node->project.items[i])) return false; /* It is memoized by all of them. */
            tr_expr_mark_columns(node->project.items[i], input);
        }
        return true;
    case TR_NODE_FILTER:
        if (!tr_expr_is_deterministic(node->filter)) return false;
        tr_expr_mark_columns(node->filter, input);
        break;
    case TR_NODE_EXCHANGE: mark_listed(node->exchange.keys, input); break;
    case TR_NODE_UNION: break;
    default: return false;
    }
    for (int i = 0; i < tr_node_get_width(node); i++) input[i] |= output[i];
    return true;
}

bool **tr_find_matched_columns(tr_arena *arena, const tr_plan *plan) {
    bool **matched = TR_NEW_ARRAY(arena, bool *, plan->nodes.count);
    for (int id = plan->nodes.count - 1; id >= 0; id--) {
        const tr_node *node = plan->nodes.items[id];
        for (int i = 0; i < node->inputs.count; i++) {
            const tr_node *input = tr_node_get_input(node, i);
            if (!tr_node_retracts(input) || retracts_by_key(node, i)) continue;
            if (!matched[id] && !matches_retractions(node, i)) continue;
            const int width = tr_node_get_width(input);
            if (!matched[input->id]) matched[input->id] = TR_NEW_ARRAY(arena, bool, width + 1); /* Never nullptr. */
            if (!mark_some_columns(node, matched[id], matched[input->id])) memset(matched[input->id], true, width);
        }
    }
    return matched;
}
