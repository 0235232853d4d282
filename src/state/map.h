/* map.h: keyed state that is updated in place. A value is an operator-defined struct: `btree_count` tr_btree fields,
 * then `buffer_count` tr_buffer fields, then plain bytes without pointers. A new value is zeroed. Values are aligned to
 * 8 bytes, so 128-bit numbers must be copied in and out. The store frees, checkpoints and restores all three parts. */
#pragma once

#include "state/btree.h"
#include "state/store.h"

typedef struct {
    const char *name;
    const tr_type *key_type; /* ROW of the key's leading columns, for inspection. May be nullptr. */
    size_t value_bytes;      /* The size of the whole struct. */
    int btree_count, buffer_count;
    const tr_type *row_types[2]; /* The rows in the first two trees, for inspection. May be nullptr. */
    int64_t ttl_ms;              /* A value expires this long after its last write. 0: never. */
    bool broadcast;              /* Every worker has the same content, so a rescale copies it. */
    bool transient;              /* Emptied before every barrier, so it is never saved or spilled. */
    bool pinned;                 /* Of a fixed size and used by every batch, so it is never evicted. */
    /* Optional. Removes the overflow pages that the buffers of a removed or expired value refer to. */
    void (*remove_pages)(const void *user, tr_map *map, void *value);
    const void *user;
} tr_state_descriptor;

typedef enum {
    TR_READ,           /* Returns nullptr for an absent key. The value must not be modified. */
    TR_UPDATE,         /* Returns nullptr for an absent key. */
    TR_CREATE,         /* Inserts a zeroed value for an absent key. */
    TR_READ_OR_CREATE, /* As TR_READ for a present key, and as TR_CREATE for an absent one. */
} tr_access;

tr_map *tr_store_declare_map(tr_store *store, const tr_state_descriptor *descriptor);

void *tr_map_find(tr_map *map, tr_key key, tr_access access);
/* Looks up each key in order, with prefetching. Equal keys return the same value. So if a batch may empty a value and
 * fill it again, remove the empty values only after the batch. */
void tr_map_find_all(tr_map *map, const tr_key *keys, size_t count, tr_access access, void **values);
void tr_map_remove(tr_map *map, void *value);     /* Idempotent within one callback. */
void tr_map_mark_dirty(tr_map *map, void *value); /* Allows changes to a value found with TR_READ. */
void tr_map_discard(tr_map *map, tr_key key);     /* Removes a key that exists and has no overflow pages. */
void tr_map_prefetch_removal(const tr_map *map, const void *value); /* Fetches what tr_map_remove will access. */
void tr_map_clear(tr_map *map);
void tr_map_release_pointers(tr_map *map); /* As tr_store_release_pointers, for the values of one map. */
tr_key tr_map_get_key(const tr_map *map, const void *value); /* With only the low 32 bits of its hash. */
/* With a TTL, an upper bound. The first call after a restore may scan the map on disk. */
size_t tr_map_get_count(tr_map *map);

/* Whether its worker's state has outgrown memory, so that an iteration may read from disk. */
bool tr_map_may_spill(const tr_map *map);

/* Iterates over the values for reading, in unspecified order. Start with a zeroed iterator, and stop at nullptr. During
 * the iteration, values may be marked dirty or removed and the store may be released, but no key may be added. */
typedef struct {
    size_t block, offset;
    struct tr_disk_scan *disk_scan;
} tr_map_iterator;
void *tr_map_next(tr_map *map, tr_map_iterator *iterator);
/* Stores the next values and their keys, and returns their number. The iteration has ended if that is below
 * `max_count`. */
size_t tr_map_next_batch(tr_map *map, tr_map_iterator *iterator, size_t max_count, void **values, tr_key *keys);

/* Maps with one descriptor, each under a namespace such as a window's end. Dropping a whole namespace is cheap. */
typedef struct tr_namespaced_map tr_namespaced_map;

tr_namespaced_map *tr_store_declare_namespaced_map(tr_store *store, const tr_state_descriptor *descriptor);
tr_map *tr_namespaced_map_find(tr_namespaced_map *state, int64_t namespace_id, bool create);
/* Returns the map of the smallest namespace >= `from`, or nullptr. */
tr_map *tr_namespaced_map_seek(tr_namespaced_map *state, int64_t from, int64_t *namespace_id);
void tr_namespaced_map_drop(tr_namespaced_map *state, int64_t namespace_id);
