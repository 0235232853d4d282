#include "operator/join/join.h"

#include "operator/join/match_memo.h"
#include "operator/registry.h"
#include "plan/lookup.h"

const tr_operator_ops *tr_select_join_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops *const methods[] = {
        [TR_JOIN_REGULAR] = &tr_regular_join_ops, [TR_JOIN_INTERVAL] = &tr_interval_join_ops,
        [TR_JOIN_WINDOW] = &tr_window_join_ops,   [TR_JOIN_TEMPORAL] = &tr_temporal_join_ops,
        [TR_JOIN_LOOKUP] = &tr_lookup_join_ops,   [TR_JOIN_SNAPSHOT] = &tr_snapshot_join_ops,
    };
    if (node->join.is_batch_hash) return &tr_batch_hash_join_ops;
    if (node->join.is_range_indexed) return &tr_range_join_ops;
    return methods[node->join.method];
}

void tr_join_open(tr_join *join) {
    tr_operator *op = &join->op;
    const tr_join_spec *spec = join->spec = &op->node->join;
    join->emits_padding_eagerly = spec->method == TR_JOIN_REGULAR && op->node->changes != TR_INSERTS_ONLY;
    join->candidates = tr_collector_create_for_join(op, true);
    join->out = tr_collector_create_for_join(op, tr_join_outputs_right(spec->type));
    join->candidate_items = TR_RAW_ARRAY(op->arena, tr_btree_entry *, join->candidates.capacity);
    /* Declared even if unused, since an edit that makes it unused keeps the join's identity and must find its state. */
    if (tr_is_keyed_lookup_join(op->node) && tr_is_input_updating(op, TR_LEFT_SIDE))
        join->match_memo = tr_match_memo_open(join);
    if (spec->condition) join->condition = tr_evaluator_create_one(spec->condition, op->context);
}

void tr_join_close(tr_operator *op) { tr_evaluator_destroy(((tr_join *)op)->condition); }

tr_status tr_join_end_input(tr_operator *op, int input, tr_error *err) {
    ((tr_join *)op)->ended[input] = true;
    return TR_OK;
}

tr_state_descriptor tr_join_make_descriptor(const tr_join *join, const char *name) {
    const tr_type *left = tr_node_get_input(join->op.node, TR_LEFT_SIDE)->row;
    return (tr_state_descriptor){.name = name,
                                 .key_type = tr_type_project(join->op.arena, left, join->spec->keys[TR_LEFT_SIDE]),
                                 .value_bytes = 2 * sizeof(tr_btree),
                                 .btree_count = 2,
                                 .row_types = {left, tr_node_get_input(join->op.node, TR_RIGHT_SIDE)->row}};
}

bool tr_join_keeps_unmatched(const tr_join *join, int side) { return tr_join_preserves(join->spec->type, side); }

bool tr_join_counts_matches(const tr_join *join, int side) {
    return join->spec->type == TR_SEMI ? side == TR_LEFT_SIDE : tr_join_keeps_unmatched(join, side);
}

tr_probe *tr_join_create_probes(const tr_join *join, int side, const tr_batch *rows) {
    tr_probe *probes = TR_RAW_ARRAY(join->op.scratch, tr_probe, rows->row_count);
    for (size_t row = 0; row < rows->row_count; row++) probes[row] = (tr_probe){.finalized = join->ended[!side]};
    tr_ints keys = join->spec->keys[side];
    for (int key = 0; key < keys.count; key++) {
        const uint8_t *nulls = rows->columns[keys.items[key]].nulls;
        if (!nulls || (join->spec->null_safe && join->spec->null_safe[key])) continue;
        for (size_t row = 0; row < rows->row_count; row++) probes[row].finalized |= nulls[row];
    }
    return probes;
}

tr_selection tr_join_select_unfinalized(const tr_join *join, const tr_probe *probes, size_t count) {
    tr_selection unfinalized = {TR_RAW_ARRAY(join->op.scratch, uint32_t, count), 0};
    for (uint32_t row = 0; row < count; row++) {
        unfinalized.rows[unfinalized.count] = row;
        unfinalized.count += !probes[row].finalized;
    }
    return unfinalized;
}

tr_status tr_join_finalize_row(tr_join *join, int side, const tr_btree_entry *item, tr_error *err) {
    if (item->tag != 0 || !tr_join_keeps_unmatched(join, side)) return TR_OK;
    tr_collector *out = &join->out;
    out->parts[side][out->count] = tr_btree_entry_get_value(item);
    out->parts[!side][out->count] = TR_PADDING;
    return tr_collector_end_row(out, TR_INSERT, err);
}

tr_status tr_join_finalize_all(tr_join *join, int side, tr_map *map, int row_set, tr_error *err) {
    if (!tr_join_keeps_unmatched(join, side)) return TR_OK;
    tr_map_iterator position = {0};
    size_t seen = 0;
    for (const tr_btree *row_sets; (row_sets = tr_map_next(map, &position));) {
        for (tr_btree_cursor cursor = tr_btree_seek_first(&row_sets[row_set]); cursor.entry;) {
            TR_TRY(tr_join_finalize_row(join, side, cursor.entry, err));
            tr_btree_cursor_next(&cursor);
            TR_TRY(tr_collector_continue_scan(&join->out, &row_sets[row_set], &cursor, err));
        }
        if (++seen % join->out.capacity == 0) TR_TRY(tr_collector_release(&join->out, err));
    }
    return tr_collector_release(&join->out, err);
}
