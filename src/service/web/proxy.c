/* proxy.c: forwards a request to the web server of a job's process, with the server's token. */
#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "service/web/internal.h"

enum { TIMEOUT_MS = 30000, POLL_MS = 200, RECEIVE_BYTES = 16 << 10 };

tr_status tr_send_job_request(const tr_web_listener *listener, tr_arena *arena, const tr_served_job *job,
                              tr_http_request request, tr_http_response *response, tr_error *err) {
    request.url = tr_arena_printf(arena, "http://%s%s", job->web_address, request.url);
    TR_PUSH(arena, request.headers, tr_arena_printf(arena, "Authorization: Bearer %s", listener->service->token));
    request.bypasses_proxy = true;
    request.is_cancelled = &listener->is_stopping;
    return tr_http_send(&request, response, err);
}

/* The path and the query, escaped again. */
static const char *format_target(const tr_request *request) {
    tr_arena *arena = request->arena;
    const char *target = tr_url_escape_string(arena, request->path, "/");
    for (int i = 0; i < request->parameter_count; i++)
        target = tr_arena_printf(arena, "%s%c%s=%s", target, i ? '&' : '?',
                                 tr_url_escape_string(arena, request->parameters[i].key, ""),
                                 tr_url_escape_string(arena, request->parameters[i].value, ""));
    return target;
}

tr_status tr_forward_request(tr_request *request, const tr_served_job *job, tr_error *err) {
    tr_http_request forwarded = {request->method, format_target(request), .body = request->body,
                                 .timeout_ms = TIMEOUT_MS};
    tr_http_response response = {};
    TR_DEFER(tr_http_response_free, &response);
    TR_TRY(tr_send_job_request(request->user, request->arena, job, forwarded, &response, err));
    tr_buffer_add(&request->response.body, tr_buffer_get_bytes(&response.body));
    tr_bytes allowed_methods = tr_http_get_header(&response, "Allow");
    if (allowed_methods.data) request->response.allowed_methods = tr_arena_copy_string(request->arena, allowed_methods);
    request->response.content_type = "application/json";
    request->response.status = response.status;
    return TR_OK;
}

/* ---- Event streams. tr_http_send returns only whole bodies, so these use a socket, with HTTP/1.0: its body is not
 * chunked, and ends with the connection. ---- */

typedef struct {
    tr_response_stream base;
    const tr_web_listener *listener;
    int fd;
} forwarded_stream;

/* Returns false at the end. The job sends a heartbeat each second, so silence means that it is hung. */
static bool read_stream(tr_response_stream *base, tr_buffer *out) {
    const forwarded_stream *self = (forwarded_stream *)base;
    for (int64_t deadline_ms = tr_get_monotonic_ms() + TIMEOUT_MS;
         !self->listener->is_stopping && tr_get_monotonic_ms() < deadline_ms;) {
        if (poll(&(struct pollfd){self->fd, POLLIN}, 1, POLL_MS) <= 0) continue;
        char received[RECEIVE_BYTES];
        ssize_t length = recv(self->fd, received, sizeof received, 0);
        return length > 0 && tr_buffer_try_add(out, (tr_bytes){received, (size_t)length});
    }
    return false;
}

static void close_stream(tr_response_stream *base) { tr_close_descriptor(&((forwarded_stream *)base)->fd); }

static tr_status send_stream_request(forwarded_stream *self, const tr_request *request, const tr_served_job *job,
                                     tr_error *err) {
    const char *text =
        tr_arena_printf(request->arena, "GET %s HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n",
                        format_target(request), job->web_address, self->listener->service->token);
    tr_net_address address;
    tr_net_address_parse(job->web_address, &address);
    struct sockaddr_in peer = {AF_INET, htons((uint16_t)address.port), {htonl(INADDR_LOOPBACK)}};
    struct timeval timeout = {TIMEOUT_MS / 1000};
    self->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool is_sent = self->fd >= 0 && setsockopt(self->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                   connect(self->fd, (struct sockaddr *)&peer, sizeof peer) == 0 &&
                   send(self->fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
    return is_sent ? TR_OK : tr_fail_errno(err, "cannot send a request to %s", job->web_address);
}

tr_status tr_forward_stream_request(tr_request *request, const tr_served_job *job, tr_error *err) {
    static constexpr char HEADER_END[] = "\r\n\r\n";
    forwarded_stream *self = TR_NEW(request->arena, forwarded_stream);
    *self = (forwarded_stream){{read_stream, close_stream}, request->user, -1};
    TR_SCOPED_BUFFER(received);
    tr_status status = send_stream_request(self, request, job, err);
    TR_SCOPED_DESCRIPTOR(fd, self->fd);
    TR_TRY(status);
    const char *body;
    while (!(body = strstr(tr_buffer_get_string(&received), HEADER_END)))
        if (!read_stream(&self->base, &received)) return tr_fail(err, TR_IO, "%s sent no response", job->web_address);
    body += strlen(HEADER_END);
    tr_response *response = &request->response;
    tr_buffer_add(&response->body, (tr_bytes){body, (size_t)(received.data + received.length - body)});
    response->status = (int)strtol(received.data + strcspn(received.data, " "), nullptr, 10);
    response->content_type = response->status == 200 ? "text/event-stream" : "application/json";
    response->stream = &self->base;
    fd = -1; /* The stream owns it. */
    return TR_OK;
}
