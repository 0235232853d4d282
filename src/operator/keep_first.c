/* keep_first.c: ON CONFLICT DO NOTHING and DO ERROR. A key's value is the oldest of its unretracted rows.
 *
 * An update's +U may overtake its -U on another worker, so among updating rows a conflict may be transient. DO ERROR
 * fails for one that remains at a checkpoint or at the end of the input, when no change is in flight, or else after a
 * timeout.
 *
 * For DO NOTHING, an updated row keeps its age. A +U belongs to the key's last -U only if both are in one update: a run
 * of -U changes and the +U changes directly after it. Otherwise one row has left the key, and another has entered it.
 * Other workers' batches may interrupt an update, so one that is open at a batch's end stays open until the next flush.
 */
#include "base/cleanup.h"
#include "column/value_text.h"
#include "operator/bag.h"
#include "operator/collector.h"
#include "operator/registry.h"
#include "plan/stored_names.h"
#include "state/map.h"
#include "state/timers.h"

static constexpr int64_t CONFLICT_TIMEOUT_MS = 60'000;

typedef struct {
    tr_bag rows;
    int64_t updated_sequence; /* Of the row that the last change, a -U, removed; its +U takes that position. Or 0. */
    union {
        int64_t deadline_ms; /* DO ERROR: the time of its timer while it has a conflict; otherwise 0. */
        int64_t update_id;   /* DO NOTHING: the operator's `sequence` at that -U, or its `open_update_id`. */
    };
} key_rows;

typedef struct {
    tr_operator op;
    tr_map *live_rows;
    tr_timers *deadlines;
    int64_t *sequence;      /* Advances with each new row and each update. */
    int64_t open_update_id; /* Negative, and different after each flush. */
    tr_change last_change;
    tr_collector out;
} first_row_keeper;

static tr_status open_keeper(tr_operator *op, tr_error *err) {
    first_row_keeper *self = (first_row_keeper *)op;
    tr_state_descriptor descriptor = {.name = TR_STATE_MATERIALIZE_ROWS,
                                      .key_type = tr_type_project(op->arena, op->node->row, op->node->keys),
                                      .value_bytes = sizeof(key_rows),
                                      .btree_count = TR_BAG_ROW_SETS,
                                      .row_types = {op->node->row},
                                      .ttl_ms = tr_get_state_ttl_ms(op, 0)};
    self->live_rows = tr_store_declare_map(op->store, &descriptor);
    self->deadlines = tr_store_declare_timers(op->store, TR_STATE_DUE_TIMERS);
    self->sequence = tr_store_declare_scalar(op->store, TR_SCALAR_SEQUENCE, 0);
    self->out = tr_collector_create(op, false);
    return TR_OK;
}

static tr_bytes get_first_row(const key_rows *value) {
    return tr_btree_entry_get_value(tr_btree_seek_first(&value->rows.rows).entry);
}

static void set_conflict_error(tr_operator *op, const key_rows *value, tr_error *err) {
    const tr_type *type = op->node->row;
    tr_vector *columns = TR_RAW_ARRAY(op->scratch, tr_vector, type->fields.count);
    const tr_bytes row = get_first_row(value);
    tr_rows_decode(op->scratch, type, &row, 1, columns);
    TR_SCOPED_BUFFER(key);
    for (int i = 0; i < op->node->keys.count; i++) {
        const int column = op->node->keys.items[i];
        tr_buffer_printf(&key, "%s%s = ", i ? ", " : "", type->fields.items[column].name);
        tr_value_write(&key, &columns[column], 0, TR_TEXT_LITERAL, nullptr);
    }
    tr_error_set(err, TR_BAD_DATA, op->node->pos, "ON CONFLICT DO ERROR: several rows have the primary key %.*s",
                 (int)key.length, key.data);
    tr_error_set_hint(
        err,
        "make the key unique in the query, or use DO NOTHING to keep the first row or DO DEDUPLICATE to keep the last");
}

static tr_status emit_update(first_row_keeper *self, tr_bytes old_row, tr_bytes new_row, tr_error *err) {
    TR_TRY(tr_collect(&self->out, TR_UPDATE_BEFORE, old_row, err));
    return tr_collect(&self->out, TR_UPDATE_AFTER, new_row, err);
}

static tr_status add_row(first_row_keeper *self, key_rows *value, tr_change change, tr_bytes row, tr_error *err) {
    const tr_btree_entry *first = tr_btree_seek_first(&value->rows.rows).entry;
    const bool keeps_age = change == TR_UPDATE_AFTER && value->updated_sequence &&
                           (value->update_id == *self->sequence || value->update_id == self->open_update_id);
    const int64_t sequence = keeps_age ? value->updated_sequence : ++*self->sequence;
    value->updated_sequence = 0;
    tr_bag_add(self->live_rows, &value->rows, self->op.scratch, TR_BYTES(""), sequence, row);
    if (!first) return tr_collect(&self->out, TR_INSERT, row, err);
    return sequence < tr_bag_get_sequence(first) ? emit_update(self, tr_btree_entry_get_value(first), row, err) : TR_OK;
}

