/* binder.h: the internal interface of the binder.
 *
 * A clause is bound against a scope: some rows, and names for their columns. Binding an expression may put nodes on
 * top of those rows (the join for a subquery, say), but only appends columns, so expressions bound earlier stay valid.
 */
#pragma once

#include "plan/compose.h"
#include "sql/binder/bind.h"

typedef struct {
    tr_bind_context bind_context;
    tr_arena *arena;
    tr_error *err;
    bool keeps_declared_types; /* A table is being described, not read, so its event time keeps its own precision. */
    int depth, relation_count, step_count; /* Counted against the limits in bind.c. */
    tr_asts stored_queries;                /* Those of views and processes that have been parsed. */
    tr_namespace function_namespace;       /* Of the view, table or function whose definition is being bound. */
    /* The first failure to load a function's class. It replaces the result of the binding, which has continued as if
     * that function did not exist. */
    tr_error *load_error;
} tr_binder;

#define tr_bind_error(binder, pos, ...) tr_fail_at((binder)->err, TR_BAD_SQL, pos, __VA_ARGS__)
#define tr_bind_unsupported(binder, pos, ...) tr_fail_at((binder)->err, TR_UNSUPPORTED, pos, __VA_ARGS__)
#define tr_bind_hint(binder, failure, ...) tr_with_hint((binder)->err, failure, __VA_ARGS__)

typedef struct tr_scope tr_scope;
typedef struct tr_with_query tr_with_query;

/* The names that a query inherits from the enclosing statement. */
typedef struct {
    tr_binder *binder;
    const tr_scope *outer;
    int level; /* How many dependent joins have this query in their right input. */
    tr_with_query *with;
    tr_namespace default_namespace;
} tr_query_context;

struct tr_with_query {
    const tr_ast_named_query *definition;
    tr_query_context query_context; /* At its definition. `query_context.with` is the preceding WITH query. */
    bool used;
};

typedef struct {
    const char *name;
    const char *table;             /* Its alias, or its own name; NULL for neither. */
    const tr_namespace *namespace; /* Of a table without an alias. */
    int column;
    bool needs_qualifier;     /* One side's copy of a USING column. */
    bool is_hidden_from_star; /* A `*` does not expand to it. */
} tr_visible_column;

/* A call or a subquery whose result some node below has computed. */
typedef struct {
    const tr_ast *call;
    const tr_expr *result;
} tr_computed_call;

/* The keys of a GROUP BY, which are all that remains visible of its input. */
typedef struct {
    tr_scope *input;
    tr_exprs keys;      /* Over the input. */
    tr_exprs results;   /* For each key, the aggregate's column. */
    int max_key_height; /* No higher syntax tree can be a key. */
} tr_group_by_scope;

struct tr_scope {
    tr_query_context query_context;
    tr_node *rows;
    TR_LIST(tr_visible_column) columns;
    const char *clause; /* The clause being bound, for messages. */
    bool forbids_subqueries;
    const tr_group_by_scope *grouping; /* If set, names are its input's. */
    TR_LIST(tr_computed_call) computed;
    tr_ast_items aliases;              /* The select list, in the clauses that may name its items. */
    bool aliases_first;                /* They hide columns. */
    struct tr_pattern_binder *pattern; /* In MEASURES and DEFINE. */
};

/* A key of a STATE_TTL hint. */
typedef struct {
    tr_option option;
    int64_t ttl_ms;
    bool used;
    bool has_candidate; /* Its SELECT has a join or an aggregate. */
} tr_ttl_hint;

typedef struct {
    tr_option table;
    int retry_count;
    int64_t retry_delay_ms;
    bool used;
} tr_lookup_hint;

typedef struct {
    TR_LIST(tr_ttl_hint) ttls;
    TR_LIST(tr_lookup_hint) lookups;
    int64_t early_fire_delay_ms; /* 0 without that hint. */
    tr_time_attribute early_fire_clock;
} tr_select_hints;

/* ---- bind.c ---- */

