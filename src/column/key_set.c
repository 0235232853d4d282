#include "column/key_set.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/lanes.h"
#include "base/memory.h"

/* A key sets the bit that its low bits index. That is exact for integers within a range of this size, which also touch
 * only that part of the bitmap. For text, whose hash is used, it is a Bloom filter with one hash function. */
static constexpr uint64_t BITMAP_BITS = 1 << 24;

static bool is_text(const tr_type *type) { return tr_type_get_layout(type) == TR_LAYOUT_BYTES; }

const int64_t *tr_key_set_encode(tr_arena *arena, const tr_vector *column) {
    if (!is_text(column->type)) return tr_vector_widen_integers(arena, column);
    int64_t *hashes = TR_RAW_ARRAY(arena, int64_t, column->row_count);
    for (size_t row = 0; row < column->row_count; row++) hashes[row] = (int64_t)tr_hash(tr_get_bytes(column, row));
    return hashes;
}

void tr_key_set_add(tr_key_set *set, const tr_vector *column, const int64_t *words) {
    if (!set->bitmap) set->bitmap = tr_alloc(BITMAP_BITS / 8);
    tr_key_set self = *set;
    for (size_t row = 0; row < column->row_count; row++) {
        if (tr_is_null(column, row)) continue;
        const uint64_t bit = (uint64_t)words[row] % BITMAP_BITS;
        self.bitmap[bit / 64] |= UINT64_C(1) << bit % 64;
        self.min = TR_MIN(self.min, words[row]);
        self.max = TR_MAX(self.max, words[row]);
    }
    *set = self;
}

void tr_key_set_free(tr_key_set *set) { free(set->bitmap); }

/* A word outside the range tests the bit of `min`, so that it touches no other page of the bitmap. */
TR_VECTORIZED static void test_words(const tr_key_set *set, const int64_t *words, size_t count,
                                     uint8_t *restrict matches) {
    const uint64_t *bitmap = set->bitmap, min = (uint64_t)set->min, range = (uint64_t)set->max - min;
    for (size_t row = 0; row < count; row++) {
        const uint64_t offset = (uint64_t)words[row] - min, is_in_range = offset <= range;
        const uint64_t bit = (min + (offset & -is_in_range)) % BITMAP_BITS;
        matches[row] &= (uint8_t)(is_in_range & bitmap[bit / 64] >> bit % 64);
    }
}

void tr_key_set_test(const tr_key_set *set, tr_arena *scratch, const tr_vector *column, uint8_t *restrict matches) {
    const size_t count = column->row_count;
    if (set->min > set->max) {
        memset(matches, 0, count);
        return;
    }
    test_words(set, tr_key_set_encode(scratch, column), count, matches);
    const uint8_t *nulls = column->nulls;
    for (size_t row = 0; nulls && row < count; row++) matches[row] &= !nulls[row];
}

bool tr_key_set_may_overlap(const tr_key_set *set, const tr_vector *min, const tr_vector *max) {
    if (set->min > set->max) return false;
    return is_text(min->type) || (tr_get_integer(min, 0) <= set->max && tr_get_integer(max, 0) >= set->min);
}
