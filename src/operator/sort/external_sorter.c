#include "operator/sort/external_sorter.h"

#include "base/cleanup.h"
#include "operator/sort/radix.h"
#include "plan/stored_names.h"

/* The first runs are small, so that they are sorted in the CPU's cache; later ones are larger, so that there are fewer
 * to merge. A run is cut earlier if the memory budget requires that. */
static constexpr size_t FIRST_RUN_BYTES = 4 << 20;
static constexpr int64_t FIRST_RUN_COUNT = 24;
static constexpr size_t MAX_RUN_BYTES = 16 << 20;
static constexpr size_t MIN_RUN_BYTES = 256 << 10;
static constexpr size_t RADIX_SORT_BYTES_PER_ROW = 32;
static constexpr uint32_t MIN_MERGED_RUNS = 8;
static constexpr size_t PREFETCH_AHEAD = 16;
static constexpr size_t CACHE_LINE_BYTES = 64;

typedef struct {
    uint32_t run, block;
} block_key;

typedef struct {
    block_key next_block;
    tr_buffer block; /* A copy, since the store's block may move. */
    size_t offset;
    tr_packed_row record;
    tr_uint128 prefixes[2]; /* Of the record's key; they decide most comparisons. */
    bool is_exhausted;
} run_reader;

tr_external_sorter tr_external_sorter_open(tr_operator *op) {
    tr_state_descriptor descriptor = {
        .name = TR_STATE_SORT_BLOCKS, .value_bytes = sizeof(tr_buffer), .buffer_count = 1};
    tr_map *blocks = tr_store_declare_map(op->store, &descriptor);
    return (tr_external_sorter){op, blocks, tr_store_declare_scalar(op->store, TR_SCALAR_SORT_RUN_COUNT, 0)};
}

void tr_external_sorter_close(tr_external_sorter *sorter) {
    tr_buffer_free(&sorter->unsorted);
    tr_buffer_free(&sorter->cutoff_key);
}

static tr_buffer *find_block(tr_external_sorter *sorter, block_key name, tr_access access) {
    return tr_map_find(sorter->blocks, tr_key_make_in_group((tr_bytes){(const char *)&name, sizeof name}, 0), access);
}

static void append_record(tr_buffer *block, const char *record) {
    tr_buffer_add(block, (tr_bytes){record, tr_packed_row_get_size(tr_unpack_row(record))});
}

static void store_run(tr_external_sorter *sorter, const char **sorted, size_t count) {
    block_key name = {(uint32_t)(*sorter->run_count)++};
    for (size_t i = 0; i < count; name.block++) {
        tr_buffer *block = find_block(sorter, name, TR_CREATE);
        tr_buffer_reserve(block, TR_MIN(sorter->unsorted.length, TR_PACKED_BLOCK_BYTES - 1));
        do {
            const char *upcoming = sorted[TR_MIN(i + PREFETCH_AHEAD, count - 1)];
            __builtin_prefetch(upcoming);
            __builtin_prefetch(upcoming + CACHE_LINE_BYTES);
            append_record(block, sorted[i++]);
        } while (i < count && block->length + tr_packed_row_get_size(tr_unpack_row(sorted[i])) < TR_PACKED_BLOCK_BYTES);
    }
    tr_store_release_pointers(sorter->op->store);
}

static void keep_unsorted(tr_external_sorter *sorter, const char **sorted, size_t count) {
    tr_buffer kept = {0};
    TR_ON_UNWIND(tr_buffer_free, &kept);
    for (size_t i = 0; i < count; i++) append_record(&kept, sorted[i]);
    tr_buffer_free(&sorter->unsorted);
    sorter->unsorted = kept;
    sorter->unsorted_count = count;
}

/* If the limit discards most records, the rest stay in memory for the next sort, unless `must_be_stored` is set. */
static void sort_unsorted(tr_external_sorter *sorter, bool must_be_stored) {
    tr_arena_mark mark = tr_arena_save(sorter->op->scratch);
    size_t count = sorter->unsorted_count, row_limit = (size_t)tr_sort_get_end_index(&sorter->op->node->sort);
    const char **sorted = tr_sort_packed_rows(sorter->op->scratch, tr_buffer_get_bytes(&sorter->unsorted), count);
    if (count >= row_limit) {
        sorter->cutoff_key.length = 0;
        tr_buffer_add(&sorter->cutoff_key, tr_unpack_row(sorted[row_limit - 1]).key);
    }
    if (!must_be_stored && row_limit <= count / 2) {
        keep_unsorted(sorter, sorted, row_limit);
    } else {
        store_run(sorter, sorted, TR_MIN(count, row_limit));
        sorter->unsorted.length = sorter->unsorted_count = 0;
    }
    tr_arena_rewind(sorter->op->scratch, mark);
}

