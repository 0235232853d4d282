/* hash_table.c: a map's hash table and the entries in it. */
#include <stdlib.h>

#include "state/internal.h"

enum { FIRST_CAPACITY = 16, MAX_KEY_BYTES = (1 << 30) - 1 };
enum { MIN_SCANNED_ENTRIES = 128, SCANNED_PER_NEW_ENTRY = 4, MALLOC_OVERHEAD_BYTES = 16 };

static constexpr size_t FAST_GROWTH_FACTOR = 8;
static constexpr size_t MAX_FAST_GROWTH_CAPACITY = 1 << 16;
static constexpr size_t SLOTS_PER_REHASH = 256;

static size_t get_entry_bytes(const tr_map *map, size_t key_length) {
    return sizeof(tr_entry) + map->state->key_offset + key_length;
}

/* Inserts `slot` at the first free index from `at` on. */
static void insert_slot(tr_hash_slot *slots, size_t mask, size_t at, tr_hash_slot slot) {
    while (slots[at].ref) at = (at + 1) & mask;
    slots[at] = slot;
}

static size_t get_capacity_for(size_t entry_count) {
    size_t capacity = FIRST_CAPACITY;
    while (entry_count * 8 >= capacity * 5) capacity *= 2;
    return capacity;
}

/* A table doubles, but approaches the size of its predecessor in larger steps, which rehash few of its entries. */
static size_t choose_next_capacity(const tr_map *map) {
    const size_t doubled = TR_MAX(map->table.capacity * 2, FIRST_CAPACITY);
    size_t capacity = TR_MIN(get_capacity_for(map->state->expected_entry_count), MAX_FAST_GROWTH_CAPACITY);
    while (capacity / FAST_GROWTH_FACTOR >= doubled) capacity /= FAST_GROWTH_FACTOR;
    return TR_MAX(capacity, doubled);
}

/* Slots hold their hashes, so growing reads no entry and writes almost in order. The occupied slots are gathered first,
 * since a branch on each would be unpredictable. */
static void grow_table(tr_hash_table *table, size_t capacity) {
    tr_hash_slot *slots = tr_pages_alloc(capacity * sizeof *slots);
    for (size_t first = 0; first < table->capacity; first += SLOTS_PER_REHASH) {
        tr_hash_slot occupied[SLOTS_PER_REHASH];
        size_t count = 0;
        for (size_t at = first, end = TR_MIN(first + SLOTS_PER_REHASH, table->capacity); at < end; at++) {
            occupied[count] = table->slots[at];
            count += table->slots[at].ref != 0;
        }
        for (size_t i = 0; i < count; i++)
            insert_slot(slots, capacity - 1, occupied[i].hash & (capacity - 1), occupied[i]);
    }
    tr_pages_free(table->slots, table->capacity * sizeof *slots);
    table->slots = slots;
    table->capacity = capacity;
}

void tr_hash_table_reserve(tr_hash_table *table, size_t entry_count) {
    grow_table(table, get_capacity_for(entry_count));
}

/* Sets the `ref` of `header`, and its `dirty` if that is still in `dirty_refs`. The caller writes the header to the
 * cell in one piece: reading back a bit field that was just stored would stall the processor. */
TR_INLINE tr_entry *allocate_entry(tr_map *map, size_t bytes, bool may_reuse_cell, tr_entry *header) {
    tr_slab_allocator *slab = &map->table.entry_memory;
    tr_entry *entry = slab->free_cells && may_reuse_cell ? tr_slab_reuse_cell(slab, bytes) : nullptr;
    if (entry) {
        header->ref = entry->ref;
        header->dirty = entry->dirty && map->state->is_checkpointed;
        return entry;
    }
    size_t block;
    entry = tr_slab_alloc_new_cell(slab, bytes, &block);
    if (TR_UNLIKELY(block >> (32 - TR_REF_OFFSET_BITS))) {
        *entry = (tr_entry){.key_length = header->key_length, .deleted = true};
        tr_raise_out_of_memory();
    }
    header->ref =
        (uint32_t)(block << TR_REF_OFFSET_BITS | (size_t)((char *)entry - slab->blocks.items[block].data) / 8);
    return entry;
}

