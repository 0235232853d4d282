#include "base/suggest.h"
#include "catalog/routine.h"
#include "expr/evaluator.h"
#include "plan/enum_names.h"
#include "sql/binder/binder.h"
#include "sql/binder/parameter.h"

int tr_find_expr(tr_exprs list, const tr_expr *value) {
    for (int i = 0; i < list.count; i++)
        if (tr_expr_equal(list.items[i], value)) return i;
    return -1;
}

static bool is_row(const tr_expr *value) { return tr_expr_is_call(value, "ROW"); }

static tr_status join_terms(tr_binder *binder, const char *connective, tr_exprs terms, tr_pos pos,
                            const tr_expr **out) {
    if (terms.count > 1) return tr_expr_make_call(binder->arena, connective, terms, pos, out, binder->err);
    assert(terms.count == 1);
    *out = terms.items[0];
    return TR_OK;
}

/* (a, b) < (c, d) is a < c OR a = c AND b < d. */
static tr_status compare_rows_lexicographically(tr_binder *binder, const char *name, tr_exprs left, tr_exprs right,
                                                tr_pos pos, const tr_expr **out) {
    const char *strict = name[0] == '<' ? "<" : ">";
    tr_exprs disjuncts = {0}, equal_so_far = {0};
    for (int i = 0; i < left.count; i++) {
        const tr_expr *comparison, *equal;
        tr_exprs pair = TR_EXPRS_OF(left.items[i], right.items[i]);
        TR_TRY(tr_bind_operator(binder, i + 1 < left.count ? strict : name, pair, pos, &comparison));
        TR_TRY(tr_bind_operator(binder, "=", pair, pos, &equal));
        tr_exprs terms = {equal_so_far.items, equal_so_far.count, 0};
        TR_PUSH(binder->arena, terms, comparison);
        TR_PUSH(binder->arena, disjuncts, tr_expr_make_and(binder->arena, terms));
        TR_PUSH(binder->arena, equal_so_far, equal);
    }
    return join_terms(binder, "OR", disjuncts, pos, out);
}

static tr_status compare_rows(tr_binder *binder, const char *name, tr_exprs left, tr_exprs right, tr_pos pos,
                              const tr_expr **out) {
    if (left.count != right.count || left.count == 0)
        return tr_bind_error(binder, pos, "cannot compare a row of %d values with a row of %d", left.count,
                             right.count);
    bool all = strcmp(name, "=") == 0 || strcmp(name, "IS NOT DISTINCT FROM") == 0;
    bool any = strcmp(name, "<>") == 0 || strcmp(name, "IS DISTINCT FROM") == 0;
    if (!all && !any) return compare_rows_lexicographically(binder, name, left, right, pos, out);
    tr_exprs terms = {0};
    for (int i = 0; i < left.count; i++) {
        const tr_expr *term;
        TR_TRY(tr_bind_operator(binder, name, TR_EXPRS_OF(left.items[i], right.items[i]), pos, &term));
        TR_PUSH(binder->arena, terms, term);
    }
    return join_terms(binder, all ? "AND" : "OR", terms, pos, out);
}

static tr_status bind_row_in_list(tr_binder *binder, tr_exprs args, tr_pos pos, const tr_expr **out) {
    tr_exprs terms = {0};
    for (int i = 1; i < args.count; i++) {
        const tr_expr *term;
        TR_TRY(tr_bind_operator(binder, "=", TR_EXPRS_OF(args.items[0], args.items[i]), pos, &term));
        TR_PUSH(binder->arena, terms, term);
    }
    return join_terms(binder, "OR", terms, pos, out);
}

static bool is_comparison(const char *name) {
    static const char *const names[] = {"=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"};
    for (size_t i = 0; i < TR_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0) return true;
    return false;
}

tr_status tr_bind_operator(tr_binder *binder, const char *name, tr_exprs args, tr_pos pos, const tr_expr **out) {
    if (args.count >= 2 && is_row(args.items[0])) {
        if (strcmp(name, "IN") == 0) return bind_row_in_list(binder, args, pos, out);
        if (is_comparison(name) && is_row(args.items[1]))
            return compare_rows(binder, name, args.items[0]->args, args.items[1]->args, pos, out);
    }
    tr_exprs copied_args = {0};
    for (int i = 0; i < args.count; i++) TR_PUSH(binder->arena, copied_args, args.items[i]);
    return tr_expr_make_call(binder->arena, name, copied_args, pos, out, binder->err);
}

