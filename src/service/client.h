/* client.h: the session of one client of the server, whatever its protocol. One thread at a time calls a client, and it
 * needs the stack of tr_thread_start. */
#pragma once

#include "service/cancellation.h"
#include "service/context.h"
#include "service/result.h"

constexpr int TR_MAX_CLIENTS = 256;
#define TR_CLIENT_SCRIPT_NAME "<statement>" /* Starts the location of an error in a client's statement. */

typedef struct tr_client {
    tr_session engine; /* The first member, so that a hook can cast its argument. */
    tr_service_context *service;
    pthread_mutex_t lock;         /* Recursive. It lets a result undo a failed CREATE TABLE AS from its own thread. */
    tr_notice_handler *on_notice; /* Called from any thread. If it is nullptr, notices go to the server's log. */
    void *notice_user;
} tr_client;

/* Fails if TR_MAX_CLIENTS are open. */
tr_status tr_client_open(tr_service_context *service, tr_client **client, tr_error *err);
void tr_client_close(tr_client *client); /* After all of its results. Accepts nullptr. */

/* Sets an initial value, which RESET restores. Rejects the server's own settings, as SET does. */
tr_status tr_client_set(tr_client *client, tr_option setting, tr_error *err);
/* Rejects a setting of the whole process, which only the server's command line may give. */
tr_status tr_check_client_setting(const tr_option *setting, tr_error *err);

typedef enum {
    /* A query runs in the session's runtime mode, and returns its changes, as in Flink. */
    TR_RESULT_BY_SETTINGS,
    /* A query returns only its final rows, so its input must be bounded. The default runtime mode is batch. */
    TR_RESULT_FINAL,
    /* A query runs in streaming mode, and returns its changes. Any other statement is rejected. */
    TR_RESULT_SUBSCRIPTION,
} tr_result_mode;

/* Starts the one statement in `sql`. A definition or a setting has taken effect on return, and an unbounded INSERT has
 * become a job of the registry. A query or a bounded INSERT runs until `*result` has been fetched to its end, or is
 * closed. A client may have several open results. ANALYZE TABLE and the submission of a job poll `cancellation`. */
tr_status tr_client_execute(tr_client *client, tr_bytes sql, tr_result_mode mode, tr_cancellation cancellation,
                            tr_result **result, tr_error *err);
/* The row type that tr_client_execute would return, in `arena`, or nullptr for none. The statement has no effect.
 * It is nullptr for every INSERT, although one that becomes a job returns that job's ID. */
tr_status tr_client_describe(tr_client *client, tr_bytes sql, tr_result_mode mode, tr_arena *arena, const tr_type **row,
                             tr_error *err);
