#include "column/uuid.h"

#include "column/json_text.h"

char *tr_write_uuid(char *out, const char uuid[static TR_UUID_BYTES]) {
    static constexpr char DIGITS[] = "0123456789abcdef";
    for (int i = 0; i < TR_UUID_BYTES; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10) *out++ = '-';
        *out++ = DIGITS[(uint8_t)uuid[i] >> 4];
        *out++ = DIGITS[uuid[i] & 15];
    }
    return out;
}

tr_bytes tr_format_uuid(tr_arena *arena, const char uuid[static TR_UUID_BYTES]) {
    char *text = tr_arena_alloc(arena, TR_UUID_TEXT_LENGTH);
    tr_write_uuid(text, uuid);
    return (tr_bytes){text, TR_UUID_TEXT_LENGTH};
}

bool tr_parse_uuid(tr_arena *arena, tr_bytes text, tr_bytes *uuid) {
    if (text.length < 2 * (size_t)TR_UUID_BYTES) return false;
    const bool has_braces = text.data[0] == '{' && text.data[text.length - 1] == '}';
    const char *at = text.data + has_braces, *end = text.data + text.length - has_braces;
    char *bytes = tr_arena_alloc(arena, TR_UUID_BYTES);
    for (int i = 0; i < TR_UUID_BYTES; i++, at += 2) {
        at += i > 0 && i % 2 == 0 && at < end && *at == '-';
        const int byte = end - at < 2 ? -1 : tr_parse_hex_pair(at);
        if (byte < 0) return false;
        bytes[i] = (char)byte;
    }
    *uuid = (tr_bytes){bytes, TR_UUID_BYTES};
    return at == end;
}
