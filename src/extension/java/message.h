/* message.h: writes and reads the numbers and strings of the messages in jvm.h. A response is trusted to be valid. */
#pragma once

#include <assert.h>

#include "base/arena.h"
#include "base/buffer.h"

static inline void tr_message_add_int(tr_buffer *message, int32_t value) {
    tr_buffer_add(message, (tr_bytes){(const char *)&value, sizeof value});
}

/* tr_jvm_call rejects a message so long that a length in it has overflowed. */
static inline void tr_message_add_bytes(tr_buffer *message, tr_bytes bytes) {
    tr_message_add_int(message, (int32_t)bytes.length);
    tr_buffer_add(message, bytes);
}

static inline void tr_message_add_strings(tr_buffer *message, tr_names strings) {
    tr_message_add_int(message, strings.count);
    for (int i = 0; i < strings.count; i++) tr_message_add_bytes(message, tr_bytes_from_string(strings.items[i]));
}

static inline tr_bytes tr_message_consume(tr_bytes *message, size_t length) {
    assert(length <= message->length);
    *message = (tr_bytes){message->data + length, message->length - length};
    return (tr_bytes){message->data - length, length};
}

static inline int32_t tr_message_read_int(tr_bytes *message) {
    int32_t value;
    memcpy(&value, tr_message_consume(message, sizeof value).data, sizeof value);
    return value;
}

static inline tr_bytes tr_message_read_bytes(tr_bytes *message) {
    return tr_message_consume(message, (size_t)tr_message_read_int(message));
}

static inline const char *tr_message_read_string(tr_bytes *message, tr_arena *arena) {
    return tr_arena_copy_string(arena, tr_message_read_bytes(message));
}
