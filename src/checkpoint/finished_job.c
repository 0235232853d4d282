#include "checkpoint/finished_job.h"

#include <inttypes.h>
#include <stdlib.h>

#include "connector/registry.h"
#include "filesystem/filesystem.h"

bool tr_overwrites_all_sinks(const tr_plan *plan) {
    for (int i = 0; i < plan->sinks.count; i++)
        if (!plan->sinks.items[i]->sink.overwrite) return false;
    return true;
}

static bool has_only_console_sinks(const tr_job_descriptor *job) {
    for (int i = 0; i < job->sinks.count; i++)
        if (job->sinks.items[i].location.kind != TR_LOCATION_CONSOLE) return false;
    return true;
}

/* The saved source at the same location, else the one of the same name; NULL if there is neither. */
static const tr_endpoint *find_saved_source(const tr_manifest *finished, const tr_endpoint *source) {
    const tr_endpoint *same_name = nullptr;
    for (int i = 0; i < finished->descriptor.sources.count; i++) {
        const tr_endpoint *saved = &finished->descriptor.sources.items[i];
        if (strcmp(saved->table, source->table) != 0) continue;
        if (tr_is_same_endpoint(saved, source)) return saved;
        same_name = saved;
    }
    for (int i = 0; i < finished->descriptor.sources.count; i++)
        if (tr_is_same_endpoint(&finished->descriptor.sources.items[i], source))
            return &finished->descriptor.sources.items[i];
    return same_name;
}

static void wake_no_worker(tr_source_context *host) {}

/* The files that a job would read if it resumed with the `read` splits. */
static tr_status list_unread_files(const tr_starting_job *job, const tr_node *scan, tr_splits read, tr_names *paths,
                                   tr_error *err) {
    tr_context context = *job->request->context;
    context.workers = 1;
    tr_source_context host = {.wake_workers = wake_no_worker, .is_restored = read.count > 0, .saves_positions = true};
    tr_source *source;
    tr_splits listed = {};
    TR_TRY(tr_source_create(&scan->scan, &context, &host, &source, err));
    tr_status status = TR_OK;
    tr_enumerator *enumerator = source->enumerator;
    for (int i = 0; status == TR_OK && tr_enumerator_tracks_splits(enumerator) && i < read.count; i++)
        status = enumerator->ops->restore_split(enumerator, &read.items[i], true, err);
    if (status == TR_OK) status = enumerator->ops->discover_splits(enumerator, job->arena, &listed, err);
    *paths = (tr_names){};
    for (int i = 0; status == TR_OK && i < listed.count; i++)
        if (listed.items[i].action == TR_SPLIT_ASSIGN)
            TR_PUSH(job->arena, *paths, tr_arena_copy_string(job->arena, tr_bytes_from_string(listed.items[i].name)));
    source->ops->destroy(source);
    return status;
}

static int compare_split_names(const void *a, const void *b) {
    return strcmp(((const tr_split *)a)->name, ((const tr_split *)b)->name);
}

/* A plan may scan one table several times, each for other partitions, so this takes the splits of all those scans. */
static tr_splits collect_splits(tr_arena *arena, const tr_manifest *finished, const tr_endpoint *saved,
                                bool only_unfinished) {
    tr_splits all = {}, distinct = {};
    for (int i = 0; i < finished->nodes.count; i++) {
        const tr_node_snapshot *node = &finished->nodes.items[i];
        const tr_endpoint *scanned = tr_find_endpoint(finished->descriptor.sources, node->id);
        for (int j = 0; scanned && tr_is_same_endpoint(scanned, saved) && j < node->splits.count; j++)
            if (!only_unfinished || !node->splits.items[j].done)
                TR_PUSH(arena, all, (tr_split){node->splits.items[j].name, -1, node->splits.items[j].position});
    }
    if (all.count) qsort(all.items, (size_t)all.count, sizeof *all.items, compare_split_names);
    for (int i = 0; i < all.count; i++) {
        all.items[i].id = (uint64_t)distinct.count + 1;
        if (i == 0 || compare_split_names(&all.items[i - 1], &all.items[i])) TR_PUSH(arena, distinct, all.items[i]);
    }
    return distinct;
}

