#include "expr/value_hash.h"

#include <math.h>

#include "base/hash.h"
#include "base/random.h"
#include "column/calendar.h"
#include "column/decimal.h"
#include "expr/aggregate/values.h"

/* Arbitrary, so that neither collides with a likely integer. */
static constexpr uint64_t NULL_HASH = 0x6E756C6C2D686173;
static constexpr uint64_t FRACTION_SALT = 0x9FB21C651E98DF25;

static constexpr int DOUBLE_DIGITS = 15;

static uint64_t mix(uint64_t value) { return tr_random_next(&(tr_random){value}); }
static uint64_t mix_pair(uint64_t first, uint64_t second) { return mix(mix(first) + second); }

static uint64_t hash_double(double value) {
    if (fabs(value) < 0x1p63 && value == trunc(value)) return mix((uint64_t)(int64_t)value);
    return mix_pair(FRACTION_SALT, (uint64_t)tr_double_to_ordered(value));
}

static uint64_t hash_decimal(tr_decimal value) {
    for (; value.scale > 0; value.scale--) {
        const tr_int128 tens = tr_fits_int64(value.unscaled) ? (int64_t)value.unscaled / 10 : value.unscaled / 10;
        if (tens * 10 != value.unscaled) break;
        value.unscaled = tens;
    }
    if (value.scale == 0 && tr_fits_int64(value.unscaled)) return mix((uint64_t)value.unscaled);
    /* With so few digits, no other such decimal has the same nearest double. */
    if (tr_abs_int128(value.unscaled) < (tr_uint128)tr_powers_of_ten[DOUBLE_DIGITS])
        return hash_double(tr_decimal_to_double(value));
    return mix_pair(mix_pair((uint64_t)value.scale, (uint64_t)(value.unscaled >> 64)), (uint64_t)value.unscaled);
}

/* The entries of a map have no order, so theirs are added up. */
static void hash_lists(tr_arena *arena, const tr_vector *lists, uint64_t *hashes) {
    uint64_t *elements = tr_hash_values(arena, &lists->children[0]);
    const bool ordered = lists->type->kind == TR_ARRAY;
    if (!ordered) tr_extend_value_hashes(arena, &lists->children[1], elements);
    for (size_t row = 0; row < lists->row_count; row++) {
        const tr_span span = tr_get_span(lists, row);
        uint64_t hash = span.length;
        for (size_t at = span.offset; at < span.offset + span.length; at++)
            hash = ordered ? mix_pair(hash, elements[at]) : hash + elements[at];
        hashes[row] = mix(hash);
    }
}

static void hash_values(tr_arena *arena, const tr_vector *values, uint64_t *restrict hashes) {
    const tr_type *type = values->type;
    const size_t rows = values->row_count;
    if (type->kind == TR_ROW) {
        memset(hashes, 0, rows * sizeof *hashes);
        for (int i = 0; i < type->fields.count; i++) {
            const tr_vector field = tr_vector_slice(arena, &values->children[i], 0, rows);
            tr_extend_value_hashes(arena, &field, hashes);
        }
    } else if (tr_is_nested(type)) {
        hash_lists(arena, values, hashes);
    } else if (tr_type_get_layout(type) == TR_LAYOUT_BYTES) {
        for (size_t row = 0; row < rows; row++) hashes[row] = tr_hash(tr_get_bytes(values, row));
    } else if (tr_is_floating(type)) {
        const double *numbers = tr_values_as_double(arena, values);
        for (size_t row = 0; row < rows; row++) hashes[row] = hash_double(numbers[row]);
    } else if (type->kind == TR_DECIMAL) {
        for (size_t row = 0; row < rows; row++)
            hashes[row] = hash_decimal((tr_decimal){tr_get_integer(values, row), type->scale});
    } else if (tr_type_get_layout(type) == TR_LAYOUT_I128) {
        for (size_t row = 0; row < rows; row++) {
            const tr_timestamp time = tr_vector_get_timestamp(values, row);
            hashes[row] = time.sub_ns ? mix_pair((uint64_t)time.ms, (uint64_t)time.sub_ns) : mix((uint64_t)time.ms);
        }
    } else {
        const int64_t *numbers = tr_values_as_int64(arena, values);
        for (size_t row = 0; row < rows; row++) hashes[row] = mix((uint64_t)numbers[row]);
    }
}

uint64_t *tr_hash_values(tr_arena *arena, const tr_vector *values) {
    uint64_t *hashes = TR_RAW_ARRAY(arena, uint64_t, values->row_count);
    hash_values(arena, values, hashes);
    for (size_t row = 0; values->nulls && row < values->row_count; row++)
        if (values->nulls[row]) hashes[row] = NULL_HASH;
    return hashes;
}

void tr_extend_value_hashes(tr_arena *arena, const tr_vector *values, uint64_t *hashes) {
    const uint64_t *more = tr_hash_values(arena, values);
    for (size_t row = 0; row < values->row_count; row++) hashes[row] = mix_pair(hashes[row], more[row]);
}

static const struct {
    char letter;
    tr_type_kind first, last;
    const char *name;
} domains[] = {
    {'n', TR_TINYINT, TR_DOUBLE, "numbers"},
    {'s', TR_CHAR, TR_VARCHAR, "text"},
    {'x', TR_BINARY, TR_VARBINARY, "bytes"},
    {'b', TR_BOOLEAN, TR_BOOLEAN, "booleans"},
    {'d', TR_DATE, TR_DATE, "dates"},
    {'t', TR_TIME, TR_TIME, "times of day"},
    {'T', TR_TIMESTAMP, TR_TIMESTAMP, "TIMESTAMP values"},
    {'Z', TR_TIMESTAMP_LTZ, TR_TIMESTAMP_LTZ, "TIMESTAMP_LTZ values"},
    {'Y', TR_INTERVAL_MONTHS, TR_INTERVAL_MONTHS, "intervals of months"},
    {'D', TR_INTERVAL_MILLIS, TR_INTERVAL_MILLIS, "intervals of time"},
    {'u', TR_UUID, TR_UUID, "UUIDs"},
    {'v', TR_VARIANT, TR_VARIANT, "VARIANT values"},
    {'B', TR_BITMAP, TR_BITMAP, "bitmaps"},
    {'a', TR_ARRAY, TR_ARRAY, "arrays"},
    {'m', TR_MAP, TR_MULTISET, "maps"},
    {'r', TR_ROW, TR_ROW, "rows"},
};

char tr_get_value_domain(const tr_type *type) {
    for (size_t i = 0; i < TR_COUNT(domains); i++)
        if (type->kind >= domains[i].first && type->kind <= domains[i].last) return domains[i].letter;
    return TR_ANY_DOMAIN;
}

const char *tr_get_value_domain_name(char domain) {
    for (size_t i = 0; i < TR_COUNT(domains); i++)
        if (domains[i].letter == domain) return domains[i].name;
    return "values of no known type";
}
