#include "server/routes.h"

#include "server/dashboard/handlers.h"
#include "server/http/router.h"
#include "server/prometheus/handlers.h"
#include "server/rest/handlers.h"

static void serve_health(tr_request *request) { tr_respond_text(request, 200, "ok"); }

static void serve_readiness(tr_request *request) {
    const char *not_ready_reason = request->jobs.count ? nullptr : "starting";
    for (int i = 0; i < request->jobs.count; i++) {
        tr_job_state state = tr_job_handle_get_state(request->jobs.items[i]->handle);
        if (state == TR_JOB_INITIALIZING) not_ready_reason = "starting";
        if (state == TR_JOB_RESTARTING) not_ready_reason = "restarting";
    }
    tr_respond_text(request, not_ready_reason ? 503 : 200, not_ready_reason ? not_ready_reason : "ok");
}

static const tr_route server_routes[] = {
    {"GET", "/healthz", serve_health, TR_ROUTE_ANY_USER},
    {"GET", "/readyz", serve_readiness, TR_ROUTE_ANY_USER},
    {"GET", "/metrics", tr_serve_metrics, TR_ROUTE_ANY_USER},
    {"GET", "/config", tr_serve_config, TR_ROUTE_ANY_USER},
    {"GET", "/overview", tr_serve_overview, TR_ROUTE_ANY_USER},
    {"GET", "/taskmanagers", tr_serve_task_managers, TR_ROUTE_ANY_USER},
    {"GET", "/jobs", tr_serve_job_ids, TR_ROUTE_ANY_USER},
    {"GET", "/jobs/overview", tr_serve_job_list, TR_ROUTE_ANY_USER},
    {0},
};

/* Under /jobs/ID. */
static const tr_route job_routes[] = {
    {"GET", "", tr_serve_job, TR_ROUTE_ANY_USER},
    {"PATCH", "", tr_serve_cancel, TR_ROUTE_OWNER, {"mode"}},
    {"GET", "/status", tr_serve_job_status, TR_ROUTE_ANY_USER},
    {"GET", "/config", tr_serve_job_config, TR_ROUTE_ANY_USER},
    {"GET", "/metrics", tr_serve_job_metrics, TR_ROUTE_ANY_USER, {"get"}},
    {"GET", "/execution-result", tr_serve_execution_result, TR_ROUTE_OWNER},
    {"GET", "/plan", tr_serve_plan, TR_ROUTE_OWNER},
    {"GET", "/checkpoints", tr_serve_checkpoints, TR_ROUTE_ANY_USER},
    {"POST", "/checkpoints", tr_serve_trigger, TR_ROUTE_OWNER},
    {"GET", "/checkpoints/config", tr_serve_checkpoint_config, TR_ROUTE_ANY_USER},
    {"GET", "/checkpoints/*", tr_serve_trigger_status, TR_ROUTE_OWNER},
    {"GET", "/exceptions", tr_serve_exceptions, TR_ROUTE_OWNER, {"maxExceptions"}},
    {"POST", "/savepoints", tr_serve_savepoint, TR_ROUTE_OWNER},
    {"GET", "/savepoints/*", tr_serve_savepoint_status, TR_ROUTE_OWNER},
    {"POST", "/stop", tr_serve_stop, TR_ROUTE_OWNER},
    {"GET", "/live", tr_serve_live, TR_ROUTE_OWNER, {"observer"}},
    {"GET", "/diagnosis", tr_serve_diagnosis, TR_ROUTE_OWNER},
    {"GET", "/results", tr_serve_results, TR_ROUTE_OWNER, {"table", "where", "limit", "max-rate"}},
    {0},
};

bool tr_path_is_public(const char *path) {
    return tr_is_page(path) || strcmp(path, "/healthz") == 0 || strcmp(path, "/readyz") == 0;
}

static void release_jobs(void *argument) {
    const tr_request *request = argument;
    tr_web_release_jobs((tr_web_jobs){request->jobs.items, request->jobs.count});
}

static void acquire_jobs(tr_request *request) {
    request->web = request->user;
    tr_arena_on_destroy(request->arena, release_jobs, request);
    tr_web_jobs jobs = tr_web_acquire_jobs(request->web, request->arena);
    request->jobs = (typeof(request->jobs)){jobs.items, jobs.count};
}

/* Releases the other jobs, so that a long stream does not retain them after they end. */
static bool select_job(tr_request *request, tr_bytes id) {
    auto jobs = &request->jobs;
    for (int i = 0; i < jobs->count; i++) {
        if (!tr_bytes_equal(tr_bytes_from_string(tr_job_handle_get_id(jobs->items[i]->handle)), id)) continue;
        request->job = jobs->items[i];
        jobs->items[i] = jobs->items[--jobs->count];
        release_jobs(request);
        *jobs = (typeof(*jobs)){&request->job, 1};
        return true;
    }
    tr_respond_error(request, 404, "there is no job '%.*s' here; /jobs/overview lists those that are",
                     TR_BYTES_ARGS(id));
    return false;
}

void tr_route_request(tr_request *request) {
    const char *path = request->path + (tr_starts_with(request->path, "/v1/") ? strlen("/v1") : 0);
    if (tr_is_page(request->path) && strcmp(request->method, "GET") == 0) {
        tr_serve_page(request);
        return;
    }
    acquire_jobs(request);
    if (tr_dispatch_request(request, server_routes, path)) return;
    if (tr_starts_with(path, "/jobs/")) {
        const char *id = path + strlen("/jobs/"), *end = id + strcspn(id, "/");
        if (!select_job(request, (tr_bytes){id, (size_t)(end - id)}) || tr_dispatch_request(request, job_routes, end))
            return;
    }
    tr_respond_unknown_route(request);
}
