/* read_protocol.h: the types that a non-blocking reader exchanges with the runtime. The record reader implements this
 * protocol, and connector/source.h uses it for every source. */
#pragma once

#include "base/error.h"
#include "column/batch.h"

/* The runtime's services for a source. The callbacks are safe from any thread. */
typedef struct tr_source_context {
    /* Reports a record that ignore-parse-errors skipped, or kept with NULL for its bad fields. `location` is
     * "file:line" or the like. */
    tr_status (*report_bad_record)(struct tr_source_context *self, bool is_skipped, const char *location,
                                   const char *reason, tr_bytes record, tr_error *err);
    /* Signals that a reader has input. */
    void (*wake_workers)(struct tr_source_context *self);
    bool is_restored;     /* An earlier run has discovered this source's splits, so any other split is new. */
    bool saves_positions; /* Checkpoints are enabled, so a later run may need to recognize the splits. */
    bool has_periodic_checkpoints;
    bool is_cluster;
    bool is_finished; /* In the restored checkpoint, so there is no discovery and no read. */
    /* Returns the source of this run with that index, or nullptr past the last. Coordinator thread only. At the first
     * discovery, all sources have been created and restored. */
    struct tr_source *(*get_job_source)(struct tr_source_context *self, int index);
    /* For `decode_ahead`, on a worker's thread. The first signals that it has work, which is optional, so the signal
     * may be lost. The second signals that it has finished work for which a reader returned TR_READ_BUSY. */
    void (*wake_idle_worker)(struct tr_source_context *self);
    void (*wake_readers)(struct tr_source_context *self);
} tr_source_context;

typedef enum {
    TR_READ_ROWS, /* `rows` has from 0 to `batch_rows` rows. */
    TR_READ_WAIT, /* No input is available. A read never blocks on its input, and never waits to fill a batch. */
    TR_READ_BUSY, /* Another thread is decoding or fetching the next rows, and will wake the workers. */
    TR_READ_END,
} tr_read_outcome;

typedef struct {
    tr_read_outcome outcome;
    tr_batch rows;        /* The scan's projected columns. Valid until the next call on the reader. */
    int64_t bytes;        /* The part of the split's `size_bytes` that this call consumed. */
    int64_t backlog_rows; /* Rows known to follow these. The caller presets it to -1, for unknown. */
    /* After WAIT: retry when this descriptor is readable (-1 for none) or at this time (INT64_MAX for none). */
    int wait_fd;
    int64_t wait_until_ms; /* On the monotonic clock. */
    bool holds_watermark;  /* After END: as in tr_split, until the enumerator next reports the split. */
    /* From a database's log, for the lag metrics: the bytes of the log that follow, and the commit time of the last
     * row, which is 0 if unknown. */
    bool is_from_log;
    bool is_in_snapshot; /* Some of the rows that existed at the start are still to come. */
    int64_t backlog_bytes, commit_time_ms;
} tr_read_result;

/* A result with no rows, no wakeup condition and an unknown backlog. A backlog of 0 would mean "caught up". */
static inline tr_read_result tr_read_result_make(tr_read_outcome outcome) {
    return (tr_read_result){outcome, .backlog_rows = -1, .wait_fd = -1, .wait_until_ms = INT64_MAX};
}

typedef enum {
    TR_SUSPEND_CLOSE,    /* Reopening at the saved position is cheap, so the runtime should close the reader. */
    TR_SUSPEND_DONE,     /* The reader holds no descriptor and little memory until its next read. */
    TR_SUSPEND_REJECTED, /* Reopening is costly and the budget for suspended readers is exhausted: it stays open. */
} tr_suspend_outcome;
