#include "connector/cdc/queue.h"

#include "base/cleanup.h"

static constexpr size_t MAX_QUEUED_BYTES = 8 << 20;
static constexpr uint64_t MAX_QUEUED_SEGMENTS = 64;

typedef struct {
    const tr_cdc_segment *segment; /* nullptr once it is abandoned. */
    int batch_index;
    size_t row_index;
    bool has_passed_barrier;
    tr_buffer progress, tables;
    tr_arena *scratch;
} queue_cursor;

struct tr_cdc_queue {
    tr_latch *latch;
    /* The readers' thread only. */
    queue_cursor *cursors;
    int cursor_count;
    bool is_barrier_pending;

    /* Guards the following fields, and the `next` of the segments. */
    pthread_mutex_t lock;
    tr_cdc_segment *head, *tail; /* `head` holds the slowest cursor. */
    size_t queued_bytes;         /* After `head`. */
    uint64_t consumed_offset;
    tr_error failure;
};

static void destroy_segments(tr_cdc_segment *first, const tr_cdc_segment *end) {
    for (tr_cdc_segment *next; first && first != end; first = next) {
        next = first->next;
        tr_arena_destroy(first->arena);
    }
}

static void destroy_queue(void *argument) {
    tr_cdc_queue *queue = argument;
    destroy_segments(queue->head, nullptr);
    for (int i = 0; i < queue->cursor_count; i++) {
        tr_buffer_free(&queue->cursors[i].progress);
        tr_buffer_free(&queue->cursors[i].tables);
    }
    pthread_mutex_destroy(&queue->lock);
}

static void enter_segment(tr_cdc_queue *queue, int index, const tr_cdc_segment *segment) {
    queue_cursor *cursor = &queue->cursors[index];
    const tr_cdc_part *part = &segment->parts[index];
    cursor->segment = segment;
    cursor->batch_index = 0;
    if (part->progress.length) cursor->progress.length = 0;
    if (part->tables.length) cursor->tables.length = 0;
    tr_buffer_add(&cursor->progress, part->progress);
    tr_buffer_add(&cursor->tables, part->tables);
}

tr_cdc_queue *tr_cdc_queue_create(tr_arena *arena, int cursor_count, tr_cdc_segment *first, tr_latch *latch) {
    tr_cdc_queue *queue = TR_NEW(arena, tr_cdc_queue);
    *queue = (tr_cdc_queue){latch,         TR_NEW_ARRAY(arena, queue_cursor, cursor_count),
                            cursor_count,  .lock = PTHREAD_MUTEX_INITIALIZER,
                            .head = first, .tail = first};
    tr_arena_on_destroy(arena, destroy_queue, queue);
    for (int i = 0; i < cursor_count; i++) {
        queue->cursors[i].scratch = tr_arena_create_child(arena);
        enter_segment(queue, i, first);
    }
    return queue;
}

/* ---- The producer ---- */

void tr_cdc_queue_push(tr_cdc_queue *queue, tr_cdc_segment *segment) {
    TR_SCOPED_LOCK(&queue->lock);
    segment->sequence = queue->tail->sequence + 1;
    queue->tail = queue->tail->next = segment;
    queue->queued_bytes += segment->size_bytes;
}

void tr_cdc_queue_fail(tr_cdc_queue *queue, const tr_error *failure) {
    TR_SCOPED_LOCK(&queue->lock);
    queue->failure = *failure;
}

bool tr_cdc_queue_is_full(tr_cdc_queue *queue) {
    TR_SCOPED_LOCK(&queue->lock);
    return queue->queued_bytes > MAX_QUEUED_BYTES ||
           queue->tail->sequence - queue->head->sequence > MAX_QUEUED_SEGMENTS;
}

uint64_t tr_cdc_queue_get_consumed_offset(tr_cdc_queue *queue) {
    TR_SCOPED_LOCK(&queue->lock);
    return queue->consumed_offset;
}

/* ---- The readers ---- */

static void release_passed_segments(tr_cdc_queue *queue) {
    uint64_t min_sequence = UINT64_MAX;
    for (int i = 0; i < queue->cursor_count; i++)
        if (queue->cursors[i].segment) min_sequence = TR_MIN(min_sequence, queue->cursors[i].segment->sequence);
    pthread_mutex_lock(&queue->lock);
    tr_cdc_segment *first = queue->head;
    for (; queue->head->sequence < min_sequence && queue->head->next; queue->head = queue->head->next) {
        if (queue->head->is_boundary) queue->consumed_offset = queue->head->log_offset;
        queue->queued_bytes -= queue->head->next->size_bytes;
    }
    pthread_mutex_unlock(&queue->lock);
    if (first == queue->head) return;
    destroy_segments(first, queue->head);
    tr_latch_set(queue->latch);
}

