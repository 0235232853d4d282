/* internal.h: the layout of stores and maps, shared by the files of this directory and no others. */
#pragma once

#include "base/arena.h"
#include "base/io_executor.h"
#include "base/lanes.h"
#include "state/backend.h"
#include "state/memory_pool.h"
#include "state/merge.h"
#include "state/slab_allocator.h"

/* The value follows; then, with a TTL, the time of its last write; then the key. */
typedef struct {
    uint32_t hash;
    uint16_t group;
    uint8_t access_epoch;    /* The backend's, at the last lookup. */
    bool is_stored : 1;      /* The runs hold a value for its key, so its removal needs a tombstone. */
    bool is_tombstone : 1;   /* It only hides that value until the next flush. Its own value is zeroed. */
    bool is_victim : 1;      /* During an eviction. */
    bool has_pages : 1;      /* It owns overflow pages, or did. */
    uint8_t reuse_count : 2; /* The later epochs in which it was looked up while its map had entries on disk. */
    /* The following fields remain valid while the cell is on the allocator's free list. */
    uint32_t ref; /* Its block and offset, in half the space of a pointer. */
    uint32_t key_length : 30, deleted : 1;
    uint32_t dirty : 1; /* It differs from the runs. */
} tr_entry;

typedef struct {
    uint32_t hash, ref; /* `ref` is 0 in an empty slot. */
} tr_hash_slot;

/* A map's entries in memory. Clearing a map or evicting from it replaces all of this at once. */
typedef struct {
    tr_hash_slot *slots;                     /* Open addressing with linear probing. */
    size_t capacity, count, tombstone_count; /* `count` excludes the tombstones. */
    tr_slab_allocator entry_memory, btree_memory;
    TR_HEAP_LIST(uint32_t) dirty_refs; /* Kept current only in a checkpointed state. */
    /* Freed when the store is next released, since the operator may still point into them. */
    TR_HEAP_LIST(tr_entry *) removed_entries;
    TR_HEAP_LIST(tr_btree_entry *) removed_btree_entries;
    TR_HEAP_LIST(tr_entry *) scanned_entries; /* See tr_map_unload_scanned_entries. */
} tr_hash_table;

/* One declared state. A state without namespaces has a single map, in namespace 0. */
struct tr_namespaced_map {
    tr_state_info info;
    tr_store *store;
    size_t key_offset;            /* From a value to its key. */
    bool is_checkpointed, pinned; /* A pinned state is never evicted. */
    int64_t declared_ms;          /* The write time of entries that were saved without a TTL. */
    size_t expected_entry_count;  /* Of the map that was last dropped or cleared, which later ones tend to reach. */
    TR_HEAP_LIST(tr_map *) maps;  /* Sorted by namespace. */
    tr_namespaced_map *pages;     /* The state of its overflow pages, or nullptr. That state's own is itself. */
};

typedef struct {
    tr_map_iterator iterator;
    size_t bytes, last_pass_bytes;
} tr_buffer_size_scan;

struct tr_map {
    tr_namespaced_map *state;
    int64_t namespace_id;
    tr_hash_table table;
    tr_map *pages; /* See tr_overflow_get_map. */
    struct tr_timer_queue *owner_timers;
    uint64_t release_count;   /* Pointers to its values are valid while this is unchanged. */
    bool in_use;              /* It is on the store's `in_use` list. */
    bool is_iterating;        /* An iterator is in `table`, so the map must not be spilled. */
    tr_map_iterator sweep;    /* The position of the scan for expired entries. */
    size_t created_count;     /* Entries created since the store was last released. */
    size_t accounted_bytes;   /* Its part of the backend's `memory_used`. */
    size_t accounted_entries; /* Its part of the store's `size`. */
    tr_buffer_size_scan size_scan;
    uint8_t access_epoch; /* The backend's, when the map came into use. */
    uint64_t eviction_count;
    TR_HEAP_LIST(tr_section *) sections; /* In the store's runs, the oldest first. */
    /* The entries that are only in the runs; with none, lookups never read them. It is an upper bound with a TTL, or
     * while it is estimated, as after a restore. */
    size_t disk_count;
    bool is_disk_count_estimated;
};

/* An iteration over the sections that a map had when it began. */
typedef struct tr_disk_scan {
    tr_map *map; /* nullptr once it has ended. */
    tr_merge merge;
    uint64_t initial_eviction_count;
    bool bypasses_cache; /* The entries that it loads stay in memory only if they change. */
} tr_disk_scan;

