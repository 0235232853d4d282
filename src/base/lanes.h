/* lanes.h: 16-byte SIMD operations on text. Those that take a tr_bytes never read outside it. */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/buffer.h"

/* Compiles a function twice, and selects the version for AVX2 and BMI2 at load time if the CPU supports it. Disabled
 * under sanitizers, whose runtimes are not yet initialized at that point. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define TR_VECTORIZED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define TR_VECTORIZED
#endif

typedef int8_t tr_lanes __attribute__((vector_size(16)));
constexpr int TR_LANES = sizeof(tr_lanes);

TR_INLINE tr_lanes tr_lanes_load(const char *from) {
    tr_lanes lanes;
    memcpy(&lanes, from, TR_LANES);
    return lanes;
}

/* The sign bit of each lane, which is set where a comparison is true. */
TR_INLINE uint32_t tr_lanes_get_mask(tr_lanes lanes) {
#ifdef __SSE2__
    return (uint32_t)_mm_movemask_epi8((__m128i)lanes);
#else
    uint32_t bits = 0;
    for (int lane = 0; lane < TR_LANES; lane++) bits |= (uint32_t)(lanes[lane] < 0) << lane;
    return bits;
#endif
}

/* Selects bytes: sets all bits of each lane that it selects. */
typedef tr_lanes tr_lanes_predicate(tr_lanes block, const void *context);

constexpr size_t TR_MATCHED_BYTES = 64;

/* One bit for each of the next TR_MATCHED_BYTES bytes from offset `at` that `predicate` selects. Requires `at` <
 * `text.length`, and a text of at least TR_LANES bytes. Loads that would pass the end of the text overlap the last one
 * instead, so there is no branch. */
TR_INLINE uint64_t tr_lanes_match(tr_bytes text, size_t at, tr_lanes_predicate *predicate, const void *context) {
    const size_t last = text.length - TR_LANES, first = TR_MIN(at, last);
    uint64_t bits = 0;
    for (size_t offset = 0; offset < TR_MATCHED_BYTES; offset += TR_LANES) {
        const size_t from = TR_MIN(offset, last - first);
        bits |= (uint64_t)tr_lanes_get_mask(predicate(tr_lanes_load(text.data + first + from), context)) << from;
    }
    return bits >> (at - first);
}

TR_INLINE tr_lanes tr_lanes_select_byte(tr_lanes block, const void *byte) { return block == *(const int8_t *)byte; }

/* As tr_lanes_match, for the bytes that equal `byte`, in a text of any length. */
TR_INLINE uint64_t tr_lanes_match_byte(tr_bytes text, size_t at, char byte) {
    if (TR_LIKELY(text.length >= TR_LANES)) return tr_lanes_match(text, at, tr_lanes_select_byte, &byte);
    uint64_t bits = 0;
    for (size_t i = at; i < text.length; i++) bits |= (uint64_t)(text.data[i] == byte) << (i - at);
    return bits;
}

/* As tr_bytes_put, for a column of text. Words and names vary in length unpredictably, so all lengths from 4 to 16 take
 * the same branch. */
TR_INLINE char *tr_put_text(char *to, tr_bytes text) {
    if (text.length < 4 || text.length > 16) return tr_bytes_put(to, text);
    const size_t last = text.length - 4, inner = TR_MIN(last, 4);
    memcpy(to, text.data, 4);
    memcpy(to + inner, text.data + inner, 4);
    memcpy(to + last - inner, text.data + last - inner, 4);
    memcpy(to + last, text.data + last, 4);
    return to + text.length;
}

/* One bit for each of the 32 bytes at `at`, which must all be readable. */
TR_INLINE uint32_t tr_lanes_match_pair(const char *at, tr_lanes_predicate *predicate, const void *context) {
    return tr_lanes_get_mask(predicate(tr_lanes_load(at), context)) |
           tr_lanes_get_mask(predicate(tr_lanes_load(at + TR_LANES), context)) << TR_LANES;
}

/* Whether `predicate` selects a byte of `text`. The loads overlap, so that there is no byte-wise tail. */
TR_INLINE bool tr_lanes_match_any(tr_bytes text, tr_lanes_predicate *predicate, const void *context) {
    typedef uint32_t quarters __attribute__((vector_size(sizeof(tr_lanes))));
    if (text.length > TR_LANES) {
        tr_lanes found = predicate(tr_lanes_load(text.data + text.length - TR_LANES), context);
        for (size_t at = 0; at + TR_LANES < text.length; at += TR_LANES)
            found |= predicate(tr_lanes_load(text.data + at), context);
        return tr_lanes_get_mask(found) != 0;
    }
    if (text.length >= 4) {
        const size_t last = text.length - 4, inner = TR_MIN(last, 4);
        uint32_t a, b, c, d;
        memcpy(&a, text.data, 4);
        memcpy(&b, text.data + inner, 4);
        memcpy(&c, text.data + last - inner, 4);
        memcpy(&d, text.data + last, 4);
        return tr_lanes_get_mask(predicate((tr_lanes)(quarters){a, b, c, d}, context)) != 0;
    }
    if (text.length == 0) return false;
    const tr_lanes block = {(int8_t)text.data[0], (int8_t)text.data[text.length / 2],
                            (int8_t)text.data[text.length - 1]};
    return (tr_lanes_get_mask(predicate(block, context)) & 7) != 0;
}

/* Writes the escape sequence for `c`, of at most 6 bytes, and returns its end. */
typedef char *tr_escape_writer(char *to, char c);

/* Appends `text` to `out`, with an escape sequence for each byte that `predicate` selects. */
TR_INLINE void tr_append_escaped(tr_buffer *out, tr_bytes text, tr_lanes_predicate *predicate, const void *context,
                                 tr_escape_writer *write_escape) {
    enum { PAIR_BYTES = 2 * TR_LANES, CHUNK_BYTES = 512, MAX_ESCAPE_BYTES = 6 };
    char chunk[CHUNK_BYTES + PAIR_BYTES]; /* The padding allows copies of a fixed size. */
    for (size_t first = 0; first < text.length; first += CHUNK_BYTES) {
        const size_t length = TR_MIN(text.length - first, CHUNK_BYTES);
        memset(tr_bytes_put(chunk, (tr_bytes){text.data + first, length}), 0, PAIR_BYTES);
        char *to = tr_buffer_reserve(out, MAX_ESCAPE_BYTES * length + PAIR_BYTES);
        for (const char *at = chunk; at < chunk + length; at += PAIR_BYTES) {
            const size_t byte_count = TR_MIN((size_t)(chunk + length - at), PAIR_BYTES);
            size_t copied = 0;
            memcpy(to, at, PAIR_BYTES);
            uint32_t mask = tr_lanes_match_pair(at, predicate, context) & UINT32_MAX >> (PAIR_BYTES - byte_count);
            for (; mask; mask &= mask - 1) {
                const size_t index = (size_t)__builtin_ctz(mask);
                to = write_escape(to + index - copied, at[index]);
                copied = index + 1;
                memcpy(to, at + copied, PAIR_BYTES);
            }
            to += byte_count - copied;
        }
        out->length = (size_t)(to - out->data);
    }
}
