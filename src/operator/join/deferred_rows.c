#include "operator/join/deferred_rows.h"

#include <stdlib.h>

#include "base/memory.h"

static constexpr size_t MAX_LOG_BYTES = 32 << 20; /* Bounds the time that a checkpoint takes to write the log. */
static constexpr int MAX_SCANS_PER_CHUNK = 32;    /* Further scans would cost more than indexing its rows. */
static constexpr int64_t MAX_CREDIT = 1 << 16;
static constexpr int64_t WRITTEN_ROW_COST = 2;
static constexpr size_t INITIAL_BYPASS_ROWS = 1 << 12; /* A state this small is in the CPU cache anyway. */
static constexpr size_t BYPASS_ROWS = 1 << 21;
static constexpr size_t ROWS_PER_WRITE = 128;
static constexpr int64_t WRITTEN = INT64_MIN; /* The `expiry_ms` of a row that has been written. */

/* One allocation, in which the hashes and then the bytes of the keys and rows follow `rows`. */
typedef struct tr_deferred_chunk {
    struct tr_deferred_chunk *next;
    size_t bytes, row_count, written_count;
    int64_t last_expiry_ms;
    int scan_count;
    uint16_t *hashes;
    tr_deferred_row rows[];
} deferred_chunk;

/* A bit for each 16-bit hash. */
typedef struct {
    uint64_t words[(UINT16_MAX + 1) / 64];
} hash_filter;

tr_deferred_rows tr_deferred_rows_make(tr_deferred_rows_writer *write, void *join, int side) {
    return (tr_deferred_rows){
        write, join, side, .now_ms = INT64_MIN, .credit = MAX_CREDIT, .rows_to_bypass = INITIAL_BYPASS_ROWS};
}

static void free_oldest_chunk(tr_deferred_rows *self) {
    deferred_chunk *chunk = self->oldest;
    self->oldest = chunk->next;
    if (!self->oldest) self->newest = nullptr;
    self->bytes -= chunk->bytes;
    self->credit = TR_MIN(self->credit + (int64_t)(chunk->row_count - chunk->written_count), MAX_CREDIT);
    free(chunk);
}

void tr_deferred_rows_free(tr_deferred_rows *self) {
    while (self->oldest) free_oldest_chunk(self);
}

bool tr_deferred_rows_admit(tr_deferred_rows *self, size_t row_count) {
    if (self->credit < 0) {
        tr_deferred_rows_shrink(self, 0);
        self->credit = MAX_CREDIT;
        self->rows_to_bypass = BYPASS_ROWS;
    }
    if (self->rows_to_bypass) {
        self->rows_to_bypass -= TR_MIN(self->rows_to_bypass, row_count);
        return false;
    }
    tr_deferred_rows_shrink(self, MAX_LOG_BYTES);
    return true;
}

void tr_deferred_rows_append(tr_deferred_rows *self, const tr_deferred_row *rows, size_t count) {
    if (count == 0) return;
    size_t bytes = sizeof(deferred_chunk) + count * (sizeof *rows + sizeof(uint16_t));
    for (size_t i = 0; i < count; i++) bytes += rows[i].key.length + rows[i].encoded.length;
    deferred_chunk *chunk = tr_realloc(nullptr, bytes);
    *chunk = (deferred_chunk){
        .bytes = bytes, .row_count = count, .last_expiry_ms = INT64_MIN, .hashes = (uint16_t *)(chunk->rows + count)};
    char *to = (char *)(chunk->hashes + count);
    for (size_t i = 0; i < count; i++) {
        tr_deferred_row *copy = &chunk->rows[i];
        *copy = rows[i];
        copy->key.data = to;
        copy->encoded.data = to = tr_bytes_put(to, tr_key_get_bytes(rows[i].key));
        to = tr_bytes_put(to, rows[i].encoded);
        chunk->hashes[i] = (uint16_t)rows[i].key.hash;
        chunk->last_expiry_ms = TR_MAX(chunk->last_expiry_ms, rows[i].expiry_ms);
    }
    *(self->newest ? &self->newest->next : &self->oldest) = chunk;
    self->newest = chunk;
    self->bytes += bytes;
}

void tr_deferred_rows_expire(tr_deferred_rows *self, int64_t now_ms) {
    self->now_ms = now_ms;
    while (self->oldest && self->oldest->last_expiry_ms <= now_ms) free_oldest_chunk(self);
}

/* Writes the rows that pass `filter`, or all if that is nullptr. */
static void write_rows(tr_deferred_rows *self, deferred_chunk *chunk, const hash_filter *filter) {
    for (size_t index = 0; index < chunk->row_count;) {
        tr_deferred_row selected[ROWS_PER_WRITE];
        size_t count = 0;
        for (; index < chunk->row_count && count < ROWS_PER_WRITE; index++) {
            const uint16_t hash = chunk->hashes[index];
            if (filter && !(filter->words[hash / 64] >> hash % 64 & 1)) continue;
            if (chunk->rows[index].expiry_ms <= self->now_ms) continue;
            selected[count++] = chunk->rows[index];
            chunk->rows[index].expiry_ms = WRITTEN;
        }
        chunk->written_count += count;
        self->credit -= WRITTEN_ROW_COST * (int64_t)count;
        if (count) self->write(self->join, self->side, selected, count);
    }
}

static void write_oldest_chunk(tr_deferred_rows *self) {
    write_rows(self, self->oldest, nullptr);
    free_oldest_chunk(self);
}

void tr_deferred_rows_write_matching(tr_deferred_rows *self, const tr_key *keys, size_t count) {
    while (self->oldest && self->oldest->scan_count == MAX_SCANS_PER_CHUNK) write_oldest_chunk(self);
    if (!self->oldest) return;
    hash_filter filter = {};
    for (size_t i = 0; i < count; i++) filter.words[(uint16_t)keys[i].hash / 64] |= UINT64_C(1) << keys[i].hash % 64;
    for (deferred_chunk *chunk = self->oldest; chunk; chunk = chunk->next) {
        chunk->scan_count++;
        write_rows(self, chunk, &filter);
    }
}

void tr_deferred_rows_shrink(tr_deferred_rows *self, size_t max_bytes) {
    while (self->oldest && self->bytes > max_bytes) write_oldest_chunk(self);
}
