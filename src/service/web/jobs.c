/* jobs.c: the routes that read a job. Its process answers while it has one, and the registry's record otherwise. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "service/web/internal.h"

static tr_job_registry *get_registry(const tr_request *request) {
    return ((tr_web_listener *)request->user)->service->jobs;
}

bool tr_get_requested_job(tr_request *request, tr_served_job *job) {
    const char *id = request->path_parameters[0];
    if (tr_job_registry_get(get_registry(request), id, request->arena, job, &(tr_error){}) == TR_OK) return true;
    tr_respond_error(request, 404, "there is no job '%.100s' here; /jobs/overview lists those that are", id);
    return false;
}

static const char *get_state_name(const tr_served_job *job) {
    return job->state == TR_SERVED_JOB_RUNNING && !job->web_address ? "INITIALIZING"
                                                                    : tr_served_job_state_get_name(job->state);
}

/* Flink's routes report a stop with a savepoint as FINISHED, which to the pages means the end of the input. */
static bool is_stopped(const tr_served_job *job) {
    return job->state == TR_SERVED_JOB_STOPPED || job->state == TR_SERVED_JOB_STOPPED_WITH_SAVEPOINT;
}

static json_t *encode_optional_text(tr_arena *arena, const char *text) {
    return text ? tr_make_json_string(arena, text) : json_null();
}

/* Flink's members, and those of the registry. */
static json_t *encode_summary(tr_arena *arena, const tr_served_job *job) {
    json_int_t start_ms = job->start_ms, end_ms = job->end_ms;
    return json_pack("{s:s, s:o, s:s, s:I, s:I, s:I, s:i, s:o, s:o, s:b}", "jid", job->id, "name",
                     tr_make_json_string(arena, job->name), "state", get_state_name(job), "start-time", start_ms,
                     "end-time", end_ms ? end_ms : -1, "duration",
                     (end_ms ? end_ms : tr_get_wall_clock_ms()) - start_ms, "restarts", job->restart_count, "error",
                     encode_optional_text(arena, job->error), "savepoint",
                     encode_optional_text(arena, job->savepoint_path), "stopped", is_stopped(job));
}

static json_t *encode_id(tr_arena *arena, const tr_served_job *job) {
    return json_pack("{s:s, s:s}", "id", job->id, "status", get_state_name(job));
}

/* The members of /jobs/ID/live that do not describe operators. */
static json_t *encode_live(tr_arena *arena, const tr_served_job *job) {
    const char *state = is_stopped(job) ? tr_served_job_state_get_name(TR_SERVED_JOB_STOPPED) : get_state_name(job);
    return json_pack("{s:s, s:o, s:s, s:I, s:I, s:o?, s:i, s:o, s:o}", "id", job->id, "name",
                     tr_make_json_string(arena, job->name), "state", state, "now", (json_int_t)tr_get_wall_clock_ms(),
                     "started", (json_int_t)job->start_ms, "ended", job->end_ms ? json_integer(job->end_ms) : nullptr,
                     "restarts", job->restart_count, "error", encode_optional_text(arena, job->error), "savepoint",
                     encode_optional_text(arena, job->savepoint_path));
}

static json_t *encode_exceptions(tr_arena *arena, const tr_served_job *job) {
    json_t *entry = !job->error ? nullptr
                                : json_pack("{s:s, s:o, s:I, s:{}, s:[]}", "exceptionName", "JobFailure", "stacktrace",
                                            tr_make_json_string(arena, job->error), "timestamp",
                                            (json_int_t)(job->end_ms ? job->end_ms : tr_get_wall_clock_ms()),
                                            "failureLabels", "concurrentExceptions");
    return json_pack("{s:{s:[o*], s:b}}", "exceptionHistory", "entries", entry, "truncated", job->restart_count > 1);
}

typedef json_t *job_encoder(tr_arena *arena, const tr_served_job *job);

/* Newest first. */
static void respond_with_jobs(tr_request *request, job_encoder *encode_job) {
    tr_served_jobs jobs = tr_job_registry_list(get_registry(request), request->arena);
    json_t *entries = json_array();
    TR_DEFER(json_decref, entries);
    for (int i = jobs.count - 1; i >= 0; i--)
        json_array_append_new(entries, encode_job(request->arena, &jobs.items[i]));
    tr_respond_json(request, 200, json_pack("{s:O}", "jobs", entries));
}

void tr_serve_served_job_ids(tr_request *request) { respond_with_jobs(request, encode_id); }
void tr_serve_served_job_list(tr_request *request) { respond_with_jobs(request, encode_summary); }

void tr_serve_served_job_status(tr_request *request) {
    tr_served_job job;
    if (tr_get_requested_job(request, &job))
        tr_respond_json(request, 200, json_pack("{s:s}", "status", get_state_name(&job)));
}

/* `encode_record` is nullptr if only the job's process can answer. */
static void forward_or_respond(tr_request *request, typeof(tr_forward_request) *forward, job_encoder *encode_record) {
    tr_served_job job;
    tr_error err = {};
    if (!tr_get_requested_job(request, &job)) return;
    bool has_process = job.web_address != nullptr;
    /* The process may have exited during a request that failed. */
    if (has_process && (forward(request, &job, &err) == TR_OK || !tr_get_requested_job(request, &job))) return;
    if (has_process && job.web_address) {
        tr_error_add_prefix(&err, "the job's process does not respond");
        tr_respond_with_error(request, 502, &err);
    } else if (encode_record) {
        tr_respond_json(request, 200, encode_record(request->arena, &job));
    } else {
        tr_respond_error(request, job.end_ms ? 409 : 503, "this route needs the job's process, and the job is %s",
                         get_state_name(&job));
    }
}

/* A process knows only its own restarts, and the registry also counts those of earlier processes. */
static tr_status forward_live_request(tr_request *request, const tr_served_job *job, tr_error *err) {
    TR_TRY(tr_forward_request(request, job, err));
    const tr_buffer *body = &request->response.body;
    if (request->response.status != 200 || !job->restart_count) return TR_OK;
    json_t *live = json_loadb(body->data, body->length, JSON_ALLOW_NUL, nullptr);
    TR_DEFER(json_decref, live);
    json_t *restarts = json_object_get(live, "restarts");
    if (!restarts || json_integer_value(restarts) >= job->restart_count) return TR_OK;
    json_integer_set(restarts, job->restart_count);
    tr_respond_json(request, 200, json_incref(live));
    return TR_OK;
}

void tr_serve_served_job(tr_request *request) { forward_or_respond(request, tr_forward_request, encode_summary); }
void tr_serve_served_job_live(tr_request *request) { forward_or_respond(request, forward_live_request, encode_live); }
void tr_serve_served_job_exceptions(tr_request *request) {
    forward_or_respond(request, tr_forward_request, encode_exceptions);
}
void tr_serve_forwarded_route(tr_request *request) { forward_or_respond(request, tr_forward_request, nullptr); }
void tr_serve_forwarded_stream(tr_request *request) { forward_or_respond(request, tr_forward_stream_request, nullptr); }
