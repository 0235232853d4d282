/* rows.h: sends the rows of a portal that has started. While it waits for them, it watches for a request to cancel, the
 * statement's timeout and the end of the connection. */
#pragma once

#include "service/postgres/portal.h"

typedef enum { TR_PG_SEND_DATA_ROWS, TR_PG_SEND_COPY_DATA, TR_PG_SKIP_ROWS } tr_pg_row_destination;

/* Writes a RowDescription, or NoData if `row` is nullptr. */
tr_status tr_pg_write_row_description(tr_pg_connection *connection, const tr_type *row, tr_ints formats, tr_error *err);

/* Returns after `max_count` rows, or with `portal->has_ended` set. */
tr_status tr_pg_send_rows(tr_pg_connection *connection, tr_pg_portal *portal, tr_pg_row_destination destination,
                          tr_ints formats, int64_t max_count, int64_t *count, tr_error *err);
