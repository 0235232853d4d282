/* The codec for the fields of each node kind. */
#include "plan/json/codec.h"
#include "plan/key_names.h"

static const tr_type *get_input_row(const tr_node *node, int input) { return tr_node_get_input(node, input)->row; }

static void code_column(tr_json_cursor cursor, const char *key, int *column, const tr_type *row) {
    tr_code_int(cursor, key, column, 0, row->fields.count - 1);
}

static void code_columns(tr_json_cursor cursor, const char *key, tr_ints *columns, const tr_type *row) {
    tr_code_indexes(cursor, key, columns, row->fields.count);
}

static void check_width(tr_json_cursor cursor, const tr_node *node, int width) {
    tr_code_check(cursor, tr_node_get_width(node) == width, "row");
}

static void code_condition(tr_json_cursor cursor, const char *key, const tr_expr **condition, const tr_type *row) {
    tr_code_expr(cursor, key, condition, row);
    tr_code_check(cursor, !*condition || tr_type_get_layout((*condition)->type) == TR_LAYOUT_I8, key);
}

static void check_output_types(tr_json_cursor cursor, const tr_node *node, tr_exprs columns) {
    check_width(cursor, node, columns.count);
    for (int i = 0; i < columns.count && !tr_code_has_failed(cursor); i++)
        tr_code_check(cursor,
                      tr_type_get_layout(columns.items[i]->type) == tr_type_get_layout(tr_type_get_child(node->row, i)),
                      "row");
}

static void code_projection(tr_json_cursor cursor, const tr_node *node, tr_exprs *columns, const tr_type *from) {
    tr_code_exprs(cursor, "columns", columns, from);
    check_output_types(cursor, node, *columns);
}

static void code_projections(tr_json_cursor cursor, const tr_node *node, tr_expr_rows *rows, const tr_type *from) {
    tr_json_cursor array = TR_CODE_LIST(cursor, "rows", *rows);
    for (int i = 0; i < rows->count; i++) code_projection(tr_code_item(array, i), node, &rows->items[i], from);
}

static void code_order(tr_json_cursor cursor, tr_sort_order *order, const tr_type *row) {
    tr_json_cursor array = TR_CODE_LIST(cursor, "order", *order);
    for (int i = 0; i < order->count; i++) {
        tr_json_cursor item = tr_code_item(array, i);
        code_column(item, "column", &order->items[i].column, row);
        tr_code_bool(item, "descending", &order->items[i].descending);
        tr_code_bool(item, "nulls_first", &order->items[i].nulls_first);
    }
}

/* Returns how many columns the window adds. */
static int code_window(tr_json_cursor parent, tr_window_spec *window, const tr_type *row) {
    if (tr_code_is_reading(parent) ? !json_object_get(parent.json, "window") : window->kind == TR_NO_WINDOW) return 0;
    tr_json_cursor cursor = tr_code_object(parent, "window");
    TR_CODE_ENUM(cursor, "kind", window->kind, tr_stored_window_kinds);
    tr_code_check(cursor, window->kind != TR_NO_WINDOW, "window");
    tr_code_bool(cursor, "instants", &window->is_local_time_zone);
    tr_code_bool(cursor, "processing_time", &window->processing_time);
    if (window->kind == TR_ATTACHED) {
        code_column(cursor, "start_column", &window->start_column, row);
        code_column(cursor, "end_column", &window->end_column, row);
    } else {
        code_column(cursor, "time_column", &window->time_column, row);
        code_columns(cursor, "session_keys", &window->session_keys, row);
    }
    tr_code_int64(cursor, "size_ms", &window->size_ms, window->kind != TR_ATTACHED);
    tr_code_int64(cursor, "step_ms", &window->step_ms, window->kind == TR_HOP || window->kind == TR_CUMULATE);
    tr_code_int64(cursor, "offset_ms", &window->offset_ms, INT64_MIN);
    return 3;
}

static void code_calls(tr_json_cursor cursor, tr_aggregate_calls *calls, const tr_type *row) {
    tr_json_cursor array = TR_CODE_LIST(cursor, "calls", *calls);
    for (int i = 0; i < calls->count; i++) tr_code_call(tr_code_item(array, i), &calls->items[i], row);
}

