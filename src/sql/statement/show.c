/* show.c: SHOW and DESCRIBE, as queries over VALUES. */
#include "sql/statement/execute.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "expr/user_function.h"
#include "sql/binder/file_table.h"
#include "sql/parser/parse.h"
#include "sql/statement/definition_text.h"
#include "sql/statement/dependencies.h"
#include "sql/statement/names.h"
#include "sql/statement/routine.h"

typedef struct {
    const tr_execution *execution;
    const tr_show_command *command;
    tr_arena *arena;
    tr_fields header;
    tr_expr_rows rows;
} listing;

static void add_column(listing *list, const char *name, tr_type_kind kind) {
    TR_PUSH(list->arena, list->header, (tr_field){name, tr_type_from_kind(kind)});
}

/* A cell for each column. NULL is NULL, and a BOOLEAN is "TRUE" or "FALSE". */
static void add_row(listing *list, const char *const *cells) {
    tr_exprs row = {0};
    for (int i = 0; i < list->header.count; i++) {
        const tr_type *type = list->header.items[i].type;
        tr_vector value = tr_vector_make(list->arena, type, 1);
        if (!cells[i])
            tr_vector_set_null(list->arena, &value, 0);
        else if (type->kind == TR_BOOLEAN)
            TR_VALUES(&value, uint8_t)[0] = strcmp(cells[i], "TRUE") == 0;
        else
            TR_VALUES(&value, tr_bytes)[0] = tr_bytes_from_string(cells[i]);
        TR_PUSH(list->arena, row, tr_expr_make_constant(list->arena, &value, 0));
    }
    TR_PUSH(list->arena, list->rows, row);
}

static const char *skip_character(const char *text) {
    do text++;
    while ((*text & 0xC0) == 0x80);
    return text;
}

/* Only the last % ever needs to take more, so this does not recurse. */
static bool matches_like(const char *text, const char *pattern, bool ignore_case) {
    const char *retry_text = nullptr, *retry_pattern = nullptr;
    while (*text) {
        bool escaped = pattern[0] == '\\' && pattern[1];
        char expected = pattern[escaped];
        if (*pattern == '%') {
            retry_text = text;
            retry_pattern = ++pattern;
        } else if (*pattern == '_') {
            text = skip_character(text);
            pattern++;
        } else if (ignore_case ? tr_ascii_lower(expected) == tr_ascii_lower(*text) : expected == *text) {
            text++;
            pattern += 1 + escaped;
        } else if (retry_text) {
            text = retry_text = skip_character(retry_text);
            pattern = retry_pattern;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "%")] == '\0';
}

static bool matches_filter(const tr_show_command *command, const char *name) {
    return !command->pattern || matches_like(name, command->pattern, command->ignores_case) != command->is_negated;
}

static tr_status list_names(listing *list, const char *title, tr_names names) {
    add_column(list, title, TR_VARCHAR);
    tr_names_sort_distinct(&names);
    for (int i = 0; i < names.count; i++)
        if (matches_filter(list->command, names.items[i])) add_row(list, &names.items[i]);
    return TR_OK;
}

static tr_status list_single_value(listing *list, const char *title, const char *text) {
    return list_names(list, title, (tr_names){&text, 1});
}

/* The namespace after FROM, or else the current catalog or database. */
static tr_status resolve_namespace(const listing *list, bool is_catalog, tr_namespace *namespace, tr_error *err) {
    const tr_catalog_transaction *catalog = list->execution->catalog;
    tr_identifiers name = list->command->object.name;
    *namespace = (tr_namespace){catalog->current.catalog, is_catalog ? nullptr : catalog->current.database};
    if (name.count == 0) return TR_OK;
    TR_TRY(tr_qualify_namespace_path(catalog->current, name, is_catalog, namespace, err));
    return tr_resolve_namespace(catalog, *namespace, tr_path_get_pos(name), nullptr, err);
}

static tr_status resolve_catalog(const listing *list, const tr_catalog_namespace **definition, tr_error *err) {
    tr_namespace namespace;
    TR_TRY(resolve_namespace(list, true, &namespace, err));
    return tr_transaction_get_namespace(list->execution->catalog, namespace, definition, err);
}

static tr_status list_namespaces(listing *list, bool lists_catalogs, tr_error *err) {
    tr_namespace scope = {};
    if (!lists_catalogs) TR_TRY(resolve_namespace(list, true, &scope, err));
    tr_catalog_keys keys;
    TR_TRY(tr_transaction_list_keys(list->execution->catalog, TR_NAMESPACE_ENTRY, scope, &keys, err));
    tr_names names = {};
    for (int i = 0; i < keys.count; i++) {
        const char *name = lists_catalogs ? keys.items[i].namespace.catalog : keys.items[i].namespace.database;
        if (name) TR_PUSH(list->arena, names, name);
    }
    return list_names(list, lists_catalogs ? "catalog name" : "database name", names);
}

