#include "service/web/listener.h"

#include "base/cleanup.h"
#include "server/http/router.h"
#include "service/tables/materialized_tables.h"
#include "service/web/internal.h"

static constexpr char GATEWAY_PREFIX[] = "/sql";

static void serve_health(tr_request *request) { tr_respond_text(request, 200, "ok"); }

/* A job that is restarting does not make the server unready, since clients can still use it. */
static void serve_readiness(tr_request *request) {
    const tr_web_listener *self = request->user;
    bool is_stopping = self->is_stopping || self->service->session->control.stop_requested;
    tr_respond_text(request, is_stopping ? 503 : 200, is_stopping ? "stopping" : "ok");
}

static void serve_materialized_tables(tr_request *request) {
    const tr_web_listener *self = request->user;
    tr_materialized_table_statuses tables;
    tr_error err;
    if (tr_materialized_tables_list(self->service->tables, request->arena, &tables, &err) != TR_OK) {
        tr_respond_with_error(request, 500, &err);
        return;
    }
    json_t *entries = json_array();
    TR_DEFER(json_decref, entries);
    for (int i = 0; i < tables.count; i++) {
        const tr_materialized_table_status *table = &tables.items[i];
        json_array_append_new(
            entries,
            json_pack("{s:s, s:s, s:s, s:b, s:I, s:o?, s:s?}", "name", table->name, "query", table->query,
                      "refresh-mode", table->is_continuous ? "CONTINUOUS" : "FULL", "suspended", table->is_suspended,
                      "freshness", (json_int_t)table->freshness_ms, "refreshed",
                      table->refreshed_at_ms ? json_integer(table->refreshed_at_ms) : nullptr, "jid", table->job_id));
    }
    tr_respond_json(request, 200, json_pack("{s:O}", "tables", entries));
}

static const tr_route routes[] = {
    {"GET", "/healthz", serve_health},
    {"GET", "/readyz", serve_readiness},
    {"GET", "/metrics", tr_serve_server_metrics},
    {"GET", "/materialized-tables", serve_materialized_tables},
    {"GET", "/jobs", tr_serve_served_job_ids},
    {"GET", "/jobs/overview", tr_serve_served_job_list},
    {"GET", "/jobs/*", tr_serve_served_job},
    {"PATCH", "/jobs/*", tr_serve_served_job_cancel, .parameters = {"mode"}},
    {"GET", "/jobs/*/status", tr_serve_served_job_status},
    {"GET", "/jobs/*/live", tr_serve_served_job_live, .parameters = {"observer"}},
    {"GET", "/jobs/*/exceptions", tr_serve_served_job_exceptions, .parameters = {"maxExceptions"}},
    {"GET", "/jobs/*/results", tr_serve_forwarded_stream, .parameters = {"table", "where", "limit", "max-rate"}},
    {"POST", "/jobs/*/savepoints", tr_serve_served_job_savepoint},
    {"GET", "/jobs/*/savepoints/*", tr_serve_served_job_savepoint_status},
    {"POST", "/jobs/*/stop", tr_serve_served_job_stop},
    {},
};

static bool is_public_path(const char *path) {
    return tr_is_server_page(path) || strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0;
}

static void handle_request(tr_request *request) {
    const tr_web_listener *self = request->user;
    const char *path = request->path + (tr_starts_with(request->path, "/v1/") ? strlen("/v1") : 0);
    if (tr_is_server_page(request->path) && strcmp(request->method, "GET") == 0) {
        tr_serve_server_page(request);
    } else if (tr_starts_with(request->path, GATEWAY_PREFIX)) {
        tr_gateway_route_request(self->gateway, request, request->path + strlen(GATEWAY_PREFIX));
    } else if (!tr_dispatch_request(request, routes, path)) {
        request->path_parameters[0] = tr_consume_path_parameter(request->arena, &path, "/jobs/");
        (request->path_parameters[0] ? tr_serve_forwarded_route : tr_respond_unknown_route)(request);
    }
}

static void collect_expired_sessions(void *user) {
    tr_gateway_collect_expired_sessions(((tr_web_listener *)user)->gateway);
}

static void stop_listener(tr_listener *base) {
    tr_web_listener *self = (tr_web_listener *)base;
    self->is_stopping = true;
    tr_gateway_shut_down(self->gateway);
    tr_http_server_stop(self->server);
    tr_arena_destroy(self->arena);
}

tr_status tr_web_start_listener(tr_service_context *service, tr_net_address *address, tr_listener **listener,
                                tr_error *err) {
    tr_arena *arena = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, arena);
    tr_web_listener *self = TR_NEW(arena, tr_web_listener);
    *self = (tr_web_listener){{stop_listener},
                              arena,
                              service,
                              tr_gateway_create(arena, service),
                              tr_job_actions_create(arena, service->jobs)};
    tr_http_config config = tr_gateway_make_http_config(service);
    config.user = self;
    config.handle_request = handle_request;
    config.is_public_path = is_public_path;
    config.tick = collect_expired_sessions;
    tr_status status = tr_http_server_start(arena, config, address, &self->server, err);
    if (status == TR_OK)
        *listener = &self->base;
    else
        tr_arena_destroy(arena);
    return status;
}
