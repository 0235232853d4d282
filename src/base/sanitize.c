#include "base/sanitize.h"

#include <utf8proc.h>

const char *tr_sanitize_text(tr_arena *arena, tr_bytes text, size_t max_bytes) {
    char *sanitized = tr_arena_alloc(arena, TR_MIN(text.length, max_bytes) + sizeof "1234..."), *end = sanitized;
    size_t at = 0;
    while (at < text.length && at < max_bytes) {
        utf8proc_int32_t code;
        utf8proc_ssize_t length =
            utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.length - at), &code);
        bool is_printable = length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
        end = tr_bytes_put(end, is_printable ? (tr_bytes){text.data + at, (size_t)length} : TR_BYTES("?"));
        at += (size_t)TR_MAX(length, 1);
    }
    *tr_bytes_put(end, at < text.length ? TR_BYTES("...") : TR_BYTES("")) = '\0';
    return sanitized;
}

bool tr_is_valid_utf8(tr_bytes text) {
    for (size_t at = 0; at < text.length;) {
        if (text.length - at >= 8 && !(tr_load_big_endian_word(text.data + at) & 0x8080808080808080U)) {
            at += 8;
        } else if ((uint8_t)text.data[at] < 0x80) {
            at++;
        } else {
            const utf8proc_ssize_t length = utf8proc_iterate(
                (const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.length - at), &(utf8proc_int32_t){0});
            if (length <= 0) return false;
            at += (size_t)length;
        }
    }
    return true;
}

void tr_replace_invalid_utf8(char *text) {
    for (char *end = text + strlen(text); text < end;) {
        utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, end - text, &(utf8proc_int32_t){0});
        if (length <= 0) *text = '?';
        text += TR_MAX(length, 1);
    }
}
