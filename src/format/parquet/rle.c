#include "format/parquet/rle.h"

#include "base/lanes.h"
#include "base/varint.h"

static constexpr size_t GROUP_SIZE = 8;

/* ---- Decoding ---- */

tr_rle_decoder tr_rle_decoder_make_legacy(tr_bytes input, int bit_width) {
    return (tr_rle_decoder){.bit_width = bit_width,
                            .run_length = input.length * 8 / (size_t)bit_width,
                            .packed = input.data,
                            .is_high_bit_first = true};
}

TR_INLINE bool start_run(tr_rle_decoder *decoder) {
    uint64_t header;
    tr_bytes run = {};
    size_t bit_width = (size_t)decoder->bit_width;
    if (!tr_varint_read(&decoder->input, &header) || header > UINT32_MAX) return false;
    decoder->run_index = 0;
    decoder->run_length = (header >> 1) * (header & 1 ? GROUP_SIZE : 1);
    decoder->packed = nullptr;
    decoder->value = 0;
    if (header & 1 && bit_width) {
        /* Some writers omit the padding of the last group. */
        tr_consume_bytes(&decoder->input, TR_MIN((header >> 1) * bit_width, decoder->input.length), &run);
        decoder->run_length = run.length * 8 / bit_width;
        decoder->packed = run.data;
        return true;
    }
    if (!tr_consume_bytes(&decoder->input, (bit_width + 7) / 8, &run)) return false;
    memcpy(&decoder->value, run.data, sizeof decoder->value);
    decoder->value &= (uint32_t)((UINT64_C(1) << 8 * run.length) - 1);
    return true;
}

TR_INLINE uint32_t unpack_value(const char *packed, size_t index, size_t bit_width) {
    uint64_t word;
    memcpy(&word, packed + index * bit_width / 8, sizeof word);
    return (uint32_t)(word >> (index * bit_width % 8) & ((UINT64_C(1) << bit_width) - 1));
}

/* With a constant `bit_width`, every shift in a group is a constant. */
TR_INLINE void unpack_groups(const char *packed, size_t group_count, size_t bit_width, uint32_t *restrict codes) {
    for (size_t group = 0; group < group_count; group++, packed += bit_width, codes += GROUP_SIZE)
#pragma GCC unroll 8
        for (size_t i = 0; i < GROUP_SIZE; i++) codes[i] = unpack_value(packed, i, bit_width);
}

TR_VECTORIZED static void unpack_codes(const tr_rle_decoder *decoder, uint32_t *codes, size_t count) {
    size_t bit_width = (size_t)decoder->bit_width, index = decoder->run_index, end = index + count;
    for (; index < end && index % GROUP_SIZE; index++) *codes++ = unpack_value(decoder->packed, index, bit_width);
    size_t group_count = (end - index) / GROUP_SIZE;
    const char *packed = decoder->packed + index / GROUP_SIZE * bit_width;
#define CASE(width)                                                                                                    \
    case width: unpack_groups(packed, group_count, width, codes); break;
#define FOUR_CASES(first) CASE(first) CASE((first) + 1) CASE((first) + 2) CASE((first) + 3)
    switch (bit_width) {
        FOUR_CASES(1)
        FOUR_CASES(5)
        FOUR_CASES(9) FOUR_CASES(13) FOUR_CASES(17) default : unpack_groups(packed, group_count, bit_width, codes);
    }
    codes += group_count * GROUP_SIZE;
    for (index += group_count * GROUP_SIZE; index < end; index++)
        *codes++ = unpack_value(decoder->packed, index, bit_width);
}

TR_INLINE uint8_t unpack_byte(const char *packed, size_t first_bit) {
    uint16_t word;
    memcpy(&word, packed + first_bit / 8, sizeof word);
    return (uint8_t)(word >> first_bit % 8);
}