TR_INLINE tr_entry *add_entry(tr_map *map, tr_key key, bool may_reuse_cell) {
    tr_hash_table *table = &map->table;
    if (key.length > MAX_KEY_BYTES) tr_raise_out_of_memory();
    if ((table->count + table->tombstone_count) * 8 >= table->capacity * 5)
        grow_table(table, choose_next_capacity(map));
    tr_entry header = {(uint32_t)key.hash, (uint16_t)key.group, map->access_epoch, .key_length = key.length};
    tr_entry *entry = allocate_entry(map, get_entry_bytes(map, key.length), may_reuse_cell, &header);
    *entry = header;
    char *value = memset(tr_entry_get_value(entry), 0, map->state->key_offset);
    for (int i = 1; i < map->state->info.descriptor.btree_count; i++) ((tr_btree *)value)[i].field_index = (uint8_t)i;
    tr_bytes_put(value + map->state->key_offset, tr_key_get_bytes(key));
    insert_slot(table->slots, table->capacity - 1,
                tr_hash_table_start_probe(table, (uint32_t)key.hash, TR_WINDOW_REF_BITS),
                (tr_hash_slot){(uint32_t)key.hash, header.ref});
    return entry;
}

tr_entry *tr_hash_table_add(tr_map *map, tr_key key) {
    /* An active iterator would miss an entry that reuses a cell behind its position. */
    tr_entry *entry = add_entry(map, key, !map->is_iterating);
    map->table.count++;
    map->created_count++;
    return entry;
}

void tr_hash_table_add_tombstone(tr_map *map, tr_key key) {
    tr_entry *entry = add_entry(map, key, true);
    entry->is_stored = entry->is_tombstone = true;
    map->table.tombstone_count++;
    tr_entry_mark_dirty(map, entry);
}

/* Later slots of the same run move back into the gap, so no slot is marked as deleted. */
void tr_hash_table_remove(tr_map *map, tr_entry *entry) {
    tr_hash_table *table = &map->table;
    TR_APPEND(table->removed_entries, entry);
    size_t mask = table->capacity - 1, gap = entry->hash & mask;
    while (table->slots[gap].ref != entry->ref) gap = (gap + 1) & mask;
    for (size_t at = (gap + 1) & mask; table->slots[at].ref; at = (at + 1) & mask) {
        if (((at - table->slots[at].hash) & mask) < ((at - gap) & mask)) continue;
        table->slots[gap] = table->slots[at];
        gap = at;
    }
    table->slots[gap] = (tr_hash_slot){0};
    *(entry->is_tombstone ? &table->tombstone_count : &table->count) -= 1;
    entry->deleted = true;
}

TR_INLINE tr_entry *get_next_entry(const tr_map *map, tr_map_iterator *iterator, bool includes_tombstones) {
    const tr_slab_allocator *slab = &map->table.entry_memory;
    for (; iterator->block < slab->blocks.count; iterator->block++, iterator->offset = 0) {
        const tr_slab_block *block = &slab->blocks.items[iterator->block];
        while (TR_SLAB_FIRST_OFFSET + iterator->offset < block->used) {
            tr_entry *entry = (tr_entry *)(block->data + TR_SLAB_FIRST_OFFSET + iterator->offset);
            iterator->offset += tr_slab_get_cell_bytes(get_entry_bytes(map, entry->key_length));
            if (entry->deleted || (entry->is_tombstone && !includes_tombstones)) continue;
            /* A position never stays in a finished block, which may be freed and its number given to another. */
            if (TR_SLAB_FIRST_OFFSET + iterator->offset >= block->used && iterator->block + 1 != slab->current) {
                iterator->block++;
                iterator->offset = 0;
            }
            return entry;
        }
    }
    return nullptr;
}

tr_entry *tr_hash_table_next(const tr_map *map, tr_map_iterator *iterator) {
    return get_next_entry(map, iterator, false);
}
tr_entry *tr_hash_table_next_with_tombstones(const tr_map *map, tr_map_iterator *iterator) {
    return get_next_entry(map, iterator, true);
}

