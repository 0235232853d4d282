/* Message digests. */
#include <openssl/evp.h>

#include "column/json_text.h"
#include "expr/text/compiled.h"
#include "expr/text/text_call.h"

static tr_status open_digest(const tr_call *call, tr_arena *arena, tr_bytes name, void **compiled, tr_error *err) {
    EVP_MD *algorithm = EVP_MD_fetch(nullptr, tr_arena_copy_string(arena, name), nullptr);
    EVP_MD_CTX *digest = *compiled = EVP_MD_CTX_new();
    bool ready = algorithm && digest && EVP_DigestInit_ex2(digest, algorithm, nullptr);
    EVP_MD_free(algorithm);
    if (ready) return TR_OK;
    EVP_MD_CTX_free(digest);
    return tr_with_hint(
        err, tr_fail(err, TR_UNSUPPORTED, "this system's OpenSSL does not provide %.*s", TR_BYTES_ARGS(name)),
        "use another digest, or enable this one in OpenSSL's configuration");
}

static void close_digest(void *digest) { EVP_MD_CTX_free(digest); }

static tr_status get_algorithm_name(const tr_call *call, size_t row, const char **name, tr_error *err) {
    int32_t bits = tr_get_int_arg(call, 1, row);
    *name = bits == 224 ? "SHA224" : bits == 256 ? "SHA256" : bits == 384 ? "SHA384" : bits == 512 ? "SHA512" : nullptr;
    if (*name) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "SHA2 has no digest of %d bits", bits),
                        "use 224, 256, 384 or 512");
}

/* Every function but SHA2 has the name of its algorithm. */
static tr_status digest(tr_call *call, tr_error *err) {
    static const tr_compiler compiler = {open_digest, close_digest};
    tr_bytes *out = tr_call_allocate_result(call);
    const char *name = call->expr->function->name;
    TR_EACH_VALID_ROW(call, row) {
        void *context;
        if (call->arg_count > 1) TR_TRY(get_algorithm_name(call, row, &name, err));
        TR_TRY(tr_find_or_compile(call, 0, &compiler, tr_bytes_from_string(name), &context, err));
        tr_bytes message = tr_get_text_arg(call, 0, row);
        uint8_t sum[EVP_MAX_MD_SIZE];
        unsigned length;
        if (!EVP_DigestInit_ex2(context, nullptr, nullptr) ||
            !EVP_DigestUpdate(context, message.data, message.length) || !EVP_DigestFinal_ex(context, sum, &length))
            return tr_fail(err, TR_IO, "OpenSSL failed to compute a %s digest", name);
        tr_hex_write(call->buffer, (tr_bytes){(const char *)sum, length}, false);
        out[row] = tr_take_buffer(call);
    }
    return TR_OK;
}

#define DIGEST(name, title)                                                                                            \
    {name, "(STRING) -> STRING", digest, "The " title " digest of its UTF-8 bytes, in hexadecimal."},                  \
        {name, "(BYTES) -> STRING", digest, "Likewise for bytes."}

const tr_function tr_digest_functions[] = {
    DIGEST("MD5", "MD5"),
    DIGEST("SHA1", "SHA-1"),
    DIGEST("SHA224", "SHA-224"),
    DIGEST("SHA256", "SHA-256"),
    DIGEST("SHA384", "SHA-384"),
    DIGEST("SHA512", "SHA-512"),
    {"SHA2", "(STRING, INT) -> STRING", digest, "The SHA-2 digest of 224, 256, 384 or 512 bits.", TR_MAY_FAIL},
    {"SHA2", "(BYTES, INT) -> STRING", digest, "Likewise for bytes.", TR_MAY_FAIL},
    {0},
};
