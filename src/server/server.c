/* server.c: the servers of this process, and the jobs that each shows. */
#include "server/server.h"

#include <stdio.h>
#include <stdlib.h>

#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "runtime/job_handle/observers.h"
#include "runtime/job_handle/savepoint_requests.h"
#include "server/context/web_context.h"
#include "server/http/address.h"
#include "server/http/http_server.h"
#include "server/routes.h"

enum { MAX_CONNECTIONS = 128, MAX_BODY_BYTES = 64 << 10 };
enum { MAX_ENDED_JOBS = 20, SAVEPOINT_LINGER_MS = 5000, FINAL_STATE_LINGER_MS = 2000, LINGER_STEP_US = 5000 };

static pthread_mutex_t servers_lock = PTHREAD_MUTEX_INITIALIZER;
static tr_web *servers;

typedef struct {
    const tr_context *context;
    const tr_option *setting;
    const char *token;
    tr_web *web;
    tr_arena *unfinished;
} open_call;

static tr_status sample_jobs(void *argument, tr_error *err) {
    const tr_web *web = argument;
    for (const tr_web_job *job = web->jobs; job; job = job->next)
        tr_metrics_sample(tr_job_handle_get_metrics(job->handle));
    return TR_OK;
}

/* Sampling here keeps the charts current while a coordinator is blocked. */
static void tick(void *user) {
    tr_web *web = user;
    int64_t cpu_ns = tr_get_process_cpu_ns(), now_ns = tr_get_monotonic_ns();
    double cores = (double)TR_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    if (web->cpu_read_at_ns)
        web->cpu_load = (double)(cpu_ns - web->cpu_ns) / (double)(now_ns - web->cpu_read_at_ns) / cores;
    web->cpu_ns = cpu_ns;
    web->cpu_read_at_ns = now_ns;
    tr_error ignored; /* Memory has run out, which the job will report. */
    pthread_mutex_lock(&web->lock);
    (void)tr_catch_errors(sample_jobs, web, &ignored);
    pthread_mutex_unlock(&web->lock);
}

static tr_status reuse_server(open_call *call, tr_web *web, tr_error *err) {
    if (strcmp(web->token ? web->token : "", call->token ? call->token : "") != 0)
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "this process already serves on that address, with another token"),
                            "give its jobs one token, or each its own port");
    web->reference_count++;
    call->web = web;
    return TR_OK;
}

static tr_status open_locked(void *argument, tr_error *err) {
    open_call *call = argument;
    for (tr_web *web = servers; web; web = web->next)
        if (strcmp(web->setting, call->setting->value) == 0) return reuse_server(call, web, err);
    tr_arena *arena = call->unfinished = tr_arena_create();
    tr_web *web = TR_NEW(arena, tr_web);
    web->arena = arena;
    web->setting = tr_arena_copy_string(arena, tr_bytes_from_string(call->setting->value));
    web->token = call->token ? tr_arena_copy_string(arena, tr_bytes_from_string(call->token)) : nullptr;
    pthread_mutex_init(&web->lock, nullptr);
    tr_net_address_parse(web->setting, &web->address); /* The session checked it when it was set. */
    if (!web->token && !tr_is_loopback_host(web->address.host))
        return tr_with_hint(err,
                            tr_fail(err, TR_BAD_SQL, "serving on %s needs a token, since other machines may reach it",
                                    web->address.host),
                            "put one in the variable TAILRACE_WEB_TOKEN, or give only a port to serve on loopback");
    tr_http_config config = {.access.token = web->token,
                             .max_connections = MAX_CONNECTIONS,
                             .max_body_bytes = MAX_BODY_BYTES,
                             .user = web,
                             .handle_request = tr_route_request,
                             .is_public_path = tr_path_is_public,
                             .tick = tick};
    TR_TRY(tr_http_server_start(arena, config, &web->address, &web->server, err));
    call->unfinished = nullptr;
    web->reference_count = 1;
    web->next = servers;
    servers = call->web = web;
    tr_notice(call->context->notices, "the dashboard is at %s/", tr_format_web_url(arena, &web->address));
    return TR_OK;
}

