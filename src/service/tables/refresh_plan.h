/* refresh_plan.h: the INSERT that refreshes a materialized table. It is planned in a session of its own, which has the
 * table's saved settings and none of a client's temporary objects. */
#pragma once

#include "service/context.h"

/* A session with the server's settings, catalog and warehouse. It lives until `arena` is destroyed. */
tr_status tr_open_server_session(const tr_service_context *service, tr_arena *arena, tr_sql_session **session,
                                 tr_error *err);

typedef struct {
    tr_options partition;    /* From a column to a SQL literal. Empty for the whole table. */
    tr_options sink_options; /* Of RESUME WITH. */
} tr_refresh_request;

/* Checks that the refresh can be planned, and sets the options that say how the sink identifies a row. */
tr_status tr_plan_row_identity(const tr_service_context *service, tr_arena *arena, tr_catalog_table *table,
                               bool *is_bounded, tr_error *err);
tr_status tr_write_refresh_script(const tr_service_context *service, const tr_catalog_table *table,
                                  tr_refresh_request request, tr_buffer *script, tr_error *err);

const char *tr_format_table_name(tr_arena *arena, const tr_catalog_table *table); /* Qualified and quoted. */
