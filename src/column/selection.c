#include "column/selection.h"

#include "base/lanes.h"

tr_selection tr_select_flagged_rows(tr_arena *arena, const uint8_t *flags, size_t count) {
    uint32_t *rows = TR_RAW_ARRAY(arena, uint32_t, count), *end = rows;
    for (size_t first = 0; first < count; first += TR_MATCHED_BYTES)
        for (uint64_t bits = tr_lanes_match_byte((tr_bytes){(const char *)flags, count}, first, 1); bits;
             bits &= bits - 1)
            *end++ = (uint32_t)first + (uint32_t)__builtin_ctzll(bits);
    return (tr_selection){rows, (size_t)(end - rows)};
}
