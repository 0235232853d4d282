/* MSD radix sort. Each entry caches eight bytes of its key, so that most passes do not read the records. */
#include "operator/sort/radix.h"

#include "base/lanes.h"

static constexpr size_t MAX_INSERTED_ENTRIES = 3;
static constexpr size_t MAX_RANKED_ENTRIES = 48;

typedef struct {
    uint64_t prefix;
    const char *record;
} entry;

/* Entries whose keys agree before `depth`, and whose prefixes start there. */
typedef struct {
    size_t first, count, depth;
} bucket;

typedef struct {
    tr_arena *arena;
    entry *entries, *temporary;
    TR_LIST(bucket) unsorted;
} radix_sorter;

static uint64_t get_prefix(const char *record, size_t depth) {
    return tr_get_sort_key_prefix(tr_unpack_row(record).key, depth);
}

static bool precedes(entry a, entry b) {
    if (a.prefix != b.prefix) return a.prefix < b.prefix;
    return tr_bytes_compare(tr_unpack_row(a.record).key, tr_unpack_row(b.record).key) < 0;
}

static void sort_by_insertion(entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        entry moving = entries[i];
        size_t at = i;
        for (; at > 0 && precedes(moving, entries[at - 1]); at--) entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

TR_INLINE void push_bucket(radix_sorter *s, bucket part) {
    if (part.count <= MAX_INSERTED_ENTRIES) {
        sort_by_insertion(s->entries + part.first, part.count);
    } else {
        TR_PUSH(s->arena, s->unsorted, part);
    }
}

static void split_by_byte(radix_sorter *s, bucket parent, int shift) {
    entry *entries = s->entries + parent.first;
    size_t ends[256] = {0};
    for (size_t i = 0; i < parent.count; i++) ends[(entries[i].prefix >> shift) & 0xFF]++;
    for (size_t byte = 0, start = 0; byte < 256; byte++) {
        size_t count = ends[byte];
        ends[byte] = start;
        start += count;
    }
    for (size_t i = 0; i < parent.count; i++) s->temporary[ends[(entries[i].prefix >> shift) & 0xFF]++] = entries[i];
    memcpy(entries, s->temporary, parent.count * sizeof *entries);
    for (size_t byte = 0, start = 0; byte < 256; start = ends[byte++])
        push_bucket(s, (bucket){parent.first + start, ends[byte] - start, parent.depth});
}

/* Moves each entry to the index that is the number of smaller prefixes. That is quadratic, but it vectorizes and has no
 * branch to mispredict. */
TR_VECTORIZED static void split_by_rank(radix_sorter *s, bucket parent) {
    constexpr size_t STEP = 8;
    static_assert(MAX_RANKED_ENTRIES % STEP == 0);
    entry *entries = s->entries + parent.first;
    const entry *unsorted = memcpy(s->temporary, entries, parent.count * sizeof *entries);
    int64_t prefixes[MAX_RANKED_ENTRIES]; /* Signed, which SIMD instructions compare. */
    const size_t padded_count = (parent.count + STEP - 1) / STEP * STEP;
    for (size_t i = 0; i < STEP; i++) prefixes[padded_count - STEP + i] = INT64_MAX;
    for (size_t i = 0; i < parent.count; i++) prefixes[i] = (int64_t)unsorted[i].prefix ^ INT64_MIN;
    uint8_t tie_counts[MAX_RANKED_ENTRIES] = {};
    for (size_t i = 0; i < parent.count; i++) {
        size_t rank = 0;
        for (size_t other = 0; other < padded_count; other++) rank += prefixes[other] < prefixes[i];
        entries[rank + tie_counts[rank]++] = unsorted[i];
        /* A tie reads the next prefix. */
        __builtin_prefetch(unsorted[i].record + parent.depth);
    }
    for (size_t rank = 0; rank < parent.count; rank++)
        if (tie_counts[rank] > 1) push_bucket(s, (bucket){parent.first + rank, tie_counts[rank], parent.depth});
}

/* The number of leading bits that all prefixes of the bucket share. */
static int count_shared_bits(const radix_sorter *s, bucket part) {
    const entry *entries = s->entries + part.first;
    uint64_t differing = 0;
    for (size_t i = 1; i < part.count; i++) differing |= entries[i].prefix ^ entries[0].prefix;
    return __builtin_clzg(differing, 64);
}

static void load_prefixes(radix_sorter *s, bucket part) {
    entry *entries = s->entries + part.first;
    for (size_t i = 0; i < part.count; i++) entries[i].prefix = get_prefix(entries[i].record, part.depth);
}

static void sort_bucket(radix_sorter *s, bucket parent) {
    int shared_bits;
    while ((shared_bits = count_shared_bits(s, parent)) == 64) {
        parent.depth += TR_PREFIX_BYTES;
        if (tr_unpack_row(s->entries[parent.first].record).key.length <= parent.depth) return;
        load_prefixes(s, parent);
    }
    if (parent.count <= MAX_RANKED_ENTRIES)
        split_by_rank(s, parent);
    else
        split_by_byte(s, parent, TR_MAX(56 - shared_bits, 0));
}

const char **tr_sort_packed_rows(tr_arena *arena, tr_bytes records, size_t count) {
    radix_sorter s = {arena, TR_RAW_ARRAY(arena, entry, count), TR_RAW_ARRAY(arena, entry, count)};
    const char *record = records.data;
    for (size_t i = 0; i < count; i++, record += tr_packed_row_get_size(tr_unpack_row(record)))
        s.entries[i] = (entry){get_prefix(record, 0), record};
    bucket all = {.count = count};
    /* The records are still in memory order, so it is cheap to replace a shared start with bytes that differ. */
    const size_t shared_bytes = (size_t)count_shared_bits(&s, all) / 8;
    if (count > MAX_RANKED_ENTRIES && shared_bytes >= 2) {
        all.depth = shared_bytes;
        load_prefixes(&s, all);
    }
    push_bucket(&s, all);
    while (s.unsorted.count > 0) sort_bucket(&s, s.unsorted.items[--s.unsorted.count]);
    const char **sorted = (const char **)s.temporary;
    for (size_t i = 0; i < count; i++) sorted[i] = s.entries[i].record;
    return sorted;
}
