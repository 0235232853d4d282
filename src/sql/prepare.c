/* prepare.c: executes a statement as far as it goes without a job, and dispatches on its kind. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "filesystem/filesystem.h"
#include "sql/fingerprint.h"
#include "sql/internal.h"
#include "sql/introspection.h"
#include "sql/statement/materialized.h"
#include "sql/statement/resource.h"
#include "sql/statement/routine.h"
#include "sql/statistics.h"

typedef struct {
    tr_sql_session *session;
    tr_execution execution;
    tr_statement *statement;
    bool is_explain; /* Catalog changes are not committed. */
} preparation;

static tr_status prepare_statement(preparation *self, const tr_ast *ast, tr_error *err);

tr_status tr_sql_begin_execution(tr_sql_session *session, tr_arena *arena, tr_context *context, tr_execution *execution,
                                 tr_error *err) {
    TR_TRY(tr_settings_make_context(&session->settings, arena, context, err));
    if (session->mode_override == TR_MODE_STREAMING) context->batch_mode = false;
    if (session->mode_override == TR_MODE_BATCH_BY_DEFAULT)
        context->batch_mode |= !tr_options_find(&context->settings, "execution.runtime-mode");
    context->extensions = tr_extensions_copy(&session->extensions, arena);
    *execution = (tr_execution){arena, tr_sql_begin_transaction(session, arena), context,
                                .is_subscription = session->mode_override == TR_MODE_STREAMING};
    return tr_catalog_refresh(session->permanent, err);
}

tr_status tr_sql_begin_introspection(tr_sql_session *session, tr_arena *arena, tr_execution *execution, tr_error *err) {
    return tr_sql_begin_execution(session, arena, TR_NEW(arena, tr_context), execution, err);
}

static tr_status compute_fingerprint(const preparation *self, const tr_ast *ast, uint64_t *fingerprint, tr_error *err) {
    return tr_compute_statement_fingerprint(self->execution.catalog, ast, self->statement->context.batch_mode,
                                            fingerprint, err);
}

static tr_status report_invalid_command(const tr_invalid_command *command, tr_error *err) {
    *err = *command->error;
    return err->status;
}

/* ---- DDL ---- */

static tr_status create_table(preparation *self, const tr_create_table_command *command, tr_error *err) {
    const tr_execution *execution = &self->execution;
    tr_statement *statement = self->statement;
    tr_table_creation creation;
    TR_TRY(tr_execute_create_table(execution, command, &statement->plan, &creation, err));
    if (self->is_explain) return TR_OK;
    const tr_catalog_table *table;
    TR_TRY(tr_resolve_table(execution->catalog, execution->catalog->current, command->object.name, &table, err));
    statement->created_table = tr_make_connector_table(execution->arena, table, (tr_ast_hints){}, false, table->pos);
    if (!command->query) return TR_OK;
    statement->kind = TR_STATEMENT_INSERT;
    statement->undo = (tr_undo_record){creation.created, creation.replaced, self->session->statement_count};
    return TR_OK;
}

/* A server executes these statements itself, so here they are only checked. */
static tr_status check_materialized_command(const preparation *self, const tr_materialized_command *command,
                                            tr_error *err) {
    if (self->session->is_checking)
        return tr_plan_materialized_command(&self->execution, command, &(const tr_catalog_table *){},
                                            &(tr_catalog_table *){}, err);
    return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "a materialized table needs a server to refresh it"),
                        "run the statement in tailrace serve, or create a table and fill it with INSERT INTO");
}

