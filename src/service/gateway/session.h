/* session.h: a session of the gateway and its operations. The session's own thread runs their statements in order,
 * expires them, and finally closes the client. All functions but destroy are thread-safe. */
#pragma once

#include "column/uuid.h"
#include "service/gateway/cursor.h"
#include "service/gateway/executor.h"

constexpr int TR_GATEWAY_MAX_OPERATIONS = 128; /* For each session. */

typedef struct {
    char text[TR_UUID_TEXT_LENGTH + 1];
} tr_gateway_handle;

typedef struct tr_gateway_session tr_gateway_session;

tr_status tr_gateway_session_open(tr_service_context *service, tr_options properties, tr_gateway_session **session,
                                  tr_error *err);
/* Cancels its operations, and rejects further requests. It does not wait. */
void tr_gateway_session_request_close(tr_gateway_session *session);
bool tr_gateway_session_is_closed(const tr_gateway_session *session); /* If so, destroying it does not wait. */
/* Closes it, and waits for its statements and for the requests that have acquired it. Accepts nullptr. */
void tr_gateway_session_destroy(tr_gateway_session *session);
const char *tr_gateway_session_get_handle(const tr_gateway_session *session);

/* Starts a request, and resets the idle timeout. Returns false if the session is closing. */
[[nodiscard]] bool tr_gateway_session_acquire(tr_gateway_session *session);
void tr_gateway_session_release(tr_gateway_session *session);

/* ---- The caller of each of the following has acquired the session. ---- */

tr_client *tr_gateway_session_get_client(tr_gateway_session *session); /* Use it only under its lock. */

typedef struct tr_operation tr_operation;

typedef enum {
    TR_OPERATION_PENDING,
    TR_OPERATION_RUNNING,
    TR_OPERATION_FINISHED, /* Its result can be fetched. As in Flink, a query may still be producing rows. */
    TR_OPERATION_CANCELED,
    TR_OPERATION_ERROR,
} tr_operation_state;

/* Queues a copy of `statement`, and returns an acquired operation. At TR_GATEWAY_MAX_OPERATIONS it closes the least
 * recently used one that has ended, and fails if there is none. */
tr_status tr_operation_submit(tr_gateway_session *session, const tr_gateway_statement *statement,
                              tr_operation **operation, tr_error *err);
tr_operation *tr_operation_acquire(tr_gateway_session *session, const char *handle); /* nullptr if there is none. */
void tr_operation_release(tr_operation *operation);                                  /* Accepts nullptr. */

const char *tr_operation_get_handle(const tr_operation *operation);
tr_operation_state tr_operation_get_state(tr_operation *operation);
/* Returns the statement's status. `*cursor` is nullptr if `timeout_ms` elapses first; a negative one never does. */
tr_status tr_operation_await_cursor(tr_operation *operation, int64_t timeout_ms, tr_cursor **cursor, tr_error *err);
/* Returns once the statement has ended. One that has taken effect regardless is TR_OPERATION_FINISHED. */
void tr_operation_cancel(tr_operation *operation);
void tr_operation_close(tr_operation *operation); /* Cancels it, and removes it from its session. */
