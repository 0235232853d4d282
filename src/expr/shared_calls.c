#include "expr/shared_calls.h"

#include "expr/eval_step.h"

static tr_eval_step *find_step(const tr_evaluator *evaluator, const tr_expr *expr) {
    for (int i = 0; i < TR_EVAL_STEP_BUCKETS; i++)
        for (tr_eval_step *step = evaluator->buckets[i]; step; step = step->next_in_bucket)
            if (tr_expr_equal(step->expr, expr)) return step;
    return nullptr;
}

void tr_evaluator_share_calls(tr_evaluator *consumer, tr_evaluator *filter) {
    consumer->filter = filter;
    for (int i = 0; i < TR_EVAL_STEP_BUCKETS; i++) {
        for (tr_eval_step *step = consumer->buckets[i]; step; step = step->next_in_bucket) {
            if (step->expr->kind != TR_EXPR_CALL || step->constant || !step->needs_guard) continue;
            if (!tr_expr_is_deterministic(step->expr)) continue;
            step->filter_step = find_step(filter, step->expr);
            if (step->filter_step) step->filter_step->is_shared = true;
        }
    }
}

void tr_evaluator_publish_output(tr_evaluator *filter, const tr_batch *input, const tr_batch *output,
                                 const uint32_t *input_indexes) {
    filter->output = filter->input_row_count == input->row_count ? output : nullptr;
    filter->output_input_indexes = input_indexes;
}

void tr_evaluator_withdraw_output(tr_evaluator *filter) { filter->output = nullptr; }

/* For each row of `frame`, its index in the evaluator's input. */
static uint32_t *get_input_indexes(tr_arena *scratch, const tr_eval_frame *frame) {
    const size_t row_count = frame->rows;
    uint32_t *indexes = TR_RAW_ARRAY(scratch, uint32_t, row_count);
    for (uint32_t row = 0; row < row_count; row++) indexes[row] = row;
    for (; frame->parent; frame = frame->parent)
        for (size_t row = 0; row < row_count; row++) indexes[row] = frame->parent_rows[indexes[row]];
    return indexes;
}

void tr_eval_step_index_result(tr_evaluator *filter, tr_eval_step *step, const tr_eval_frame *frame) {
    const uint32_t *input_indexes = get_input_indexes(filter->scratch, frame);
    step->result_indexes = TR_RAW_ARRAY(filter->scratch, uint32_t, filter->input_row_count);
    for (size_t row = 0; row < filter->input_row_count; row++) step->result_indexes[row] = TR_NO_ROW;
    for (uint32_t row = 0; row < frame->rows; row++) step->result_indexes[input_indexes[row]] = row;
}

bool tr_eval_step_reuse_result(tr_evaluator *consumer, const tr_eval_step *step, const tr_eval_frame *frame,
                               tr_vector *result) {
    const tr_evaluator *filter = consumer->filter;
    const tr_eval_step *source = step->filter_step;
    if (consumer->input != filter->output || source->computed.frame_id < filter->input_frame_id) return false;
    uint32_t *indexes = get_input_indexes(consumer->scratch, frame);
    for (size_t row = 0; row < frame->rows; row++) {
        const uint32_t input_index =
            filter->output_input_indexes ? filter->output_input_indexes[indexes[row]] : indexes[row];
        indexes[row] = source->result_indexes[input_index];
        if (indexes[row] == TR_NO_ROW) return false;
    }
    *result = tr_vector_gather(consumer->scratch, &source->computed.vector, (tr_selection){indexes, frame->rows});
    return true;
}
