/* Flink lets GROUP BY TUMBLE(...) and the other group windows use an event time that has passed through a regular join,
 * although the join may emit a row long after the watermark has passed it. This rule makes that column a time attribute
 * again. Over a bounded input it withholds the watermark, so that no row is late. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/cardinality.h"
#include "optimizer/properties/lineage.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"
#include "plan/time_order.h"

/* Whether the column is an event time upstream, and the nodes since then buffer no row past a watermark. */
static bool follows_watermark(const tr_context *context, const tr_node *node, int column) {
    while (tr_get_time_attribute(node, column) != TR_EVENT_TIME) {
        const bool is_distinct = node->kind == TR_NODE_AGGREGATE && node->aggregate.calls.count == 0 &&
                                 node->aggregate.window.kind == TR_NO_WINDOW && !context->mini_batch_rows;
        if (node->kind == TR_NODE_JOIN) {
            const int left_width = tr_node_get_width(tr_node_get_input(node, 0)), side = column >= left_width;
            if (node->join.method != TR_JOIN_REGULAR && side == 1) return false;
            column -= side * left_width;
            node = tr_node_get_input(node, side);
        } else if (is_distinct || node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_FILTER ||
                   node->kind == TR_NODE_UNNEST || node->kind == TR_NODE_EXPAND) {
            if ((column = tr_get_source_column(node, column)) < 0) return false;
            node = tr_node_get_input(node, 0);
        } else {
            return false;
        }
    }
    return true;
}

static tr_status check_watermarks(tr_rewriter *rewriter, tr_node *node) {
    tr_error *err = rewriter->err;
    tr_nodes scans = {};
    tr_collect_scans(rewriter->arena, node, &scans);
    for (int i = 0; i < scans.count; i++) {
        const tr_scan_spec *scan = &scans.items[i]->scan;
        if (scan->traits.bounded || scan->watermark) continue;
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, node->pos,
                       "this window would never close: it follows a join with table '%s', which is unbounded and has "
                       "no watermark",
                       scan->table->name),
            "declare a WATERMARK for that table, or join it with LATERAL SNAPSHOT or FOR SYSTEM_TIME AS OF");
    }
    tr_notice(rewriter->context->notices, "a window follows a regular join or a DISTINCT, so a row that finds its "
                                          "match after the window has closed is late");
    return TR_OK;
}

tr_status tr_restore_window_time(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    tr_arena *arena = rewriter->arena;
    if (node->kind != TR_NODE_AGGREGATE || rewriter->context->batch_mode) return TR_OK;
    const tr_window_spec *window = &node->aggregate.window;
    tr_node *input = tr_node_get_input(node, 0);
    if (window->kind == TR_NO_WINDOW || window->processing_time ||
        tr_get_time_attribute(input, window->time_column) != TR_NOT_TIME)
        return TR_OK;
    const bool is_bounded = tr_is_bounded(input);
    if (!is_bounded && !follows_watermark(rewriter->context, input, window->time_column)) return TR_OK;
    if (!is_bounded) TR_TRY(check_watermarks(rewriter, node));

    /* An outer join may have padded the time, and such a row belongs to no window. */
    const tr_expr *time = tr_expr_make_column(arena, input->row, window->time_column), *has_time;
    TR_TRY(tr_expr_make_call(arena, "IS NOT NULL", TR_EXPRS_OF(time), node->pos, &has_time, rewriter->err));
    input = tr_inherit_input_changes(tr_node_create_filter(arena, input, has_time));
    tr_watermark_spec spec = {window->time_column, .watermark_column = -1};
    if (is_bounded) {
        spec.watermark_column = tr_ensure_column(arena, &input, tr_expr_make_null(arena, time->type));
        tr_inherit_input_changes(input);
    }
    tr_fields fields = {};
    for (int i = 0; i < tr_node_get_width(input); i++) {
        tr_field field = input->row->fields.items[i];
        if (i == spec.time_column) field.type = tr_type_with_time_attribute(arena, field.type, TR_EVENT_TIME);
        TR_PUSH(arena, fields, field);
    }
    input = tr_node_create(arena, TR_NODE_WATERMARK, tr_type_make_row(arena, fields), input, node->pos);
    input->watermark = spec;
    node->inputs.items[0] = tr_inherit_input_changes(input);
    return TR_OK;
}
