/* Arrays made from other arrays, element by element. */
#include <stdlib.h>

#include "expr/ordering.h"
#include "expr/scalar/comparison.h"
#include "expr/scalar/list.h"

static void add_array(tr_list_builder *list_builder, int arg, size_t row) {
    TR_EACH_ELEMENT(&list_builder->args[arg], row, at)
    tr_builder_add_from(list_builder->elements, list_builder->args[arg].children, at);
}

static void add_appended(tr_list_builder *list_builder, size_t row) {
    add_array(list_builder, 0, row);
    tr_builder_add_from(list_builder->elements, &list_builder->args[1], row);
}

static void add_prepended(tr_list_builder *list_builder, size_t row) {
    tr_builder_add_from(list_builder->elements, &list_builder->args[1], row);
    add_array(list_builder, 0, row);
}

static void add_concatenated(tr_list_builder *list_builder, size_t row) {
    for (int arg = 0; arg < list_builder->call->arg_count; arg++) add_array(list_builder, arg, row);
}

static void add_unmatched(tr_list_builder *list_builder, size_t row) {
    const tr_vector *elements = list_builder->args[0].children;
    TR_EACH_ELEMENT(&list_builder->args[0], row, at) {
        if (!tr_values_are_not_distinct(elements, at, &list_builder->args[1], row))
            tr_builder_add_from(list_builder->elements, elements, at);
    }
}

static void add_reversed(tr_list_builder *list_builder, size_t row) {
    tr_span span = tr_get_span(&list_builder->args[0], row);
    for (size_t i = span.length; i-- > 0;)
        tr_builder_add_from(list_builder->elements, list_builder->args[0].children, span.offset + i);
}

typedef struct {
    const tr_vector *elements;
    bool ascending, nulls_first;
} element_order;

static int compare_elements(const void *left, const void *right, void *argument) {
    const element_order *order = argument;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    bool meets_null = tr_is_null(order->elements, a) || tr_is_null(order->elements, b);
    int natural = tr_vector_compare(order->elements, a, order->elements, b);
    return (meets_null ? order->nulls_first : order->ascending) ? natural : -natural;
}

static void add_in_order(tr_list_builder *list_builder, size_t row, const tr_vector *values,
                         int (*compare)(const void *, const void *, void *), void *order) {
    tr_span span = tr_get_span(&list_builder->args[0], row);
    uint32_t *positions = tr_list_builder_get_workspace(list_builder, span.length * sizeof *positions);
    for (uint32_t i = 0; i < span.length; i++) positions[i] = span.offset + i;
    qsort_r(positions, span.length, sizeof *positions, compare, order);
    for (uint32_t i = 0; i < span.length; i++) tr_builder_add_from(list_builder->elements, values, positions[i]);
}

static void add_sorted(tr_list_builder *list_builder, size_t row) {
    int arg_count = list_builder->call->arg_count;
    element_order order = {list_builder->args[0].children, arg_count < 2 || tr_is_true(&list_builder->args[1], row)};
    order.nulls_first = arg_count < 3 ? order.ascending : tr_is_true(&list_builder->args[2], row);
    add_in_order(list_builder, row, order.elements, compare_elements, &order);
}

typedef struct {
    const tr_vector *keys;
    tr_bytes directions;
} key_order;

/* Ties keep their order of arrival. */
static int compare_keys(const void *left, const void *right, void *argument) {
    const key_order *order = argument;
    for (size_t i = 0; i < order->directions.length; i++) {
        char direction = order->directions.data[i];
        element_order by = {&order->keys[i], direction == 'A' || direction == 'a',
                            direction == 'A' || direction == 'D'};
        int found = compare_elements(left, right, &by);
        if (found) return found;
    }
    return TR_COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void add_by_keys(tr_list_builder *list_builder, size_t row) {
    const tr_vector *fields = list_builder->args[0].children->children;
    add_in_order(list_builder, row, fields, compare_keys,
                 &(key_order){fields + 1, tr_get_bytes(&list_builder->args[1], row)});
}

static tr_status infer_sort_by_keys_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *row = tr_type_get_child(tr_get_arg_type(call, 0), 0);
    const tr_vector *directions = tr_get_arg_constant(call, 1);
    if (row->kind != TR_ROW || !directions || (size_t)row->fields.count != tr_get_bytes(directions, 0).length + 1)
        return tr_fail(err, TR_BAD_SQL,
                       "VALUES_IN_ORDER is internal to the planner: write ARRAY_AGG(value ORDER BY key)");
    for (int i = 1; i < row->fields.count; i++)
        TR_TRY(tr_check_sortable(arena, tr_type_get_child(row, i), call->pos, err));
    tr_rule_set_type(arena, call, tr_type_make_array(arena, tr_type_get_child(row, 0)));
    return TR_OK;
}

