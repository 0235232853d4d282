/* filter.c: keeps the rows for which a condition is TRUE. */
#include "operator/filter.h"

#include "expr/shared_calls.h"
#include "operator/failed_rows.h"
#include "operator/registry.h"

typedef struct {
    tr_operator base;
    tr_evaluator *condition;
} filter;

static tr_status filter_open(tr_operator *op, tr_error *err) {
    ((filter *)op)->condition = tr_evaluator_create_one(op->node->filter, op->context);
    return TR_OK;
}

tr_evaluator *tr_filter_get_condition(const tr_operator *op) {
    return op->ops->open == filter_open ? ((const filter *)op)->condition : nullptr;
}

static tr_status emit_passed_rows(filter *self, const tr_batch *input, const tr_batch *output,
                                  const uint32_t *input_indexes, tr_error *err) {
    tr_evaluator_publish_output(self->condition, input, output, input_indexes);
    const tr_status status = tr_emit_mapped(&self->base, output, input_indexes, err);
    tr_evaluator_withdraw_output(self->condition);
    return status;
}

static tr_status filter_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    filter *self = (filter *)op;
    tr_selection passed;
    tr_evaluator_set_watermark(self->condition, op->watermark_ms);
    TR_TRY(tr_filter_or_reject(op, self->condition, rows, &passed, err));
    if (passed.count == rows->row_count) return emit_passed_rows(self, rows, rows, nullptr, err);
    if (passed.count == 0) return TR_OK;
    tr_batch kept = tr_batch_gather(op->scratch, rows, passed);
    return emit_passed_rows(self, rows, &kept, passed.rows, err);
}

static void filter_close(tr_operator *op) { tr_evaluator_destroy(((filter *)op)->condition); }

const tr_operator_ops *tr_select_filter_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops ops = {
        .size = sizeof(filter), .open = filter_open, .batch = filter_batch, .close = filter_close};
    return &ops;
}
