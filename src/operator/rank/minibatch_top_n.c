/* Top-N that applies a mini-batch (or else a batch), and then emits the net change of each key. */
#include "operator/prefetch.h"
#include "operator/rank/ranking.h"

static constexpr int KEYS_PER_BATCH = 128;
static constexpr int KEYS_PER_RELEASE = 16 * KEYS_PER_BATCH;
static constexpr size_t PREFETCH_DISTANCE = 3; /* In rankings. */
static constexpr size_t PREFETCHED_ROW_BYTES = 4 * TR_CACHE_LINE_BYTES;

typedef struct {
    tr_ranker ranker;
    /* Since the last flush. */
    tr_arena *arena;
    TR_LIST(tr_key) changed_keys;
    int64_t rows, first_watermark_ms;
} minibatch_top_n;

static tr_status open_minibatch(tr_operator *op, tr_error *err) {
    minibatch_top_n *self = (minibatch_top_n *)op;
    tr_ranker_open_updating(&self->ranker, true);
    self->arena = tr_arena_create();
    return TR_OK;
}

static void close_minibatch(tr_operator *op) { tr_arena_destroy(((minibatch_top_n *)op)->arena); }

/* Whether replacing the row at a rank is emitted as an update. If not, it is a delete and an insert. */
static bool emits_rank_updates(const tr_rank *rank) {
    return rank->spec.function == TR_ROW_NUMBER && (rank->spec.emits_rank || rank->spec.first == rank->spec.last);
}

static tr_status retract_row(tr_rank *rank, const tr_ranking *ranking, const tr_btree_entry *item, tr_error *err) {
    bool is_rank_refilled = emits_rank_updates(rank) && item->tag <= ranking->bag.rows.count;
    tr_change change = is_rank_refilled ? TR_UPDATE_BEFORE : TR_DELETE;
    return tr_collect_ranked(&rank->out, change, tr_btree_entry_get_value(item), item->tag, err);
}

static tr_status retract_moved_rows(tr_ranker *ranker, tr_ranking *ranking, tr_error *err) {
    const tr_rank_spec *spec = &ranker->rank.spec;
    uint32_t unseen = ranking->emitted_count;
    for (tr_rank_iterator at = tr_rank_iterator_begin(ranking); unseen > 0; tr_rank_iterator_next(ranker, &at)) {
        tr_btree_entry *item = at.cursor.entry;
        if (!item->tag) continue;
        unseen--;
        if (spec->emits_rank ? item->tag == at.rank : at.rank >= spec->first && at.rank <= spec->last) continue;
        TR_TRY(retract_row(&ranker->rank, ranking, item, err));
        tr_btree_cursor_mark_dirty(&at.cursor);
        item->tag = 0;
        ranking->emitted_count--;
    }
    return TR_OK;
}

/* All retractions are emitted first, so that no rank ever has two rows and no row has two ranks. */
static tr_status emit_difference(minibatch_top_n *self, tr_ranking *ranking, tr_error *err) {
    tr_rank *rank = &self->ranker.rank;
    int64_t emitted_rank_count = emits_rank_updates(rank) ? ranking->emitted_count + ranking->removed_rows.count : 0;
    for (tr_btree_cursor cursor = tr_btree_seek_first(&ranking->removed_rows); cursor.entry;) {
        TR_TRY(retract_row(rank, ranking, cursor.entry, err));
        tr_btree_remove(self->ranker.rankings, &ranking->removed_rows, &cursor);
    }
    TR_TRY(retract_moved_rows(&self->ranker, ranking, err));
    tr_rank_iterator at = tr_rank_iterator_begin(ranking);
    for (; at.cursor.entry && at.rank <= rank->spec.last; tr_rank_iterator_next(&self->ranker, &at)) {
        tr_btree_entry *item = at.cursor.entry;
        if (item->tag || at.rank < rank->spec.first) continue;
        tr_change change = at.rank - rank->spec.first < emitted_rank_count ? TR_UPDATE_AFTER : TR_INSERT;
        const tr_bytes row = tr_btree_entry_get_value(item);
        tr_prefetch_bytes(row.data, TR_MIN(row.length, PREFETCHED_ROW_BYTES)); /* For the collector's decoding. */
        TR_TRY(tr_collect_ranked(&rank->out, change, row, at.rank, err));
        tr_btree_cursor_mark_dirty(&at.cursor);
        item->tag = at.rank;
        ranking->emitted_count++;
    }
    ranking->changed = false;
    return TR_OK;
}

