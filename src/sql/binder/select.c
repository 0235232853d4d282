/* select.c: the clauses of one SELECT, in the order in which they act, and the ORDER BY and LIMIT over it. */
#include "expr/ordering.h"
#include "sql/binder/binder.h"

enum { MAX_COLUMNS = 10000 };

typedef struct {
    tr_exprs values;
    tr_names names;
} select_list;

/* The calls that pass `test` in the clauses that come after grouping. */
static tr_asts collect_calls(tr_binder *binder, const tr_ast_select *select, tr_ast_sort_keys order,
                             tr_ast_predicate *test) {
    tr_asts found = {0};
    for (int i = 0; i < select->items.count; i++) tr_ast_collect(binder, select->items.items[i].value, test, &found);
    tr_ast_collect(binder, select->having, test, &found);
    for (int i = 0; i < select->windows.count; i++)
        tr_ast_collect_in_window(binder, &select->windows.items[i], test, &found);
    tr_ast_collect(binder, select->qualify, test, &found);
    for (int i = 0; i < order.count; i++) tr_ast_collect(binder, order.items[i].value, test, &found);
    return found;
}

static const char *get_item_name(tr_arena *arena, const tr_ast_item *item, int position) {
    const tr_ast *value = item->value;
    if (item->alias.text) return item->alias.text;
    if (value->kind == TR_AST_NAME) return value->name.items[value->name.count - 1].text;
    /* CURRENT_DATE and its kin, without brackets, are named as columns are. */
    if (value->kind == TR_AST_CALL && !value->call.args.count &&
        tr_bytes_equal_fold(tr_pos_get_text(value->pos), value->call.name))
        return value->call.original_name;
    return tr_arena_printf(arena, "EXPR$%d", position);
}

/* A second `id` becomes id0, a third id1. */
static void make_unique(tr_arena *arena, tr_names names, int from) {
    int *next_suffix = TR_NEW_ARRAY(arena, int, names.count);
    for (int i = from; i < names.count; i++) {
        tr_names earlier = {names.items, i, 0};
        const char *name = names.items[i];
        int first = tr_names_find(earlier, name);
        if (first < 0) continue;
        do names.items[i] = tr_arena_printf(arena, "%s%d", name, next_suffix[first]++);
        while (tr_names_find(earlier, names.items[i]) >= 0);
    }
}

static tr_status bind_select_list(tr_scope *scope, tr_ast_items items, select_list *list) {
    tr_binder *binder = scope->query_context.binder;
    scope->clause = "SELECT";
    for (int i = 0; i < items.count; i++) {
        const tr_ast_item *item = &items.items[i];
        if (item->value->kind == TR_AST_STAR) {
            int before = list->names.count;
            TR_TRY(tr_bind_star(scope, item->value, &list->values, &list->names));
            /* Flink renames a star's columns first, which decides the suffixes where there are other repeats too. */
            make_unique(binder->arena, list->names, before);
        } else {
            const tr_expr *value;
            TR_TRY(tr_bind_value(scope, item->value, &value));
            TR_PUSH(binder->arena, list->names, get_item_name(binder->arena, item, list->values.count));
            TR_PUSH(binder->arena, list->values, value);
        }
        if (list->values.count > MAX_COLUMNS)
            return tr_bind_error(binder, item->value->pos, "a SELECT may return at most %d columns", MAX_COLUMNS);
    }
    make_unique(binder->arena, list->names, 0);
    return TR_OK;
}

tr_sort_column tr_make_sort_column(const tr_ast_sort_key *key, int column) {
    /* NULL is the least value. */
    bool nulls_first = key->nulls == TR_NULLS_DEFAULT ? !key->descending : key->nulls == TR_NULLS_FIRST;
    return (tr_sort_column){column, key->descending, nulls_first};
}

/* A sort key is a position in the select list, a name from it, or else an expression over the SELECT's rows. */
static tr_status bind_sort_value(tr_scope *scope, const select_list *list, const tr_ast *key, const tr_expr **out) {
    int position = -1;
    if (key->kind == TR_AST_LITERAL && tr_is_integer(key->literal->type)) {
        tr_int128 number = tr_get_integer(&key->literal->value, 0);
        if (number < 1 || number > list->values.count)
            return tr_bind_error(scope->query_context.binder, key->pos,
                                 "ORDER BY %lld is out of range: the columns are 1 to %d", (long long)number,
                                 list->values.count);
        position = (int)number - 1;
    } else if (key->kind == TR_AST_NAME && key->name.count == 1) {
        position = tr_names_find(list->names, key->name.items[0].text);
    }
    if (position < 0) return tr_bind_value(scope, key, out);
    *out = list->values.items[position];
    return TR_OK;
}

/* `value` over the result of the select list, or NULL if it reads something else. */
static const tr_expr *rebase_on_result(tr_arena *arena, const select_list *list, const tr_node *result,
                                       const tr_expr *value) {
    for (int i = 0; i < list->values.count; i++)
        if (list->values.items[i] == value || tr_expr_equal(list->values.items[i], value))
            return tr_expr_make_column(arena, result->row, i);
    if (value->kind == TR_EXPR_COLUMN) return nullptr;
    tr_exprs args = {0};
    for (int i = 0; i < value->args.count; i++) {
        TR_PUSH(arena, args, rebase_on_result(arena, list, result, value->args.items[i]));
        if (!args.items[i]) return nullptr;
    }
    return args.count ? tr_expr_replace_args(arena, value, args) : value;
}

