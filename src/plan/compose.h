/* compose.h: constructors for the subplans that both the binder and decorrelation build. */
#pragma once

#include "plan/plan.h"

tr_node *tr_compose_single_row(tr_arena *arena, tr_pos pos); /* One row without columns. */
/* References to `count` columns of `node`, from `first` on. */
tr_exprs tr_compose_columns(tr_arena *arena, const tr_node *node, int first, int count);
/* Returns the column of `*node` that holds `value`, appending it with a projection if there is none. */
int tr_ensure_column(tr_arena *arena, tr_node **node, const tr_expr *value);
/* The same for each value; the result has no duplicates. */
tr_ints tr_ensure_columns(tr_arena *arena, tr_node **node, tr_exprs values);
tr_node *tr_compose_first_columns(tr_arena *arena, tr_node *node, int count);
tr_node *tr_compose_filter(tr_arena *arena, tr_node *node, tr_exprs terms); /* `node` itself if `terms` is empty. */

/* If the column of a logical node is an unchanged copy of an input's, moves both to that and returns true. */
bool tr_trace_to_input(const tr_node **node, int *column);

/* Keys and results are not time attributes, except for a window_time whose window bounds are also keys. */
tr_node *tr_compose_aggregate(tr_arena *arena, tr_node *input, tr_ints keys, tr_aggregate_calls calls, tr_pos pos);
tr_node *tr_compose_over(tr_arena *arena, tr_node *input, tr_over_spec spec, tr_pos pos);
/* The inputs' types may differ only in nullability and time attributes. Column names come from the first input. */
tr_node *tr_compose_union(tr_arena *arena, tr_nodes inputs, tr_pos pos);
/* `row`, followed by the three columns that a window over a time column of type `time` adds. */
const tr_type *tr_compose_window_row(tr_arena *arena, const tr_type *row, const tr_type *time);

/* An argument list that is valid until the end of the enclosing block. */
#define TR_EXPRS_OF(...)                                                                                               \
    ((tr_exprs){(const tr_expr *[]){__VA_ARGS__}, (int)TR_COUNT(((const tr_expr *[]){__VA_ARGS__})), 0})
/* Appends a bound aggregate call with one argument, or with none if `argument` is nullptr. */
tr_status tr_compose_call(tr_arena *arena, const char *name, const tr_expr *argument, tr_pos pos,
                          tr_aggregate_calls *calls, tr_error *err);
