/* evaluator.c: evaluates an expression of a catalog query on the current rows of its sources. */
#include "service/postgres/catalog/functions.h"

static pg_value apply_function(pg_context *context, pg_expr *expr, const pg_value *arguments) {
    const pg_function *function = expr->function;
    for (int i = 0; i < expr->arguments.count; i++)
        if (function->kind != PG_ACCEPTS_NULL && pg_is_null(arguments[i])) return PG_NULL;
    if (!function->evaluate) tr_pgc_raise_unsupported(expr->pos, tr_arena_printf(context->arena, "%s()", expr->name));
    return function->evaluate(&(pg_call){context, expr, arguments, expr->arguments.count});
}

[[gnu::noinline]] pg_value tr_pgc_call_function(pg_context *context, pg_expr *call) {
    pg_value arguments[PG_MAX_ARGUMENTS] = {};
    for (int i = 0; i < call->arguments.count; i++) arguments[i] = tr_pgc_evaluate(context, call->arguments.items[i]);
    return apply_function(context, call, arguments);
}

/* One step of AND, or of OR if `decisive` is true, in three-valued logic. Returns whether `*result` is final. */
static bool combine_truth_values(pg_value *result, pg_value operand, bool decisive) {
    const bool is_final = !pg_is_null(operand) && pg_is_true(operand) == decisive;
    if (is_final || pg_is_null(operand)) *result = operand;
    return is_final;
}

static pg_value evaluate_connective(pg_context *context, const pg_expr *expr) {
    pg_value result = pg_make_bool(expr->kind == PG_AND);
    for (int i = 0; i < expr->arguments.count; i++)
        if (combine_truth_values(&result, tr_pgc_evaluate(context, expr->arguments.items[i]), expr->kind == PG_OR))
            break;
    return result;
}

static pg_value evaluate_quantifier(pg_context *context, pg_expr *expr) {
    pg_value operands[2] = {tr_pgc_evaluate(context, expr->arguments.items[0])};
    const pg_value array = tr_pgc_evaluate(context, expr->arguments.items[1]);
    if (pg_is_null(array)) return PG_NULL;
    pg_value result = pg_make_bool(expr->kind == PG_ALL);
    for (int i = 0; i < array.count; i++) {
        tr_pgc_count_step(context);
        operands[1] = array.items[i];
        if (combine_truth_values(&result, apply_function(context, expr, operands), expr->kind == PG_ANY)) break;
    }
    return result;
}

static pg_value evaluate_case(pg_context *context, const pg_expr *expr) {
    const pg_value expected = expr->operand ? tr_pgc_evaluate(context, expr->operand) : pg_make_bool(true);
    const int last = expr->arguments.count - 1;
    for (int i = 0; i < last && !pg_is_null(expected); i += 2)
        if (tr_pgc_compare(context, tr_pgc_evaluate(context, expr->arguments.items[i]), expected) == 0)
            return tr_pgc_evaluate(context, expr->arguments.items[i + 1]);
    return tr_pgc_evaluate(context, expr->arguments.items[last]);
}

static pg_value evaluate_coalesce(pg_context *context, const pg_expr *expr) {
    pg_value result = PG_NULL;
    for (int i = 0; i < expr->arguments.count && pg_is_null(result); i++)
        result = tr_pgc_evaluate(context, expr->arguments.items[i]);
    return result;
}

static pg_value evaluate_array(pg_context *context, pg_expr *expr) {
    if (!pg_is_null(expr->value)) return expr->value;
    pg_values items = {PG_NEW_ARRAY(context, pg_value, expr->arguments.count), expr->arguments.count};
    bool is_constant = true;
    for (int i = 0; i < items.count; i++) {
        items.items[i] = tr_pgc_evaluate(context, expr->arguments.items[i]);
        is_constant &= expr->arguments.items[i]->kind == PG_CONSTANT;
    }
    if (is_constant) expr->value = pg_make_array(items);
    return pg_make_array(items);
}

static pg_value evaluate_subquery(pg_context *context, pg_expr *expr) {
    if (!pg_is_null(expr->value)) return expr->value;
    const pg_rows rows = tr_pgc_execute_query(context, expr->query);
    if (expr->kind == PG_EXISTS) return pg_make_bool(rows.count > 0);
    if (expr->kind == PG_SCALAR_SUBQUERY) {
        if (rows.count > 1) tr_pgc_raise(TR_BAD_DATA, expr->pos, "this subquery returned more than one row");
        return rows.count ? rows.items[0][0] : PG_NULL;
    }
    pg_values items = {PG_NEW_ARRAY(context, pg_value, rows.count), rows.count};
    for (int i = 0; i < rows.count; i++) items.items[i] = rows.items[i][0];
    if (!expr->query->is_correlated) expr->value = pg_make_array(items);
    return pg_make_array(items);
}

static pg_value evaluate_node(pg_context *context, pg_expr *expr) {
    switch (expr->kind) {
    case PG_CONSTANT:
    case PG_ROW_NUMBER: return expr->value;
    case PG_COLUMN: return expr->source->current_row ? expr->source->current_row[expr->column] : PG_NULL;
    case PG_CALL: return expr->function->kind >= PG_AGGREGATE ? expr->value : tr_pgc_call_function(context, expr);
    case PG_ANY:
    case PG_ALL: return evaluate_quantifier(context, expr);
    case PG_AND:
    case PG_OR: return evaluate_connective(context, expr);
    case PG_CAST: {
        pg_expr *operand = expr->arguments.items[0];
        return tr_pgc_cast(context, tr_pgc_evaluate(context, operand), operand->type, expr->type, expr->pos);
    }
    case PG_CASE: return evaluate_case(context, expr);
    case PG_COALESCE: return evaluate_coalesce(context, expr);
    case PG_ARRAY_CONSTRUCTOR: return evaluate_array(context, expr);
    case PG_FIELD: {
        const pg_value record = tr_pgc_evaluate(context, expr->arguments.items[0]);
        return pg_is_null(record) ? PG_NULL : record.items[expr->column];
    }
    case PG_SCALAR_SUBQUERY:
    case PG_ARRAY_SUBQUERY:
    case PG_EXISTS: return evaluate_subquery(context, expr);
    case PG_STAR: break;
    }
    unreachable();
}

pg_value tr_pgc_evaluate(pg_context *context, pg_expr *expr) {
    tr_pgc_enter_recursion(context);
    const pg_value value = evaluate_node(context, expr);
    tr_pgc_leave_recursion(context);
    return value;
}
