/* tls.h: the server's side of TLS on a blocking socket. It loads libssl on first use. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

typedef struct tr_pg_tls_context tr_pg_tls_context; /* Shared by all threads. */
typedef struct tr_pg_tls tr_pg_tls;

/* `arena` owns the context. */
tr_status tr_pg_tls_context_open(tr_arena *arena, const char *certificate_path, const char *key_path,
                                 tr_pg_tls_context **context, tr_error *err);
/* The tls-server-end-point binding of RFC 5929. It is empty if the certificate's signature uses no hash function. */
tr_bytes tr_pg_tls_get_channel_binding(const tr_pg_tls_context *context);

/* Performs the handshake, and returns nullptr if it fails. `arena` owns the result. */
tr_pg_tls *tr_pg_tls_accept(tr_arena *arena, const tr_pg_tls_context *context, int fd);
/* Each returns the number of bytes transferred, which is 0 once the connection has ended. */
size_t tr_pg_tls_receive(tr_pg_tls *tls, char *to, size_t capacity);
size_t tr_pg_tls_send(tr_pg_tls *tls, tr_bytes bytes);
