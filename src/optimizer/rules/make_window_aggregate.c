/* Converts a GROUP BY on both bounds of a window to a window aggregate, which emits each result once and then drops its
 * state.
 *
 * If the bounds come directly from a WINDOW node and nothing else reads them, the aggregate replaces that node, and
 * processes each row once however many windows contain it. Otherwise it uses the bounds that are attached to the
 * rows. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/keys.h"
#include "optimizer/properties/lineage.h"
#include "optimizer/properties/window_columns.h"
#include "optimizer/rule.h"
#include "optimizer/traversal.h"

static tr_ints get_window_columns(tr_arena *arena, const tr_node *node) {
    tr_ints columns = {0};
    for (int i = 0; i < tr_node_get_width(node); i++)
        if (tr_trace_window_column(node, i).window) TR_PUSH(arena, columns, i);
    return columns;
}

/* Whether the node uses its input's window columns other than by forwarding them. */
static bool reads_window(tr_arena *arena, const tr_node *node) {
    tr_ints bounds = get_window_columns(arena, tr_node_get_input(node, 0));
    tr_exprs exprs = tr_node_list_exprs(arena, node);
    bool projects = node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_EXPAND;
    for (int i = 0; i < exprs.count; i++) {
        bool is_forwarded = projects && tr_get_source_column(node, i % tr_node_get_width(node)) >= 0;
        if (!is_forwarded && tr_reads_any(exprs.items[i], bounds)) return true;
    }
    return false;
}

static bool is_pass_through(const tr_node *node) {
    return node->kind == TR_NODE_FILTER || node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_EXPAND;
}

/* The WINDOW node whose work an aggregate by `keys` can take over, or NULL. */
static const tr_node *find_window_to_merge(tr_arena *arena, const tr_node *node, tr_ints keys) {
    bool plain_keys = true;
    for (;;) {
        if (reads_window(arena, node)) return nullptr;
        node = tr_node_get_input(node, 0);
        if (!is_pass_through(node)) break;
        plain_keys = plain_keys && node->kind != TR_NODE_EXPAND && tr_get_source_columns(arena, node, keys, &keys);
    }
    if (node->kind != TR_NODE_WINDOW) return nullptr;
    if (node->window.kind != TR_SESSION) return node;
    tr_ints partition = node->window.session_keys;
    return plain_keys && tr_contains_all_columns(keys, partition) && tr_contains_all_columns(partition, keys) ? node
                                                                                                              : nullptr;
}

static tr_exprs append_last_column(tr_arena *arena, tr_exprs columns, const tr_node *input) {
    columns.capacity = 0;
    TR_PUSH(arena, columns, tr_expr_make_column(arena, input->row, tr_node_get_width(input) - 1));
    return columns;
}

static const tr_type *append_field(tr_arena *arena, const tr_type *row, tr_field field) {
    tr_fields fields = {row->fields.items, row->fields.count, 0};
    TR_PUSH(arena, fields, field);
    return tr_type_make_row(arena, fields);
}

/* The nodes down to the WINDOW, without it. Its columns are NULL, and one more brings up the time that it read. */
static tr_node *remove_window(tr_arena *arena, tr_node *node) {
    tr_node *input = tr_node_get_input(node, 0);
    if (node->kind == TR_NODE_WINDOW) {
        int time_column = node->window.time_column;
        tr_exprs columns = tr_compose_columns(arena, input, 0, tr_node_get_width(input));
        while (columns.count < tr_node_get_width(node))
            TR_PUSH(arena, columns, tr_expr_make_null(arena, tr_type_get_child(node->row, columns.count)));
        TR_PUSH(arena, columns, columns.items[time_column]);
        return tr_project_as(arena, input, columns,
                             append_field(arena, node->row, input->row->fields.items[time_column]));
    }
    input = node->inputs.items[0] = remove_window(arena, input);
    node->row = append_field(arena, node->row, input->row->fields.items[tr_node_get_width(input) - 1]);
    if (node->kind == TR_NODE_PROJECT) node->project = append_last_column(arena, node->project, input);
    if (node->kind == TR_NODE_EXPAND) {
        tr_expr_rows rows = {0};
        for (int i = 0; i < node->expand.count; i++)
            TR_PUSH(arena, rows, append_last_column(arena, node->expand.items[i], input));
        node->expand = rows;
    }
    return node;
}

static const tr_type *get_time_type(tr_arena *arena, const tr_window_spec *window) {
    return tr_type_with_time_attribute(arena,
                                       tr_type_from_kind(window->is_local_time_zone ? TR_TIMESTAMP_LTZ : TR_TIMESTAMP),
                                       window->processing_time ? TR_PROCESSING_TIME : TR_EVENT_TIME);
}

