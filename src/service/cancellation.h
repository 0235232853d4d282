/* cancellation.h: lets a statement that blocks its client's thread find out that the client has cancelled it. */
#pragma once

#include "base/error.h"

constexpr int64_t TR_CANCELLATION_POLL_MS = 20;

/* Zeroed, it never cancels. */
typedef struct {
    tr_status (*check)(void *user, tr_error *err); /* Fails with the reason to cancel. It must not block. */
    void *user;
} tr_cancellation;

static inline tr_status tr_check_cancellation(tr_cancellation cancellation, tr_error *err) {
    return cancellation.check ? cancellation.check(cancellation.user, err) : TR_OK;
}
