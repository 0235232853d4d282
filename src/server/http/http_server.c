#include "server/http/http_server.h"

#include <errno.h>
#include <microhttpd.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/latch.h"
#include "base/memory.h"
#include "base/thread.h"
#include "filesystem/filesystem.h"
#include "server/http/address.h"
#include "server/http/authentication.h"

// clang-format off
#define HTTPD_CALLS(X) \
    X(start_daemon) X(stop_daemon) X(lookup_connection_value) X(get_connection_values_n) X(get_connection_info) \
    X(create_response_from_buffer) X(create_response_from_callback) X(add_response_header) X(queue_response) \
    X(destroy_response)
// clang-format on

enum {
    MAX_HEADER_BYTES = 32 << 10,
    REQUEST_TIMEOUT_MS = 10000,  /* For all of a request to arrive, however steadily it trickles. */
    RESPONSE_TIMEOUT_MS = 60000, /* To send a response, or each chunk of a stream. */
    TICK_MS = 1000,
    STACK_BYTES = 16 << 20, /* Filters are parsed on these threads. */
    STREAM_BLOCK_BYTES = 32 << 10,
};

typedef struct {
    int fd; /* -1 if the entry is unused. */
    int64_t deadline_ms;
} watched_socket;

struct tr_http_server {
#define MEMBER(name) TR_LIBRARY_MEMBER(MHD_, name)
    struct {
        HTTPD_CALLS(MEMBER)
    } httpd;
#undef MEMBER
    tr_http_config config;
    struct MHD_Daemon *daemon;
    pthread_t clock_thread;
    tr_latch latch;
    pthread_mutex_t lock;
    watched_socket *sockets; /* `config.max_connections` entries. */
};

typedef struct {
    tr_http_server *server;
    struct MHD_Connection *connection;
    tr_request request;
    bool body_too_long;
    size_t stream_sent;
    tr_buffer body;
} http_exchange;

/* ---- Deadlines. The library's own timeout starts again with every byte. ---- */

static void track_socket(void *user, struct MHD_Connection *connection, void **context,
                         enum MHD_ConnectionNotificationCode code) {
    tr_http_server *server = user;
    pthread_mutex_lock(&server->lock);
    watched_socket *tracked = *context;
    if (tracked) tracked->fd = -1;
    for (int i = 0; code == MHD_CONNECTION_NOTIFY_STARTED && !*context && i < server->config.max_connections; i++) {
        if (server->sockets[i].fd >= 0) continue;
        int fd = server->httpd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        server->sockets[i] = (watched_socket){fd, tr_get_monotonic_ms() + REQUEST_TIMEOUT_MS};
        *context = &server->sockets[i];
    }
    pthread_mutex_unlock(&server->lock);
}

static void extend_deadline(tr_http_server *server, struct MHD_Connection *connection, int64_t timeout_ms) {
    pthread_mutex_lock(&server->lock);
    watched_socket *tracked =
        server->httpd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (tracked) tracked->deadline_ms = tr_saturating_add(tr_get_monotonic_ms(), timeout_ms);
    pthread_mutex_unlock(&server->lock);
}

static void *run_timer_thread(void *argument) {
    tr_http_server *server = argument;
    while (!server->latch.stop_requested) {
        server->config.tick(server->config.user);
        pthread_mutex_lock(&server->lock);
        for (int i = 0; i < server->config.max_connections; i++)
            if (server->sockets[i].fd >= 0 && server->sockets[i].deadline_ms < tr_get_monotonic_ms())
                shutdown(server->sockets[i].fd, SHUT_RDWR);
        pthread_mutex_unlock(&server->lock);
        tr_latch_wait(&server->latch, tr_get_monotonic_ms() + TICK_MS, nullptr, 0);
    }
    return nullptr;
}

/* ---- Answering ---- */

static ssize_t read_stream(void *user, uint64_t position, char *out, size_t capacity) {
    http_exchange *self = user;
    tr_buffer *text = &self->request.response.body;
    extend_deadline(self->server, self->connection, RESPONSE_TIMEOUT_MS);
    if (self->stream_sent == text->length) {
        self->stream_sent = text->length = 0;
        tr_response_stream *stream = self->request.response.stream;
        if (!stream->read(stream, text)) return MHD_CONTENT_READER_END_OF_STREAM;
    }
    size_t length = TR_MIN(capacity, text->length - self->stream_sent);
    tr_bytes_put(out, (tr_bytes){text->data + self->stream_sent, length});
    self->stream_sent += length;
    return (ssize_t)length;
}

