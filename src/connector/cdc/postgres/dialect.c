/* dialect.c: the dialect of postgres-cdc: its options, the server's settings and the visibility of transactions. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "connector/cdc/postgres/postgres.h"

static constexpr int64_t DISCOVERY_INTERVAL_MS = 5000;
static constexpr size_t MAX_NAME_LENGTH = 63;

static tr_status configure(tr_cdc_scan *scan, tr_error *err) {
    const char *slot = scan->config.slot;
    if (!*slot || strlen(slot) > MAX_NAME_LENGTH || slot[strspn(slot, "abcdefghijklmnopqrstuvwxyz0123456789_")]) {
        const tr_option *option = tr_options_find(&scan->table->options, "debezium.slot.name");
        return tr_reject_option(option ? option : tr_options_find(&scan->table->options, "slot.name"),
                                "up to 63 lower-case letters, digits and underscores", err);
    }
    /* Row security would hide rows from the snapshot that the log has; with this setting, it fails instead. */
    tr_options *parameters = &scan->connection.address.parameters;
    const char *settings =
        tr_arena_printf(scan->arena, "-c row_security=off -c lock_timeout=60s -c synchronous_commit=local %s",
                        tr_options_get_string(parameters, "options", ""));
    tr_options_set(parameters, scan->arena, (tr_option){"options", settings});
    if (!scan->has_server_zone) tr_cdc_scan_set_server_zone(scan, tr_zone_get_utc());
    return TR_OK;
}

static tr_status open_dialect(tr_cdc_session *session, tr_error *err) {
    static constexpr long MIN_VERSION = 130000;
    static const char sql[] = "SELECT current_setting('server_version_num'), current_setting('wal_level'),"
                              " current_setting('max_wal_senders'), current_setting('max_replication_slots')";
    TR_SCOPED_ARENA(arena);
    tr_postgres_state *state = TR_NEW(session->arena, tr_postgres_state);
    state->scratch = tr_arena_create_child(session->arena);
    session->dialect_state = state;
    tr_cdc_text_row row;
    TR_TRY(tr_cdc_query_row(session, arena, sql, TR_CDC_NO_PARAMETERS, 4, &row, err));
    if (strtol(row[0], nullptr, 10) < MIN_VERSION)
        return tr_cdc_fail_session(err, TR_UNSUPPORTED, session, "postgres-cdc needs PostgreSQL 13 or later");
    const struct {
        const char *name, *value, *expected;
        bool is_valid;
    } settings[] = {{"wal_level", row[1], "logical", strcmp(row[1], "logical") == 0},
                    {"max_wal_senders", row[2], "10", strcmp(row[2], "0") != 0},
                    {"max_replication_slots", row[3], "10", strcmp(row[3], "0") != 0}};
    for (size_t i = 0; i < TR_COUNT(settings) && session->log_client; i++)
        if (!settings[i].is_valid)
            return tr_with_hint(
                err,
                tr_cdc_fail_session(err, TR_BAD_SQL, session, "the server's %s is %s, which prevents change capture",
                                    settings[i].name, settings[i].value),
                "run ALTER SYSTEM SET %s = %s, and restart the server", settings[i].name, settings[i].expected);
    return TR_OK;
}

/* A job without checkpoints cannot resume, so the slot that it has created would only retain the server's log. */
static tr_status close_dialect(tr_cdc_session *session, tr_error *err) {
    tr_postgres_state *state = session->dialect_state;
    state->reported_at_ms = 0;
    tr_postgres_report_progress(session);
    if (!state->has_created_slot || session->source_context->saves_positions ||
        session->first_scan->config.startup_mode == TR_CDC_START_EARLIEST)
        return TR_OK;
    tr_jdbc_disconnect(session->log_client);
    tr_jdbc_client *client = tr_jdbc_client_create(&session->first_scan->connection);
    tr_jdbc_client_destroy(session->control);
    session->control = client;
    return tr_postgres_drop_slot(session, err);
}

static tr_status get_visibility(tr_cdc_session *session, tr_arena *arena, tr_cdc_visibility *visibility,
                                tr_error *err) {
    tr_cdc_text_row row;
    TR_TRY(tr_cdc_query_row(session, arena, "SELECT pg_current_snapshot()", TR_CDC_NO_PARAMETERS, 1, &row, err));
    char *rest; /* The text is OLDEST:NEXT:RUNNING,RUNNING. */
    strtoull(row[0], &rest, 10);
    *visibility =
        (tr_cdc_visibility){.has_ids = true, .next_id = (uint32_t)strtoull(rest + (*rest != '\0'), &rest, 10)};
    while (*rest && rest[1]) TR_PUSH(arena, visibility->running_ids, (uint32_t)strtoull(rest + 1, &rest, 10));
    return TR_OK;
}

/* A commit is visible microseconds after it is flushed, unless it waits for a synchronous standby. */
static tr_status has_unfinished_commits(tr_cdc_session *session, bool *has_any, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_rows rows;
    TR_TRY(tr_cdc_query(session, arena, "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep' LIMIT 1",
                        TR_CDC_NO_PARAMETERS, 1, &rows, err));
    *has_any = rows.count > 0;
    return TR_OK;
}

const tr_cdc_dialect tr_postgres_dialect = {
    "postgres-cdc",
    "jdbc:postgresql://localhost/",
    tr_postgres_cdc_options,
    .indexes_row_comparisons = true,
    .discovery_interval_ms = DISCOVERY_INTERVAL_MS,
    .configure = configure,
    .classify_column = tr_postgres_classify_column,
    .open = open_dialect,
    .list_tables = tr_postgres_list_tables,
    .describe_table = tr_postgres_describe_table,
    .prepare_log = tr_postgres_prepare_log,
    .receive = tr_postgres_receive,
    .apply_message = tr_postgres_apply_message,
    .report_progress = tr_postgres_report_progress,
    .close = close_dialect,
    .release = tr_postgres_release_slot,
    .measure_backlog = tr_postgres_measure_backlog,
    .get_log_end = tr_postgres_get_log_end,
    .get_visibility = get_visibility,
    .has_unfinished_commits = has_unfinished_commits,
};
