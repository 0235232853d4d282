/* routes.c: the gateway's routes. Each is served under every API version, since later versions only add routes. */
#include <inttypes.h>
#include <strings.h>

#include "base/cleanup.h"
#include "column/number_text.h"
#include "server/http/json_body.h"
#include "server/http/router.h"
#include "service/gateway/gateway.h"

enum { LATEST_API_VERSION = 4 };

/* The `user` of a request, while it is being routed. */
typedef struct {
    tr_gateway *gateway;
    int api_version;
    tr_gateway_session *session; /* Acquired, if the path names one. */
    tr_operation *operation;     /* Likewise, or the one that the request has submitted. */
    tr_error error;
} gateway_call;

static void release_call(gateway_call *call) {
    tr_operation_release(call->operation);
    if (call->session) tr_gateway_session_release(call->session);
}

/* Responds with the call's error unless `status` is TR_OK. */
static void report_failure(tr_request *request, tr_status status) {
    const gateway_call *call = request->user;
    if (status == TR_OK) return;
    tr_respond_with_error(request, status == TR_CANCELLED ? 409 : status <= TR_BAD_DATA ? 400 : 500, &call->error);
}

/* Defines the route handler serve_NAME, from a function NAME that returns a status. */
#define DEFINE_HANDLER(name)                                                                                           \
    static void serve_##name(tr_request *request) {                                                                    \
        gateway_call *call = request->user;                                                                            \
        report_failure(request, name(request, call, &call->error));                                                    \
    }

static void respond_with_member(tr_request *request, const char *name, const char *value) {
    tr_respond_json(request, 200, json_pack("{s:s}", name, value));
}

/* ---- The server ---- */

/* Clients choose their requests by `version`, so it is that of the Flink release whose API these routes follow. */
static void serve_info(tr_request *request) {
    tr_respond_json(request, 200,
                    json_pack("{s:s, s:s}", "productName", "Tailrace " TAILRACE_VERSION, "version", "2.4.0"));
}

static void serve_api_versions(tr_request *request) {
    json_t *versions = json_array();
    for (int version = 1; version <= LATEST_API_VERSION; version++)
        json_array_append_new(versions, json_sprintf("V%d", version));
    tr_respond_json(request, 200, json_pack("{s:o}", "versions", versions));
}

/* ---- Sessions ---- */

static void respond_unknown_session(tr_request *request, const char *handle) {
    tr_respond_error(request, 404,
                     "session '%.100s' does not exist: it was closed, it has expired, or the server has restarted; "
                     "open a new session",
                     handle);
}

static tr_status open_session(tr_request *request, gateway_call *call, tr_error *err) {
    json_t *body;
    tr_options properties = {};
    tr_gateway_handle handle;
    TR_TRY(tr_request_read_json(request, TR_JSON_MEMBERS("sessionName", "properties"), &body, err));
    TR_TRY(tr_json_body_get_options(body, "properties", request->arena, &properties, err));
    TR_TRY(tr_gateway_open_session(call->gateway, properties, &handle, err));
    respond_with_member(request, "sessionHandle", handle.text);
    return TR_OK;
}
DEFINE_HANDLER(open_session)

static void serve_close_session(tr_request *request) {
    gateway_call *call = request->user;
    const char *handle =
        tr_arena_copy_string(request->arena, tr_bytes_from_string(tr_gateway_session_get_handle(call->session)));
    tr_gateway_session_release(call->session); /* Closing it waits for every request. */
    call->session = nullptr;
    tr_gateway_close_session(call->gateway, handle);
    respond_with_member(request, "status", "CLOSED");
}

