#include "operator/over/sweep.h"

#include <stdckdint.h>

#include "column/calendar.h"
#include "column/decimal.h"
#include "column/row.h"
#include "expr/aggregate/values.h"

/* Compares `row` with the frame bound at `offset` from `current`. A NULL is within range of NULL only. */
static int compare_to_bound(const tr_over *self, const tr_btree_entry *row, const tr_btree_entry *current,
                            int64_t offset, int scale) {
    const char *a = tr_btree_entry_get_value(row).data, *b = tr_btree_entry_get_value(current).data;
    if ((offset == 0 && !self->by_arrival) || !a[0] || !b[0])
        return tr_bytes_compare(tr_btree_entry_get_key(row), tr_btree_entry_get_key(current));
    const tr_layout layout = tr_type_get_layout(self->range_type);
    const int direction = self->spec->order.items[0].descending ? -1 : 1;
    const tr_int128 value = tr_values_to_ordered(layout, a + 1), origin = tr_values_to_ordered(layout, b + 1);
    const bool in_ns = layout == TR_LAYOUT_I128 && tr_is_timestamp(self->range_type);
    const tr_int128 distance = (tr_int128)offset * direction * (in_ns ? TR_NS_PER_MS : 1);
    tr_int128 bound;
    if (tr_is_floating(self->range_type))
        bound = tr_double_to_ordered(tr_double_from_ordered((int64_t)origin) +
                                     (double)distance / (double)tr_powers_of_ten[TR_MAX(scale, 0)]);
    else if (ckd_mul(&bound, distance, tr_powers_of_ten[TR_MAX(-scale, 0)]) || ckd_add(&bound, bound, origin))
        return offset < 0 ? 1 : -1;
    return TR_COMPARE(value, bound) * direction;
}

typedef struct {
    tr_btree_cursor first, end;
} frame_cursors;

static tr_status slide_frame(tr_over *self, int index, void *partition, frame_cursors *cursors,
                             const tr_btree_entry *current, tr_error *err) {
    const tr_window_frame bounds = self->frames.items[index].bounds;
    tr_over_progress *progress = tr_over_get_progress(self, partition);
    int64_t *first = &progress->frame_ranges[index].first, *end = &progress->frame_ranges[index].end;
    for (; *end < progress->finalized; ++*end, tr_btree_cursor_next(&cursors->end)) {
        if (bounds.to != TR_UNBOUNDED_FOLLOWING &&
            (bounds.range ? compare_to_bound(self, cursors->end.entry, current, bounds.to, bounds.scale) > 0
                          : *end - progress->next > bounds.to))
            break;
        TR_TRY(tr_over_queue_frame_update(self, index, partition, cursors->end.entry, 1, err));
    }
    if (bounds.from == TR_UNBOUNDED_PRECEDING) return TR_OK;
    for (; *first < *end; ++*first, tr_btree_cursor_next(&cursors->first)) {
        if (bounds.range ? compare_to_bound(self, cursors->first.entry, current, bounds.from, bounds.scale) >= 0
                         : *first - progress->next >= bounds.from)
            break;
        TR_TRY(tr_over_queue_frame_update(self, index, partition, cursors->first.entry, -1, err));
    }
    return TR_OK;
}

static void start_peer_group(const tr_over *self, tr_over_progress *progress, tr_btree_cursor cursor) {
    const tr_bytes key = tr_btree_entry_get_key(cursor.entry);
    progress->rank = progress->peers_end = progress->next + 1;
    progress->dense_rank++;
    for (; !self->by_arrival && progress->peers_end < progress->finalized; progress->peers_end++) {
        tr_btree_cursor_next(&cursor);
        if (!tr_bytes_equal(tr_btree_entry_get_key(cursor.entry), key)) return;
    }
}

static int64_t get_tile(int64_t row_index, int64_t rows, int64_t tiles) {
    const int64_t size = rows / tiles, larger = rows % tiles, in_larger = larger * (size + 1);
    return 1 + (row_index < in_larger ? row_index / (size + 1) : larger + (row_index - in_larger) / size);
}

/* The distance from `row` to the row that LAG or LEAD reads. A NULL offset is beyond any partition. */
static int64_t get_row_offset(const tr_over *self, const tr_over_ranking_call *call, const tr_btree_entry *row) {
    if (call->offset < 0) return call->argument;
    const char *value = tr_btree_entry_get_value(row).data;
    for (int i = 0; i < call->offset; i++) value = tr_value_skip(tr_type_get_child(self->stored_type, i), value);
    if (!value[0]) return -INT64_MAX;
    const tr_layout layout = tr_type_get_layout(tr_type_get_child(self->stored_type, call->offset));
    return (int64_t)TR_MAX(tr_values_to_ordered(layout, value + 1), -INT64_MAX) * call->argument;
}

