/* runtime_filters.h: where the keys of a batch hash join's build side can remove probe rows before they reach the join.
 * The filters derive from a physical plan and are not part of it, so they affect no stored plan or identity. */
#pragma once

#include "plan/plan.h"

typedef struct {
    const tr_node *join;
    int key_index;
} tr_join_key;
typedef TR_LIST(tr_join_key) tr_join_keys;

typedef struct {
    tr_join_keys
        sources; /* The filter has the build keys of all these. Several only for rows that their joins share. */
    const tr_node *target; /* The filter applies to this node's output. It is never an exchange. */
    int column;
    bool is_awaited; /* `target` is a scan of a later phase than the build sides, so it can wait for the filter. */
} tr_runtime_filter_spec;
typedef TR_LIST(tr_runtime_filter_spec) tr_runtime_filter_specs;

/* The specs of one filter are adjacent, and share `sources.items`. */
tr_runtime_filter_specs tr_plan_list_runtime_filters(tr_arena *arena, const tr_plan *plan);
