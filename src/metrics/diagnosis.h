/* diagnosis.h: detects performance and progress problems from a job's metrics, each with a message and a hint. It reads
 * no clock: the current time is that of the report. */
#pragma once

#include "metrics/report.h"

typedef enum {
    TR_FINDING_RESTARTS,
    TR_FINDING_STALLED_CHECKPOINT,
    TR_FINDING_SILENT_SPLIT,
    TR_FINDING_STALLED_WATERMARK,
    TR_FINDING_QUIET_SOURCE,
    TR_FINDING_BOTTLENECK,
    TR_FINDING_HOT_KEY,
    TR_FINDING_GROWING_STATE,
    TR_FINDING_LATE_ROWS,
} tr_finding_kind;

enum { TR_NO_NODE = -1 };

typedef struct {
    tr_finding_kind kind;
    int node;        /* TR_NO_NODE if the finding is about the whole job. */
    bool is_warning; /* Otherwise it may be intended, and is displayed but not logged. */
    const char *text, *hint;
    const char *statement; /* A complete SQL statement that applies the hint, or nullptr. */
} tr_finding;
typedef TR_LIST(tr_finding) tr_findings;

/* What the diagnosis needs besides the metrics. Times are on the wall clock, and 0 for none. */
typedef struct {
    bool is_running;          /* Otherwise the job is starting or restarting. */
    int64_t running_since_ms; /* The latest start or restart. */
    int64_t restart_count, last_failure_ms;
    int64_t checkpoint_pending_since_ms; /* The start of the oldest checkpoint or commit that has not completed. */
    int64_t checkpoint_interval_ms, max_checkpoint_duration_ms;
    int committing_node; /* The sink that is being committed, or TR_NO_NODE. */
} tr_job_activity;

/* For a job that has not ended. */
tr_findings tr_diagnose(tr_arena *arena, const tr_metrics_report *report, const tr_job_activity *activity);
const char *tr_get_finding_kind_name(tr_finding_kind kind);
const char *tr_format_remedy(tr_arena *arena, const tr_finding *finding); /* The hint, followed by the statement. */
