#include "sql/parser/command.h"

const tr_object_ref *tr_command_get_created_object(const tr_command *command) {
    switch (command->kind) {
    case TR_COMMAND_CREATE_TABLE: return &command->create_table.object;
    case TR_COMMAND_CREATE_VIEW: return &command->create_view.object;
    case TR_COMMAND_CREATE_NAMESPACE: return &command->create_namespace.object;
    case TR_COMMAND_CREATE_AGGREGATE: return &command->create_aggregate.object;
    case TR_COMMAND_CREATE_MODEL: return &command->create_model.object;
    case TR_COMMAND_MATERIALIZED:
        return command->materialized.action == TR_CREATE_MATERIALIZED ? &command->materialized.table.object : nullptr;
    default: return nullptr;
    }
}

const tr_ast *tr_statement_get_query(const tr_ast *statement) {
    if (statement->kind != TR_AST_COMMAND) return statement;
    const tr_command *command = statement->command;
    switch (command->kind) {
    case TR_COMMAND_CREATE_TABLE: return command->create_table.query;
    case TR_COMMAND_MATERIALIZED: return command->materialized.table.query;
    case TR_COMMAND_CREATE_VIEW: return command->create_view.query;
    case TR_COMMAND_ALTER: return command->alter.action == TR_ALTER_QUERY ? command->alter.query : nullptr;
    case TR_COMMAND_INSERT: return command->insert.query;
    default: return nullptr;
    }
}
