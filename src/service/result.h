/* result.h: the outcome of a client's statement. One thread at a time calls a result, which need not be its client's.
 */
#pragma once

#include "column/batch.h"
#include "expr/context.h"

typedef enum {
    TR_RESULT_DONE,     /* A definition or a setting. It has no rows. */
    TR_RESULT_METADATA, /* The rows of SHOW, DESCRIBE, EXPLAIN or STOP JOB. */
    TR_RESULT_QUERY,
    TR_RESULT_INSERT, /* A bounded INSERT, UPDATE or DELETE. It has no rows, and ends when its output is committed. */
    TR_RESULT_JOB,    /* A job of the registry has started. Its one row has the column "job id". */
} tr_result_kind;

/* These members are constant once the client has the result. */
typedef struct {
    tr_result_kind kind;
    const tr_type *row;  /* nullptr if it has no rows. */
    const tr_zone *zone; /* The session's time zone. */
    bool has_changes;    /* Some rows may not be inserts. */
    const char *job_id;  /* 32 hexadecimal digits; nullptr for TR_RESULT_DONE and TR_RESULT_METADATA. */
} tr_result;

/* Waits up to `timeout_ms`, or without limit if that is negative, for the next batch, which is valid until the next
 * call. `*rows` is nullptr after a timeout and at the end. Only a few batches are buffered: then the query waits.
 * The status is the statement's, and TR_CANCELLED after tr_result_cancel. */
tr_status tr_result_fetch(tr_result *result, int64_t timeout_ms, const tr_batch **rows, bool *has_ended, tr_error *err);
/* For a TR_RESULT_INSERT that has ended: the number of changes that its sinks received. */
int64_t tr_result_get_written_row_count(tr_result *result);
/* Any thread, until tr_result_close. */
void tr_result_cancel(tr_result *result);
/* Cancels the statement if it has not ended, and waits for it. Accepts nullptr. */
void tr_result_close(tr_result *result);

/* A result of rows that the server has computed itself. It copies its arguments, except for the zone, which is UTC if
 * it is nullptr. `rows` is nullptr if `fields.row` is. */
tr_result *tr_result_create(tr_result fields, const tr_batch *rows);
