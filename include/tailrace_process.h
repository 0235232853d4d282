/* tailrace_process.h: process functions, which are a program's own operators, with state and timers.
 *
 * A process reads queries and fills tables, which SQL reads like any other. Its state and timers are checkpointed,
 * moved to disk and rescaled by the engine. The promises of tailrace.h hold here too. */
#ifndef TAILRACE_PROCESS_H
#define TAILRACE_PROCESS_H

#include "tailrace.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Defining one ---- */

typedef enum {
    TAILRACE_SAME_WORKER = 0,
    TAILRACE_BY_KEY = 1, /* To the worker that holds the state of the row's key. */
    TAILRACE_BROADCAST = 2,
    TAILRACE_IN_TURN = 3, /* A batch at a time. */
    TAILRACE_ONE_WORKER = 4,
    TAILRACE_BY_NUMBER = 5, /* The first column is an integer that names the worker, modulo their number. */
} tailrace_routing;

typedef struct {
    const char *query;
    tailrace_routing routing;
    size_t key_columns; /* With TAILRACE_BY_KEY: this many first columns are the key. All keys have the same types. */
} tailrace_input;

typedef enum {
    TAILRACE_INSERTS = 0,
    TAILRACE_RETRACTIONS = 1, /* Any tailrace_change. */
    TAILRACE_UPSERTS = 2,     /* Changes by the PRIMARY KEY, without TAILRACE_UPDATE_BEFORE. */
} tailrace_changelog;

/* It becomes a temporary table, replacing any other of its name. */
typedef struct {
    const char *table; /* In SQL syntax. */
    /* The text in the parentheses of a CREATE TABLE. The process emits the columns that are not computed. A WATERMARK
     * clause generates the table's own watermarks; with SOURCE_WATERMARK(), or none, those of the inputs are forwarded.
     */
    const char *columns;
    tailrace_changelog changelog;
} tailrace_table;

/* The process on one worker. One thread calls all its callbacks. */
typedef struct tailrace_task tailrace_task;
typedef tailrace_status tailrace_task_callback(void *instance, tailrace_task *task);

/* Later releases may add members at the end. Only `inputs`, `outputs` and `on_rows` are required. */
typedef struct {
    size_t size; /* sizeof(tailrace_process) */
    /* Finds its state in a checkpoint, however the job is edited. NULL for a process without state or timers. */
    const char *uid;
    const tailrace_input *inputs;
    size_t input_count;
    const tailrace_table *outputs; /* The process runs once in a job, however many of these the job reads. */
    size_t output_count;
    void *user;
    /* Creates an instance for one worker; without it, the instance is `user`. Restored state is available. */
    tailrace_status (*open)(void *user, tailrace_task *task, void **instance);
    tailrace_task_callback *on_rows;
    tailrace_task_callback *on_timers; /* Some are due: take them with tailrace_next_timer. */
    /* A checkpoint follows, or the sources have nothing to read: emit, or put into state, what is held elsewhere. */
    tailrace_task_callback *on_pause;
    /* All inputs have ended and all event-time timers have fired. It may come again after a restore. */
    tailrace_task_callback *on_end;
    void (*close)(void *instance); /* For every instance that opened. */
    void (*release)(void *user);   /* The session has closed, or the definition failed. */
    /* For a process that calls tailrace_task_defer. `on_poll` emits the results that are ready. `on_drain` waits for
     * all of them and emits them; it precedes a checkpoint, a stop, `on_end`, and an input's becoming idle. */
    tailrace_task_callback *on_poll;
    tailrace_task_callback *on_drain;
} tailrace_process;

/* Copies `process`. `name` is for plans and messages. The queries are bound by each statement that reads an output. */
TAILRACE_API tailrace_status tailrace_define_process(tailrace_session *session, const char *name,
                                                     const tailrace_process *process);

/* ---- Inside a callback ----
 * Their results are valid until the callback returns. One that is misused, or runs out of memory, returns nothing and
 * fails the job once the callback has returned, so a process need not check each. */

TAILRACE_API tailrace_status tailrace_task_fail(tailrace_task *task, const char *message); /* For `return`. */
/* Likewise, for an outage of another system: see tailrace_fail_transient. */
TAILRACE_API tailrace_status tailrace_task_fail_transient(tailrace_task *task, const char *message);
TAILRACE_API int tailrace_task_has_failed(const tailrace_task *task);
TAILRACE_API void *tailrace_task_owner(const tailrace_task *task); /* As passed to tailrace_job_start; else NULL. */
TAILRACE_API int tailrace_task_worker(const tailrace_task *task);  /* From 0. */
TAILRACE_API int tailrace_task_workers(const tailrace_task *task);
TAILRACE_API int64_t tailrace_task_watermark(const tailrace_task *task); /* INT64_MIN for none; INT64_MAX at the end. */
TAILRACE_API int64_t tailrace_task_now(tailrace_task *task);             /* Processing time. It never decreases. */

