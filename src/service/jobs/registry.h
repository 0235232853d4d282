/* registry.h: the server's jobs. Each is a directory with a script and its checkpoints, and a supervised child process
 * while it runs. Every change is durable before its call returns. All functions but open and close are thread-safe. */
#pragma once

#include "service/cancellation.h"
#include "service/context.h"

typedef struct tr_job_registry tr_job_registry;

typedef enum {
    TR_SERVED_JOB_RUNNING,
    TR_SERVED_JOB_RESTARTING, /* Its process has died, and starts again after a delay. */
    TR_SERVED_JOB_FINISHED,
    TR_SERVED_JOB_STOPPED,
    TR_SERVED_JOB_FAILED,
    TR_SERVED_JOB_STOPPED_WITH_SAVEPOINT, /* Flink calls it FINISHED, but it can resume. */
} tr_served_job_state;

/* A copy of a job's record. */
typedef struct {
    const char *id; /* 32 hexadecimal digits, the same after every restart. Its process uses it on its REST routes. */
    const char *name;
    const char *owner; /* Identifies the materialized table that it refreshes, or nullptr. */
    tr_served_job_state state;
    int64_t start_ms, end_ms; /* Since 1970; `end_ms` is 0 until it ends. */
    int restart_count;
    const char *error, *savepoint_path; /* The last of each, or nullptr. */
    const char *web_address; /* Of its process, on loopback, which takes the server's token; nullptr if it has none. */
    const char *checkpoint_directory; /* nullptr until it has run. */
    const char *log_path;
} tr_served_job;
typedef TR_LIST(tr_served_job) tr_served_jobs;

typedef struct {
    const char *name, *owner;
    tr_bytes script; /* Self-contained; see sql/session_script.h. */
    tr_cancellation cancellation;
} tr_job_submission;

typedef struct {
    bool writes_savepoint;
    bool drains;                     /* Event time advances to its end first, so the job cannot resume. */
    const char *savepoint_directory; /* nullptr for the job's execution.checkpointing.savepoint-dir, or the server's. */
} tr_job_stop_options;

/* Resumes the jobs that were running, without waiting for them. Close `*registry` even after a failure. */
tr_status tr_job_registry_open(tr_service_context *service, tr_job_registry **registry, tr_error *err);
/* Stops each process at a checkpoint. The next tr_job_registry_open resumes them. Accepts nullptr. */
void tr_job_registry_close(tr_job_registry *registry);
/* Stops the processes likewise while other calls are still blocked, within the stop timeout. The caller then exits. */
void tr_job_registry_prepare_exit(tr_job_registry *registry);
/* How long the server waits for anything to stop: a little longer than tailrace.stop-timeout. */
int64_t tr_job_registry_get_kill_timeout_ms(const tr_job_registry *registry);

/* Returns once the job has opened its sources and sinks, or has finished. If it fails or is cancelled first, no
 * job remains. */
tr_status tr_job_registry_submit(tr_job_registry *registry, tr_job_submission submission, tr_arena *arena,
                                 tr_served_job *job, tr_error *err);
/* Returns once its process has exited. Without a savepoint or a drain, it accepts a job that has ended. */
tr_status tr_job_registry_stop(tr_job_registry *registry, const char *id, tr_job_stop_options options, tr_arena *arena,
                               tr_served_job *job, tr_error *err);
/* Returns once `job->savepoint_path` is written. The job keeps running. `directory` is as in tr_job_stop_options. */
tr_status tr_job_registry_write_savepoint(tr_job_registry *registry, const char *id, const char *directory,
                                          tr_arena *arena, tr_served_job *job, tr_error *err);
/* Starts a stopped or failed job from its last checkpoint. A `script` that is not empty replaces its own. It waits like
 * tr_job_registry_submit, but a job that cannot start remains, as failed. */
tr_status tr_job_registry_resume(tr_job_registry *registry, const char *id, tr_bytes script, tr_error *err);
/* Stops the job, and deletes its directory. */
tr_status tr_job_registry_remove(tr_job_registry *registry, const char *id, tr_error *err);

tr_status tr_job_registry_get(tr_job_registry *registry, const char *id, tr_arena *arena, tr_served_job *job,
                              tr_error *err);
tr_served_jobs tr_job_registry_list(tr_job_registry *registry, tr_arena *arena); /* Oldest first. */
const char *tr_served_job_state_get_name(tr_served_job_state state);             /* As in Flink: "CANCELED". */
