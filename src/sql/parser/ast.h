/* ast.h: the syntax tree of queries and expressions. A tree is immutable once parsed. Names are case-sensitive, except
 * those of functions, hints and named arguments. An absent part is nullptr or an empty list.
 *
 * No tree is higher than TR_MAX_TREE_HEIGHT, where a query or a join counts as TR_QUERY_HEIGHT levels, so a walk may
 * recurse if its frames are small. Chains of AND, of OR and of UNION ALL are flat. */
#pragma once

#include "catalog/definition.h"
#include "expr/expr.h"

enum { TR_MAX_TREE_HEIGHT = 2500, TR_QUERY_HEIGHT = 10 };

typedef struct tr_ast tr_ast;
typedef TR_LIST(const tr_ast *) tr_asts;

typedef enum {
    /* ---- Expressions ---- */
    TR_AST_LITERAL,  /* `literal`: any literal, intervals and a bare NULL too. A minus before a number is part of it. */
    TR_AST_NAME,     /* `name`: a.b.c. CURRENT_DATE and similar functions without parentheses are CALLs instead. */
    TR_AST_STAR,     /* `name`: the qualifiers before `.*`; empty for a bare one. In a select list, or COUNT(A.*). */
    TR_AST_CALL,     /* `call` */
    TR_AST_CAST,     /* `cast` */
    TR_AST_FIELD,    /* `field`: a dot after something that is not a name, as in a[1].b or (r).b */
    TR_AST_SUBQUERY, /* `subquery` */
    /* Only as arguments of calls. */
    TR_AST_TABLE_ARGUMENT, /* `table_argument` */
    TR_AST_DESCRIPTOR,     /* `name`: the columns in DESCRIPTOR(a, b) */
    TR_AST_MODEL_ARGUMENT, /* `name`: MODEL m */
    TR_AST_DEFAULT,        /* The word DEFAULT. */
    /* Only in GROUP BY. `items` are expressions, GROUP_LISTs and, in GROUPING SETS, any of these four. */
    TR_AST_GROUP_LIST, /* (a, b) or () */
    TR_AST_ROLLUP,
    TR_AST_CUBE,
    TR_AST_GROUPING_SETS,

    /* ---- Queries. Each may also appear in FROM, bare or under an ALIAS or a LATERAL. ---- */
    TR_AST_SELECT,        /* `select`. TABLE t is SELECT * FROM t. */
    TR_AST_VALUES,        /* `items`: each a CALL of ROW, even for VALUES 1, 2 */
    TR_AST_SET_OPERATION, /* `set` */
    TR_AST_ORDER,         /* `order`: ORDER BY, LIMIT, OFFSET or FETCH, over any query */
    TR_AST_WITH,          /* `with` */

    /* ---- FROM. Wrappers nest in this order: SAMPLE(ALIAS(MATCH(ALIAS(SNAPSHOT(TABLE))))), ALIAS(LATERAL(...)). ----
     */
    TR_AST_TABLE,          /* `table`: a table, a view or a name from WITH */
    TR_AST_ALIAS,          /* `alias` */
    TR_AST_LATERAL,        /* `input`: a query, a TABLE_FUNCTION or an UNNEST */
    TR_AST_JOIN,           /* `join` */
    TR_AST_UNNEST,         /* `unnest` */
    TR_AST_TABLE_FUNCTION, /* `call`: TABLE(f(...)) or f(...) */
    TR_AST_SNAPSHOT,       /* `snapshot`: FOR SYSTEM_TIME AS OF */
    TR_AST_MATCH,          /* `match` */
    TR_AST_SAMPLE,         /* `sample` */

    TR_AST_COMMAND, /* `command`: any statement but a query; see command.h */
} tr_ast_kind;

/* NAME, NAME(a, 'b') or NAME('key' = 'value'), from a comment that opens with a plus. */
typedef struct {
    const char *name; /* In upper case. */
    tr_pos pos;
    tr_identifiers arguments;
    tr_options options;
} tr_ast_hint;
typedef TR_LIST(tr_ast_hint) tr_ast_hints;

typedef enum { TR_NULLS_DEFAULT, TR_NULLS_FIRST, TR_NULLS_LAST } tr_ast_nulls;
typedef struct {
    const tr_ast *value;
    bool descending;
    tr_ast_nulls nulls;
} tr_ast_sort_key;
typedef TR_LIST(tr_ast_sort_key) tr_ast_sort_keys;

