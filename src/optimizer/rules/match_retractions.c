/* A stateful operator matches a retraction to its row by value, so the two must be equal. Changelog metadata and
 * volatile functions make them differ. After a scan with a primary key, a NORMALIZE fixes that by retracting the stored
 * row. memoize_volatile_values.c handles the other cases. */
#include "optimizer/properties/keys.h"
#include "optimizer/rule.h"
#include "plan/time_order.h"

/* Whether retractions from this input must match, given whether the node's own must. */
static bool input_must_match(const tr_node *node, int input, bool output_must_match) {
    switch (node->kind) {
    case TR_NODE_NORMALIZE: return false;
    case TR_NODE_JOIN:
        if (node->join.method == TR_JOIN_TEMPORAL && input == 1) return false;
        return output_must_match || node->join.method != TR_JOIN_LOOKUP;
    case TR_NODE_STREAM_FUNCTION: return !tr_node_ignores_old_rows(node);
    case TR_NODE_AGGREGATE:
    case TR_NODE_OVER:
    case TR_NODE_SORT:
    case TR_NODE_RANK: return true;
    default: return output_must_match;
    }
}

static tr_node *add_normalize(tr_rewriter *rewriter, tr_node *node) {
    const tr_table *table = node->scan.table;
    tr_ints key;
    if (table->primary_key.count == 0 || !tr_scan_map_columns(rewriter->arena, &node->scan, table->primary_key, &key))
        return node;
    tr_node *normalize = tr_node_create(rewriter->arena, TR_NODE_NORMALIZE, node->row, node, node->pos);
    normalize->keys = key;
    return normalize;
}

tr_status tr_match_retractions(tr_rewriter *rewriter) {
    tr_arena *arena = rewriter->arena;
    tr_nodes nodes = rewriter->plan->nodes;
    bool *must_match = TR_NEW_ARRAY(arena, bool, nodes.count);
    tr_node **exact = TR_NEW_ARRAY(arena, tr_node *, nodes.count);
    for (int id = nodes.count - 1; id >= 0; id--) {
        tr_node *node = exact[id] = nodes.items[id];
        if (node->kind == TR_NODE_SCAN && must_match[id] && tr_scan_has_unstable_column(arena, &node->scan, nullptr))
            exact[id] = add_normalize(rewriter, node);
        for (int i = 0; i < node->inputs.count; i++) {
            const tr_node *input = tr_node_get_input(node, i);
            must_match[input->id] |= !tr_is_insert_only(input) && input_must_match(node, i, must_match[id]);
        }
    }
    for (int id = 0; id < nodes.count; id++) {
        tr_node *node = nodes.items[id];
        for (int i = 0; i < node->inputs.count; i++)
            if (input_must_match(node, i, must_match[id]))
                node->inputs.items[i] = exact[tr_node_get_input(node, i)->id];
    }
    return TR_OK;
}
