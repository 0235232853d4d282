#include "runtime/exchange/input_gate.h"

#include "operator/operator.h"

tr_input_gate *tr_input_gate_create(tr_arena *arena, struct tr_task *task, tr_latch *latch, int input_count) {
    tr_input_gate *gate = TR_NEW(arena, tr_input_gate);
    gate->inbox = (tr_inbox){.task = task, .latch = latch, .lock = PTHREAD_MUTEX_INITIALIZER};
    gate->is_input_idle = TR_NEW_ARRAY(arena, bool, input_count);
    return gate;
}

void tr_input_gate_destroy(tr_input_gate *gate) {
    if (gate) pthread_mutex_destroy(&gate->inbox.lock);
}

tr_channel *tr_input_gate_add_channel(tr_input_gate *gate, tr_arena *arena, int input, tr_latch *sender_latch) {
    tr_channel *channel = TR_NEW(arena, tr_channel);
    *channel = (tr_channel){sender_latch, &gate->inbox, .input = input, .watermark_ms = TR_NO_WATERMARK};
    TR_PUSH(arena, gate->channels, channel);
    gate->local_channel_count += sender_latch != nullptr;
    return channel;
}

static tr_message *dequeue_message(tr_input_gate *gate) {
    if (!gate->dequeued.first && gate->inbox.has_messages) gate->dequeued = tr_inbox_take_all(&gate->inbox);
    tr_message *message = gate->dequeued.first;
    if (message) gate->dequeued.first = message->next;
    return message;
}

tr_message *tr_input_gate_poll(tr_input_gate *gate) {
    tr_message *message;
    while ((message = dequeue_message(gate)) && message->channel->is_at_barrier) tr_queue_push(&gate->blocked, message);
    return message;
}

bool tr_input_gate_align_barrier(tr_input_gate *gate, tr_channel *channel) {
    channel->is_at_barrier = true;
    if (++gate->channels_at_barrier < gate->local_channel_count) return false;
    for (int i = 0; i < gate->channels.count; i++) gate->channels.items[i]->is_at_barrier = false;
    gate->channels_at_barrier = 0;
    if (gate->blocked.first) {
        gate->blocked.last->next = gate->dequeued.first;
        gate->dequeued.first = gate->blocked.first;
        gate->blocked.first = nullptr;
    }
    return true;
}

tr_channel_summary tr_input_gate_summarize(const tr_input_gate *gate, int input) {
    tr_channel_summary summary = {.min_active_watermark_ms = INT64_MAX, .max_idle_watermark_ms = TR_NO_WATERMARK};
    for (int i = 0; i < gate->channels.count; i++) {
        const tr_channel *channel = gate->channels.items[i];
        if (channel->has_ended || (input != TR_ALL_INPUTS && channel->input != input)) continue;
        if (channel->is_idle) {
            summary.idle_count++;
            summary.max_idle_watermark_ms = TR_MAX(summary.max_idle_watermark_ms, channel->watermark_ms);
        } else {
            summary.active_count++;
            if (channel->watermark_ms < summary.min_active_watermark_ms) summary.slowest_count = 0;
            summary.min_active_watermark_ms = TR_MIN(summary.min_active_watermark_ms, channel->watermark_ms);
            summary.slowest_count += channel->watermark_ms == summary.min_active_watermark_ms;
        }
    }
    return summary;
}

static void publish_slowest_channel(tr_input_gate *gate) {
    const tr_channel *slowest = nullptr;
    for (int i = gate->channels.count - 1; i >= 0 && gate->summary.slowest_count && !slowest; i--) {
        const tr_channel *channel = gate->channels.items[i];
        if (!channel->has_ended && !channel->is_idle && channel->watermark_ms == gate->summary.min_active_watermark_ms)
            slowest = channel;
    }
    gate->inbox.slowest_channel = slowest;
    if (gate->inbox.has_messages) tr_latch_set(gate->inbox.latch); /* Its watermark may be queued without a wakeup. */
}

tr_channel_summary tr_input_gate_update_summary(tr_input_gate *gate) {
    gate->summary = tr_input_gate_summarize(gate, TR_ALL_INPUTS);
    publish_slowest_channel(gate);
    return gate->summary;
}

void tr_input_gate_invalidate_summary(tr_input_gate *gate) {
    gate->summary.slowest_count = 0;
    publish_slowest_channel(gate);
}

bool tr_input_gate_raise_watermark(tr_input_gate *gate, tr_channel *channel, int64_t watermark_ms) {
    tr_channel_summary *summary = &gate->summary;
    const bool was_slowest = channel->watermark_ms == summary->min_active_watermark_ms;
    channel->watermark_ms = watermark_ms;
    if (channel->is_idle || summary->slowest_count == 0) return true;
    if (was_slowest && --summary->slowest_count == 0) return true;
    if (channel == gate->inbox.slowest_channel) publish_slowest_channel(gate);
    return false;
}
