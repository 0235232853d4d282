#include "service/gateway/session.h"

#include <errno.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/deadline.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/thread.h"

enum { EXPIRY_INTERVAL_MS = 1000, DEFAULT_SESSION_TIMEOUT_MS = 10 * 60000, DEFAULT_OPERATION_TIMEOUT_MS = 60 * 60000 };

struct tr_operation {
    tr_gateway_session *session;
    tr_gateway_handle handle;
    atomic_int reference_count; /* One for the session's list, one while it runs, and one for each request. */
    atomic_bool is_cancelled;
    tr_arena *statement_arena; /* nullptr once the statement has run. */
    tr_gateway_statement statement;
    /* Guarded by the session's lock. */
    tr_operation_state state;
    int64_t accessed_ms;
    /* Constant once `state` is past TR_OPERATION_RUNNING. */
    tr_cursor *cursor;
    tr_error error;
};

struct tr_gateway_session {
    tr_gateway_handle handle;
    tr_gateway_executor executor;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_closed;
    pthread_mutex_t lock; /* Guards the remaining members. It is never held while a statement runs or stops. */
    pthread_cond_t changed;
    bool is_closing;
    int request_count;
    int64_t accessed_ms;
    tr_operation *operations[TR_GATEWAY_MAX_OPERATIONS]; /* Oldest first. */
    int operation_count;
};

static tr_gateway_handle generate_handle(void) {
    char uuid[TR_UUID_BYTES];
    memcpy(uuid, (uint64_t[]){tr_random_make_seed(), tr_random_make_seed()}, sizeof uuid);
    tr_uuid_set_version(uuid, 4);
    tr_gateway_handle handle = {};
    tr_write_uuid(handle.text, uuid);
    return handle;
}

/* ---- Under the session's lock ---- */

static void request_cancellation(tr_operation *operation) {
    operation->is_cancelled = true;
    if (operation->state != TR_OPERATION_PENDING) return;
    operation->state = TR_OPERATION_CANCELED;
    tr_error_set(&operation->error, TR_CANCELLED, (tr_pos){}, "the operation was cancelled");
    pthread_cond_broadcast(&operation->session->changed);
}

/* The caller receives the list's reference, and releases it after the lock. */
static tr_operation *remove_operation(tr_gateway_session *self, int index) {
    tr_operation *operation = self->operations[index];
    self->operation_count--;
    for (int i = index; i < self->operation_count; i++) self->operations[i] = self->operations[i + 1];
    return operation;
}

static bool has_ended(const tr_operation *operation) {
    return operation->state > TR_OPERATION_RUNNING &&
           (!operation->cursor || tr_cursor_get_state(operation->cursor) != TR_CURSOR_OPEN);
}

/* Returns its index, or -1. */
static int find_evictable_operation(const tr_gateway_session *self) {
    int oldest = -1;
    for (int i = 0; i < self->operation_count; i++)
        if (has_ended(self->operations[i]) &&
            (oldest < 0 || self->operations[i]->accessed_ms < self->operations[oldest]->accessed_ms))
            oldest = i;
    return oldest;
}

static bool has_expired(int64_t accessed_ms, int64_t timeout_ms) {
    return timeout_ms > 0 && tr_get_monotonic_ms() - accessed_ms > timeout_ms;
}

/* ---- The session's thread ---- */

static tr_status execute_operation(void *argument, tr_error *err) {
    tr_operation *operation = argument;
    tr_result *result;
    TR_TRY(tr_gateway_execute(&operation->session->executor, &operation->statement, &operation->is_cancelled, &result,
                              err));
    operation->cursor = tr_cursor_create(result);
    return TR_OK;
}

static void run_operation(tr_gateway_session *self, tr_operation *operation) {
    tr_status status = tr_catch_errors(execute_operation, operation, &operation->error);
    tr_arena_destroy(operation->statement_arena);
    operation->statement_arena = nullptr;
    TR_SCOPED_LOCK(&self->lock);
    operation->error.status = status;
    operation->state = status == TR_OK          ? TR_OPERATION_FINISHED
                       : status == TR_CANCELLED ? TR_OPERATION_CANCELED
                                                : TR_OPERATION_ERROR;
    operation->accessed_ms = self->accessed_ms = tr_get_monotonic_ms();
    pthread_cond_broadcast(&self->changed);
}

static int64_t get_timeout_ms(tr_client *client, const char *key, int64_t timeout_ms) {
    TR_SCOPED_LOCK(&client->lock);
    /* The value was validated when it was set. */
    (void)tr_options_get_duration_ms(tr_sql_get_settings(client->engine.sql), key, &timeout_ms, &(tr_error){});
    return timeout_ms;
}

