#include "sql/materialized.h"

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "sql/internal.h"
#include "sql/statement/definition_text.h"
#include "sql/statement/dependencies.h"
#include "sql/statement/materialized.h"
#include "sql/statement/materialized_storage.h"

void tr_sql_set_warehouse(tr_sql_session *session, const char *directory) {
    session->warehouse = tr_make_warehouse_definition(session->arena, directory);
}

tr_status tr_sql_plan_materialized(tr_sql_session *session, tr_arena *arena, const tr_materialized_command *command,
                                   const tr_catalog_table **old, tr_catalog_table **table, tr_error *err) {
    tr_execution execution;
    TR_TRY(tr_sql_begin_execution(session, arena, TR_NEW(arena, tr_context), &execution, err));
    return tr_plan_materialized_command(&execution, command, old, table, err);
}

static void write_without_comment(tr_buffer *out, tr_catalog_table table) {
    table.comment = nullptr;
    table.options = (tr_options){};
    tr_write_definition(out, tr_make_table_entry(&table), TR_KEEP_SECRETS);
}

bool tr_sql_is_redefined(const tr_catalog_table *old, const tr_catalog_table *table) {
    TR_SCOPED_BUFFER(before);
    TR_SCOPED_BUFFER(after);
    write_without_comment(&before, *old);
    write_without_comment(&after, *table);
    return !tr_bytes_equal(tr_buffer_get_bytes(&before), tr_buffer_get_bytes(&after)) ||
           !tr_options_equal(&old->options, &table->options) ||
           !tr_namespace_equal(old->query_namespace, table->query_namespace);
}

tr_names tr_sql_get_jars(const tr_sql_session *session) { return session->extensions.jars; }

const char *tr_sql_format_query(tr_arena *arena, const tr_catalog_table *table) {
    TR_SCOPED_BUFFER(text);
    tr_write_query(&text, tr_pos_get_text(table->materialized_query), TR_HIDE_SECRETS);
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}

tr_status tr_sql_list_materialized(tr_sql_session *session, tr_arena *arena, tr_catalog_tables *tables, tr_error *err) {
    TR_TRY(tr_catalog_refresh(session->permanent, err));
    return tr_list_materialized_tables(tr_sql_begin_transaction(session, arena), tables, err);
}

tr_status tr_sql_locate_storage(tr_sql_session *session, tr_arena *arena, const tr_catalog_table **table,
                                tr_error *err) {
    return tr_transaction_locate_storage(tr_sql_begin_transaction(session, arena), table, err);
}

tr_status tr_sql_list_inputs(tr_sql_session *session, tr_arena *arena, const tr_catalog_table *table,
                             tr_catalog_tables *inputs, tr_error *err) {
    TR_TRY(tr_catalog_refresh(session->permanent, err));
    return tr_list_inputs(tr_sql_begin_transaction(session, arena), table, false, inputs, err);
}

static tr_status check_name_available(const tr_catalog_transaction *transaction, const tr_catalog_table *table,
                                      tr_error *err) {
    const tr_catalog_table *existing;
    TR_TRY(tr_transaction_get_table(transaction, table->namespace, table->name, false, &existing, err));
    if (!existing || tr_table_is_materialized(existing)) return TR_OK;
    return tr_fail(err, TR_BAD_SQL, "another session has just created the %s '%s'", tr_table_get_kind_name(existing),
                   table->name);
}

tr_status tr_sql_store_table(tr_sql_session *session, const tr_catalog_table *table, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    TR_TRY(tr_catalog_lock(session->permanent, err));
    TR_DEFER(tr_catalog_unlock, session->permanent);
    TR_TRY(tr_catalog_refresh(session->permanent, err));
    tr_catalog_transaction *transaction = tr_sql_begin_transaction(session, arena);
    if (!table->is_temporary) TR_TRY(check_name_available(transaction, table, err));
    tr_transaction_put(transaction, tr_make_table_entry(table), table->is_temporary);
    return tr_transaction_commit(transaction, err);
}

tr_status tr_sql_update_storage(tr_sql_session *session, const tr_catalog_table *table, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    return tr_update_storage(tr_sql_begin_transaction(session, arena), table, err);
}

tr_status tr_sql_drop_materialized(tr_sql_session *session, const tr_catalog_table *table, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_catalog_transaction *transaction = tr_sql_begin_transaction(session, arena);
    TR_TRY(tr_drop_storage(transaction, table, err));
    TR_TRY(tr_catalog_lock(session->permanent, err));
    TR_DEFER(tr_catalog_unlock, session->permanent);
    TR_TRY(tr_catalog_refresh(session->permanent, err));
    tr_transaction_remove(transaction, tr_make_table_entry(table).key, false);
    return tr_transaction_commit(transaction, err);
}
