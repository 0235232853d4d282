/* = <> < <= > >= and IS DISTINCT FROM. */
#include "expr/scalar/comparison.h"

#include "column/decimal.h"
#include "expr/scalar/kernel.h"

bool tr_has_same_representation(const tr_type *a, const tr_type *b) {
    if (tr_is_nested(a) || tr_is_nested(b)) return tr_type_equal(a, b);
    if (tr_type_get_layout(a) != tr_type_get_layout(b)) return false;
    return tr_type_get_layout(a) == TR_LAYOUT_BYTES || (a->kind == b->kind && a->scale == b->scale);
}

/* The type to which a string is cast for comparison with `other`: wide enough to keep all its digits. */
static const tr_type *get_text_coercion_type(tr_arena *arena, const tr_type *other) {
    if (tr_is_exact(other)) return tr_type_make_decimal(arena, TR_MAX_DIGITS, 18);
    if (tr_is_binary(other)) return tr_type_from_kind(TR_VARBINARY);
    if (other->kind == TR_TIME || (tr_is_timestamp(other) && other->precision < 3))
        return tr_type_make_sized(arena, other->kind, 3);
    return other;
}

static tr_status reject_operands(tr_arena *arena, const tr_type *a, const tr_type *b, tr_error *err) {
    return tr_with_hint(
        err,
        tr_fail(err, TR_BAD_SQL, "cannot compare %s with %s", tr_type_get_name(arena, a), tr_type_get_name(arena, b)),
        "CAST one of them to the other's type");
}

static tr_status coerce_text_operands(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *other = nullptr;
    for (int i = 0; i < call->args.count && !other; i++)
        if (!tr_is_string(tr_get_arg_type(call, i)) && tr_get_arg_type(call, i)->kind != TR_NULL)
            other = tr_get_arg_type(call, i);
    for (int i = 0; other && i < call->args.count; i++) {
        const tr_type *type = tr_get_arg_type(call, i);
        if (!tr_is_string(type) || !tr_can_cast(type, other, TR_CAST_EXPLICIT)) continue;
        /* As in Flink, a test for equality with a date or a time is NULL for malformed text, unless that is a literal.
         */
        const bool is_lenient = other->kind >= TR_DATE && other->kind <= TR_TIMESTAMP_LTZ &&
                                !tr_get_arg_constant(call, i) &&
                                (tr_expr_is_call(call, "=") || tr_expr_is_call(call, "<>"));
        TR_TRY(tr_expr_make_cast(arena, call->args.items[i], get_text_coercion_type(arena, other),
                                 is_lenient ? TR_CAST_TRY : TR_CAST_EXPLICIT, call->pos, &call->args.items[i], err));
    }
    return TR_OK;
}

tr_status tr_rule_compare(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(coerce_text_operands(arena, call, err));
    const tr_type *common = tr_get_arg_type(call, 0);
    int finest_scale = common->scale;
    for (int i = 1; i < call->args.count; i++) {
        const tr_type *type = tr_get_arg_type(call, i), *wider = tr_get_common_type(arena, common, type);
        if (!wider) return reject_operands(arena, common, type, err);
        common = wider;
        finest_scale = TR_MAX(finest_scale, type->scale);
    }
    bool loses_digits = common->kind == TR_DECIMAL && common->scale < finest_scale;
    for (int i = 0; i < call->args.count && !loses_digits; i++)
        if (!tr_has_same_representation(tr_get_arg_type(call, i), common))
            TR_TRY(tr_rule_cast_arg(arena, call, i, common, err));
    tr_rule_set_type(arena, call, tr_type_from_kind(TR_BOOLEAN));
    return TR_OK;
}

static bool has_order(const tr_type *type) {
    for (int i = 0; i < type->fields.count; i++)
        if (!has_order(tr_type_get_child(type, i))) return false;
    return type->kind != TR_MAP && type->kind != TR_MULTISET && type->kind != TR_VARIANT && type->kind != TR_BITMAP;
}

