#include "server/http/request.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/json_tree.h"
#include "base/sanitize.h"

void tr_request_close(tr_request *request) {
    if (request->response.stream) request->response.stream->close(request->response.stream);
    tr_buffer_free(&request->response.body);
    tr_arena_destroy(request->arena);
}

const char *tr_request_get_parameter(const tr_request *request, const char *name) {
    for (int i = 0; i < request->parameter_count; i++)
        if (strcmp(request->parameters[i].key, name) == 0) return request->parameters[i].value;
    return nullptr;
}

void tr_respond_json(tr_request *request, int status, json_t *value) {
    TR_DEFER(json_decref, value);
    request->response.body.length = 0;
    tr_json_tree_write(&request->response.body, value, JSON_COMPACT | JSON_REAL_PRECISION(6));
    request->response.status = status;
    request->response.content_type = "application/json";
}

void tr_respond_text(tr_request *request, int status, const char *text) {
    request->response.status = status;
    request->response.content_type = "text/plain; charset=utf-8";
    tr_buffer_printf(&request->response.body, "%s\n", text);
}

json_t *tr_make_json_string(tr_arena *arena, const char *text) {
    char *copy = tr_arena_copy_string(arena, tr_bytes_from_string(text));
    tr_replace_invalid_utf8(copy);
    return json_string(copy);
}

json_t *tr_make_json_error(tr_arena *arena, const tr_error *err) {
    char text[sizeof *err + 32];
    tr_error_format(err, text, sizeof text);
    return tr_make_json_string(arena, text);
}

void tr_respond_error(tr_request *request, int status, const char *format, ...) {
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    tr_respond_json(request, status, json_pack("{s:[o]}", "errors", tr_make_json_string(request->arena, text)));
}

void tr_respond_with_error(tr_request *request, int status, const tr_error *err) {
    tr_respond_json(request, status, json_pack("{s:[o]}", "errors", tr_make_json_error(request->arena, err)));
}