static tr_status list_changed_files(const tr_starting_job *job, const tr_manifest *finished, const tr_endpoint *saved,
                                    const tr_endpoint *source, tr_names *paths, tr_error *err) {
    return list_unread_files(job, job->request->plan->nodes.items[source->node_id],
                             collect_splits(job->arena, finished, saved, false), paths, err);
}

static tr_status check_recognizes_file(const tr_starting_job *job, const tr_manifest *manifest,
                                       const tr_endpoint *saved, const tr_endpoint *source, bool *is_recognized,
                                       tr_error *err) {
    tr_names all_paths, changed_paths;
    TR_TRY(list_unread_files(job, job->request->plan->nodes.items[source->node_id], (tr_splits){}, &all_paths, err));
    TR_TRY(list_changed_files(job, manifest, saved, source, &changed_paths, err));
    *is_recognized = changed_paths.count != all_paths.count;
    return TR_OK;
}

bool tr_shares_input_file(const tr_starting_job *job, const tr_manifest *saved) {
    bool is_shared = false;
    for (int i = 0; i < saved->descriptor.sources.count; i++) {
        for (int j = 0; j < job->descriptor->sources.count && !is_shared; j++) {
            const tr_endpoint *before = &saved->descriptor.sources.items[i];
            const tr_endpoint *after = &job->descriptor->sources.items[j];
            /* The job reports an unreadable source itself, and positions that it rejects are another job's. */
            if (before->location.kind == TR_LOCATION_FILES && after->location.kind == TR_LOCATION_FILES &&
                !tr_is_separate_path(before, after))
                (void)check_recognizes_file(job, saved, before, after, &is_shared, &(tr_error){});
        }
    }
    return is_shared;
}

tr_status tr_has_disjoint_input(const tr_starting_job *job, const tr_manifest *finished, bool *is_disjoint,
                                tr_error *err) {
    tr_endpoints sources = job->descriptor->sources;
    *is_disjoint = sources.count && !tr_overwrites_all_sinks(job->request->plan);
    for (int i = 0; *is_disjoint && i < sources.count; i++) {
        const tr_endpoint *source = &sources.items[i], *saved = find_saved_source(finished, source);
        /* A program's own rows may well include those that it gave before. */
        if (!saved || (!tr_accepts_positions(saved, source) && tr_location_is_persistent(&source->location))) continue;
        *is_disjoint = tr_is_separate_path(saved, source);
        if (!*is_disjoint) break;
        bool is_recognized;
        TR_TRY(check_recognizes_file(job, finished, saved, source, &is_recognized, err));
        *is_disjoint = !is_recognized;
    }
    return TR_OK;
}

/* The IDs of the job and of those that followed it in its script. Their output is not new input. */
static tr_status list_later_jobs(const tr_starting_job *job, const tr_manifest *finished, tr_path checkpoint_directory,
                                 tr_hashes *job_ids, tr_error *err) {
    tr_paths directories;
    TR_PUSH(job->arena, *job_ids, finished->job_id);
    TR_TRY(tr_list_job_directories(job->arena, checkpoint_directory, &directories, err));
    for (int i = 0; i < directories.count; i++) {
        tr_manifest other;
        bool exists;
        if (tr_manifest_read_newest(job->arena, directories.items[i], &other, &exists, &(tr_error){}) != TR_OK)
            continue;
        tr_manifest_release(&other);
        if (tr_count_hash(other.earlier_queries, finished->query)) TR_PUSH(job->arena, *job_ids, other.job_id);
    }
    return TR_OK;
}