/* Returns a reference to an operation to run, or to one that it has removed. Returns nullptr once the session is
 * closing, and has neither requests nor operations. */
static tr_operation *await_operation(tr_gateway_session *self, bool *is_runnable) {
    tr_client *client = self->executor.client;
    int64_t session_timeout_ms = get_timeout_ms(client, "sql-gateway.session.idle-timeout", DEFAULT_SESSION_TIMEOUT_MS);
    int64_t operation_timeout_ms =
        get_timeout_ms(client, "tailrace.gateway.operation-idle-timeout", DEFAULT_OPERATION_TIMEOUT_MS);
    TR_SCOPED_LOCK(&self->lock);
    for (;; tr_cond_wait_until(&self->changed, &self->lock, tr_make_deadline(EXPIRY_INTERVAL_MS))) {
        for (int i = 0; i < self->operation_count; i++) {
            tr_operation *operation = self->operations[i];
            *is_runnable = operation->state == TR_OPERATION_PENDING;
            if (*is_runnable) {
                operation->state = TR_OPERATION_RUNNING;
                operation->reference_count++;
                return operation;
            }
            if (self->is_closing || has_expired(operation->accessed_ms, operation_timeout_ms))
                return remove_operation(self, i);
        }
        if (self->request_count) continue;
        if (self->is_closing) return nullptr;
        self->is_closing = has_expired(self->accessed_ms, session_timeout_ms);
    }
}

static void *run_session_thread(void *argument) {
    tr_gateway_session *self = argument;
    bool is_runnable;
    for (tr_operation *operation; (operation = await_operation(self, &is_runnable));) {
        if (is_runnable) run_operation(self, operation);
        tr_operation_release(operation);
    }
    tr_gateway_executor_close(&self->executor);
    self->is_closed = true;
    return nullptr;
}

/* ---- Sessions ---- */

static void discard_notice(void *user, const char *text) {}

/* Flink's client sends its whole config.yaml, so the keys that have no effect are not worth a notice each. */
static tr_status apply_properties(tr_client *client, tr_options properties, tr_error *err) {
    client->on_notice = discard_notice;
    for (int i = 0; i < properties.count; i++) {
        const char *key = properties.items[i].key;
        /* JDBC tools pass these to every driver. They are not settings, and must not reach a job's script. */
        if (strcmp(key, "user") != 0 && strcmp(key, "password") != 0)
            TR_TRY(tr_client_set(client, properties.items[i], err));
    }
    client->on_notice = nullptr;
    return TR_OK;
}

static tr_status start_session(tr_gateway_session *self, tr_service_context *service, tr_options properties,
                               tr_error *err) {
    TR_TRY(tr_client_open(service, &self->executor.client, err));
    TR_TRY(apply_properties(self->executor.client, properties, err));
    self->accessed_ms = tr_get_monotonic_ms();
    errno = tr_thread_start(&self->thread, run_session_thread, self);
    self->has_thread = errno == 0;
    return self->has_thread ? TR_OK : tr_fail_errno(err, "cannot start a thread for the session");
}

tr_status tr_gateway_session_open(tr_service_context *service, tr_options properties, tr_gateway_session **session,
                                  tr_error *err) {
    tr_gateway_session *self = tr_alloc(sizeof *self);
    self->handle = generate_handle();
    pthread_mutex_init(&self->lock, nullptr);
    tr_cond_init_monotonic(&self->changed);
    TR_ON_UNWIND(tr_gateway_session_destroy, self);
    tr_status status = start_session(self, service, properties, err);
    *session = status == TR_OK ? self : nullptr;
    if (!*session) tr_gateway_session_destroy(self);
    return status;
}

void tr_gateway_session_request_close(tr_gateway_session *session) {
    TR_SCOPED_LOCK(&session->lock);
    session->is_closing = true;
    for (int i = 0; i < session->operation_count; i++) request_cancellation(session->operations[i]);
    pthread_cond_broadcast(&session->changed);
}

bool tr_gateway_session_is_closed(const tr_gateway_session *session) { return session->is_closed; }

void tr_gateway_session_destroy(tr_gateway_session *session) {
    if (!session) return;
    tr_gateway_session_request_close(session);
    if (session->has_thread)
        pthread_join(session->thread, nullptr);
    else
        tr_gateway_executor_close(&session->executor);
    pthread_cond_destroy(&session->changed);
    pthread_mutex_destroy(&session->lock);
    free(session);
}

const char *tr_gateway_session_get_handle(const tr_gateway_session *session) { return session->handle.text; }

bool tr_gateway_session_acquire(tr_gateway_session *session) {
    TR_SCOPED_LOCK(&session->lock);
    session->request_count += !session->is_closing;
    return !session->is_closing;
}

