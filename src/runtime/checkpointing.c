#include "runtime/checkpointing.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "checkpoint/cluster_slot.h"
#include "filesystem/filesystem.h"
#include "runtime/savepoints.h"
#include "runtime/sink/sink_coordinator.h"
#include "runtime/slot/slot.h"
#include "runtime/source/source_coordinator.h"
#include "runtime/state_conversion.h"

static constexpr int64_t DEFAULT_INTERVAL_MS = 10'000;
static constexpr int64_t DEFAULT_SLOT_INTERVAL_MS = 200;

struct tr_checkpoints {
    tr_job *job;
    tr_cluster_slot *slot; /* nullptr outside a cluster. */
    int64_t interval_ms, min_pause_ms, retained_count;
    tr_restore_plan restore;
    tr_ownership ownership;
    tr_checkpoint_writer *writer; /* nullptr until the job resumes, and for a job that only restores. */
    tr_completed_checkpoint latest;
    bool has_savepoint_request; /* For the checkpoint in progress. */
};

/* ---- Planning the restore ---- */

static tr_status read_settings(tr_checkpoints *self, const tr_options *settings, tr_error *err) {
    self->interval_ms = self->slot ? DEFAULT_SLOT_INTERVAL_MS : DEFAULT_INTERVAL_MS;
    self->retained_count = 1;
    TR_TRY(tr_options_get_duration_ms(settings, "execution.checkpointing.interval", &self->interval_ms, err));
    if (self->interval_ms == 0 || self->interval_ms == TR_NEVER) /* A slot sends rows only at checkpoints. */
        self->interval_ms = self->slot ? DEFAULT_SLOT_INTERVAL_MS : TR_NEVER;
    TR_TRY(tr_options_get_duration_ms(settings, "execution.checkpointing.min-pause", &self->min_pause_ms, err));
    return tr_options_get_int(settings, "execution.checkpointing.num-retained", 1, INT32_MAX, &self->retained_count,
                              err);
}

static tr_status load_slot_checkpoint(tr_checkpoints *self, tr_error *err) {
    tr_job *job = self->job;
    const tr_cluster_slot *slot = self->slot;
    const uint64_t parts[] = {slot->job_id, (uint64_t)slot->rank};
    job->job_id = tr_hash((tr_bytes){(const char *)parts, sizeof parts});
    tr_slot_checkpoint checkpoint = {.directory = slot->directory,
                                     .first_number = (uint64_t)job->graph.context->epoch * TR_NUMBERS_PER_EPOCH,
                                     .checkpoint_number = slot->checkpoint,
                                     .savepoint = slot->savepoint};
    return tr_slot_load_checkpoint(&self->restore, &checkpoint, err);
}

static tr_status find_checkpoint(tr_checkpoints *self, const tr_restore_sources *sources, tr_error *err) {
    tr_restore_plan *restore = &self->restore;
    TR_TRY(tr_restore_plan_find_checkpoint(restore, sources, &self->ownership, err));
    if (restore->has_manifest && !restore->is_from_savepoint) self->job->job_id = restore->manifest.job_id;
    return TR_OK;
}

