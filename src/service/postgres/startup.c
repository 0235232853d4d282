#include "service/postgres/startup.h"

#include <openssl/rand.h>

#include "server/http/peer.h"
#include "service/postgres/diagnostics.h"
#include "service/postgres/session.h"
#include "service/postgres/writer.h"

enum { AUTHENTICATION_OK = 0, AUTHENTICATION_SASL = 10, AUTHENTICATION_SASL_CONTINUE, AUTHENTICATION_SASL_FINAL };
static constexpr int LATEST_MINOR_VERSION = 2;
static constexpr size_t SHORT_CANCEL_KEY_BYTES = 4; /* Before protocol 3.2. */
static constexpr char EXTENSION_PREFIX[] = "_pq_.";

static tr_status answer_encryption_request(tr_pg_connection *connection, bool starts_tls, tr_error *err) {
    tr_pg_transport *transport = &connection->transport;
    /* They would later pass for bytes that TLS had protected. */
    if (starts_tls && transport->input_offset < transport->input.length)
        return tr_fail(err, TR_BAD_DATA, "the client has sent unencrypted data after its SSLRequest");
    tr_buffer_add_char(&transport->output, starts_tls ? 'S' : 'N');
    TR_TRY(tr_pg_flush(transport, err));
    if (!starts_tls) return TR_OK;
    transport->tls = tr_pg_tls_accept(connection->arena, connection->server->tls, transport->fd);
    return transport->tls ? TR_OK : tr_fail(err, TR_CLOSED, "the TLS handshake has failed");
}

static tr_status receive_startup_message(tr_pg_connection *connection, tr_pg_startup_message *message, tr_error *err) {
    for (unsigned seen_kinds = 0;; seen_kinds |= 1U << message->kind) {
        tr_bytes body;
        TR_TRY(tr_pg_receive_message(&connection->transport, TR_PG_MAX_STARTUP_BYTES, nullptr, &body, err));
        TR_TRY(
            tr_pg_parse_startup_message(connection->arena, tr_arena_copy_bytes(connection->arena, body), message, err));
        if (message->kind == TR_PG_STARTUP) return TR_OK;
        if (message->kind == TR_PG_CANCEL_REQUEST) {
            tr_pg_server_cancel(connection->server, message->process_id, message->cancel_key);
            return tr_fail(err, TR_CLOSED, "the connection has served its request to cancel");
        }
        if (seen_kinds >> message->kind & 1)
            return tr_fail(err, TR_BAD_DATA, "the client has repeated its request for encryption");
        TR_TRY(
            answer_encryption_request(connection, message->kind == TR_PG_SSL_REQUEST && connection->server->tls, err));
    }
}

/* Keeps the parameters other than protocol extensions, of which it supports none. */
static void negotiate_protocol(tr_pg_connection *connection, const tr_pg_startup_message *message) {
    tr_names extensions = {};
    for (int i = 0; i < message->parameters.count; i++) {
        const tr_option parameter = message->parameters.items[i];
        if (tr_starts_with(parameter.key, EXTENSION_PREFIX))
            TR_PUSH(connection->scratch, extensions, parameter.key);
        else
            TR_PUSH(connection->arena, connection->startup_parameters, parameter);
    }
    const int minor_version = TR_MIN(message->minor_version, LATEST_MINOR_VERSION);
    connection->cancel_key_length = minor_version < 2 ? SHORT_CANCEL_KEY_BYTES : sizeof connection->cancel_key;
    if (minor_version == message->minor_version && extensions.count == 0) return;
    tr_buffer *out = &connection->transport.output;
    const size_t start = tr_pg_begin_message(out, TR_PG_NEGOTIATE_PROTOCOL_VERSION);
    tr_pg_write_integer(out, 3 << 16 | minor_version, 4);
    tr_pg_write_integer(out, extensions.count, 4);
    for (int i = 0; i < extensions.count; i++) tr_pg_write_string(out, extensions.items[i]);
    tr_pg_end_message(out, start);
}

static void write_authentication(tr_pg_connection *connection, int code, tr_bytes data) {
    tr_buffer *out = &connection->transport.output;
    const size_t start = tr_pg_begin_message(out, TR_PG_AUTHENTICATION);
    tr_pg_write_integer(out, code, 4);
    tr_buffer_add(out, data);
    tr_pg_end_message(out, start);
}

