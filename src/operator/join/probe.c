/* Tests a batch's candidate pairs one vector at a time, so that memory is bounded for any fan-out. */
#include "operator/failed_rows.h"
#include "operator/join/match_memo.h"

static constexpr size_t CANDIDATES_PER_RELEASE = 16384;

typedef struct {
    tr_join *join;
    int side;
    const tr_batch *rows;
    tr_probe *probes;
    bool is_semi_or_anti;      /* Such a join emits no pairs. */
    bool stops_at_first_match; /* The probe side is the filtered side, and no match can be retracted. */
    bool keeps_probe_side, keeps_stored_side;
    size_t next_row; /* The first row with uncollected candidates. */
    size_t finished_rows;
} probe_context;

static void collect_candidates(probe_context *p) {
    tr_collector *candidates = &p->join->candidates;
    tr_btree_entry **items = p->join->candidate_items;
    const bool counts_matches = tr_join_counts_matches(p->join, !p->side);
    size_t count = 0;
    for (; p->next_row < p->rows->row_count; p->next_row++) {
        tr_probe *probe = &p->probes[p->next_row];
        if (p->stops_at_first_match && probe->matches > 0) continue;
        while (probe->count > 0 && count < candidates->capacity) {
            __builtin_prefetch(probe->from.entry);
            candidates->source_indexes[count] = (uint32_t)p->next_row;
            items[count++] = probe->from.entry;
            if (counts_matches) tr_btree_cursor_mark_dirty(&probe->from);
            if (--probe->count > 0) tr_btree_cursor_next(&probe->from);
        }
        if (probe->count > 0) break;
    }
    candidates->count = count;
}

static tr_batch assemble_candidates(probe_context *p) {
    tr_collector *candidates = &p->join->candidates;
    for (size_t i = 0; i < candidates->count; i++) {
        candidates->parts[!p->side][i] = tr_btree_entry_get_value(p->join->candidate_items[i]);
        candidates->changes[i] = (uint8_t)tr_batch_get_change(p->rows, candidates->source_indexes[i]);
    }
    return tr_collector_take(candidates);
}

/* A regular outer join has no updates of its own rows, since the -U or +U might have to be a padded row's. */
static tr_change get_outer_change(const probe_context *p, tr_change change) {
    if (!p->join->emits_padding_eagerly || (change == TR_UPDATE_BEFORE && !p->keeps_probe_side)) return change;
    return tr_change_is_retraction(change) ? TR_DELETE : TR_INSERT;
}

/* Returns whether this is the stored row's first match, or the loss of its last. */
static bool count_match(tr_btree_entry *item, bool retracts) {
    if (!retracts) return item->tag++ == 0;
    return item->tag > 0 && --item->tag == 0;
}

static tr_status filter_stored_row(probe_context *p, tr_change change, tr_btree_entry *item, tr_error *err) {
    tr_join *join = p->join;
    bool retracts = tr_change_is_retraction(change);
    if (!count_match(item, retracts)) return TR_OK;
    if (join->spec->type == TR_ANTI) {
        if (!join->emits_padding_eagerly) return TR_OK;
        change = retracts ? TR_INSERT : TR_DELETE;
    }
    return tr_collect_pair(&join->out, change, TR_NO_ROW, tr_btree_entry_get_value(item), err);
}

static tr_status process_match(probe_context *p, uint32_t row, tr_btree_entry *item, tr_error *err) {
    tr_change change = tr_batch_get_change(p->rows, row);
    p->probes[row].matches++;
    if (p->is_semi_or_anti) return p->side == TR_LEFT_SIDE ? TR_OK : filter_stored_row(p, change, item, err);
    tr_collector *out = &p->join->out;
    bool retracts = tr_change_is_retraction(change);
    if (TR_UNLIKELY(p->keeps_stored_side && item->tag == TR_FIRED_EARLY)) {
        TR_TRY(tr_collect_pair(out, TR_UPDATE_BEFORE, TR_NO_ROW, tr_btree_entry_get_value(item), err));
        item->tag = 0;
        change = TR_UPDATE_AFTER;
    }
    bool padding_changes = p->keeps_stored_side && count_match(item, retracts) && p->join->emits_padding_eagerly;
    if (padding_changes && !retracts)
        TR_TRY(tr_collect_pair(out, TR_DELETE, TR_NO_ROW, tr_btree_entry_get_value(item), err));
    TR_TRY(tr_collect_pair(out, get_outer_change(p, change), row, tr_btree_entry_get_value(item), err));
    if (padding_changes && retracts)
        TR_TRY(tr_collect_pair(out, TR_INSERT, TR_NO_ROW, tr_btree_entry_get_value(item), err));
    return TR_OK;
}

