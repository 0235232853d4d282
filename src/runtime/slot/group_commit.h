/* group_commit.h: commits the checkpoints of all slots to a sink together, without a leader.
 *
 * A slot stages the output of a completed checkpoint as a file in a directory that all slots share. It commits all
 * staged files when every slot has one, when its own has waited for a checkpoint interval, or before it stages another.
 * So a slot has at most one uncommitted file, which keeps its checkpoints in order. A file is removed only after its
 * commit, and the sink skips one that it has committed before, so any slot may repeat any step. */
#pragma once

#include "connector/sink.h"

/* In the cluster's directory. It has a directory for each sink, whose files are named SLOT-CHECKPOINT. */
#define TR_STAGING_DIRECTORY "staged"

typedef struct {
    tr_path directory;
    int rank, slot_count;
    int64_t interval_ms;
    /* On the monotonic clock: when this slot's staged file must be committed. INT64_MAX if it has none. It is 0 at
     * first, since an earlier owner of the slot may have left one. */
    int64_t deadline_ms;
} tr_group_commit;

tr_path tr_get_staging_directory(tr_arena *arena, tr_path slot_directory, int sink_index);
/* With `flushes`, all of this slot's output is committed on return. */
tr_status tr_group_commit_submit(tr_group_commit *self, tr_sink *sink, const tr_commit_request *request, bool flushes,
                                 tr_error *err);
