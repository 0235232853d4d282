/* user_function.h: a user-defined function as the binder and stored plans see it; extension/ executes it. In a plan its
 * name is enclosed in backquotes, which distinguishes it from a built-in function of the same name. */
#pragma once

#include "expr/aggregate/function.h"
#include "expr/extension_registry.h"
#include "expr/function.h"

typedef enum { TR_USER_SCALAR, TR_USER_TABLE, TR_USER_AGGREGATE } tr_user_kind;

typedef struct {
    const char *name;
    bool is_optional;
} tr_parameter;

typedef struct tr_user_function {
    union {                 /* First member, so that a call's function pointer converts to this struct. */
        tr_function scalar; /* A table function is a scalar function that returns an ARRAY of its rows. */
        tr_aggregate_function aggregate;
    };
    tr_user_kind kind;
    const char *name;
    bool listed;
    bool is_vectorized;       /* A call has a high fixed cost; see operator/bundle.h. */
    const tr_type *arguments; /* A ROW, or nullptr to accept any arguments. */
    const tr_type *result;
    TR_LIST(tr_parameter) parameters; /* Empty unless it takes named arguments. */
    const char *signatures;           /* For DESCRIBE FUNCTION; only of a function in a catalog. */
    bool is_sql;
    const tr_expr *body; /* Of a function in SQL: over `arguments`. */
    /* Only for a function whose types depend on the call; it has no `arguments`, `result` or implementation itself.
     * Casts `args`, and creates the function for them. Two results with one name are interchangeable. `is_grouped` says
     * that an aggregate never has an empty input. */
    tr_status (*specialize)(const struct tr_user_function *self, tr_arena *arena, tr_exprs *args, bool is_grouped,
                            const struct tr_user_function **out, tr_error *err);
} tr_user_function;

/* CREATE FUNCTION `name` AS `class_name` USING `jars`. */
typedef struct {
    const char *name, *class_name;
    tr_names jars;
} tr_function_class;

typedef struct {
    tr_status (*load)(tr_arena *arena, const tr_context *context, tr_function_class definition,
                      const tr_user_function **out, tr_error *err);
} tr_function_loader;

/* Initializes `scalar` or `aggregate`, except for its `kernel` or `prepare`. */
void tr_user_function_complete(tr_arena *arena, tr_user_function *function, bool is_volatile);

/* Functions belong to the session, not to a database, so only the last part of a qualified name is used. */
const tr_user_function *tr_user_function_find(const tr_extension_registry *extensions, tr_arena *arena,
                                              const char *written);
tr_names tr_list_user_function_names(const tr_extension_registry *extensions, tr_arena *arena);

static inline bool tr_is_user_function_name(const char *name) { return name[0] == '`'; }
/* Resolves a function name of a stored plan. If `extensions` is nullptr, returns a stub that fails when it is
 * called. */
tr_status tr_user_function_restore(const tr_extension_registry *extensions, tr_arena *arena, const char *name,
                                   bool aggregates, const tr_type *result, const tr_user_function **out, tr_error *err);

tr_status tr_user_function_make_call(tr_arena *arena, const tr_user_function *function, tr_exprs args, tr_pos pos,
                                     const tr_expr **out, tr_error *err);
