/* tailrace.h: the C API of Tailrace, a stream processor that runs Flink SQL.
 *
 *     tailrace_session *session = tailrace_open();
 *     if (tailrace_run(session, "example", sql, strlen(sql)) != TAILRACE_OK) puts(tailrace_error(session));
 *     tailrace_close(session);
 *
 * A program written against this header keeps working with every later release. A session is for one thread at a
 * time, except for tailrace_stop. Text is UTF-8. The library never exits or aborts on bad input. */
#ifndef TAILRACE_H
#define TAILRACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TAILRACE_API __attribute__((visibility("default")))

typedef struct tailrace_session tailrace_session;

typedef enum {
    TAILRACE_OK = 0,
    TAILRACE_FAILED = 1,  /* tailrace_error has the message. */
    TAILRACE_STOPPED = 2, /* tailrace_stop ended a job before its input did, and it has no checkpoint to resume from. */
    TAILRACE_CLOSED = 3,  /* The reader of the output has closed it. */
    TAILRACE_TIMED_OUT = 4,
    /* Only the calls that name these two return them. For both, the error text has the details. */
    TAILRACE_INCOMPLETE =
        5, /* A stop left work undone: a bounded job is at a checkpoint, or statements have not run. */
    /* A stop has exceeded tailrace.stop-timeout. The job's threads still run, and closing it or its session waits for
     * them. Ending the process instead loses nothing that a checkpoint holds. */
    TAILRACE_STOP_TIMED_OUT = 6,
} tailrace_status;

TAILRACE_API const char *tailrace_version(void);

/* A session holds catalogs and settings. NULL when memory has run out. */
TAILRACE_API tailrace_session *tailrace_open(void);
TAILRACE_API void tailrace_close(tailrace_session *session); /* Accepts NULL. */

/* The location, message and hint of the last failure, on several lines. It lasts until the session's next call. */
TAILRACE_API const char *tailrace_error(const tailrace_session *session);

/* As SET 'key' = 'value' does. */
TAILRACE_API tailrace_status tailrace_set(tailrace_session *session, const char *key, const char *value);

/* Applies the settings in a Flink config.yaml. */
TAILRACE_API tailrace_status tailrace_read_config(tailrace_session *session, const char *path);
/* Parses a duration such as "10 s", as settings and options do. `key` is for the error message. */
TAILRACE_API tailrace_status tailrace_parse_duration(tailrace_session *session, const char *key, const char *value,
                                                     int64_t *duration_ms);

/* Loads the definitions in this file, if it exists, and from then on keeps in it all that are not temporary. Call it
 * before any statement runs. */
TAILRACE_API tailrace_status tailrace_open_catalog(tailrace_session *session, const char *path);

/* Runs the statements in order, and stops at the first that fails. `name` is for messages. An INSERT with unbounded
 * input continues in the background while later statements run, unless table.dml-sync is true or it reads standard
 * input, a FIFO or a source of the program's. The call returns when every job has ended; if one fails, the others are
 * stopped first. */
TAILRACE_API tailrace_status tailrace_run(tailrace_session *session, const char *name, const char *sql, size_t length);

typedef enum {
    TAILRACE_SCRIPT_LAST = 0, /* Waits for all of the session's background jobs, as tailrace_run does. */
    TAILRACE_SCRIPT_INIT = 1, /* On success, leaves them running: the session's next script continues this one. */
    /* Leaves them running in every case, and tailrace_stop ends only the current statement. The failure of a
     * background job that has started goes to tailrace_log, and affects no other job. */
    TAILRACE_SCRIPT_INTERACTIVE = 2,
} tailrace_script_mode;

/* As tailrace_run, but it may also return TAILRACE_INCOMPLETE or TAILRACE_STOP_TIMED_OUT. */
TAILRACE_API tailrace_status tailrace_run_script(tailrace_session *session, const char *name, const char *sql,
                                                 size_t length, tailrace_script_mode mode);
