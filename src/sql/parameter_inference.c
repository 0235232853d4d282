#include "sql/parameter_inference.h"

#include "sql/binder/bind.h"
#include "sql/binder/parameter.h"
#include "sql/introspection.h"

static const tr_type *find_column_type(const tr_catalog_table *table, const char *name) {
    for (int i = 0; i < table->columns.count; i++)
        if (strcmp(table->columns.items[i].name, name) == 0) return table->columns.items[i].type;
    return nullptr;
}

static const tr_ast *find_partition_value(const tr_insert_command *insert, const char *name) {
    for (int i = 0; i < insert->partition.count; i++)
        if (strcmp(insert->partition.items[i].alias.text, name) == 0) return insert->partition.items[i].value;
    return nullptr;
}

/* The columns that receive those of the query, in order. */
static tr_names list_target_columns(tr_arena *arena, const tr_insert_command *insert, const tr_catalog_table *table) {
    tr_names names = {};
    for (int i = 0; i < insert->columns.count; i++) TR_PUSH(arena, names, insert->columns.items[i].text);
    for (int i = 0; insert->columns.count == 0 && i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        if (column->type && !column->is_virtual && !find_partition_value(insert, column->name))
            TR_PUSH(arena, names, column->name);
    }
    return names;
}

static void infer_query_column(tr_parameter_types *parameters, const tr_ast *query, int index, const tr_type *type) {
    if (query->kind == TR_AST_SELECT) {
        const tr_ast_items items = query->select->items;
        for (int i = 0; i < TR_MIN(index, items.count); i++)
            if (items.items[i].value->kind == TR_AST_STAR) return;
        if (index < items.count) tr_infer_parameter(parameters, items.items[index].value, type);
    }
    for (int i = 0; query->kind == TR_AST_VALUES && i < query->items.count; i++) {
        const tr_asts values = query->items.items[i]->call.args;
        if (index < values.count) tr_infer_parameter(parameters, values.items[index], type);
    }
}

static tr_status infer_from_target(const tr_bind_context *bind_context, const tr_insert_command *insert,
                                   tr_error *err) {
    const tr_catalog_table *table;
    TR_TRY(tr_resolve_table(bind_context->catalog, bind_context->catalog->current, insert->table, &table, err));
    const tr_names targets = list_target_columns(bind_context->arena, insert, table);
    for (int i = 0; i < targets.count; i++) {
        const tr_type *type = find_column_type(table, targets.items[i]);
        if (type) infer_query_column(bind_context->parameters, insert->query, i, type);
    }
    return TR_OK;
}

static tr_status infer_statement(const tr_bind_context *bind_context, const tr_ast *ast, tr_inference_scope scope,
                                 tr_error *err) {
    if (tr_ast_is_command(ast, TR_COMMAND_EXPLAIN))
        return infer_statement(bind_context, ast->command->explain.statement, scope, err);
    for (int i = 0; tr_ast_is_command(ast, TR_COMMAND_STATEMENT_SET) && i < ast->command->statement_set.count; i++)
        TR_TRY(infer_statement(bind_context, ast->command->statement_set.items[i], scope, err));
    if (tr_ast_is_command(ast, TR_COMMAND_INSERT)) TR_TRY(infer_from_target(bind_context, &ast->command->insert, err));
    const tr_ast *query = scope == TR_INFER_FROM_ANY_CONTEXT ? tr_statement_get_query(ast) : nullptr;
    return query ? tr_bind_query(bind_context, query, &(tr_node *){}, err) : TR_OK;
}

static tr_status infer_types(tr_sql_session *session, tr_arena *arena, tr_bytes text, tr_inference_scope scope,
                             const tr_type **types, int count, tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(session, arena, "<parameters>", text, &statements, err));
    if (statements.count != 1) return TR_OK;
    tr_execution execution;
    TR_TRY(tr_sql_begin_introspection(session, arena, &execution, err));
    tr_parameter_types parameters = {statements.items[0]->pos.script, types, count};
    tr_bind_context bind_context = tr_make_bind_context(&execution, true);
    bind_context.parameters = &parameters;
    return infer_statement(&bind_context, statements.items[0], scope, err);
}

void tr_sql_infer_parameter_types(tr_sql_session *session, tr_arena *arena, tr_bytes text, tr_inference_scope scope,
                                  const tr_type **types, int count) {
    (void)infer_types(session, arena, text, scope, types, count, &(tr_error){});
}