static tr_status reject_named_arguments(tr_binder *binder, const tr_ast *ast) {
    if (!ast->call.argument_names.count || tr_binder_find_user_function(binder, ast->call.original_name)) return TR_OK;
    for (int i = 0; i < ast->call.argument_names.count; i++) {
        tr_identifier name = ast->call.argument_names.items[i];
        if (name.text)
            return tr_bind_hint(binder,
                                tr_bind_error(binder, name.pos, "%s does not take named arguments", ast->call.name),
                                "remove '%s =>' and pass the arguments in order", name.text);
    }
    return TR_OK;
}

static tr_status check_aggregate_form(tr_scope *scope, const tr_ast *ast) {
    tr_binder *binder = scope->query_context.binder;
    const tr_ast_call *call = &ast->call;
    if (call->star && strcmp(call->name, "COUNT") != 0)
        return tr_bind_error(binder, ast->pos, "%s needs a value to aggregate: only COUNT takes *", call->name);
    if (call->star && call->distinct)
        return tr_bind_error(binder, ast->pos, "COUNT(DISTINCT ...) needs columns, not *");
    if (call->within_group.count)
        return tr_bind_hint(
            binder, tr_bind_unsupported(binder, ast->pos, "ORDER BY within %s is not supported", call->name),
            "use %s(...) OVER (ORDER BY ...), or sort the result of ARRAY_AGG with ARRAY_SORT", call->name);
    if ((call->running || call->final) && !scope->pattern)
        return tr_bind_error(binder, ast->pos, "RUNNING and FINAL belong in MATCH_RECOGNIZE");
    return reject_named_arguments(binder, ast);
}

static bool reads_only_outer_columns(tr_exprs args) {
    bool outer = false;
    for (int i = 0; i < args.count; i++) {
        if (tr_expr_has_kind(args.items[i], TR_EXPR_COLUMN)) return false;
        outer |= tr_expr_has_kind(args.items[i], TR_EXPR_OUTER);
    }
    return outer;
}

tr_status tr_bind_aggregate_call(tr_scope *scope, const tr_ast *ast, bool may_be_empty, tr_aggregate_call *out) {
    tr_binder *binder = scope->query_context.binder;
    const tr_ast_call *call = &ast->call;
    TR_TRY(check_aggregate_form(scope, ast));
    *out = (tr_aggregate_call){.name = call->name,
                               .distinct = call->distinct,
                               .ignore_nulls = call->ignore_nulls,
                               .respect_nulls = call->respect_nulls,
                               .pos = ast->pos};
    const tr_user_function *user_function = tr_binder_find_user_function(binder, call->original_name);
    const tr_catalog_aggregate *defined =
        user_function ? nullptr : tr_transaction_find_aggregate(binder->bind_context.catalog, call->name);
    if (defined) TR_TRY(tr_bind_sql_aggregate(&binder->bind_context, defined, &out->function, binder->err));
    scope->clause = tr_arena_printf(binder->arena, "an argument of %s", call->name);
    TR_TRY(user_function ? tr_bind_user_arguments(scope, ast, !may_be_empty, &user_function, &out->args)
                         : tr_bind_values(scope, call->args, &out->args));
    if (user_function) out->function = &user_function->aggregate;
    if (call->filter) {
        scope->clause = "FILTER";
        TR_TRY(tr_bind_condition(scope, call->filter, &out->filter));
    }
    /* By SQL's rules such a call aggregates the enclosing query's rows, not this one's. */
    if (!call->over && reads_only_outer_columns(out->args))
        return tr_bind_hint(binder,
                            tr_bind_unsupported(binder, ast->pos,
                                                "%s of an enclosing query's columns is not supported here", call->name),
                            "compute it in the enclosing query, in a subquery in FROM, and use its name here");
    tr_status status = tr_aggregate_bind(binder->arena, out, may_be_empty || call->filter, binder->err);
    if (status == TR_OK)
        status = tr_aggregate_check_settings(binder->arena, out, binder->bind_context.context, binder->err);
    if (status != TR_OK) tr_error_locate(binder->err, ast->pos);
    return status;
}

bool tr_aggregate_calls_equal(const tr_aggregate_call *a, const tr_aggregate_call *b) {
    if (strcmp(a->name, b->name) != 0 || a->distinct != b->distinct || a->ignore_nulls != b->ignore_nulls ||
        a->respect_nulls != b->respect_nulls || a->args.count != b->args.count || !a->filter != !b->filter)
        return false;
    for (int i = 0; i < a->args.count; i++)
        if (!tr_expr_equal(a->args.items[i], b->args.items[i])) return false;
    return !a->filter || tr_expr_equal(a->filter, b->filter);
}

