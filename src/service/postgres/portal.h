/* portal.h: a statement with the values of its parameters, and its result once it has started. */
#pragma once

#include "service/postgres/statement.h"

typedef struct tr_pg_portal {
    tr_arena *arena;
    int reference_count;
    const char *name;
    tr_pg_statement *statement;
    tr_pg_parameters parameters;
    tr_pg_rendering rendering;
    tr_ints result_formats;
    bool is_cursor; /* DECLARE has created it, so it runs the statement's body. */

    tr_result *result;
    const tr_type *row;    /* The result's, after the column `op` in a subscription. */
    const tr_batch *batch; /* Its rows from `next_row_index` on have not been sent. */
    size_t next_row_index;
    bool has_ended, has_failed;
} tr_pg_portal;

/* Copies `parameters`. The caller releases `*portal`, even after a failure. */
tr_status tr_pg_portal_create(tr_pg_connection *connection, tr_pg_statement *statement, tr_pg_parameters parameters,
                              tr_pg_portal **portal, tr_error *err);
void tr_pg_portal_release(tr_pg_portal **portal); /* Sets `*portal`, which may be nullptr, to nullptr. */

/* Starts the statement's body, unless it has started. */
tr_status tr_pg_portal_start(tr_pg_connection *connection, tr_pg_portal *portal, tr_error *err);
/* The row type of the body, in `arena`, without running it; nullptr for none. */
tr_status tr_pg_describe_body(tr_pg_connection *connection, const tr_pg_statement *statement,
                              const tr_pg_rendering *rendering, tr_arena *arena, const tr_type **row, tr_error *err);
/* Translates the location of an engine's error to a position in the client's text. Returns the error's status. */
tr_status tr_pg_locate_error(tr_pg_connection *connection, const tr_pg_statement *statement,
                             const tr_pg_rendering *rendering, const tr_error *err);

/* The connection takes its own reference. An unnamed portal replaces the previous one. */
tr_status tr_pg_add_portal(tr_pg_connection *connection, const char *name, tr_pg_portal *portal, tr_error *err);
tr_status tr_pg_get_portal(tr_pg_connection *connection, const char *name, tr_pg_portal **portal, tr_error *err);
void tr_pg_close_portal(tr_pg_connection *connection, const char *name); /* It need not exist. */
void tr_pg_close_portals(tr_pg_connection *connection, bool includes_holdable);

/* On the monotonic clock, for a statement that starts now. */
int64_t tr_pg_get_statement_deadline_ms(const tr_pg_connection *connection);
/* Fails once for each request to cancel, and from `deadline_ms` on. */
tr_status tr_pg_check_cancellation(tr_pg_connection *connection, int64_t deadline_ms, tr_error *err);
