#include "service/postgres/rows.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/encoder.h"
#include "service/postgres/writer.h"

static constexpr int64_t POLL_INTERVAL_MS = 50;
static constexpr size_t MAX_ROW_BYTES = 1 << 30;

typedef struct {
    tr_pg_connection *connection;
    tr_pg_portal *portal;
    tr_fields fields;        /* Of the portal's row, if it has one. */
    tr_pg_encoder *encoders; /* For each field. */
    int first_value_index;   /* 1 after the column `op`. */
    int64_t deadline_ms, next_check_ms;
} row_sender;

static tr_status check_columns(tr_pg_connection *connection, const tr_type *row, tr_ints formats, tr_error *err) {
    if (row->fields.count > INT16_MAX)
        return tr_pg_fail(connection, TR_PG_LIMIT_EXCEEDED, err, "a result can have at most %d columns", INT16_MAX);
    if (formats.count <= 1 || formats.count == row->fields.count) return TR_OK;
    return tr_pg_fail(connection, TR_PG_PROTOCOL_VIOLATION, err,
                      "Bind has %d result formats, but the query has %d columns", formats.count, row->fields.count);
}

tr_status tr_pg_write_row_description(tr_pg_connection *connection, const tr_type *row, tr_ints formats,
                                      tr_error *err) {
    tr_buffer *out = &connection->transport.output;
    if (!row) {
        tr_pg_write_empty_message(out, TR_PG_NO_DATA);
        return TR_OK;
    }
    TR_TRY(check_columns(connection, row, formats, err));
    const size_t start = tr_pg_begin_message(out, TR_PG_ROW_DESCRIPTION);
    tr_pg_write_integer(out, row->fields.count, 2);
    for (int i = 0; i < row->fields.count; i++) {
        const tr_pg_type type = tr_pg_type_from_sql(tr_type_get_child(row, i));
        tr_pg_write_string(out, row->fields.items[i].name);
        tr_pg_write_integer(out, 0, 4 + 2); /* No table's OID, and no column's number. */
        tr_pg_write_integer(out, tr_pg_type_get_oid(type), 4);
        tr_pg_write_integer(out, tr_pg_type_get_length(type), 2);
        tr_pg_write_integer(out, type.modifier, 4);
        tr_pg_write_integer(out, tr_pg_is_binary_format(formats, i), 2);
    }
    tr_pg_end_message(out, start);
    return TR_OK;
}

/* ---- One row ---- */

/* Returns false, and writes nothing, for a NULL. */
static bool write_value(const row_sender *self, int index, size_t row, tr_buffer *out) {
    const tr_batch *batch = self->portal->batch;
    if (index < self->first_value_index) {
        tr_buffer_add_string(out, tr_change_get_name(tr_batch_get_change(batch, row)));
        return true;
    }
    const tr_vector *vector = &batch->columns[index - self->first_value_index];
    if (tr_is_null(vector, row)) return false;
    tr_pg_encode(&self->encoders[index], vector, row, out);
    return true;
}

static void write_data_row(const row_sender *self, size_t row, tr_buffer *out) {
    const int column_count = self->fields.count;
    const size_t start = tr_pg_begin_message(out, TR_PG_DATA_ROW);
    tr_pg_write_integer(out, column_count, 2);
    for (int i = 0; i < column_count; i++) {
        const size_t value_start = tr_pg_begin_value(out);
        if (write_value(self, i, row, out))
            tr_pg_end_value(out, value_start);
        else
            tr_pg_store_integer(out->data + value_start, -1, 4);
    }
    tr_pg_end_message(out, start);
}

static void escape_copy_value(tr_buffer *out, size_t start, tr_pg_copy_format format) {
    const tr_bytes text = {out->data + start, out->length - start};
    if (format == TR_PG_COPY_CSV) {
        if (text.length > 0 && !tr_pg_suffix_contains(out, start, ",\"\r\n") && !tr_bytes_equal(text, TR_BYTES("\\.")))
            return;
        tr_pg_escape_suffix(out, start, "\"", '"');
        tr_pg_quote_suffix(out, start);
    } else if (tr_pg_suffix_contains(out, start, "\\\t\r\n")) {
        tr_pg_escape_suffix(out, start, "\\\t\r\n", '\\');
        for (char *c = out->data + start; c < out->data + out->length; c++)
            if (*c == '\t' || *c == '\r' || *c == '\n') *c = (char)(*c == '\t' ? 't' : *c == '\r' ? 'r' : 'n');
    }
}

/* A `row` of TR_NO_ROW stands for the header. */
static void write_copy_row(const row_sender *self, size_t row, tr_buffer *out) {
    const tr_pg_copy_format format = self->portal->statement->command.copy_format;
    const tr_fields fields = self->fields;
    const size_t start = tr_pg_begin_message(out, TR_PG_COPY_DATA);
    for (int i = 0; i < fields.count; i++) {
        if (i > 0) tr_buffer_add_char(out, format == TR_PG_COPY_CSV ? ',' : '\t');
        const size_t value_start = out->length;
        if (row == TR_NO_ROW) tr_buffer_add_string(out, fields.items[i].name);
        if (row == TR_NO_ROW || write_value(self, i, row, out))
            escape_copy_value(out, value_start, format);
        else if (format == TR_PG_COPY_TEXT)
            tr_buffer_add_string(out, "\\N");
    }
    tr_buffer_add_char(out, '\n');
    tr_pg_end_message(out, start);
}

