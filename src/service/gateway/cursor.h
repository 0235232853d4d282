/* cursor.h: a result as numbered pages. It retains the latest page, so that a client can repeat a request whose
 * response was lost. All functions but destroy are thread-safe. */
#pragma once

#include "service/gateway/result_json.h"
#include "service/result.h"

constexpr int TR_GATEWAY_POLL_MS = 250; /* How long a request for a page waits, before it returns none or no rows. */

typedef struct tr_cursor tr_cursor;

typedef enum {
    TR_CURSOR_OPEN, /* Its query may produce more rows. */
    TR_CURSOR_ENDED,
    TR_CURSOR_FAILED,
    TR_CURSOR_CANCELLED,
} tr_cursor_state;

/* Takes ownership of `result`. If that is an INSERT, it must have ended. */
tr_cursor *tr_cursor_create(tr_result *result);
void tr_cursor_destroy(tr_cursor *cursor); /* Accepts nullptr. */

tr_cursor_state tr_cursor_get_state(const tr_cursor *cursor);
void tr_cursor_cancel(tr_cursor *cursor); /* Returns once the query has stopped. Does nothing unless it is open. */

typedef struct {
    int64_t token; /* The page's number, from 0. */
    tr_row_format format;
    const char *next_uri; /* Of the page after it. */
} tr_page_request;

/* Appends the body of the response. Fails unless `request.token` is that of the next or the latest page. */
tr_status tr_cursor_write_page(tr_cursor *cursor, tr_page_request request, tr_buffer *out, tr_error *err);
