#include "sql/session_script.h"

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "catalog/routine.h"
#include "filesystem/filesystem.h"
#include "sql/internal.h"
#include "sql/parser/parse.h"
#include "sql/parser/quote.h"
#include "sql/statement/definition_text.h"
#include "sql/statement/execute.h"

/* ---- Finding the definitions ---- */

/* Passes reads on to `source`, and moves each entry that it finds to the end of `entries`. The binder fetches what
 * a view or a function uses each time that it expands it, so every definition precedes those that it depends on. */
typedef struct {
    tr_catalog base;
    tr_catalog *source;
    tr_catalog_entries *entries;
    const tr_catalog_transaction *transaction; /* For the permanent layer; otherwise nullptr. */
} recording_catalog;

/* The script has no warehouse and refreshes nothing, so it declares such a table by the options of its storage. */
static tr_status substitute_storage(const recording_catalog *self, tr_arena *arena, tr_catalog_entry *entry,
                                    tr_error *err) {
    const tr_catalog_namespace *storage;
    TR_TRY(tr_transaction_find_storage(self->transaction, entry->key, &storage, err));
    bool may_be_in_warehouse = storage && storage == self->transaction->external->warehouse;
    if (entry->table ? !tr_table_is_materialized(entry->table) : !may_be_in_warehouse) return TR_OK;
    TR_TRY(
        tr_transaction_get_table(self->transaction, entry->key.namespace, entry->key.name, false, &entry->table, err));
    if (entry->table) *entry = tr_make_table_entry(tr_make_storage_table(arena, entry->table));
    return TR_OK;
}

static bool is_same_entry(tr_catalog_entry a, tr_catalog_entry b) {
    return a.key.kind == TR_TABLE_ENTRY ? tr_catalog_keys_equal(a.key, b.key) : a.definition == b.definition;
}

static tr_status get_and_record_entry(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    const recording_catalog *self = (recording_catalog *)catalog;
    TR_TRY(self->source->ops->get_entry(self->source, arena, entry, err));
    tr_catalog_entry recorded = *entry;
    if (self->transaction && entry->key.kind == TR_TABLE_ENTRY) TR_TRY(substitute_storage(self, arena, &recorded, err));
    if (!recorded.definition) return TR_OK;
    tr_catalog_entries *entries = self->entries;
    int count = 0;
    for (int i = 0; i < entries->count; i++)
        if (!is_same_entry(entries->items[i], recorded)) entries->items[count++] = entries->items[i];
    entries->count = count;
    TR_PUSH(arena, *entries, recorded);
    return TR_OK;
}

static tr_status list_source_keys(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                                  tr_catalog_keys *keys, tr_error *err) {
    tr_catalog *source = ((recording_catalog *)catalog)->source;
    return source->ops->list_keys(source, arena, kind, scope, keys, err);
}

static tr_status find_used_entries(const tr_execution *execution, const tr_ast *statement, tr_catalog_entries *entries,
                                   tr_error *err) {
    static const tr_catalog_ops ops = {.get_entry = get_and_record_entry, .list_keys = list_source_keys};
    tr_catalog_transaction transaction = *execution->catalog;
    recording_catalog permanent = {{&ops}, transaction.permanent.catalog, entries, execution->catalog};
    recording_catalog temporary = {{&ops}, transaction.temporary.catalog, entries};
    transaction.permanent.catalog = &permanent.base;
    transaction.temporary.catalog = &temporary.base;
    tr_execution recording = *execution;
    recording.catalog = &transaction;
    tr_asts inserts = tr_ast_is_command(statement, TR_COMMAND_STATEMENT_SET) ? statement->command->statement_set
                                                                             : (tr_asts){&statement, 1};
    tr_plan plan = {.extensions = execution->context->extensions};
    for (int i = 0; i < inserts.count; i++)
        TR_TRY(tr_execute_insert(&recording, &inserts.items[i]->command->insert, &plan, err));
    return TR_OK;
}

/* ---- Writing ---- */

typedef struct {
    tr_execution execution;
    tr_buffer *out;
    TR_LIST(tr_namespace) created;
    tr_namespace current; /* At the end of `out`. */
} script_writer;

static void end_statement(tr_buffer *out) { tr_buffer_add_string(out, ";\n"); }

