/* enum_names.h: the stored spellings of the plan's enums, and helpers that the identities and the JSON codec share. The
 * spellings are part of the checkpoint format. Each array is indexed by its enum and terminated by nullptr. */
#pragma once

#include "plan/pattern.h"
#include "plan/plan.h"

extern const char *const tr_stored_type_kinds[];
extern const char *const tr_stored_time_attributes[];
extern const char *const tr_stored_expr_kinds[];
extern const char *const tr_stored_node_kinds[];
extern const char *const tr_stored_change_kinds[];
extern const char *const tr_stored_window_kinds[];
extern const char *const tr_stored_aggregate_phases[];
extern const char *const tr_stored_join_types[];
extern const char *const tr_stored_join_methods[];
extern const char *const tr_stored_conflict_actions[];
extern const char *const tr_stored_rank_functions[];
extern const char *const tr_stored_stream_functions[]; /* The SQL names. */
extern const char *const tr_stored_routings[];
extern const char *const tr_stored_pattern_actions[];
extern const char *const tr_stored_pattern_terms[];
extern const char *const tr_stored_skip_strategies[];

/* A function that has been renamed keeps its stored name, which the result type tells from a new function's. */
const char *tr_get_stored_function_name(const tr_expr *call);
const char *tr_get_current_function_name(const char *stored_name, const tr_type *result);

/* For a GLOBAL aggregate, its LOCAL phase, whose input its calls and window refer to; otherwise `node`. */
static inline const tr_node *tr_aggregate_get_first_phase(const tr_node *node) {
    if (node->aggregate.phase != TR_GLOBAL) return node;
    do {
        node = tr_node_get_input(node, 0);
    } while (node->kind == TR_NODE_EXCHANGE);
    return node;
}

static inline bool tr_join_uses_times(const tr_join_spec *join) {
    return join->method != TR_JOIN_REGULAR && join->method != TR_JOIN_LOOKUP && join->method != TR_JOIN_SNAPSHOT;
}

static inline bool tr_term_reads_column(const tr_pattern_term *term) {
    return term->kind == TR_TERM_FIRST || term->kind == TR_TERM_LAST;
}
