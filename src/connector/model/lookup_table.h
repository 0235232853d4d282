/* lookup_table.h: what the tables of ML_PREDICT and VECTOR_SEARCH share. They only serve lookups. */
#pragma once

#include "base/io_executor.h"
#include "connector/lookup.h"
#include "connector/source.h"

/* A lookup whose requests run on the I/O executor. An implementation's struct starts with this. */
typedef struct {
    tr_lookup base;
    tr_task_function *serve_request; /* Its argument is the lookup. It sets `response` for `request`. */
    tr_async_task task;
    tr_lookup_request request;
    tr_lookup_response response;
} tr_async_lookup;

/* The operations other than `destroy`, which must wait for `task`. */
void tr_async_lookup_submit_request(tr_lookup *lookup, tr_lookup_request request);
bool tr_async_lookup_has_response(tr_lookup *lookup);
tr_status tr_async_lookup_take_response(tr_lookup *lookup, tr_lookup_response *response, tr_error *err);

/* A tr_connector's `create_source`. The runtime creates a source for every scan; this one has no splits. */
tr_status tr_create_lookup_source(const tr_scan_spec *scan, const tr_context *context,
                                  tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                  tr_error *err);
/* The error for any other use of such a table. */
tr_status tr_reject_scan(const tr_table *table, tr_error *err);
