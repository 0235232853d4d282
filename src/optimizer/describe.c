#include "optimizer/describe.h"
#include "plan/enum_names.h"

#include <inttypes.h>

typedef struct {
    tr_buffer *out;
    tr_arena *scratch;
    int clauses;
} line_writer;

/* Starts the next part of the line: "Name: first; second; third". */
static void begin_clause(line_writer *text, const char *label) {
    tr_buffer_printf(text->out, "%s%s", text->clauses++ ? "; " : ": ", label);
}

static void add_separator(line_writer *text, int position) {
    if (position > 0) tr_buffer_add_string(text->out, ", ");
}

static const char *get_name(const tr_type *row, int column) { return row->fields.items[column].name; }

void tr_describe_duration(tr_buffer *out, int64_t ms) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"d", 86400000}, {"h", 3600000}, {"min", 60000}, {"s", 1000}, {"ms", 1}};
    size_t unit = ms == 0 ? TR_COUNT(units) - 1 : 0;
    while (ms % units[unit].ms != 0) unit++;
    tr_buffer_printf(out, "%" PRId64 " %s", ms / units[unit].ms, units[unit].name);
}

static void add_duration(line_writer *text, const char *label, int64_t ms) {
    tr_buffer_add_string(text->out, label);
    tr_describe_duration(text->out, ms);
}

static void add_columns(line_writer *text, const char *label, const tr_type *row, tr_ints columns) {
    if (columns.count > 0) begin_clause(text, label);
    for (int i = 0; i < columns.count; i++) {
        add_separator(text, i);
        tr_buffer_add_string(text->out, get_name(row, columns.items[i]));
    }
}

static void add_order(line_writer *text, const tr_type *row, tr_sort_order order) {
    if (order.count > 0) begin_clause(text, "order by ");
    for (int i = 0; i < order.count; i++) {
        tr_sort_column by = order.items[i];
        const char *nulls = by.nulls_first != by.descending ? "" : by.nulls_first ? " NULLS FIRST" : " NULLS LAST";
        add_separator(text, i);
        tr_buffer_printf(text->out, "%s%s%s", get_name(row, by.column), by.descending ? " DESC" : "", nulls);
    }
}

static void add_expr(line_writer *text, const char *label, const tr_expr *expr, const tr_type *row) {
    if (!expr) return;
    begin_clause(text, label);
    tr_expr_write(text->out, expr, row);
}

static void add_exprs(line_writer *text, tr_exprs exprs, const tr_type *from) {
    for (int i = 0; i < exprs.count; i++) {
        add_separator(text, i);
        tr_expr_write(text->out, exprs.items[i], from);
    }
}

static void add_calls(line_writer *text, tr_aggregate_calls calls, const tr_type *from) {
    if (calls.count > 0) begin_clause(text, "");
    for (int i = 0; i < calls.count; i++) {
        const tr_aggregate_call *call = &calls.items[i];
        bool star = call->args.count == 0 && strcmp(call->name, "COUNT") == 0;
        add_separator(text, i);
        tr_buffer_printf(text->out, "%s(%s%s", call->name, call->distinct ? "DISTINCT " : "", star ? "*" : "");
        add_exprs(text, call->args, from);
        if (call->filter) {
            tr_buffer_add_string(text->out, ") FILTER (WHERE ");
            tr_expr_write(text->out, call->filter, from);
        }
        tr_buffer_add_char(text->out, ')');
    }
}

