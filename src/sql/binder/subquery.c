/* subquery.c: a subquery in an expression becomes a dependent join, whose added column the expression reads. */
#include "sql/binder/binder.h"
#include "sql/binder/parameter.h"

static void add_dependent_join(tr_scope *scope, tr_join_type type, tr_node *right, const tr_expr *condition,
                               tr_pos pos) {
    scope->rows = tr_node_create_join(scope->query_context.binder->arena, type, scope->rows, right, condition, pos);
    scope->rows->join.dependent = true;
}

static tr_status bind_inner_rows(const tr_scope *scope, const tr_ast *ast, tr_node **out) {
    if (scope->forbids_subqueries)
        return tr_bind_unsupported(scope->query_context.binder, ast->pos, "a subquery cannot be used in %s",
                                   scope->clause);
    tr_query_context inside = tr_make_inner_context(scope);
    return tr_bind_rows(&inside, ast->subquery.query, false, out);
}

/* Joins a query of at most one row, and gives its first column. */
static const tr_expr *join_one_row(tr_scope *scope, tr_node *right, tr_pos pos) {
    int first = tr_node_get_width(scope->rows);
    add_dependent_join(scope, TR_LEFT, right, nullptr, pos);
    return tr_expr_make_column(scope->query_context.binder->arena, scope->rows->row, first);
}

/* The aggregate of `value` over all of `rows`, for each row of the scope; NULL where there are none. */
static tr_status join_aggregate(tr_scope *scope, tr_node *rows, const char *function, const tr_expr *value, tr_pos pos,
                                const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_aggregate_calls calls = {0};
    TR_TRY(tr_compose_call(binder->arena, function, value, pos, &calls, binder->err));
    *out = join_one_row(scope, tr_compose_aggregate(binder->arena, rows, (tr_ints){0}, calls, pos), pos);
    return TR_OK;
}

/* MAX rather than COUNT, since a stream then changes the answer once, and not with every row. */
static tr_status join_existence(tr_scope *scope, tr_node *rows, tr_pos pos, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *marker;
    TR_TRY(join_aggregate(scope, rows, "MAX", tr_expr_make_boolean(binder->arena, true), pos, &marker));
    return tr_bind_operator(binder, "IS NOT NULL", TR_EXPRS_OF(marker), pos, out);
}

static bool has_at_most_one_row(const tr_node *node) {
    while (node->kind == TR_NODE_PROJECT || node->kind == TR_NODE_FILTER) node = tr_node_get_input(node, 0);
    if (node->kind == TR_NODE_SORT) return node->sort.limit == 0 || node->sort.limit == 1;
    if (node->kind == TR_NODE_VALUES) return node->values.count <= 1;
    return node->kind == TR_NODE_AGGREGATE && !node->aggregate.keys.count &&
           node->aggregate.window.kind == TR_NO_WINDOW;
}

static tr_status bind_scalar(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_node *rows;
    TR_TRY(bind_inner_rows(scope, ast, &rows));
    if (tr_node_get_width(rows) != 1)
        return tr_bind_error(binder, ast->pos, "a subquery used as a value must give one column, but this one has %d",
                             tr_node_get_width(rows));
    if (!has_at_most_one_row(rows))
        return join_aggregate(scope, rows, "SINGLE_VALUE", tr_expr_make_column(binder->arena, rows->row, 0), ast->pos,
                              out);
    *out = join_one_row(scope, rows, ast->pos);
    return TR_OK;
}

/* `value` compared with each row of a subquery. */
typedef struct {
    const tr_expr *value; /* Over the scope. */
    tr_node *rows;
    const tr_expr *candidate; /* Over `rows`: its one column, or a ROW of them all. */
    const tr_expr *predicate; /* Over `rows`, inside the dependent join. */
} comparison;

