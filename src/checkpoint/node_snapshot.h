/* node_snapshot.h: the checkpointed state of one node, except for the records of its keyed state. Plain data. */
#pragma once

#include "base/arena.h"
#include "state/backend.h"

typedef struct {
    const char *name;
    tr_bytes position; /* Opaque to all but the connector; empty before the first row. */
    int64_t watermark_ms;
    bool done;
} tr_split_snapshot;

typedef struct {
    const char *name;
    TR_LIST(int64_t) values; /* One for each worker that ran the node. */
} tr_scalar_snapshot;

typedef struct {
    const char *identity; /* Matches it to a node of a later run. */
    const char *label;    /* For display. */
    int64_t watermark_ms;
    bool finished;
    int id; /* In the plan that the checkpoint holds. */
    TR_LIST(tr_state_info) states;
    TR_LIST(tr_scalar_snapshot) scalars;
    TR_LIST(tr_split_snapshot) splits; /* Of a scan. */
    tr_bytes pending;                  /* Of a sink: output that is prepared, and perhaps not yet committed. */
    tr_names spool_files;              /* Beside the manifest: the rest of that output. None if `pending` is empty. */
    const char *target_id;             /* Of a sink; may be nullptr. */
} tr_node_snapshot;

static inline void tr_node_snapshot_clear_pending_output(tr_node_snapshot *node) {
    node->pending = (tr_bytes){};
    node->spool_files = (tr_names){};
}
