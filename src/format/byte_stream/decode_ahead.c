#include "format/byte_stream/decode_ahead.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "format/text_input.h"

enum {
    CHUNK_BYTES = 256 << 10,
    CACHE_LINE_BYTES = 64,
    MAX_SLOTS = 32,     /* With their rows, these bound the memory of decoding ahead. */
    MAX_NET_MISSES = 8, /* Mispredictions in a queue, less the correct predictions since. */
};

typedef struct slot {
    tr_decode_chunk chunk;
    struct slot *next; /* In its queue, or in the free list. */
    int64_t offset;
    bool is_done;
    tr_chunk_queue *queue;
    uint64_t decoder_queue_id; /* The queue whose header `decoder` has read. */
    tr_decoder *decoder;
    tr_buffer bytes;
    tr_arena *arena;
} slot;

struct tr_chunk_queue {
    tr_decode_ahead *ahead;
    const tr_input *input;
    tr_bytes head;
    uint64_t id;
    int64_t size_bytes;
    /* Under the lock. */
    tr_chunk_queue *next;
    int64_t unclaimed_offset; /* From here on, nobody has undertaken to read. */
    uint8_t state;
    slot *first, *last;
    int slot_count, active_count, net_misses;
    uint64_t last_access;
    bool is_owner_waiting;
};

struct tr_decode_ahead {
    const tr_format_spec *spec;
    size_t run_rows;
    int slots_per_queue;
    tr_source_context *source_context;
    pthread_mutex_t lock;
    pthread_cond_t chunk_done;
    tr_chunk_queue *queues;
    slot *free_slots;
    uint64_t clock;
    slot slots[MAX_SLOTS];
};

void tr_pad_input(tr_buffer *input) { memset(tr_buffer_reserve(input, TR_INPUT_PADDING), 0, TR_INPUT_PADDING); }

tr_decoded_run tr_decode_run(tr_decoder *decoder, tr_text_cursor *cursor, tr_arena *arena, size_t requested_rows) {
    tr_decoded_run run = {tr_decoder_output_make(decoder, arena, requested_rows)};
    const char *start = cursor->at;
    cursor->line = 0;
    decoder->decode(decoder, cursor, &run.decoded);
    run.bytes = cursor->at - start;
    run.lines = cursor->line;
    run.state_after = cursor->state;
    return run;
}

tr_decode_ahead *tr_decode_ahead_create(const tr_format_spec *spec, size_t run_rows, int workers,
                                        tr_source_context *source_context) {
    tr_decode_ahead *ahead = tr_alloc(sizeof *ahead);
    ahead->spec = spec;
    ahead->run_rows = run_rows;
    ahead->slots_per_queue = TR_MIN(2 * workers, MAX_SLOTS / 2);
    ahead->source_context = source_context;
    pthread_mutex_init(&ahead->lock, nullptr);
    pthread_cond_init(&ahead->chunk_done, nullptr);
    for (int i = 0; i < 2 * ahead->slots_per_queue; i++) {
        ahead->slots[i].next = ahead->free_slots;
        ahead->free_slots = &ahead->slots[i];
    }
    return ahead;
}

void tr_decode_ahead_destroy(tr_decode_ahead *ahead) {
    if (!ahead) return;
    for (slot *each = ahead->slots; each < ahead->slots + MAX_SLOTS; each++) {
        tr_decoder_destroy(each->decoder);
        tr_buffer_free(&each->bytes);
        tr_arena_destroy(each->arena);
    }
    pthread_mutex_destroy(&ahead->lock);
    pthread_cond_destroy(&ahead->chunk_done);
    free(ahead);
}

/* ---- Idle workers ---- */

static bool has_unclaimed_chunk(const tr_chunk_queue *queue) {
    return queue->last_access && queue->ahead->free_slots && queue->slot_count < queue->ahead->slots_per_queue &&
           queue->net_misses < MAX_NET_MISSES && queue->unclaimed_offset + CHUNK_BYTES <= queue->size_bytes;
}

/* The queue that was read last is the likeliest to be read next. */
static slot *claim_chunk(tr_decode_ahead *ahead) {
    tr_chunk_queue *queue = nullptr;
    for (tr_chunk_queue *each = ahead->queues; each; each = each->next)
        if (has_unclaimed_chunk(each) && (!queue || each->last_access > queue->last_access)) queue = each;
    if (!queue) return nullptr;
    slot *claimed = ahead->free_slots;
    ahead->free_slots = claimed->next;
    claimed->chunk = (tr_decode_chunk){.speculative_state = queue->state};
    claimed->next = nullptr;
    claimed->offset = queue->unclaimed_offset;
    claimed->is_done = false;
    claimed->queue = queue;
    *(queue->first ? &queue->last->next : &queue->first) = claimed;
    queue->last = claimed;
    queue->unclaimed_offset += CHUNK_BYTES;
    queue->slot_count++;
    queue->active_count++;
    return claimed;
}

static tr_status prepare_decoder(slot *work, tr_error *err) {
    const tr_chunk_queue *queue = work->queue;
    if (work->decoder_queue_id == queue->id) return TR_OK;
    tr_decoder_destroy(work->decoder);
    work->decoder = nullptr;
    work->decoder_queue_id = 0;
    TR_TRY(tr_decoder_create(queue->ahead->spec, &work->decoder, err));
    tr_text_cursor head = {queue->head.data, queue->head.data + queue->head.length};
    if (work->decoder->begin) work->decoder->begin(work->decoder, &head, &(tr_decoder_output){.arena = work->arena});
    work->decoder_queue_id = queue->id;
    return TR_OK;
}