static tr_status emit_differences(tr_operator *op, tr_error *err) {
    minibatch_top_n *self = (minibatch_top_n *)op;
    for (int first = 0; first < self->changed_keys.count; first += KEYS_PER_BATCH) {
        size_t count = (size_t)TR_MIN(self->changed_keys.count - first, KEYS_PER_BATCH);
        tr_ranking *rankings[KEYS_PER_BATCH];
        tr_map_find_all(self->ranker.rankings, self->changed_keys.items + first, count, TR_UPDATE, (void **)rankings);
        tr_prefetch_rows((void **)rankings, count, 0);
        for (size_t i = 0; i < count; i++) {
            if (i + PREFETCH_DISTANCE < count && rankings[i + PREFETCH_DISTANCE])
                tr_btree_prefetch_sort_keys(&rankings[i + PREFETCH_DISTANCE]->bag.rows);
            if (!rankings[i]) continue; /* It has expired. */
            TR_TRY(emit_difference(self, rankings[i], err));
            if (rankings[i]->bag.rows.count == 0) tr_map_remove(self->ranker.rankings, rankings[i]);
        }
        if ((first + KEYS_PER_BATCH) % KEYS_PER_RELEASE == 0) TR_TRY(tr_collector_release(&self->ranker.rank.out, err));
    }
    memset(&self->changed_keys, 0, sizeof self->changed_keys);
    tr_arena_reset(self->arena);
    self->rows = 0;
    op->wake_at_ms = TR_NEVER;
    return tr_collector_flush(&self->ranker.rank.out, err);
}

static void mark_changed(minibatch_top_n *self, tr_ranking *ranking) {
    tr_operator *op = &self->ranker.rank.op;
    if (self->changed_keys.count == 0) {
        self->first_watermark_ms = op->watermark_ms;
        op->wake_at_ms = tr_saturating_add(tr_get_processing_time_ms(op), op->context->mini_batch_latency_ms);
    }
    ranking->changed = true;
    tr_key key = tr_map_get_key(self->ranker.rankings, ranking);
    key.data = tr_arena_copy(self->arena, key.data, key.length);
    TR_PUSH(self->arena, self->changed_keys, key);
}

static tr_status rank_batch(tr_operator *op, int input, const tr_batch *rows, tr_error *err) {
    minibatch_top_n *self = (minibatch_top_n *)op;
    tr_rank_candidates candidates = tr_ranker_select_candidates_in(&self->ranker, rows, self->ranker.rankings);
    for (size_t i = 0; i < candidates.selection.count; i++) {
        if (i + PREFETCH_DISTANCE < candidates.selection.count)
            tr_btree_prefetch_sort_keys(
                &candidates.rankings[candidates.selection.rows[i + PREFETCH_DISTANCE]]->bag.rows);
        uint32_t row = candidates.selection.rows[i];
        bool changed =
            tr_ranking_apply(&self->ranker, self->ranker.rankings, &candidates, i, tr_batch_get_change(rows, row));
        if (changed && !candidates.rankings[row]->changed) mark_changed(self, candidates.rankings[row]);
    }
    tr_ranker_remove_empty(self->ranker.rankings, &candidates);
    self->rows += (int64_t)rows->row_count;
    return self->rows >= op->context->mini_batch_rows ? emit_differences(op, err) : TR_OK;
}

static tr_status on_clock(tr_operator *op, int64_t now_ms, tr_error *err) { return emit_differences(op, err); }

static tr_status on_watermark(tr_operator *op, tr_error *err) {
    return op->watermark_ms == TR_FINAL_WATERMARK ? emit_differences(op, err) : TR_OK;
}

static int64_t get_output_watermark(tr_operator *op) {
    const minibatch_top_n *self = (const minibatch_top_n *)op;
    return self->changed_keys.count > 0 ? self->first_watermark_ms : op->watermark_ms;
}

const tr_operator_ops tr_minibatch_top_n_ops = {
    sizeof(minibatch_top_n),  .open = open_minibatch,    .start = tr_ranker_start_updating,
    .batch = rank_batch,      .watermark = on_watermark, .get_output_watermark = get_output_watermark,
    .clock = on_clock,        .flush = emit_differences, .finish = emit_differences,
    .close = close_minibatch,
};
