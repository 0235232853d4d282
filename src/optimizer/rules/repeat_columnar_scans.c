/* In a batch job with joins, gives each consumer of a shared columnar scan its own copy. A copy decodes only the
 * columns and row groups that its consumer needs, and can be read before or after the others, so that a join need not
 * store its probe side. */
#include "optimizer/properties/previous_joins.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"

static int count_scans(const tr_plan *plan, const tr_table *table) {
    int count = 0;
    for (int id = 0; id < plan->nodes.count; id++) {
        const tr_node *node = plan->nodes.items[id];
        count += node->kind == TR_NODE_SCAN && strcmp(node->scan.table->name, table->name) == 0;
    }
    return count;
}

static bool is_repeatable(const tr_rewriter *rewriter, const tr_node *node) {
    if (node->kind != TR_NODE_SCAN || !node->scan.traits.is_columnar) return false;
    const tr_exprs exprs = tr_node_list_exprs(rewriter->arena, node);
    for (int i = 0; i < exprs.count; i++)
        if (!tr_expr_is_deterministic(exprs.items[i]) || tr_expr_may_fail(exprs.items[i])) return false;
    /* A new scan would read the rows again that the checkpoint's scan has read. */
    return !rewriter->previous || count_scans(rewriter->previous, node->scan.table) != 1;
}

tr_status tr_repeat_columnar_scans(tr_rewriter *rewriter) {
    const tr_nodes nodes = rewriter->plan->nodes;
    bool has_join = false;
    for (int id = 0; id < nodes.count; id++) has_join |= tr_is_regular_join(nodes.items[id]);
    if (!has_join || !rewriter->context->batch_mode) return TR_OK;
    bool *has_consumer = TR_NEW_ARRAY(rewriter->arena, bool, nodes.count);
    for (int id = 0; id < nodes.count; id++) {
        for (int i = 0; i < nodes.items[id]->inputs.count; i++) {
            tr_node **input = &nodes.items[id]->inputs.items[i];
            if (has_consumer[(*input)->id] && is_repeatable(rewriter, *input))
                *input = tr_arena_copy(rewriter->arena, *input, sizeof **input);
            has_consumer[(*input)->id] = true;
        }
    }
    return TR_OK;
}
