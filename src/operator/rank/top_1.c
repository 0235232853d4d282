/* Top-1 and deduplication over an insert-only input. The best rows of a batch are selected by sort key alone, so any
 * other row is never encoded, and does not renew its key's TTL. */
#include "operator/prefetch.h"
#include "operator/rank/rank.h"

typedef struct {
    tr_btree best;
    uint32_t batch_best_index; /* During a batch: 1 + the index of its best row for this key. Otherwise 0. */
} key_state;

typedef struct {
    tr_rank rank;
    tr_map *key_states;
    int arrival_column; /* A row that differs from the previous one only in this column is not a change; -1 for none. */
    bool is_minibatch;  /* Only the last of a batch's best rows for a key is emitted. */
} top_1;

static tr_status open_top_1(tr_operator *op, tr_error *err) {
    top_1 *self = (top_1 *)op;
    tr_rank_open(&self->rank);
    tr_state_descriptor descriptor = tr_rank_make_descriptor(&self->rank, sizeof(key_state), 1);
    if (op->node->changes == TR_INSERTS_ONLY) descriptor.row_types[0] = nullptr;
    self->key_states = tr_store_declare_map(op->store, &descriptor);
    /* A temporal join downstream needs every version of a row by event time. */
    bool emits_versions = self->rank.newest_wins && self->rank.spec.order.count > 0;
    /* With a TTL, an unchanged row must still be emitted, to renew the state downstream. */
    bool skips_repeats = self->rank.newest_wins && !emits_versions && descriptor.ttl_ms == 0;
    self->arrival_column = skips_repeats ? self->rank.spec.order.items[0].column : -1;
    self->is_minibatch = op->context->mini_batch_rows > 0 && !emits_versions;
    return TR_OK;
}

static bool ranks_before(const tr_rank *rank, tr_bytes sort_key, tr_bytes best_key) {
    return tr_bytes_compare(sort_key, best_key) < (int)rank->newest_wins;
}

static bool is_new_best(const tr_rank *rank, const key_state *state, const tr_bytes *sort_keys, size_t row) {
    if (state->batch_best_index) return ranks_before(rank, sort_keys[row], sort_keys[state->batch_best_index - 1]);
    return state->best.count == 0 ||
           ranks_before(rank, sort_keys[row], tr_btree_entry_get_key(tr_btree_seek_first(&state->best).entry));
}

static tr_selection select_best_rows(top_1 *self, const tr_batch *rows, const tr_bytes *sort_keys,
                                     key_state **key_states) {
    tr_arena *scratch = self->rank.op.scratch;
    tr_key *keys = tr_keys_encode(scratch, rows, self->rank.spec.keys);
    tr_map_find_all(self->key_states, keys, rows->row_count, TR_READ_OR_CREATE, (void **)key_states);
    tr_prefetch_rows((void **)key_states, rows->row_count, 0);
    tr_selection best_rows = {TR_RAW_ARRAY(scratch, uint32_t, rows->row_count), 0};
    for (uint32_t row = 0; row < rows->row_count; row++) {
        if (!is_new_best(&self->rank, key_states[row], sort_keys, row)) continue;
        if (!key_states[row]->batch_best_index) tr_map_mark_dirty(self->key_states, key_states[row]);
        key_states[row]->batch_best_index = row + 1;
        best_rows.rows[best_rows.count++] = row;
    }
    if (!self->is_minibatch) return best_rows;
    size_t kept_count = 0;
    for (size_t i = 0; i < best_rows.count; i++) {
        uint32_t row = best_rows.rows[i];
        best_rows.rows[kept_count] = row;
        kept_count += key_states[row]->batch_best_index == row + 1;
    }
    return (tr_selection){best_rows.rows, kept_count};
}

/* The first row by arrival is never replaced, so its key alone is kept. */
static tr_status emit_first_rows(top_1 *self, const tr_batch *rows, tr_selection best_rows, key_state **key_states,
                                 tr_error *err) {
    tr_bytes *encoded = tr_encode_selected(self->rank.op.scratch, rows, best_rows);
    for (size_t i = 0; i < best_rows.count; i++) {
        key_state *state = key_states[best_rows.rows[i]];
        state->batch_best_index = 0;
        tr_btree_insert(self->key_states, &state->best, TR_BYTES(""), TR_BYTES(""));
        TR_TRY(tr_collect_ranked(&self->rank.out, TR_INSERT, encoded[i], 1, err));
    }
    return tr_collector_flush(&self->rank.out, err);
}

static bool is_duplicate(const top_1 *self, tr_bytes row, tr_bytes last) {
    if (self->arrival_column < 0 || row.length != last.length) return false;
    const tr_type *type = tr_node_get_input(self->rank.op.node, 0)->row;
    const char *arrival = row.data;
    for (int column = 0; column < self->arrival_column; column++)
        arrival = tr_value_skip(tr_type_get_child(type, column), arrival);
    size_t before = (size_t)(arrival - row.data);
    size_t after = (size_t)(tr_value_skip(tr_type_get_child(type, self->arrival_column), arrival) - row.data);
    return memcmp(row.data, last.data, before) == 0 &&
           memcmp(row.data + after, last.data + after, row.length - after) == 0;
}

static tr_status rank_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    top_1 *self = (top_1 *)op;
    tr_collector *out = &self->rank.out;
    tr_bytes *sort_keys = tr_rank_encode_sort_keys(&self->rank, rows);
    key_state **key_states = TR_RAW_ARRAY(op->scratch, key_state *, rows->row_count);
    tr_selection best_rows = select_best_rows(self, rows, sort_keys, key_states);
    if (op->node->changes == TR_INSERTS_ONLY) return emit_first_rows(self, rows, best_rows, key_states, err);
    tr_bytes *encoded = tr_encode_selected(op->scratch, rows, best_rows);
    for (size_t i = 0; i < best_rows.count; i++) {
        key_state *state = key_states[best_rows.rows[i]];
        state->batch_best_index = 0;
        bool replaces = state->best.count > 0;
        if (replaces) {
            tr_btree_cursor old = tr_btree_seek_first(&state->best);
            if (is_duplicate(self, encoded[i], tr_btree_entry_get_value(old.entry))) continue;
            TR_TRY(tr_collect_ranked(out, TR_UPDATE_BEFORE, tr_btree_entry_get_value(old.entry), 1, err));
            tr_btree_remove(self->key_states, &state->best, &old);
        }
        tr_btree_insert(self->key_states, &state->best, sort_keys[best_rows.rows[i]], encoded[i]);
        TR_TRY(tr_collect_ranked(out, replaces ? TR_UPDATE_AFTER : TR_INSERT, encoded[i], 1, err));
    }
    return tr_collector_flush(out, err);
}

const tr_operator_ops tr_top_1_ops = {sizeof(top_1), .open = open_top_1, .batch = rank_batch};
