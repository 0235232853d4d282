/* context.h: what the parts of `tailrace serve` share. It is immutable once a listener has started. */
#pragma once

#include "engine/session.h"

typedef struct {
    tr_arena *arena;
    const char *data_directory; /* Absolute, and locked by this process. */
    const char *catalog_path, *warehouse_directory;
    const char *executable; /* The tailrace command, which runs each job. */
    tr_options settings;    /* The initial settings of every client. They exclude the server's own. */
    const char *token;      /* Admits any client. The server's own user on loopback needs none. */
    /* PEM files, or both nullptr. With them, every listener offers TLS; without, all are on loopback. */
    const char *tls_certificate_path, *tls_key_path;
    tr_session *session; /* The program's own. Other threads use it only for tr_session_log. */

    struct tr_job_registry *jobs;
    struct tr_materialized_tables *tables;
    atomic_int client_count;
} tr_service_context;
