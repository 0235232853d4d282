/* table.c: validates the definition of a table or a view before it is stored. */
#include "sql/parser/parse.h"
#include "sql/statement/execute.h"
#include "sql/statement/materialized_storage.h"

static tr_status check_columns(const tr_catalog_table *table, tr_error *err) {
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        for (const tr_catalog_column *earlier = table->columns.items; earlier < column; earlier++) {
            if (strcmp(earlier->name, column->name) == 0)
                return tr_fail_at(err, TR_BAD_SQL, column->pos, "table '%s' already has a column '%s'", table->name,
                                  column->name);
            if (earlier->metadata_key && column->metadata_key &&
                strcmp(earlier->metadata_key, column->metadata_key) == 0)
                return tr_with_hint(err,
                                    tr_fail_at(err, TR_BAD_SQL, column->pos,
                                               "columns '%s' and '%s' are both the metadata '%s'", earlier->name,
                                               column->name, column->metadata_key),
                                    "make the second a computed column: %s AS %s", column->name, earlier->name);
        }
    }
    return TR_OK;
}

static tr_status check_physical_columns(const tr_catalog_table *table, tr_identifiers names, const char *clause,
                                        tr_error *err) {
    for (int i = 0; i < names.count; i++) {
        tr_identifier name = names.items[i];
        int column;
        TR_TRY(tr_table_resolve_column(table, name, clause, &column, err));
        if (table->columns.items[column].kind != TR_PHYSICAL_COLUMN)
            return tr_fail_at(err, TR_BAD_SQL, name.pos, "%s cannot have '%s', which is a computed or metadata column",
                              clause, name.text);
        for (int j = 0; j < i; j++)
            if (strcmp(names.items[j].text, name.text) == 0)
                return tr_fail_at(err, TR_BAD_SQL, name.pos, "%s names '%s' twice", clause, name.text);
    }
    return TR_OK;
}

static tr_status complete_table(tr_arena *arena, tr_catalog_table *table, tr_error *err) {
    TR_TRY(check_columns(table, err));
    TR_TRY(check_physical_columns(table, table->primary_key, "the PRIMARY KEY", err));
    TR_TRY(check_physical_columns(table, table->partition_columns, "PARTITIONED BY", err));
    if (tr_table_has_watermark(table))
        TR_TRY(tr_table_resolve_column(table, table->watermark_column, "the WATERMARK", &(int){0}, err));
    const char *constraint_name = "PK";
    for (int i = 0; i < table->primary_key.count; i++) {
        tr_catalog_column *key =
            &table->columns.items[tr_table_get_column_index(table, table->primary_key.items[i].text)];
        key->type = tr_type_with_nullability(arena, key->type, false);
        constraint_name = tr_arena_printf(arena, "%s_%s", constraint_name, key->name);
    }
    if (table->primary_key.count > 0 && !table->constraint_name) table->constraint_name = constraint_name;
    return TR_OK;
}

tr_status tr_table_get_row_type(const tr_execution *execution, const tr_catalog_table *table, const tr_type **row,
                                tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, true);
    tr_node *node;
    TR_TRY(tr_bind_table(&bind_context, table, table->pos, &node, err));
    *row = node->row;
    return TR_OK;
}

static tr_status record_query_columns(const tr_execution *execution, tr_catalog_table *view, tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, true);
    const tr_ast *query;
    tr_node *rows;
    TR_TRY(tr_parse_query_span(execution->arena, view->query, &query, err));
    TR_TRY(tr_bind_query(&bind_context, query, &rows, err));
    for (int i = 0; i < tr_node_get_width(rows); i++)
        TR_PUSH(execution->arena, view->query_columns, rows->row->fields.items[i].name);
    return TR_OK;
}

/* On a server, a new table with columns and without a connector is an Iceberg table. Otherwise `*warehouse` is nullptr.
 */
