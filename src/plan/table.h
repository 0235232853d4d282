/* table.h: a table as its connector sees it. Computed columns and watermarks belong to the scan. */
#pragma once

#include "column/type.h"
#include "config/options.h"

/* The connectors of the tables that ML_PREDICT and VECTOR_SEARCH join with. */
#define TR_MODEL_CONNECTOR "$model"
#define TR_VECTOR_SEARCH_CONNECTOR "$vector-search"

typedef struct tr_table {
    const char *name; /* As written in SQL, for messages. */
    tr_pos pos;
    const tr_type *row;         /* Physical and metadata columns, in declared order. A sink's lacks the VIRTUAL ones. */
    const char **metadata_keys; /* For each column of `row`; NULL for a physical one. */
    tr_ints primary_key, partition_columns;
    tr_options options;                    /* With any OPTIONS hint applied. */
    const struct tr_table *searched_table; /* Only for TR_VECTOR_SEARCH_CONNECTOR. */
} tr_table;

/* Estimates for one column of a source. Zeroed, nothing is known. They only choose between equivalent plans. */
typedef struct {
    double distinct_count; /* Of non-NULL values; 0 if unknown. */
    bool has_range;        /* Only for a type with an integer layout. */
    double min, max;       /* As a vector of the column's type holds them: unscaled for a DECIMAL, days for a DATE. */
} tr_column_statistics;

/* The capabilities of a table's connector, for the planner. */
typedef struct {
    unsigned changes;       /* Bit set of the tr_change kinds that the source emits or the sink accepts. */
    bool bounded;           /* The source is finite. */
    bool upsert;            /* Changes are keyed by the primary key, without UPDATE_BEFORE. */
    bool ordered;           /* The sink must preserve the order of its input, so it runs on one worker. */
    bool groups_partitions; /* The sink needs all rows of a partition, or of an unpartitioned table, on one worker. */
    bool can_overwrite;
    bool supports_lookup; /* The source supports lookups by key. */
    bool is_read_once; /* The source cannot replay its rows, so a restart would lose those since the last checkpoint. */
    bool is_pipe;      /* The source is written and closed by the user's program: stdin, a FIFO or an application. */
    bool uses_full_cache;      /* With `supports_lookup`: the join periodically reloads all rows, and needs no key. */
    bool accepts_pushdown;     /* The source can use a scan's `pushed_filter` and `pushed_limit`. */
    bool partitioned;          /* The source has no total order: only the changes to one key are ordered. */
    bool has_complete_changes; /* The source's changes are never partial or repeated, so they need no RECONCILE. */
    int64_t size_bytes;        /* The estimated size of a source; -1 if unknown. */
    bool is_columnar;          /* A second scan of the source is cheaper than buffering its rows. */
    int64_t row_count;         /* Valid only with `column_statistics`. */
    const tr_column_statistics *column_statistics; /* For each column of the table's row; nullptr if there are none. */
} tr_table_traits;
