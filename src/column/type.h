/* type.h: SQL types. Types are immutable, so they can be shared. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

typedef enum {
    TR_NULL, /* The type of a NULL literal, until type inference replaces it. */
    TR_BOOLEAN,
    TR_TINYINT,
    TR_SMALLINT,
    TR_INT,
    TR_BIGINT,
    TR_DECIMAL,
    TR_FLOAT,
    TR_DOUBLE,
    TR_CHAR,
    TR_VARCHAR, /* STRING is VARCHAR(TR_ANY_LENGTH). */
    TR_BINARY,
    TR_VARBINARY, /* BYTES likewise. */
    TR_DATE,
    TR_TIME,
    TR_TIMESTAMP,
    TR_TIMESTAMP_LTZ,
    TR_INTERVAL_MONTHS,
    TR_INTERVAL_MILLIS,
    /* These three are bytes in a standard encoding, which whoever produces a value must have validated. */
    TR_UUID,    /* 16 bytes, big-endian. */
    TR_VARIANT, /* Parquet's Variant encoding: the metadata, directly followed by the value. */
    TR_BITMAP,  /* A set of 32-bit integers, in the portable Roaring format. */
    TR_ARRAY,
    TR_MAP,
    TR_MULTISET, /* Stored as a map from element to INT count. */
    TR_ROW,
} tr_type_kind;

/* How a column of a type is stored. */
typedef enum {
    TR_LAYOUT_I8,   /* TINYINT; BOOLEAN as 0 or 1; NULL. */
    TR_LAYOUT_I16,  /* SMALLINT. */
    TR_LAYOUT_I32,  /* INT; DATE in days since 1970; TIME in ms of the day; months. */
    TR_LAYOUT_I64,  /* BIGINT; unscaled DECIMAL of up to 18 digits; timestamps of precision 0 to 3, in ms; ms. */
    TR_LAYOUT_I128, /* Wider DECIMAL; finer timestamps, in ns, since 64 bits of those do not reach the year 9999. */
    TR_LAYOUT_F32,
    TR_LAYOUT_F64,
    TR_LAYOUT_BYTES, /* tr_bytes, pointing into whatever holds the text. */
    TR_LAYOUT_LIST,  /* tr_span of the children: one for ARRAY, keys and values for MAP and MULTISET. */
    TR_LAYOUT_ROW,   /* No values: a child for each field, with the same row numbers. */
} tr_layout;

typedef enum { TR_NOT_TIME, TR_EVENT_TIME, TR_PROCESSING_TIME } tr_time_attribute;

enum { TR_ANY_LENGTH = INT32_MAX, TR_MAX_DIGITS = 38, TR_MAX_SHORT_DIGITS = 18, TR_UUID_BYTES = 16 };

typedef struct tr_type tr_type;
typedef struct {
    const char *name; /* nullptr for the children of ARRAY, MAP and MULTISET. */
    const tr_type *type;
} tr_field;
typedef TR_LIST(tr_field) tr_fields;

struct tr_type {
    tr_type_kind kind;
    bool nullable;
    tr_time_attribute time; /* Survives only a plain column reference. */
    int precision;          /* Digits, fraction digits or length, as the kind has it. */
    int scale;
    const char *qualifier; /* An interval's fields as they are shown, such as "DAY(2) TO SECOND(3)". May be nullptr. */
    tr_fields fields;
    const char *class_name; /* Makes a ROW a STRUCTURED type. May be nullptr. */
};

/* Static and nullable: STRING, BYTES, DECIMAL(10, 0), TIME(0), timestamps of precision 3. Not for nested kinds. */
const tr_type *tr_type_from_kind(tr_type_kind kind);
/* Each of these is nullable. */
const tr_type *tr_type_make_sized(tr_arena *arena, tr_type_kind kind, int precision);
const tr_type *tr_type_make_decimal(tr_arena *arena, int precision, int scale);
const tr_type *tr_type_make_array(tr_arena *arena, const tr_type *element);
const tr_type *tr_type_make_map(tr_arena *arena, const tr_type *key, const tr_type *value);
const tr_type *tr_type_make_multiset(tr_arena *arena, const tr_type *element);
const tr_type *tr_type_make_row(tr_arena *arena, tr_fields fields);
const tr_type *tr_type_make_structured(tr_arena *arena, const char *class_name, tr_fields fields);
/* Each returns `type` itself if it already has the attribute. */
const tr_type *tr_type_with_nullability(tr_arena *arena, const tr_type *type, bool nullable);
const tr_type *tr_type_with_time_attribute(tr_arena *arena, const tr_type *type, tr_time_attribute time);
/* The ROW type with the selected fields of `row`. */
const tr_type *tr_type_project(tr_arena *arena, const tr_type *row, tr_ints fields);
const tr_type *tr_type_copy(tr_arena *arena, const tr_type *type); /* Deep. */