static void code_scan(tr_json_cursor cursor, tr_node *node) {
    tr_scan_spec *scan = &node->scan;
    const tr_table *table = scan->table;
    tr_arena *arena = cursor.codec->arena;
    code_columns(cursor, "read", &scan->read, table->row);
    for (int i = 1; i < scan->read.count; i++)
        tr_code_check(cursor, scan->read.items[i - 1] < scan->read.items[i], "read");
    if (tr_code_has_failed(cursor)) return;
    code_projection(cursor, node, &scan->columns, tr_type_project(arena, table->row, scan->read));
    tr_code_expr(cursor, "watermark", &scan->watermark, node->row);
    tr_code_int(cursor, "time_column", &scan->time_column, scan->watermark ? 0 : -1, tr_node_get_width(node) - 1);
    code_condition(cursor, "partition_filter", &scan->partition_filter,
                   tr_type_project(arena, table->row, table->partition_columns));
    tr_code_int64(cursor, "watermark_grain_ms", &scan->watermark_granularity_ms, 0);
    tr_code_bool(cursor, "watermark_per_row", &scan->watermark_per_row);
    tr_code_int(cursor, "wave", &scan->phase, 0, INT16_MAX);
    tr_code_bool(cursor, "on_demand", &scan->is_lookup);
    bool is_merged = scan->merge_key.count > 0;
    tr_code_bool(cursor, "merged_by_key", &is_merged);
    if (is_merged) scan->merge_key = tr_table_get_key_names(arena, table);
    code_condition(cursor, "pushed_filter", &scan->pushed_filter, table->row);
    tr_code_int64(cursor, "pushed_limit", &scan->pushed_limit, 0);
}

static void code_unnest(tr_json_cursor cursor, tr_node *node) {
    tr_unnest_spec *spec = &node->unnest;
    tr_code_expr(cursor, "collection", &spec->collection, get_input_row(node, 0));
    code_condition(cursor, "condition", &spec->condition, node->row);
    tr_code_bool(cursor, "keep_empty", &spec->keep_empty);
    tr_code_bool(cursor, "ordinality", &spec->ordinality);
    tr_code_check(cursor, spec->collection && tr_type_get_layout(spec->collection->type) == TR_LAYOUT_LIST,
                  "collection");
    tr_code_check(cursor, tr_node_get_width(node) >= get_input_row(node, 0)->fields.count, "row");
}

static void code_aggregate(tr_json_cursor cursor, tr_node *node) {
    tr_aggregate_spec *spec = &node->aggregate;
    TR_CODE_ENUM(cursor, "phase", spec->phase, tr_stored_aggregate_phases);
    const tr_node *first = tr_aggregate_get_first_phase(node);
    if (!tr_code_check(
            cursor, first == node || (first->kind == TR_NODE_AGGREGATE && first->aggregate.phase == TR_LOCAL), "phase"))
        return;
    tr_code_bool(cursor, "source_updates", &spec->source_updates);
    tr_code_bool(cursor, "fires_early", &spec->trigger.fires_early);
    tr_code_int64(cursor, "early_delay_ms", &spec->trigger.early_delay_ms, 0);
    tr_code_int64(cursor, "late_delay_ms", &spec->trigger.late_delay_ms, 0);
    tr_code_int64(cursor, "allowed_lateness_ms", &spec->trigger.allowed_lateness_ms, 0);
    code_columns(cursor, "keys", &spec->keys, get_input_row(node, 0));
    code_calls(cursor, &spec->calls, get_input_row(first, 0));
    int window_columns = code_window(cursor, &spec->window, get_input_row(first, 0));
    const bool can_trigger =
        spec->phase == TR_SINGLE_PHASE && spec->window.kind >= TR_TUMBLE && spec->window.kind <= TR_CUMULATE;
    tr_code_check(cursor, can_trigger || !tr_aggregate_has_trigger(spec), "window");
    int results = spec->phase == TR_LOCAL ? 1 + (window_columns > 0) : spec->calls.count + window_columns;
    check_width(cursor, node, spec->keys.count + results);
}