static void add_window(line_writer *text, const tr_window_spec *window, const tr_type *from) {
    static const char *const names[] = {
        [TR_TUMBLE] = "TUMBLE", [TR_HOP] = "HOP", [TR_CUMULATE] = "CUMULATE", [TR_SESSION] = "SESSION"};
    if (window->kind == TR_NO_WINDOW) return;
    if (window->kind == TR_ATTACHED) {
        begin_clause(text, "window from ");
        tr_buffer_printf(text->out, "%s to %s", get_name(from, window->start_column),
                         get_name(from, window->end_column));
        return;
    }
    begin_clause(text, names[window->kind]);
    tr_buffer_printf(text->out, "(%s", get_name(from, window->time_column));
    if (window->kind == TR_HOP || window->kind == TR_CUMULATE) add_duration(text, ", ", window->step_ms);
    add_duration(text, ", ", window->size_ms);
    if (window->offset_ms != 0) add_duration(text, ", offset ", window->offset_ms);
    tr_buffer_add_string(text->out, window->processing_time ? ") in processing time" : ")");
}

static void add_projection(line_writer *text, tr_exprs columns, const tr_type *from, const tr_type *row) {
    begin_clause(text, columns.count ? "" : "no columns");
    for (int i = 0; i < columns.count; i++) {
        const tr_expr *column = columns.items[i];
        add_separator(text, i);
        tr_expr_write(text->out, column, from);
        if (column->kind != TR_EXPR_COLUMN || strcmp(get_name(from, column->column), get_name(row, i)) != 0)
            tr_buffer_printf(text->out, " AS %s", get_name(row, i));
    }
}

static void describe_scan(line_writer *text, const tr_node *node) {
    const tr_scan_spec *scan = &node->scan;
    const tr_table *table = scan->table;
    tr_buffer_printf(text->out, " %s", table->name);
    add_projection(text, scan->columns, tr_type_project(text->scratch, table->row, scan->read), node->row);
    add_expr(text, "partitions where ", scan->partition_filter,
             tr_type_project(text->scratch, table->row, table->partition_columns));
    add_expr(text, "source may filter by ", scan->pushed_filter, table->row);
    if (scan->pushed_limit)
        begin_clause(text,
                     tr_arena_printf(text->scratch, "source may stop after %lld rows", (long long)scan->pushed_limit));
    add_expr(text, "watermark ", scan->watermark, node->row);
    if (scan->watermark_granularity_ms > 1) add_duration(text, " in steps of ", scan->watermark_granularity_ms);
    if (scan->is_lookup) begin_clause(text, "asked by key");
    if (scan->phase > 0) begin_clause(text, tr_arena_printf(text->scratch, "read in wave %d", scan->phase + 1));
}

/* A GLOBAL aggregate's calls and window are written over the input of its LOCAL one. */
static void describe_aggregate(line_writer *text, const tr_node *node) {
    const tr_node *input = tr_node_get_input(node, 0), *source = input;
    if (node->aggregate.phase == TR_GLOBAL) {
        while (source->kind != TR_NODE_AGGREGATE) source = tr_node_get_input(source, 0);
        source = tr_node_get_input(source, 0);
    }
    add_columns(text, "by ", input->row, node->aggregate.keys);
    add_window(text, &node->aggregate.window, source->row);
    const tr_window_trigger *trigger = &node->aggregate.trigger;
    if (trigger->fires_early) add_duration(text, ", early firing after ", trigger->early_delay_ms);
    if (trigger->allowed_lateness_ms) {
        add_duration(text, ", late firing after ", trigger->late_delay_ms);
        add_duration(text, " for ", trigger->allowed_lateness_ms);
    }
    add_calls(text, node->aggregate.calls, source->row);
}