static tr_status buffer_catalog_changes(preparation *self, const tr_command *command, tr_error *err) {
    const tr_execution *execution = &self->execution;
    switch (command->kind) {
    case TR_COMMAND_CREATE_TABLE: return create_table(self, &command->create_table, err);
    case TR_COMMAND_MATERIALIZED: return check_materialized_command(self, &command->materialized, err);
    case TR_COMMAND_CREATE_VIEW: return tr_execute_create_view(execution, &command->create_view, (tr_names){}, err);
    case TR_COMMAND_CREATE_NAMESPACE: return tr_execute_create_namespace(execution, &command->create_namespace, err);
    case TR_COMMAND_CREATE_AGGREGATE: return tr_execute_create_aggregate(execution, &command->create_aggregate, err);
    case TR_COMMAND_FUNCTION: return tr_execute_function_command(execution, &command->function, err);
    case TR_COMMAND_CREATE_MODEL: return tr_execute_create_model(execution, &command->create_model, err);
    case TR_COMMAND_ALTER:
        if (command->alter.object.kind == TR_OBJECT_MODEL)
            return tr_execute_alter_model(execution, &command->alter, err);
        if (command->alter.object.kind <= TR_OBJECT_VIEW)
            return tr_execute_alter_table(execution, &command->alter, err);
        return tr_execute_alter_namespace(execution, &command->alter, err);
    case TR_COMMAND_DROP: {
        const tr_object_ref *object = &command->drop.object;
        if (object->kind <= TR_OBJECT_VIEW) return tr_execute_drop_table(execution, object, err);
        if (object->kind == TR_OBJECT_AGGREGATE) return tr_execute_drop_aggregate(execution, object, err);
        if (object->kind == TR_OBJECT_MODEL) return tr_execute_drop_model(execution, object, err);
        return tr_execute_drop_namespace(execution, &command->drop, err);
    }
    default: return tr_execute_use(execution, &command->use, err);
    }
}

static tr_status execute_ddl(preparation *self, const tr_command *command, tr_error *err) {
    tr_catalog *catalog = self->session->permanent;
    TR_TRY(tr_catalog_lock(catalog, err));
    TR_DEFER(tr_catalog_unlock, catalog);
    TR_TRY(tr_catalog_refresh(catalog, err));
    TR_TRY(buffer_catalog_changes(self, command, err));
    return self->is_explain ? TR_OK : tr_sql_commit(self->session, self->execution.catalog, err);
}

static tr_status execute_function_command(preparation *self, const tr_ast *ast, tr_error *err) {
    const tr_sql_session *session = self->session;
    const tr_function_command *command = &ast->command->function;
    if (!tr_is_program_function_command(&self->execution, command) ||
        (!session->on_function && command->action == TR_DROP_FUNCTION))
        return execute_ddl(self, ast->command, err);
    if (!session->on_function)
        return tr_with_hint(err, tr_fail_at(err, TR_UNSUPPORTED, ast->pos, "this FUNCTION statement needs Python"),
                            "use tailrace run --pyFiles FILES, or execute_sql in a Python program");
    const char *message = session->on_function(session->function_user, command);
    return message ? tr_fail_at(err, TR_BAD_SQL, tr_path_get_pos(command->name), "%s", message) : TR_OK;
}

/* ---- Queries ---- */

static void add_result_sink(preparation *self, tr_node *rows) {
    tr_arena *arena = self->execution.arena;
    tr_statement *statement = self->statement;
    statement->kind = TR_STATEMENT_QUERY;
    TR_PUSH(arena, statement->plan.sinks, tr_node_create(arena, TR_NODE_SINK, rows->row, rows, statement->pos));
}

static tr_status prepare_query(preparation *self, const tr_ast *query, tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(&self->execution, false);
    tr_node *rows;
    TR_TRY(tr_bind_query(&bind_context, query, &rows, err));
    add_result_sink(self, rows);
    return TR_OK;
}

static tr_status prepare_show(preparation *self, const tr_show_command *command, tr_pos pos, tr_error *err) {
    tr_node *rows;
    TR_TRY(tr_execute_show(&self->execution, command, pos, &rows, err));
    add_result_sink(self, rows);
    self->statement->is_metadata_query = true;
    if (command->subject == TR_SHOW_CREATE)
        self->statement->definition = tr_get_bytes(&rows->values.items[0].items[0]->value, 0);
    return TR_OK;
}

