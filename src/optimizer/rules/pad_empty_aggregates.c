/* In streaming mode, an aggregate without keys has no row while its input is empty, as in Flink. With
 * tailrace.aggregate.emit-empty-result it has the row that batch mode returns, from an outer join with a single row. */
#include "optimizer/conjuncts.h"
#include "optimizer/properties/empty_aggregate.h"
#include "optimizer/rule.h"

/* The path from a node to its sink. */
typedef struct consumer {
    const tr_node *node;
    int input_index;
    const struct consumer *next;
} consumer;

/* ---- Divisions by the empty result ---- */

static const tr_expr *fold_expr(tr_rewriter *rewriter, const tr_expr *expr) {
    tr_node *project = tr_node_create_project(rewriter->arena, tr_compose_single_row(rewriter->arena, expr->pos),
                                              TR_EXPRS_OF(expr), nullptr);
    return tr_fold_constants(rewriter, &project) == TR_OK ? project->project.items[0] : expr;
}

/* `expr` is folded. With `is_row_unknown`, any divisor that is not a constant may be zero. */
static bool divides_by_zero(tr_rewriter *rewriter, const tr_expr *expr, bool is_row_unknown) {
    for (int i = 0; i < expr->args.count; i++)
        if (divides_by_zero(rewriter, expr->args.items[i], is_row_unknown)) return true;
    static const char *const divisions[] = {"/", "%", "MOD", nullptr};
    if (!tr_expr_is_any_call(expr, divisions) || !tr_expr_may_fail_shallow(expr)) return false;
    const tr_expr *divisor = expr->args.items[1], *is_zero;
    if (divisor->kind != TR_EXPR_CONSTANT) return is_row_unknown;
    const tr_expr *zero = tr_expr_make_integer(rewriter->arena, tr_type_from_kind(TR_INT), 0);
    tr_error ignored_error;
    return tr_expr_make_call(rewriter->arena, "=", TR_EXPRS_OF(divisor, zero), expr->pos, &is_zero, &ignored_error) !=
               TR_OK ||
           tr_is_constant_boolean(fold_expr(rewriter, is_zero), true);
}

/* Returns the columns of all inputs of `reader->node`, with `row` for those of the input on the path. */
static tr_exprs list_input_columns(tr_arena *arena, const consumer *reader, tr_exprs row) {
    tr_exprs columns = {};
    for (int i = 0; i < reader->node->inputs.count; i++) {
        tr_node *input = tr_node_get_input(reader->node, i);
        tr_exprs part = i == reader->input_index ? row : tr_compose_columns(arena, input, 0, tr_node_get_width(input));
        for (int j = 0; j < part.count; j++) TR_PUSH(arena, columns, part.items[j]);
    }
    return columns;
}

/* Follows the constants of `row` to the sink. A column in `row` stands for an unknown value. */
static bool reaches_division_by_zero(tr_rewriter *rewriter, const consumer *reader, tr_exprs row) {
    tr_arena *arena = rewriter->arena;
    for (bool is_row_unknown = false; reader; reader = reader->next) {
        const tr_node *node = reader->node;
        row = list_input_columns(arena, reader, row);
        const tr_expr *condition = node->kind == TR_NODE_FILTER ? node->filter
                                   : node->kind == TR_NODE_JOIN ? node->join.condition
                                                                : nullptr;
        if (condition) {
            condition = fold_expr(rewriter, tr_expr_substitute(arena, condition, row));
            if (divides_by_zero(rewriter, condition, is_row_unknown)) return true;
            if (node->kind == TR_NODE_FILTER && tr_is_constant_boolean(condition, false)) return false;
        }
        if (node->kind == TR_NODE_PROJECT) {
            tr_exprs projected = {};
            for (int i = 0; i < node->project.count; i++) {
                TR_PUSH(arena, projected, fold_expr(rewriter, tr_expr_substitute(arena, node->project.items[i], row)));
                if (divides_by_zero(rewriter, projected.items[i], is_row_unknown)) return true;
            }
            row = projected;
        } else if (node->kind != TR_NODE_FILTER &&
                   (node->kind != TR_NODE_JOIN || row.count != tr_node_get_width(node))) {
            row = tr_compose_columns(arena, node, 0, tr_node_get_width(node));
            is_row_unknown = true;
        }
    }
    return false;
}

/* ---- Padding ---- */

static bool is_global_aggregate(const tr_node *node) {
    return node->kind == TR_NODE_AGGREGATE && node->aggregate.keys.count == 0 &&
           node->aggregate.window.kind == TR_NO_WINDOW && node->aggregate.calls.count > 0 &&
           strcmp(node->aggregate.calls.items[0].name, "SINGLE_VALUE") != 0;
}

/* The empty result precedes the first input, so a division by its COUNT would fail a job that has rows. Such a query
 * has no result for an empty input in batch mode either, and its aggregate is left as it is. */
static tr_status pad_aggregate(tr_rewriter *rewriter, tr_node **slot, const consumer *reader) {
    tr_arena *arena = rewriter->arena;
    tr_node *aggregate = *slot;
    tr_node *join = tr_node_create_join(arena, TR_LEFT, tr_compose_single_row(arena, aggregate->pos), aggregate,
                                        nullptr, aggregate->pos);
    tr_exprs columns = tr_compose_columns(arena, join, 0, tr_node_get_width(join)), empty_row = {};
    for (int i = 0; i < columns.count; i++) {
        const tr_expr *empty_value;
        TR_TRY(tr_get_empty_aggregate_value(arena, &aggregate->aggregate.calls.items[i], &empty_value, rewriter->err));
        TR_PUSH(arena, empty_row, empty_value ? empty_value : tr_expr_make_null(arena, columns.items[i]->type));
        if (empty_value)
            TR_TRY(tr_expr_make_call(arena, "COALESCE", TR_EXPRS_OF(columns.items[i], empty_value), aggregate->pos,
                                     &columns.items[i], rewriter->err));
    }
    if (!reaches_division_by_zero(rewriter, reader, empty_row))
        *slot = tr_node_create_project(arena, join, columns, nullptr);
    return TR_OK;
}

static tr_status pad_upstream(tr_rewriter *rewriter, tr_node **slot, const consumer *reader) {
    tr_node *node = *slot;
    for (int i = 0; i < node->inputs.count; i++)
        TR_TRY(pad_upstream(rewriter, &node->inputs.items[i], &(consumer){node, i, reader}));
    return is_global_aggregate(node) ? pad_aggregate(rewriter, slot, reader) : TR_OK;
}

tr_status tr_pad_empty_aggregates(tr_rewriter *rewriter) {
    bool is_enabled = false;
    TR_TRY(tr_options_get_bool(&rewriter->context->settings, "tailrace.aggregate.emit-empty-result", &is_enabled,
                               rewriter->err));
    for (int i = 0; i < rewriter->plan->sinks.count && is_enabled && !rewriter->context->batch_mode; i++)
        TR_TRY(pad_upstream(rewriter, &rewriter->plan->sinks.items[i], nullptr));
    return TR_OK;
}
