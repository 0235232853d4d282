/* operator.h: the interface of all operators. Each worker has its own instance, and only that worker's thread calls its
 * hooks, never reentrantly. Arguments are borrowed until the hook returns. */
#pragma once

#include "column/batch.h"
#include "expr/context.h"
#include "plan/plan.h"
#include "state/store.h"

constexpr int64_t TR_NO_WATERMARK = INT64_MIN;
constexpr int64_t TR_FINAL_WATERMARK = INT64_MAX; /* Sent when the input ends, before `finish`. */
constexpr int64_t TR_NEVER = INT64_MAX;

typedef struct tr_operator tr_operator;

/* Every hook except `batch` is optional. */
typedef struct {
    size_t size; /* Size of the operator's struct, which starts with a tr_operator and is zero-initialized. */
    tr_status (*open)(tr_operator *op, tr_error *err);  /* Declares the operator's state. */
    tr_status (*start)(tr_operator *op, tr_error *err); /* Called after state is restored. Must not emit. */
    /* `rows` is never empty, and may exceed `batch_rows`. */
    tr_status (*batch)(tr_operator *op, int input, const tr_batch *rows, tr_error *err);
    /* `watermark_ms` has advanced: rows at or before it are late. Rows that the hook emits precede the watermark. */
    tr_status (*watermark)(tr_operator *op, tr_error *err);
    /* For a join whose right input has no part in its event time: `watermark_ms` and the output's idleness follow the
     * left input alone, and this hook receives the right input's watermark, possibly repeated. */
    tr_status (*right_watermark)(tr_operator *op, int64_t watermark_ms, tr_error *err);
    /* The watermark to emit, for an operator that buffers rows whose times are behind its input watermark. */
    int64_t (*get_output_watermark)(tr_operator *op);
    /* Processing time has reached `wake_at_ms`, which has been reset to TR_NEVER. */
    tr_status (*clock)(tr_operator *op, int64_t now_ms, tr_error *err);
    /* Emits the rows that the operator delays on purpose, and so keeps across a `flush`. Called before the `flush` of a
     * checkpoint or of the last barrier. */
    tr_status (*drain)(tr_operator *op, tr_error *err);
    /* Emits, or moves to the store, all data buffered outside the store. Called before a barrier's snapshot, and
     * whenever the job's sources have no input, so that buffering adds no latency to a slow stream. */
    tr_status (*flush)(tr_operator *op, tr_error *err);
    /* Called after `flush` if the barrier is a checkpoint, for data that is too costly to move at every flush. */
    tr_status (*snapshot)(tr_operator *op, tr_error *err);
    tr_status (*input_idle)(tr_operator *op, int input, bool idle, tr_error *err);
    tr_status (*input_ended)(tr_operator *op, int input, tr_error *err);
    /* All inputs have ended: emit the buffered results. After a restore, this hook and `input_ended` may be called
     * again on the state that they left, so remove emitted data from the store. */
    tr_status (*finish)(tr_operator *op, tr_error *err);
    /* For state inspection, if the state is not plain keys and rows: emits the rows that the state represents, without
     * modifying it. */
    tr_status (*dump_state)(tr_operator *op, tr_error *err);
    void (*close)(tr_operator *op); /* Runs even if `open` failed. */
} tr_operator_ops;

struct tr_operator {
    const tr_operator_ops *ops;
    const tr_node *node;
    const tr_context *context;
    int worker;
    tr_store *store;
    tr_arena *arena;   /* Lives as long as the operator. */
    tr_arena *scratch; /* Reset after every hook. A hook that emits many batches rewinds it between them. */
    /* The minimum over the non-idle inputs; saved in checkpoints. Sources split a batch before any row whose handling
     * could depend on a newer watermark, so results do not depend on the batch size. */
    int64_t watermark_ms;
    int64_t wake_at_ms; /* Set by the operator to schedule a call of `clock`. */
    struct tr_operator_output *output;
    bool added_on_restore; /* Its input resumes from a checkpoint that does not have this operator. */
    bool needs_no_input;   /* Set by the operator, as when a LIMIT is reached. Sources may then end early. */
    /* Optional. The evaluator that `batch` applies to its input after it may have modified state, so that `batch`
     * cannot be retried without a failing row. The runtime uses it to find such rows. */
    struct tr_evaluator *input_evaluator;
    /* Valid during tr_emit_mapped. */
    bool is_emitting_mapped_rows;
    const uint32_t *input_indexes;
};

