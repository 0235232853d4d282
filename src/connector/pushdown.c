#include "connector/pushdown.h"

#include "expr/lossless.h"

typedef struct {
    const char *name;
    tr_predicate_kind kinds[2][2]; /* By whether it is negated, then by whether the column is on the right. */
} comparison;

static const comparison comparisons[] = {
    {"=", {{TR_PREDICATE_IN, TR_PREDICATE_IN}, {TR_PREDICATE_NOT_IN, TR_PREDICATE_NOT_IN}}},
    {"<>", {{TR_PREDICATE_NOT_IN, TR_PREDICATE_NOT_IN}, {TR_PREDICATE_IN, TR_PREDICATE_IN}}},
    {"<", {{TR_PREDICATE_LESS, TR_PREDICATE_GREATER}, {TR_PREDICATE_GREATER_EQUAL, TR_PREDICATE_LESS_EQUAL}}},
    {"<=", {{TR_PREDICATE_LESS_EQUAL, TR_PREDICATE_GREATER_EQUAL}, {TR_PREDICATE_GREATER, TR_PREDICATE_LESS}}},
    {">", {{TR_PREDICATE_GREATER, TR_PREDICATE_LESS}, {TR_PREDICATE_LESS_EQUAL, TR_PREDICATE_GREATER_EQUAL}}},
    {">=", {{TR_PREDICATE_GREATER_EQUAL, TR_PREDICATE_LESS_EQUAL}, {TR_PREDICATE_LESS, TR_PREDICATE_GREATER}}},
    {"IN", {{TR_PREDICATE_IN}, {TR_PREDICATE_NOT_IN}}},
    {"IS NULL", {{TR_PREDICATE_IS_NULL}, {TR_PREDICATE_IS_NOT_NULL}}},
    {"IS NOT NULL", {{TR_PREDICATE_IS_NOT_NULL}, {TR_PREDICATE_IS_NULL}}},
};

static tr_predicate convert_comparison(tr_arena *arena, const tr_expr *call, const tr_predicate_kind kinds[2]) {
    const tr_predicate opaque = {TR_PREDICATE_OPAQUE};
    int column_argument = call->args.count == 2 && call->args.items[0]->kind == TR_EXPR_CONSTANT;
    const tr_expr *operand = call->args.items[column_argument];
    tr_predicate predicate = {kinds[column_argument], .column = tr_get_column_under_casts(operand)};
    /* With NaN, a negated comparison is not the opposite comparison. */
    if (predicate.column < 0 || (call->args.count > 1 && tr_is_floating(operand->type))) return opaque;
    /* Other systems compare these differently, and a JSON null is not NULL. */
    if (tr_is_encoded(operand->type)) return opaque;
    for (int i = 0; i < call->args.count; i++) {
        const tr_expr *constant = call->args.items[i];
        if (i == column_argument) continue;
        if (constant->kind != TR_EXPR_CONSTANT || tr_is_null(&constant->value, 0)) return opaque;
        TR_PUSH(arena, predicate.constants, constant->value);
    }
    return predicate;
}

static tr_predicate convert_condition(tr_arena *arena, const tr_expr *condition, bool is_negated) {
    tr_predicate predicate = {TR_PREDICATE_OPAQUE};
    if (tr_expr_is_call(condition, "NOT")) return convert_condition(arena, condition->args.items[0], !is_negated);
    if (!is_negated && (tr_expr_is_call(condition, "IS TRUE") || tr_expr_is_call(condition, "IS FALSE")))
        return convert_condition(arena, condition->args.items[0], tr_expr_is_call(condition, "IS FALSE"));
    if (condition->kind == TR_EXPR_COLUMN) {
        predicate = (tr_predicate){TR_PREDICATE_IN, .column = condition->column};
        TR_PUSH(arena, predicate.constants, tr_expr_make_boolean(arena, !is_negated)->value);
    } else if (condition->kind == TR_EXPR_AND || condition->kind == TR_EXPR_OR) {
        predicate.kind = (condition->kind == TR_EXPR_AND) != is_negated ? TR_PREDICATE_AND : TR_PREDICATE_OR;
        for (int i = 0; i < condition->args.count; i++)
            TR_PUSH(arena, predicate.operands, convert_condition(arena, condition->args.items[i], is_negated));
    }
    for (size_t i = 0; i < TR_COUNT(comparisons); i++)
        if (tr_expr_is_call(condition, comparisons[i].name))
            return convert_comparison(arena, condition, comparisons[i].kinds[is_negated]);
    return predicate;
}

tr_pushdown tr_pushdown_create(tr_arena *arena, const tr_scan_spec *scan) {
    if (!scan->traits.accepts_pushdown) return (tr_pushdown){0};
    tr_predicate *filter = scan->pushed_filter ? TR_NEW(arena, tr_predicate) : nullptr;
    if (filter) *filter = convert_condition(arena, scan->pushed_filter, false);
    return (tr_pushdown){filter, scan->pushed_limit};
}