/* The Python API creates temporary objects for its own use, whose names start with a dollar sign. */
static tr_status check_listed(const listing *list, tr_catalog_key key, bool views_only, bool *is_listed,
                              tr_error *err) {
    bool may_be_internal = key.name[0] == '$';
    *is_listed = !views_only && !may_be_internal;
    for (int is_temporary = 0; !*is_listed && is_temporary <= !may_be_internal; is_temporary++) {
        const tr_catalog_table *table;
        tr_status status =
            tr_transaction_get_table(list->execution->catalog, key.namespace, key.name, is_temporary, &table, err);
        if (status == TR_UNSUPPORTED) continue; /* One table with an unsupported type must not hide the views. */
        TR_TRY(status);
        *is_listed = table && (!views_only || tr_table_is_view(table));
    }
    return TR_OK;
}

static tr_status list_tables(listing *list, bool views_only, tr_error *err) {
    tr_namespace database;
    tr_catalog_keys keys;
    TR_TRY(resolve_namespace(list, false, &database, err));
    TR_TRY(tr_transaction_list_keys(list->execution->catalog, TR_TABLE_ENTRY, database, &keys, err));
    tr_names names = {};
    for (int i = 0; i < keys.count; i++) {
        bool is_listed;
        TR_TRY(check_listed(list, keys.items[i], views_only, &is_listed, err));
        if (is_listed) TR_PUSH(list->arena, names, keys.items[i].name);
    }
    return list_names(list, views_only ? "view name" : "table name", names);
}

static tr_status list_materialized_tables(listing *list, tr_error *err) {
    tr_namespace database;
    tr_catalog_tables tables;
    TR_TRY(resolve_namespace(list, false, &database, err));
    TR_TRY(tr_list_materialized_tables(list->execution->catalog, &tables, err));
    tr_names names = {};
    for (int i = 0; i < tables.count; i++)
        if (tr_namespace_equal(tables.items[i]->namespace, database))
            TR_PUSH(list->arena, names, tables.items[i]->name);
    return list_names(list, "materialized table name", names);
}

static tr_status list_functions(listing *list, bool built_in, tr_error *err) {
    tr_namespace database;
    TR_TRY(resolve_namespace(list, false, &database, err));
    tr_names names = built_in ? tr_list_callable_names(list->arena) : (tr_names){0};
    TR_TRY(tr_list_routine_names(list->execution->catalog, TR_FUNCTION_ENTRY, database, &names, err));
    tr_names user_functions = tr_list_user_function_names(list->execution->context->extensions, list->arena);
    for (int i = 0; i < user_functions.count; i++) TR_PUSH(list->arena, names, user_functions.items[i]);
    tr_catalog_keys aggregates;
    TR_TRY(tr_transaction_list_keys(list->execution->catalog, TR_AGGREGATE_ENTRY, (tr_namespace){}, &aggregates, err));
    for (int i = 0; i < aggregates.count; i++) TR_PUSH(list->arena, names, aggregates.items[i].name);
    return list_names(list, "function name", names);
}

static const char *format_key(tr_arena *arena, const tr_catalog_table *table, const char *column) {
    const char *names = "";
    bool in_key = false;
    for (int i = 0; i < table->primary_key.count; i++) {
        names = tr_arena_printf(arena, "%s%s%s", names, i ? ", " : "", table->primary_key.items[i].text);
        in_key |= strcmp(table->primary_key.items[i].text, column) == 0;
    }
    return in_key ? tr_arena_printf(arena, "PRI(%s)", names) : nullptr;
}

static void describe_column(listing *list, const tr_catalog_table *table, tr_field field,
                            const tr_catalog_column *column) {
    static const char *const time_suffixes[] = {
        [TR_NOT_TIME] = "", [TR_EVENT_TIME] = " *ROWTIME*", [TR_PROCESSING_TIME] = " *PROCTIME*"};
    tr_arena *arena = list->arena;
    bool has_watermark = tr_table_has_watermark(table) && strcmp(table->watermark_column.text, field.name) == 0;
    TR_SCOPED_BUFFER(extras);
    if (column) tr_write_column_extras(&extras, column);
    const char *cells[] = {
        field.name,
        tr_arena_printf(arena, "%s%s", tr_type_get_name(arena, field.type), time_suffixes[field.type->time]),
        field.type->nullable ? "TRUE" : "FALSE",
        format_key(arena, table, field.name),
        extras.length ? tr_arena_copy_string(arena, tr_buffer_get_bytes(&extras)) : nullptr,
        has_watermark ? tr_format_expression(arena, table->watermark) : nullptr,
        column ? column->comment : nullptr,
    };
    add_row(list, cells);
}

