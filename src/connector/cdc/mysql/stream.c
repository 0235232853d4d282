/* stream.c: receives the binary log, and finds its transactions. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "connector/cdc/changes.h"
#include "connector/cdc/mysql/mysql.h"
#include "connector/cdc/wire.h"

static constexpr int MAX_TABLE_MAP_COUNT = 1024;

tr_status tr_mysql_fail_event(const tr_cdc_session *session, const char *problem, const char *remedy, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_status status = tr_cdc_fail_session(err, TR_BAD_DATA, session, "after offset %" PRIu32 ", binary log '%s' %s",
                                           (uint32_t)session->position.offset,
                                           tr_mysql_format_file_name(arena, &session->position), problem);
    return remedy ? tr_with_hint(err, status, "%s", remedy) : status;
}

/* ---- Receiving ---- */

static tr_status start_stream(tr_cdc_session *session, tr_error *err) {
    /* A heartbeat each half second; checksums and MariaDB's GTID events as the log has them. */
    static const char setup[] = "SET @master_heartbeat_period = 500000000, @source_heartbeat_period = 500000000,"
                                " @master_binlog_checksum = @@global.binlog_checksum,"
                                " @source_binlog_checksum = @@global.binlog_checksum, @mariadb_slave_capability = 4";
    tr_mysql_state *state = session->dialect_state;
    TR_SCOPED_ARENA(arena);
    TR_TRY(tr_mysql_check_position(session, err));
    TR_TRY(tr_jdbc_run_command(session->log_client, setup, err));
    tr_jdbc_log_request request = {.file = tr_mysql_format_file_name(arena, &session->position),
                                   .offset = (uint32_t)session->position.offset,
                                   .server_id = state->replica_id};
    TR_TRY(tr_jdbc_start_log(session->log_client, &request, err));
    state->connection_number = tr_jdbc_get_connection_number(session->log_client);
    state->has_begun = state->has_checksums = state->is_past_4_gib = false;
    tr_cdc_on_stream_started(session);
    return TR_OK;
}

tr_status tr_mysql_receive(void *argument, tr_error *err) {
    tr_cdc_receive_call *call = argument;
    tr_cdc_session *session = call->session;
    const tr_mysql_state *state = session->dialect_state;
    if (state->connection_number != tr_jdbc_get_connection_number(session->log_client))
        TR_TRY(start_stream(session, err));
    tr_status status = tr_jdbc_read_log(session->log_client, call->timeout_ms, &call->message, err);
    if (status != TR_BAD_DATA) return status;
    return tr_with_hint(err, status,
                        "the user needs the REPLICATION SLAVE privilege, and each job its own 'server-id'; if the log "
                        "is gone or damaged, " TR_CDC_RESTART_HINT);
}

/* ---- Transactions ---- */

/* A GTID set can have gaps and several servers, so it may exclude a transaction after one that it does not. */
static void update_seeking(tr_cdc_session *session, const tr_binlog_event *event) {
    const tr_cdc_config *config = &session->first_scan->config;
    tr_mysql_state *state = session->dialect_state;
    tr_cdc_log_position *position = &session->position;
    if (config->startup_mode == TR_CDC_START_TIMESTAMP) {
        state->is_skipping = position->is_seeking = event->timestamp_s < config->start_timestamp_ms / 1000;
        return;
    }
    position->is_seeking = position->offset < state->excluded_end_offset;
    if (event->type != TR_BINLOG_ANONYMOUS_GTID || !position->is_seeking)
        state->is_skipping =
            event->type == TR_BINLOG_GTID && tr_mysql_contains_gtid(state->excluded_gtids, event->body);
}

static void begin_transaction(tr_cdc_session *session, const tr_binlog_event *event, bool has_begun) {
    tr_mysql_state *state = session->dialect_state;
    if (session->position.is_seeking) update_seeking(session, event);
    if (state->maps.count > MAX_TABLE_MAP_COUNT) tr_mysql_forget_table_maps(state);
    tr_cdc_on_begin(session, 0, 0);
    state->has_begun = has_begun;
    state->is_xa = state->has_captured_rows = false;
}

static void end_transaction(tr_cdc_session *session, const tr_binlog_event *event) {
    tr_mysql_state *state = session->dialect_state;
    state->has_begun = false;
    if (!state->is_past_4_gib) tr_cdc_on_commit(session, tr_mysql_make_offset(state->file_number, event->end_offset));
}

static void begin_mariadb_transaction(tr_cdc_session *session, const tr_binlog_event *event) {
    static constexpr uint8_t IS_STANDALONE = 1;
    static constexpr uint8_t IS_PREPARED_XA = 64;
    tr_wire_reader in = {event->body};
    tr_wire_read_bytes(&in, 12); /* The sequence number and the domain. */
    uint8_t flags = tr_wire_read_byte(&in);
    begin_transaction(session, event, !(flags & IS_STANDALONE));
    ((tr_mysql_state *)session->dialect_state)->is_xa = flags & IS_PREPARED_XA;
}

