/* create.c: CREATE TABLE in its forms, and CREATE VIEW. */
#include "catalog/materialized.h"
#include "sql/statement/dependencies.h"
#include "sql/statement/execute.h"

static tr_status report_like_conflict(tr_pos pos, const tr_catalog_table *source, const char *what,
                                      const char *like_option, tr_error *err) {
    return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, pos, "table '%s' already has %s", source->name, what),
                        "add (%s) after LIKE %s", like_option, source->name);
}

static tr_like_strategy get_column_strategy(const tr_like_clause *like, tr_column_kind kind) {
    if (kind == TR_PHYSICAL_COLUMN) return TR_LIKE_INCLUDING;
    return like->strategies[kind == TR_COMPUTED_COLUMN ? TR_LIKE_GENERATED : TR_LIKE_METADATA];
}

static tr_status inherit_columns(const tr_execution *execution, const tr_like_clause *like,
                                 const tr_catalog_table *source, tr_catalog_table *table, tr_error *err) {
    tr_arena *arena = execution->arena;
    tr_catalog_columns declared = table->columns;
    table->columns = (tr_catalog_columns){0};
    for (int i = 0; i < source->columns.count; i++)
        if (get_column_strategy(like, source->columns.items[i].kind) != TR_LIKE_EXCLUDING)
            TR_PUSH(arena, table->columns, source->columns.items[i]);
    int inherited = table->columns.count;
    for (int i = 0; i < declared.count; i++) {
        tr_catalog_column column = declared.items[i];
        int same = tr_table_get_column_index(table, column.name);
        if (same < 0 || same >= inherited || column.kind == TR_PHYSICAL_COLUMN ||
            table->columns.items[same].kind != column.kind)
            TR_PUSH(arena, table->columns, column);
        else if (get_column_strategy(like, column.kind) == TR_LIKE_OVERWRITING)
            table->columns.items[same] = column;
        else
            return report_like_conflict(
                column.pos, source, tr_arena_printf(execution->arena, "a column '%s'", column.name),
                column.kind == TR_COMPUTED_COLUMN ? "OVERWRITING GENERATED" : "OVERWRITING METADATA", err);
    }
    return TR_OK;
}

static tr_status inherit_options(const tr_execution *execution, tr_like_strategy strategy,
                                 const tr_catalog_table *source, tr_catalog_table *table, tr_error *err) {
    if (strategy == TR_LIKE_EXCLUDING) return TR_OK;
    tr_options declared = table->options;
    table->options = tr_options_without_prefix(execution->arena, &source->options, TR_MATERIALIZED_PREFIX);
    /* Outside an external catalog, a table that is LIKE one of its tables reads and writes that table. */
    const tr_catalog_namespace *external, *source_storage;
    TR_TRY(tr_transaction_find_external(execution->catalog, table->namespace.catalog, &external, err));
    TR_TRY(tr_transaction_find_storage(execution->catalog, tr_make_table_entry(source).key, &source_storage, err));
    bool is_in_warehouse = source_storage && source_storage == execution->catalog->external->warehouse;
    bool shares_rows = !tr_table_is_materialized(source) && (table->is_temporary || !(external || is_in_warehouse));
    for (int i = 0; i < source->connector_options.count && shares_rows; i++)
        tr_options_set(&table->options, execution->arena, source->connector_options.items[i]);
    for (int i = 0; i < declared.count; i++) {
        tr_option option = declared.items[i];
        if (strategy == TR_LIKE_INCLUDING && tr_options_find(&source->options, option.key))
            return report_like_conflict(option.pos, source,
                                        tr_arena_printf(execution->arena, "the option '%s'", option.key),
                                        "OVERWRITING OPTIONS", err);
        tr_options_set(&table->options, execution->arena, option);
    }
    return TR_OK;
}

