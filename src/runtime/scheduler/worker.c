#include "runtime/scheduler/worker.h"

#include <stdlib.h>

#include "plan/lookup.h"
#include "runtime/lookup/lookup_operator.h"
#include "runtime/scheduler/row_errors.h"
#include "runtime/sink/sink_operator.h"
#include "runtime/source/source_coordinator.h"
#include "runtime/source/source_task.h"
#include "runtime/source/values.h"
#include "runtime/task/task.h"

/* ---- Opening and closing ---- */

static tr_status forward_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    return tr_emit_mapped(op, rows, nullptr, err);
}

static const tr_operator_ops *get_operator_ops(const tr_node *node, const tr_context *context) {
    static const tr_operator_ops forwarding_operator = {.size = sizeof(tr_operator), .batch = forward_batch};
    if (tr_is_keyed_lookup_join(node)) return &tr_lookup_operator;
    if (node->inputs.count == 0 || node->kind == TR_NODE_OUTPUT) return &forwarding_operator;
    return node->kind == TR_NODE_SINK ? &tr_sink_operator : tr_select_operator(node, context);
}

tr_status tr_worker_open_tasks(tr_worker *worker, tr_error *err) {
    for (int i = 0; i < worker->tasks.count; i++) {
        tr_task *task = worker->tasks.items[i];
        for (int j = 0; j < task->instances.count; j++) {
            tr_operator_instance *instance = task->instances.items[j];
            const tr_operator_ops *ops = get_operator_ops(instance->exec_node->node, instance->exec_node->context);
            TR_TRY(tr_instance_open(instance, ops, tr_instance_reject_row, err));
        }
        if (tr_task_get_head(task)->exec_node->source_coordinator) TR_TRY(tr_source_task_open(task, err));
    }
    return TR_OK;
}

tr_status tr_worker_start_tasks(tr_worker *worker, tr_error *err) {
    for (int i = 0; i < worker->tasks.count; i++) {
        const tr_task *task = worker->tasks.items[i];
        for (int j = 0; j < task->instances.count; j++) TR_TRY(tr_instance_start(task->instances.items[j], err));
    }
    tr_transport *transport = worker->graph->deployment->transport;
    if (transport) TR_TRY(transport->restore_channels(transport, err));
    tr_switch_stopwatch(&worker->time, &worker->counters->between_operators);
    return TR_OK;
}

void tr_worker_close(tr_worker *worker) {
    for (int i = 0; i < worker->tasks.count; i++) {
        tr_task *task = worker->tasks.items[i];
        tr_source_task_close(task->source_task);
        tr_input_gate_destroy(task->gate);
        for (int j = 0; j < task->instances.count; j++) tr_instance_close(task->instances.items[j]);
    }
    tr_backend_destroy(worker->backend);
    free(worker->poll_fds.items);
}

/* ---- The loop ---- */

/* A task without local input channels takes a new barrier from the coordinator, even if it has no credit or input. */
static tr_status inject_barrier(tr_worker *worker, tr_error *err) {
    uint64_t barrier_count = worker->control->barrier_count;
    for (int i = 0; i < worker->tasks.count; i++) {
        tr_task *task = worker->tasks.items[i];
        if ((task->gate && task->gate->local_channel_count) || task->barrier_count == barrier_count) continue;
        if (task->source_task && !tr_source_task_prepare_barrier(task->source_task)) continue;
        if (task->source_task && worker->control->barrier.reason != TR_PREPARE_ROLL)
            tr_source_task_snapshot_positions(task->source_task);
        if (task->source_task && worker->control->barrier.ends_input) tr_source_task_end_input(task->source_task);
        TR_TRY(tr_task_process_barrier(task, err));
    }
    return TR_OK;
}

static tr_status run_source(tr_task *task, bool *made_progress, tr_error *err) {
    tr_worker_clock *time = &task->worker->time;
    time->read_at_ns = time->now_ns;
    tr_status status =
        task->source_task ? tr_source_task_run(task->source_task, made_progress, err) : tr_values_run(task, err);
    time->read_at_ns = 0;
    if (TAILRACE_METERS && task->source_task) tr_source_task_report_lag(task->source_task);
    return status;
}

static bool are_sources_paused(const tr_job_control *control) {
    return TR_FAILPOINT(tr_failpoints_should_pause_sources(&control->failpoints));
}

static tr_status run_sources(tr_worker *worker, bool *made_progress, tr_error *err) {
    for (int i = 0; i < worker->tasks.count && !are_sources_paused(worker->control); i++) {
        tr_task *task = worker->tasks.items[i];
        if (task->gate || task->has_ended || task->is_stopped || !tr_task_has_credit(task)) continue;
        /* A source that defers the barrier until the end of a transaction must read on to get there. */
        if (worker->control->are_sources_paused && task->barrier_count == worker->control->barrier_count) continue;
        *made_progress |= !task->source_task;
        TR_TRY(TR_TIMED(&worker->time, &tr_task_get_head(task)->counters->busy, run_source(task, made_progress, err)));
    }
    if (are_sources_paused(worker->control)) tr_latch_set(worker->control->coordinator_latch);
    return TR_OK;
}

/* Queued messages have priority over remote input, and remote input over the sources. */
static tr_status run_iteration(tr_worker *worker, bool *made_progress, tr_error *err) {
    const tr_deployment *deployment = worker->graph->deployment;
    tr_transport *transport = deployment->transport;
    TR_TRY(inject_barrier(worker, err));
    if (transport) transport->snapshot_channels(transport);
    TR_TRY(tr_run_tasks_after(worker, TR_BEFORE_FIRST_STAGE, made_progress, err));
    if (!*made_progress && transport && transport->get_flow(transport) != TR_FLOW_FULL)
        TR_TRY(transport->receive(transport, made_progress, err));
    if (!*made_progress && tr_deployment_get_flow(deployment) == TR_FLOW_OPEN)
        TR_TRY(run_sources(worker, made_progress, err));
    if (*made_progress) tr_deployment_mark_changed(deployment);
    return TR_OK;
}

static bool decode_ahead(tr_worker *worker) {
    for (int i = 0; i < worker->tasks.count; i++) {
        const tr_task *task = worker->tasks.items[i];
        const tr_operator_instance *head = tr_task_get_head(task);
        if (task->source_task && !task->is_stopped &&
            TR_TIMED(&worker->time, &head->counters->busy, tr_source_decode_ahead(head->exec_node->source_coordinator)))
            return true;
    }
    return false;
}

static bool is_back_pressured(const tr_worker *worker) {
    for (int i = 0; i < worker->tasks.count; i++)
        if (!tr_task_has_credit(worker->tasks.items[i])) return true;
    return tr_deployment_get_flow(worker->graph->deployment) != TR_FLOW_OPEN;
}

tr_status tr_worker_run(tr_worker *worker, tr_error *err) {
    TR_APPEND(worker->poll_fds, (struct pollfd){}); /* For the latch. */
    while (!worker->control->is_terminated) {
        bool made_progress = false;
        worker->wake_at_ms = TR_NEVER;
        worker->poll_fds.count = 1;
        TR_TRY(run_iteration(worker, &made_progress, err));
        if (made_progress || decode_ahead(worker) || tr_backend_warm_up(worker->backend)) continue;
        tr_stopwatch *stopwatch =
            is_back_pressured(worker) ? &worker->counters->back_pressured : &worker->counters->idle;
        tr_worker_wait(worker, stopwatch, worker->poll_fds.items, worker->poll_fds.count);
    }
    return TR_OK;
}
