/* router.h: maps the method and the path of a request to a handler, and enforces each route's access rule. */
#pragma once

#include "server/http/request.h"

typedef enum {
    TR_ROUTE_OWNER, /* It changes a job, or may show row data: rows, hot keys, error excerpts, or a plan's literals. */
    TR_ROUTE_ANY_USER, /* If the server has no token, every local user may call it. */
} tr_route_access;

typedef struct {
    const char *method;
    const char *path; /* Each asterisk matches one segment. */
    tr_route_handler *handler;
    tr_route_access access;
    const char *parameters[5]; /* Any other query parameter is rejected. */
} tr_route;

/* `routes` ends with a zeroed entry. Returns false, without a response, if none of them has `path`. */
bool tr_dispatch_request(tr_request *request, const tr_route *routes, const char *path);
void tr_respond_unknown_route(tr_request *request);
/* If `*path` starts with `prefix`, returns the segment after that, and advances `*path` past both. Else nullptr. */
const char *tr_consume_path_parameter(tr_arena *arena, const char **path, const char *prefix);
