/* process.c: the PROCESS operator. It invokes the application's callbacks, and forwards the rows that they emit. */
#include "operator/process/task.h"
#include "operator/registry.h"

tr_status tr_process_require_state(const tr_process_task *task, bool keyed, tr_error *err) {
    if (!task->expiries)
        return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "the process uses state or timers, but has no uid"),
                            "set a uid, which identifies the state of the process in checkpoints");
    if (!keyed || task->key.data) return TR_OK;
    return tr_with_hint(
        err, tr_fail(err, TR_BAD_SQL, "the process uses keyed state or a timer, but there is no current key"),
        "first select a row of an input that is routed by key, or call tailrace_next_timer");
}

tr_status tr_process_select_row(tr_process_task *task, size_t row, tr_error *err) {
    if (!task->batch || row >= task->batch->row_count)
        return tr_fail(err, TR_BAD_SQL, "row index %zu is out of range: the batch has %zu rows", row,
                       task->batch ? task->batch->row_count : 0);
    const tr_exchange_spec *route = &task->base.node->process.routes.items[task->input];
    if (route->routing != TR_BY_KEY) return TR_OK;
    if (!task->keys) task->keys = tr_keys_encode(task->base.scratch, task->batch, route->keys);
    task->key = task->keys[row];
    return TR_OK;
}

/* ---- Output ---- */

tr_builder *tr_process_get_builder(tr_process_task *task, int output) {
    tr_process_output_rows *out = &task->outputs[output];
    if (out->output && !out->rows.type) {
        constexpr int FIRST_ROWS = 64;
        const tr_type *row = task->base.node->process.outputs.items[output].row;
        out->changes = tr_builder_make(task->output_arena, tr_type_from_kind(TR_TINYINT), FIRST_ROWS);
        out->rows = tr_builder_make(task->output_arena, row, FIRST_ROWS);
    }
    return out->output ? &out->rows : nullptr;
}

static tr_status check_not_null(const tr_vector *rows, size_t count, tr_error *err) {
    for (int i = 0; i < rows->type->fields.count; i++) {
        tr_field field = rows->type->fields.items[i];
        if (!field.type->nullable && rows->children[i].nulls && memchr(rows->children[i].nulls, 1, count))
            return tr_with_hint(
                err, tr_fail(err, TR_BAD_DATA, "a process emitted NULL for the NOT NULL column '%s'", field.name),
                "set a value, or declare the column without NOT NULL");
    }
    return TR_OK;
}

tr_status tr_process_flush(tr_process_task *task, tr_error *err) {
    for (int i = 0; i < task->base.node->process.outputs.count; i++) {
        tr_process_output_rows *out = &task->outputs[i];
        if (!out->rows.type) continue;
        size_t count = out->changes.row_count;
        tr_vector rows = tr_builder_finish(&out->rows);
        out->rows.type = nullptr;
        TR_TRY(check_not_null(&rows, count, err));
        /* Excludes a row that was started but not emitted. */
        rows = tr_vector_slice(task->output_arena, &rows, 0, count);
        tr_batch batch = {count, rows.type->fields.count, rows.children};
        for (size_t row = 0; row < count && !batch.changes; row++)
            if (out->changes.values[row] != TR_INSERT) batch.changes = (uint8_t *)out->changes.values;
        if (count) TR_TRY(out->output->emit(out->output, &batch, err));
    }
    tr_arena_reset(task->output_arena);
    return TR_OK;
}

/* ---- Calling the program ---- */

static void schedule_clock(tr_process_task *task) {
    tr_operator *op = &task->base;
    op->wake_at_ms = task->poll_at_ms;
    if (!task->expiries) return;
    op->wake_at_ms = TR_MIN(op->wake_at_ms, tr_timers_get_earliest(task->expiries));
    if (!op->context->batch_mode)
        op->wake_at_ms = TR_MIN(op->wake_at_ms, tr_timers_get_earliest(task->timers[TR_PROCESSING_CLOCK]));
}

static tr_status invoke_handler(tr_process_task *task, tr_process_event event, tr_error *err) {
    tr_operator *op = &task->base;
    const tr_process_spec *spec = &op->node->process;
    task->event = event;
    task->key = (tr_key){0};
    task->timers_left = event == TR_ON_TIMERS ? op->context->batch_rows : op->context->batch_mode ? SIZE_MAX : 0;
    bool succeeded = spec->code->call(spec->code, event, task);
    task->opened |= succeeded;
    if (!succeeded && task->failure.status == TR_OK) {
        tr_error_set(&task->failure, TR_IO, (tr_pos){0}, "process '%s' failed without an error message", spec->name);
        task->failure.cause = TR_CAUSE_USER_CODE;
    }
    if (task->failure.status != TR_OK) {
        *err = task->failure;
        return err->status;
    }
    schedule_clock(task);
    return tr_process_flush(task, err);
}

/* `event` is TR_ON_POLL or TR_ON_DRAIN. */
static tr_status collect_pending_results(tr_process_task *task, tr_process_event event, tr_error *err) {
    if (task->poll_at_ms == TR_NEVER) return TR_OK;
    task->poll_at_ms = TR_NEVER;
    task->held_watermark_ms = TR_FINAL_WATERMARK;
    return invoke_handler(task, event, err);
}

