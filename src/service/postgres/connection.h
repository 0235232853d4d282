/* connection.h: the state of one client's connection. Only its own thread uses it, unless a comment says otherwise. */
#pragma once

#include "service/client.h"
#include "service/postgres/message.h"
#include "service/postgres/server.h"
#include "service/postgres/transaction.h"
#include "service/postgres/transport.h"
#include "service/postgres/variables.h"

typedef struct tr_pg_connection {
    /* The listener's thread also uses these. */
    tr_pg_server *server;
    struct tr_pg_connection *next;
    pthread_t thread;
    int32_t process_id;
    int64_t authentication_deadline_ms;
    atomic_bool is_authenticated, has_ended, is_cancelled;
    uint8_t cancel_key[32]; /* It and its length are constant once `is_authenticated` is set. */
    size_t cancel_key_length;

    tr_arena *arena;
    tr_arena *scratch; /* Reset after each message. */
    tr_pg_transport transport;
    tr_options startup_parameters;
    const char *user_name;
    tr_client *client;

    tr_pg_variables variables;
    tr_pg_transaction transaction;
    TR_HEAP_LIST(struct tr_pg_statement *) statements;
    size_t statement_bytes; /* Of their text. */
    TR_HEAP_LIST(struct tr_pg_portal *) portals;
    bool skips_until_sync;

    /* Details of the error that is being returned. */
    const char *sqlstate;
    size_t error_position; /* In characters, from 1; 0 if unknown. */

    pthread_mutex_t notice_lock;
    tr_buffer pending_notices; /* NUL-terminated texts. Any thread appends to it, under `notice_lock`. */
} tr_pg_connection;

/* Returns once the connection has ended, and has released everything but its socket. */
void tr_pg_serve_connection(tr_pg_connection *connection);
