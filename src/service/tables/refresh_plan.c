#include "service/tables/refresh_plan.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "extension/registration.h"
#include "optimizer/optimizer.h"
#include "optimizer/properties/keys.h"
#include "service/tables/inputs.h"
#include "sql/materialized.h"
#include "sql/parser/quote.h"
#include "sql/session_script.h"

/* ---- Sessions ---- */

static void destroy_session(void *session) { tr_sql_session_destroy(session); }

tr_status tr_open_server_session(const tr_service_context *service, tr_arena *arena, tr_sql_session **session,
                                 tr_error *err) {
    *session = tr_sql_session_create(nullptr);
    tr_arena_on_destroy(arena, destroy_session, *session);
    tr_register_function_loaders(*session);
    tr_sql_set_warehouse(*session, service->warehouse_directory);
    for (int i = 0; i < service->settings.count; i++) TR_TRY(tr_sql_set(*session, service->settings.items[i], err));
    return tr_sql_open_catalog(*session, service->catalog_path, err);
}

static tr_status open_table_session(const tr_service_context *service, tr_arena *arena, const tr_catalog_table *table,
                                    tr_sql_session **session, tr_error *err) {
    TR_TRY(tr_open_server_session(service, arena, session, err));
    TR_TRY(tr_sql_set(*session, (tr_option){"tailrace.aggregate.emit-empty-result", "true"}, err));
    for (int i = 0; i < table->options.count; i++) {
        const tr_option *option = &table->options.items[i];
        if (tr_starts_with(option->key, TR_SAVED_SETTING_PREFIX))
            TR_TRY(
                tr_sql_set(*session, (tr_option){option->key + strlen(TR_SAVED_SETTING_PREFIX), option->value}, err));
    }
    bool is_continuous = tr_is_refreshed_continuously(&table->options);
    const char *interval =
        is_continuous ? tr_arena_printf(arena, "%" PRId64 " ms", tr_get_freshness_ms(&table->options)) : "0";
    TR_TRY(tr_sql_set(*session, (tr_option){"execution.runtime-mode", is_continuous ? "STREAMING" : "BATCH"}, err));
    return tr_sql_set(*session, (tr_option){"execution.checkpointing.interval", interval}, err);
}

/* ---- The INSERT ---- */

const char *tr_format_table_name(tr_arena *arena, const tr_catalog_table *table) {
    TR_SCOPED_BUFFER(name);
    tr_write_namespace(&name, table->namespace);
    tr_buffer_add_char(&name, '.');
    tr_write_name(&name, table->name);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&name));
}

/* The columns are named, so a `*` in the query keeps its meaning if an input gains a column. */
static void write_insert(tr_arena *arena, tr_buffer *out, const tr_catalog_table *table, const tr_options *partition) {
    tr_buffer_printf(out, "INSERT INTO %s", tr_format_table_name(arena, table));
    for (int i = 0; i < partition->count; i++) {
        tr_buffer_add_string(out, i ? ", " : " PARTITION (");
        tr_write_name(out, partition->items[i].key);
        tr_buffer_printf(out, " = %s%s", partition->items[i].value, i + 1 == partition->count ? ")" : "");
    }
    const char *separator = " SELECT ";
    for (int i = 0; i < table->columns.count; i++) {
        const tr_catalog_column *column = &table->columns.items[i];
        if (column->kind != TR_PHYSICAL_COLUMN) continue;
        tr_buffer_add_string(out, separator);
        tr_write_name(out, column->name);
        separator = ", ";
    }
    tr_buffer_add_string(out, " FROM (\n");
    tr_buffer_add(out, tr_pos_get_text(table->materialized_query));
    tr_buffer_add_string(out, "\n)");
    for (int i = 0; i < partition->count; i++) {
        const tr_option *value = &partition->items[i];
        const tr_type *type = table->columns.items[tr_table_get_column_index(table, value->key)].type;
        tr_buffer_add_string(out, i ? " AND " : " WHERE ");
        tr_write_name(out, value->key);
        tr_buffer_printf(out, " = CAST(%s AS %s)", value->value, tr_type_get_name(arena, type));
    }
}

