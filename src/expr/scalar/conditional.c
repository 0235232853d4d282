/* CASE and the functions that are rewritten to it, GREATEST, LEAST and TYPEOF. */
#include "base/cleanup.h"
#include "column/builder.h"
#include "expr/ordering.h"
#include "expr/scalar/kernel.h"

static bool is_condition(const tr_expr *call, int index) { return index % 2 == 0 && index < call->args.count - 1; }

static tr_status rewrite_as_case(tr_arena *arena, tr_expr *call, tr_error *err) {
    if (call->args.count % 2 == 0) TR_PUSH(arena, call->args, tr_expr_make_null(arena, tr_type_from_kind(TR_NULL)));
    tr_expr values = {.function = call->function, .pos = call->pos};
    for (int i = 0; i < call->args.count; i++) {
        const tr_type *type = tr_get_arg_type(call, i);
        if (!is_condition(call, i))
            TR_PUSH(arena, values.args, call->args.items[i]);
        else if (!tr_can_cast(type, tr_type_from_kind(TR_BOOLEAN), TR_CAST_IMPLICIT))
            return tr_with_hint(
                err, tr_fail(err, TR_BAD_SQL, "WHEN needs a BOOLEAN, but this is %s", tr_type_get_name(arena, type)),
                "compare the value with something, or put it between CASE and WHEN");
    }
    const tr_type *type;
    TR_TRY(tr_rule_unify_args(arena, &values, 0, 1, &type, err));
    for (int i = 0; i < call->args.count; i++) {
        if (is_condition(call, i))
            TR_TRY(tr_rule_cast_arg(arena, call, i, tr_type_from_kind(TR_BOOLEAN), err));
        else
            call->args.items[i] = values.args.items[i / 2];
    }
    *call = (tr_expr){TR_EXPR_CASE, type, call->pos, .args = call->args};
    return TR_OK;
}

static tr_status rewrite_as_coalesce(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *type;
    TR_TRY(tr_rule_unify_args(arena, call, 0, 1, &type, err));
    bool nullable = true;
    for (int i = 0; i < call->args.count; i++) nullable &= tr_get_arg_type(call, i)->nullable;
    *call = (tr_expr){TR_EXPR_COALESCE, tr_type_with_nullability(arena, type, nullable), call->pos, .args = call->args};
    return TR_OK;
}

static tr_status rewrite_nullif(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_expr *branches[] = {nullptr, tr_expr_make_null(arena, tr_get_arg_type(call, 0)), call->args.items[0]};
    TR_TRY(tr_expr_make_call(arena, "=", call->args, call->pos, &branches[0], err));
    return tr_rule_rewrite(arena, call, "CASE", (tr_exprs){branches, 3}, err);
}

#define KEEP_EXTREME(type)                                                                                             \
    for (size_t row = 0; row < rows; row++) {                                                                          \
        type kept = ((type *)best)[row], other = ((const type *)arg->values)[row];                                     \
        ((type *)best)[row] = (direction > 0 ? other > kept : other < kept) ? other : kept;                            \
    }

TR_VECTORIZED static void select_extreme_integers(tr_call *call, int direction) {
    size_t rows = call->rows, width = tr_type_get_width(call->expr->type);
    void *restrict best = memcpy(tr_call_allocate_raw_result(call), call->args[0].values, rows * width);
    for (const tr_vector *arg = call->args + 1; arg < call->args + call->arg_count; arg++) {
        if (width == sizeof(int32_t)) {
            KEEP_EXTREME(int32_t)
        } else {
            KEEP_EXTREME(int64_t)
        }
    }
}