static void begin_copy(const row_sender *self, tr_buffer *out) {
    const int column_count = self->fields.count;
    const size_t start = tr_pg_begin_message(out, TR_PG_COPY_OUT_RESPONSE);
    tr_pg_write_integer(out, 0, 1); /* The text format, for the whole and for each column. */
    tr_pg_write_integer(out, column_count, 2);
    for (int i = 0; i < column_count; i++) tr_pg_write_integer(out, 0, 2);
    tr_pg_end_message(out, start);
    if (self->portal->statement->command.has_copy_header) write_copy_row(self, TR_NO_ROW, out);
}

/* ---- Waiting ---- */

/* Any other statement has taken effect by the time that it has a result. */
static bool is_cancellable(const tr_result *result) {
    return result->kind == TR_RESULT_QUERY || result->kind == TR_RESULT_INSERT;
}

/* `*err` has the reason. An INSERT may have committed before it sees the request, and has then succeeded. */
static tr_status cancel_statement(tr_pg_portal *portal, tr_error *err) {
    tr_result_cancel(portal->result);
    if (portal->row) return TR_CANCELLED;
    const tr_error reason = *err;
    const tr_status status = tr_result_fetch(portal->result, -1, &portal->batch, &portal->has_ended, err);
    if (status == TR_CANCELLED) *err = reason;
    return status;
}

static tr_status fetch_batch(row_sender *self, tr_error *err) {
    tr_pg_connection *connection = self->connection;
    tr_pg_portal *portal = self->portal;
    const int64_t now_ms = tr_get_monotonic_ms();
    const bool is_check_due = now_ms >= self->next_check_ms;
    if (is_check_due) {
        self->next_check_ms = now_ms + POLL_INTERVAL_MS;
        TR_TRY(tr_pg_check_peer(&connection->transport, err));
        tr_pg_write_notices(connection);
    }
    if (is_check_due || portal->statement->command.is_subscription) TR_TRY(tr_pg_flush(&connection->transport, err));
    portal->batch = nullptr;
    portal->next_row_index = 0;
    if (is_cancellable(portal->result) && tr_pg_check_cancellation(connection, self->deadline_ms, err) != TR_OK)
        return cancel_statement(portal, err);
    const tr_status status = tr_result_fetch(portal->result, POLL_INTERVAL_MS, &portal->batch, &portal->has_ended, err);
    return status == TR_OK ? TR_OK : tr_pg_locate_error(connection, portal->statement, &portal->rendering, err);
}

static tr_status send_rows(row_sender *self, tr_pg_row_destination destination, int64_t max_count, int64_t *count,
                           tr_error *err) {
    tr_pg_portal *portal = self->portal;
    tr_buffer *out = &self->connection->transport.output;
    if (destination == TR_PG_SEND_COPY_DATA) begin_copy(self, out);
    while (*count < max_count && !portal->has_ended) {
        if (!portal->batch || portal->next_row_index == portal->batch->row_count) {
            TR_TRY(fetch_batch(self, err));
            continue;
        }
        const size_t start = out->length, row = portal->next_row_index++;
        if (destination == TR_PG_SEND_DATA_ROWS) write_data_row(self, row, out);
        if (destination == TR_PG_SEND_COPY_DATA) write_copy_row(self, row, out);
        if (out->length - start > MAX_ROW_BYTES) {
            out->length = start;
            return tr_pg_fail(self->connection, TR_PG_LIMIT_EXCEEDED, err, "a row is over %zu MiB",
                              MAX_ROW_BYTES >> 20);
        }
        ++*count;
        TR_TRY(tr_pg_flush_if_full(&self->connection->transport, err));
    }
    if (destination == TR_PG_SEND_COPY_DATA) tr_pg_write_empty_message(out, TR_PG_COPY_DONE);
    return TR_OK;
}

tr_status tr_pg_send_rows(tr_pg_connection *connection, tr_pg_portal *portal, tr_pg_row_destination destination,
                          tr_ints formats, int64_t max_count, int64_t *count, tr_error *err) {
    *count = 0;
    if (portal->has_failed)
        return tr_pg_fail(connection, TR_PG_PORTAL_NOT_READY, err, "the cursor cannot continue after its error");
    if (portal->row) TR_TRY(check_columns(connection, portal->row, formats, err));
    TR_SCOPED_ARENA(arena);
    const tr_fields fields = portal->row ? portal->row->fields : (tr_fields){};
    row_sender self = {connection,
                       portal,
                       fields,
                       TR_NEW_ARRAY(arena, tr_pg_encoder, fields.count),
                       portal->statement->command.is_subscription,
                       tr_pg_get_statement_deadline_ms(connection),
                       tr_get_monotonic_ms() + POLL_INTERVAL_MS};
    for (int i = 0; i < fields.count; i++)
        self.encoders[i] =
            tr_pg_encoder_make(arena, fields.items[i].type, tr_pg_is_binary_format(formats, i), portal->result->zone);
    const tr_status status = send_rows(&self, destination, max_count, count, err);
    portal->has_failed = status != TR_OK;
    return status;
}
