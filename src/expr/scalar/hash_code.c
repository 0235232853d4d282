/* HASH_CODE. Jobs bucket rows by it, so it must return the numbers that Java's hashCode methods specify. */
#include <math.h>
#include <utf8proc.h>

#include "column/calendar.h"
#include "column/decimal.h"
#include "expr/scalar/kernel.h"

static uint32_t fold_halves(uint64_t bits) { return (uint32_t)(bits ^ bits >> 32); }

/* Over UTF-16 units, and without its sign. */
static uint32_t hash_text(tr_bytes text) {
    uint32_t hash = 0;
    for (size_t at = 0; at < text.length;) {
        utf8proc_int32_t code = (unsigned char)text.data[at];
        utf8proc_ssize_t length = 1;
        if (code >= 0x80)
            length = utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.length - at), &code);
        if (length < 0) code = 0xFFFD;
        at += length < 0 ? 1 : (size_t)length;
        if (code > 0xFFFF) {
            hash = hash * 31 + (0xD800 + ((uint32_t)(code - 0x10000) >> 10));
            code = 0xDC00 + (code & 0x3FF);
        }
        hash = hash * 31 + (uint32_t)code;
    }
    return hash > INT32_MAX ? 0 - hash : hash;
}

static uint32_t hash_decimal(tr_int128 unscaled, int scale) {
    uint32_t hash = 0;
    for (int shift = 96; shift >= 0; shift -= 32) hash = hash * 31 + (uint32_t)(tr_abs_int128(unscaled) >> shift);
    return (unscaled < 0 ? 0 - hash : hash) * 31 + (uint32_t)scale;
}

static uint32_t hash_value(const tr_vector *vector, size_t row) {
    switch (vector->type->kind) {
    case TR_BOOLEAN: return tr_is_true(vector, row) ? 1231 : 1237;
    case TR_BIGINT: return fold_halves(TR_VALUES(vector, uint64_t)[row]);
    case TR_DECIMAL: return hash_decimal(tr_get_integer(vector, row), vector->type->scale);
    case TR_FLOAT: return isnan(TR_VALUES(vector, float)[row]) ? 0x7FC00000 : TR_VALUES(vector, uint32_t)[row];
    case TR_DOUBLE:
        return isnan(TR_VALUES(vector, double)[row]) ? 0x7FF80000 : fold_halves(TR_VALUES(vector, uint64_t)[row]);
    case TR_CHAR:
    case TR_VARCHAR: return hash_text(tr_get_bytes(vector, row));
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: {
        tr_timestamp time = tr_vector_get_timestamp(vector, row);
        return fold_halves((uint64_t)time.ms) * 31 + (uint32_t)time.sub_ns;
    }
    default: return (uint32_t)tr_get_integer(vector, row);
    }
}

static tr_status hash_code(tr_call *call, tr_error *err) {
    uint32_t *out = tr_call_allocate_result(call);
    TR_EACH_VALID_ROW(call, row) out[row] = hash_value(&call->args[0], row);
    return TR_OK;
}

static tr_status check_hashable(tr_arena *arena, tr_expr *call, tr_error *err) {
    const tr_type *type = tr_get_arg_type(call, 0);
    if (!tr_is_nested(type) && !tr_is_binary(type) && !tr_is_encoded(type) && !tr_is_interval(type)) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "cannot apply HASH_CODE to %s", tr_type_get_name(arena, type)),
                        "CAST it to STRING first");
}

const tr_function tr_hash_code_functions[] = {
    {"HASH_CODE", "(ANY) -> INT", hash_code,
     "Java's hash code of a number, a BOOLEAN, a date or a time; for text, its absolute value.", 0, check_hashable},
    {0},
};
