/* parameter.h: infers the types of the parameters $1, $2, ... from their context. While it does, the binder takes each
 * for a NULL of the type that it has so far. */
#pragma once

#include "sql/parser/ast.h"

typedef struct tr_parameter_types {
    const tr_script *script; /* In any other text, such as a view's, $1 is a column's name. */
    const tr_type **items;   /* nullptr for a type that is not known yet. */
    int count;
} tr_parameter_types;

/* Returns nullptr unless `ast` is a parameter. `parameters` may be nullptr. */
const tr_expr *tr_bind_parameter(tr_arena *arena, const tr_parameter_types *parameters, const tr_ast *ast);
/* Assigns `type` if `ast` is a parameter without one, and likewise within a ROW. `parameters` may be nullptr. */
void tr_infer_parameter(tr_parameter_types *parameters, const tr_ast *ast, const tr_type *type);
/* Infers the parameters among the arguments of a built-in function or operator, and updates their items in `args`. */
void tr_infer_arguments(tr_arena *arena, tr_parameter_types *parameters, const tr_ast *call, tr_exprs args);
