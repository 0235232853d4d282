/* map.c: the operators' lookups, which apply expiry, fetch spilled entries and track changes. */
#include "base/clock.h"
#include "state/internal.h"
#include "state/overflow.h"

enum { CACHED_CAPACITY = 1024, MIN_SWEPT_ENTRIES = 16 };
static constexpr size_t KEYS_PER_STAGE = 32;
static constexpr size_t KEYS_PER_FETCH = 8 * KEYS_PER_STAGE;

void tr_map_mark_in_use(tr_map *map) {
    if (TR_LIKELY(map->in_use)) return;
    tr_store *store = map->state->store;
    TR_APPEND(store->in_use, map);
    map->in_use = true;
    if (store->backend) map->access_epoch = store->backend->access_epoch;
    if (map->state->info.descriptor.ttl_ms && !store->now_ms) store->now_ms = tr_get_wall_clock_ms();
}

TR_INLINE void record_write(tr_map *map, tr_entry *entry) {
    const tr_namespaced_map *state = map->state;
    if (state->info.descriptor.ttl_ms) *tr_entry_get_written_ms(map, entry) = state->store->now_ms;
    tr_entry_mark_dirty(map, entry);
}

/* The tombstone is another entry, because the operator may still read the removed one. */
static void remove_entry(tr_map *map, tr_entry *entry) {
    tr_hash_table_remove(map, entry);
    if (entry->is_stored) tr_hash_table_add_tombstone(map, tr_entry_get_hashed_key(map, entry));
}

TR_INLINE bool remove_if_expired(tr_map *map, tr_entry *entry) {
    int64_t ttl_ms = map->state->info.descriptor.ttl_ms;
    if (!ttl_ms || map->state->store->now_ms - *tr_entry_get_written_ms(map, entry) < ttl_ms) return false;
    remove_entry(map, entry);
    return true;
}

/* `key` has a tombstone, or an entry that has expired. */
static tr_entry *recreate_entry(tr_map *map, tr_key key) {
    tr_entry *entry = tr_hash_table_find(map, key);
    if (!entry) return tr_hash_table_add(map, key);
    entry->is_tombstone = false;
    map->table.tombstone_count--;
    map->table.count++;
    return entry;
}

TR_INLINE bool modifies_present_value(tr_access access) { return access == TR_UPDATE || access == TR_CREATE; }

/* `entry` is the result of tr_hash_table_find, after any fetch from disk. */
TR_INLINE void *access_value(tr_map *map, tr_entry *entry, tr_key key, tr_access access) {
    const bool is_absent = !entry || TR_UNLIKELY(entry->is_tombstone || remove_if_expired(map, entry));
    if (is_absent) {
        if (access != TR_CREATE && access != TR_READ_OR_CREATE) return nullptr;
        entry = entry ? recreate_entry(map, key) : tr_hash_table_add(map, key);
    }
    entry->access_epoch = map->access_epoch;
    if (is_absent || modifies_present_value(access)) record_write(map, entry);
    return tr_entry_get_value(entry);
}

static tr_entry *fetch_entry(tr_map *map, tr_key key) {
    return tr_map_fetch_entries(map, &key, &(uint32_t){0}, 1, 0) ? nullptr : tr_hash_table_find(map, key);
}

void *tr_map_find(tr_map *map, tr_key key, tr_access access) {
    tr_map_mark_in_use(map);
    tr_entry *entry = tr_hash_table_find(map, key);
    if (TR_UNLIKELY(!entry && map->disk_count)) entry = fetch_entry(map, key);
    return access_value(map, entry, key, access);
}

TR_INLINE void prefetch_slot(const tr_hash_table *table, uint32_t hash) {
    __builtin_prefetch(&table->slots[hash & (table->capacity - 1)]);
}

/* The window that is most likely to hold `hash`. */
TR_INLINE const tr_hash_slot *get_window(const tr_hash_table *table, uint32_t hash) {
    return &table->slots[TR_MIN(hash & (table->capacity - 1), table->capacity - TR_WINDOW_SLOTS)];
}

