/* function.h: the interface of scalar functions. Each family is a table in its own file under scalar/. The tables drive
 * the binder, the error hints and docs/functions.md.
 *
 * Operators are functions with these names:
 *   + - * / % ||   = <> < <= > >=   NOT   IN (value, candidate ...)
 *   IS NULL, IS NOT NULL, IS TRUE, IS NOT TRUE, IS FALSE, IS NOT FALSE, IS DISTINCT FROM, IS NOT DISTINCT FROM
 *   LIKE and SIMILAR TO (text, pattern [, escape])   OVERLAPS (start, end, start, end)
 *   ITEM (a[i])   FIELD   ARRAY, MAP, ROW   CAST, TRY_CAST
 * Negation is "-" with one argument. A keyword in a call is passed as a constant upper-case string:
 *   EXTRACT (unit, time)   FLOOR and CEIL (time, unit)   TIMESTAMPADD and TIMESTAMPDIFF (unit, a, b)
 *   TRIM ('BOTH' | 'LEADING' | 'TRAILING', characters, text)   POSITION (needle, text [, from])
 *   SUBSTRING (text, from [, length])   OVERLAY (text, replacement, from [, length])
 *   IS JSON (text, 'VALUE' | 'OBJECT' | 'ARRAY' | 'SCALAR')
 *   JSON_EXISTS (text, path, 'TRUE' | 'FALSE' | 'UNKNOWN' | 'ERROR')
 *   JSON_VALUE (text, path, a NULL of the RETURNING type, on empty, its default, on error, its default),
 *     where each behavior is 'NULL', 'ERROR' or 'DEFAULT', and an absent default is NULL
 *   JSON_QUERY (text, path, a NULL of the RETURNING type, 'WITHOUT' | 'CONDITIONAL' | 'UNCONDITIONAL', on empty,
 *     on error), where each behavior is 'NULL', 'ERROR', 'EMPTY ARRAY' or 'EMPTY OBJECT'
 *   JSON_OBJECT ('NULL' | 'ABSENT', key, value ...)   JSON_ARRAY ('NULL' | 'ABSENT', value ...) */
#pragma once

#include "expr/context.h"
#include "expr/expr.h"

/* One invocation of a kernel. Each argument has `rows` values; there is no selection vector. */
typedef struct {
    const tr_expr *expr;
    const tr_context *context;
    size_t rows; /* At least 1. */
    const tr_vector *args;
    int arg_count;
    tr_arena *scratch; /* For the result. It may also point into the arguments. */
    tr_buffer *buffer; /* Temporary buffer, empty at each invocation. */
    int64_t watermark_ms;
    /* Private data that the kernel keeps between invocations, such as a compiled pattern. Each call site in each
     * evaluator has its own, initially nullptr. `release`, if the kernel sets it, frees it. */
    void *cache;
    void (*release)(void *call_cache);
    /* With TR_PARSES_JSON: where the calls on one first argument share its parsed form, in `scratch`. It holds nullptr
     * for each new batch. nullptr if there is no other such call. */
    void **parsed_arg;
    tr_vector result;
} tr_call;

typedef tr_status tr_kernel(tr_call *call, tr_error *err);

/* Infers a result type that a signature cannot express. `call` has its function and arguments. The rule sets `type`,
 * and may cast arguments or replace all of `*call` (NULLIF becomes a CASE). If the signature names a type, `type` is
 * preset to it, so a rule may also only validate constant arguments. */
typedef tr_status tr_type_rule(tr_arena *arena, tr_expr *call, tr_error *err);

enum {
    TR_MAY_RETURN_NULL = 1,    /* Nullable even when no argument is. */
    TR_NEVER_NULL = 2,         /* Not nullable even when an argument is. */
    TR_MAY_FAIL = 4,           /* Returns an error for some values. */
    TR_VOLATILE = 8,           /* Non-deterministic: never constant-folded or shared. */
    TR_READS_CLOCK = 16,       /* Volatile in streaming mode, constant in batch mode. */
    TR_HIDDEN = 32,            /* Used by the planner only; not listed or suggested. */
    TR_ONE_ROW_CONSTANTS = 64, /* A constant argument other than the first is passed as a one-row vector. */
    TR_PARSES_JSON = 128,      /* The first argument is a JSON document; see `parsed_arg`. */
};

/* A signature has the form "(STRING, INT [, INT]) -> STRING". Parameters in brackets are optional, and "..." makes the
 * last one variadic. Entries with the same name are overloads: the first that matches without casts is chosen, else the
 * first that matches with casts. A parameter is one of:
 * - A type name: BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, STRING, BYTES, DATE, TIME, UUID, VARIANT,
 *   BITMAP, or MONTHS or MILLIS (the two intervals). The argument is cast implicitly to that type. INT also accepts
 *   BIGINT. JSON is a STRING, to which a VARIANT is converted by JSON_STRING.
 * - A family name, which accepts any member without a cast: DECIMAL, TIMESTAMP, TIMESTAMP_LTZ, INTEGER, NUMERIC,
 *   ARRAY, MAP, MULTISET, ROW, ANY.
 * - T. All T arguments are cast to their common type.
 * The result is a type name with any precision (TIMESTAMP(3)); T; $1, the type of the first argument; or a family name,
 * which requires a `rule`. Without a rule or a flag, the result is nullable if any argument is. */
struct tr_function {
    const char *name;
    const char *signature;
    tr_kernel *kernel; /* NULL where the rule always rewrites the call. */
    const char *doc;
    unsigned flags;
    tr_type_rule *rule;
    bool (*can_fail)(const tr_expr *call); /* Restricts TR_MAY_FAIL to some calls: `a / 2` cannot fail. */
};

/* The tables of all families, terminated by nullptr. A table ends with an entry whose name is nullptr. */
extern const tr_function *const tr_function_families[];

/* Allocates a zeroed `call->result` that is NULL wherever an argument is NULL, and returns its values. */
void *tr_call_allocate_result(tr_call *call);
/* The same, without NULLs. */
void *tr_call_allocate_non_null_result(tr_call *call);
void tr_call_set_null(tr_call *call, size_t row);
static inline bool tr_call_is_null(const tr_call *call, size_t row) { return tr_is_null(&call->result, row); }
