/* Making arrays and rows, and reading from them. */
#include "expr/ordering.h"
#include "expr/scalar/comparison.h"
#include "expr/scalar/list.h"

static tr_status infer_array_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *element;
    TR_TRY(tr_rule_unify_args(arena, call, 0, 1, &element, err));
    tr_rule_set_type(arena, call, tr_type_make_array(arena, element));
    return TR_OK;
}

static void add_arguments(tr_list_builder *list_builder, size_t row) {
    for (int i = 0; i < list_builder->call->arg_count; i++)
        tr_builder_add_from(list_builder->elements, &list_builder->args[i], row);
}

static tr_status make_array(tr_call *call, tr_error *err) { return tr_build_lists(call, 0, add_arguments); }

static tr_status infer_row_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_fields fields = {0};
    for (int i = 0; i < call->args.count; i++)
        TR_PUSH(arena, fields,
                (tr_field){tr_arena_printf(arena, "EXPR$%d", i),
                           tr_type_with_time_attribute(arena, tr_get_arg_type(call, i), TR_NOT_TIME)});
    tr_rule_set_type(arena, call, tr_type_make_row(arena, fields));
    return TR_OK;
}

static tr_status make_row(tr_call *call, tr_error *err) {
    tr_vector *fields = tr_arena_copy(call->scratch, call->args, sizeof *fields * (size_t)call->arg_count);
    call->result = (tr_vector){call->expr->type, call->rows, tr_arena_alloc(call->scratch, 0), .children = fields};
    return TR_OK;
}

static tr_status reject_field(tr_arena *arena, const tr_expr *call, tr_error *err) {
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_SQL, "there is no such field in %s", tr_type_get_name(arena, tr_get_arg_type(call, 0))),
        "write row.name, or a constant in brackets: a field's name, or its position from 1");
}

static tr_status infer_field_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *row = tr_get_arg_type(call, 0);
    tr_int128 position = tr_get_arg_constant(call, 1) ? tr_get_integer(tr_get_arg_constant(call, 1), 0) : -1;
    if (position < 0 || position >= row->fields.count) return reject_field(arena, call, err);
    const tr_type *type = tr_type_with_time_attribute(arena, tr_type_get_child(row, (int)position), TR_NOT_TIME);
    call->type = tr_type_with_nullability(arena, type, type->nullable || row->nullable);
    return TR_OK;
}

static tr_status field(tr_call *call, tr_error *err) {
    call->result = call->args[0].children[TR_ARG(call, 1, int32_t)[0]];
    tr_call_add_nulls(call, &call->args[0]);
    return TR_OK;
}

static tr_status rewrite_as_field(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_vector *key = tr_get_arg_constant(call, 1);
    tr_int128 position = -1;
    if (key && tr_is_integer(key->type)) position = tr_get_integer(key, 0) - 1;
    if (key && tr_is_string(key->type))
        position = tr_type_find_field(tr_get_arg_type(call, 0), tr_arena_copy_string(arena, tr_get_bytes(key, 0)));
    if (position < 0 || position > INT32_MAX) return reject_field(arena, call, err);
    call->args.items[1] = tr_expr_make_integer(arena, tr_type_from_kind(TR_INT), position);
    return tr_rule_rewrite(arena, call, "FIELD", call->args, err);
}

static tr_status infer_element_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    tr_rule_set_type(arena, call, tr_type_get_child(tr_get_arg_type(call, 0), 0));
    return TR_OK;
}

static tr_status infer_extreme_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(tr_rule_require_sortable(arena, call, err));
    return infer_element_type(arena, call, err);
}

static tr_status infer_item_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_vector *position = tr_get_arg_constant(call, 1);
    if (!position || tr_get_integer(position, 0) >= 1) return infer_element_type(arena, call, err);
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "an array has no position %d", (int)tr_get_integer(position, 0)),
                        "array positions start at 1");
}

/* Empty for a NULL row. */
static tr_span get_first_arg_span(const tr_call *call, size_t row) {
    return tr_is_null(&call->args[0], row) ? (tr_span){0} : tr_get_span(&call->args[0], row);
}

static tr_status item(tr_call *call, tr_error *err) {
    uint32_t *positions = TR_RAW_ARRAY(call->scratch, uint32_t, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        tr_span span = get_first_arg_span(call, row);
        uint32_t index = TR_ARG(call, 1, uint32_t)[row] - 1;
        positions[row] = index < span.length && !tr_is_null(&call->args[1], row) ? span.offset + index : TR_NO_ROW;
    }
    return tr_gather_elements(call, 0, positions);
}

static tr_status get_only_element(tr_call *call, tr_error *err) {
    uint32_t *positions = TR_RAW_ARRAY(call->scratch, uint32_t, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        tr_span span = get_first_arg_span(call, row);
        if (span.length > 1)
            return tr_with_hint(
                err, tr_fail(err, TR_BAD_DATA, "ELEMENT takes an array of one element, but this has %u", span.length),
                "write array[1] for the first of several");
        positions[row] = span.length ? span.offset : TR_NO_ROW;
    }
    return tr_gather_elements(call, 0, positions);
}

