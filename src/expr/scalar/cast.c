/* CAST and TRY_CAST: the choice of a conversion, and nested types. */
#include "expr/scalar/cast.h"

#include "expr/scalar/kernel.h"

static tr_status cast(tr_call *call, tr_error *err);

/* Selects, in order, the child rows of non-NULL values, since no other row may fail the cast. Updates a list's spans to
 * the new offsets. */
static tr_selection select_children(tr_call *call) {
    const tr_vector *in = &call->args[0];
    bool is_row = in->type->kind == TR_ROW;
    size_t total = is_row ? call->rows : 0;
    for (size_t row = 0; row < call->rows && !is_row; row++) total += tr_get_span(in, row).length;
    tr_selection parts = {TR_RAW_ARRAY(call->scratch, uint32_t, total), 0};
    for (size_t row = 0; row < call->rows; row++) {
        if (is_row) {
            parts.rows[parts.count++] = tr_is_null(in, row) ? TR_NO_ROW : (uint32_t)row;
        } else if (!tr_is_null(in, row)) {
            tr_span span = tr_get_span(in, row);
            TR_VALUES(&call->result, tr_span)[row] = (tr_span){(uint32_t)parts.count, span.length};
            for (uint32_t i = 0; i < span.length; i++) parts.rows[parts.count++] = span.offset + i;
        }
    }
    return parts;
}

/* Under TRY_CAST, a part that cannot be cast makes the whole value NULL. */
static void propagate_failures(tr_call *call, const tr_vector *before, const tr_vector *after) {
    TR_EACH_VALID_ROW(call, row) {
        tr_span span =
            call->result.type->kind == TR_ROW ? (tr_span){(uint32_t)row, 1} : tr_get_span(&call->result, row);
        for (size_t part = span.offset; part < span.offset + span.length; part++)
            if (tr_is_null(after, part) && !tr_is_null(before, part)) tr_call_set_null(call, row);
    }
}

static tr_status cast_nested(tr_call *call, tr_error *err) {
    tr_call_allocate_result(call);
    tr_selection parts = select_children(call);
    for (int i = 0; i < call->expr->type->fields.count && parts.count > 0; i++) {
        tr_vector before = tr_vector_gather_padded(call->scratch, &call->args[0].children[i], parts);
        tr_expr part_expr = *call->expr;
        part_expr.type = tr_type_get_child(call->expr->type, i);
        tr_call part = *call;
        part.expr = &part_expr;
        part.rows = parts.count;
        part.args = &before;
        TR_TRY(cast(&part, err));
        call->result.children[i] = part.result;
        if (tr_is_try_cast(call) && tr_cast_can_fail(before.type, part_expr.type))
            propagate_failures(call, &before, &part.result);
    }
    return TR_OK;
}

static tr_status cast(tr_call *call, tr_error *err) {
    const tr_type *from = call->args[0].type, *to = call->expr->type;
    if (from->kind == TR_NULL)
        call->result = tr_vector_make_all_null(call->scratch, to, call->rows);
    else if (from->kind == TR_VARIANT && to->kind != TR_VARIANT)
        TR_TRY(tr_cast_from_variant(call, err));
    else if (tr_is_nested(to))
        TR_TRY(cast_nested(call, err));
    else if (tr_type_equal(from, to))
        call->result = call->args[0];
    else if (to->kind == TR_VARIANT)
        TR_TRY(tr_cast_to_variant(call, err));
    else if (tr_is_string(to) || tr_is_binary(to))
        TR_TRY(tr_cast_to_text(call, err));
    else if (tr_is_string(from) || tr_is_binary(from))
        TR_TRY(tr_cast_from_text(call, err));
    else if (to->kind == TR_DATE || to->kind == TR_TIME || tr_is_timestamp(to))
        tr_cast_time(call);
    else
        tr_cast_number(call);
    call->result.type = to;
    return TR_OK;
}

static bool can_cast_fail(const tr_expr *call) { return tr_cast_can_fail(tr_get_arg_type(call, 0), call->type); }

/* A call by name, such as `CAST`(x), cannot specify a type. */
static tr_status reject_call_by_name(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "%s needs a type", call->function->name),
                        "write %s(value AS type)", call->function->name);
}

const tr_function tr_cast_functions[] = {
    {"CAST", "(ANY) -> ANY", cast,
     "`CAST(value AS type)`. Text that is not a value of the type fails. Integers wrap, and a number that is too large "
     "for a DECIMAL returns NULL.",
     TR_MAY_FAIL, reject_call_by_name, can_cast_fail},
    {"TRY_CAST", "(ANY) -> ANY", cast, "As CAST, but NULL where that fails.", TR_MAY_RETURN_NULL, reject_call_by_name},
    {0},
};