tr_status tr_checkpoints_open(tr_job *job, bool is_dry_run, tr_error *err) {
    const tr_job_request *request = job->request;
    const tr_options *settings = &job->graph.context->settings;
    tr_job_lifecycle *lifecycle = job->lifecycle;
    if (!request->sequence_entry) return TR_OK;
    if (!is_dry_run && !tr_job_takes_checkpoints(request) &&
        tr_options_find(settings, "execution.checkpointing.savepoint-dir"))
        tr_notice(job->graph.context->notices,
                  "no savepoint is taken, since the job takes no checkpoints; set execution.checkpointing.dir");
    tr_restore_sources sources = {
        .checkpoint_directory =
            tr_options_get_string(settings, "execution.checkpointing.dir", lifecycle->temporary_directory),
        .is_temporary = lifecycle->temporary_directory != nullptr,
        .recovery_path = tr_options_get_string(settings, "execution.state-recovery.path", nullptr),
        .job_directory = &lifecycle->directory,
        .job_arena = lifecycle->arena,
        .has_read_input = lifecycle->has_read_input,
    };
    if (!sources.checkpoint_directory && !sources.recovery_path) return TR_OK;

    tr_checkpoints *self = job->checkpoints = TR_NEW(job->graph.arena, tr_checkpoints);
    self->job = job;
    self->slot = request->slot;
    TR_TRY(read_settings(self, settings, err));
    if (!is_dry_run)
        tr_job_handle_set_checkpoint_schedule(
            request->handle, (tr_checkpoint_schedule){self->interval_ms, self->min_pause_ms, self->slot != nullptr});
    TR_TRY(tr_restore_plan_init(&self->restore, job->graph.arena, tr_make_restore_request(request, job->graph.context),
                                is_dry_run, err));
    TR_TRY(self->slot ? load_slot_checkpoint(self, err) : find_checkpoint(self, &sources, err));
    job->graph.plan = self->restore.plan;
    return TR_OK;
}

void tr_checkpoints_close(tr_checkpoints *self) {
    tr_checkpoint_writer_destroy(self->writer);
    tr_restore_plan_release(&self->restore);
}

/* An overwrite recognizes its own files by the job's ID, and a savepoint starts a job with a new one. */
static tr_status check_overwrite_can_resume(const tr_restore_plan *restore, const tr_sink_spec *spec, tr_error *err) {
    if (!spec->overwrite || !restore->is_from_savepoint || restore->manifest.finished ||
        restore->ignores_unclaimed_state)
        return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, spec->table->pos,
                                   "an overwrite of table '%s' cannot start from '%s': it would remove the rows that "
                                   "were written before that savepoint",
                                   spec->table->name, restore->manifest.directory.text),
                        "resume from the job's checkpoint directory, or run it from the start; to remove those rows, "
                        "set execution.state-recovery.ignore-unclaimed-state");
}

tr_status tr_checkpoints_match(tr_checkpoints *self, tr_error *err) {
    TR_TRY(tr_restore_plan_match_nodes(&self->restore, err));
    for (int id = 0; id < self->job->graph.plan->nodes.count; id++) {
        self->job->graph.nodes[id].identity = self->restore.nodes[id].identity;
        self->job->graph.nodes[id].restored = self->restore.nodes[id].snapshot;
        const tr_node *node = self->restore.nodes[id].node;
        if (node->kind == TR_NODE_SINK && self->restore.nodes[id].snapshot)
            TR_TRY(check_overwrite_can_resume(&self->restore, &node->sink, err));
    }
    return TR_OK;
}

void tr_checkpoints_report_prediction(const tr_checkpoints *self) { tr_restore_plan_report(&self->restore); }
bool tr_checkpoints_is_job_skipped(const tr_checkpoints *self) { return self->restore.skips_job; }
bool tr_checkpoints_is_job_finished(const tr_checkpoints *self) { return self->restore.manifest.finished; }
bool tr_checkpoints_are_taken(const tr_checkpoints *self) { return self->restore.directory.text != nullptr; }
int64_t tr_checkpoints_get_interval_ms(const tr_checkpoints *self) { return self->interval_ms; }
int64_t tr_checkpoints_get_min_pause_ms(const tr_checkpoints *self) { return self->min_pause_ms; }

bool tr_are_barriers_checkpoints(const tr_job *job) {
    const tr_rescaler *rescaler = &job->lifecycle->rescaler;
    return job->checkpoints && tr_checkpoints_are_taken(job->checkpoints) &&
           (!rescaler->checkpoints_only_to_rescale || rescaler->next_workers);
}

/* ---- Resuming ---- */

