/* restore_plan.c: finds the checkpoint that a run restores, and chooses the plan that it executes. */
#include "checkpoint/finished_job.h"
#include "checkpoint/restore_internal.h"
#include "filesystem/filesystem.h"
#include "optimizer/optimizer.h"
#include "plan/json.h"

static void set_plan(tr_restore_plan *self, const tr_plan *plan) {
    self->plan = plan;
    self->descriptor = tr_describe_job(self->arena, plan, self->request.context, self->request.sequence_entry);
}

tr_status tr_restore_plan_init(tr_restore_plan *self, tr_arena *arena, tr_restore_request request, bool is_dry_run,
                               tr_error *err) {
    *self = (tr_restore_plan){.arena = arena, .request = request, .is_dry_run = is_dry_run};
    set_plan(self, request.plan);
    TR_TRY(tr_options_get_bool(&request.context->settings, TR_SETTING_ALLOW_ADDITIONS, &self->allows_additions, err));
    return tr_options_get_bool(&request.context->settings, "execution.state-recovery.ignore-unclaimed-state",
                               &self->ignores_unclaimed_state, err);
}

void tr_restore_plan_release(tr_restore_plan *self) { tr_manifest_release(&self->manifest); }

static tr_status find_last_run_number(tr_restore_plan *self, tr_error *err) {
    tr_names names;
    TR_TRY(tr_directory_list(self->directory, self->arena, &names, err));
    uint64_t number;
    for (int i = 0; i < names.count; i++)
        if (tr_parse_numbered_name(names.items[i], TR_RUN_PREFIX, &number))
            self->last_run_number = TR_MAX(self->last_run_number, number);
    return TR_OK;
}

static tr_status open_directory(tr_restore_plan *self, tr_starting_job *job, const tr_restore_sources *sources,
                                tr_ownership *ownership, tr_error *err) {
    if (!sources->job_directory->path.text)
        TR_TRY((self->is_dry_run ? tr_job_directory_find : tr_job_directory_acquire)(
            sources->job_directory, job, sources->checkpoint_directory, sources->job_arena, err));
    self->directory = sources->job_directory->path;
    if (!self->directory.text) return TR_OK;
    if (!sources->is_temporary)
        tr_sequence_set_directory(self->request.sequence_entry,
                                  tr_canonicalize_path(self->arena, self->directory.text));
    if (!self->is_dry_run) TR_TRY(tr_ownership_acquire(ownership, self->arena, self->directory, err));
    TR_TRY(find_last_run_number(self, err));
    TR_TRY(tr_manifest_read_newest(self->arena, self->directory, &self->manifest, &self->has_manifest, err));
    self->is_directory_empty = !self->has_manifest;
    self->last_manifest_number = self->manifest.number;
    return TR_OK;
}

/* A job that runs again gets a new job ID, and numbers its manifests after the old ones. */
static tr_status handle_finished_job(tr_restore_plan *self, const tr_starting_job *job,
                                     const tr_restore_sources *sources, tr_error *err) {
    bool must_commit = tr_manifest_has_pending_output(&self->manifest) && self->manifest.query == self->request.query;
    if (sources->has_read_input) return TR_OK;
    bool runs_again = false;
    if (!self->is_from_savepoint) TR_TRY(tr_are_all_targets_dropped(job, &self->manifest, &runs_again, err));
    tr_path checkpoint_directory = self->is_from_savepoint ? (tr_path){} : sources->job_directory->parent;
    if (!runs_again && !must_commit)
        TR_TRY(tr_check_finished_job(job, &self->manifest, checkpoint_directory, &runs_again, err));
    if (!runs_again) return TR_OK;
    tr_manifest_release(&self->manifest);
    self->manifest = (tr_manifest){};
    self->last_manifest_number++;
    self->has_manifest = false;
    self->is_directory_empty = true;
    return TR_OK;
}

