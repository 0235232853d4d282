#include "format/csv/simd_splitter.h"

static constexpr size_t CHUNK_BYTES = 64;

void tr_csv_block_allocate_index(tr_csv_block *block, tr_arena *arena) {
    const size_t capacity = TR_CSV_BLOCK_RECORDS * (size_t)block->field_count + 2 * CHUNK_BYTES;
    block->field_ends = TR_RAW_ARRAY(arena, uint32_t, capacity);
    block->escaped_fields = TR_RAW_ARRAY(arena, uint32_t, capacity);
}

#ifdef __x86_64__
#include <immintrin.h>
#include <pthread.h>

#define AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt,pclmul")]]

static constexpr size_t VECTOR_BYTES = sizeof(__m256i);
static constexpr size_t MAX_BLOCK_CHUNKS = 2048;
static constexpr size_t GROUP_CHUNKS = 16;
static constexpr int MAX_SKIPPED_BLOCKS = 64;
static constexpr size_t RECORD_CAPACITY = TR_CSV_BLOCK_RECORDS + 2 * CHUNK_BYTES;

/* Offsets are from the start of the block. The separators are the delimiters and line feeds outside quotes. */
typedef struct {
    size_t field_count, escaped_count, line_count, non_ascii_count;
    tr_csv_syntax syntax;                         /* The least that covers the indexed bytes. */
    uint32_t quoted_line_counts[RECORD_CAPACITY]; /* For each record, the line feeds inside its fields. */
    uint32_t non_ascii_chunks[MAX_BLOCK_CHUNKS];  /* Those that have or directly follow a non-ASCII byte. */
} block_index;

/* ---- Indexing ---- */

AVX2 TR_INLINE __m256i load_vector(const char *at) { return _mm256_loadu_si256((const __m256i *)at); }

AVX2 TR_INLINE uint64_t join_masks(__m256i low, __m256i high) {
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << VECTOR_BYTES;
}

AVX2 TR_INLINE uint64_t match_byte(const char *chunk, __m256i byte) {
    return join_masks(_mm256_cmpeq_epi8(load_vector(chunk), byte),
                      _mm256_cmpeq_epi8(load_vector(chunk + VECTOR_BYTES), byte));
}

/* Bit i of the result is the parity of bits 0 to i. */
AVX2 TR_INLINE uint64_t compute_prefix_parity(uint64_t bits) {
    return (uint64_t)_mm_cvtsi128_si64(_mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0));
}

AVX2 TR_INLINE size_t count_bits_below_lowest(uint64_t bits, uint64_t boundaries) {
    return (size_t)_mm_popcnt_u64(bits & ~boundaries & (boundaries - 1));
}

/* Appends the offsets of `bits`. It writes at least `min_count` items, so that the trip count is predictable. */
AVX2 TR_INLINE size_t append_offsets(uint32_t *offsets, size_t count, uint64_t bits, uint32_t base, size_t min_count) {
    const size_t added_count = (size_t)_mm_popcnt_u64(bits);
    uint32_t *to = offsets + count, *const end = to + TR_MAX(added_count, min_count);
    do {
        for (size_t i = 0; i < 4; i++, bits = _blsr_u64(bits)) {
            uint32_t offset = base + (uint32_t)_tzcnt_u64(bits);
            __asm__("" : "+r"(offset)); /* GCC would assemble a vector, which is slower than the stores. */
            *to++ = offset;
        }
    } while (to < end);
    return count + added_count;
}

/* One bit for each byte of a chunk. */
typedef struct {
    uint64_t candidates; /* Delimiters and line feeds. */
    uint64_t line_feeds, carriage_returns, quotes, quote_parity;
} chunk_masks;

