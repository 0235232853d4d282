/* input_gate.h: the channels into one task. The gate aligns their barriers and summarizes their watermarks. Once the
 * workers run, only the task's worker thread may use it, except for `inbox`. */
#pragma once

#include "runtime/exchange/channel.h"

typedef struct {
    int active_count, idle_count; /* The other channels have ended. */
    int64_t min_active_watermark_ms, max_idle_watermark_ms;
    int slowest_count; /* The active channels whose watermark is the minimum. */
} tr_channel_summary;

typedef struct {
    tr_inbox inbox;
    TR_LIST(tr_channel *) channels;
    tr_message_queue dequeued;
    tr_message_queue blocked; /* From channels that have reached the barrier, until all have. */
    int local_channel_count;  /* Remote channels carry no barriers. */
    int channels_at_barrier;
    tr_channel_summary summary;   /* Of all channels, as of the last scan; zeroed before the first. */
    bool is_idle, *is_input_idle; /* As last reported to the head operator. */
} tr_input_gate;

tr_input_gate *tr_input_gate_create(tr_arena *arena, struct tr_task *task, tr_latch *latch, int input_count);
void tr_input_gate_destroy(tr_input_gate *gate); /* Accepts nullptr. */
/* `sender_latch` is nullptr for a remote sender. `arena` is that of the gate. */
tr_channel *tr_input_gate_add_channel(tr_input_gate *gate, tr_arena *arena, int input, tr_latch *sender_latch);

/* Returns the next message of a channel that is not blocked by a barrier, or nullptr. See tr_message_release. */
tr_message *tr_input_gate_poll(tr_input_gate *gate);
/* Blocks `channel`, which has delivered a barrier. If it was the last, unblocks all channels and returns true. */
[[nodiscard]] bool tr_input_gate_align_barrier(tr_input_gate *gate, tr_channel *channel);

constexpr int TR_ALL_INPUTS = -1;

tr_channel_summary tr_input_gate_summarize(const tr_input_gate *gate, int input);
tr_channel_summary tr_input_gate_update_summary(tr_input_gate *gate); /* Returns `gate->summary`. */
/* Until the next update, the watermark of any channel wakes the task and requires that update. */
void tr_input_gate_invalidate_summary(tr_input_gate *gate);
/* Raises the watermark of `channel`. Returns false if `gate->summary` is still correct. */
[[nodiscard]] bool tr_input_gate_raise_watermark(tr_input_gate *gate, tr_channel *channel, int64_t watermark_ms);
