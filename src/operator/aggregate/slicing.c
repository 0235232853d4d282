#include "operator/aggregate/slicing.h"

#include "column/row.h"
#include "operator/window/slices.h"

static tr_vector get_wall_times(tr_aggregate_operator *self, const tr_batch *rows) {
    if (self->spec->phase != TR_GLOBAL) return tr_window_get_wall_times(&self->base, &self->spec->window, rows);
    const int64_t *slices_ms = rows->columns[self->spec->keys.count].values;
    tr_vector times = tr_vector_make(self->base.scratch, tr_type_from_kind(TR_TIMESTAMP), rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++) TR_VALUES(&times, int64_t)[row] = slices_ms[row] - 1;
    return times;
}

static const tr_bytes *encode_attached_starts(tr_aggregate_operator *self, const tr_batch *rows) {
    tr_arena *scratch = self->base.scratch;
    if (self->spec->phase != TR_GLOBAL) {
        tr_vector column = rows->columns[self->spec->window.start_column];
        column.nulls = nullptr; /* The rows have ends, so they have starts, and these are all of one length. */
        return tr_rows_encode(scratch,
                              &(tr_batch){.row_count = rows->row_count, .column_count = 1, .columns = &column});
    }
    tr_bytes *starts = TR_RAW_ARRAY(scratch, tr_bytes, rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++)
        starts[row] =
            (tr_bytes){tr_get_bytes(&rows->columns[rows->column_count - 1], row).data + 1, TR_WINDOW_START_BYTES};
    return starts;
}

/* The index of the first row after `first` that is not in `slice`. */
static size_t find_slice_end(tr_vector times, size_t first, tr_slice slice) {
    const int64_t *wall_ms = times.values;
    size_t end = first + 1;
    while (end < times.row_count && !tr_is_null(&times, end) && wall_ms[end] >= slice.start_ms &&
           wall_ms[end] < slice.end_ms)
        end++;
    return end;
}

tr_status tr_slice_rows(tr_aggregate_operator *self, const tr_batch *rows, tr_sliced_rows *out, tr_error *err) {
    tr_operator *op = &self->base;
    const tr_window_spec *spec = &self->spec->window;
    int64_t *slices_ms = TR_NEW_ARRAY(op->scratch, int64_t, rows->row_count);
    *out = (tr_sliced_rows){*rows, slices_ms, nullptr};
    if (spec->kind == TR_NO_WINDOW) return TR_OK;

    const tr_vector times = get_wall_times(self, rows);
    const tr_zone *zone = tr_window_spec_get_zone(op, spec);
    const int64_t late_ms = tr_window_get_late_threshold_ms(op, spec);
    tr_selection kept = {TR_RAW_ARRAY(op->scratch, uint32_t, rows->row_count), 0};
    for (size_t first = 0, end = 1; first < rows->row_count; first = end++) {
        if (tr_is_null(&times, first)) continue;
        const tr_slice slice = tr_window_get_slice(spec, TR_VALUES(&times, int64_t)[first]);
        end = find_slice_end(times, first, slice);
        if (slice.first_window_ms > slice.last_window_ms) continue;
        if (TR_UNLIKELY(tr_window_get_close_ms(zone, slice.last_window_ms) <= late_ms)) {
            for (size_t row = first; row < end; row++) TR_TRY(tr_drop_late(op, rows, row, err));
            continue;
        }
        for (size_t i = 0; i < end - first; i++) {
            slices_ms[kept.count + i] = slice.end_ms;
            kept.rows[kept.count + i] = (uint32_t)(first + i);
        }
        kept.count += end - first;
    }
    if (kept.count < rows->row_count) out->rows = tr_batch_gather(op->scratch, rows, kept);
    if (spec->kind == TR_ATTACHED) out->starts = encode_attached_starts(self, &out->rows);
    return TR_OK;
}

/* Consecutive copies of one key that have the same start share their result. */
static void append_window_starts(tr_arena *scratch, tr_key *keys, const tr_bytes *starts, size_t count) {
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && keys[end].data == keys[first].data && tr_bytes_equal(starts[end], starts[first])) end++;
        const tr_key extended = tr_key_extend(scratch, keys[first], starts[first]);
        for (size_t row = first; row < end; row++) keys[row] = extended;
    }
}

tr_status tr_slices_accumulate(tr_aggregate_operator *self, tr_namespaced_map *slices, const tr_sliced_rows *sliced,
                               size_t *new_groups, tr_error *err) {
    tr_arena *scratch = self->base.scratch;
    const size_t count = sliced->rows.row_count;
    if (count == 0) return TR_OK;
    /* Without a key, one look-up serves all the rows of a slice. */
    const bool keyless = self->spec->keys.count == 0 && !sliced->starts;
    tr_key *keys = tr_keys_encode(scratch, keyless ? &(tr_batch){.row_count = 1} : &sliced->rows, self->spec->keys);
    if (sliced->starts) append_window_starts(scratch, keys, sliced->starts, count);
    void **groups = TR_RAW_ARRAY(scratch, void *, count);
    tr_map **maps = tr_groups_repeat_map(self, nullptr, count);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && sliced->slices_ms[end] == sliced->slices_ms[first]) end++;
        tr_map *window_end_ms = tr_namespaced_map_find(slices, sliced->slices_ms[first], true);
        const size_t before = new_groups ? tr_map_get_count(window_end_ms) : 0;
        for (size_t row = first; maps && row < end; row++) maps[row] = window_end_ms;
        if (keyless) {
            void *group = tr_map_find(window_end_ms, *keys, TR_CREATE);
            for (size_t row = first; row < end; row++) groups[row] = group;
        } else {
            tr_map_find_all(window_end_ms, keys + first, end - first, TR_CREATE, groups + first);
        }
        if (new_groups) *new_groups += tr_map_get_count(window_end_ms) - before;
    }
    return tr_groups_accumulate(self, &sliced->rows, groups, maps, err);
}
