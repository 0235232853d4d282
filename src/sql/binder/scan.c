/* scan.c: reading a table or a view of the catalog. */
#include "catalog/materialized.h"
#include "catalog/statistics.h"
#include "config/environment.h"
#include "connector/source.h"
#include "sql/binder/binder.h"
#include "sql/parser/parse.h"

static tr_scope make_row_scope(tr_binder *binder, const tr_catalog_table *table, const tr_type *row,
                               const char *clause) {
    tr_query_context query_context = {.binder = binder, .default_namespace = table->namespace};
    tr_scope scope =
        tr_make_scope(&query_context, tr_node_create(binder->arena, TR_NODE_VALUES, row, nullptr, table->pos), nullptr);
    scope.clause = clause;
    scope.forbids_subqueries = true;
    return scope;
}

static tr_status bind_columns(tr_binder *binder, const tr_catalog_table *table, tr_scan_spec *scan, tr_fields *fields) {
    const tr_type *stored = scan->table->row;
    tr_scope scope = make_row_scope(binder, table, stored, "a computed column");
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        const tr_expr *value;
        if (column->kind == TR_COMPUTED_COLUMN) {
            const tr_ast *expression;
            TR_TRY(tr_parse_expression_span(binder->arena, column->expression, &expression, binder->err));
            TR_TRY(tr_bind_value(&scope, expression, &value));
        } else {
            value = tr_expr_make_column(binder->arena, stored, tr_type_find_field(stored, column->name));
        }
        TR_PUSH(binder->arena, scan->columns, value);
        TR_PUSH(binder->arena, *fields, (tr_field){column->name, value->type});
    }
    return TR_OK;
}

static tr_status check_event_time(tr_binder *binder, tr_identifier name, const tr_type *type) {
    if (type->time == TR_PROCESSING_TIME)
        return tr_bind_error(binder, name.pos, "'%s' is a processing time, which cannot have a watermark", name.text);
    if (tr_is_timestamp(type) && type->precision <= 3) return TR_OK;
    return tr_bind_hint(
        binder,
        tr_bind_error(binder, name.pos,
                      "a watermark needs a TIMESTAMP or TIMESTAMP_LTZ of precision 0 to 3, but '%s' is of type %s",
                      name.text, tr_type_get_name(binder->arena, type)),
        "declare it as TIMESTAMP(3), or put the watermark on a computed column that converts it");
}

/* Casts to the kind of `like`, in milliseconds. */
static tr_status cast_to_milliseconds(tr_binder *binder, const tr_type *like, tr_pos pos, const tr_expr **value) {
    const tr_type *type = tr_type_from_kind(like->kind);
    if (tr_type_equal((*value)->type, type)) return TR_OK;
    return tr_expr_make_cast(binder->arena, *value, type, TR_CAST_EXPLICIT, pos, value, binder->err);
}

static tr_status bind_watermark(tr_binder *binder, const tr_catalog_table *table, tr_scan_spec *scan,
                                tr_fields fields) {
    tr_arena *arena = binder->arena;
    tr_identifier name = table->watermark_column;
    tr_pos pos = table->watermark;
    const tr_ast *expression;
    TR_TRY(tr_parse_expression_span(arena, pos, &expression, binder->err));
    tr_scope scope = make_row_scope(binder, table, tr_type_make_row(arena, fields), "a watermark");
    const tr_expr *time, *watermark;
    TR_TRY(tr_bind_name(&scope, &(tr_ast){.kind = TR_AST_NAME, .pos = name.pos, .name = {&name, 1, 0}}, &time));
    if (time->kind != TR_EXPR_COLUMN)
        return tr_bind_error(binder, name.pos, "'%s' is a field, not a column", name.text);
    TR_TRY(check_event_time(binder, name, time->type));
    /* A batch job has no late rows, so its watermark is only checked. */
    bool streaming = !binder->bind_context.context->batch_mode;
    if (streaming) {
        assert(scan->columns.items);
        const tr_expr **column = &scan->columns.items[time->column];
        if (!binder->keeps_declared_types) TR_TRY(cast_to_milliseconds(binder, time->type, name.pos, column));
        fields.items[time->column].type = tr_type_with_time_attribute(arena, (*column)->type, TR_EVENT_TIME);
        scope.rows->row = tr_type_make_row(arena, fields);
    }
    bool of_source = tr_ast_is_call(expression, "SOURCE_WATERMARK");
    if (of_source && strcmp(tr_options_get_string(&table->options, "connector", ""), "process") == 0) {
        scan->time_column = streaming ? time->column : -1;
        return TR_OK;
    }
    if (of_source)
        return tr_bind_hint(binder,
                            tr_bind_unsupported(binder, pos, "SOURCE_WATERMARK is not supported: no connector has one"),
                            "write WATERMARK FOR %s AS %s - INTERVAL '5' SECOND", name.text, name.text);
    TR_TRY(tr_bind_value(&scope, expression, &watermark));
    if (!tr_is_timestamp(watermark->type))
        return tr_bind_error(binder, pos, "the watermark for '%s' must be a timestamp, but it is of type %s", name.text,
                             tr_type_get_name(arena, watermark->type));
    if (!streaming) return TR_OK;
    scan->time_column = time->column;
    scan->watermark = watermark;
    return cast_to_milliseconds(binder, time->type, pos, &scan->watermark);
}

