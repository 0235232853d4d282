/* gateway.h: Flink's SQL Gateway REST API; see docs/gateway.md. A gateway is a table of sessions, and the routes over
 * it. The gateway port has one, and so does the web port for its SQL editor. All functions are thread-safe.
 */
#pragma once

#include "server/http/http_server.h"
#include "service/gateway/session.h"
#include "service/listener.h"

typedef struct tr_gateway tr_gateway;

tr_listener_start_function tr_gateway_start_listener;

/* Destroy `arena` after the last request: that waits for the sessions to close. */
tr_gateway *tr_gateway_create(tr_arena *arena, tr_service_context *service);
/* Starts to close all sessions, so that their requests return, and rejects new sessions. */
void tr_gateway_shut_down(tr_gateway *gateway);
void tr_gateway_collect_expired_sessions(tr_gateway *gateway); /* Call it regularly. It neither waits nor unwinds. */

/* `path` is the request's, without the prefix under which the gateway is served. */
void tr_gateway_route_request(tr_gateway *gateway, tr_request *request, const char *path);
/* The access rule, TLS and limits of the server's HTTP ports. The caller adds the callbacks. */
tr_http_config tr_gateway_make_http_config(const tr_service_context *service);

tr_status tr_gateway_open_session(tr_gateway *gateway, tr_options properties, tr_gateway_handle *handle, tr_error *err);
tr_gateway_session *tr_gateway_acquire_session(tr_gateway *gateway, const char *handle); /* nullptr if there is none. */
/* Waits until its statements have stopped. Does nothing if there is no such session. */
void tr_gateway_close_session(tr_gateway *gateway, const char *handle);
