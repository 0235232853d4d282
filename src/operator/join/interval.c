/* The interval join. A row expires when time passes the last row that could match it.
 *
 * A timer for each row or key would cost several cache misses, so only a row that may have to be emitted unmatched has
 * one. Other rows are removed by a sweep, which runs when as many rows have arrived as there were keys after the last
 * sweep. Once a sweep has to read from disk, it also waits for time to pass a multiple of half a row's lifetime.
 * The rows that need no timer may bypass the store altogether: see deferred_rows.h. */
#include "operator/join/deferred_rows.h"
#include "operator/join/join.h"
#include "operator/join/timed_rows.h"
#include "operator/prefetch.h"
#include "plan/stored_names.h"
#include "state/timers.h"

static constexpr int MIN_ROWS_PER_SWEEP = 1024;
static constexpr int KEYS_PER_BATCH = 256;

typedef struct {
    tr_btree sides[2];
    int64_t first_expiry_ms;
} key_rows;

typedef struct {
    tr_join join;
    tr_map *map;
    tr_timers *timers;
    tr_timers *early_fire_timers; /* nullptr without the hint. Each key ends with the time of the rows to emit. */
    int64_t min_ms[2], max_ms[2]; /* For a row of each side, the offsets from its time to the times that it matches. */
    int64_t rows_until_sweep, swept_at_ms;
    tr_deferred_rows deferred[2];
} interval_join;

static tr_deferred_rows_writer store_deferred_rows;

static tr_status open_interval(tr_operator *op, tr_error *err) {
    interval_join *self = (interval_join *)op;
    tr_join_open(&self->join);
    const tr_join_spec *spec = self->join.spec;
    tr_state_descriptor descriptor = tr_join_make_descriptor(&self->join, TR_STATE_JOIN_ROWS);
    descriptor.value_bytes = sizeof(key_rows);
    self->map = tr_store_declare_map(op->store, &descriptor);
    self->timers = tr_store_declare_timers(op->store, TR_STATE_EXPIRY_TIMERS);
    if (spec->early_fire_delay_ms)
        self->early_fire_timers = tr_store_declare_timers(op->store, TR_STATE_JOIN_EARLY_FIRE_TIMERS);
    self->min_ms[TR_LEFT_SIDE] = spec->lower_bound_ms;
    self->max_ms[TR_LEFT_SIDE] = spec->upper_bound_ms;
    self->min_ms[TR_RIGHT_SIDE] = -spec->upper_bound_ms;
    self->max_ms[TR_RIGHT_SIDE] = -spec->lower_bound_ms;
    for (int side = 0; side < 2; side++) self->deferred[side] = tr_deferred_rows_make(store_deferred_rows, self, side);
    return TR_OK;
}

static void close_interval(tr_operator *op) {
    for (int side = 0; side < 2; side++) tr_deferred_rows_free(&((interval_join *)op)->deferred[side]);
    tr_join_close(op);
}

/* One past the last time that it matches, since rows exactly at the watermark are common and must still match. */
static int64_t get_expiry_ms(const interval_join *self, int side, int64_t time_ms) {
    return self->join.spec->never_expires[side] ? TR_NEVER : tr_saturating_add(time_ms, self->max_ms[side] + 1);
}

static tr_status schedule_wakeup(tr_operator *op, tr_error *err) {
    interval_join *self = (interval_join *)op;
    if (self->join.spec->processing_time) op->wake_at_ms = tr_timers_get_earliest(self->timers);
    if (self->join.spec->early_fire_clock == TR_PROCESSING_TIME)
        op->wake_at_ms = TR_MIN(op->wake_at_ms, tr_timers_get_earliest(self->early_fire_timers));
    return TR_OK;
}

static int64_t get_now_ms(interval_join *self) {
    tr_operator *op = &self->join.op;
    return self->join.spec->processing_time ? tr_get_processing_time_ms(op) : op->watermark_ms;
}

static tr_status start_interval(tr_operator *op, tr_error *err) {
    interval_join *self = (interval_join *)op;
    self->swept_at_ms = get_now_ms(self);
    return schedule_wakeup(op, err);
}

