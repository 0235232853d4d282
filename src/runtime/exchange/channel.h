/* channel.h: an ordered queue of messages from one exchange writer to one task. All channels into a task share its
 * inbox. The sender limits the row messages in flight (credit-based flow control); other messages need no credit. */
#pragma once

#include <pthread.h>

#include "base/latch.h"
#include "column/batch.h"

typedef enum {
    TR_MESSAGE_ROWS,
    TR_MESSAGE_SIGNAL, /* Only `watermark_ms` and `flush`. */
    TR_MESSAGE_IDLE,
    TR_MESSAGE_ACTIVE,
    TR_MESSAGE_BARRIER,
    TR_MESSAGE_END
} tr_message_kind;

typedef struct tr_channel tr_channel;

typedef struct tr_message {
    struct tr_message *next;
    tr_channel *channel;
    tr_message_kind kind;
    tr_arena *arena; /* Owns `rows`. It is reused together with the message. */
    tr_batch rows;
    int64_t read_at_ns; /* When the source read the rows; 0 if unknown. */
    /* These two take effect after the rows. */
    int64_t watermark_ms;
    bool flush;
} tr_message;

typedef struct {
    tr_message *first, *last;
} tr_message_queue;

static inline void tr_queue_push(tr_message_queue *queue, tr_message *message) {
    message->next = nullptr;
    *(queue->first ? &queue->last->next : &queue->first) = message;
    queue->last = message;
}

typedef struct {
    struct tr_task *task; /* The receiver. */
    tr_latch *latch;      /* Of the receiver's worker. */
    atomic_bool has_messages;
    /* An active channel whose watermark is the receiver's minimum, or nullptr. No other channel's watermark can raise
     * that minimum, so it is queued without a wakeup. */
    _Atomic(const tr_channel *) slowest_channel;
    pthread_mutex_t lock; /* Guards the following fields, and the signals of the queued messages. */
    tr_message_queue queue;
    uint64_t generation; /* Incremented whenever the receiver empties `queue`. */
} tr_inbox;

/* The sending end of a channel to a worker in another process. */
typedef struct tr_remote_channel {
    void (*send)(struct tr_remote_channel *self, const tr_message *message); /* Copies the message; does not block. */
} tr_remote_channel;

struct tr_channel {
    tr_latch *sender_latch;      /* nullptr if the sender is remote. */
    tr_inbox *inbox;             /* nullptr if the receiver is remote. */
    tr_remote_channel *remote;   /* nullptr unless the receiver is remote. */
    int input;                   /* Of the receiver's head operator. */
    atomic_int in_flight;        /* Messages enqueued and not yet released. */
    int credit_count;            /* The sender waits while this many are in flight. */
    atomic_int *exhausted_count; /* The number of the sending task's channels that are in that state. */
    _Atomic(tr_message *) returned_messages;
    /* Only the sender's thread may access the following fields. */
    tr_message *free_messages, *last_sent;
    uint64_t last_sent_generation;
    bool is_flushed; /* It has carried nothing since its last flush. */
    /* Only the receiver's thread may access the following fields. */
    int64_t watermark_ms;
    bool is_idle, has_ended, is_at_barrier;
};

/* Sender's thread. */
tr_message *tr_channel_take_free_message(tr_channel *channel); /* Returns nullptr if there is none to reuse. */
void tr_channel_enqueue(tr_channel *channel, tr_message *message);
/* Merges a TR_MESSAGE_SIGNAL into the channel's last message if that is still queued, so that signals do not accumulate
 * in front of a slow receiver. Returns false if it must be enqueued instead. */
[[nodiscard]] bool tr_channel_coalesce_signal(tr_channel *channel, const tr_message *signal);

/* Receiver's thread. */
tr_message_queue tr_inbox_take_all(tr_inbox *inbox);
void tr_message_release(tr_message *message); /* Returns the message and its credit to the sender. */
