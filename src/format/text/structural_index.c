#include "format/text/structural_index.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { BLOCK_BYTES = 64, STRIDE_BYTES = 8192, MARGIN_BYTES = 1024, GUARD_BITS_BYTES = 64 };

static void index_portable(const char *text, size_t blocks, const char characters[3], uint8_t *bits) {
    for (size_t i = 0; i < blocks * 8; i++) {
        unsigned byte = 0;
        for (int bit = 0; bit < 8; bit++) {
            char c = text[i * 8 + bit];
            byte |=
                (unsigned)(((signed char)c < ' ') | (c == characters[0]) | (c == characters[1]) | (c == characters[2]))
                << bit;
        }
        bits[i] = (uint8_t)byte;
    }
}

#ifdef __x86_64__
static void index_sse2(const char *text, size_t blocks, const char characters[3], uint8_t *bits) {
    const __m128i a = _mm_set1_epi8(characters[0]), b = _mm_set1_epi8(characters[1]), c = _mm_set1_epi8(characters[2]);
    const __m128i space = _mm_set1_epi8(' ');
    for (size_t i = 0; i < blocks * 4; i++) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)text + i);
        __m128i hits = _mm_cmpgt_epi8(space, bytes) | _mm_cmpeq_epi8(bytes, a) | _mm_cmpeq_epi8(bytes, b) |
                       _mm_cmpeq_epi8(bytes, c);
        ((uint16_t *)bits)[i] = (uint16_t)_mm_movemask_epi8(hits);
    }
}

__attribute__((target("avx2"))) static void index_avx2(const char *text, size_t blocks, const char characters[3],
                                                       uint8_t *bits) {
    const __m256i a = _mm256_set1_epi8(characters[0]), b = _mm256_set1_epi8(characters[1]),
                  c = _mm256_set1_epi8(characters[2]);
    const __m256i space = _mm256_set1_epi8(' ');
#pragma GCC unroll 4
    for (size_t i = 0; i < blocks * 2; i++) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)text + i);
        __m256i hits = _mm256_cmpgt_epi8(space, bytes) | _mm256_cmpeq_epi8(bytes, a) | _mm256_cmpeq_epi8(bytes, b) |
                       _mm256_cmpeq_epi8(bytes, c);
        ((uint32_t *)bits)[i] = (uint32_t)_mm256_movemask_epi8(hits);
    }
}

__attribute__((target("avx512bw"))) static void index_avx512(const char *text, size_t blocks, const char characters[3],
                                                             uint8_t *bits) {
    const __m512i a = _mm512_set1_epi8(characters[0]), b = _mm512_set1_epi8(characters[1]),
                  c = _mm512_set1_epi8(characters[2]);
    const __m512i space = _mm512_set1_epi8(' ');
#pragma GCC unroll 4
    for (size_t i = 0; i < blocks; i++) {
        __m512i bytes = _mm512_loadu_si512(text + i * BLOCK_BYTES);
        __mmask64 plain = _mm512_mask_cmpneq_epi8_mask(_mm512_cmpge_epi8_mask(bytes, space), bytes, a);
        plain = _mm512_mask_cmpneq_epi8_mask(_mm512_mask_cmpneq_epi8_mask(plain, bytes, b), bytes, c);
        ((uint64_t *)bits)[i] = _knot_mask64(plain);
    }
}
#endif

tr_simd_level tr_detect_simd_level(void) {
#ifdef __x86_64__
    /* Processors with AVX-512 but without VBMI2 are the older ones, which slow their clock to use it. */
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2")) return TR_SIMD_AVX512;
    const bool has_bmi = __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
    return __builtin_cpu_supports("avx2") && has_bmi ? TR_SIMD_AVX2 : TR_SIMD_SSE2;
#else
    return TR_SIMD_PORTABLE;
#endif
}

tr_structural_index tr_structural_index_make(char first, char second, char third) {
    return (tr_structural_index){.characters = {first, second, third}, .simd_level = tr_detect_simd_level()};
}

void tr_structural_index_free(tr_structural_index *index) { tr_buffer_free(&index->bits); }

void tr_structural_index_reset(tr_structural_index *index, const char *start, const char *end) {
    index->start = index->indexed_end = index->refill_threshold = start;
    index->end = end;
    memset(tr_buffer_reserve(&index->bits, (size_t)(end - start + BLOCK_BYTES) / 8 + GUARD_BITS_BYTES), 0xFF,
           GUARD_BITS_BYTES);
}

void tr_structural_index_extend(tr_structural_index *index, const char *at) {
    if (index->indexed_end >= index->end) return;
    size_t done = (size_t)(index->indexed_end - index->start);
    /* The stride starts small, for the sake of small batches. */
    size_t end_offset = (size_t)(at - index->start) + TR_MIN(done + 2 * MARGIN_BYTES, STRIDE_BYTES);
    size_t blocks = (TR_MIN(end_offset, (size_t)(index->end - index->start)) - done + BLOCK_BYTES - 1) / BLOCK_BYTES;
    uint8_t *bits = (uint8_t *)index->bits.data + done / 8;
    switch (index->simd_level) {
#ifdef __x86_64__
    case TR_SIMD_AVX512: index_avx512(index->indexed_end, blocks, index->characters, bits); break;
    case TR_SIMD_AVX2: index_avx2(index->indexed_end, blocks, index->characters, bits); break;
    case TR_SIMD_SSE2: index_sse2(index->indexed_end, blocks, index->characters, bits); break;
#endif
    default: index_portable(index->indexed_end, blocks, index->characters, bits);
    }
    memset(bits + blocks * 8, 0xFF, GUARD_BITS_BYTES);
    index->indexed_end += blocks * BLOCK_BYTES;
    index->refill_threshold = index->indexed_end < index->end ? index->indexed_end - MARGIN_BYTES : index->end + 1;
}
