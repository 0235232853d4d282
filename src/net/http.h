/* http.h: a blocking, thread-safe HTTP client over libcurl, with connection reuse. It supports only http and https. It
 * neither follows redirects nor retries: the caller decides what is retryable. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/library.h"
#include "libraries.h"

typedef struct {
    const char *method; /* nullptr for GET. */
    const char *url;    /* Sent verbatim, so its components must be escaped. */
    tr_names headers;   /* Each is "Name: value". A line break is rejected. */
    tr_bytes body;
    const char *user_info;                   /* "user:password" for basic authentication, or nullptr. */
    const char *ca_file;                     /* The PEM certificates to trust in place of the system's, or nullptr. */
    const char *certificate_file, *key_file; /* The client certificate and its key, in PEM, or nullptr. */
    /* 0 selects the defaults: 5 s, 30 s and 64 MiB. The stall timeout runs while no byte is transferred. */
    int64_t connect_timeout_ms, stall_timeout_ms;
    int64_t timeout_ms; /* For the whole exchange, or 0 for no limit. */
    size_t max_body_bytes;
    bool bypasses_proxy;             /* Ignores http_proxy and the like. */
    bool skips_verification;         /* Accepts any server certificate. */
    const atomic_bool *is_cancelled; /* Optional. Once it is true, the transfer fails within a second. */
} tr_http_request;

/* Zero-initialize before the first use. It can be reused, and must be freed even after a failure. */
typedef struct {
    int status;
    tr_buffer headers, body;
    bool is_retryable; /* After a failure: the cause was the network, not the URL or a certificate. */
} tr_http_response;

/* Returns TR_OK for any response, whatever its status code. An error omits the URL, which may contain a secret, so the
 * caller adds the context. Errors other than network errors are marked as permanent. */
#if TAILRACE_HAS_CURL
tr_status tr_http_send(const tr_http_request *request, tr_http_response *response, tr_error *err);
#else
static inline tr_status tr_http_send(const tr_http_request *request, tr_http_response *response, tr_error *err) {
    return tr_library_report_unavailable("an HTTP client", "libcurl4-openssl-dev", err);
}
#endif

void tr_http_response_free(tr_http_response *response);
tr_bytes tr_http_get_header(const tr_http_response *response,
                            const char *name); /* `data` is nullptr if the header is absent. */

static inline bool tr_http_is_transient_status(int status) {
    return (status >= 500 && status != 501) || status == 408 || status == 429;
}

/* Percent-encodes every byte except letters, digits, "-._~" and those in `kept`. */
const char *tr_url_escape_string(tr_arena *arena, const char *text, const char *kept);
