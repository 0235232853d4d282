/* Counts the words of standard input: the program pushes lines as Arrow batches, a table function of its own splits
 * them, SQL counts them, and the program pulls the counts.
 *
 *     cc word_count.c $(pkg-config --cflags --libs tailrace) -o word_count && ./word_count < book.txt */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tailrace.h>

enum { LINE_BYTES = 4096 };

static tailrace_status split(void *instance, tailrace_call *call) {
    const tailrace_column *lines = tailrace_column_child(tailrace_arguments(call), 0);
    tailrace_builder *lists = tailrace_results(call), *rows = tailrace_builder_child(lists, 0);
    for (size_t row = 0; row < tailrace_column_rows(lines); row++) {
        size_t length;
        const char *line = tailrace_get_bytes(lines, row, &length);
        for (size_t start = 0, end = 0; start < length; start = ++end) {
            while (end < length && (isalpha((unsigned char)line[end]) || line[end] & 0x80)) end++;
            if (end > start && (tailrace_add_bytes(tailrace_builder_child(rows, 0), line + start, end - start) ||
                                tailrace_add_nested(rows)))
                return tailrace_fail(call, "out of memory");
        }
        if (tailrace_add_nested(lists)) return tailrace_fail(call, "out of memory");
    }
    return TAILRACE_OK;
}

/* An Arrow struct of one string. A real program would have an Arrow library make larger batches. */
typedef struct {
    struct ArrowArray column, *columns[1];
    const void *buffers[3];
    int32_t offsets[2];
    char text[];
} line_batch;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

static tailrace_status push_line(tailrace_pipe *pipe, const char *line) {
    static struct ArrowSchema field = {.format = "u", .name = "line", .release = release_schema}, *fields[] = {&field};
    size_t length = strlen(line);
    line_batch *batch = calloc(1, sizeof *batch + length + 1);
    if (!batch) return TAILRACE_FAILED;
    memcpy(batch->text, line, length + 1);
    batch->offsets[1] = (int32_t)length;
    batch->buffers[1] = batch->offsets;
    batch->buffers[2] = batch->text;
    batch->column =
        (struct ArrowArray){.length = 1, .n_buffers = 3, .buffers = batch->buffers, .release = release_array};
    batch->columns[0] = &batch->column;
    struct ArrowSchema schema = {.format = "+s", .n_children = 1, .children = fields, .release = release_schema};
    struct ArrowArray array = {.length = 1,
                               .n_buffers = 1,
                               .n_children = 1,
                               .buffers = batch->buffers,
                               .children = batch->columns,
                               .release = release_array,
                               .private_data = batch};
    tailrace_status status = tailrace_pipe_push(pipe, -1, &schema, &array);
    if (status != TAILRACE_OK) free(batch);
    return status;
}

static tailrace_status print_counts(tailrace_job *job) {
    const tailrace_column *rows;
    tailrace_status status;
    while ((status = tailrace_job_next(job, -1, &rows, NULL)) == TAILRACE_OK && rows) {
        for (size_t row = 0, length; row < tailrace_column_rows(rows); row++) {
            const char *word = tailrace_get_bytes(tailrace_column_child(rows, 0), row, &length);
            long long count = tailrace_get_integer(tailrace_column_child(rows, 1), row);
            printf("%.*s %lld\n", (int)length, word, count);
        }
    }
    return status;
}

int main(void) {
    static const char setup[] = "SET 'execution.runtime-mode' = 'batch';"
                                "CREATE TABLE book (line STRING) WITH ('connector' = 'application', 'name' = 'lines')";
    static const char query[] = "SELECT word, COUNT(*) AS n FROM book, LATERAL TABLE(words(LOWER(line))) "
                                "GROUP BY word ORDER BY n DESC, word";
    const tailrace_function words = {.size = sizeof words,
                                     .role = TAILRACE_TABLE,
                                     .argument_types = "ROW<line STRING>",
                                     .result_type = "ROW<word STRING>",
                                     .evaluate = split};
    tailrace_session *session = tailrace_open();
    if (!session) return 1;
    tailrace_pipe *pipe;
    tailrace_job *job;
    if (tailrace_register(session, "words", &words) || tailrace_pipe_open(session, "lines", TAILRACE_BOUNDED, &pipe) ||
        tailrace_run(session, "setup", setup, strlen(setup)) ||
        tailrace_prepare(session, "query", query, strlen(query), &job)) {
        fprintf(stderr, "%s\n", tailrace_error(session));
        tailrace_close(session);
        return 1;
    }
    tailrace_status status = tailrace_job_start(job, NULL), pushed = status;
    for (char line[LINE_BYTES]; pushed == TAILRACE_OK && fgets(line, sizeof line, stdin);)
        pushed = push_line(pipe, line);
    tailrace_pipe_end(pipe);
    if (status == TAILRACE_OK) status = print_counts(job);
    if (status != TAILRACE_OK) fprintf(stderr, "%s\n", tailrace_job_error(job));
    tailrace_job_close(job);
    tailrace_close(session);
    return status != TAILRACE_OK || pushed != TAILRACE_OK;
}
