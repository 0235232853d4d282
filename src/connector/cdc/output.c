#include "connector/cdc/output.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "connector/cdc/dialect.h"
#include "connector/cdc/key.h"
#include "connector/cdc/position.h"
#include "plan/placeholder.h"

static constexpr int64_t FULL_QUEUE_POLL_MS = 500;
static constexpr int64_t VISIBILITY_POLL_MS = 2;

/* ---- Segments ---- */

static tr_cdc_segment *get_segment(tr_cdc_session *session) {
    tr_cdc_output *output = session->output;
    if (output->segment) return output->segment;
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_cdc_segment *segment = TR_NEW(arena, tr_cdc_segment);
    *segment = (tr_cdc_segment){arena, TR_NEW_ARRAY(arena, tr_cdc_part, session->scans.count)};
    return output->segment = segment;
}

static tr_cdc_rows *get_rows(tr_cdc_session *session, const tr_cdc_scan *scan) {
    tr_cdc_rows **rows = &session->output->rows[scan->index];
    if (*rows) return *rows;
    tr_arena *arena = get_segment(session)->arena;
    *rows = TR_NEW(arena, tr_cdc_rows);
    **rows = tr_cdc_rows_make(scan, arena);
    return *rows;
}

static void finish_rows(tr_cdc_output *output, int scan_index) {
    const tr_cdc_rows *rows = output->rows[scan_index];
    if (rows) TR_PUSH(output->segment->arena, output->segment->parts[scan_index].batches, tr_cdc_rows_finish(rows));
    output->rows[scan_index] = nullptr;
}

static void encode_positions(const tr_cdc_session *session, tr_cdc_segment *segment) {
    TR_SCOPED_BUFFER(encoded);
    for (int i = 0; i < session->scans.count; i++) {
        tr_cdc_scan *scan = session->scans.items[i];
        encoded.length = 0;
        tr_cdc_encode_progress(scan, &session->position, &encoded);
        segment->parts[i].progress = tr_arena_copy_bytes(segment->arena, tr_buffer_get_bytes(&encoded));
        encoded.length = 0;
        if (scan->have_tables_changed) tr_cdc_encode_tables(scan, &encoded);
        segment->parts[i].tables = tr_arena_copy_bytes(segment->arena, tr_buffer_get_bytes(&encoded));
        scan->have_tables_changed = false;
    }
}

static bool is_in_snapshot(const tr_cdc_session *session) {
    for (int i = 0; i < session->scans.count; i++)
        for (int j = 0; j < session->scans.items[i]->tables.count; j++)
            if (session->scans.items[i]->tables.items[j]->needs_snapshot) return true;
    return false;
}

/* The caller takes the result. */
static tr_cdc_segment *finish_segment(tr_cdc_session *session) {
    tr_cdc_output *output = session->output;
    tr_cdc_segment *segment = get_segment(session);
    for (int i = 0; i < session->scans.count; i++) finish_rows(output, i);
    segment->is_boundary = output->is_at_boundary = !session->is_in_transaction;
    segment->log_offset = output->published_offset = session->position.offset;
    segment->is_in_snapshot = is_in_snapshot(session);
    segment->backlog_bytes = session->backlog_bytes;
    if (segment->is_boundary) encode_positions(session, segment);
    output->segment = nullptr;
    output->row_count = 0;
    output->published_at_ms = tr_get_monotonic_ms();
    return segment;
}

static void discard_segment(void *argument) {
    const tr_cdc_output *output = argument;
    if (output->segment) tr_arena_destroy(output->segment->arena);
}

void tr_cdc_output_open(tr_cdc_session *session) {
    tr_cdc_output *output = TR_NEW(session->arena, tr_cdc_output);
    output->rows = TR_NEW_ARRAY(session->arena, tr_cdc_rows *, session->scans.count);
    tr_arena_on_destroy(session->arena, discard_segment, output);
    session->output = output;
    for (int i = 0; i < session->scans.count; i++) session->scans.items[i]->have_tables_changed = true;
    output->queue = tr_cdc_queue_create(session->arena, session->scans.count, finish_segment(session), &session->latch);
}

tr_status tr_cdc_publish(tr_cdc_session *session, bool is_last, tr_error *err) {
    tr_cdc_queue *queue = session->output->queue;
    tr_cdc_segment *segment = finish_segment(session);
    segment->is_last = is_last;
    tr_cdc_queue_push(queue, segment);
    session->source_context->wake_workers(session->source_context);
    while (tr_cdc_queue_is_full(queue)) TR_TRY(tr_cdc_wait(session, FULL_QUEUE_POLL_MS, err));
    return TR_OK;
}

/* A job without checkpoints cannot resume, so it needs no log that it has read. */
uint64_t tr_cdc_get_releasable_offset(const tr_cdc_session *session) {
    uint64_t checkpointed_offset = session->checkpointed_offset;
    if (session->source_context->has_periodic_checkpoints || !session->output) return checkpointed_offset;
    return TR_MAX(checkpointed_offset, tr_cdc_queue_get_consumed_offset(session->output->queue));
}

/* ---- Rows ---- */

static void count_rows(tr_cdc_session *session, tr_cdc_table *table, size_t row_count, size_t size_bytes) {
    session->output->row_count += row_count;
    session->output->segment->size_bytes += size_bytes;
    table->scan->have_tables_changed |= !table->has_emitted_rows;
    table->has_emitted_rows = true;
}

static void destroy_arena(void *arena) { tr_arena_destroy(arena); }