static tr_status prepare_analysis(preparation *self, const tr_alter_command *command, tr_error *err) {
    tr_statement *statement = self->statement;
    const tr_catalog_table *table;
    const tr_ast *query;
    TR_TRY(tr_check_analysis(&self->execution, command, &table, err));
    TR_TRY(
        tr_sql_plan_analysis(self->session, self->execution.arena, table, command, &statement->analysis, &query, err));
    statement->context.batch_mode = statement->is_metadata_query = true;
    return prepare_query(self, query, err);
}

static tr_status prepare_explain(preparation *self, const tr_explain_command *command, tr_error *err) {
    bool is_analyze = false;
    for (int i = 0; i < command->details.count; i++) {
        const char *detail = command->details.items[i];
        if (strcmp(detail, "ANALYZE") == 0)
            is_analyze = true;
        else if (strcmp(detail, "PLAN FOR") != 0 && strcmp(detail, "CHANGELOG_MODE") != 0)
            tr_notice(self->execution.context->notices, "%s has no effect: EXPLAIN has one output format", detail);
    }
    self->is_explain = true;
    TR_TRY(prepare_statement(self, command->statement, err));
    self->statement->kind = TR_STATEMENT_EXPLAIN;
    self->statement->is_explain_analyze = is_analyze;
    return TR_OK;
}

/* ---- Compiled plans ---- */

static tr_status load_compiled_plan(preparation *self, tr_error *err) {
    tr_compiled_plan *compiled = &self->statement->compiled;
    tr_asts stored;
    TR_TRY(tr_compiled_plan_read(compiled, self->execution.arena, err));
    TR_TRY(tr_sql_parse(self->session, self->execution.arena, compiled->path.text, compiled->statement, &stored, err));
    if (stored.count != 1 || !(tr_ast_is_command(stored.items[0], TR_COMMAND_INSERT) ||
                               tr_ast_is_command(stored.items[0], TR_COMMAND_STATEMENT_SET)))
        return tr_fail(err, TR_BAD_DATA, "the plan '%s' is corrupt: its statement is not an INSERT",
                       compiled->path.text);
    uint64_t fingerprint;
    self->execution.parses_json_to_text = compiled->parses_json_to_text;
    TR_TRY(prepare_statement(self, stored.items[0], err));
    TR_TRY(compute_fingerprint(self, stored.items[0], &fingerprint, err));
    if (fingerprint == compiled->fingerprint) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_SQL, "the plan '%s' was compiled for other tables, views or runtime mode",
                                compiled->path.text),
                        "restore their definitions, whose options may differ, or compile the statement again");
}

static tr_status prepare_plan_command(preparation *self, const tr_plan_command *command, tr_error *err) {
    static const tr_statement_kind kinds[] = {[TR_PLAN_COMPILE] = TR_STATEMENT_COMPILE,
                                              [TR_PLAN_EXECUTE] = TR_STATEMENT_INSERT,
                                              [TR_PLAN_EXPLAIN] = TR_STATEMENT_EXPLAIN};
    const tr_context *context = self->execution.context;
    tr_compiled_plan *compiled = &self->statement->compiled;
    const tr_ast *source = command->statement;
    bool recompiles = false;
    tr_file_info file;
    TR_TRY(tr_options_get_bool(&context->settings, "table.plan.force-recompile", &recompiles, err));
    TR_TRY(tr_path_resolve(command->path, &context->settings, self->execution.arena, &compiled->path, err));
    TR_TRY(tr_file_stat(compiled->path, &file, err));
    if (source && (file.kind == TR_FILE_MISSING || recompiles)) {
        TR_TRY(prepare_statement(self, source, err));
        compiled->statement = tr_pos_get_text(source->pos);
        TR_TRY(compute_fingerprint(self, source, &compiled->fingerprint, err));
    } else if (source && !command->is_conditional) {
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the file '%s' exists already", compiled->path.text),
                            "remove it, add IF NOT EXISTS, or set table.plan.force-recompile");
    } else if (self->session->is_checking && file.kind == TR_FILE_MISSING) {
        tr_notice(context->notices, "the plan '%s' is not checked: the file does not exist yet", compiled->path.text);
        return TR_OK;
    } else if (command->action == TR_PLAN_COMPILE) {
        return TR_OK;
    } else {
        TR_TRY(load_compiled_plan(self, err));
        uint64_t fingerprint = compiled->fingerprint;
        if (source) TR_TRY(compute_fingerprint(self, source, &fingerprint, err));
        if (fingerprint != compiled->fingerprint)
            tr_notice(context->notices, "the plan '%s' runs, although it was compiled from another statement",
                      compiled->path.text);
    }
    self->statement->kind = kinds[command->action];
    self->statement->fingerprint = compiled->fingerprint;
    return TR_OK;
}