static tr_status send_challenge(tr_pg_connection *connection, int code, tr_bytes challenge, tr_bytes *response,
                                tr_error *err) {
    char type;
    write_authentication(connection, code, challenge);
    TR_TRY(tr_pg_flush(&connection->transport, err));
    TR_TRY(tr_pg_receive_message(&connection->transport, TR_PG_MAX_STARTUP_BYTES, &type, response, err));
    if (type == TR_PG_SASL_MESSAGE) return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "expected a SASL response, found a message of type 0x%02x", (uint8_t)type);
}

static tr_status verify_password(tr_pg_connection *connection, tr_error *err) {
    tr_scram_exchange exchange = {connection->scratch, &connection->server->secret};
    if (connection->transport.tls) exchange.channel_binding = tr_pg_tls_get_channel_binding(connection->server->tls);
    const tr_bytes mechanisms = exchange.channel_binding.length
                                    ? TR_BYTES(TR_SCRAM_PLUS_MECHANISM "\0" TR_SCRAM_MECHANISM "\0\0")
                                    : TR_BYTES(TR_SCRAM_MECHANISM "\0\0");
    tr_bytes body, client_first;
    const char *mechanism, *reply;
    TR_TRY(send_challenge(connection, AUTHENTICATION_SASL, mechanisms, &body, err));
    TR_TRY(tr_pg_parse_sasl_initial_response(body, &mechanism, &client_first, err));
    TR_TRY(tr_scram_begin(&exchange, mechanism, client_first, &reply, err));
    TR_TRY(send_challenge(connection, AUTHENTICATION_SASL_CONTINUE, tr_bytes_from_string(reply), &body, err));
    TR_TRY(tr_scram_finish(&exchange, body, &reply, err));
    if (!reply)
        return tr_with_hint(err, tr_pg_fail(connection, TR_PG_INVALID_PASSWORD, err, "password authentication failed"),
                            "the password is the server's token, from the file 'token' in its data directory");
    write_authentication(connection, AUTHENTICATION_SASL_FINAL, tr_bytes_from_string(reply));
    return TR_OK;
}

static tr_status authenticate(tr_pg_connection *connection, tr_error *err) {
    const int fd = connection->transport.fd;
    if (!tr_is_peer_on_loopback(fd) && !connection->transport.tls)
        return tr_with_hint(err,
                            tr_pg_fail(connection, TR_PG_INVALID_AUTHORIZATION, err,
                                       "a connection that is not on loopback must use TLS"),
                            "connect with sslmode=verify-full");
    return tr_is_peer_local_owner(fd) ? TR_OK : verify_password(connection, err);
}

static tr_status admit_client(tr_pg_connection *connection, tr_error *err) {
    tr_pg_startup_message message;
    TR_TRY(receive_startup_message(connection, &message, err));
    negotiate_protocol(connection, &message);
    connection->user_name = tr_options_get_string(&connection->startup_parameters, "user", "");
    return authenticate(connection, err);
}

tr_status tr_pg_start_connection(tr_pg_connection *connection, tr_error *err) {
    TR_TRY(tr_pg_classify_bad_data(connection, TR_PG_PROTOCOL_VIOLATION, admit_client(connection, err)));
    if (RAND_bytes(connection->cancel_key, sizeof connection->cancel_key) != 1)
        return tr_fail(err, TR_IO, "libcrypto cannot generate a key for cancellation");
    connection->is_authenticated = true;
    tr_latch_set(&connection->server->latch);
    write_authentication(connection, AUTHENTICATION_OK, (tr_bytes){});
    TR_TRY(tr_pg_open_session(connection, err));

    tr_buffer *out = &connection->transport.output;
    const size_t start = tr_pg_begin_message(out, TR_PG_BACKEND_KEY_DATA);
    tr_pg_write_integer(out, connection->process_id, 4);
    tr_buffer_add(out, (tr_bytes){(const char *)connection->cancel_key, connection->cancel_key_length});
    tr_pg_end_message(out, start);
    return TR_OK;
}
