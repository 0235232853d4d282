#include "operator/aggregate/aggregate_operator.h"

#include "column/row.h"
#include "operator/aggregate/input_log.h"
#include "operator/registry.h"
#include "plan/stored_names.h"

const tr_operator_ops *tr_select_aggregate_operator(const tr_node *node, const tr_context *context) {
    const tr_aggregate_spec *spec = &node->aggregate;
    if (spec->phase == TR_LOCAL) return &tr_local_aggregate_ops;
    if (spec->window.kind == TR_SESSION) return &tr_session_aggregate_ops;
    if (tr_aggregate_has_trigger(spec)) return &tr_triggered_window_aggregate_ops;
    if (spec->window.kind != TR_NO_WINDOW) return &tr_window_aggregate_ops;
    if (context->batch_mode) return &tr_batch_aggregate_ops;
    const bool folds =
        context->mini_batch_rows || spec->phase == TR_GLOBAL || tr_aggregate_calls_are_expensive(spec->calls);
    return folds ? &tr_minibatch_aggregate_ops : &tr_group_aggregate_ops;
}

/* A call that is split into phases is mergeable and uses no random salt. */
static tr_aggregate_calls specialize_calls(const tr_operator *op) {
    const tr_aggregate_spec *spec = &op->node->aggregate;
    const tr_window_kind kind = spec->window.kind;
    if (spec->phase != TR_SINGLE_PHASE) return spec->calls;
    const int time = kind == TR_NO_WINDOW || spec->window.processing_time ? -1
                     : kind == TR_ATTACHED                                ? spec->window.end_column
                                                                          : spec->window.time_column;
    return tr_aggregate_calls_specialize(op->arena, spec->calls, tr_node_get_input(op->node, 0)->row, spec->keys, time,
                                         kind == TR_HOP || kind == TR_CUMULATE || kind == TR_SESSION);
}

static void remove_pages(const void *accumulators, tr_map *map, void *group) {
    tr_accumulators_remove_pages(accumulators, map, group);
}

tr_status tr_aggregate_operator_open(tr_aggregate_operator *self, int row_sets, size_t private_bytes, tr_error *err) {
    tr_operator *op = &self->base;
    const tr_aggregate_spec *spec = self->spec = &op->node->aggregate;
    tr_accumulators *accumulators = &self->accumulators;
    const bool retracts = spec->source_updates || tr_is_input_updating(op, 0);
    TR_TRY(tr_accumulators_prepare(op->arena, specialize_calls(op), retracts ? TR_RETRACTS_ANY : TR_RETRACTS_NONE,
                                   spec->phase == TR_LOCAL, op->context, accumulators, err));
    const size_t buffers_at = sizeof(tr_btree) * row_sets;
    self->private_offset = buffers_at + sizeof(tr_buffer) * accumulators->buffer_count;
    tr_accumulators_set_offsets(accumulators, buffers_at, self->private_offset + private_bytes);
    self->descriptor =
        (tr_state_descriptor){.name = TR_STATE_GROUPS,
                              .key_type = tr_type_project(op->arena, tr_node_get_input(op->node, 0)->row, spec->keys),
                              .value_bytes = self->private_offset + private_bytes + accumulators->fixed_bytes,
                              .btree_count = row_sets,
                              .buffer_count = accumulators->buffer_count,
                              .remove_pages = accumulators->may_use_pages ? remove_pages : nullptr,
                              .user = accumulators};
    tr_fields fields = {0};
    TR_PUSH(op->arena, fields, (tr_field){"weight", tr_type_from_kind(TR_TINYINT)});
    for (int i = 0; i < accumulators->inputs.count; i++)
        TR_PUSH(op->arena, fields, (tr_field){"input", accumulators->inputs.items[i]->type});
    self->partial_row_type = tr_type_make_row(op->arena, fields);
    if (spec->phase != TR_GLOBAL) self->evaluator = tr_evaluator_create(accumulators->inputs, op->context);
    op->input_evaluator = self->evaluator;
    return TR_OK;
}

