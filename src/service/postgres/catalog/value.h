/* value.h: the types and values of catalog queries. */
#pragma once

#include "service/postgres/catalog/context.h"

/* A scalar type, with or without the flags. The common type of two numeric or two string types is the later one. */
typedef int pg_type;
enum {
    PG_UNKNOWN, /* A string literal, a NULL or a parameter, until its use gives it a type. */
    PG_BOOL,
    PG_INT2,
    PG_INT4,
    PG_INT8,
    PG_FLOAT, /* Only row estimates have this type, so its values are integers. */
    PG_OID,
    PG_REGCLASS,
    PG_REGTYPE,
    PG_REGNAMESPACE,
    PG_REGPROC,
    PG_CHAR, /* "char". Its values are strings. */
    PG_TEXT,
    PG_RECORD, /* The (x, n) of _pg_expandarray, stored as an array. */
    PG_ARRAY = 16,
    PG_VECTOR = 32, /* With PG_ARRAY: int2vector or oidvector, which clients receive as text. */
};

static inline pg_type pg_get_scalar_type(pg_type type) { return type & (PG_ARRAY - 1); }
static inline bool pg_is_numeric(pg_type type) { return type >= PG_INT2 && type <= PG_REGPROC; }
static inline bool pg_is_string(pg_type type) { return type == PG_UNKNOWN || type == PG_CHAR || type == PG_TEXT; }

/* Column lists and function signatures write a type as a letter, in upper case for its array. */
pg_type tr_pgc_get_type_by_code(char code);
pg_type tr_pgc_find_type(const char *name); /* PG_UNKNOWN if there is none. */
const char *tr_pgc_get_type_name(pg_context *context, pg_type type);
uint32_t tr_pgc_get_type_oid(pg_type type); /* Of the type in which a client sends such a parameter. */

typedef enum : uint8_t { PG_NULL_VALUE, PG_BOOL_VALUE, PG_INTEGER_VALUE, PG_TEXT_VALUE, PG_ARRAY_VALUE } pg_value_kind;

typedef struct pg_value {
    pg_value_kind kind;
    bool is_vector; /* An array whose first index is 0. */
    int count;      /* Of `items`. */
    union {
        int64_t integer; /* A boolean is 0 or 1. */
        const char *text;
        const struct pg_value *items;
    };
} pg_value;
typedef TR_LIST(pg_value) pg_values;
typedef TR_LIST(const pg_value *) pg_rows;

#define PG_NULL ((pg_value){})
static inline pg_value pg_make_bool(bool value) { return (pg_value){PG_BOOL_VALUE, .integer = value}; }
static inline pg_value pg_make_integer(int64_t value) { return (pg_value){PG_INTEGER_VALUE, .integer = value}; }
static inline pg_value pg_make_text(const char *text) {
    return text ? (pg_value){PG_TEXT_VALUE, .text = text} : PG_NULL;
}
static inline pg_value pg_make_array(pg_values values) {
    return (pg_value){PG_ARRAY_VALUE, .count = values.count, .items = values.items};
}
static inline bool pg_is_null(pg_value value) { return value.kind == PG_NULL_VALUE; }
static inline bool pg_is_true(pg_value value) { return value.kind == PG_BOOL_VALUE && value.integer; }
static inline int pg_get_lower_bound(pg_value array) { return !array.is_vector; }

pg_value tr_pgc_copy_buffer(pg_context *context, const tr_buffer *text);
/* For two values of one type. NULL equals NULL and comes last. Text is in the order of its bytes. */
int tr_pgc_compare(pg_context *context, pg_value a, pg_value b);
bool tr_pgc_can_cast(pg_type from, pg_type to);
pg_value tr_pgc_cast(pg_context *context, pg_value value, pg_type from, pg_type to, tr_pos pos);
