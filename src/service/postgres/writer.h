/* writer.h: appends the server's messages to a buffer. */
#pragma once

#include "base/buffer.h"

typedef enum : char {
    TR_PG_AUTHENTICATION = 'R',
    TR_PG_BACKEND_KEY_DATA = 'K',
    TR_PG_BIND_COMPLETE = '2',
    TR_PG_CLOSE_COMPLETE = '3',
    TR_PG_COMMAND_COMPLETE = 'C',
    TR_PG_COPY_DATA = 'd',
    TR_PG_COPY_DONE = 'c',
    TR_PG_COPY_OUT_RESPONSE = 'H',
    TR_PG_DATA_ROW = 'D',
    TR_PG_EMPTY_QUERY_RESPONSE = 'I',
    TR_PG_ERROR_RESPONSE = 'E',
    TR_PG_NEGOTIATE_PROTOCOL_VERSION = 'v',
    TR_PG_NO_DATA = 'n',
    TR_PG_NOTICE_RESPONSE = 'N',
    TR_PG_PARAMETER_DESCRIPTION = 't',
    TR_PG_PARAMETER_STATUS = 'S',
    TR_PG_PARSE_COMPLETE = '1',
    TR_PG_PORTAL_SUSPENDED = 's',
    TR_PG_READY_FOR_QUERY = 'Z',
    TR_PG_ROW_DESCRIPTION = 'T',
} tr_pg_response_type;

static inline void tr_pg_store_integer(char *to, int64_t value, size_t width) {
    for (size_t i = 0; i < width; i++) to[i] = (char)((uint64_t)value >> 8 * (width - 1 - i));
}

static inline void tr_pg_write_integer(tr_buffer *out, int64_t value, size_t width) {
    tr_pg_store_integer(tr_buffer_reserve(out, width), value, width);
    out->length += width;
}

static inline void tr_pg_write_string(tr_buffer *out, const char *text) {
    tr_buffer_add(out, (tr_bytes){text, strlen(text) + 1});
}

/* Each `begin` function returns the offset of a length field, which the matching `end` function fills in. */
static inline size_t tr_pg_begin_value(tr_buffer *out) {
    tr_pg_write_integer(out, 0, 4);
    return out->length - 4;
}

static inline void tr_pg_end_value(tr_buffer *out, size_t start) {
    tr_pg_store_integer(out->data + start, (int64_t)(out->length - start - 4), 4);
}

static inline size_t tr_pg_begin_message(tr_buffer *out, tr_pg_response_type type) {
    tr_buffer_add_char(out, type);
    return tr_pg_begin_value(out);
}

static inline void tr_pg_end_message(tr_buffer *out, size_t start) {
    tr_pg_store_integer(out->data + start, (int64_t)(out->length - start), 4);
}

static inline void tr_pg_write_empty_message(tr_buffer *out, tr_pg_response_type type) {
    tr_pg_end_message(out, tr_pg_begin_message(out, type));
}

static inline void tr_pg_write_command_complete(tr_buffer *out, const char *tag) {
    const size_t start = tr_pg_begin_message(out, TR_PG_COMMAND_COMPLETE);
    tr_pg_write_string(out, tag);
    tr_pg_end_message(out, start);
}