/* Emits the remaining output of the rows before `end`, whose matches are now all known. */
static tr_status finish_rows(probe_context *p, size_t end, tr_error *err) {
    bool semi = p->join->spec->type == TR_SEMI && p->side == TR_LEFT_SIDE;
    for (; p->finished_rows < end; p->finished_rows++) {
        uint32_t row = (uint32_t)p->finished_rows;
        tr_probe *probe = &p->probes[row];
        tr_change change = tr_batch_get_change(p->rows, row);
        bool due =
            probe->matches > 0 ? semi : p->keeps_probe_side && (p->join->emits_padding_eagerly || probe->finalized);
        if (due)
            TR_TRY(tr_collect_pair(&p->join->out, p->is_semi_or_anti ? change : get_outer_change(p, change), row,
                                   TR_PADDING, err));
        /* A retraction must still look for its row, which may have been stored before the match came. */
        if (p->stops_at_first_match && probe->matches > 0 && !tr_change_is_retraction(change)) probe->finalized = true;
    }
    return TR_OK;
}

static tr_status test_candidates(probe_context *p, tr_error *err) {
    tr_join *join = p->join;
    const uint32_t *numbers = join->candidates.source_indexes;
    bool inner = join->spec->type == TR_INNER;
    size_t count = join->candidates.count;
    if (count == 0) return TR_OK;
    tr_batch pairs = inner || join->condition ? assemble_candidates(p) : (tr_batch){0};
    tr_selection passed = {nullptr, count};
    if (join->condition) TR_TRY(tr_filter_or_reject(&join->op, join->condition, &pairs, &passed, err));
    bool all = passed.count == count;
    if (inner) {
        for (size_t i = 0; i < passed.count; i++) p->probes[numbers[all ? i : passed.rows[i]]].matches++;
        if (!all) pairs = tr_batch_gather(join->op.scratch, &pairs, passed);
        return tr_emit(&join->op, &pairs, err);
    }
    for (size_t i = 0; i < passed.count; i++) {
        size_t pair = all ? i : passed.rows[i];
        TR_TRY(finish_rows(p, numbers[pair], err));
        TR_TRY(process_match(p, numbers[pair], join->candidate_items[pair], err));
    }
    return TR_OK;
}

/* Lets the store evict the candidates that have been tested, since one key's rows may be larger than memory. */
static tr_status release_tested_pages(probe_context *p, tr_error *err) {
    TR_TRY(tr_collector_flush(&p->join->out, err));
    tr_arena *scratch = p->join->op.scratch;
    tr_btree_cursor **cursors = TR_RAW_ARRAY(scratch, tr_btree_cursor *, p->rows->row_count);
    size_t count = 0;
    for (size_t row = p->next_row; row < p->rows->row_count; row++)
        if (p->probes[row].count > 0) cursors[count++] = &p->probes[row].from;
    tr_btree_release_cursors(cursors, count, scratch);
    return TR_OK;
}

static tr_status probe_all_rows(probe_context *p, tr_error *err) {
    tr_arena *scratch = p->join->op.scratch;
    tr_arena_mark mark = tr_arena_save(scratch);
    for (size_t tested_count = 0; p->next_row < p->rows->row_count;) {
        if (tested_count >= CANDIDATES_PER_RELEASE) {
            TR_TRY(release_tested_pages(p, err));
            tested_count = 0;
        }
        collect_candidates(p);
        tested_count += p->join->candidates.count;
        TR_TRY(test_candidates(p, err));
        if (p->join->spec->type != TR_INNER) TR_TRY(finish_rows(p, p->next_row, err));
        tr_arena_rewind(scratch, mark);
    }
    return tr_collector_flush(&p->join->out, err);
}

tr_status tr_join_probe(tr_join *join, int side, const tr_batch *rows, tr_probe *probes, tr_error *err) {
    bool filters = !tr_join_outputs_right(join->spec->type);
    probe_context p = {.join = join,
                       .side = side,
                       .rows = rows,
                       .probes = probes,
                       .is_semi_or_anti = filters,
                       .stops_at_first_match =
                           filters && side == TR_LEFT_SIDE &&
                           (join->ended[TR_RIGHT_SIDE] || !tr_is_input_updating(&join->op, TR_RIGHT_SIDE)),
                       .keeps_probe_side = tr_join_keeps_unmatched(join, side),
                       .keeps_stored_side = tr_join_keeps_unmatched(join, !side)};
    if (join->condition) tr_evaluator_set_watermark(join->condition, join->op.watermark_ms);
    join->candidates.source = join->out.source = rows;
    join->candidates.source_part = join->out.source_part = side;
    tr_match_list **memoized = join->spec->memoizes_matches ? tr_match_memo_apply(join, rows, probes) : nullptr;
    tr_status status = probe_all_rows(&p, err);
    if (memoized) tr_match_memo_trim(join, memoized, rows->row_count);
    join->candidates.source = join->out.source = nullptr;
    return status;
}