/* Stops the jobs that tailrace_run_script has left running, and waits for them. It may return TAILRACE_STOP_TIMED_OUT.
 * tailrace_close also stops them, but has no timeout and reports no failure. */
TAILRACE_API tailrace_status tailrace_stop_background_jobs(tailrace_session *session);

/* Plans every statement and runs no job. On failure, tailrace_error lists all that is wrong or unsupported.
 * Definitions and settings take effect in the session, which no longer writes to its catalog file. */
TAILRACE_API tailrace_status tailrace_check(tailrace_session *session, const char *name, const char *sql,
                                            size_t length);

/* Ends the script in progress, after a last checkpoint of each job that takes them. Its later statements do not run.
 * Safe from any thread and from a signal handler. */
TAILRACE_API void tailrace_stop(tailrace_session *session);

typedef enum {
    TAILRACE_OUTPUT_AUTO =
        0, /* A table on a terminal and a changelog elsewhere, but plans and definitions as plain text. */
    TAILRACE_OUTPUT_TABLE = 1,
    TAILRACE_OUTPUT_CHANGELOG = 2,
    TAILRACE_OUTPUT_CSV = 3,
    TAILRACE_OUTPUT_JSON = 4,
    TAILRACE_OUTPUT_LIVE = 5, /* A table; on a terminal, one that updates is redrawn in place while its job runs. */
} tailrace_output;

/* Where and how the results of queries are printed. At first: to standard output, TAILRACE_OUTPUT_AUTO. */
TAILRACE_API void tailrace_print_to(tailrace_session *session, int fd, tailrace_output output);

/* Warnings that do not stop a job. They arrive one at a time, from any thread; at first they go to standard
 * error. A NULL handler silences them. Where tailrace.log.format is JSON, tailrace_log replaces any other. */
typedef void tailrace_notice_handler(void *user, const char *text);
TAILRACE_API void tailrace_on_notice(tailrace_session *session, tailrace_notice_handler *handler, void *user);

/* Writes to standard error, as plain text or as a line of JSON, according to tailrace.log.format. Safe from any
 * thread. */
typedef enum { TAILRACE_NOTICE = 0, TAILRACE_ERROR = 1 } tailrace_level;
TAILRACE_API void tailrace_log(const tailrace_session *session, tailrace_level level, const char *text);

/* The program's own metrics, for the /metrics of a job with tailrace.web set. Set the handler before any job starts. It
 * is called from the server's threads while a job runs, one call at a time for each job, with that job's `owner`. */
typedef struct tailrace_metrics tailrace_metrics;
typedef void tailrace_metrics_handler(void *user, void *owner, tailrace_metrics *metrics);
TAILRACE_API void tailrace_on_metrics(tailrace_session *session, tailrace_metrics_handler *handler, void *user);
/* For that handler. `labels` is NULL, or names and values in turn and then NULL. */
TAILRACE_API tailrace_status tailrace_add_metric(tailrace_metrics *metrics, const char *name, const char *const *labels,
                                                 double value);

/* Calls a REST route of the process that serves at `address`. `body` may be NULL. `*answer` is valid until the
 * session's next call. TAILRACE_CLOSED if the connection fails. */
TAILRACE_API tailrace_status tailrace_ask(tailrace_session *session, const char *address, const char *method,
                                          const char *path, const char *body, const char **answer);

/* Later releases may add members at the end. */
typedef struct {
    int64_t elapsed_ms, rows_read;
    double share_read;    /* From 0 to 1; negative where the input's size is unknown. */
    int64_t watermark_ms; /* Since 1970; INT64_MIN for none. */
    /* The last call for this job. It comes early, and perhaps from another thread, if the job prints to a terminal:
     * before its first row, so that a progress line can be erased. */
    int last;
} tailrace_progress;

/* Called several times a second while a script waits for a job. The figures of its background jobs are combined. */
typedef void tailrace_progress_handler(void *user, const tailrace_progress *progress);
TAILRACE_API void tailrace_on_progress(tailrace_session *session, tailrace_progress_handler *handler, void *user);

