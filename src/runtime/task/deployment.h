/* deployment.h: what differs between a run that is the whole job (runtime/local_deployment.h) and a run that is one
 * slot of a cluster (runtime/slot/slot_deployment.h). A worker's rank is its index among all workers of the job. */
#pragma once

#include "runtime/exchange/channel.h"
#include "runtime/task/job_control.h"

typedef struct tr_deployment tr_deployment;
typedef struct tr_transport tr_transport;
struct tr_exec_node;

/* Back-pressure from other processes. Each state also pauses what the states before it do. */
typedef enum {
    TR_FLOW_OPEN,
    TR_FLOW_AHEAD,    /* Another slot has a large backlog from this one: sources pause. */
    TR_FLOW_DRAINING, /* The job stops once all slots have consumed their input: timers pause. */
    TR_FLOW_FULL,     /* The output buffer is full until the next commit: remote input pauses. */
} tr_flow_state;

/* The channels between this run's worker and those of other slots. */
struct tr_transport {
    /* While the topology is built: registers an exchange into `head`. Every slot registers the same exchanges in the
     * same order, whether or not it runs their stages. */
    void (*add_exchange)(tr_transport *self, const struct tr_exec_node *head, int input);
    tr_remote_channel *(*open_channel)(tr_transport *self, int rank); /* For the exchange that was added last. */

    /* Worker thread. */
    tr_status (*restore_channels)(tr_transport *self, tr_error *err); /* After the operators have started. */
    tr_flow_state (*get_flow)(tr_transport *self);
    tr_status (*receive)(tr_transport *self, bool *made_progress, tr_error *err); /* Does not block. */
    /* Called in every iteration. Acknowledges the barrier in flight once all tasks have. */
    void (*snapshot_channels)(tr_transport *self);

    /* Any thread: there is new state to commit. */
    void (*mark_changed)(tr_transport *self);
};

/* Coordinator thread only. */
typedef struct {
    /* Whether a worker of this run reads the split. With `has_one_reader`, rank 0 reads all splits. */
    bool (*is_split_local)(const tr_deployment *self, const char *split_name, bool has_one_reader);
    /* Called while no barrier is in flight. Sets `*is_due` and `*barrier` if one should start now. */
    tr_status (*poll_barrier)(tr_deployment *self, bool has_interval_elapsed, bool *is_due, tr_barrier *barrier,
                              tr_error *err);
    /* Commits `request`, whose watermark is that of this run's writers, to the plan's sink at `sink_index`. */
    tr_status (*commit_sink)(tr_deployment *self, int sink_index, tr_sink *sink, tr_commit_request request,
                             tr_error *err);
    void (*destroy)(tr_deployment *self); /* Optional. */
} tr_deployment_ops;

/* An implementation's struct starts with this. */
struct tr_deployment {
    const tr_deployment_ops *ops;
    tr_transport *transport;      /* nullptr if all workers are local, so that their loop makes no indirect call. */
    int first_rank, worker_count; /* Of this run's workers. */
    int process_run_count;        /* The runs that share this process's memory limit. */
    uint64_t cluster_job_id;      /* 0 outside a cluster. */
};

/* If false, no decision can rely on seeing all workers, and the job's lifecycle belongs to the cluster. */
static inline bool tr_deployment_is_whole_job(const tr_deployment *self) { return !self->transport; }

static inline tr_flow_state tr_deployment_get_flow(const tr_deployment *self) {
    return self->transport ? self->transport->get_flow(self->transport) : TR_FLOW_OPEN;
}

static inline void tr_deployment_mark_changed(const tr_deployment *self) {
    if (self->transport) self->transport->mark_changed(self->transport);
}