int tr_find_or_add_call(tr_arena *arena, tr_aggregate_calls *calls, const tr_aggregate_call *call) {
    for (int i = 0; i < calls->count; i++)
        if (tr_aggregate_calls_equal(&calls->items[i], call)) return i;
    TR_PUSH(arena, *calls, *call);
    return calls->count - 1;
}

/* A call that some node must compute, in a clause for which none has. */
static tr_status reject_misplaced(const tr_scope *scope, const tr_ast *ast) {
    tr_binder *binder = scope->query_context.binder;
    const char *name = ast->call.name;
    bool filters = strcmp(scope->clause, "WHERE") == 0;
    tr_status status = tr_bind_error(binder, ast->pos, "%s%s cannot be used in %s", name,
                                     ast->call.over ? " with OVER" : "", scope->clause);
    if (filters) return tr_bind_hint(binder, status, "filter on it with %s", ast->call.over ? "QUALIFY" : "HAVING");
    return tr_bind_hint(binder, status, "compute it in a subquery, and use its name here");
}

static const char *find_aggregate_modifier(const tr_ast_call *call) {
    if (call->star) return "*";
    if (call->distinct) return "DISTINCT";
    if (call->filter) return "FILTER";
    if (call->ignore_nulls || call->respect_nulls) return "IGNORE NULLS or RESPECT NULLS";
    if (call->running || call->final) return "RUNNING or FINAL";
    return call->within_group.count ? "ORDER BY" : nullptr;
}

static const char *get_session_value(const tr_scope *scope, const char *function) {
    tr_namespace current = scope->query_context.binder->bind_context.catalog->current;
    if (strcmp(function, "CURRENT_DATABASE") == 0) return current.database;
    return strcmp(function, "CURRENT_CATALOG") == 0 ? current.catalog : nullptr;
}

static tr_status reject_unknown_function(tr_binder *binder, const tr_ast *ast) {
    const tr_catalog_transaction *catalog = binder->bind_context.catalog;
    TR_TRY(tr_check_function_not_failed(catalog, ast->call.name, ast->pos, binder->err));
    tr_catalog_keys sql_aggregates;
    TR_TRY(tr_transaction_list_keys(catalog, TR_AGGREGATE_ENTRY, (tr_namespace){}, &sql_aggregates, binder->err));
    tr_names user_function = tr_list_user_function_names(binder->bind_context.context->extensions, binder->arena);
    TR_TRY(tr_list_routine_names(catalog, TR_FUNCTION_ENTRY, catalog->current, &user_function, binder->err));
    tr_status status = tr_bind_error(binder, ast->pos, "unknown function '%s'", ast->call.original_name);
    tr_suggestion suggestion = {.input = ast->call.name};
    tr_names scalars = tr_list_function_names(binder->arena), aggregates = tr_list_aggregate_names(binder->arena);
    for (int i = 0; i < scalars.count; i++) tr_suggestion_add_candidate(&suggestion, scalars.items[i]);
    for (int i = 0; i < aggregates.count; i++) tr_suggestion_add_candidate(&suggestion, aggregates.items[i]);
    for (int i = 0; i < sql_aggregates.count; i++)
        tr_suggestion_add_candidate(&suggestion, sql_aggregates.items[i].name);
    for (int i = 0; i < user_function.count; i++) tr_suggestion_add_candidate(&suggestion, user_function.items[i]);
    if (!tr_suggestion_set_hint(&suggestion, binder->err))
        tr_error_set_hint(binder->err, "SHOW FUNCTIONS lists those there are");
    return status;
}