static bool has_unread_rows(const tr_cdc_queue *queue, int index) {
    const queue_cursor *cursor = &queue->cursors[index];
    return cursor->batch_index < cursor->segment->parts[index].batches.count;
}

/* Whether the cursor has read a boundary to its end, and no other cursor is in a later segment. */
static bool is_at_leading_boundary(const tr_cdc_queue *queue, int index) {
    const tr_cdc_segment *segment = queue->cursors[index].segment;
    for (int i = 0; i < queue->cursor_count; i++)
        if (queue->cursors[i].segment && queue->cursors[i].segment->sequence > segment->sequence) return false;
    return segment->is_boundary && !has_unread_rows(queue, index);
}

static void complete_barrier_if_passed(tr_cdc_queue *queue) {
    for (int i = 0; i < queue->cursor_count; i++)
        if (queue->cursors[i].segment && !queue->cursors[i].has_passed_barrier) return;
    queue->is_barrier_pending = false;
    for (int i = 0; i < queue->cursor_count; i++) queue->cursors[i].has_passed_barrier = false;
}

bool tr_cdc_queue_prepare_barrier(tr_cdc_queue *queue, int cursor) {
    if (!queue->cursors[cursor].segment) return true;
    queue->is_barrier_pending = true;
    if (!is_at_leading_boundary(queue, cursor)) return false;
    queue->cursors[cursor].has_passed_barrier = true;
    complete_barrier_if_passed(queue);
    return true;
}

void tr_cdc_queue_abandon(tr_cdc_queue *queue, int cursor) {
    queue->cursors[cursor].segment = nullptr;
    complete_barrier_if_passed(queue);
    release_passed_segments(queue);
}

/* Sets `*next` to nullptr if the producer has nothing more yet. */
static tr_status find_next_segment(tr_cdc_queue *queue, const tr_cdc_segment *segment, const tr_cdc_segment **next,
                                   tr_error *err) {
    TR_SCOPED_LOCK(&queue->lock);
    *next = segment->next;
    if (*next || queue->failure.status == TR_OK) return TR_OK;
    *err = queue->failure;
    return err->status;
}

tr_status tr_cdc_queue_read(tr_cdc_queue *queue, int index, size_t max_rows, tr_read_result *result, tr_error *err) {
    queue_cursor *cursor = &queue->cursors[index];
    result->is_from_log = true;
    result->is_in_snapshot = cursor->segment->is_in_snapshot;
    result->backlog_bytes = cursor->segment->backlog_bytes;
    if (!has_unread_rows(queue, index)) {
        result->outcome = cursor->segment->is_last ? TR_READ_END : TR_READ_WAIT;
        if (cursor->segment->is_last || (queue->is_barrier_pending && is_at_leading_boundary(queue, index)))
            return TR_OK;
        const tr_cdc_segment *next;
        TR_TRY(find_next_segment(queue, cursor->segment, &next, err));
        if (!next) return TR_OK;
        enter_segment(queue, index, next);
        release_passed_segments(queue);
    }
    result->outcome = TR_READ_ROWS;
    if (!has_unread_rows(queue, index)) return TR_OK;
    const tr_batch *batch = &cursor->segment->parts[index].batches.items[cursor->batch_index];
    size_t row_count = TR_MIN(batch->row_count - cursor->row_index, max_rows);
    tr_arena_reset(cursor->scratch);
    result->rows = tr_batch_slice(cursor->scratch, batch, cursor->row_index, row_count);
    result->commit_time_ms = cursor->segment->commit_time_ms;
    cursor->row_index += row_count;
    if (cursor->row_index < batch->row_count) return TR_OK;
    cursor->batch_index++;
    cursor->row_index = 0;
    return TR_OK;
}

void tr_cdc_queue_save_position(const tr_cdc_queue *queue, int cursor, tr_buffer *position) {
    tr_buffer_add(position, tr_buffer_get_bytes(&queue->cursors[cursor].progress));
    tr_buffer_add(position, tr_buffer_get_bytes(&queue->cursors[cursor].tables));
}
