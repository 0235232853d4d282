/* Nodes that do the same to the same inputs become one, with several consumers, also across a statement set. So a table
 * or a view that a job uses twice is read or computed once. */
#include "optimizer/properties/distribution.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"

static bool has_same_order(tr_sort_order a, tr_sort_order b) {
    for (int i = 0; i < a.count && a.count == b.count; i++) {
        tr_sort_column x = a.items[i], y = b.items[i];
        if (x.column != y.column || x.descending != y.descending || x.nulls_first != y.nulls_first) return false;
    }
    return a.count == b.count;
}

static bool has_same_window(const tr_window_spec *a, const tr_window_spec *b) {
    if (a->kind != b->kind || a->kind == TR_NO_WINDOW) return a->kind == b->kind;
    if (a->kind == TR_ATTACHED) return a->start_column == b->start_column && a->end_column == b->end_column;
    return a->time_column == b->time_column && a->size_ms == b->size_ms && a->step_ms == b->step_ms &&
           a->offset_ms == b->offset_ms && tr_are_columns_equal(a->session_keys, b->session_keys);
}

static bool has_same_calls(tr_aggregate_calls a, tr_aggregate_calls b) {
    for (int i = 0; i < a.count && a.count == b.count; i++) {
        const tr_aggregate_call *x = &a.items[i], *y = &b.items[i];
        if (x->function != y->function || strcmp(x->name, y->name) != 0 || x->args.count != y->args.count ||
            !x->filter != !y->filter || x->distinct != y->distinct || x->ignore_nulls != y->ignore_nulls ||
            x->respect_nulls != y->respect_nulls)
            return false;
    }
    return a.count == b.count;
}

static bool is_same_scan(const tr_scan_spec *a, const tr_scan_spec *b) {
    return strcmp(a->table->name, b->table->name) == 0 && a->table->pos.script == b->table->pos.script &&
           tr_options_equal(&a->table->options, &b->table->options) && tr_type_equal(a->table->row, b->table->row) &&
           tr_are_columns_equal(a->read, b->read) && a->time_column == b->time_column && a->phase == b->phase &&
           a->is_lookup == b->is_lookup && !a->watermark == !b->watermark;
}

static bool is_same_over(const tr_over_spec *a, const tr_over_spec *b) {
    if (!tr_are_columns_equal(a->keys, b->keys) || !has_same_order(a->order, b->order) ||
        !has_same_calls(a->calls, b->calls))
        return false;
    for (int i = 0; i < a->calls.count; i++)
        if (!tr_frames_equal(a->frames[i], b->frames[i])) return false;
    return true;
}

static bool is_same_join(const tr_join_spec *a, const tr_join_spec *b) {
    for (int side = 0; side < 2; side++)
        if (!tr_are_columns_equal(a->keys[side], b->keys[side]) || a->time_columns[side] != b->time_columns[side])
            return false;
    for (int i = 0; i < a->keys[0].count; i++)
        if (a->null_safe[i] != b->null_safe[i]) return false;
    return a->type == b->type && a->method == b->method && a->lower_bound_ms == b->lower_bound_ms &&
           a->upper_bound_ms == b->upper_bound_ms && a->retry_count == b->retry_count &&
           a->retry_delay_ms == b->retry_delay_ms && a->early_fire_delay_ms == b->early_fire_delay_ms &&
           a->early_fire_clock == b->early_fire_clock && a->load_completed_ms == b->load_completed_ms &&
           a->load_idle_timeout_ms == b->load_idle_timeout_ms;
}

static bool is_same_rank(const tr_rank_spec *a, const tr_rank_spec *b) {
    return tr_are_columns_equal(a->keys, b->keys) && has_same_order(a->order, b->order) && a->function == b->function &&
           a->first == b->first && a->last == b->last && has_same_window(&a->window, &b->window);
}

static bool is_same_stream_function(const tr_stream_function_spec *a, const tr_stream_function_spec *b) {
    return a->function == b->function && a->stretch == b->stretch && a->probability == b->probability &&
           a->seed == b->seed && a->mapped_changes == b->mapped_changes &&
           a->has_partial_deletes == b->has_partial_deletes && tr_are_columns_equal(a->keys, b->keys);
}