static tr_status apply_query(tr_cdc_session *session, const tr_binlog_event *event, tr_error *err) {
    tr_mysql_state *state = session->dialect_state;
    tr_bytes database, sql;
    if (!tr_binlog_read_query(event, &database, &sql))
        return tr_mysql_fail_event(session, "has a malformed query", nullptr, err);
    tr_mysql_statement statement =
        tr_mysql_parse_statement(sql, tr_arena_copy_string(state->scratch, database), state->scratch);
    if (!session->is_in_transaction) begin_transaction(session, event, false); /* A server without GTID events. */
    switch (statement.kind) {
    case TR_MYSQL_XA_START: state->is_xa = true; [[fallthrough]];
    case TR_MYSQL_BEGIN: state->has_begun = true; break;
    case TR_MYSQL_ROLLBACK:
    case TR_MYSQL_ROLLBACK_TO_SAVEPOINT:
        if (state->has_captured_rows)
            return tr_mysql_fail_event(
                session, "has rows of a captured table that may have been rolled back",
                "do not mix InnoDB tables with nontransactional ones in a transaction, and " TR_CDC_RESTART_HINT, err);
        state->has_begun &= statement.kind != TR_MYSQL_ROLLBACK;
        break;
    case TR_MYSQL_COMMIT: state->has_begun = false; break;
    case TR_MYSQL_OTHER: break;
    default:
        if (tr_cdc_claim_event(session)) TR_TRY(tr_mysql_apply_statement(session, &statement, err));
    }
    if (!state->has_begun) end_transaction(session, event);
    return TR_OK;
}

/* ---- Files ---- */

static void apply_rotation(tr_cdc_session *session, const tr_binlog_event *event) {
    tr_mysql_state *state = session->dialect_state;
    tr_wire_reader in = {event->body};
    uint32_t offset = (uint32_t)tr_wire_read_little_endian(&in, 8);
    state->file_number = tr_mysql_get_file_number(tr_arena_copy_string(state->scratch, in.rest));
    state->last_end_offset = 0;
    if (state->file_number == session->position.offset >> TR_MYSQL_OFFSET_BITS) return;
    state->is_past_4_gib = false;
    session->position.file_created_s = 0;
    tr_cdc_on_commit(session, tr_mysql_make_offset(state->file_number, offset));
}

static tr_status check_file(tr_cdc_session *session, const tr_binlog_event *event, tr_error *err) {
    const tr_cdc_config *config = &session->first_scan->config;
    const tr_mysql_state *state = session->dialect_state;
    tr_cdc_log_position *position = &session->position;
    if (position->file_created_s && position->file_created_s != event->timestamp_s)
        return tr_mysql_fail_event(session, "is not the file of that name that the job has read: the logs were reset",
                                   TR_CDC_RESTART_HINT, err);
    bool is_oldest_file =
        position->is_seeking && !state->has_read_file && (uint32_t)position->offset == TR_MYSQL_FIRST_EVENT_OFFSET;
    if (is_oldest_file && state->file_number > 1 && config->startup_mode == TR_CDC_START_TIMESTAMP &&
        config->start_timestamp_ms && config->start_timestamp_ms / 1000 < event->timestamp_s)
        return tr_mysql_fail_event(
            session, "is the oldest that has not been purged, and begins after 'scan.startup.timestamp-millis'",
            "use the startup mode 'initial', or 'earliest-offset'", err);
    position->file_created_s = event->timestamp_s;
    return TR_OK;
}

static tr_status apply_other_event(tr_cdc_session *session, const tr_binlog_event *event, tr_error *err) {
    const tr_mysql_state *state = session->dialect_state;
    if (event->type == TR_BINLOG_COMPRESSED_TRANSACTION ||
        (event->type >= TR_BINLOG_MARIADB_FIRST_COMPRESSED && event->type <= TR_BINLOG_MARIADB_LAST_COMPRESSED))
        return tr_mysql_fail_event(
            session, "has a compressed event, which is not supported",
            "turn off binlog_transaction_compression or log_bin_compress, and " TR_CDC_RESTART_HINT, err);
    if (event->type == TR_BINLOG_INCIDENT)
        return tr_mysql_fail_event(session, "reports that the server has lost events", TR_CDC_RESTART_HINT, err);
    if (tr_binlog_has_rows(event->type))
        return !state->is_skipping && tr_cdc_claim_event(session) ? tr_mysql_apply_rows(session, event, err) : TR_OK;
    if (event->end_offset) tr_cdc_on_progress(session, tr_mysql_make_offset(state->file_number, event->end_offset));
    return TR_OK;
}

tr_status tr_mysql_apply_message(tr_cdc_session *session, tr_bytes bytes, tr_error *err) {
    tr_mysql_state *state = session->dialect_state;
    tr_binlog_event event;
    tr_arena_reset(state->scratch);
    if (!tr_binlog_read_event(bytes, &state->has_checksums, &event))
        return tr_mysql_fail_event(session, "has an event that is truncated or has a wrong checksum", nullptr, err);
    if (event.end_offset && event.type != TR_BINLOG_ROTATE) {
        state->is_past_4_gib |= session->is_in_transaction && event.end_offset < state->last_end_offset;
        state->last_end_offset = event.end_offset;
    }
    switch (event.type) {
    case TR_BINLOG_ROTATE: apply_rotation(session, &event); break;
    case TR_BINLOG_FORMAT_DESCRIPTION:
        TR_TRY(check_file(session, &event, err));
        state->has_read_file = true;
        return apply_other_event(session, &event, err);
    case TR_BINLOG_GTID:
    case TR_BINLOG_ANONYMOUS_GTID:
    case TR_BINLOG_TAGGED_GTID: begin_transaction(session, &event, false); break;
    case TR_BINLOG_MARIADB_GTID: begin_mariadb_transaction(session, &event); break;
    case TR_BINLOG_XID:
    case TR_BINLOG_XA_PREPARE: end_transaction(session, &event); break;
    case TR_BINLOG_QUERY:
    case TR_BINLOG_LOAD_QUERY: return apply_query(session, &event, err);
    case TR_BINLOG_TABLE_MAP:
        if (!session->is_in_transaction) begin_transaction(session, &event, true);
        return state->is_skipping ? TR_OK : tr_mysql_apply_table_map(session, &event, err);
    default: return apply_other_event(session, &event, err);
    }
    return TR_OK;
}
