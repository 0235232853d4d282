#include "service/postgres/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/library.h"

// clang-format off
#define CALLS(X) \
    X(TLS_server_method) X(SSL_CTX_new) X(SSL_CTX_free) X(SSL_CTX_ctrl) X(SSL_CTX_set_options) \
    X(SSL_CTX_set_num_tickets) X(SSL_CTX_set_default_passwd_cb_userdata) X(SSL_CTX_use_certificate_chain_file) \
    X(SSL_CTX_use_PrivateKey_file) X(SSL_CTX_check_private_key) X(SSL_CTX_get0_certificate) X(SSL_new) X(SSL_free) \
    X(SSL_set_fd) X(SSL_accept) X(SSL_read_ex) X(SSL_write_ex)
// clang-format on
#define MEMBER(name) TR_LIBRARY_MEMBER(, name)
#define NAME(name) TR_LIBRARY_NAME(, name)

static const tr_library library = {"libssl.so.3", "libssl3", "TLS on the PostgreSQL port", CALLS(NAME)};

struct tr_pg_tls_context {
    struct {
        CALLS(MEMBER)
    } api;
    SSL_CTX *handle;
    unsigned char certificate_hash[EVP_MAX_MD_SIZE];
    unsigned certificate_hash_length;
};

struct tr_pg_tls {
    const tr_pg_tls_context *context;
    SSL *handle;
};

static void free_context(void *resource) {
    tr_pg_tls_context *context = resource;
    context->api.SSL_CTX_free(context->handle);
}

static tr_status report_load_failure(const char *what, const char *path, tr_error *err) {
    char reason[256];
    ERR_error_string_n(ERR_get_error(), reason, sizeof reason);
    ERR_clear_error();
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "cannot load the TLS %s '%s': %s", what, path, reason),
                        "name a certificate and its unencrypted private key, both in PEM format");
}

static void hash_certificate(tr_pg_tls_context *context) {
    X509 *certificate = context->api.SSL_CTX_get0_certificate(context->handle);
    int digest_id = NID_undef;
    X509_get_signature_info(certificate, &digest_id, nullptr, nullptr, nullptr);
    const EVP_MD *digest =
        digest_id == NID_md5 || digest_id == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(digest_id);
    if (!digest || !X509_digest(certificate, digest, context->certificate_hash, &context->certificate_hash_length))
        context->certificate_hash_length = 0;
}

tr_status tr_pg_tls_context_open(tr_arena *arena, const char *certificate_path, const char *key_path,
                                 tr_pg_tls_context **context, tr_error *err) {
    tr_pg_tls_context *self = TR_NEW(arena, tr_pg_tls_context);
    TR_TRY(tr_library_load(&library, &self->api, err));
    self->handle = self->api.SSL_CTX_new(self->api.TLS_server_method());
    if (!self->handle) return tr_fail(err, TR_NO_MEMORY, "cannot create a TLS context");
    tr_arena_on_destroy(arena, free_context, self);
    self->api.SSL_CTX_ctrl(self->handle, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
    /* PostgreSQL's clients do not resume sessions. */
    self->api.SSL_CTX_ctrl(self->handle, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, nullptr);
    self->api.SSL_CTX_set_options(self->handle, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    self->api.SSL_CTX_set_num_tickets(self->handle, 0);
    /* Without a passphrase, OpenSSL would prompt for that of an encrypted key. */
    self->api.SSL_CTX_set_default_passwd_cb_userdata(self->handle, "");
    if (self->api.SSL_CTX_use_certificate_chain_file(self->handle, certificate_path) != 1)
        return report_load_failure("certificate", certificate_path, err);
    if (self->api.SSL_CTX_use_PrivateKey_file(self->handle, key_path, SSL_FILETYPE_PEM) != 1 ||
        self->api.SSL_CTX_check_private_key(self->handle) != 1)
        return report_load_failure("key", key_path, err);
    hash_certificate(self);
    *context = self;
    return TR_OK;
}

tr_bytes tr_pg_tls_get_channel_binding(const tr_pg_tls_context *context) {
    return (tr_bytes){(const char *)context->certificate_hash, context->certificate_hash_length};
}

static void free_tls(void *resource) {
    tr_pg_tls *tls = resource;
    tls->context->api.SSL_free(tls->handle);
}

tr_pg_tls *tr_pg_tls_accept(tr_arena *arena, const tr_pg_tls_context *context, int fd) {
    tr_pg_tls *tls = TR_NEW(arena, tr_pg_tls);
    *tls = (tr_pg_tls){context, context->api.SSL_new(context->handle)};
    tr_arena_on_destroy(arena, free_tls, tls);
    const bool is_established =
        tls->handle && context->api.SSL_set_fd(tls->handle, fd) == 1 && context->api.SSL_accept(tls->handle) == 1;
    return is_established ? tls : nullptr;
}

size_t tr_pg_tls_receive(tr_pg_tls *tls, char *to, size_t capacity) {
    size_t count = 0;
    return tls->context->api.SSL_read_ex(tls->handle, to, capacity, &count) == 1 ? count : 0;
}

size_t tr_pg_tls_send(tr_pg_tls *tls, tr_bytes bytes) {
    size_t count = 0;
    return tls->context->api.SSL_write_ex(tls->handle, bytes.data, bytes.length, &count) == 1 ? count : 0;
}
