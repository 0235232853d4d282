#include "runtime/task/operator_instance.h"

#include <stdlib.h>

#include "base/clock.h"
#include "operator/failed_rows.h"
#include "operator/filter.h"
#include "plan/stored_names.h"
#include "runtime/task/dead_letters.h"
#include "runtime/task/deferred_failures.h"
#include "runtime/task/exchange_writer.h"
#include "runtime/task/runtime_filter.h"

static tr_status emit_rows(tr_operator_output *output, const tr_batch *rows, tr_error *err) {
    tr_operator_instance *instance = (tr_operator_instance *)output;
    TR_TRY(tr_check_job_running(instance->task->worker->control, err));
    tr_row_filter *filter = instance->shedding_filter;
    if (TR_UNLIKELY(filter) && !(rows = filter->filter_output(filter, rows))->row_count) return TR_OK;
    if (instance->runtime_filters && !(rows = tr_runtime_filters_apply(instance, rows))->row_count) return TR_OK;
    tr_counter_add(&instance->counters->rows_out, (int64_t)rows->row_count);
    for (int i = 0; i < instance->writers.count; i++)
        TR_TRY(tr_exchange_write_rows(instance->writers.items[i], rows, err));
    for (int i = 0; i < instance->consumers.count; i++)
        TR_TRY(tr_instance_process_batch(instance->consumers.items[i], 0, rows, err));
    return TR_OK;
}

static tr_status drop_late_row(tr_operator_output *output, const tr_batch *rows, size_t row, tr_error *err) {
    const tr_operator_instance *instance = (tr_operator_instance *)output;
    tr_counter_add(&instance->counters->late_rows, 1);
    return tr_dead_letters_add_late(instance->task->worker->graph->dead_letters, instance->op, rows, row, err);
}

static int64_t get_processing_time_ms(tr_operator_output *output) {
    tr_worker *worker = ((tr_operator_instance *)output)->task->worker;
    int64_t clock_ms = tr_get_wall_clock_ms();
    return worker->now_ms = TR_MAX(worker->now_ms, clock_ms);
}

static tr_operator_output *get_side_output(tr_operator_output *output, int output_index) {
    const tr_operator_instance *instance = (tr_operator_instance *)output;
    for (int i = 0; i < instance->consumers.count; i++)
        if (instance->consumers.items[i]->exec_node->node->output == output_index)
            return &instance->consumers.items[i]->output;
    return nullptr;
}

static bool is_job_terminated(tr_operator_output *output) {
    return ((tr_operator_instance *)output)->task->worker->control->is_terminated;
}
static tr_status set_idle(tr_operator_output *output, bool idle, tr_error *err) {
    return tr_instance_set_idle((tr_operator_instance *)output, idle, err);
}
static tr_status raise_watermark(tr_operator_output *output, int64_t watermark_ms, tr_error *err);

static tr_scalar_state *find_scalar_state(const tr_store *store, const char *name) {
    tr_scalar_state *scalar;
    for (size_t i = 0; (scalar = tr_store_get_scalar(store, i)); i++)
        if (strcmp(scalar->name, name) == 0) break;
    return scalar;
}

/* A scalar state that the operator declares and the checkpoint lacks keeps its initial value. */
static tr_status restore_scalar_state(const tr_operator_instance *instance, const tr_scalar_snapshot *saved,
                                      tr_error *err) {
    if (strcmp(saved->name, TR_SCALAR_DROPPED_WINDOWS) == 0) return TR_OK; /* The load shedder restores it. */
    tr_scalar_state *scalar = find_scalar_state(instance->op->store, saved->name);
    if (!scalar)
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, instance->exec_node->node->pos,
                                       "cannot restore scalar state '%s': operator %s does not declare it", saved->name,
                                       instance->exec_node->restored->label),
                            "resume with the Tailrace version and the settings that wrote the checkpoint");
    if (saved->values.count == 0) return TR_OK;
    const tr_worker *worker = instance->task->worker;
    bool same_workers = saved->values.count == worker->graph->context->workers;
    scalar->value = saved->values.items[same_workers ? worker->rank : 0];
    for (int i = 0; !same_workers && i < saved->values.count; i++)
        scalar->value = TR_MAX(scalar->value, saved->values.items[i]);
    return TR_OK;
}

static void attach_counters(tr_operator_instance *instance) {
    tr_worker *worker = instance->task->worker;
    const tr_execution_graph *graph = worker->graph;
    int node_id = instance->exec_node->node->id;
    if (!worker->counters)
        worker->counters = tr_metrics_attach_worker(graph->metrics, graph->plan, graph->context, worker->rank);
    instance->counters = tr_metrics_attach_operator(graph->metrics, worker->counters, node_id);
    instance->exec_node->bad_rows = &worker->counters->bad_rows[node_id];
}

