/* aggregate_operator.h: the base of the aggregate operators: the layout of a group in the store, accumulation of input
 * rows into groups, and conversion of groups to output rows.
 *
 * A partial result is a tag byte; for ATTACHED windows, the window's start in the row encoding; and then either a
 * group's packed accumulators or, from a LOCAL phase that bypasses pre-aggregation, one row's weight and inputs in the
 * row encoding. */
#pragma once

#include "expr/aggregate/accumulators.h"
#include "expr/evaluator.h"
#include "operator/operator.h"
#include "state/map.h"

enum { TR_PARTIAL_ROW, TR_PARTIAL_GROUP };
constexpr size_t TR_WINDOW_START_BYTES = 1 + sizeof(int64_t);

typedef struct {
    tr_operator base;
    const tr_aggregate_spec *spec;
    tr_accumulators accumulators;
    tr_evaluator *evaluator;         /* Evaluates the accumulators' inputs; nullptr in the GLOBAL phase. */
    const tr_type *partial_row_type; /* A TR_PARTIAL_ROW's weight and inputs. */
    tr_state_descriptor descriptor;
    struct tr_input_log *input_log; /* nullptr unless the operator is a GROUP BY over updating rows. */
    size_t private_offset;          /* Offset of the operator's private state in a group. */
} tr_aggregate_operator;

extern const tr_operator_ops tr_group_aggregate_ops, tr_minibatch_aggregate_ops, tr_batch_aggregate_ops,
    tr_local_aggregate_ops, tr_window_aggregate_ops, tr_session_aggregate_ops, tr_triggered_window_aggregate_ops;

/* Computes `descriptor`, reserving `row_sets` and `private_bytes` for the operator's private state. */
tr_status tr_aggregate_operator_open(tr_aggregate_operator *self, int row_sets, size_t private_bytes, tr_error *err);
void tr_aggregate_operator_close(tr_operator *op);

static inline void *tr_group_get_private_state(const tr_aggregate_operator *self, void *group) {
    return (char *)group + self->private_offset;
}
static inline int64_t tr_group_get_row_count(const tr_aggregate_operator *self, const void *group) {
    return tr_accumulators_get_row_count(&self->accumulators, group);
}

/* Returns each row's group in `map`, inserting any that is absent. */
void **tr_groups_find_or_insert(tr_aggregate_operator *self, tr_map *map, const tr_key *keys, size_t count);
/* Evaluates the inputs and weights of rows that are not partial results. The caller sets `groups`. */
tr_status tr_groups_evaluate_inputs(tr_aggregate_operator *self, const tr_batch *rows,
                                    tr_accumulator_input *accumulator_input, tr_error *err);
/* The `maps` of `count` groups that are all in `map`; nullptr if no accumulator needs them. */
tr_map **tr_groups_repeat_map(const tr_aggregate_operator *self, tr_map *map, size_t count);
/* Accumulates input rows or partial results into their groups. See tr_accumulator_input for `maps`. */
tr_status tr_groups_accumulate(tr_aggregate_operator *self, const tr_batch *rows, void *const *groups,
                               tr_map *const *maps, tr_error *err);

/* A batch of a map's groups, allocated in the scratch arena. */
typedef struct {
    size_t count;
    void **groups;
    tr_key *keys;
} tr_group_batch;

typedef tr_status tr_group_visitor(tr_aggregate_operator *self, const tr_group_batch *run, void *argument,
                                   tr_error *err);
/* Visits all groups of `map` in batches. After each batch, rewinds the scratch arena and releases the store. */
tr_status tr_groups_visit(tr_aggregate_operator *self, tr_map *map, tr_group_visitor *visit, void *argument,
                          tr_error *err);

/* Allocates an output batch and fills in its key columns. */
tr_batch tr_groups_make_output(tr_aggregate_operator *self, const tr_key *keys, size_t count);
/* Fills in the columns of the calls' results. */
void tr_groups_put_results(const tr_aggregate_operator *self, const tr_builder *results, tr_batch *out);
tr_status tr_groups_read(tr_aggregate_operator *self, const tr_group_batch *run, tr_batch *out,
                         tr_error *err);                                               /* Calls both of the above. */
tr_status tr_groups_emit_all(tr_aggregate_operator *self, tr_map *map, tr_error *err); /* Only without a window. */
