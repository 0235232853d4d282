#include "connector/cdc/discovery.h"

#include "base/cleanup.h"
#include "connector/cdc/changes.h"
#include "connector/cdc/key.h"
#include "connector/cdc/layout.h"
#include "connector/cdc/snapshot.h"

tr_status tr_cdc_add_table(tr_cdc_session *session, tr_cdc_scan *scan, tr_cdc_table_name name, bool needs_snapshot,
                           tr_cdc_table **added, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_table *table = *added = tr_cdc_scan_add_table(scan, name.schema, name.name);
    table->oid = name.oid;
    table->is_new = true;
    tr_cdc_columns columns;
    TR_TRY(session->dialect->describe_table(session, table, arena, &columns, err));
    table->needs_snapshot = needs_snapshot && columns.count;
    if (table->needs_snapshot) tr_cdc_snapshot_on_new_table(session);
    return tr_cdc_table_set_columns(table, columns, err);
}

static tr_status add_new_tables(tr_cdc_session *session, tr_cdc_scan *scan, tr_cdc_table_names names,
                                bool needs_snapshot, tr_error *err) {
    for (int i = 0; i < names.count; i++)
        if (!tr_cdc_scan_find_table(scan, names.items[i].schema, names.items[i].name))
            TR_TRY(tr_cdc_add_table(session, scan, names.items[i], needs_snapshot, &(tr_cdc_table *){}, err));
    return TR_OK;
}

static tr_status remove_missing_tables(tr_cdc_session *session, tr_cdc_scan *scan, tr_cdc_table_names names,
                                       tr_error *err) {
    for (int i = scan->tables.count - 1; i >= 0; i--) {
        tr_cdc_table *table = scan->tables.items[i];
        bool exists = false;
        for (int j = 0; j < names.count && !exists; j++)
            exists = names.items[j].oid == table->oid && strcmp(names.items[j].name, table->name) == 0 &&
                     strcmp(names.items[j].schema, table->schema) == 0;
        if (!exists) TR_TRY(tr_cdc_on_table_removed(session, table, "was dropped or renamed", err));
    }
    return TR_OK;
}

/* The log has no changes of a new table from before its publication, so it needs a snapshot in every startup mode. */
tr_status tr_cdc_rediscover_tables(tr_cdc_session *session, tr_cdc_scan *scan, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_table_names names;
    TR_TRY(session->dialect->list_tables(session, scan, arena, &names, err));
    TR_TRY(remove_missing_tables(session, scan, names, err));
    return add_new_tables(session, scan, names, true, err);
}

/* The columns stay those of the checkpoint, since the log continues from there. */
static tr_status restore_layout(tr_cdc_session *session, tr_cdc_table *table, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_cdc_scan *scan = table->scan;
    tr_cdc_columns current_columns;
    TR_TRY(session->dialect->describe_table(session, table, arena, &current_columns, err));
    if (table->needs_snapshot && !current_columns.count)
        return tr_cdc_on_table_removed(session, table, "was dropped or renamed", err);
    if (table == scan->cursor_table && strcmp(scan->cursor_key_names, tr_cdc_join_key_names(arena, table->key)) != 0)
        return tr_with_hint(err,
                            tr_cdc_fail(err, table, "no longer has the key (%s), by which its snapshot was being read",
                                        scan->cursor_key_names),
                            TR_CDC_RESTART_HINT);
    for (int i = 0; i < scan->added_columns.count; i++)
        if (tr_cdc_find_column(current_columns, scan->added_columns.items[i]) < 0)
            tr_notice(scan->context->notices, "table '%s': column '%s' is NULL until '%s.%s' has a column of that name",
                      scan->table->name, scan->added_columns.items[i], table->schema, table->name);
    return tr_cdc_table_set_columns(table, table->columns, err);
}

static tr_status restore_tables(tr_cdc_session *session, tr_cdc_scan *scan, tr_error *err) {
    for (int i = scan->tables.count - 1; i >= 0; i--) {
        tr_cdc_table *table = scan->tables.items[i];
        bool matches;
        TR_TRY(tr_cdc_scan_match_table(scan, table->schema, table->name, &matches, err));
        TR_TRY(matches ? restore_layout(session, table, err)
                       : tr_cdc_on_table_removed(session, table, "no longer matches the options", err));
    }
    if (!session->log_client) return TR_OK;
    if (session->dialect->discovery_interval_ms) return tr_cdc_rediscover_tables(session, scan, err);
    if (scan->config.startup_mode != TR_CDC_START_INITIAL) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_cdc_table_names names;
    TR_TRY(session->dialect->list_tables(session, scan, arena, &names, err));
    return add_new_tables(session, scan, names, true, err);
}

tr_status tr_cdc_load_tables(tr_cdc_session *session, tr_cdc_scan *scan, tr_error *err) {
    if (scan->is_restored) return restore_tables(session, scan, err);
    TR_SCOPED_ARENA(arena);
    tr_cdc_table_names names;
    TR_TRY(session->dialect->list_tables(session, scan, arena, &names, err));
    if (!names.count)
        return tr_with_hint(
            err,
            tr_fail_at(err, TR_BAD_SQL, scan->table->pos, "table '%s': no table of the server matches '%s' and '%s'",
                       scan->table->name, scan->config.schema, scan->config.table),
            "check these regular expressions, and that user '%s' has the SELECT privilege", scan->config.username);
    TR_TRY(add_new_tables(session, scan, names, scan->config.startup_mode <= TR_CDC_START_SNAPSHOT_ONLY, err));
    return tr_cdc_check_declared_columns(scan, err);
}
