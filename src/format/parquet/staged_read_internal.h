/* staged_read_internal.h: late materialization. A batch passes through the conjuncts of a filter in turn, the most
 * selective first, and each field is decoded only for the rows that remain when it is first needed. */
#pragma once

#include "format/parquet/filter_internal.h"

typedef struct {
    tr_parquet_filter *conjunct;
    tr_ints fields;
    size_t tested_count, kept_count;
    int skipped_batch_count, backoff;
} tr_parquet_stage;

/* For one row group. */
typedef struct {
    tr_parquet_projection *projection;
    tr_arena *arena;
    TR_LIST(tr_parquet_stage) stages;
} tr_parquet_staged_read;

/* `arena` is the one that holds `filter`. */
tr_parquet_staged_read tr_parquet_staged_read_make(tr_parquet_projection *projection, tr_parquet_filter *filter,
                                                   tr_arena *arena);
/* Fills the columns of `rows->batch` from index `first_row` of the row group. If it omits rows, it reduces the batch's
 * `row_count` and sets `rows->offsets`. */
tr_status tr_parquet_read_in_stages(tr_parquet_staged_read *self, int64_t first_row, tr_parquet_batch_memory *memory,
                                    tr_parquet_rows *rows, tr_error *err);