static void serve_session_config(tr_request *request) {
    const gateway_call *call = request->user;
    tr_client *client = tr_gateway_session_get_client(call->session);
    TR_SCOPED_LOCK(&client->lock);
    const tr_options *settings = tr_sql_get_settings(client->engine.sql);
    json_t *properties = json_object();
    TR_DEFER(json_decref, properties);
    for (int i = 0; i < settings->count; i++)
        json_object_set_new(
            properties, settings->items[i].key,
            tr_make_json_string(request->arena, tr_option_get_redacted(request->arena, &settings->items[i])));
    tr_respond_json(request, 200, json_pack("{s:O}", "properties", properties));
}

static void serve_heartbeat(tr_request *request) { tr_respond_json(request, 200, json_object()); }

/* ---- Statements ---- */

static tr_status get_statement_text(const json_t *body, tr_bytes *text, tr_error *err) {
    const char *statement = nullptr;
    TR_TRY(tr_json_body_get_string(body, "statement", &statement, err));
    if (!statement) return tr_fail(err, TR_BAD_DATA, "the body has no 'statement'");
    *text = tr_bytes_from_string(statement);
    return TR_OK;
}

static tr_status read_statement(tr_request *request, const char *const *members, tr_gateway_statement *statement,
                                tr_error *err) {
    json_t *body;
    int64_t timeout_ms = 0;
    TR_TRY(tr_request_read_json(request, members, &body, err));
    TR_TRY(tr_json_body_get_count(body, "executionTimeout", &timeout_ms, err));
    if (timeout_ms)
        return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "'executionTimeout' is not supported, as in Flink"),
                            "cancel the operation instead");
    TR_TRY(tr_json_body_get_options(body, "executionConfig", request->arena, &statement->settings, err));
    return get_statement_text(body, &statement->text, err);
}

static tr_status submit_operation(tr_request *request, gateway_call *call, const tr_gateway_statement *statement,
                                  tr_error *err) {
    TR_TRY(tr_operation_submit(call->session, statement, &call->operation, err));
    respond_with_member(request, "operationHandle", tr_operation_get_handle(call->operation));
    return TR_OK;
}

static tr_status execute_statement(tr_request *request, gateway_call *call, tr_error *err) {
    tr_gateway_statement statement = {};
    TR_TRY(
        read_statement(request, TR_JSON_MEMBERS("statement", "executionTimeout", "executionConfig"), &statement, err));
    return submit_operation(request, call, &statement, err);
}
DEFINE_HANDLER(execute_statement)

static tr_status configure_session(tr_request *request, gateway_call *call, tr_error *err) {
    tr_gateway_statement statement = {.is_configuration = true};
    TR_TRY(read_statement(request, TR_JSON_MEMBERS("statement", "executionTimeout"), &statement, err));
    TR_TRY(tr_operation_submit(call->session, &statement, &call->operation, err));
    TR_DEFER(tr_operation_close, call->operation);
    TR_TRY(tr_operation_await_cursor(call->operation, -1, &(tr_cursor *){nullptr}, err));
    tr_respond_json(request, 200, json_object());
    return TR_OK;
}
DEFINE_HANDLER(configure_session)

/* The part of a word that precedes `position`, which counts UTF-16 code units, as Java does. */
static tr_bytes find_word_prefix(tr_bytes text, int64_t position) {
    size_t start = 0, end = 0;
    for (; end < text.length; end++) {
        uint8_t byte = (uint8_t)text.data[end];
        if ((byte & 0xC0) == 0x80) continue;
        if (position <= 0) break;
        position -= byte >= 0xF0 ? 2 : 1;
        char lower = tr_ascii_lower((char)byte);
        if (byte < 0x80 && byte != '_' && !tr_is_digit(lower) && (lower < 'a' || lower > 'z')) start = end + 1;
    }
    return (tr_bytes){text.data + start, end - start};
}

