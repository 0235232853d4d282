/* http_server.h: the HTTP transport, on libmicrohttpd, with a thread for each connection. It limits the size and the
 * duration of a request. */
#pragma once

#include "base/library.h"
#include "libraries.h"
#include "net/address.h"
#include "server/http/request.h"

typedef struct tr_http_server tr_http_server;

typedef struct {
    tr_access_policy access;
    const char *tls_certificate_path, *tls_key_path; /* PEM files, or both nullptr for plain HTTP. */
    int max_connections;
    size_t max_body_bytes;
    void *user;
    tr_route_handler *handle_request;         /* Receives only authenticated requests. It may block. */
    bool (*is_public_path)(const char *path); /* Optional. */
    void (*tick)(void *user);                 /* Called once a second on the timer thread. Must not unwind. */
} tr_http_config;

#if TAILRACE_HAS_HTTPD
/* Allocates the server in `arena`, and sets `address->port` to the bound port. */
tr_status tr_http_server_start(tr_arena *arena, tr_http_config config, tr_net_address *address,
                               tr_http_server **started, tr_error *err);
void tr_http_server_stop(tr_http_server *server); /* Waits for the handlers that are running. */
#else
static inline tr_status tr_http_server_start(tr_arena *arena, tr_http_config config, tr_net_address *address,
                                             tr_http_server **started, tr_error *err) {
    return tr_library_report_unavailable("the web server", "libmicrohttpd-dev", err);
}
static inline void tr_http_server_stop(tr_http_server *server) {}
#endif
