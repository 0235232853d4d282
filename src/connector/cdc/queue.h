/* queue.h: passes rows from a capture's thread to the readers of its scans.
 *
 * The queue is one list of segments, through which each reader moves its own cursor. A segment has a part for each
 * scan. It is a boundary if it ends between two transactions. A barrier passes only when all cursors are at the end of
 * the same boundary, so a checkpoint holds all or nothing of a transaction, in every table. */
#pragma once

#include <pthread.h>

#include "base/latch.h"
#include "column/batch.h"
#include "format/byte_stream/read_protocol.h"

typedef struct {
    TR_LIST(tr_batch) batches;
    /* In a boundary: the two parts of the scan's position (position.h). `tables` is empty if it has not changed. */
    tr_bytes progress, tables;
} tr_cdc_part;

typedef struct tr_cdc_segment {
    tr_arena *arena; /* Holds the segment. */
    tr_cdc_part *parts;
    bool is_boundary, is_last, is_in_snapshot;
    uint64_t log_offset;
    int64_t commit_time_ms, backlog_bytes;
    size_t size_bytes;
    /* The queue sets these. */
    uint64_t sequence;
    struct tr_cdc_segment *next;
} tr_cdc_segment;

typedef struct tr_cdc_queue tr_cdc_queue;

/* The queue takes `first`, a boundary without rows, and `arena` owns the queue. `latch` wakes the producer. */
tr_cdc_queue *tr_cdc_queue_create(tr_arena *arena, int cursor_count, tr_cdc_segment *first, tr_latch *latch);

/* ---- The producer ---- */

void tr_cdc_queue_push(tr_cdc_queue *queue, tr_cdc_segment *segment); /* Takes `segment`. */
void tr_cdc_queue_fail(tr_cdc_queue *queue, const tr_error *failure); /* Each reader gets it after the last segment. */
bool tr_cdc_queue_is_full(tr_cdc_queue *queue);
/* The offset of the last boundary that every reader has passed. */
uint64_t tr_cdc_queue_get_consumed_offset(tr_cdc_queue *queue);

/* ---- The readers, which share one thread ---- */

tr_status tr_cdc_queue_read(tr_cdc_queue *queue, int index, size_t max_rows, tr_read_result *result, tr_error *err);
/* Appends the position of the last boundary that the cursor has entered. */
void tr_cdc_queue_save_position(const tr_cdc_queue *queue, int cursor, tr_buffer *position);
bool tr_cdc_queue_prepare_barrier(tr_cdc_queue *queue, int cursor); /* As the operation of tr_source_ops. */
void tr_cdc_queue_abandon(tr_cdc_queue *queue, int cursor);