static enum MHD_Result send_response(http_exchange *self) {
    const tr_http_server *server = self->server;
    const tr_response *content = &self->request.response;
    extend_deadline(self->server, self->connection, RESPONSE_TIMEOUT_MS);
    struct MHD_Response *response =
        content->stream ? server->httpd.create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK_BYTES, read_stream,
                                                                      self, nullptr)
                        : server->httpd.create_response_from_buffer(content->body.length, content->body.data,
                                                                    MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    const char *const headers[][2] = {
        {"Content-Type", content->content_type},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "no-referrer"},
        {"Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; "
                                    "require-trusted-types-for 'script'"},
        {"WWW-Authenticate", content->status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : nullptr},
        {"Allow", content->allowed_methods},
    };
    for (size_t i = 0; i < TR_COUNT(headers); i++)
        if (headers[i][1]) server->httpd.add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result queued = server->httpd.queue_response(self->connection, (unsigned)content->status, response);
    server->httpd.destroy_response(response);
    return queued;
}

static const char *get_header(const http_exchange *self, const char *name) {
    return self->server->httpd.lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

typedef struct {
    tr_request *request;
    const char *invalid_name, *reason; /* Of the last invalid parameter. */
} parameter_list;

/* A callback of libmicrohttpd, so it must not allocate. */
static enum MHD_Result add_parameter(void *user, enum MHD_ValueKind kind, const char *name, size_t name_length,
                                     const char *value, size_t value_length) {
    parameter_list *list = user;
    tr_request *request = list->request;
    if (strlen(name) != name_length || (value && strlen(value) != value_length))
        *list = (parameter_list){request, name, "holds a NUL"};
    if (tr_request_get_parameter(request, name)) *list = (parameter_list){request, name, "is given twice"};
    if (request->parameter_count == TR_MAX_QUERY_PARAMETERS) return MHD_NO;
    request->parameters[request->parameter_count++] = (tr_option){name, value ? value : ""};
    return MHD_YES;
}

static void reject_body(http_exchange *self) {
    tr_respond_error(&self->request, MHD_HTTP_CONTENT_TOO_LARGE, "a request may have a body of %zu bytes at most",
                     self->server->config.max_body_bytes);
}

static tr_status process_headers(void *argument, tr_error *err) {
    http_exchange *self = argument;
    tr_request *request = &self->request;
    request->arena = tr_arena_create();
    request->host = get_header(self, "Host");
    request->origin = get_header(self, "Origin");
    request->fetch_site = get_header(self, "Sec-Fetch-Site");
    request->authorization = get_header(self, "Authorization");
    request->socket_fd =
        self->server->httpd.get_connection_info(self->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!tr_request_authenticate(request)) return TR_OK;
    parameter_list list = {request};
    self->server->httpd.get_connection_values_n(self->connection, MHD_GET_ARGUMENT_KIND, add_parameter, &list);
    if (list.reason)
        tr_respond_error(request, MHD_HTTP_BAD_REQUEST, "the parameter '%.100s' %s", list.invalid_name, list.reason);
    const char *length = get_header(self, "Content-Length");
    if (length && strtoull(length, nullptr, 10) > self->server->config.max_body_bytes) reject_body(self);
    return TR_OK;
}

static tr_status process_request(void *argument, tr_error *err) {
    http_exchange *self = argument;
    extend_deadline(self->server, self->connection, INT64_MAX); /* The client is now waiting for the server. */
    self->request.body = tr_buffer_get_bytes(&self->body);
    if (self->body_too_long)
        reject_body(self);
    else
        self->server->config.handle_request(&self->request);
    return TR_OK;
}

/* Called for the headers, for each chunk of the body, and then once more. */
static enum MHD_Result handle_request(void *user, struct MHD_Connection *connection, const char *path,
                                      const char *method, const char *version, const char *chunk, size_t *chunk_length,
                                      void **context) {
    tr_http_server *server = user;
    http_exchange *self = *context;
    tr_error err;
    if (!self) {
        self = *context = tr_try_alloc(sizeof *self);
        if (!self) return MHD_NO;
        self->server = server;
        self->connection = connection;
        bool is_public = server->config.is_public_path && server->config.is_public_path(path);
        /* Load balancers probe with HEAD. The library leaves the body out. */
        if (strcmp(method, "HEAD") == 0 && is_public) method = "GET";
        self->request = (tr_request){server->config.user, server->config.access, .method = method, .path = path,
                                     .is_public = is_public};
        if (tr_catch_errors(process_headers, self, &err) != TR_OK) return MHD_NO;
        return self->request.response.status ? send_response(self) : MHD_YES;
    }
    if (*chunk_length == 0) return tr_catch_errors(process_request, self, &err) == TR_OK ? send_response(self) : MHD_NO;
    self->body_too_long |= *chunk_length > server->config.max_body_bytes - self->body.length;
    if (!self->body_too_long && !tr_buffer_try_add(&self->body, (tr_bytes){chunk, *chunk_length})) return MHD_NO;
    *chunk_length = 0;
    return MHD_YES;
}

static void finish_request(void *user, struct MHD_Connection *connection, void **context,
                           enum MHD_RequestTerminationCode code) {
    http_exchange *self = *context;
    extend_deadline(user, connection, REQUEST_TIMEOUT_MS);
    if (!self) return;
    tr_request_close(&self->request);
    tr_buffer_free(&self->body);
    free(self);
    *context = nullptr;
}

/* ---- Starting and stopping ---- */

typedef struct {
    char *certificate, *key; /* In PEM. Both are nullptr for plain HTTP. */
} tls_identity;

static tr_status read_pem_file(tr_arena *arena, const char *path, char **text, tr_error *err) {
    TR_SCOPED_BUFFER(content);
    if (!path) return TR_OK;
    TR_TRY(tr_file_read_all(tr_make_local_path(path), &content, err));
    *text = tr_arena_copy_string(arena, tr_buffer_get_bytes(&content));
    return TR_OK;
}

/* Its threads inherit the mask, and so take no signals, like the engine's own. */
static struct MHD_Daemon *start_daemon(tr_http_server *server, int fd, tls_identity tls) {
    struct MHD_OptionItem tls_options[] = {
        {tls.key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, .ptr_value = tls.key},
        {MHD_OPTION_HTTPS_MEM_CERT, .ptr_value = tls.certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, .ptr_value = "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &previous_mask);
    // clang-format off
    struct MHD_Daemon *daemon = server->httpd.start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | (tls.key ? MHD_USE_TLS : 0),
        0, nullptr, nullptr, handle_request, server,
        MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)server->config.max_connections,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)MAX_HEADER_BYTES,
        MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, track_socket, server,
        MHD_OPTION_NOTIFY_COMPLETED, finish_request, server,
        MHD_OPTION_ARRAY, tls_options,
        MHD_OPTION_END);
    // clang-format on
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    return daemon;
}

