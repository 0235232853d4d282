#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "expr/eval_step.h"

tr_evaluator *tr_evaluator_create(tr_exprs exprs, const tr_context *context) {
    tr_evaluator *evaluator = tr_alloc(sizeof *evaluator);
    TR_ON_UNWIND(tr_evaluator_destroy, evaluator);
    evaluator->arena = tr_arena_create();
    evaluator->context = context;
    evaluator->watermark_ms = INT64_MIN;
    for (int i = 0; i < exprs.count; i++)
        TR_PUSH(evaluator->arena, evaluator->roots, tr_eval_step_compile(evaluator, exprs.items[i]));
    return evaluator;
}

tr_evaluator *tr_evaluator_create_one(const tr_expr *expr, const tr_context *context) {
    return tr_evaluator_create((tr_exprs){&expr, 1}, context);
}

void tr_evaluator_destroy(tr_evaluator *evaluator) {
    if (!evaluator) return;
    for (int i = 0; i < TR_EVAL_STEP_BUCKETS; i++)
        for (tr_eval_step *step = evaluator->buckets[i]; step; step = step->next_in_bucket)
            if (step->call.release) step->call.release(step->call.cache);
    tr_buffer_free(&evaluator->buffer);
    tr_arena_destroy(evaluator->arena);
    free(evaluator);
}

void tr_evaluator_set_watermark(tr_evaluator *evaluator, int64_t watermark_ms) {
    evaluator->watermark_ms = watermark_ms;
}

bool tr_evaluator_may_fail(const tr_evaluator *evaluator) {
    for (int i = 0; i < evaluator->roots.count; i++)
        if (tr_expr_may_fail(evaluator->roots.items[i]->expr)) return true;
    return false;
}

int tr_evaluator_get_result_count(const tr_evaluator *evaluator) { return evaluator->roots.count; }

static tr_status compute_step(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_vector *result,
                              tr_error *err);

/* Evaluated lazily, when the first row reaches it, since it may fail. */
static tr_status evaluate_constant_once(tr_evaluator *evaluator, tr_eval_step *step, tr_error *err) {
    if (step->constant_value.type) return TR_OK;
    tr_eval_frame single = tr_eval_frame_make(evaluator, nullptr, (tr_selection){.count = 1});
    tr_vector value;
    TR_TRY(compute_step(evaluator, step, &single, &value, err));
    step->constant_value = tr_vector_copy(evaluator->arena, &value, nullptr);
    step->constant_value.is_constant = true;
    return TR_OK;
}

static tr_status run_constant(tr_evaluator *evaluator, tr_eval_step *step, size_t rows, tr_vector *result,
                              tr_error *err) {
    TR_TRY(evaluate_constant_once(evaluator, step, err));
    if (rows == 1) {
        *result = step->constant_value;
        return TR_OK;
    }
    if (step->repeated.row_count < rows)
        step->repeated =
            tr_vector_repeat(evaluator->arena, &step->constant_value, 0, TR_MAX(rows, 2 * step->repeated.row_count));
    *result = tr_vector_slice(evaluator->scratch, &step->repeated, 0, rows);
    result->is_constant = true;
    return TR_OK;
}

static void **get_parsed_slot(tr_eval_step *step, const tr_eval_frame *frame) {
    if (step->parser_count < 2) return nullptr;
    if (step->parsed_frame_id != frame->id) step->parsed = nullptr;
    step->parsed_frame_id = frame->id;
    return &step->parsed;
}

static tr_status run_call(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_vector *result,
                          tr_error *err) {
    const tr_function *function = step->expr->function;
    tr_call *call = &step->call;
    tr_vector *args = TR_RAW_ARRAY(evaluator->scratch, tr_vector, call->arg_count);
    for (int i = 0; i < call->arg_count; i++) {
        if (i > 0 && step->args[i]->constant && (function->flags & TR_ONE_ROW_CONSTANTS))
            TR_TRY(run_constant(evaluator, step->args[i], 1, &args[i], err));
        else
            TR_TRY(tr_eval_step_run(evaluator, step->args[i], frame, &args[i], err));
    }
    if (function->flags & TR_PARSES_JSON) call->parsed_arg = get_parsed_slot(step->args[0], frame);
    call->args = args;
    call->rows = frame->rows;
    call->scratch = evaluator->scratch;
    call->watermark_ms = evaluator->watermark_ms;
    call->result = (tr_vector){0};
    call->buffer->length = 0;
    tr_status status = function->kernel(call, err);
    if (status != TR_OK) tr_error_locate(err, step->expr->pos);
    *result = call->result;
    return status;
}

