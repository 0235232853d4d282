/* schema.h: a file's schema as a tree of SQL types. The extra groups of lists and maps, in all their legacy forms, are
 * resolved into levels. */
#pragma once

#include "column/type.h"
#include "format/parquet/metadata.h"

constexpr int TR_PARQUET_MAX_DEPTH = 200; /* So that a level fits a byte. */

typedef struct tr_parquet_node {
    const char *name;
    int32_t id;        /* 0 for none. */
    tr_type_kind kind; /* The SQL type that holds all of its values. */
    TR_LIST(struct tr_parquet_node) children;
    /* A pair of levels starts a value of this node, possibly NULL, if its repetition level is at most
     * `repetition_level` and its definition level is at least `slot_level`. */
    uint8_t repetition_level, slot_level;
    uint8_t definition_level;           /* From this level on, the value is not NULL. */
    int column;                         /* The index of its first leaf. */
    tr_parquet_logical_kind annotation; /* Of a group, only VARIANT. */

    /* The rest is for a leaf. */
    tr_parquet_physical_type physical_type;
    size_t width;         /* Of a decoded physical value: 1 for a BOOLEAN, and that of tr_bytes for a BYTE_ARRAY. */
    int precision, scale; /* The scale of a time or a timestamp is its number of fraction digits. */
    bool is_unsigned;
} tr_parquet_node;

typedef struct {
    tr_parquet_node root;
    TR_LIST(const tr_parquet_node *) leaves;
} tr_parquet_schema;

tr_status tr_parquet_schema_build(tr_parquet_schema_elements elements, tr_arena *arena, tr_parquet_schema *schema,
                                  tr_error *err);
/* Nullable at every depth. An INT96 is a TIMESTAMP_LTZ if `int96_is_instant`. */
const tr_type *tr_parquet_node_get_type(const tr_parquet_node *node, bool int96_is_instant, tr_arena *arena);

static inline bool tr_parquet_is_leaf(const tr_parquet_node *node) { return node->kind < TR_ARRAY; }