/* A window often spans two cache lines. */
TR_INLINE void prefetch_window(const tr_hash_table *table, uint32_t hash) {
    __builtin_prefetch(get_window(table, hash));
    __builtin_prefetch(get_window(table, hash) + TR_WINDOW_SLOTS - 1);
}

/* The `ref` of a slot in the window that has `hash`, or 0. */
TR_INLINE uint32_t match_window(const tr_hash_table *table, uint32_t hash) {
    constexpr uint32_t FIRST_BYTE_OF_LAST_SLOT = 0x01000000;
    const tr_hash_slot *window = get_window(table, hash);
    const uint32_t mask = tr_match_window_words(window, (tr_hash_slot){hash, hash}) & TR_WINDOW_HASH_BITS;
    return window[(unsigned)__builtin_ctz(mask | FIRST_BYTE_OF_LAST_SLOT) / sizeof *window].ref &
           -(uint32_t)(mask != 0);
}

/* Stores the entry that probably has each key, or nullptr. With `prefetches`, fetches its header, the start of its
 * value, and the key that follows the value. */
TR_INLINE void predict_entries(const tr_map *map, const tr_key *keys, size_t count, bool prefetches, void **entries) {
    const tr_hash_table table = map->table; /* A copy, which the stores to `entries` cannot alias. */
    const size_t key_offset = sizeof(tr_entry) + map->state->key_offset;
    for (size_t i = 0; i < count; i++) {
        const uint32_t ref = match_window(&table, (uint32_t)keys[i].hash);
        char *entry = (char *)tr_entry_from_ref(&table, ref);
        entries[i] = (void *[]){nullptr, entry}[ref != 0];
        if (!prefetches || !entry) continue;
        __builtin_prefetch(entry);
        __builtin_prefetch(entry + TR_MIN(key_offset, 64));
        __builtin_prefetch(entry + key_offset + keys[i].length);
    }
}

/* A lookup misses the cache twice, at the slot and at the entry, so a batch passes through a pipeline of KEYS_PER_STAGE
 * keys a stage. This prefetches the slots of the stage at index `first`, and predicts the entries of the one before.
 * Entries never move, so a prediction stays usable while the table grows. */
TR_VECTORIZED static void advance_pipeline(const tr_map *map, const tr_key *keys, size_t count, size_t first,
                                           void **entries) {
    const bool is_large = map->table.capacity > CACHED_CAPACITY;
    for (size_t i = first; is_large && i < TR_MIN(first + KEYS_PER_STAGE, count); i++)
        prefetch_window(&map->table, (uint32_t)keys[i].hash);
    if (first == 0 || first - KEYS_PER_STAGE >= count) return;
    first -= KEYS_PER_STAGE;
    count = TR_MIN(count - first, KEYS_PER_STAGE);
    if (!map->table.count)
        memset(entries + first, 0, count * sizeof *entries);
    else if (is_large)
        predict_entries(map, keys + first, count, true, entries + first);
    else
        predict_entries(map, keys + first, count, false, entries + first);
}

/* `key_offset` is that of the entry's state. */
TR_INLINE bool is_entry_of_key(const tr_entry *predicted, size_t key_offset, const tr_key *key) {
    return predicted && !predicted->deleted && predicted->group == key->group &&
           tr_bytes_equal((tr_bytes){(const char *)(predicted + 1) + key_offset, predicted->key_length},
                          tr_key_get_bytes(*key));
}

/* As tr_hash_table_find, given the result of predict_entries. */
TR_INLINE tr_entry *find_predicted_entry(const tr_map *map, tr_entry *predicted, const tr_key *key) {
    return is_entry_of_key(predicted, map->state->key_offset, key) ? predicted : tr_hash_table_find(map, *key);
}

[[gnu::noinline]] static void *access_predicted_value(tr_map *map, tr_entry *predicted, const tr_key *key,
                                                      tr_access access) {
    return access_value(map, find_predicted_entry(map, predicted, key), *key, access);
}

/* Replaces each predicted entry with its key's value. Only the common case is inline, so that it stays in registers.
 * The other keys follow in a loop of their own, in order, since a branch on whether each key is new is unpredictable.
 */
