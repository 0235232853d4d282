/* triggered_window_aggregate.c: a window aggregate with early or late firing. Since it may emit a window at any time,
 * it shares no slices: each window has its own map of groups, and a group stores the row that it last emitted. */
#include "operator/aggregate/aggregate_operator.h"
#include "operator/collector.h"
#include "operator/window/slices.h"
#include "plan/stored_names.h"
#include "state/timers.h"

/* A group starts with a tr_btree that holds its emitted row, if any. */
typedef struct {
    int64_t row_count;
    bool has_timer;
} group_state;

typedef struct {
    tr_aggregate_operator aggregate;
    const tr_window_spec *window;
    const tr_window_trigger *trigger;
    const tr_zone *zone;
    tr_namespaced_map *windows; /* By window end. */
    tr_timers *timers;          /* In processing time. Each key ends with the window's end. */
    int64_t fired_end_ms;       /* The end of the last window that this run has fired on time. */
    tr_collector out;
} triggered_aggregate;

/* Groups whose results are to be emitted. A group may occur several times. */
typedef struct {
    tr_group_batch run;
    int64_t *ends_ms;
    bool *is_empty;
} firing_list;

static tr_status open_triggered(tr_operator *op, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)op;
    TR_TRY(tr_aggregate_operator_open(&self->aggregate, 1, sizeof(group_state), err));
    self->window = &self->aggregate.spec->window;
    self->trigger = &self->aggregate.spec->trigger;
    self->zone = tr_window_spec_get_zone(op, self->window);
    self->aggregate.descriptor.name = TR_STATE_TRIGGERED_GROUPS;
    self->windows = tr_store_declare_namespaced_map(op->store, &self->aggregate.descriptor);
    self->timers = tr_store_declare_timers(op->store, TR_STATE_DUE_TIMERS);
    self->fired_end_ms = INT64_MIN;
    self->out = tr_collector_create(op, false);
    self->out.types[0] = op->node->row;
    return TR_OK;
}

static group_state *get_state(const triggered_aggregate *self, void *group) {
    return tr_group_get_private_state(&self->aggregate, group);
}

static int64_t get_drop_ms(const triggered_aggregate *self, int64_t end_ms) {
    return tr_saturating_add(tr_window_get_close_ms(self->zone, end_ms), self->trigger->allowed_lateness_ms);
}

static tr_status schedule_wakeup(tr_operator *op, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)op;
    int64_t end_ms;
    op->wake_at_ms = TR_NEVER;
    if (tr_namespaced_map_seek(self->windows, INT64_MIN, &end_ms))
        tr_window_wake_after(op, self->window, tr_window_get_close_ms(self->zone, end_ms));
    op->wake_at_ms = TR_MIN(op->wake_at_ms, tr_timers_get_earliest(self->timers));
    return TR_OK;
}

/* ---- Output ---- */

static firing_list make_firing_list(tr_arena *arena, size_t capacity) {
    return (firing_list){{0, TR_RAW_ARRAY(arena, void *, capacity), TR_RAW_ARRAY(arena, tr_key, capacity)},
                         TR_RAW_ARRAY(arena, int64_t, capacity),
                         TR_RAW_ARRAY(arena, bool, capacity)};
}

static void add_firing(const triggered_aggregate *self, firing_list *list, void *group, tr_key key, int64_t end_ms) {
    const size_t index = list->run.count++;
    list->run.groups[index] = group;
    list->run.keys[index] = key;
    list->ends_ms[index] = end_ms;
    list->is_empty[index] = get_state(self, group)->row_count == 0;
}

static void fill_window_columns(triggered_aggregate *self, int64_t *ends_ms, tr_batch *rows) {
    tr_operator *op = &self->aggregate.base;
    int64_t *starts_ms = TR_RAW_ARRAY(op->scratch, int64_t, rows->row_count);
    for (size_t i = 0; i < rows->row_count; i++) starts_ms[i] = tr_window_get_start_ms(self->window, ends_ms[i]);
    tr_window_fill_columns(op, self->zone, starts_ms, ends_ms, rows);
}

