/* A scan divides its file into ranges of whole row groups, and has a ring of range readers for the first of them. Any
 * thread may continue any range for one run of batches. So memory is bounded by the number of runs, however large a row
 * group is. */
#include "format/parquet/scan.h"

#include <stdlib.h>

#include "base/cleanup.h"

static constexpr int MAX_RANGE_READERS = 16;
static constexpr int RUNS_PER_WORKER = 8;
static constexpr int MAX_RUNS = 128;
static constexpr size_t RUN_BYTES = 1 << 20;
static constexpr int64_t MIN_RANGE_ROWS = 32 << 10;

typedef struct run {
    struct run *next; /* In its queue, or in the free list. */
    tr_parquet_batch_memory memory;
    TR_LIST(tr_parquet_rows) batches;
    int next_batch;
} run;

/* The lock protects `is_busy` and the queue. The thread that has set `is_busy` owns the rest. */
typedef struct {
    tr_parquet_scan *scan;
    bool is_busy;
    run *first_run, *last_run;
    int64_t first_row, end_row;
    tr_parquet_reader *reader; /* Opened on first use. */
    tr_status status;          /* After the queued runs: TR_OK, TR_CLOSED, or that of `error`. */
    tr_error error;
} range_reader;

struct tr_parquet_scan {
    tr_parquet_scan_pool *pool;
    const tr_parquet_file *file;
    tr_parquet_read_options options;
    size_t run_rows;
    int next_row_group;
    int64_t unassigned_row, end_row;
    run *current_run; /* It has left its queue. */
    /* Under the lock. */
    tr_parquet_scan *next;
    uint64_t last_access;
    int64_t read_count;
    int helper_count, head, range_count;
    range_reader ranges[];
};

struct tr_parquet_scan_pool {
    tr_source_context *source_context;
    int workers;
    pthread_mutex_t lock;
    pthread_cond_t run_done;
    tr_parquet_scan *scans;
    uint64_t clock;
    run *free_runs;
    run runs[MAX_RUNS];
};

static void free_run(tr_parquet_scan_pool *pool, run *freed) {
    freed->next = pool->free_runs;
    pool->free_runs = freed;
}

tr_parquet_scan_pool *tr_parquet_scan_pool_create(int workers, tr_source_context *source_context) {
    tr_parquet_scan_pool *pool = tr_alloc(sizeof *pool);
    pool->source_context = source_context;
    pool->workers = workers;
    pthread_mutex_init(&pool->lock, nullptr);
    pthread_cond_init(&pool->run_done, nullptr);
    for (int i = 0; workers > 1 && i < TR_MIN(workers * RUNS_PER_WORKER, MAX_RUNS); i++) free_run(pool, &pool->runs[i]);
    return pool;
}

void tr_parquet_scan_pool_destroy(tr_parquet_scan_pool *pool) {
    if (!pool) return;
    for (int i = 0; i < MAX_RUNS; i++) tr_parquet_batch_memory_free(&pool->runs[i].memory);
    pthread_mutex_destroy(&pool->lock);
    pthread_cond_destroy(&pool->run_done);
    free(pool);
}

static tr_status open_reader(range_reader *range, tr_error *err) {
    if (range->reader) return TR_OK;
    return tr_parquet_reader_open(range->scan->file, &range->scan->options, range->first_row, range->end_row,
                                  &range->reader, err);
}

/* ---- Idle workers ---- */

/* The owner decodes the first range itself whenever nothing is queued, so that range comes last. A scan that has been
 * read only once may have been opened just for its first timestamp. */
static range_reader *find_idle_range(tr_parquet_scan *scan) {
    for (int i = 1; scan->pool->free_runs && scan->run_rows && scan->read_count > 1 && i <= scan->range_count; i++) {
        range_reader *range = &scan->ranges[(scan->head + i) % scan->range_count];
        if (!range->is_busy && range->status == TR_OK) return range;
    }
    return nullptr;
}

typedef struct {
    range_reader *range;
    run *output;
} claim;