/* The select list's columns, then whatever else the sort keys need. */
static tr_status project_for_sort(tr_scope *scope, const tr_ast *select, select_list list, tr_ast_sort_keys keys,
                                  tr_select_hints hints, tr_sort_order *order, tr_node **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    tr_exprs values = {0};
    scope->clause = "ORDER BY";
    scope->aliases_first = true;
    for (int i = 0; i < keys.count; i++) {
        const tr_expr *value;
        TR_TRY(bind_sort_value(scope, &list, keys.items[i].value, &value));
        TR_PUSH(arena, values, value);
    }
    bool distinct = select->select->distinct;
    for (int i = 0; i < keys.count && !distinct; i++) {
        if (tr_find_expr(list.values, values.items[i]) >= 0) continue;
        TR_PUSH(arena, list.names, tr_arena_printf(arena, "$f%d", list.values.count));
        TR_PUSH(arena, list.values, values.items[i]);
    }
    *out = tr_node_create_project(arena, scope->rows, list.values, list.names.items);
    (*out)->pos = select->pos;
    if (distinct) {
        *out = tr_compose_aggregate(arena, *out, tr_ints_make_range(arena, 0, list.values.count),
                                    (tr_aggregate_calls){0}, select->pos);
        (*out)->state_ttl_ms[0] = tr_get_hinted_ttl_ms(hints, select->select->from);
    }
    for (int i = 0; i < keys.count; i++) {
        const tr_expr *value = rebase_on_result(arena, &list, *out, values.items[i]);
        if (!value)
            return tr_bind_hint(binder,
                                tr_bind_error(binder, keys.items[i].value->pos,
                                              "with SELECT DISTINCT, ORDER BY can use only what is selected"),
                                "add it to the select list, or use GROUP BY and sort by an aggregate of it");
        TR_TRY(tr_check_sortable(arena, value->type, keys.items[i].value->pos, binder->err));
        TR_PUSH(arena, *order, tr_make_sort_column(&keys.items[i], tr_ensure_column(arena, out, value)));
    }
    return TR_OK;
}

static tr_status bind_select_input(const tr_query_context *query_context, const tr_ast *ast, tr_ast_sort_keys order,
                                   tr_select_hints hints, tr_scope *scope) {
    tr_binder *binder = query_context->binder;
    const tr_ast_select *select = ast->select;
    if (select->from)
        TR_TRY(tr_bind_from(query_context, select->from, hints, scope));
    else
        *scope = tr_make_scope(query_context, tr_compose_single_row(binder->arena, ast->pos), nullptr);
    TR_TRY(tr_bind_filter(scope, select->where, "WHERE"));

    tr_asts group_calls = collect_calls(binder, select, order, tr_ast_needs_group);
    if (select->grouped || select->having || group_calls.count) TR_TRY(tr_bind_groups(scope, ast, group_calls, hints));
    scope->aliases = select->items;
    TR_TRY(tr_bind_filter(scope, select->having, "HAVING"));
    TR_TRY(tr_bind_over_calls(scope, select, collect_calls(binder, select, order, tr_ast_is_over)));
    TR_TRY(tr_bind_filter(scope, select->qualify, "QUALIFY"));
    scope->aliases = (tr_ast_items){0};
    return TR_OK;
}

tr_status tr_bind_select(const tr_query_context *query_context, const tr_ast *select, const tr_ast *order,
                         bool keeps_order, tr_node **out) {
    tr_arena *arena = query_context->binder->arena;
    tr_ast_sort_keys keys = order ? order->order.keys : (tr_ast_sort_keys){0};
    tr_scope scope;
    select_list list = {0};
    tr_sort_spec sort = {.offset = order ? order->order.offset : 0, .limit = order ? order->order.limit : -1};
    const tr_context *context = query_context->binder->bind_context.context;
    if (keeps_order && keys.count && sort.limit < 0 && context->batch_mode) {
        int64_t limit = 0;
        TR_TRY(tr_options_get_int(&context->settings, "table.exec.sort.default-limit", -1, INT32_MAX, &limit,
                                  query_context->binder->err));
        if (limit > 0) sort.limit = limit;
    }
    tr_select_hints hints = {0};
    TR_TRY(tr_bind_select_hints(query_context->binder, select->select->hints, &hints));
    TR_TRY(bind_select_input(query_context, select, keys, hints, &scope));
    TR_TRY(bind_select_list(&scope, select->select->items, &list));
    scope.aliases = select->select->items;
    TR_TRY(project_for_sort(&scope, select, list, keys, hints, &sort.order, out));
    if (sort.offset > 0 || sort.limit >= 0 || (keys.count && (keeps_order || order->order.has_offset))) {
        *out =
            tr_node_create(arena, TR_NODE_SORT, (*out)->row, *out, keys.count ? keys.items[0].value->pos : select->pos);
        (*out)->sort = sort;
    }
    *out = tr_compose_first_columns(arena, *out, list.values.count);
    return tr_check_hints_used(query_context->binder, hints);
}
