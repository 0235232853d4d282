/* predict.h: what the planner needs to know about the table of ML_PREDICT. */
#pragma once

#include "connector/source.h"

/* Lowers `context->batch_rows` to the inputs that the model of `table` is sent in a few round trips. */
tr_status tr_model_limit_batch_rows(const tr_table *table, tr_context *context, tr_error *err);
