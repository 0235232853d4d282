/* wire.h: reads the fields of a binary message. A read past the end returns zero or nothing and sets `is_malformed`, so
 * a parser checks once, after its last read. */
#pragma once

#include <endian.h>

#include "base/varint.h"

typedef struct {
    tr_bytes rest;
    bool is_malformed;
} tr_wire_reader;

static inline tr_bytes tr_wire_read_bytes(tr_wire_reader *reader, uint64_t length) {
    tr_bytes taken = {"", 0};
    reader->is_malformed |= length && !tr_consume_bytes(&reader->rest, length, &taken);
    return taken;
}

/* `width` is at most 8. */
static inline uint64_t tr_wire_read_little_endian(tr_wire_reader *reader, size_t width) {
    tr_bytes bytes = tr_wire_read_bytes(reader, width);
    uint64_t value = 0;
    for (size_t i = bytes.length; i > 0; i--) value = value << 8 | (uint8_t)bytes.data[i - 1];
    return value;
}

static inline uint64_t tr_wire_read_big_endian(tr_wire_reader *reader, size_t width) {
    tr_bytes bytes = tr_wire_read_bytes(reader, width);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.length; i++) value = value << 8 | (uint8_t)bytes.data[i];
    return value;
}

static inline uint8_t tr_wire_read_byte(tr_wire_reader *reader) { return (uint8_t)tr_wire_read_big_endian(reader, 1); }

static inline uint64_t tr_wire_read_varint(tr_wire_reader *reader) {
    uint64_t value;
    reader->is_malformed |= !tr_varint_read(&reader->rest, &value);
    return reader->is_malformed ? 0 : value;
}

/* A NUL-terminated string, which stays in the message. */
static inline const char *tr_wire_read_string(tr_wire_reader *reader) {
    const char *end = reader->rest.length ? memchr(reader->rest.data, 0, reader->rest.length) : nullptr;
    reader->is_malformed |= !end;
    return end ? tr_wire_read_bytes(reader, (uint64_t)(end - reader->rest.data) + 1).data : "";
}

static inline void tr_wire_write_big_endian(tr_buffer *out, uint64_t value) {
    const uint64_t big_endian = htobe64(value);
    tr_buffer_add(out, (tr_bytes){(const char *)&big_endian, sizeof big_endian});
}