static tr_status find_table(const listing *list, const tr_catalog_table **table, tr_error *err) {
    tr_bind_context bind_context = tr_make_bind_context(list->execution, true);
    return tr_find_table_or_file(&bind_context, bind_context.catalog->current, list->command->object.name, table, err);
}

static tr_status list_columns(listing *list, tr_error *err) {
    const tr_catalog_table *table;
    const tr_type *row;
    TR_TRY(find_table(list, &table, err));
    TR_TRY(tr_table_get_row_type(list->execution, table, &row, err));
    static const char *const titles[] = {"name", "type", "null", "key", "extras", "watermark", "comment"};
    bool commented = false;
    for (int i = 0; i < table->columns.count; i++) commented |= table->columns.items[i].comment != nullptr;
    for (size_t i = 0; i < TR_COUNT(titles) - !commented; i++)
        add_column(list, titles[i], strcmp(titles[i], "null") == 0 ? TR_BOOLEAN : TR_VARCHAR);
    for (int i = 0; i < row->fields.count; i++)
        if (matches_filter(list->command, row->fields.items[i].name))
            describe_column(list, table, row->fields.items[i],
                            tr_table_is_view(table) ? nullptr : &table->columns.items[i]);
    return TR_OK;
}

static tr_status list_partitions(listing *list, tr_error *err) {
    const tr_catalog_table *table;
    tr_names names = {};
    TR_TRY(find_table(list, &table, err));
    TR_TRY(tr_list_partition_names(list->execution, table, list->command, &names, err));
    return list_names(list, "partition name", names);
}

static tr_status resolve_routine(const listing *list, tr_catalog_entry_kind kind, const tr_catalog_routine **routine,
                                 tr_error *err) {
    const tr_catalog_transaction *catalog = list->execution->catalog;
    return tr_resolve_routine(catalog, kind, catalog->current, list->command->object.name, routine, err);
}

static tr_status list_definition(listing *list, tr_error *err) {
    const tr_object_ref *object = &list->command->object;
    tr_catalog_entry entry = {};
    if (object->kind == TR_OBJECT_CATALOG) {
        entry.key.kind = TR_NAMESPACE_ENTRY;
        TR_TRY(resolve_catalog(list, &entry.namespace, err));
    } else if (object->kind == TR_OBJECT_AGGREGATE) {
        const tr_identifier name = {tr_path_format(list->arena, object->name), tr_path_get_pos(object->name)};
        entry.key.kind = TR_AGGREGATE_ENTRY;
        TR_TRY(tr_resolve_aggregate(list->execution->catalog, name, &entry.aggregate, err));
    } else if (object->kind == TR_OBJECT_FUNCTION || object->kind == TR_OBJECT_MODEL) {
        entry.key.kind = object->kind == TR_OBJECT_MODEL ? TR_MODEL_ENTRY : TR_FUNCTION_ENTRY;
        TR_TRY(resolve_routine(list, entry.key.kind, &entry.routine, err));
    } else {
        entry.key.kind = TR_TABLE_ENTRY;
        TR_TRY(find_table(list, &entry.table, err));
        TR_TRY(tr_table_check_kind(entry.table, object, "SHOW CREATE", err));
    }
    TR_SCOPED_BUFFER(text);
    tr_write_definition(&text, entry, TR_HIDE_SECRETS);
    const char *sql = tr_arena_copy_string(list->arena, tr_buffer_get_bytes(&text));
    if (list->command->uses_or_alter) sql = tr_arena_printf(list->arena, "CREATE OR ALTER%s", strchr(sql, ' '));
    return list_single_value(list, "result", sql);
}

static void list_options(listing *list, const char *prefix, const tr_options *options) {
    tr_names keys = {0};
    for (int i = 0; i < options->count; i++) TR_PUSH(list->arena, keys, options->items[i].key);
    tr_names_sort_distinct(&keys);
    for (int i = 0; i < keys.count; i++) {
        const char *value = tr_option_get_redacted(list->arena, tr_options_find(options, keys.items[i]));
        add_row(list, (const char *[]){tr_arena_printf(list->arena, "%s%s", prefix, keys.items[i]), value});
    }
}

static tr_status list_settings(listing *list) {
    add_column(list, "key", TR_VARCHAR);
    add_column(list, "value", TR_VARCHAR);
    list_options(list, "", &list->execution->context->settings);
    return TR_OK;
}

static tr_status describe_catalog(listing *list, tr_error *err) {
    const tr_catalog_namespace *catalog;
    TR_TRY(resolve_catalog(list, &catalog, err));
    add_column(list, "info name", TR_VARCHAR);
    add_column(list, "info value", TR_VARCHAR);
    add_row(list, (const char *[]){"name", catalog->namespace.catalog});
    add_row(list, (const char *[]){"type", tr_options_get_string(&catalog->options, "type", nullptr)});
    add_row(list, (const char *[]){"comment", catalog->comment});
    tr_options others = tr_options_copy(&catalog->options, list->arena);
    tr_options_remove(&others, "type");
    if (list->command->is_extended) list_options(list, "option:", &others);
    return TR_OK;
}

