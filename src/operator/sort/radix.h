/* radix.h: a stable radix sort of packed rows by key. No key may be a prefix of another. */
#pragma once

#include "base/arena.h"
#include "operator/packed_row.h"

constexpr int TR_PREFIX_BYTES = 8;

/* The 8 key bytes from offset `depth` as a big-endian integer, padded with zeros. */
static inline uint64_t tr_get_sort_key_prefix(tr_bytes key, size_t depth) {
    if (key.length >= depth + TR_PREFIX_BYTES) return tr_load_big_endian_word(key.data + depth);
    if (key.length >= TR_PREFIX_BYTES && key.length > depth)
        return tr_load_big_endian_word(key.data + key.length - TR_PREFIX_BYTES)
               << 8 * (depth + TR_PREFIX_BYTES - key.length);
    uint64_t prefix = 0;
    for (size_t i = depth; i < key.length; i++) prefix |= (uint64_t)(uint8_t)key.data[i] << (56 - 8 * (i - depth));
    return prefix;
}

/* Returns pointers to the `count` records in `records`, in sorted order. */
const char **tr_sort_packed_rows(tr_arena *arena, tr_bytes records, size_t count);
