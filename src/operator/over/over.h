/* over.h: code shared by the OVER operators. A partition stores its rows in order, and a sweep slides each frame over
 * them. The sweep only queues the rows that enter and leave each partition's accumulators; the queued updates of many
 * partitions are then applied a column at a time.
 *
 * A stored row consists of its sort value (if a RANGE needs it), the calls' inputs, and the input's columns. */
#pragma once

#include "expr/aggregate/accumulators.h"
#include "expr/evaluator.h"
#include "operator/operator.h"
#include "state/map.h"

/* The calls that share a frame. */
typedef struct {
    tr_window_frame bounds;
    tr_ints calls;
    tr_accumulators accumulators;
    int first_input;       /* Column index in a stored row. */
    const tr_type *prefix; /* The type of a stored row's columns up to the frame's last input. */
} tr_over_frame;

/* A ranking or navigation call, which depends on the row's position. */
typedef struct {
    int call;
    tr_ranking_function function;
    int64_t argument;         /* The number of tiles for NTILE, or the signed row offset for LAG and LEAD. */
    int value, default_value; /* Column indexes in a stored row; -1 for none. */
    const tr_type *prefix;    /* The type of a stored row's columns up to `value`. */
    int offset;               /* The stored column of an offset that is not constant, or -1. `argument` is its sign. */
} tr_over_ranking_call;

/* The progress of a partition's sweep. Indexes count all rows of the partition, including dropped ones. */
typedef struct {
    int64_t dropped;   /* Rows no longer stored. */
    int64_t finalized; /* No row can be inserted among this many first rows. Set by the operator. */
    int64_t next;      /* The first row that has not been emitted. */
    int64_t rank, dense_rank, peers_end;
    struct {
        int64_t first, end;
    } frame_ranges[]; /* The rows in each frame's accumulators. */
} tr_over_progress;

typedef struct tr_over tr_over;
/* Receives output rows, each with its partition and its stored row. */
typedef tr_status tr_over_receiver(tr_over *self, const tr_batch *rows, void *const *partitions,
                                   tr_btree_entry *const *items, tr_error *err);

struct tr_over {
    tr_operator base;
    const tr_over_spec *spec;
    bool by_arrival; /* Ordered by processing time. */
    TR_LIST(tr_over_frame) frames;
    TR_LIST(tr_over_ranking_call) ranking_calls;
    tr_exprs inputs;
    tr_evaluator *evaluator;
    const tr_type *stored_type;
    const tr_type *range_type; /* The type of the stored sort value, or nullptr. */
    /* The lookahead that is needed before a row can be emitted, and the number of preceding rows to retain. */
    bool needs_partition_end;
    int64_t rows_ahead, range_ahead, rows_behind;
    tr_state_descriptor descriptor; /* The first row set is the partition's rows. */
    size_t private_offset, progress_offset;
    tr_over_receiver *receive;
    struct tr_over_pending *pending;
};

extern const tr_operator_ops tr_append_only_over_ops, tr_retracting_over_ops;

/* Computes `descriptor`, reserving `row_sets` and `private_bytes` for the operator's private state. */
tr_status tr_over_open(tr_over *self, int row_sets, size_t private_bytes, tr_over_receiver *receive, tr_error *err);
void tr_over_close(tr_operator *op);
/* Encodes the rows for storage. `times_ms` replaces the sort column if that is processing time. */
tr_status tr_over_encode(tr_over *self, const tr_batch *rows, const int64_t *times_ms, const tr_bytes **out,
                         tr_error *err);

static inline tr_btree *tr_over_get_rows(void *partition) { return partition; }
static inline tr_over_progress *tr_over_get_progress(const tr_over *self, void *partition) {
    return (tr_over_progress *)((char *)partition + self->progress_offset);
}
static inline tr_btree_cursor tr_over_seek_row(const tr_over *self, void *partition, int64_t row_index) {
    const int64_t position = row_index - tr_over_get_progress(self, partition)->dropped;
    const tr_btree *rows = tr_over_get_rows(partition);
    return position >= 0 && position < rows->count ? tr_btree_seek_index(rows, (size_t)position) : (tr_btree_cursor){0};
}
