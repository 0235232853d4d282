#include "optimizer/properties/lineage.h"

static int get_plain_column(const tr_expr *expr) { return expr->kind == TR_EXPR_COLUMN ? expr->column : -1; }

static int get_common_column(tr_expr_rows rows, int column) {
    int source = get_plain_column(rows.items[0].items[column]);
    for (int i = 1; i < rows.count; i++)
        if (get_plain_column(rows.items[i].items[column]) != source) return -1;
    return source;
}

static int get_key_column(tr_ints keys, int column) { return column < keys.count ? keys.items[column] : -1; }

int tr_get_source_column(const tr_node *node, int column) {
    switch (node->kind) {
    case TR_NODE_SCAN:
    case TR_NODE_VALUES:
    case TR_NODE_UNION:
    case TR_NODE_MATCH: return -1;
    case TR_NODE_STREAM_FUNCTION:
        if (tr_node_applies(node, TR_COMPONENTS) || node->stream_function.has_partial_deletes) return -1;
        break;
    case TR_NODE_PROJECT: return get_plain_column(node->project.items[column]);
    case TR_NODE_EXPAND: return get_common_column(node->expand, column);
    case TR_NODE_AGGREGATE: return get_key_column(node->aggregate.keys, column);
    case TR_NODE_JOIN:
        if (tr_join_pads(node->join.type, 0)) return -1;
        break;
    default: break;
    }
    return column < tr_node_get_width(tr_node_get_input(node, 0)) ? column : -1;
}

bool tr_get_source_columns(tr_arena *arena, const tr_node *node, tr_ints columns, tr_ints *sources) {
    tr_ints found = {0};
    for (int i = 0; i < columns.count; i++) {
        int source = tr_get_source_column(node, columns.items[i]);
        if (source < 0) return false;
        TR_PUSH(arena, found, source);
    }
    *sources = found;
    return true;
}