static tr_status check_scalar_call(const tr_scope *scope, const tr_ast *ast) {
    tr_binder *binder = scope->query_context.binder;
    const tr_ast_call *call = &ast->call;
    if (call->over || tr_ast_needs_group(binder, ast)) return reject_misplaced(scope, ast);
    const tr_user_function *user_function = tr_binder_find_user_function(binder, call->original_name);
    if (user_function && user_function->kind == TR_USER_TABLE)
        return tr_bind_hint(
            binder,
            tr_bind_error(binder, ast->pos, "'%s' is a table function, so it belongs in FROM", user_function->name),
            "join it with LATERAL TABLE(%s(...))", user_function->name);
    if (!user_function && tr_aggregate_exists(call->name))
        return tr_bind_hint(binder, tr_bind_error(binder, ast->pos, "%s needs an OVER clause", call->name),
                            "write %s(...) OVER (PARTITION BY ... ORDER BY ...)", call->name);
    if (tr_ast_is_group_window(ast))
        return tr_bind_hint(binder, tr_bind_error(binder, ast->pos, "%s belongs in FROM or GROUP BY", call->name),
                            "for the bounds of a window in GROUP BY, use %s_START and %s_END", call->name, call->name);
    if (!user_function && !get_session_value(scope, call->name) && !tr_function_exists(call->name))
        return reject_unknown_function(binder, ast);
    const char *modifier = find_aggregate_modifier(call);
    if (modifier)
        return tr_bind_error(binder, ast->pos, "%s is not an aggregate function, so it takes no %s", call->name,
                             modifier);
    return reject_named_arguments(binder, ast);
}

const tr_expr *tr_find_computed(const tr_scope *scope, const tr_ast *ast) {
    for (int i = 0; i < scope->computed.count; i++)
        if (scope->computed.items[i].call == ast) return scope->computed.items[i].result;
    return nullptr;
}

static tr_status bind_call(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    if ((*out = tr_find_computed(scope, ast))) return TR_OK;
    TR_TRY(check_scalar_call(scope, ast));
    const char *session_value = get_session_value(scope, ast->call.name);
    if (session_value) {
        if (ast->call.args.count) return tr_bind_error(binder, ast->pos, "%s takes no arguments", ast->call.name);
        return tr_expr_make_cast(binder->arena, tr_expr_make_string(binder->arena, tr_bytes_from_string(session_value)),
                                 tr_type_from_kind(TR_VARCHAR), TR_CAST_EXPLICIT, ast->pos, out, binder->err);
    }
    const tr_user_function *user_function = tr_binder_find_user_function(binder, ast->call.original_name);
    if (user_function) return tr_bind_user_call(scope, ast, user_function, out);
    tr_exprs args = {0};
    TR_TRY(tr_bind_values(scope, ast->call.args, &args));
    const char *name = ast->call.name;
    if (binder->bind_context.parses_json_to_text)
        name = tr_get_current_function_name(name, tr_type_from_kind(TR_VARCHAR));
    tr_parameter_types *parameters = binder->bind_context.parameters;
    if (parameters) tr_infer_arguments(binder->arena, parameters, ast, args);
    return tr_bind_operator(binder, name, args, ast->pos, out);
}

static bool needs_plan_node(const tr_binder *binder, const tr_ast *ast) {
    return tr_ast_needs_group(binder, ast) || tr_ast_is_over(binder, ast) || tr_ast_is_subquery(binder, ast);
}

/* The key's column, if `ast` repeats an expression of the GROUP BY. Its mistakes are found when its parts are bound. */
static const tr_expr *match_group_key(const tr_scope *scope, const tr_ast *ast) {
    const tr_group_by_scope *grouping = scope->grouping;
    if (!grouping || ast->kind == TR_AST_NAME || ast->kind == TR_AST_LITERAL ||
        ast->height > grouping->max_key_height || tr_ast_contains(scope->query_context.binder, ast, needs_plan_node))
        return nullptr;
    const tr_expr *value;
    return tr_bind_value(grouping->input, ast, &value) == TR_OK ? tr_find_group_key(grouping, value) : nullptr;
}

static tr_cast_mode get_cast_mode(const tr_binder *binder, const tr_ast *cast) {
    if (cast->cast.is_try) return TR_CAST_TRY;
    const tr_options *settings = &binder->bind_context.context->settings;
    const char *legacy = tr_options_get_string(settings, "table.exec.legacy-cast-behaviour", "DISABLED");
    return tr_bytes_equal_fold(tr_bytes_from_string(legacy), "ENABLED") ? TR_CAST_LEGACY : TR_CAST_EXPLICIT;
}

