#include "plan/compose.h"

tr_node *tr_compose_single_row(tr_arena *arena, tr_pos pos) {
    tr_node *node = tr_node_create(arena, TR_NODE_VALUES, tr_type_make_row(arena, (tr_fields){0}), nullptr, pos);
    TR_PUSH(arena, node->values, (tr_exprs){0});
    return node;
}

tr_exprs tr_compose_columns(tr_arena *arena, const tr_node *node, int first, int count) {
    tr_exprs columns = {0};
    for (int i = 0; i < count; i++) TR_PUSH(arena, columns, tr_expr_make_column(arena, node->row, first + i));
    return columns;
}

int tr_ensure_column(tr_arena *arena, tr_node **node, const tr_expr *value) {
    if (value->kind == TR_EXPR_COLUMN) return value->column;
    tr_exprs columns = tr_compose_columns(arena, *node, 0, tr_node_get_width(*node));
    TR_PUSH(arena, columns, value);
    *node = tr_node_create_project(arena, *node, columns, nullptr);
    return columns.count - 1;
}

tr_ints tr_ensure_columns(tr_arena *arena, tr_node **node, tr_exprs values) {
    tr_exprs columns = tr_compose_columns(arena, *node, 0, tr_node_get_width(*node));
    tr_ints found = {0};
    for (int i = 0; i < values.count; i++) {
        const tr_expr *value = values.items[i];
        int column = value->kind == TR_EXPR_COLUMN ? value->column : columns.count;
        if (column == columns.count) TR_PUSH(arena, columns, value);
        if (tr_ints_find(found, column) < 0) TR_PUSH(arena, found, column);
    }
    if (columns.count > tr_node_get_width(*node)) *node = tr_node_create_project(arena, *node, columns, nullptr);
    return found;
}

tr_node *tr_compose_first_columns(tr_arena *arena, tr_node *node, int count) {
    if (count == tr_node_get_width(node)) return node;
    return tr_node_create_project(arena, node, tr_compose_columns(arena, node, 0, count), nullptr);
}

tr_node *tr_compose_filter(tr_arena *arena, tr_node *node, tr_exprs terms) {
    return terms.count ? tr_node_create_filter(arena, node, tr_expr_make_and(arena, terms)) : node;
}

bool tr_trace_to_input(const tr_node **node, int *column) {
    const tr_node *current = *node;
    if (current->inputs.count == 0) return false;
    const tr_node *input = tr_node_get_input(current, 0);
    const int width = tr_node_get_width(input);
    if (current->kind == TR_NODE_PROJECT || current->kind == TR_NODE_EXPAND) {
        const tr_expr *value =
            (current->kind == TR_NODE_PROJECT ? current->project : current->expand.items[0]).items[*column];
        if (value->kind != TR_EXPR_COLUMN) return false;
        *column = value->column;
    } else if (current->kind == TR_NODE_AGGREGATE) {
        if (*column >= current->aggregate.keys.count) return false;
        *column = current->aggregate.keys.items[*column];
    } else if (current->kind == TR_NODE_JOIN && *column >= width) {
        input = tr_node_get_input(current, 1);
        *column -= width;
    } else if (current->kind == TR_NODE_MATCH ||
               (current->kind == TR_NODE_STREAM_FUNCTION && !tr_node_applies(current, TR_TABLESAMPLE)) ||
               *column >= width) {
        return false;
    }
    *node = input;
    return true;
}

typedef enum { NOT_WINDOW_COLUMN = -1, WINDOW_START, WINDOW_END, WINDOW_TIME } window_role;

/* Which of a window function's three columns this one is an unchanged copy of. */
static window_role get_window_role(const tr_node *node, int column) {
    while (tr_trace_to_input(&node, &column)) continue;
    if (node->kind != TR_NODE_WINDOW) return NOT_WINDOW_COLUMN;
    return (window_role)(column - tr_node_get_width(tr_node_get_input(node, 0)));
}

static bool has_key_in_role(const tr_node *input, tr_ints keys, window_role role) {
    for (int i = 0; i < keys.count; i++)
        if (get_window_role(input, keys.items[i]) == role) return true;
    return false;
}

