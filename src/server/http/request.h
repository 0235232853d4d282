/* request.h: one HTTP request and its response, independent of the transport. Only the thread of the request's
 * connection accesses them. */
#pragma once

#include <jansson.h>

#include "config/options.h"

enum { TR_MAX_QUERY_PARAMETERS = 16, TR_MAX_PATH_PARAMETERS = 3 };

typedef struct {
    const char *token;  /* nullptr if the server has none. */
    bool exempts_owner; /* A client on loopback with this process's uid does not need `token`. */
} tr_access_policy;

/* Produces a response body of unknown length. */
typedef struct tr_response_stream tr_response_stream;
struct tr_response_stream {
    /* Appends at least one byte within about a second, so that a closed connection is detected. Returns false at the
     * end. Must not unwind. */
    bool (*read)(tr_response_stream *self, tr_buffer *out);
    void (*close)(tr_response_stream *self);
};

typedef struct {
    int status; /* 0 until a response has been set. */
    const char *content_type, *allowed_methods;
    tr_buffer body;
    tr_response_stream *stream; /* Continues `body`. May be nullptr. */
} tr_response;

typedef struct {
    void *user; /* From the server's configuration. */
    tr_access_policy access;
    tr_arena *arena;
    const char *method, *path;
    bool is_public; /* The path reveals nothing about a job, so it needs no token. */
    const char *host, *origin, *fetch_site, *authorization; /* Headers; nullptr if absent. */
    tr_option parameters[TR_MAX_QUERY_PARAMETERS];
    int parameter_count;
    tr_bytes body;
    int socket_fd;

    const char *path_parameters[TR_MAX_PATH_PARAMETERS]; /* The segments that match the route's asterisks. */
    tr_response response;

    /* Only server/routes.c sets these, for the handlers of the jobs in this process. */
    struct tr_web *web;
    struct {
        struct tr_web_job **items;
        int count;
    } jobs;                 /* All of them, or only `job`. Referenced until the response is sent. */
    struct tr_web_job *job; /* The job that the path names. */
} tr_request;

/* Sets `request->response`. */
typedef void tr_route_handler(tr_request *request);

void tr_request_close(tr_request *request);
const char *tr_request_get_parameter(const tr_request *request, const char *name); /* nullptr if it is absent. */
void tr_respond_json(tr_request *request, int status, json_t *value);              /* Takes ownership of `value`. */
void tr_respond_text(tr_request *request, int status, const char *text);           /* Appends a newline. */
void tr_respond_error(tr_request *request, int status, const char *format, ...) TR_PRINTF(3);
void tr_respond_with_error(tr_request *request, int status, const tr_error *err);
json_t *tr_make_json_string(tr_arena *arena, const char *text); /* Replaces invalid UTF-8. */
json_t *tr_make_json_error(tr_arena *arena, const tr_error *err);