/* Each call makes a fresh tree of the subquery. */
static tr_status bind_comparison(tr_scope *scope, const tr_ast *ast, const char *operator_name, comparison *with) {
    tr_binder *binder = scope->query_context.binder;
    if (!with->value) TR_TRY(tr_bind_value(scope, ast->subquery.value, &with->value));
    TR_TRY(bind_inner_rows(scope, ast, &with->rows));
    int width = tr_node_get_width(with->rows);
    bool listed =
        tr_expr_is_call(with->value, "ROW") && !(width == 1 && tr_type_get_child(with->rows->row, 0)->kind == TR_ROW);
    int expected_width = listed ? with->value->args.count : 1;
    if (width != expected_width)
        return tr_bind_error(binder, ast->pos, "the subquery gives %d column%s, but is compared with %d value%s", width,
                             width == 1 ? "" : "s", expected_width, expected_width == 1 ? "" : "s");
    tr_exprs columns = tr_compose_columns(binder->arena, with->rows, 0, width);
    with->candidate = columns.items[0];
    if (listed) TR_TRY(tr_bind_operator(binder, "ROW", columns, ast->pos, &with->candidate));
    tr_infer_parameter(binder->bind_context.parameters, ast->subquery.value, with->candidate->type);
    const tr_expr *outer = tr_make_outer_reference(binder->arena, with->value, 1);
    return tr_bind_operator(binder, operator_name, TR_EXPRS_OF(outer, with->candidate), ast->pos, &with->predicate);
}

static bool compares_rows(const comparison *with) { return with->candidate->type->kind == TR_ROW; }

static tr_status filter_by_predicate(tr_binder *binder, const comparison *with, const char *test, tr_pos pos,
                                     tr_node **out) {
    const tr_expr *condition;
    TR_TRY(tr_bind_operator(binder, test, TR_EXPRS_OF(with->predicate), pos, &condition));
    *out = tr_node_create_filter(binder->arena, with->rows, condition);
    return TR_OK;
}

/* Whether the comparison is unknown for some row of the subquery. */
static tr_status join_any_unknown(tr_scope *scope, const tr_ast *ast, const char *operator_name, comparison *with,
                                  const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_pos pos = ast->pos;
    TR_TRY(bind_comparison(scope, ast, operator_name, with));
    if (compares_rows(with)) {
        tr_node *unknown;
        TR_TRY(filter_by_predicate(binder, with, "IS NULL", pos, &unknown));
        return join_existence(scope, unknown, pos, out);
    }
    /* This does not read the value, so it is one row for all, and not a comparison of every pair. */
    const tr_expr *candidate_null, *has_null, *has_rows, *value_null, *either;
    TR_TRY(tr_bind_operator(binder, "IS NULL", TR_EXPRS_OF(with->candidate), pos, &candidate_null));
    TR_TRY(join_aggregate(scope, with->rows, "MAX", candidate_null, pos, &has_null));
    TR_TRY(tr_bind_operator(binder, "IS NOT NULL", TR_EXPRS_OF(has_null), pos, &has_rows));
    TR_TRY(tr_bind_operator(binder, "IS NULL", TR_EXPRS_OF(with->value), pos, &value_null));
    TR_TRY(tr_bind_operator(binder, "OR", TR_EXPRS_OF(has_null, value_null), pos, &either));
    return tr_bind_operator(binder, "AND", TR_EXPRS_OF(has_rows, either), pos, out);
}

/* Whether the comparison is true for some row. A value is below some candidate if it is below the greatest. */
static tr_status join_any_true(tr_scope *scope, const char *operator_name, const comparison *with, tr_pos pos,
                               const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    const tr_type *candidate = with->candidate->type;
    bool ordering = strcmp(operator_name, "=") != 0 && strcmp(operator_name, "<>") != 0;
    bool same_order = !tr_is_nested(candidate) && tr_is_string(candidate) == tr_is_string(with->value->type);
    if (!ordering || !same_order)
        return join_existence(scope, tr_node_create_filter(binder->arena, with->rows, with->predicate), pos, out);
    const tr_expr *extreme;
    TR_TRY(join_aggregate(scope, with->rows, operator_name[0] == '<' ? "MAX" : "MIN", with->candidate, pos, &extreme));
    return tr_bind_operator(binder, operator_name, TR_EXPRS_OF(with->value, extreme), pos, out);
}

