#include "server/http/authentication.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <strings.h>
#include <unistd.h>

#include "server/http/address.h"
#include "server/http/peer.h"

/* A page whose own name has been pointed at 127.0.0.1 passes every check of origin, but still sends that name. */
static bool is_loopback_authority(tr_arena *arena, const char *host) {
    tr_net_address address;
    return host &&
           (tr_net_address_parse(tr_arena_printf(arena, "%s:80", host), &address) ||
            tr_net_address_parse(host, &address)) &&
           tr_is_loopback_host(address.host);
}

/* A browser leaves Origin out of a plain GET, and then says where it came from in Sec-Fetch-Site. */
static bool is_cross_site(const tr_request *request) {
    const char *site = request->fetch_site;
    if (site) return strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
    if (!request->origin) return false;
    const char *authority = strstr(request->origin, "://");
    return !authority || !request->host || strcasecmp(authority + strlen("://"), request->host) != 0;
}

/* By digests, so that the time taken tells nothing of the token, not even its length. */
static bool has_bearer_token(const char *authorization, const char *token) {
    static const char scheme[] = "Bearer ";
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0) return false;
    const char *received = authorization + strlen(scheme);
    unsigned char digests[2][SHA256_DIGEST_LENGTH];
    return SHA256((const unsigned char *)received, strlen(received), digests[0]) &&
           SHA256((const unsigned char *)token, strlen(token), digests[1]) &&
           CRYPTO_memcmp(digests[0], digests[1], SHA256_DIGEST_LENGTH) == 0;
}

static bool has_credentials(const tr_request *request) {
    const tr_access_policy *access = &request->access;
    if (!access->token || has_bearer_token(request->authorization, access->token)) return true;
    return access->exempts_owner && is_loopback_authority(request->arena, request->host) &&
           tr_is_peer_local_owner(request->socket_fd);
}

bool tr_request_authenticate(tr_request *request) {
    if (!request->access.token && !is_loopback_authority(request->arena, request->host))
        tr_respond_error(
            request, 403,
            "without a token, this server accepts only localhost or a loopback address in the Host header");
    else if (request->is_public)
        return true;
    else if (is_cross_site(request))
        tr_respond_error(request, 403, "this server rejects cross-site requests");
    else if (!has_credentials(request))
        tr_respond_error(request, 401,
                         "this server needs its token, in the header 'Authorization: Bearer TOKEN'; "
                         "the tailrace command takes it from TAILRACE_WEB_TOKEN");
    return !request->response.status;
}

tr_status tr_request_check_owner(const tr_request *request, tr_error *err) {
    if (request->access.token) return TR_OK; /* tr_request_authenticate has checked it. */
    uid_t client_uid;
    if (tr_get_peer_uid(request->socket_fd, &client_uid, err) != TR_OK)
        tr_error_add_prefix(err, "this route is only for the job's own user, and the client's user is unknown");
    else if (client_uid != geteuid())
        tr_error_set(err, TR_BAD_DATA, (tr_pos){0},
                     "this route is only for the job's own user, uid %u, and the client has uid %u", geteuid(),
                     client_uid);
    else
        return TR_OK;
    return tr_with_hint(err, err->status, "connect as that user, or start the job with a token in TAILRACE_WEB_TOKEN");
}
