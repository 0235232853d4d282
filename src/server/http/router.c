#include "server/http/router.h"

#include "server/http/authentication.h"

const char *tr_consume_path_parameter(tr_arena *arena, const char **path, const char *prefix) {
    if (!tr_starts_with(*path, prefix)) return nullptr;
    const char *start = *path + strlen(prefix);
    *path = start + strcspn(start, "/");
    return tr_arena_copy_string(arena, (tr_bytes){start, (size_t)(*path - start)});
}

static bool matches_route(tr_request *request, const char *pattern, const char *path) {
    for (int parameter_count = 0; *pattern; pattern++) {
        if (*pattern == '*')
            request->path_parameters[parameter_count++] = tr_consume_path_parameter(request->arena, &path, "");
        else if (*pattern != *path++)
            return false;
    }
    return !*path;
}

static void invoke_route(tr_request *request, const tr_route *chosen) {
    tr_error err;
    if (chosen->access == TR_ROUTE_OWNER && tr_request_check_owner(request, &err) != TR_OK) {
        tr_respond_with_error(request, 403, &err);
        return;
    }
    for (int i = 0; i < request->parameter_count; i++) {
        const char *const *known = chosen->parameters;
        while (*known && strcmp(*known, request->parameters[i].key) != 0) known++;
        if (*known) continue;
        tr_respond_error(request, 400, "this route has no parameter '%.100s'", request->parameters[i].key);
        return;
    }
    chosen->handler(request);
}

bool tr_dispatch_request(tr_request *request, const tr_route *routes, const char *path) {
    const char *allowed = nullptr;
    for (const tr_route *each = routes; each->path; each++) {
        if (!matches_route(request, each->path, path)) continue;
        if (strcmp(each->method, request->method) == 0) {
            invoke_route(request, each);
            return true;
        }
        allowed = allowed ? tr_arena_printf(request->arena, "%s, %s", allowed, each->method) : each->method;
    }
    if (allowed) tr_respond_error(request, 405, "this route takes only %s", allowed);
    request->response.allowed_methods = allowed;
    return allowed != nullptr;
}

void tr_respond_unknown_route(tr_request *request) {
    tr_respond_error(request, 404, "there is no route %.20s %.200s", request->method, request->path);
}
