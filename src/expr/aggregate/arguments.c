/* arguments.c: the checks on arguments that the families share. */
#include <inttypes.h>

#include "expr/aggregate/function.h"
#include "expr/aggregate/values.h"
#include "expr/evaluator.h"

tr_status tr_aggregate_reject_arguments(tr_arena *arena, const tr_aggregate_call *call, tr_error *err) {
    const char *types = "";
    for (int i = 0; i < call->args.count; i++)
        types =
            tr_arena_printf(arena, "%s%s%s", types, i ? ", " : "", tr_type_get_name(arena, call->args.items[i]->type));
    return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, call->pos, "cannot apply %s to (%s)", call->name, types),
                        "it takes %s%s", call->name, call->function->signature);
}

tr_status tr_aggregate_cast(tr_arena *arena, tr_aggregate_call *call, int arg, const tr_type *to, tr_error *err) {
    const tr_expr **value = &call->args.items[arg];
    if (tr_type_equal((*value)->type, to)) return TR_OK;
    if (!tr_can_cast((*value)->type, to, TR_CAST_EXPLICIT)) return tr_aggregate_reject_arguments(arena, call, err);
    return tr_expr_make_cast(arena, *value, to, TR_CAST_EXPLICIT, (*value)->pos, value, err);
}

static bool reads_column(const tr_expr *expr) {
    for (int i = 0; i < expr->args.count; i++)
        if (reads_column(expr->args.items[i])) return true;
    return expr->kind == TR_EXPR_COLUMN || expr->kind == TR_EXPR_OUTER;
}

bool tr_aggregate_is_constant(const tr_aggregate_call *call, int arg) {
    return !reads_column(call->args.items[arg]) && tr_expr_is_deterministic(call->args.items[arg]);
}

tr_status tr_aggregate_require_constant(const tr_aggregate_call *call, int arg, const char *role, tr_error *err) {
    if (tr_aggregate_is_constant(call, arg)) return TR_OK;
    return tr_fail_at(err, TR_BAD_SQL, call->pos, "the %s of %s must be a constant", role, call->name);
}

const tr_type *tr_aggregate_get_arg_type(tr_arena *arena, const tr_aggregate_call *call, int arg) {
    return tr_type_with_time_attribute(arena, call->args.items[arg]->type, TR_NOT_TIME);
}

tr_status tr_aggregate_get_constant(tr_arena *arena, const tr_aggregate_call *call, int arg, const tr_context *context,
                                    tr_vector *value, tr_error *err) {
    const tr_expr *constant;
    TR_TRY(tr_evaluate_constant(arena, call->args.items[arg], context, &constant, err));
    *value = constant->value;
    if (!tr_is_null(value, 0)) return TR_OK;
    return tr_fail_at(err, TR_BAD_SQL, call->pos, "argument %d of %s must not be NULL", arg + 1, call->name);
}

tr_status tr_aggregate_get_constant_integer(tr_arena *arena, const tr_aggregate_call *call, int arg,
                                            const tr_context *context, int64_t *value, tr_error *err) {
    tr_vector constant;
    TR_TRY(tr_aggregate_get_constant(arena, call, arg, context, &constant, err));
    *value = (int64_t)tr_get_integer(&constant, 0);
    return TR_OK;
}

tr_status tr_aggregate_require_string(tr_arena *arena, tr_aggregate_call *call, int arg, tr_error *err) {
    const tr_type *type = call->args.items[arg]->type;
    if (type->kind == TR_NULL) return tr_aggregate_cast(arena, call, arg, tr_type_from_kind(TR_VARCHAR), err);
    return tr_is_string(type) ? TR_OK : tr_aggregate_reject_arguments(arena, call, err);
}

