/* project.c: computes new columns from each row: once for PROJECT, and once for each grouping set for EXPAND. */
#include "expr/shared_calls.h"
#include "operator/failed_rows.h"
#include "operator/filter.h"
#include "operator/registry.h"

typedef struct {
    tr_operator base;
    TR_LIST(tr_evaluator *) projections;
} project;

static void add_projection(project *self, tr_exprs columns) {
    TR_RESERVE(self->base.arena, self->projections, self->projections.count + 1);
    TR_PUSH(self->base.arena, self->projections, tr_evaluator_create(columns, self->base.context));
}

static tr_status project_open(tr_operator *op, tr_error *err) {
    if (op->node->kind == TR_NODE_PROJECT)
        add_projection((project *)op, op->node->project);
    else
        for (int i = 0; i < op->node->expand.count; i++) add_projection((project *)op, op->node->expand.items[i]);
    return TR_OK;
}

void tr_connect_filter_to_projection(const tr_operator *producer, tr_operator *consumer) {
    tr_evaluator *condition = tr_filter_get_condition(producer);
    if (!condition || consumer->ops->open != project_open) return;
    const project *self = (const project *)consumer;
    for (int i = 0; i < self->projections.count; i++) tr_evaluator_share_calls(self->projections.items[i], condition);
}

static tr_status project_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    project *self = (project *)op;
    for (int i = 0; i < self->projections.count; i++) {
        tr_batch out = tr_batch_make(op->scratch, tr_node_get_width(op->node), rows->row_count);
        tr_evaluator_set_watermark(self->projections.items[i], op->watermark_ms);
        tr_accepted_rows accepted;
        TR_TRY(tr_evaluate_or_reject(op, self->projections.items[i], rows, out.columns, &accepted, err));
        out.row_count = accepted.rows.row_count;
        out.changes = accepted.rows.changes;
        TR_TRY(tr_emit_mapped(op, &out, accepted.indexes, err));
        tr_arena_reset(op->scratch);
    }
    return TR_OK;
}

static void project_close(tr_operator *op) {
    project *self = (project *)op;
    for (int i = 0; i < self->projections.count; i++) tr_evaluator_destroy(self->projections.items[i]);
}

const tr_operator_ops *tr_select_project_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops ops = {
        .size = sizeof(project), .open = project_open, .batch = project_batch, .close = project_close};
    return &ops;
}
