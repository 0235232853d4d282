/* A source that resumes from its own position: it reads the lines of a log, and checkpoints the byte offset.
 * docs/guides/writing-a-connector.md explains it.
 *
 *     cc log_source.c $(pkg-config --cflags --libs tailrace) -o log_source && ./log_source app.log checkpoints */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tailrace.h>

enum { MAX_BATCH_ROWS = 1024 };

typedef struct {
    FILE *file;
    int64_t offset; /* Of the first line that has not been returned; negative before the first read. */
} log_reader;

static tailrace_status open_log(void *path, tailrace_call *call, void **instance) {
    log_reader *reader = calloc(1, sizeof *reader);
    if (!reader) return tailrace_fail(call, "out of memory");
    *reader = (log_reader){.file = fopen(path, "rb"), .offset = -1};
    if (!reader->file) {
        tailrace_status status = tailrace_fail(call, strerror(errno));
        free(reader);
        return status;
    }
    *instance = reader;
    return TAILRACE_OK;
}

static tailrace_status read_lines(void *instance, tailrace_call *call) {
    log_reader *reader = instance;
    if (reader->offset < 0) {
        size_t length;
        const void *position = tailrace_position(call, &length);
        reader->offset = 0;
        if (position) memcpy(&reader->offset, position, sizeof reader->offset);
    }
    /* This also rewinds over a line that was incomplete in the previous call. */
    if (fseeko(reader->file, reader->offset, SEEK_SET) != 0) return tailrace_fail(call, strerror(errno));
    tailrace_builder *rows = tailrace_results(call);
    char *line = NULL;
    size_t line_capacity = 0;
    int has_failed = 0;
    for (int row_count = 0; row_count < MAX_BATCH_ROWS && !has_failed; row_count++) {
        ssize_t length = getline(&line, &line_capacity, reader->file);
        if (length <= 0 || line[length - 1] != '\n') break;
        has_failed =
            tailrace_add_bytes(tailrace_builder_child(rows, 0), line, (size_t)length - 1) || tailrace_add_nested(rows);
        reader->offset += length;
    }
    free(line);
    if (has_failed) return tailrace_fail(call, "cannot add a line to the batch");
    if (ferror(reader->file)) return tailrace_fail_transient(call, strerror(errno));
    return tailrace_set_position(call, &reader->offset, sizeof reader->offset);
}

static tailrace_status close_log(void *instance, tailrace_call *call) {
    log_reader *reader = instance;
    fclose(reader->file);
    free(reader);
    return TAILRACE_OK;
}

static tailrace_session *session;

static void stop_session(int signal_number) { tailrace_stop(session); }

int main(int argc, char **argv) {
    static const char sql[] =
        "CREATE TABLE app_log (line STRING) WITH ('connector' = 'application', 'name' = 'log');"
        "SELECT SPLIT_INDEX(line, ' ', 0) AS level, COUNT(*) AS line_count FROM app_log GROUP BY 1";
    if (argc != 3) {
        fputs("usage: log_source LOG_FILE CHECKPOINT_DIRECTORY\n", stderr);
        return 2;
    }
    const tailrace_function source = {.size = sizeof source,
                                      .role = TAILRACE_SOURCE,
                                      .user = argv[1],
                                      .open = open_log,
                                      .evaluate = read_lines,
                                      .close = close_log};
    session = tailrace_open();
    if (!session) return 1;
    struct sigaction action = {.sa_handler = stop_session};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    int has_failed = tailrace_register(session, "log", &source) ||
                     tailrace_set(session, "execution.checkpointing.dir", argv[2]) ||
                     tailrace_run(session, "log_source", sql, strlen(sql));
    if (has_failed) fprintf(stderr, "%s\n", tailrace_error(session));
    tailrace_close(session);
    return has_failed;
}