/* The scan that was read last is the likeliest to be read next. */
static claim claim_run(tr_parquet_scan_pool *pool) {
    TR_SCOPED_LOCK(&pool->lock);
    claim best = {.output = pool->free_runs};
    for (tr_parquet_scan *scan = pool->scans; scan; scan = scan->next) {
        range_reader *range = find_idle_range(scan);
        if (range && (!best.range || scan->last_access > best.range->scan->last_access)) best.range = range;
    }
    if (!best.range) return best;
    pool->free_runs = best.output->next;
    *best.output = (run){.memory = best.output->memory};
    best.range->is_busy = true;
    best.range->scan->helper_count++;
    return best;
}

static tr_status decode_run(void *argument, tr_error *err) {
    range_reader *range = ((claim *)argument)->range;
    run *output = ((claim *)argument)->output;
    tr_parquet_batch_memory_reset(&output->memory);
    TR_TRY(open_reader(range, err));
    for (size_t row_count = 0; row_count < range->scan->run_rows; row_count += range->scan->options.batch_rows) {
        tr_parquet_rows rows;
        TR_TRY(tr_parquet_reader_read_into(range->reader, &output->memory, &rows, err));
        TR_PUSH(output->memory.arena, output->batches, rows);
    }
    return TR_OK;
}

bool tr_parquet_scan_pool_decode_ahead(tr_parquet_scan_pool *pool) {
    claim work = claim_run(pool);
    range_reader *range = work.range;
    if (!range) return false;
    range->status = tr_catch_errors(decode_run, &work, &range->error);
    pthread_mutex_lock(&pool->lock);
    if (work.output->batches.count) {
        *(range->first_run ? &range->last_run->next : &range->first_run) = work.output;
        range->last_run = work.output;
    } else {
        free_run(pool, work.output);
    }
    range->is_busy = false;
    range->scan->helper_count--;
    const bool is_awaited = range == &range->scan->ranges[range->scan->head];
    pthread_cond_broadcast(&pool->run_done);
    pthread_mutex_unlock(&pool->lock);
    if (is_awaited) pool->source_context->wake_readers(pool->source_context);
    return true;
}

/* ---- Owners ---- */

/* Past the end of the scan, the range is empty. */
static void assign_next_range(tr_parquet_scan *scan, range_reader *range) {
    int group_count = tr_parquet_file_get_row_group_count(scan->file);
    range->first_row = scan->unassigned_row;
    while (scan->next_row_group < group_count && scan->unassigned_row < scan->end_row &&
           scan->unassigned_row - range->first_row < MIN_RANGE_ROWS) {
        tr_parquet_row_group_info group = tr_parquet_file_get_row_group(scan->file, scan->next_row_group++);
        scan->unassigned_row = TR_MAX(scan->unassigned_row, group.first_row + group.row_count);
    }
    range->end_row = TR_MIN(scan->unassigned_row, scan->end_row);
    range->status = range->first_row < range->end_row ? TR_OK : TR_CLOSED;
    if (range->reader) tr_parquet_reader_set_range(range->reader, range->first_row, range->end_row);
}

tr_status tr_parquet_scan_open(tr_parquet_scan_pool *pool, const tr_parquet_file *file,
                               const tr_parquet_read_options *options, int64_t first_row, int64_t end_row,
                               tr_parquet_scan **out, tr_error *err) {
    int range_count = TR_MIN(pool->workers, TR_MIN(tr_parquet_file_get_row_group_count(file), MAX_RANGE_READERS));
    range_count = TR_MAX(range_count, 1);
    tr_parquet_scan *scan = tr_alloc(sizeof *scan + (size_t)range_count * sizeof(range_reader));
    *scan = (tr_parquet_scan){
        pool, file, *options, .unassigned_row = first_row, .end_row = end_row, .range_count = range_count};
    for (int i = 0; i < range_count; i++) {
        scan->ranges[i].scan = scan;
        assign_next_range(scan, &scan->ranges[i]);
    }
    pthread_mutex_lock(&pool->lock);
    scan->next = pool->scans;
    pool->scans = scan;
    pthread_mutex_unlock(&pool->lock);
    TR_ON_UNWIND(tr_parquet_scan_close, scan);
    tr_status status = open_reader(&scan->ranges[0], err);
    if (status != TR_OK) tr_parquet_scan_close(scan);
    *out = status == TR_OK ? scan : nullptr;
    return status;
}

