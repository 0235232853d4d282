/* stream.c: receives the replication stream, applies its messages, and tells the server how far it is needed. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "connector/cdc/changes.h"
#include "connector/cdc/layout.h"
#include "connector/cdc/postgres/pgoutput.h"
#include "connector/cdc/postgres/postgres.h"
#include "connector/cdc/wire.h"

static constexpr int64_t MIN_REPORT_INTERVAL_MS = 50;
static constexpr int64_t MAX_REPORT_INTERVAL_MS = 1000;
static constexpr int AWAITED_OFFSET_POLL_MS = 5;

typedef struct {
    tr_cdc_table *table;
    bool accepts_partial_rows; /* The replica identity has the declared key, by which the next operator finds rows. */
} relation_target;

typedef struct tr_postgres_relation {
    uint32_t oid;
    tr_arena *arena;
    tr_pgoutput_columns columns;
    TR_LIST(relation_target) targets;
    uint64_t discovery_count; /* When `targets` was made; 0 if it has not been. */
} relation;

/* ---- Receiving ---- */

static bool is_streaming(const tr_cdc_session *session) {
    const tr_postgres_state *state = session->dialect_state;
    return tr_jdbc_get_connection(session->log_client) &&
           state->connection_number == tr_jdbc_get_connection_number(session->log_client);
}

/* A failure is left for the next read to find. */
static void send_status(tr_cdc_session *session, uint64_t flushed_offset, bool requests_reply) {
    TR_SCOPED_BUFFER(status);
    tr_buffer_add_char(&status, 'r');
    tr_wire_write_big_endian(&status, session->position.offset);
    tr_wire_write_big_endian(&status, flushed_offset);
    tr_wire_write_big_endian(&status, flushed_offset); /* Applied. */
    tr_wire_write_big_endian(&status, 0);              /* No clock. */
    tr_buffer_add_char(&status, requests_reply);
    (void)tr_jdbc_write_log_reply(session->log_client, tr_buffer_get_bytes(&status), &(tr_error){});
}

void tr_postgres_report_progress(tr_cdc_session *session) {
    tr_postgres_state *state = session->dialect_state;
    int64_t now_ms = tr_get_monotonic_ms(), age_ms = now_ms - state->reported_at_ms;
    if (age_ms < MIN_REPORT_INTERVAL_MS || !is_streaming(session)) return;
    uint64_t offset = tr_cdc_get_releasable_offset(session);
    if (offset == state->reported_offset && age_ms < MAX_REPORT_INTERVAL_MS) return;
    send_status(session, offset, false);
    state->reported_offset = offset;
    state->reported_at_ms = now_ms;
}

static tr_status start_stream(tr_cdc_session *session, tr_error *err) {
    tr_postgres_state *state = session->dialect_state;
    const tr_cdc_log_position *position = &session->position;
    TR_SCOPED_ARENA(arena);
    TR_TRY(tr_postgres_check_slot(session, err));
    tr_jdbc_log_request request = {tr_arena_printf(
        arena, "START_REPLICATION SLOT %s LOGICAL %" PRIX64 "/%" PRIX32 " (proto_version '1', publication_names %s)",
        tr_cdc_quote_name(arena, '"', position->log_name), position->offset >> 32, (uint32_t)position->offset,
        tr_cdc_quote_name(arena, '\'', tr_cdc_quote_name(arena, '"', position->publication)))};
    TR_TRY(tr_jdbc_start_log(session->log_client, &request, err));
    state->connection_number = tr_jdbc_get_connection_number(session->log_client);
    tr_cdc_on_stream_started(session);
    return TR_OK;
}

tr_status tr_postgres_receive(void *argument, tr_error *err) {
    tr_cdc_receive_call *call = argument;
    tr_cdc_session *session = call->session;
    if (!is_streaming(session)) TR_TRY(start_stream(session, err));
    tr_postgres_report_progress(session);
    bool is_awaiting = session->position.offset < session->awaited_offset && !session->is_in_transaction;
    int timeout_ms = is_awaiting ? TR_MIN(call->timeout_ms, AWAITED_OFFSET_POLL_MS) : call->timeout_ms;
    TR_TRY(tr_jdbc_read_log(session->log_client, timeout_ms, &call->message, err));
    if (is_awaiting && timeout_ms && !call->message.length) send_status(session, 0, true);
    return TR_OK;
}

/* ---- Relations ---- */

static relation *find_relation(const tr_postgres_state *state, uint32_t oid) {
    for (int i = 0; i < state->relations.count; i++)
        if (state->relations.items[i]->oid == oid) return state->relations.items[i];
    return nullptr;
}