/* Ignores nullability, time attributes, interval qualifiers and field names, at any depth. */
bool tr_type_equal(const tr_type *a, const tr_type *b);
int tr_type_find_field(const tr_type *row, const char *name); /* -1 if there is none. */

/* In Flink's syntax: "ROW<`a` INT NOT NULL, `b` ARRAY<STRING>> NOT NULL". Omits time attributes. */
void tr_type_write(tr_buffer *out, const tr_type *type);
const char *tr_type_get_name(tr_arena *arena, const tr_type *type); /* For messages: without the outer NOT NULL. */
const char *tr_type_kind_get_name(tr_type_kind kind);
void tr_name_write(tr_buffer *out, const char *name); /* In backquotes. */

static inline const tr_type *tr_type_get_child(const tr_type *type, int child) {
    return type->fields.items[child].type;
}
static inline bool tr_is_integer(const tr_type *type) { return type->kind >= TR_TINYINT && type->kind <= TR_BIGINT; }
static inline bool tr_is_exact(const tr_type *type) { return type->kind >= TR_TINYINT && type->kind <= TR_DECIMAL; }
static inline bool tr_is_floating(const tr_type *type) { return type->kind == TR_FLOAT || type->kind == TR_DOUBLE; }
static inline bool tr_is_numeric(const tr_type *type) { return type->kind >= TR_TINYINT && type->kind <= TR_DOUBLE; }
static inline bool tr_is_string(const tr_type *type) { return type->kind == TR_CHAR || type->kind == TR_VARCHAR; }
static inline bool tr_is_binary(const tr_type *type) { return type->kind == TR_BINARY || type->kind == TR_VARBINARY; }
static inline bool tr_is_timestamp(const tr_type *type) {
    return type->kind == TR_TIMESTAMP || type->kind == TR_TIMESTAMP_LTZ;
}
static inline bool tr_is_interval(const tr_type *type) {
    return type->kind == TR_INTERVAL_MONTHS || type->kind == TR_INTERVAL_MILLIS;
}
static inline bool tr_is_encoded(const tr_type *type) { return type->kind >= TR_UUID && type->kind <= TR_BITMAP; }
static inline bool tr_is_nested(const tr_type *type) { return type->kind >= TR_ARRAY; }

static inline tr_layout tr_type_get_layout(const tr_type *type) {
    switch (type->kind) {
    case TR_NULL:
    case TR_BOOLEAN:
    case TR_TINYINT: return TR_LAYOUT_I8;
    case TR_SMALLINT: return TR_LAYOUT_I16;
    case TR_INT:
    case TR_DATE:
    case TR_TIME:
    case TR_INTERVAL_MONTHS: return TR_LAYOUT_I32;
    case TR_BIGINT:
    case TR_INTERVAL_MILLIS: return TR_LAYOUT_I64;
    case TR_DECIMAL: return type->precision <= TR_MAX_SHORT_DIGITS ? TR_LAYOUT_I64 : TR_LAYOUT_I128;
    case TR_TIMESTAMP:
    case TR_TIMESTAMP_LTZ: return type->precision <= 3 ? TR_LAYOUT_I64 : TR_LAYOUT_I128;
    case TR_FLOAT: return TR_LAYOUT_F32;
    case TR_DOUBLE: return TR_LAYOUT_F64;
    case TR_CHAR:
    case TR_VARCHAR:
    case TR_BINARY:
    case TR_VARBINARY:
    case TR_UUID:
    case TR_VARIANT:
    case TR_BITMAP: return TR_LAYOUT_BYTES;
    case TR_ARRAY:
    case TR_MAP:
    case TR_MULTISET: return TR_LAYOUT_LIST;
    default: return TR_LAYOUT_ROW;
    }
}

/* Bytes for each row in a vector's `values`. */
static inline size_t tr_type_get_width(const tr_type *type) {
    static const uint8_t widths[] = {1, 2, 4, 8, 16, 4, 8, sizeof(tr_bytes), 8, 0};
    return widths[tr_type_get_layout(type)];
}
