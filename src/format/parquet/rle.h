/* rle.h: the hybrid of run-length encoding and bit packing, for levels, dictionary codes and booleans. Its input must
 * be followed by TR_PARQUET_PADDING readable bytes. */
#pragma once

#include "base/buffer.h"
#include "column/vector.h"

typedef struct {
    tr_bytes input; /* After the current run. */
    int bit_width;
    size_t run_length, run_index;
    const char *packed; /* The current run; nullptr if it repeats `value`. */
    uint32_t value;
    bool is_high_bit_first;
} tr_rle_decoder;

static inline int tr_get_bit_width(uint32_t max_value) { return max_value ? 32 - __builtin_clz(max_value) : 0; }

/* `bit_width` is at most 32. */
static inline tr_rle_decoder tr_rle_decoder_make(tr_bytes input, int bit_width) {
    return (tr_rle_decoder){input, bit_width};
}
/* For the deprecated encoding BIT_PACKED, which is one run without a header. `bit_width` is from 1 to 8. */
tr_rle_decoder tr_rle_decoder_make_legacy(tr_bytes input, int bit_width);

/* Each returns false if the input ends first. */
[[nodiscard]] bool tr_rle_decode_codes(tr_rle_decoder *decoder, uint32_t *codes, size_t count);
/* Consumes `count` codes, and writes only those at `indexes`, which ascend. */
[[nodiscard]] bool tr_rle_select_codes(tr_rle_decoder *decoder, size_t count, tr_selection indexes, uint32_t *codes);
[[nodiscard]] bool tr_rle_decode_levels(tr_rle_decoder *decoder, uint8_t *levels, size_t count);
[[nodiscard]] bool tr_rle_skip(tr_rle_decoder *decoder, size_t count);

void tr_rle_encode_codes(const uint32_t *codes, size_t count, int bit_width, tr_buffer *out);
void tr_rle_encode_levels(const uint8_t *levels, size_t count, int bit_width, tr_buffer *out);
/* Bit packing alone, in groups of 8 values. */
void tr_pack_levels(const uint8_t *levels, size_t count, int bit_width, tr_buffer *out);
