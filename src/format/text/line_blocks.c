#include "format/text/line_blocks.h"

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 [[gnu::target("avx2,bmi,bmi2")]]

enum { VECTOR_BYTES = sizeof(__m256i), PAIR_BYTES = 2 * VECTOR_BYTES, MAX_DIGITS = sizeof(__m128i) };

/* A line feed may be found up to a pair of vectors past the limit, and a string's scan loads up to two pairs past that.
 * The input's padding covers one of the three. */
static constexpr ptrdiff_t UNREAD_BYTES = 3 * PAIR_BYTES - TR_INPUT_PADDING;
static_assert(TR_BLOCK_PADDING >= 2 * PAIR_BYTES);
/* The kernel's copy pushes part of the input out of the L2 cache. */
static constexpr size_t PREFETCH_BYTES = 8 << 10;

AVX2 TR_INLINE __m256i load_vector(const char *at) { return _mm256_loadu_si256((const __m256i *)at); }
AVX2 TR_INLINE uint64_t get_mask(__m256i lanes) { return (uint32_t)_mm256_movemask_epi8(lanes); }

/* Stores the positions of the first `max_count` line feeds in the pairs of vectors that start before `limit`, and
 * returns their number. Most pairs have at most one, which is stored without a branch. */
AVX2 static size_t find_line_feeds(const char *at, const char *limit, const char **positions, size_t max_count) {
    const __m256i line_feed = _mm256_set1_epi8('\n');
    size_t count = 0;
    for (; at < limit && count < max_count; at += PAIR_BYTES) {
        uint64_t mask = get_mask(_mm256_cmpeq_epi8(load_vector(at), line_feed)) |
                        get_mask(_mm256_cmpeq_epi8(load_vector(at + VECTOR_BYTES), line_feed)) << VECTOR_BYTES;
        _mm_prefetch((const char *)((uintptr_t)at + PREFETCH_BYTES), _MM_HINT_T1);
        positions[count] = at + _tzcnt_u64(mask);
        count += mask != 0;
        while (TR_UNLIKELY(mask &= mask - 1) && count < max_count) positions[count++] = at + _tzcnt_u64(mask);
    }
    return count;
}

/* ---- Values ---- */

/* A bit for each quote, backslash, control character and non-ASCII byte in the vector at `at`. Flipping one bit maps
 * the quote to the space, directly above the control characters. */
AVX2 TR_INLINE uint64_t match_structural(const char *at) {
    const __m256i bytes = load_vector(at);
    return get_mask(_mm256_cmpgt_epi8(_mm256_set1_epi8(' ' + 1), bytes ^ _mm256_set1_epi8('"' ^ ' ')) |
                    _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
}

/* The first such byte, which is at the latest the line feed. Two pairs are tested without a branch, because text of
 * varying length would cause mispredictions. */
AVX2 TR_INLINE const char *find_string_end(const char *at) {
    for (;; at += 2 * PAIR_BYTES) {
        const uint64_t near = _tzcnt_u64(match_structural(at) | match_structural(at + VECTOR_BYTES) << VECTOR_BYTES);
        const uint64_t far = _tzcnt_u64(match_structural(at + PAIR_BYTES) |
                                        match_structural(at + PAIR_BYTES + VECTOR_BYTES) << VECTOR_BYTES);
        const uint64_t length = near + far * (near / PAIR_BYTES);
        if (TR_LIKELY(length < 2 * PAIR_BYTES)) return at + length;
    }
}

AVX2 TR_INLINE const char *find_short_string_end(const char *at) {
    const uint64_t mask = match_structural(at);
    return TR_LIKELY(mask) ? at + _tzcnt_u64(mask) : find_string_end(at + VECTOR_BYTES);
}

/* The value of the first `count` of `digits`, each a byte from 0 to 9. */
AVX2 TR_INLINE int64_t combine_digits(__m128i digits, size_t count) {
    static constexpr int8_t right_alignments[2 * MAX_DIGITS] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                                                -1, -1, -1, -1, -1, 0,  1,  2,  3,  4,  5,
                                                                6,  7,  8,  9,  10, 11, 12, 13, 14, 15};
    digits = _mm_shuffle_epi8(digits, _mm_loadu_si128((const __m128i *)(right_alignments + count)));
    const __m128i pairs = _mm_maddubs_epi16(digits, _mm_set1_epi16(10 | 1 << 8));
    const __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(100 | 1 << 16));
    const __m128i eights = _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(10'000 | 1 << 16));
    const uint64_t halves = (uint64_t)_mm_cvtsi128_si64(eights);
    return (int64_t)((halves & UINT32_MAX) * 100'000'000 + (halves >> 32));
}

/* Reads a positive integer of up to MAX_DIGITS digits; the next literal rejects any further digit. `value` may be
 * nullptr. */
