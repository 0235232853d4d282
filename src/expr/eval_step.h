/* eval_step.h: internals of the evaluator. Expressions compile to a DAG of steps, in which equal subexpressions are one
 * step. A step runs over a frame: all input rows, or the rows of a parent frame that reach a branch. */
#pragma once

#include "expr/evaluator.h"
#include "expr/function.h"

typedef struct tr_eval_frame {
    uint64_t id; /* Unique within an evaluator. */
    size_t rows;
    struct tr_eval_frame *parent;
    uint32_t *parent_rows;
} tr_eval_frame;

typedef struct {
    uint64_t frame_id;
    tr_vector vector;
} tr_eval_step_result;

typedef struct tr_eval_step {
    const tr_expr *expr;
    struct tr_eval_step **args;
    struct tr_eval_step *next_in_bucket;
    bool constant;            /* Reads no column and no clock, so it runs once. */
    bool is_input_column;     /* A column or a field of one, available for every input row. */
    bool needs_guard;         /* May fail or is expensive, so it runs only on the rows that reach it. */
    tr_vector constant_value; /* A constant's one-row value, once evaluated. */
    tr_vector repeated;       /* That value, repeated for the largest frame so far. */
    tr_eval_step_result computed, gathered;
    int parser_count; /* The TR_PARSES_JSON calls that read this step. They share `parsed` within one frame. */
    void *parsed;
    uint64_t parsed_frame_id;
    /* See shared_calls.h. */
    struct tr_eval_step *filter_step; /* In a consumer: the filter's equal step, or nullptr. */
    bool is_shared;                   /* In a filter: a consumer has an equal step. */
    uint32_t *result_indexes;         /* If shared: for each input row, its index in `computed`, or TR_NO_ROW. */
    tr_call call;
} tr_eval_step;

constexpr int TR_EVAL_STEP_BUCKETS = 128;

struct tr_evaluator {
    tr_arena *arena;
    const tr_context *context;
    TR_LIST(tr_eval_step *) roots;
    tr_eval_step *buckets[TR_EVAL_STEP_BUCKETS];
    tr_buffer buffer;
    int64_t watermark_ms;
    uint64_t frame_count;
    /* Set for the current evaluation. */
    const tr_batch *input;
    tr_arena *scratch;
    size_t input_row_count;
    uint64_t input_frame_id; /* Frames with a lower ID belong to earlier evaluations. */
    /* See shared_calls.h. */
    const tr_evaluator *filter;
    const tr_batch *output;
    const uint32_t *output_input_indexes;
};

tr_eval_step *tr_eval_step_compile(tr_evaluator *evaluator, const tr_expr *expr);
tr_status tr_eval_step_run(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_vector *result,
                           tr_error *err);
/* AND, OR, CASE and COALESCE. */
tr_status tr_eval_step_run_branches(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame,
                                    tr_vector *result, tr_error *err);
tr_status tr_eval_step_filter(tr_evaluator *evaluator, tr_eval_step *step, tr_eval_frame *frame, tr_selection *passed,
                              tr_error *err);

/* shared_calls.c */
void tr_eval_step_index_result(tr_evaluator *filter, tr_eval_step *step, const tr_eval_frame *frame);
/* Returns false unless the filter has computed `step->filter_step` for every row of `frame`. */
bool tr_eval_step_reuse_result(tr_evaluator *consumer, const tr_eval_step *step, const tr_eval_frame *frame,
                               tr_vector *result);

static inline tr_eval_frame tr_eval_frame_make(tr_evaluator *evaluator, tr_eval_frame *parent, tr_selection rows) {
    return (tr_eval_frame){++evaluator->frame_count, rows.count, parent, rows.rows};
}