static tr_status complete_statement(tr_request *request, gateway_call *call, tr_error *err) {
    json_t *body;
    tr_bytes text;
    int64_t position = INT64_MAX;
    TR_TRY(tr_request_read_json(request, TR_JSON_MEMBERS("statement", "position"), &body, err));
    TR_TRY(get_statement_text(body, &text, err));
    TR_TRY(tr_json_body_get_count(body, "position", &position, err));
    tr_bytes prefix = find_word_prefix(text, position);
    tr_client *client = tr_gateway_session_get_client(call->session);
    TR_SCOPED_LOCK(&client->lock);
    TR_SCOPED_ARENA(arena);
    tr_names names;
    TR_TRY(tr_sql_list_completions(client->engine.sql, arena, &names, err));
    json_t *candidates = json_array();
    for (int i = 0; i < names.count; i++)
        if (strncasecmp(names.items[i], prefix.data, prefix.length) == 0)
            json_array_append_new(candidates, json_string(names.items[i]));
    tr_respond_json(request, 200, json_pack("{s:o}", "candidates", candidates));
    return TR_OK;
}
DEFINE_HANDLER(complete_statement)

static tr_status refresh_table(tr_request *request, gateway_call *call, tr_error *err) {
    json_t *body;
    bool is_periodic = false;
    tr_options dynamic_options = {}, partition = {};
    tr_gateway_statement statement = {};
    TR_TRY(tr_request_read_json(
        request, TR_JSON_MEMBERS("isPeriodic", "scheduleTime", "dynamicOptions", "staticPartitions", "executionConfig"),
        &body, err));
    TR_TRY(tr_json_body_get_bool(body, "isPeriodic", &is_periodic, err));
    TR_TRY(tr_json_body_get_options(body, "dynamicOptions", request->arena, &dynamic_options, err));
    TR_TRY(tr_json_body_get_options(body, "staticPartitions", request->arena, &partition, err));
    TR_TRY(tr_json_body_get_options(body, "executionConfig", request->arena, &statement.settings, err));
    if (is_periodic)
        return tr_with_hint(
            err,
            tr_fail(err, TR_UNSUPPORTED,
                    "'isPeriodic' is not supported, since the server schedules periodic refreshes itself"),
            "name the partition to refresh in 'staticPartitions'");
    if (dynamic_options.count) return tr_fail(err, TR_UNSUPPORTED, "'dynamicOptions' is not supported");
    TR_SCOPED_BUFFER(sql);
    TR_TRY(tr_gateway_write_refresh_statement(&sql, request->path_parameters[0], partition, err));
    statement.text = tr_buffer_get_bytes(&sql);
    return submit_operation(request, call, &statement, err);
}
DEFINE_HANDLER(refresh_table)

static void serve_deploy_script(tr_request *request) {
    tr_respond_error(request, 400,
                     "deploying a script as an application is not supported; submit its statements to the session, or "
                     "use tailrace deploy");
}

/* ---- Operations ---- */

static void serve_operation_status(tr_request *request) {
    static const char *const names[] = {"PENDING", "RUNNING", "FINISHED", "CANCELED", "ERROR"};
    const gateway_call *call = request->user;
    respond_with_member(request, "status", names[tr_operation_get_state(call->operation)]);
}

static void serve_cancel_operation(tr_request *request) {
    const gateway_call *call = request->user;
    tr_operation_cancel(call->operation);
    serve_operation_status(request);
}

static void serve_close_operation(tr_request *request) {
    const gateway_call *call = request->user;
    tr_operation_close(call->operation);
    respond_with_member(request, "status", "CLOSED");
}

static const char *format_result_uri(tr_arena *arena, const gateway_call *call, int64_t token, tr_row_format format) {
    bool has_format = call->api_version > 1 || format != TR_ROW_FORMAT_JSON;
    return tr_arena_printf(arena, "/v%d/sessions/%s/operations/%s/result/%" PRId64 "%s%s", call->api_version,
                           tr_gateway_session_get_handle(call->session), tr_operation_get_handle(call->operation),
                           token, has_format ? "?rowFormat=" : "", has_format ? tr_row_format_get_name(format) : "");
}

