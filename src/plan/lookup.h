/* lookup.h: the right input of a lookup join that queries its table by key. That input is a scan with `is_lookup` set,
 * below any filters and projections. No rows flow through those nodes: the join applies them to each response. */
#pragma once

#include "plan/plan.h"

/* The scan of a join's right input; nullptr if a node other than a filter, projection or exchange is in between. */
tr_node *tr_find_lookup_scan(const tr_node *join);
/* The table column that can serve as the lookup key for the join key `key`, or -1. The join must have such a scan. */
int tr_get_lookup_key_column(const tr_node *join, int key);
bool tr_is_keyed_lookup_join(const tr_node *node);
/* The model's table if `node` is the lookup join of an ML_PREDICT, or else nullptr. */
const tr_table *tr_find_model_table(const tr_node *node);
