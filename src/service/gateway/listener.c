/* listener.c: the port of `--gateway`. */
#include "base/cleanup.h"
#include "service/gateway/gateway.h"

enum { MAX_CONNECTIONS = 2 * TR_MAX_CLIENTS }; /* A client cancels on a second connection. */

typedef struct {
    tr_listener base;
    tr_arena *arena;
    tr_gateway *gateway;
    tr_http_server *server;
} gateway_listener;

tr_http_config tr_gateway_make_http_config(const tr_service_context *service) {
    return (tr_http_config){
        .access = {service->token, .exempts_owner = true},
        .tls_certificate_path = service->tls_certificate_path,
        .tls_key_path = service->tls_key_path,
        .max_connections = MAX_CONNECTIONS,
        .max_body_bytes = TR_GATEWAY_MAX_BODY_BYTES,
    };
}

static void handle_request(tr_request *request) { tr_gateway_route_request(request->user, request, request->path); }
static void collect_expired_sessions(void *gateway) { tr_gateway_collect_expired_sessions(gateway); }

static void stop_listener(tr_listener *base) {
    gateway_listener *self = (gateway_listener *)base;
    tr_gateway_shut_down(self->gateway);
    tr_http_server_stop(self->server);
    tr_arena_destroy(self->arena);
}

tr_status tr_gateway_start_listener(tr_service_context *service, tr_net_address *address, tr_listener **listener,
                                    tr_error *err) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    gateway_listener *self = TR_NEW(arena, gateway_listener);
    *self = (gateway_listener){{stop_listener}, arena, tr_gateway_create(arena, service)};
    tr_http_config config = tr_gateway_make_http_config(service);
    config.user = self->gateway;
    config.handle_request = handle_request;
    config.tick = collect_expired_sessions;
    tr_status status = tr_http_server_start(arena, config, address, &self->server, err);
    if (status == TR_OK)
        *listener = &self->base;
    else
        tr_arena_destroy(arena);
    return status;
}