/* `direction` is 1 for the greatest and -1 for the least. */
static tr_status select_extreme(tr_call *call, int direction) {
    tr_layout layout = tr_type_get_layout(call->expr->type);
    if (layout == TR_LAYOUT_I32 || layout == TR_LAYOUT_I64) {
        select_extreme_integers(call, direction);
        return TR_OK;
    }
    tr_builder builder = tr_builder_make(call->scratch, call->expr->type, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        const tr_vector *best = call->args;
        for (const tr_vector *arg = best + 1; arg < call->args + call->arg_count && !tr_is_null(best, row); arg++)
            if (tr_is_null(arg, row) || tr_vector_compare(arg, row, best, row) * direction > 0) best = arg;
        tr_builder_add_from(&builder, best, row);
    }
    call->result = tr_builder_finish(&builder);
    return TR_OK;
}

static tr_status greatest_value(tr_call *call, tr_error *err) { return select_extreme(call, 1); }
static tr_status least_value(tr_call *call, tr_error *err) { return select_extreme(call, -1); }

/* Replaces the short names in a type's text with the standard's. Field names are in backticks, and stay. */
static void expand_type_names(tr_buffer *out, const char *name) {
    for (bool quoted = false; *name;) {
        const char *precision = !quoted && tr_starts_with(name, "_LTZ(") ? name + strlen("_LTZ") : nullptr;
        if (precision) {
            name = strchr(precision, ')') + 1;
            tr_buffer_printf(out, "%.*s WITH LOCAL TIME ZONE", (int)(name - precision), precision);
        } else if (!quoted && (tr_starts_with(name, "STRING") || tr_starts_with(name, "BYTES"))) {
            tr_buffer_printf(out, "%s(%d)", *name == 'S' ? "VARCHAR" : "VARBINARY", TR_ANY_LENGTH);
            name += strlen(*name == 'S' ? "STRING" : "BYTES");
        } else {
            quoted ^= *name == '`';
            tr_buffer_add_char(out, *name++);
        }
    }
}

static tr_status rewrite_typeof(tr_arena *arena, tr_expr *call, tr_error *err) {
    if (call->args.count > 1 && !tr_get_arg_constant(call, 1))
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the second argument of TYPEOF must be a constant"),
                            "write TRUE or FALSE");
    bool standard = call->args.count > 1 && tr_is_true(tr_get_arg_constant(call, 1), 0);
    TR_SCOPED_BUFFER(name);
    TR_SCOPED_BUFFER(spelled);
    tr_type_write(&name, tr_get_arg_type(call, 0));
    if (standard) expand_type_names(&spelled, tr_buffer_get_string(&name));
    const tr_expr *text = tr_expr_make_string(arena, tr_buffer_get_bytes(standard ? &spelled : &name));
    TR_TRY(tr_expr_make_cast(arena, text, tr_type_from_kind(TR_VARCHAR), TR_CAST_IMPLICIT, call->pos, &text, err));
    *call = *text;
    return TR_OK;
}

const tr_function tr_conditional_functions[] = {
    {"CASE", "(ANY, ANY ...) -> ANY", nullptr,
     "`CASE WHEN condition THEN value ... ELSE value END`. A branch that is not taken cannot fail the job.", 0,
     rewrite_as_case},
    {"IF", "(BOOLEAN, ANY, ANY) -> ANY", nullptr, "The second argument where the first is TRUE, else the third.", 0,
     rewrite_as_case},
    {"COALESCE", "(ANY ...) -> ANY", nullptr, "The first argument that is not NULL.", 0, rewrite_as_coalesce},
    {"IFNULL", "(ANY, ANY) -> ANY", nullptr, "The first argument, or the second where that is NULL.", 0,
     rewrite_as_coalesce},
    {"NULLIF", "(ANY, ANY) -> $1", nullptr, "NULL where the two are equal, else the first.", 0, rewrite_nullif},
    {"GREATEST", "(T [, T ...]) -> T", greatest_value, "The greatest argument; NULL if any is.", 0,
     tr_rule_require_sortable},
    {"LEAST", "(T [, T ...]) -> T", least_value, "The least argument; NULL if any is.", 0, tr_rule_require_sortable},
    {"TYPEOF", "(ANY [, BOOLEAN]) -> STRING", nullptr,
     "The name of the argument's type; with TRUE, in the standard's longer words.", 0, rewrite_typeof},
    {0},
};