/* Fills `masks` for the `chunk_count` chunks from `offset`, and updates the index's syntax and non-ASCII chunks. */
AVX2 TR_INLINE void classify_chunks(const tr_csv_scanner *scanner, uint32_t offset, size_t chunk_count,
                                    tr_csv_syntax syntax, chunk_masks *restrict masks, block_index *index) {
    const int quote_character = scanner->options.quote;
    const __m256i delimiter = _mm256_set1_epi8(*scanner->options.delimiter.data),
                  carriage_return = _mm256_set1_epi8('\r');
    const __m256i quote =
        quote_character == TR_NO_CHARACTER ? carriage_return : _mm256_set1_epi8((char)quote_character);
    const char *chunk = scanner->cursor->at + offset;
    __m256i quote_lanes = _mm256_setzero_si256(), carriage_return_lanes = _mm256_setzero_si256();
    size_t non_ascii_count = index->non_ascii_count;
    uint32_t follows_non_ascii = offset ? chunk[-1] & 0x80 : 0;
    for (size_t i = 0; i < chunk_count; i++, offset += CHUNK_BYTES, chunk += CHUNK_BYTES) {
        const __m256i low = load_vector(chunk), high = load_vector(chunk + VECTOR_BYTES);
        quote_lanes |= _mm256_cmpeq_epi8(low, quote) | _mm256_cmpeq_epi8(high, quote);
        carriage_return_lanes |= _mm256_cmpeq_epi8(low, carriage_return) | _mm256_cmpeq_epi8(high, carriage_return);
        masks[i].line_feeds = match_byte(chunk, _mm256_set1_epi8('\n'));
        masks[i].candidates = match_byte(chunk, delimiter) | masks[i].line_feeds;
        if (syntax != TR_CSV_PLAIN) {
            masks[i].carriage_returns = syntax == TR_CSV_CRLF ? match_byte(chunk, carriage_return) : 0;
            masks[i].quotes = match_byte(chunk, quote) & ~masks[i].carriage_returns;
            masks[i].quote_parity = compute_prefix_parity(masks[i].quotes);
        }
        index->non_ascii_chunks[non_ascii_count] = offset;
        non_ascii_count += ((uint32_t)_mm256_movemask_epi8(low | high) | follows_non_ascii) != 0;
        follows_non_ascii = chunk[CHUNK_BYTES - 1] & 0x80;
    }
    index->non_ascii_count = non_ascii_count;
    if (_mm256_movemask_epi8(quote_lanes)) index->syntax = TR_MAX(index->syntax, TR_CSV_QUOTED);
    if (_mm256_movemask_epi8(carriage_return_lanes)) index->syntax = TR_CSV_CRLF;
}

/* What a chunk needs to know about the last byte of the one before; each is 0 or 1. */
typedef struct {
    uint64_t is_quoted, may_precede_quote, is_closing_quote, is_carriage_return, has_doubled_quote;
} chunk_carry;

/* Returns the chunk's separators. `*errors` gets the bytes at which the syntax stops being strict, and `*escaped_ends`
 * the separators that end a field with a doubled quote. */
AVX2 TR_INLINE uint64_t find_separators(const chunk_masks *masks, tr_csv_syntax syntax, chunk_carry *carry,
                                        uint64_t *errors, uint64_t *escaped_ends) {
    const uint64_t quotes = masks->quotes, carriage_returns = syntax == TR_CSV_CRLF ? masks->carriage_returns : 0;
    const uint64_t quoted = masks->quote_parity ^ -carry->is_quoted;
    const uint64_t separators = masks->candidates & ~quoted, opening = quotes & quoted, closing = quotes & ~quoted;
    const uint64_t after_closing = closing << 1 | carry->is_closing_quote;
    *errors = (carriage_returns << 1 | carry->is_carriage_return) & ~masks->line_feeds;
    *errors |= opening & ~((separators | closing) << 1 | carry->may_precede_quote);
    *errors |= after_closing & ~(separators | quotes | carriage_returns);
    /* The addition carries from a doubled quote to the next separator. */
    unsigned long long sum;
    carry->has_doubled_quote =
        _addcarry_u64((unsigned char)carry->has_doubled_quote, ~separators, after_closing & quotes, &sum);
    *escaped_ends = sum & separators;
    carry->is_quoted = quoted >> 63;
    carry->may_precede_quote = (separators | closing) >> 63;
    carry->is_closing_quote = closing >> 63;
    carry->is_carriage_return = carriage_returns >> 63;
    return separators;
}

/* Indexes at least `max_records` records, unless the input ends, stops being strict or exceeds MAX_BLOCK_CHUNKS.
 * `syntax` is a constant, and the index is valid only if its own is no greater. The chunks are classified ahead, in
 * groups, since one loop would have a dependency chain too long for the CPU to overlap its iterations. */
