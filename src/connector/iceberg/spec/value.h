/* value.h: single values of Iceberg's primitive types, as in partitions, bounds and defaults. */
#pragma once

#include "column/builder.h"
#include "connector/iceberg/spec/schema.h"

/* A zeroed value is NULL. */
typedef struct {
    enum { TR_ICEBERG_NULL_VALUE, TR_ICEBERG_INTEGER_VALUE, TR_ICEBERG_REAL_VALUE, TR_ICEBERG_BYTES_VALUE } kind;
    union {
        tr_int128 integer; /* Also a boolean, an unscaled decimal, and a date or a time in its type's unit. */
        double real;
        tr_bytes bytes;
    };
} tr_iceberg_value;

static inline tr_iceberg_value tr_iceberg_make_integer(tr_int128 integer) {
    return (tr_iceberg_value){TR_ICEBERG_INTEGER_VALUE, .integer = integer};
}
static inline tr_iceberg_value tr_iceberg_make_bytes(tr_bytes bytes) {
    return (tr_iceberg_value){TR_ICEBERG_BYTES_VALUE, .bytes = bytes};
}

/* NULL comes first, and NaN last. */
int tr_iceberg_compare_values(tr_iceberg_value a, tr_iceberg_value b);
/* Appends bytes that are equal for equal values, whatever their type has been promoted to. */
void tr_iceberg_add_value_key(tr_buffer *key, tr_iceberg_value value);

/* The specification's binary single-value serialization. Decoding accepts that of a narrower type. It returns NULL if
 * `bytes.data` is nullptr or the length is invalid, and points into `bytes`. */
tr_iceberg_value tr_iceberg_decode_value(const tr_iceberg_field *type, tr_bytes bytes);
tr_bytes tr_iceberg_encode_value(tr_arena *arena, const tr_iceberg_field *type, tr_iceberg_value value);
/* Writes `value` in big-endian two's complement, and returns the shortest suffix of `out` that holds it. */
tr_bytes tr_iceberg_write_unscaled(char out[static 16], tr_int128 value);

/* `vector` has a SQL type that `type` can store. Text is shared. */
tr_iceberg_value tr_iceberg_get_value(const tr_iceberg_field *type, const tr_vector *vector, size_t row);
/* Returns false if the type of `builder` cannot hold `value`. Text is shared. */
[[nodiscard]] bool tr_iceberg_build_value(const tr_iceberg_field *type, tr_iceberg_value value, tr_builder *builder);

/* The specification's JSON single-value serialization, in which a struct's keys are field IDs. Field names are accepted
 * too, as are an array that is indexed by field ID, and an integer for a date or a time. Returns false if `json` is not
 * a value of `type`. nullptr is NULL. */
[[nodiscard]] bool tr_iceberg_build_json_value(const tr_iceberg_field *type, const json_t *json, tr_builder *builder);
json_t *tr_iceberg_serialize_value(tr_arena *arena, const tr_iceberg_field *type, tr_iceberg_value value);

const char *tr_iceberg_generate_uuid(tr_arena *arena);
