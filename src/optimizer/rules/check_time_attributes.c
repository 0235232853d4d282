/* Rejects an operator that needs a time attribute which an upstream operator did not preserve. It would otherwise drop
 * rows as late that were only delayed. Also records in each window whether it uses event or processing time. */
#include "optimizer/properties/lineage.h"
#include "optimizer/rule.h"
#include "plan/time_order.h"

/* Describes the operator at which the column stopped being a time attribute. */
static const char *describe_time_attribute_loss(const tr_node *node, int column) {
    for (;;) {
        if (node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_REGULAR) return "a join without time bounds";
        int source = tr_get_source_column(node, column);
        if (source < 0 || tr_get_time_attribute(tr_node_get_input(node, 0), source) != TR_NOT_TIME) break;
        node = tr_node_get_input(node, 0);
        column = source;
    }
    switch (node->kind) {
    case TR_NODE_JOIN: return "a join";
    case TR_NODE_AGGREGATE: return "GROUP BY";
    case TR_NODE_OVER: return "an OVER that is not ordered by a time attribute";
    case TR_NODE_RANK: return "Top-N";
    case TR_NODE_SORT: return "ORDER BY";
    default: return "an earlier step of the query";
    }
}

static tr_status require_time(tr_rewriter *rewriter, const tr_node *node, int column, const char *user) {
    const tr_node *input = tr_node_get_input(node, 0);
    if (rewriter->context->batch_mode || tr_get_time_attribute(input, column) != TR_NOT_TIME) return TR_OK;
    tr_error *err = rewriter->err;
    return tr_with_hint(
        err,
        tr_fail_at(err, TR_BAD_SQL, node->pos,
                   "%s needs a time attribute, and '%s' is no longer one after %s, which may emit rows long after the "
                   "watermark has passed them",
                   user, input->row->fields.items[column].name, describe_time_attribute_loss(input, column)),
        "do this step first, or use an interval, window or temporal join, which preserve time attributes");
}

static tr_status check_window(tr_rewriter *rewriter, const tr_node *node, tr_window_spec *window) {
    if (window->kind == TR_NO_WINDOW) return TR_OK;
    const tr_type *time = tr_type_get_child(tr_node_get_input(node, 0)->row, window->time_column);
    window->is_local_time_zone = time->kind == TR_TIMESTAMP_LTZ;
    /* A group window reads the clock itself, so it needs no column that has remained a time attribute. */
    if (node->kind == TR_NODE_AGGREGATE && window->processing_time) return TR_OK;
    window->processing_time = time->time == TR_PROCESSING_TIME;
    return require_time(rewriter, node, window->time_column, "a window");
}

tr_status tr_check_time_attributes(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    switch (node->kind) {
    case TR_NODE_WINDOW: return check_window(rewriter, node, &node->window);
    case TR_NODE_AGGREGATE: return check_window(rewriter, node, &node->aggregate.window);
    case TR_NODE_MATCH:
        if (node->match.order.count == 0) return TR_OK;
        return require_time(rewriter, node, node->match.order.items[0].column, "MATCH_RECOGNIZE");
    case TR_NODE_JOIN:
        if (node->join.method != TR_JOIN_TEMPORAL) return TR_OK;
        return require_time(rewriter, node, node->join.time_columns[0], "FOR SYSTEM_TIME AS OF");
    default: return TR_OK;
    }
}
