#include "expr/aggregate/distinct.h"

#include "expr/aggregate/paged_counts.h"
#include "expr/aggregate/values.h"

static constexpr int PREFETCH_ROWS = 24;
static constexpr size_t PREFETCHED_SLOTS = 4;
static constexpr size_t LOOKUPS_PER_RELEASE = 1024;

/* With a constant counter count, so that the slot size is one too. */
TR_INLINE tr_count_table get_flag_table(const tr_distinct_set *set, void *group) {
    tr_count_table table = tr_distinct_get_table(set, group);
    table.counter_count = 0;
    return table;
}

static bool uses_raw_encoding(const tr_distinct_set *set) {
    return tr_values_are_raw(set->types[0], set->args.count, set->keeps_nulls);
}

/* For each row, the bit set of the FILTER clauses that it passes. */
static uint32_t *get_passed_filters(const tr_distinct_set *set, const tr_accumulator_input *input) {
    const size_t rows = input->rows;
    uint32_t *restrict filter_masks = TR_RAW_ARRAY(input->scratch, uint32_t, rows);
    const uint32_t all = UINT32_MAX >> (TR_MAX_DISTINCT_FILTERS - set->filters.count);
    const int8_t *weights = input->weights;
    for (size_t row = 0; row < rows; row++) filter_masks[row] = weights[row] ? all : 0;
    for (int filter_index = 0; filter_index < set->filters.count; filter_index++) {
        if (set->filters.items[filter_index] < 0) continue;
        const tr_vector *filter = &input->args[set->filters.items[filter_index]];
        const uint8_t *values = filter->values, *nulls = filter->nulls;
        for (size_t row = 0; row < rows; row++) filter_masks[row] &= ~((uint32_t)!values[row] << filter_index);
        for (size_t row = 0; nulls && row < rows; row++) filter_masks[row] &= ~((uint32_t)nulls[row] << filter_index);
    }
    for (int i = 0; i < set->args.count && !set->keeps_nulls; i++) {
        const uint8_t *nulls = input->args[set->args.items[i]].nulls;
        for (size_t row = 0; nulls && row < rows; row++) filter_masks[row] = nulls[row] ? 0 : filter_masks[row];
    }
    return filter_masks;
}

TR_INLINE void update_filter_count(int64_t *counts, int filter_index, int64_t weight, uint32_t *added,
                                   uint32_t *removed) {
    bool was_in = counts[filter_index] > 0;
    counts[filter_index] += weight;
    bool is_in = counts[filter_index] > 0;
    *added |= (uint32_t)(is_in && !was_in) << filter_index;
    *removed |= (uint32_t)(was_in && !is_in) << filter_index;
}

/* ---- Paged sets ---- */

/* A change to one value: from a row, `weight` for each clause of `filter_mask`; from a merge, `counts` if the set is
 * counted, and otherwise `filter_mask`. */
typedef struct {
    size_t row; /* In the changes. */
    uint32_t filter_mask;
    int8_t weight;
    const int64_t *counts;
} paged_update;

typedef struct {
    tr_paged_lookup *lookups;
    paged_update *updates;
    size_t count;
} paged_updates;

static paged_updates allocate_updates(tr_arena *scratch, size_t capacity) {
    return (paged_updates){TR_RAW_ARRAY(scratch, tr_paged_lookup, capacity),
                           TR_RAW_ARRAY(scratch, paged_update, capacity)};
}

static tr_paged_table *get_pages(const tr_distinct_set *set, void *group, tr_map *map, tr_arena *scratch) {
    const tr_count_table table = tr_distinct_get_table(set, group);
    if (!tr_count_table_is_paged(table)) tr_count_table_page_by_hash(map, group, table, scratch);
    return tr_count_table_get_pages(table);
}

static uint32_t update_paged_flags(const tr_paged_lookup *lookup, uint32_t filter_mask) {
    const char *found = tr_paged_table_find(lookup);
    uint32_t flags = 0;
    if (found) memcpy(&flags, found, sizeof flags);
    if (filter_mask & ~flags) tr_paged_table_put(lookup, found, &(uint32_t){flags | filter_mask});
    return filter_mask & ~flags;
}