void tr_external_sorter_add(tr_external_sorter *sorter, const tr_batch *rows) {
    tr_operator *op = sorter->op;
    size_t row_limit = (size_t)tr_sort_get_end_index(&op->node->sort);
    if (row_limit == 0) return;
    tr_bytes *keys = tr_sort_keys_encode(op->scratch, rows, op->node->sort.order);
    tr_selection kept = {TR_RAW_ARRAY(op->scratch, uint32_t, rows->row_count), 0};
    for (uint32_t row = 0; row < rows->row_count; row++) {
        kept.rows[kept.count] = row;
        kept.count +=
            sorter->cutoff_key.length == 0 || tr_bytes_compare(keys[row], tr_buffer_get_bytes(&sorter->cutoff_key)) < 0;
    }
    tr_bytes *encoded = tr_encode_selected(op->scratch, rows, kept);
    for (size_t i = 0; i < kept.count; i++)
        tr_pack_row(&sorter->unsorted, (tr_packed_row){keys[kept.rows[i]], encoded[i]});
    sorter->unsorted_count += kept.count;
    const size_t run_bytes = sorter->unsorted.length;
    const bool is_full =
        run_bytes >= (*sorter->run_count < FIRST_RUN_COUNT ? FIRST_RUN_BYTES : MAX_RUN_BYTES) ||
        (run_bytes >= MIN_RUN_BYTES &&
         !tr_store_reserve_memory(op->store, 2 * run_bytes + sorter->unsorted_count * RADIX_SORT_BYTES_PER_ROW));
    if (is_full || sorter->unsorted_count / 4 >= row_limit) sort_unsorted(sorter, false);
}

void tr_external_sorter_flush(tr_external_sorter *sorter) {
    if (sorter->unsorted_count > 0) sort_unsorted(sorter, true);
}

static void read_record(tr_external_sorter *sorter, run_reader *reader) {
    if (reader->offset == reader->block.length) {
        tr_buffer *stored = find_block(sorter, reader->next_block, TR_UPDATE);
        if (!stored) {
            reader->is_exhausted = true;
            memset(reader->prefixes, 0xFF, sizeof reader->prefixes);
            return;
        }
        reader->next_block.block++;
        reader->block.length = reader->offset = 0;
        tr_buffer_add(&reader->block, tr_buffer_get_bytes(stored));
        tr_map_remove(sorter->blocks, stored);
        tr_store_release_pointers(sorter->op->store);
    }
    reader->record = tr_unpack_row(reader->block.data + reader->offset);
    reader->offset += tr_packed_row_get_size(reader->record);
    const tr_bytes key = reader->record.key;
    for (size_t i = 0; i < TR_COUNT(reader->prefixes); i++)
        reader->prefixes[i] = (tr_uint128)tr_get_sort_key_prefix(key, 2 * i * TR_PREFIX_BYTES) << 64 |
                              tr_get_sort_key_prefix(key, (2 * i + 1) * TR_PREFIX_BYTES);
}

/* For readers with equal prefixes. An exhausted reader is last. */
static bool wins_tie(const run_reader *a, const run_reader *b) {
    if (a->is_exhausted || b->is_exhausted) return !a->is_exhausted;
    int order = tr_bytes_compare(a->record.key, b->record.key);
    return order ? order < 0 : a->next_block.run < b->next_block.run;
}

/* Which prefix decides is unpredictable, so both are compared without a branch. */
TR_INLINE bool precedes(const run_reader *a, const run_reader *b) {
    const tr_uint128 *x = a->prefixes, *y = b->prefixes;
    if (TR_UNLIKELY(!((x[0] ^ y[0]) | (x[1] ^ y[1])))) return wins_tie(a, b);
    return (x[0] < y[0]) | ((x[0] == y[0]) & (x[1] < y[1]));
}

/* A merge of consecutive runs in a tree of losers. Node n has the children 2n and 2n + 1, and reader i is the leaf
 * `run_count` + i. */
typedef struct {
    run_reader *readers, **losers;
    run_reader *winner; /* Has the next record. nullptr after the last. */
    uint32_t run_count;
} merger;

static void close_merger(merger *self) {
    for (uint32_t i = 0; i < self->run_count; i++) tr_buffer_free(&self->readers[i].block);
}

