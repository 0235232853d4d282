/* task.c: a process's rows in and out, and its timers. */
#include "api/task.h"

#include "api/values.h"
#include "base/memory.h"
#include "column/row.h"
#include "expr/extension_registry.h"

bool tr_task_try(tailrace_task *task, tr_status (*work)(void *argument, tr_error *err), void *argument) {
    tr_error *failure = &task->failure;
    if (failure->status != TR_OK) return false;
    tr_status status = tr_catch_errors(work, argument, failure);
    if (status == TR_BAD_SQL) tr_error_add_prefix(failure, "process '%s'", task->base.node->process.name);
    failure->status = status;
    return status == TR_OK;
}

static tailrace_status fail_task(tailrace_task *task, tr_error_cause cause, const char *message) {
    if (task->failure.status != TR_OK) return TAILRACE_FAILED;
    tr_error_set(&task->failure, TR_IO, (tr_pos){0}, "process '%s' failed: %s", task->base.node->process.name,
                 message ? message : "it returned no error message");
    task->failure.cause = cause;
    return TAILRACE_FAILED;
}

tailrace_status tailrace_task_fail(tailrace_task *task, const char *message) {
    return fail_task(task, TR_CAUSE_USER_CODE, message);
}

tailrace_status tailrace_task_fail_transient(tailrace_task *task, const char *message) {
    return fail_task(task, TR_CAUSE_BY_STATUS, message);
}

int tailrace_task_has_failed(const tailrace_task *task) { return task->failure.status != TR_OK; }
void *tailrace_task_owner(const tailrace_task *task) {
    return task->base.context->extensions ? task->base.context->extensions->user_data : nullptr;
}
int tailrace_task_worker(const tailrace_task *task) { return task->base.worker; }
int tailrace_task_workers(const tailrace_task *task) { return task->base.context->workers; }
int64_t tailrace_task_watermark(const tailrace_task *task) { return task->base.watermark_ms; }
int64_t tailrace_task_now(tailrace_task *task) { return tr_get_processing_time_ms(&task->base); }

/* ---- Rows ---- */

const tailrace_column *tailrace_task_rows(const tailrace_task *task) {
    return task->batch ? tr_to_public_column(&task->rows) : nullptr;
}

size_t tailrace_task_input(const tailrace_task *task) { return (size_t)task->input; }

tailrace_change tailrace_task_change(const tailrace_task *task, size_t row) {
    return task->batch && row < task->batch->row_count ? (tailrace_change)tr_batch_get_change(task->batch, row)
                                                       : TAILRACE_INSERT;
}

typedef struct {
    tailrace_task *task;
    size_t index; /* Of a row or an output. */
    tailrace_change change;
    void *result;
} row_call;

static tr_status select_row(void *argument, tr_error *err) {
    const row_call *call = argument;
    return tr_process_select_row(call->task, call->index, err);
}

void tailrace_select_row(tailrace_task *task, size_t row) { tr_task_try(task, select_row, &(row_call){task, row}); }

static tr_status decode_key(void *argument, tr_error *err) {
    row_call *call = argument;
    const tailrace_task *task = call->task;
    if (!task->key.data) return TR_OK;
    tr_vector *key = TR_NEW(task->base.scratch, tr_vector);
    *key = tr_vector_make(task->base.scratch, task->key_type, 1);
    tr_rows_decode(task->base.scratch, task->key_type, &(tr_bytes){task->key.data, task->key.length}, 1, key->children);
    call->result = key;
    return TR_OK;
}

const tailrace_column *tailrace_task_key(tailrace_task *task) {
    row_call call = {task};
    tr_task_try(task, decode_key, &call);
    return call.result;
}

static tr_status begin_row(void *argument, tr_error *err) {
    row_call *call = argument;
    int outputs = call->task->base.node->process.outputs.count;
    if (call->index >= (size_t)outputs)
        return tr_fail(err, TR_BAD_SQL, "output index %zu is out of range: the process declares %d outputs",
                       call->index, outputs);
    call->result = tr_process_get_builder(call->task, (int)call->index);
    return TR_OK;
}

