/* deferred_rows.h: rows of one side of an interval join that are not in the store yet. Indexing a row and removing it
 * again costs several cache misses. If the other input is sparse, most rows expire without ever being looked up, so it
 * is cheaper to append them to a log, and to scan the log's hashes for each batch of the other input.
 *
 * The rows of one key reach the store in their arrival order. Deferral is suspended while too many rows reach it. */
#pragma once

#include "base/arena.h"
#include "column/key.h"

typedef struct {
    tr_key key;
    tr_bytes encoded;
    int64_t time_ms, expiry_ms, matches;
} tr_deferred_row;

typedef struct tr_deferred_rows tr_deferred_rows;

/* Adds `rows` to the store. They are valid only during the call. */
typedef void tr_deferred_rows_writer(void *join, int side, const tr_deferred_row *rows, size_t count);

struct tr_deferred_rows {
    tr_deferred_rows_writer *write;
    void *join;
    int side;
    struct tr_deferred_chunk *oldest, *newest;
    size_t bytes;
    int64_t now_ms;
    int64_t credit; /* Rises with each row that expires in the log, and falls with each that is written. */
    size_t rows_to_bypass;
};

tr_deferred_rows tr_deferred_rows_make(tr_deferred_rows_writer *write, void *join, int side);
void tr_deferred_rows_free(tr_deferred_rows *self);

/* Call once for each batch of this side. If it returns false, the log is empty and the batch belongs in the store. */
bool tr_deferred_rows_admit(tr_deferred_rows *self, size_t row_count);
void tr_deferred_rows_append(tr_deferred_rows *self, const tr_deferred_row *rows, size_t count); /* Copies them. */
/* Rows whose `expiry_ms` is at most `now_ms` are never written afterwards. */
void tr_deferred_rows_expire(tr_deferred_rows *self, int64_t now_ms);

/* Writes at least the rows that have one of `keys`. */
void tr_deferred_rows_write_matching(tr_deferred_rows *self, const tr_key *keys, size_t count);
/* Writes the oldest rows, until the log takes at most `max_bytes`. */
void tr_deferred_rows_shrink(tr_deferred_rows *self, size_t max_bytes);
