#include "service/postgres/transport.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "service/postgres/message.h"

static constexpr int64_t LINGER_MS = 5000;
static constexpr size_t RECEIVE_BYTES = 16 << 10;
static constexpr size_t MAX_RETAINED_BYTES = 4 * TR_PG_BUFFER_BYTES; /* A larger buffer is freed once it is empty. */

static tr_status report_closed(tr_error *err) { return tr_fail(err, TR_CLOSED, "the connection has ended"); }

void tr_pg_transport_free(tr_pg_transport *transport) {
    tr_buffer_free(&transport->input);
    tr_buffer_free(&transport->output);
}

static size_t receive_some(tr_pg_transport *transport, char *to, size_t capacity) {
    if (transport->tls) return tr_pg_tls_receive(transport->tls, to, capacity);
    ssize_t count;
    do count = recv(transport->fd, to, capacity, 0);
    while (count < 0 && errno == EINTR);
    return (size_t)TR_MAX(count, 0);
}

static size_t send_some(tr_pg_transport *transport, tr_bytes bytes) {
    if (transport->tls) return tr_pg_tls_send(transport->tls, bytes);
    ssize_t count;
    do count = send(transport->fd, bytes.data, bytes.length, MSG_NOSIGNAL);
    while (count < 0 && errno == EINTR);
    return (size_t)TR_MAX(count, 0);
}

/* The buffer grows as bytes arrive, so a length field alone reserves no memory. */
static tr_status receive_bytes(tr_pg_transport *transport, size_t length, tr_bytes *bytes, tr_error *err) {
    tr_buffer *input = &transport->input;
    if (input->length - transport->input_offset < length && transport->input_offset > 0) {
        input->length -= transport->input_offset;
        memmove(input->data, input->data + transport->input_offset, input->length);
        transport->input_offset = 0;
        if (input->length == 0 && input->capacity > MAX_RETAINED_BYTES) tr_buffer_free(input);
    }
    while (input->length - transport->input_offset < length) {
        const size_t count = receive_some(transport, tr_buffer_reserve(input, RECEIVE_BYTES), RECEIVE_BYTES);
        if (count == 0) return report_closed(err);
        input->length += count;
    }
    *bytes = (tr_bytes){input->data + transport->input_offset, length};
    transport->input_offset += length;
    return TR_OK;
}

tr_status tr_pg_receive_message(tr_pg_transport *transport, size_t max_bytes, char *type, tr_bytes *body,
                                tr_error *err) {
    tr_bytes header;
    size_t body_length;
    TR_TRY(receive_bytes(transport, type ? 5 : 4, &header, err));
    if (type) *type = header.data[0];
    TR_TRY(tr_pg_parse_length(header, max_bytes, &body_length, err));
    return receive_bytes(transport, body_length, body, err);
}

tr_status tr_pg_flush(tr_pg_transport *transport, tr_error *err) {
    tr_buffer *output = &transport->output;
    for (size_t offset = 0, count; offset < output->length; offset += count) {
        count = send_some(transport, (tr_bytes){output->data + offset, output->length - offset});
        if (count == 0) return report_closed(err);
    }
    output->length = 0;
    if (output->capacity > MAX_RETAINED_BYTES) tr_buffer_free(output);
    return TR_OK;
}

void tr_pg_linger(tr_pg_transport *transport) {
    shutdown(transport->fd, SHUT_WR);
    char discarded[RECEIVE_BYTES];
    const int64_t deadline_ms = tr_get_monotonic_ms() + LINGER_MS;
    for (int64_t timeout_ms = LINGER_MS; timeout_ms > 0; timeout_ms = deadline_ms - tr_get_monotonic_ms())
        if (poll(&(struct pollfd){transport->fd, POLLIN}, 1, (int)timeout_ms) <= 0 ||
            recv(transport->fd, discarded, sizeof discarded, MSG_DONTWAIT) <= 0)
            return;
}

tr_status tr_pg_check_peer(const tr_pg_transport *transport, tr_error *err) {
    return poll(&(struct pollfd){transport->fd, POLLRDHUP}, 1, 0) > 0 ? report_closed(err) : TR_OK;
}
