/* variant.h: reads values in Parquet's Variant encoding (VariantEncoding.md of apache/parquet-format). The readers
 * check every offset, so they accept any input. */
#pragma once

#include "column/calendar.h"

constexpr int TR_VARIANT_MAX_DEPTH = 1000;

/* The low two bits of a value's first byte. */
typedef enum {
    TR_VARIANT_PRIMITIVE,
    TR_VARIANT_SHORT_STRING,
    TR_VARIANT_OBJECT,
    TR_VARIANT_ARRAY
} tr_variant_basic_type;

/* The kind, the payload's width and the fraction digits of each primitive type ID. */
typedef struct {
    tr_type_kind kind;
    uint8_t width, scale;
} tr_variant_primitive;
constexpr int TR_VARIANT_PRIMITIVE_COUNT = 21;
constexpr int TR_VARIANT_TRUE_ID = 1;
constexpr int TR_VARIANT_FALSE_ID = 2;
extern const tr_variant_primitive tr_variant_primitives[TR_VARIANT_PRIMITIVE_COUNT];

/* A view of one value. `kind` is TR_MAP for an object, TR_BIGINT for any integer, and TR_NULL for a variant null. */
typedef struct {
    tr_type_kind kind;
    bool is_invalid; /* Then `kind` is TR_NULL. */
    int scale;       /* Of a DECIMAL; 6 for a TIME; 6 or 9 for a timestamp. */
    union {
        tr_int128 integer; /* BOOLEAN, BIGINT, an unscaled DECIMAL, days, or units of 10^-scale seconds. */
        double real;       /* FLOAT and DOUBLE. */
        tr_bytes bytes;    /* VARCHAR, VARBINARY and UUID. */
        struct {
            uint32_t count;
            uint8_t id_width, offset_width;
            const char *ids; /* The offsets follow them. */
            tr_bytes data, metadata;
        } container;
    };
} tr_variant;

static inline bool tr_variant_is_container(const tr_variant *value) { return value->kind >= TR_ARRAY; }

/* The length of the metadata at the start of `encoded`; 0 if it is invalid. */
size_t tr_variant_get_metadata_length(tr_bytes encoded);
tr_variant tr_variant_open(tr_bytes encoded); /* The metadata, directly followed by the value. */
tr_variant tr_variant_open_parts(tr_bytes metadata, tr_bytes value);

/* `index` must be less than the container's count. */
tr_variant tr_variant_get_child(const tr_variant *container, size_t index);
tr_bytes tr_variant_get_key(const tr_variant *object, size_t index); /* Its `data` is nullptr if it is invalid. */
/* Returns false if the object, whose fields must be in key order, has no such field. `field` may be `object`. */
bool tr_variant_find_field(const tr_variant *object, tr_bytes key, tr_variant *field);

/* False for a decimal of over 38 digits, and for a date or a time outside the years 0 to 9999 or its day. */
bool tr_variant_is_in_range(const tr_variant *value);
/* Of a DATE, a TIME or a timestamp. */
tr_timestamp tr_variant_get_timestamp(const tr_variant *value);
const char *tr_variant_get_kind_name(const tr_variant *value); /* "an object", "a number": for messages. */
