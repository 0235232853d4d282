/* plan_summary.h: a copy of a job's plan for display, which outlives the plan. Its strings are valid UTF-8 without
 * control characters. */
#pragma once

#include "expr/context.h"
#include "plan/plan.h"

typedef struct {
    int node; /* Never an exchange. */
    bool exchanged;
    tr_routing routing;
} tr_input_summary;

typedef struct {
    tr_node_kind kind;
    int stage;
    const char *label, *detail;
    const char *table;     /* Of a scan or a sink; empty for the result of a query. */
    const tr_type *row;    /* Of a sink. */
    const char *key_names; /* Its input's key columns, or nullptr. */
    bool has_watermark;    /* It is a scan that generates watermarks, or all of its inputs have them. */
    bool is_local_aggregate, has_unbounded_state;
    TR_LIST(tr_input_summary) inputs;
} tr_node_summary;

typedef struct {
    TR_LIST(tr_node_summary) nodes; /* By node id. */
    int stage_count;
    bool bounded, batch_mode;
} tr_plan_summary;

const tr_plan_summary *tr_plan_summary_create(tr_arena *arena, const tr_plan *plan, const tr_context *context);
bool tr_plan_summary_matches(const tr_plan_summary *summary, const tr_plan *plan);

/* The columns of `input` that are sampled for hot keys: the partitioning key, or the key of a local aggregate. */
tr_ints tr_get_sampled_keys(const tr_node *node, int input);