tr_status tr_instance_open(tr_operator_instance *instance, const tr_operator_ops *ops, tr_row_rejecter *reject_row,
                           tr_error *err) {
    tr_worker *worker = instance->task->worker;
    const tr_exec_node *exec_node = instance->exec_node;
    instance->output = (tr_operator_output){emit_rows,       drop_late_row,     get_processing_time_ms,
                                            get_side_output, is_job_terminated, raise_watermark,
                                            set_idle,        reject_row};
    tr_operator *op = instance->op = tr_arena_alloc_zeroed(worker->arena, ops->size);
    *op = (tr_operator){.ops = ops,
                        .node = exec_node->node,
                        .context = exec_node->context,
                        .worker = worker->rank,
                        .watermark_ms = TR_NO_WATERMARK,
                        .wake_at_ms = TR_NEVER,
                        .output = &instance->output};
    op->added_on_restore = !exec_node->restored && exec_node->follows_restored_scan;
    attach_counters(instance);
    op->arena = worker->arena;
    op->scratch = tr_arena_create();
    op->store = tr_store_create();
    tr_backend_register_store(worker->backend, op->store, exec_node->identity);
    if (exec_node->is_singleton) tr_store_own_all_key_groups(op->store);
    if (ops->open) TR_TRY(ops->open(op, err));
    if (exec_node->deferred_failures) tr_deferred_failures_declare_state(instance);
    instance->checks_input = op->input_evaluator && tr_evaluator_may_fail(op->input_evaluator) &&
                             (instance->failed_rows || tr_dead_letters_have_path(worker->graph->dead_letters));

    const tr_node_snapshot *restored = exec_node->restored;
    if (!restored) return TR_OK;
    op->watermark_ms = restored->watermark_ms;
    tr_counter_set(&instance->counters->input_watermark_ms, op->watermark_ms);
    instance->finished = restored->finished;
    for (int i = 0; i < restored->scalars.count; i++)
        TR_TRY(restore_scalar_state(instance, &restored->scalars.items[i], err));
    return TR_OK;
}

/* Lets the sources end whose rows reach a sink only through operators that need no more input. In a cluster only one
 * slot would know this, and the job could not end. */
static void release_inputs(const tr_operator_instance *instance) {
    const tr_execution_graph *graph = instance->task->worker->graph;
    if (!tr_deployment_is_whole_job(graph->deployment) || atomic_exchange(&instance->exec_node->needs_no_input, true))
        return;
    const tr_nodes nodes = graph->plan->nodes;
    bool *is_needed = TR_NEW_ARRAY(instance->op->scratch, bool, nodes.count);
    for (int id = nodes.count - 1; id >= 0; id--) {
        const tr_node *node = nodes.items[id];
        if (!is_needed[id] && node->kind != TR_NODE_SINK) graph->nodes[id].is_unneeded = true;
        if (graph->nodes[id].is_unneeded || graph->nodes[id].needs_no_input) continue;
        for (int input = 0; input < node->inputs.count; input++) is_needed[tr_node_get_input(node, input)->id] = true;
    }
    tr_wake_workers(graph);
}

tr_status tr_instance_start(tr_operator_instance *instance, tr_error *err) {
    tr_operator *op = instance->op;
    for (int i = 0; i < instance->consumers.count; i++)
        tr_connect_filter_to_projection(op, instance->consumers.items[i]->op);
    if (op->ops->start) TR_TRY(op->ops->start(op, err));
    if (op->needs_no_input) release_inputs(instance);
    tr_store_release_deferred(op->store);
    tr_record_state_size(instance->counters, op->store);
    return TR_OK;
}

void tr_instance_close(tr_operator_instance *instance) {
    tr_operator *op = instance->op;
    if (op && op->store && op->ops->close) op->ops->close(op);
    if (op) tr_store_destroy(op->store);
    if (op) tr_arena_destroy(op->scratch);
    free(instance->snapshot.scalars.items);
    tr_buffer_free(&instance->snapshot.pending);
    for (int i = 0; i < instance->writers.count; i++) tr_exchange_writer_destroy(instance->writers.items[i]);
}

static tr_status finish_hook(tr_operator_instance *instance, tr_status status) {
    if (status != TR_OK) return status;
    tr_arena_reset(instance->op->scratch);
    tr_store_release_deferred(instance->op->store);
    if (TAILRACE_METERS) tr_record_state_size(instance->counters, instance->op->store);
    return TR_OK;
}