static tr_status find_changed_file(const tr_starting_job *job, const tr_manifest *finished, const tr_endpoint *saved,
                                   const tr_endpoint *source, tr_path checkpoint_directory, const char **change,
                                   tr_error *err) {
    tr_path path = {};
    tr_file_info info = {TR_FILE_DIRECTORY}; /* Only the metastore has the path of a Hive table. */
    if (source->location.kind == TR_LOCATION_FILES) {
        TR_TRY(
            tr_path_resolve(source->location.keys.items[0], &job->request->context->settings, job->arena, &path, err));
        TR_TRY(tr_file_stat(path, &info, err));
    }
    if (info.kind == TR_FILE_OTHER) {
        *change = tr_arena_printf(job->arena, "'%s' is a pipe, which may have other rows now", path.text);
        return TR_OK;
    }
    tr_names paths;
    tr_status status = list_changed_files(job, finished, saved, source, &paths, err);
    if (status != TR_OK && info.kind == TR_FILE_MISSING && tr_is_same_endpoint(saved, source))
        return TR_OK; /* Input may be deleted once it has been read. */
    TR_TRY(status);
    /* A LIMIT ends a job with files left unread, and those are listed too. */
    if (paths.count <= collect_splits(job->arena, finished, saved, true).count) return TR_OK;
    tr_hashes job_ids = {};
    TR_TRY(list_later_jobs(job, finished, checkpoint_directory, &job_ids, err));
    for (int i = 0; i < paths.count && !*change; i++) {
        bool is_own_output = false;
        for (int j = 0; j < job_ids.count; j++) is_own_output |= tr_is_file_of_job(paths.items[i], job_ids.items[j]);
        if (!is_own_output) *change = tr_arena_printf(job->arena, "'%s' is new or has changed", paths.items[i]);
    }
    return TR_OK;
}

static const tr_connector *find_table_connector(const tr_table *table) {
    return table ? tr_connector_find(tr_options_get_string(&table->options, "connector", "")) : nullptr;
}

static tr_status find_new_commit(const tr_starting_job *job, const tr_manifest *finished, const tr_endpoint *saved,
                                 const tr_table *table, tr_path checkpoint_directory, const char **change,
                                 tr_error *err) {
    /* The state of an enumerator is the position of a split with an empty name, which sorts first. */
    tr_splits splits = collect_splits(job->arena, finished, saved, false);
    if (!splits.count || *splits.items[0].name) return TR_OK;
    tr_names writers = {};
    tr_hashes job_ids = {};
    TR_TRY(find_table_connector(table)->list_new_commits(table, job->request->context, splits.items[0].position,
                                                         job->arena, &writers, err));
    if (writers.count) TR_TRY(list_later_jobs(job, finished, checkpoint_directory, &job_ids, err));
    for (int i = 0; i < writers.count && !*change; i++) {
        bool is_own_output = false;
        for (int j = 0; j < job_ids.count; j++)
            is_own_output |=
                tr_starts_with(writers.items[i], tr_arena_printf(job->arena, "%016" PRIx64, job_ids.items[j]));
        if (!is_own_output) *change = tr_arena_printf(job->arena, "table '%s' has a new snapshot", table->name);
    }
    return TR_OK;
}

/* `*change` stays NULL if the input is the same, as far as can be known without reading it. */
static tr_status find_changed_input(const tr_starting_job *job, const tr_manifest *finished,
                                    tr_path checkpoint_directory, const char **change, tr_error *err) {
    for (int i = 0; i < job->descriptor->sources.count && !*change; i++) {
        const tr_endpoint *source = &job->descriptor->sources.items[i], *saved = find_saved_source(finished, source);
        const tr_scan_spec *scan = &job->request->plan->nodes.items[source->node_id]->scan;
        if (!saved) continue; /* An earlier optimizer had removed the scan. */
        const tr_options *options = &scan->table->options;
        const tr_connector *connector = find_table_connector(scan->table);
        bool is_watched = tr_options_find(options, "source.monitor-interval");
        if (!tr_accepts_positions(saved, source))
            *change =
                tr_arena_printf(job->arena, "table '%s' was %s, and is now %s", source->table,
                                tr_describe_endpoint(job->arena, saved), tr_describe_endpoint(job->arena, source));
        else if (is_watched && saved->location.range != source->location.range)
            *change = tr_arena_printf(job->arena, "table '%s' now has a source.monitor-interval", source->table);
        else if (is_watched)
            continue; /* A LIMIT has ended the job, so further files do not change its result. */
        else if (source->location.kind == TR_LOCATION_FILES ||
                 (connector == &tr_hive_connector && scan->traits.bounded && !scan->is_lookup))
            TR_TRY(find_changed_file(job, finished, saved, source, checkpoint_directory, change, err));
        else if (strcmp(tr_options_get_string(options, "connector", ""), "stdin") == 0)
            *change = "the standard input may have other rows now";
        else if (saved->location.range != source->location.range)
            *change = tr_arena_printf(job->arena, "table '%s' now returns different rows", source->table);
        else if (connector && connector->list_new_commits)
            TR_TRY(find_new_commit(job, finished, saved, scan->table, checkpoint_directory, change, err));
    }
    return TR_OK;
}