static void describe_join(line_writer *text, const tr_node *node) {
    static const char *const types[] = {"inner", "left", "right", "full", "semi", "anti"};
    const tr_join_spec *join = &node->join;
    const tr_node *left = tr_node_get_input(node, 0), *right = tr_node_get_input(node, 1);
    begin_clause(text, types[join->type]);
    if (join->keys[0].count > 0) begin_clause(text, "keys ");
    for (int i = 0; i < join->keys[0].count; i++) {
        add_separator(text, i);
        tr_buffer_printf(text->out, "%s %s %s", get_name(left->row, join->keys[0].items[i]),
                         join->null_safe[i] ? "IS NOT DISTINCT FROM" : "=",
                         get_name(right->row, join->keys[1].items[i]));
    }
    if (join->method == TR_JOIN_INTERVAL) {
        begin_clause(text,
                     tr_arena_printf(text->scratch, "right %s - left %s", get_name(right->row, join->time_columns[1]),
                                     get_name(left->row, join->time_columns[0])));
        add_duration(text, " from ", join->lower_bound_ms);
        add_duration(text, " to ", join->upper_bound_ms);
        if (join->early_fire_delay_ms) add_duration(text, ", early firing after ", join->early_fire_delay_ms);
        if (tr_join_has_non_expiring_side(join))
            begin_clause(text, join->never_expires[0] ? "frees only right rows" : "frees only left rows");
    }
    if (join->is_batch_hash) begin_clause(text, join->builds_left ? "builds left" : "builds right");
    if (join->is_range_indexed) begin_clause(text, "range index");
    if (join->method == TR_JOIN_TEMPORAL)
        begin_clause(text, tr_arena_printf(text->scratch, "as of %s", get_name(left->row, join->time_columns[0])));
    add_expr(text, "where ", join->condition, tr_join_make_row_type(text->scratch, TR_INNER, left, right));
}

static void describe_rank(line_writer *text, const tr_rank_spec *rank, const tr_type *from) {
    static const char *const functions[] = {"ROW_NUMBER", "RANK", "DENSE_RANK"};
    begin_clause(text, tr_arena_printf(text->scratch, "%s from %" PRId64 " to %" PRId64 "%s", functions[rank->function],
                                       rank->first, rank->last, rank->emits_rank ? ", shown" : ""));
    add_columns(text, "by ", from, rank->keys);
    add_order(text, from, rank->order);
}

static void describe_sort(line_writer *text, const tr_sort_spec *sort, const tr_type *from) {
    add_order(text, from, sort->order);
    if (sort->offset > 0) begin_clause(text, tr_arena_printf(text->scratch, "offset %" PRId64, sort->offset));
    if (sort->limit >= 0) begin_clause(text, tr_arena_printf(text->scratch, "limit %" PRId64, sort->limit));
}

static void describe_exchange(line_writer *text, const tr_exchange_spec *exchange, const tr_type *from) {
    static const char *const routes[] = {[TR_FORWARD] = "to the same worker",
                                         [TR_GATHER] = "to one worker",
                                         [TR_BROADCAST] = "to every worker",
                                         [TR_ROUND_ROBIN] = "to each worker in turn"};
    if (exchange->routing == TR_BY_KEY || exchange->routing == TR_CUSTOM_PARTITION)
        add_columns(text, exchange->routing == TR_BY_KEY ? "by " : "to the worker in ", from, exchange->keys);
    else
        begin_clause(text, routes[exchange->routing]);
}

static const char *get_prefix(const tr_node *node) {
    static const char *const methods[] = {"", "Interval", "Window", "Temporal", "Lookup", "Snapshot"};
    static const char *const phases[2][3] = {{"", "Local", "Global"}, {"Window", "LocalWindow", "GlobalWindow"}};
    switch (node->kind) {
    case TR_NODE_JOIN: return methods[node->join.method];
    case TR_NODE_AGGREGATE: return phases[node->aggregate.window.kind != TR_NO_WINDOW][node->aggregate.phase];
    case TR_NODE_RANK: return node->rank.window.kind != TR_NO_WINDOW ? "Window" : "";
    default: return "";
    }
}

static void describe_stream_function(line_writer *text, const tr_node *node) {
    const tr_stream_function_spec *spec = &node->stream_function;
    begin_clause(text, tr_stored_stream_functions[spec->function]);
    if (spec->function == TR_SPANNER)
        begin_clause(text, tr_arena_printf(text->scratch, "stretch %" PRId64, spec->stretch));
    if (spec->function == TR_TABLESAMPLE)
        begin_clause(text,
                     tr_arena_printf(text->scratch, "%g%%", 100.0 * (double)spec->probability / TR_PROBABILITY_SCALE));
    if (spec->repeatable) begin_clause(text, tr_arena_printf(text->scratch, "seed %" PRId64, spec->seed));
}