/* These take a checkpoint directory, one job's directory in it, or a savepoint, and print where queries do. They need
 * no script, and may be used while the job runs. */
/* Lists the checkpoints with their operators and sizes, and verifies every checksum. */
TAILRACE_API tailrace_status tailrace_list_state(tailrace_session *session, const char *path);
/* Prints, as JSON lines, what the newest checkpoint holds for the operator that has this number in the list. */
TAILRACE_API tailrace_status tailrace_dump_state(tailrace_session *session, const char *path,
                                                 const char *operator_number);
/* Copies the newest checkpoint into a new or empty directory, as a savepoint. */
TAILRACE_API tailrace_status tailrace_copy_state(tailrace_session *session, const char *path, const char *savepoint);

/* These act on the job that the settings tailrace.cluster.brokers and tailrace.cluster.name name, from outside its
 * processes, and print where queries do. */
TAILRACE_API tailrace_status tailrace_cluster_status(tailrace_session *session);
/* Waits until it has stopped everywhere. `savepoint` is NULL, or a new or empty directory. */
TAILRACE_API tailrace_status tailrace_cluster_stop(tailrace_session *session, const char *savepoint);
/* Deletes its topics and its state, unless it is running. */
TAILRACE_API tailrace_status tailrace_cluster_reset(tailrace_session *session);

/* Runs the server that the settings tailrace.serve.* and tailrace.web describe, until tailrace_stop. The other settings
 * are the defaults of its clients. `executable` is the path of the tailrace command, which runs each continuous job. */
TAILRACE_API tailrace_status tailrace_serve(tailrace_session *session, const char *executable);

/* For an interactive shell. */
enum {
    TAILRACE_TEXT_COMPLETE = 1, /* It ends with the semicolon of a complete statement. */
    TAILRACE_TEXT_SECRET = 2,   /* It holds a password or the like, so keep it out of histories and logs. */
};
TAILRACE_API unsigned tailrace_inspect(const char *sql, size_t length);

/* Calls `handler` with each keyword, function, setting and name in the catalog, in order. */
typedef void tailrace_name_handler(void *user, const char *name);
TAILRACE_API tailrace_status tailrace_list_names(tailrace_session *session, tailrace_name_handler *handler, void *user);

/* ---- Types ---- */

typedef struct tailrace_type tailrace_type; /* Valid as long as the object that returned it. */

typedef enum {
    TAILRACE_NULL = 0,
    TAILRACE_BOOLEAN = 1,
    TAILRACE_TINYINT = 2,
    TAILRACE_SMALLINT = 3,
    TAILRACE_INT = 4,
    TAILRACE_BIGINT = 5,
    TAILRACE_DECIMAL = 6,
    TAILRACE_FLOAT = 7,
    TAILRACE_DOUBLE = 8,
    TAILRACE_STRING = 9, /* CHAR and VARCHAR too. */
    TAILRACE_BYTES = 10, /* BINARY and VARBINARY too. */
    TAILRACE_DATE = 11,
    TAILRACE_TIME = 12,
    TAILRACE_TIMESTAMP = 13,
    TAILRACE_TIMESTAMP_LTZ = 14,
    TAILRACE_INTERVAL_MONTHS = 15,
    TAILRACE_INTERVAL_MILLIS = 16,
    TAILRACE_ARRAY = 17,    /* One child. */
    TAILRACE_MAP = 18,      /* Two children: keys and values. */
    TAILRACE_MULTISET = 19, /* Two children: elements and their INT counts. */
    TAILRACE_ROW = 20,      /* A child for each field. STRUCTURED too. */
    /* The values of these are read and written as bytes. */
    TAILRACE_UUID = 21,    /* 16 bytes, big-endian. */
    TAILRACE_VARIANT = 22, /* Parquet's Variant encoding: the metadata, directly followed by the value. */
    TAILRACE_BITMAP = 23,  /* The portable Roaring format. */
} tailrace_kind;

