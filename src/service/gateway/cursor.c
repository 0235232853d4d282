#include "service/gateway/cursor.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "column/json_text.h"

enum { MAX_PAGE_BYTES = 1 << 20 }; /* A page ends with the row that reaches this size. */

struct tr_cursor {
    _Atomic tr_cursor_state state;
    tr_buffer description; /* The members that all pages share, up to and including "columns". */
    pthread_mutex_t lock;  /* Guards the remaining members. */
    tr_result *result;     /* nullptr after a cancellation, or once the client has received all rows. */
    bool has_result_ended;
    tr_error error;
    const tr_batch *batch; /* The latest batch of `result`, or nullptr. */
    size_t next_row_index; /* In `batch`. */
    int64_t next_token;
    tr_arena *page_arena;
    TR_LIST(tr_batch) page;
};

/* Flink answers a statement without rows with one row: the job's ID, or "OK". */
static tr_result *create_acknowledgment(const tr_result *result) {
    TR_SCOPED_ARENA(arena);
    tr_field field = {result->job_id ? "job id" : "result", tr_type_from_kind(TR_VARCHAR)};
    tr_vector column = tr_vector_make(arena, field.type, 1);
    TR_VALUES(&column, tr_bytes)[0] = tr_bytes_from_string(result->job_id ? result->job_id : "OK");
    tr_result fields = {result->job_id ? TR_RESULT_JOB : TR_RESULT_DONE,
                        tr_type_make_row(arena, (tr_fields){&field, 1}), .job_id = result->job_id};
    return tr_result_create(fields, &(tr_batch){1, 1, &column});
}

static void describe_result(tr_buffer *out, const tr_result *result) {
    tr_buffer_printf(out, "\"isQueryResult\":%s", result->kind == TR_RESULT_QUERY ? "true" : "false");
    /* Flink's client would print the ID of a SHOW statement instead of its rows. */
    if (result->job_id && result->kind != TR_RESULT_METADATA)
        tr_buffer_printf(out, ",\"jobID\":\"%s\"", result->job_id);
    tr_buffer_printf(out, ",\"resultKind\":\"%s\",\"results\":{\"columns\":",
                     result->kind == TR_RESULT_DONE ? "SUCCESS" : "SUCCESS_WITH_CONTENT");
    tr_gateway_write_columns(out, result->row);
}

static void close_result(tr_result **result) {
    tr_result_close(*result);
    *result = nullptr;
}

tr_cursor *tr_cursor_create(tr_result *result) {
    TR_DEFER(close_result, &result);
    tr_cursor *self = tr_alloc(sizeof *self);
    pthread_mutex_init(&self->lock, nullptr);
    TR_ON_UNWIND(tr_cursor_destroy, self);
    if (result->row) {
        self->result = result;
        result = nullptr;
    } else {
        self->result = create_acknowledgment(result);
    }
    self->state = self->result->kind == TR_RESULT_QUERY ? TR_CURSOR_OPEN : TR_CURSOR_ENDED;
    self->page_arena = tr_arena_create();
    describe_result(&self->description, self->result);
    return self;
}

void tr_cursor_destroy(tr_cursor *cursor) {
    if (!cursor) return;
    tr_result_close(cursor->result);
    tr_arena_destroy(cursor->page_arena);
    tr_buffer_free(&cursor->description);
    pthread_mutex_destroy(&cursor->lock);
    free(cursor);
}

tr_cursor_state tr_cursor_get_state(const tr_cursor *cursor) { return cursor->state; }

/* Has no effect unless the cursor is open. */
static void set_final_state(tr_cursor *self, tr_cursor_state state) {
    atomic_compare_exchange_strong(&self->state, &(tr_cursor_state){TR_CURSOR_OPEN}, state);
}