/* The memory limit belongs to the process that runs the script. */
static void write_settings(tr_buffer *out, const tr_context *context) {
    for (int i = 0; i < context->settings.count; i++) {
        const tr_option *setting = &context->settings.items[i];
        if (strcmp(setting->key, "tailrace.memory-limit") == 0) continue;
        tr_buffer_add_string(out, "SET ");
        tr_write_string(out, setting->key);
        tr_buffer_add_string(out, " = ");
        tr_write_string(out, setting->unexpanded_value ?: setting->value);
        end_statement(out);
    }
    for (int i = 0; i < context->extensions->jars.count; i++) {
        tr_buffer_add_string(out, "ADD JAR ");
        tr_write_string(out, context->extensions->jars.items[i]);
        end_statement(out);
    }
    if (context->extensions->is_core_unloaded) tr_buffer_add_string(out, "UNLOAD MODULE core;\n");
}

static bool mark_created(script_writer *self, tr_namespace namespace) {
    for (int i = 0; i < self->created.count; i++)
        if (tr_namespace_equal(self->created.items[i], namespace)) return false;
    TR_PUSH(self->execution.arena, self->created, namespace);
    return true;
}

/* A temporary object, or a view's query, may name a catalog or a database that does not exist. */
static tr_status create_catalog(script_writer *self, const char *name, tr_error *err) {
    if (!name || !mark_created(self, (tr_namespace){name})) return TR_OK;
    const tr_catalog_namespace in_memory = {{name}, .options = {&(tr_option){"type", TR_IN_MEMORY_CATALOG_TYPE}, 1}};
    const tr_catalog_namespace *definition;
    TR_TRY(tr_transaction_get_namespace(self->execution.catalog, in_memory.namespace, &definition, err));
    tr_write_definition(self->out, tr_make_namespace_entry(definition ?: &in_memory), TR_KEEP_SECRETS);
    end_statement(self->out);
    return TR_OK;
}

static tr_status create_namespace(script_writer *self, tr_namespace namespace, tr_error *err) {
    TR_TRY(create_catalog(self, namespace.catalog, err));
    if (!namespace.database) return TR_OK;
    const tr_catalog_namespace *external;
    TR_TRY(tr_transaction_find_external(self->execution.catalog, namespace.catalog, &external, err));
    if (external || !mark_created(self, namespace)) return TR_OK;
    tr_buffer_add_string(self->out, "CREATE DATABASE IF NOT EXISTS ");
    tr_write_namespace(self->out, namespace);
    end_statement(self->out);
    return TR_OK;
}

static tr_status use_namespace(script_writer *self, tr_namespace namespace, tr_error *err) {
    if (tr_namespace_equal(namespace, self->current)) return TR_OK;
    TR_TRY(create_namespace(self, namespace, err));
    tr_buffer_add_string(self->out, namespace.database ? "USE " : "USE CATALOG ");
    tr_write_namespace(self->out, namespace);
    end_statement(self->out);
    self->current = namespace;
    return TR_OK;
}

static void write_name_list(tr_buffer *out, tr_names names) {
    for (int i = 0; i < names.count; i++) {
        if (i) tr_buffer_add_string(out, ", ");
        tr_write_name(out, names.items[i]);
    }
}

static tr_status list_query_columns(const tr_execution *execution, const tr_ast *query, tr_names *names,
                                    tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(execution, true);
    tr_node *rows;
    TR_TRY(tr_bind_query(&bind_context, query, &rows, err));
    for (int i = 0; i < tr_node_get_width(rows); i++)
        TR_PUSH(execution->arena, *names, rows->row->fields.items[i].name);
    return TR_OK;
}

/* A view keeps the columns that its * had when it was created, which a new CREATE VIEW would not. */
static tr_status pin_view_columns(const script_writer *self, tr_catalog_entry *entry, tr_error *err) {
    const tr_catalog_table *view = entry->table;
    tr_arena *arena = self->execution.arena;
    tr_catalog_transaction transaction = *self->execution.catalog;
    transaction.current = view->query_namespace;
    tr_execution execution = self->execution;
    execution.catalog = &transaction;
    const tr_ast *query;
    tr_names columns = {};
    TR_TRY(tr_parse_query_span(arena, view->query, &query, err));
    TR_TRY(list_query_columns(&execution, query, &columns, err));
    bool is_unchanged = columns.count == view->query_columns.count;
    for (int i = 0; is_unchanged && i < columns.count; i++)
        is_unchanged = strcmp(columns.items[i], view->query_columns.items[i]) == 0;
    if (is_unchanged || view->query_columns.count == 0) return TR_OK;

    TR_SCOPED_BUFFER(text);
    tr_buffer_add_string(&text, "SELECT ");
    write_name_list(&text, view->query_columns);
    tr_buffer_add_string(&text, " FROM (");
    tr_buffer_add(&text, tr_pos_get_text(view->query));
    tr_buffer_add_char(&text, ')');
    tr_catalog_table *pinned = tr_arena_copy(arena, view, sizeof *view);
    pinned->query = (tr_pos){tr_script_create(arena, view->name, tr_buffer_get_bytes(&text)), 0, (uint32_t)text.length};
    entry->table = pinned;
    return TR_OK;
}