TAILRACE_API tailrace_kind tailrace_type_kind(const tailrace_type *type);
TAILRACE_API size_t tailrace_type_children(const tailrace_type *type);
TAILRACE_API const tailrace_type *tailrace_type_child(const tailrace_type *type, size_t child);
TAILRACE_API const char *tailrace_type_field_name(const tailrace_type *type, size_t child); /* NULL outside a ROW. */
typedef enum { TAILRACE_NOT_TIME = 0, TAILRACE_EVENT_TIME = 1, TAILRACE_PROCESSING_TIME = 2 } tailrace_time_attribute;
TAILRACE_API tailrace_time_attribute tailrace_type_time(const tailrace_type *type);
/* In SQL syntax, such as "ARRAY<INT NOT NULL>". The caller frees it. NULL when memory has run out. */
TAILRACE_API char *tailrace_type_text(const tailrace_type *type);
/* The inverse of tailrace_type_text. The type lasts until the session's next call. As in Flink's type strings, and
 * unlike in a statement, VARCHAR and VARBINARY have the default length 1. */
TAILRACE_API tailrace_status tailrace_parse_type(tailrace_session *session, const char *text,
                                                 const tailrace_type **type);

/* ---- Reading values ----
 * A batch of rows is one column of type ROW. A row, a child or a type that does not exist reads as NULL or 0. */

typedef struct tailrace_column tailrace_column;

TAILRACE_API const tailrace_type *tailrace_column_type(const tailrace_column *column);
TAILRACE_API size_t tailrace_column_rows(const tailrace_column *column);
TAILRACE_API const tailrace_column *tailrace_column_child(const tailrace_column *column, size_t child);

TAILRACE_API int tailrace_is_null(const tailrace_column *column, size_t row);
/* A BOOLEAN as 0 or 1, an integer, a DATE in days since 1970, a TIME in milliseconds of the day, a timestamp in
 * milliseconds since 1970, or an interval in months or milliseconds. */
TAILRACE_API int64_t tailrace_get_integer(const tailrace_column *column, size_t row);
TAILRACE_API double tailrace_get_double(const tailrace_column *column, size_t row); /* Of any number. */
/* A STRING, BYTES, UUID, VARIANT or BITMAP. It is not terminated. */
TAILRACE_API const char *tailrace_get_bytes(const tailrace_column *column, size_t row, size_t *length);
/* A VARIANT as JSON text, which the caller frees. NULL for any other value, and when memory has run out. */
TAILRACE_API char *tailrace_get_json(const tailrace_column *column, size_t row);
/* A timestamp in whole seconds since 1970, and the nanoseconds after that. */
TAILRACE_API int64_t tailrace_get_timestamp(const tailrace_column *column, size_t row, int32_t *nanoseconds);
enum { TAILRACE_DECIMAL_TEXT = 48 };
TAILRACE_API void tailrace_get_decimal(const tailrace_column *column, size_t row, char text[TAILRACE_DECIMAL_TEXT]);
/* The size of an ARRAY, MAP or MULTISET. Its entries are that many rows of the children, from `*first` on. */
TAILRACE_API size_t tailrace_get_entries(const tailrace_column *column, size_t row, size_t *first);

/* ---- Writing values ----
 * Each call adds one value and copies its arguments. It fails, and adds nothing, if the value does not fit the
 * builder's type or memory has run out. */

typedef struct tailrace_builder tailrace_builder;

TAILRACE_API const tailrace_type *tailrace_builder_type(const tailrace_builder *builder);
TAILRACE_API tailrace_builder *tailrace_builder_child(tailrace_builder *builder, size_t child);

