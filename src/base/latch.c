#include "base/latch.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"

enum { UNSET, SET, WAITING };

tr_status tr_latch_open(tr_latch *latch, tr_error *err) {
    *latch = (tr_latch){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return latch->fd < 0 ? tr_fail_errno(err, "cannot start a thread") : TR_OK;
}

void tr_latch_close(tr_latch *latch) {
    if (latch->fd > 0) close(latch->fd);
}

void tr_latch_set(tr_latch *latch) {
    if (atomic_exchange(&latch->state, SET) != WAITING) return;
    int interrupted_errno = errno;
    eventfd_write(latch->fd, 1);
    errno = interrupted_errno;
}

bool tr_latch_set_if_waiting(tr_latch *latch) {
    if (latch->state != WAITING) return false;
    tr_latch_set(latch);
    return true;
}

void tr_latch_request_stop(tr_latch *latch) {
    latch->stop_requested = true;
    tr_latch_set(latch);
}

void tr_latch_wait(tr_latch *latch, int64_t deadline_ms, struct pollfd *other_fds, size_t count) {
    int expected = UNSET;
    if (atomic_compare_exchange_strong(&latch->state, &expected, WAITING)) {
        struct pollfd latch_fd, *fds = count ? other_fds : &latch_fd;
        fds[0] = (struct pollfd){.fd = latch->fd, .events = POLLIN};
        int64_t timeout_ms = tr_saturating_add(deadline_ms, -tr_get_monotonic_ms());
        poll(fds, TR_MAX(count, 1), (int)TR_MAX(TR_MIN(timeout_ms, INT32_MAX), 0));
        if (fds[0].revents) eventfd_read(latch->fd, &(eventfd_t){0});
    }
    atomic_exchange(&latch->state, UNSET);
}