static void code_over(tr_json_cursor cursor, tr_node *node) {
    tr_over_spec *spec = &node->over;
    const tr_type *row = get_input_row(node, 0);
    code_columns(cursor, "keys", &spec->keys, row);
    code_order(cursor, &spec->order, row);
    code_calls(cursor, &spec->calls, row);
    TR_LIST(tr_window_frame) frames = {spec->frames, spec->calls.count};
    tr_json_cursor array = TR_CODE_LIST(cursor, "frames", frames);
    for (int i = 0; i < frames.count; i++) {
        tr_json_cursor item = tr_code_item(array, i);
        tr_code_bool(item, "range", &frames.items[i].range);
        tr_code_int64(item, "from", &frames.items[i].from, INT64_MIN);
        tr_code_int64(item, "to", &frames.items[i].to, INT64_MIN);
        tr_code_int(item, "scale", &frames.items[i].scale, -TR_MAX_DIGITS, TR_MAX_FRAME_SCALE);
    }
    spec->frames = frames.items;
    tr_code_check(cursor, frames.count == spec->calls.count, "frames");
    check_width(cursor, node, row->fields.count + spec->calls.count);
}

static void code_join_keys(tr_json_cursor cursor, tr_node *node) {
    tr_join_spec *spec = &node->join;
    TR_LIST(bool) null_safe = {spec->null_safe, spec->keys[0].count};
    code_columns(cursor, "left_keys", &spec->keys[0], get_input_row(node, 0));
    code_columns(cursor, "right_keys", &spec->keys[1], get_input_row(node, 1));
    tr_json_cursor pairs = TR_CODE_LIST(cursor, "key_pairs", null_safe);
    for (int i = 0; i < null_safe.count; i++) tr_code_bool(tr_code_item(pairs, i), "null_safe", &null_safe.items[i]);
    spec->null_safe = null_safe.items;
    tr_code_check(cursor, spec->keys[0].count == null_safe.count && spec->keys[1].count == null_safe.count,
                  "key_pairs");
}

static void code_join(tr_json_cursor cursor, tr_node *node) {
    tr_join_spec *spec = &node->join;
    const tr_node *left = tr_node_get_input(node, 0), *right = tr_node_get_input(node, 1);
    TR_CODE_ENUM(cursor, "type", spec->type, tr_stored_join_types);
    TR_CODE_ENUM(cursor, "method", spec->method, tr_stored_join_methods);
    code_join_keys(cursor, node);
    code_condition(cursor, "condition", &spec->condition,
                   tr_join_make_row_type(cursor.codec->arena, TR_INNER, left, right));
    spec->time_columns[0] = tr_join_uses_times(spec) ? spec->time_columns[0] : -1;
    spec->time_columns[1] = tr_join_uses_times(spec) ? spec->time_columns[1] : -1;
    if (tr_join_uses_times(spec)) {
        code_column(cursor, "left_time", &spec->time_columns[0], left->row);
        code_column(cursor, "right_time", &spec->time_columns[1], right->row);
    }
    tr_code_int64(cursor, "least_ms", &spec->lower_bound_ms, INT64_MIN);
    tr_code_int64(cursor, "most_ms", &spec->upper_bound_ms, INT64_MIN);
    tr_code_int(cursor, "retry_count", &spec->retry_count, 0, INT32_MAX);
    tr_code_int64(cursor, "retry_delay_ms", &spec->retry_delay_ms, 0);
    tr_code_int64(cursor, "early_fire_delay_ms", &spec->early_fire_delay_ms, 0);
    if (spec->early_fire_delay_ms)
        TR_CODE_ENUM(cursor, "early_fire_clock", spec->early_fire_clock, tr_stored_time_attributes);
    tr_code_int64(cursor, "load_completed_ms", &spec->load_completed_ms, 0);
    tr_code_int64(cursor, "load_idle_timeout_ms", &spec->load_idle_timeout_ms, 0);
    tr_code_bool(cursor, "left_lasts", &spec->never_expires[0]);
    tr_code_bool(cursor, "right_lasts", &spec->never_expires[1]);
    tr_code_bool(cursor, "memoizes_matches", &spec->memoizes_matches);
    if (spec->memoizes_matches) code_columns(cursor, "memo_keys", &spec->memo_keys, left->row);
    tr_code_bool(cursor, "batch_hash", &spec->is_batch_hash);
    tr_code_bool(cursor, "builds_left", &spec->builds_left);
    tr_code_bool(cursor, "range_indexed", &spec->is_range_indexed);
    tr_code_check(cursor,
                  !spec->is_range_indexed ||
                      (spec->type == TR_SEMI && spec->condition && spec->condition->args.count == 2),
                  "range_indexed");
    tr_code_bool(cursor, "instants", &spec->is_local_time_zone);
    tr_code_bool(cursor, "processing_time", &spec->processing_time);
    check_width(cursor, node,
                tr_node_get_width(left) + (tr_join_outputs_right(spec->type) ? tr_node_get_width(right) : 0));
}