void tr_aggregate_operator_close(tr_operator *op) {
    tr_aggregate_operator *self = (tr_aggregate_operator *)op;
    tr_accumulators_close(&self->accumulators);
    tr_evaluator_destroy(self->evaluator);
}

void **tr_groups_find_or_insert(tr_aggregate_operator *self, tr_map *map, const tr_key *keys, size_t count) {
    void **groups = TR_RAW_ARRAY(self->base.scratch, void *, count);
    tr_map_find_all(map, keys, count, TR_CREATE, groups);
    return groups;
}

tr_map **tr_groups_repeat_map(const tr_aggregate_operator *self, tr_map *map, size_t count) {
    if (!self->accumulators.may_use_pages) return nullptr;
    tr_map **maps = TR_RAW_ARRAY(self->base.scratch, tr_map *, count);
    for (size_t i = 0; i < count; i++) maps[i] = map;
    return maps;
}

tr_status tr_groups_evaluate_inputs(tr_aggregate_operator *self, const tr_batch *rows,
                                    tr_accumulator_input *accumulator_input, tr_error *err) {
    tr_arena *scratch = self->base.scratch;
    tr_vector *inputs = TR_RAW_ARRAY(scratch, tr_vector, self->accumulators.inputs.count);
    int8_t *weights = memset(TR_RAW_ARRAY(scratch, int8_t, rows->row_count), 1, rows->row_count);
    for (size_t row = 0; rows->changes && row < rows->row_count; row++)
        weights[row] = tr_change_is_retraction(rows->changes[row]) ? -1 : 1;
    *accumulator_input =
        (tr_accumulator_input){.rows = rows->row_count, .args = inputs, .weights = weights, .scratch = scratch};
    tr_evaluator_set_watermark(self->evaluator, self->base.watermark_ms);
    return tr_evaluate(self->evaluator, rows, scratch, inputs, err);
}

static tr_status merge_partials(tr_aggregate_operator *self, const tr_batch *rows, void *const *groups,
                                tr_map *const *maps, tr_error *err) {
    tr_arena *scratch = self->base.scratch;
    const tr_bytes *partials = rows->columns[rows->column_count - 1].values;
    const size_t skipped = 1 + (self->spec->window.kind == TR_ATTACHED ? TR_WINDOW_START_BYTES : 0);
    void **into = TR_RAW_ARRAY(scratch, void *, rows->row_count),
         **from = TR_RAW_ARRAY(scratch, void *, rows->row_count);
    void **row_groups = TR_RAW_ARRAY(scratch, void *, rows->row_count);
    tr_bytes *encoded = TR_RAW_ARRAY(scratch, tr_bytes, rows->row_count);
    tr_map **into_maps = maps ? TR_RAW_ARRAY(scratch, tr_map *, rows->row_count) : nullptr;
    tr_map **row_maps = maps ? TR_RAW_ARRAY(scratch, tr_map *, rows->row_count) : nullptr;
    size_t merged = 0, single = 0;
    for (size_t row = 0; row < rows->row_count; row++) {
        const tr_bytes content = {partials[row].data + skipped, partials[row].length - skipped};
        if (partials[row].data[0] == TR_PARTIAL_GROUP) {
            if (maps) into_maps[merged] = maps[row];
            into[merged] = groups[row];
            from[merged++] = tr_accumulators_unpack(&self->accumulators, content, scratch);
        } else {
            if (maps) row_maps[single] = maps[row];
            row_groups[single] = groups[row];
            encoded[single++] = content;
        }
    }
    TR_TRY(tr_accumulators_merge(&self->accumulators, &(tr_merge_input){merged, into, from, into_maps}, scratch, err));
    if (single == 0) return TR_OK;
    tr_vector *columns = TR_RAW_ARRAY(scratch, tr_vector, self->partial_row_type->fields.count);
    tr_rows_decode(scratch, self->partial_row_type, encoded, single, columns);
    tr_accumulator_input accumulator_input = {
        single, row_groups, columns + 1, columns[0].values, .scratch = scratch, .maps = row_maps};
    if (self->input_log) tr_input_log_filter(self->input_log, self, &accumulator_input);
    return tr_accumulators_accumulate(&self->accumulators, &accumulator_input, err);
}

