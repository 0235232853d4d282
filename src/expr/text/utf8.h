/* utf8.h: counting and iterating over UTF-8 characters. All functions tolerate malformed input. */
#pragma once

#include "base/buffer.h"
#include "expr/text/search.h"

constexpr int TR_REPLACEMENT_CHARACTER = 0xFFFD;
constexpr int TR_UTF8_MAX_BYTES = 4;

TR_INLINE bool tr_is_ascii(tr_bytes text) {
    if (text.length >= TR_LANES) {
        tr_lanes seen = tr_lanes_load(text.data + text.length - TR_LANES);
        for (size_t at = 0; at + TR_LANES < text.length; at += TR_LANES) seen |= tr_lanes_load(text.data + at);
        return tr_lanes_get_mask(seen) == 0;
    }
    uint64_t words[2] = {0};
    if (text.length >= 8) {
        memcpy(&words[0], text.data, 8);
        memcpy(&words[1], text.data + text.length - 8, 8);
    } else if (text.length >= 4) {
        memcpy(&words[0], text.data, 4);
        memcpy(&words[1], text.data + text.length - 4, 4);
    } else if (text.length > 0) {
        words[0] = (uint8_t)(text.data[0] | text.data[text.length / 2] | text.data[text.length - 1]);
    }
    return ((words[0] | words[1]) & 0x8080808080808080u) == 0;
}

TR_INLINE bool tr_is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
TR_INLINE bool tr_utf8_is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

TR_INLINE tr_lanes tr_utf8_select_continuations(tr_lanes block, const void *) { return block < (int8_t)0xC0; }

/* The first byte starts a character, even if it is a continuation. */
TR_INLINE size_t tr_utf8_count_characters(tr_bytes text) {
    size_t count = text.length;
    if (text.length < TR_LANES) {
        if (TR_LIKELY(tr_is_ascii(text))) return count;
        for (size_t at = 1; at < text.length; at++) count -= tr_utf8_is_continuation(text.data[at]);
        return count;
    }
    for (size_t at = 1; at < text.length; at += TR_MATCHED_BYTES)
        count -= (size_t)__builtin_popcountll(tr_lanes_match(text, at, tr_utf8_select_continuations, nullptr));
    return count;
}

/* The offset of the first byte from `at` on that is not ASCII, or `text.length`. */
TR_INLINE size_t tr_skip_ascii(tr_bytes text, size_t at) {
    for (; at < text.length && text.length >= TR_LANES; at += TR_LANES) {
        const size_t from = TR_MIN(at, text.length - TR_LANES);
        const uint32_t mask = tr_lanes_get_mask(tr_lanes_load(text.data + from)) >> (at - from);
        if (mask) return at + (size_t)__builtin_ctz(mask);
    }
    while (at < text.length && (uint8_t)text.data[at] < 0x80) at++;
    return TR_MIN(at, text.length);
}

/* The offset `count` characters after or before `at`, clamped to the bounds of the text. */
static inline size_t tr_utf8_advance(tr_bytes text, size_t at, size_t count) {
    for (; count > 1 && at + TR_LANES < text.length; at += TR_LANES)
        for (uint32_t starts = tr_lanes_get_mask(tr_lanes_load(text.data + at + 1) >= (int8_t)0xC0); starts;
             starts &= starts - 1)
            if (--count == 0) return at + 1 + (size_t)__builtin_ctz(starts);
    for (; count > 0 && at < text.length; count--) do
            at++;
        while (at < text.length && tr_utf8_is_continuation(text.data[at]));
    return at;
}

static inline size_t tr_utf8_rewind(tr_bytes text, size_t at, size_t count) {
    for (; count > 0 && at > 0; count--) do
            at--;
        while (at > 0 && tr_utf8_is_continuation(text.data[at]));
    return at;
}

/* The bytes of the character at `at`. */
static inline tr_bytes tr_utf8_get_character(tr_bytes text, size_t at) {
    return tr_slice_bytes(text, at, tr_utf8_advance(text, at, 1));
}

int32_t tr_utf8_decode_long(tr_bytes text, size_t *at); /* As tr_utf8_decode, for the rest of its cases. */

/* Decodes the character at offset `*at` (< `text.length`) and advances `*at`. Returns U+FFFD if it is malformed. */
static inline int32_t tr_utf8_decode(tr_bytes text, size_t *at) {
    uint8_t lead = (uint8_t)text.data[*at];
    if (lead < 0x80) {
        ++*at;
        return lead;
    }
    if (lead >= 0xC2 && lead < 0xE0 && *at + 1 < text.length && tr_utf8_is_continuation(text.data[*at + 1])) {
        *at += 2;
        return (lead & 0x1F) << 6 | (text.data[*at - 1] & 0x3F);
    }
    return tr_utf8_decode_long(text, at);
}

void tr_utf8_write(tr_buffer *out, int32_t code);
void tr_utf8_write_repaired(tr_buffer *out, tr_bytes text); /* Replaces malformed sequences with U+FFFD. */
int tr_utf16_encode(int32_t code, uint16_t units[2]);       /* Returns the number of units. */