/* Returns the winner of the subtree. */
static run_reader *build_subtree(merger *self, size_t node) {
    if (node >= self->run_count) return &self->readers[node - self->run_count];
    run_reader *left = build_subtree(self, 2 * node), *right = build_subtree(self, 2 * node + 1);
    const bool left_wins = precedes(left, right);
    self->losers[node] = left_wins ? right : left;
    return left_wins ? left : right;
}

static void set_winner(merger *self, run_reader *reader) { self->winner = reader->is_exhausted ? nullptr : reader; }

static void open_merger(merger *self, tr_external_sorter *sorter, uint32_t first_run, uint32_t run_count) {
    *self = (merger){TR_NEW_ARRAY(sorter->op->scratch, run_reader, run_count),
                     TR_RAW_ARRAY(sorter->op->scratch, run_reader *, run_count), .run_count = run_count};
    for (uint32_t i = 0; i < run_count; i++) {
        self->readers[i].next_block.run = first_run + i;
        read_record(sorter, &self->readers[i]);
    }
    if (run_count) set_winner(self, build_subtree(self, 1));
}

static void advance_merger(merger *self, tr_external_sorter *sorter) {
    run_reader *winner = self->winner;
    read_record(sorter, winner);
    for (size_t node = (self->run_count + (size_t)(winner - self->readers)) / 2; node > 0; node /= 2) {
        /* Swaps by an offset, since a branch would be unpredictable. */
        run_reader *other = self->losers[node];
        const ptrdiff_t swap_bytes = ((char *)other - (char *)winner) & -(ptrdiff_t)precedes(other, winner);
        self->losers[node] = (run_reader *)((char *)other - swap_bytes);
        winner = (run_reader *)((char *)winner + swap_bytes);
    }
    set_winner(self, winner);
}

static void merge_into_new_run(tr_external_sorter *sorter, uint32_t first_run, uint32_t run_count) {
    merger runs = {};
    TR_DEFER(close_merger, &runs);
    open_merger(&runs, sorter, first_run, run_count);
    TR_SCOPED_BUFFER(block);
    for (block_key name = {(uint32_t)(*sorter->run_count)++}; runs.winner; name.block++) {
        block.length = 0;
        do {
            tr_pack_row(&block, runs.winner->record);
            advance_merger(&runs, sorter);
        } while (runs.winner && block.length + tr_packed_row_get_size(runs.winner->record) < TR_PACKED_BLOCK_BYTES);
        tr_buffer_add(find_block(sorter, name, TR_CREATE), tr_buffer_get_bytes(&block));
        tr_store_release_pointers(sorter->op->store);
    }
}

/* Each reader holds a block. While the budget has too few of those, a pass merges all runs into fewer, in order, so
 * that ties stay in arrival order. Returns the first remaining run. */
static uint32_t reduce_run_count(tr_external_sorter *sorter) {
    uint32_t fan_in = (uint32_t)*sorter->run_count, first_run = 0;
    while (!tr_store_reserve_memory(sorter->op->store, (size_t)fan_in * TR_PACKED_BLOCK_BYTES) &&
           fan_in > MIN_MERGED_RUNS)
        fan_in = TR_MAX(fan_in / 2, MIN_MERGED_RUNS);
    for (uint32_t end; (end = (uint32_t)*sorter->run_count) - first_run > fan_in; first_run = end)
        for (uint32_t run = first_run; run < end; run += fan_in)
            merge_into_new_run(sorter, run, TR_MIN(fan_in, end - run));
    return first_run;
}

tr_status tr_external_sorter_merge(tr_external_sorter *sorter, tr_collector *out, tr_error *err) {
    tr_external_sorter_flush(sorter);
    tr_buffer_free(&sorter->unsorted);
    const uint32_t first_run = reduce_run_count(sorter);
    merger runs = {};
    TR_DEFER(close_merger, &runs);
    open_merger(&runs, sorter, first_run, (uint32_t)*sorter->run_count - first_run);
    for (int64_t seen = 0; runs.winner && seen < tr_sort_get_end_index(&sorter->op->node->sort);) {
        const run_reader *first = runs.winner;
        TR_TRY(tr_sort_collect(out, &seen, first->record.row, err));
        if (first->offset == first->block.length) TR_TRY(tr_collector_flush(out, err));
        advance_merger(&runs, sorter);
    }
    TR_TRY(tr_collector_flush(out, err));
    tr_map_clear(sorter->blocks);
    tr_store_reserve_memory(sorter->op->store, 0);
    return TR_OK;
}
