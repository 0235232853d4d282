#include "optimizer/properties/window_columns.h"

#include "optimizer/properties/lineage.h"

static const tr_window_column none = {TR_NOT_WINDOW_COLUMN, nullptr};

static bool are_windows_equal(const tr_window_spec *a, const tr_window_spec *b) {
    return a->kind == b->kind && a->size_ms == b->size_ms && a->step_ms == b->step_ms && a->offset_ms == b->offset_ms &&
           a->is_local_time_zone == b->is_local_time_zone && a->processing_time == b->processing_time;
}

static tr_window_column trace_own_window(const tr_node *node, const tr_window_spec *window, int column) {
    int role = column - (tr_node_get_width(node) - TR_NOT_WINDOW_COLUMN);
    if (role < 0) return none;
    if (window->kind == TR_ATTACHED)
        window = tr_trace_window_column(tr_node_get_input(node, 0), window->end_column).window;
    return (tr_window_column){(tr_window_role)role, window};
}

static tr_window_column trace_union(const tr_node *node, int column) {
    tr_window_column first = tr_trace_window_column(tr_node_get_input(node, 0), column);
    for (int i = 1; i < node->inputs.count && first.window; i++) {
        tr_window_column other = tr_trace_window_column(tr_node_get_input(node, i), column);
        if (other.role != first.role || !are_windows_equal(other.window, first.window)) return none;
    }
    return first;
}

static tr_window_column trace_join(const tr_node *node, int column) {
    int left_width = tr_node_get_width(tr_node_get_input(node, 0));
    int side = column >= left_width;
    bool on_time = node->join.method == TR_JOIN_WINDOW || (node->join.method == TR_JOIN_LOOKUP && side == 0);
    if (!on_time || tr_join_pads(node->join.type, side)) return none;
    return tr_trace_window_column(tr_node_get_input(node, side), column - side * left_width);
}

tr_window_column tr_trace_window_column(const tr_node *node, int column) {
    switch (node->kind) {
    case TR_NODE_WINDOW: return trace_own_window(node, &node->window, column);
    case TR_NODE_AGGREGATE:
        if (node->aggregate.window.kind == TR_NO_WINDOW) return none;
        /* With a trigger, the watermark does not complete the rows that have these bounds. */
        if (tr_aggregate_has_trigger(&node->aggregate) && column != tr_node_get_width(node) - 1) return none;
        return trace_own_window(node, &node->aggregate.window, column);
    case TR_NODE_UNION: return trace_union(node, column);
    case TR_NODE_JOIN: return trace_join(node, column);
    case TR_NODE_RANK:
        if (node->rank.window.kind == TR_NO_WINDOW) return none;
        break;
    case TR_NODE_STREAM_FUNCTION:
        if (!tr_node_applies(node, TR_TABLESAMPLE)) return none;
        break;
    case TR_NODE_FILTER:
    case TR_NODE_PROJECT:
    case TR_NODE_EXPAND:
    case TR_NODE_UNNEST:
    case TR_NODE_MEMOIZE:
    case TR_NODE_EXCHANGE: break;
    default: return none;
    }
    int source = tr_get_source_column(node, column);
    return source < 0 ? none : tr_trace_window_column(tr_node_get_input(node, 0), source);
}

bool tr_find_attached_window(const tr_node *node, tr_ints columns, tr_window_spec *attached) {
    for (int i = 0; i < columns.count; i++) {
        tr_window_column end = tr_trace_window_column(node, columns.items[i]);
        if (end.role != TR_WINDOW_END) continue;
        for (int j = 0; j < columns.count; j++) {
            tr_window_column start = tr_trace_window_column(node, columns.items[j]);
            if (start.role != TR_WINDOW_START || !are_windows_equal(start.window, end.window)) continue;
            *attached = (tr_window_spec){.kind = TR_ATTACHED,
                                         .time_column = -1,
                                         .start_column = columns.items[j],
                                         .end_column = columns.items[i],
                                         .is_local_time_zone = end.window->is_local_time_zone,
                                         .processing_time = end.window->processing_time};
            return true;
        }
    }
    return false;
}