static tr_ranking_value get_ranking_value(const tr_over *self, const tr_over_ranking_call *call, void *partition,
                                          const tr_btree_entry *row) {
    const tr_over_progress *at = tr_over_get_progress(self, partition);
    switch (call->function) {
    case TR_RANKING_ROW_NUMBER: return (tr_ranking_value){.integer = at->next + 1};
    case TR_RANKING_RANK: return (tr_ranking_value){.integer = at->rank};
    case TR_RANKING_DENSE_RANK: return (tr_ranking_value){.integer = at->dense_rank};
    case TR_RANKING_NTILE: return (tr_ranking_value){.integer = get_tile(at->next, at->finalized, call->argument)};
    case TR_RANKING_CUME_DIST: return (tr_ranking_value){.fraction = (double)at->peers_end / (double)at->finalized};
    case TR_RANKING_PERCENT_RANK:
        return (tr_ranking_value){.fraction = (double)(at->rank - 1) / (double)TR_MAX(at->finalized - 1, 1)};
    default: {
        const int64_t other = tr_saturating_add(at->next, get_row_offset(self, call, row));
        const tr_btree_entry *neighbor = other < 0 ? nullptr : tr_over_seek_row(self, partition, other).entry;
        return (tr_ranking_value){.offset_row = neighbor ? tr_btree_entry_get_value(neighbor) : (tr_bytes){0}};
    }
    }
}

static bool is_ready(const tr_over *self, const tr_over_progress *progress, const tr_btree_entry *row,
                     int64_t complete_ms) {
    if (!row || progress->next == progress->finalized) return false;
    if (complete_ms == TR_FINAL_WATERMARK) return true;
    int64_t rows_ahead = self->rows_ahead;
    for (int i = 0; i < self->ranking_calls.count; i++)
        if (self->ranking_calls.items[i].offset >= 0)
            rows_ahead = TR_MAX(rows_ahead, get_row_offset(self, &self->ranking_calls.items[i], row));
    return !self->needs_partition_end && progress->finalized - progress->next > rows_ahead &&
           tr_saturating_add(row->tag, self->range_ahead) <= complete_ms;
}

tr_status tr_over_sweep(tr_over *self, void *partition, int64_t complete_ms, tr_error *err) {
    tr_over_progress *progress = tr_over_get_progress(self, partition);
    if (complete_ms == TR_FINAL_WATERMARK) progress->finalized = progress->dropped + tr_over_get_rows(partition)->count;
    tr_btree_cursor current = tr_over_seek_row(self, partition, progress->next);
    if (!is_ready(self, progress, current.entry, complete_ms)) return TR_OK;

    const tr_arena_mark mark = tr_arena_save(self->base.scratch);
    frame_cursors *cursors = TR_RAW_ARRAY(self->base.scratch, frame_cursors, self->frames.count);
    for (int i = 0; i < self->frames.count; i++)
        cursors[i] = (frame_cursors){tr_over_seek_row(self, partition, progress->frame_ranges[i].first),
                                     tr_over_seek_row(self, partition, progress->frame_ranges[i].end)};
    for (; is_ready(self, progress, current.entry, complete_ms); progress->next++, tr_btree_cursor_next(&current)) {
        for (int i = 0; i < self->frames.count; i++)
            TR_TRY(slide_frame(self, i, partition, &cursors[i], current.entry, err));
        if (self->ranking_calls.count && progress->next >= progress->peers_end)
            start_peer_group(self, progress, current);
        for (int i = 0; i < self->ranking_calls.count; i++)
            tr_over_queue_ranking_value(
                self, i, get_ranking_value(self, &self->ranking_calls.items[i], partition, current.entry));
        TR_TRY(tr_over_queue_output_row(self, partition, current.entry, err));
    }
    tr_arena_rewind(self->base.scratch, mark);
    return TR_OK;
}

void tr_over_trim(tr_over *self, tr_map *map, void *partition) {
    tr_over_progress *progress = tr_over_get_progress(self, partition);
    int64_t needed = progress->next - self->rows_behind;
    for (int i = 0; i < self->frames.count; i++) {
        const bool slides = self->frames.items[i].bounds.from != TR_UNBOUNDED_PRECEDING;
        needed = TR_MIN(needed, slides ? progress->frame_ranges[i].first : progress->frame_ranges[i].end);
    }
    tr_btree *rows = tr_over_get_rows(partition);
    for (tr_btree_cursor first = tr_btree_seek_first(rows); progress->dropped < needed; progress->dropped++)
        tr_btree_remove(map, rows, &first);
}

void tr_over_restart(tr_over *self, void *partition) {
    for (int i = 0; i < self->frames.count; i++) tr_accumulators_reset(&self->frames.items[i].accumulators, partition);
    memset(tr_over_get_progress(self, partition), 0, offsetof(tr_over_progress, frame_ranges[self->frames.count]));
}
