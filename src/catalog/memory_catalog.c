#include "catalog/memory_catalog.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "catalog/routine.h"

typedef struct {
    tr_catalog_entry entry;
    tr_shared_arena *memory; /* Holds the definition, which the key points into. */
} stored_entry;

typedef struct {
    tr_catalog base;
    TR_HEAP_LIST(stored_entry) entries;
} memory_catalog;

static stored_entry *find_entry(const memory_catalog *self, tr_catalog_key key) {
    for (size_t i = 0; i < self->entries.count; i++)
        if (tr_catalog_keys_equal(self->entries.items[i].entry.key, key)) return &self->entries.items[i];
    return nullptr;
}

static tr_status get_entry(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    const stored_entry *stored = find_entry((memory_catalog *)catalog, entry->key);
    if (stored) tr_arena_pin(arena, stored->memory);
    entry->definition = stored ? stored->entry.definition : nullptr;
    return TR_OK;
}

static tr_status list_keys(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                           tr_catalog_keys *keys, tr_error *err) {
    const memory_catalog *self = (memory_catalog *)catalog;
    for (size_t i = 0; i < self->entries.count; i++) {
        const stored_entry *stored = &self->entries.items[i];
        if (stored->entry.key.kind != kind || !tr_namespace_contains(scope, stored->entry.key.namespace)) continue;
        tr_arena_pin(arena, stored->memory);
        TR_PUSH(arena, *keys, stored->entry.key);
    }
    return TR_OK;
}

/* `owner` holds the only reference to the copy. */
static stored_entry clone_entry(tr_arena *owner, tr_catalog_entry entry) {
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(owner, memory);
    switch (entry.key.kind) {
    case TR_NAMESPACE_ENTRY:
        entry = tr_make_namespace_entry(tr_catalog_namespace_clone(memory->arena, entry.namespace));
        break;
    case TR_TABLE_ENTRY: entry = tr_make_table_entry(tr_catalog_table_clone(memory->arena, entry.table)); break;
    case TR_AGGREGATE_ENTRY:
        entry = tr_make_aggregate_entry(tr_catalog_aggregate_clone(memory->arena, entry.aggregate));
        break;
    default: entry = tr_make_routine_entry(tr_catalog_routine_clone(memory->arena, entry.routine));
    }
    return (stored_entry){entry, memory};
}

static void remove_entries(memory_catalog *self, tr_catalog_key key) {
    size_t count = 0;
    for (size_t i = 0; i < self->entries.count; i++) {
        stored_entry stored = self->entries.items[i];
        if (key.kind == TR_NAMESPACE_ENTRY ? tr_namespace_contains(key.namespace, stored.entry.key.namespace)
                                           : tr_catalog_keys_equal(key, stored.entry.key))
            tr_shared_arena_release(stored.memory);
        else
            self->entries.items[count++] = stored;
    }
    self->entries.count = count;
}

/* The capacity has been reserved. A namespace keeps its index, so that a catalog stays before its databases. */
static void put_entry(memory_catalog *self, stored_entry added) {
    tr_shared_arena_retain(added.memory);
    if (added.entry.key.kind == TR_NAMESPACE_ENTRY) {
        stored_entry *existing = find_entry(self, added.entry.key);
        if (existing) {
            tr_shared_arena_release(existing->memory);
            *existing = added;
            return;
        }
    } else {
        remove_entries(self, added.entry.key);
    }
    self->entries.items[self->entries.count++] = added;
}

static void reserve_entries(memory_catalog *self, size_t capacity) {
    while (self->entries.capacity < capacity)
        self->entries.items = tr_heap_list_grow(self->entries.items, &self->entries.capacity, sizeof(stored_entry));
}

/* All allocation precedes the first change, so an allocation failure leaves the catalog as it was. */
static tr_status apply_changes(tr_catalog *catalog, tr_catalog_entries changes, tr_error *err) {
    memory_catalog *self = (memory_catalog *)catalog;
    TR_SCOPED_ARENA(scratch);
    stored_entry *copies = TR_NEW_ARRAY(scratch, stored_entry, changes.count);
    for (int i = 0; i < changes.count; i++)
        if (changes.items[i].definition) copies[i] = clone_entry(scratch, changes.items[i]);
    reserve_entries(self, self->entries.count + (size_t)changes.count);
    for (int i = 0; i < changes.count; i++) {
        if (copies[i].memory)
            put_entry(self, copies[i]);
        else
            remove_entries(self, changes.items[i].key);
    }
    return TR_OK;
}

static void destroy_catalog(tr_catalog *catalog) {
    memory_catalog *self = (memory_catalog *)catalog;
    for (size_t i = 0; i < self->entries.count; i++) tr_shared_arena_release(self->entries.items[i].memory);
    free(self->entries.items);
    free(self);
}

tr_catalog *tr_memory_catalog_create(void) {
    static const tr_catalog_ops ops = {
        .get_entry = get_entry, .list_keys = list_keys, .apply_changes = apply_changes, .destroy = destroy_catalog};
    memory_catalog *self = tr_alloc(sizeof *self);
    self->base.ops = &ops;
    return &self->base;
}

tr_catalog *tr_memory_catalog_fork(const tr_catalog *source) {
    const memory_catalog *original = (const memory_catalog *)source;
    memory_catalog *self = (memory_catalog *)tr_memory_catalog_create();
    TR_ON_UNWIND(destroy_catalog, &self->base);
    for (size_t i = 0; i < original->entries.count; i++) {
        TR_APPEND(self->entries, original->entries.items[i]);
        tr_shared_arena_retain(original->entries.items[i].memory);
    }
    return &self->base;
}

tr_catalog_entries tr_memory_catalog_list_entries(const tr_catalog *catalog, tr_arena *arena) {
    const memory_catalog *self = (const memory_catalog *)catalog;
    tr_catalog_entries entries = {};
    for (size_t i = 0; i < self->entries.count; i++) TR_PUSH(arena, entries, self->entries.items[i].entry);
    return entries;
}