static tr_status infer_ordering_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    TR_TRY(tr_rule_compare(arena, call, err));
    if (has_order(tr_get_arg_type(call, 0))) return TR_OK;
    return tr_with_hint(
        err, tr_fail(err, TR_BAD_SQL, "values of %s have no order", tr_type_get_name(arena, tr_get_arg_type(call, 0))),
        "compare them with = or <>, or compare their parts");
}

static bool are_children_equal(const tr_vector *a, size_t a_row, const tr_vector *b, size_t b_row) {
    for (int i = 0; i < a->type->fields.count; i++)
        if (!tr_values_are_not_distinct(&a->children[i], a_row, &b->children[i], b_row)) return false;
    return true;
}

bool tr_values_are_not_distinct(const tr_vector *a, size_t a_row, const tr_vector *b, size_t b_row) {
    if (!tr_is_nested(a->type) || tr_is_null(a, a_row) || tr_is_null(b, b_row))
        return tr_vector_compare(a, a_row, b, b_row) == 0;
    if (a->type->kind == TR_ROW) return are_children_equal(a, a_row, b, b_row);
    tr_span left = tr_get_span(a, a_row), right = tr_get_span(b, b_row);
    if (left.length != right.length) return false;
    size_t candidate_count = a->type->kind == TR_ARRAY ? 1 : left.length;
    for (size_t i = 0; i < left.length; i++) {
        /* The search starts at the same position, where the entry usually is. */
        bool found = false;
        for (size_t step = 0; step < candidate_count && !found; step++)
            found = are_children_equal(a, left.offset + i, b, right.offset + (i + step) % left.length);
        if (!found) return false;
    }
    return true;
}

typedef enum { EQUAL, LESS, LESS_OR_EQUAL } relation;

#define HOLDS(expected, a, b) ((expected) == EQUAL ? (a) == (b) : (expected) == LESS ? (a) < (b) : (a) <= (b))
#define COMPARE_NUMBERS(type)                                                                                          \
    for (size_t row = 0; row < rows; row++) out[row] = HOLDS(expected, ((const type *)a)[row], ((const type *)b)[row])

static int compare_decimals(const tr_vector *a, const tr_vector *b, size_t row) {
    if (tr_is_null(a, row) || tr_is_null(b, row)) return 0;
    return tr_decimal_compare((tr_decimal){tr_get_integer(a, row), a->type->scale},
                              (tr_decimal){tr_get_integer(b, row), b->type->scale});
}

/* Selects the rows of equal length first, since a branch on each row's length would be unpredictable. */
static void mark_equal_texts(uint8_t *restrict out, const tr_bytes *a, const tr_bytes *b, size_t rows) {
    constexpr size_t BLOCK_ROWS = 256;
    memset(out, false, rows);
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        size_t selected[BLOCK_ROWS], count = 0;
        for (size_t row = first; row < TR_MIN(first + BLOCK_ROWS, rows); row++) {
            selected[count] = row;
            count += a[row].length == b[row].length;
        }
        for (size_t i = 0; i < count; i++) out[selected[i]] = tr_bytes_equal(a[selected[i]], b[selected[i]]);
    }
}

TR_INLINE void compare_vectors(uint8_t *restrict out, const tr_vector *left, const tr_vector *right,
                               relation expected) {
    const void *a = left->values, *b = right->values;
    size_t rows = left->row_count;
    if (tr_is_exact(left->type) && !tr_has_same_representation(left->type, right->type)) {
        for (size_t row = 0; row < rows; row++) out[row] = HOLDS(expected, compare_decimals(left, right, row), 0);
        return;
    }
    switch (tr_type_get_layout(left->type)) {
    case TR_LAYOUT_I8: COMPARE_NUMBERS(int8_t); break;
    case TR_LAYOUT_I16: COMPARE_NUMBERS(int16_t); break;
    case TR_LAYOUT_I32: COMPARE_NUMBERS(int32_t); break;
    case TR_LAYOUT_I64: COMPARE_NUMBERS(int64_t); break;
    case TR_LAYOUT_I128: COMPARE_NUMBERS(tr_int128); break;
    case TR_LAYOUT_F32: COMPARE_NUMBERS(float); break;
    case TR_LAYOUT_F64: COMPARE_NUMBERS(double); break;
    case TR_LAYOUT_BYTES:
        if (expected == EQUAL)
            mark_equal_texts(out, a, b, rows);
        else
            for (size_t row = 0; row < rows; row++)
                out[row] = HOLDS(expected, tr_bytes_compare(tr_get_bytes(left, row), tr_get_bytes(right, row)), 0);
        break;
    default:
        for (size_t row = 0; row < rows; row++)
            out[row] = expected == EQUAL ? tr_values_are_not_distinct(left, row, right, row)
                                         : HOLDS(expected, tr_vector_compare(left, row, right, row), 0);
    }
}

