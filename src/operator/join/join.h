/* join.h: code shared by the five join methods. Each method stores rows in its own way, and selects the stored rows
 * that are candidates for a new row. This module tests the candidates and emits the output for the join type.
 *
 * A stored row is the value of a row-set entry. If the join type needs it, the entry's tag counts the row's matches. */
#pragma once

#include "expr/evaluator.h"
#include "operator/collector.h"
#include "state/map.h"

enum { TR_LEFT_SIDE, TR_RIGHT_SIDE };

/* The tag of an unmatched row that an interval join has emitted with padding before it expired. */
constexpr int64_t TR_FIRED_EARLY = -1;

/* The first member of every join operator. */
typedef struct {
    tr_operator op;
    const tr_join_spec *spec;
    tr_evaluator *condition;
    /* An unmatched row is emitted at once, and retracted if a match arrives. If false, it is emitted when finalized. */
    bool emits_padding_eagerly;
    bool ended[2];
    tr_collector candidates, out;
    tr_btree_entry **candidate_items;
    tr_map *match_memo; /* See match_memo.h. */
} tr_join;

/* The probe for one input row. */
typedef struct {
    tr_btree_cursor from; /* The candidates are the `count` entries from this cursor. */
    uint32_t count;
    bool finalized; /* No future row can match it, so it need not be stored. */
    int64_t matches;
} tr_probe;

extern const tr_operator_ops tr_regular_join_ops, tr_interval_join_ops, tr_window_join_ops, tr_temporal_join_ops,
    tr_lookup_join_ops, tr_batch_hash_join_ops, tr_range_join_ops, tr_snapshot_join_ops;

void tr_join_open(tr_join *join);
void tr_join_close(tr_operator *op);
tr_status tr_join_end_input(tr_operator *op, int input, tr_error *err);
/* A state descriptor with the key type and both row types, for values that start with one row set per side. */
tr_state_descriptor tr_join_make_descriptor(const tr_join *join, const char *name);

/* Creates probes without candidates. A probe is finalized if the other input has ended, or if its key has a NULL that
 * is not null-safe. */
tr_probe *tr_join_create_probes(const tr_join *join, int side, const tr_batch *rows);
/* Tests the candidates, counts each probe's matches and emits the resulting rows. Consumes the candidates. */
tr_status tr_join_probe(tr_join *join, int side, const tr_batch *rows, tr_probe *probes, tr_error *err);
tr_selection tr_join_select_unfinalized(const tr_join *join, const tr_probe *probes, size_t count);

/* Whether the output includes the unmatched rows of `side`. */
bool tr_join_keeps_unmatched(const tr_join *join, int side);
/* Whether probes update the match counts of the stored rows of `side`. */
bool tr_join_counts_matches(const tr_join *join, int side);
/* Call when a stored row can get no more matches. Adds it to `out` if the join type requires that. */
tr_status tr_join_finalize_row(tr_join *join, int side, const tr_btree_entry *item, tr_error *err);
/* Finalizes row set `row_set` of every value in `map`. Flushes `out`, and releases the store. */
tr_status tr_join_finalize_all(tr_join *join, int side, tr_map *map, int row_set, tr_error *err);

/* Whether this is a semi or anti join without a residual condition, which needs only the keys of the right rows. */
static inline bool tr_join_only_tests_keys(const tr_join *join) {
    return !tr_join_outputs_right(join->spec->type) && !join->condition;
}

static inline void tr_probe_all(tr_probe *probe, const tr_btree *rows) {
    if (rows->count == 0) return;
    probe->from = tr_btree_seek_first(rows);
    probe->count = rows->count;
}