/* Emits the difference between each group's emitted row and its row in `rows`, which lacks the window's columns. */
static tr_status emit_changes(triggered_aggregate *self, const firing_list *list, tr_batch *rows, tr_error *err) {
    fill_window_columns(self, list->ends_ms, rows);
    const tr_bytes *encoded = tr_rows_encode(self->aggregate.base.scratch, rows);
    for (size_t i = 0; i < list->run.count; i++) {
        tr_btree *emitted = list->run.groups[i];
        tr_btree_cursor cursor = tr_btree_seek_first(emitted);
        const tr_btree_entry *old = cursor.entry;
        const bool is_empty = list->is_empty[i];
        if (old ? !is_empty && tr_bytes_equal(tr_btree_entry_get_value(old), encoded[i]) : is_empty) continue;
        tr_map *map = tr_namespaced_map_find(self->windows, list->ends_ms[i], false);
        tr_map_mark_dirty(map, emitted);
        if (old) {
            TR_TRY(tr_collect(&self->out, is_empty ? TR_DELETE : TR_UPDATE_BEFORE, tr_btree_entry_get_value(old), err));
            tr_btree_remove(map, emitted, &cursor);
        }
        if (is_empty) continue;
        tr_btree_insert(map, emitted, TR_BYTES(""), encoded[i]);
        TR_TRY(tr_collect(&self->out, old ? TR_UPDATE_AFTER : TR_INSERT, encoded[i], err));
    }
    return tr_collector_flush(&self->out, err);
}

static tr_status fire_groups(triggered_aggregate *self, const firing_list *list, tr_error *err) {
    if (list->run.count == 0) return TR_OK;
    tr_batch rows;
    TR_TRY(tr_groups_read(&self->aggregate, &list->run, &rows, err));
    return emit_changes(self, list, &rows, err);
}

static firing_list list_window_groups(triggered_aggregate *self, const tr_group_batch *run, int64_t end_ms) {
    firing_list list = make_firing_list(self->aggregate.base.scratch, run->count);
    for (size_t i = 0; i < run->count; i++) add_firing(self, &list, run->groups[i], run->keys[i], end_ms);
    return list;
}

static tr_status fire_window_groups(tr_aggregate_operator *aggregate, const tr_group_batch *run, void *end_ms,
                                    tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)aggregate;
    const firing_list list = list_window_groups(self, run, *(int64_t *)end_ms);
    return fire_groups(self, &list, err);
}

static size_t get_max_firings(const triggered_aggregate *self) {
    return TR_MIN(self->aggregate.base.context->batch_rows, self->aggregate.accumulators.max_running_rows);
}

/* ---- Input ---- */

/* The delay after which a change to the window is emitted; TR_NEVER if it waits for the window's end. */
static int64_t get_firing_delay_ms(const triggered_aggregate *self, int64_t end_ms) {
    if (tr_window_get_close_ms(self->zone, end_ms) <=
        tr_window_get_late_threshold_ms(&self->aggregate.base, self->window))
        return self->trigger->late_delay_ms;
    return self->trigger->fires_early ? self->trigger->early_delay_ms : TR_NEVER;
}