static void unpack_levels(const tr_rle_decoder *decoder, uint8_t *levels, size_t count) {
    size_t bit_width = (size_t)decoder->bit_width, index = decoder->run_index, end = index + count;
    const char *packed = decoder->packed;
    for (; decoder->is_high_bit_first && index < end; index++)
        *levels++ = (uint8_t)(tr_load_big_endian_word(packed + index * bit_width / 8) << (index * bit_width % 8) >>
                              (64 - bit_width));
    for (; bit_width == 1 && end - index >= GROUP_SIZE; index += GROUP_SIZE, levels += GROUP_SIZE) {
        /* Copies the byte eight times, keeps bit i in byte i, and moves it to the lowest bit. */
        uint64_t bits = unpack_byte(packed, index) * UINT64_C(0x0101010101010101) & 0x8040201008040201;
        bits = (bits + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
        memcpy(levels, &bits, sizeof bits);
    }
    while (index < end) *levels++ = (uint8_t)unpack_value(packed, index++, bit_width);
}

/* Most runs are short and of unpredictable length, so this writes whole blocks where `capacity` allows. */
TR_INLINE void fill_codes(uint32_t *codes, uint32_t value, size_t count, size_t capacity) {
    constexpr size_t BLOCK_SIZE = 16;
    size_t first = 0;
    for (; first < count && first + BLOCK_SIZE <= capacity; first += BLOCK_SIZE)
        for (size_t i = 0; i < BLOCK_SIZE; i++) codes[first + i] = value;
    for (; first < count; first++) codes[first] = value;
}

/* Writes to whichever of `codes` and `levels` is not nullptr. */
TR_INLINE bool decode(tr_rle_decoder *decoder, uint32_t *codes, uint8_t *levels, size_t count) {
    for (size_t done = 0; done < count;) {
        if (decoder->run_index == decoder->run_length && !start_run(decoder)) return false;
        size_t step = TR_MIN(count - done, decoder->run_length - decoder->run_index);
        uint32_t value = decoder->value;
        if (codes && decoder->packed) unpack_codes(decoder, codes + done, step);
        if (codes && !decoder->packed) fill_codes(codes + done, value, step, count - done);
        if (levels && decoder->packed) unpack_levels(decoder, levels + done, step);
        if (levels && !decoder->packed) memset(levels + done, (int)value, step);
        decoder->run_index += step;
        done += step;
    }
    return true;
}

bool tr_rle_decode_codes(tr_rle_decoder *decoder, uint32_t *codes, size_t count) {
    return decode(decoder, codes, nullptr, count);
}

bool tr_rle_select_codes(tr_rle_decoder *decoder, size_t count, tr_selection indexes, uint32_t *restrict codes) {
    tr_rle_decoder self = *decoder;
    for (size_t done = 0, i = 0; done < count;) {
        if (self.run_index == self.run_length && !start_run(&self)) return false;
        const size_t step = TR_MIN(count - done, self.run_length - self.run_index);
        for (; i < indexes.count && indexes.rows[i] < done + step; i++)
            codes[i] = self.packed ? unpack_value(self.packed, self.run_index + (indexes.rows[i] - done),
                                                  (size_t)self.bit_width)
                                   : self.value;
        self.run_index += step;
        done += step;
    }
    *decoder = self;
    return true;
}

bool tr_rle_decode_levels(tr_rle_decoder *decoder, uint8_t *levels, size_t count) {
    return decode(decoder, nullptr, levels, count);
}

bool tr_rle_skip(tr_rle_decoder *decoder, size_t count) { return decode(decoder, nullptr, nullptr, count); }

/* ---- Encoding ---- */

TR_INLINE uint32_t get_value(const void *values, size_t value_size, size_t index) {
    return value_size == 1 ? ((const uint8_t *)values)[index] : ((const uint32_t *)values)[index];
}

TR_INLINE void pack(const void *values, size_t value_size, size_t first, size_t end, int bit_width, tr_buffer *out) {
    size_t size_bytes = (end - first + GROUP_SIZE - 1) / GROUP_SIZE * (size_t)bit_width;
    char *to = memset(tr_buffer_reserve(out, size_bytes + sizeof(uint64_t)), 0, size_bytes);
    uint64_t word = 0;
    unsigned bit_count = 0;
    for (size_t i = first; i < end; i++) {
        word |= (uint64_t)get_value(values, value_size, i) << bit_count;
        bit_count += (unsigned)bit_width;
        memcpy(to, &word, sizeof word);
        to += bit_count / 8;
        word >>= bit_count & ~7U;
        bit_count %= 8;
    }
    out->length += size_bytes;
}

/* A repeated run starts only at a group boundary, since a packed run before it has whole groups. */
TR_INLINE void encode(const void *values, size_t value_size, size_t count, int bit_width, tr_buffer *out) {
    for (size_t first = 0; first < count;) {
        size_t run_start = first;
        for (const char *group = (const char *)values + first * value_size;
             run_start + GROUP_SIZE <= count && memcmp(group, group + value_size, (GROUP_SIZE - 1) * value_size) != 0;
             group += GROUP_SIZE * value_size)
            run_start += GROUP_SIZE;
        if (run_start + GROUP_SIZE > count) run_start = count;
        if (run_start > first) {
            tr_varint_write(out, (run_start - first + GROUP_SIZE - 1) / GROUP_SIZE << 1 | 1);
            pack(values, value_size, first, run_start, bit_width, out);
        }
        if (run_start == count) return;
        uint32_t value = get_value(values, value_size, run_start);
        first = run_start + GROUP_SIZE;
        for (const char *at = (const char *)values + (first - 1) * value_size;
             first + GROUP_SIZE <= count && memcmp(at, at + value_size, GROUP_SIZE * value_size) == 0;
             at += GROUP_SIZE * value_size)
            first += GROUP_SIZE;
        while (first < count && get_value(values, value_size, first) == value) first++;
        tr_varint_write(out, (first - run_start) << 1);
        for (int shift = 0; shift < bit_width; shift += 8) tr_buffer_add_char(out, (char)(value >> shift));
    }
}

void tr_rle_encode_codes(const uint32_t *codes, size_t count, int bit_width, tr_buffer *out) {
    encode(codes, sizeof *codes, count, bit_width, out);
}

void tr_rle_encode_levels(const uint8_t *levels, size_t count, int bit_width, tr_buffer *out) {
    encode(levels, sizeof *levels, count, bit_width, out);
}

void tr_pack_levels(const uint8_t *levels, size_t count, int bit_width, tr_buffer *out) {
    pack(levels, sizeof *levels, 0, count, bit_width, out);
}
