/* slot.c: the replication slot, and positions in the write-ahead log. An LSN is exchanged as a decimal number. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "connector/cdc/postgres/postgres.h"

static constexpr int64_t RELEASE_POLL_MS = 20;
static constexpr int MAX_RELEASE_POLL_COUNT = 250;

typedef struct {
    bool exists, is_usable, is_lost, is_active;
    uint64_t confirmed_offset;
} slot_status;

static tr_status read_slot(tr_cdc_session *session, slot_status *slot, tr_error *err) {
    static const char sql[] =
        "SELECT plugin = 'pgoutput' AND database = current_database(), wal_status = 'lost', active,"
        " confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = ?";
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_rows rows;
    TR_TRY(tr_cdc_query(session, arena, sql, TR_CDC_PARAMETERS(session->position.log_name), 4, &rows, err));
    tr_cdc_text_row row = rows.count ? rows.items[0] : nullptr;
    *slot = row ? (slot_status){true, *row[0] == '1', *row[1] == '1', *row[2] == '1', strtoull(row[3], nullptr, 10)}
                : (slot_status){};
    return TR_OK;
}

/* The server releases the slot of a killed job when it notices the closed connection. */
static tr_status read_released_slot(tr_cdc_session *session, slot_status *slot, tr_error *err) {
    for (int i = 0; i < MAX_RELEASE_POLL_COUNT; i++) {
        TR_TRY(read_slot(session, slot, err));
        if (!slot->is_active) return TR_OK;
        tr_jdbc_sleep(session->control, RELEASE_POLL_MS);
    }
    return tr_with_hint(err,
                        tr_cdc_fail_session(err, TR_IO, session,
                                            "replication slot '%s' is in use by another connection",
                                            session->position.log_name),
                        "give each job its own 'slot.name'");
}

static tr_status query_offset(tr_cdc_session *session, const char *sql, uint64_t *offset, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_row row;
    TR_TRY(tr_cdc_query_row(session, arena, sql, TR_CDC_NO_PARAMETERS, 1, &row, err));
    *offset = strtoull(row[0], nullptr, 10);
    return TR_OK;
}

/* The stream ends at the flushed log. Committing a logical message flushes the rest, such as asynchronous commits. */
tr_status tr_postgres_get_log_end(tr_cdc_session *session, uint64_t *offset, tr_error *err) {
    return query_offset(
        session,
        "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
        " WHEN pg_current_wal_flush_lsn() >= pg_current_wal_insert_lsn() THEN pg_current_wal_flush_lsn()"
        " ELSE pg_logical_emit_message(true, 'tailrace', ''::text) END - '0/0'",
        offset, err);
}

static tr_status get_flushed_offset(tr_cdc_session *session, uint64_t *offset, tr_error *err) {
    return query_offset(session,
                        "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()"
                        " ELSE pg_current_wal_flush_lsn() END - '0/0'",
                        offset, err);
}

tr_status tr_postgres_measure_backlog(tr_cdc_session *session, int64_t *backlog_bytes, tr_error *err) {
    uint64_t end;
    TR_TRY(get_flushed_offset(session, &end, err));
    *backlog_bytes = TR_MAX((int64_t)(end - session->position.offset), 0);
    return TR_OK;
}

tr_status tr_postgres_check_slot(tr_cdc_session *session, tr_error *err) {
    slot_status slot;
    uint64_t end;
    TR_TRY(read_slot(session, &slot, err));
    TR_TRY(get_flushed_offset(session, &end, err));
    const char *problem = !slot.exists || !slot.is_usable ? "no longer exists"
                          : slot.is_lost ? "has been invalidated, as when its log exceeds max_slot_wal_keep_size"
                          : slot.confirmed_offset > session->position.offset
                              ? "is past the job's position: it was recreated, or read by a later run or another job"
                          : end < session->position.offset ? "is on a server whose log ends before the job's position"
                                                           : nullptr;
    if (!problem) return TR_OK;
    return tr_with_hint(err,
                        tr_cdc_fail_session(err, TR_BAD_DATA, session,
                                            "changes are missing, because replication slot '%s' %s",
                                            session->position.log_name, problem),
                        TR_CDC_RESTART_HINT);
}

