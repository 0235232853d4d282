#include "expr/sql_function.h"

#include "expr/evaluator.h"

/* In nodes. Without these limits, nested calls would expand exponentially. */
static constexpr int MAX_INLINED_BODY_SIZE = 1000;
static constexpr int MAX_REPEATED_ARGUMENT_SIZE = 64;

static void destroy_evaluator(void *evaluator) { tr_evaluator_destroy(evaluator); }

static tr_status evaluate_body(tr_call *call, tr_error *err) {
    const tr_user_function *function = (const tr_user_function *)call->expr->function;
    if (!call->cache) call->cache = tr_evaluator_create_one(function->body, call->context);
    call->release = destroy_evaluator;
    const tr_batch arguments = {call->rows, call->arg_count, (tr_vector *)call->args};
    return tr_evaluate(call->cache, &arguments, call->scratch, &call->result, err);
}

void tr_sql_function_complete(tr_arena *arena, tr_user_function *function, const tr_expr *body) {
    function->body = body;
    function->result = body->type;
    tr_user_function_complete(arena, function, !tr_expr_is_deterministic(body));
    function->scalar.kernel = evaluate_body;
}

/* Returns what remains of `budget` after one is subtracted for each node. It stops once that is negative. */
static int subtract_size(const tr_expr *expr, int budget) {
    budget--;
    for (int i = 0; i < expr->args.count && budget >= 0; i++) budget = subtract_size(expr->args.items[i], budget);
    return budget;
}

static int count_references(const tr_expr *expr, int column) {
    int count = expr->kind == TR_EXPR_COLUMN && expr->column == column;
    for (int i = 0; i < expr->args.count; i++) count += count_references(expr->args.items[i], column);
    return count;
}

const tr_expr *tr_sql_function_inline(tr_arena *arena, const tr_user_function *function, tr_exprs args) {
    if (subtract_size(function->body, MAX_INLINED_BODY_SIZE) < 0) return nullptr;
    for (int i = 0; i < args.count; i++) {
        const bool is_repeated = count_references(function->body, i) > 1;
        if (subtract_size(args.items[i], is_repeated ? MAX_REPEATED_ARGUMENT_SIZE : MAX_INLINED_BODY_SIZE) < 0 ||
            (is_repeated && !tr_expr_is_deterministic(args.items[i])))
            return nullptr;
    }
    return tr_expr_substitute(arena, function->body, args);
}