static void update_paged_counts(const tr_paged_lookup *lookup, const paged_update *update, int counter_count,
                                uint32_t *added, uint32_t *removed) {
    const char *found = tr_paged_table_find(lookup);
    int64_t counts[TR_MAX_DISTINCT_FILTERS];
    bool is_live = false;
    *added = *removed = 0;
    for (int i = 0; i < counter_count; i++) {
        counts[i] = 0;
        if (found) memcpy(&counts[i], found + i * sizeof *counts, sizeof *counts);
        const int64_t weight = update->counts ? update->counts[i] : update->filter_mask >> i & 1 ? update->weight : 0;
        update_filter_count(counts, i, weight, added, removed);
        is_live |= counts[i] != 0;
    }
    tr_paged_table_put(lookup, found, is_live ? counts : nullptr);
}

static void apply_paged_updates(const tr_distinct_set *set, paged_updates paged, tr_distinct_changes *changes,
                                tr_arena *scratch) {
    for (size_t first = 0; first < paged.count; first += LOOKUPS_PER_RELEASE) {
        const size_t end = TR_MIN(first + LOOKUPS_PER_RELEASE, paged.count);
        tr_paged_table_find_buckets(paged.lookups + first, end - first, scratch);
        for (size_t i = first; i < end; i++) {
            const paged_update *update = &paged.updates[i];
            if (set->counted) {
                update_paged_counts(&paged.lookups[i], update, set->filters.count, &changes->added[update->row],
                                    &changes->removed[update->row]);
            } else {
                changes->added[update->row] = update_paged_flags(&paged.lookups[i], update->filter_mask);
            }
        }
        for (size_t i = first; i < end; i++) tr_paged_table_grow(paged.lookups[i].map, paged.lookups[i].table);
        for (size_t i = first; i < end && end < paged.count; i++) tr_overflow_release_pages(paged.lookups[i].map);
    }
}

static void accumulate_paged_rows(const tr_distinct_set *set, const tr_accumulator_input *input,
                                  const tr_count_key *keys, tr_selection rows, tr_distinct_changes *changes) {
    paged_updates paged = allocate_updates(input->scratch, rows.count);
    for (; paged.count < rows.count; paged.count++) {
        const uint32_t row = rows.rows[paged.count];
        const tr_count_key *key = &keys[row];
        const tr_bytes value = {key->length > sizeof key->word ? key->data : (const char *)&key->word, key->length};
        tr_map *map = input->maps[row];
        paged.lookups[paged.count] =
            (tr_paged_lookup){map, get_pages(set, input->groups[row], map, input->scratch), value};
        paged.updates[paged.count] = (paged_update){row, changes->added[row], input->weights[row]};
    }
    apply_paged_updates(set, paged, changes, input->scratch);
}

/* ---- Accumulation ---- */

/* If this holds for a row, it holds for all later rows of the group, so deferring them keeps their order. */
TR_INLINE bool needs_pages(tr_count_table table, size_t limit_bytes) {
    return TR_UNLIKELY(table.buffer->length > (table.size->slots ? limit_bytes : 0));
}

/* A probe often continues in the next cache line. */
TR_INLINE void prefetch_probe(tr_count_table table, tr_count_key key) {
    if (!table.size->slots) return;
    const size_t index = tr_count_table_get_bucket(table, key.tag);
    __builtin_prefetch(tr_count_table_get_slot(table, index));
    __builtin_prefetch(tr_count_table_get_slot(table, (index + PREFETCHED_SLOTS) & (table.size->slots - 1)));
}

/* Reduces each row's bit set to the FILTER clauses for which its value is new, or adds the row to `paged_rows`. */
static void mark_rows(const tr_distinct_set *shared, void *const *groups, const tr_count_key *keys, size_t rows,
                      uint32_t *filter_masks, size_t limit_bytes, tr_selection *paged_rows) {
    const tr_distinct_set set = *shared;
    for (size_t row = 0; row < rows; row++) {
        if (row + PREFETCH_ROWS < rows)
            prefetch_probe(get_flag_table(&set, groups[row + PREFETCH_ROWS]), keys[row + PREFETCH_ROWS]);
        if (!filter_masks[row]) continue;
        const tr_count_table table = get_flag_table(&set, groups[row]);
        if (needs_pages(table, limit_bytes)) {
            paged_rows->rows[paged_rows->count++] = (uint32_t)row;
            continue;
        }
        tr_count_slot *slot = tr_count_table_find_or_insert(table, keys[row]);
        filter_masks[row] &= ~slot->flags;
        slot->flags |= filter_masks[row];
    }
}

