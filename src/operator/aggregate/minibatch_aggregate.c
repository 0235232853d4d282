/* minibatch_aggregate.c: mini-batch GROUP BY, which emits one change for all updates of a group since the last flush.
 * Rows are accumulated in the store immediately; only the list of modified groups and their previous results is
 * buffered. Calls with expensive results, such as sketches, use this operator even without mini-batch. */
#include "operator/aggregate/updating.h"

static constexpr int EXPENSIVE_RESULT_LATENCY_MS = 200;

typedef struct {
    tr_updating_aggregate updating;
    tr_arena *pending_arena; /* Holds the following fields until the next flush. */
    TR_LIST(tr_key) keys;
    TR_LIST(tr_transition) transitions;
    tr_builder *results;
    uint32_t result_count;
    int64_t input_rows;
} minibatch_aggregate;

static void start_mini_batch(minibatch_aggregate *self) {
    tr_arena_reset(self->pending_arena);
    *self = (minibatch_aggregate){.updating = self->updating, .pending_arena = self->pending_arena};
    self->results = tr_accumulators_create_builders(&self->updating.aggregate.accumulators, self->pending_arena, 0);
    self->updating.aggregate.base.wake_at_ms = TR_NEVER;
}

static tr_status open_minibatch(tr_operator *op, tr_error *err) {
    minibatch_aggregate *self = (minibatch_aggregate *)op;
    TR_TRY(tr_updating_open(op, err));
    self->pending_arena = tr_arena_create();
    start_mini_batch(self);
    return TR_OK;
}

static tr_status emit_groups(minibatch_aggregate *self, const tr_key *keys, tr_transition *transitions, size_t count,
                             tr_error *err) {
    tr_aggregate_operator *aggregate = &self->updating.aggregate;
    void **groups = tr_groups_find_or_insert(aggregate, self->updating.groups, keys, count);
    size_t filled = 0;
    for (size_t i = 0; i < count; i++) {
        void *group = groups[i];
        uint64_t *list_index = tr_updating_get_list_index(&self->updating, group);
        /* A group that expired before the flush is not retracted. If it was recreated, it is in the list again. */
        if (*list_index != (uint64_t)(keys + i - self->keys.items) + 1) {
            transitions[i].before = TR_NO_ROW;
            if (*list_index == 0) tr_map_remove(self->updating.groups, group);
            continue;
        }
        *list_index = 0;
        if (tr_group_get_row_count(aggregate, group) > 0) {
            groups[filled++] = group;
            transitions[i].after = self->result_count++;
        } else {
            tr_map_remove(self->updating.groups, group);
        }
    }
    TR_TRY(tr_accumulators_get_results(&aggregate->accumulators, groups, filled, self->results, err));
    const tr_batch key_columns = tr_groups_make_output(aggregate, keys, count);
    return tr_updating_emit(&self->updating, &key_columns, self->results, transitions, err);
}

static tr_status flush(tr_operator *op, tr_error *err) {
    minibatch_aggregate *self = (minibatch_aggregate *)op;
    const size_t count = (size_t)self->keys.count, max = op->context->batch_rows;
    if (count == 0) return TR_OK;
    const tr_arena_mark mark = tr_arena_save(op->scratch);
    for (size_t first = 0; first < count; first += max) {
        TR_TRY(emit_groups(self, self->keys.items + first, self->transitions.items + first, TR_MIN(max, count - first),
                           err));
        tr_arena_rewind(op->scratch, mark);
        tr_store_release_pointers(op->store);
    }
    start_mini_batch(self);
    return TR_OK;
}

/* Partial results were already delayed upstream, so only those that arrive together are combined. That does not hold
 * for the rows that the LOCAL phase forwards unaggregated, unless their groups could expire before a later flush. */
static bool must_flush_partials(const tr_aggregate_operator *aggregate, const tr_batch *rows) {
    if (aggregate->spec->phase != TR_GLOBAL) return false;
    if (!aggregate->base.context->mini_batch_rows || aggregate->descriptor.ttl_ms) return true;
    const tr_bytes *partials = rows->columns[rows->column_count - 1].values;
    for (size_t row = 0; row < rows->row_count; row++)
        if (partials[row].data[0] == TR_PARTIAL_GROUP) return true;
    return false;
}

static tr_status add_rows(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    minibatch_aggregate *self = (minibatch_aggregate *)op;
    tr_aggregate_operator *aggregate = &self->updating.aggregate;
    const tr_key *keys = tr_keys_encode(op->scratch, rows, aggregate->spec->keys);
    void **groups = tr_groups_find_or_insert(aggregate, self->updating.groups, keys, rows->row_count);
    void **known = TR_RAW_ARRAY(op->scratch, void *, rows->row_count);
    size_t known_count = 0;
    for (size_t row = 0; row < rows->row_count; row++) {
        uint64_t *list_index = tr_updating_get_list_index(&self->updating, groups[row]);
        if (*list_index) continue;
        tr_key key = keys[row];
        key.data = tr_arena_copy(self->pending_arena, key.data, key.length);
        TR_PUSH(self->pending_arena, self->keys, key);
        *list_index = (uint64_t)self->keys.count;
        const bool is_known = tr_group_get_row_count(aggregate, groups[row]) > 0;
        if (is_known) known[known_count++] = groups[row];
        TR_PUSH(self->pending_arena, self->transitions,
                (tr_transition){is_known ? self->result_count++ : TR_NO_ROW, TR_NO_ROW});
    }
    TR_TRY(tr_accumulators_get_results(&aggregate->accumulators, known, known_count, self->results, err));
    TR_TRY(tr_groups_accumulate(aggregate, rows, groups,
                                tr_groups_repeat_map(aggregate, self->updating.groups, rows->row_count), err));

    self->input_rows += (int64_t)rows->row_count;
    const int64_t max_rows = op->context->mini_batch_rows;
    if ((max_rows && self->input_rows >= max_rows) || must_flush_partials(aggregate, rows)) return flush(op, err);
    const int64_t latency_ms = max_rows ? op->context->mini_batch_latency_ms : EXPENSIVE_RESULT_LATENCY_MS;
    if (op->wake_at_ms == TR_NEVER) op->wake_at_ms = tr_saturating_add(tr_get_processing_time_ms(op), latency_ms);
    return TR_OK;
}

static tr_status on_clock(tr_operator *op, int64_t now_ms, tr_error *err) { return flush(op, err); }

static void close_minibatch(tr_operator *op) {
    tr_arena_destroy(((minibatch_aggregate *)op)->pending_arena);
    tr_aggregate_operator_close(op);
}

const tr_operator_ops tr_minibatch_aggregate_ops = {.size = sizeof(minibatch_aggregate),
                                                    .open = open_minibatch,
                                                    .batch = add_rows,
                                                    .clock = on_clock,
                                                    .flush = flush,
                                                    .finish = flush,
                                                    .dump_state = tr_updating_dump_state,
                                                    .close = close_minibatch};