tr_status tr_http_server_start(tr_arena *arena, tr_http_config config, tr_net_address *address,
                               tr_http_server **started, tr_error *err) {
#define NAME(name) TR_LIBRARY_NAME(MHD_, name)
    static const tr_library library = {"libmicrohttpd.so.12", "libmicrohttpd12", "the web server", HTTPD_CALLS(NAME)};
#undef NAME
    tr_http_server *server = *started = TR_NEW(arena, tr_http_server);
    server->config = config;
    server->sockets = TR_NEW_ARRAY(arena, watched_socket, config.max_connections);
    pthread_mutex_init(&server->lock, nullptr);
    for (int i = 0; i < server->config.max_connections; i++) server->sockets[i].fd = -1;
    TR_TRY(tr_library_load(&library, &server->httpd, err));
    tls_identity tls = {};
    TR_TRY(read_pem_file(arena, config.tls_certificate_path, &tls.certificate, err));
    TR_TRY(read_pem_file(arena, config.tls_key_path, &tls.key, err));
    int fd;
    TR_TRY(tr_web_listen(address, &fd, err));
    server->daemon = start_daemon(server, fd, tls);
    if (!server->daemon && tls.key)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "cannot serve HTTPS with the certificate '%s' and the key '%s'",
                                    config.tls_certificate_path, config.tls_key_path),
                            "give a certificate in PEM, and its own private key in PEM, without a passphrase");
    if (!server->daemon) return tr_fail_errno(err, "cannot start the web server");
    if (tr_latch_open(&server->latch, err) == TR_OK) {
        errno = tr_thread_start(&server->clock_thread, run_timer_thread, server);
        if (!errno) return TR_OK;
        tr_error_set_errno(err, "cannot start a thread for the web server");
    }
    server->httpd.stop_daemon(server->daemon);
    tr_latch_close(&server->latch);
    return err->status;
}

void tr_http_server_stop(tr_http_server *server) {
    tr_latch_request_stop(&server->latch);
    pthread_join(server->clock_thread, nullptr);
    server->httpd.stop_daemon(server->daemon);
    tr_latch_close(&server->latch);
    pthread_mutex_destroy(&server->lock);
}