static const tr_endpoint *find_new_sink(const tr_job_descriptor *saved, const tr_job_descriptor *current) {
    for (int i = 0; i < current->sinks.count; i++) {
        if (!tr_contains_endpoint(saved->sinks, &current->sinks.items[i])) return &current->sinks.items[i];
    }
    return nullptr;
}

/* The names of the tables that `finished` wrote, and that have been dropped since. */
static tr_status list_dropped_targets(const tr_starting_job *job, const tr_manifest *finished, tr_names *names,
                                      tr_error *err) {
    *names = (tr_names){};
    for (int i = 0; i < job->descriptor->sinks.count; i++) {
        const tr_endpoint *sink = &job->descriptor->sinks.items[i];
        const tr_table *table = job->request->plan->nodes.items[sink->node_id]->sink.table;
        const tr_connector *connector = find_table_connector(table);
        const char *saved_id = nullptr, *current_id;
        for (int j = 0; j < finished->nodes.count; j++) {
            const tr_endpoint *saved = tr_find_endpoint(finished->descriptor.sinks, finished->nodes.items[j].id);
            if (saved && tr_is_same_endpoint(saved, sink)) saved_id = finished->nodes.items[j].target_id;
        }
        if (!saved_id || !connector || !connector->load_target_id) continue;
        TR_TRY(connector->load_target_id(table, job->request->context, job->arena, &current_id, err));
        if (strcmp(saved_id, current_id) != 0) TR_PUSH(job->arena, *names, sink->table);
    }
    return TR_OK;
}

tr_status tr_are_all_targets_dropped(const tr_starting_job *job, const tr_manifest *finished, bool *are_dropped,
                                     tr_error *err) {
    tr_names dropped;
    TR_TRY(list_dropped_targets(job, finished, &dropped, err));
    *are_dropped = dropped.count > 0 && dropped.count == job->descriptor->sinks.count;
    return TR_OK;
}

tr_status tr_find_change_since_finish(const tr_starting_job *job, const tr_manifest *finished,
                                      tr_path checkpoint_directory, const char **change, tr_error *err) {
    *change = nullptr;
    if (!finished->descriptor.is_recorded) return TR_OK;
    tr_names dropped;
    TR_TRY(list_dropped_targets(job, finished, &dropped, err));
    if (dropped.count) {
        *change = tr_arena_printf(job->arena, "table '%s' has been dropped since it wrote to it", dropped.items[0]);
        return TR_OK;
    }
    const tr_endpoint *new_sink = find_new_sink(&finished->descriptor, job->descriptor);
    if (new_sink) {
        *change = tr_arena_printf(job->arena, "did not write %s", tr_describe_endpoint(job->arena, new_sink));
        return TR_OK;
    }
    TR_TRY(find_changed_input(job, finished, checkpoint_directory, change, err));
    if (*change) *change = tr_arena_printf(job->arena, "its input is not the same: %s", *change);
    return TR_OK;
}