AVX2 TR_INLINE void index_block(const tr_csv_scanner *scanner, const tr_csv_block *block, size_t max_records,
                                tr_csv_syntax syntax, block_index *index) {
    const size_t length = TR_MIN((size_t)(scanner->cursor->end - scanner->cursor->at), MAX_BLOCK_CHUNKS * CHUNK_BYTES);
    const size_t max_fields = max_records * (size_t)block->field_count, usual_count = block->fields_per_chunk;
    uint32_t *const field_ends = block->field_ends, *const escaped_fields = block->escaped_fields;
    size_t field_count = 0, escaped_count = 0, line_count = 0;
    chunk_carry carry = {.may_precede_quote = 1};
    chunk_masks group[GROUP_CHUNKS];
    const chunk_masks *masks = group, *group_end = group;
    uint64_t errors = 0;
    memset(index->quoted_line_counts, 0, sizeof index->quoted_line_counts);
    index->non_ascii_count = 0;
    index->syntax = TR_CSV_PLAIN;
    for (uint32_t offset = 0; field_count < max_fields && line_count < max_records && !errors;
         offset += CHUNK_BYTES, masks++) {
        if (masks == group_end) {
            if (offset >= length) break;
            const size_t remaining_count = (length - offset + CHUNK_BYTES - 1) / CHUNK_BYTES;
            const size_t chunk_count = TR_MIN(remaining_count, TR_MIN(max_records, GROUP_CHUNKS));
            classify_chunks(scanner, offset, chunk_count, syntax, group, index);
            masks = group;
            group_end = group + chunk_count;
        }
        const uint64_t line_feeds = masks->line_feeds;
        uint64_t separators = masks->candidates;
        if (syntax != TR_CSV_PLAIN) {
            uint64_t escaped_ends;
            separators = find_separators(masks, syntax, &carry, &errors, &escaped_ends);
            for (uint64_t bits = line_feeds & ~separators; TR_UNLIKELY(bits); bits = _blsr_u64(bits))
                index->quoted_line_counts[line_count + count_bits_below_lowest(separators & line_feeds, bits)]++;
            do { /* The first is stored without a branch. */
                escaped_fields[escaped_count] =
                    (uint32_t)(field_count + count_bits_below_lowest(separators, escaped_ends));
                escaped_count += escaped_ends != 0;
            } while (TR_UNLIKELY(escaped_ends = _blsr_u64(escaped_ends)));
            if (__builtin_expect_with_probability(errors != 0, false, 1)) separators &= ~errors & (errors - 1);
        }
        field_count = append_offsets(field_ends, field_count, separators, offset, usual_count);
        line_count += (size_t)_mm_popcnt_u64(separators & line_feeds);
    }
    index->field_count = field_count;
    index->escaped_count = escaped_count;
    index->line_count = line_count;
}

/* Starts with the syntax of the previous block, and repeats with a greater one if the block needs that. */
[[gnu::noinline]] AVX2 static void index_any_block(const tr_csv_scanner *scanner, tr_csv_block *block,
                                                   size_t max_records, block_index *index) {
    for (bool is_valid = false; !is_valid; block->expected_syntax = index->syntax) {
        switch (block->expected_syntax) {
        case TR_CSV_PLAIN: index_block(scanner, block, max_records, TR_CSV_PLAIN, index); break;
        case TR_CSV_QUOTED: index_block(scanner, block, max_records, TR_CSV_QUOTED, index); break;
        default: index_block(scanner, block, max_records, TR_CSV_CRLF, index);
        }
        is_valid = index->syntax <= block->expected_syntax;
    }
}

/* Returns the number of leading records that have the block's number of fields, or 0. */
AVX2 static size_t delimit_records(const tr_csv_scanner *scanner, tr_csv_block *block, const block_index *index,
                                   size_t max_records) {
    const size_t width = (size_t)block->field_count;
    const char *const start = scanner->cursor->at, *at = start;
    const uint32_t *field_ends = block->field_ends;
    const tr_bytes header = block->header;
    int64_t line = scanner->cursor->line;
    size_t count = 0;
    for (const uint32_t *last = field_ends + width - 1; count < max_records; last += width) {
        if (start[*last] != '\n' || tr_csv_may_be_non_record(scanner, header, at)) break;
        at = start + *last + 1;
        line += 1 + index->quoted_line_counts[count++];
        block->starts[count].at = at;
        block->starts[count].line = line;
    }
    /* Several short lines can add up to the fields of one record. */
    size_t line_count = count;
    for (size_t field = count * width; field < index->field_count; field++)
        line_count += start[field_ends[field]] == '\n';
    return line_count == index->line_count ? count : 0;
}

/* ---- UTF-8 ---- */

AVX2 TR_INLINE __m256i look_up_nibbles(__m256i bytes, int shift, const uint8_t table[static 16]) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                               _mm256_srli_epi16(bytes, shift) & _mm256_set1_epi8(0x0F));
}

/* The lookup algorithm of Keiser and Lemire: three nibbles of two adjacent bytes each select the errors that they
 * allow, and an error occurs if all three do. Nonzero in the lanes of `bytes` that have one. */
