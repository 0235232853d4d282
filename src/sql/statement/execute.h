/* execute.h: executes the part of a statement that needs no job: it buffers catalog changes in the transaction, or
 * builds a logical plan. The session commits the transaction if the statement succeeds. */
#pragma once

#include "sql/binder/bind.h"
#include "sql/parser/command.h"

typedef struct {
    tr_arena *arena; /* The statement's. */
    tr_catalog_transaction *catalog;
    const tr_context *context;
    bool is_restoring; /* The definitions come from the catalog file, so they were checked when they were created. */
    bool parses_json_to_text; /* See tr_compiled_plan. */
    bool is_subscription;     /* See tr_bind_context. */
} tr_execution;

static inline tr_bind_context tr_make_bind_context(const tr_execution *execution, bool types_only) {
    return (tr_bind_context){execution->arena,
                             execution->catalog,
                             execution->context,
                             types_only,
                             .parses_json_to_text = execution->parses_json_to_text,
                             .is_subscription = execution->is_subscription};
}

bool tr_is_hive_dialect(const tr_context *context);

/* The effect of a CREATE TABLE. */
typedef struct {
    const tr_catalog_table *created;  /* nullptr if IF NOT EXISTS found a table. */
    const tr_catalog_table *replaced; /* nullptr if there was none. */
} tr_table_creation;

/* CREATE TABLE AS also adds a sink to `plan`. */
tr_status tr_execute_create_table(const tr_execution *execution, const tr_create_table_command *command, tr_plan *plan,
                                  tr_table_creation *creation, tr_error *err);
/* `query_columns` is empty unless the view is being restored. */
tr_status tr_execute_create_view(const tr_execution *execution, const tr_create_view_command *command,
                                 tr_names query_columns, tr_error *err);
tr_status tr_execute_alter_table(const tr_execution *execution, const tr_alter_command *command, tr_error *err);
/* For ANALYZE TABLE. It fails if the table's catalog could not store statistics. Do not commit the transaction. */
tr_status tr_check_analysis(const tr_execution *execution, const tr_alter_command *command,
                            const tr_catalog_table **analyzed, tr_error *err);
tr_status tr_execute_drop_table(const tr_execution *execution, const tr_object_ref *object, tr_error *err);

tr_status tr_execute_create_namespace(const tr_execution *execution, const tr_create_namespace_command *command,
                                      tr_error *err);
tr_status tr_execute_alter_namespace(const tr_execution *execution, const tr_alter_command *command, tr_error *err);
tr_status tr_execute_drop_namespace(const tr_execution *execution, const tr_drop_command *command, tr_error *err);
tr_status tr_execute_use(const tr_execution *execution, const tr_object_ref *object, tr_error *err);

tr_status tr_execute_create_aggregate(const tr_execution *execution, const tr_create_aggregate_command *command,
                                      tr_error *err);
tr_status tr_execute_drop_aggregate(const tr_execution *execution, const tr_object_ref *object, tr_error *err);

tr_status tr_execute_insert(const tr_execution *execution, const tr_insert_command *insert, tr_plan *plan,
                            tr_error *err);
tr_status tr_execute_modification(const tr_execution *execution, const tr_insert_command *command, tr_plan *plan,
                                  tr_error *err);
/* `*rows` is a VALUES node at `pos`. */
tr_status tr_execute_show(const tr_execution *execution, const tr_show_command *command, tr_pos pos, tr_node **rows,
                          tr_error *err);

/* ---- Internal to this directory ---- */

tr_catalog_table *tr_make_declared_table(tr_arena *arena, const tr_create_table_command *command);
/* Sets the identity of `table` from `object`, and finds the table or view that already has that name. */
tr_status tr_name_table(const tr_execution *execution, const tr_object_ref *object, tr_catalog_table *table,
                        const tr_catalog_table **existing, tr_error *err);
tr_status tr_check_name_conflict(const tr_catalog_table *existing, const tr_object_ref *object, bool replaces,
                                 tr_error *err);
/* Merges the columns of the query, whose type is `row`, with those that `table` declares. */
tr_status tr_add_query_columns(const tr_execution *execution, const tr_create_table_command *command,
                               const tr_type *row, tr_catalog_table *table, tr_error *err);
/* Validates `table`, makes its primary key columns NOT NULL, and puts it into the transaction. */
tr_status tr_table_store(const tr_execution *execution, tr_catalog_table *table, tr_error *err);
/* The columns of a table or a view, including computed ones. */
tr_status tr_table_get_row_type(const tr_execution *execution, const tr_catalog_table *table, const tr_type **row,
                                tr_error *err);
/* Fails if `table` is another kind of object than `object`. The hint starts with `verb`. */
tr_status tr_table_check_kind(const tr_catalog_table *table, const tr_object_ref *object, const char *verb,
                              tr_error *err);
/* Applies ALTER ... SET or RESET. Any other action has no effect. */
void tr_alter_options(tr_arena *arena, const tr_alter_command *command, tr_options *options);
/* The constant of `item` in a PARTITION clause, cast to `type`. It is not NULL. */
tr_status tr_bind_partition_value(const tr_execution *execution, tr_ast_item item, const tr_type *type,
                                  const tr_expr **value, tr_error *err);
tr_status tr_list_partition_names(const tr_execution *execution, const tr_catalog_table *table,
                                  const tr_show_command *command, tr_names *names, tr_error *err);
tr_status tr_alter_partitions(const tr_execution *execution, const tr_catalog_table *table,
                              const tr_alter_command *command, tr_error *err);
/* Builds the sink that writes `query` into `table`. */
tr_status tr_plan_insert(const tr_execution *execution, const tr_insert_command *insert, const tr_catalog_table *table,
                         tr_node *query, tr_node **sink, tr_error *err);
