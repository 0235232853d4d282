/* group.c: GROUP BY, with grouping sets and the older form of windows. */
#include "sql/binder/binder.h"

enum { MAX_GROUPING_SETS = 4096, MAX_GROUPING_ARGUMENTS = 63 };

typedef TR_LIST(tr_ints) grouping_sets; /* Each a list of positions among the keys. */

typedef struct {
    tr_binder *binder;
    const tr_ast_select *select;
    tr_group_by_scope *grouping;
    tr_window_spec window;
} group_binder;

static bool is_grouping_call(const tr_ast *ast) {
    return tr_ast_is_call(ast, "GROUPING") || tr_ast_is_call(ast, "GROUPING_ID") || tr_ast_is_call(ast, "GROUP_ID");
}

bool tr_ast_needs_group(const tr_binder *binder, const tr_ast *ast) {
    return tr_ast_is_aggregate(binder, ast) || is_grouping_call(ast) || tr_ast_is_window_property(ast);
}

const tr_expr *tr_find_group_key(const tr_group_by_scope *grouping, const tr_expr *value) {
    int key = tr_find_expr(grouping->keys, value);
    return key < 0 ? nullptr : grouping->results.items[key];
}

/* The select item that a key names by its alias or position, where it can mean nothing better; else the key. */
static const tr_ast *resolve_select_item(const group_binder *groups, const tr_ast *key) {
    tr_ast_items items = groups->select->items;
    bool by_position = key->kind == TR_AST_LITERAL && tr_is_integer(key->literal->type);
    bool by_alias = key->kind == TR_AST_NAME && key->name.count == 1 &&
                    !tr_scope_has_column(groups->grouping->input, key->name.items[0].text);
    for (int i = 0; i < items.count; i++) {
        const tr_ast_item *item = &items.items[i];
        if (item->value->kind == TR_AST_STAR) by_position = false;
        if (by_alias && item->alias.text && strcmp(item->alias.text, key->name.items[0].text) == 0) return item->value;
        if (by_position && tr_get_integer(&key->literal->value, 0) == i + 1 &&
            !tr_ast_contains(groups->binder, item->value, tr_ast_needs_group) &&
            !tr_ast_contains(groups->binder, item->value, tr_ast_is_over))
            return item->value;
    }
    return key;
}

static void add_distinct(tr_arena *arena, tr_ints *set, int key) {
    if (tr_ints_find(*set, key) < 0) TR_PUSH(arena, *set, key);
}

static tr_ints union_sets(tr_arena *arena, tr_ints a, tr_ints b) {
    a.capacity = 0;
    for (int i = 0; i < b.count; i++) add_distinct(arena, &a, b.items[i]);
    return a;
}

/* Adds an expression, or a list of them in brackets. */
static tr_status add_keys(group_binder *groups, const tr_ast *ast, tr_ints *set) {
    tr_group_by_scope *grouping = groups->grouping;
    if (ast->kind == TR_AST_GROUP_LIST) {
        for (int i = 0; i < ast->items.count; i++) TR_TRY(add_keys(groups, ast->items.items[i], set));
        return TR_OK;
    }
    ast = resolve_select_item(groups, ast);
    const tr_expr *value;
    grouping->input->clause = "GROUP BY";
    TR_TRY(tr_bind_value(grouping->input, ast, &value));
    grouping->max_key_height = TR_MAX(grouping->max_key_height, ast->height);
    int key = tr_find_expr(grouping->keys, value);
    if (key < 0) {
        key = grouping->keys.count;
        TR_PUSH(groups->binder->arena, grouping->keys, value);
    }
    add_distinct(groups->binder->arena, set, key);
    return TR_OK;
}

static tr_status add_set(group_binder *groups, grouping_sets *sets, tr_ints set, tr_pos pos) {
    if (sets->count == MAX_GROUPING_SETS)
        return tr_bind_error(groups->binder, pos, "GROUP BY may make at most %d grouping sets", MAX_GROUPING_SETS);
    TR_PUSH(groups->binder->arena, *sets, set);
    return TR_OK;
}