/* All but the expressions. */
static bool has_same_settings(const tr_node *a, const tr_node *b) {
    switch (a->kind) {
    case TR_NODE_SCAN: return is_same_scan(&a->scan, &b->scan);
    case TR_NODE_VALUES: return a->values.count == b->values.count;
    case TR_NODE_EXPAND: return a->expand.count == b->expand.count;
    case TR_NODE_FILTER:
    case TR_NODE_PROJECT:
    case TR_NODE_UNION: return true;
    case TR_NODE_UNNEST:
        return a->unnest.keep_empty == b->unnest.keep_empty && a->unnest.ordinality == b->unnest.ordinality;
    case TR_NODE_WINDOW: return has_same_window(&a->window, &b->window);
    case TR_NODE_AGGREGATE:
        return tr_are_columns_equal(a->aggregate.keys, b->aggregate.keys) &&
               has_same_calls(a->aggregate.calls, b->aggregate.calls) &&
               has_same_window(&a->aggregate.window, &b->aggregate.window);
    case TR_NODE_OVER: return is_same_over(&a->over, &b->over);
    case TR_NODE_JOIN: return is_same_join(&a->join, &b->join);
    case TR_NODE_SORT:
        return has_same_order(a->sort.order, b->sort.order) && a->sort.offset == b->sort.offset &&
               a->sort.limit == b->sort.limit;
    case TR_NODE_STREAM_FUNCTION: return is_same_stream_function(&a->stream_function, &b->stream_function);
    case TR_NODE_RANK: return is_same_rank(&a->rank, &b->rank);
    case TR_NODE_OUTPUT: return a->output == b->output;
    case TR_NODE_WATERMARK:
        return a->watermark.time_column == b->watermark.time_column &&
               a->watermark.watermark_column == b->watermark.watermark_column &&
               a->watermark.idle_timeout_ms == b->watermark.idle_timeout_ms;
    case TR_NODE_NORMALIZE: return tr_are_columns_equal(a->keys, b->keys);
    default: return false;
    }
}

static bool has_same_structure(const tr_node *a, const tr_node *b) {
    if (a->kind != b->kind || a->inputs.count != b->inputs.count) return false;
    if (a->kind == TR_NODE_PROCESS) return a->process.code == b->process.code; /* Even over volatile inputs. */
    for (int i = 0; i < a->inputs.count; i++)
        if (tr_node_get_input(a, i) != tr_node_get_input(b, i)) return false;
    if (!tr_type_equal(a->row, b->row) || memcmp(a->state_ttl_ms, b->state_ttl_ms, sizeof a->state_ttl_ms) != 0)
        return false;
    for (int i = 0; i < tr_node_get_width(a); i++)
        if (tr_type_get_child(a->row, i)->time != tr_type_get_child(b->row, i)->time) return false;
    return has_same_settings(a, b);
}

/* Two calls of RAND() are two numbers. But a table is one table wherever it is named, volatile columns and all. */
static bool has_same_exprs(tr_exprs a, tr_exprs b, bool is_same_table) {
    for (int i = 0; i < a.count && a.count == b.count; i++) {
        const tr_expr *x = a.items[i], *y = b.items[i];
        if (tr_expr_is_deterministic(x) ? !tr_expr_equal(x, y) : !is_same_table) return false;
    }
    return a.count == b.count;
}

tr_status tr_share_subplans(tr_rewriter *rewriter) {
    tr_nodes nodes = rewriter->plan->nodes;
    tr_node **kept = TR_NEW_ARRAY(rewriter->arena, tr_node *, nodes.count);
    tr_exprs *exprs = TR_NEW_ARRAY(rewriter->arena, tr_exprs, nodes.count);
    for (int id = 0; id < nodes.count; id++) {
        tr_node *node = kept[id] = nodes.items[id];
        tr_replace_nodes(node->inputs, kept);
        exprs[id] = tr_node_list_exprs(rewriter->arena, node);
        for (int earlier = 0; earlier < id && kept[id] == node; earlier++) {
            tr_node *other = nodes.items[earlier];
            if (kept[earlier] == other && has_same_structure(node, other) &&
                has_same_exprs(exprs[id], exprs[earlier], node->kind == TR_NODE_SCAN))
                kept[id] = other;
        }
    }
    return TR_OK;
}
