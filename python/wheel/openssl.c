/* openssl.c: makes the system's CA certificates the default of the libraries that use OpenSSL's. */
#include <dlfcn.h>
#include <openssl/ssl.h>

#include "paths.h"

ADAPTER_OVERRIDE int SSL_CTX_set_default_verify_paths(SSL_CTX *ctx) {
    typeof(&SSL_CTX_set_default_verify_paths) original = dlsym(RTLD_NEXT, __func__);
    const char *ca_file = adapter_find_ca_file();
    return original(ctx) && (!ca_file || SSL_CTX_load_verify_file(ctx, ca_file));
}