static tr_status inherit_definition(const tr_execution *execution, const tr_like_clause *like, tr_catalog_table *table,
                                    tr_error *err) {
    const tr_like_strategy *strategies = like->strategies;
    const tr_catalog_table *source;
    TR_TRY(tr_resolve_table(execution->catalog, execution->catalog->current, like->source, &source, err));
    if (tr_table_is_view(source))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(like->source),
                                       "LIKE takes a table, and '%s' is a view", source->name),
                            "use CREATE TABLE ... AS SELECT * FROM %s", source->name);
    TR_TRY(inherit_columns(execution, like, source, table, err));
    if (tr_table_has_watermark(source) && strategies[TR_LIKE_WATERMARKS] != TR_LIKE_EXCLUDING) {
        if (!tr_table_has_watermark(table)) {
            table->watermark = source->watermark;
            table->watermark_column = source->watermark_column;
        } else if (strategies[TR_LIKE_WATERMARKS] == TR_LIKE_INCLUDING) {
            return report_like_conflict(table->watermark_column.pos, source, "a WATERMARK", "OVERWRITING WATERMARKS",
                                        err);
        }
    }
    if (source->primary_key.count > 0 && strategies[TR_LIKE_CONSTRAINTS] == TR_LIKE_INCLUDING) {
        if (table->primary_key.count > 0)
            return report_like_conflict(table->primary_key.items[0].pos, source, "a PRIMARY KEY",
                                        "EXCLUDING CONSTRAINTS", err);
        table->primary_key = source->primary_key;
        table->constraint_name = source->constraint_name;
    }
    if (source->partition_columns.count > 0 && strategies[TR_LIKE_PARTITIONS] == TR_LIKE_INCLUDING) {
        if (table->partition_columns.count > 0)
            return report_like_conflict(table->partition_columns.items[0].pos, source, "partitions",
                                        "EXCLUDING PARTITIONS", err);
        table->partition_columns = source->partition_columns;
    }
    if (!table->distribution && strategies[TR_LIKE_DISTRIBUTION] == TR_LIKE_INCLUDING)
        table->distribution = source->distribution;
    return inherit_options(execution, strategies[TR_LIKE_OPTIONS], source, table, err);
}

/* The query's columns, in the order of the statement's list of names if it has one. */
static tr_status order_query_columns(const tr_execution *execution, const tr_create_table_command *command,
                                     const tr_type *row, tr_ints *order, tr_error *err) {
    *order = tr_ints_make_range(execution->arena, 0, row->fields.count);
    if (command->columns.count == 0) return TR_OK;
    if (command->columns.count != row->fields.count)
        return tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(command->columns),
                          "this list has %d names, but the query returns %d columns", command->columns.count,
                          row->fields.count);
    for (int i = 0; i < order->count; i++) {
        tr_identifier name = command->columns.items[i];
        order->items[i] = tr_type_find_field(row, name.text);
        if (order->items[i] < 0)
            return tr_with_hint(err, tr_fail_at(err, TR_BAD_SQL, name.pos, "the query has no column '%s'", name.text),
                                "this list only orders the query's columns: name them with AS in the query");
    }
    return TR_OK;
}

/* Columns that only the statement declares come first. One that the query also has keeps its position in the query. */
tr_status tr_add_query_columns(const tr_execution *execution, const tr_create_table_command *command,
                               const tr_type *row, tr_catalog_table *table, tr_error *err) {
    tr_arena *arena = execution->arena;
    tr_ints order;
    TR_TRY(order_query_columns(execution, command, row, &order, err));
    tr_catalog_columns columns = {0};
    for (int i = 0; i < table->columns.count; i++)
        if (tr_type_find_field(row, table->columns.items[i].name) < 0) TR_PUSH(arena, columns, table->columns.items[i]);
    for (int i = 0; i < order.count; i++) {
        tr_field field = row->fields.items[order.items[i]];
        int declared = tr_table_get_column_index(table, field.name);
        if (declared >= 0) {
            TR_PUSH(arena, columns, table->columns.items[declared]);
            continue;
        }
        if (field.type->kind == TR_NULL)
            return tr_with_hint(
                err, tr_fail_at(err, TR_BAD_SQL, command->query->pos, "column '%s' is a NULL of no type", field.name),
                "specify its type, as in CAST(NULL AS STRING)");
        const tr_type *type = tr_type_with_time_attribute(arena, field.type, TR_NOT_TIME);
        TR_PUSH(arena, columns, (tr_catalog_column){field.name, command->query->pos, .type = type});
    }
    table->columns = columns;
    return TR_OK;
}

/* `existing` is the table that IF NOT EXISTS found. As in Flink, the rows then go into that. */
static tr_status create_as(const tr_execution *execution, const tr_create_table_command *command,
                           tr_catalog_table *table, const tr_catalog_table *existing, tr_plan *plan, tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, false);
    tr_node *query, *sink;
    TR_TRY(tr_bind_query(&bind_context, command->query, &query, err));
    tr_insert_command insert = {.table = command->object.name, .query = command->query};
    if (!existing) {
        TR_TRY(tr_add_query_columns(execution, command, query->row, table, err));
        TR_TRY(tr_table_store(execution, table, err));
        for (int i = 0; i < tr_node_get_width(query); i++)
            TR_PUSH(execution->arena, insert.columns,
                    (tr_identifier){query->row->fields.items[i].name, command->query->pos});
    }
    TR_TRY(tr_plan_insert(execution, &insert, existing ? existing : table, query, &sink, err));
    TR_PUSH(execution->arena, plan->sinks, sink);
    return TR_OK;
}