static bool is_sweep_due(const interval_join *self, int64_t now_ms) {
    if (self->rows_until_sweep > 0 || now_ms <= self->swept_at_ms) return false;
    if (!tr_map_may_spill(self->map)) return true;
    int64_t lifetime_ms = 0;
    for (int side = 0; side < 2; side++)
        if (!self->join.spec->never_expires[side]) lifetime_ms = TR_MAX(lifetime_ms, self->max_ms[side]);
    const int64_t period_ms = lifetime_ms / 2 + 1;
    return now_ms / period_ms != self->swept_at_ms / period_ms;
}

static bool is_empty(const key_rows *value) {
    return value->sides[TR_LEFT_SIDE].count == 0 && value->sides[TR_RIGHT_SIDE].count == 0;
}

static tr_status expire_key(interval_join *self, key_rows *value, int64_t now_ms, tr_error *err) {
    tr_map_mark_dirty(self->map, value);
    value->first_expiry_ms = TR_NEVER;
    for (int side = 0; side < 2; side++) {
        for (tr_btree_cursor cursor = tr_btree_seek_first(&value->sides[side]); cursor.entry;) {
            int64_t row_expiry_ms = get_expiry_ms(self, side, tr_timed_get_time_ms(cursor.entry));
            if (row_expiry_ms > now_ms) {
                value->first_expiry_ms = TR_MIN(value->first_expiry_ms, row_expiry_ms);
                break;
            }
            TR_TRY(tr_join_finalize_row(&self->join, side, cursor.entry, err));
            tr_btree_remove(self->map, &value->sides[side], &cursor);
            TR_TRY(tr_collector_continue_scan(&self->join.out, &value->sides[side], &cursor, err));
        }
    }
    if (is_empty(value)) tr_map_remove(self->map, value);
    return TR_OK;
}

/* `values` may have NULLs and repeats. */
static tr_status expire_keys(interval_join *self, key_rows **values, size_t count, int64_t now_ms, tr_error *err) {
    for (size_t i = 0; i < count; i++)
        if (values[i]) tr_map_prefetch_removal(self->map, values[i]);
    for (int side = 0; side < 2; side++) {
        tr_prefetch_rows((void **)values, count, side);
        tr_prefetch_first_rows((void **)values, count, side);
    }
    for (size_t i = 0; i < count; i++)
        if (values[i] && !is_empty(values[i])) TR_TRY(expire_key(self, values[i], now_ms, err));
    return tr_collector_release(&self->join.out, err);
}

static tr_status sweep_expired(interval_join *self, int64_t now_ms, tr_error *err) {
    key_rows *due[KEYS_PER_BATCH];
    size_t count = 0, seen = 0;
    tr_map_iterator position = {0};
    for (key_rows *value; (value = tr_map_next(self->map, &position));) {
        due[count] = value;
        count += value->first_expiry_ms <= now_ms;
        if (++seen % KEYS_PER_BATCH != 0) continue;
        TR_TRY(expire_keys(self, due, count, now_ms, err));
        count = 0;
    }
    TR_TRY(expire_keys(self, due, count, now_ms, err));
    self->rows_until_sweep = (int64_t)TR_MAX(tr_map_get_count(self->map), MIN_ROWS_PER_SWEEP);
    self->swept_at_ms = now_ms;
    return TR_OK;
}

static tr_status fire_timers(tr_operator *op, int64_t now_ms, tr_error *err) {
    interval_join *self = (interval_join *)op;
    tr_key keys[KEYS_PER_BATCH];
    key_rows *values[KEYS_PER_BATCH];
    for (size_t count = KEYS_PER_BATCH; count == KEYS_PER_BATCH;) {
        int64_t due_ms;
        for (count = 0; count < KEYS_PER_BATCH && tr_timers_pop_due(self->timers, now_ms, &due_ms, &keys[count]);)
            count++;
        tr_map_find_all(self->map, keys, count, TR_READ, (void **)values);
        TR_TRY(expire_keys(self, values, count, now_ms, err));
    }
    return schedule_wakeup(op, err);
}