static tr_status reject_manifest(const tr_restore_plan *self, const char *reason, const char *hint, tr_error *err) {
    return tr_with_hint(err,
                        tr_fail_at(err, TR_BAD_SQL, self->plan->sinks.items[0]->pos, "the job in '%s' %s",
                                   self->manifest.directory.text, reason),
                        "%s", hint);
}

static tr_status plan_edited_job(tr_restore_plan *self, tr_error *err) {
    TR_TRY(tr_plan_from_json(self->arena, self->manifest.plan, nullptr, &self->previous_plan, err));
    TR_TRY(tr_reoptimize(self->arena, self->request.plan, &self->previous_plan, self->request.context,
                         &self->edited_plan, err));
    set_plan(self, &self->edited_plan);
    return TR_OK;
}

/* An unchanged query executes the plan that produced its state, even if the optimizer would now choose another. */
static tr_status choose_plan(tr_restore_plan *self, tr_error *err) {
    const tr_manifest *manifest = &self->manifest;
    const tr_context *context = self->request.context;
    if (manifest->nodes.count == 0) return TR_OK; /* The job never completed a checkpoint. */
    if (manifest->query != self->request.query && manifest->finished)
        return reject_manifest(self, "has finished, and was not this query", "start this one without that checkpoint",
                               err);
    self->skips_job = manifest->finished && !tr_manifest_has_pending_output(manifest);
    if (self->skips_job) return TR_OK;
    if (manifest->batch_mode != context->batch_mode)
        return reject_manifest(self, manifest->batch_mode ? "ran in batch mode" : "ran in streaming mode",
                               "set execution.runtime-mode as it was", err);
    if (strcmp(manifest->zone, tr_zone_get_name(context->zone)) != 0)
        tr_notice(context->notices, "the checkpoint was made with table.local-time-zone '%s', and this run has '%s'",
                  manifest->zone, tr_zone_get_name(context->zone));
    if (manifest->query != self->request.query) return plan_edited_job(self, err);
    tr_status status = tr_plan_from_json(self->arena, manifest->plan, self->plan, &self->stored_plan, err);
    if (status != TR_OK && !err->hint[0])
        tr_error_set_hint(err, "restore the tables and their options as they were for '%s'", manifest->directory.text);
    TR_TRY(status);
    set_plan(self, &self->stored_plan);
    return TR_OK;
}

static tr_status follow_moved_sinks(tr_restore_plan *self, tr_error *err) {
    return tr_follow_moved_sinks(self->arena, &self->manifest.descriptor, self->manifest.job_id, &self->descriptor,
                                 &self->request.context->settings, err);
}

tr_status tr_restore_plan_find_checkpoint(tr_restore_plan *self, const tr_restore_sources *sources,
                                          tr_ownership *ownership, tr_error *err) {
    tr_starting_job job = {self->arena, &self->request, &self->descriptor,
                           tr_sequence_take_snapshot(self->request.sequence_entry, self->arena)};
    if (sources->checkpoint_directory) TR_TRY(open_directory(self, &job, sources, ownership, err));
    if (sources->recovery_path) TR_TRY(tr_apply_recovery_path(self, &job, sources->recovery_path, err));
    if (self->has_manifest && !self->skips_job) {
        TR_TRY(follow_moved_sinks(self, err));
        if (self->manifest.finished) TR_TRY(handle_finished_job(self, &job, sources, err));
        TR_TRY(choose_plan(self, err));
    }
    if (self->skips_job && !self->is_dry_run)
        tr_notice(self->request.context->notices,
                  "job %zu of the script had finished, according to '%s', and is not run again",
                  self->request.sequence_entry->index + 1,
                  self->manifest.finished ? self->manifest.directory.text : sources->recovery_path);
    return TR_OK;
}

tr_status tr_restore_plan_load_manifest(tr_restore_plan *self, tr_path path, bool is_savepoint, tr_error *err) {
    self->has_manifest = true;
    self->is_from_savepoint = is_savepoint;
    TR_TRY(tr_manifest_read(self->arena, path, &self->manifest, err));
    TR_TRY(follow_moved_sinks(self, err));
    return choose_plan(self, err);
}
