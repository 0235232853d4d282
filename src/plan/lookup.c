#include "plan/lookup.h"

#include "expr/lossless.h"

tr_node *tr_find_lookup_scan(const tr_node *join) {
    tr_node *node = tr_node_get_input(join, 1);
    while (node->kind == TR_NODE_FILTER || node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_EXCHANGE)
        node = tr_node_get_input(node, 0);
    return node->kind == TR_NODE_SCAN ? node : nullptr;
}

/* A float or a time in the external table may have more digits than its declared type, so equality there may differ. */
static bool has_portable_equality(const tr_type *type) {
    return tr_is_exact(type) || tr_is_string(type) || tr_is_binary(type) || type->kind == TR_BOOLEAN ||
           type->kind == TR_DATE;
}

int tr_get_lookup_key_column(const tr_node *join, int key) {
    const tr_node *node = tr_node_get_input(join, 1);
    int column = join->join.keys[1].items[key];
    const bool is_vector_search = tr_find_lookup_scan(join)->scan.table->searched_table != nullptr;
    if (join->join.null_safe[key] || !(is_vector_search || has_portable_equality(tr_type_get_child(node->row, column))))
        return -1;
    for (; column >= 0 && node->kind != TR_NODE_SCAN; node = tr_node_get_input(node, 0))
        if (node->kind == TR_NODE_PROJECT) column = tr_get_column_under_casts(node->project.items[column]);
    if (column >= 0) column = tr_get_column_under_casts(node->scan.columns.items[column]);
    return column >= 0 ? node->scan.read.items[column] : -1;
}

bool tr_is_keyed_lookup_join(const tr_node *node) {
    const tr_node *scan =
        node->kind == TR_NODE_JOIN && node->join.method == TR_JOIN_LOOKUP ? tr_find_lookup_scan(node) : nullptr;
    return scan && scan->scan.is_lookup;
}

const tr_table *tr_find_model_table(const tr_node *node) {
    if (!tr_is_keyed_lookup_join(node)) return nullptr;
    const tr_table *table = tr_find_lookup_scan(node)->scan.table;
    return strcmp(tr_options_get_string(&table->options, "connector", ""), TR_MODEL_CONNECTOR) == 0 ? table : nullptr;
}