typedef enum {
    TR_BOUND_UNBOUNDED_PRECEDING,
    TR_BOUND_PRECEDING,
    TR_BOUND_CURRENT_ROW,
    TR_BOUND_FOLLOWING,
    TR_BOUND_UNBOUNDED_FOLLOWING,
} tr_ast_bound_kind;

typedef struct {
    tr_ast_bound_kind kind;
    const tr_ast *offset; /* PRECEDING and FOLLOWING. */
    tr_pos pos;
} tr_ast_bound;

typedef struct {
    tr_identifier name; /* In a WINDOW clause. */
    tr_identifier base; /* OVER w, or OVER (w ORDER BY ...) */
    tr_asts partition_by;
    tr_ast_sort_keys order_by;
    bool has_frame, range;
    tr_ast_bound from, to; /* Without BETWEEN, `to` is CURRENT ROW. */
} tr_ast_window;

/* Functions, and operators and keyword forms under the names and with the arguments that expr/function.h and
 * expr/aggregate_call.h define, ready for tr_expr_make_call. The parser has also rewritten these:
 *   AND and OR take two arguments or more.    != is <>.    +a is a.    (a, b) is ROW(a, b).
 *   a NOT IN, NOT LIKE, NOT SIMILAR TO, NOT BETWEEN and IS NOT JSON are NOT over the plain form.
 *   a BETWEEN b AND c is a >= b AND a <= c.    IS UNKNOWN is IS NULL.    a > ANY (1, 2) is an OR, and ALL an AND.
 *   CASE takes (when, then ... else), always with the else; CASE a WHEN b, c is CASE WHEN a = b OR a = c.
 * Such rewrites share a subtree between several parents. */
typedef struct {
    const char *name;              /* In upper case. */
    const char *original_name;     /* As the user wrote it, for messages; with its qualifiers if it has any. */
    tr_asts args;                  /* COUNT(*) has none, and `star`. */
    tr_identifiers argument_names; /* Empty, or one for each argument: its `text` is NULL unless passed by NAME => */
    bool star, distinct;
    bool ignore_nulls, respect_nulls;
    bool running, final;           /* The words before a call in MATCH_RECOGNIZE. */
    tr_ast_sort_keys within_group; /* WITHIN GROUP (ORDER BY ...), or ORDER BY inside the parentheses. */
    const tr_ast *filter;
    const tr_ast_window *over;
} tr_ast_call;

typedef enum {
    TR_SUBQUERY_SCALAR,
    TR_SUBQUERY_EXISTS,
    TR_SUBQUERY_IN,  /* NOT IN is NOT over this. = ANY is this too, and <> ALL is NOT over it. */
    TR_SUBQUERY_ANY, /* Or SOME. */
    TR_SUBQUERY_ALL,
    TR_SUBQUERY_ARRAY,    /* ARRAY(query) */
    TR_SUBQUERY_MULTISET, /* MULTISET(query) */
} tr_ast_subquery_kind;

typedef struct {
    tr_ast_subquery_kind kind;
    const tr_ast *query;
    const tr_ast *value;    /* IN, ANY and ALL: the left side; a CALL of ROW for (a, b) IN (...). */
    const char *comparison; /* ANY and ALL: = <> < <= > >= */
} tr_ast_subquery;

typedef struct {
    const tr_ast *value; /* An expression or a STAR. */
    tr_identifier alias;
} tr_ast_item;
typedef TR_LIST(tr_ast_item) tr_ast_items;

typedef struct {
    tr_ast_hints hints;
    bool distinct;
    tr_ast_items items;
    const tr_ast *from, *where;
    bool grouped;        /* There is a GROUP BY, even if it is only (). */
    bool group_distinct; /* GROUP BY DISTINCT: equal grouping sets count once. */
    tr_asts group_by;
    const tr_ast *having;
    TR_LIST(tr_ast_window) windows;
    const tr_ast *qualify;
} tr_ast_select;

typedef enum { TR_SET_UNION, TR_SET_INTERSECT, TR_SET_EXCEPT } tr_ast_set_kind;

typedef struct {
    tr_identifier name;
    tr_identifiers columns;
    const tr_ast *query;
} tr_ast_named_query;

typedef struct {
    tr_join_type type; /* INNER, LEFT, RIGHT or FULL. CROSS APPLY and OUTER APPLY are joins to a LATERAL. */
    bool natural;
    bool comma; /* FROM a, b. As in Flink, it binds as tightly as JOIN does, and all joins are left-associative. */
    const tr_ast *left, *right;
    const tr_ast *on; /* With neither this, `using` nor `natural`, it is a cross join. */
    tr_identifiers using;
} tr_ast_join;