TAILRACE_API tailrace_status tailrace_add_null(tailrace_builder *builder);
/* In the units of tailrace_get_integer; also for any other number. */
TAILRACE_API tailrace_status tailrace_add_integer(tailrace_builder *builder, int64_t value);
TAILRACE_API tailrace_status tailrace_add_double(tailrace_builder *builder, double value); /* Also for a DECIMAL. */
/* For what tailrace_get_bytes reads; also the digits of a DECIMAL, which are rounded half up. */
TAILRACE_API tailrace_status tailrace_add_bytes(tailrace_builder *builder, const char *bytes, size_t length);
TAILRACE_API tailrace_status tailrace_add_json(tailrace_builder *builder, const char *json,
                                               size_t length); /* A VARIANT. */
TAILRACE_API tailrace_status tailrace_add_timestamp(tailrace_builder *builder, int64_t seconds, int32_t nanoseconds);
/* Adds the ROW, ARRAY, MAP or MULTISET made of what was added to the children since the last one. */
TAILRACE_API tailrace_status tailrace_add_nested(tailrace_builder *builder);

/* ---- Arrow ---- */

#ifndef ARROW_C_DATA_INTERFACE /* The Arrow C data interface, whose layout and guard its specification fixes. */
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};
struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

/* The caller releases the result of these two, which stays valid independently of the argument. */
TAILRACE_API tailrace_status tailrace_export_type(const tailrace_type *type, struct ArrowSchema *schema);
TAILRACE_API tailrace_status tailrace_export_column(const tailrace_column *column, struct ArrowArray *array);
/* The SQL type that holds the values of an Arrow type, as tailrace_type_text formats it; NULL if there is none, and
 * then tailrace_error has the message. */
TAILRACE_API char *tailrace_arrow_type_text(tailrace_session *session, const struct ArrowSchema *schema);
/* Folds the values of `array` into `*hash`. The result does not depend on how a sequence is split into arrays. */
TAILRACE_API tailrace_status tailrace_hash_arrow(tailrace_session *session, const struct ArrowSchema *schema,
                                                 const struct ArrowArray *array, uint64_t *hash);

/* ---- Jobs in the background ----
 * A job's calls are for one thread at a time, except for tailrace_job_stop. It need not be the
 * session's thread, and the session may run other statements meanwhile. Close every job before its session. */

typedef struct tailrace_job tailrace_job;

/* Takes one statement. A definition or a setting takes effect, and leaves `*job` NULL. Anything else is planned, and
 * runs once it is started. */
TAILRACE_API tailrace_status tailrace_prepare(tailrace_session *session, const char *name, const char *sql,
                                              size_t length, tailrace_job **job);
/* The ROW type that a query returns, found without planning it; it lasts until the session's next call. */
TAILRACE_API tailrace_status tailrace_query_type(tailrace_session *session, const char *name, const char *sql,
                                                 size_t length, const tailrace_type **type);

enum {
    TAILRACE_JOB_DESCRIBES = 1,  /* Its rows are about definitions or plans: SHOW, DESCRIBE or EXPLAIN. */
    TAILRACE_JOB_UPDATES = 2,    /* Some of its rows may not be inserts. */
    TAILRACE_JOB_BOUNDED = 4,    /* Its input ends. */
    TAILRACE_JOB_BATCH_MODE = 8, /* It runs with 'execution.runtime-mode' = 'batch'. */
};
TAILRACE_API unsigned tailrace_job_traits(const tailrace_job *job);
TAILRACE_API const tailrace_type *tailrace_job_type(const tailrace_job *job); /* Of its rows; NULL for an INSERT. */
/* The name of each table that it writes to, then NULL. */
TAILRACE_API const char *tailrace_job_sink(const tailrace_job *job, size_t sink);
/* Its own subdirectory of execution.checkpointing.dir, for tailrace_copy_state. NULL if it has none, or has not chosen
 * one yet. It lasts as long as the session. */
TAILRACE_API const char *tailrace_job_checkpoint_directory(const tailrace_job *job);

/* Before tailrace_job_start, for a query whose whole result is needed: it neither restores nor takes checkpoints. This
 * has no effect in a cluster. */
TAILRACE_API void tailrace_job_disable_checkpoints(tailrace_job *job);
/* Before tailrace_job_start, for a job whose functions pass its rows to the program: like a query, it is not skipped
 * for having finished in an earlier process. */
