#include "sql/statement/definition_codec.h"

#include "sql/parser/parse.h"
#include "sql/statement/definition_text.h"
#include "sql/statement/materialized.h"
#include "sql/statement/routine.h"

static void write_definition(tr_buffer *sql, tr_catalog_entry entry) {
    tr_write_definition(sql, entry, TR_KEEP_SECRETS);
}

static bool is_storable(const tr_ast *statement) {
    if (statement->kind != TR_AST_COMMAND) return false;
    const tr_function_command *function = &statement->command->function;
    if (statement->command->kind == TR_COMMAND_FUNCTION)
        return function->action == TR_CREATE_FUNCTION && !function->is_temporary;
    const tr_object_ref *object = tr_command_get_created_object(statement->command);
    return object && !object->is_temporary && !(object->kind == TR_OBJECT_TABLE && tr_statement_get_query(statement));
}

static tr_status execute_create(const tr_execution *execution, const tr_command *command, tr_names query_columns,
                                tr_error *err) {
    switch (command->kind) {
    case TR_COMMAND_CREATE_TABLE:
        return tr_execute_create_table(execution, &command->create_table, nullptr, &(tr_table_creation){}, err);
    case TR_COMMAND_MATERIALIZED: return tr_restore_materialized_table(execution, &command->materialized, err);
    case TR_COMMAND_CREATE_VIEW: return tr_execute_create_view(execution, &command->create_view, query_columns, err);
    case TR_COMMAND_CREATE_NAMESPACE: return tr_execute_create_namespace(execution, &command->create_namespace, err);
    case TR_COMMAND_FUNCTION: return tr_execute_function_command(execution, &command->function, err);
    case TR_COMMAND_CREATE_MODEL: return tr_execute_create_model(execution, &command->create_model, err);
    default: return tr_execute_create_aggregate(execution, &command->create_aggregate, err);
    }
}

static tr_status restore_definition(tr_catalog *target, tr_arena *arena, const tr_stored_definition *definition,
                                    tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_parse_script(arena, definition->sql, false, &statements, err));
    if (statements.count != 1 || !is_storable(statements.items[0]))
        return tr_fail(err, TR_BAD_DATA, "a definition is not a plain CREATE statement");
    tr_catalog_transaction transaction = {arena, definition->query_namespace, .permanent = {target}};
    tr_execution execution = {arena, &transaction, .is_restoring = true};
    TR_TRY(execute_create(&execution, statements.items[0]->command, definition->query_columns, err));
    return tr_transaction_commit(&transaction, err);
}

const tr_definition_codec tr_sql_definition_codec = {write_definition, restore_definition};
