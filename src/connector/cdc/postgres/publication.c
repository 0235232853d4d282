/* publication.c: the publication, which selects the tables that pgoutput sends. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "connector/cdc/postgres/postgres.h"

static const char DEBEZIUM_PUBLICATION[] = "dbz_publication";
static constexpr int64_t LOCK_POLL_MS = 20;

typedef TR_LIST(tr_cdc_table *) table_list;

static table_list list_all_tables(const tr_cdc_session *session, tr_arena *arena) {
    table_list tables = {};
    for (int i = 0; i < session->scans.count; i++)
        for (int j = 0; j < session->scans.items[i]->tables.count; j++)
            TR_PUSH(arena, tables, session->scans.items[i]->tables.items[j]);
    return tables;
}

/* A table counts as published only with all its changes. */
static tr_status list_unpublished_tables(tr_cdc_session *session, const char *publication, tr_arena *arena,
                                         table_list *unpublished, tr_error *err) {
    static const char sql[] =
        "SELECT schemaname, tablename FROM pg_publication_tables t JOIN pg_publication USING (pubname)"
        " WHERE pubname = ? AND pubinsert AND pubupdate AND pubdelete"
        " AND to_jsonb(t) ->> 'rowfilter' IS NULL";
    tr_cdc_text_rows rows;
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_PARAMETERS(publication), 2, &rows, err));
    table_list tables = list_all_tables(session, arena);
    *unpublished = (table_list){};
    for (int i = 0; i < tables.count; i++) {
        bool is_published = false;
        for (int j = 0; j < rows.count && !is_published; j++)
            is_published = strcmp(rows.items[j][1], tables.items[i]->name) == 0 &&
                           strcmp(rows.items[j][0], tables.items[i]->schema) == 0;
        if (!is_published) TR_PUSH(arena, *unpublished, tables.items[i]);
    }
    return TR_OK;
}

/* The server rejects an UPDATE or a DELETE of a published table that has no replica identity. */
static tr_status check_replica_identity(tr_cdc_session *session, const tr_cdc_table *table, tr_arena *arena,
                                        tr_error *err) {
    static const char sql[] =
        "SELECT c.oid::regclass FROM pg_class c"
        " WHERE (c.oid = ?::oid OR c.oid IN (SELECT relid FROM pg_partition_tree(?::oid))) AND c.relkind = 'r'"
        " AND c.relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate"
        " AND CASE c.relreplident WHEN 'i' THEN i.indisreplident WHEN 'd' THEN i.indisprimary END)";
    const char *oid = tr_arena_printf(arena, "%" PRIu64, table->oid);
    tr_cdc_text_rows rows;
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_PARAMETERS(oid, oid), 1, &rows, err));
    if (!rows.count) return TR_OK;
    return tr_with_hint(
        err,
        tr_cdc_fail(err, table, "has no replica identity, so publishing it would make its updates and deletes fail"),
        "add a primary key, or run: ALTER TABLE %s REPLICA IDENTITY FULL", rows.items[0][0]);
}

