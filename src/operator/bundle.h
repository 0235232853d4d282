/* bundle.h: buffers the input of a projection or a filter that calls a vectorized user function, such as a pandas
 * function, so that the function gets large batches from a slow stream. */
#pragma once

#include "operator/operator.h"

/* Whether `node` calls such a function, and python.fn-execution.bundle.time is set. */
bool tr_needs_bundling(const tr_node *node, const tr_context *context);

/* Wraps the node's own operator. */
extern const tr_operator_ops tr_bundle_ops;