TR_INLINE void resolve_predictions(tr_map *map, const tr_key *keys, size_t count, tr_access access, void **values) {
    const size_t key_offset = map->state->key_offset;
    const uint8_t access_epoch = map->access_epoch;
    uint64_t candidates = 0, unresolved = (UINT64_C(1) << count) - 1;
    for (size_t i = count; i-- > 0;) candidates = 2 * candidates + (values[i] != nullptr);
    if (map->state->info.descriptor.ttl_ms) candidates = 0;
    for (unresolved &= ~candidates; candidates; candidates &= candidates - 1) {
        const size_t i = (size_t)__builtin_ctzll(candidates);
        tr_entry *entry = values[i];
        if (TR_LIKELY(is_entry_of_key(entry, key_offset, &keys[i]) && !entry->is_tombstone)) {
            entry->access_epoch = access_epoch;
            if (modifies_present_value(access)) tr_entry_mark_dirty(map, entry);
            values[i] = tr_entry_get_value(entry);
        } else {
            unresolved |= UINT64_C(1) << i;
        }
    }
    for (; unresolved; unresolved &= unresolved - 1) {
        const size_t i = (size_t)__builtin_ctzll(unresolved);
        values[i] = access_predicted_value(map, values[i], &keys[i], access);
    }
}

void tr_map_prefetch_removal(const tr_map *map, const void *value) {
    prefetch_slot(&map->table, tr_entry_from_value(value)->hash);
}

/* Looks up KEYS_PER_FETCH of the `count` keys, from index `first`. */
static void find_with_fetch(tr_map *map, const tr_key *keys, size_t count, size_t first, tr_access access,
                            void **values) {
    uint32_t misses[KEYS_PER_FETCH];
    size_t miss_count = 0;
    for (size_t i = first; i < TR_MIN(first + KEYS_PER_FETCH, count); i++) {
        if (i % KEYS_PER_STAGE == 0) advance_pipeline(map, keys, count, i + 2 * KEYS_PER_STAGE, values);
        tr_entry *entry = find_predicted_entry(map, values[i], &keys[i]);
        if (entry) {
            entry->reuse_count +=
                (entry->access_epoch != map->access_epoch) & (entry->reuse_count < TR_MAX_REUSE_COUNT);
            values[i] = access_value(map, entry, keys[i], access);
        } else {
            misses[miss_count++] = (uint32_t)i;
        }
    }
    if (miss_count) tr_map_fetch_entries(map, keys, misses, miss_count, 0);
    for (size_t i = 0; i < miss_count; i++)
        values[misses[i]] = access_value(map, tr_hash_table_find(map, keys[misses[i]]), keys[misses[i]], access);
}

/* As tr_keys_encode returns them for rows that all have the same key. */
static bool are_copies_of_one_key(const tr_key *keys, size_t count) {
    return count > 1 && keys[0].data == keys[count - 1].data && memcmp(keys, keys + 1, (count - 1) * sizeof *keys) == 0;
}

/* `values` holds the predicted entries until their keys are looked up. */
void tr_map_find_all(tr_map *map, const tr_key *keys, size_t count, tr_access access, void **values) {
    if (are_copies_of_one_key(keys, count)) {
        tr_map_find_all(map, keys, 1, access, values);
        for (size_t i = 1; i < count; i++) values[i] = values[0];
        return;
    }
    tr_map_mark_in_use(map);
    for (size_t stage = 0; stage < 2; stage++) advance_pipeline(map, keys, count, stage * KEYS_PER_STAGE, values);
    if (TR_UNLIKELY(map->disk_count)) {
        for (size_t first = 0; first < count; first += KEYS_PER_FETCH)
            find_with_fetch(map, keys, count, first, access, values);
        return;
    }
    for (size_t first = 0; first < count; first += KEYS_PER_STAGE) {
        advance_pipeline(map, keys, count, first + 2 * KEYS_PER_STAGE, values);
        resolve_predictions(map, keys + first, TR_MIN(count - first, KEYS_PER_STAGE), access, values + first);
    }
}

void tr_map_discard(tr_map *map, tr_key key) {
    tr_map_mark_in_use(map);
    tr_entry *entry = tr_hash_table_find(map, key);
    if (entry && !entry->is_tombstone) remove_entry(map, entry);
    if (entry || !map->disk_count) return;
    tr_hash_table_add_tombstone(map, key);
    map->is_disk_count_estimated = true;
}

