/* variant.h: converts between VARIANT columns and the groups that store them, as VariantShredding.md of
 * apache/parquet-format defines those. */
#pragma once

#include "column/vector.h"
#include "format/parquet/schema.h"

/* ROW<metadata BYTES NOT NULL, value BYTES NOT NULL>, the group that is written. */
const tr_type *tr_parquet_get_unshredded_type(tr_arena *arena);
tr_vector tr_parquet_split_variants(tr_arena *arena, const tr_vector *variants);

/* The ROW type in which to read a group that stores a VARIANT; nullptr if it has another structure. */
const tr_type *tr_parquet_get_variant_group_type(const tr_parquet_node *group, tr_arena *arena);
/* `groups` has that type. Fails for a value that is not in the Variant encoding. */
tr_status tr_parquet_join_variants(tr_arena *arena, const tr_vector *groups, const tr_type *type, tr_vector *out,
                                   tr_error *err);