tr_status tr_name_table(const tr_execution *execution, const tr_object_ref *object, tr_catalog_table *table,
                        const tr_catalog_table **existing, tr_error *err) {
    table->name = tr_path_get_last(object->name);
    table->pos = tr_path_get_pos(object->name);
    table->is_temporary = object->is_temporary;
    TR_TRY(tr_qualify_table_path(execution->catalog->current, object->name, &table->namespace, err));
    return tr_transaction_get_table(execution->catalog, table->namespace, table->name, table->is_temporary, existing,
                                    err);
}

tr_status tr_check_name_conflict(const tr_catalog_table *existing, const tr_object_ref *object, bool replaces,
                                 tr_error *err) {
    if (!existing) return TR_OK;
    if (replaces) return tr_table_check_kind(existing, object, "CREATE OR REPLACE", err);
    if (object->is_conditional) return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(object->name), "a %s named '%s' already exists",
                                   tr_table_get_kind_name(existing), existing->name),
                        "DROP it first, or add IF NOT EXISTS to keep it");
}

tr_catalog_table *tr_make_declared_table(tr_arena *arena, const tr_create_table_command *command) {
    const tr_schema_clause *schema = &command->schema;
    tr_catalog_table *table = TR_NEW(arena, tr_catalog_table);
    *table = (tr_catalog_table){
        .comment = command->comment,
        .watermark_column = schema->watermark_column,
        .watermark = schema->watermark,
        .primary_key = schema->primary_key,
        .partition_columns = command->partition_columns,
        .constraint_name = schema->constraint.text,
        .distribution = schema->distribution,
        .options = command->options,
    };
    for (int i = 0; i < schema->columns.count; i++) TR_PUSH(arena, table->columns, schema->columns.items[i].column);
    return table;
}

static tr_status check_replacement(const tr_execution *execution, const tr_catalog_table *existing,
                                   const tr_catalog_table *table, tr_error *err) {
    if (!existing || existing->is_temporary) return TR_OK;
    const tr_catalog_namespace *external;
    TR_TRY(tr_transaction_find_external(execution->catalog, table->namespace.catalog, &external, err));
    if (existing->stored_id && !external)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_UNSUPPORTED, table->pos,
                                       "replacing the Iceberg table '%s' is not supported", table->name),
                            "use INSERT OVERWRITE, or DROP TABLE first");
    return tr_check_no_dependents(execution->catalog, tr_make_table_entry(existing).key, "replace", table->pos, err);
}

bool tr_is_hive_dialect(const tr_context *context) {
    return context &&
           tr_bytes_equal_fold(tr_bytes_from_string(tr_options_get_string(&context->settings, "table.sql-dialect", "")),
                               "hive");
}

tr_status tr_execute_create_table(const tr_execution *execution, const tr_create_table_command *command, tr_plan *plan,
                                  tr_table_creation *creation, tr_error *err) {
    tr_catalog_table *table = tr_make_declared_table(execution->arena, command);
    if (tr_is_hive_dialect(execution->context) && !tr_options_find(&table->options, "connector")) {
        table->options = tr_options_copy(&table->options, execution->arena);
        tr_options_set(&table->options, execution->arena, (tr_option){"connector", "hive"});
    }
    const tr_catalog_table *existing;
    TR_TRY(tr_name_table(execution, &command->object, table, &existing, err));
    if (!existing && command->must_exist)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, table->pos, "there is no table '%s' to replace", table->name),
                            "use CREATE OR REPLACE TABLE");
    TR_TRY(tr_check_name_conflict(existing, &command->object, command->replaces, err));
    if (command->replaces) TR_TRY(check_replacement(execution, existing, table, err));
    bool keeps_existing = existing && !command->replaces;
    *creation = keeps_existing ? (tr_table_creation){} : (tr_table_creation){table, existing};
    if (command->query) return create_as(execution, command, table, keeps_existing ? existing : nullptr, plan, err);
    if (keeps_existing) return TR_OK;
    if (command->like.source.count > 0) TR_TRY(inherit_definition(execution, &command->like, table, err));
    return tr_table_store(execution, table, err);
}

tr_status tr_execute_create_view(const tr_execution *execution, const tr_create_view_command *command,
                                 tr_names query_columns, tr_error *err) {
    tr_catalog_table *view = TR_NEW(execution->arena, tr_catalog_table);
    *view = (tr_catalog_table){.comment = command->comment,
                               .query = command->query->pos,
                               .query_namespace = execution->catalog->current,
                               .view_columns = command->columns,
                               .query_columns = query_columns};
    const tr_catalog_table *existing;
    TR_TRY(tr_name_table(execution, &command->object, view, &existing, err));
    TR_TRY(tr_check_name_conflict(existing, &command->object, command->replaces, err));
    if (command->replaces) TR_TRY(check_replacement(execution, existing, view, err));
    return existing && !command->replaces ? TR_OK : tr_table_store(execution, view, err);
}
