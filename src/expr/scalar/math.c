/* Powers, logarithms, trigonometry, and the signs and digits of numbers. */
#include <math.h>

#include "column/decimal.h"
#include "expr/scalar/kernel.h"

#define UNARY_KERNEL(name, value)                                                                                      \
    static tr_status name(tr_call *call, tr_error *err) {                                                              \
        TR_MAP_UNARY(call, double, double, value);                                                                     \
        return TR_OK;                                                                                                  \
    }
#define BINARY_KERNEL(name, value)                                                                                     \
    static tr_status name(tr_call *call, tr_error *err) {                                                              \
        TR_MAP_BINARY(call, double, double, value);                                                                    \
        return TR_OK;                                                                                                  \
    }

/* C makes 1 to any power 1; Java does not. */
BINARY_KERNEL(power, fabs(a) == 1 && !isfinite(b) ? NAN : pow(a, b))
UNARY_KERNEL(square_root, sqrt(a))
UNARY_KERNEL(exponential, exp(a))
UNARY_KERNEL(natural_log, log(a))
UNARY_KERNEL(decimal_log, log10(a))
UNARY_KERNEL(binary_log, log(a) / M_LN2)
BINARY_KERNEL(log_to_base, log(b) / log(a))
UNARY_KERNEL(sine, sin(a))
UNARY_KERNEL(cosine, cos(a))
UNARY_KERNEL(tangent, tan(a))
UNARY_KERNEL(cotangent, 1 / tan(a))
UNARY_KERNEL(arc_sine, asin(a))
UNARY_KERNEL(arc_cosine, acos(a))
UNARY_KERNEL(arc_tangent, atan(a))
BINARY_KERNEL(arc_tangent2, atan2(a, b))
UNARY_KERNEL(hyperbolic_sine, sinh(a))
UNARY_KERNEL(hyperbolic_cosine, cosh(a))
UNARY_KERNEL(hyperbolic_tangent, tanh(a))
UNARY_KERNEL(degrees, (180 / M_PI) * a)
UNARY_KERNEL(radians, (M_PI / 180) * a)

static tr_status rewrite_as_pi(tr_arena *arena, tr_expr *call, tr_error *err) {
    *call = *tr_expr_make_double(arena, M_PI);
    return TR_OK;
}

static tr_status rewrite_as_e(tr_arena *arena, tr_expr *call, tr_error *err) {
    *call = *tr_expr_make_double(arena, M_E);
    return TR_OK;
}

/* A DECIMAL without integer digits cannot represent 1. */
static tr_status infer_sign_type(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *type = call->type;
    if (type->kind != TR_DECIMAL || type->scale < type->precision) return TR_OK;
    int scale = TR_MIN(type->scale, TR_MAX_DIGITS - 1);
    tr_rule_set_type(arena, call, tr_type_make_decimal(arena, scale + 1, scale));
    return TR_OK;
}

static tr_status sign(tr_call *call, tr_error *err) {
    const tr_type *type = call->expr->type;
    if (type->kind == TR_DOUBLE) {
        TR_MAP_UNARY(call, double, double, a > 0 ? 1 : a < 0 ? -1 : a);
    } else if (type->kind == TR_FLOAT) {
        TR_MAP_UNARY(call, float, float, a > 0 ? 1 : a < 0 ? -1 : a);
    } else {
        const tr_int128 *values = tr_values_as_int128(call->scratch, &call->args[0]);
        tr_call_allocate_raw_result(call);
        for (size_t row = 0; row < call->rows; row++)
            tr_integer_store(type, tr_vector_get_slot(&call->result, row),
                             TR_COMPARE(values[row], 0) * tr_powers_of_ten[type->scale]);
    }
    return TR_OK;
}

