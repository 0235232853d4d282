/* sink.h: the sink interface, a two-phase commit. At a barrier and at the end of input, each writer prepares its
 * output. Once the checkpoint is complete, or the whole job has succeeded, the sink commits that output. */
#pragma once

#include <stdatomic.h>

#include "column/batch.h"
#include "connector/spool.h"
#include "expr/context.h"
#include "filesystem/fence.h"
#include "plan/plan.h"

typedef struct tr_sink tr_sink;     /* One for each INSERT of a job. */
typedef struct tr_writer tr_writer; /* One for each worker. */

typedef enum {
    TR_PREPARE_CHECKPOINT, /* The prepared output must be durable once `persist` has returned. */
    TR_PREPARE_ROLL,       /* Periodic, in an unbounded job without checkpoints: prepare only the output that is due. */
    TR_PREPARE_END,
} tr_prepare_reason;

typedef struct {
    /* The completed checkpoint that holds `pending`; after a restore, the restored one. 0 without checkpoints. */
    uint64_t checkpoint_id;
    tr_bytes pending;     /* The concatenated output of the writers' `prepare`. */
    int64_t watermark_ms; /* The minimum over all writers. */
    bool is_last;         /* The input has ended. */
    tr_spool spool;       /* The blocks that the writers have spooled since the previous barrier. */
    bool has_caught_up;   /* In this run, each source has had no backlog at some time before the barrier. */
} tr_commit_request;
typedef TR_LIST(tr_commit_request) tr_commit_requests;

/* Only `open`, `write`, `close` and `destroy` are required. A worker calls `open` and the operations on its writer. The
 * other operations are called outside the workers, one at a time, possibly while writers are writing. */
typedef struct {
    tr_status (*open)(tr_sink *sink, int worker, tr_writer **writer, tr_error *err);
    tr_status (*write)(tr_writer *writer, const tr_batch *rows, tr_error *err);
    tr_status (*flush)(tr_writer *writer, tr_error *err); /* The sources are idle: send buffered rows. */
    /* Appends to `pending` what `commit` needs, even in another process. Concatenated results must remain valid. */
    tr_status (*prepare)(tr_writer *writer, tr_prepare_reason reason, tr_buffer *pending, tr_error *err);
    void (*close)(tr_writer *writer); /* Discards unprepared output. */
    /* Checked before each write: the writer's buffer is full, and another thread is draining it. That thread must not
     * wait for a worker, and must call `wake_writers` afterwards. */
    bool (*is_backpressured)(tr_writer *writer);

    /* Makes the prepared output durable, before the checkpoint completes. `checkpoint_id` is still 0. */
    tr_status (*persist)(tr_sink *sink, const tr_commit_request *request, tr_error *err);
    /* Must be idempotent, since a restore repeats it. */
    tr_status (*commit)(tr_sink *sink, const tr_commit_request *request, tr_error *err);
    void (*abort)(tr_sink *sink, tr_bytes pending); /* The job has failed, and no checkpoint holds `pending`. */
    /* After a restore's commits and before any writer opens: removes uncommitted output of this job's earlier runs. */
    tr_status (*recover)(tr_sink *sink, tr_error *err);
    void (*destroy)(tr_sink *sink);
    /* A cluster calls this instead of `commit`, with the checkpoints of several slots and without their spools or
     * watermarks. It must skip any that it has committed before, also when another process does so concurrently. */
    tr_status (*commit_group)(tr_sink *sink, tr_commit_requests requests, tr_error *err);
} tr_sink_ops;

/* The runtime's services for a sink. The callbacks are safe from any thread. */
typedef struct tr_sink_context {
    /* The target system has permanently rejected `record`, and `err` holds the cause. With tailrace.dead-letter.path,
     * the record is synced to that file and the result is TR_OK: the sink continues without it. Otherwise the result
     * is TR_BAD_DATA, and `err` also names the record and that setting. `target` is "table 'orders'" or the like. */
    tr_status (*report_rejected_record)(struct tr_sink_context *self, const char *target, tr_bytes record,
                                        tr_error *err);
    /* Call it whenever `is_backpressured` may have become false for some writer. */
    void (*wake_writers)(struct tr_sink_context *self);
    /* For a sink whose pending output is the rows themselves: the file to which the writer of `worker` appends them.
     * If it has done so since the last barrier, its `prepare` must also append something to `pending`. */
    tr_spool_writer *(*get_spool)(struct tr_sink_context *self, int worker);
    size_t buffer_limit_bytes; /* Each writer's share of tailrace.memory-limit. */
    uint64_t cluster_job_id;   /* In a cluster: the same in all slots, unlike `job_id`. */
} tr_sink_context;

/* An implementation's struct starts with this. */
struct tr_sink {
    const tr_sink_ops *ops;
    tr_sink_context *sink_context; /* Set by the runtime after tr_sink_create, before any operation. */
    int64_t roll_interval_ms;      /* The interval of TR_PREPARE_ROLL; 0 for never. */
    /* Any thread: the deadline for the next barrier on the monotonic clock, or 0. The start of a barrier clears it. */
    _Atomic int64_t barrier_requested_at_ms;
    bool shows_only_final_rows; /* It applies all changes before it shows a row. */
    bool has_written_header;    /* For a sink that writes one stream. A rescale preserves it. */
    tr_fence fence;             /* Set before `recover`, which verifies it between listing uploads and aborting them. */
    const char *target_id;      /* Changes if the table is dropped and created again. nullptr if it has no such ID. */
};

/* Any thread: moves `barrier_requested_at_ms` to `at_ms`, unless it is earlier. */
static inline void tr_sink_request_barrier(tr_sink *sink, int64_t at_ms) {
    int64_t requested_ms = sink->barrier_requested_at_ms;
    while ((!requested_ms || requested_ms > at_ms) &&
           !atomic_compare_exchange_weak(&sink->barrier_requested_at_ms, &requested_ms, at_ms))
        continue;
}

/* Validates all options of `table` for writing, rejects unknown keys, and fills `traits`. */
[[nodiscard]] tr_status tr_connector_check_sink(const tr_table *table, const tr_context *context,
                                                tr_table_traits *traits, tr_error *err);
/* `job_id` is safe in a file name, and is the same for every run that resumes from the same checkpoints. */
[[nodiscard]] tr_status tr_sink_create(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                       tr_sink **sink, tr_error *err);
