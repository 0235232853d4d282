/* latch.h: a wakeup flag for one waiting thread, built on eventfd. */
#pragma once

#include <poll.h>
#include <stdatomic.h>

#include "base/error.h"

typedef struct {
    atomic_int state;
    atomic_bool stop_requested;
    int fd;
} tr_latch;

tr_status tr_latch_open(tr_latch *latch, tr_error *err);
void tr_latch_close(tr_latch *latch); /* Accepts a zeroed latch. */
/* Any thread; async-signal-safe. Makes no system call unless the owner is blocked in tr_latch_wait. */
void tr_latch_set(tr_latch *latch);
/* Sets the latch only if its owner is blocked in tr_latch_wait, and returns whether it is. */
bool tr_latch_set_if_waiting(tr_latch *latch);
void tr_latch_request_stop(tr_latch *latch); /* Sets `stop_requested`, then the latch. */

/* Owner thread only. Blocks until the latch is set, `deadline_ms` passes on the monotonic clock, or one of `other_fds`
 * is ready; then resets the latch. Check for work between waits, and no wakeup is lost. `other_fds[0]` is overwritten
 * with the latch's own descriptor. */
void tr_latch_wait(tr_latch *latch, int64_t deadline_ms, struct pollfd *other_fds, size_t count);