/* The rows that the job has written before would be missing from a new table of the same name. */
static tr_status check_same_target(const tr_checkpoints *self, const tr_exec_node *node, tr_error *err) {
    const char *saved_id = node->restored->target_id, *current_id = node->sink->target_id;
    if (!saved_id || !current_id || strcmp(saved_id, current_id) == 0 || self->restore.ignores_unclaimed_state)
        return TR_OK;
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_DATA, node->node->sink.table->pos,
                                   "table '%s' has been dropped and created again: '%s' wrote to the table with ID %s, "
                                   "and its ID is now %s",
                                   node->node->sink.table->name, self->restore.manifest.directory.text, saved_id,
                                   current_id),
                        "start the job without its checkpoints to write all rows again, or set "
                        "execution.state-recovery.ignore-unclaimed-state to write only the remaining ones");
}

static tr_status recover_sinks(const tr_checkpoints *self, tr_error *err) {
    const tr_job *job = self->job;
    const tr_manifest *manifest = &self->restore.manifest;
    for (int i = 0; i < job->graph.plan->sinks.count; i++) {
        const tr_exec_node *node = tr_get_sink_node(&job->graph, i);
        if (!node->restored || node->sink == job->request->result) continue;
        TR_TRY(check_same_target(self, node, err));
        TR_TRY(tr_commit_restored_sink(&job->graph, i, manifest->directory, manifest->number, manifest->finished, err));
    }
    /* All commits come first, because two sinks may share a directory. */
    for (int i = 0; i < job->graph.plan->sinks.count; i++) {
        tr_sink *sink = tr_get_sink_node(&job->graph, i)->sink;
        if (sink->ops->recover) TR_TRY(sink->ops->recover(sink, err));
    }
    return TR_OK;
}

static void report_restore(const tr_checkpoints *self) {
    tr_job *job = self->job;
    const tr_manifest *manifest = &self->restore.manifest;
    if (!manifest->nodes.count || manifest->finished || self->slot || job->lifecycle->rescaler.follows_rescale) return;
    tr_notice(job->graph.context->notices, "resuming from checkpoint %" PRIu64 " in '%s'", manifest->number,
              manifest->directory.text);
    tr_path path = tr_format_manifest_path(job->graph.arena, manifest->directory, manifest->number);
    tr_checkpoint_report report = {.number = (int64_t)manifest->number,
                                   .path = tr_canonicalize_path(job->graph.arena, path.text),
                                   .is_savepoint = self->restore.is_from_savepoint};
    tr_job_handle_on_checkpoint_restored(job->request->handle, report);
}

/* The options of a source, such as latest-offset, would resolve to other offsets after a crash. */
static bool has_unsaved_start_offsets(const tr_exec_node *node) {
    if (!node->source_coordinator || node->restored) return false;
    const tr_source *source = node->source_coordinator->source;
    return source->is_partitioned || source->saves_start_position || tr_enumerator_is_stateful(source->enumerator);
}

static tr_node_snapshot take_start_snapshot(const tr_checkpoints *self, const tr_exec_node *node, tr_arena *arena) {
    tr_node_snapshot snapshot = node->restored ? *node->restored : (tr_node_snapshot){.watermark_ms = TR_NO_WATERMARK};
    /* A node that an edit has added is omitted, so that a later run still treats it as new. */
    if (node->restored || has_unsaved_start_offsets(node) || !self->restore.manifest.nodes.count)
        snapshot.identity = node->identity;
    snapshot.id = node->node->id;
    tr_node_snapshot_clear_pending_output(&snapshot); /* recover_sinks has committed it. */
    if (has_unsaved_start_offsets(node)) tr_source_snapshot_splits(node->source_coordinator, arena, &snapshot);
    return snapshot;
}