static tr_status publish_tables(tr_cdc_session *session, table_list tables, bool reads_earlier_changes, tr_arena *arena,
                                tr_error *err) {
    const char *name = session->position.publication, *quoted = tr_cdc_quote_name(arena, '"', name);
    TR_SCOPED_BUFFER(relations);
    for (int i = 0; i < tables.count; i++) {
        if (!tables.items[i]->is_new || reads_earlier_changes)
            return tr_with_hint(err,
                                tr_cdc_fail(err, tables.items[i],
                                            "is not in publication '%s', so the slot lacks some of its changes", name),
                                TR_CDC_RESTART_HINT ", in the startup mode 'initial'");
        TR_TRY(check_replica_identity(session, tables.items[i], arena, err));
        tr_buffer_printf(&relations, "%s%s", i ? ", " : "", tables.items[i]->relation);
    }
    tr_cdc_text_rows existing;
    TR_TRY(tr_cdc_query(session, arena, "SELECT 1 FROM pg_publication WHERE pubname = ?", TR_CDC_PARAMETERS(name), 1,
                        &existing, err));
    const char *sql =
        existing.count
            ? tr_arena_printf(arena, "ALTER PUBLICATION %s ADD TABLE %s", quoted, tr_buffer_get_string(&relations))
            : tr_arena_printf(arena, "CREATE PUBLICATION %s FOR TABLE %s WITH (publish_via_partition_root)", quoted,
                              tr_buffer_get_string(&relations));
    tr_status status = session->first_scan->config.publication_mode == TR_CDC_PUBLICATION_DISABLED
                           ? tr_cdc_fail(err, tables.items[0], "is not in publication '%s'", name)
                           : tr_cdc_run_command(session, sql, err);
    if (status != TR_OK) return tr_with_hint(err, status, "as the owner of the tables, run: %s", sql);
    TR_TRY(list_unpublished_tables(session, name, arena, &tables, err));
    if (!tables.count) return TR_OK;
    return tr_with_hint(
        err, tr_cdc_fail(err, tables.items[0], "does not have all its changes in publication '%s'", name),
        "set 'debezium.publication.name' to a new name, and do not capture both a partition and its root");
}

/* A transaction that wrote the table before it was published commits changes that the log does not send. They must be
 * in the snapshot, or before the start position. */
static tr_status wait_for_earlier_writers(tr_cdc_session *session, const tr_cdc_table *table, tr_error *err) {
    static const char sql[] =
        "SELECT string_agg(virtualtransaction, ',') FROM pg_locks WHERE mode = 'RowExclusiveLock' AND granted"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        " AND (relation = ?::oid OR relation IN (SELECT relid FROM pg_partition_tree(?::oid)))"
        " AND (? = '' OR virtualtransaction = ANY (string_to_array(?, ',')))";
    static constexpr int NOTICE_POLL_COUNT = 250;
    TR_SCOPED_ARENA(arena);
    const char *oid = tr_arena_printf(arena, "%" PRIu64, table->oid), *writers = "";
    for (int poll_count = 0;; poll_count++) {
        TR_SCOPED_ARENA(poll_arena);
        tr_cdc_text_row row;
        TR_TRY(tr_cdc_query_row(session, poll_count ? poll_arena : arena, sql,
                                TR_CDC_PARAMETERS(oid, oid, writers, writers), 1, &row, err));
        if (!*row[0]) return TR_OK;
        if (!poll_count) writers = row[0];
        if (poll_count == NOTICE_POLL_COUNT)
            tr_notice(table->scan->context->notices, "table '%s': waiting for the open transactions that write '%s.%s'",
                      table->scan->table->name, table->schema, table->name);
        TR_TRY(tr_cdc_wait(session, LOCK_POLL_MS, err));
    }
}

static tr_status select_publication(tr_cdc_session *session, tr_arena *arena, tr_error *err) {
    const char **name = &session->position.publication;
    if (!*name) *name = session->first_scan->config.publication;
    if (*name) return TR_OK;
    table_list unpublished;
    TR_TRY(list_unpublished_tables(session, DEBEZIUM_PUBLICATION, arena, &unpublished, err));
    *name = unpublished.count
                ? tr_arena_printf(session->arena, TR_POSTGRES_PUBLICATION_FORMAT, session->position.log_name)
                : DEBEZIUM_PUBLICATION;
    return TR_OK;
}

tr_status tr_postgres_prepare_publication(tr_cdc_session *session, bool reads_earlier_changes, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    table_list unpublished, tables = list_all_tables(session, arena);
    TR_TRY(select_publication(session, arena, err));
    TR_TRY(list_unpublished_tables(session, session->position.publication, arena, &unpublished, err));
    if (unpublished.count) TR_TRY(publish_tables(session, unpublished, reads_earlier_changes, arena, err));
    for (int i = 0; i < tables.count; i++) {
        if (tables.items[i]->is_new) TR_TRY(wait_for_earlier_writers(session, tables.items[i], err));
        tables.items[i]->is_new = false;
    }
    return TR_OK;
}
