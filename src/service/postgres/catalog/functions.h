/* functions.h: the functions and operators of catalog queries. */
#pragma once

#include "service/postgres/catalog/query.h"

constexpr int PG_MAX_ARGUMENTS = 32;

typedef struct {
    pg_context *context;
    pg_expr *expr;
    const pg_value *arguments;
    int count;
} pg_call;

typedef enum {
    PG_STRICT, /* A NULL argument makes the result NULL. */
    PG_ACCEPTS_NULL,
    /* Its first argument is an array of that argument's values in the group, which is not empty and has no NULL. */
    PG_AGGREGATE,
    PG_SET_RETURNING, /* Strict. It returns its rows as an array. */
} pg_function_kind;

typedef struct pg_function {
    const char *names; /* Separated by spaces. */
    /* The code of the result's type, a colon, and those of the arguments. Beside the codes of value.h: `x` is the type
     * that all such arguments have in common, and `X` its array; `d` is their common integer type;
     * `*` is any type; `#` is any type, cast to text.
     * The arguments after `|` are optional, and `+` repeats the last. */
    const char *signature;
    pg_value (*evaluate)(const pg_call *call); /* nullptr if only queries that never evaluate it are supported. */
    pg_function_kind kind;
} pg_function;

/* Each table ends with an empty row. The binder takes the first overload that fits. */
extern const pg_function tr_pgc_general_functions[];
extern const pg_function tr_pgc_system_functions[]; /* Those that describe the session or its catalog. */

/* The first row from `table` on that has `name`, or nullptr. */
const pg_function *tr_pgc_find_function(const pg_function *table, const char *name);
const pg_function *tr_pgc_find_first_overload(const char *name); /* In either table. */