TAILRACE_API void tailrace_job_require_result(tailrace_job *job);
/* Before tailrace_job_start: passes the lines of its print sinks to `handler`, from any of its threads, instead of
 * writing them to `fd`, which is 1 or 2. The handler returns NULL, or an error message that is valid until its thread
 * calls it again. */
typedef const char *tailrace_print_handler(void *owner, int fd, const char *text, size_t length);
TAILRACE_API void tailrace_job_on_print(tailrace_job *job, tailrace_print_handler *handler);
/* Call it once, on the session's thread. `owner` is for the program's functions: see tailrace_call_owner. */
TAILRACE_API tailrace_status tailrace_job_start(tailrace_job *job, void *owner);

typedef enum {
    TAILRACE_INSERT = 0,
    TAILRACE_UPDATE_BEFORE = 1,
    TAILRACE_UPDATE_AFTER = 2,
    TAILRACE_DELETE = 3,
} tailrace_change;

/* The next batch of a query, and a tailrace_change for each of its rows, or NULL if all are inserts. Both last until
 * the next call. At the job's end `*rows` is NULL, and the status is the job's. A job whose rows are not taken waits.
 * A negative timeout means none. */
TAILRACE_API tailrace_status tailrace_job_next(tailrace_job *job, int64_t timeout_ms, const tailrace_column **rows,
                                               const uint8_t **changes);
/* The batch that tailrace_job_next last returned, as an Arrow struct. Numbers are shared with it rather than copied. */
TAILRACE_API tailrace_status tailrace_job_export(tailrace_job *job, struct ArrowArray *array);
/* A value of that batch as a printed result shows it. It is terminated, and lasts until the job's next call.
 * NULL for NULL. */
TAILRACE_API const char *tailrace_job_cell(tailrace_job *job, size_t row, size_t field, size_t *length);
TAILRACE_API tailrace_status tailrace_job_wait(tailrace_job *job, int64_t timeout_ms); /* For its end. */
/* Whether it has opened its sources and sinks, and restored its state. Before that it has processed no row. */
TAILRACE_API int tailrace_job_has_opened(const tailrace_job *job);
/* As tailrace_stop; rows that have not been taken are dropped. */
TAILRACE_API void tailrace_job_stop(tailrace_job *job);
/* As tailrace_job_wait, but it may also return TAILRACE_INCOMPLETE or TAILRACE_STOP_TIMED_OUT. */
TAILRACE_API tailrace_status tailrace_job_wait_stopped(tailrace_job *job, int64_t timeout_ms);
TAILRACE_API const char *tailrace_job_error(const tailrace_job *job);
TAILRACE_API void tailrace_job_close(tailrace_job *job); /* Stops it and waits. Accepts NULL. */

/* ---- The program's own functions and sources ---- */

typedef struct tailrace_call tailrace_call; /* One call from a job into the program. It lasts until that returns. */
typedef tailrace_status tailrace_callback(void *instance, tailrace_call *call);

TAILRACE_API const tailrace_column *tailrace_arguments(const tailrace_call *call); /* A ROW of them, for each row. */
TAILRACE_API tailrace_builder *tailrace_results(tailrace_call *call);
/* Returns all the results at once, instead of tailrace_results. It takes ownership of `array`, even when it fails, and
 * uses its memory where it can. */
TAILRACE_API tailrace_status tailrace_return_arrow(tailrace_call *call, const struct ArrowSchema *schema,
                                                   struct ArrowArray *array);
/* Sets the error message of a callback, which fails its job: return tailrace_fail(call, "no such account"). */
TAILRACE_API tailrace_status tailrace_fail(tailrace_call *call, const char *message);
/* Likewise, for an outage of another system. A job with checkpoints restarts after it without limit by default, and
 * after tailrace_fail only a few times. */
