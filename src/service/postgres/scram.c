#include "service/postgres/scram.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include "base/cleanup.h"
#include "column/json_text.h"

static constexpr int ITERATION_COUNT = 4096;

static tr_status report_crypto_failure(tr_error *err) {
    return tr_fail(err, TR_IO, "libcrypto has failed to compute a value for " TR_SCRAM_MECHANISM);
}

static bool compute_hmac(const uint8_t key[static TR_SCRAM_KEY_BYTES], const char *text,
                         uint8_t digest[static TR_SCRAM_KEY_BYTES]) {
    return HMAC(EVP_sha256(), key, TR_SCRAM_KEY_BYTES, (const uint8_t *)text, strlen(text), digest, nullptr);
}

static const char *encode_base64(tr_arena *arena, const void *bytes, size_t length) {
    TR_SCOPED_BUFFER(text);
    tr_base64_write(&text, (tr_bytes){bytes, length});
    return tr_arena_copy_string(arena, tr_buffer_get_bytes(&text));
}

tr_status tr_scram_secret_create(const char *password, tr_scram_secret *secret, tr_error *err) {
    uint8_t salted_password[TR_SCRAM_KEY_BYTES], client_key[TR_SCRAM_KEY_BYTES];
    const bool is_computed = RAND_bytes(secret->salt, sizeof secret->salt) == 1 &&
                             PKCS5_PBKDF2_HMAC(password, -1, secret->salt, sizeof secret->salt, ITERATION_COUNT,
                                               EVP_sha256(), sizeof salted_password, salted_password) &&
                             compute_hmac(salted_password, "Client Key", client_key) &&
                             compute_hmac(salted_password, "Server Key", secret->server_key) &&
                             SHA256(client_key, sizeof client_key, secret->stored_key);
    return is_computed ? TR_OK : report_crypto_failure(err);
}

/* A client that could bind the channel, but saw no offer, sends "y". After an offer, that reveals a downgrade. */
static tr_status check_header(const tr_scram_exchange *exchange, const char *mechanism, const char *message,
                              const char **header, tr_error *err) {
    const bool offers_binding = exchange->channel_binding.length > 0;
    if (offers_binding && strcmp(mechanism, TR_SCRAM_PLUS_MECHANISM) == 0)
        *header = "p=tls-server-end-point,,";
    else if (strcmp(mechanism, TR_SCRAM_MECHANISM) == 0)
        *header = message[0] == 'y' && !offers_binding ? "y,," : "n,,";
    else
        return tr_fail(err, TR_BAD_DATA, "the client has selected a SASL mechanism that the server did not offer");
    if (tr_starts_with(message, *header)) return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "the client's first %s message must start with '%s'", mechanism, *header);
}

tr_status tr_scram_begin(tr_scram_exchange *exchange, const char *mechanism, tr_bytes client_first,
                         const char **server_first, tr_error *err) {
    tr_arena *arena = exchange->arena;
    const char *message = tr_arena_copy_string(arena, client_first), *header;
    TR_TRY(check_header(exchange, mechanism, message, &header, err));
    const char *bare_message = message + strlen(header), *nonce_attribute = strchr(bare_message, ',');
    if (strlen(message) != client_first.length || !tr_starts_with(bare_message, "n=") || !nonce_attribute ||
        !tr_starts_with(nonce_attribute, ",r="))
        return tr_fail(err, TR_BAD_DATA, "the client's first SCRAM message is malformed");

    uint8_t server_nonce[18];
    if (RAND_bytes(server_nonce, sizeof server_nonce) != 1) return report_crypto_failure(err);
    const char *nonce = tr_arena_printf(arena, "%.*s%s", (int)strcspn(nonce_attribute + 1, ","), nonce_attribute + 1,
                                        encode_base64(arena, server_nonce, sizeof server_nonce));
    const char *salt = encode_base64(arena, exchange->secret->salt, sizeof exchange->secret->salt);
    *server_first = tr_arena_printf(arena, "%s,s=%s,i=%d", nonce, salt, ITERATION_COUNT);
    exchange->first_messages = tr_arena_printf(arena, "%s,%s", bare_message, *server_first);

    TR_SCOPED_BUFFER(binding);
    tr_buffer_add_string(&binding, header);
    if (header[0] == 'p') tr_buffer_add(&binding, exchange->channel_binding);
    exchange->expected_prefix =
        tr_arena_printf(arena, "c=%s,%s,", encode_base64(arena, binding.data, binding.length), nonce);
    return TR_OK;
}

tr_status tr_scram_finish(tr_scram_exchange *exchange, tr_bytes client_final, const char **server_final,
                          tr_error *err) {
    tr_arena *arena = exchange->arena;
    const char *message = tr_arena_copy_string(arena, client_final);
    if (!tr_starts_with(message, exchange->expected_prefix))
        return tr_fail(err, TR_BAD_DATA, "the client's final SCRAM message has the wrong channel binding or nonce");
    const char *proof_attribute = strrchr(message, ',');
    tr_bytes proof;
    if (strlen(message) != client_final.length || !tr_starts_with(proof_attribute, ",p=") ||
        !tr_base64_read(arena, tr_bytes_from_string(proof_attribute + 3), &proof) || proof.length != TR_SCRAM_KEY_BYTES)
        return tr_fail(err, TR_BAD_DATA, "the client's final SCRAM message is malformed");

    const char *signed_text =
        tr_arena_printf(arena, "%s,%.*s", exchange->first_messages, (int)(proof_attribute - message), message);
    uint8_t client_key[TR_SCRAM_KEY_BYTES], stored_key[TR_SCRAM_KEY_BYTES], signature[TR_SCRAM_KEY_BYTES];
    if (!compute_hmac(exchange->secret->stored_key, signed_text, client_key) ||
        !compute_hmac(exchange->secret->server_key, signed_text, signature))
        return report_crypto_failure(err);
    for (size_t i = 0; i < TR_SCRAM_KEY_BYTES; i++) client_key[i] ^= (uint8_t)proof.data[i];
    if (!SHA256(client_key, sizeof client_key, stored_key)) return report_crypto_failure(err);
    const bool is_proven = CRYPTO_memcmp(stored_key, exchange->secret->stored_key, sizeof stored_key) == 0;
    *server_final =
        is_proven ? tr_arena_printf(arena, "v=%s", encode_base64(arena, signature, sizeof signature)) : nullptr;
    return TR_OK;
}
