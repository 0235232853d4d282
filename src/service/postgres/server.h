/* server.h: what the connections of one port share. */
#pragma once

#include "service/listener.h"
#include "service/postgres/scram.h"
#include "service/postgres/tls.h"

typedef struct tr_pg_server {
    tr_listener listener; /* The first member, so that it can be cast. */
    tr_arena *arena;
    tr_service_context *service;
    tr_pg_tls_context *tls; /* nullptr without a certificate. */
    tr_scram_secret secret;
    int fd;
    pthread_t thread; /* Accepts connections, and frees those that have ended. */
    tr_latch latch;   /* Wakes that thread. */
    int32_t last_process_id;
    pthread_mutex_t lock;
    struct tr_pg_connection *connections; /* Only that thread changes the list, under `lock`. */
} tr_pg_server;

/* Any thread. It does nothing unless a connection has both `process_id` and `key`. */
void tr_pg_server_cancel(tr_pg_server *server, int32_t process_id, tr_bytes key);
