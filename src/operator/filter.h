/* filter.h: the interface between a filter and the projections that consume its output. */
#pragma once

#include "expr/evaluator.h"
#include "operator/operator.h"

tr_evaluator *tr_filter_get_condition(const tr_operator *op); /* nullptr unless `op` is a filter. */

/* If `producer` is a filter and `consumer` a projection, lets the second reuse calls that the first has evaluated. Both
 * must be open, and in one task. */
void tr_connect_filter_to_projection(const tr_operator *producer, tr_operator *consumer);
