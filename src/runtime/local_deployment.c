#include "runtime/local_deployment.h"

#include "runtime/checkpointing.h"
#include "runtime/job_handle/checkpoint_triggers.h"

typedef struct {
    tr_deployment base;
    tr_job *job;
} local_deployment;

static bool is_split_local(const tr_deployment *base, const char *split_name, bool has_one_reader) { return true; }

/* In order of priority: the end of the input, a drain, a stop, a savepoint, a rescale, and a periodic or triggered
 * barrier. */
static tr_status poll_barrier(tr_deployment *base, bool has_interval_elapsed, bool *is_due, tr_barrier *barrier,
                              tr_error *err) {
    tr_job *job = ((local_deployment *)base)->job;
    tr_latch *latch = job->control.coordinator_latch;
    *is_due = true;
    if (job->control.running_task_count == 0) {
        if (tr_job_handle_is_draining(job->graph.handle) && tr_are_barriers_checkpoints(job))
            tr_checkpoints_accept_savepoint_request(job->checkpoints);
        *barrier = (tr_barrier){TR_PREPARE_END, .is_last = true, .ends_job = true};
        return TR_OK;
    }
    if (TR_FAILPOINT(tr_failpoints_should_stop(&job->control.failpoints))) latch->stop_requested = true;
    bool is_checkpoint = tr_are_barriers_checkpoints(job);
    bool has_savepoint_request = is_checkpoint && tr_checkpoints_accept_savepoint_request(job->checkpoints);
    if (tr_job_handle_is_draining(job->graph.handle)) {
        /* No checkpoint follows until the end, so a restart finds either all sources open or the job finished. */
        *barrier =
            (tr_barrier){is_checkpoint ? TR_PREPARE_CHECKPOINT : TR_PREPARE_ROLL, is_checkpoint, .ends_input = true};
        *is_due = !job->control.barrier.ends_input;
    } else if (latch->stop_requested) {
        if ((!is_checkpoint || job->lifecycle->temporary_directory) && tr_plan_is_bounded(job->graph.plan))
            return tr_fail(err, TR_CANCELLED, "stopped before the end of the input");
        *barrier = (tr_barrier){TR_PREPARE_CHECKPOINT, is_checkpoint, .is_last = true};
    } else if (!has_savepoint_request && tr_rescaler_poll(&job->lifecycle->rescaler, &job->graph)) {
        *barrier = (tr_barrier){TR_PREPARE_CHECKPOINT, .is_checkpoint = true, .is_last = true, .rescales = true};
    } else {
        *barrier = (tr_barrier){is_checkpoint ? TR_PREPARE_CHECKPOINT : TR_PREPARE_ROLL, is_checkpoint};
        *is_due = has_savepoint_request || has_interval_elapsed ||
                  TR_FAILPOINT(tr_failpoints_should_checkpoint(&job->control.failpoints)) ||
                  (is_checkpoint && tr_has_pending_trigger(job->graph.handle));
    }
    return TR_OK;
}

static tr_status commit_sink(tr_deployment *base, int sink_index, tr_sink *sink, tr_commit_request request,
                             tr_error *err) {
    return sink->ops->commit ? sink->ops->commit(sink, &request, err) : TR_OK;
}

tr_deployment *tr_local_deployment_create(tr_job *job) {
    static const tr_deployment_ops ops = {is_split_local, poll_barrier, commit_sink};
    local_deployment *self = TR_NEW(job->graph.arena, local_deployment);
    *self = (local_deployment){{&ops, .worker_count = job->graph.context->workers, .process_run_count = 1}, job};
    return &self->base;
}