tailrace_builder *tailrace_task_output(tailrace_task *task, size_t output) {
    row_call call = {task, output};
    tr_task_try(task, begin_row, &call);
    return call.result;
}

static tr_status end_row(void *argument, tr_error *err) {
    row_call *call = argument;
    TR_TRY(begin_row(call, err));
    if (!call->result) return TR_OK;
    if (call->task->event == TR_ON_OPEN)
        return tr_fail(err, TR_BAD_SQL, "cannot emit a row in `open`, before the job runs");
    unsigned allowed = call->task->base.node->process.outputs.items[call->index].changes;
    if ((unsigned)call->change > TAILRACE_DELETE || !(allowed >> call->change & 1))
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL,
                                    "cannot emit a row of kind %s: the output's `changelog` does not allow it",
                                    tr_change_get_name(call->change & 3)),
                            "declare the output with a `changelog` that includes this kind");
    if (tailrace_add_nested(call->result) != TAILRACE_OK || !tr_builder_is_complete(call->result))
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_SQL, "cannot emit a row to output %zu without one value for each column", call->index),
            "a tailrace_add_ call fails, and adds nothing, if the value does not fit its column");
    TR_BUILD(&call->task->outputs[call->index].changes, uint8_t, (uint8_t)call->change);
    return TR_OK;
}

void tailrace_emit(tailrace_task *task, size_t output, tailrace_change change) {
    tr_task_try(task, end_row, &(row_call){task, output, change});
}

static tr_status flush_task(void *task, tr_error *err) { return tr_process_flush(task, err); }
void tailrace_task_flush(tailrace_task *task) { tr_task_try(task, flush_task, task); }

void tailrace_task_defer(tailrace_task *task, int64_t watermark_ms, int64_t delay_ms) {
    int64_t poll_at_ms = tr_saturating_add(tailrace_task_now(task), delay_ms);
    task->poll_at_ms = TR_MIN(task->poll_at_ms, TR_MIN(poll_at_ms, TR_NEVER - 1));
    task->held_watermark_ms = TR_MIN(task->held_watermark_ms, watermark_ms);
}

/* ---- Timers ---- */

typedef struct {
    tailrace_task *task;
    tailrace_timer timer;
    bool is_set;
} timer_call;

static tr_status change_timer(void *argument, tr_error *err) {
    const timer_call *call = argument;
    tailrace_timer timer = call->timer;
    if ((unsigned)timer.clock > TAILRACE_PROCESSING_CLOCK)
        return tr_fail(err, TR_BAD_SQL, "a timer has an unknown clock");
    return tr_process_set_timer(
        call->task, (tr_process_timer){(tr_process_clock)timer.clock, timer.time_ms, tr_from_public_bytes(timer.tag)},
        call->is_set, err);
}

void tailrace_set_timer(tailrace_task *task, tailrace_timer timer) {
    tr_task_try(task, change_timer, &(timer_call){task, timer, true});
}

void tailrace_cancel_timer(tailrace_task *task, tailrace_timer timer) {
    tr_task_try(task, change_timer, &(timer_call){task, timer, false});
}

static tr_status take_timer(void *argument, tr_error *err) {
    timer_call *call = argument;
    tr_process_timer due;
    call->is_set = tr_process_take_timer(call->task, &due);
    if (call->is_set)
        call->timer = (tailrace_timer){(tailrace_clock)due.clock, due.time_ms, tr_to_public_bytes(due.tag)};
    return TR_OK;
}

int tailrace_next_timer(tailrace_task *task, tailrace_timer *timer) {
    timer_call call = {task};
    tr_task_try(task, take_timer, &call);
    if (timer) *timer = call.timer;
    return call.is_set;
}