void tr_map_remove(tr_map *map, void *value) {
    if (!tr_entry_from_value(value)->deleted) remove_entry(map, tr_entry_from_value(value));
}

void tr_map_mark_dirty(tr_map *map, void *value) { record_write(map, tr_entry_from_value(value)); }

void tr_map_clear(tr_map *map) {
    if (map->state->pages && map->state->pages != map->state) tr_map_clear(tr_overflow_get_map(map));
    tr_overflow_free_owner_timers(map);
    map->state->expected_entry_count = map->table.count;
    tr_map_drop_sections(map);
    tr_map_retire_table(map);
    tr_map_mark_in_use(map);
}

tr_key tr_map_get_key(const tr_map *map, const void *value) {
    return tr_entry_get_hashed_key(map, tr_entry_from_value(value));
}

size_t tr_map_get_count(tr_map *map) {
    if (TR_UNLIKELY(map->is_disk_count_estimated) && !map->state->info.descriptor.ttl_ms) {
        if (map->disk_count) map->disk_count = tr_map_count_disk_entries(map);
        map->is_disk_count_estimated = false;
    }
    return map->table.count + map->disk_count;
}

bool tr_map_may_spill(const tr_map *map) {
    const tr_backend *backend = map->state->store->backend;
    return backend && backend->has_spilled;
}

static void set_iterating(tr_map *map, bool is_iterating) {
    map->state->store->iterating_map_count += (size_t)(is_iterating - map->is_iterating);
    map->is_iterating = is_iterating;
}

/* After the flush, the runs have every key, so the scan is independent of what is evicted meanwhile. */
static tr_disk_scan *begin_disk_scan(tr_map *map) {
    tr_store *store = map->state->store;
    tr_map_flush(map);
    TR_APPEND(store->disk_scans, tr_alloc(sizeof(tr_disk_scan)));
    tr_disk_scan *scan = store->disk_scans.items[store->disk_scans.count - 1];
    tr_disk_scan_begin(scan, map);
    uint64_t disk_bytes = 0;
    for (size_t i = 0; i < map->sections.count; i++) disk_bytes += map->sections.items[i]->bytes;
    scan->bypasses_cache = disk_bytes > store->backend->budget_bytes;
    return scan;
}

void *tr_map_next(tr_map *map, tr_map_iterator *iterator) {
    if (TR_UNLIKELY(map->disk_count) && !iterator->disk_scan && !iterator->block && !iterator->offset)
        iterator->disk_scan = begin_disk_scan(map);
    tr_map_mark_in_use(map);
    for (;;) {
        tr_entry *entry =
            iterator->disk_scan ? tr_disk_scan_next(iterator->disk_scan) : tr_hash_table_next(map, iterator);
        if (!iterator->disk_scan) set_iterating(map, entry != nullptr);
        if (!entry) return nullptr;
        if (!remove_if_expired(map, entry)) return tr_entry_get_value(entry);
    }
}

size_t tr_map_next_batch(tr_map *map, tr_map_iterator *iterator, size_t max_count, void **values, tr_key *keys) {
    size_t count = 0;
    if (TR_UNLIKELY(map->disk_count || iterator->disk_scan || map->state->info.descriptor.ttl_ms)) {
        while (count < max_count && (values[count] = tr_map_next(map, iterator))) count++;
    } else {
        tr_map_mark_in_use(map);
        count = tr_hash_table_next_values(map, iterator, max_count, values);
        set_iterating(map, count == max_count);
    }
    for (size_t i = 0; i < count; i++) keys[i] = tr_entry_get_hashed_key(map, tr_entry_from_value(values[i]));
    return count;
}

/* Scanning twice as many entries as were created bounds the fraction of expired ones. */
void tr_map_sweep_expired(tr_map *map) {
    for (size_t remaining = MIN_SWEPT_ENTRIES + 2 * map->created_count; remaining; remaining--) {
        tr_entry *entry = tr_hash_table_next(map, &map->sweep);
        if (!entry) {
            map->sweep = (tr_map_iterator){0};
            return;
        }
        remove_if_expired(map, entry);
    }
}
