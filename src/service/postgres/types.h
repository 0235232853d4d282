/* types.h: the PostgreSQL types that the port knows, and the one that represents each SQL type. */
#pragma once

#include "column/type.h"

typedef enum : uint32_t {
    TR_PG_UNSPECIFIED = 0,
    TR_PG_BOOL = 16,
    TR_PG_BYTEA = 17,
    TR_PG_CHAR = 18, /* "char", of one byte. */
    TR_PG_NAME = 19,
    TR_PG_INT8 = 20,
    TR_PG_INT2 = 21,
    TR_PG_INT4 = 23,
    TR_PG_TEXT = 25,
    TR_PG_OID = 26,
    TR_PG_JSON = 114,
    TR_PG_FLOAT4 = 700,
    TR_PG_FLOAT8 = 701,
    TR_PG_UNKNOWN = 705,
    TR_PG_BPCHAR = 1042,
    TR_PG_VARCHAR = 1043,
    TR_PG_DATE = 1082,
    TR_PG_TIME = 1083,
    TR_PG_TIMESTAMP = 1114,
    TR_PG_TIMESTAMPTZ = 1184,
    TR_PG_INTERVAL = 1186,
    TR_PG_NUMERIC = 1700,
    TR_PG_UUID = 2950,
    TR_PG_JSONB = 3802,
} tr_pg_oid;

/* A base type. The members are those of its row in pg_type. */
typedef struct {
    uint32_t oid, array_oid;
    const char *name;     /* "int4". Its array type has this name after an underscore. */
    const char *sql_name; /* "integer", as format_type shows it. */
    int16_t length;       /* In bytes, or -1 if it varies. */
    char category;
    tr_type_kind kind; /* The SQL type of a parameter of this type. */
} tr_pg_base_type;

extern const tr_pg_base_type tr_pg_base_types[];
extern const size_t tr_pg_base_type_count;

/* A base type, or a one-dimensional array of one. */
typedef struct {
    const tr_pg_base_type *base; /* nullptr for an OID that the port does not know. */
    bool is_array;
    int32_t modifier; /* As in pg_attribute.atttypmod; -1 for none. */
} tr_pg_type;

/* A ROW, a MAP, a MULTISET, a VARIANT, and an ARRAY of any of those or of arrays, is json. A scalar with a
 * `class_name`, which only a catalog query returns, has the type of that name. */
tr_pg_type tr_pg_type_from_sql(const tr_type *type);
tr_pg_type tr_pg_type_from_oid(uint32_t oid);
/* As format_type does: "numeric(10,2)", "timestamp(3) with time zone[]". */
void tr_pg_type_write_name(tr_buffer *out, tr_pg_type type);

static inline uint32_t tr_pg_type_get_oid(tr_pg_type type) {
    return type.is_array ? type.base->array_oid : type.base->oid;
}
static inline int16_t tr_pg_type_get_length(tr_pg_type type) { return type.is_array ? -1 : type.base->length; }