static tr_status bind_any(tr_scope *scope, const tr_ast *ast, const char *operator_name, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    comparison with = {0};
    const tr_expr *some_true, *some_unknown;
    TR_TRY(bind_comparison(scope, ast, operator_name, &with));
    TR_TRY(join_any_true(scope, operator_name, &with, ast->pos, &some_true));
    if (!with.predicate->type->nullable)
        return tr_bind_operator(binder, "IS TRUE", TR_EXPRS_OF(some_true), ast->pos, out);
    TR_TRY(join_any_unknown(scope, ast, operator_name, &with, &some_unknown));
    return tr_bind_operator(binder, "CASE",
                            TR_EXPRS_OF(some_true, tr_expr_make_boolean(arena, true), some_unknown,
                                        tr_expr_make_null(arena, tr_type_from_kind(TR_BOOLEAN)),
                                        tr_expr_make_boolean(arena, false)),
                            ast->pos, out);
}

static const char *negate_comparison(const char *comparison_name) {
    static const char *const pairs[] = {"=", "<>", "<", ">=", ">", "<="};
    size_t index = 0;
    while (strcmp(pairs[index], comparison_name) != 0) index++;
    return pairs[index ^ 1];
}

tr_status tr_bind_subquery(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    if ((*out = tr_find_computed(scope, ast))) return TR_OK;
    tr_binder *binder = scope->query_context.binder;
    tr_node *rows;
    const tr_expr *some_fail;
    switch (ast->subquery.kind) {
    case TR_SUBQUERY_SCALAR: return bind_scalar(scope, ast, out);
    case TR_SUBQUERY_EXISTS:
        TR_TRY(bind_inner_rows(scope, ast, &rows));
        return join_existence(scope, rows, ast->pos, out);
    case TR_SUBQUERY_IN: return bind_any(scope, ast, "=", out);
    case TR_SUBQUERY_ANY: return bind_any(scope, ast, ast->subquery.comparison, out);
    case TR_SUBQUERY_ALL:
        TR_TRY(bind_any(scope, ast, negate_comparison(ast->subquery.comparison), &some_fail));
        return tr_bind_operator(binder, "NOT", TR_EXPRS_OF(some_fail), ast->pos, out);
    default:
        return tr_bind_hint(binder,
                            tr_bind_unsupported(binder, ast->pos, "an ARRAY or MULTISET of a query is not supported"),
                            "write (SELECT ARRAY_AGG(x) FROM ...) or (SELECT COLLECT(x) FROM ...)");
    }
}

/* Whether a filter anywhere in the tree reads an enclosing query. */
static bool filters_on_outer_row(const tr_node *node) {
    if (node->kind == TR_NODE_FILTER && tr_expr_has_kind(node->filter, TR_EXPR_OUTER)) return true;
    for (int i = 0; i < node->inputs.count; i++)
        if (filters_on_outer_row(tr_node_get_input(node, i))) return true;
    return false;
}

/* A row fails NOT IN if a comparison is true or unknown. One anti join could say that, but it would have no key
 * unless the subquery brings its own; so otherwise a second join, to at most two rows, deals with the NULLs. */
