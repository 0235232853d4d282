#include "expr/text/utf8.h"

#include <utf8proc.h>

int32_t tr_utf8_decode_long(tr_bytes text, size_t *at) {
    const uint8_t lead = (uint8_t)text.data[*at];
    int32_t code;
    const uint8_t *start = (const uint8_t *)text.data + *at;
    utf8proc_ssize_t length = utf8proc_iterate(start, (utf8proc_ssize_t)(text.length - *at), &code);
    if (length > 0) {
        *at += (size_t)length;
        return code;
    }
    /* A character that was cut short counts once. */
    int missing = lead >= 0xF5 ? 0 : lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 0;
    /* An overlong form, or a value past U+10FFFF, is invalid from its second byte on. */
    const uint8_t second = *at + 1 < text.length ? start[1] : 0;
    if ((lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90) || (lead == 0xF4 && second > 0x8F))
        missing = 0;
    for (++*at; missing > 0 && *at < text.length && tr_utf8_is_continuation(text.data[*at]); missing--) ++*at;
    return TR_REPLACEMENT_CHARACTER;
}

void tr_utf8_write(tr_buffer *out, int32_t code) {
    out->length += (size_t)utf8proc_encode_char(code, (uint8_t *)tr_buffer_reserve(out, TR_UTF8_MAX_BYTES));
}

void tr_utf8_write_repaired(tr_buffer *out, tr_bytes text) {
    for (size_t at = 0; at < text.length;) tr_utf8_write(out, tr_utf8_decode(text, &at));
}

int tr_utf16_encode(int32_t code, uint16_t units[2]) {
    if (code < 0x10000) {
        units[0] = (uint16_t)code;
        return 1;
    }
    units[0] = (uint16_t)(0xD800 + ((code - 0x10000) >> 10));
    units[1] = (uint16_t)(0xDC00 + (code & 0x3FF));
    return 2;
}
