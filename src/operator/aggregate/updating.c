#include "operator/aggregate/updating.h"

#include "operator/aggregate/input_log.h"

tr_status tr_updating_open(tr_operator *op, tr_error *err) {
    tr_updating_aggregate *self = (tr_updating_aggregate *)op;
    TR_TRY(tr_aggregate_operator_open(&self->aggregate, 0, sizeof(uint64_t), err));
    self->aggregate.descriptor.ttl_ms = tr_get_state_ttl_ms(op, 0);
    self->groups = tr_store_declare_map(op->store, &self->aggregate.descriptor);
    if (self->aggregate.spec->source_updates)
        self->aggregate.input_log = tr_input_log_open(&self->aggregate, self->groups);
    return TR_OK;
}

tr_status tr_updating_dump_state(tr_operator *op, tr_error *err) {
    tr_updating_aggregate *self = (tr_updating_aggregate *)op;
    return tr_groups_emit_all(&self->aggregate, self->groups, err);
}

/* `width` is that of an integer layout without NULLs, whose values are equal if their bytes are. Otherwise it is 0. */
TR_INLINE void keep_equal(const tr_vector *column, size_t width, const tr_transition *transitions, tr_selection *same) {
    const char *values = column->values;
    size_t kept = 0;
    for (size_t i = 0; i < same->count; i++) {
        const tr_transition step = transitions[same->rows[i]];
        same->rows[kept] = same->rows[i];
        kept += width ? !memcmp(values + step.before * width, values + step.after * width, width)
                      : tr_vector_compare(column, step.before, column, step.after) == 0;
    }
    same->count = kept;
}

/* Keeps, of the transitions that `same` lists, those that leave this column as it was. */
static void keep_unchanged(const tr_vector *column, const tr_transition *transitions, tr_selection *same) {
    const tr_layout layout = tr_type_get_layout(column->type);
    if (!column->nulls && layout == TR_LAYOUT_I32)
        keep_equal(column, sizeof(int32_t), transitions, same);
    else if (!column->nulls && layout == TR_LAYOUT_I64)
        keep_equal(column, sizeof(int64_t), transitions, same);
    else if (!column->nulls && layout == TR_LAYOUT_I128)
        keep_equal(column, sizeof(tr_int128), transitions, same);
    else
        keep_equal(column, 0, transitions, same);
}

static void cancel_unchanged(tr_arena *scratch, const tr_vector *columns, int width, tr_transition *transitions,
                             size_t count) {
    tr_selection same = {TR_RAW_ARRAY(scratch, uint32_t, count), 0};
    for (size_t i = 0; i < count; i++) {
        same.rows[same.count] = (uint32_t)i;
        same.count += transitions[i].before != TR_NO_ROW && transitions[i].after != TR_NO_ROW;
    }
    for (int i = 0; i < width && same.count; i++) keep_unchanged(&columns[i], transitions, &same);
    for (size_t i = 0; i < same.count; i++) transitions[same.rows[i]] = (tr_transition){TR_NO_ROW, TR_NO_ROW};
}

tr_status tr_updating_emit(tr_updating_aggregate *self, const tr_batch *keys, const tr_builder *results,
                           tr_transition *transitions, tr_error *err) {
    tr_operator *op = &self->aggregate.base;
    const int key_count = self->aggregate.spec->keys.count;
    tr_batch out = tr_batch_make(op->scratch, tr_node_get_width(op->node), 0);
    tr_groups_put_results(&self->aggregate, results, &out);
    /* Where state expires, an update that changes nothing still keeps the state downstream alive. */
    if (!self->aggregate.descriptor.ttl_ms || out.column_count == key_count)
        cancel_unchanged(op->scratch, out.columns + key_count, out.column_count - key_count, transitions,
                         keys->row_count);

    const bool emits_update_before = op->node->changes & 1 << TR_UPDATE_BEFORE;
    uint32_t *key_rows = TR_RAW_ARRAY(op->scratch, uint32_t, 2 * keys->row_count);
    uint32_t *result_rows = TR_RAW_ARRAY(op->scratch, uint32_t, 2 * keys->row_count);
    uint8_t *changes = TR_RAW_ARRAY(op->scratch, uint8_t, 2 * keys->row_count);
    size_t count = 0;
    for (size_t i = 0; i < keys->row_count; i++) {
        const bool had = transitions[i].before != TR_NO_ROW, has = transitions[i].after != TR_NO_ROW;
        key_rows[count] = (uint32_t)i;
        result_rows[count] = transitions[i].before;
        changes[count] = has ? TR_UPDATE_BEFORE : TR_DELETE;
        count += had & (emits_update_before | !has);
        key_rows[count] = (uint32_t)i;
        result_rows[count] = transitions[i].after;
        changes[count] = had ? TR_UPDATE_AFTER : TR_INSERT;
        count += has;
    }
    out.row_count = count;
    out.changes = op->node->changes == TR_INSERTS_ONLY ? nullptr : changes;
    for (int i = 0; i < out.column_count; i++)
        out.columns[i] = i < key_count
                             ? tr_vector_gather(op->scratch, &keys->columns[i], (tr_selection){key_rows, count})
                             : tr_vector_gather(op->scratch, &out.columns[i], (tr_selection){result_rows, count});
    return tr_emit(op, &out, err);
}
