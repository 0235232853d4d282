/* listener.c: accepts connections, and runs each on a thread of its own, so a slow client blocks only itself. */
#include "service/postgres/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "server/http/address.h"
#include "service/postgres/connection.h"

static constexpr int MAX_UNAUTHENTICATED_CONNECTIONS = 128; /* Further ones wait in the socket's backlog. */
static constexpr int64_t AUTHENTICATION_TIMEOUT_MS = 30000;
static constexpr int64_t ACCEPT_RETRY_MS = 100;

void tr_pg_server_cancel(tr_pg_server *server, int32_t process_id, tr_bytes key) {
    TR_SCOPED_LOCK(&server->lock);
    for (tr_pg_connection *connection = server->connections; connection; connection = connection->next)
        if (connection->process_id == process_id && connection->is_authenticated &&
            key.length == connection->cancel_key_length &&
            CRYPTO_memcmp(key.data, connection->cancel_key, key.length) == 0)
            connection->is_cancelled = true;
}

static void *run_connection(void *argument) {
    tr_pg_connection *connection = argument;
    tr_pg_serve_connection(connection);
    shutdown(connection->transport.fd, SHUT_RDWR);
    connection->has_ended = true;
    tr_latch_set(&connection->server->latch);
    return nullptr;
}

/* Keepalive ends the session of a client whose machine has vanished. */
static void configure_socket(int fd) {
    static const int options[][3] = {{IPPROTO_TCP, TCP_NODELAY, 1},
                                     {SOL_SOCKET, SO_KEEPALIVE, 1},
                                     {IPPROTO_TCP, TCP_KEEPIDLE, 60},
                                     {IPPROTO_TCP, TCP_KEEPINTVL, 10}};
    for (size_t i = 0; i < TR_COUNT(options); i++)
        setsockopt(fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

/* Returns false if the process lacks a descriptor, memory or a thread. */
static bool accept_connection(tr_pg_server *server) {
    const int fd = accept4(server->fd, nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0) return errno == EAGAIN || errno == ECONNABORTED;
    configure_socket(fd);
    tr_pg_connection *connection = tr_try_alloc(sizeof *connection);
    TR_SCOPED_LOCK(&server->lock);
    if (connection) {
        server->last_process_id = server->last_process_id % INT32_MAX + 1;
        *connection =
            (tr_pg_connection){.server = server,
                               .next = server->connections,
                               .process_id = server->last_process_id,
                               .authentication_deadline_ms = tr_get_monotonic_ms() + AUTHENTICATION_TIMEOUT_MS,
                               .transport = {fd},
                               .notice_lock = PTHREAD_MUTEX_INITIALIZER};
    }
    if (connection && tr_thread_start(&connection->thread, run_connection, connection) == 0) {
        server->connections = connection;
        return true;
    }
    free(connection);
    close(fd);
    return false;
}

/* The socket is closed only here, so that shutdown(2) never meets a reused descriptor. */
static void free_ended_connections(tr_pg_server *server) {
    TR_SCOPED_LOCK(&server->lock);
    for (tr_pg_connection **link = &server->connections; *link;) {
        tr_pg_connection *connection = *link;
        if (!connection->has_ended) {
            link = &connection->next;
            continue;
        }
        *link = connection->next;
        pthread_join(connection->thread, nullptr);
        close(connection->transport.fd);
        pthread_mutex_destroy(&connection->notice_lock);
        free(connection);
    }
}

/* Disconnects those whose time is up, lowers `*deadline_ms` to the next timeout, and returns their number. */
static int expire_unauthenticated_connections(const tr_pg_server *server, int64_t *deadline_ms) {
    const int64_t now_ms = tr_get_monotonic_ms();
    int count = 0;
    for (const tr_pg_connection *connection = server->connections; connection; connection = connection->next) {
        if (connection->is_authenticated) continue;
        count++;
        if (connection->authentication_deadline_ms <= now_ms)
            shutdown(connection->transport.fd, SHUT_RDWR);
        else
            *deadline_ms = TR_MIN(*deadline_ms, connection->authentication_deadline_ms);
    }
    return count;
}

static void *run_acceptor(void *argument) {
    tr_pg_server *server = argument;
    bool is_exhausted = false;
    while (!server->latch.stop_requested) {
        free_ended_connections(server);
        int64_t deadline_ms = is_exhausted ? tr_get_monotonic_ms() + ACCEPT_RETRY_MS : INT64_MAX;
        const bool accepts =
            expire_unauthenticated_connections(server, &deadline_ms) < MAX_UNAUTHENTICATED_CONNECTIONS && !is_exhausted;
        struct pollfd fds[] = {{}, {server->fd, POLLIN}};
        tr_latch_wait(&server->latch, deadline_ms, fds, accepts ? 2 : 1);
        is_exhausted = accepts && !accept_connection(server);
    }
    for (tr_pg_connection *connection = server->connections; connection; connection = connection->next) {
        shutdown(connection->transport.fd, SHUT_RDWR);
        connection->is_cancelled = true;
    }
    for (free_ended_connections(server); server->connections; free_ended_connections(server))
        tr_latch_wait(&server->latch, INT64_MAX, nullptr, 0);
    return nullptr;
}

static void free_server(tr_pg_server *server) {
    tr_close_descriptor(&server->fd);
    tr_latch_close(&server->latch);
    pthread_mutex_destroy(&server->lock);
    tr_arena_destroy(server->arena);
    free(server);
}

static void stop_server(tr_listener *listener) {
    tr_pg_server *server = (tr_pg_server *)listener;
    tr_latch_request_stop(&server->latch);
    pthread_join(server->thread, nullptr);
    free_server(server);
}

static tr_status open_server(tr_pg_server *server, tr_net_address *address, tr_error *err) {
    const tr_service_context *service = server->service;
    server->arena = tr_arena_create();
    if (service->tls_certificate_path)
        TR_TRY(tr_pg_tls_context_open(server->arena, service->tls_certificate_path, service->tls_key_path, &server->tls,
                                      err));
    TR_TRY(tr_scram_secret_create(service->token, &server->secret, err));
    TR_TRY(tr_latch_open(&server->latch, err));
    int fd;
    TR_TRY(tr_web_listen(address, &fd, err));
    server->fd = fd;
    errno = tr_thread_start(&server->thread, run_acceptor, server);
    return errno ? tr_fail_errno(err, "cannot start the thread of the PostgreSQL port") : TR_OK;
}

tr_status tr_pg_listener_start(tr_service_context *service, tr_net_address *address, tr_listener **listener,
                               tr_error *err) {
    tr_pg_server *server = tr_alloc(sizeof *server);
    *server = (tr_pg_server){{stop_server}, .service = service, .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    TR_ON_UNWIND(free_server, server);
    const tr_status status = open_server(server, address, err);
    if (status == TR_OK)
        *listener = &server->listener;
    else
        free_server(server);
    return status;
}
