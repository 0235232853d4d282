/* observers.h: the clients that poll a job's status, such as the tabs of a dashboard. A process delays its exit until
 * they have read the final state. Thread-safe. */
#pragma once

#include "runtime/job_handle/job_handle.h"

/* The client chooses `observer_id`. `state` is the one that it has been sent. */
void tr_record_observer_poll(tr_job_handle *handle, int64_t observer_id, tr_job_state state);
int64_t tr_get_observer_timeout_ms(void);
/* Whether an observer has polled within that timeout, and has not read the final state. */
bool tr_has_waiting_observer(tr_job_handle *handle);
