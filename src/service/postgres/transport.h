/* transport.h: buffered messages on a blocking socket, with or without TLS. Each function that returns a status returns
 * TR_CLOSED once the connection has ended. Another thread may interrupt it with shutdown(2). */
#pragma once

#include "base/buffer.h"
#include "service/postgres/tls.h"

constexpr size_t TR_PG_BUFFER_BYTES = 64 << 10;

typedef struct {
    int fd;
    tr_pg_tls *tls;
    tr_buffer input, output;
    size_t input_offset; /* The bytes before it have been consumed. */
} tr_pg_transport;

void tr_pg_transport_free(tr_pg_transport *transport); /* Leaves the socket open. */

/* `type` is nullptr for a startup message, which has none. `*body` is valid until the next call. */
tr_status tr_pg_receive_message(tr_pg_transport *transport, size_t max_bytes, char *type, tr_bytes *body,
                                tr_error *err);
tr_status tr_pg_flush(tr_pg_transport *transport, tr_error *err);
static inline tr_status tr_pg_flush_if_full(tr_pg_transport *transport, tr_error *err) {
    return transport->output.length < TR_PG_BUFFER_BYTES ? TR_OK : tr_pg_flush(transport, err);
}
/* Ends the output, and discards the input until the client closes its socket, for a few seconds at most. Closing with
 * unread input would reset the connection, and a client that is still sending would lose the last error. */
void tr_pg_linger(tr_pg_transport *transport);
/* Fails if the client has closed its socket. It does not block. */
tr_status tr_pg_check_peer(const tr_pg_transport *transport, tr_error *err);