/* Loads a restored store's maps in the background, in the order of their states and namespaces. */
typedef struct {
    bool is_active;
    int state_index;
    int64_t next_namespace_id;
    tr_disk_scan scan;
} tr_warm_up;

struct tr_store {
    tr_arena *arena;
    tr_backend *backend;
    const char *identity;
    bool owns_all_key_groups;
    TR_LIST(tr_namespaced_map *) states;
    int declared_state_count; /* Those of overflow pages are not counted. */
    uint64_t last_page_id;
    TR_LIST(tr_scalar_state *) scalars;
    TR_LIST(struct tr_timers *) timers;
    TR_HEAP_LIST(tr_map *) in_use;       /* The operator may hold pointers into these. */
    TR_HEAP_LIST(tr_map *) retired_maps; /* Likewise, though they are no longer part of the state. */
    TR_HEAP_LIST(tr_disk_scan *) disk_scans;
    size_t iterating_map_count;
    size_t reserved_bytes;
    TR_HEAP_LIST(tr_run *) runs; /* The oldest first. */
    size_t last_run_sequence;
    struct tr_compaction *compaction; /* nullptr if none is in progress. */
    tr_warm_up warm_up;
    bool has_stopped; /* It starts no more background work. */
    tr_arena *snapshot_arena;
    tr_snapshot_runs snapshot; /* The latest. It retains the files. */
    tr_store_size size;
    int64_t now_ms; /* Read once per callback, so that nothing expires during one. 0 until then. */
};

struct tr_backend {
    tr_backend_options options;
    TR_HEAP_LIST(tr_store *) stores;
    size_t memory_used;
    size_t reserved_bytes; /* The sum over its stores. */
    size_t budget_bytes;
    tr_memory_account memory_account; /* See budget.c. */
    size_t index_bytes;               /* The cached indexes and the footers of all runs. */
    uint8_t access_epoch;             /* Advances as `memory_used` grows, and wraps around. */
    size_t epoch_start_bytes;
    bool has_spilled; /* It has evicted entries, or restored more than its budget. */
    tr_buffer scratch, uncached_index;
    struct tr_prefetch *prefetch;
    tr_map *last_restored_map;
};

enum { TR_REF_OFFSET_BITS = 18, TR_MAX_REUSE_COUNT = 3 };

/* budget.c: returns the bytes that the backend's maps may use. Call it after `memory_used` has changed. */
size_t tr_update_map_budget(tr_backend *backend);
void tr_release_map_budget(tr_backend *backend);

static inline void *tr_entry_get_value(tr_entry *entry) { return entry + 1; }
static inline tr_entry *tr_entry_from_value(const void *value) { return (tr_entry *)value - 1; }
static inline tr_bytes tr_entry_get_key(const tr_map *map, const tr_entry *entry) {
    return (tr_bytes){(const char *)(entry + 1) + map->state->key_offset, entry->key_length};
}
/* With only the low half of the hash, which is all that a map uses. */
static inline tr_key tr_entry_get_hashed_key(const tr_map *map, const tr_entry *entry) {
    return (tr_key){tr_entry_get_key(map, entry).data, entry->key_length, entry->group, entry->hash};
}
static inline int64_t *tr_entry_get_written_ms(const tr_map *map, tr_entry *entry) {
    return (int64_t *)((char *)(entry + 1) + map->state->key_offset) - 1;
}
static inline tr_entry *tr_entry_from_ref(const tr_hash_table *table, uint32_t ref) {
    char *block = table->entry_memory.blocks.items[ref >> TR_REF_OFFSET_BITS].data;
    return (tr_entry *)(block + (size_t)(ref & ((1u << TR_REF_OFFSET_BITS) - 1)) * 8);
}
static inline tr_btree *tr_entry_get_btrees(tr_entry *entry) { return tr_entry_get_value(entry); }
static inline tr_buffer *tr_entry_get_buffers(const tr_map *map, tr_entry *entry) {
    return (tr_buffer *)(tr_entry_get_btrees(entry) + map->state->info.descriptor.btree_count);
}