#define TIMED(instance, call) TR_TIMED(&(instance)->task->worker->time, &(instance)->counters->busy, call)
/* Calls the hook if the operator has it. */
#define CALL(instance, hook, ...)                                                                                      \
    ((instance)->op->ops->hook && !(instance)->finished                                                                \
         ? TIMED(instance, finish_hook(instance, (instance)->op->ops->hook((instance)->op, __VA_ARGS__)))              \
         : TR_OK)

static tr_status send_signal(tr_operator_instance *instance, tr_message_kind kind, int64_t watermark_ms, bool flush,
                             tr_error *err) {
    tr_message signal = {.kind = kind, .watermark_ms = watermark_ms, .flush = flush};
    for (int i = 0; i < instance->writers.count; i++)
        TR_TRY(tr_exchange_write_signal(instance->writers.items[i], signal, err));
    return TR_OK;
}

/* The final watermark is not sent: the end of the input implies it. */
static tr_status send_watermark(tr_operator_instance *instance, tr_error *err) {
    tr_operator *op = instance->op;
    if (op->watermark_ms == TR_FINAL_WATERMARK) return TR_OK;
    int64_t watermark_ms = op->ops->get_output_watermark ? op->ops->get_output_watermark(op) : op->watermark_ms;
    return raise_watermark(&instance->output, TR_MIN(watermark_ms, op->watermark_ms), err);
}

static tr_status raise_watermark(tr_operator_output *output, int64_t watermark_ms, tr_error *err) {
    tr_operator_instance *instance = (tr_operator_instance *)output;
    if (watermark_ms <= instance->sent_watermark_ms) return TR_OK;
    instance->sent_watermark_ms = watermark_ms;
    tr_counter_set(&instance->counters->output_watermark_ms, watermark_ms);
    TR_TRY(send_signal(instance, TR_MESSAGE_SIGNAL, watermark_ms, false, err));
    for (int i = 0; i < instance->consumers.count; i++)
        TR_TRY(tr_instance_process_watermark(instance->consumers.items[i], watermark_ms, err));
    return TR_OK;
}

static tr_status check_input(tr_operator *op, const tr_batch *rows, tr_accepted_rows *accepted, tr_error *err) {
    tr_vector *results = TR_RAW_ARRAY(op->scratch, tr_vector, tr_evaluator_get_result_count(op->input_evaluator));
    tr_evaluator_set_watermark(op->input_evaluator, op->watermark_ms);
    return tr_evaluate_or_reject(op, op->input_evaluator, rows, results, accepted, err);
}

/* With a dead-letter path the input is checked first. Without one it is checked after a failure, to name the row. */
static tr_status call_batch_hook(tr_operator_instance *instance, int input, const tr_batch *rows, tr_error *err) {
    tr_operator *op = instance->op;
    tr_accepted_rows accepted;
    if (TR_UNLIKELY(instance->checks_input)) {
        TR_TRY(check_input(op, rows, &accepted, err));
        return accepted.rows.row_count ? op->ops->batch(op, input, &accepted.rows, err) : TR_OK;
    }
    tr_status status = op->ops->batch(op, input, rows, err);
    if (TR_UNLIKELY(status == TR_BAD_DATA) && op->input_evaluator) {
        tr_error row_error;
        if (check_input(op, rows, &accepted, &row_error) == TR_BAD_DATA) *err = row_error;
    }
    return status;
}

static tr_status process_batch(tr_operator_instance *instance, int input, const tr_batch *rows, tr_error *err) {
    tr_row_filter *filter = instance->shedding_filter;
    if (TR_UNLIKELY(filter) && !(rows = filter->filter_input(filter, input, rows))->row_count) return TR_OK;
    if (TAILRACE_METERS)
        tr_count_input_rows(instance->counters, &instance->task->worker->time, instance->op, input, rows);
    if (instance->runtime_filters) tr_runtime_filters_add_input(instance, input, rows);
    instance->input = rows;
    tr_status status = call_batch_hook(instance, input, rows, err);
    instance->input = nullptr;
    if (TR_UNLIKELY(instance->op->needs_no_input)) release_inputs(instance);
    return finish_hook(instance, status);
}

tr_status tr_instance_process_batch(tr_operator_instance *instance, int input, const tr_batch *rows, tr_error *err) {
    return TIMED(instance, process_batch(instance, input, rows, err));
}

tr_status tr_instance_process_watermark(tr_operator_instance *instance, int64_t watermark_ms, tr_error *err) {
    if (watermark_ms > instance->op->watermark_ms) {
        instance->op->watermark_ms = watermark_ms;
        tr_counter_set(&instance->counters->input_watermark_ms, watermark_ms);
        TR_TRY(CALL(instance, watermark, err));
    }
    return send_watermark(instance, err);
}