/* Call around each level of recursion; leave only after a successful enter. */
tr_status tr_binder_enter(tr_binder *binder, const tr_ast *ast);
void tr_binder_leave(tr_binder *binder, const tr_ast *ast);
/* Parses the query of a view or a process, once for each statement however often it is used. */
tr_status tr_binder_parse_query(tr_binder *binder, tr_pos span, const tr_ast **query);

/* ---- ast_search.c: searches of an expression's syntax, which do not enter subqueries ---- */

typedef bool tr_ast_predicate(const tr_binder *binder, const tr_ast *ast);
/* Appends the outermost parts of `ast`, which may be NULL, that pass `test`. */
void tr_ast_collect(tr_binder *binder, const tr_ast *ast, tr_ast_predicate *test, tr_asts *found);
void tr_ast_collect_in_window(tr_binder *binder, const tr_ast_window *window, tr_ast_predicate *test, tr_asts *found);
bool tr_ast_contains(tr_binder *binder, const tr_ast *ast, tr_ast_predicate *test);
tr_ast_predicate tr_ast_is_aggregate, tr_ast_is_over, tr_ast_is_subquery;
bool tr_is_aggregate_name(const tr_binder *binder, const char *name); /* Window functions too. */

/* ---- user_function.c ---- */

/* The user-defined function that a call's `original_name` refers to, or nullptr. */
const tr_user_function *tr_binder_find_user_function(const tr_binder *binder, const char *name);
tr_status tr_bind_stored_function(tr_binder *binder, const struct tr_catalog_routine *routine,
                                  const tr_user_function **out);
/* Binds the arguments of the call `ast`, and replaces `*function` with its overload for them. */
tr_status tr_bind_user_arguments(tr_scope *scope, const tr_ast *ast, bool is_grouped, const tr_user_function **function,
                                 tr_exprs *args);
/* For a scalar or a table function. */
tr_status tr_bind_user_call(tr_scope *scope, const tr_ast *ast, const tr_user_function *function, const tr_expr **out);

/* ---- model_function.c ---- */

static inline bool tr_ast_is_table_function(const tr_ast *ast, const char *name) {
    return ast->kind == TR_AST_TABLE_FUNCTION && strcmp(ast->call.name, name) == 0;
}
tr_status tr_bind_ml_predict(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out);
/* Joins the rows of `scope` with their matches. `type` is INNER or LEFT. */
tr_status tr_bind_vector_search(tr_scope *scope, const tr_ast *ast, tr_join_type type);

/* ---- scope.c: names ---- */

/* Every column of `rows`, under its name in the row. */
tr_scope tr_make_scope(const tr_query_context *query_context, tr_node *rows, const char *table);
tr_query_context tr_make_inner_context(const tr_scope *scope); /* For the right input of a dependent join to `scope`. */
tr_status tr_bind_name(tr_scope *scope, const tr_ast *name, const tr_expr **out);
bool tr_scope_has_column(const tr_scope *scope, const char *name);
tr_status tr_bind_star(tr_scope *scope, const tr_ast *star, tr_exprs *values, tr_names *names);
tr_status tr_bind_field(tr_binder *binder, const tr_expr *row, tr_identifier name, const tr_expr **out);
/* `value` as it is seen from `depth` dependent joins further in. */
const tr_expr *tr_make_outer_reference(tr_arena *arena, const tr_expr *value, int depth);
bool tr_expr_has_kind(const tr_expr *value, tr_expr_kind kind);

/* ---- expression.c ---- */

tr_status tr_bind_value(tr_scope *scope, const tr_ast *ast, const tr_expr **out);
tr_status tr_bind_values(tr_scope *scope, tr_asts asts, tr_exprs *out); /* Appends. */
tr_status tr_bind_condition(tr_scope *scope, const tr_ast *ast, const tr_expr **out);
/* A CONSTANT that is not NULL. `what` names it in messages: "the size of a window". */
tr_status tr_bind_constant(const tr_query_context *query_context, const tr_ast *ast, const char *what,
                           const tr_expr **out);
tr_status tr_bind_interval_ms(const tr_query_context *query_context, const tr_ast *ast, const char *what, int64_t *ms);
/* As tr_expr_make_call, but comparisons and IN compare rows field by field, so that a NULL field has SQL's semantics.
 */
