/* IN with a list. Constants go into a hash set; any other list becomes a chain of equalities. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/memory.h"
#include "expr/scalar/comparison.h"
#include "expr/scalar/kernel.h"

/* Up to this many integers or texts, a pass for each beats hashing. */
static constexpr int MAX_LINEAR_SCAN_VALUES = 8;

typedef struct {
    bool has_null;
    size_t mask;
    int slots[]; /* The number of an argument, or 0 where empty. */
} candidate_set;

static bool can_use_hash_set(const tr_expr *call) {
    const tr_type *type = tr_get_arg_type(call, 0);
    if (call->args.count == 2 || tr_is_nested(type) || tr_is_floating(type)) return false;
    for (int i = 1; i < call->args.count; i++)
        if (call->args.items[i]->kind != TR_EXPR_CONSTANT ||
            !tr_has_same_representation(type, tr_get_arg_type(call, i)))
            return false;
    return true;
}

static tr_status infer_in_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(tr_rule_compare(arena, call, err));
    if (can_use_hash_set(call)) return TR_OK;
    tr_exprs equalities = {0};
    for (int i = 1; i < call->args.count; i++) {
        const tr_expr *pair[] = {call->args.items[0], call->args.items[i]}, *equality;
        TR_TRY(tr_expr_make_call(arena, "=", (tr_exprs){pair, 2}, call->pos, &equality, err));
        TR_PUSH(arena, equalities, equality);
    }
    return tr_rule_rewrite(arena, call, "OR", equalities, err);
}

/* `width` is 0 for text. */
TR_INLINE tr_bytes get_bytes(const tr_vector *vector, size_t row, size_t width) {
    return width ? (tr_bytes){(const char *)vector->values + row * width, width} : tr_get_bytes(vector, row);
}

/* The slot that holds `value`, or the empty one where it belongs. */
TR_INLINE int *find_slot(candidate_set *set, const tr_vector *args, tr_bytes value, size_t width) {
    size_t at = tr_hash(value) & set->mask;
    while (set->slots[at] && !tr_bytes_equal(get_bytes(&args[set->slots[at]], 0, width), value))
        at = (at + 1) & set->mask;
    return &set->slots[at];
}

static candidate_set *make_set(const tr_call *call, size_t width) {
    size_t slots = 32;
    while (slots < 4 * (size_t)call->arg_count) slots *= 2;
    candidate_set *set = tr_alloc(sizeof *set + slots * sizeof *set->slots);
    set->mask = slots - 1;
    for (int i = 1; i < call->arg_count; i++) {
        if (tr_is_null(&call->args[i], 0))
            set->has_null = true;
        else
            *find_slot(set, call->args, get_bytes(&call->args[i], 0, width), width) = i;
    }
    return set;
}

TR_VECTORIZED static void scan_short_list(const tr_call *call, uint8_t *restrict found) {
    const int64_t *values = tr_values_as_int64(call->scratch, &call->args[0]);
    for (int i = 1; i < call->arg_count; i++) {
        if (tr_is_null(&call->args[i], 0)) continue;
        int64_t candidate = (int64_t)tr_get_integer(&call->args[i], 0);
        for (size_t row = 0, rows = call->rows; row < rows; row++) found[row] |= values[row] == candidate;
    }
}

/* Selects the rows of each candidate's length first, which takes no branch. */
static void scan_short_text_list(const tr_call *call, uint8_t *restrict found) {
    const tr_bytes *texts = call->args[0].values;
    uint32_t *selected = TR_RAW_ARRAY(call->scratch, uint32_t, call->rows);
    for (int i = 1; i < call->arg_count; i++) {
        if (tr_is_null(&call->args[i], 0)) continue;
        const tr_bytes candidate = tr_get_bytes(&call->args[i], 0);
        size_t count = 0;
        for (size_t row = 0, rows = call->rows; row < rows; row++) {
            selected[count] = (uint32_t)row;
            count += texts[row].length == candidate.length;
        }
        for (size_t j = 0; j < count; j++) found[selected[j]] |= tr_bytes_equal(texts[selected[j]], candidate);
    }
}

static tr_status in_constants(tr_call *call, tr_error *err) {
    const tr_vector *values = &call->args[0];
    tr_layout layout = tr_type_get_layout(values->type);
    size_t width = layout == TR_LAYOUT_BYTES ? 0 : tr_type_get_width(values->type);
    if (!call->cache) {
        call->cache = make_set(call, width);
        call->release = free;
    }
    candidate_set *set = call->cache;
    uint8_t *found = tr_call_allocate_non_null_result(call);
    tr_call_add_nulls(call, values);
    const bool is_short = call->arg_count - 1 <= MAX_LINEAR_SCAN_VALUES;
    if (is_short && layout <= TR_LAYOUT_I64)
        scan_short_list(call, found);
    else if (is_short && layout == TR_LAYOUT_BYTES)
        scan_short_text_list(call, found);
    else
        for (size_t row = 0; row < call->rows; row++)
            found[row] = *find_slot(set, call->args, get_bytes(values, row, width), width) != 0;
    for (size_t row = 0; set->has_null && row < call->rows; row++)
        if (!found[row]) tr_call_set_null(call, row);
    return TR_OK;
}

const tr_function tr_membership_functions[] = {
    {"IN", "(ANY, ANY ...) -> BOOLEAN", in_constants,
     "Whether the first equals any of the others. NULL if it equals none and one of them is NULL.",
     TR_ONE_ROW_CONSTANTS, infer_in_type},
    {0},
};