/* hash_table.c */
tr_entry *tr_hash_table_add(tr_map *map, tr_key key);      /* The key must be absent. */
void tr_hash_table_add_tombstone(tr_map *map, tr_key key); /* Likewise. */
void tr_hash_table_remove(tr_map *map, tr_entry *entry);
void tr_hash_table_reserve(tr_hash_table *table, size_t entry_count); /* The table must have no slots. */
tr_entry *tr_hash_table_next_with_tombstones(const tr_map *map, tr_map_iterator *iterator);
tr_entry *tr_hash_table_next(const tr_map *map, tr_map_iterator *iterator);
size_t tr_hash_table_next_values(const tr_map *map, tr_map_iterator *iterator, size_t max_count, void **values);
void tr_hash_table_free_removed(tr_map *map);
void tr_hash_table_free(tr_map *map);
size_t tr_hash_table_measure_bytes(tr_map *map);

/* A window is this many consecutive slots, which are compared at once. Unlike a probe of one slot after another, that
 * takes no branch that depends on the length of a collision chain. */
constexpr size_t TR_WINDOW_SLOTS = 4;

/* The bits of the result of tr_match_window_words that belong to the slots' `hash` and `ref`. */
constexpr uint32_t TR_WINDOW_HASH_BITS = 0x01010101;
constexpr uint32_t TR_WINDOW_REF_BITS = 0x10101010;

/* A bit for each byte of the window, which is set if the byte's field equals that of `expected`. */
TR_INLINE uint32_t tr_match_window_words(const tr_hash_slot *window, tr_hash_slot expected) {
    typedef uint32_t words __attribute__((vector_size(sizeof(tr_lanes))));
    static_assert(TR_WINDOW_SLOTS * sizeof(tr_hash_slot) == 2 * sizeof(words) && offsetof(tr_hash_slot, hash) == 0);
    const words pattern = {expected.hash, expected.ref, expected.hash, expected.ref};
    const words low = (words)tr_lanes_load((const char *)window);
    const words high = (words)tr_lanes_load((const char *)window + TR_LANES);
    return tr_lanes_get_mask((tr_lanes)(low == pattern)) | tr_lanes_get_mask((tr_lanes)(high == pattern)) << TR_LANES;
}

/* Skips the slots at the start of the probe sequence of `hash` that have no match among `field_bits`, where a `hash`
 * matches `hash` and a `ref` matches 0. Returns the index at which the probe continues. */
TR_INLINE size_t tr_hash_table_start_probe(const tr_hash_table *table, uint32_t hash, uint32_t field_bits) {
    const size_t mask = table->capacity - 1, at = hash & mask;
    if (TR_UNLIKELY(at + TR_WINDOW_SLOTS > table->capacity)) return at;
    const uint32_t matches = tr_match_window_words(&table->slots[at], (tr_hash_slot){hash, 0}) & field_bits;
    return (at + (size_t)__builtin_ctzll(matches | UINT64_C(1) << 32) / sizeof(tr_hash_slot)) & mask;
}

/* May return a tombstone. */
static inline tr_entry *tr_hash_table_find(const tr_map *map, tr_key key) {
    const tr_hash_table *table = &map->table;
    if (!table->capacity) return nullptr;
    size_t at = tr_hash_table_start_probe(table, (uint32_t)key.hash, TR_WINDOW_HASH_BITS | TR_WINDOW_REF_BITS);
    for (const size_t mask = table->capacity - 1; table->slots[at].ref; at = (at + 1) & mask) {
        if (table->slots[at].hash != (uint32_t)key.hash) continue;
        tr_entry *entry = tr_entry_from_ref(table, table->slots[at].ref);
        if (entry->group == key.group && tr_bytes_equal(tr_entry_get_key(map, entry), tr_key_get_bytes(key)))
            return entry;
    }
    return nullptr;
}

static inline void tr_entry_mark_dirty(tr_map *map, tr_entry *entry) {
    if (entry->dirty) return;
    if (map->state->is_checkpointed) TR_APPEND(map->table.dirty_refs, entry->ref);
    entry->dirty = true;
}

/* For disk errors below an interface that returns no status. */
#define TR_UNWIND_ON_ERROR(call, err)                                                                                  \
    do {                                                                                                               \
        if ((call) != TR_OK) tr_unwind(err);                                                                           \
    } while (0)