/* A CDC table whose pattern matches several tables may have equal keys in them. The metadata with their names tells the
 * rows apart, and a PRIMARY KEY cannot declare it. */
static void extend_key_with_table_names(tr_arena *arena, tr_table *table) {
    static const char *const options_by_metadata[][2] = {
        {"database_name", "database-name"}, {"schema_name", "schema-name"}, {"table_name", "table-name"}};
    if (!table->primary_key.count || !tr_ends_with(tr_options_get_string(&table->options, "connector", ""), "-cdc"))
        return;
    for (int column = 0; table->metadata_keys && column < table->row->fields.count; column++) {
        for (size_t i = 0; table->metadata_keys[column] && i < TR_COUNT(options_by_metadata); i++) {
            const char *pattern = tr_options_get_string(&table->options, options_by_metadata[i][1], "");
            if (strcmp(table->metadata_keys[column], options_by_metadata[i][0]) == 0 && strpbrk(pattern, ".*+?|[{\\"))
                TR_PUSH(arena, table->primary_key, column);
        }
    }
}

static tr_status bind_scan(tr_binder *binder, const tr_catalog_table *table, tr_ast_hints hints, tr_pos pos,
                           tr_node **out) {
    tr_arena *arena = binder->arena;
    if (table->columns.count == 0 && !binder->keeps_declared_types)
        return tr_bind_hint(binder, tr_bind_error(binder, pos, "table '%s' has no columns", table->name),
                            "list them in parentheses in its definition, or use it only after LIKE");
    if (tr_table_is_materialized(table) && !table->connector_options.count && !binder->bind_context.types_only)
        return tr_bind_hint(
            binder, tr_bind_unsupported(binder, pos, "reading the materialized table '%s' needs a server", table->name),
            "query it through tailrace serve, or read its Iceberg table from the server's warehouse");
    tr_table *stored = tr_make_connector_table(arena, table, hints, false, pos);
    if (!binder->bind_context.types_only && !table->is_inferred)
        TR_TRY(tr_options_expand(&stored->options, arena, binder->err));
    if (binder->bind_context.is_subscription) tr_follow_commits(arena, &stored->options, TR_MIN_FRESHNESS_MS);
    extend_key_with_table_names(arena, stored);
    tr_scan_spec scan = {.table = stored, .time_column = -1};
    tr_fields fields = {0};
    scan.read = tr_ints_make_range(arena, 0, scan.table->row->fields.count);
    TR_TRY(bind_columns(binder, table, &scan, &fields));
    if (tr_table_has_watermark(table)) TR_TRY(bind_watermark(binder, table, &scan, fields));
    if (!binder->bind_context.types_only && !table->process) {
        tr_status status =
            tr_connector_check_source(scan.table, binder->bind_context.context, arena, &scan.traits, binder->err);
        if (status == TR_OK)
            status = tr_apply_statistics(arena, &table->options, stored->row, &scan.traits, binder->err);
        if (status != TR_OK) tr_error_locate(binder->err, pos);
        TR_TRY(status);
    }
    *out = tr_node_create(arena, TR_NODE_SCAN, tr_type_make_row(arena, fields), nullptr, pos);
    (*out)->scan = scan;
    if (binder->bind_context.types_only) return TR_OK;
    if (table->process) return tr_bind_process_output(binder, table, out);
    tr_scope scope = make_row_scope(binder, table, (*out)->row, "a utility");
    return tr_bind_utility(&scope, table, out);
}

/* A view keeps the columns that it was made with, even if its SELECT * would now give others. */
static tr_status project_view_columns(tr_binder *binder, const tr_catalog_table *view, tr_pos pos, tr_node **rows) {
    tr_exprs columns = {0};
    for (int i = 0; i < view->query_columns.count; i++) {
        const char *name = view->query_columns.items[i];
        int column = tr_type_find_field((*rows)->row, name);
        if (column < 0)
            return tr_bind_hint(binder,
                                tr_bind_error(binder, pos, "the query of view '%s' no longer returns its column '%s'",
                                              view->name, name),
                                "drop the view and create it again");
        TR_PUSH(binder->arena, columns, tr_expr_make_column(binder->arena, (*rows)->row, column));
    }
    if (columns.count) *rows = tr_node_create_project(binder->arena, *rows, columns, nullptr);
    return TR_OK;
}

static tr_status bind_view(tr_binder *binder, const tr_catalog_table *table, tr_pos pos, tr_node **out) {
    tr_query_context query_context = {.binder = binder, .default_namespace = table->query_namespace};
    const tr_ast *query;
    TR_TRY(tr_binder_parse_query(binder, table->query, &query));
    TR_TRY(tr_bind_rows(&query_context, query, false, out));
    TR_TRY(project_view_columns(binder, table, pos, out));
    return tr_rename_columns(binder, out, table->view_columns, (tr_identifier){table->name, table->pos});
}

tr_status tr_bind_catalog_table(tr_binder *binder, const tr_catalog_table *table, tr_ast_hints hints, tr_pos pos,
                                tr_node **out) {
    const bool is_view = tr_table_is_view(table);
    TR_TRY(tr_check_table_hints(binder, hints, !is_view));
    const tr_namespace outer_namespace = binder->function_namespace;
    binder->function_namespace = is_view ? table->query_namespace : table->namespace;
    const tr_status status = is_view ? bind_view(binder, table, pos, out) : bind_scan(binder, table, hints, pos, out);
    binder->function_namespace = outer_namespace;
    return status;
}
