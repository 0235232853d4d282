/* session.h: an engine session, which runs the statements of a SQL session as jobs. One thread at a time, the session's
 * thread, calls it, except where a comment says otherwise. */
#pragma once

#include <pthread.h>

#include "runtime/job.h"
#include "sql/session.h"

constexpr size_t TR_ERROR_TEXT_BYTES = sizeof(tr_error) + 32; /* Enough for tr_error_format. */

typedef struct tr_session tr_session;

/* What the engine needs from the layers above it. Any may be called from a job's thread. A session that runs
 * no script needs only `close_functions`, `publish_job` and `on_notice`. */
typedef struct {
    /* The sink for the rows of a script's query. The caller destroys `*sink` if it is set, even after a failure. */
    tr_status (*create_result_sink)(tr_session *session, const tr_plan *plan, const tr_context *context, tr_sink **sink,
                                    tr_error *err);
    void (*redraw_result_sink)(tr_sink *sink, bool has_ended);
    /* Whether plans and definitions go to `print_text`, instead of being query results of one value. */
    bool (*prints_plain_text)(const tr_session *session);
    tr_status (*print_text)(const tr_session *session, tr_buffer *text, tr_error *err);
    /* Closes the instances of user functions that a job has opened. */
    tr_status (*close_functions)(const tr_context *context, tr_error *err);
    /* Makes a job visible on the web server, if the settings enable one. `unpublish_job` follows once the job has
     * ended, even after a failure, if `*publication` has been set. */
    tr_status (*publish_job)(tr_session *session, const tr_job_request *request, void **publication, tr_error *err);
    void (*unpublish_job)(void *publication);
    void (*on_progress)(tr_session *session, const tr_progress *progress); /* One call at a time. */
    tr_notice_handler *on_notice;                                          /* `user` is the session. */
} tr_session_hooks;

struct tr_session {
    const tr_session_hooks *hooks;
    tr_sql_session *sql;
    tr_notices *notices;
    tr_latch control; /* Any thread may request a stop. Jobs set it when they report progress or end. */
    tr_statement_sequence *sequence;
    struct tr_script_job *jobs; /* The jobs of scripts, oldest first, until a supervisor collects them. */
    atomic_bool logs_json;
    pthread_mutex_t progress_lock;
    bool is_progress_suppressed; /* Guarded by `progress_lock`. */
};

/* `session` is zeroed. Call tr_session_close afterwards, even if this fails. */
tr_status tr_session_open(tr_session *session, const tr_session_hooks *hooks, tr_error *err);
void tr_session_destroy_jobs(tr_session *session); /* Stops the jobs of scripts, and waits for them. */
void tr_session_close(tr_session *session);        /* After tr_session_destroy_jobs. */

/* Like tr_sql_undo, but a failure is only a notice. */
void tr_session_undo(tr_session *session, tr_undo_record record);

/* Starts a wait for jobs. Progress is suppressed during it if any of them prints to the terminal. */
void tr_session_begin_progress(tr_session *session, bool prints_to_terminal);
void tr_session_show_progress(tr_session *session, const tr_progress *progress); /* Any thread. */
void tr_session_end_progress(tr_session *session);                               /* Any thread. */

typedef enum { TR_LOG_NOTICE, TR_LOG_ERROR } tr_log_level;

/* Writes to standard error, in the format of tailrace.log.format. Any thread; it never unwinds. */
void tr_session_log(const tr_session *session, tr_log_level level, const char *text);
void tr_session_read_log_format(tr_session *session); /* Call it after the settings may have changed. */