static void store_relation(tr_cdc_session *session, const tr_pgoutput_message *message) {
    tr_postgres_state *state = session->dialect_state;
    relation *stored = find_relation(state, message->relation_oid);
    if (!stored) {
        stored = TR_NEW(session->arena, relation);
        stored->arena = tr_arena_create_child(session->arena);
        TR_PUSH(session->arena, state->relations, stored);
    }
    tr_arena_reset(stored->arena);
    *stored = (relation){message->relation_oid, stored->arena};
    for (int i = 0; i < message->columns.count; i++) {
        tr_pgoutput_column column = message->columns.items[i];
        column.name = tr_arena_printf(stored->arena, "%s", column.name);
        TR_PUSH(stored->arena, stored->columns, column);
    }
}

static tr_status add_target(tr_cdc_session *session, relation *source, tr_cdc_table *table, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_cdc_scan *scan = table->scan;
    tr_cdc_columns columns = {};
    for (int i = 0; i < source->columns.count; i++) {
        const tr_pgoutput_column *sent = &source->columns.items[i];
        tr_cdc_column column = {sent->name,
                                tr_arena_printf(arena, "%" PRIu32 ":%" PRId32, sent->type_oid, sent->type_modifier),
                                tr_arena_printf(arena, "%" PRIu32, sent->type_oid)};
        int known = tr_cdc_find_column(table->columns, column.name); /* Only the catalog has the base of a domain. */
        if (known >= 0 && strcmp(table->columns.items[known].type, column.type) == 0)
            column.detail = table->columns.items[known].detail;
        TR_PUSH(arena, columns, column);
    }
    TR_TRY(tr_cdc_on_columns(session, table, columns, err));
    TR_TRY(tr_cdc_check_declared_columns(scan, err));
    const tr_cdc_layout *layout = table->layout;
    relation_target target = {table, scan->spec->merge_key.count > 0};
    for (int cell = 0; cell < layout->cell_count; cell++) {
        bool is_key = cell >= layout->read_count || tr_cdc_is_declared_key(scan, cell);
        if (is_key && layout->column_indexes[cell] >= 0)
            target.accepts_partial_rows &= source->columns.items[layout->column_indexes[cell]].is_in_identity;
    }
    TR_PUSH(source->arena, source->targets, target);
    return TR_OK;
}

static tr_status find_targets(tr_cdc_session *session, uint32_t oid, const relation **found, tr_error *err) {
    const tr_postgres_state *state = session->dialect_state;
    relation *source = find_relation(state, oid);
    *found = source;
    if (!source)
        return tr_cdc_fail_session(err, TR_BAD_DATA, session, "the log has not described relation %" PRIu32, oid);
    if (source->discovery_count == state->discovery_count) return TR_OK;
    source->discovery_count = state->discovery_count;
    source->targets.count = 0;
    for (int i = 0; i < session->scans.count; i++) {
        const tr_cdc_scan *scan = session->scans.items[i];
        for (int j = 0; j < scan->tables.count; j++)
            if (scan->tables.items[j]->oid == oid) TR_TRY(add_target(session, source, scan->tables.items[j], err));
    }
    return TR_OK;
}

/* ---- Changes ---- */

/* As the jdbc driver converts the cells of a query. */
static tr_jdbc_value convert_value(tr_arena *arena, tr_cdc_type_family family, const tr_pgoutput_value *value) {
    if (value->is_null || value->is_omitted) return (tr_jdbc_value){.is_null = true};
    if (family == TR_CDC_BOOLEAN)
        return (tr_jdbc_value){TR_JDBC_BOOLEAN, .integer = tr_bytes_equal(value->text, TR_BYTES("t"))};
    char *bytes = family == TR_CDC_BINARY ? tr_arena_alloc(arena, value->text.length / 2) : nullptr;
    size_t length;
    if (bytes && tr_jdbc_read_hex(value->text, bytes, &length))
        return (tr_jdbc_value){TR_JDBC_BYTES, .bytes = {bytes, length}};
    return (tr_jdbc_value){TR_JDBC_TEXT, .bytes = value->text};
}

static tr_jdbc_value *convert_tuple(tr_arena *arena, const tr_cdc_layout *layout, tr_pgoutput_tuple tuple) {
    if (!tuple.values) return nullptr;
    tr_jdbc_value *cells = TR_RAW_ARRAY(arena, tr_jdbc_value, layout->cell_count);
    for (int cell = 0; cell < layout->cell_count; cell++) {
        int index = layout->column_indexes[cell];
        cells[cell] = index < 0 ? (tr_jdbc_value){.is_null = true}
                                : convert_value(arena, layout->columns.items[index].family, &tuple.values[index]);
    }
    return cells;
}

