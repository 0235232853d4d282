/* uuid.h: UUIDs, and their text. */
#pragma once

#include "column/type.h"

constexpr size_t TR_UUID_TEXT_LENGTH = 36;

/* Sets the version and variant fields of RFC 9562. */
static inline void tr_uuid_set_version(char uuid[static TR_UUID_BYTES], int version) {
    uuid[6] = (char)((uuid[6] & 0x0F) | version << 4);
    uuid[8] = (char)((uuid[8] & 0x3F) | 0x80);
}

/* Writes TR_UUID_TEXT_LENGTH bytes in lower case, and returns their end. */
char *tr_write_uuid(char *out, const char uuid[static TR_UUID_BYTES]);
tr_bytes tr_format_uuid(tr_arena *arena, const char uuid[static TR_UUID_BYTES]);
/* Accepts what PostgreSQL does: either case, optional braces, and an optional hyphen after each group of four digits.
 */
[[nodiscard]] bool tr_parse_uuid(tr_arena *arena, tr_bytes text, tr_bytes *uuid);