AVX2 TR_INLINE const char *read_positive_integer(const char *at, int64_t *value) {
    const __m128i digits = _mm_loadu_si128((const __m128i *)at) ^ _mm_set1_epi8('0');
    const uint32_t non_digits = (uint32_t)_mm_movemask_epi8(_mm_adds_epu8(digits, _mm_set1_epi8(INT8_MAX - 9)));
    const size_t count = _tzcnt_u64(non_digits | 1 << MAX_DIGITS);
    if (value) *value = combine_digits(digits, count);
    return at + count;
}

/* ---- Steps ---- */

typedef struct {
    const char *positions[1 + TR_BLOCK_LINES];
    size_t line_count; /* Those that have matched so far. */
    size_t first_row;
} line_block;

/* Applies `step`, whose action is `action`, to each line, and ends the block at the first that does not match.
 * `has_column` is whether `step` has `values`. */
AVX2 TR_INLINE void apply_step(tr_template_step *step, tr_step_action action, bool has_column, line_block *block) {
    /* Local copies, so that the compiler knows that stores to the column do not alias them. */
    const tr_template_step copy = *step;
    const size_t line_count = block->line_count, first_row = block->first_row;
    size_t line = 0;
    for (; line < line_count && TR_LIKELY(tr_step_matches_literal(&copy, block->positions[line])); line++) {
        const char *at = block->positions[line] + copy.length, *end = at;
        const size_t row = first_row + line;
        if (action == TR_STEP_STRING || action == TR_STEP_SHORT_STRING) {
            end = action == TR_STEP_STRING ? find_string_end(at) : find_short_string_end(at);
            if (has_column) TR_VALUES(&copy, tr_bytes)[row] = (tr_bytes){at, (size_t)(end - at)};
        } else if (action == TR_STEP_INTEGER && TR_LIKELY(*at >= '1' && *at <= '9')) {
            end = read_positive_integer(at, has_column ? &TR_VALUES(&copy, int64_t)[row] : nullptr);
        } else if (action != TR_STEP_NO_VALUE) {
            end = action == TR_STEP_TIMESTAMP
                      ? tr_fast_parse_timestamp(at, &step->minute, true, &TR_VALUES(&copy, int64_t)[row])
                      : tr_step_read_scalar(step, at, row);
            if (TR_UNLIKELY(!end)) break;
        }
        block->positions[line] = end;
    }
    block->line_count = line;
}

AVX2 TR_INLINE void dispatch_on_column(tr_template_step *step, tr_step_action action, line_block *block) {
    if (step->values)
        apply_step(step, action, true, block);
    else
        apply_step(step, action, false, block);
}

AVX2 static void dispatch_step(tr_template_step *step, line_block *block) {
    switch (step->action) {
    case TR_STEP_STRING: dispatch_on_column(step, TR_STEP_STRING, block); break;
    case TR_STEP_SHORT_STRING: dispatch_on_column(step, TR_STEP_SHORT_STRING, block); break;
    case TR_STEP_INTEGER: dispatch_on_column(step, TR_STEP_INTEGER, block); break;
    case TR_STEP_TIMESTAMP: apply_step(step, TR_STEP_TIMESTAMP, true, block); break;
    case TR_STEP_OTHER_VALUE: apply_step(step, TR_STEP_OTHER_VALUE, step->values, block); break;
    default: apply_step(step, TR_STEP_NO_VALUE, false, block);
    }
}

/* No value spans a line feed, so a line that matches every step is one whole record. */
bool tr_read_line_blocks(tr_template_step *steps, size_t step_count, const char **at, const char *end, size_t *row,
                         size_t max_rows) {
    while (*row < max_rows && end - *at > UNREAD_BYTES) {
        line_block block;
        const size_t found_count =
            find_line_feeds(*at, end - UNREAD_BYTES, block.positions + 1, TR_MIN(max_rows - *row, TR_BLOCK_LINES));
        if (found_count == 0) break;
        block.positions[0] = *at;
        for (size_t line = 1; line < found_count; line++) block.positions[line]++;
        block.line_count = found_count;
        block.first_row = *row;
        for (size_t i = 0; i < step_count; i++) dispatch_step(&steps[i], &block);
        if (block.line_count) *at = block.positions[block.line_count - 1];
        *row += block.line_count;
        if (block.line_count < found_count) return false;
    }
    return true;
}

size_t tr_read_delimited_lines(tr_template_step *steps, size_t step_count, const char *const *starts, size_t line_count,
                               size_t first_row) {
    line_block block = {.line_count = line_count, .first_row = first_row};
    memcpy(block.positions, starts, line_count * sizeof *starts);
    for (size_t i = 0; i < step_count; i++) dispatch_step(&steps[i], &block);
    size_t matched_count = 0;
    while (matched_count < block.line_count && block.positions[matched_count] == starts[matched_count + 1])
        matched_count++;
    return matched_count;
}

#else

size_t tr_read_delimited_lines(tr_template_step *steps, size_t step_count, const char *const *starts, size_t line_count,
                               size_t first_row) {
    return 0;
}

bool tr_read_line_blocks(tr_template_step *steps, size_t step_count, const char **at, const char *end, size_t *row,
                         size_t max_rows) {
    return true;
}

#endif