/* `direction` is 1 for the greatest and -1 for the least. */
static tr_status find_extreme_element(tr_call *call, int direction) {
    const tr_vector *elements = call->args[0].children;
    uint32_t *best = TR_RAW_ARRAY(call->scratch, uint32_t, call->rows);
    for (size_t row = 0; row < call->rows; row++) {
        tr_span span = get_first_arg_span(call, row);
        best[row] = TR_NO_ROW;
        for (uint32_t at = span.offset; at < span.offset + span.length; at++)
            if (!tr_is_null(elements, at) &&
                (best[row] == TR_NO_ROW || tr_vector_compare(elements, at, elements, best[row]) * direction > 0))
                best[row] = at;
    }
    return tr_gather_elements(call, 0, best);
}

static tr_status array_max(tr_call *call, tr_error *err) { return find_extreme_element(call, 1); }
static tr_status array_min(tr_call *call, tr_error *err) { return find_extreme_element(call, -1); }

static tr_status cardinality(tr_call *call, tr_error *err) {
    TR_MAP_UNARY(call, tr_span, int32_t, a.length);
    return TR_OK;
}

static tr_status infer_position_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *array;
    return tr_rule_match_element(arena, call, &array, err);
}

static tr_status infer_contains_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    call->type = tr_type_with_nullability(arena, call->type, tr_get_arg_type(call, 0)->nullable);
    return infer_position_type(arena, call, err);
}

/* From 1; 0 if it is not there. */
static int32_t find_position(const tr_call *call, size_t row) {
    tr_span span = get_first_arg_span(call, row);
    for (uint32_t i = 0; i < span.length; i++)
        if (tr_values_are_not_distinct(call->args[0].children, span.offset + i, &call->args[1], row))
            return (int32_t)i + 1;
    return 0;
}

static tr_status position(tr_call *call, tr_error *err) {
    int32_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) out[row] = find_position(call, row);
    return TR_OK;
}

static tr_status contains(tr_call *call, tr_error *err) {
    uint8_t *out = tr_call_allocate_non_null_result(call);
    tr_call_add_nulls(call, &call->args[0]);
    TR_EACH_VALID_ROW(call, row) out[row] = find_position(call, row) > 0;
    return TR_OK;
}

static tr_status infer_join_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    if (tr_is_string(tr_type_get_child(tr_get_arg_type(call, 0), 0))) return TR_OK;
    return tr_rule_cast_arg(arena, call, 0, tr_type_make_array(arena, tr_type_from_kind(TR_VARCHAR)), err);
}

static tr_status join(tr_call *call, tr_error *err) {
    const tr_vector *words = call->args[0].children;
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        size_t joined = call->buffer->length = 0;
        TR_EACH_ELEMENT(&call->args[0], row, at) {
            bool null = tr_is_null(words, at);
            if (null && call->arg_count < 3) continue;
            if (joined++) tr_buffer_add(call->buffer, tr_get_bytes(&call->args[1], row));
            tr_buffer_add(call->buffer, null ? tr_get_bytes(&call->args[2], row) : tr_get_bytes(words, at));
        }
        out[row] = tr_arena_copy_bytes(call->scratch, tr_buffer_get_bytes(call->buffer));
    }
    return TR_OK;
}

const tr_function tr_collection_functions[] = {
    {"ARRAY", "(ANY ...) -> ARRAY", make_array, "`ARRAY[a, b]`: an array of the type that holds all the values.",
     TR_NEVER_NULL, infer_array_type},
    {"ROW", "([ANY ...]) -> ROW", make_row, "`ROW(a, b)` or `(a, b)`. CAST it to give its fields names.", TR_NEVER_NULL,
     infer_row_type},
    {"FIELD", "(ROW, INT) -> ANY", field, "A field, by its position from 0.", TR_HIDDEN | TR_ONE_ROW_CONSTANTS,
     infer_field_type},
    {"ITEM", "(ARRAY, INT) -> ANY", item, "`array[position]`, from 1; NULL outside the array.", TR_MAY_RETURN_NULL,
     infer_item_type},
    {"ITEM", "(ROW, ANY) -> ANY", nullptr, "`row['name']` or `row[position]`, from 1. Either is a constant.", 0,
     rewrite_as_field},
    {"CARDINALITY", "(ARRAY) -> INT", cardinality, "The number of elements."},
    {"CARDINALITY", "(MAP) -> INT", cardinality, "The number of entries."},
    {"CARDINALITY", "(MULTISET) -> INT", cardinality, "The number of distinct elements."},
    {"ELEMENT", "(ARRAY) -> ANY", get_only_element, "The only element; NULL for none. Fails if there are several.",
     TR_MAY_RETURN_NULL | TR_MAY_FAIL, infer_element_type},
    {"ARRAY_MAX", "(ARRAY) -> ANY", array_max, "The greatest element that is not NULL.", TR_MAY_RETURN_NULL,
     infer_extreme_type},
    {"ARRAY_MIN", "(ARRAY) -> ANY", array_min, "The least element that is not NULL.", TR_MAY_RETURN_NULL,
     infer_extreme_type},
    {"ARRAY_CONTAINS", "(ARRAY, ANY) -> BOOLEAN", contains, "Whether the array holds the value, which may be NULL.", 0,
     infer_contains_type},
    {"ARRAY_POSITION", "(ARRAY, ANY) -> INT", position, "Where the value first comes, from 1; 0 if it does not.", 0,
     infer_position_type},
    {"ARRAY_JOIN", "(ARRAY, STRING [, STRING]) -> STRING", join,
     "The elements with a separator between them. A NULL is left out, or shown as the third argument.", 0,
     infer_join_type},
    {0},
};