static tr_status fire_timers(tr_process_task *task, tr_error *err) {
    tr_operator *op = &task->base;
    while (tr_process_has_due_timer(task)) {
        if (op->output->is_cancelled(op->output)) return tr_fail(err, TR_CANCELLED, "the job has ended");
        TR_TRY(invoke_handler(task, TR_ON_TIMERS, err));
        if (task->timers_left == op->context->batch_rows)
            return tr_with_hint(err,
                                tr_fail(err, TR_BAD_SQL,
                                        "the on_timers callback of process '%s' consumed none of the due timers",
                                        op->node->process.name),
                                "call tailrace_next_timer in on_timers until it returns 0");
        tr_arena_reset(op->scratch);
        tr_store_release_pointers(op->store);
    }
    return TR_OK;
}

static tr_status process_open(tr_operator *op, tr_error *err) {
    tr_process_task *task = (tr_process_task *)op;
    const tr_process_spec *spec = &op->node->process;
    task->poll_at_ms = TR_NEVER;
    task->held_watermark_ms = TR_FINAL_WATERMARK;
    task->output_arena = tr_arena_create();
    task->outputs = TR_NEW_ARRAY(op->arena, tr_process_output_rows, spec->outputs.count);
    for (int i = 0; i < spec->outputs.count; i++) task->outputs[i].output = op->output->get_side_output(op->output, i);
    task->key_type = tr_process_get_key_type(op->arena, op->node);
    for (int clock = 0; clock < TR_CLOCK_COUNT; clock++)
        task->due_ms[clock] = op->context->batch_mode ? TR_NEVER : TR_NO_WATERMARK;
    if (spec->uid) tr_process_declare_state(task);
    return TR_OK;
}

static tr_status process_start(tr_operator *op, tr_error *err) {
    tr_process_task *task = (tr_process_task *)op;
    if (!task->expiries) return invoke_handler(task, TR_ON_OPEN, err);
    tr_process_gather_worker_state(task);
    tr_process_gather_declarations(task);
    TR_TRY(invoke_handler(task, TR_ON_OPEN, err));
    return tr_process_check_declarations(task, err);
}

static tr_status process_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    tr_process_task *task = (tr_process_task *)op;
    task->input = input;
    task->batch = rows;
    task->keys = nullptr;
    task->rows = (tr_vector){
        .type = tr_node_get_input(op->node, input)->row, .row_count = rows->row_count, .children = rows->columns};
    tr_status status = invoke_handler(task, TR_ON_ROWS, err);
    task->batch = nullptr;
    return status;
}

static tr_status process_watermark(tr_operator *op, tr_error *err) {
    tr_process_task *task = (tr_process_task *)op;
    if (!op->context->batch_mode) task->due_ms[TR_EVENT_CLOCK] = op->watermark_ms;
    return fire_timers(task, err);
}

static int64_t get_output_watermark(tr_operator *op) { return ((tr_process_task *)op)->held_watermark_ms; }

static tr_status fire_processing_timers(tr_process_task *task, int64_t now_ms, tr_error *err) {
    /* Event-time timers wait for a watermark, so that the wall clock never decides their order among the rows. */
    task->due_ms[TR_EVENT_CLOCK] = TR_NO_WATERMARK;
    task->due_ms[TR_PROCESSING_CLOCK] = now_ms;
    TR_TRY(fire_timers(task, err));
    task->due_ms[TR_PROCESSING_CLOCK] = TR_NO_WATERMARK;
    return TR_OK;
}

static tr_status process_clock(tr_operator *op, int64_t now_ms, tr_error *err) {
    tr_process_task *task = (tr_process_task *)op;
    if (task->poll_at_ms <= now_ms) TR_TRY(collect_pending_results(task, TR_ON_POLL, err));
    if (task->expiries) tr_process_expire_state(task, now_ms);
    if (task->expiries && !op->context->batch_mode) TR_TRY(fire_processing_timers(task, now_ms, err));
    schedule_clock(task);
    return TR_OK;
}

static tr_status process_drain(tr_operator *op, tr_error *err) {
    return collect_pending_results((tr_process_task *)op, TR_ON_DRAIN, err);
}

/* Downstream operators ignore an idle input's watermark, so pending results would become late. */
static tr_status process_input_idle(tr_operator *op, int input, bool idle, tr_error *err) {
    return idle ? process_drain(op, err) : TR_OK;
}

static tr_status process_pause(tr_operator *op, tr_error *err) {
    return invoke_handler((tr_process_task *)op, TR_ON_PAUSE, err);
}
static tr_status process_finish(tr_operator *op, tr_error *err) {
    TR_TRY(process_drain(op, err));
    return invoke_handler((tr_process_task *)op, TR_ON_END, err);
}

static void process_close(tr_operator *op) {
    tr_process_task *task = (tr_process_task *)op;
    const tr_process_handler *code = op->node->process.code;
    if (task->opened) code->call(code, TR_ON_CLOSE, task);
    tr_buffer_free(&task->name);
    tr_arena_destroy(task->output_arena);
}

const tr_operator_ops *tr_select_process_operator(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops ops = {
        .size = sizeof(tr_process_task),
        .open = process_open,
        .start = process_start,
        .batch = process_batch,
        .watermark = process_watermark,
        .get_output_watermark = get_output_watermark,
        .clock = process_clock,
        .drain = process_drain,
        .flush = process_pause,
        .input_idle = process_input_idle,
        .finish = process_finish,
        .close = process_close,
    };
    return &ops;
}