static tr_status retract_row(first_row_keeper *self, key_rows *value, tr_change change, tr_bytes row, tr_error *err) {
    tr_btree_cursor cursor = tr_bag_find(&value->rows, self->op.scratch, TR_BYTES(""), row);
    if (!cursor.entry) return TR_OK;
    const bool was_first = tr_btree_get_index(&value->rows.rows, cursor) == 0;
    value->updated_sequence = 0;
    if (change == TR_UPDATE_BEFORE && self->op.node->on_conflict == TR_CONFLICT_NOTHING) {
        value->updated_sequence = tr_bag_get_sequence(cursor.entry);
        value->update_id = *self->sequence;
    }
    tr_bag_remove(self->live_rows, &value->rows, &cursor);
    if (!was_first) return TR_OK;
    return cursor.entry ? emit_update(self, row, get_first_row(value), err)
                        : tr_collect(&self->out, TR_DELETE, row, err);
}

static void keep_last_update_open(const first_row_keeper *self, const tr_batch *rows, key_rows **values) {
    for (size_t row = rows->row_count; row > 0 && tr_batch_get_change(rows, row - 1) == TR_UPDATE_BEFORE; row--)
        values[row - 1]->update_id = self->open_update_id;
}

static tr_status close_open_updates(tr_operator *op, tr_error *err) {
    first_row_keeper *self = (first_row_keeper *)op;
    self->open_update_id = -1 - *self->sequence;
    return TR_OK;
}

static void update_deadline(first_row_keeper *self, tr_key key, key_rows *value) {
    const bool has_conflict = value->rows.rows.count > 1;
    if (has_conflict == (value->deadline_ms != 0)) return;
    if (!has_conflict) tr_timers_cancel(self->deadlines, value->deadline_ms, key);
    value->deadline_ms = has_conflict ? tr_get_processing_time_ms(&self->op) + CONFLICT_TIMEOUT_MS : 0;
    if (has_conflict) tr_timers_set(self->deadlines, value->deadline_ms, key);
}

static tr_status apply_changes(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    first_row_keeper *self = (first_row_keeper *)op;
    const bool forbids_conflicts = op->node->on_conflict == TR_CONFLICT_ERROR;
    const tr_bytes *encoded = tr_rows_encode(op->scratch, rows);
    const tr_key *keys = tr_keys_encode(op->scratch, rows, op->node->keys);
    key_rows **values = TR_RAW_ARRAY(op->scratch, key_rows *, rows->row_count);
    tr_map_find_all(self->live_rows, keys, rows->row_count, TR_CREATE, (void **)values);
    for (size_t row = 0; row < rows->row_count; row++) {
        const tr_change change = tr_batch_get_change(rows, row);
        if (change == TR_UPDATE_BEFORE && self->last_change != TR_UPDATE_BEFORE) ++*self->sequence;
        self->last_change = change;
        if (tr_change_is_retraction(change)) {
            TR_TRY(retract_row(self, values[row], change, encoded[row], err));
        } else if (values[row]->rows.rows.count == 0 || tr_is_input_updating(op, 0)) {
            TR_TRY(add_row(self, values[row], change, encoded[row], err));
        } else if (forbids_conflicts) {
            set_conflict_error(op, values[row], err);
            TR_TRY(tr_reject_row(op, rows, row, err));
        }
    }
    if (!forbids_conflicts && op->context->workers > 1) keep_last_update_open(self, rows, values);
    for (size_t row = 0; forbids_conflicts && row < rows->row_count; row++)
        update_deadline(self, keys[row], values[row]);
    for (size_t row = 0; row < rows->row_count; row++)
        if (values[row]->rows.rows.count == 0) tr_map_remove(self->live_rows, values[row]);
    op->wake_at_ms = tr_timers_get_earliest(self->deadlines);
    return tr_collector_flush(&self->out, err);
}

static tr_status check_due_conflicts(tr_operator *op, int64_t now_ms, tr_error *err) {
    first_row_keeper *self = (first_row_keeper *)op;
    tr_key key;
    for (int64_t deadline_ms; tr_timers_pop_due(self->deadlines, now_ms, &deadline_ms, &key);) {
        const key_rows *value = tr_map_find(self->live_rows, key, TR_READ);
        if (!value || value->deadline_ms != deadline_ms) continue; /* Its state has expired. */
        set_conflict_error(op, value, err);
        return TR_BAD_DATA;
    }
    op->wake_at_ms = tr_timers_get_earliest(self->deadlines);
    return TR_OK;
}

static tr_status check_all_conflicts(tr_operator *op, tr_error *err) { return check_due_conflicts(op, TR_NEVER, err); }

const tr_operator_ops tr_keep_first_ops = {.size = sizeof(first_row_keeper),
                                           .open = open_keeper,
                                           .start = close_open_updates,
                                           .batch = apply_changes,
                                           .flush = close_open_updates,
                                           .clock = check_due_conflicts,
                                           .snapshot = check_all_conflicts,
                                           .finish = check_all_conflicts};
