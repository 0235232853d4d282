#include "runtime/exchange/channel.h"

tr_message *tr_channel_take_free_message(tr_channel *channel) {
    if (!channel->free_messages) channel->free_messages = atomic_exchange(&channel->returned_messages, nullptr);
    tr_message *message = channel->free_messages;
    if (message) channel->free_messages = message->next;
    return message;
}

static bool needs_wakeup(const tr_channel *channel, tr_message_kind kind, bool flush) {
    if (kind != TR_MESSAGE_SIGNAL || flush || channel->in_flight >= channel->credit_count) return true;
    const tr_channel *slowest = channel->inbox->slowest_channel;
    return !slowest || slowest == channel;
}

void tr_channel_enqueue(tr_channel *channel, tr_message *message) {
    tr_inbox *inbox = channel->inbox;
    const tr_message_kind kind = message->kind;
    const bool flush = message->flush;
    if (++channel->in_flight == channel->credit_count) ++*channel->exhausted_count;
    pthread_mutex_lock(&inbox->lock);
    tr_queue_push(&inbox->queue, message);
    channel->last_sent = message;
    channel->last_sent_generation = inbox->generation;
    inbox->has_messages = true;
    pthread_mutex_unlock(&inbox->lock);
    if (needs_wakeup(channel, kind, flush)) tr_latch_set(inbox->latch);
}

bool tr_channel_coalesce_signal(tr_channel *channel, const tr_message *signal) {
    tr_inbox *inbox = channel->inbox;
    pthread_mutex_lock(&inbox->lock);
    tr_message *last = channel->last_sent_generation == inbox->generation ? channel->last_sent : nullptr;
    bool is_coalesced = last && (last->kind == TR_MESSAGE_ROWS || last->kind == TR_MESSAGE_SIGNAL);
    if (is_coalesced) {
        last->watermark_ms = TR_MAX(last->watermark_ms, signal->watermark_ms);
        last->flush |= signal->flush;
    }
    pthread_mutex_unlock(&inbox->lock);
    if (is_coalesced && signal->flush) tr_latch_set(inbox->latch);
    return is_coalesced;
}

tr_message_queue tr_inbox_take_all(tr_inbox *inbox) {
    pthread_mutex_lock(&inbox->lock);
    tr_message_queue messages = inbox->queue;
    inbox->queue.first = nullptr;
    inbox->generation++;
    inbox->has_messages = false;
    pthread_mutex_unlock(&inbox->lock);
    return messages;
}

void tr_message_release(tr_message *message) {
    tr_channel *channel = message->channel;
    tr_message *head = channel->returned_messages;
    do message->next = head;
    while (!atomic_compare_exchange_weak(&channel->returned_messages, &head, message));
    if (channel->in_flight-- != channel->credit_count) return;
    --*channel->exhausted_count;
    tr_latch_set(channel->sender_latch);
}