void tr_describe_node(tr_buffer *out, tr_arena *scratch, const tr_node *node) {
    line_writer text = {out, scratch, 0};
    const tr_type *from = node->inputs.count ? tr_node_get_input(node, 0)->row : node->row;
    tr_buffer_printf(out, "%s%s", get_prefix(node), tr_get_node_kind_name(node->kind));
    switch (node->kind) {
    case TR_NODE_SCAN: describe_scan(&text, node); break;
    case TR_NODE_VALUES:
        begin_clause(&text,
                     tr_arena_printf(scratch, "%d row%s", node->values.count, node->values.count == 1 ? "" : "s"));
        break;
    case TR_NODE_FILTER: add_expr(&text, "", node->filter, from); break;
    case TR_NODE_PROJECT: add_projection(&text, node->project, from, node->row); break;
    case TR_NODE_EXPAND:
        for (int i = 0; i < node->expand.count; i++) {
            begin_clause(&text, "");
            add_exprs(&text, node->expand.items[i], from);
        }
        break;
    case TR_NODE_UNNEST:
        add_expr(&text, node->unnest.keep_empty ? "left, " : "", node->unnest.collection, from);
        add_expr(&text, "where ", node->unnest.condition, node->row);
        break;
    case TR_NODE_UNION: break;
    case TR_NODE_WINDOW:
        add_columns(&text, "by ", from, node->window.session_keys);
        add_window(&text, &node->window, from);
        break;
    case TR_NODE_AGGREGATE: describe_aggregate(&text, node); break;
    case TR_NODE_OVER:
        add_columns(&text, "by ", from, node->over.keys);
        add_order(&text, from, node->over.order);
        add_calls(&text, node->over.calls, from);
        break;
    case TR_NODE_JOIN: describe_join(&text, node); break;
    case TR_NODE_SORT: describe_sort(&text, &node->sort, from); break;
    case TR_NODE_MATCH:
        add_columns(&text, "by ", from, node->match.keys);
        add_order(&text, from, node->match.order);
        break;
    case TR_NODE_PROCESS: begin_clause(&text, node->process.name); break;
    case TR_NODE_OUTPUT:
        add_columns(&text, "", node->row, tr_ints_make_range(scratch, 0, tr_node_get_width(node)));
        break;
    case TR_NODE_WATERMARK:
        add_columns(&text, "for ", from, tr_ints_make_range(scratch, node->watermark.time_column, 1));
        break;
    case TR_NODE_STREAM_FUNCTION: describe_stream_function(&text, node); break;
    case TR_NODE_SINK:
        if (node->sink.table) tr_buffer_printf(out, " %s", node->sink.table->name);
        add_columns(&text, "", node->row, tr_ints_make_range(scratch, 0, tr_node_get_width(node)));
        break;
    case TR_NODE_RANK: describe_rank(&text, &node->rank, from); break;
    case TR_NODE_NORMALIZE:
    case TR_NODE_MATERIALIZE:
        add_columns(&text, "by ", from, node->keys);
        if (tr_conflict_keeps_first(node->on_conflict))
            begin_clause(&text,
                         tr_arena_printf(scratch, "on conflict do %s", tr_stored_conflict_actions[node->on_conflict]));
        break;
    case TR_NODE_RECONCILE: add_columns(&text, "by ", from, node->reconcile.keys); break;
    case TR_NODE_MEMOIZE: add_columns(&text, "", from, node->memoize.volatile_columns); break;
    case TR_NODE_EXCHANGE: describe_exchange(&text, &node->exchange, from); break;
    }
}