typedef enum {
    TR_AST_PATTERN_VARIABLE,
    TR_AST_PATTERN_SEQUENCE,     /* Two `parts` or more; none for (). Parentheses alone create no node. */
    TR_AST_PATTERN_ALTERNATIVES, /* A | B */
    TR_AST_PATTERN_REPEAT,       /* One part. */
    TR_AST_PATTERN_PERMUTE,
    TR_AST_PATTERN_EXCLUDE, /* {- A -} */
    TR_AST_PATTERN_START,   /* ^ */
    TR_AST_PATTERN_END,     /* $ */
} tr_ast_pattern_kind;

typedef struct tr_ast_pattern {
    tr_ast_pattern_kind kind;
    tr_pos pos;
    const char *variable;
    TR_LIST(const struct tr_ast_pattern *) parts;
    int min_count, max_count; /* REPEAT: `max_count` is -1 for no limit. */
    bool reluctant;
} tr_ast_pattern;

typedef enum {
    TR_AST_SKIP_TO_NEXT_ROW, /* The default. */
    TR_AST_SKIP_PAST_LAST_ROW,
    TR_AST_SKIP_TO_FIRST,
    TR_AST_SKIP_TO_LAST, /* Also SKIP TO variable. */
} tr_ast_skip;

typedef struct {
    tr_identifier name;
    tr_identifiers variables;
} tr_ast_subset;

typedef struct {
    const tr_ast *input;
    tr_asts partition_by;
    tr_ast_sort_keys order_by;
    tr_ast_items measures;
    bool all_rows; /* ALL ROWS PER MATCH */
    tr_ast_skip skip;
    tr_identifier skip_variable;
    const tr_ast_pattern *pattern;
    const tr_ast *within;
    TR_LIST(tr_ast_subset) subsets;
    tr_ast_items definitions; /* `alias` is the variable. */
} tr_ast_match;

struct tr_ast {
    tr_ast_kind kind;
    int height, size; /* Upper bounds; a shared subtree counts each time that it is reached. */
    tr_pos pos;       /* All of its text. */
    union {
        const tr_expr *literal; /* A constant of the type that Flink assigns to it. */
        tr_identifiers name;
        tr_ast_call call;
        struct {
            const tr_ast *value;
            const tr_type *type;
            bool is_try;
        } cast;
        struct {
            const tr_ast *row;
            tr_identifier name;
        } field;
        tr_ast_subquery subquery;
        /* TABLE t, TABLE(t) or TABLE (query), and (query) before a PARTITION BY. A bare (query) is a SCALAR subquery.
         */
        struct {
            const tr_ast *input; /* A TABLE, a TABLE_FUNCTION or a query. */
            tr_asts partition_by;
            tr_ast_sort_keys order_by;
        } table_argument;
        tr_asts items;

        const tr_ast_select *select;
        struct {
            tr_ast_set_kind kind;
            bool all;
            tr_asts inputs; /* Two; for a UNION, two or more. */
        } set;
        struct {
            const tr_ast *input; /* If it is a SELECT, the keys may also read its FROM. */
            tr_ast_sort_keys keys;
            int64_t offset, limit; /* 0 and -1 where absent. */
            bool has_offset;       /* Even OFFSET 0 keeps the order of a subquery. */
        } order;
        struct {
            TR_LIST(tr_ast_named_query) queries; /* Each sees those before it. */
            const tr_ast *body;
        } with;

        struct {
            tr_identifiers name;
            tr_ast_hints hints;
        } table;
        struct {
            const tr_ast *input;
            tr_identifier name;
            tr_identifiers columns;
        } alias;
        const tr_ast *input;
        tr_ast_join join;
        struct {
            tr_asts collections;
            bool ordinality;
        } unnest;
        struct {
            const tr_ast *input, *time;
        } snapshot;
        const tr_ast_match *match;
        struct {
            const tr_ast *input;
            double fraction; /* From 0 to 1. */
            bool repeatable;
            int64_t seed;
        } sample;

        const struct tr_command *command;
    };
};

static inline bool tr_ast_is_query(const tr_ast *ast) { return ast->kind >= TR_AST_SELECT && ast->kind <= TR_AST_WITH; }
static inline bool tr_ast_is_call(const tr_ast *ast, const char *name) {
    return ast->kind == TR_AST_CALL && strcmp(ast->call.name, name) == 0;
}