/* Accumulates each selected row in the window that ends at its element of `ends_ms`. */
static tr_status accumulate_rows(triggered_aggregate *self, const tr_batch *input, tr_selection selection,
                                 const int64_t *ends_ms, tr_error *err) {
    tr_aggregate_operator *aggregate = &self->aggregate;
    tr_arena *scratch = aggregate->base.scratch;
    const tr_arena_mark mark = tr_arena_save(scratch);
    const int64_t now_ms = tr_get_processing_time_ms(&aggregate->base);
    const tr_batch rows = tr_batch_gather(scratch, input, selection);
    const tr_key *keys = tr_keys_encode(scratch, &rows, aggregate->spec->keys);
    tr_accumulator_input updates;
    TR_TRY(tr_groups_evaluate_inputs(aggregate, &rows, &updates, err));
    void **groups = TR_RAW_ARRAY(scratch, void *, rows.row_count);
    tr_map **maps = TR_RAW_ARRAY(scratch, tr_map *, rows.row_count);
    int8_t *weights = TR_RAW_ARRAY(scratch, int8_t, rows.row_count);
    uint8_t *fires_now = TR_RAW_ARRAY(scratch, uint8_t, rows.row_count);
    firing_list list = make_firing_list(scratch, rows.row_count);
    for (size_t row = 0; row < rows.row_count; row++) {
        maps[row] = tr_namespaced_map_find(self->windows, ends_ms[row], true);
        groups[row] = tr_map_find(maps[row], keys[row], TR_CREATE);
        group_state *state = get_state(self, groups[row]);
        /* In processing time, a retraction may arrive in a later window than its row. */
        weights[row] = state->row_count + updates.weights[row] < 0 ? 0 : updates.weights[row];
        state->row_count += weights[row];
        const int64_t delay_ms = get_firing_delay_ms(self, ends_ms[row]);
        fires_now[row] = delay_ms == 0;
        if (fires_now[row]) {
            add_firing(self, &list, groups[row], keys[row], ends_ms[row]);
        } else if (delay_ms != TR_NEVER && !state->has_timer) {
            tr_timers_set(self->timers, tr_saturating_add(now_ms, delay_ms),
                          tr_key_extend(scratch, keys[row], (tr_bytes){(const char *)&ends_ms[row], sizeof *ends_ms}));
            state->has_timer = true;
        }
    }
    updates.groups = groups;
    updates.maps = aggregate->accumulators.may_use_pages ? maps : nullptr;
    updates.weights = weights;
    if (list.run.count) {
        updates.running_results = tr_accumulators_create_builders(&aggregate->accumulators, scratch, list.run.count);
        updates.needs_result = fires_now;
    }
    TR_TRY(tr_accumulators_accumulate(&aggregate->accumulators, &updates, err));
    if (list.run.count) {
        tr_batch results = tr_groups_make_output(aggregate, list.run.keys, list.run.count);
        tr_groups_put_results(aggregate, updates.running_results, &results);
        TR_TRY(emit_changes(self, &list, &results, err));
    }
    tr_arena_rewind(scratch, mark);
    tr_store_release_pointers(aggregate->base.store);
    return TR_OK;
}

static tr_status add_rows(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)op;
    const tr_vector times = tr_window_get_wall_times(op, self->window, rows);
    const int64_t late_ms = tr_window_get_late_threshold_ms(op, self->window),
                  step_ms = tr_window_get_step_ms(self->window);
    const size_t capacity = get_max_firings(self);
    tr_selection assigned = {TR_RAW_ARRAY(op->scratch, uint32_t, capacity), 0};
    int64_t *ends_ms = TR_RAW_ARRAY(op->scratch, int64_t, capacity);
    for (uint32_t row = 0; row < rows->row_count; row++) {
        if (tr_is_null(&times, row)) continue;
        const tr_slice slice = tr_window_get_slice(self->window, TR_VALUES(&times, int64_t)[row]);
        /* From the last window to the first, which is Flink's order. */
        for (int64_t end_ms = slice.last_window_ms; end_ms >= slice.first_window_ms; end_ms -= step_ms) {
            if (get_drop_ms(self, end_ms) <= late_ms) {
                if (end_ms == slice.last_window_ms) TR_TRY(tr_drop_late(op, rows, row, err));
                break;
            }
            ends_ms[assigned.count] = end_ms;
            assigned.rows[assigned.count++] = row;
            if (assigned.count < capacity) continue;
            TR_TRY(accumulate_rows(self, rows, assigned, ends_ms, err));
            assigned.count = 0;
        }
    }
    if (assigned.count) TR_TRY(accumulate_rows(self, rows, assigned, ends_ms, err));
    return schedule_wakeup(op, err);
}

/* ---- Time ---- */