/* An operator's output callbacks, implemented by the runtime or by a test harness. */
typedef struct tr_operator_output {
    tr_status (*emit)(struct tr_operator_output *output, const tr_batch *rows, tr_error *err);
    tr_status (*drop_late)(struct tr_operator_output *output, const tr_batch *rows, size_t row, tr_error *err);
    int64_t (*get_now_ms)(struct tr_operator_output *output);
    /* For a PROCESS: the callbacks of one of its outputs, or nullptr if that has no consumer. */
    struct tr_operator_output *(*get_side_output)(struct tr_operator_output *output, int output_index);
    bool (*is_cancelled)(struct tr_operator_output *output); /* For a hook that may run for long without emitting. */
    /* For an operator that generates watermarks and suppresses those of its input. */
    tr_status (*emit_watermark)(struct tr_operator_output *output, int64_t watermark_ms, tr_error *err);
    tr_status (*set_idle)(struct tr_operator_output *output, bool idle, tr_error *err);
    tr_status (*reject_row)(struct tr_operator_output *output, const tr_batch *rows, size_t row,
                            tr_error *err); /* Optional. */
} tr_operator_output;

/* Emits rows, which must be valid only until it returns. If a downstream queue is full, the operator yields here and
 * its worker runs later stages until there is capacity. So an operator can emit any number of rows from a plain loop,
 * `batch_rows` at a time, in bounded memory. */
static inline tr_status tr_emit(tr_operator *op, const tr_batch *rows, tr_error *err) {
    return rows->row_count ? op->output->emit(op->output, rows, err) : TR_OK;
}

/* As tr_emit, where row i derives from row `input_indexes[i]` of the batch being processed, or from row i if that is
 * nullptr. This lets the runtime trace a row that fails downstream to its source. */
static inline tr_status tr_emit_mapped(tr_operator *op, const tr_batch *rows, const uint32_t *input_indexes,
                                       tr_error *err) {
    op->is_emitting_mapped_rows = true;
    op->input_indexes = input_indexes;
    tr_status status = tr_emit(op, rows, err);
    op->is_emitting_mapped_rows = false;
    return status;
}

/* Reports a row that cannot be processed; `err` holds the cause. Returns TR_OK if the row went to the dead-letter file,
 * and the operator continues without it. Otherwise adds the row's location to `err`. */
static inline tr_status tr_reject_row(tr_operator *op, const tr_batch *rows, size_t row, tr_error *err) {
    return op->output->reject_row ? op->output->reject_row(op->output, rows, row, err) : err->status;
}

/* Counts a dropped late row, and writes it to the dead-letter file if the job has one. */
static inline tr_status tr_drop_late(tr_operator *op, const tr_batch *rows, size_t row, tr_error *err) {
    return op->output->drop_late(op->output, rows, row, err);
}

static inline int64_t tr_get_processing_time_ms(tr_operator *op) {
    return op->output->get_now_ms(op->output);
} /* Monotonic. */
static inline bool tr_is_input_updating(const tr_operator *op, int input) {
    return tr_node_get_input(op->node, input)->changes != TR_INSERTS_ONLY;
}

/* The TTL of the state for `input`: the node's STATE_TTL hint, else table.exec.state.ttl, else 0 for no expiry. */
int64_t tr_get_state_ttl_ms(const tr_operator *op, int input);

/* The implementation of a physical node. The runtime itself implements scans, values, exchanges and sinks. */
const tr_operator_ops *tr_select_operator(const tr_node *node, const tr_context *context);
