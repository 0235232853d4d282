/* runtime_filter.h: summarizes the keys that all workers give to the build side of a batch hash join, and removes the
 * probe rows that cannot match, upstream of the join. See optimizer/runtime_filters.h for the placement. Until the
 * build side has ended on every worker, a filter removes nothing. */
#pragma once

#include "column/predicate.h"
#include "runtime/task/execution_graph.h"

/* Sets the instances' `runtime_filters`. Coordinator thread, after the topology is built. */
void tr_runtime_filters_connect(tr_execution_graph *graph);

/* The rest is for the worker thread of `instance`, whose `runtime_filters` must not be nullptr. */

void tr_runtime_filters_add_input(tr_operator_instance *instance, int input, const tr_batch *rows);
void tr_runtime_filters_end_input(tr_operator_instance *instance, int input);

/* Returns the output rows that may match, which are valid until the next call. */
const tr_batch *tr_runtime_filters_apply(tr_operator_instance *instance, const tr_batch *rows);
/* For a scan: whether the filters that it waits for are complete. Their completion wakes all workers. */
bool tr_runtime_filters_are_ready(const tr_operator_instance *instance);
/* For a scan: the key sets of the complete filters, over the table's row; nullptr if there are none. */
const tr_predicate *tr_runtime_filters_make_predicate(const tr_operator_instance *instance);