/* The old row has the values that an update omits, unless it is partial. */
static void resolve_omitted_values(tr_arena *arena, const tr_pgoutput_message *message, tr_cdc_change *change) {
    const tr_cdc_layout *layout = change->table->layout;
    for (int cell = 0; cell < layout->cell_count; cell++) {
        int index = layout->column_indexes[cell];
        if (index < 0 || !message->after.values[index].is_omitted) continue;
        if (change->before && !change->before[cell].is_null) {
            change->after[cell] = change->before[cell];
            continue;
        }
        if (!change->is_omitted) change->is_omitted = TR_NEW_ARRAY(arena, bool, layout->cell_count);
        change->is_omitted[cell] = true;
    }
}

static tr_status fail_partial_row(tr_arena *arena, const tr_cdc_table *table, tr_error *err) {
    return tr_with_hint(
        err, tr_cdc_fail(err, table, "has an update or a delete whose old row is not in the log"),
        "run ALTER TABLE %s REPLICA IDENTITY FULL, or declare the PRIMARY KEY that the database has and "
        "no row_kind column; then " TR_CDC_RESTART_HINT,
        tr_postgres_quote_table(arena, table));
}

static tr_status fail_malformed(const tr_cdc_session *session, tr_error *err) {
    return tr_cdc_fail_session(err, TR_BAD_DATA, session,
                               "the log has a malformed message after LSN %" PRIX64 "/%" PRIX32,
                               session->position.offset >> 32, (uint32_t)session->position.offset);
}

static tr_status apply_change(tr_cdc_session *session, const tr_pgoutput_message *message, tr_arena *arena,
                              tr_error *err) {
    const relation *source;
    TR_TRY(find_targets(session, message->relation_oid, &source, err));
    if ((message->before.values && message->before.count != source->columns.count) ||
        (message->after.values && message->after.count != source->columns.count))
        return fail_malformed(session, err);
    for (int i = 0; i < source->targets.count; i++) {
        tr_cdc_table *table = source->targets.items[i].table;
        if (message->is_before_partial && !source->targets.items[i].accepts_partial_rows &&
            !table->scan->skips_change[message->is_update ? TR_UPDATE_AFTER : TR_DELETE])
            return fail_partial_row(arena, table, err);
        tr_cdc_change change = {table, convert_tuple(arena, table->layout, message->before),
                                convert_tuple(arena, table->layout, message->after), message->is_before_partial};
        if (change.after) resolve_omitted_values(arena, message, &change);
        if (message->is_update && !change.before) change.before = change.after;
        TR_TRY(tr_cdc_on_change(session, change, err));
    }
    return TR_OK;
}

static tr_status apply_truncation(tr_cdc_session *session, const tr_pgoutput_message *message, tr_error *err) {
    for (int i = 0; i < message->truncated_oids.count; i++) {
        const relation *source;
        TR_TRY(find_targets(session, message->truncated_oids.items[i], &source, err));
        for (int j = 0; j < source->targets.count; j++)
            TR_TRY(tr_cdc_on_truncation(session, source->targets.items[j].table, err));
    }
    return TR_OK;
}

tr_status tr_postgres_apply_message(tr_cdc_session *session, tr_bytes bytes, tr_error *err) {
    const tr_postgres_state *state = session->dialect_state;
    tr_pgoutput_message message;
    tr_arena_reset(state->scratch);
    if (!tr_pgoutput_decode(bytes, state->scratch, &message)) return fail_malformed(session, err);
    switch (message.kind) {
    case TR_PGOUTPUT_KEEPALIVE:
        tr_cdc_on_progress(session, message.lsn);
        /* A server that is shutting down waits until the flushed position, if a reply has one, reaches its end. */
        if (message.needs_reply) send_status(session, 0, false);
        break;
    case TR_PGOUTPUT_BEGIN: tr_cdc_on_begin(session, message.transaction_id, message.commit_time_ms); break;
    case TR_PGOUTPUT_COMMIT: tr_cdc_on_commit(session, message.lsn); break;
    case TR_PGOUTPUT_RELATION: store_relation(session, &message); break;
    case TR_PGOUTPUT_CHANGE:
        return tr_cdc_claim_event(session) ? apply_change(session, &message, state->scratch, err) : TR_OK;
    case TR_PGOUTPUT_TRUNCATE: return tr_cdc_claim_event(session) ? apply_truncation(session, &message, err) : TR_OK;
    case TR_PGOUTPUT_IGNORED: break;
    }
    return TR_OK;
}
