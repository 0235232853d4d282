/* session.c: opening, closing and configuring a session, and the hooks that connect its engine to the output. */
#include "api/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/io_executor.h"
#include "base/memory.h"
#include "extension/call.h"
#include "output/result_sink.h"
#include "server/server.h"

const char *tailrace_version(void) { return TAILRACE_VERSION; }

/* ---- Hooks ---- */

static tr_output_format get_output_format(const tr_session *engine) {
    switch (((const tailrace_session *)engine)->output) {
    case TAILRACE_OUTPUT_AUTO: return TR_OUTPUT_AUTO;
    case TAILRACE_OUTPUT_TABLE: return TR_OUTPUT_TABLE;
    case TAILRACE_OUTPUT_CSV: return TR_OUTPUT_CSV;
    case TAILRACE_OUTPUT_JSON: return TR_OUTPUT_JSON;
    case TAILRACE_OUTPUT_LIVE: return TR_OUTPUT_LIVE;
    default: return TR_OUTPUT_CHANGELOG;
    }
}

static void end_progress(void *engine) { tr_session_end_progress(engine); }

static tr_status create_result_sink(tr_session *engine, const tr_plan *plan, const tr_context *context, tr_sink **sink,
                                    tr_error *err) {
    tr_output_target target = {((tailrace_session *)engine)->output_fd, get_output_format(engine), end_progress,
                               engine};
    return tr_result_sink_create(target, plan, context, sink, err);
}

static bool prints_plain_text(const tr_session *engine) {
    return tr_output_is_human_readable(get_output_format(engine));
}

static tr_status print_text(const tr_session *engine, tr_buffer *text, tr_error *err) {
    return tr_print_text(((const tailrace_session *)engine)->output_fd, text, err);
}

static void forward_progress(tr_session *engine, const tr_progress *progress) {
    const tailrace_session *session = (tailrace_session *)engine;
    double fraction = progress->bytes_total > 0 ? (double)progress->bytes_read / (double)progress->bytes_total : -1;
    tailrace_progress converted = {progress->elapsed_ms, progress->rows_read, TR_MIN(fraction, 1),
                                   progress->watermark_ms, progress->ended};
    if (session->on_progress) session->on_progress(session->progress_user, &converted);
}

static void forward_notice(void *engine, const char *text) {
    const tailrace_session *session = engine;
    if (session->on_notice && session->engine.logs_json)
        tailrace_log(session, TAILRACE_NOTICE, text);
    else if (session->on_notice)
        session->on_notice(session->notice_user, text);
}

static const tr_session_hooks hooks = {
    .create_result_sink = create_result_sink,
    .redraw_result_sink = tr_result_sink_redraw,
    .prints_plain_text = prints_plain_text,
    .print_text = print_text,
    .close_functions = tr_close_user_functions,
    .publish_job = tr_api_publish_job,
    .unpublish_job = tr_api_unpublish_job,
    .on_progress = forward_progress,
    .on_notice = forward_notice,
};

/* ---- The session ---- */

void tailrace_log(const tailrace_session *session, tailrace_level level, const char *text) {
    tr_session_log(&session->engine, level == TAILRACE_ERROR ? TR_LOG_ERROR : TR_LOG_NOTICE, text);
}

static void print_notice(void *user, const char *text) { tailrace_log(user, TAILRACE_NOTICE, text); }

static tr_status open_session(void *argument, tr_error *err) {
    tailrace_session *session = argument;
    TR_TRY(tr_session_open(&session->engine, &hooks, err));
    session->extensions = (tr_user_extensions){session->engine.sql, tr_arena_create()};
    tr_register_function_loaders(session->engine.sql);
    return TR_OK;
}

tailrace_session *tailrace_open(void) {
    tailrace_session *session = tr_try_alloc(sizeof *session);
    if (!session) return nullptr;
    session->output_fd = STDOUT_FILENO;
    tailrace_on_notice(session, print_notice, session);
    if (tr_api_call(session, open_session, session) == TAILRACE_OK) return session;
    tailrace_close(session);
    return nullptr;
}

void tailrace_close(tailrace_session *session) {
    if (!session) return;
    tr_session_destroy_jobs(&session->engine);
    tr_web_release(session->web);
    tr_user_extensions_free(&session->extensions);
    tr_session_close(&session->engine);
    tr_arena_destroy(session->scratch);
    tr_buffer_free(&session->check_report);
    free(session);
    tr_io_executor_stop_idle_threads();
}

tailrace_status tr_to_public_status(tr_status status) {
    switch (status) {
    case TR_OK: return TAILRACE_OK;
    case TR_CLOSED: return TAILRACE_CLOSED;
    case TR_CANCELLED: return TAILRACE_STOPPED;
    default: return TAILRACE_FAILED;
    }
}

tailrace_status tr_api_call(tailrace_session *session, tr_status (*work)(void *argument, tr_error *err),
                            void *argument) {
    tr_error err = {};
    session->check_report.length = 0;
    tr_status status = tr_catch_errors(work, argument, &err);
    tr_session_read_log_format(&session->engine);
    session->error[0] = '\0';
    if (status != TR_OK) tr_error_format(&err, session->error, sizeof session->error);
    return tr_to_public_status(status);
}

tr_arena *tr_api_renew_scratch(tailrace_session *session) {
    tr_arena *arena = tr_arena_create();
    tr_arena_destroy(session->scratch);
    session->scratch = arena;
    return arena;
}

const char *tailrace_error(const tailrace_session *session) {
    return session->check_report.length ? session->check_report.data : session->error;
}

typedef struct {
    tr_sql_session *sql;
    tr_option setting;
} set_request;

static tr_status set_option(void *argument, tr_error *err) {
    const set_request *request = argument;
    return tr_sql_set(request->sql, request->setting, err);
}

tailrace_status tailrace_set(tailrace_session *session, const char *key, const char *value) {
    return tr_api_call(session, set_option, &(set_request){session->engine.sql, {key, value}});
}

typedef struct {
    tr_sql_session *sql;
    const char *path;
} file_request;

static tr_status read_config(void *argument, tr_error *err) {
    const file_request *request = argument;
    return tr_sql_read_config(request->sql, request->path, err);
}

tailrace_status tailrace_read_config(tailrace_session *session, const char *path) {
    return tr_api_call(session, read_config, &(file_request){session->engine.sql, path});
}

static tr_status open_catalog(void *argument, tr_error *err) {
    const file_request *request = argument;
    return tr_sql_open_catalog(request->sql, request->path, err);
}

tailrace_status tailrace_open_catalog(tailrace_session *session, const char *path) {
    return tr_api_call(session, open_catalog, &(file_request){session->engine.sql, path});
}

void tailrace_stop(tailrace_session *session) { tr_latch_request_stop(&session->engine.control); }

void tailrace_print_to(tailrace_session *session, int fd, tailrace_output output) {
    session->output_fd = fd;
    session->output = output;
}

void tailrace_on_notice(tailrace_session *session, tailrace_notice_handler *handler, void *user) {
    session->on_notice = handler;
    session->notice_user = user;
}

void tailrace_on_progress(tailrace_session *session, tailrace_progress_handler *handler, void *user) {
    session->on_progress = handler;
    session->progress_user = user;
}
