/* message.h: parses the messages that a client sends. It does no I/O. Results point into the parsed bytes. */
#pragma once

#include "config/options.h"

constexpr size_t TR_PG_MAX_MESSAGE_BYTES = 16 << 20;
constexpr size_t TR_PG_MAX_STARTUP_BYTES = 10000; /* Of any message before authentication. */

/* Reading past the end yields zeros and empty strings, and sets `is_malformed`. */
typedef struct {
    tr_bytes rest;
    bool is_malformed;
} tr_pg_reader;

tr_bytes tr_pg_read_bytes(tr_pg_reader *reader, size_t length);
int64_t tr_pg_read_integer(tr_pg_reader *reader, size_t width); /* Signed and big-endian, of up to 8 bytes. */
tr_bytes tr_pg_read_value(tr_pg_reader *reader);                /* After its length. `data` is nullptr for NULL. */
static inline bool tr_pg_is_fully_read(const tr_pg_reader *reader) {
    return !reader->is_malformed && reader->rest.length == 0;
}

/* `header` ends with the length field of a message. */
tr_status tr_pg_parse_length(tr_bytes header, size_t max_bytes, size_t *body_length, tr_error *err);

typedef struct {
    enum { TR_PG_STARTUP, TR_PG_SSL_REQUEST, TR_PG_GSS_REQUEST, TR_PG_CANCEL_REQUEST } kind;
    int minor_version;
    tr_options parameters;
    int32_t process_id; /* With `cancel_key`, identifies the connection to cancel. */
    tr_bytes cancel_key;
} tr_pg_startup_message;

tr_status tr_pg_parse_startup_message(tr_arena *arena, tr_bytes body, tr_pg_startup_message *message, tr_error *err);

typedef enum : char {
    TR_PG_BIND_MESSAGE = 'B',
    TR_PG_CLOSE_MESSAGE = 'C',
    TR_PG_COPY_DATA_MESSAGE = 'd',
    TR_PG_COPY_DONE_MESSAGE = 'c',
    TR_PG_COPY_FAIL_MESSAGE = 'f',
    TR_PG_DESCRIBE_MESSAGE = 'D',
    TR_PG_EXECUTE_MESSAGE = 'E',
    TR_PG_FLUSH_MESSAGE = 'H',
    TR_PG_FUNCTION_CALL_MESSAGE = 'F',
    TR_PG_PARSE_MESSAGE = 'P',
    TR_PG_QUERY_MESSAGE = 'Q',
    TR_PG_SASL_MESSAGE = 'p',
    TR_PG_SYNC_MESSAGE = 'S',
    TR_PG_TERMINATE_MESSAGE = 'X',
} tr_pg_message_type;

typedef struct {
    tr_pg_message_type type;
    const char *statement_name, *portal_name; /* Describe and Close have only one of them. */
    tr_bytes sql;                             /* Query and Parse. */
    tr_ints parameter_oids;                   /* Parse. */
    TR_LIST(tr_bytes) values;                 /* Bind. `data` is nullptr for NULL. */
    tr_ints parameter_formats, result_formats;
    int32_t max_row_count; /* Execute. There is no limit unless it is positive. */
} tr_pg_message;

/* A message of an authenticated client. */
tr_status tr_pg_parse_message(tr_arena *arena, char type, tr_bytes body, tr_pg_message *message, tr_error *err);
tr_status tr_pg_parse_sasl_initial_response(tr_bytes body, const char **mechanism, tr_bytes *response, tr_error *err);

/* No format means text, and a single one applies to every index. */
static inline bool tr_pg_is_binary_format(tr_ints formats, int index) {
    return formats.count > 0 && formats.items[formats.count == 1 ? 0 : index];
}