/* Temporary tables hide the target and some inputs, to give them the options of this job. */
static tr_status prepare_session(const tr_service_context *service, tr_arena *arena, const tr_catalog_table *table,
                                 tr_refresh_request request, tr_sql_session **session, const tr_ast **insert,
                                 tr_error *err) {
    TR_TRY(open_table_session(service, arena, table, session, err));
    tr_catalog_tables inputs;
    TR_TRY(tr_list_adapted_inputs(*session, arena, table, &inputs, err));
    for (int i = 0; i < inputs.count; i++) TR_TRY(tr_sql_store_table(*session, inputs.items[i], err));
    TR_TRY(tr_sql_locate_storage(*session, arena, &table, err));
    tr_catalog_table *target = tr_make_storage_table(arena, table);
    for (int i = 0; i < request.sink_options.count; i++)
        tr_options_set(&target->options, arena, request.sink_options.items[i]);
    TR_TRY(tr_sql_store_table(*session, target, err));

    TR_SCOPED_BUFFER(text);
    tr_buffer_add_string(&text, "USE ");
    tr_write_namespace(&text, table->query_namespace);
    tr_buffer_add_string(&text, ";\n");
    write_insert(arena, &text, table, &request.partition);
    tr_asts statements;
    TR_TRY(tr_sql_parse(*session, arena, "<refresh>", tr_buffer_get_bytes(&text), &statements, err));
    *insert = statements.items[1];
    if (tr_ast_is_command(*insert, TR_COMMAND_INVALID))
        return tr_sql_prepare(*session, *insert, arena, &(tr_statement){}, err);
    return tr_sql_prepare(*session, statements.items[0], arena, &(tr_statement){}, err);
}

tr_status tr_write_refresh_script(const tr_service_context *service, const tr_catalog_table *table,
                                  tr_refresh_request request, tr_buffer *script, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_sql_session *session;
    const tr_ast *insert;
    TR_TRY(prepare_session(service, arena, table, request, &session, &insert, err));
    return tr_sql_write_script(session, insert, script, err);
}

/* ---- The identity of a row ---- */

/* Iceberg has no equality deletes on other types, and its version 2 truncates nanoseconds. */
static bool can_be_in_key(const tr_type *type) {
    return !tr_is_nested(type) && !tr_is_floating(type) && type->kind != TR_VARIANT &&
           !(tr_is_timestamp(type) && type->precision > 6);
}

/* Empty if there is none, and for a single row. Of several keys, it prefers one of earlier columns. */
static tr_ints find_minimal_key(tr_arena *arena, const tr_node *rows) {
    tr_ints key = {};
    for (int i = 0; i < tr_node_get_width(rows); i++)
        if (can_be_in_key(tr_type_get_child(rows->row, i))) TR_PUSH(arena, key, i);
    if (!tr_is_key(arena, rows, key)) return (tr_ints){};
    for (int removed = key.count - 1; removed >= 0; removed--) {
        tr_ints smaller = {};
        for (int i = 0; i < key.count; i++)
            if (i != removed) TR_PUSH(arena, smaller, key.items[i]);
        if (tr_is_key(arena, rows, smaller)) key = smaller;
    }
    return key;
}

tr_status tr_plan_row_identity(const tr_service_context *service, tr_arena *arena, tr_catalog_table *table,
                               bool *is_bounded, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    tr_options_remove(&table->options, TR_DERIVED_KEY_OPTION);
    tr_options_remove(&table->options, TR_MULTISET_OPTION);
    tr_sql_session *session;
    const tr_ast *insert;
    tr_statement statement;
    TR_TRY(prepare_session(service, scratch, table, (tr_refresh_request){}, &session, &insert, err));
    TR_TRY(tr_sql_prepare(session, insert, scratch, &statement, err));
    statement.plan.sinks.items[0]->sink = (tr_sink_spec){}; /* That of a query, which accepts any changes. */
    TR_TRY(tr_optimize(scratch, &statement.plan, &statement.context, err));
    *is_bounded = tr_plan_is_bounded(&statement.plan);
    const tr_node *rows = tr_node_get_input(statement.plan.sinks.items[0], 0);
    if (table->primary_key.count || rows->changes == TR_INSERTS_ONLY) return TR_OK;
    tr_ints key = find_minimal_key(scratch, rows);
    TR_SCOPED_BUFFER(indexes);
    for (int i = 0; i < key.count; i++) tr_buffer_printf(&indexes, "%s%d", i ? "," : "", key.items[i]);
    tr_options_set(&table->options, arena,
                   key.count ? (tr_option){TR_DERIVED_KEY_OPTION, tr_buffer_get_string(&indexes)}
                             : (tr_option){TR_MULTISET_OPTION, "true"});
    return TR_OK;
}
