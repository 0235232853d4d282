/* gateway.c: the table of sessions. routes.c has the handlers, and listener.c the port. */
#include "service/gateway/gateway.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"

struct tr_gateway {
    tr_service_context *service;
    pthread_mutex_t lock; /* Guards the remaining members. */
    bool is_shut_down;
    TR_HEAP_LIST(tr_gateway_session *) sessions;
};

static void destroy_gateway(void *argument) {
    tr_gateway *self = argument;
    for (size_t i = 0; i < self->sessions.count; i++) tr_gateway_session_destroy(self->sessions.items[i]);
    free(self->sessions.items);
    pthread_mutex_destroy(&self->lock);
}

tr_gateway *tr_gateway_create(tr_arena *arena, tr_service_context *service) {
    tr_gateway *self = TR_NEW(arena, tr_gateway);
    self->service = service;
    pthread_mutex_init(&self->lock, nullptr);
    tr_arena_on_destroy(arena, destroy_gateway, self);
    return self;
}

void tr_gateway_shut_down(tr_gateway *gateway) {
    TR_SCOPED_LOCK(&gateway->lock);
    gateway->is_shut_down = true;
    for (size_t i = 0; i < gateway->sessions.count; i++) tr_gateway_session_request_close(gateway->sessions.items[i]);
}

static tr_gateway_session *remove_session(tr_gateway *self, tr_gateway_session **entry) {
    tr_gateway_session *session = *entry;
    *entry = self->sessions.items[--self->sessions.count];
    return session;
}

void tr_gateway_collect_expired_sessions(tr_gateway *gateway) {
    TR_SCOPED_LOCK(&gateway->lock);
    for (size_t i = gateway->sessions.count; i-- > 0;)
        if (tr_gateway_session_is_closed(gateway->sessions.items[i]))
            tr_gateway_session_destroy(remove_session(gateway, &gateway->sessions.items[i]));
}

tr_status tr_gateway_open_session(tr_gateway *gateway, tr_options properties, tr_gateway_handle *handle,
                                  tr_error *err) {
    tr_gateway_session *session;
    TR_TRY(tr_gateway_session_open(gateway->service, properties, &session, err));
    TR_ON_UNWIND(tr_gateway_session_destroy, session);
    snprintf(handle->text, sizeof handle->text, "%s", tr_gateway_session_get_handle(session));
    TR_SCOPED_LOCK(&gateway->lock);
    TR_APPEND(gateway->sessions, session);
    if (!gateway->is_shut_down) return TR_OK;
    tr_gateway_session_request_close(session);
    return tr_fail(err, TR_IO, "the server is stopping");
}

static tr_gateway_session **find_session(tr_gateway *self, const char *handle) {
    for (size_t i = 0; i < self->sessions.count; i++)
        if (strcmp(tr_gateway_session_get_handle(self->sessions.items[i]), handle) == 0)
            return &self->sessions.items[i];
    return nullptr;
}

tr_gateway_session *tr_gateway_acquire_session(tr_gateway *gateway, const char *handle) {
    TR_SCOPED_LOCK(&gateway->lock);
    tr_gateway_session **entry = find_session(gateway, handle);
    return entry && tr_gateway_session_acquire(*entry) ? *entry : nullptr;
}

void tr_gateway_close_session(tr_gateway *gateway, const char *handle) {
    pthread_mutex_lock(&gateway->lock);
    tr_gateway_session **entry = find_session(gateway, handle);
    tr_gateway_session *session = entry ? remove_session(gateway, entry) : nullptr;
    pthread_mutex_unlock(&gateway->lock);
    tr_gateway_session_destroy(session);
}
