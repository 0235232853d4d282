/* shared_calls.h: lets a projection reuse the results of the expensive deterministic calls that the filter before it
 * has evaluated. Neither evaluates a call on a row that it otherwise would not, so results and errors are unchanged.
 * Both evaluators belong to one thread. */
#pragma once

#include "expr/evaluator.h"

/* The input of `consumer` must have the columns of the input of `filter`. */
void tr_evaluator_share_calls(tr_evaluator *consumer, tr_evaluator *filter);

/* Declares that `output` holds the rows `input_indexes` (nullptr for all) of `input`. Until it is withdrawn, a consumer
 * that evaluates `output` reuses results, if the last evaluation of `filter` was of all rows of `input`. */
void tr_evaluator_publish_output(tr_evaluator *filter, const tr_batch *input, const tr_batch *output,
                                 const uint32_t *input_indexes);
void tr_evaluator_withdraw_output(tr_evaluator *filter);