/* Needed if a restart after a crash before the first barrier would not reproduce the job's starting state. */
static tr_status write_start_checkpoint(tr_checkpoints *self, tr_error *err) {
    const tr_job *job = self->job;
    bool is_needed = self->restore.is_from_savepoint;
    for (int id = 0; id < job->graph.plan->nodes.count; id++)
        is_needed |= has_unsaved_start_offsets(&job->graph.nodes[id]);
    if (!is_needed) return TR_OK;
    if (self->restore
            .converts_state) { /* The runs do not match the new plan yet, so the first barrier takes its place. */
        tr_get_sink_node(&job->graph, 0)->sink->barrier_requested_at_ms = tr_get_monotonic_ms();
        return TR_OK;
    }
    TR_SCOPED_ARENA(arena);
    tr_node_snapshot *nodes = TR_NEW_ARRAY(arena, tr_node_snapshot, job->graph.plan->nodes.count);
    for (int id = 0; id < job->graph.plan->nodes.count; id++)
        nodes[id] = take_start_snapshot(self, &job->graph.nodes[id], arena);
    return tr_checkpoint_writer_write_start(self->writer, nodes, err);
}

static tr_status start_writer(tr_checkpoints *self, tr_error *err) {
    self->writer = tr_checkpoint_writer_create(&(tr_checkpoint_writer_options){
        .restore_plan = &self->restore,
        .ownership = &self->ownership,
        .job_id = self->job->job_id,
        .retained_count = self->retained_count,
    });
    for (int i = 0; i < self->job->graph.worker_count; i++)
        tr_backend_set_checkpoint_directory(self->job->graph.workers[i].backend,
                                            tr_checkpoint_writer_get_run_directory(self->writer));
    if (self->slot) {
        tr_slot_writer_resume(self->writer);
        return TR_OK;
    }
    TR_TRY(tr_checkpoint_writer_resume(self->writer, &self->job->lifecycle->directory, err));
    TR_TRY(write_start_checkpoint(self, err));
    return tr_ownership_verify(&self->ownership, err);
}

tr_status tr_checkpoints_resume(tr_checkpoints *self, tr_error *err) {
    const tr_nodes *sinks = &self->job->graph.plan->sinks;
    tr_restore_plan *restore = &self->restore;
    tr_fence fence = tr_ownership_get_fence(&self->ownership);
    for (int i = 0; i < sinks->count; i++)
        if (sinks->items[i]->sink.table) self->job->graph.nodes[sinks->items[i]->id].sink->fence = fence;
    TR_TRY(tr_restore_plan_take_over(restore, &self->ownership, err));
    if (restore->has_manifest) TR_TRY(recover_sinks(self, err));
    report_restore(self);
    if (!restore->directory.text) return TR_OK;
    tr_set_spool_directory(&self->job->graph, restore->directory, restore->last_manifest_number);
    if (!restore->manifest.finished) return start_writer(self, err);
    return restore->is_from_savepoint ? TR_OK : tr_manifest_clear_pending_output(&restore->manifest, fence, err);
}

tr_status tr_checkpoints_sync_initial_manifest(tr_checkpoints *self, tr_error *err) {
    return self->writer ? tr_checkpoint_writer_sync_start(self->writer, err) : TR_OK;
}

void tr_checkpoints_report_fencing_error(const tr_checkpoints *self, tr_error *failure) {
    tr_ownership_explain_failure(&self->ownership, failure);
}

static bool is_state_in_manifest(const void *user, uint64_t state_id) {
    const tr_manifest *manifest = user;
    for (int i = 0; i < manifest->nodes.count; i++)
        for (int at = 0; at < manifest->nodes.items[i].states.count; at++)
            if (manifest->nodes.items[i].states.items[at].id == state_id) return true;
    return false;
}

/* Files are read on demand only if nothing can remove them meanwhile: they are the job's own, or local and open. */
static tr_restore_source get_restore_source(const tr_checkpoints *self) {
    const tr_restore_plan *restore = &self->restore;
    tr_restore_source source = {restore->manifest.directory, restore->manifest.runs, is_state_in_manifest,
                                &restore->manifest, .is_cancelled = &self->job->control.is_terminated};
    if (!self->writer) {
        source.copies_records = source.runs.count && !tr_path_is_local(source.directory);
    } else if (self->slot) {
        source.copies_records = restore->is_from_savepoint;
        if (self->slot->standby_directory.text) source.directory = self->slot->standby_directory;
    } else {
        source.directory = restore->directory;
        source.runs = tr_checkpoint_writer_get_restored_runs(self->writer);
    }
    return source;
}