/* ---- Entry points ---- */

static tr_status prepare_statement(preparation *self, const tr_ast *ast, tr_error *err) {
    if (ast->kind != TR_AST_COMMAND) return prepare_query(self, ast, err);
    const tr_command *command = ast->command;
    if (command->kind == TR_COMMAND_ALTER && command->alter.action == TR_ALTER_ANALYZE)
        return prepare_analysis(self, &command->alter, err);
    switch (command->kind) {
    case TR_COMMAND_CREATE_TABLE:
    case TR_COMMAND_CREATE_VIEW:
    case TR_COMMAND_CREATE_NAMESPACE:
    case TR_COMMAND_CREATE_AGGREGATE:
    case TR_COMMAND_MATERIALIZED:
    case TR_COMMAND_ALTER:
    case TR_COMMAND_DROP:
    case TR_COMMAND_USE:
    case TR_COMMAND_CREATE_MODEL: return execute_ddl(self, command, err);
    case TR_COMMAND_FUNCTION: return execute_function_command(self, ast, err);
    case TR_COMMAND_RESOURCE:
        return tr_execute_resource_command(&command->resource, &self->session->extensions, self->session->arena, err);
    case TR_COMMAND_SHOW: return prepare_show(self, &command->show, ast->pos, err);
    case TR_COMMAND_SET: return tr_settings_set(&self->session->settings, command->set, false, err);
    case TR_COMMAND_RESET: return tr_settings_reset(&self->session->settings, command->reset, ast->pos, err);
    case TR_COMMAND_INSERT:
        self->statement->kind = TR_STATEMENT_INSERT;
        if (command->insert.modification)
            return tr_execute_modification(&self->execution, &command->insert, &self->statement->plan, err);
        return tr_execute_insert(&self->execution, &command->insert, &self->statement->plan, err);
    case TR_COMMAND_STATEMENT_SET:
        for (int i = 0; i < command->statement_set.count; i++)
            TR_TRY(prepare_statement(self, command->statement_set.items[i], err));
        return TR_OK;
    case TR_COMMAND_EXPLAIN: return prepare_explain(self, &command->explain, err);
    case TR_COMMAND_PLAN: return prepare_plan_command(self, &command->plan, err);
    case TR_COMMAND_JOB:
        return tr_with_hint(err, tr_fail_at(err, TR_UNSUPPORTED, ast->pos, "a statement on jobs needs a server"),
                            "send it to tailrace serve; here a job is this process, which Ctrl-C or a signal stops");
    case TR_COMMAND_INVALID: break;
    }
    return report_invalid_command(&command->invalid, err);
}

static void record_failed_name(tr_sql_session *session, const tr_command *command) {
    const tr_object_ref *created = tr_command_get_created_object(command);
    tr_identifiers path = created                                ? created->name
                          : command->kind == TR_COMMAND_FUNCTION ? command->function.name
                          : command->kind == TR_COMMAND_INVALID  ? command->invalid.created_name
                                                                 : (tr_identifiers){};
    if (path.count == 0 || tr_names_find(session->failed_names, tr_path_get_last(path)) >= 0) return;
    TR_PUSH(session->arena, session->failed_names,
            tr_arena_copy_string(session->arena, tr_bytes_from_string(tr_path_get_last(path))));
}

