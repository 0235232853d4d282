/* process.h: the server's side of a job's process. */
#pragma once

#include <sys/types.h>

#include "service/context.h"

typedef struct {
    pid_t pid;
    int socket_fd; /* See protocol.h. */
    int output_fd; /* A pipe from its standard output and standard error; -1 after its end. */
    const char *log_path, *older_log_path;
} tr_job_process;

/* The calling thread must outlive the process, which the kernel kills when that thread ends. */
tr_status tr_job_process_start(tr_job_process *self, const tr_service_context *service, const char *directory,
                               int memory_pool_fd, tr_arena *arena, tr_error *err);
/* Appends available output to the job's log, and returns whether there was any. */
bool tr_job_process_copy_output(tr_job_process *self);
/* Waits for its exit, and closes the descriptors. Returns the status of waitpid. */
int tr_job_process_wait(tr_job_process *self);