static void add_results(tr_arena *arena, tr_fields *fields, tr_aggregate_calls calls) {
    for (int i = 0; i < calls.count; i++) {
        const char *name = tr_arena_printf(arena, "$f%d", fields->count);
        TR_PUSH(arena, *fields, (tr_field){name, tr_type_with_time_attribute(arena, calls.items[i].type, TR_NOT_TIME)});
    }
}

tr_node *tr_compose_aggregate(tr_arena *arena, tr_node *input, tr_ints keys, tr_aggregate_calls calls, tr_pos pos) {
    bool by_window = has_key_in_role(input, keys, WINDOW_START) && has_key_in_role(input, keys, WINDOW_END);
    tr_fields fields = {0};
    for (int i = 0; i < keys.count; i++) {
        tr_field field = input->row->fields.items[keys.items[i]];
        if (!by_window || get_window_role(input, keys.items[i]) != WINDOW_TIME)
            field.type = tr_type_with_time_attribute(arena, field.type, TR_NOT_TIME);
        TR_PUSH(arena, fields, field);
    }
    add_results(arena, &fields, calls);
    tr_node *node = tr_node_create(arena, TR_NODE_AGGREGATE, tr_type_make_row(arena, fields), input, pos);
    node->aggregate = (tr_aggregate_spec){
        .keys = keys, .calls = calls, .window = {.time_column = -1, .start_column = -1, .end_column = -1}};
    return node;
}

/* A copy that may be pushed to. */
static tr_fields copy_fields(const tr_type *row) { return (tr_fields){row->fields.items, row->fields.count, 0}; }

tr_node *tr_compose_over(tr_arena *arena, tr_node *input, tr_over_spec spec, tr_pos pos) {
    tr_fields fields = copy_fields(input->row);
    add_results(arena, &fields, spec.calls);
    tr_node *node = tr_node_create(arena, TR_NODE_OVER, tr_type_make_row(arena, fields), input, pos);
    node->over = spec;
    return node;
}

tr_node *tr_compose_union(tr_arena *arena, tr_nodes inputs, tr_pos pos) {
    tr_fields fields = {0};
    for (int column = 0; column < tr_node_get_width(inputs.items[0]); column++) {
        tr_field field = inputs.items[0]->row->fields.items[column];
        for (int i = 1; i < inputs.count; i++) {
            const tr_type *other = tr_type_get_child(inputs.items[i]->row, column);
            if (other->nullable) field.type = tr_type_with_nullability(arena, field.type, true);
            if (other->time != field.type->time)
                field.type = tr_type_with_time_attribute(arena, field.type, TR_NOT_TIME);
        }
        TR_PUSH(arena, fields, field);
    }
    tr_node *node = tr_node_create(arena, TR_NODE_UNION, tr_type_make_row(arena, fields), nullptr, pos);
    node->inputs = inputs;
    return node;
}

const tr_type *tr_compose_window_row(tr_arena *arena, const tr_type *row, const tr_type *time) {
    const tr_type *bound = tr_type_with_nullability(arena, tr_type_from_kind(TR_TIMESTAMP), false);
    const tr_type *window_time_type =
        tr_type_with_nullability(arena, tr_type_make_sized(arena, time->kind, TR_MAX(3, time->precision)), false);
    tr_fields fields = copy_fields(row);
    TR_PUSH(arena, fields, (tr_field){"window_start", bound});
    TR_PUSH(arena, fields, (tr_field){"window_end", bound});
    TR_PUSH(arena, fields, (tr_field){"window_time", tr_type_with_time_attribute(arena, window_time_type, time->time)});
    return tr_type_make_row(arena, fields);
}

tr_status tr_compose_call(tr_arena *arena, const char *name, const tr_expr *argument, tr_pos pos,
                          tr_aggregate_calls *calls, tr_error *err) {
    tr_aggregate_call call = {.name = name, .pos = pos};
    if (argument) TR_PUSH(arena, call.args, argument);
    TR_TRY(tr_aggregate_bind(arena, &call, true, err));
    TR_PUSH(arena, *calls, call);
    return TR_OK;
}
