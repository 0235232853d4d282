/* internal.h: what the files of the server's web port share. Each handler's `request->user` is the tr_web_listener. */
#pragma once

#include "net/http.h"
#include "service/gateway/gateway.h"
#include "service/jobs/registry.h"

typedef struct tr_job_actions tr_job_actions;

typedef struct {
    tr_listener base;
    tr_arena *arena;
    tr_service_context *service;
    tr_gateway *gateway; /* For the SQL editor. */
    tr_job_actions *actions;
    tr_http_server *server;
    atomic_bool is_stopping;
} tr_web_listener;

/* jobs.c: returns false, with a 404 response, if the path's first parameter is not the ID of a job. */
bool tr_get_requested_job(tr_request *request, tr_served_job *job);
tr_route_handler tr_serve_served_job_ids, tr_serve_served_job_list, tr_serve_served_job, tr_serve_served_job_status,
    tr_serve_served_job_live, tr_serve_served_job_exceptions, tr_serve_forwarded_route, tr_serve_forwarded_stream;

/* actions.c: savepoints and stops, which the registry performs on a thread for each. */
tr_job_actions *tr_job_actions_create(tr_arena *arena, tr_job_registry *registry); /* The arena waits for them. */
tr_route_handler tr_serve_served_job_cancel, tr_serve_served_job_savepoint, tr_serve_served_job_stop,
    tr_serve_served_job_savepoint_status;

/* proxy.c: `job` has a web address. The last two send `request` to it, and respond unless they fail. */
tr_status tr_send_job_request(const tr_web_listener *listener, tr_arena *arena, const tr_served_job *job,
                              tr_http_request request, tr_http_response *response,
                              tr_error *err); /* `url` is a path. */
tr_status tr_forward_request(tr_request *request, const tr_served_job *job, tr_error *err);
tr_status tr_forward_stream_request(tr_request *request, const tr_served_job *job, tr_error *err);

/* metrics.c */
tr_route_handler tr_serve_server_metrics;

/* page.c: tr_serve_server_page requires a path for which tr_is_server_page is true. */
tr_route_handler tr_serve_server_page;
bool tr_is_server_page(const char *path);