tr_status tr_aggregate_bind_number(tr_arena *arena, tr_aggregate_call *call, int min_scale, tr_error *err) {
    const tr_type *type = call->args.items[0]->type;
    if (!tr_is_numeric(type)) return tr_aggregate_reject_arguments(arena, call, err);
    /* A DECIMAL result is nullable whatever its argument, since it is NULL when it overflows. */
    call->type =
        type->kind == TR_DECIMAL ? tr_type_make_decimal(arena, TR_MAX_DIGITS, TR_MAX(type->scale, min_scale)) : type;
    return TR_OK;
}

tr_status tr_aggregate_bind_json(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    const tr_expr *mode = call->args.items[0], **value = &call->args.items[call->args.count - 1];
    if (mode->kind != TR_EXPR_CONSTANT || !tr_is_string(mode->type))
        return tr_aggregate_reject_arguments(arena, call, err);
    call->type = tr_type_with_nullability(arena, tr_type_from_kind(TR_VARCHAR), false);
    tr_exprs args = {0};
    TR_PUSH(arena, args, *value);
    TR_TRY(tr_expr_make_call(arena, "JSON_STRING", args, call->pos, value, err));
    if (!tr_bytes_equal(tr_get_bytes(&mode->value, 0), TR_BYTES("NULL"))) return TR_OK;
    args = (tr_exprs){0};
    TR_PUSH(arena, args, *value);
    TR_PUSH(arena, args, tr_expr_make_string(arena, TR_BYTES("null")));
    return tr_expr_make_call(arena, "COALESCE", args, call->pos, value, err);
}

tr_status tr_aggregate_get_setting(tr_arena *arena, const tr_aggregate_call *call, int arg, const char *role,
                                   int64_t min, int64_t max, const tr_context *context, int64_t *value, tr_error *err) {
    if (arg >= call->args.count) return TR_OK;
    TR_TRY(tr_aggregate_get_constant_integer(arena, call, arg, context, value, err));
    if (*value >= min && *value <= max) return TR_OK;
    if (max == INT64_MAX)
        return tr_fail_at(err, TR_BAD_SQL, call->pos, "the %s of %s must be at least %" PRId64, role, call->name, min);
    return tr_fail_at(err, TR_BAD_SQL, call->pos, "the %s of %s must be from %" PRId64 " to %" PRId64, role, call->name,
                      min, max);
}

tr_status tr_aggregate_bind_percentile(tr_arena *arena, tr_aggregate_call *call, tr_error *err) {
    const tr_type *fraction = call->args.items[1]->type;
    const bool several = fraction->kind == TR_ARRAY;
    if (!tr_is_numeric(call->args.items[0]->type) ||
        !tr_is_numeric(several ? tr_type_get_child(fraction, 0) : fraction) ||
        (call->args.count > 2 && !tr_is_integer(call->args.items[2]->type)))
        return tr_aggregate_reject_arguments(arena, call, err);
    call->type = several ? tr_type_make_array(arena, tr_type_from_kind(TR_DOUBLE)) : tr_type_from_kind(TR_DOUBLE);
    return tr_aggregate_require_constant(call, 1, "percentage", err);
}

tr_status tr_aggregate_get_fractions(tr_arena *arena, const tr_aggregate_call *call, const tr_context *context,
                                     tr_fractions *out, tr_error *err) {
    tr_vector constant;
    TR_TRY(tr_aggregate_get_constant(arena, call, 1, context, &constant, err));
    if (constant.type->kind == TR_ARRAY)
        constant = tr_vector_slice(arena, constant.children, tr_get_span(&constant, 0).offset,
                                   tr_get_span(&constant, 0).length);
    const tr_fractions fractions = *out = (tr_fractions){tr_values_as_double(arena, &constant), constant.row_count};
    for (size_t i = 0; i < fractions.count; i++)
        if (tr_is_null(&constant, i) || !(fractions.items[i] >= 0 && fractions.items[i] <= 1))
            return tr_with_hint(
                err,
                tr_fail_at(err, TR_BAD_SQL, call->pos, "the percentage of %s must be between 0.0 and 1.0", call->name),
                "write 0.95 for the 95th percentile");
    return TR_OK;
}