static void code_rank(tr_json_cursor cursor, tr_node *node) {
    tr_rank_spec *spec = &node->rank;
    const tr_type *row = get_input_row(node, 0);
    code_columns(cursor, "keys", &spec->keys, row);
    code_order(cursor, &spec->order, row);
    TR_CODE_ENUM(cursor, "function", spec->function, tr_stored_rank_functions);
    tr_code_int64(cursor, "first", &spec->first, INT64_MIN);
    tr_code_int64(cursor, "last", &spec->last, INT64_MIN);
    tr_code_bool(cursor, "emits_place", &spec->emits_rank);
    code_window(cursor, &spec->window, row);
    check_width(cursor, node, row->fields.count + spec->emits_rank);
}

static void code_match(tr_json_cursor cursor, tr_node *node) {
    const tr_type *row = get_input_row(node, 0);
    code_columns(cursor, "keys", &node->match.keys, row);
    code_order(cursor, &node->match.order, row);
    tr_pattern *pattern = TR_NEW(cursor.codec->arena, tr_pattern);
    if (node->match.pattern) *pattern = *node->match.pattern;
    tr_code_pattern(tr_code_object(cursor, "pattern"), pattern, row);
    node->match.pattern = pattern;
    check_output_types(cursor, node, pattern->output.values);
}

static void code_exchange(tr_json_cursor cursor, tr_exchange_spec *spec, const tr_type *row) {
    TR_CODE_ENUM(cursor, "routing", spec->routing, tr_stored_routings);
    code_columns(cursor, "keys", &spec->keys, row);
    tr_code_check(cursor, spec->routing != TR_CUSTOM_PARTITION || spec->keys.count == 1, "keys");
}

/* Its code and outputs are those of the program that runs it. */
static void code_process(tr_json_cursor cursor, tr_node *node) {
    tr_process_spec *spec = &node->process;
    tr_code_text(cursor, "uid", &spec->uid);
    tr_json_cursor routes = TR_CODE_LIST(cursor, "routes", spec->routes);
    if (!tr_code_check(cursor, spec->routes.count == node->inputs.count, "routes")) return;
    for (int i = 0; i < spec->routes.count; i++)
        code_exchange(tr_code_item(routes, i), &spec->routes.items[i], get_input_row(node, i));
}

static void code_output(tr_json_cursor cursor, tr_node *node) {
    const tr_process_spec *process = &tr_node_get_input(node, 0)->process;
    tr_code_int(cursor, "output", &node->output, 0, process->code ? process->outputs.count - 1 : INT32_MAX);
    if (process->code && !tr_code_has_failed(cursor))
        tr_code_check(cursor, tr_type_equal(node->row, process->outputs.items[node->output].row), "row");
}

static void code_stream_function(tr_json_cursor cursor, tr_node *node) {
    tr_stream_function_spec *spec = &node->stream_function;
    const tr_type *row = get_input_row(node, 0);
    const int width = row->fields.count;
    TR_CODE_ENUM(cursor, "function", spec->function, tr_stored_stream_functions);
    tr_code_int64(cursor, "stretch", &spec->stretch, spec->function == TR_SPANNER);
    tr_code_int64(cursor, "chance", &spec->probability, 0);
    tr_code_int64(cursor, "seed", &spec->seed, INT64_MIN);
    tr_code_bool(cursor, "repeatable", &spec->repeatable);
    int mapped_changes = (int)spec->mapped_changes;
    tr_code_int(cursor, "mapped_changes", &mapped_changes, 0, TR_ALL_CHANGES);
    spec->mapped_changes = (unsigned)mapped_changes;
    tr_code_bool(cursor, "partial_deletes", &spec->has_partial_deletes);
    if (mapped_changes) code_columns(cursor, "keys", &spec->keys, row);
    check_width(cursor, node, spec->function == TR_COMPONENTS ? 3 : width + (spec->function == TR_TO_CHANGELOG));
    if (spec->function == TR_FROM_CHANGELOG)
        tr_code_check(cursor,
                      width >= 2 && tr_is_string(tr_type_get_child(row, width - 2)) &&
                          tr_type_get_child(row, width - 1)->kind == TR_TINYINT,
                      "row");
    if (!tr_node_reads_edges(node) || !tr_code_check(cursor, width >= 2, "row")) return;
    const tr_type *end = tr_type_get_child(row, width - 1);
    bool is_valid = (tr_is_integer(end) || tr_is_string(end)) && tr_type_equal(end, tr_type_get_child(row, width - 2));
    for (int i = 0; i < 3 && spec->function == TR_COMPONENTS; i++)
        is_valid &= tr_type_equal(tr_type_get_child(node->row, i), i < 2 ? end : tr_type_from_kind(TR_BOOLEAN));
    tr_code_check(cursor, is_valid, "row");
}