static void schedule_early_fire(interval_join *self, tr_key key, int64_t time_ms) {
    tr_operator *op = &self->join.op;
    const tr_join_spec *spec = self->join.spec;
    const int64_t start_ms = spec->early_fire_clock == TR_EVENT_TIME ? time_ms : tr_get_processing_time_ms(op);
    tr_timers_set(self->early_fire_timers, tr_saturating_add(start_ms, spec->early_fire_delay_ms),
                  tr_key_extend(op->scratch, key, (tr_bytes){(const char *)&time_ms, sizeof time_ms}));
}

static tr_status emit_unmatched_early(interval_join *self, int side, tr_btree *rows, int64_t time_ms, tr_error *err) {
    for (tr_btree_cursor cursor = tr_timed_seek(rows, time_ms);
         cursor.entry && tr_timed_get_time_ms(cursor.entry) == time_ms; tr_btree_cursor_next(&cursor)) {
        if (cursor.entry->tag != 0) continue;
        TR_TRY(tr_join_finalize_row(&self->join, side, cursor.entry, err));
        tr_btree_cursor_mark_dirty(&cursor);
        cursor.entry->tag = TR_FIRED_EARLY;
    }
    return TR_OK;
}

static tr_status fire_early(interval_join *self, int64_t now_ms, tr_error *err) {
    int64_t due_ms, time_ms;
    tr_key timer;
    for (size_t count = 1; tr_timers_pop_due(self->early_fire_timers, now_ms, &due_ms, &timer); count++) {
        const tr_bytes key = {timer.data, timer.length - sizeof time_ms};
        memcpy(&time_ms, key.data + key.length, sizeof time_ms);
        key_rows *value = tr_map_find(self->map, tr_key_make_in_group(key, timer.group), TR_UPDATE);
        for (int side = 0; value && side < 2; side++)
            if (tr_join_keeps_unmatched(&self->join, side))
                TR_TRY(emit_unmatched_early(self, side, &value->sides[side], time_ms, err));
        if (count % KEYS_PER_BATCH == 0) TR_TRY(tr_collector_release(&self->join.out, err));
    }
    return tr_collector_release(&self->join.out, err);
}

/* Excludes expired rows, so that the matches of a late row do not depend on the time of the last sweep. */
static void set_candidate_range(const interval_join *self, int side, int64_t time_ms, int64_t now_ms,
                                const tr_btree *others, tr_probe *probe) {
    if (others->count == 0) return;
    int64_t first_ms = tr_saturating_add(time_ms, self->min_ms[side]);
    int64_t last_ms = tr_saturating_add(time_ms, self->max_ms[side]);
    bool all_stand = now_ms == TR_NO_WATERMARK || self->join.spec->never_expires[!side];
    int64_t oldest_ms = all_stand ? TR_NO_WATERMARK : tr_saturating_add(now_ms, -self->max_ms[!side]);
    probe->from = tr_timed_seek(others, TR_MAX(first_ms, oldest_ms));
    if (!probe->from.entry || tr_timed_get_time_ms(probe->from.entry) > last_ms) return;
    size_t end = tr_btree_get_index(others, tr_timed_seek_after(others, last_ms));
    probe->count = (uint32_t)(end - tr_btree_get_index(others, probe->from));
}

static void store_row(interval_join *self, int side, tr_key key, key_rows *value, int64_t time_ms, tr_bytes row,
                      int64_t matches) {
    int64_t row_expiry_ms = get_expiry_ms(self, side, time_ms);
    if (is_empty(value) || row_expiry_ms < value->first_expiry_ms) value->first_expiry_ms = row_expiry_ms;
    if (matches == 0 && tr_join_keeps_unmatched(&self->join, side)) {
        tr_timers_set(self->timers, row_expiry_ms, key);
        if (self->early_fire_timers) schedule_early_fire(self, key, time_ms);
    }
    tr_timed_add(self->map, &value->sides[side], time_ms, row)->tag = matches;
}