static tr_status append(tr_call *call, tr_error *err) { return tr_build_lists(call, 1, add_appended); }
static tr_status prepend(tr_call *call, tr_error *err) { return tr_build_lists(call, 1, add_prepended); }
static tr_status concat(tr_call *call, tr_error *err) {
    return tr_build_lists(call, call->arg_count, add_concatenated);
}
static tr_status remove_value(tr_call *call, tr_error *err) { return tr_build_lists(call, 1, add_unmatched); }
static tr_status reverse(tr_call *call, tr_error *err) { return tr_build_lists(call, 1, add_reversed); }
static tr_status sort_by_keys(tr_call *call, tr_error *err) { return tr_build_lists(call, 1, add_by_keys); }
static tr_status sort(tr_call *call, tr_error *err) { return tr_build_lists(call, call->arg_count, add_sorted); }

/* From 1. A negative position counts from the end, and 0 means the first. */
static int64_t normalize_position(int32_t position, uint32_t length) {
    return position < 0 ? (int64_t)length + 1 + position : TR_MAX(position, 1);
}

static tr_status slice(tr_call *call, tr_error *err) {
    tr_span *out = tr_call_allocate_result(call);
    call->result.children = call->args[0].children;
    TR_EACH_VALID_ROW(call, row) {
        tr_span span = tr_get_span(&call->args[0], row);
        int64_t first = normalize_position(TR_ARG(call, 1, int32_t)[row], span.length);
        int64_t last =
            call->arg_count > 2 ? normalize_position(TR_ARG(call, 2, int32_t)[row], span.length) : span.length;
        first = TR_MAX(first, 1);
        last = TR_MIN(last, span.length);
        if (first <= last) out[row] = (tr_span){span.offset + (uint32_t)first - 1, (uint32_t)(last - first + 1)};
    }
    return TR_OK;
}

static tr_status infer_append_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    return tr_rule_match_element(arena, call, &call->type, err);
}

static tr_status infer_remove_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(infer_append_type(arena, call, err));
    call->type = tr_get_arg_type(call, 0);
    return TR_OK;
}

const tr_function tr_array_edit_functions[] = {
    {"ARRAY_APPEND", "(ARRAY, ANY) -> ARRAY", append, "The array with the value at its end.", 0, infer_append_type},
    {"ARRAY_PREPEND", "(ARRAY, ANY) -> ARRAY", prepend, "The array with the value at its start.", 0, infer_append_type},
    {"ARRAY_CONCAT", "(ARRAY ...) -> ARRAY", concat, "The arrays one after another.", 0, tr_rule_unify_collections},
    {"ARRAY_REMOVE", "(ARRAY, ANY) -> $1", remove_value, "The array without the value, which may be NULL.", 0,
     infer_remove_type},
    {"ARRAY_REVERSE", "(ARRAY) -> $1", reverse, "The elements from last to first."},
    {"ARRAY_SORT", "(ARRAY [, BOOLEAN, BOOLEAN]) -> $1", sort,
     "Sorts upwards, unless the second argument is FALSE. The third says whether NULLs come first; by default they "
     "count as least.",
     0, tr_rule_require_sortable},
    {"VALUES_IN_ORDER", "(ARRAY, STRING) -> ARRAY", sort_by_keys,
     "The first field of each row, sorted by the others. Each has a letter: A or D for its direction, in lower case if "
     "NULLs come last.",
     TR_HIDDEN, infer_sort_by_keys_type},
    {"ARRAY_SLICE", "(ARRAY, INT [, INT]) -> $1", slice,
     "The elements from one position to another, or to the end. A negative position counts from the end."},
    {0},
};
