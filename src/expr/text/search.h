/* search.h: substring search. It is inline because values are short, so calling memmem costs more than the scan. */
#pragma once

#include "base/lanes.h"

constexpr size_t TR_NOT_FOUND = SIZE_MAX;

/* An iterator over the non-overlapping occurrences of a non-empty needle, from left to right. */
typedef struct {
    tr_bytes text, needle;
    size_t from;         /* The end of the last occurrence. */
    size_t scanned;      /* The end of the block that `candidates` describes. */
    uint64_t candidates; /* Offsets at which the needle's first and last bytes both match. */
} tr_search;

TR_INLINE tr_search tr_search_start(tr_bytes text, tr_bytes needle, size_t from) {
    return (tr_search){text, needle, from, from, 0};
}

/* As tr_lanes_match_byte, for the offsets at which both the first and the last byte of `needle` match. */
TR_INLINE uint64_t tr_search_match_ends(tr_bytes text, size_t at, tr_bytes needle) {
    const size_t distance = needle.length - 1, start_count = text.length - distance;
    if (!distance) return tr_lanes_match_byte(text, at, needle.data[0]);
    if (start_count < TR_LANES) {
        const uint64_t firsts = tr_lanes_match_byte(text, at, needle.data[0]);
        return firsts ? firsts & tr_lanes_match_byte(text, at + distance, needle.data[distance]) : 0;
    }
    const size_t last = start_count - TR_LANES, first = TR_MIN(at, last);
    uint64_t bits = 0;
    for (size_t offset = 0; offset < TR_MATCHED_BYTES; offset += TR_LANES) {
        const size_t from = TR_MIN(offset, last - first);
        const char *block = text.data + first + from;
        bits |= (uint64_t)tr_lanes_get_mask((tr_lanes_load(block) == (int8_t)needle.data[0]) &
                                            (tr_lanes_load(block + distance) == (int8_t)needle.data[distance]))
                << from;
    }
    return bits >> (at - first);
}

TR_INLINE size_t tr_search_next(tr_search *search) {
    const tr_bytes text = search->text, needle = search->needle;
    /* Checking candidates could take quadratic time with a long needle; memmem's is linear. */
    if (TR_UNLIKELY(needle.length > 64)) {
        if (search->from + needle.length > text.length) return TR_NOT_FOUND;
        const char *found = memmem(text.data + search->from, text.length - search->from, needle.data, needle.length);
        if (!found) return TR_NOT_FOUND;
        search->from = (size_t)(found - text.data) + needle.length;
        return (size_t)(found - text.data);
    }
    for (size_t last = needle.length - 1;;) {
        while (!search->candidates) {
            if (search->scanned + last >= text.length) return TR_NOT_FOUND;
            search->candidates = tr_search_match_ends(text, search->scanned, needle);
            search->scanned += TR_MATCHED_BYTES;
        }
        size_t at = search->scanned - TR_MATCHED_BYTES + (size_t)__builtin_ctzll(search->candidates);
        search->candidates &= search->candidates - 1;
        if (last && (at < search->from || !tr_bytes_equal((tr_bytes){text.data + at, needle.length}, needle))) continue;
        search->from = at + needle.length;
        return at;
    }
}

/* The offset of the first occurrence at or after `from` (at most `text.length`). An empty needle matches at `from`. */
static inline size_t tr_find_substring(tr_bytes text, tr_bytes needle, size_t from) {
    if (needle.length == 0) return from;
    tr_search search = tr_search_start(text, needle, from);
    return tr_search_next(&search);
}

TR_INLINE tr_bytes tr_slice_bytes(tr_bytes text, size_t from, size_t to) {
    return (tr_bytes){from ? text.data + from : text.data, to - from};
}

TR_INLINE bool tr_has_prefix(tr_bytes text, tr_bytes prefix) {
    return prefix.length <= text.length && tr_bytes_equal(tr_slice_bytes(text, 0, prefix.length), prefix);
}

TR_INLINE bool tr_has_suffix(tr_bytes text, tr_bytes suffix) {
    return suffix.length <= text.length &&
           tr_bytes_equal(tr_slice_bytes(text, text.length - suffix.length, text.length), suffix);
}