/* After a failure the chunk stays empty, and the file's owner encounters the error itself. */
static tr_status decode_chunk(void *argument, tr_error *err) {
    slot *work = argument;
    if (!work->arena) work->arena = tr_arena_create();
    tr_arena_reset(work->arena);
    TR_TRY(prepare_decoder(work, err));
    char *data = tr_buffer_reserve(&work->bytes, CACHE_LINE_BYTES + CHUNK_BYTES + TR_INPUT_PADDING);
    /* AMD's string copy is several times slower where the target lies a few bytes past the source, within a page.
     * A large block from malloc does just that. */
    data += ((uintptr_t)work->offset - (uintptr_t)data) % CACHE_LINE_BYTES;
    if (!tr_input_read_at(work->queue->input, work->offset, data, CHUNK_BYTES)) return TR_OK;
    memset(data + CHUNK_BYTES, 0, TR_INPUT_PADDING);

    tr_decode_chunk chunk = {{data, CHUNK_BYTES}, CHUNK_BYTES, work->chunk.speculative_state};
    tr_text_cursor cursor = {.end = data + CHUNK_BYTES, .state = chunk.speculative_state};
    cursor.at = work->decoder->find_record_start ? work->decoder->find_record_start(work->decoder, data, cursor.end)
                                                 : tr_skip_line_end(&cursor, tr_find_line_end(data, cursor.end));
    if (cursor.at) chunk.speculative_start = (size_t)(cursor.at - data);
    for (bool is_full = cursor.at != nullptr; is_full;) {
        tr_decoded_run run = tr_decode_run(work->decoder, &cursor, work->arena, work->queue->ahead->run_rows);
        is_full =
            run.decoded.row_count >= run.decoded.requested_rows && !tr_decoder_output_get_fatal_error(&run.decoded);
        if (tr_decoder_output_get_fatal_error(&run.decoded)) run.decoded.errors.count--;
        TR_PUSH(work->arena, chunk.runs, run);
    }
    work->chunk = chunk;
    return TR_OK;
}

bool tr_decode_ahead_run_chunk(tr_decode_ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    slot *work = claim_chunk(ahead);
    pthread_mutex_unlock(&ahead->lock);
    if (!work) return false;
    tr_error unused;
    (void)tr_catch_errors(decode_chunk, work, &unused);
    pthread_mutex_lock(&ahead->lock);
    work->is_done = true;
    work->queue->active_count--;
    const bool is_awaited = work->queue->is_owner_waiting && work->queue->first == work;
    pthread_cond_broadcast(&ahead->chunk_done);
    pthread_mutex_unlock(&ahead->lock);
    if (is_awaited) ahead->source_context->wake_readers(ahead->source_context);
    return true;
}

/* ---- Owners ---- */

tr_chunk_queue *tr_chunk_queue_open(tr_decode_ahead *ahead, const tr_input *input, tr_bytes head) {
    tr_chunk_queue *queue = tr_alloc(sizeof *queue);
    pthread_mutex_lock(&ahead->lock);
    *queue = (tr_chunk_queue){ahead, input, head, ++ahead->clock, tr_input_get_plain_size(input), ahead->queues};
    ahead->queues = queue;
    pthread_mutex_unlock(&ahead->lock);
    return queue;
}

static void free_first_slot(tr_chunk_queue *queue) {
    slot *freed = queue->first;
    queue->first = freed->next;
    queue->slot_count--;
    freed->next = queue->ahead->free_slots;
    queue->ahead->free_slots = freed;
}

void tr_chunk_queue_close(tr_chunk_queue *queue) {
    if (!queue) return;
    tr_decode_ahead *ahead = queue->ahead;
    pthread_mutex_lock(&ahead->lock);
    tr_chunk_queue **link = &ahead->queues;
    while (*link != queue) link = &(*link)->next;
    *link = queue->next;
    while (queue->active_count) pthread_cond_wait(&ahead->chunk_done, &ahead->lock);
    while (queue->first) free_first_slot(queue);
    pthread_mutex_unlock(&ahead->lock);
    free(queue);
}

tr_chunk_status tr_chunk_queue_peek(tr_chunk_queue *queue, int64_t offset, uint8_t state, size_t *requested_bytes,
                                    const tr_decode_chunk **chunk) {
    tr_decode_ahead *ahead = queue->ahead;
    tr_chunk_status status = TR_CHUNK_NONE;
    pthread_mutex_lock(&ahead->lock);
    queue->state = state;
    queue->last_access = ++ahead->clock;
    if (queue->first && queue->first->offset == offset && queue->first->is_done && !queue->first->chunk.bytes.length)
        free_first_slot(queue);
    if (!queue->first) {
        queue->unclaimed_offset = offset + (int64_t)*requested_bytes;
    } else if (queue->first->offset > offset) {
        *requested_bytes = TR_MIN(*requested_bytes, (size_t)(queue->first->offset - offset));
    } else {
        status = queue->first->is_done ? TR_CHUNK_READY : TR_CHUNK_PENDING;
        *chunk = &queue->first->chunk;
    }
    queue->is_owner_waiting = status == TR_CHUNK_PENDING;
    bool has_work = status != TR_CHUNK_PENDING && has_unclaimed_chunk(queue);
    pthread_mutex_unlock(&ahead->lock);
    if (has_work) ahead->source_context->wake_idle_worker(ahead->source_context);
    return status;
}

void tr_chunk_queue_pop(tr_chunk_queue *queue, bool was_correct) {
    pthread_mutex_lock(&queue->ahead->lock);
    free_first_slot(queue);
    queue->net_misses = TR_MAX(queue->net_misses + (was_correct ? -1 : 1), 0);
    pthread_mutex_unlock(&queue->ahead->lock);
}
