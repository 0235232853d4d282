/* over_partitions.c: converts the partitions of the OVER operators. */
#include "column/row.h"
#include "expr/aggregate/accumulator_conversion.h"
#include "operator/conversion/internal.h"
#include "operator/over/over.h"

/* A stored row ends with the input's columns, from which the new calls' inputs are evaluated. */
static tr_status convert_rows(const tr_conversion *self, tr_btree *saved_rows, tr_btree *rows, tr_error *err) {
    tr_over *saved = (tr_over *)self->saved, *over = (tr_over *)self->op;
    tr_arena *scratch = self->op->scratch;
    const tr_ints input_columns = self->mapping->columns[0];
    const int first_column =
        saved->stored_type->fields.count - tr_node_get_width(tr_node_get_input(saved->base.node, 0));
    tr_ints columns = {};
    for (int i = 0; i < input_columns.count; i++)
        TR_PUSH(scratch, columns, input_columns.items[i] < 0 ? -1 : first_column + input_columns.items[i]);
    const tr_arena_mark mark = tr_arena_save(scratch);
    for (tr_btree_cursor cursor = tr_btree_seek_first(saved_rows); cursor.entry;
         tr_advance_tree_copy(saved_rows, &cursor, rows)) {
        const tr_batch row = tr_convert_row(scratch, tr_btree_entry_get_value(cursor.entry), saved->stored_type,
                                            tr_node_get_input(self->op->node, 0)->row, columns);
        const tr_bytes *encoded;
        TR_TRY(tr_over_encode(over, &row, &cursor.entry->tag, &encoded, err));
        const tr_bytes sort_key =
            cursor.entry->key_length ? *tr_sort_keys_encode(scratch, &row, over->spec->order) : (tr_bytes){};
        tr_btree_insert(self->map, rows, sort_key, *encoded)->tag = cursor.entry->tag;
        tr_arena_rewind(scratch, mark);
    }
    return TR_OK;
}

/* The output rows that the retracting operator has emitted. A key is the sort key and a sequence number. */
static void convert_emitted_rows(const tr_conversion *self, tr_btree *saved_rows, tr_btree *rows) {
    tr_arena *scratch = self->op->scratch;
    const tr_state_mapping *mapping = self->mapping;
    const int first_result = tr_node_get_width(tr_node_get_input(self->saved->node, 0));
    tr_ints columns = {};
    for (int i = 0; i < mapping->columns[0].count; i++) TR_PUSH(scratch, columns, mapping->columns[0].items[i]);
    for (int i = 0; i < mapping->calls.count; i++)
        TR_PUSH(scratch, columns, mapping->calls.items[i] < 0 ? -1 : first_result + mapping->calls.items[i]);
    const tr_arena_mark mark = tr_arena_save(scratch);
    for (tr_btree_cursor cursor = tr_btree_seek_first(saved_rows); cursor.entry;
         tr_advance_tree_copy(saved_rows, &cursor, rows)) {
        const tr_batch row = tr_convert_row(scratch, tr_btree_entry_get_value(cursor.entry), self->saved->node->row,
                                            self->op->node->row, columns);
        const tr_bytes sort_key = *tr_sort_keys_encode(scratch, &row, self->op->node->over.order);
        const tr_bytes sequence = {cursor.entry->data + cursor.entry->key_length - sizeof(int64_t), sizeof(int64_t)};
        char *key = tr_arena_alloc(scratch, sort_key.length + sequence.length);
        tr_bytes_put(tr_bytes_put(key, sort_key), sequence);
        tr_btree_insert(self->map, rows, (tr_bytes){key, sort_key.length + sequence.length},
                        *tr_rows_encode(scratch, &row));
        tr_arena_rewind(scratch, mark);
    }
}

static int find_frame(const tr_over *over, tr_window_frame bounds) {
    for (int i = 0; i < over->frames.count; i++) {
        const tr_window_frame other = over->frames.items[i].bounds;
        if (tr_frames_equal(other, bounds)) return i;
    }
    return -1;
}

/* All rows of a sliding frame are still stored, so it starts empty and the next sweep accumulates them again. */
static tr_status convert_frame(const tr_conversion *self, int index, void *saved_partition, void *partition,
                               tr_error *err) {
    const tr_over *saved = (tr_over *)self->saved, *over = (tr_over *)self->op;
    const tr_over_frame *frame = &over->frames.items[index];
    const tr_over_progress *saved_progress = tr_over_get_progress(saved, saved_partition);
    auto range = &tr_over_get_progress(over, partition)->frame_ranges[index];
    const int saved_index = find_frame(saved, frame->bounds);
    range->first = range->end =
        saved_index < 0 ? saved_progress->dropped : saved_progress->frame_ranges[saved_index].first;
    if (saved_index < 0 || frame->bounds.from != TR_UNBOUNDED_PRECEDING) return TR_OK;
    range->end = saved_progress->frame_ranges[saved_index].end;
    const tr_over_frame *saved_frame = &saved->frames.items[saved_index];
    tr_accumulator_mapping mapping = {&saved_frame->accumulators, &frame->accumulators};
    for (int i = 0; i < frame->calls.count; i++)
        TR_PUSH(self->op->scratch, mapping.saved_calls,
                tr_ints_find(saved_frame->calls, self->mapping->calls.items[frame->calls.items[i]]));
    return tr_convert_accumulators(&mapping, saved_partition, partition, self->op->scratch, err);
}

tr_status tr_convert_over_partition(const tr_conversion *self, void *saved_value, void *value, tr_error *err) {
    const tr_over *saved = (tr_over *)self->saved, *over = (tr_over *)self->op;
    TR_TRY(convert_rows(self, saved_value, value, err));
    memcpy((char *)value + over->private_offset, (char *)saved_value + saved->private_offset,
           over->progress_offset - over->private_offset + offsetof(tr_over_progress, frame_ranges));
    if (self->op->ops == &tr_retracting_over_ops) { /* It restarts its accumulators at each sweep. */
        convert_emitted_rows(self, (tr_btree *)saved_value + 1, (tr_btree *)value + 1);
        return TR_OK;
    }
    for (int i = 0; i < over->frames.count; i++) TR_TRY(convert_frame(self, i, saved_value, value, err));
    return TR_OK;
}