static tr_status describe_function(listing *list, tr_error *err) {
    tr_options properties = {};
    TR_TRY(tr_describe_function(list->execution, list->command, &properties, err));
    add_column(list, "info name", TR_VARCHAR);
    add_column(list, "info value", TR_VARCHAR);
    for (int i = 0; i < properties.count; i++)
        add_row(list, (const char *[]){properties.items[i].key, properties.items[i].value});
    return TR_OK;
}

static tr_status list_models(listing *list, tr_error *err) {
    tr_namespace database;
    tr_names names = {};
    TR_TRY(resolve_namespace(list, false, &database, err));
    TR_TRY(tr_list_routine_names(list->execution->catalog, TR_MODEL_ENTRY, database, &names, err));
    return list_names(list, "model name", names);
}

static tr_status describe_model(listing *list, tr_error *err) {
    const tr_catalog_routine *model;
    tr_model_body body;
    TR_TRY(resolve_routine(list, TR_MODEL_ENTRY, &model, err));
    TR_TRY(tr_parse_model_body(list->arena, model->body, &body, err));
    tr_catalog_columns columns = {body.input.items, body.input.count};
    for (int i = 0; i < body.output.count; i++) TR_PUSH(list->arena, columns, body.output.items[i]);
    bool has_comment = false;
    for (int i = 0; i < columns.count; i++) has_comment |= columns.items[i].comment != nullptr;
    add_column(list, "name", TR_VARCHAR);
    add_column(list, "type", TR_VARCHAR);
    add_column(list, "null", TR_BOOLEAN);
    add_column(list, "is input", TR_BOOLEAN);
    if (has_comment) add_column(list, "comment", TR_VARCHAR);
    for (int i = 0; i < columns.count; i++) {
        const tr_catalog_column *column = &columns.items[i];
        add_row(list, (const char *[]){column->name, tr_type_get_name(list->arena, column->type),
                                       column->type->nullable ? "TRUE" : "FALSE",
                                       i < body.input.count ? "TRUE" : "FALSE", column->comment});
    }
    return TR_OK;
}

static tr_status list_modules(listing *list) {
    add_column(list, "module name", TR_VARCHAR);
    if (list->command->is_extended) add_column(list, "used", TR_BOOLEAN);
    if (!list->execution->context->extensions->is_core_unloaded) add_row(list, (const char *[]){"core", "TRUE"});
    return TR_OK;
}

static tr_status fill_listing(listing *list, tr_error *err) {
    tr_namespace current = list->execution->catalog->current;
    switch (list->command->subject) {
    case TR_SHOW_CATALOGS: return list_namespaces(list, true, err);
    case TR_SHOW_DATABASES: return list_namespaces(list, false, err);
    case TR_SHOW_CURRENT_CATALOG: return list_single_value(list, "current catalog name", current.catalog);
    case TR_SHOW_CURRENT_DATABASE: return list_single_value(list, "current database name", current.database);
    case TR_SHOW_TABLES: return list_tables(list, false, err);
    case TR_SHOW_VIEWS: return list_tables(list, true, err);
    case TR_SHOW_MATERIALIZED_TABLES: return list_materialized_tables(list, err);
    case TR_SHOW_COLUMNS: return list_columns(list, err);
    case TR_SHOW_PARTITIONS: return list_partitions(list, err);
    case TR_SHOW_CREATE: return list_definition(list, err);
    case TR_SHOW_CATALOG: return describe_catalog(list, err);
    case TR_SHOW_FUNCTIONS: return list_functions(list, true, err);
    case TR_SHOW_USER_FUNCTIONS: return list_functions(list, false, err);
    case TR_SHOW_FUNCTION: return describe_function(list, err);
    case TR_SHOW_MODELS: return list_models(list, err);
    case TR_SHOW_MODEL: return describe_model(list, err);
    case TR_SHOW_MODULES: return list_modules(list);
    case TR_SHOW_JARS: return list_names(list, "jars", list->execution->context->extensions->jars);
    case TR_SHOW_SETTINGS: return list_settings(list);
    }
    abort();
}

tr_status tr_execute_show(const tr_execution *execution, const tr_show_command *command, tr_pos pos, tr_node **rows,
                          tr_error *err) {
    listing list = {execution, command, execution->arena};
    TR_TRY(fill_listing(&list, err));
    *rows = tr_node_create(list.arena, TR_NODE_VALUES, tr_type_make_row(list.arena, list.header), nullptr, pos);
    (*rows)->values = list.rows;
    return TR_OK;
}
