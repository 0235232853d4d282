/* peer.h: the user at the other end of a loopback TCP connection. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* `fd` is the accepted socket. Fails if the peer is on another host, or has closed its socket. */
tr_status tr_get_peer_uid(int fd, uid_t *uid, tr_error *err);
bool tr_is_peer_on_loopback(int fd);
/* Whether the peer connected from a loopback address, and has this process's uid. */
bool tr_is_peer_local_owner(int fd);