static void store_deferred_rows(void *join, int side, const tr_deferred_row *rows, size_t count) {
    interval_join *self = join;
    tr_operator *op = &self->join.op;
    const tr_arena_mark mark = tr_arena_save(op->scratch);
    tr_key *keys = TR_RAW_ARRAY(op->scratch, tr_key, count);
    key_rows **values = TR_RAW_ARRAY(op->scratch, key_rows *, count);
    for (size_t i = 0; i < count; i++) keys[i] = rows[i].key;
    tr_map_find_all(self->map, keys, count, TR_CREATE, (void **)values);
    tr_prefetch_rows((void **)values, count, side);
    for (size_t i = 0; i < count; i++)
        store_row(self, side, keys[i], values[i], rows[i].time_ms, rows[i].encoded, rows[i].matches);
    tr_arena_rewind(op->scratch, mark);
    tr_store_release_pointers(op->store);
}

/* Stores the deferred rows, for a checkpoint or to free their memory. */
static tr_status store_all_deferred_rows(tr_operator *op, tr_error *err) {
    for (int side = 0; side < 2; side++) tr_deferred_rows_shrink(&((interval_join *)op)->deferred[side], 0);
    tr_store_reserve_memory(op->store, 0);
    return TR_OK;
}

static tr_status expire_deferred_rows(interval_join *self, int64_t now_ms, tr_error *err) {
    tr_operator *op = &self->join.op;
    for (int side = 0; side < 2; side++) tr_deferred_rows_expire(&self->deferred[side], now_ms);
    const size_t bytes = self->deferred[TR_LEFT_SIDE].bytes + self->deferred[TR_RIGHT_SIDE].bytes;
    return tr_store_reserve_memory(op->store, bytes) ? TR_OK : store_all_deferred_rows(op, err);
}

static bool can_defer_rows(const interval_join *self, int side) {
    return !tr_join_keeps_unmatched(&self->join, side) && !self->join.spec->never_expires[side];
}

static tr_vector get_times(interval_join *self, int side, const tr_batch *rows, int64_t now_ms) {
    if (!self->join.spec->processing_time) return rows->columns[self->join.spec->time_columns[side]];
    int64_t *times = TR_RAW_ARRAY(self->join.op.scratch, int64_t, rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++) times[row] = now_ms;
    return (tr_vector){.row_count = rows->row_count, .values = times};
}

/* A late row is still joined with the stored rows. It counts as dropped only if it is not stored and emitted
 * nothing. */
static tr_status drop_late_rows(interval_join *self, int side, const tr_batch *rows, const tr_probe *probes,
                                tr_error *err) {
    tr_operator *op = &self->join.op;
    if (self->join.spec->processing_time || tr_join_has_non_expiring_side(self->join.spec) ||
        tr_join_keeps_unmatched(&self->join, side))
        return TR_OK;
    const tr_vector *times = &rows->columns[self->join.spec->time_columns[side]];
    for (size_t row = 0; row < rows->row_count; row++) {
        int64_t time_ms = TR_VALUES(times, int64_t)[row];
        bool too_late = time_ms < op->watermark_ms && get_expiry_ms(self, side, time_ms) <= op->watermark_ms;
        if (too_late && probes[row].matches == 0 && !tr_is_null(times, row)) TR_TRY(tr_drop_late(op, rows, row, err));
    }
    return TR_OK;
}