void tr_cursor_cancel(tr_cursor *cursor) {
    set_final_state(cursor, TR_CURSOR_CANCELLED);
    if (cursor->state != TR_CURSOR_CANCELLED) return;
    TR_SCOPED_LOCK(&cursor->lock);
    close_result(&cursor->result);
}

/* Returns whether `self->batch` has unread rows. */
static bool fetch_batch(tr_cursor *self, int64_t timeout_ms) {
    while (!self->has_result_ended && (!self->batch || self->next_row_index == self->batch->row_count)) {
        self->batch = nullptr;
        self->next_row_index = 0;
        bool has_failed =
            tr_result_fetch(self->result, timeout_ms, &self->batch, &self->has_result_ended, &self->error) != TR_OK;
        self->has_result_ended |= has_failed;
        if (self->has_result_ended) set_final_state(self, has_failed ? TR_CURSOR_FAILED : TR_CURSOR_ENDED);
        if (!self->batch) return false;
    }
    return !self->has_result_ended;
}

/* A row is in the page before it counts as read, so a failed allocation loses none. */
static void read_page(tr_cursor *self, tr_row_format format, tr_buffer *rows_json) {
    self->page = (typeof(self->page)){};
    tr_arena *arena = self->page_arena;
    tr_arena_reset(arena);
    self->next_token++;
    while (rows_json->length < MAX_PAGE_BYTES && fetch_batch(self, self->page.count ? 0 : TR_GATEWAY_POLL_MS)) {
        tr_batch rows =
            tr_batch_slice(arena, self->batch, self->next_row_index, self->batch->row_count - self->next_row_index);
        size_t row_count = tr_gateway_write_rows(rows_json, MAX_PAGE_BYTES, &rows, format, self->result->zone);
        rows = tr_batch_slice(arena, &rows, 0, row_count);
        TR_PUSH(arena, self->page, tr_batch_copy(arena, &rows, nullptr));
        self->next_row_index += row_count;
    }
}

static tr_status write_rows(tr_cursor *self, tr_page_request request, tr_buffer *rows_json, tr_error *err) {
    if (self->state == TR_CURSOR_CANCELLED) return tr_fail(err, TR_CANCELLED, "the operation was cancelled");
    if (request.token == self->next_token) {
        read_page(self, request.format, rows_json);
    } else if (request.token == self->next_token - 1) {
        for (int i = 0; i < self->page.count; i++)
            tr_gateway_write_rows(rows_json, SIZE_MAX, &self->page.items[i], request.format, self->result->zone);
    } else {
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_DATA, "cannot fetch token %" PRId64 ": the next token is %" PRId64,
                                    request.token, self->next_token),
                            "fetch the next token, or the one before it again");
    }
    return TR_OK;
}

tr_status tr_cursor_write_page(tr_cursor *cursor, tr_page_request request, tr_buffer *out, tr_error *err) {
    TR_SCOPED_LOCK(&cursor->lock);
    TR_SCOPED_BUFFER(rows_json);
    TR_TRY(write_rows(cursor, request, &rows_json, err));
    /* As in Flink, the last page has no rows. An error thus follows the rows that preceded it. */
    bool is_last = cursor->has_result_ended && !cursor->page.count;
    if (is_last) close_result(&cursor->result);
    if (is_last && cursor->error.status != TR_OK) return (*err = cursor->error).status;
    tr_buffer_printf(out, "{\"resultType\":\"%s\",", is_last ? "EOS" : "PAYLOAD");
    tr_buffer_add(out, tr_buffer_get_bytes(&cursor->description));
    tr_buffer_printf(out, ",\"rowFormat\":\"%s\",\"data\":[", tr_row_format_get_name(request.format));
    tr_buffer_add(out, tr_buffer_get_bytes(&rows_json));
    tr_buffer_add_string(out, is_last ? "]}" : "]},\"nextResultUri\":");
    if (!is_last) tr_json_write_string(out, tr_bytes_from_string(request.next_uri));
    tr_buffer_add_char(out, '}');
    return TR_OK;
}
