/* The LATERAL SNAPSHOT join. While the right input loads, left rows are buffered. After that, each left row is joined
 * at once with the right rows that are current, and is not stored.
 *
 * A left row must not find an updated row missing between its -U and its +U. So a -U takes effect with the key's next
 * change or, if the +U was filtered out or has another key, after a timeout. */
#include "operator/bag.h"
#include "operator/join/join.h"
#include "plan/stored_names.h"
#include "state/timers.h"

static constexpr int64_t RETRACTION_TIMEOUT_MS = 1000;
static constexpr int KEYS_PER_RELEASE = 1024;

/* Stored in checkpoints. The idle timeout starts with the right input's first row, watermark or idleness. */
enum { AWAITING_INPUT, LOADING, LOADED };

typedef struct {
    tr_bag rows;
    int64_t retracted_sequence; /* Of the row whose -U has not taken effect, or 0. */
    int64_t accessed_ms;        /* With a TTL, the processing time of the last change or probe. */
} right_rows;

typedef struct {
    tr_join join;
    tr_map *left, *right; /* Of tr_btree, and of right_rows. */
    tr_timers *retraction_timers;
    tr_timers *expiry_timers; /* The store's own TTL would also expire rows while they load. */
    int64_t *phase, *sequence;
    int64_t ttl_ms, right_watermark_ms;
    int64_t idle_deadline_ms;
    int64_t load_deadline_ms; /* Once the watermark has ended the load: when its pending -U rows have taken effect. */
    int64_t joining_since_ms; /* When this run joined the buffered rows; 0 before that. */
    tr_collector buffered;
} snapshot_join;

static tr_status open_snapshot(tr_operator *op, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    tr_join_open(&self->join);
    tr_state_descriptor left = tr_join_make_descriptor(&self->join, TR_STATE_JOIN_LEFT_ROWS), right = left;
    right.name = TR_STATE_JOIN_RIGHT_ROWS;
    right.value_bytes = sizeof(right_rows);
    right.btree_count = TR_BAG_ROW_SETS;
    right.row_types[0] = left.row_types[TR_RIGHT_SIDE];
    left.value_bytes = sizeof(tr_btree);
    left.btree_count = 1;
    left.row_types[1] = right.row_types[1] = nullptr;
    self->left = tr_store_declare_map(op->store, &left);
    self->right = tr_store_declare_map(op->store, &right);
    self->retraction_timers = tr_store_declare_timers(op->store, TR_STATE_DUE_TIMERS);
    self->expiry_timers = tr_store_declare_timers(op->store, TR_STATE_EXPIRY_TIMERS);
    self->phase = tr_store_declare_scalar(op->store, TR_SCALAR_JOIN_LOAD_PHASE, AWAITING_INPUT);
    self->sequence = tr_store_declare_scalar(op->store, TR_SCALAR_JOIN_RIGHT_SEQUENCE, 0);
    self->ttl_ms = tr_get_state_ttl_ms(op, TR_RIGHT_SIDE);
    self->right_watermark_ms = TR_NO_WATERMARK;
    self->load_deadline_ms = TR_NEVER;
    self->buffered = tr_collector_create_for_join(op, false);
    return TR_OK;
}

static int64_t get_load_end_ms(const snapshot_join *self) {
    return TR_MIN(self->idle_deadline_ms, self->load_deadline_ms);
}

static tr_status schedule_wakeup(snapshot_join *self) {
    const int64_t phase_ms =
        self->joining_since_ms ? tr_timers_get_earliest(self->expiry_timers) : get_load_end_ms(self);
    self->join.op.wake_at_ms = TR_MIN(phase_ms, tr_timers_get_earliest(self->retraction_timers));
    return TR_OK;
}

static void restart_idle_timeout(snapshot_join *self) {
    if (*self->phase == LOADED) return;
    const int64_t timeout_ms = self->join.spec->load_idle_timeout_ms;
    *self->phase = LOADING;
    self->idle_deadline_ms =
        timeout_ms ? tr_saturating_add(tr_get_processing_time_ms(&self->join.op), timeout_ms) : TR_NEVER;
}

/* After a rescale, a worker that is LOADED may own buffered rows. This hook cannot emit, so the clock joins them. */
static tr_status start_snapshot(tr_operator *op, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    self->idle_deadline_ms = *self->phase == LOADED ? tr_get_processing_time_ms(op) : TR_NEVER;
    if (*self->phase == LOADING) restart_idle_timeout(self);
    return schedule_wakeup(self);
}

/* ---- The right input ---- */

static void record_access(snapshot_join *self, tr_key key, right_rows *value, int64_t now_ms) {
    if (!self->ttl_ms) return;
    if (!value->accessed_ms) tr_timers_set(self->expiry_timers, tr_saturating_add(now_ms, self->ttl_ms), key);
    value->accessed_ms = now_ms;
}