static tr_status filter_not_in(tr_scope *scope, const tr_ast *ast) {
    tr_binder *binder = scope->query_context.binder;
    tr_arena *arena = binder->arena;
    tr_pos pos = ast->pos;
    comparison with = {0};
    tr_node *rows;
    TR_TRY(bind_comparison(scope, ast, "=", &with));
    bool may_be_unknown = with.predicate->type->nullable;
    if (may_be_unknown && (compares_rows(&with) || filters_on_outer_row(with.rows))) {
        TR_TRY(filter_by_predicate(binder, &with, "IS NOT FALSE", pos, &rows));
        add_dependent_join(scope, TR_ANTI, rows, nullptr, pos);
        return TR_OK;
    }
    add_dependent_join(scope, TR_ANTI, tr_node_create_filter(arena, with.rows, with.predicate), nullptr, pos);
    if (!may_be_unknown) return TR_OK;

    const tr_expr *candidate_null, *value_null, *either;
    TR_TRY(bind_comparison(scope, ast, "=", &with));
    TR_TRY(tr_bind_operator(binder, "IS NULL", TR_EXPRS_OF(with.candidate), pos, &candidate_null));
    tr_ints key = tr_ensure_columns(arena, &with.rows, TR_EXPRS_OF(candidate_null));
    rows = tr_compose_aggregate(arena, with.rows, key, (tr_aggregate_calls){0}, pos);
    TR_TRY(tr_bind_operator(binder, "IS NULL", TR_EXPRS_OF(tr_make_outer_reference(arena, with.value, 1)), pos,
                            &value_null));
    TR_TRY(tr_bind_operator(binder, "OR", TR_EXPRS_OF(tr_expr_make_column(arena, rows->row, 0), value_null), pos,
                            &either));
    add_dependent_join(scope, TR_ANTI, tr_node_create_filter(arena, rows, either), nullptr, pos);
    return TR_OK;
}

static tr_status filter_by_subquery(tr_scope *scope, const tr_ast *term) {
    tr_arena *arena = scope->query_context.binder->arena;
    const tr_ast *test = term;
    bool negated = false;
    for (; tr_ast_is_call(test, "NOT"); negated = !negated) test = test->call.args.items[0];
    if (test->kind == TR_AST_SUBQUERY && test->subquery.kind == TR_SUBQUERY_EXISTS) {
        tr_node *rows;
        TR_TRY(bind_inner_rows(scope, test, &rows));
        add_dependent_join(scope, negated ? TR_ANTI : TR_SEMI, rows, nullptr, test->pos);
        return TR_OK;
    }
    if (test->kind == TR_AST_SUBQUERY && test->subquery.kind == TR_SUBQUERY_IN) {
        if (negated) return filter_not_in(scope, test);
        comparison with = {0};
        TR_TRY(bind_comparison(scope, test, "=", &with));
        add_dependent_join(scope, TR_SEMI, tr_node_create_filter(arena, with.rows, with.predicate), nullptr, test->pos);
        return TR_OK;
    }
    const tr_expr *condition;
    TR_TRY(tr_bind_condition(scope, term, &condition));
    scope->rows = tr_node_create_filter(arena, scope->rows, condition);
    return TR_OK;
}

static void split_conjuncts(tr_arena *arena, const tr_ast *condition, tr_asts *terms) {
    if (!tr_ast_is_call(condition, "AND")) {
        TR_PUSH(arena, *terms, condition);
        return;
    }
    for (int i = 0; i < condition->call.args.count; i++) split_conjuncts(arena, condition->call.args.items[i], terms);
}

tr_status tr_bind_filter(tr_scope *scope, const tr_ast *condition, const char *clause) {
    if (!condition) return TR_OK;
    tr_binder *binder = scope->query_context.binder;
    scope->clause = clause;
    tr_asts terms = {0}, with_subqueries = {0};
    /* A whole condition may be a group's key, so it is taken apart only where that gains something. */
    if (tr_ast_contains(binder, condition, tr_ast_is_subquery))
        split_conjuncts(binder->arena, condition, &terms);
    else
        TR_PUSH(binder->arena, terms, condition);
    tr_exprs plain = {0};
    for (int i = 0; i < terms.count; i++) {
        const tr_expr *term;
        if (tr_ast_contains(binder, terms.items[i], tr_ast_is_subquery)) {
            TR_PUSH(binder->arena, with_subqueries, terms.items[i]);
            continue;
        }
        TR_TRY(tr_bind_condition(scope, terms.items[i], &term));
        TR_PUSH(binder->arena, plain, term);
    }
    scope->rows = tr_compose_filter(binder->arena, scope->rows, plain);
    for (int i = 0; i < with_subqueries.count; i++) TR_TRY(filter_by_subquery(scope, with_subqueries.items[i]));
    return TR_OK;
}
