/* filter_internal.h: a predicate, reduced to the parts that a reader can evaluate on its top-level leaves. */
#pragma once

#include "column/key_set.h"
#include "format/parquet/projection_internal.h"

typedef struct tr_parquet_filter {
    tr_predicate_kind kind; /* TR_PREDICATE_OPAQUE admits every row. */
    TR_LIST(struct tr_parquet_filter) operands;
    int field;           /* The index of the top-level field that it tests; -1 if it tests several or none. */
    tr_vector constants; /* Of the field's type, in ascending order. */
    const tr_key_set *key_set;
    const uint8_t *dictionary_matches; /* Its result for each entry of the chunk's dictionary; nullptr until needed. */
} tr_parquet_filter;

typedef struct {
    const tr_parquet_projection *projection;
    const tr_vector *columns; /* For each top-level field that the filter tests, as its column reader returned it. */
    size_t row_count;
    tr_arena *scratch, *filter_arena;
    const tr_vector *dictionary; /* Internal: replaces the column. */
} tr_parquet_filter_input;

/* What statistics say about a field in some rows. Zeroed, they say nothing. */
typedef struct {
    bool is_all_null, has_no_nulls, has_range;
    tr_vector min, max; /* One row each. */
} tr_parquet_bounds;

/* The conjunction of the options' filter and their runtime filter, as it is now, for one row group. It is an
 * AND with one operand for the conjuncts on each single field, and one for each other conjunct. */
tr_parquet_filter tr_parquet_filter_compile(const tr_parquet_read_options *options,
                                            const tr_parquet_projection *projection, tr_arena *arena);
void tr_parquet_filter_collect_fields(const tr_parquet_filter *filter, tr_arena *arena, tr_ints *fields);
/* `bounds` has an entry for each top-level field; only those of the filter's fields are read. */
bool tr_parquet_filter_may_match(const tr_parquet_filter *filter, const tr_parquet_bounds *bounds);
/* Clears the byte in `matches` of each row for which the filter is not true. */
void tr_parquet_filter_apply(tr_parquet_filter *filter, const tr_parquet_filter_input *input, uint8_t *matches);
