/* control.c: the routes of Flink's REST API that change something. */
#include "server/rest/control.h"

#include <stdio.h>

#include "runtime/job_handle/checkpoint_triggers.h"
#include "server/http/json_body.h"
#include "server/rest/handlers.h"

tr_status tr_check_cancel_request(const tr_request *request, tr_error *err) {
    const char *mode = tr_request_get_parameter(request, "mode");
    if (!mode || tr_bytes_equal_fold(tr_bytes_from_string(mode), "cancel")) return TR_OK;
    return tr_fail(err, TR_BAD_DATA, "mode can only be 'cancel'; POST to /jobs/ID/stop stops a job with a savepoint");
}

void tr_serve_cancel(tr_request *request) {
    tr_error err;
    if (tr_check_cancel_request(request, &err) != TR_OK) {
        tr_respond_with_error(request, 400, &err);
    } else if (tr_job_handle_get_state(request->job->handle) >= TR_JOB_FINISHED) {
        tr_respond_error(request, 409, "the job has ended");
    } else {
        request->job->has_unread_final_state = true;
        tr_job_handle_cancel(request->job->handle);
        tr_respond_json(request, 202, json_object());
    }
}

static tr_status read_text(const json_t *body, const char *name, char *out, size_t size, tr_error *err) {
    const char *text = "";
    TR_TRY(tr_json_body_get_string(body, name, &text, err));
    if (strlen(text) >= size) return tr_fail(err, TR_BAD_DATA, "'%s' must be a string of under %zu bytes", name, size);
    snprintf(out, size, "%s", text);
    return TR_OK;
}

static tr_status read_trigger_id(const json_t *body, char id[TR_REQUEST_ID_BYTES], tr_error *err) {
    TR_TRY(read_text(body, "triggerId", id, TR_REQUEST_ID_BYTES, err));
    bool is_valid = !json_is_string(json_object_get(body, "triggerId")) ||
                    strspn(id, "0123456789abcdefABCDEF") == TR_REQUEST_ID_BYTES - 1;
    return is_valid ? TR_OK : tr_fail(err, TR_BAD_DATA, "'triggerId' must be 32 hexadecimal digits");
}

tr_status tr_read_savepoint_request(tr_request *request, bool is_stop_route, tr_savepoint_request *savepoint,
                                    tr_error *err) {
    const char *directory_name = is_stop_route ? "targetDirectory" : "target-directory";
    const char *flag_name = is_stop_route ? "drain" : "cancel-job", *format = "CANONICAL";
    *savepoint = (tr_savepoint_request){.stops_job = is_stop_route};
    json_t *body;
    TR_TRY(tr_request_read_json(request, TR_JSON_MEMBERS(directory_name, flag_name, "formatType", "triggerId"), &body,
                                err));
    TR_TRY(read_text(body, directory_name, savepoint->directory, sizeof savepoint->directory, err));
    TR_TRY(tr_json_body_get_bool(body, flag_name, is_stop_route ? &savepoint->drains_job : &savepoint->stops_job, err));
    TR_TRY(tr_json_body_get_string(body, "formatType", &format, err));
    if (strcmp(format, "CANONICAL") != 0 && strcmp(format, "NATIVE") != 0)
        return tr_fail(err, TR_BAD_DATA, "'formatType' must be CANONICAL or NATIVE, which are equivalent here");
    return read_trigger_id(body, savepoint->id, err);
}

static void submit_savepoint(tr_request *request, bool is_stop_route) {
    tr_savepoint_request savepoint;
    tr_error err;
    if (tr_read_savepoint_request(request, is_stop_route, &savepoint, &err) != TR_OK ||
        tr_submit_savepoint_request(request->job->handle, &savepoint, &err) != TR_OK)
        tr_respond_with_error(request, 400, &err);
    else
        tr_respond_json(request, 202, json_pack("{s:s}", "request-id", savepoint.id));
}

void tr_serve_savepoint(tr_request *request) { submit_savepoint(request, false); }
void tr_serve_stop(tr_request *request) { submit_savepoint(request, true); }

/* Takes over `operation`, which is NULL until the asynchronous operation has completed. */
static void respond_with_operation(tr_request *request, json_t *operation) {
    tr_respond_json(
        request, 200,
        json_pack("{s:{s:s}, s:o?}", "status", "id", operation ? "COMPLETED" : "IN_PROGRESS", "operation", operation));
}

void tr_respond_savepoint_status(tr_request *request, const char *request_id, const tr_savepoint_request *savepoint) {
    if (!savepoint) {
        tr_respond_error(request, 404, "the job has no savepoint with the request-id '%.100s'", request_id);
        return;
    }
    json_t *operation = !savepoint->is_done ? nullptr
                        : savepoint->outcome.status == TR_OK
                            ? json_pack("{s:o}", "location", tr_make_json_string(request->arena, savepoint->directory))
                            : json_pack("{s:{s:s, s:o}}", "failure-cause", "class", "SavepointFailure", "stack-trace",
                                        tr_make_json_error(request->arena, &savepoint->outcome));
    respond_with_operation(request, operation);
}

void tr_serve_savepoint_status(tr_request *request) {
    const char *id = request->path_parameters[0];
    tr_savepoint_request savepoint;
    tr_respond_savepoint_status(request, id,
                                tr_find_savepoint_request(request->job->handle, id, &savepoint) ? &savepoint : nullptr);
}

/* Every checkpoint is incremental, and restores by itself. */
static tr_status read_trigger_request(tr_request *request, char id[TR_REQUEST_ID_BYTES], tr_error *err) {
    json_t *body;
    const char *type = "CONFIGURED";
    TR_TRY(tr_request_read_json(request, TR_JSON_MEMBERS("checkpointType", "triggerId"), &body, err));
    TR_TRY(read_trigger_id(body, id, err));
    TR_TRY(tr_json_body_get_string(body, "checkpointType", &type, err));
    if (strcmp(type, "CONFIGURED") == 0 || strcmp(type, "INCREMENTAL") == 0) return TR_OK;
    return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "'checkpointType' must be CONFIGURED or INCREMENTAL"),
                        "for a full copy of the state, POST to /jobs/ID/savepoints");
}

void tr_serve_trigger(tr_request *request) {
    char id[TR_REQUEST_ID_BYTES] = "";
    tr_error err;
    if (read_trigger_request(request, id, &err) != TR_OK ||
        tr_trigger_checkpoint(request->job->handle, id, &err) != TR_OK)
        tr_respond_with_error(request, 400, &err);
    else
        tr_respond_json(request, 202, json_pack("{s:s}", "request-id", id));
}

void tr_serve_trigger_status(tr_request *request) {
    tr_checkpoint_trigger trigger;
    if (!tr_find_trigger(request->job->handle, request->path_parameters[0], &trigger)) {
        tr_respond_error(request, 404, "the job has no checkpoint with the request-id '%.100s'",
                         request->path_parameters[0]);
        return;
    }
    json_t *operation = nullptr;
    if (trigger.state == TR_TRIGGER_COMPLETED)
        operation = json_pack("{s:I}", "checkpointId", (json_int_t)trigger.checkpoint_number);
    if (trigger.state == TR_TRIGGER_FAILED)
        operation = json_pack("{s:{s:s, s:s}}", "failureCause", "class", "CheckpointFailure", "stack-trace",
                              "the job failed or ended before the checkpoint completed");
    respond_with_operation(request, operation);
}
