#include "runtime/job_handle/observers.h"

#include <stdlib.h>

#include "base/failpoint.h"
#include "runtime/job_handle/internal.h"

/* Clients poll once a second, but a browser delays the timers of a background tab. */
static constexpr int64_t OBSERVER_TIMEOUT_MS = 5000;

int64_t tr_get_observer_timeout_ms(void) {
    const char *forced_ms = TR_FAILPOINT(getenv("TAILRACE_FAILPOINT_OBSERVER_TIMEOUT_MS"));
    return forced_ms ? strtoll(forced_ms, nullptr, 10) : OBSERVER_TIMEOUT_MS;
}

/* Returns the entry with `id`, or else the least recently used one. */
static tr_observer *find_entry(tr_job_handle *handle, int64_t id) {
    tr_observer *oldest = handle->observers;
    for (int i = 0; i < TR_MAX_OBSERVERS; i++) {
        if (handle->observers[i].id == id) return &handle->observers[i];
        if (handle->observers[i].polled_at_ms < oldest->polled_at_ms) oldest = &handle->observers[i];
    }
    return oldest;
}

void tr_record_observer_poll(tr_job_handle *handle, int64_t observer_id, tr_job_state state) {
    TR_SCOPED_LOCK(&handle->lock);
    *find_entry(handle, observer_id) = (tr_observer){observer_id, state >= TR_JOB_FINISHED ? 0 : tr_get_monotonic_ms()};
}

bool tr_has_waiting_observer(tr_job_handle *handle) {
    TR_SCOPED_LOCK(&handle->lock);
    for (int i = 0; i < TR_MAX_OBSERVERS; i++) {
        int64_t polled_at_ms = handle->observers[i].polled_at_ms;
        if (polled_at_ms && tr_get_monotonic_ms() - polled_at_ms < tr_get_observer_timeout_ms()) return true;
    }
    return false;
}