/* Whether an INSERT OVERWRITE that comes earlier in the session has written a sink since `finished` did. */
static tr_status check_overwritten(const tr_starting_job *job, const tr_manifest *finished, bool *is_overwritten,
                                   tr_error *err) {
    *is_overwritten = false;
    for (int i = 0; i < job->sequence.other_jobs.count && !*is_overwritten; i++) {
        const tr_sequence_entry *entry = &job->sequence.other_jobs.items[i];
        if (!entry->key.has_overwrite || !entry->directory || entry->index > job->request->sequence_entry->index)
            continue;
        tr_path directory;
        tr_manifest overwriter;
        bool exists;
        TR_TRY(tr_path_resolve(entry->directory, &job->request->context->settings, job->arena, &directory, err));
        TR_TRY(tr_manifest_read_newest(job->arena, directory, &overwriter, &exists, err));
        tr_manifest_release(&overwriter);
        if (!exists || !overwriter.finished || overwriter.written_ms <= finished->written_ms) continue;
        for (int j = 0; j < job->descriptor->sinks.count; j++)
            *is_overwritten |= tr_contains_endpoint(overwriter.descriptor.sinks, &job->descriptor->sinks.items[j]);
    }
    return TR_OK;
}

/* A job whose output has been overwritten can run again only if none of that output is left. */
static tr_status check_no_output_left(const tr_starting_job *job, const tr_manifest *finished, tr_error *err) {
    for (int i = 0; i < job->descriptor->sinks.count; i++) {
        const tr_endpoint *sink = &job->descriptor->sinks.items[i];
        bool has_output = tr_location_is_persistent(&sink->location);
        if (sink->location.kind == TR_LOCATION_FILES)
            TR_TRY(tr_find_file_of_job(job->arena, sink->location.keys.items[0], &job->request->context->settings,
                                       finished->job_id, &has_output, err));
        if (!has_output) continue;
        const char *file_hint =
            sink->location.kind == TR_LOCATION_FILES
                ? tr_arena_printf(job->arena, ": the names of its files contain %016" PRIx64, finished->job_id)
                : "";
        return tr_with_hint(err,
                            tr_fail_at(err, TR_BAD_SQL, job->request->plan->sinks.items[0]->pos,
                                       "the job in '%s' has finished, and an earlier INSERT OVERWRITE may since have "
                                       "removed part of its output; the rest is in %s",
                                       finished->directory.text, tr_describe_endpoint(job->arena, sink)),
                            "to run it again, remove that directory and the rows that are left%s", file_hint);
    }
    return TR_OK;
}

tr_status tr_check_finished_job(const tr_starting_job *job, const tr_manifest *finished, tr_path checkpoint_directory,
                                bool *runs_again, tr_error *err) {
    const tr_plan *plan = job->request->plan;
    bool is_same_query = finished->query == job->request->query;
    const char *change = is_same_query ? nullptr : "was not this query";
    if (checkpoint_directory.text && !tr_manifest_has_pending_output(finished)) {
        *runs_again = job->request->is_result_required && !tr_job_has_persistent_sink(job->descriptor);
        if (!*runs_again) TR_TRY(check_overwritten(job, finished, runs_again, err));
        if (*runs_again) return tr_overwrites_all_sinks(plan) ? TR_OK : check_no_output_left(job, finished, err);
    }
    if (!change && job->request->is_result_required) change = "its result cannot be returned again";
    if (!change && checkpoint_directory.text)
        TR_TRY(tr_find_change_since_finish(job, finished, checkpoint_directory, &change, err));
    *runs_again = change != nullptr;
    bool replaces_output = tr_overwrites_all_sinks(plan) || has_only_console_sinks(job->descriptor);
    if (!change || (checkpoint_directory.text && replaces_output && !tr_manifest_has_pending_output(finished)))
        return TR_OK;
    tr_error_set(err, TR_BAD_SQL, plan->sinks.items[0]->pos, "the job in '%s' has finished, and %s",
                 finished->directory.text, change);
    if (!checkpoint_directory.text)
        tr_error_set_hint(err, "a finished job has no state to start from: remove execution.state-recovery.path");
    else if (!is_same_query && !tr_job_has_persistent_sink(job->descriptor))
        tr_error_set_hint(err, "to run this one, give it a pipeline.name of its own");
    else if (!tr_job_has_persistent_sink(job->descriptor))
        tr_error_set_hint(err, "to process all of its input again, remove '%s'", finished->directory.text);
    else
        tr_error_set_hint(
            err, "running it from the start would repeat the rows that it has written: write to a new target, or "
                 "use INSERT OVERWRITE; if its output is complete, delete the statement from the script");
    return TR_BAD_SQL;
}