static void apply_retraction(snapshot_join *self, right_rows *value) {
    if (!value->retracted_sequence) return;
    char sort_key[TR_SEQUENCE_BYTES];
    tr_btree_cursor cursor =
        tr_btree_seek(&value->rows.rows, tr_sort_key_from_int(sort_key, value->retracted_sequence));
    tr_bag_remove(self->right, &value->rows, &cursor);
    value->retracted_sequence = 0;
}

static void apply_change(snapshot_join *self, right_rows *value, tr_change change, tr_bytes row) {
    tr_arena *scratch = self->join.op.scratch;
    apply_retraction(self, value);
    if (!tr_change_is_retraction(change)) {
        tr_bag_add(self->right, &value->rows, scratch, TR_BYTES(""), ++*self->sequence, row);
        return;
    }
    tr_btree_cursor cursor = tr_bag_find(&value->rows, scratch, TR_BYTES(""), row);
    if (cursor.entry && change == TR_DELETE)
        tr_bag_remove(self->right, &value->rows, &cursor);
    else if (cursor.entry)
        value->retracted_sequence = tr_bag_get_sequence(cursor.entry);
}

static void store_right_rows(snapshot_join *self, const tr_batch *rows) {
    tr_operator *op = &self->join.op;
    const int64_t now_ms = tr_get_processing_time_ms(op);
    const tr_probe *probes = tr_join_create_probes(&self->join, TR_RIGHT_SIDE, rows);
    const tr_key *keys = tr_keys_encode(op->scratch, rows, self->join.spec->keys[TR_RIGHT_SIDE]);
    const tr_bytes *encoded = tr_rows_encode(op->scratch, rows);
    right_rows **values = TR_RAW_ARRAY(op->scratch, right_rows *, rows->row_count);
    tr_map_find_all(self->right, keys, rows->row_count, TR_CREATE, (void **)values);
    for (size_t row = 0; row < rows->row_count; row++)
        if (!probes[row].finalized) apply_change(self, values[row], tr_batch_get_change(rows, row), encoded[row]);
    for (size_t row = 0; row < rows->row_count; row++) {
        if (values[row]->retracted_sequence)
            tr_timers_set(self->retraction_timers, now_ms + RETRACTION_TIMEOUT_MS, keys[row]);
        if (values[row]->rows.rows.count == 0)
            tr_map_remove(self->right, values[row]);
        else
            record_access(self, keys[row], values[row], now_ms);
    }
}

static void apply_due_retractions(snapshot_join *self, int64_t now_ms) {
    int64_t due_ms;
    tr_key key;
    for (size_t count = 1; tr_timers_pop_due(self->retraction_timers, now_ms, &due_ms, &key); count++) {
        right_rows *value = tr_map_find(self->right, key, TR_UPDATE);
        if (value) apply_retraction(self, value);
        if (value && value->rows.rows.count == 0) tr_map_remove(self->right, value);
        if (count % KEYS_PER_RELEASE == 0) tr_store_release_pointers(self->join.op.store);
    }
}

static void remove_expired_keys(snapshot_join *self, int64_t now_ms) {
    int64_t due_ms;
    tr_key key;
    for (size_t count = 1; tr_timers_pop_due(self->expiry_timers, now_ms, &due_ms, &key); count++) {
        right_rows *value = self->ttl_ms ? tr_map_find(self->right, key, TR_UPDATE) : nullptr;
        if (value) {
            const int64_t expiry_ms =
                tr_saturating_add(TR_MAX(value->accessed_ms, self->joining_since_ms), self->ttl_ms);
            if (expiry_ms <= now_ms)
                tr_map_remove(self->right, value);
            else
                tr_timers_set(self->expiry_timers, expiry_ms, key);
        }
        if (count % KEYS_PER_RELEASE == 0) tr_store_release_pointers(self->join.op.store);
    }
}

/* ---- The left input ---- */

static tr_status join_left_rows(snapshot_join *self, const tr_batch *rows, tr_error *err) {
    tr_operator *op = &self->join.op;
    const int64_t now_ms = tr_get_processing_time_ms(op);
    const tr_key *keys = tr_keys_encode(op->scratch, rows, self->join.spec->keys[TR_LEFT_SIDE]);
    right_rows **values = TR_RAW_ARRAY(op->scratch, right_rows *, rows->row_count);
    tr_probe *probes = TR_RAW_ARRAY(op->scratch, tr_probe, rows->row_count);
    tr_map_find_all(self->right, keys, rows->row_count, self->ttl_ms ? TR_UPDATE : TR_READ, (void **)values);
    for (size_t row = 0; row < rows->row_count; row++) {
        probes[row] = (tr_probe){.finalized = true};
        if (!values[row]) continue;
        record_access(self, keys[row], values[row], now_ms);
        tr_probe_all(&probes[row], &values[row]->rows.rows);
    }
    return tr_join_probe(&self->join, TR_LEFT_SIDE, rows, probes, err);
}

