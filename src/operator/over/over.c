#include "operator/over/over.h"

#include "column/row.h"
#include "operator/over/pending_updates.h"
#include "operator/registry.h"
#include "plan/stored_names.h"
#include "plan/time_order.h"

const tr_operator_ops *tr_select_over_operator(const tr_node *node, const tr_context *context) {
    return context->batch_mode || tr_get_order_time_attribute(node, node->over.order) != TR_NOT_TIME
               ? &tr_append_only_over_ops
               : &tr_retracting_over_ops;
}

static bool is_offset(int64_t bound) {
    return bound != 0 && bound != TR_UNBOUNDED_PRECEDING && bound != TR_UNBOUNDED_FOLLOWING;
}

static void add_to_frame(tr_over *self, int call) {
    tr_arena *arena = self->base.arena;
    tr_window_frame bounds = self->spec->frames[call];
    /* As in Flink, a running total in processing time does not wait for rows of the same millisecond. */
    if (self->by_arrival && bounds.from == TR_UNBOUNDED_PRECEDING && bounds.to == 0) bounds.range = false;
    for (int i = 0; i < self->frames.count; i++) {
        tr_over_frame *frame = &self->frames.items[i];
        if (!tr_frames_equal(frame->bounds, bounds)) continue;
        TR_PUSH(arena, frame->calls, call);
        return;
    }
    TR_PUSH(arena, self->frames, (tr_over_frame){bounds, tr_ints_make_range(arena, call, 1)});
    if (bounds.range && (self->by_arrival || is_offset(bounds.from) || is_offset(bounds.to)))
        self->range_type = self->by_arrival ? tr_type_from_kind(TR_BIGINT)
                                            : tr_type_get_child(tr_node_get_input(self->base.node, 0)->row,
                                                                self->spec->order.items[0].column);
    int64_t *ahead = bounds.range ? &self->range_ahead : &self->rows_ahead;
    if (bounds.to == TR_UNBOUNDED_FOLLOWING) {
        self->needs_partition_end = true;
    } else {
        *ahead = TR_MAX(*ahead, bounds.to);
    }
}

static int add_input(tr_over *self, tr_fields *stored, const tr_expr *input) {
    TR_PUSH(self->base.arena, self->inputs, input);
    TR_PUSH(self->base.arena, *stored, (tr_field){"input", input->type});
    return stored->count - 1;
}

static const tr_type *make_prefix_type(tr_over *self, const tr_fields *stored) {
    return tr_type_make_row(self->base.arena, (tr_fields){stored->items, stored->count});
}

static tr_status prepare_frame(tr_over *self, tr_over_frame *frame, tr_fields *stored, tr_error *err) {
    tr_arena *arena = self->base.arena;
    tr_aggregate_calls calls = {0};
    for (int i = 0; i < frame->calls.count; i++) TR_PUSH(arena, calls, self->spec->calls.items[frame->calls.items[i]]);
    calls = tr_aggregate_calls_specialize(arena, calls, tr_node_get_input(self->base.node, 0)->row, self->spec->keys,
                                          -1, false);
    const tr_retraction retraction =
        frame->bounds.from == TR_UNBOUNDED_PRECEDING ? TR_RETRACTS_NONE : TR_RETRACTS_OLDEST;
    TR_TRY(tr_accumulators_prepare(arena, calls, retraction, false, self->base.context, &frame->accumulators, err));
    frame->first_input = stored->count;
    for (int i = 0; i < frame->accumulators.inputs.count; i++)
        add_input(self, stored, frame->accumulators.inputs.items[i]);
    frame->prefix = make_prefix_type(self, stored);
    return TR_OK;
}

static tr_status add_ranking_call(tr_over *self, int index, tr_fields *stored, tr_error *err) {
    const tr_operator *op = &self->base;
    const tr_aggregate_call *call = &self->spec->calls.items[index];
    tr_over_ranking_call ranking = {index,       call->function->variant, .argument = 1,
                                    .value = -1, .default_value = -1,     .offset = -1};
    if (ranking.function == TR_RANKING_NTILE) {
        TR_TRY(tr_aggregate_get_constant_integer(op->arena, call, 0, op->context, &ranking.argument, err));
        if (ranking.argument < 1) return tr_fail_at(err, TR_BAD_SQL, call->pos, "NTILE needs at least 1 tile");
    }
    if (ranking.function == TR_RANKING_LAG || ranking.function == TR_RANKING_LEAD) {
        const bool has_variable_offset = call->args.count > 1 && !tr_aggregate_is_constant(call, 1);
        if (call->args.count > 1 && !has_variable_offset)
            TR_TRY(tr_aggregate_get_constant_integer(op->arena, call, 1, op->context, &ranking.argument, err));
        ranking.argument = TR_MAX(ranking.argument, -INT64_MAX) * (ranking.function == TR_RANKING_LAG ? -1 : 1);
        ranking.value = add_input(self, stored, call->args.items[0]);
        ranking.prefix = make_prefix_type(self, stored);
        if (call->args.count > 2) ranking.default_value = add_input(self, stored, call->args.items[2]);
        if (has_variable_offset) {
            ranking.offset = add_input(self, stored, call->args.items[1]);
            self->rows_behind = INT64_MAX;
            self->needs_partition_end |= ranking.function == TR_RANKING_LEAD;
        }
        self->rows_ahead = TR_MAX(self->rows_ahead, ranking.argument);
        self->rows_behind = TR_MAX(self->rows_behind, -ranking.argument);
    }
    self->needs_partition_end |= ranking.function == TR_RANKING_NTILE || ranking.function == TR_RANKING_PERCENT_RANK ||
                                 ranking.function == TR_RANKING_CUME_DIST;
    TR_PUSH(op->arena, self->ranking_calls, ranking);
    return TR_OK;
}