static tr_status compute_step(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_vector *result,
                              tr_error *err) {
    if (step->expr->kind == TR_EXPR_COLUMN) {
        assert(evaluator->input->columns && step->expr->column < evaluator->input->column_count);
        *result = evaluator->input->columns[step->expr->column];
        return TR_OK;
    }
    if (step->expr->kind == TR_EXPR_CALL)
        TR_TRY(run_call(evaluator, step, frame, result, err));
    else
        TR_TRY(tr_eval_step_run_branches(evaluator, step, frame, result, err));
    /* A kernel may have started from a copy of its argument. */
    result->type = step->expr->type;
    result->is_constant = false;
    return TR_OK;
}

static bool is_computed_in_ancestor(const tr_eval_step *step, const tr_eval_frame *frame) {
    for (const tr_eval_frame *above = frame->parent; above; above = above->parent)
        if (step->is_input_column || step->computed.frame_id == above->id) return true;
    return false;
}

tr_status tr_eval_step_run(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_vector *result,
                           tr_error *err) {
    if (step->constant) return run_constant(evaluator, step, frame->rows, result, err);
    if (step->computed.frame_id == frame->id) {
        *result = step->computed.vector;
    } else if (step->gathered.frame_id == frame->id) {
        *result = step->gathered.vector;
    } else if (frame->parent && is_computed_in_ancestor(step, frame)) {
        tr_vector above;
        TR_TRY(tr_eval_step_run(evaluator, step, frame->parent, &above, err));
        *result = tr_vector_gather(evaluator->scratch, &above, (tr_selection){frame->parent_rows, frame->rows});
        step->gathered = (tr_eval_step_result){frame->id, *result};
    } else {
        if (!step->filter_step || !tr_eval_step_reuse_result(evaluator, step, frame, result))
            TR_TRY(compute_step(evaluator, step, frame, result, err));
        step->computed = (tr_eval_step_result){frame->id, *result};
        if (step->is_shared) tr_eval_step_index_result(evaluator, step, frame);
    }
    return TR_OK;
}

static tr_eval_frame begin_run(tr_evaluator *evaluator, const tr_batch *input, tr_arena *scratch) {
    evaluator->input = input;
    evaluator->scratch = scratch;
    evaluator->input_row_count = input->row_count;
    const tr_eval_frame frame = tr_eval_frame_make(evaluator, nullptr, (tr_selection){.count = input->row_count});
    evaluator->input_frame_id = frame.id;
    return frame;
}

tr_status tr_evaluate(tr_evaluator *evaluator, const tr_batch *input, tr_arena *scratch, tr_vector *results,
                      tr_error *err) {
    tr_eval_frame frame = begin_run(evaluator, input, scratch);
    for (int i = 0; i < evaluator->roots.count; i++) {
        tr_eval_step *root = evaluator->roots.items[i];
        if (input->row_count == 0)
            results[i] = tr_vector_make(scratch, root->expr->type, 0);
        else
            TR_TRY(tr_eval_step_run(evaluator, root, &frame, &results[i], err));
    }
    return TR_OK;
}

tr_status tr_evaluate_filter(tr_evaluator *evaluator, const tr_batch *input, tr_arena *scratch, tr_selection *passed,
                             tr_error *err) {
    assert(evaluator->roots.count == 1);
    tr_eval_frame frame = begin_run(evaluator, input, scratch);
    if (input->row_count > 0) return tr_eval_step_filter(evaluator, evaluator->roots.items[0], &frame, passed, err);
    *passed = (tr_selection){TR_RAW_ARRAY(scratch, uint32_t, 0), 0};
    return TR_OK;
}

tr_status tr_evaluate_constant(tr_arena *arena, const tr_expr *expr, const tr_context *context, const tr_expr **out,
                               tr_error *err) {
    if (expr->kind == TR_EXPR_CONSTANT) {
        *out = expr;
        return TR_OK;
    }
    tr_evaluator *evaluator = tr_evaluator_create_one(expr, context);
    TR_DEFER(tr_evaluator_destroy, evaluator);
    tr_vector value;
    TR_TRY(tr_evaluate(evaluator, &(tr_batch){.row_count = 1}, evaluator->arena, &value, err));
    *out = tr_expr_make_constant(arena, &value, 0);
    return TR_OK;
}
