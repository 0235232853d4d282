#include "sql/session.h"

#include <assert.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "catalog/materialized.h"
#include "catalog/memory_catalog.h"
#include "sql/catalogs/catalog_types.h"
#include "sql/internal.h"
#include "sql/parser/parse.h"
#include "sql/statement/definition_codec.h"
#include "sql/statement/names.h"

static constexpr int MAX_SCRIPT_BYTES = 64 << 20;

tr_sql_session *tr_sql_session_create(tr_notices *notices) {
    tr_sql_session *session = tr_alloc(sizeof *session);
    TR_ON_UNWIND(tr_sql_session_destroy, session);
    session->arena = tr_arena_create();
    session->settings = (tr_settings){tr_arena_create(), notices};
    session->permanent = tr_memory_catalog_create();
    session->temporary = tr_memory_catalog_create();
    session->current = TR_DEFAULT_NAMESPACE;
    tr_error err;
    tr_status status = tr_catalog_add_defaults(session->permanent, &err);
    assert(status == TR_OK);
    return session;
}

void tr_sql_session_destroy(tr_sql_session *session) {
    if (!session) return;
    tr_catalog_destroy(session->permanent);
    tr_catalog_destroy(session->temporary);
    tr_settings_free(&session->settings);
    tr_arena_destroy(session->current_arena);
    tr_arena_destroy(session->arena);
    free(session);
}

tr_status tr_sql_set(tr_sql_session *session, tr_option setting, tr_error *err) {
    return tr_settings_set(&session->settings, setting, true, err);
}

tr_status tr_sql_read_config(tr_sql_session *session, const char *path, tr_error *err) {
    return tr_settings_read_config(&session->settings, path, err);
}

const tr_options *tr_sql_get_settings(const tr_sql_session *session) { return &session->settings.values; }

void tr_sql_override_runtime_mode(tr_sql_session *session, tr_mode_override mode_override) {
    session->mode_override = mode_override;
}

tr_status tr_sql_get_zone(tr_sql_session *session, tr_arena *arena, const tr_zone **zone, tr_error *err) {
    tr_context context;
    TR_TRY(tr_settings_make_context(&session->settings, arena, &context, err));
    *zone = context.zone;
    return TR_OK;
}

void tr_sql_register_extension(tr_sql_session *session, tr_extension entry) {
    tr_extensions_put(&session->extensions, session->arena, entry);
}

void tr_sql_set_function_handler(tr_sql_session *session, tr_function_handler *handler, void *user) {
    session->on_function = handler;
    session->function_user = user;
}

tr_status tr_sql_parse(const tr_sql_session *session, tr_arena *arena, const char *name, tr_bytes text,
                       tr_asts *statements, tr_error *err) {
    *statements = (tr_asts){};
    if (text.length > MAX_SCRIPT_BYTES)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "the script '%s' is over %d MB", name, MAX_SCRIPT_BYTES >> 20),
                            "keep data in files, and read them through a table");
    tr_asts parsed;
    TR_TRY(tr_parse_script(arena, tr_script_create(arena, name, text), session->is_checking, &parsed, err));
    *statements = parsed;
    return TR_OK;
}

/* ---- The catalogs ---- */

tr_status tr_sql_open_catalog(tr_sql_session *session, const char *path, tr_error *err) {
    tr_catalog *catalog;
    TR_TRY(tr_file_catalog_open(path, &tr_sql_definition_codec, session->permanent, &catalog, err));
    tr_catalog_destroy(session->permanent);
    session->permanent = catalog;
    return TR_OK;
}

tr_status tr_sql_start_checking(tr_sql_session *session, tr_error *err) {
    tr_catalog *copy = tr_memory_catalog_create();
    TR_ON_UNWIND(tr_catalog_destroy, copy);
    tr_status status = tr_catalog_copy_entries(session->permanent, copy, err);
    tr_catalog_destroy(status == TR_OK ? session->permanent : copy);
    if (status != TR_OK) return status;
    session->permanent = copy;
    session->is_checking = true;
    session->dry_run.arena = session->arena;
    return TR_OK;
}

bool tr_sql_has_unreachable_catalog(const tr_sql_session *session) {
    return session->dry_run.unreachable_catalogs.count > 0;
}

tr_catalog_transaction *tr_sql_begin_transaction(tr_sql_session *session, tr_arena *arena) {
    tr_external_catalogs external = {arena,
                                     tr_catalog_types,
                                     &session->settings.values,
                                     session->settings.notices,
                                     session->is_checking ? &session->dry_run : nullptr,
                                     session->warehouse};
    tr_catalog_transaction transaction = {arena,
                                          tr_namespace_copy(arena, session->current),
                                          {session->permanent},
                                          {session->temporary},
                                          session->failed_names,
                                          tr_arena_copy(arena, &external, sizeof external)};
    return tr_arena_copy(arena, &transaction, sizeof transaction);
}

tr_status tr_sql_commit(tr_sql_session *session, tr_catalog_transaction *transaction, tr_error *err) {
    TR_TRY(tr_transaction_commit(transaction, err));
    if (tr_namespace_equal(transaction->current, session->current)) return TR_OK;
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    session->current = tr_namespace_copy(arena, transaction->current);
    tr_arena_destroy(session->current_arena);
    session->current_arena = arena;
    return TR_OK;
}

/* Dropping any other table of an external catalog could delete rows that a job has committed. Flink keeps it too. */
static tr_status check_empty_warehouse_table(const tr_catalog_transaction *transaction, const tr_catalog_table *table,
                                             bool *is_empty, tr_error *err) {
    const tr_catalog_namespace *storage;
    TR_TRY(tr_transaction_find_storage(transaction, tr_make_table_entry(table).key, &storage, err));
    *is_empty = storage && storage == transaction->external->warehouse &&
                strcmp(tr_options_get_string(&table->connector_options, TR_ICEBERG_SIZE_OPTION, ""), "0") == 0;
    return TR_OK;
}

tr_status tr_sql_undo(tr_sql_session *session, tr_undo_record record, tr_error *err) {
    const tr_catalog_table *created = record.created, *current;
    if (!created) return TR_OK;
    TR_TRY(tr_catalog_lock(session->permanent, err));
    TR_DEFER(tr_catalog_unlock, session->permanent);
    TR_TRY(tr_catalog_refresh(session->permanent, err));
    TR_SCOPED_ARENA(arena);
    tr_catalog_transaction *transaction = tr_sql_begin_transaction(session, arena);
    TR_TRY(
        tr_transaction_get_table(transaction, created->namespace, created->name, created->is_temporary, &current, err));
    bool can_drop = !current || !current->stored_id;
    if (!can_drop) TR_TRY(check_empty_warehouse_table(transaction, current, &can_drop, err));
    if (!can_drop) return TR_OK;
    /* A table's position identifies the statement that last changed it, unless the catalog has been reloaded since. */
    bool is_unchanged =
        current && current->pos.script == created->pos.script && current->pos.offset == created->pos.offset;
    if (!is_unchanged && record.statement_number != session->statement_count) return TR_OK;
    if (record.replaced)
        tr_transaction_put(transaction, tr_make_table_entry(record.replaced), created->is_temporary);
    else
        tr_transaction_remove(transaction, tr_make_table_entry(created).key, created->is_temporary);
    return tr_sql_commit(session, transaction, err);
}

tr_status tr_sql_list_completions(tr_sql_session *session, tr_arena *arena, tr_names *names, tr_error *err) {
    return tr_list_completion_names(tr_sql_begin_transaction(session, arena), names, err);
}