static tr_status create_slot(tr_cdc_session *session, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_cdc_text_row row;
    tr_status status =
        tr_cdc_query_row(session, arena, "SELECT lsn - '0/0' FROM pg_create_logical_replication_slot(?, 'pgoutput')",
                         TR_CDC_PARAMETERS(session->position.log_name), 1, &row, err);
    if (status == TR_OK) {
        session->position.offset = strtoull(row[0], nullptr, 10);
        ((tr_postgres_state *)session->dialect_state)->has_created_slot = true;
    } else if (!*err->hint && status == TR_IO) {
        tr_error_set_hint(err, "a new slot waits for the transactions that are open; end the long ones");
    } else if (!*err->hint) {
        tr_error_set_hint(err, "run: ALTER ROLE %s REPLICATION",
                          tr_cdc_quote_name(arena, '"', session->first_scan->config.username));
    }
    return status;
}

static tr_status start_new_job(tr_cdc_session *session, tr_error *err) {
    const tr_cdc_config *config = &session->first_scan->config;
    session->position.log_name = config->slot;
    slot_status slot;
    TR_TRY(read_released_slot(session, &slot, err));
    if (slot.exists && (!slot.is_usable || slot.is_lost))
        return tr_with_hint(err,
                            tr_cdc_fail_session(err, TR_BAD_SQL, session, "replication slot '%s' %s", config->slot,
                                                slot.is_lost
                                                    ? "has been invalidated"
                                                    : "is for another database, or another plugin than pgoutput"),
                            "set another 'slot.name', or run: SELECT pg_drop_replication_slot('%s')", config->slot);
    bool continues_slot = slot.exists && config->startup_mode == TR_CDC_START_EARLIEST;
    TR_TRY(tr_postgres_prepare_publication(session, continues_slot, err));
    if (!slot.exists) return create_slot(session, err);
    session->position.offset = slot.confirmed_offset;
    return continues_slot ? TR_OK : tr_postgres_get_log_end(session, &session->position.offset, err);
}

/* Flink CDC needs a slot for each table, and one that nothing reads makes the server keep its log for ever. */
static tr_status report_unused_slots(tr_cdc_session *session, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    for (int i = 0; i < session->scans.count; i++) {
        const tr_cdc_scan *scan = session->scans.items[i];
        tr_cdc_text_rows rows = {};
        if (strcmp(scan->config.slot, session->position.log_name) != 0)
            TR_TRY(tr_cdc_query(session, arena, "SELECT 1 FROM pg_replication_slots WHERE slot_name = ? AND NOT active",
                                TR_CDC_PARAMETERS(scan->config.slot), 1, &rows, err));
        if (rows.count)
            tr_notice(scan->context->notices,
                      "table '%s' is read through slot '%s'; its own slot retains the server's log until you run: "
                      "SELECT pg_drop_replication_slot('%s')",
                      scan->table->name, session->position.log_name, scan->config.slot);
    }
    return TR_OK;
}

tr_status tr_postgres_prepare_log(tr_cdc_session *session, tr_error *err) {
    tr_postgres_state *state = session->dialect_state;
    if (state->discovery_count++) return tr_postgres_prepare_publication(session, false, err);
    if (session->position.log_name) {
        TR_TRY(tr_postgres_check_slot(session, err));
        TR_TRY(read_released_slot(session, &(slot_status){}, err));
        TR_TRY(tr_postgres_prepare_publication(session, false, err));
    } else {
        TR_TRY(start_new_job(session, err));
    }
    return report_unused_slots(session, err);
}

tr_status tr_postgres_drop_slot(tr_cdc_session *session, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    TR_TRY(read_released_slot(session, &(slot_status){}, err));
    return tr_cdc_query(session, arena, "SELECT pg_drop_replication_slot(?)",
                        TR_CDC_PARAMETERS(session->position.log_name), 0, &(tr_cdc_text_rows){}, err);
}

tr_status tr_postgres_release_slot(tr_cdc_session *session, tr_error *err) {
    slot_status slot;
    session->position.log_name = session->first_scan->config.slot;
    TR_TRY(read_slot(session, &slot, err));
    if (slot.exists) TR_TRY(tr_postgres_drop_slot(session, err));
    /* The name of a slot needs no quotes. */
    return tr_cdc_run_command(session,
                              tr_arena_printf(session->arena,
                                              "DROP PUBLICATION IF EXISTS " TR_POSTGRES_PUBLICATION_FORMAT,
                                              session->position.log_name),
                              err);
}
