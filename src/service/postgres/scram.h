/* scram.h: the server's side of SCRAM-SHA-256 (RFC 5802 and RFC 7677), with channel binding. It does no I/O. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define TR_SCRAM_MECHANISM "SCRAM-SHA-256"
#define TR_SCRAM_PLUS_MECHANISM "SCRAM-SHA-256-PLUS"

constexpr size_t TR_SCRAM_KEY_BYTES = 32;

typedef struct {
    uint8_t salt[16], stored_key[TR_SCRAM_KEY_BYTES], server_key[TR_SCRAM_KEY_BYTES];
} tr_scram_secret;

/* `password` is printable ASCII, which SASLprep leaves unchanged. */
tr_status tr_scram_secret_create(const char *password, tr_scram_secret *secret, tr_error *err);

/* One exchange. Initialize the first three members. */
typedef struct {
    tr_arena *arena; /* Holds the replies. */
    const tr_scram_secret *secret;
    tr_bytes channel_binding; /* Empty unless the server offers TR_SCRAM_PLUS_MECHANISM. */
    const char *first_messages;
    const char *expected_prefix; /* Of the client's final message: its binding and its nonce. */
} tr_scram_exchange;

tr_status tr_scram_begin(tr_scram_exchange *exchange, const char *mechanism, tr_bytes client_first,
                         const char **server_first, tr_error *err);
/* Sets `*server_final` to nullptr if the client's proof is wrong. */
tr_status tr_scram_finish(tr_scram_exchange *exchange, tr_bytes client_final, const char **server_final, tr_error *err);