static tr_status reject_trigger(tr_rewriter *rewriter, const tr_node *node) {
    static const char *const keys[] = {"table.exec.emit.early-fire.enabled", "table.exec.emit.late-fire.enabled"};
    tr_error *err = rewriter->err;
    for (size_t i = 0; i < TR_COUNT(keys) && !rewriter->context->batch_mode; i++) {
        bool is_enabled = false;
        TR_TRY(tr_options_get_bool(&rewriter->context->settings, keys[i], &is_enabled, err));
        if (is_enabled)
            return tr_with_hint(err,
                                tr_fail_at(err, TR_UNSUPPORTED, node->pos,
                                           "%s is not supported for a GROUP BY on window_start and window_end",
                                           keys[i]),
                                "write GROUP BY TUMBLE(time, size) or HOP(time, slide, size), or use a CUMULATE window "
                                "without the setting");
    }
    return TR_OK;
}

tr_status tr_make_window_aggregate(tr_rewriter *rewriter, tr_node **slot) {
    tr_node *node = *slot;
    tr_arena *arena = rewriter->arena;
    if (node->kind != TR_NODE_AGGREGATE || node->aggregate.window.kind != TR_NO_WINDOW) return TR_OK;
    tr_aggregate_spec *aggregate = &node->aggregate;
    tr_node *input = tr_node_get_input(node, 0);
    tr_window_spec window;
    if (!tr_find_attached_window(input, aggregate->keys, &window)) return TR_OK;

    /* The window's columns leave the keys and come last; `output_indexes` says where each column of the result goes. */
    const tr_window_spec *origin = tr_trace_window_column(input, window.end_column).window;
    tr_ints keys = {0}, output_indexes = tr_ints_make_range(arena, 0, tr_node_get_width(node));
    tr_fields fields = {0};
    tr_window_role *roles = TR_NEW_ARRAY(arena, tr_window_role, output_indexes.count);
    for (int i = 0; i < output_indexes.count; i++) {
        bool is_key = i < aggregate->keys.count;
        tr_window_column key = is_key ? tr_trace_window_column(input, aggregate->keys.items[i]) : (tr_window_column){0};
        bool is_bound = is_key && (key.window == origin || aggregate->keys.items[i] == window.start_column);
        roles[i] = is_bound ? key.role : TR_NOT_WINDOW_COLUMN;
        if (is_bound) continue;
        output_indexes.items[i] = fields.count;
        TR_PUSH(arena, fields, node->row->fields.items[i]);
        if (is_key) TR_PUSH(arena, keys, aggregate->keys.items[i]);
    }
    for (int i = 0; i < output_indexes.count; i++)
        if (roles[i] != TR_NOT_WINDOW_COLUMN) output_indexes.items[i] = fields.count + (int)roles[i];

    const tr_node *absorbed = find_window_to_merge(arena, node, keys);
    if (absorbed) {
        window = absorbed->window;
        node->inputs.items[0] = remove_window(arena, input);
        window.time_column = tr_node_get_width(tr_node_get_input(node, 0)) - 1;
        window.session_keys = window.kind == TR_SESSION ? keys : (tr_ints){0};
    } else if (window.processing_time || rewriter->context->batch_mode) {
        return TR_OK; /* No watermark says when the last of a window's rows has come. */
    }
    TR_TRY(reject_trigger(rewriter, node));
    const tr_type *row = node->row;
    node->row = tr_compose_window_row(arena, tr_type_make_row(arena, fields), get_time_type(arena, &window));
    aggregate->keys = keys;
    aggregate->window = window;
    TR_TRY(tr_infer_time_attributes(rewriter, &node));
    TR_TRY(tr_infer_changes(rewriter, &node));
    TR_TRY(tr_check_changes(rewriter, &node));
    tr_exprs columns = tr_make_column_exprs(arena, node->row, output_indexes);
    /* In batch mode, window_time is as fine as the time column, which may be finer than the aggregate's. */
    for (int i = 0; i < columns.count; i++)
        if (roles[i] != TR_NOT_WINDOW_COLUMN &&
            tr_type_get_child(row, i)->precision > columns.items[i]->type->precision)
            TR_TRY(tr_expr_make_cast(arena, columns.items[i], tr_type_get_child(row, i), TR_CAST_IMPLICIT, node->pos,
                                     &columns.items[i], rewriter->err));
    *slot = tr_project_as(arena, node, columns, row);
    return TR_OK;
}