static tr_status write_in_base(tr_call *call, int digit_bits) {
    tr_bytes *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) {
        char digits[64], *end = digits + sizeof digits, *first = end;
        for (uint64_t rest = TR_ARG(call, 0, uint64_t)[row]; rest || first == end; rest >>= digit_bits)
            *--first = "0123456789ABCDEF"[rest & ((1u << digit_bits) - 1)];
        out[row] = tr_arena_copy_bytes(call->scratch, (tr_bytes){first, (size_t)(end - first)});
    }
    return TR_OK;
}

static tr_status binary_digits(tr_call *call, tr_error *err) { return write_in_base(call, 1); }
static tr_status hex_digits(tr_call *call, tr_error *err) { return write_in_base(call, 4); }

static tr_status is_nan(tr_call *call, tr_error *err) {
    TR_MAP_UNARY(call, double, uint8_t, isnan(a) != 0);
    return TR_OK;
}

const tr_function tr_math_functions[] = {
    {"POWER", "(DOUBLE, DOUBLE) -> DOUBLE", power, "The first to the power of the second."},
    {"SQRT", "(DOUBLE) -> DOUBLE", square_root, "The square root; NaN below zero."},
    {"EXP", "(DOUBLE) -> DOUBLE", exponential, "e to that power."},
    {"LN", "(DOUBLE) -> DOUBLE", natural_log, "The natural logarithm; -Infinity at zero and NaN below."},
    {"LOG", "(DOUBLE) -> DOUBLE", natural_log, "The same as LN."},
    {"LOG", "(DOUBLE, DOUBLE) -> DOUBLE", log_to_base, "The logarithm of the second, with the first as its base."},
    {"LOG10", "(DOUBLE) -> DOUBLE", decimal_log, "The logarithm to base 10."},
    {"LOG2", "(DOUBLE) -> DOUBLE", binary_log, "The logarithm to base 2."},
    {"SIN", "(DOUBLE) -> DOUBLE", sine, "The sine of an angle in radians."},
    {"COS", "(DOUBLE) -> DOUBLE", cosine, "The cosine."},
    {"TAN", "(DOUBLE) -> DOUBLE", tangent, "The tangent."},
    {"COT", "(DOUBLE) -> DOUBLE", cotangent, "The cotangent."},
    {"ASIN", "(DOUBLE) -> DOUBLE", arc_sine, "The angle with that sine."},
    {"ACOS", "(DOUBLE) -> DOUBLE", arc_cosine, "The angle with that cosine."},
    {"ATAN", "(DOUBLE) -> DOUBLE", arc_tangent, "The angle with that tangent."},
    {"ATAN2", "(DOUBLE, DOUBLE) -> DOUBLE", arc_tangent2, "The angle of a point, given as y and then x."},
    {"SINH", "(DOUBLE) -> DOUBLE", hyperbolic_sine, "The hyperbolic sine."},
    {"COSH", "(DOUBLE) -> DOUBLE", hyperbolic_cosine, "The hyperbolic cosine."},
    {"TANH", "(DOUBLE) -> DOUBLE", hyperbolic_tangent, "The hyperbolic tangent."},
    {"DEGREES", "(DOUBLE) -> DOUBLE", degrees, "Radians as degrees."},
    {"RADIANS", "(DOUBLE) -> DOUBLE", radians, "Degrees as radians."},
    {"PI", "() -> DOUBLE", nullptr, "3.141592653589793.", 0, rewrite_as_pi},
    {"E", "() -> DOUBLE", nullptr, "2.718281828459045.", 0, rewrite_as_e},
    {"SIGN", "(NUMERIC) -> $1", sign, "-1, 0 or 1, by the sign of the number. NaN stays NaN.", 0, infer_sign_type},
    {"IS_NAN", "(DOUBLE) -> BOOLEAN", is_nan, "Whether the number is NaN."},
    {"BIN", "(BIGINT) -> STRING", binary_digits, "The binary digits; all 64 for a negative number."},
    {"HEX", "(BIGINT) -> STRING", hex_digits, "The hexadecimal digits; all 16 for a negative number."},
    {0},
};