void tr_parquet_scan_close(tr_parquet_scan *scan) {
    if (!scan) return;
    tr_parquet_scan_pool *pool = scan->pool;
    pthread_mutex_lock(&pool->lock);
    tr_parquet_scan **link = &pool->scans;
    while (*link != scan) link = &(*link)->next;
    *link = scan->next;
    while (scan->helper_count) pthread_cond_wait(&pool->run_done, &pool->lock);
    if (scan->current_run) free_run(pool, scan->current_run);
    for (int i = 0; i < scan->range_count; i++)
        for (run *queued = scan->ranges[i].first_run, *next; queued; queued = next) {
            next = queued->next;
            free_run(pool, queued);
        }
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < scan->range_count; i++) tr_parquet_reader_close(scan->ranges[i].reader);
    free(scan);
}

typedef enum { TAKE_RUN, DECODE_DIRECTLY, WAIT_FOR_HELPER, REPORT_STATUS } owner_action;

/* Moves on to the range that has the next rows. */
static owner_action choose_action(tr_parquet_scan *scan, bool *has_idle_range) {
    TR_SCOPED_LOCK(&scan->pool->lock);
    if (scan->current_run) free_run(scan->pool, scan->current_run);
    scan->last_access = ++scan->pool->clock;
    /* Ranges are in the order of the file, so only the last ones can be empty. */
    range_reader *range = &scan->ranges[scan->head];
    while (!range->first_run && !range->is_busy && range->status == TR_CLOSED && range->first_row < range->end_row) {
        assign_next_range(scan, range);
        scan->head = (scan->head + 1) % scan->range_count;
        range = &scan->ranges[scan->head];
    }
    if (!scan->read_count++ && range->reader) {
        size_t row_bytes = tr_parquet_reader_estimate_row_bytes(range->reader);
        scan->run_rows = row_bytes ? RUN_BYTES / row_bytes + 1 : 0;
    }
    scan->current_run = range->first_run;
    owner_action action = range->first_run         ? TAKE_RUN
                          : range->is_busy         ? WAIT_FOR_HELPER
                          : range->status == TR_OK ? DECODE_DIRECTLY
                                                   : REPORT_STATUS;
    if (action == TAKE_RUN) range->first_run = range->first_run->next;
    if (action == DECODE_DIRECTLY) range->is_busy = true;
    *has_idle_range = action != WAIT_FOR_HELPER && find_idle_range(scan);
    return action;
}

static tr_status decode_directly(range_reader *range, tr_parquet_rows *rows) {
    tr_status status = open_reader(range, &range->error);
    if (status == TR_OK) status = tr_parquet_reader_read(range->reader, rows, &range->error);
    TR_SCOPED_LOCK(&range->scan->pool->lock);
    range->status = status;
    range->is_busy = false;
    return status;
}

tr_status tr_parquet_scan_read(tr_parquet_scan *scan, tr_parquet_rows *rows, tr_read_outcome *outcome, tr_error *err) {
    *outcome = TR_READ_ROWS;
    while (!scan->current_run || scan->current_run->next_batch == scan->current_run->batches.count) {
        bool has_idle_range;
        owner_action action = choose_action(scan, &has_idle_range);
        range_reader *range = &scan->ranges[scan->head];
        if (has_idle_range) scan->pool->source_context->wake_idle_worker(scan->pool->source_context);
        if (action == DECODE_DIRECTLY && decode_directly(range, rows) == TR_OK) return TR_OK;
        if (action == TAKE_RUN || action == DECODE_DIRECTLY) continue;
        *outcome = action == WAIT_FOR_HELPER ? TR_READ_BUSY : TR_READ_END;
        if (action == WAIT_FOR_HELPER || range->status == TR_CLOSED) return TR_OK;
        *err = range->error;
        return range->status;
    }
    *rows = scan->current_run->batches.items[scan->current_run->next_batch++];
    return TR_OK;
}
