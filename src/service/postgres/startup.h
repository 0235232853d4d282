/* startup.h: from a new socket to an authenticated session. */
#pragma once

#include "service/postgres/connection.h"

/* Returns TR_CLOSED after a request to cancel. */
tr_status tr_pg_start_connection(tr_pg_connection *connection, tr_error *err);