static tr_status find_warehouse(const tr_execution *execution, tr_catalog_table *table,
                                const tr_catalog_namespace **warehouse, tr_error *err) {
    tr_catalog_entry own = {tr_make_table_entry(table).key};
    tr_catalog *own_catalog = execution->catalog->permanent.catalog;
    TR_TRY(tr_transaction_find_storage(execution->catalog, own.key, warehouse, err));
    const tr_external_catalogs *external = execution->catalog->external;
    bool has_warehouse = external && external->warehouse && strcmp(table->namespace.catalog, TR_DEFAULT_CATALOG) == 0;
    if (!has_warehouse || table->stored_id) return TR_OK;
    TR_TRY(own_catalog->ops->get_entry(own_catalog, execution->arena, &own, err));
    if (own.table || table->columns.count == 0 || tr_options_find(&table->options, "connector") ||
        tr_options_find(&table->options, "connector.type")) {
        *warehouse = nullptr;
    } else if (!*warehouse) {
        if (execution->is_restoring || tr_table_is_view(table)) return TR_OK;
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, table->pos, "the warehouse cannot store table '%s' of database '%s'",
                       table->name, table->namespace.database),
            "both names must be valid for a directory: at most 255 bytes, without '/', and not only dots");
    } else {
        table->options = tr_options_copy(&table->options, execution->arena);
        tr_bound_table_history(execution->arena, &table->options);
        if (table->primary_key.count && !tr_options_find(&table->options, "write.upsert.enabled"))
            tr_options_set(&table->options, execution->arena, (tr_option){"write.upsert.enabled", "true"});
    }
    return TR_OK;
}

/* An external catalog decides for itself whether a table's database must exist. */
static tr_status prepare_for_catalog(const tr_execution *execution, tr_catalog_table *table, tr_error *err) {
    const tr_catalog_transaction *catalog = execution->catalog;
    const tr_catalog_namespace *external;
    TR_TRY(tr_transaction_find_external(catalog, table->namespace.catalog, &external, err));
    if (tr_table_is_materialized(table) && (external || execution->is_restoring)) return TR_OK;
    if (!external) TR_TRY(tr_resolve_namespace(catalog, table->namespace, table->pos, nullptr, err));
    if (!external && !tr_table_is_materialized(table)) TR_TRY(find_warehouse(execution, table, &external, err));
    if (!external) return TR_OK;
    if (table->columns.count == 0 && !tr_table_is_view(table))
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, table->pos, "table '%s' would have no columns", table->name),
                            "list them in parentheses after its name, or make it TEMPORARY to use it after LIKE");
    const tr_catalog_type *type;
    TR_TRY(tr_external_find_type(catalog->external, external, &type, err));
    return type->prepare_table(external, execution->arena, table, err);
}

tr_status tr_table_store(const tr_execution *execution, tr_catalog_table *table, tr_error *err) {
    if (!tr_table_is_view(table)) TR_TRY(complete_table(execution->arena, table, err));
    if (!table->is_temporary) TR_TRY(prepare_for_catalog(execution, table, err));
    /* It is put before it is bound, so that binding detects a view that now refers to itself. */
    tr_transaction_put(execution->catalog, tr_make_table_entry(table), table->is_temporary);
    if (execution->is_restoring) return TR_OK;
    if (tr_table_is_view(table) && table->query_columns.count == 0) TR_TRY(record_query_columns(execution, table, err));
    if (table->distribution)
        tr_notice(execution->context->notices, "DISTRIBUTED has no effect on table '%s': no connector here has buckets",
                  table->name);
    return tr_table_get_row_type(execution, table, &(const tr_type *){0}, err);
}

tr_status tr_table_check_kind(const tr_catalog_table *table, const tr_object_ref *object, const char *verb,
                              tr_error *err) {
    static const char *const names[][2] = {
        [TR_OBJECT_TABLE] = {"table", "TABLE"},
        [TR_OBJECT_VIEW] = {"view", "VIEW"},
        [TR_OBJECT_MATERIALIZED_TABLE] = {"materialized table", "MATERIALIZED TABLE"}};
    tr_object_kind kind = tr_table_is_view(table)           ? TR_OBJECT_VIEW
                          : tr_table_is_materialized(table) ? TR_OBJECT_MATERIALIZED_TABLE
                                                            : TR_OBJECT_TABLE;
    if (kind == object->kind) return TR_OK;
    if (kind == TR_OBJECT_MATERIALIZED_TABLE && strcmp(verb, "CREATE OR REPLACE") == 0) verb = "CREATE OR ALTER";
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(object->name), "'%s' is a %s, not a %s",
                                   table->name, names[kind][0], names[object->kind][0]),
                        "use %s %s", verb, names[kind][1]);
}
