/* structural_index.h: a bitmap of the input bytes that a text scanner must inspect, as in simdjson: control characters,
 * non-ASCII bytes, and three characters that the format selects. Finding the end of a string or a field then takes one
 * load and one bit scan. */
#pragma once

#include "base/buffer.h"

typedef enum { TR_SIMD_PORTABLE, TR_SIMD_SSE2, TR_SIMD_AVX2, TR_SIMD_AVX512 } tr_simd_level;

typedef struct {
    char characters[3];
    tr_simd_level simd_level;
    const char *start, *end;
    /* Bytes are indexed slightly ahead of the scanner, while they are in L1. From here on, every bit is set. */
    const char *indexed_end;
    const char *refill_threshold; /* A scan at or after this position must extend the index first. */
    tr_buffer bits;
} tr_structural_index;

tr_simd_level tr_detect_simd_level(void);
tr_structural_index tr_structural_index_make(char first, char second, char third);
void tr_structural_index_free(tr_structural_index *index);
void tr_structural_index_reset(tr_structural_index *index, const char *start,
                               const char *end); /* Zero bytes follow `end`, as for a cursor. */
void tr_structural_index_extend(tr_structural_index *index, const char *at);

/* Call before scanning from `at`, and again where a scan stops at a byte of no interest. */
TR_INLINE void tr_structural_index_ensure(tr_structural_index *index, const char *at) {
    if (TR_UNLIKELY(at >= index->refill_threshold)) tr_structural_index_extend(index, at);
}

TR_INLINE uint64_t tr_load_word(const void *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* The first indexed byte at or after `at`; at the latest the zero at `end`. Two words are tested without a branch,
 * because text of varying length would cause mispredictions. */
TR_INLINE const char *tr_find_structural(const tr_structural_index *index, const char *at) {
    const char *bits = index->bits.data;
    for (size_t offset = (size_t)(at - index->start);; offset += 112, at += 112) {
        uint64_t near = tr_load_word(bits + offset / 8) >> offset % 8;
        uint64_t far = tr_load_word(bits + offset / 8 + 7) >> offset % 8;
        uint64_t skip = -(uint64_t)(near == 0), word = near | (far & skip);
        if (TR_LIKELY(word)) return at + (skip & 56) + (unsigned)__builtin_ctzll(word);
    }
}

/* The same, optimized for a short distance. */
TR_INLINE const char *tr_find_near_structural(const tr_structural_index *index, const char *at) {
    size_t offset = (size_t)(at - index->start);
    uint64_t word = tr_load_word(index->bits.data + offset / 8) >> offset % 8;
    return TR_LIKELY(word) ? at + (unsigned)__builtin_ctzll(word) : tr_find_structural(index, at);
}