tr_status tr_bind_operator(tr_binder *binder, const char *name, tr_exprs args, tr_pos pos, const tr_expr **out);
/* The call of an aggregate or window function, whatever its OVER. */
tr_status tr_bind_aggregate_call(tr_scope *scope, const tr_ast *ast, bool may_be_empty, tr_aggregate_call *out);
int tr_find_or_add_call(tr_arena *arena, tr_aggregate_calls *calls, const tr_aggregate_call *call);
bool tr_aggregate_calls_equal(const tr_aggregate_call *a, const tr_aggregate_call *b);
int tr_find_expr(tr_exprs list, const tr_expr *value); /* -1 if it is not there. */

const tr_expr *tr_find_computed(const tr_scope *scope, const tr_ast *ast); /* nullptr if no node has computed it. */

/* ---- subquery.c ---- */

tr_status tr_bind_subquery(tr_scope *scope, const tr_ast *ast, const tr_expr **out);
/* Keeps the rows for which `condition`, if there is one, is true. */
tr_status tr_bind_filter(tr_scope *scope, const tr_ast *condition, const char *clause);

/* ---- query.c, select.c, set_operation.c ---- */

/* The order of a query's rows is kept only with `keeps_order`, or if it decides which rows a LIMIT takes. */
tr_status tr_bind_rows(const tr_query_context *query_context, const tr_ast *query, bool keeps_order, tr_node **out);
tr_status tr_bind_with_query(const tr_query_context *query_context, tr_with_query *query, tr_node **out);
/* Renames the columns, unless `names` is empty. `owner` is the table name that precedes the list. */
tr_status tr_rename_columns(tr_binder *binder, tr_node **node, tr_identifiers names, tr_identifier owner);
/* `order` is the ORDER over it, or NULL. */
tr_status tr_bind_select(const tr_query_context *query_context, const tr_ast *select, const tr_ast *order,
                         bool keeps_order, tr_node **out);
tr_status tr_bind_set_operation(const tr_query_context *query_context, const tr_ast *ast, tr_node **out);
tr_status tr_bind_values_query(const tr_query_context *query_context, const tr_ast *ast, tr_node **out);
tr_sort_column tr_make_sort_column(const tr_ast_sort_key *key, int column);

/* ---- group.c, over.c ---- */

tr_ast_predicate tr_ast_needs_group; /* An aggregate, GROUPING, or a window property such as TUMBLE_START. */
/* Replaces `*scope` with that of the groups, in which each of `calls` is computed. */
tr_status tr_bind_groups(tr_scope *scope, const tr_ast *select, tr_asts calls, tr_select_hints hints);
const tr_expr *tr_find_group_key(const tr_group_by_scope *grouping, const tr_expr *value); /* NULL if it is not one. */
/* In frame.c. `sort_values` are the window's ORDER BY keys. */
tr_status tr_bind_frame(const tr_query_context *query_context, const tr_ast_window *syntax, tr_exprs sort_values,
                        tr_window_frame *frame);
/* Computes each of `calls` in `scope`. */
tr_status tr_bind_over_calls(tr_scope *scope, const tr_ast_select *select, tr_asts calls);

/* ---- from.c, scan.c, join.c, window.c, match.c, hints.c ---- */

tr_status tr_bind_from(const tr_query_context *query_context, const tr_ast *ast, tr_select_hints hints, tr_scope *out);
/* Puts the alias on the columns from `first` on. */
tr_status tr_apply_alias(tr_scope *scope, int first, const tr_ast *alias);
tr_status tr_bind_catalog_table(tr_binder *binder, const tr_catalog_table *table, tr_ast_hints hints, tr_pos pos,
                                tr_node **out);
/* Adds a hidden column for the table's utility option, if it is set, to the scan in `*rows`, which `scope` names. */
tr_status tr_bind_utility(tr_scope *scope, const tr_catalog_table *table, tr_node **rows);
/* Turns the scan in `*rows` into the process that fills its table. */
tr_status tr_bind_process_output(tr_binder *binder, const tr_catalog_table *table, tr_node **rows);
tr_status tr_bind_join(const tr_query_context *query_context, const tr_ast *ast, tr_select_hints hints, tr_scope *out);
tr_ast_predicate tr_ast_is_unnest;                               /* UNNEST, or one of the program's table functions. */
tr_status tr_bind_unnest(tr_scope *scope, const tr_ast *unnest); /* Adds the elements to `scope`. */

