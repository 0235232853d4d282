/* Converts a changelog to upserts when the changes to one key may be out of order, as when the -U and +U of an update
 * passed through different workers. It stores every unretracted row of a key, and the newest is the key's value. */
#include "operator/bag.h"
#include "operator/collector.h"
#include "operator/registry.h"
#include "plan/stored_names.h"
#include "state/map.h"

typedef struct {
    tr_operator op;
    tr_map *live_rows; /* Of tr_bag. */
    int64_t *sequence;
    tr_collector out;
} materializer;

static tr_status open_materializer(tr_operator *op, tr_error *err) {
    materializer *self = (materializer *)op;
    const tr_type *row = tr_node_get_input(op->node, 0)->row;
    tr_state_descriptor descriptor = {.name = TR_STATE_MATERIALIZE_ROWS,
                                      .key_type = tr_type_project(op->arena, row, op->node->keys),
                                      .value_bytes = sizeof(tr_bag),
                                      .btree_count = TR_BAG_ROW_SETS,
                                      .row_types = {row},
                                      .ttl_ms = tr_get_state_ttl_ms(op, 0)};
    self->live_rows = tr_store_declare_map(op->store, &descriptor);
    self->sequence = tr_store_declare_scalar(op->store, TR_SCALAR_SEQUENCE, 0);
    self->out = tr_collector_create(op, false);
    return TR_OK;
}

static tr_status add_row(materializer *self, tr_bag *bag, tr_bytes row, tr_error *err) {
    tr_bag_add(self->live_rows, bag, self->op.scratch, TR_BYTES(""), ++*self->sequence, row);
    return tr_collect(&self->out, bag->rows.count == 1 ? TR_INSERT : TR_UPDATE_AFTER, row, err);
}

static tr_status retract_row(materializer *self, tr_bag *bag, tr_bytes row, tr_error *err) {
    tr_btree_cursor cursor = tr_bag_find(bag, self->op.scratch, TR_BYTES(""), row);
    if (!cursor.entry) return TR_OK;
    tr_bag_remove(self->live_rows, bag, &cursor);
    if (bag->rows.count == 0) return tr_collect(&self->out, TR_DELETE, row, err);
    if (cursor.entry) return TR_OK; /* A newer row has replaced it already. */
    return tr_collect(&self->out, TR_UPDATE_AFTER, tr_btree_entry_get_value(tr_btree_seek_last(&bag->rows).entry), err);
}

static tr_status materialize_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    materializer *self = (materializer *)op;
    tr_bytes *encoded = tr_rows_encode(op->scratch, rows);
    tr_bag **bags = TR_RAW_ARRAY(op->scratch, tr_bag *, rows->row_count);
    tr_key *keys = tr_keys_encode(op->scratch, rows, op->node->keys);
    tr_map_find_all(self->live_rows, keys, rows->row_count, TR_CREATE, (void **)bags);
    for (size_t row = 0; row < rows->row_count; row++) {
        bool retracts = tr_change_is_retraction(tr_batch_get_change(rows, row));
        TR_TRY((retracts ? retract_row : add_row)(self, bags[row], encoded[row], err));
    }
    for (size_t row = 0; row < rows->row_count; row++)
        if (bags[row]->rows.count == 0) tr_map_remove(self->live_rows, bags[row]);
    return tr_collector_flush(&self->out, err);
}

const tr_operator_ops *tr_select_materialize_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops ops = {sizeof(materializer), .open = open_materializer, .batch = materialize_batch};
    return tr_conflict_keeps_first(node->on_conflict) ? &tr_keep_first_ops : &ops;
}