TAILRACE_API tailrace_status tailrace_fail_transient(tailrace_call *call, const char *message);
TAILRACE_API void *tailrace_call_owner(const tailrace_call *call); /* As passed to tailrace_job_start; else NULL. */

/* For a source that can resume from its own offset, such as a queue. Its `evaluate` sets the offset after the rows that
 * it returns, as one or more bytes. A job that resumes skips only the rows returned since that offset. */
TAILRACE_API tailrace_status tailrace_set_position(tailrace_call *call, const void *bytes, size_t length);
/* The offset to resume from, in the first `evaluate`; NULL for the start. Like the next, it is valid until the call
 * returns. */
TAILRACE_API const void *tailrace_position(const tailrace_call *call, size_t *length);
/* In `evaluate` or `close`: the position in a checkpoint that has completed since the last call, or else NULL. */
TAILRACE_API const void *tailrace_checkpointed_position(const tailrace_call *call, size_t *length);

/* For a reader or a writer of files. The type is the ROW of all that the table stores. If it is NULL, a reader must
 * report the file's own type: it returns an Arrow array of that type, without rows. */
TAILRACE_API const tailrace_type *tailrace_file_type(const tailrace_call *call);
TAILRACE_API const char *tailrace_file_option(const tailrace_call *call, const char *key); /* The format's, or NULL. */
TAILRACE_API int64_t tailrace_file_size(const tailrace_call *call);
TAILRACE_API int64_t tailrace_file_first_row(const tailrace_call *call); /* A reader skips the rows before it. */
/* Each transfers all the bytes, or fails the call. */
TAILRACE_API tailrace_status tailrace_file_read(tailrace_call *call, int64_t offset, void *bytes, size_t length);
TAILRACE_API tailrace_status tailrace_file_write(tailrace_call *call, const void *bytes, size_t length);

/* An aggregate's rows each belong to a group, and each group has an accumulator: bytes, empty at first, that the
 * engine keeps and checkpoints. Groups are numbered from 0 within one call. */
TAILRACE_API size_t tailrace_groups(const tailrace_call *call);
TAILRACE_API size_t tailrace_group_of(const tailrace_call *call, size_t row);
TAILRACE_API int tailrace_retracts(const tailrace_call *call, size_t row); /* The row is retracted, not added. */
/* Not aligned, and lasts until that accumulator is next changed. */
TAILRACE_API const void *tailrace_accumulator(const tailrace_call *call, size_t group, size_t *length);
/* Keeps the first `kept` bytes of an accumulator, and appends `bytes`. */
TAILRACE_API tailrace_status tailrace_store(tailrace_call *call, size_t group, size_t kept, const void *bytes,
                                            size_t length);
/* With TAILRACE_RUNNING: whether `evaluate` must return the result of the row's group after this row. */
TAILRACE_API int tailrace_wants_result(const tailrace_call *call, size_t row);

typedef enum {
    TAILRACE_SCALAR = 0,    /* `evaluate` returns a result for each row. */
    TAILRACE_TABLE = 1,     /* For LATERAL TABLE: `evaluate` returns an ARRAY of the result's ROW for each row. */
    TAILRACE_AGGREGATE = 2, /* `evaluate` adds the rows to their accumulators. */
    /* For a table WITH ('connector' = 'application', 'name' = ...): `evaluate` returns the next rows, or
     * TAILRACE_CLOSED after the last. It should not wait: with no rows it is called again within milliseconds. A job
     * that resumes skips as many rows as it had read. */
    TAILRACE_SOURCE = 3,
    /* For tables whose 'format' is its name, parquet or orc. An instance is for one file. A reader's `evaluate` returns
     * the next rows, with the columns that tailrace_results has, or TAILRACE_CLOSED after the last. */
    TAILRACE_FILE_READER = 4,
    TAILRACE_FILE_WRITER = 5, /* `evaluate` writes its arguments, a group of rows; `close` ends the file. */
} tailrace_role;