static tr_status write_entry(script_writer *self, tr_catalog_entry entry, tr_error *err) {
    bool is_view = entry.key.kind == TR_TABLE_ENTRY && tr_table_is_view(entry.table);
    TR_TRY(create_namespace(self, entry.key.namespace, err));
    if (entry.key.kind == TR_NAMESPACE_ENTRY) return TR_OK;
    TR_TRY(use_namespace(self, is_view ? entry.table->query_namespace : self->execution.catalog->current, err));
    if (is_view) TR_TRY(pin_view_columns(self, &entry, err));
    tr_write_definition(self->out, entry, TR_KEEP_SECRETS);
    end_statement(self->out);
    return TR_OK;
}

static tr_status parse_statement(tr_sql_session *session, tr_arena *arena, const char *name, tr_bytes text,
                                 const tr_ast **statement, tr_error *err) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(session, arena, name, text, &statements, err));
    *statement = statements.count == 1 ? statements.items[0] : nullptr;
    if (*statement &&
        (tr_ast_is_command(*statement, TR_COMMAND_INSERT) || tr_ast_is_command(*statement, TR_COMMAND_STATEMENT_SET)))
        return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "'%s' does not hold an INSERT", name);
}

static tr_status read_plan_statement(tr_sql_session *session, tr_execution *execution, const char *path,
                                     const tr_ast **statement, tr_error *err) {
    tr_compiled_plan compiled = {};
    TR_TRY(tr_path_resolve(path, &execution->context->settings, execution->arena, &compiled.path, err));
    TR_TRY(tr_compiled_plan_read(&compiled, execution->arena, err));
    execution->parses_json_to_text = compiled.parses_json_to_text;
    return parse_statement(session, execution->arena, path, compiled.statement, statement, err);
}

tr_status tr_sql_write_script(tr_sql_session *session, const tr_ast *statement, tr_buffer *script, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_context context;
    script_writer self = {.out = script, .current = TR_DEFAULT_NAMESPACE};
    TR_TRY(tr_sql_begin_execution(session, arena, &context, &self.execution, err));
    const char *plan_path = tr_ast_is_command(statement, TR_COMMAND_PLAN) ? statement->command->plan.path : nullptr;
    if (plan_path) TR_TRY(read_plan_statement(session, &self.execution, plan_path, &statement, err));
    tr_catalog_entries entries = {};
    TR_TRY(find_used_entries(&self.execution, statement, &entries, err));

    mark_created(&self, (tr_namespace){TR_DEFAULT_CATALOG});
    mark_created(&self, TR_DEFAULT_NAMESPACE);
    write_settings(script, &context);
    for (int i = 0; i < entries.count; i++) TR_TRY(create_catalog(&self, entries.items[i].key.namespace.catalog, err));
    for (int i = entries.count - 1; i >= 0; i--) TR_TRY(write_entry(&self, entries.items[i], err));
    TR_TRY(use_namespace(&self, self.execution.catalog->current, err));
    if (plan_path) {
        tr_buffer_add_string(script, "EXECUTE PLAN ");
        tr_write_string(script, plan_path);
    } else {
        tr_buffer_add(script, tr_pos_get_text(statement->pos));
    }
    end_statement(script);
    return TR_OK;
}

tr_status tr_sql_make_insert(tr_sql_session *session, const tr_create_table_command *command, bool has_created_table,
                             tr_arena *arena, const tr_ast **insert, tr_error *err) {
    TR_SCOPED_BUFFER(text);
    for (int i = 0; i < command->object.name.count; i++) {
        tr_buffer_add_string(&text, i ? "." : "INSERT INTO ");
        tr_write_name(&text, command->object.name.items[i].text);
    }
    if (has_created_table) {
        tr_context context;
        tr_execution execution;
        tr_names columns = {};
        TR_TRY(tr_sql_begin_execution(session, arena, &context, &execution, err));
        TR_TRY(list_query_columns(&execution, command->query, &columns, err));
        tr_buffer_add_string(&text, " (");
        write_name_list(&text, columns);
        tr_buffer_add_char(&text, ')');
    }
    tr_buffer_add_char(&text, '\n');
    tr_buffer_add(&text, tr_pos_get_text(command->query->pos));
    return parse_statement(session, arena, command->query->pos.script->name, tr_buffer_get_bytes(&text), insert, err);
}