static void buffer_left_rows(snapshot_join *self, const tr_batch *rows) {
    tr_arena *scratch = self->join.op.scratch;
    const tr_bytes *encoded = tr_rows_encode(scratch, rows);
    tr_btree **values = TR_RAW_ARRAY(scratch, tr_btree *, rows->row_count);
    tr_map_find_all(self->left, tr_keys_encode(scratch, rows, self->join.spec->keys[TR_LEFT_SIDE]), rows->row_count,
                    TR_CREATE, (void **)values);
    for (size_t row = 0; row < rows->row_count; row++)
        tr_btree_insert(self->left, values[row], TR_BYTES(""), encoded[row]);
}

static tr_status join_collected_rows(snapshot_join *self, tr_error *err) {
    if (self->buffered.count == 0) return TR_OK;
    tr_arena *scratch = self->join.op.scratch;
    const tr_arena_mark mark = tr_arena_save(scratch);
    const tr_batch rows = tr_collector_take(&self->buffered);
    TR_TRY(join_left_rows(self, &rows, err));
    tr_arena_rewind(scratch, mark);
    tr_map_release_pointers(self->right);
    return TR_OK;
}

static tr_status complete_load(snapshot_join *self, tr_error *err) {
    if (self->joining_since_ms) return TR_OK;
    *self->phase = LOADED;
    self->joining_since_ms = tr_get_processing_time_ms(&self->join.op);
    tr_map_iterator position = {};
    size_t key_count = 0;
    for (const tr_btree *rows; (rows = tr_map_next(self->left, &position));) {
        for (tr_btree_cursor cursor = tr_btree_seek_first(rows); cursor.entry;) {
            const bool is_full =
                tr_collector_buffer_row(&self->buffered, TR_INSERT, tr_btree_entry_get_value(cursor.entry));
            tr_btree_cursor_next(&cursor);
            if (!is_full) continue;
            TR_TRY(join_collected_rows(self, err));
            tr_btree_release_pages(rows, &cursor);
        }
        if (++key_count % KEYS_PER_RELEASE) continue;
        TR_TRY(join_collected_rows(self, err));
        tr_store_release_pointers(self->join.op.store);
    }
    TR_TRY(join_collected_rows(self, err));
    tr_map_clear(self->left);
    return TR_OK;
}

/* ---- Hooks ---- */

static tr_status process_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    if (*self->phase == LOADED) TR_TRY(complete_load(self, err));
    if (input == TR_RIGHT_SIDE) {
        if (*self->phase == AWAITING_INPUT) restart_idle_timeout(self);
        store_right_rows(self, rows);
    } else if (*self->phase == LOADED) {
        TR_TRY(join_left_rows(self, rows, err));
    } else {
        buffer_left_rows(self, rows);
    }
    return schedule_wakeup(self);
}

static tr_status on_right_watermark(tr_operator *op, int64_t watermark_ms, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    if (watermark_ms <= self->right_watermark_ms) return TR_OK;
    self->right_watermark_ms = watermark_ms;
    restart_idle_timeout(self);
    const int64_t completed_ms = self->join.spec->load_completed_ms;
    if (watermark_ms < (completed_ms ? completed_ms : op->context->started_ms)) return schedule_wakeup(self);
    /* The buffered rows must not find a row that was retracted during the load. */
    if (tr_timers_get_earliest(self->retraction_timers) == TR_NEVER)
        TR_TRY(complete_load(self, err));
    else if (self->load_deadline_ms == TR_NEVER)
        self->load_deadline_ms = tr_get_processing_time_ms(op) + RETRACTION_TIMEOUT_MS;
    return schedule_wakeup(self);
}

static tr_status on_input_idle(tr_operator *op, int input, bool idle, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    if (input == TR_RIGHT_SIDE && *self->phase == AWAITING_INPUT) restart_idle_timeout(self);
    return schedule_wakeup(self);
}

static tr_status on_input_ended(tr_operator *op, int input, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    if (input == TR_LEFT_SIDE) return TR_OK;
    apply_due_retractions(self, TR_NEVER);
    TR_TRY(complete_load(self, err));
    return schedule_wakeup(self);
}

static tr_status on_clock(tr_operator *op, int64_t now_ms, tr_error *err) {
    snapshot_join *self = (snapshot_join *)op;
    apply_due_retractions(self, now_ms);
    if (get_load_end_ms(self) <= now_ms) TR_TRY(complete_load(self, err));
    if (self->joining_since_ms) remove_expired_keys(self, now_ms);
    return schedule_wakeup(self);
}

static int64_t get_output_watermark(tr_operator *op) {
    return ((const snapshot_join *)op)->joining_since_ms ? op->watermark_ms : TR_NO_WATERMARK;
}

const tr_operator_ops tr_snapshot_join_ops = {.size = sizeof(snapshot_join),
                                              .open = open_snapshot,
                                              .start = start_snapshot,
                                              .batch = process_batch,
                                              .right_watermark = on_right_watermark,
                                              .get_output_watermark = get_output_watermark,
                                              .clock = on_clock,
                                              .input_idle = on_input_idle,
                                              .input_ended = on_input_ended,
                                              .close = tr_join_close};
