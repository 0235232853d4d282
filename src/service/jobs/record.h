/* record.h: what the server stores about a job. Its directory, DATA/jobs/ID, has mode 0700 and holds
 *
 *   job.json       {"format": "tailrace-job", "version": 1, ...}, with the members of tr_job_record
 *   job.sql        its script
 *   job.log        its process's output; job.log.1 is the part before
 *   checkpoints/   unless the script sets execution.checkpointing.dir
 *
 * The job exists exactly while job.json does, so that file is created last and removed first. */
#pragma once

#include <limits.h>

#include "service/jobs/registry.h"

#define TR_JOB_RECORD_FILE "job.json"
#define TR_JOB_SCRIPT_FILE "job.sql"
#define TR_JOB_LOG_FILE "job.log"

constexpr size_t TR_JOB_ID_LENGTH = 32;

/* An empty string is absent. */
typedef struct {
    char name[256], owner[1024];
    char working_directory[PATH_MAX]; /* Resolves the script's relative paths. */
    tr_served_job_state state;        /* TR_SERVED_JOB_RESTARTING is stored as TR_SERVED_JOB_RUNNING. */
    bool has_started;                 /* Some process has opened its sources and sinks. */
    int restart_count;
    int64_t start_ms, end_ms;
    char error[TR_ERROR_TEXT_BYTES];
    char checkpoint_directory[PATH_MAX], savepoint_path[PATH_MAX];
} tr_job_record;

tr_status tr_job_record_read(const char *directory, tr_job_record *record, tr_error *err);
tr_status tr_job_record_write(const char *directory, const tr_job_record *record, tr_error *err); /* Durable. */
