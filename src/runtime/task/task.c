#include "runtime/task/task.h"

#include "base/clock.h"
#include "runtime/task/exchange_writer.h"
#include "runtime/task/operator_instance.h"

/* Processing-time timers follow the wall clock, which may be set while the worker waits. */
static constexpr int64_t MAX_TIMER_WAIT_MS = 1000;
/* The longest that an exchange holds back a row or a watermark while its sources are busy. */
static constexpr int64_t BUFFER_TIMEOUT_MS = 100;
/* The channels of a larger gate share one flush when they end or become idle. */
static constexpr int MAX_SEPARATELY_FLUSHED_CHANNELS = 8;

/* ---- Input ---- */

tr_status tr_task_end(tr_task *task, tr_error *err) {
    TR_TRY(tr_instance_finish(tr_task_get_head(task), err));
    task->has_ended = true;
    tr_job_control *control = task->worker->control;
    if (--control->running_task_count == 0) tr_latch_set(control->coordinator_latch);
    return TR_OK;
}

/* Barriers also flow through tasks that have ended, so a checkpoint needs no special case for them. */
tr_status tr_task_process_barrier(tr_task *task, tr_error *err) {
    tr_job_control *control = task->worker->control;
    task->barrier_count++;
    task->is_stopped = control->barrier.is_last;
    TR_TRY(tr_instance_process_barrier(tr_task_get_head(task), &control->barrier, err));
    tr_acknowledge_barrier(control);
    return TR_OK;
}

/* For a head with a `right_watermark` hook: calls that, and sets `*left` to the summary of the left input. */
static tr_status merge_inputs_separately(tr_task *task, tr_channel_summary *left, tr_error *err) {
    tr_operator_instance *head = tr_task_get_head(task);
    const tr_channel_summary right = tr_input_gate_summarize(task->gate, 1);
    tr_input_gate_invalidate_summary(task->gate); /* Any channel may hold back its own input. */
    TR_TRY(tr_instance_process_right_watermark(
        head, right.active_count ? right.min_active_watermark_ms : right.max_idle_watermark_ms, err));
    *left = tr_input_gate_summarize(task->gate, 0);
    if (left->active_count > 0) return TR_OK;
    /* Downstream watermarks advance without an idle operator, which would make the rows that it still buffers late. */
    if (left->idle_count == 0)
        *left = (tr_channel_summary){.active_count = 1, .min_active_watermark_ms = TR_FINAL_WATERMARK - 1};
    else if (head->op->ops->get_output_watermark(head->op) == TR_NO_WATERMARK &&
             head->op->watermark_ms != TR_NO_WATERMARK)
        *left = (tr_channel_summary){.active_count = 1, .min_active_watermark_ms = left->max_idle_watermark_ms};
    return TR_OK;
}

/* An ended channel is ignored instead of counting as the final watermark. Otherwise event time would end as soon as the
 * other channels became idle. */
static tr_status merge_channels(tr_task *task, tr_error *err) {
    tr_input_gate *gate = task->gate;
    tr_channel_summary all = tr_input_gate_update_summary(gate);
    if (all.active_count + all.idle_count == 0) return tr_task_end(task, err);
    tr_operator_instance *head = tr_task_get_head(task);
    if (head->op->ops->right_watermark) TR_TRY(merge_inputs_separately(task, &all, err));
    bool is_idle = all.active_count == 0;
    if (gate->is_idle && !is_idle) TR_TRY(tr_instance_set_idle(head, false, err));
    TR_TRY(tr_instance_process_watermark(head, is_idle ? all.max_idle_watermark_ms : all.min_active_watermark_ms, err));
    if (!gate->is_idle && is_idle) TR_TRY(tr_instance_set_idle(head, true, err));
    gate->is_idle = is_idle;
    return TR_OK;
}

static tr_status update_channel_status(tr_task *task, tr_channel *channel, tr_message_kind kind, tr_error *err) {
    channel->is_idle = kind == TR_MESSAGE_IDLE;
    channel->has_ended = kind == TR_MESSAGE_END;
    tr_operator_instance *head = tr_task_get_head(task);
    tr_channel_summary input = tr_input_gate_summarize(task->gate, channel->input);
    bool is_idle = input.active_count == 0;
    if (is_idle && input.idle_count == 0) {
        TR_TRY(tr_instance_end_input(head, channel->input, err));
    } else if (task->gate->is_input_idle[channel->input] != is_idle) {
        task->gate->is_input_idle[channel->input] = is_idle;
        TR_TRY(tr_instance_set_input_idle(head, channel->input, is_idle, err));
    }
    TR_TRY(merge_channels(task, err));
    /* The other channels may send nothing more, and then nothing else would flush this channel's last rows. */
    if (task->has_ended) return TR_OK;
    if (task->gate->local_channel_count <= MAX_SEPARATELY_FLUSHED_CHANNELS) return tr_instance_flush(head, err);
    task->flushes_operators = true;
    tr_task_schedule_flush(task);
    return TR_OK;
}