static tr_status undo_statement(void *argument, tr_error *err) {
    const preparation *self = argument;
    return tr_sql_undo(self->session, self->statement->undo, err);
}

static void try_undo_statement(preparation *self) { (void)tr_catch_errors(undo_statement, self, &(tr_error){}); }

/* Of the Hive dialect, only DDL means the same here. Its queries differ in division, array indexes and much else. */
static tr_status check_dialect(const preparation *self, const tr_ast *ast, tr_error *err) {
    bool has_query = tr_statement_get_query(ast) || tr_ast_is_command(ast, TR_COMMAND_STATEMENT_SET);
    if (!has_query || !tr_is_hive_dialect(self->execution.context)) return TR_OK;
    return tr_with_hint(err, tr_fail_at(err, TR_UNSUPPORTED, ast->pos, "queries in the Hive dialect are not supported"),
                        "SET 'table.sql-dialect' = 'default' before this statement, and write it in that dialect");
}

static tr_status prepare_and_identify(preparation *self, const tr_ast *ast, tr_arena *arena, tr_error *err) {
    tr_statement *statement = self->statement;
    TR_TRY(tr_sql_begin_execution(self->session, arena, &statement->context, &self->execution, err));
    statement->plan.extensions = statement->context.extensions;
    TR_TRY(check_dialect(self, ast, err));
    TR_TRY(prepare_statement(self, ast, err));
    TR_ON_UNWIND(try_undo_statement, self); /* CREATE TABLE AS has committed its table. */
    if ((statement->kind == TR_STATEMENT_INSERT && !statement->compiled.path.text) || tr_ast_is_query(ast))
        TR_TRY(compute_fingerprint(self, ast, &statement->fingerprint, err));
    statement->key = tr_compute_statement_key(ast);
    return TR_OK;
}

tr_status tr_sql_prepare(tr_sql_session *session, const tr_ast *ast, tr_arena *arena, tr_statement *statement,
                         tr_error *err) {
    *statement = (tr_statement){TR_STATEMENT_DONE, ast->pos};
    session->statement_count++;
    tr_status status = prepare_and_identify(&(preparation){session, .statement = statement}, ast, arena, err);
    if (status == TR_OK) return TR_OK;
    tr_error_locate(err, ast->pos);
    if (session->is_checking && ast->kind == TR_AST_COMMAND) record_failed_name(session, ast->command);
    return status;
}

static tr_status bind_query_types(tr_sql_session *session, tr_arena *arena, const tr_ast *query, tr_node **rows,
                                  tr_error *err) {
    tr_context context;
    tr_execution execution;
    TR_TRY(tr_sql_begin_execution(session, arena, &context, &execution, err));
    tr_bind_context bind_context = tr_make_bind_context(&execution, true);
    return tr_bind_query(&bind_context, query, rows, err);
}

tr_status tr_sql_check_query(tr_sql_session *session, const tr_ast *query, tr_arena *arena, tr_error *err) {
    tr_status status = bind_query_types(session, arena, query, &(tr_node *){}, err);
    if (status != TR_OK) tr_error_locate(err, query->pos);
    return status;
}

tr_status tr_sql_get_query_type(tr_sql_session *session, tr_arena *arena, const char *name, tr_bytes text,
                                const tr_type **row, tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(session, arena, name, text, &statements, err));
    const tr_ast *query = statements.count == 1 ? statements.items[0] : nullptr;
    if (query && tr_ast_is_command(query, TR_COMMAND_INVALID))
        return report_invalid_command(&query->command->invalid, err);
    if (!query || !tr_ast_is_query(query))
        return tr_fail_at(err, TR_BAD_SQL, query ? query->pos : (tr_pos){}, "expected one query, such as a SELECT");
    tr_node *rows;
    TR_TRY(bind_query_types(session, arena, query, &rows, err));
    *row = rows->row;
    return TR_OK;
}
