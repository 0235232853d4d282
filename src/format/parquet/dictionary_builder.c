#include "format/parquet/dictionary_builder.h"

#include <stdlib.h>

#include "base/hash.h"

static constexpr int MIN_SLOT_BITS = 6;
static constexpr size_t BLOCK_VALUES = 64;
static constexpr size_t MAX_CACHED_ENTRIES = 1024;
static constexpr size_t SLOTS_PER_ENTRY = 4; /* A probe that passes another entry is a mispredicted branch. */

TR_INLINE size_t get_first_slot(uint64_t key, int slot_bits) {
    return (key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - slot_bits);
}

static void grow_slots(tr_dictionary_builder *self) {
    int slot_bits = TR_MAX(self->slot_bits + 2, MIN_SLOT_BITS);
    size_t mask = ((size_t)1 << slot_bits) - 1;
    uint32_t *slots = tr_alloc((mask + 1) * sizeof *slots);
    for (size_t code = 0; code < self->entries.count; code++) {
        size_t slot = get_first_slot(self->entries.items[code].key, slot_bits);
        while (slots[slot]) slot = (slot + 1) & mask;
        slots[slot] = (uint32_t)code + 1;
    }
    free(self->slots);
    self->slots = slots;
    self->slot_bits = slot_bits;
}

static uint32_t add_entry(tr_dictionary_builder *self, const tr_parquet_leaf_spec *leaf, uint64_t key, tr_bytes value,
                          size_t slot) {
    tr_parquet_write_plain_value(leaf, value, &self->page);
    TR_APPEND(self->entries,
              (tr_dictionary_entry){key, (uint32_t)(self->page.length - value.length), (uint32_t)value.length});
    self->slots[slot] = (uint32_t)self->entries.count;
    if (self->entries.count * SLOTS_PER_ENTRY > (size_t)1 << self->slot_bits) grow_slots(self);
    return (uint32_t)self->entries.count;
}

/* `key_width` is that of values that are their own keys; otherwise 0. */
TR_INLINE tr_bytes get_value(const tr_parquet_leaf_spec *leaf, const char *physical, size_t index, size_t key_width) {
    return key_width ? (tr_bytes){physical + index * key_width, key_width}
                     : tr_parquet_get_physical_value(leaf, physical, index);
}

TR_INLINE uint32_t find_or_add(tr_dictionary_builder *self, const tr_parquet_leaf_spec *leaf, uint64_t key,
                               tr_bytes value, size_t key_width) {
    size_t slot = get_first_slot(key, self->slot_bits);
    uint32_t found;
    while ((found = self->slots[slot]) &&
           (self->entries.items[found - 1].key != key ||
            (!key_width && !tr_bytes_equal(tr_dictionary_builder_get_value(self, found - 1), value))))
        slot = (slot + 1) & (((size_t)1 << self->slot_bits) - 1);
    return (found ? found : add_entry(self, leaf, key, value, slot)) - 1;
}

/* A lookup in a large dictionary misses the cache at the slot, the entry and the text, so each is a separate pass. */
TR_INLINE void prefetch_entries(const tr_dictionary_builder *self, const uint64_t *keys, size_t count,
                                size_t key_width) {
    uint32_t indexes[BLOCK_VALUES];
    for (size_t i = 0; i < count; i++) {
        const uint32_t found = self->slots[get_first_slot(keys[i], self->slot_bits)];
        indexes[i] = found - (found > 0);
        __builtin_prefetch(&self->entries.items[indexes[i]]);
    }
    for (size_t i = 0; !key_width && i < count; i++)
        __builtin_prefetch(tr_dictionary_builder_get_value(self, indexes[i]).data);
}

TR_INLINE void encode(tr_dictionary_builder *self, const tr_parquet_leaf_spec *leaf, const char *physical, size_t count,
                      size_t key_width, uint32_t *restrict codes) {
    for (size_t first = 0; first < count; first += BLOCK_VALUES) {
        const size_t block_count = TR_MIN(count - first, BLOCK_VALUES);
        uint64_t keys[BLOCK_VALUES];
        for (size_t i = 0; i < block_count; i++) {
            const tr_bytes value = get_value(leaf, physical, first + i, key_width);
            keys[i] = key_width ? 0 : tr_hash(value);
            if (key_width) memcpy(&keys[i], value.data, key_width);
        }
        if (self->entries.count > MAX_CACHED_ENTRIES) prefetch_entries(self, keys, block_count, key_width);
        for (size_t i = 0; i < block_count; i++)
            codes[first + i] =
                find_or_add(self, leaf, keys[i], get_value(leaf, physical, first + i, key_width), key_width);
    }
}

void tr_dictionary_builder_encode(tr_dictionary_builder *self, const tr_parquet_leaf_spec *leaf, const char *physical,
                                  size_t count, uint32_t *codes) {
    if (!self->slots) grow_slots(self);
    if (leaf->width == 4)
        encode(self, leaf, physical, count, 4, codes);
    else if (leaf->width == 8)
        encode(self, leaf, physical, count, 8, codes);
    else
        encode(self, leaf, physical, count, 0, codes);
}

void tr_dictionary_builder_free(tr_dictionary_builder *self) {
    tr_buffer_free(&self->page);
    free(self->entries.items);
    free(self->slots);
    *self = (tr_dictionary_builder){};
}
