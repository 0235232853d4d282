/* Formats a node as a short label in SQL terms. */
#include "base/cleanup.h"
#include "plan/enum_names.h"
#include "plan/identity.h"

static bool keeps_columns(const tr_node *node) {
    return node->kind == TR_NODE_EXCHANGE || node->kind == TR_NODE_FILTER;
}

static void write_expr(tr_buffer *out, const tr_expr *expr, const tr_node *input);

/* Generated column names start with $, and are less informative than their expressions. */
static void write_column(tr_buffer *out, const tr_node *input, int column) {
    while (keeps_columns(input)) input = tr_node_get_input(input, 0);
    const char *name = input->row->fields.items[column].name;
    if (name[0] == '$' && input->kind == TR_NODE_PROJECT)
        write_expr(out, input->project.items[column], tr_node_get_input(input, 0));
    else
        tr_buffer_add_string(out, name);
}

static void write_expr(tr_buffer *out, const tr_expr *expr, const tr_node *input) {
    if (expr->kind == TR_EXPR_COLUMN)
        write_column(out, input, expr->column);
    else
        tr_expr_write(out, expr, input->row);
}

static void write_keys(tr_buffer *out, const char *keyword, const tr_node *input, tr_ints keys) {
    for (int i = 0; i < keys.count; i++) {
        tr_buffer_add_string(out, i ? ", " : keyword);
        write_column(out, input, keys.items[i]);
    }
}

static void write_order(tr_buffer *out, const char *keyword, const tr_node *input, tr_ints keys, tr_sort_order order) {
    tr_buffer_add_string(out, keyword);
    write_keys(out, " PARTITION BY ", input, keys);
    for (int i = 0; i < order.count; i++) {
        tr_buffer_add_string(out, i ? ", " : " ORDER BY ");
        write_column(out, input, order.items[i].column);
        if (order.items[i].descending) tr_buffer_add_string(out, " DESC");
    }
}

static void write_call(tr_buffer *out, const tr_node *input, const tr_aggregate_call *call) {
    bool star = call->args.count == 0 && strcmp(call->name, "COUNT") == 0;
    tr_buffer_printf(out, "%s(%s", call->name, star ? "*" : call->distinct ? "DISTINCT " : "");
    for (int arg = 0; arg < call->args.count; arg++) {
        if (arg) tr_buffer_add_string(out, ", ");
        write_expr(out, call->args.items[arg], input);
    }
    tr_buffer_add_char(out, ')');
}

static void write_calls(tr_buffer *out, const tr_node *input, tr_aggregate_calls calls) {
    for (int i = 0; i < calls.count; i++) {
        tr_buffer_add_string(out, i ? ", " : ": ");
        write_call(out, input, &calls.items[i]);
    }
}

static const char *get_window_name(const tr_window_spec *window) {
    static const char *const names[] = {"", "TUMBLE", "HOP", "CUMULATE", "SESSION", "window"};
    return names[window->kind];
}

static void write_aggregate(tr_buffer *out, const tr_node *node) {
    const tr_node *first = tr_aggregate_get_first_phase(node);
    const tr_aggregate_spec *spec = &first->aggregate;
    tr_buffer_add_string(out, node->aggregate.phase == TR_LOCAL ? "local GROUP BY" : "GROUP BY");
    write_keys(out, " ", tr_node_get_input(first, 0), spec->keys);
    if (spec->window.kind != TR_NO_WINDOW)
        tr_buffer_printf(out, "%s %s", spec->keys.count ? "," : "", get_window_name(&spec->window));
    else if (spec->keys.count == 0)
        tr_buffer_add_string(out, " ()");
    write_calls(out, tr_node_get_input(first, 0), spec->calls);
}

static void write_join(tr_buffer *out, const tr_node *node) {
    static const char *const methods[] = {"", "interval ", "window ", "temporal ", "lookup ", "snapshot "};
    static const char *const types[] = {"", "LEFT ", "RIGHT ", "FULL ", "semi ", "anti "};
    tr_buffer_printf(out, "%s%sJOIN", methods[node->join.method], types[node->join.type]);
    for (int i = 0; i < node->join.keys[0].count; i++) {
        for (int side = 0; side < 2; side++) {
            tr_buffer_add_string(out, side ? " = " : i ? " AND " : " ON ");
            write_column(out, tr_node_get_input(node, side), node->join.keys[side].items[i]);
        }
    }
}

static void write_label(tr_buffer *out, const tr_node *node) {
    const tr_node *input = node->inputs.count ? tr_node_get_input(node, 0) : node;
    switch (node->kind) {
    case TR_NODE_SCAN: tr_buffer_printf(out, "FROM %s", node->scan.table->name); break;
    case TR_NODE_SINK:
        tr_buffer_printf(out, "%s%s", node->sink.table ? "INSERT INTO " : "SELECT",
                         node->sink.table ? node->sink.table->name : "");
        break;
    case TR_NODE_AGGREGATE: write_aggregate(out, node); break;
    case TR_NODE_JOIN: write_join(out, node); break;
    case TR_NODE_WINDOW: tr_buffer_add_string(out, get_window_name(&node->window)); break;
    case TR_NODE_OVER:
        write_order(out, "OVER", input, node->over.keys, node->over.order);
        write_calls(out, input, node->over.calls);
        break;
    case TR_NODE_SORT:
        write_order(out, node->sort.limit < 0 ? "sort" : "LIMIT", input, (tr_ints){0}, node->sort.order);
        break;
    case TR_NODE_RANK: write_order(out, "top rows", input, node->rank.keys, node->rank.order); break;
    case TR_NODE_MATCH: write_order(out, "MATCH_RECOGNIZE", input, node->match.keys, node->match.order); break;
    case TR_NODE_PROCESS:
        tr_buffer_printf(out, "process %s", node->process.name);
        if (node->process.uid) tr_buffer_printf(out, ", uid '%s'", node->process.uid);
        break;
    case TR_NODE_STREAM_FUNCTION:
        tr_buffer_add_string(out, tr_stored_stream_functions[node->stream_function.function]);
        break;
    case TR_NODE_NORMALIZE: write_keys(out, "latest source rows by ", input, node->keys); break;
    case TR_NODE_MATERIALIZE: write_keys(out, "rows for the sink by ", input, node->keys); break;
    case TR_NODE_RECONCILE:
        write_keys(out, node->reconcile.keys.count ? "stored source rows by " : "check of source deletes", input,
                   node->reconcile.keys);
        break;
    case TR_NODE_MEMOIZE: write_keys(out, "emitted values of ", input, node->memoize.volatile_columns); break;
    default: tr_buffer_add_string(out, tr_get_node_kind_name(node->kind));
    }
}

const char *tr_node_format_label(tr_arena *arena, const tr_node *node) {
    TR_SCOPED_BUFFER(text);
    write_label(&text, node);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}

const char *tr_format_column_label(tr_arena *arena, const tr_node *node, int column) {
    TR_SCOPED_BUFFER(text);
    write_column(&text, node, column);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}

const char *tr_format_call_label(tr_arena *arena, const tr_node *input, const tr_aggregate_call *call) {
    TR_SCOPED_BUFFER(text);
    write_call(&text, input, call);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}