static tr_status join_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    interval_join *self = (interval_join *)op;
    int64_t now_ms = get_now_ms(self);
    tr_vector time_column = get_times(self, input, rows, now_ms);
    const int64_t *times = time_column.values;
    tr_key *keys = tr_keys_encode(op->scratch, rows, self->join.spec->keys[input]);
    TR_TRY(expire_deferred_rows(self, now_ms, err));
    tr_deferred_rows_write_matching(&self->deferred[!input], keys, rows->row_count);
    const bool defers = can_defer_rows(self, input) && tr_deferred_rows_admit(&self->deferred[input], rows->row_count);
    key_rows **values = TR_RAW_ARRAY(op->scratch, key_rows *, rows->row_count);
    tr_map_find_all(self->map, keys, rows->row_count, defers ? TR_UPDATE : TR_CREATE, (void **)values);
    for (int side = 0; side < 2; side++) tr_prefetch_rows((void **)values, rows->row_count, side);
    tr_probe *probes = tr_join_create_probes(&self->join, input, rows);
    for (size_t row = 0; row < rows->row_count; row++) {
        bool timeless = tr_is_null(&time_column, row);
        if (!timeless && values[row])
            set_candidate_range(self, input, times[row], now_ms, &values[row]->sides[!input], &probes[row]);
        probes[row].finalized |= timeless || get_expiry_ms(self, input, times[row]) <= now_ms;
    }
    TR_TRY(tr_join_probe(&self->join, input, rows, probes, err));
    tr_selection stored = tr_join_select_unfinalized(&self->join, probes, rows->row_count);
    tr_bytes *encoded = tr_encode_selected(op->scratch, rows, stored);
    tr_deferred_row *deferred = TR_RAW_ARRAY(op->scratch, tr_deferred_row, defers ? stored.count : 0);
    for (size_t i = 0; i < stored.count; i++) {
        uint32_t row = stored.rows[i];
        if (defers)
            deferred[i] = (tr_deferred_row){keys[row], encoded[i], times[row], get_expiry_ms(self, input, times[row]),
                                            probes[row].matches};
        else
            store_row(self, input, keys[row], values[row], times[row], encoded[i], probes[row].matches);
    }
    if (defers) tr_deferred_rows_append(&self->deferred[input], deferred, stored.count);
    if (stored.count < rows->row_count) {
        for (size_t row = 0; row < rows->row_count; row++)
            if (values[row] && is_empty(values[row])) tr_map_remove(self->map, values[row]);
        TR_TRY(drop_late_rows(self, input, rows, probes, err));
    }
    self->rows_until_sweep -= (int64_t)rows->row_count;
    if (is_sweep_due(self, now_ms)) TR_TRY(sweep_expired(self, now_ms, err));
    return schedule_wakeup(op, err);
}

static tr_status on_watermark(tr_operator *op, tr_error *err) {
    if (op->node->join.early_fire_clock == TR_EVENT_TIME)
        TR_TRY(fire_early((interval_join *)op, op->watermark_ms, err));
    bool applies = !op->node->join.processing_time || op->watermark_ms == TR_FINAL_WATERMARK;
    if (!applies) return TR_OK;
    TR_TRY(expire_deferred_rows((interval_join *)op, op->watermark_ms, err));
    return fire_timers(op, op->watermark_ms, err);
}

static tr_status on_clock(tr_operator *op, int64_t now_ms, tr_error *err) {
    if (op->node->join.early_fire_clock == TR_PROCESSING_TIME) TR_TRY(fire_early((interval_join *)op, now_ms, err));
    return op->node->join.processing_time ? fire_timers(op, now_ms, err) : schedule_wakeup(op, err);
}

/* Just before the earliest time that a stored row may have. */
static int64_t get_output_watermark(tr_operator *op) {
    const interval_join *self = (const interval_join *)op;
    if (self->join.spec->processing_time || op->watermark_ms == TR_FINAL_WATERMARK) return op->watermark_ms;
    int64_t longest_ms = TR_MAX(self->max_ms[TR_LEFT_SIDE], self->max_ms[TR_RIGHT_SIDE]);
    return tr_saturating_add(op->watermark_ms, -TR_MAX(longest_ms, 0) - 1);
}

const tr_operator_ops tr_interval_join_ops = {
    sizeof(interval_join),
    .open = open_interval,
    .start = start_interval,
    .batch = join_batch,
    .watermark = on_watermark,
    .get_output_watermark = get_output_watermark,
    .clock = on_clock,
    .input_ended = tr_join_end_input,
    .snapshot = store_all_deferred_rows,
    .close = close_interval,
};
