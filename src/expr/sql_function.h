/* sql_function.h: a scalar function whose body is an expression over its parameters. */
#pragma once

#include "expr/user_function.h"

/* Sets `body`, and initializes `scalar` with a kernel that evaluates it. */
void tr_sql_function_complete(tr_arena *arena, tr_user_function *function, const tr_expr *body);

/* The body of the function with `args` in place of its parameters. Returns nullptr if that would repeat a
 * non-deterministic or large argument, or if the body is large; the caller then keeps the call. */
const tr_expr *tr_sql_function_inline(tr_arena *arena, const tr_user_function *function, tr_exprs args);