static tr_status fetch_results(tr_request *request, gateway_call *call, tr_error *err) {
    int64_t token;
    int format = TR_ROW_FORMAT_JSON;
    if (tr_parse_int64(tr_bytes_from_string(request->path_parameters[0]), &token) != TR_NUMBER_OK || token < 0 ||
        token == INT64_MAX)
        return tr_fail(err, TR_BAD_DATA, "'%.100s' is not a token: the first is 0", request->path_parameters[0]);
    TR_TRY(tr_options_get_choice(&(tr_options){request->parameters, request->parameter_count}, "rowFormat",
                                 "JSON|PLAIN_TEXT", &format, err));
    tr_cursor *cursor;
    TR_TRY(tr_operation_await_cursor(call->operation, TR_GATEWAY_POLL_MS, &cursor, err));
    tr_page_request page = {token, (tr_row_format)format};
    page.next_uri = format_result_uri(request->arena, call, cursor ? token + 1 : 0, page.format);
    if (!cursor) {
        tr_respond_json(request, 200,
                        json_pack("{s:s, s:s}", "resultType", "NOT_READY", "nextResultUri", page.next_uri));
        return TR_OK;
    }
    TR_TRY(tr_cursor_write_page(cursor, page, &request->response.body, err));
    request->response.status = 200;
    request->response.content_type = "application/json";
    return TR_OK;
}
DEFINE_HANDLER(fetch_results)

/* ---- Routing ---- */

static const tr_route server_routes[] = {
    {"GET", "/info", serve_info},
    {"GET", "/api_versions", serve_api_versions},
    {"POST", "/sessions", serve_open_session},
    {},
};

/* Under /sessions/HANDLE. */
static const tr_route session_routes[] = {
    {"GET", "", serve_session_config},
    {"DELETE", "", serve_close_session},
    {"POST", "/heartbeat", serve_heartbeat},
    {"POST", "/statements", serve_execute_statement},
    {"POST", "/configure-session", serve_configure_session},
    {"GET", "/complete-statement", serve_complete_statement},
    {"POST", "/materialized-tables/*/refresh", serve_refresh_table},
    {"POST", "/scripts", serve_deploy_script},
    {},
};

/* Under /sessions/HANDLE/operations/HANDLE. */
static const tr_route operation_routes[] = {
    {"GET", "/status", serve_operation_status},
    {"POST", "/cancel", serve_cancel_operation},
    {"DELETE", "/close", serve_close_operation},
    {"GET", "/result/*", serve_fetch_results, .parameters = {"rowFormat"}},
    {},
};

/* Returns false if no route has the path. */
static bool dispatch_call(tr_request *request, gateway_call *call, const char *path) {
    const char *handle = tr_consume_path_parameter(request->arena, &path, "/sessions/");
    if (!handle) return tr_dispatch_request(request, server_routes, path);
    call->session = tr_gateway_acquire_session(call->gateway, handle);
    if (!call->session) {
        respond_unknown_session(request, handle);
        return true;
    }
    handle = tr_consume_path_parameter(request->arena, &path, "/operations/");
    if (!handle) return tr_dispatch_request(request, session_routes, path);
    call->operation = tr_operation_acquire(call->session, handle);
    if (call->operation) return tr_dispatch_request(request, operation_routes, path);
    tr_respond_error(request, 404,
                     "operation '%.100s' does not exist: it was closed, it has expired, or it had ended and was "
                     "evicted by a later one",
                     handle);
    return true;
}

void tr_gateway_route_request(tr_gateway *gateway, tr_request *request, const char *path) {
    gateway_call call = {gateway, LATEST_API_VERSION};
    TR_DEFER(release_call, &call);
    if (tr_starts_with(path, "/v") && path[2] >= '1' && path[2] <= '0' + LATEST_API_VERSION && path[3] == '/') {
        call.api_version = path[2] - '0';
        path += strlen("/v1");
    }
    void *server_user = request->user;
    request->user = &call;
    if (!dispatch_call(request, &call, path)) tr_respond_unknown_route(request);
    request->user = server_user;
}