/* In `on_rows`: a batch as a column of type ROW, the input that it came from, and a row's kind of change. */
TAILRACE_API const tailrace_column *tailrace_task_rows(const tailrace_task *task);
TAILRACE_API size_t tailrace_task_input(const tailrace_task *task);
TAILRACE_API tailrace_change tailrace_task_change(const tailrace_task *task, size_t row);
/* Makes this row's key the current one, to which keyed state and timers belong. */
TAILRACE_API void tailrace_select_row(tailrace_task *task, size_t row);
TAILRACE_API const tailrace_column *tailrace_task_key(tailrace_task *task); /* A ROW, with one row. */

/* Add a value to each child of this builder, then call tailrace_emit. NULL for an output that the job does not read. */
TAILRACE_API tailrace_builder *tailrace_task_output(tailrace_task *task, size_t output);
TAILRACE_API void tailrace_emit(tailrace_task *task, size_t output, tailrace_change change);
/* Rows are sent downstream when the callback returns. One that emits many rows calls this periodically, to bound
 * memory. It may block, and it invalidates the builders that were returned before. */
TAILRACE_API void tailrace_task_flush(tailrace_task *task);

/* Declares that results of earlier rows are pending, such as those of asynchronous requests. Until the next `on_poll`
 * or `on_drain`, which comes within `delay_ms`, the forwarded watermark does not pass `watermark_ms`. */
TAILRACE_API void tailrace_task_defer(tailrace_task *task, int64_t watermark_ms, int64_t delay_ms);

typedef struct {
    const void *data; /* NULL for nothing. Not aligned. */
    size_t length;
} tailrace_bytes;

/* ---- Timers ----
 * A key has at most one timer for each clock, time and tag. An event-time timer is due once the watermark reaches it.
 * In batch mode there are no watermarks: `on_timers` comes at the end, and every timer is due whenever it is requested.
 */

typedef enum { TAILRACE_EVENT_CLOCK = 0, TAILRACE_PROCESSING_CLOCK = 1 } tailrace_clock;

typedef struct {
    tailrace_clock clock;
    int64_t time_ms;
    tailrace_bytes tag; /* The program's own; it may be left empty. */
} tailrace_timer;

TAILRACE_API void tailrace_set_timer(tailrace_task *task, tailrace_timer timer);
TAILRACE_API void tailrace_cancel_timer(tailrace_task *task, tailrace_timer timer);
/* Takes the earliest timer that is due, and makes its key the current one. 0 when the callback should return. */
TAILRACE_API int tailrace_next_timer(tailrace_task *task, tailrace_timer *timer);

/* ---- State ----
 * A state has one value, and entries in the order of their keys' bytes. So it serves as a variable, a map or a list. */

typedef enum {
    TAILRACE_KEYED = 0, /* One for each key. */
    /* One for each worker, with entries alone. A rescale assigns each old worker's entries to one new worker. */
    TAILRACE_PER_WORKER = 1,
    /* Every worker must make the same changes, from a broadcast input. A rescale copies it. */
    TAILRACE_REPLICATED = 2,
} tailrace_scope;

/* It needs no declaration: a state is whatever has been written under its scope and name. Later releases keep this
 * layout. */
typedef struct {
    tailrace_bytes name;
    tailrace_scope scope;
    int refresh_on_read; /* Reading counts as writing for `ttl_ms`. */
    int64_t ttl_ms;      /* A value or entry disappears this long after it was written. 0 for never. */
} tailrace_state;
#define TAILRACE_NAME(literal) {"" literal, sizeof(literal) - 1}

/* Optional; guards a state against edits. `description` names it and its format, such as "the int64 value 'total'". A
 * resumed job fails if the checkpoint has another description for the state, or if `open` declared a state then and
 * does not now. An empty description matches any. The call invalidates the results of earlier calls on any state. */
TAILRACE_API void tailrace_declare_state(tailrace_task *task, const tailrace_state *state, const char *description);

TAILRACE_API tailrace_bytes tailrace_get_value(tailrace_task *task, const tailrace_state *state);
/* The value, aligned and to be changed in place, truncated or extended with zeros to `size`. It lasts until the next
 * change to this state. */
TAILRACE_API void *tailrace_edit_value(tailrace_task *task, const tailrace_state *state, size_t size);

TAILRACE_API tailrace_bytes tailrace_get_entry(tailrace_task *task, const tailrace_state *state, tailrace_bytes key);
/* Replaces any entry with this key. A `value` with NULL data removes it. */
TAILRACE_API void tailrace_put_entry(tailrace_task *task, const tailrace_state *state, tailrace_bytes key,
                                     tailrace_bytes value);
/* Appends after any entries with this key. With an empty key the entries are a list. */
TAILRACE_API void tailrace_add_entry(tailrace_task *task, const tailrace_state *state, tailrace_bytes key,
                                     tailrace_bytes value);
/* Calls `visit` for each entry from the key `from` on, until it returns 0. It must not change any state. */
typedef int tailrace_entry_visitor(void *user, tailrace_bytes key, tailrace_bytes value);
TAILRACE_API void tailrace_visit_entries(tailrace_task *task, const tailrace_state *state, tailrace_bytes from,
                                         tailrace_entry_visitor *visit, void *user);
TAILRACE_API void tailrace_clear_state(tailrace_task *task, const tailrace_state *state);

#ifdef __cplusplus
}
#endif

#endif
