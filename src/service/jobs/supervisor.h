/* supervisor.h: keeps one job running. A thread starts its process, follows its reports, passes on stop requests,
 * and starts it again after a crash. Only that thread writes the job's record while it runs. */
#pragma once

#include "service/jobs/protocol.h"

/* What all supervisors share. */
typedef struct {
    const tr_service_context *service;
    const char *savepoint_directory;
    int memory_pool_fd;
    int64_t kill_timeout_ms; /* After a request, a process that is silent for this long gets SIGKILL. */
    pthread_mutex_t lock;
    pthread_cond_t changed; /* Broadcast after any change under `lock`. */
} tr_job_environment;

typedef struct {
    tr_job_environment *environment;
    const char *id, *directory;

    /* Only the caller of the functions below accesses these. */
    pthread_t thread;
    bool has_thread;

    /* Under the environment's lock. */
    tr_job_record record;
    int web_port;       /* 0 while it has no running process. */
    int memory_share;   /* Nonzero from just before its supervision until that ends. */
    bool is_supervised; /* Its thread has started, and still takes requests. */
    bool is_starting;   /* Since the supervisor started, it has neither run nor met an error that is retried. */
    bool has_request;
    tr_job_control_message request;
    tr_error request_outcome;
    tr_error failure; /* Valid once it has failed. */
    tr_latch wakeup;  /* Open while it has a thread. */
} tr_supervised_job;

/* Any thread, under the environment's lock. Does nothing if the job has a request, or no supervisor. */
void tr_job_supervisor_request_shutdown_locked(tr_supervised_job *job);

/* One thread at a time calls these for a job, without the lock. */

/* The caller has set `memory_share`, and has stored the record as running. After a failure the job counts as failed. */
tr_status tr_job_supervisor_start(tr_supervised_job *job, tr_error *err);
/* Fails with the job's error if that has ended it before it opened its sources and sinks. After `cancellation` has
 * failed, it stops the job and returns that error. */
tr_status tr_job_supervisor_wait_for_start(tr_supervised_job *job, tr_cancellation cancellation, tr_error *err);
/* Returns false if the job is no longer supervised. */
bool tr_job_supervisor_send_request(tr_supervised_job *job, const tr_job_control_message *request);
/* After a failure, a job that was asked to stop may still be running. */
tr_status tr_job_supervisor_wait_for_request(tr_supervised_job *job, tr_error *err);
/* For a job that has ended or has a stop request that cannot be rejected. Does nothing without a thread. */
void tr_job_supervisor_join(tr_supervised_job *job);