tr_status tr_bind_table_function(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out);
/* For group windows such as TUMBLE(time, ...), and their properties such as TUMBLE_START(time, ...). */
bool tr_ast_is_group_window(const tr_ast *ast);
bool tr_ast_is_window_property(const tr_ast *ast);
tr_status tr_bind_group_window(tr_scope *scope, const tr_ast *ast, tr_window_spec *out);
/* `groups` is the aggregate over `input` that has the window, if there is one. */
tr_status tr_bind_window_property(tr_scope *input, const tr_node *groups, const tr_ast *ast, const tr_expr **out);
/* Rejects a column that is not a time attribute. In the message, `action` precedes its name: "window by". */
tr_status tr_check_time_column(tr_binder *binder, tr_field column, const char *action, tr_pos pos);

/* ---- table_arguments.c: the arguments of built-in table functions ---- */

/* Sets `args[i]` to the argument for `parameters[i]`, a list that ends with nullptr. An absent or DEFAULT argument
 * leaves it nullptr, which is an error for the first `required_count`. */
tr_status tr_match_arguments(tr_binder *binder, const tr_ast *call, const char *const *parameters, int required_count,
                             const tr_ast **args);
/* Binds TABLE t or (query). `out->rows` has exactly the visible columns. The caller handles PARTITION BY and ORDER BY.
 */
tr_status tr_bind_table_argument(const tr_query_context *query_context, const tr_ast *call, const tr_ast *argument,
                                 tr_scope *out);
tr_status tr_get_descriptor_name(tr_binder *binder, const tr_ast *argument, const char *parameter, tr_identifier *name);
tr_status tr_bind_column_name(tr_scope *scope, tr_identifier name, const tr_expr **out);
/* The column in an `on_time` argument, which in streaming mode must be an event time attribute. */
tr_status tr_bind_on_time(tr_scope *scope, const tr_ast *argument, const tr_expr **out);

/* ---- changelog_function.c, snapshot.c, stream_function.c ---- */

tr_status tr_bind_changelog_function(const tr_query_context *query_context, const tr_ast *ast,
                                     tr_stream_function function, tr_scope *out);
/* Binds SNAPSHOT(...) as the right side of a join, and sets the join's method, its parameters and its TTL. */
tr_status tr_bind_snapshot(const tr_query_context *query_context, const tr_ast *ast, tr_join_spec *join,
                           int64_t *ttl_ms, tr_scope *out);
bool tr_is_stream_function(const char *name);
tr_status tr_bind_stream_function(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out);
void tr_bind_sample(tr_scope *scope, const tr_ast *ast);

tr_status tr_bind_match(const tr_query_context *query_context, const tr_ast *ast, tr_scope *out);
/* Leaves `*out` nullptr for an expression that has no special meaning in a pattern. */
tr_status tr_bind_in_pattern(tr_scope *scope, const tr_ast *ast, const tr_expr **out);

tr_status tr_bind_select_hints(tr_binder *binder, tr_ast_hints hints, tr_select_hints *out);
/* A TTL of 0 in a query means no expiry, whatever the setting says; in a plan it defers to the setting. */
constexpr int64_t TR_UNLIMITED_TTL_MS = INT64_MAX / 4;
/* The hinted TTL of `from`, if it is one named table; otherwise 0. */
int64_t tr_get_hinted_ttl_ms(tr_select_hints hints, const tr_ast *from);
/* Applies any LOOKUP hint that names a side of `ast`, whose plan node is `join`. */
void tr_apply_lookup_hints(tr_binder *binder, tr_select_hints hints, const tr_ast *ast, tr_node *join);
tr_status tr_check_hints_used(tr_binder *binder, tr_select_hints hints);
tr_status tr_check_table_hints(tr_binder *binder, tr_ast_hints hints, bool is_table);