/* store.c */
bool tr_store_owns_key_group(const tr_store *store, uint32_t key_group);
void tr_map_update_size(tr_map *map);
tr_map *tr_map_retire_table(tr_map *map); /* Moves the table to a map that is destroyed at the store's next release. */
void tr_store_destroy_last_retired_map(tr_store *store);
/* namespaced_map.c */
tr_namespaced_map *tr_store_find_state(const tr_store *store, uint64_t state_id); /* May return nullptr. */
tr_namespaced_map *tr_add_overflow_state(tr_store *store, const tr_state_info *owner);
/* map.c */
void tr_map_mark_in_use(tr_map *map);
void tr_map_sweep_expired(tr_map *map);
/* btree.c */
void tr_btree_remove_pages(const tr_btree *tree);
/* btree_node.c: these handle the root alone, and access no page. */
void tr_btree_free(tr_map *map, tr_btree *tree); /* Immediately, unlike tr_btree_clear. */
void tr_btree_entry_free(tr_map *map, tr_btree_entry *entry);
void tr_btree_copy_root(tr_map *map, tr_btree *to, tr_btree from); /* Into the current memory of `map`. */
uint32_t tr_btree_count_root_entries(const tr_btree *tree);
void tr_btree_prefetch_root_entries(const tr_btree *tree);
void tr_btree_encode(tr_buffer *out, const tr_btree *tree);
bool tr_btree_decode(tr_map *map, tr_btree *tree, uint32_t key_group, tr_bytes *in);
/* overflow.c */
void tr_overflow_remove_owned(tr_map *map, tr_entry *entry); /* For a removed entry that `has_pages`. */
void tr_overflow_expire_owners(tr_map *map);                 /* For a map with a TTL, while it is in use. */
void tr_overflow_free_owner_timers(tr_map *map);
/* timers.c */
void tr_timers_destroy(struct tr_timers *timers);
/* entry_codec.c */
void tr_entry_encode(tr_buffer *out, const tr_map *map, tr_entry *entry);
bool tr_entry_decode(tr_map *map, tr_entry *entry, tr_bytes encoded);
/* run_list.c */
void tr_store_append_run(tr_store *store, tr_run_file *file, const tr_run_footer *footer,
                         const tr_run_reference *reference, tr_record_filter filter);
void tr_section_attach(tr_section *section, tr_map *map); /* Does not add it to `map->sections`. */
void tr_section_detach(tr_section *section);
void tr_store_close_unused_runs(tr_store *store);
void tr_store_close_runs(tr_store *store);
void tr_map_drop_sections(tr_map *map);
size_t tr_map_count_section_records(const tr_map *map);
/* flush.c: writes the entries in the maps' `dirty_refs` as one run, if there are any. They become clean, unless the map
 * is in use. */
void tr_store_flush_maps(tr_store *store, tr_map *const *maps, size_t count);
void tr_map_flush(tr_map *map); /* Of any state, also one that does not list its dirty entries. */
/* eviction.c */
void tr_evict_if_over_budget(tr_backend *backend);
/* fetch.c: looks up `keys[indexes[i]]` in `map->sections[first_section...]`, and loads the values that it finds.
 * Returns the number of keys that are in none of them, not even as tombstones. */
size_t tr_map_fetch_entries(tr_map *map, const tr_key *keys, const uint32_t *indexes, size_t count,
                            size_t first_section);
tr_entry *tr_map_load_record(tr_map *map, const tr_record *record);
[[nodiscard]] tr_status tr_map_decode_record(tr_map *map, tr_entry *entry, const tr_record *record, tr_error *err);
/* index_cache.c */
/* Returns the whole index, which is valid until the next call. */
const uint64_t *tr_index_cache_get(tr_section *section, tr_partition *partition);
void tr_index_cache_remove_section(tr_section *section);
void tr_index_cache_rebalance(tr_backend *backend); /* After its runs have changed. */
/* scan.c */
void tr_disk_scan_begin(tr_disk_scan *scan, tr_map *map);
tr_entry *tr_disk_scan_next(tr_disk_scan *scan); /* Loads the entry if necessary. */
void tr_disk_scan_end(tr_disk_scan *scan);       /* Idempotent. */
/* At a release: drops the clean entries that a scan with `bypasses_cache` has loaded since the last one. */
void tr_map_unload_scanned_entries(tr_map *map);
size_t tr_map_count_disk_entries(const tr_map *map);
/* compaction.c */
void tr_compaction_start_if_due(tr_store *store);
void tr_compaction_apply_if_done(tr_store *store);
void tr_compaction_cancel(tr_store *store);
bool tr_compaction_reads_run(const tr_store *store, const tr_run *run);
/* restore.c */
void tr_store_continue_warm_up(tr_store *store);
void tr_prefetch_cancel(tr_backend *backend);
/* snapshot.c */
void tr_store_release_snapshot(tr_store *store);
