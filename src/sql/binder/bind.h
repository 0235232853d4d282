/* bind.h: from the syntax tree of a query to its logical plan. The binder resolves names and checks types. */
#pragma once

#include "catalog/transaction.h"
#include "expr/context.h"
#include "expr/user_function.h"
#include "sql/parser/ast.h"

/* The results of binding are allocated in `arena`, and may point into the syntax tree and the fetched definitions. */
typedef struct {
    tr_arena *arena;
    const tr_catalog_transaction *catalog;
    const tr_context *context;
    bool types_only; /* Only the result type is needed, as for CREATE VIEW and DESCRIBE: no connector is called. */
    bool parses_json_to_text;              /* See tr_compiled_plan. */
    struct tr_parameter_types *parameters; /* nullptr unless their types are being inferred; see parameter.h. */
    bool is_subscription; /* An Iceberg table is read like a materialized one: its contents, then its changes. */
} tr_bind_context;

/* The result's column names are distinct. An untyped NULL keeps the type NULL, which an INSERT casts. */
tr_status tr_bind_query(const tr_bind_context *bind_context, const tr_ast *query, tr_node **out, tr_error *err);

/* An expression over the fields of `row`, without aggregates or subqueries. In error messages, `clause` follows the
 * word "in": "a computed column". */
tr_status tr_bind_expression(const tr_bind_context *bind_context, const tr_ast *expression, const tr_type *row,
                             const char *clause, const tr_expr **out, tr_error *err);

/* A scan of all columns of a table or a view, which need not be in the catalog yet. It checks the computed columns and
 * the watermark. */
tr_status tr_bind_table(const tr_bind_context *bind_context, const tr_catalog_table *table, tr_pos pos, tr_node **out,
                        tr_error *err);

tr_status tr_bind_sql_aggregate(const tr_bind_context *bind_context, const tr_catalog_aggregate *definition,
                                const tr_aggregate_function **out, tr_error *err);

/* Checks the body of a function in SQL, or loads the class of one in Java. */
tr_status tr_bind_function(const tr_bind_context *bind_context, const struct tr_catalog_routine *routine,
                           const tr_user_function **out, tr_error *err);
/* Whether an unqualified call of this function's name is one of a built-in function, as it is in Flink. */
bool tr_is_hidden_by_built_in(const struct tr_catalog_routine *routine);

/* Casts the value of the clause `keyword` to the type that a definition declares for it. */
tr_status tr_cast_to_declared_type(tr_arena *arena, const tr_expr **value, tr_field to, const char *keyword, tr_pos pos,
                                   tr_error *err);

/* The table as its connector sees it: without computed columns, for a sink also without VIRTUAL ones, and with the
 * OPTIONS of `hints` applied. `pos` is where the statement names it. */
tr_table *tr_make_connector_table(tr_arena *arena, const tr_catalog_table *table, tr_ast_hints hints, bool for_sink,
                                  tr_pos pos);