size_t tr_hash_table_next_values(const tr_map *map, tr_map_iterator *iterator, size_t max_count, void **values) {
    tr_map_iterator position = *iterator; /* A copy, which the stores to `values` cannot alias. */
    size_t count = 0;
    for (tr_entry *entry; count < max_count && (entry = get_next_entry(map, &position, false));)
        values[count++] = tr_entry_get_value(entry);
    *iterator = position;
    return count;
}

static void free_buffers(const tr_map *map, tr_entry *entry) {
    for (int i = 0; i < map->state->info.descriptor.buffer_count; i++)
        tr_buffer_free(&tr_entry_get_buffers(map, entry)[i]);
}

void tr_hash_table_free_removed(tr_map *map) {
    tr_hash_table *table = &map->table;
    while (table->removed_btree_entries.count)
        tr_btree_entry_free(map, table->removed_btree_entries.items[--table->removed_btree_entries.count]);
    while (table->removed_entries.count) {
        tr_entry *entry = table->removed_entries.items[--table->removed_entries.count];
        for (int i = 0; i < map->state->info.descriptor.btree_count; i++)
            tr_btree_free(map, &tr_entry_get_btrees(entry)[i]);
        free_buffers(map, entry);
        tr_slab_free(&table->entry_memory, entry, get_entry_bytes(map, entry->key_length));
    }
}

void tr_hash_table_free(tr_map *map) {
    tr_hash_table *table = &map->table;
    if (map->state->info.descriptor.buffer_count) {
        for (size_t i = 0; i < table->removed_entries.count; i++) free_buffers(map, table->removed_entries.items[i]);
        tr_map_iterator iterator = {0};
        for (tr_entry *entry; (entry = tr_hash_table_next(map, &iterator));) free_buffers(map, entry);
    }
    tr_pages_free(table->slots, table->capacity * sizeof *table->slots);
    tr_slab_clear(&table->entry_memory);
    tr_slab_clear(&table->btree_memory);
    free(table->dirty_refs.items);
    free(table->removed_entries.items);
    free(table->scanned_entries.items);
    free(table->removed_btree_entries.items);
    *table = (tr_hash_table){0};
    map->sweep = (tr_map_iterator){0};
    map->size_scan = (tr_buffer_size_scan){0};
}

/* Operators grow buffers without telling the store, so it goes round the entries, a few at each release, and adds them
 * up. A sample would not do: one hot key's buffer in it would stand for thousands. */
static size_t scan_buffer_sizes(tr_map *map) {
    tr_buffer_size_scan *scan = &map->size_scan;
    for (size_t remaining = MIN_SCANNED_ENTRIES + SCANNED_PER_NEW_ENTRY * map->created_count; remaining; remaining--) {
        tr_entry *entry = tr_hash_table_next(map, &scan->iterator);
        if (!entry) {
            *scan = (tr_buffer_size_scan){.last_pass_bytes = scan->bytes};
            break;
        }
        for (int i = 0; i < map->state->info.descriptor.buffer_count; i++) {
            size_t capacity = tr_entry_get_buffers(map, entry)[i].capacity;
            scan->bytes += capacity ? capacity + MALLOC_OVERHEAD_BYTES : 0;
        }
    }
    return TR_MAX(scan->bytes, scan->last_pass_bytes);
}

size_t tr_hash_table_measure_bytes(tr_map *map) {
    const tr_hash_table *table = &map->table;
    size_t buffer_bytes = map->state->info.descriptor.buffer_count ? scan_buffer_sizes(map) : 0;
    /* A table that is about to double counts with its successor, so that growing it does not exceed the limit. */
    size_t slot_count =
        (table->count + table->tombstone_count) * 32 >= table->capacity * 19 ? table->capacity * 2 : table->capacity;
    return slot_count * sizeof(tr_hash_slot) + table->entry_memory.bytes + table->btree_memory.bytes +
           table->dirty_refs.capacity * sizeof(uint32_t) + buffer_bytes;
}
