/* query.h: the tree of a catalog query. The parser builds it, the binder completes it in place, and the executor keeps
 * its state in it, so a tree runs once. */
#pragma once

#include "service/postgres/catalog/value.h"

typedef struct pg_expr pg_expr;
typedef struct pg_query pg_query;
typedef struct pg_source pg_source;
typedef TR_LIST(pg_expr *) pg_exprs;
typedef uint64_t pg_source_set; /* A bit for each source of one SELECT. */

typedef struct {
    const char *name;
    pg_type type;
    bool is_merged; /* The right side's column in USING, which only a qualified name finds. */
} pg_column;
typedef TR_LIST(pg_column) pg_columns;

typedef struct {
    pg_expr *expr;
    bool is_descending, has_nulls_first;
    int column; /* In the rows that are sorted. */
} pg_sort_key;
typedef TR_LIST(pg_sort_key) pg_sort_keys;

typedef enum {
    PG_CONSTANT,
    PG_COLUMN,
    PG_STAR,
    PG_CALL, /* Of a function or an operator. */
    PG_ANY,  /* `name` compares the first argument with the elements of the second. */
    PG_ALL,
    PG_AND,
    PG_OR,
    PG_CAST,
    PG_CASE, /* The arguments are pairs of a condition and a result, then the ELSE. */
    PG_COALESCE,
    PG_ARRAY_CONSTRUCTOR,
    PG_FIELD,
    PG_ROW_NUMBER,
    PG_SCALAR_SUBQUERY,
    PG_ARRAY_SUBQUERY,
    PG_EXISTS,
} pg_expr_kind;

struct pg_expr {
    pg_expr_kind kind;
    tr_pos pos;
    pg_type type;
    const char *qualifier, *name;
    const char *label; /* The name of the result column that has this expression. */
    pg_exprs arguments;
    pg_expr *operand; /* Of a simple CASE. */
    pg_query *query;
    int parameter_number; /* A constant that is $1, $2, ...; otherwise 0. */
    /* Of an aggregate or of row_number, whose first `partition_key_count` keys are those of PARTITION BY. */
    pg_sort_keys order;
    int partition_key_count;
    pg_expr *filter;
    bool is_distinct;

    pg_source_set sources; /* Those of its own SELECT that it reads outside aggregates. */
    const pg_source *source;
    int column;
    const struct pg_function *function;

    /* A constant; or the current result of an aggregate, a set-returning function or row_number. */
    pg_value value;
    const char *pattern; /* The source of `regex`. */
    struct tr_regex *regex;
};

typedef enum {
    PG_RELATION_SOURCE,
    PG_QUERY_SOURCE,
    PG_FUNCTION_SOURCE,
    PG_INNER_JOIN,
    PG_LEFT_JOIN,
    PG_RIGHT_JOIN, /* The binder makes it a PG_LEFT_JOIN. */
} pg_source_kind;

/* An item of FROM. */
struct pg_source {
    pg_source_kind kind;
    tr_pos pos;
    const char *schema, *name, *alias;
    tr_names column_names; /* The aliases, or the columns in USING. */
    pg_query *query;
    pg_expr *call;
    bool is_lateral, has_ordinality;
    pg_source *left, *right;
    pg_expr *condition;

    const struct pg_relation *relation;
    pg_columns columns;
    pg_source_set sources;
    pg_exprs filters;    /* The conjuncts of ON and WHERE that apply to its output. */
    pg_sort_keys probes; /* One of `filters` equates each `expr`, which does not read this source, with `column`. */

    const pg_value *current_row; /* nullptr is a row of NULLs. */
    pg_value *probe_values;      /* A row that has the current value of each probe in its column, once loaded. */
    pg_rows rows;                /* Sorted by the columns of `probes`. */
};

typedef struct {
    const char *name;
    tr_names column_names;
    pg_query *query;
} pg_common_table;

/* A SELECT, or the UNION of `left` and `right`. */
struct pg_query {
    tr_pos pos;
    TR_LIST(pg_common_table) common_tables;
    pg_query *left, *right;
    const pg_common_table *recursive_table; /* The item of WITH RECURSIVE that this query defines, or nullptr. */
    bool is_distinct;
    pg_exprs targets; /* The binder appends the sort keys that are not among the `columns`. */
    pg_source *from;  /* A SELECT without FROM has nullptr. */
    pg_expr *where, *having, *limit, *offset;
    pg_sort_keys group_keys, order;

    pg_columns columns;
    TR_LIST(pg_source *) sources; /* Without the joins. */
    pg_exprs aggregates, row_numbers, set_calls;
    bool is_correlated;
    pg_query *working_table; /* If `right` reads `recursive_table`: the rows that the last iteration has added. */

    bool has_result;
    pg_rows result;
};

pg_expr *tr_pgc_make_expr(pg_context *context, pg_expr fields);
pg_query *tr_pgc_parse_query(pg_context *context, tr_bytes sql);
/* Resolves names and types, and moves each condition to the first source at which it can be evaluated. */
void tr_pgc_bind_query(pg_context *context, pg_query *query);
pg_rows tr_pgc_execute_query(pg_context *context, pg_query *query);
pg_value tr_pgc_evaluate(pg_context *context, pg_expr *expr);
pg_value tr_pgc_call_function(pg_context *context, pg_expr *call); /* A set-returning one returns an array. */
