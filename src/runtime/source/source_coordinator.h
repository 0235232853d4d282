/* source_coordinator.h: the job-wide side of a scan. It owns the source and its splits, discovers new splits and
 * assigns them to the source tasks. */
#pragma once

#include "runtime/source/retained_source.h"
#include "runtime/source/watermark_alignment.h"

/* What the coordinator shares with the source task of one worker. */
typedef struct {
    _Atomic(tr_split_list *) pending_splits; /* Assigned to the task, and not yet adopted. */
    _Atomic int64_t watermark_ms;            /* The last that the task emitted; TR_NEVER for none. */
    _Atomic int64_t behind_since_ns;         /* Since when the task has always had input; otherwise 0. */
    atomic_bool has_ended;
    atomic_bool has_caught_up; /* As of the last barrier; see tr_commit_request. */
    int64_t assigned_bytes;    /* Coordinator thread only. */
} tr_source_task_state;

struct tr_source_coordinator {
    tr_source_context source_context;
    const tr_execution_graph *graph;
    tr_exec_node *exec_node;
    tr_source *source;
    tr_retained_source *retained; /* From the previous run; may be nullptr. */
    tr_watermark_aligner *aligner;
    tr_aligned_source alignment;
    /* The maximum over the restored splits of a tracking enumerator, or the forgotten splits of a stateful one. */
    int64_t earlier_splits_watermark_ms;
    tr_source_task_state *tasks; /* By worker index. */
    atomic_int running_task_count;
    atomic_int_fast64_t rows_read, bytes_read;

    /* Once the workers are ready, only the coordinator thread may access the following fields. */
    tr_split_list splits; /* Sorted by ID. */
    tr_store *name_store;
    struct tr_map *splits_by_name; /* Empty if the enumerator tracks its splits. */
    uint64_t last_split_id;        /* Of a stateful enumerator. */
    int64_t discover_at_ms;
    int64_t bytes_total; /* -1 if unknown. */

    /* Guards the following fields, and makes `pending_splits` change atomically with them. */
    pthread_mutex_t lock;
    tr_split_state *released;  /* Finished by their task, and not yet collected by the coordinator. */
    int64_t held_watermark_ms; /* The minimum bound of the unassigned splits that hold the watermark, or TR_NEVER. */
};

typedef enum {
    TR_CHECKPOINTING_OFF,
    TR_CHECKPOINTING_ON_DEMAND, /* Only for a rescale or a restore. */
    TR_CHECKPOINTING_PERIODIC,
} tr_checkpointing_mode;

/* ---- Coordinator thread ---- */

/* Sets `exec_node->source_coordinator`, which must be closed even if this fails. `retained` may be nullptr. */
tr_status tr_source_coordinator_open(tr_watermark_aligner *aligner, tr_exec_node *exec_node,
                                     tr_retained_source *retained, tr_checkpointing_mode checkpointing, tr_error *err);
/* The first discovery, after the coordinators of all scans are open. */
tr_status tr_source_coordinator_start(tr_source_coordinator *self, tr_error *err);
void tr_source_coordinator_close(tr_source_coordinator *self); /* Accepts nullptr. */
/* After the workers have exited: moves the source and its open readers to `retained`. */
void tr_source_coordinator_retain(tr_source_coordinator *self, tr_retained_source *retained);

/* Does nothing before `discover_at_ms`. No barrier may be in flight. */
tr_status tr_source_discover_splits(tr_source_coordinator *self, tr_error *err);
void tr_source_snapshot_splits(const tr_source_coordinator *self, tr_arena *arena, tr_node_snapshot *snapshot);
/* The positions of the last snapshot are durable. */
void tr_source_notify_checkpoint_complete(const tr_source_coordinator *self, tr_arena *arena, bool is_last);

/* For split_tracking.c and enumerator_state.c. */
tr_split_state *tr_source_add_split(tr_source_coordinator *self, const char *name, uint64_t id);
/* Chooses the owner of `split`, and appends the split to `assigned` unless that is nullptr. */
void tr_source_assign_split(tr_source_coordinator *self, tr_split_state *split, tr_split_list *assigned);
bool tr_source_is_split_local(const tr_source_coordinator *self, const char *name);

/* ---- Worker threads ---- */

tr_status tr_source_open_reader(const tr_source_coordinator *self, tr_split_state *split, tr_error *err);
bool tr_source_decode_ahead(tr_source_coordinator *self); /* Returns false if there was nothing to decode. */
/* Suppresses bad-record reports on this thread, while it reads rows that will be read again. */
void tr_source_suppress_rejects(bool suppress);

/* Whether splits are identified by ID, and are released when they are finished. */
static inline bool tr_source_tracks_splits(const tr_source_coordinator *self) {
    return tr_enumerator_tracks_splits(self->source->enumerator) || tr_enumerator_is_stateful(self->source->enumerator);
}
