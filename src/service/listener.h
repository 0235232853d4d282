/* listener.h: a port of the server. Each protocol implements this interface. */
#pragma once

#include "net/address.h"
#include "service/context.h"

typedef struct tr_listener {
    /* Cancels its clients' statements, closes their connections, waits for its threads, and frees the listener. */
    void (*stop)(struct tr_listener *self);
} tr_listener;

/* Sets `address->port` to the bound port. The caller has checked that an address other than loopback has TLS. */
typedef tr_status tr_listener_start_function(tr_service_context *service, tr_net_address *address,
                                             tr_listener **listener, tr_error *err);
