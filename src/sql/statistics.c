#include "sql/statistics.h"

#include "base/cleanup.h"
#include "catalog/statistics.h"
#include "sql/parser/quote.h"

static const char STATEMENT_NAME[] = "<ANALYZE TABLE>";

static bool is_selected(const tr_alter_command *command, const char *name) {
    for (int i = 0; i < command->columns.count; i++)
        if (strcmp(command->columns.items[i].text, name) == 0) return true;
    return command->analyzes_all_columns;
}

static void add_aggregates(tr_arena *arena, const tr_catalog_column *column, tr_buffer *sql, tr_names *keys) {
    static const char *const functions[] = {
        [TR_DISTINCT_COUNT] = "APPROX_COUNT_DISTINCT", [TR_MINIMUM] = "MIN", [TR_MAXIMUM] = "MAX"};
    tr_statistic last = tr_has_range_statistics(column->type) ? TR_MAXIMUM : TR_DISTINCT_COUNT;
    for (tr_statistic statistic = TR_DISTINCT_COUNT; statistic <= last; statistic++) {
        tr_buffer_printf(sql, ", %s(", functions[statistic]);
        tr_write_name(sql, column->name);
        tr_buffer_add_char(sql, ')');
        TR_PUSH(arena, *keys, tr_make_statistic_key(arena, column->name, statistic));
    }
}

static const char *quote_table_name(tr_arena *arena, const tr_catalog_table *table) {
    TR_SCOPED_BUFFER(name);
    const char *parts[] = {table->namespace.catalog, table->namespace.database, table->name};
    for (size_t i = 0; i < TR_COUNT(parts); i++) {
        if (i) tr_buffer_add_char(&name, '.');
        tr_write_name(&name, parts[i]);
    }
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&name));
}

static tr_status parse_statement(const tr_sql_session *session, tr_arena *arena, const tr_buffer *sql,
                                 const tr_ast **statement, tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(session, arena, STATEMENT_NAME, tr_buffer_get_bytes(sql), &statements, err));
    *statement = statements.items[0];
    return TR_OK;
}

tr_status tr_sql_plan_analysis(const tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                               const tr_alter_command *command, const tr_table_analysis **analysis,
                               const tr_ast **query, tr_error *err) {
    tr_table_analysis *self = TR_NEW(arena, tr_table_analysis);
    *analysis = self;
    self->table_name = quote_table_name(arena, table);
    TR_SCOPED_BUFFER(sql);
    tr_buffer_add_string(&sql, "SELECT COUNT(*)");
    TR_PUSH(arena, self->keys, TR_ROW_COUNT_OPTION);
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        bool is_scalar =
            column->kind == TR_PHYSICAL_COLUMN && !tr_is_nested(column->type) && !tr_is_encoded(column->type);
        if (is_scalar && is_selected(command, column->name)) add_aggregates(arena, column, &sql, &self->keys);
    }
    tr_buffer_printf(&sql, " FROM %s", self->table_name);
    return parse_statement(session, arena, &sql, query, err);
}

tr_status tr_sql_store_statistics(tr_sql_session *session, const tr_table_analysis *analysis, const tr_batch *row,
                                  tr_error *err) {
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(sql);
    tr_buffer_printf(&sql, "ALTER TABLE %s SET (", analysis->table_name);
    for (int i = 0; i < analysis->keys.count; i++) {
        if (tr_is_null(&row->columns[i], 0)) continue; /* The row count, which comes first, is never NULL. */
        if (i) tr_buffer_add_string(&sql, ", ");
        tr_write_string(&sql, analysis->keys.items[i]);
        tr_buffer_printf(&sql, " = '%.17g'", (double)tr_get_integer(&row->columns[i], 0));
    }
    tr_buffer_add_char(&sql, ')');
    const tr_ast *alteration;
    TR_TRY(parse_statement(session, arena, &sql, &alteration, err));
    return tr_sql_prepare(session, alteration, arena, &(tr_statement){}, err);
}