tr_status tr_instance_process_right_watermark(tr_operator_instance *instance, int64_t watermark_ms, tr_error *err) {
    return CALL(instance, right_watermark, watermark_ms, err);
}

static tr_status flush_consumers(tr_operator_instance *instance, tr_error *err) {
    TR_TRY(send_signal(instance, TR_MESSAGE_SIGNAL, TR_NO_WATERMARK, true, err));
    for (int i = 0; i < instance->consumers.count; i++) TR_TRY(tr_instance_flush(instance->consumers.items[i], err));
    return TR_OK;
}

tr_status tr_instance_flush(tr_operator_instance *instance, tr_error *err) {
    TR_TRY(CALL(instance, flush, err));
    TR_TRY(send_watermark(instance, err));
    return flush_consumers(instance, err);
}

tr_status tr_instance_fire_timer(tr_operator_instance *instance, int64_t clock_ms, tr_error *err) {
    instance->op->wake_at_ms = TR_NEVER;
    TR_TRY(CALL(instance, clock, clock_ms, err));
    TR_TRY(send_watermark(instance, err));
    return flush_consumers(instance, err);
}

tr_status tr_instance_set_input_idle(tr_operator_instance *instance, int input, bool idle, tr_error *err) {
    return CALL(instance, input_idle, input, idle, err);
}
tr_status tr_instance_end_input(tr_operator_instance *instance, int input, tr_error *err) {
    if (instance->runtime_filters) tr_runtime_filters_end_input(instance, input);
    return CALL(instance, input_ended, input, err);
}

tr_status tr_instance_set_idle(tr_operator_instance *instance, bool idle, tr_error *err) {
    TR_TRY(send_signal(instance, idle ? TR_MESSAGE_IDLE : TR_MESSAGE_ACTIVE, TR_NO_WATERMARK, false, err));
    for (int i = 0; i < instance->consumers.count; i++) {
        TR_TRY(tr_instance_set_input_idle(instance->consumers.items[i], 0, idle, err));
        TR_TRY(tr_instance_set_idle(instance->consumers.items[i], idle, err));
    }
    return TR_OK;
}

tr_status tr_instance_finish(tr_operator_instance *instance, tr_error *err) {
    TR_TRY(tr_instance_process_watermark(instance, TR_FINAL_WATERMARK, err));
    TR_TRY(CALL(instance, finish, err));
    if (instance->failed_rows) TR_TRY(tr_deferred_failures_finish(instance, err));
    instance->finished = true;
    instance->op->wake_at_ms = TR_NEVER;
    TR_TRY(send_signal(instance, TR_MESSAGE_END, TR_NO_WATERMARK, false, err));
    for (int i = 0; i < instance->consumers.count; i++) {
        TR_TRY(tr_instance_end_input(instance->consumers.items[i], 0, err));
        TR_TRY(tr_instance_finish(instance->consumers.items[i], err));
    }
    return TR_OK;
}

tr_status tr_instance_process_barrier(tr_operator_instance *instance, const tr_barrier *barrier, tr_error *err) {
    if (barrier->is_checkpoint || barrier->is_last) TR_TRY(CALL(instance, drain, err));
    TR_TRY(CALL(instance, flush, err));
    if (barrier->is_checkpoint) TR_TRY(CALL(instance, snapshot, err));
    tr_instance_snapshot *snapshot = &instance->snapshot;
    const tr_sink *sink = instance->exec_node->sink;
    if (sink && sink->ops->prepare)
        TR_TRY(TIMED(instance, sink->ops->prepare(instance->sink_writer, barrier->reason, &snapshot->pending, err)));
    if (instance->exec_node->spools) {
        tr_spool_writer *spool = &instance->exec_node->spools[instance->task->worker->index];
        TR_TRY(TIMED(instance, tr_spool_writer_seal(spool, barrier->is_checkpoint, err)));
    }
    tr_store *store = instance->op->store;
    if (barrier->is_last) tr_store_stop_background_work(store);
    if (barrier->is_checkpoint && !barrier->ends_job) tr_store_snapshot(store);
    snapshot->watermark_ms = instance->op->watermark_ms;
    snapshot->finished = instance->finished;
    snapshot->scalars.count = 0;
    for (const tr_scalar_state *scalar; (scalar = tr_store_get_scalar(store, snapshot->scalars.count));)
        TR_APPEND(snapshot->scalars, scalar->value);

    TR_TRY(send_signal(instance, TR_MESSAGE_BARRIER, TR_NO_WATERMARK, false, err));
    for (int i = 0; i < instance->consumers.count; i++)
        TR_TRY(tr_instance_process_barrier(instance->consumers.items[i], barrier, err));
    return TR_OK;
}