tr_status tr_task_deliver(tr_task *task, tr_channel *channel, const tr_message *message, tr_error *err) {
    tr_operator_instance *head = tr_task_get_head(task);
    switch (message->kind) {
    case TR_MESSAGE_BARRIER:
        return tr_input_gate_align_barrier(task->gate, channel) ? tr_task_process_barrier(task, err) : TR_OK;
    case TR_MESSAGE_ROWS: TR_TRY(tr_instance_process_batch(head, channel->input, &message->rows, err)); break;
    case TR_MESSAGE_SIGNAL: break;
    default: return update_channel_status(task, channel, message->kind, err);
    }
    if (message->watermark_ms > channel->watermark_ms &&
        tr_input_gate_raise_watermark(task->gate, channel, message->watermark_ms))
        TR_TRY(merge_channels(task, err));
    return message->flush ? tr_instance_flush(head, err) : TR_OK;
}

static tr_status deliver_next_message(tr_task *task, bool *made_progress, tr_error *err) {
    tr_message *message = tr_input_gate_poll(task->gate);
    if (!message) return TR_OK;
    *made_progress = true;
    tr_worker_clock *time = &task->worker->time;
    int64_t outer_read_at_ns = time->read_at_ns;
    time->read_at_ns = message->read_at_ns;
    TR_TRY(tr_task_deliver(task, message->channel, message, err));
    time->read_at_ns = outer_read_at_ns;
    tr_message_release(message);
    return TR_OK;
}

/* ---- Running and waiting ---- */

void tr_task_schedule_flush(tr_task *task) {
    if (task->flush_at_ms == TR_NEVER) task->flush_at_ms = tr_get_monotonic_ms() + BUFFER_TIMEOUT_MS;
}

static tr_status flush_if_due(tr_task *task, bool *made_progress, tr_error *err) {
    if (task->flush_at_ms == TR_NEVER || task->has_ended || task->is_stopped) return TR_OK;
    if (task->flush_at_ms > tr_get_monotonic_ms()) {
        task->worker->wake_at_ms = TR_MIN(task->worker->wake_at_ms, task->flush_at_ms);
        return TR_OK;
    }
    if (task->flushes_operators) TR_TRY(tr_instance_flush(tr_task_get_head(task), err));
    for (int i = 0; i < task->instances.count; i++) {
        const tr_operator_instance *instance = task->instances.items[i];
        for (int j = 0; j < instance->writers.count; j++) TR_TRY(tr_exchange_flush(instance->writers.items[j], err));
    }
    task->flush_at_ms = TR_NEVER;
    task->flushes_operators = false;
    *made_progress = true;
    return TR_OK;
}

static tr_status fire_timers(tr_task *task, bool *made_progress, tr_error *err) {
    tr_worker *worker = task->worker;
    if (tr_deployment_get_flow(worker->graph->deployment) >= TR_FLOW_DRAINING) return TR_OK;
    for (int i = 0; i < task->instances.count && !task->is_stopped; i++) {
        tr_operator_instance *instance = task->instances.items[i];
        if (instance->op->wake_at_ms == TR_NEVER) continue;
        int64_t now_ms = tr_get_processing_time_ms(instance->op);
        if (instance->op->wake_at_ms <= now_ms) {
            TR_TRY(tr_instance_fire_timer(instance, now_ms, err));
            *made_progress = true;
        }
        if (instance->op->wake_at_ms == TR_NEVER) continue;
        int64_t delay_ms = TR_MIN(tr_saturating_add(instance->op->wake_at_ms, -now_ms), MAX_TIMER_WAIT_MS);
        worker->wake_at_ms = TR_MIN(worker->wake_at_ms, tr_get_monotonic_ms() + TR_MAX(delay_ms, 0));
    }
    return TR_OK;
}

tr_status tr_run_tasks_after(tr_worker *worker, int stage, bool *made_progress, tr_error *err) {
    for (int i = worker->tasks.count - 1; i >= 0 && worker->tasks.items[i]->stage > stage && !*made_progress; i--) {
        tr_task *task = worker->tasks.items[i];
        if (!tr_task_has_credit(task)) continue;
        TR_TRY(fire_timers(task, made_progress, err));
        TR_TRY(flush_if_due(task, made_progress, err));
        if (task->gate) TR_TRY(deliver_next_message(task, made_progress, err));
    }
    return TR_OK;
}

void tr_worker_wait(tr_worker *worker, tr_stopwatch *stopwatch, struct pollfd *fds, size_t fd_count) {
    /* A nested wait in this iteration may have consumed the wakeup that announced the termination. */
    if (worker->control->is_terminated) return;
    tr_stopwatch *outer = tr_switch_stopwatch(&worker->time, stopwatch);
    tr_latch_wait(&worker->latch, worker->wake_at_ms, fds, fd_count);
    tr_switch_stopwatch(&worker->time, outer);
}

tr_status tr_task_yield(tr_task *task, tr_error *err) {
    tr_worker *worker = task->worker;
    TR_TRY(tr_check_job_running(worker->control, err));
    bool made_progress = false;
    worker->wake_at_ms = TR_NEVER;
    TR_TRY(tr_run_tasks_after(worker, task->stage, &made_progress, err));
    if (!made_progress) tr_worker_wait(worker, &worker->counters->back_pressured, nullptr, 0);
    return TR_OK;
}