static void count_rows(const tr_distinct_set *set, const tr_accumulator_input *input, const tr_count_key *keys,
                       tr_distinct_changes *changes, size_t limit_bytes, tr_selection *paged_rows) {
    for (size_t row = 0; row < changes->rows; row++) {
        uint32_t filter_mask = changes->added[row];
        if (!filter_mask) continue;
        const tr_count_table table = tr_distinct_get_table(set, input->groups[row]);
        if (needs_pages(table, limit_bytes)) {
            paged_rows->rows[paged_rows->count++] = (uint32_t)row;
            continue;
        }
        tr_count_slot *slot = tr_count_table_find_or_insert(table, keys[row]);
        for (changes->added[row] = 0; filter_mask; filter_mask &= filter_mask - 1)
            update_filter_count(slot->counts, __builtin_ctz(filter_mask), input->weights[row], &changes->added[row],
                                &changes->removed[row]);
    }
}

static const tr_count_key *encode_keys(const tr_distinct_set *set, const tr_vector *args, tr_arena *scratch) {
    const size_t rows = args->row_count;
    tr_count_key *restrict keys = TR_RAW_ARRAY(scratch, tr_count_key, rows);
    if (uses_raw_encoding(set) && tr_type_get_layout(args->type) == TR_LAYOUT_I64) {
        const int64_t *words = args->values;
        for (size_t row = 0; row < rows; row++)
            keys[row] = tr_count_key_make((tr_bytes){(const char *)&words[row], sizeof *words});
    } else {
        const tr_bytes *values = tr_values_to_bytes(scratch, args, set->args.count, uses_raw_encoding(set));
        for (size_t row = 0; row < rows; row++) keys[row] = tr_count_key_make(values[row]);
    }
    return keys;
}

tr_distinct_changes tr_distinct_accumulate(const tr_distinct_set *set, const tr_accumulator_input *input) {
    const size_t rows = input->rows;
    tr_vector *args = TR_RAW_ARRAY(input->scratch, tr_vector, set->args.count);
    for (int i = 0; i < set->args.count; i++) args[i] = input->args[set->args.items[i]];
    const tr_count_key *keys = encode_keys(set, args, input->scratch);

    tr_distinct_changes changes = {rows, input->groups, args, get_passed_filters(set, input), nullptr};
    const size_t limit_bytes = input->maps && rows ? tr_overflow_get_table_limit_bytes(input->maps[0]) : SIZE_MAX;
    tr_selection paged_rows = {TR_RAW_ARRAY(input->scratch, uint32_t, rows), 0};
    if (set->counted) {
        changes.removed = TR_NEW_ARRAY(input->scratch, uint32_t, rows);
        count_rows(set, input, keys, &changes, limit_bytes, &paged_rows);
    } else {
        mark_rows(set, input->groups, keys, rows, changes.added, limit_bytes, &paged_rows);
    }
    if (paged_rows.count) accumulate_paged_rows(set, input, keys, paged_rows, &changes);
    return changes;
}

/* ---- Merging ---- */

static size_t count_values(const tr_distinct_set *set, void *const *groups, size_t count) {
    size_t value_count = 0;
    for (size_t i = 0; i < count; i++) value_count += tr_distinct_get_table(set, groups[i]).size->used;
    return value_count;
}

typedef struct {
    tr_distinct_changes changes;
    void **groups;
    tr_builder *builders;
    bool is_raw;
} change_builder;

static change_builder create_change_builder(const tr_distinct_set *set, size_t capacity, tr_arena *scratch) {
    change_builder builder = {
        {.added = TR_RAW_ARRAY(scratch, uint32_t, capacity), .removed = TR_RAW_ARRAY(scratch, uint32_t, capacity)},
        TR_RAW_ARRAY(scratch, void *, capacity),
        TR_RAW_ARRAY(scratch, tr_builder, set->args.count),
        uses_raw_encoding(set)};
    for (int i = 0; i < set->args.count; i++) builder.builders[i] = tr_builder_make(scratch, set->types[i], capacity);
    return builder;
}

