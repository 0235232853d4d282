/* peer.c: TCP has no SO_PEERCRED, so this asks sock_diag(7) for the owner of the client's socket. */
#include "server/http/peer.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
} socket_address;

typedef struct {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
} diag_request;

typedef struct {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg socket;
        struct nlmsgerr error;
    };
} diag_response;

static void copy_endpoint(const socket_address *from, __be32 address[4], __be16 *port) {
    if (from->any.sa_family == AF_INET) {
        address[0] = from->ipv4.sin_addr.s_addr;
        *port = from->ipv4.sin_port;
    } else {
        memcpy(address, &from->ipv6.sin6_addr, sizeof from->ipv6.sin6_addr);
        *port = from->ipv6.sin6_port;
    }
}

/* The kernel queues its response before `send` returns. The attributes that follow the fixed part are truncated. */
static tr_status query_kernel(const diag_request *request, diag_response *response, tr_error *err) {
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);
    bool has_response =
        fd >= 0 && send(fd, request, sizeof *request, 0) >= 0 && recv(fd, response, sizeof *response, 0) >= 0;
    if (has_response && response->header.nlmsg_type == NLMSG_ERROR) errno = -response->error.error;
    tr_status status = has_response && response->header.nlmsg_type == SOCK_DIAG_BY_FAMILY
                           ? TR_OK
                           : tr_fail_errno(err, "the sock_diag query for the client's socket failed");
    if (fd >= 0) close(fd);
    return status;
}

tr_status tr_get_peer_uid(int fd, uid_t *uid, tr_error *err) {
    socket_address local = {0}, peer = {0};
    if (getsockname(fd, &local.any, &(socklen_t){sizeof local}) != 0 ||
        getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return tr_fail_errno(err, "cannot get the addresses of the connection");
    diag_request request = {
        .header = {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = (uint8_t)peer.any.sa_family,
                 .sdiag_protocol = IPPROTO_TCP,
                 .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    copy_endpoint(&peer, request.body.id.idiag_src, &request.body.id.idiag_sport);
    copy_endpoint(&local, request.body.id.idiag_dst, &request.body.id.idiag_dport);
    diag_response response = {0};
    TR_TRY(query_kernel(&request, &response, err));
    /* A closed socket has no inode and may report uid 0. Without an exact match, the kernel returns a listener on the
     * client's port, which has no destination. */
    if (!response.socket.idiag_inode || response.socket.id.idiag_dport != request.body.id.idiag_dport)
        return tr_fail(err, TR_IO, "the client has closed its socket");
    *uid = response.socket.idiag_uid;
    return TR_OK;
}

static bool is_loopback_address(const socket_address *address) {
    if (address->any.sa_family == AF_INET) return ntohl(address->ipv4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
    return IN6_IS_ADDR_LOOPBACK(ipv6) || (IN6_IS_ADDR_V4MAPPED(ipv6) && ipv6->s6_addr[12] == IN_LOOPBACKNET);
}

bool tr_is_peer_on_loopback(int fd) {
    socket_address peer = {0};
    return getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) == 0 && is_loopback_address(&peer);
}

bool tr_is_peer_local_owner(int fd) {
    uid_t uid;
    return tr_is_peer_on_loopback(fd) && tr_get_peer_uid(fd, &uid, &(tr_error){}) == TR_OK && uid == geteuid();
}