/* Replaces `*sets` with the union of each of them with each of `factors`. */
static tr_status cross_grouping_sets(group_binder *groups, grouping_sets *sets, grouping_sets factors, tr_pos pos) {
    grouping_sets product = {0};
    for (int i = 0; i < sets->count; i++)
        for (int j = 0; j < factors.count; j++)
            TR_TRY(add_set(groups, &product, union_sets(groups->binder->arena, sets->items[i], factors.items[j]), pos));
    *sets = product;
    return TR_OK;
}

/* Appends the sets that one item of GROUP BY stands for. */
static tr_status expand_item(group_binder *groups, const tr_ast *ast, grouping_sets *sets) {
    tr_ints set = {0};
    grouping_sets expanded = {0};
    switch (ast->kind) {
    case TR_AST_GROUPING_SETS:
        for (int i = 0; i < ast->items.count; i++) TR_TRY(expand_item(groups, ast->items.items[i], &expanded));
        break;
    case TR_AST_ROLLUP:
        TR_TRY(add_set(groups, &expanded, set, ast->pos));
        for (int i = 0; i < ast->items.count; i++) {
            set.capacity = 0;
            TR_TRY(add_keys(groups, ast->items.items[i], &set));
            TR_TRY(add_set(groups, &expanded, set, ast->pos));
        }
        break;
    case TR_AST_CUBE:
        TR_TRY(add_set(groups, &expanded, set, ast->pos));
        for (int i = 0; i < ast->items.count; i++) {
            tr_ints with_and_without[2] = {{0}};
            TR_TRY(add_keys(groups, ast->items.items[i], &with_and_without[0]));
            TR_TRY(cross_grouping_sets(groups, &expanded, (grouping_sets){with_and_without, 2, 0}, ast->pos));
        }
        break;
    default: TR_TRY(add_keys(groups, ast, &set)); TR_TRY(add_set(groups, &expanded, set, ast->pos));
    }
    for (int i = 0; i < expanded.count; i++) TR_TRY(add_set(groups, sets, expanded.items[i], ast->pos));
    return TR_OK;
}

static int count_equal_sets_before(grouping_sets sets, int position) {
    tr_ints set = sets.items[position];
    int equal = 0;
    for (int i = 0; i < position; i++) {
        bool same = sets.items[i].count == set.count;
        for (int j = 0; same && j < set.count; j++) same = tr_ints_find(sets.items[i], set.items[j]) >= 0;
        equal += same;
    }
    return equal;
}

/* Multiplies `sets` by those of each of `items`. A list in parentheses stands for its items. */
static tr_status bind_items(group_binder *groups, tr_asts items, grouping_sets *sets) {
    for (int i = 0; i < items.count; i++) {
        const tr_ast *item = items.items[i];
        if (item->kind == TR_AST_GROUP_LIST) {
            TR_TRY(bind_items(groups, item->items, sets));
            continue;
        }
        if (tr_ast_is_group_window(item)) {
            if (groups->window.kind != TR_NO_WINDOW)
                return tr_bind_error(groups->binder, item->pos, "GROUP BY can have only one window");
            TR_TRY(tr_bind_group_window(groups->grouping->input, item, &groups->window));
            continue;
        }
        grouping_sets factors = {0};
        TR_TRY(expand_item(groups, item, &factors));
        TR_TRY(cross_grouping_sets(groups, sets, factors, item->pos));
    }
    return TR_OK;
}

static tr_status bind_sets(group_binder *groups, grouping_sets *out) {
    grouping_sets sets = {0};
    TR_PUSH(groups->binder->arena, sets, (tr_ints){0});
    TR_TRY(bind_items(groups, groups->select->group_by, &sets));
    for (int i = 0; i < sets.count; i++)
        if (!groups->select->group_distinct || count_equal_sets_before(sets, i) == 0)
            TR_PUSH(groups->binder->arena, *out, sets.items[i]);
    return TR_OK;
}