tr_status tr_groups_accumulate(tr_aggregate_operator *self, const tr_batch *rows, void *const *groups,
                               tr_map *const *maps, tr_error *err) {
    if (self->spec->phase == TR_GLOBAL) return merge_partials(self, rows, groups, maps, err);
    tr_accumulator_input accumulator_input;
    TR_TRY(tr_groups_evaluate_inputs(self, rows, &accumulator_input, err));
    accumulator_input.groups = groups;
    accumulator_input.maps = maps;
    if (self->input_log) tr_input_log_filter(self->input_log, self, &accumulator_input);
    return tr_accumulators_accumulate(&self->accumulators, &accumulator_input, err);
}

tr_status tr_groups_visit(tr_aggregate_operator *self, tr_map *map, tr_group_visitor *visit, void *argument,
                          tr_error *err) {
    tr_operator *op = &self->base;
    const size_t max = TR_MIN(op->context->batch_rows, self->accumulators.max_running_rows);
    const tr_arena_mark mark = tr_arena_save(op->scratch);
    tr_map_iterator position = {0};
    for (bool more = true; more;) {
        tr_group_batch run = {0, TR_RAW_ARRAY(op->scratch, void *, max), TR_RAW_ARRAY(op->scratch, tr_key, max)};
        run.count = tr_map_next_batch(map, &position, max, run.groups, run.keys);
        more = run.count == max;
        if (run.count) TR_TRY(visit(self, &run, argument, err));
        tr_arena_rewind(op->scratch, mark);
        tr_store_release_pointers(op->store);
    }
    return TR_OK;
}

tr_batch tr_groups_make_output(tr_aggregate_operator *self, const tr_key *keys, size_t count) {
    tr_arena *scratch = self->base.scratch;
    tr_batch out = tr_batch_make(scratch, tr_node_get_width(self->base.node), count);
    tr_bytes *encoded = TR_RAW_ARRAY(scratch, tr_bytes, count);
    for (size_t i = 0; i < count; i++) encoded[i] = tr_key_get_bytes(keys[i]);
    tr_rows_decode(scratch, self->descriptor.key_type, encoded, count, out.columns);
    return out;
}

void tr_groups_put_results(const tr_aggregate_operator *self, const tr_builder *results, tr_batch *out) {
    for (int i = 0; i < self->accumulators.count; i++)
        out->columns[self->spec->keys.count + i] = tr_builder_finish(&results[i]);
}

tr_status tr_groups_read(tr_aggregate_operator *self, const tr_group_batch *run, tr_batch *out, tr_error *err) {
    tr_builder *results = tr_accumulators_create_builders(&self->accumulators, self->base.scratch, run->count);
    TR_TRY(tr_accumulators_get_results(&self->accumulators, run->groups, run->count, results, err));
    *out = tr_groups_make_output(self, run->keys, run->count);
    tr_groups_put_results(self, results, out);
    return TR_OK;
}

static tr_status emit_groups(tr_aggregate_operator *self, const tr_group_batch *run, void *unused, tr_error *err) {
    tr_batch out;
    TR_TRY(tr_groups_read(self, run, &out, err));
    return tr_emit(&self->base, &out, err);
}

tr_status tr_groups_emit_all(tr_aggregate_operator *self, tr_map *map, tr_error *err) {
    return tr_groups_visit(self, map, emit_groups, nullptr, err);
}