void tr_cdc_emit_batch(tr_cdc_session *session, tr_cdc_table *table, tr_batch rows, size_t size_bytes,
                       tr_arena *arena) {
    tr_cdc_segment *segment;
    {
        TR_ON_UNWIND(tr_arena_destroy, arena);
        segment = get_segment(session);
    }
    tr_arena_on_destroy(segment->arena, destroy_arena, arena);
    if (!rows.row_count) return;
    finish_rows(session->output, table->scan->index);
    TR_PUSH(segment->arena, segment->parts[table->scan->index].batches, rows);
    count_rows(session, table, rows.row_count, size_bytes);
}

void tr_cdc_emit_truncation(tr_cdc_session *session, tr_cdc_scan *scan) {
    tr_cdc_rows_add_truncation(get_rows(session, scan));
    session->output->row_count++;
}

static tr_status emit_row(tr_cdc_session *session, tr_cdc_table *table, tr_cdc_row row, tr_error *err) {
    tr_cdc_rows *rows = get_rows(session, table->scan);
    size_t earlier_text_bytes = rows->results.text_bytes;
    TR_TRY(tr_cdc_rows_add(rows, table->layout, row, err));
    count_rows(session, table, 1,
               rows->results.text_bytes - earlier_text_bytes + sizeof(tr_bytes) * (size_t)table->layout->read_count);
    if (row.commit_time_ms) session->output->segment->commit_time_ms = row.commit_time_ms;
    return TR_OK;
}

/* ---- Values that the log omits ---- */

static tr_status wait_until_visible(tr_cdc_session *session, const tr_cdc_transaction *transaction, tr_error *err) {
    for (;;) {
        TR_SCOPED_ARENA(arena);
        tr_cdc_visibility visibility;
        TR_TRY(session->dialect->get_visibility(session, arena, &visibility, err));
        if (tr_cdc_is_visible(&visibility, transaction)) return TR_OK;
        TR_TRY(tr_cdc_wait(session, VISIBILITY_POLL_MS, err));
    }
}

/* Takes the omitted values from the table. If they have changed since, or the row is gone, the log has that change
 * later. */
static tr_status emit_with_current_values(tr_cdc_session *session, const tr_cdc_change *change, tr_cdc_row row,
                                          tr_error *err) {
    const tr_cdc_layout *layout = change->table->layout;
    if (!layout->key.count)
        return tr_with_hint(err, tr_cdc_fail(err, change->table, "has no key, and its log omits an unchanged value"),
                            TR_PLACEHOLDER_HINT);
    TR_SCOPED_ARENA(arena);
    TR_SCOPED_BUFFER(key);
    tr_cdc_encode_key(layout->key, change->after + layout->read_count, &key);
    tr_cdc_row_query query = tr_cdc_build_lookup_query(arena, layout, tr_buffer_get_bytes(&key));
    tr_cdc_cell_rows found;
    TR_TRY(wait_until_visible(session, &change->transaction, err));
    TR_TRY(tr_cdc_query_cells(session, arena, query.sql, query.parameters, query.width, &found, err));
    tr_jdbc_value *cells = tr_arena_copy(arena, change->after, sizeof *cells * (size_t)layout->read_count);
    for (int cell = 0; cell < layout->read_count && found.count; cell++)
        if (change->is_omitted[cell]) cells[cell] = found.items[0][query.result_indexes[cell]];
    row.cells = cells;
    row.is_partial = !found.count;
    return emit_row(session, change->table, row, err);
}

/* The next operator replaces a placeholder from its copy of the row, which it has if the job has read a snapshot. */
static bool insert_placeholders(const tr_cdc_change *change) {
    const tr_cdc_scan *scan = change->table->scan;
    if (!scan->spec->merge_key.count || scan->config.startup_mode != TR_CDC_START_INITIAL) return false;
    for (int cell = 0; cell < scan->spec->read.count; cell++) {
        if (!change->is_omitted[cell]) continue;
        const tr_type *type = tr_cdc_get_read_field(scan, cell).type;
        if (!tr_is_string(type) && !tr_is_binary(type)) return false;
        change->after[cell] = (tr_jdbc_value){TR_JDBC_TEXT, .bytes = TR_BYTES(TR_PLACEHOLDER)};
    }
    return true;
}

/* ---- Changes ---- */

static bool are_cells_equal(tr_jdbc_value a, tr_jdbc_value b) {
    if (a.is_null || b.is_null) return a.is_null == b.is_null;
    return tr_cdc_has_bytes(a) ? tr_bytes_equal(a.bytes, b.bytes) : a.integer == b.integer;
}

/* An update that changes the table's key or the declared one is a delete and an insert. */
static bool is_update(const tr_cdc_change *change) {
    if (!change->before || !change->after) return false;
    const tr_cdc_layout *layout = change->table->layout;
    for (int cell = 0; cell < layout->cell_count; cell++)
        if ((cell >= layout->read_count || tr_cdc_is_declared_key(layout->scan, cell)) &&
            !are_cells_equal(change->before[cell], change->after[cell]))
            return false;
    return true;
}

tr_status tr_cdc_emit_change(tr_cdc_session *session, tr_cdc_change change, tr_error *err) {
    bool keeps_key = is_update(&change);
    int64_t commit_time_ms = change.transaction.commit_time_ms;
    if (change.before && !(keeps_key && change.is_before_partial)) {
        tr_cdc_row row = {change.before, keeps_key ? TR_UPDATE_BEFORE : TR_DELETE, commit_time_ms,
                          change.is_before_partial};
        TR_TRY(emit_row(session, change.table, row, err));
    }
    if (!change.after) return TR_OK;
    tr_cdc_row row = {change.after, keeps_key ? TR_UPDATE_AFTER : TR_INSERT, commit_time_ms};
    if (change.is_omitted && !(keeps_key && insert_placeholders(&change)))
        return emit_with_current_values(session, &change, row, err);
    return emit_row(session, change.table, row, err);
}