static const tr_expr *make_bigint(tr_arena *arena, int64_t value) {
    return tr_expr_make_integer(arena, tr_type_from_kind(TR_BIGINT), value);
}

/* What a call of GROUPING gives in each set: a bit for each argument, set where the set leaves that key out. */
static tr_status compute_grouping_values(group_binder *groups, const tr_ast *ast, grouping_sets sets, tr_exprs *out) {
    tr_binder *binder = groups->binder;
    bool counts_repeats = tr_ast_is_call(ast, "GROUP_ID");
    tr_asts args = ast->call.args;
    if (counts_repeats && args.count) return tr_bind_error(binder, ast->pos, "GROUP_ID takes no arguments");
    if (!counts_repeats && (args.count < 1 || args.count > MAX_GROUPING_ARGUMENTS))
        return tr_bind_error(binder, ast->pos, "%s takes from 1 to %d keys", ast->call.name, MAX_GROUPING_ARGUMENTS);
    tr_ints keys = {0};
    groups->grouping->input->clause = ast->call.name;
    for (int i = 0; i < args.count; i++) {
        const tr_expr *value;
        TR_TRY(tr_bind_value(groups->grouping->input, resolve_select_item(groups, args.items[i]), &value));
        TR_PUSH(binder->arena, keys, tr_find_expr(groups->grouping->keys, value));
        if (keys.items[i] < 0)
            return tr_bind_error(binder, args.items[i]->pos, "%s takes only expressions from GROUP BY", ast->call.name);
    }
    for (int set = 0; set < sets.count; set++) {
        int64_t value = counts_repeats ? count_equal_sets_before(sets, set) : 0;
        for (int i = 0; i < keys.count; i++) value = 2 * value + (tr_ints_find(sets.items[set], keys.items[i]) < 0);
        TR_PUSH(binder->arena, *out, make_bigint(binder->arena, value));
    }
    return TR_OK;
}

/* Adds a key column with this value in each set. */
static int add_expanded(tr_arena *arena, tr_node *expand, tr_fields *fields, const char *name, tr_exprs values) {
    assert(values.count > 0);
    const tr_type *type = tr_type_with_time_attribute(arena, values.items[0]->type, TR_NOT_TIME);
    for (int set = 0; set < values.count; set++) {
        TR_PUSH(arena, expand->expand.items[set], values.items[set]);
        if (values.items[set]->type->nullable) type = tr_type_with_nullability(arena, type, true);
    }
    TR_PUSH(arena, *fields, (tr_field){name, type});
    return fields->count - 1;
}

/* Gives each row once for each set. Keys that some set leaves out are copied, since aggregates may still read them. */
static tr_node *expand_rows(tr_arena *arena, tr_node *input, grouping_sets sets, tr_expr_rows grouping_columns,
                            tr_ints *keys) {
    tr_node *expand = tr_node_create(arena, TR_NODE_EXPAND, nullptr, input, input->pos);
    tr_fields fields = {input->row->fields.items, tr_node_get_width(input), 0};
    tr_exprs columns = tr_compose_columns(arena, input, 0, fields.count), numbers = {0};
    for (int set = 0; set < sets.count; set++) {
        TR_PUSH(arena, expand->expand, (tr_exprs){columns.items, columns.count, 0});
        TR_PUSH(arena, numbers, make_bigint(arena, set));
    }
    for (int key = 0; key < keys->count; key++) {
        tr_field field = fields.items[keys->items[key]];
        const tr_expr *null = tr_expr_make_null(arena, tr_type_with_time_attribute(arena, field.type, TR_NOT_TIME));
        tr_exprs values = {0};
        for (int set = 0; set < sets.count; set++)
            TR_PUSH(arena, values, tr_ints_find(sets.items[set], key) < 0 ? null : columns.items[keys->items[key]]);
        if (tr_find_expr(values, null) >= 0)
            keys->items[key] = add_expanded(arena, expand, &fields, field.name, values);
    }
    for (int i = 0; i < grouping_columns.count; i++)
        TR_PUSH(arena, *keys, add_expanded(arena, expand, &fields, "$grouping", grouping_columns.items[i]));
    TR_PUSH(arena, *keys, add_expanded(arena, expand, &fields, "$set", numbers));
    expand->row = tr_type_make_row(arena, fields);
    return expand;
}

