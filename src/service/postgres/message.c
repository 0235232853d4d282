#include "service/postgres/message.h"

enum { PROTOCOL_MAJOR_VERSION = 3, CANCEL_REQUEST_CODE = 80877102, SSL_REQUEST_CODE, GSS_REQUEST_CODE };

tr_bytes tr_pg_read_bytes(tr_pg_reader *reader, size_t length) {
    reader->is_malformed |= length > reader->rest.length;
    if (reader->is_malformed || length == 0) return TR_BYTES("");
    tr_bytes bytes = {reader->rest.data, length};
    reader->rest = (tr_bytes){bytes.data + length, reader->rest.length - length};
    return bytes;
}

int64_t tr_pg_read_integer(tr_pg_reader *reader, size_t width) {
    tr_bytes bytes = tr_pg_read_bytes(reader, width);
    uint64_t value = bytes.length && bytes.data[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.length; i++) value = value << 8 | (uint8_t)bytes.data[i];
    return (int64_t)value;
}

tr_bytes tr_pg_read_value(tr_pg_reader *reader) {
    int64_t length = tr_pg_read_integer(reader, 4);
    return length == -1 ? (tr_bytes){} : tr_pg_read_bytes(reader, (size_t)length);
}

static const char *read_string(tr_pg_reader *reader) {
    size_t length = reader->rest.length ? strnlen(reader->rest.data, reader->rest.length) : 0;
    return tr_pg_read_bytes(reader, length + 1).data;
}

static int read_count(tr_pg_reader *reader) { return (uint16_t)tr_pg_read_integer(reader, 2); }

static tr_ints read_integers(tr_arena *arena, tr_pg_reader *reader, size_t width) {
    tr_ints list = {};
    for (int count = read_count(reader); count > 0 && !reader->is_malformed; count--)
        TR_PUSH(arena, list, (int)tr_pg_read_integer(reader, width));
    return list;
}

static tr_ints read_formats(tr_arena *arena, tr_pg_reader *reader) {
    tr_ints formats = read_integers(arena, reader, 2);
    for (int i = 0; i < formats.count; i++) reader->is_malformed |= formats.items[i] != 0 && formats.items[i] != 1;
    return formats;
}

tr_status tr_pg_parse_length(tr_bytes header, size_t max_bytes, size_t *body_length, tr_error *err) {
    uint32_t length = (uint32_t)tr_pg_read_integer(&(tr_pg_reader){{header.data + header.length - 4, 4}}, 4);
    if (length < 4 || length > max_bytes)
        return tr_fail(err, TR_BAD_DATA, "a message has a length of %u bytes, but it must be from 4 to %zu", length,
                       max_bytes);
    *body_length = length - 4;
    return TR_OK;
}

tr_status tr_pg_parse_startup_message(tr_arena *arena, tr_bytes body, tr_pg_startup_message *message, tr_error *err) {
    tr_pg_reader reader = {body};
    const uint32_t code = (uint32_t)tr_pg_read_integer(&reader, 4);
    *message = (tr_pg_startup_message){TR_PG_STARTUP, .minor_version = (int)(code & 0xFFFF)};
    if (code == SSL_REQUEST_CODE) {
        message->kind = TR_PG_SSL_REQUEST;
    } else if (code == GSS_REQUEST_CODE) {
        message->kind = TR_PG_GSS_REQUEST;
    } else if (code == CANCEL_REQUEST_CODE) {
        message->kind = TR_PG_CANCEL_REQUEST;
        message->process_id = (int32_t)tr_pg_read_integer(&reader, 4);
        message->cancel_key = tr_pg_read_bytes(&reader, reader.rest.length);
    } else if (code >> 16 != PROTOCOL_MAJOR_VERSION) {
        return tr_fail(err, TR_UNSUPPORTED, "protocol version %u.%d is not supported, only 3.0 and 3.2", code >> 16,
                       message->minor_version);
    } else {
        for (const char *key; *(key = read_string(&reader));)
            TR_PUSH(arena, message->parameters, (tr_option){key, read_string(&reader)});
    }
    return tr_pg_is_fully_read(&reader) ? TR_OK : tr_fail(err, TR_BAD_DATA, "the startup message is malformed");
}

static void read_bind(tr_arena *arena, tr_pg_reader *reader, tr_pg_message *message) {
    message->portal_name = read_string(reader);
    message->statement_name = read_string(reader);
    message->parameter_formats = read_formats(arena, reader);
    for (int count = read_count(reader); count > 0 && !reader->is_malformed; count--)
        TR_PUSH(arena, message->values, tr_pg_read_value(reader));
    message->result_formats = read_formats(arena, reader);
    const int format_count = message->parameter_formats.count;
    reader->is_malformed |= format_count > 1 && format_count != message->values.count;
}

static void read_target(tr_pg_reader *reader, tr_pg_message *message) {
    const int64_t target = tr_pg_read_integer(reader, 1);
    reader->is_malformed |= target != 'S' && target != 'P';
    *(target == 'S' ? &message->statement_name : &message->portal_name) = read_string(reader);
}

tr_status tr_pg_parse_message(tr_arena *arena, char type, tr_bytes body, tr_pg_message *message, tr_error *err) {
    tr_pg_reader reader = {body};
    *message = (tr_pg_message){(tr_pg_message_type)type};
    switch (message->type) {
    case TR_PG_QUERY_MESSAGE: message->sql = tr_bytes_from_string(read_string(&reader)); break;
    case TR_PG_PARSE_MESSAGE:
        message->statement_name = read_string(&reader);
        message->sql = tr_bytes_from_string(read_string(&reader));
        message->parameter_oids = read_integers(arena, &reader, 4);
        break;
    case TR_PG_BIND_MESSAGE: read_bind(arena, &reader, message); break;
    case TR_PG_DESCRIBE_MESSAGE:
    case TR_PG_CLOSE_MESSAGE: read_target(&reader, message); break;
    case TR_PG_EXECUTE_MESSAGE:
        message->portal_name = read_string(&reader);
        message->max_row_count = (int32_t)tr_pg_read_integer(&reader, 4);
        break;
    case TR_PG_FLUSH_MESSAGE:
    case TR_PG_SYNC_MESSAGE:
    case TR_PG_TERMINATE_MESSAGE: break;
    case TR_PG_COPY_DATA_MESSAGE:
    case TR_PG_COPY_DONE_MESSAGE:
    case TR_PG_COPY_FAIL_MESSAGE:
    case TR_PG_FUNCTION_CALL_MESSAGE: return TR_OK; /* Their bodies are not used. */
    default: return tr_fail(err, TR_BAD_DATA, "a message has the unexpected type 0x%02x", (uint8_t)type);
    }
    return tr_pg_is_fully_read(&reader) ? TR_OK
                                        : tr_fail(err, TR_BAD_DATA, "a message of type '%c' is malformed", type);
}

tr_status tr_pg_parse_sasl_initial_response(tr_bytes body, const char **mechanism, tr_bytes *response, tr_error *err) {
    tr_pg_reader reader = {body};
    *mechanism = read_string(&reader);
    *response = tr_pg_read_value(&reader);
    if (tr_pg_is_fully_read(&reader) && response->data) return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "the SASLInitialResponse message is malformed");
}