void tr_gateway_session_release(tr_gateway_session *session) {
    TR_SCOPED_LOCK(&session->lock);
    session->request_count--;
    session->accessed_ms = tr_get_monotonic_ms();
    if (session->is_closing) pthread_cond_broadcast(&session->changed);
}

tr_client *tr_gateway_session_get_client(tr_gateway_session *session) { return session->executor.client; }

/* ---- Operations ---- */

static tr_status enqueue_operation(tr_gateway_session *self, tr_operation *operation, tr_operation **evicted,
                                   tr_error *err) {
    TR_SCOPED_LOCK(&self->lock);
    if (self->is_closing) return tr_fail(err, TR_CANCELLED, "the session is closing");
    if (self->operation_count == TR_GATEWAY_MAX_OPERATIONS) {
        int index = find_evictable_operation(self);
        if (index < 0)
            return tr_with_hint(err,
                                tr_fail(err, TR_IO, "the session already has %d operations that have not ended",
                                        TR_GATEWAY_MAX_OPERATIONS),
                                "close each operation, or fetch its result to the end");
        *evicted = remove_operation(self, index);
    }
    operation->reference_count++;
    operation->accessed_ms = tr_get_monotonic_ms();
    self->operations[self->operation_count++] = operation;
    pthread_cond_broadcast(&self->changed);
    return TR_OK;
}

tr_status tr_operation_submit(tr_gateway_session *session, const tr_gateway_statement *statement,
                              tr_operation **operation, tr_error *err) {
    tr_operation *self = tr_alloc(sizeof *self), *evicted = nullptr;
    self->session = session;
    self->handle = generate_handle();
    self->reference_count = 1;
    TR_ON_UNWIND(tr_operation_release, self);
    tr_arena *arena = self->statement_arena = tr_arena_create();
    self->statement = (tr_gateway_statement){{tr_arena_copy_string(arena, statement->text), statement->text.length},
                                             tr_options_clone(arena, &statement->settings),
                                             statement->is_configuration};
    tr_status status = enqueue_operation(session, self, &evicted, err);
    *operation = status == TR_OK ? self : nullptr;
    tr_operation_release(status == TR_OK ? evicted : self);
    return status;
}

tr_operation *tr_operation_acquire(tr_gateway_session *session, const char *handle) {
    TR_SCOPED_LOCK(&session->lock);
    for (int i = session->operation_count - 1; i >= 0; i--) {
        tr_operation *operation = session->operations[i];
        if (strcmp(operation->handle.text, handle) != 0) continue;
        operation->reference_count++;
        operation->accessed_ms = tr_get_monotonic_ms();
        return operation;
    }
    return nullptr;
}

void tr_operation_release(tr_operation *operation) {
    if (!operation || --operation->reference_count > 0) return;
    tr_cursor_destroy(operation->cursor);
    tr_arena_destroy(operation->statement_arena);
    free(operation);
}

const char *tr_operation_get_handle(const tr_operation *operation) { return operation->handle.text; }

tr_operation_state tr_operation_get_state(tr_operation *operation) {
    TR_SCOPED_LOCK(&operation->session->lock);
    if (operation->state != TR_OPERATION_FINISHED) return operation->state;
    switch (tr_cursor_get_state(operation->cursor)) {
    case TR_CURSOR_CANCELLED: return TR_OPERATION_CANCELED;
    case TR_CURSOR_FAILED: return TR_OPERATION_ERROR;
    default: return TR_OPERATION_FINISHED;
    }
}

tr_status tr_operation_await_cursor(tr_operation *operation, int64_t timeout_ms, tr_cursor **cursor, tr_error *err) {
    tr_gateway_session *session = operation->session;
    struct timespec deadline = tr_make_deadline(timeout_ms);
    *cursor = nullptr;
    TR_SCOPED_LOCK(&session->lock);
    while (operation->state <= TR_OPERATION_RUNNING)
        if (!tr_cond_wait_until(&session->changed, &session->lock, deadline)) return TR_OK;
    *cursor = operation->cursor;
    return *cursor ? TR_OK : (*err = operation->error).status;
}

void tr_operation_cancel(tr_operation *operation) {
    pthread_mutex_lock(&operation->session->lock);
    request_cancellation(operation);
    pthread_mutex_unlock(&operation->session->lock);
    tr_cursor *cursor;
    if (tr_operation_await_cursor(operation, -1, &cursor, &(tr_error){}) == TR_OK) tr_cursor_cancel(cursor);
}

void tr_operation_close(tr_operation *operation) {
    tr_operation_cancel(operation);
    tr_gateway_session *session = operation->session;
    TR_SCOPED_LOCK(&session->lock);
    for (int i = 0; i < session->operation_count; i++)
        if (session->operations[i] == operation)
            remove_operation(session, i)->reference_count--; /* The caller has another. */
}
