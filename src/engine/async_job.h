/* async_job.h: one statement that runs on its own thread, and whose rows the caller fetches from a queue. One thread at
 * a time calls a job, which need not be the session's thread. */
#pragma once

#include "engine/result_queue.h"
#include "engine/session.h"
#include "engine/stop.h"

typedef struct {
    tr_session *session;
    tr_arena *arena; /* Holds the job itself, its syntax tree and its plan. */
    const tr_ast *ast;
    tr_statement statement; /* For an EXPLAIN, the query that returns its text. */
    tr_statement explained; /* The original of an EXPLAIN, which the job runs if it is an EXPLAIN ANALYZE. */
    tr_buffer explanation;
    bool is_checkpointing_disabled, is_result_required; /* The caller may set these before the start. */
    tr_latch control;
    tr_job_request request;
    tr_result_queue *queue;
    pthread_t thread;
    bool is_started;
    tr_error outcome, incomplete; /* The job's thread writes them before it ends the queue. */
    tr_stop_timer stop_timer;
} tr_async_job;

/* Session's thread. Parses and plans one statement. Leaves `*job` nullptr if the statement needs no job. */
tr_status tr_async_job_prepare(tr_session *session, const char *name, tr_bytes sql, tr_async_job **job, tr_error *err);

/* The steps of tr_async_job_prepare, for a caller that inspects `ast` or `statement` between them. After the
 * last, `queue` is nullptr if the statement needs no job. */
tr_async_job *tr_async_job_create(tr_session *session);
tr_status tr_async_job_parse(tr_async_job *job, const char *name, tr_bytes sql, tr_error *err);
tr_status tr_async_job_bind(tr_async_job *job, tr_error *err);
tr_status tr_async_job_plan(tr_async_job *job, tr_error *err);

tr_status tr_async_job_start(tr_async_job *job, tr_error *err); /* Session's thread. */
bool tr_async_job_has_opened(const tr_async_job *job);
void tr_async_job_stop(tr_async_job *job);    /* Any thread. Unread rows are discarded. */
void tr_async_job_destroy(tr_async_job *job); /* Stops it and waits. Accepts nullptr. */

const tr_node *tr_async_job_get_result_sink(const tr_async_job *job); /* nullptr for an INSERT. */