static tr_node *make_aggregate(const group_binder *groups, grouping_sets sets, tr_expr_rows grouping_columns,
                               tr_aggregate_calls calls, tr_pos pos) {
    tr_arena *arena = groups->binder->arena;
    tr_node *rows = groups->grouping->input->rows;
    tr_ints keys = tr_ensure_columns(arena, &rows, groups->grouping->keys);
    if (sets.count > 1) rows = expand_rows(arena, rows, sets, grouping_columns, &keys);
    tr_node *node = tr_compose_aggregate(arena, rows, keys, calls, pos);
    if (groups->window.kind != TR_NO_WINDOW) {
        node->aggregate.window = groups->window;
        if (groups->window.kind == TR_SESSION) node->aggregate.window.session_keys = keys;
        node->row = tr_compose_window_row(arena, node->row, tr_type_get_child(rows->row, groups->window.time_column));
    }
    return node;
}

tr_status tr_bind_groups(tr_scope *scope, const tr_ast *select, tr_asts calls, tr_select_hints hints) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    tr_group_by_scope *grouping = TR_NEW(arena, tr_group_by_scope);
    grouping->input = tr_arena_copy(arena, scope, sizeof *scope);
    group_binder groups = {.binder = binder, .select = select->select, .grouping = grouping};
    grouping_sets sets = {0};
    TR_TRY(bind_sets(&groups, &sets));

    bool may_be_empty = grouping->keys.count == 0 && groups.window.kind == TR_NO_WINDOW;
    tr_aggregate_calls aggregates = {0};
    tr_expr_rows grouping_columns = {0};
    int *positions = TR_NEW_ARRAY(arena, int, calls.count); /* Of each call, in one of those two lists. */
    for (int i = 0; i < calls.count; i++) {
        if (is_grouping_call(calls.items[i])) {
            positions[i] = grouping_columns.count;
            TR_PUSH(arena, grouping_columns, (tr_exprs){0});
            TR_TRY(compute_grouping_values(&groups, calls.items[i], sets, &grouping_columns.items[positions[i]]));
        } else if (tr_ast_is_aggregate(scope->query_context.binder, calls.items[i])) {
            tr_aggregate_call call;
            TR_TRY(tr_bind_aggregate_call(grouping->input, calls.items[i], may_be_empty, &call));
            positions[i] = tr_find_or_add_call(arena, &aggregates, &call);
        }
    }

    tr_node *node = make_aggregate(&groups, sets, grouping_columns, aggregates, select->pos);
    node->state_ttl_ms[0] = tr_get_hinted_ttl_ms(hints, select->select->from);
    grouping->results = tr_compose_columns(arena, node, 0, grouping->keys.count);
    *scope =
        (tr_scope){.query_context = scope->query_context, .rows = node, .clause = "GROUP BY", .grouping = grouping};
    for (int i = 0; i < calls.count; i++) {
        tr_computed_call computed = {.call = calls.items[i]};
        if (tr_ast_is_window_property(computed.call))
            TR_TRY(tr_bind_window_property(grouping->input, node, computed.call, &computed.result));
        else if (!is_grouping_call(computed.call))
            computed.result = tr_expr_make_column(arena, node->row, node->aggregate.keys.count + positions[i]);
        else if (sets.count > 1)
            computed.result = tr_expr_make_column(arena, node->row, grouping->keys.count + positions[i]);
        else
            computed.result = make_bigint(arena, 0);
        TR_PUSH(arena, scope->computed, computed);
    }
    return TR_OK;
}