AVX2 TR_INLINE __m256i find_utf8_errors(__m256i previous, __m256i bytes) {
    enum : uint8_t {
        TRUNCATED = 1,   /* A lead byte without a continuation. */
        UNEXPECTED = 2,  /* A continuation after ASCII. */
        OVERLONG_2 = 4,  /* C0 or C1. */
        OVERLONG_3 = 8,  /* E0, then below A0. */
        SURROGATE = 16,  /* ED, then from A0. */
        BAD_4_LOW = 32,  /* F0 or above F4, then below 90. */
        BAD_4_HIGH = 64, /* From F4, then from 90. */
        CONTINUED = 128, /* Two continuations, which only a longer character may have. */
        ANY = TRUNCATED | UNEXPECTED | CONTINUED,
        BAD_4 = BAD_4_LOW | BAD_4_HIGH,
        TRAIL = UNEXPECTED | OVERLONG_2 | CONTINUED,
    };
    static constexpr uint8_t first_high[16] = {UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               UNEXPECTED,
                                               CONTINUED,
                                               CONTINUED,
                                               CONTINUED,
                                               CONTINUED,
                                               TRUNCATED | OVERLONG_2,
                                               TRUNCATED,
                                               TRUNCATED | OVERLONG_3 | SURROGATE,
                                               TRUNCATED | BAD_4};
    static constexpr uint8_t first_low[16] = {ANY | OVERLONG_2 | OVERLONG_3 | BAD_4_LOW,
                                              ANY | OVERLONG_2,
                                              ANY,
                                              ANY,
                                              ANY | BAD_4_HIGH,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4,
                                              ANY | BAD_4 | SURROGATE,
                                              ANY | BAD_4,
                                              ANY | BAD_4};
    static constexpr uint8_t second_high[16] = {TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRAIL | OVERLONG_3 | BAD_4_LOW,
                                                TRAIL | OVERLONG_3 | BAD_4_HIGH,
                                                TRAIL | SURROGATE | BAD_4_HIGH,
                                                TRAIL | SURROGATE | BAD_4_HIGH,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED,
                                                TRUNCATED};
    const __m256i straddling = _mm256_permute2x128_si256(previous, bytes, 0x21);
    const __m256i first = _mm256_alignr_epi8(bytes, straddling, 15);
    const __m256i errors = look_up_nibbles(first, 4, first_high) & look_up_nibbles(first, 0, first_low) &
                           look_up_nibbles(bytes, 4, second_high);
    const __m256i is_third_or_fourth =
        _mm256_subs_epu8(_mm256_alignr_epi8(bytes, straddling, 14), _mm256_set1_epi8(0xE0 - CONTINUED)) |
        _mm256_subs_epu8(_mm256_alignr_epi8(bytes, straddling, 13), _mm256_set1_epi8(0xF0 - CONTINUED));
    return errors ^ (is_third_or_fourth & _mm256_set1_epi8((char)CONTINUED));
}

/* Checks the chunks that start within `length`, so it may also fail for an error shortly after that. */
AVX2 static bool is_utf8(const char *start, size_t length, const block_index *index) {
    __m256i errors = _mm256_setzero_si256();
    for (size_t i = 0; i < index->non_ascii_count && index->non_ascii_chunks[i] < length; i++) {
        const char *chunk = start + index->non_ascii_chunks[i];
        const __m256i previous = chunk == start ? _mm256_setzero_si256() : load_vector(chunk - VECTOR_BYTES);
        errors |= find_utf8_errors(previous, load_vector(chunk)) |
                  find_utf8_errors(load_vector(chunk), load_vector(chunk + VECTOR_BYTES));
    }
    return _mm256_testz_si256(errors, errors);
}

/* ---- Fields ---- */

AVX2 TR_INLINE void extract_column(const tr_csv_block *block, int field, size_t record_count, int quote) {
    const size_t width = (size_t)block->field_count;
    const char *const start = block->starts[0].at;
    const uint32_t *ends = block->field_ends + field;
    tr_bytes *restrict texts = block->texts[field];
    const bool is_last = field + 1 == block->field_count;
    for (size_t record = 0; record < record_count; record++, ends += width) {
        const char *at = field ? start + ends[-1] + 1 : block->starts[record].at, *end = start + *ends;
        if (is_last) end -= end[-1] == '\r'; /* No record is empty. */
        const size_t quote_length = quote != TR_NO_CHARACTER && *at == quote;
        texts[record] = (tr_bytes){at + quote_length, (size_t)(end - at) - 2 * quote_length};
    }
}

/* Quotes inside a field come in adjacent pairs, so removing those at even offsets leaves one of each pair. */
static constexpr uint32_t EVEN_OFFSETS = 0x5555;

/* For each set of even offsets in 16 bytes, the shuffle that removes them. */
static __m128i removal_shuffles[256];

