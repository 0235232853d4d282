/* protocol.h: the messages between the server and a job's process. Both run the same executable, so each message is
 * a struct in one datagram of a socket pair. The process ends at once if the server's end closes. */
#pragma once

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "service/jobs/record.h"

/* The descriptors that the process inherits. */
enum { TR_JOB_SOCKET_FD = 3, TR_JOB_MEMORY_POOL_FD };

/* The server's first message. */
typedef struct {
    int memory_share; /* See state/memory_pool.h. */
    char savepoint_directory[PATH_MAX];
} tr_job_start_message;

/* Each of its other messages requests a stop or a savepoint. It sends the next only after TR_REPORT_REQUEST_ENDED. */
typedef struct {
    bool writes_savepoint, drains;
    bool keeps_running;
    bool is_shutdown;                   /* The job resumes when the server does. */
    char savepoint_directory[PATH_MAX]; /* Empty for the job's own. */
} tr_job_control_message;

typedef enum {
    TR_REPORT_RUNNING,
    TR_REPORT_RESTARTING,    /* Inside the process, after `error`. */
    TR_REPORT_REQUEST_ENDED, /* The job is still running: the savepoint is written, or `error` is the reason. */
    TR_REPORT_HEARTBEAT,     /* It is working on a savepoint or a drain, which may take any time. */
    /* Each of the following is the last. */
    TR_REPORT_FINISHED,
    TR_REPORT_STOPPED,   /* With an `error`, it has no new checkpoint, or lacks the requested savepoint. */
    TR_REPORT_SUSPENDED, /* By a shutdown or a signal. */
    TR_REPORT_FAILED,
} tr_job_report_kind;

/* The process's message. */
typedef struct {
    tr_job_report_kind kind;
    bool has_started, has_checkpoint; /* In this process. */
    bool has_requested_savepoint;     /* In a last report: unless there is an `error`, `savepoint_path` is the requested
                                         one. */
    int restart_count;                /* Since the previous report. */
    int web_port;                     /* 0 for none. */
    tr_error error;
    char checkpoint_directory[PATH_MAX], savepoint_path[PATH_MAX]; /* Empty if unknown. */
} tr_job_report;

/* A failure means that the peer has ended, which the next receive reports. */
static inline void tr_send_job_message(int fd, const void *message, size_t size) {
    (void)TEMP_FAILURE_RETRY(send(fd, message, size, MSG_NOSIGNAL));
}

/* Returns false if the peer has ended. If it left a message unread, ECONNRESET precedes those that it has sent. */
static inline bool tr_receive_job_message(int fd, void *message, size_t size) {
    ssize_t received_bytes;
    do received_bytes = recv(fd, message, size, 0);
    while (received_bytes < 0 && (errno == EINTR || errno == ECONNRESET));
    return received_bytes == (ssize_t)size;
}
