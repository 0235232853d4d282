/* variant_builder.h: encodes VARIANT values in a canonical form: the dictionary has exactly the value's keys, sorted;
 * fields are in key order; and every integer is as narrow as possible. So equal values have equal bytes, which keys,
 * joins and retractions rely on. Every VARIANT in a vector is in this form. */
#pragma once

#include "column/variant.h"

/* Initialize `arena` and zero the rest. A builder can be reused, and is then faster for values with the same keys. It
 * borrows keys and strings until tr_variant_finish. The `key` parameters are ignored outside an object. */
typedef struct {
    tr_arena *arena;
    bool allows_duplicate_keys; /* The last value of a key is kept. */
    const char *error;          /* The first failure, which tr_variant_finish returns. */
    TR_LIST(struct tr_variant_node) nodes;
    TR_LIST(struct tr_variant_member) members;
    tr_ints member_order;
    int open_index, depth;
} tr_variant_builder;

void tr_variant_add_scalar(tr_variant_builder *builder, tr_bytes key, const tr_variant *value);
/* `kind` is TR_ARRAY or TR_MAP. The values up to the matching tr_variant_end_container are its children. */
void tr_variant_begin_container(tr_variant_builder *builder, tr_bytes key, tr_type_kind kind);
void tr_variant_end_container(tr_variant_builder *builder);
/* Adds a deep copy of `value`, and validates it. */
void tr_variant_add_copy(tr_variant_builder *builder, tr_bytes key, const tr_variant *value);
void tr_variant_add_children(tr_variant_builder *builder, const tr_variant *container); /* Likewise. */
/* Adds a SQL value, whose type must satisfy tr_variant_can_hold. NULL becomes a variant null. */
void tr_variant_add_value(tr_variant_builder *builder, tr_bytes key, const tr_vector *vector, size_t row);
bool tr_variant_can_hold(const tr_type *type);
/* `kind` is TR_TIMESTAMP or TR_TIMESTAMP_LTZ. Nanoseconds are kept if `has_nanoseconds` and they fit 64 bits. */
tr_variant tr_variant_make_timestamp(tr_type_kind kind, tr_timestamp value, bool has_nanoseconds);

/* Encodes the value in `arena`, and empties the builder. Returns nullptr, or an error message. */
const char *tr_variant_finish(tr_variant_builder *builder, tr_arena *arena, tr_bytes *encoded);
