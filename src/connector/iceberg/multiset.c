#include "connector/iceberg/multiset.h"

#include "base/cleanup.h"
#include "base/hash.h"
#include "column/row.h"

static constexpr size_t BATCH_ROWS = 1024;

typedef struct {
    tr_batch rows; /* The input, and then a column of hashes. */
    tr_iceberg_row_consumer *consume;
    void *user;
    tr_selection copies;
    int64_t *ordinals;
    uint8_t *changes;
} expansion;

static tr_status flush_copies(expansion *self, tr_error *err) {
    if (self->copies.count == 0) return TR_OK;
    TR_SCOPED_ARENA(arena);
    tr_batch batch = tr_batch_gather(arena, &self->rows, self->copies);
    tr_vector *ordinals = &batch.columns[batch.column_count - 2];
    *ordinals = (tr_vector){.type = ordinals->type, .row_count = batch.row_count, .values = self->ordinals};
    batch.changes = self->changes;
    self->copies.count = 0;
    return self->consume(self->user, &batch, err);
}

static tr_status change_count(expansion *self, uint32_t row, int64_t before, int64_t after, tr_error *err) {
    for (int64_t ordinal = TR_MIN(before, after) + 1; ordinal <= TR_MAX(before, after); ordinal++) {
        self->ordinals[self->copies.count] = ordinal;
        self->changes[self->copies.count] = after > before ? TR_INSERT : TR_DELETE;
        self->copies.rows[self->copies.count++] = row;
        if (self->copies.count == BATCH_ROWS) TR_TRY(flush_copies(self, err));
    }
    return TR_OK;
}

static tr_vector hash_rows(tr_arena *arena, tr_batch rows) {
    const tr_bytes *encoded = tr_rows_encode(arena, &rows);
    XXH128_canonical_t *digests = TR_RAW_ARRAY(arena, XXH128_canonical_t, rows.row_count);
    tr_vector hashes = tr_vector_make(arena, tr_type_from_kind(TR_VARBINARY), rows.row_count);
    for (size_t row = 0; row < rows.row_count; row++) {
        XXH128_canonicalFromHash(&digests[row], XXH3_128bits(encoded[row].data, encoded[row].length));
        TR_VALUES(&hashes, tr_bytes)[row] = (tr_bytes){(const char *)digests[row].digest, sizeof digests[row].digest};
    }
    return hashes;
}

tr_status tr_iceberg_expand_counts(const tr_batch *counts, tr_iceberg_row_consumer *consume, void *user,
                                   tr_error *err) {
    TR_SCOPED_ARENA(arena);
    int width = counts->column_count;
    expansion self = {tr_batch_make(arena, width + 1, counts->row_count),
                      consume,
                      user,
                      {TR_RAW_ARRAY(arena, uint32_t, BATCH_ROWS), 0},
                      TR_RAW_ARRAY(arena, int64_t, BATCH_ROWS),
                      TR_RAW_ARRAY(arena, uint8_t, BATCH_ROWS)};
    memcpy(self.rows.columns, counts->columns, (size_t)width * sizeof *counts->columns);
    tr_vector hashes = self.rows.columns[width] =
        hash_rows(arena, (tr_batch){counts->row_count, width - 1, counts->columns});
    const int64_t *values = TR_VALUES(&counts->columns[width - 1], int64_t);
    for (uint32_t row = 0; row < counts->row_count; row++) {
        bool retracts = tr_change_is_retraction(tr_batch_get_change(counts, row));
        int64_t before = retracts ? values[row] : 0, after = retracts ? 0 : values[row];
        /* The two halves of an update together change only the copies between their counts. */
        if (retracts && row + 1 < counts->row_count && !tr_change_is_retraction(tr_batch_get_change(counts, row + 1)) &&
            tr_bytes_equal(tr_get_bytes(&hashes, row), tr_get_bytes(&hashes, row + 1)))
            after = values[++row];
        TR_TRY(change_count(&self, row, before, after, err));
    }
    return flush_copies(&self, err);
}
