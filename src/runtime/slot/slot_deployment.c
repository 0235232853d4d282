#include "runtime/slot/slot_deployment.h"

#include "base/clock.h"
#include "runtime/slot/group_commit.h"
#include "runtime/slot/remote_channels.h"

typedef struct {
    tr_deployment base;
    tr_cluster_slot *slot;
    const tr_execution_graph *graph;
    tr_group_commit *groups; /* For each sink. */
    int ended_task_count;    /* When the last barrier started. */
} slot_deployment;

static bool is_split_local(const tr_deployment *base, const char *split_name, bool has_one_reader) {
    const slot_deployment *self = (const slot_deployment *)base;
    return self->slot->rank == (has_one_reader ? 0 : tr_get_split_slot(split_name, self->graph->context->workers));
}

/* Every barrier is a checkpoint, and is skipped if nothing has changed. A slot whose input has ended keeps running
 * until all slots have committed their end, since only then may its sinks learn that the input is complete. */
static tr_status poll_barrier(tr_deployment *base, bool has_interval_elapsed, bool *is_due, tr_barrier *barrier,
                              tr_error *err) {
    slot_deployment *self = (slot_deployment *)base;
    tr_cluster_slot *slot = self->slot;
    const tr_job_control *control = self->graph->control;
    int ended_task_count = self->graph->task_count - control->running_task_count;
    bool has_ended = ended_task_count == self->graph->task_count, have_all_ended = has_ended, is_requested = false;
    bool is_commit_due = false;
    for (int i = 0; i < self->graph->plan->sinks.count; i++) {
        have_all_ended &= slot->ops->get_min_committed_watermark(slot, i) == TR_FINAL_WATERMARK;
        is_commit_due |= tr_get_sink_node(self->graph, i)->sink->ops->commit_group &&
                         self->groups[i].deadline_ms <= tr_get_monotonic_ms();
    }
    TR_TRY(slot->ops->poll(slot, &is_requested, err));
    bool is_last = have_all_ended || control->coordinator_latch->stop_requested;
    /* The other slots see the end of a task only once it is committed, so that does not wait for the interval. */
    *is_due = is_last || is_requested || is_commit_due || ended_task_count > self->ended_task_count ||
              (tr_remote_channels_has_changed(base->transport) && (has_interval_elapsed || has_ended));
    if (*is_due) self->ended_task_count = ended_task_count;
    *barrier = (tr_barrier){has_ended ? TR_PREPARE_END : TR_PREPARE_CHECKPOINT, .is_checkpoint = true,
                            .is_last = is_last, .ends_job = have_all_ended};
    return TR_OK;
}

/* The watermark of a commit promises that all output up to it is committed, which involves every slot. */
static tr_status commit_sink(tr_deployment *base, int sink_index, tr_sink *sink, tr_commit_request request,
                             tr_error *err) {
    const slot_deployment *self = (slot_deployment *)base;
    tr_cluster_slot *slot = self->slot;
    int64_t local_watermark_ms = request.watermark_ms;
    request.watermark_ms = slot->ops->get_min_committed_watermark(slot, sink_index);
    if (sink->ops->commit_group)
        TR_TRY(tr_group_commit_submit(&self->groups[sink_index], sink, &request,
                                      request.is_last || self->graph->control->barrier.is_last, err));
    else if (sink->ops->commit)
        TR_TRY(sink->ops->commit(sink, &request, err));
    /* Staged output is not committed yet. Its sink needs no watermark, whose progress would only cause more barriers.
     */
    if (sink->ops->commit_group && local_watermark_ms != TR_FINAL_WATERMARK) local_watermark_ms = TR_NO_WATERMARK;
    slot->ops->set_committed_watermark(slot, sink_index, local_watermark_ms);
    return TR_OK;
}

static void destroy(tr_deployment *base) { tr_remote_channels_destroy(base->transport); }

tr_deployment *tr_slot_deployment_create(tr_cluster_slot *slot, const tr_execution_graph *graph,
                                         int64_t checkpoint_interval_ms) {
    static const tr_deployment_ops ops = {is_split_local, poll_barrier, commit_sink, destroy};
    slot_deployment *self = TR_NEW(graph->arena, slot_deployment);
    *self =
        (slot_deployment){{&ops, tr_remote_channels_create(slot, graph), .first_rank = slot->rank, .worker_count = 1,
                           .process_run_count = slot->local_slot_count, .cluster_job_id = slot->job_id},
                          slot,
                          graph,
                          TR_NEW_ARRAY(graph->arena, tr_group_commit, graph->plan->sinks.count)};
    for (int i = 0; i < graph->plan->sinks.count; i++)
        self->groups[i] = (tr_group_commit){tr_get_staging_directory(graph->arena, slot->directory, i), slot->rank,
                                            graph->context->workers, checkpoint_interval_ms};
    return &self->base;
}