enum {
    TAILRACE_VOLATILE = 1, /* Equal arguments may produce different results. */
    TAILRACE_RETRACTS = 2, /* An aggregate that supports retractions. */
    TAILRACE_RUNNING = 4,  /* An aggregate that honors tailrace_wants_result, and so needs fewer calls. */
    TAILRACE_BOUNDED = 8,  /* A source that ends. */
    /* An aggregate without accumulators: `evaluate` gets all the rows of each group, one group after another, and
       returns a result for each group. */
    TAILRACE_WHOLE_GROUPS = 16,
    TAILRACE_UNLISTED = 32, /* Omitted from SHOW FUNCTIONS and of suggestions. */
    /* A source that cannot replay its rows, so that a job which reads it is not restarted by default. */
    TAILRACE_READ_ONCE = 64,
    /* A scalar function with a high cost for each call. Its rows wait for up to python.fn-execution.bundle.time. */
    TAILRACE_VECTORIZED = 128,
};

/* Callbacks come from the job's threads, one at a time for an instance. Later releases may add members at the end. */
typedef struct {
    size_t size; /* sizeof(tailrace_function) */
    tailrace_role role;
    unsigned flags;
    const char *argument_types; /* A ROW, to whose fields the arguments are cast; NULL takes any as they are. */
    const char *result_type;    /* In SQL. A source has none: its rows are its table's. */
    void *user;
    /* Optional. Creates an instance for one thread and one call site in a query. Without it, the instance is `user`. */
    tailrace_status (*open)(void *user, tailrace_call *call, void **instance);
    tailrace_callback *evaluate;
    tailrace_callback *result; /* For an aggregate: returns a result for each group. */
    /* An aggregate's, optional: each row's one argument is an accumulator, to be added to its group's.
     * Where a query needs this or TAILRACE_RETRACTS and the function lacks it, the engine keeps the rows instead. */
    tailrace_callback *merge;
    tailrace_callback *close;    /* Optional, for every instance that opened. */
    void (*release)(void *user); /* Optional: the session has closed, or the registration failed. */
} tailrace_function;

/* Registers it under `name`, which is case-insensitive, replacing any other of its kind. A NULL `function` removes the
 * function and the source of that name. Jobs that are already prepared keep the earlier registration. */
TAILRACE_API tailrace_status tailrace_register(tailrace_session *session, const char *name,
                                               const tailrace_function *function);

/* A CREATE FUNCTION or a DROP FUNCTION. Later releases may add members at the end. */
typedef struct {
    const char *name;
    const char *identifier;             /* The string after AS; NULL for a DROP. */
    const char *language;               /* In upper case; NULL for a DROP. */
    int temporary, system, conditional; /* The words TEMPORARY, SYSTEM and IF [NOT] EXISTS. */
} tailrace_function_statement;

/* Executes one, with tailrace_register, and returns NULL or an error message. Without a handler these statements are
 * rejected. */
typedef const char *tailrace_function_handler(void *user, const tailrace_function_statement *statement);
TAILRACE_API void tailrace_on_function_statement(tailrace_session *session, tailrace_function_handler *handler,
                                                 void *user);

/* A source that the program pushes to, from any one thread, and that one job reads. */
typedef struct tailrace_pipe tailrace_pipe;

/* Registers it under `name`, with TAILRACE_BOUNDED or no flag. It lasts as long as the session. */
TAILRACE_API tailrace_status tailrace_pipe_open(tailrace_session *session, const char *name, unsigned flags,
                                                tailrace_pipe **pipe);
/* On success it takes ownership of an Arrow struct and its schema. It waits while several batches are unread, and is
 * TAILRACE_CLOSED once the job has stopped reading. A negative timeout means none. */
TAILRACE_API tailrace_status tailrace_pipe_push(tailrace_pipe *pipe, int64_t timeout_ms, struct ArrowSchema *schema,
                                                struct ArrowArray *array);
TAILRACE_API void tailrace_pipe_end(tailrace_pipe *pipe);

#ifdef __cplusplus
}
#endif

#endif