tr_status tr_checkpoints_restore_state(tr_checkpoints *self, tr_worker *worker, tr_error *err) {
    const tr_restore_plan *restore = &self->restore;
    tr_operator_conversions conversions = {};
    TR_DEFER(tr_close_saved_operators, &conversions);
    for (int i = 0; i < worker->tasks.count; i++) {
        for (int j = 0; j < worker->tasks.items[i]->instances.count; j++) {
            const tr_operator_instance *instance = worker->tasks.items[i]->instances.items[j];
            const tr_node_restore *node = &restore->nodes[instance->exec_node->node->id];
            TR_TRY(node->mapping ? tr_open_saved_operator(&conversions, instance, node, err)
                                 : tr_check_state_layout(node, instance->op->store, err));
        }
    }
    tr_restore_source source = get_restore_source(self);
    TR_TRY(tr_restore_backend(worker->backend, &source, err));
    return tr_convert_operators(&conversions, err);
}

/* ---- Taking checkpoints ---- */

bool tr_checkpoints_accept_savepoint_request(tr_checkpoints *self) {
    const tr_job *job = self->job;
    self->has_savepoint_request =
        tr_accept_savepoint_request(job->request->handle, job->graph.context, job->request->control);
    return self->has_savepoint_request;
}

tr_status tr_checkpoints_complete(tr_checkpoints *self, tr_node_snapshot *nodes, bool is_job_finished, tr_error *err) {
    tr_job *job = self->job;
    tr_completed_checkpoint *latest = &self->latest;
    TR_SCOPED_ARENA(arena);
    tr_snapshot_runs runs = {};
    for (int i = 0; i < job->graph.worker_count; i++)
        tr_backend_collect_snapshots(job->graph.workers[i].backend, arena, &runs);
    tr_checkpoint_content content = {nodes, runs, is_job_finished,
                                     .forces_manifest = job->control.barrier.is_last || self->has_savepoint_request};
    TR_TRY(tr_checkpoint_writer_complete(self->writer, content, latest, err));
    if (self->slot) TR_TRY(self->slot->ops->commit(self->slot, latest->number, err));
    tr_checkpoint_report report = {.number = (int64_t)latest->number,
                                   .bytes = latest->total_bytes,
                                   .new_bytes = latest->new_bytes,
                                   .path = latest->manifest_path};
    tr_job_handle_on_checkpoint_completed(job->request->handle, &job->status, report);
    return TR_OK;
}

uint64_t tr_checkpoints_get_latest_id(const tr_checkpoints *self) { return self->latest.number; }

tr_status tr_checkpoints_on_committed(tr_checkpoints *self, bool is_last, tr_error *err) {
    const tr_job *job = self->job;
    TR_TRY(tr_checkpoint_writer_prune(self->writer, is_last, err));
    /* The savepoint of a job that drains is taken at its end. */
    bool is_savepoint_due = job->control.barrier.ends_job ? tr_job_handle_is_draining(job->request->handle)
                                                          : !job->control.barrier.ends_input;
    bool has_savepoint = self->has_savepoint_request && is_savepoint_due &&
                         tr_write_requested_savepoint(job->request->handle, job->graph.context, self->writer);
    self->has_savepoint_request = false;
    if (is_last && !job->control.barrier.ends_job && !job->control.barrier.rescales && !self->slot) {
        if (!job->lifecycle->temporary_directory)
            tr_notice(job->graph.context->notices,
                      "stopped at checkpoint %" PRIu64 " in '%s'; the same command resumes from it",
                      self->latest.number, self->restore.directory.text);
        if (!has_savepoint)
            TR_TRY(tr_write_stop_savepoint(job->request->handle, job->graph.context, self->writer, err));
    }
    tr_checkpoint_writer_end_checkpoint(self->writer);
    return TR_OK;
}
