/* conjuncts.h: expression analysis for the rules, mainly on conjuncts: the operands of a condition's top-level AND.
 * Conjuncts keep their order, since an earlier one may guard a later one that would otherwise fail. */
#pragma once

#include "expr/lossless.h"
#include "plan/compose.h"

/* Bit set of the join inputs whose columns an expression reads. */
enum { TR_READS_LEFT = 1, TR_READS_RIGHT = 2, TR_READS_BOTH = 3 };
unsigned tr_get_referenced_sides(const tr_expr *expr, int left_width);

tr_exprs tr_split_conjuncts(tr_arena *arena, const tr_expr *condition);
const tr_expr *tr_combine_conjuncts(tr_arena *arena, tr_exprs conjuncts); /* NULL for none. */
/* Rewrites the condition of a filter or a join. Does nothing for other nodes. */
void tr_rewrite_condition(tr_arena *arena, tr_node *node, const tr_expr *(*rewrite)(tr_arena *, const tr_expr *));

bool tr_has_expr(tr_exprs exprs, const tr_expr *expr);
/* Whether `expr` equates two operands that both read columns. If so, sets `columns` to one that each reads. */
bool tr_match_column_equality(const tr_expr *expr, int columns[2]);
int tr_find_any_column(const tr_expr *expr); /* A column that `expr` reads, or -1. */
static inline bool tr_reads_columns(const tr_expr *expr) { return tr_find_any_column(expr) >= 0; }
bool tr_reads_only(const tr_expr *expr, tr_ints columns);
bool tr_reads_any(const tr_expr *expr, tr_ints columns);
bool tr_calls_function(const tr_expr *expr, const char *name); /* At any depth. */
bool tr_is_constant_boolean(const tr_expr *expr, bool value);
/* Whether `expr` is deterministic and cannot fail, so that it may be evaluated twice or on additional rows. */
bool tr_is_safe_to_move(const tr_expr *expr);
/* The estimated cost per row, where adding two numbers costs 1. */
int tr_estimate_expr_cost(const tr_expr *expr);
constexpr int TR_STRING_FUNCTION_COST = 20; /* The cost of a function that reads or returns a string. */

const tr_expr *tr_shift_columns(tr_arena *arena, const tr_expr *expr, int by);
tr_exprs tr_make_column_exprs(tr_arena *arena, const tr_type *row, tr_ints columns);
/* A projection of `input` that has the names and types of `row`. */
tr_node *tr_project_as(tr_arena *arena, tr_node *input, tr_exprs columns, const tr_type *row);
/* Sets the change kinds of `node` to those of its first input, and returns it. */
tr_node *tr_inherit_input_changes(tr_node *node);
bool tr_is_identity_projection(const tr_node *node); /* It may rename columns. */