static tr_status close_windows(tr_operator *op, int64_t progress_ms, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)op;
    int64_t end_ms;
    tr_map *map;
    while ((map = tr_namespaced_map_seek(self->windows, INT64_MIN, &end_ms)) &&
           get_drop_ms(self, end_ms) <= progress_ms) {
        TR_TRY(tr_groups_visit(&self->aggregate, map, fire_window_groups, &end_ms, err));
        tr_namespaced_map_drop(self->windows, end_ms);
    }
    while ((map = tr_namespaced_map_seek(self->windows, self->fired_end_ms + 1, &end_ms)) &&
           tr_window_get_close_ms(self->zone, end_ms) <= progress_ms) {
        TR_TRY(tr_groups_visit(&self->aggregate, map, fire_window_groups, &end_ms, err));
        self->fired_end_ms = end_ms;
    }
    return schedule_wakeup(op, err);
}

static tr_status fire_timers(triggered_aggregate *self, int64_t now_ms, tr_error *err) {
    tr_operator *op = &self->aggregate.base;
    const tr_arena_mark mark = tr_arena_save(op->scratch);
    while (tr_timers_has_due(self->timers, now_ms)) {
        firing_list list = make_firing_list(op->scratch, get_max_firings(self));
        int64_t due_ms, end_ms;
        tr_key timer;
        for (size_t i = 0; i < get_max_firings(self) && tr_timers_pop_due(self->timers, now_ms, &due_ms, &timer); i++) {
            const tr_key key = tr_key_make_in_group((tr_bytes){timer.data, timer.length - sizeof end_ms}, timer.group);
            memcpy(&end_ms, key.data + key.length, sizeof end_ms);
            tr_map *map = tr_namespaced_map_find(self->windows, end_ms, false);
            void *group = map ? tr_map_find(map, key, TR_UPDATE) : nullptr;
            if (!group) continue;
            get_state(self, group)->has_timer = false;
            add_firing(self, &list, group, key, end_ms);
        }
        TR_TRY(fire_groups(self, &list, err));
        tr_arena_rewind(op->scratch, mark);
        tr_store_release_pointers(op->store);
    }
    return TR_OK;
}

static tr_status on_watermark(tr_operator *op, tr_error *err) {
    return close_windows(op, tr_window_get_progress_ms(op, &op->node->aggregate.window), err);
}

static tr_status on_clock(tr_operator *op, int64_t now_ms, tr_error *err) {
    TR_TRY(fire_timers((triggered_aggregate *)op, now_ms, err));
    return on_watermark(op, err);
}

static tr_status close_all(tr_operator *op, tr_error *err) { return close_windows(op, TR_FINAL_WATERMARK, err); }

static tr_status dump_groups(tr_aggregate_operator *aggregate, const tr_group_batch *run, void *end_ms, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)aggregate;
    tr_batch rows;
    TR_TRY(tr_groups_read(aggregate, run, &rows, err));
    fill_window_columns(self, list_window_groups(self, run, *(int64_t *)end_ms).ends_ms, &rows);
    return tr_emit(&aggregate->base, &rows, err);
}

static tr_status dump_windows(tr_operator *op, tr_error *err) {
    triggered_aggregate *self = (triggered_aggregate *)op;
    int64_t end_ms = INT64_MIN;
    for (tr_map *map; (map = tr_namespaced_map_seek(self->windows, end_ms, &end_ms)); end_ms++)
        TR_TRY(tr_groups_visit(&self->aggregate, map, dump_groups, &end_ms, err));
    return TR_OK;
}

const tr_operator_ops tr_triggered_window_aggregate_ops = {.size = sizeof(triggered_aggregate),
                                                           .open = open_triggered,
                                                           .start = schedule_wakeup,
                                                           .batch = add_rows,
                                                           .watermark = on_watermark,
                                                           .clock = on_clock,
                                                           .finish = close_all,
                                                           .dump_state = dump_windows,
                                                           .close = tr_aggregate_operator_close};