static void compute_layout(tr_over *self, int row_sets, size_t private_bytes) {
    int buffers = 0;
    for (int i = 0; i < self->frames.count; i++) buffers += self->frames.items[i].accumulators.buffer_count;
    size_t buffers_at = sizeof(tr_btree) * row_sets;
    self->private_offset = buffers_at + sizeof(tr_buffer) * buffers;
    self->progress_offset = self->private_offset + private_bytes;
    size_t fixed_offset = self->progress_offset + offsetof(tr_over_progress, frame_ranges[self->frames.count]);
    for (int i = 0; i < self->frames.count; i++) {
        tr_accumulators *accumulators = &self->frames.items[i].accumulators;
        tr_accumulators_set_offsets(accumulators, buffers_at, fixed_offset);
        buffers_at += sizeof(tr_buffer) * accumulators->buffer_count;
        fixed_offset += accumulators->fixed_bytes;
    }
    const tr_type *input = tr_node_get_input(self->base.node, 0)->row;
    self->descriptor = (tr_state_descriptor){.name = TR_STATE_OVER_PARTITIONS,
                                             .key_type = tr_type_project(self->base.arena, input, self->spec->keys),
                                             .value_bytes = fixed_offset,
                                             .btree_count = row_sets,
                                             .buffer_count = buffers,
                                             .row_types = {self->stored_type}};
}

tr_status tr_over_open(tr_over *self, int row_sets, size_t private_bytes, tr_over_receiver *receive, tr_error *err) {
    tr_operator *op = &self->base;
    const tr_aggregate_calls calls = (self->spec = &op->node->over)->calls;
    self->by_arrival =
        !op->context->batch_mode && tr_get_order_time_attribute(op->node, op->node->over.order) == TR_PROCESSING_TIME;
    self->receive = receive;
    for (int i = 0; i < calls.count; i++)
        if (calls.items[i].function->prepare) add_to_frame(self, i);

    tr_fields stored = {0};
    if (self->range_type) TR_PUSH(op->arena, stored, (tr_field){"sort value", self->range_type});
    for (int i = 0; i < self->frames.count; i++) TR_TRY(prepare_frame(self, &self->frames.items[i], &stored, err));
    for (int i = 0; i < calls.count; i++)
        if (!calls.items[i].function->prepare) TR_TRY(add_ranking_call(self, i, &stored, err));
    const tr_fields columns = tr_node_get_input(op->node, 0)->row->fields;
    for (int i = 0; i < columns.count; i++) TR_PUSH(op->arena, stored, columns.items[i]);
    self->stored_type = tr_type_make_row(op->arena, stored);

    compute_layout(self, row_sets, private_bytes);
    tr_over_pending_create(self);
    self->evaluator = tr_evaluator_create(self->inputs, op->context);
    op->input_evaluator = self->evaluator;
    return TR_OK;
}

void tr_over_close(tr_operator *op) {
    tr_over *self = (tr_over *)op;
    for (int i = 0; i < self->frames.count; i++) tr_accumulators_close(&self->frames.items[i].accumulators);
    tr_evaluator_destroy(self->evaluator);
    tr_over_pending_destroy(self);
}

tr_status tr_over_encode(tr_over *self, const tr_batch *rows, const int64_t *times_ms, const tr_bytes **out,
                         tr_error *err) {
    tr_arena *scratch = self->base.scratch;
    const tr_batch stored = tr_batch_make(scratch, self->stored_type->fields.count, rows->row_count);
    tr_vector *column = stored.columns;
    if (self->range_type)
        *column++ = self->by_arrival ? (tr_vector){self->range_type, rows->row_count, (void *)times_ms}
                                     : rows->columns[self->spec->order.items[0].column];
    tr_evaluator_set_watermark(self->evaluator, self->base.watermark_ms);
    TR_TRY(tr_evaluate(self->evaluator, rows, scratch, column, err));
    for (int i = 0; i < rows->column_count; i++) column[self->inputs.count + i] = rows->columns[i];
    *out = tr_rows_encode(scratch, &stored);
    return TR_OK;
}
