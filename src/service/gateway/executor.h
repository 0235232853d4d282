/* executor.h: runs statements with the semantics that Flink's gateway adds: a statement set that spans requests,
 * settings for one statement, and the detection of an incomplete statement. One thread at a time calls an executor. */
#pragma once

#include "service/client.h"

constexpr size_t TR_GATEWAY_MAX_BODY_BYTES = 4 << 20;

typedef struct {
    tr_bytes text;
    tr_options settings;   /* They apply only to this statement. */
    bool is_configuration; /* Only a definition or a setting is accepted. */
} tr_gateway_statement;

/* Initialize `client`, which it then owns. */
typedef struct {
    tr_client *client;
    tr_buffer statement_set; /* The text of the set that BEGIN STATEMENT SET has opened, or empty. */
} tr_gateway_executor;

void tr_gateway_executor_close(tr_gateway_executor *executor); /* After all of its results. */

/* Like tr_client_execute, but a bounded INSERT has ended on return, and `*is_cancelled` cancels it. */
tr_status tr_gateway_execute(tr_gateway_executor *executor, const tr_gateway_statement *statement,
                             const atomic_bool *is_cancelled, tr_result **result, tr_error *err);

/* Appends the statement that refreshes a materialized table. Fails unless `identifier` is a name of up to three parts.
 */
tr_status tr_gateway_write_refresh_statement(tr_buffer *out, const char *identifier, tr_options partition,
                                             tr_error *err);