/* Folds the bits of the upper 8 bytes into the odd bits of the lower 8. */
TR_INLINE __m128i *get_removal_shuffle(uint32_t removed) {
    return &removal_shuffles[(uint8_t)(removed | removed >> 7)];
}

static void fill_removal_shuffles(void) {
    for (uint32_t removed = EVEN_OFFSETS;; removed = (removed - 1) & EVEN_OFFSETS) {
        uint8_t *indexes = (uint8_t *)get_removal_shuffle(removed);
        for (size_t i = 0; i < sizeof(__m128i); i++)
            if (!(removed >> i & 1)) *indexes++ = (uint8_t)i;
        if (!removed) return;
    }
}

/* Removes one of each pair of quotes. The result is padded, like the input. */
AVX2 static tr_bytes undouble_quotes(tr_arena *arena, tr_bytes text, char quote) {
    char *const start = tr_arena_alloc(arena, text.length + TR_INPUT_PADDING), *to = start;
    size_t quote_count = 0;
    for (size_t offset = 0; offset < text.length; offset += CHUNK_BYTES) {
        const char *chunk = text.data + offset;
        uint64_t quotes =
            _bzhi_u64(match_byte(chunk, _mm256_set1_epi8(quote)), (unsigned)TR_MIN(text.length - offset, CHUNK_BYTES));
        quote_count += (size_t)_mm_popcnt_u64(quotes);
        for (size_t i = 0; i < CHUNK_BYTES; i += sizeof(__m128i), quotes >>= sizeof(__m128i)) {
            const uint32_t removed = quotes & EVEN_OFFSETS;
            const __m128i bytes = _mm_loadu_si128((const __m128i *)(chunk + i));
            _mm_storeu_si128((__m128i *)to, _mm_shuffle_epi8(bytes, *get_removal_shuffle(removed)));
            to += sizeof(__m128i) - (size_t)_mm_popcnt_u32(removed);
        }
    }
    return (tr_bytes){start, text.length - quote_count / 2};
}

AVX2 static void extract_fields(const tr_csv_scanner *scanner, const tr_csv_block *block, const block_index *index,
                                size_t record_count) {
    for (int field = 0; field < block->field_count; field++) {
        if (!block->texts[field]) continue;
        if (index->syntax != TR_CSV_PLAIN && scanner->options.quote != TR_NO_CHARACTER)
            extract_column(block, field, record_count, scanner->options.quote);
        else
            extract_column(block, field, record_count, TR_NO_CHARACTER);
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (index->escaped_count) pthread_once(&once, fill_removal_shuffles);
    const uint32_t width = (uint32_t)block->field_count;
    for (size_t i = 0; i < index->escaped_count && block->escaped_fields[i] < record_count * width; i++) {
        const uint32_t record = block->escaped_fields[i] / width;
        tr_bytes *texts = block->texts[block->escaped_fields[i] % width];
        if (texts) texts[record] = undouble_quotes(scanner->arena, texts[record], (char)scanner->options.quote);
    }
}

AVX2 static size_t split_records(const tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records) {
    block_index index;
    index_any_block(scanner, block, max_records, &index);
    const size_t width = (size_t)block->field_count, indexed_count = TR_MIN(index.field_count / width, max_records);
    size_t count = delimit_records(scanner, block, &index, indexed_count);
    const size_t length = (size_t)(block->starts[count].at - block->starts[0].at);
    if (!is_utf8(block->starts[0].at, length, &index)) count = 0;
    /* The index of the other records is wasted, so each further such block doubles the number that go without one. */
    const bool is_wasteful = count < TR_MIN(index.line_count, max_records);
    block->skipped_block_count = is_wasteful ? block->backoff : 0;
    block->backoff = is_wasteful ? TR_MIN(2 * block->backoff + 1, MAX_SKIPPED_BLOCKS) : 0;
    if (!count) return 0;
    block->fields_per_chunk = TR_MIN(count * width * CHUNK_BYTES / length + 2, CHUNK_BYTES);
    extract_fields(scanner, block, &index, count);
    return count;
}
#endif

size_t tr_csv_split_strict_records(const tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records) {
#ifdef __x86_64__
    const tr_csv_options *options = &scanner->options;
    if (block->skipped_block_count)
        block->skipped_block_count--;
    else if (scanner->index.simd_level >= TR_SIMD_AVX2 && __builtin_cpu_supports("pclmul") &&
             options->delimiter.length == 1 && !options->trim_spaces && options->escape == TR_NO_CHARACTER)
        return split_records(scanner, block, max_records);
#endif
    return 0;
}
