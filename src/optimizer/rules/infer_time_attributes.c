/* A time attribute guarantees that rows arrive before the watermark passes them. This rule removes the attribute from
 * each column of an operator that may emit a row later than that. */
#include "optimizer/properties/lineage.h"
#include "optimizer/properties/window_columns.h"
#include "optimizer/rule.h"
#include "plan/time_order.h"

static bool is_window_time(const tr_node *node, int column) {
    return tr_trace_window_column(node, column).role == TR_WINDOW_TIME;
}

static bool join_keeps_time(const tr_node *node, int column) {
    int left_width = tr_node_get_width(tr_node_get_input(node, 0));
    int side = column >= left_width;
    if (tr_get_time_attribute(tr_node_get_input(node, side), column - side * left_width) == TR_NOT_TIME) return false;
    switch (node->join.method) {
    case TR_JOIN_INTERVAL: return !tr_join_has_non_expiring_side(&node->join);
    case TR_JOIN_WINDOW: return is_window_time(node, column);
    case TR_JOIN_TEMPORAL:
    case TR_JOIN_SNAPSHOT:
    case TR_JOIN_LOOKUP: return side == 0;
    default: return false;
    }
}

/* Whether the node emits a row that arrived on time before the watermark passes this column. */
static bool emits_before_watermark(const tr_node *node, int column) {
    switch (node->kind) {
    case TR_NODE_AGGREGATE: return false;
    case TR_NODE_WINDOW: return node->window.kind != TR_SESSION;
    case TR_NODE_OVER: return tr_get_order_time_attribute(node, node->over.order) != TR_NOT_TIME;
    case TR_NODE_SORT:
        if (node->sort.order.count == 0) return tr_is_insert_only(tr_node_get_input(node, 0));
        return tr_get_order_time_attribute(node, node->sort.order) != TR_NOT_TIME;
    case TR_NODE_RANK:
        if (node->rank.window.kind != TR_NO_WINDOW) return is_window_time(node, column);
        /* With a single rank and no retractions, only the row that has just arrived can be emitted. */
        return node->rank.last == 1 && tr_is_insert_only(tr_node_get_input(node, 0));
    default: return true;
    }
}

static bool defines_time_attribute(const tr_node *node, int column) {
    if (node->kind == TR_NODE_AGGREGATE) return is_window_time(node, column);
    return node->kind != TR_NODE_OVER && node->kind != TR_NODE_EXPAND && node->kind != TR_NODE_UNNEST;
}

static bool keeps_time_attribute(const tr_node *node, int column) {
    if (node->kind == TR_NODE_WATERMARK && column == node->watermark.time_column) return true;
    if (node->kind == TR_NODE_JOIN) return join_keeps_time(node, column);
    if (node->kind == TR_NODE_UNION) {
        for (int i = 0; i < node->inputs.count; i++)
            if (tr_get_time_attribute(tr_node_get_input(node, i), column) == TR_NOT_TIME) return false;
        return true;
    }
    int source = tr_get_source_column(node, column);
    if (source < 0) return defines_time_attribute(node, column);
    return tr_get_time_attribute(tr_node_get_input(node, 0), source) != TR_NOT_TIME &&
           emits_before_watermark(node, column);
}

tr_status tr_infer_time_attributes(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    tr_fields fields = {0};
    bool changed = false;
    for (int column = 0; column < tr_node_get_width(node); column++) {
        tr_field field = node->row->fields.items[column];
        if (field.type->time != TR_NOT_TIME && !keeps_time_attribute(node, column)) {
            field.type = tr_type_with_time_attribute(rewriter->arena, field.type, TR_NOT_TIME);
            changed = true;
        }
        TR_PUSH(rewriter->arena, fields, field);
    }
    if (changed) node->row = tr_type_make_row(rewriter->arena, fields);
    return TR_OK;
}
