#include "connector/iceberg/catalog/parsed_cache.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"

enum { SLOT_COUNT = 2048, SWEPT_SLOTS_PER_INSERTION = 32, MIN_IDLE_MS = 5000 };

typedef struct {
    tr_shared_arena *memory; /* nullptr in an empty slot. */
    const char *key;
    uint64_t version;
    const void *value;
    int64_t used_at_ms;
} cache_slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cache_slot slots[SLOT_COUNT]; /* Direct-mapped. */
static size_t sweep_index;

static cache_slot *get_slot(const char *key) { return &slots[tr_hash(tr_bytes_from_string(key)) % SLOT_COUNT]; }

const void *tr_iceberg_find_parsed(tr_arena *arena, const char *key, uint64_t version) {
    cache_slot *slot = get_slot(key);
    TR_SCOPED_LOCK(&lock);
    if (!slot->memory || slot->version != version || strcmp(slot->key, key) != 0) return nullptr;
    slot->used_at_ms = tr_get_monotonic_ms();
    tr_arena_pin(arena, slot->memory);
    return slot->value;
}

void tr_iceberg_cache_parsed(const char *key, uint64_t version, tr_shared_arena *memory, const void *value) {
    cache_slot added = {memory, tr_arena_copy_string(memory->arena, tr_bytes_from_string(key)), version, value,
                        tr_get_monotonic_ms()};
    cache_slot *slot = get_slot(key);
    tr_shared_arena *evicted[SWEPT_SLOTS_PER_INSERTION + 1] = {};
    tr_shared_arena_retain(memory);
    {
        TR_SCOPED_LOCK(&lock);
        evicted[SWEPT_SLOTS_PER_INSERTION] = slot->memory;
        *slot = added;
        for (size_t i = 0; i < SWEPT_SLOTS_PER_INSERTION; i++) {
            cache_slot *swept = &slots[sweep_index++ % SLOT_COUNT];
            if (added.used_at_ms - swept->used_at_ms < MIN_IDLE_MS) continue;
            evicted[i] = swept->memory;
            swept->memory = nullptr;
        }
    }
    for (size_t i = 0; i < TR_COUNT(evicted); i++) tr_shared_arena_release(evicted[i]);
}