static tr_status bind_by_kind(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    const tr_expr *part;
    *out = match_group_key(scope, ast);
    if (scope->pattern) TR_TRY(tr_bind_in_pattern(scope, ast, out));
    if (!*out) *out = tr_bind_parameter(binder->arena, binder->bind_context.parameters, ast);
    if (*out) return TR_OK;
    switch (ast->kind) {
    case TR_AST_LITERAL: *out = ast->literal; return TR_OK;
    case TR_AST_NAME: return tr_bind_name(scope, ast, out);
    case TR_AST_CALL: return bind_call(scope, ast, out);
    case TR_AST_SUBQUERY: return tr_bind_subquery(scope, ast, out);
    case TR_AST_CAST:
        tr_infer_parameter(binder->bind_context.parameters, ast->cast.value, ast->cast.type);
        TR_TRY(tr_bind_value(scope, ast->cast.value, &part));
        return tr_expr_make_cast(binder->arena, part, ast->cast.type, get_cast_mode(binder, ast), ast->pos, out,
                                 binder->err);
    case TR_AST_FIELD:
        TR_TRY(tr_bind_value(scope, ast->field.row, &part));
        return tr_bind_field(binder, part, ast->field.name, out);
    default:
        return tr_bind_error(binder, ast->pos, "'%.*s' is not a value, so it cannot be used here",
                             TR_BYTES_ARGS(tr_pos_get_text(ast->pos)));
    }
}

tr_status tr_bind_value(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    TR_TRY(tr_binder_enter(scope->query_context.binder, ast));
    tr_status status = bind_by_kind(scope, ast, out);
    tr_binder_leave(scope->query_context.binder, ast);
    return status;
}

tr_status tr_bind_values(tr_scope *scope, tr_asts asts, tr_exprs *out) {
    for (int i = 0; i < asts.count; i++) {
        const tr_expr *value;
        TR_TRY(tr_bind_value(scope, asts.items[i], &value));
        TR_PUSH(scope->query_context.binder->arena, *out, value);
    }
    return TR_OK;
}

tr_status tr_bind_condition(tr_scope *scope, const tr_ast *ast, const tr_expr **out) {
    tr_binder *binder = scope->query_context.binder;
    tr_infer_parameter(binder->bind_context.parameters, ast, tr_type_from_kind(TR_BOOLEAN));
    TR_TRY(tr_bind_value(scope, ast, out));
    if ((*out)->type->kind == TR_NULL) *out = tr_expr_make_null(binder->arena, tr_type_from_kind(TR_BOOLEAN));
    if ((*out)->type->kind == TR_BOOLEAN) return TR_OK;
    return tr_bind_hint(binder,
                        tr_bind_error(binder, ast->pos, "the condition in %s must be a BOOLEAN, but it is of type %s",
                                      scope->clause, tr_type_get_name(binder->arena, (*out)->type)),
                        "compare it with something");
}

tr_status tr_bind_constant(const tr_query_context *query_context, const tr_ast *ast, const char *what,
                           const tr_expr **out) {
    tr_binder *binder = query_context->binder;
    tr_scope scope = tr_make_scope(query_context, tr_compose_single_row(binder->arena, ast->pos), nullptr);
    scope.query_context.outer = nullptr;
    scope.clause = what;
    scope.forbids_subqueries = true;
    if (ast->kind == TR_AST_NAME) return tr_bind_error(binder, ast->pos, "%s must be a constant, not a column", what);
    TR_TRY(tr_bind_value(&scope, ast, out));
    if (!tr_expr_is_deterministic(*out)) return tr_bind_error(binder, ast->pos, "%s must be a constant", what);
    if ((*out)->kind != TR_EXPR_CONSTANT)
        TR_TRY(tr_evaluate_constant(binder->arena, *out, binder->bind_context.context, out, binder->err));
    return tr_is_null(&(*out)->value, 0) ? tr_bind_error(binder, ast->pos, "%s cannot be NULL", what) : TR_OK;
}

tr_status tr_bind_interval_ms(const tr_query_context *query_context, const tr_ast *ast, const char *what, int64_t *ms) {
    tr_binder *binder = query_context->binder;
    const tr_expr *value;
    TR_TRY(tr_bind_constant(query_context, ast, what, &value));
    if (value->type->kind == TR_INTERVAL_MONTHS)
        return tr_bind_hint(
            binder, tr_bind_error(binder, ast->pos, "%s cannot be in months or years, whose lengths vary", what),
            "specify it in days, such as INTERVAL '30' DAY");
    if (value->type->kind != TR_INTERVAL_MILLIS)
        return tr_bind_hint(binder,
                            tr_bind_error(binder, ast->pos, "%s must be an interval, but it is of type %s", what,
                                          tr_type_get_name(binder->arena, value->type)),
                            "write it like INTERVAL '10' SECOND");
    *ms = (int64_t)tr_get_integer(&value->value, 0);
    return TR_OK;
}