/* Relates argument `first` to the other one. */
TR_VECTORIZED static tr_status compare(tr_call *call, relation expected, int first) {
    uint8_t *out = tr_call_allocate_raw_result(call);
    const tr_vector *left = &call->args[first], *right = &call->args[1 - first];
    switch (expected) {
    case EQUAL: compare_vectors(out, left, right, EQUAL); break;
    case LESS: compare_vectors(out, left, right, LESS); break;
    case LESS_OR_EQUAL: compare_vectors(out, left, right, LESS_OR_EQUAL); break;
    }
    return TR_OK;
}

static tr_status invert_result(tr_call *call) {
    uint8_t *out = call->result.values;
    for (size_t row = 0, rows = call->rows; row < rows; row++) out[row] ^= 1;
    return TR_OK;
}

static tr_status equal(tr_call *call, tr_error *err) { return compare(call, EQUAL, 0); }
static tr_status less(tr_call *call, tr_error *err) { return compare(call, LESS, 0); }
static tr_status less_or_equal(tr_call *call, tr_error *err) { return compare(call, LESS_OR_EQUAL, 0); }
static tr_status greater(tr_call *call, tr_error *err) { return compare(call, LESS, 1); }
static tr_status greater_or_equal(tr_call *call, tr_error *err) { return compare(call, LESS_OR_EQUAL, 1); }

static tr_status not_equal(tr_call *call, tr_error *err) {
    TR_TRY(equal(call, err));
    return invert_result(call);
}

static tr_status not_distinct(tr_call *call, tr_error *err) {
    TR_TRY(equal(call, err));
    uint8_t *out = call->result.values;
    for (size_t row = 0; call->result.nulls && row < call->rows; row++)
        if (call->result.nulls[row]) out[row] = tr_is_null(&call->args[0], row) && tr_is_null(&call->args[1], row);
    call->result.nulls = nullptr;
    return TR_OK;
}

static tr_status distinct(tr_call *call, tr_error *err) {
    TR_TRY(not_distinct(call, err));
    return invert_result(call);
}

const tr_function tr_comparison_functions[] = {
    {"=", "(ANY, ANY) -> BOOLEAN", equal,
     "Whether the two are equal. Text that is compared with another type is read as that type.", 0, tr_rule_compare},
    {"<>", "(ANY, ANY) -> BOOLEAN", not_equal, "Whether the two differ.", 0, tr_rule_compare},
    {"<", "(ANY, ANY) -> BOOLEAN", less, "Whether the first is less. Text is ordered by its UTF-8 bytes.", 0,
     infer_ordering_type},
    {"<=", "(ANY, ANY) -> BOOLEAN", less_or_equal, "Whether the first is less or equal.", 0, infer_ordering_type},
    {">", "(ANY, ANY) -> BOOLEAN", greater, "Whether the first is greater.", 0, infer_ordering_type},
    {">=", "(ANY, ANY) -> BOOLEAN", greater_or_equal, "Whether the first is greater or equal.", 0, infer_ordering_type},
    {"IS DISTINCT FROM", "(ANY, ANY) -> BOOLEAN", distinct, "As `<>`, but NULL is a value like any other.",
     TR_NEVER_NULL, tr_rule_compare},
    {"IS NOT DISTINCT FROM", "(ANY, ANY) -> BOOLEAN", not_distinct, "As `=`, but NULL is a value like any other.",
     TR_NEVER_NULL, tr_rule_compare},
    {0},
};
