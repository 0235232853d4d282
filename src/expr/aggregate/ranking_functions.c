/* ranking_functions.c: the ranking and navigation window functions, which depend on a row's position in its partition.
 * The OVER operator computes them. */
#include "expr/aggregate/function.h"

static tr_status bind_ranking(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    const tr_ranking_function function = call->function->variant;
    const bool fraction = function == TR_RANKING_PERCENT_RANK || function == TR_RANKING_CUME_DIST;
    call->type = tr_type_with_nullability(arena, tr_type_from_kind(fraction ? TR_DOUBLE : TR_BIGINT), false);
    if (function != TR_RANKING_NTILE) return TR_OK;
    if (!tr_is_integer(call->args.items[0]->type)) return tr_aggregate_reject_arguments(arena, call, err);
    return tr_aggregate_require_constant(call, 0, "number of tiles", err);
}

static tr_status bind_lag_lead(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    call->type = tr_type_with_nullability(arena, tr_aggregate_get_arg_type(arena, call, 0), true);
    if (call->args.count == 1) return TR_OK;
    if (!tr_is_integer(call->args.items[1]->type)) return tr_aggregate_reject_arguments(arena, call, err);
    if (call->args.count == 2) return TR_OK;
    const tr_type *common = tr_get_common_type(arena, call->type, call->args.items[2]->type);
    /* The result has the value's type, as in Flink, unless that would truncate the default. */
    if (common && (tr_is_integer(call->type) || tr_type_get_layout(call->type) == TR_LAYOUT_BYTES)) call->type = common;
    TR_TRY(tr_aggregate_cast(arena, call, 0, call->type, err));
    return tr_aggregate_cast(arena, call, 2, call->type, err);
}

const tr_aggregate_function tr_ranking_functions[] = {
    {"ROW_NUMBER", "() -> BIGINT", 0, 0, bind_ranking, nullptr, "The row's position, from 1.", TR_REQUIRES_OVER,
     TR_RANKING_ROW_NUMBER},
    {"RANK", "() -> BIGINT", 0, 0, bind_ranking, nullptr, "The position of the first row that ties with this one.",
     TR_REQUIRES_OVER, TR_RANKING_RANK},
    {"DENSE_RANK", "() -> BIGINT", 0, 0, bind_ranking, nullptr, "As RANK, but ties leave no gaps.", TR_REQUIRES_OVER,
     TR_RANKING_DENSE_RANK},
    {"PERCENT_RANK", "() -> DOUBLE", 0, 0, bind_ranking, nullptr, "(RANK - 1) / (rows - 1), or 0 for a single row.",
     TR_REQUIRES_OVER, TR_RANKING_PERCENT_RANK},
    {"CUME_DIST", "() -> DOUBLE", 0, 0, bind_ranking, nullptr,
     "The fraction of the rows that are before this one or tie with it.", TR_REQUIRES_OVER, TR_RANKING_CUME_DIST},
    {"NTILE", "(INTEGER) -> BIGINT", 1, 1, bind_ranking, nullptr,
     "Which of so many even parts the row is in, from 1. The larger parts come first.", TR_REQUIRES_OVER,
     TR_RANKING_NTILE},
    {"LAG", "(ANY [, INTEGER [, ANY]]) -> $1", 1, 3, bind_lag_lead, nullptr,
     "The value a number of rows back, 1 unless given. The third argument is the result if there is no such "
     "row.",
     TR_REQUIRES_OVER, TR_RANKING_LAG},
    {"LEAD", "(ANY [, INTEGER [, ANY]]) -> $1", 1, 3, bind_lag_lead, nullptr, "As LAG, but looking ahead.",
     TR_REQUIRES_OVER, TR_RANKING_LEAD},
    {0},
};
