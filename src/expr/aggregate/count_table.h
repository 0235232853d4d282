/* count_table.h: a pointer-free hash table from values to flags and counters, stored in one buffer. The slots come
 * first, followed by the values that do not fit in a slot. The layout is part of the checkpoint format. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

typedef struct {
    uint32_t slots, used;
} tr_count_table_size;

typedef struct {
    tr_buffer *buffer;
    tr_count_table_size *size;
    int counter_count; /* Counters per value. If nonzero, a value whose counters are all 0 may be dropped. */
} tr_count_table;

typedef struct {
    uint64_t word; /* A value of up to 8 bytes, or the offset of a longer one. */
    uint32_t tag;  /* 28 bits of hash, then the length + 1 or TR_COUNT_KEY_LONG. 0 in a free slot. */
    uint32_t flags;
    int64_t counts[];
} tr_count_slot;

typedef struct {
    union {
        uint64_t word;
        const char *data;
    };
    uint32_t tag, length;
} tr_count_key;

constexpr int TR_COUNT_KEY_LONG = 15;

TR_INLINE tr_count_key tr_count_key_make(tr_bytes value) {
    tr_count_key key = {.length = (uint32_t)value.length};
    if (value.length > sizeof key.word) {
        key.data = value.data;
        key.tag = (uint32_t)tr_hash(value) | TR_COUNT_KEY_LONG;
        return key;
    }
    if (value.length == sizeof key.word) {
        memcpy(&key.word, value.data, sizeof key.word);
    } else {
        for (size_t i = 0; i < value.length; i++) key.word |= (uint64_t)(uint8_t)value.data[i] << (8 * i);
    }
    uint64_t mixed = key.word * UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    key.tag = ((uint32_t)(mixed >> 32) & ~(uint32_t)TR_COUNT_KEY_LONG) | (key.length + 1);
    return key;
}

TR_INLINE size_t tr_count_table_get_slot_bytes(tr_count_table table) {
    return sizeof(tr_count_slot) + sizeof(int64_t) * table.counter_count;
}
TR_INLINE tr_count_slot *tr_count_table_get_slot(tr_count_table table, size_t index) {
    return (tr_count_slot *)(table.buffer->data + index * tr_count_table_get_slot_bytes(table));
}
TR_INLINE size_t tr_count_table_get_bucket(tr_count_table table, uint32_t tag) {
    return (uint64_t)tag * table.size->slots >> 32;
}
static inline uint32_t tr_count_table_get_index(tr_count_table table, const tr_count_slot *slot) {
    return (uint32_t)((size_t)((const char *)slot - table.buffer->data) / tr_count_table_get_slot_bytes(table));
}

static inline bool tr_count_slot_is_live(tr_count_table table, const tr_count_slot *slot) {
    for (int i = 0; i < table.counter_count; i++)
        if (slot->counts[i]) return true;
    return table.counter_count == 0;
}

/* The result is valid until the table is next modified. */
static inline tr_bytes tr_count_table_get_value(tr_count_table table, const tr_count_slot *slot) {
    uint32_t length = slot->tag & TR_COUNT_KEY_LONG;
    if (length != TR_COUNT_KEY_LONG) return (tr_bytes){(const char *)&slot->word, length - 1};
    const char *stored = (const char *)tr_count_table_get_slot(table, table.size->slots) + slot->word;
    memcpy(&length, stored, sizeof length);
    return (tr_bytes){stored + sizeof length, length};
}

/* Returns the key's slot, or the free slot where it belongs. The table must have at least one slot. */
TR_INLINE tr_count_slot *tr_count_table_probe(tr_count_table table, tr_count_key key) {
    for (size_t index = tr_count_table_get_bucket(table, key.tag);; index = (index + 1) & (table.size->slots - 1)) {
        tr_count_slot *slot = tr_count_table_get_slot(table, index);
        if (slot->tag == 0) return slot;
        if (slot->tag != key.tag) continue;
        if (key.length <= sizeof key.word
                ? slot->word == key.word
                : tr_bytes_equal(tr_count_table_get_value(table, slot), (tr_bytes){key.data, key.length}))
            return slot;
    }
}

TR_INLINE bool tr_count_table_has_capacity(tr_count_table table, size_t additional_count) {
    return (table.size->used + additional_count) * 4 <= (size_t)table.size->slots * 3;
}

/* Reserves capacity for `additional_count` new values. Returns true if the slots have moved. */
bool tr_count_table_reserve(tr_count_table table, size_t additional_count);
tr_count_slot *tr_count_table_insert(tr_count_table table, tr_count_key key); /* The key must be absent. */

/* For a key that fits in a slot, in a table with capacity for it. Whether a key is new is unpredictable, so both cases
 * take the same branches. */
TR_INLINE tr_count_slot *tr_count_table_put_short_key(tr_count_table table, tr_count_key key) {
    for (size_t index = tr_count_table_get_bucket(table, key.tag);; index = (index + 1) & (table.size->slots - 1)) {
        tr_count_slot *slot = tr_count_table_get_slot(table, index);
        const uint64_t difference = (slot->tag ^ key.tag) | (slot->word ^ key.word);
        if (TR_MIN(difference, (uint64_t)slot->tag) != 0) continue;
        table.size->used += slot->tag == 0;
        slot->word = key.word;
        slot->tag = key.tag;
        return slot;
    }
}

/* Returns the key's slot. A new slot has zeroed flags and counters. */
TR_INLINE tr_count_slot *tr_count_table_find_or_insert(tr_count_table table, tr_count_key key) {
    if (key.length <= sizeof key.word && TR_LIKELY(tr_count_table_has_capacity(table, 1)))
        return tr_count_table_put_short_key(table, key);
    tr_count_slot *slot = table.size->slots ? tr_count_table_probe(table, key) : nullptr;
    return slot && slot->tag ? slot : tr_count_table_insert(table, key);
}

/* Returns the next occupied slot, or nullptr. Start with `*index` set to 0. */
static inline tr_count_slot *tr_count_table_next(tr_count_table table, size_t *index) {
    while (*index < table.size->slots) {
        tr_count_slot *slot = tr_count_table_get_slot(table, (*index)++);
        if (slot->tag) return slot;
    }
    return nullptr;
}

void tr_count_table_add_counts(tr_count_table into, tr_count_table from);