TR_INLINE void add_change(const tr_distinct_set *set, change_builder *builder, void *group, tr_bytes value,
                          uint32_t added, uint32_t removed) {
    for (int i = 0; i < set->args.count; i++)
        value.data = tr_values_build(&builder->builders[i], value, builder->is_raw);
    builder->groups[builder->changes.rows] = group;
    builder->changes.added[builder->changes.rows] = added;
    builder->changes.removed[builder->changes.rows++] = removed;
}

static tr_distinct_changes finish_changes(const tr_distinct_set *set, change_builder *builder, tr_arena *scratch) {
    tr_vector *args = TR_RAW_ARRAY(scratch, tr_vector, set->args.count);
    for (int i = 0; i < set->args.count; i++) args[i] = tr_builder_finish(&builder->builders[i]);
    builder->changes.groups = builder->groups;
    builder->changes.args = args;
    return builder->changes;
}

/* For the slot of `source` that is PREFETCH_ROWS after `index`. A free one prefetches the first slot of `target`. */
TR_INLINE void prefetch_merge_target(tr_count_table target, tr_count_table source, size_t index) {
    const uint32_t tag = tr_count_table_get_slot(source, (index + PREFETCH_ROWS) & (source.size->slots - 1))->tag;
    __builtin_prefetch(tr_count_table_get_slot(target, tr_count_table_get_bucket(target, tag)));
}

tr_distinct_changes tr_distinct_merge(const tr_distinct_set *set, void *const *into, void *const *from, size_t count,
                                      tr_arena *scratch) {
    change_builder builder = create_change_builder(set, count_values(set, from, count), scratch);
    for (size_t i = 0; i < count; i++) {
        const tr_count_table source = tr_distinct_get_table(set, from[i]), target = tr_distinct_get_table(set, into[i]);
        tr_count_table_reserve(target, source.size->used); /* For the reason in tr_count_table_add_counts. */
        const tr_count_slot *other;
        for (size_t index = 0; (other = tr_count_table_next(source, &index));) {
            prefetch_merge_target(target, source, index);
            const tr_bytes value = tr_count_table_get_value(source, other);
            tr_count_slot *slot = tr_count_table_find_or_insert(target, tr_count_key_make(value));
            uint32_t added = other->flags & ~slot->flags, removed = 0;
            slot->flags |= added;
            for (int filter_index = 0; filter_index < source.counter_count; filter_index++)
                update_filter_count(slot->counts, filter_index, other->counts[filter_index], &added, &removed);
            if (added || removed) add_change(set, &builder, into[i], value, added, removed);
        }
    }
    return finish_changes(set, &builder, scratch);
}

tr_distinct_changes tr_distinct_merge_into_pages(const tr_distinct_set *set, void *const *into, tr_map *const *maps,
                                                 void *const *from, size_t count, tr_arena *scratch) {
    const size_t value_count = count_values(set, from, count);
    change_builder builder = create_change_builder(set, value_count, scratch);
    paged_updates paged = allocate_updates(scratch, value_count);
    for (size_t i = 0; i < count; i++) {
        const tr_count_table source = tr_distinct_get_table(set, from[i]);
        tr_paged_table *pages = get_pages(set, into[i], maps[i], scratch);
        const tr_count_slot *other;
        for (size_t index = 0; (other = tr_count_table_next(source, &index)); paged.count++) {
            const tr_bytes value = tr_count_table_get_value(source, other);
            paged.lookups[paged.count] = (tr_paged_lookup){maps[i], pages, value};
            paged.updates[paged.count] = (paged_update){paged.count, other->flags, .counts = other->counts};
            add_change(set, &builder, into[i], value, 0, 0);
        }
    }
    apply_paged_updates(set, paged, &builder.changes, scratch);
    return finish_changes(set, &builder, scratch);
}

void tr_distinct_get_weights(const tr_distinct_changes *changes, int filter_index, int8_t *restrict weights) {
    const size_t rows = changes->rows;
    const uint32_t *added = changes->added, *removed = changes->removed;
    for (size_t row = 0; row < rows; row++) weights[row] = (int8_t)(added[row] >> filter_index & 1);
    for (size_t row = 0; removed && row < rows; row++)
        weights[row] = (int8_t)(weights[row] - (removed[row] >> filter_index & 1));
}