tr_status tr_web_open(const tr_context *context, tr_web **web, tr_error *err) {
    open_call call = {context, tr_options_find(&context->settings, "tailrace.web")};
    *web = nullptr;
    if (!call.setting) return TR_OK;
    TR_TRY(tr_get_web_token(&context->settings, &call.token, err));
    pthread_mutex_lock(&servers_lock);
    tr_status status = tr_catch_errors(open_locked, &call, err);
    pthread_mutex_unlock(&servers_lock);
    tr_arena_destroy(call.unfinished);
    if (status != TR_OK) tr_error_locate(err, call.setting->pos);
    *web = call.web;
    return status;
}

tr_web *tr_web_retain(tr_web *web) {
    pthread_mutex_lock(&servers_lock);
    web->reference_count++;
    pthread_mutex_unlock(&servers_lock);
    return web;
}

static void remove_job(tr_web_job **link) {
    tr_web_job *job = *link;
    *link = job->next;
    tr_job_handle_release(job->handle);
    pthread_mutex_destroy(&job->source_lock);
    free(job);
}

/* The lock is held to the end, so that whoever asks for the address next finds it free. */
void tr_web_release(tr_web *web) {
    if (!web) return;
    pthread_mutex_lock(&servers_lock);
    if (--web->reference_count == 0) {
        tr_web **link = &servers;
        while (*link != web) link = &(*link)->next;
        *link = web->next;
        web->closing = true;
        tr_http_server_stop(web->server);
        while (web->jobs) remove_job(&web->jobs);
        pthread_mutex_destroy(&web->lock);
        tr_arena_destroy(web->arena);
    }
    pthread_mutex_unlock(&servers_lock);
}

/* A job counts as a user of itself until it has ended. */
tr_web_job *tr_web_add_job(tr_web *web, tr_job_handle *handle, const tr_context *context,
                           tr_user_metrics_source *source, void *user) {
    tr_web_job *job = tr_alloc(sizeof *job);
    *job = (tr_web_job){tr_job_handle_retain(handle), .reference_count = 1, .source = source, .user = user};
    snprintf(job->zone, sizeof job->zone, "%s", tr_options_get_string(&context->settings, "table.local-time-zone", ""));
    pthread_mutex_init(&job->source_lock, nullptr);
    pthread_mutex_lock(&web->lock);
    job->next = web->jobs;
    web->jobs = job;
    int unused = 0;
    for (tr_web_job **link = &web->jobs; *link;) {
        if ((*link)->reference_count == 0 && ++unused > MAX_ENDED_JOBS)
            remove_job(link);
        else
            link = &(*link)->next;
    }
    pthread_mutex_unlock(&web->lock);
    return job;
}

void tr_web_on_job_ended(tr_web_job *job) {
    pthread_mutex_lock(&job->source_lock);
    job->source = nullptr;
    pthread_mutex_unlock(&job->source_lock);
    for (int64_t started_ns = tr_get_monotonic_ns();; usleep(LINGER_STEP_US)) {
        int64_t elapsed_ms = (tr_get_monotonic_ns() - started_ns) / 1000000;
        if (tr_has_waiting_observer(job->handle) && elapsed_ms <= tr_get_observer_timeout_ms()) continue;
        bool has_waiting_client = tr_has_unread_savepoint_result(job->handle);
        if (!has_waiting_client && !job->has_unread_final_state && job->reference_count == 1) break;
        int64_t max_ms = has_waiting_client || job->reference_count > 1 ? SAVEPOINT_LINGER_MS : FINAL_STATE_LINGER_MS;
        if (elapsed_ms > max_ms) break;
    }
    job->reference_count--;
}