/* The kinds that output their inputs' columns and no others. */
static void code_pass_through(tr_json_cursor cursor, tr_node *node) {
    for (int input = 0; input < node->inputs.count; input++)
        check_width(cursor, node, get_input_row(node, input)->fields.count);
    const tr_type *row = get_input_row(node, 0);
    switch (node->kind) {
    case TR_NODE_FILTER:
        code_condition(cursor, "condition", &node->filter, row);
        tr_code_check(cursor, node->filter != nullptr, "condition");
        break;
    case TR_NODE_SORT:
        code_order(cursor, &node->sort.order, row);
        tr_code_int64(cursor, "offset", &node->sort.offset, 0);
        tr_code_int64(cursor, "limit", &node->sort.limit, -1);
        break;
    case TR_NODE_EXCHANGE: code_exchange(cursor, &node->exchange, row); break;
    case TR_NODE_WATERMARK:
        code_column(cursor, "time_column", &node->watermark.time_column, row);
        tr_code_int(cursor, "watermark_column", &node->watermark.watermark_column, -1, row->fields.count - 1);
        tr_code_int64(cursor, "idle_ms", &node->watermark.idle_timeout_ms, 0);
        tr_code_bool(cursor, "per_row", &node->watermark.per_row);
        break;
    case TR_NODE_NORMALIZE: code_columns(cursor, "keys", &node->keys, row); break;
    case TR_NODE_MATERIALIZE:
        code_columns(cursor, "keys", &node->keys, row);
        if (tr_code_is_reading(cursor) ? json_object_get(cursor.json, "on_conflict") != nullptr
                                       : tr_conflict_keeps_first(node->on_conflict))
            TR_CODE_ENUM(cursor, "on_conflict", node->on_conflict, tr_stored_conflict_actions);
        break;
    case TR_NODE_RECONCILE:
        code_columns(cursor, "keys", &node->reconcile.keys, row);
        tr_code_bool(cursor, "partitioned", &node->reconcile.is_partitioned);
        tr_code_bool(cursor, "forwards_unmatched", &node->reconcile.forwards_unmatched);
        code_columns(cursor, "event_columns", &node->reconcile.event_columns, row);
        break;
    case TR_NODE_MEMOIZE:
        code_columns(cursor, "volatile_columns", &node->memoize.volatile_columns, row);
        code_columns(cursor, "partition_keys", &node->memoize.partition_keys, row);
        break;
    default: break;
    }
}

void tr_code_spec(tr_json_cursor cursor, tr_node *node) {
    switch (node->kind) {
    case TR_NODE_SCAN: code_scan(cursor, node); break;
    case TR_NODE_VALUES:
        code_projections(cursor, node, &node->values, tr_type_make_row(cursor.codec->arena, (tr_fields){0}));
        break;
    case TR_NODE_PROJECT: code_projection(cursor, node, &node->project, get_input_row(node, 0)); break;
    case TR_NODE_EXPAND: code_projections(cursor, node, &node->expand, get_input_row(node, 0)); break;
    case TR_NODE_UNNEST: code_unnest(cursor, node); break;
    case TR_NODE_WINDOW:
        tr_code_check(cursor, code_window(cursor, &node->window, get_input_row(node, 0)) > 0, "window");
        check_width(cursor, node, get_input_row(node, 0)->fields.count + 3);
        break;
    case TR_NODE_AGGREGATE: code_aggregate(cursor, node); break;
    case TR_NODE_OVER: code_over(cursor, node); break;
    case TR_NODE_JOIN: code_join(cursor, node); break;
    case TR_NODE_MATCH: code_match(cursor, node); break;
    case TR_NODE_STREAM_FUNCTION: code_stream_function(cursor, node); break;
    case TR_NODE_PROCESS: code_process(cursor, node); break;
    case TR_NODE_OUTPUT: code_output(cursor, node); break;
    case TR_NODE_RANK: code_rank(cursor, node); break;
    default: code_pass_through(cursor, node);
    }
}
