/* sink.c: writers prepare files at a barrier, and a commit adds them all in one snapshot. The same commit records the
 * checkpoint's ID in a table property, which makes it idempotent even after its snapshot has expired. */
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io_executor.h"
#include "base/memory.h"
#include "catalog/materialized.h"
#include "connector/iceberg/connector.h"
#include "connector/iceberg/definition.h"
#include "connector/iceberg/multiset.h"
#include "connector/iceberg/options.h"
#include "connector/iceberg/pending.h"
#include "connector/iceberg/refresh.h"
#include "connector/iceberg/table/compaction.h"
#include "connector/iceberg/table/delta_writer.h"
#include "connector/iceberg/table/expiry.h"
#include "connector/iceberg/table/key_map.h"
#include "connector/iceberg/table/row_deletion.h"
#include "connector/row_modification.h"

enum { ROLL_INTERVAL_MS = 5000, MAX_INHERITED_FILES = 1000, CATCH_UP_COMMIT_DELAY_MS = 1000 };

/* A column of the data files. */
typedef struct {
    int input; /* Its index in the sink's row, or -1. */
    tr_vector write_default;
} column_source;

typedef struct {
    tr_sink base;
    tr_arena *arena;
    const tr_sink_spec *spec;
    const tr_context *context;
    tr_iceberg_sink_config config;
    tr_iceberg_handle *handle;
    tr_iceberg_delta_config delta;
    TR_LIST(column_source) sources;
    tr_iceberg_row_deletion *deletion; /* For an UPDATE or a DELETE; otherwise nullptr. */
    bool only_deletes;
    const char *sink_id;
    atomic_bool has_writers; /* Until then, a commit is that of a restored checkpoint. */
    bool has_failed_commit;  /* It may have taken effect, so its files must be kept. */

    /* For a materialized table. `config.branch` is then nullptr until the sink owns one. */
    bool is_refresh, is_multiset;
    tr_iceberg_refresh refresh;
    _Atomic int64_t commit_delay_ms; /* From a change to the barrier that commits it; 0 for a full refresh. */

    atomic_bool is_cancelled;
    tr_async_task maintenance;
    bool has_started_maintenance;
    int64_t unmaintained_file_count, unmaintained_delete_count;
} iceberg_sink;

typedef struct {
    iceberg_sink *sink;
    tr_arena *scratch;
    tr_arena *arena; /* For the changes since the last barrier; nullptr if there are none. */
    tr_iceberg_delta_writer *changes;
    bool has_prepared_output;
} iceberg_writer;

/* Starts the name of each file that this INSERT writes, in any run and in any slot of a cluster. */
static const char *make_file_prefix(const iceberg_sink *self, tr_arena *arena) {
    if (!self->context->epoch) return tr_arena_printf(arena, TR_ICEBERG_FILE_PREFIX "%s-w", self->sink_id);
    return tr_arena_printf(arena, TR_ICEBERG_FILE_PREFIX "%016" PRIx64 "-%d-w", self->base.sink_context->cluster_job_id,
                           self->spec->position);
}

static void request_commit(iceberg_sink *self) {
    int64_t delay_ms = self->commit_delay_ms;
    if (delay_ms) tr_sink_request_barrier(&self->base, tr_get_monotonic_ms() + delay_ms);
}

/* ---- Writers ---- */

static tr_status open_writer(tr_sink *base, int worker, tr_writer **out, tr_error *err) {
    iceberg_sink *sink = (iceberg_sink *)base;
    /* A slot has one worker. Its ID lets a recovery tell its incomplete files from those of other slots. */
    if (sink->context->epoch)
        sink->delta.data.name_prefix = sink->delta.deletes.name_prefix =
            tr_arena_printf(sink->arena, "%s-%s", make_file_prefix(sink, sink->arena), sink->sink_id);
    sink->has_writers = true;
    request_commit(sink);
    tr_arena *scratch = tr_arena_create();
    TR_ON_UNWIND(tr_arena_destroy, scratch);
    iceberg_writer *self = tr_alloc(sizeof *self);
    *self = (iceberg_writer){sink, scratch};
    *out = (tr_writer *)self;
    return TR_OK;
}

static tr_status check_required(const tr_iceberg_field *field, const tr_vector *column, const tr_batch *rows,
                                tr_error *err) {
    for (size_t row = 0; field->is_required && column->nulls && row < rows->row_count; row++)
        if (column->nulls[row] && !tr_change_is_retraction(tr_batch_get_change(rows, row)))
            return tr_fail(err, TR_BAD_DATA, "column '%s' is required in the Iceberg table, and a row has NULL for it",
                           field->name);
    return TR_OK;
}

static tr_status store_rows(void *writer, const tr_batch *rows, tr_error *err) {
    iceberg_writer *self = writer;
    const iceberg_sink *sink = self->sink;
    if (sink->deletion)
        tr_iceberg_delete_rows(sink->deletion, &rows->columns[rows->column_count - 2],
                               &rows->columns[rows->column_count - 1]);
    if (sink->only_deletes) return TR_OK;
    tr_arena_reset(self->scratch);
    tr_batch stored = tr_batch_make(self->scratch, sink->sources.count, rows->row_count);
    stored.changes = rows->changes;
    for (int i = 0; i < stored.column_count; i++) {
        const column_source *source = &sink->sources.items[i];
        tr_iceberg_column column = sink->delta.data.columns.items[i];
        stored.columns[i] = source->input < 0
                                ? tr_vector_repeat(self->scratch, &source->write_default, 0, rows->row_count)
                                : tr_iceberg_convert_vector(self->scratch, &rows->columns[source->input], column.type);
        TR_TRY(check_required(column.field, &stored.columns[i], rows, err));
    }
    if (!self->arena) self->arena = tr_arena_create();
    if (!self->changes) self->changes = tr_iceberg_create_delta_writer(self->arena, &sink->delta);
    return tr_iceberg_write_changes(self->changes, &stored, err);
}

static tr_status write_rows(tr_writer *writer, const tr_batch *rows, tr_error *err) {
    iceberg_writer *self = (iceberg_writer *)writer;
    if (!self->changes) request_commit(self->sink);
    return self->sink->is_multiset ? tr_iceberg_expand_counts(rows, store_rows, self, err)
                                   : store_rows(self, rows, err);
}

static tr_status prepare_output(tr_writer *writer, tr_prepare_reason reason, tr_buffer *out, tr_error *err) {
    iceberg_writer *self = (iceberg_writer *)writer;
    const iceberg_sink *sink = self->sink;
    tr_iceberg_pending pending = {sink->sink_id};
    if (self->changes) {
        TR_TRY(tr_iceberg_finish_changes(self->changes, err));
        pending.files = tr_iceberg_get_written_files(self->changes);
    }
    /* An overwrite without rows needs one commit too. */
    bool is_empty_overwrite = sink->config.overwrites && reason == TR_PREPARE_END && !self->has_prepared_output;
    if (pending.files.count || is_empty_overwrite || sink->deletion || sink->is_refresh) {
        TR_TRY(tr_iceberg_encode_pending(sink->delta.data.metadata, &pending, out, err));
        self->has_prepared_output = true;
    }
    tr_arena_destroy(self->arena);
    self->arena = nullptr;
    self->changes = nullptr;
    return TR_OK;
}

static tr_status remove_files(const iceberg_sink *sink, tr_iceberg_files files, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_get_table(sink->handle, arena, false, &table, err));
    for (int i = 0; i < files.count; i++) tr_iceberg_remove_file(table, files.items[i].path);
    return TR_OK;
}

static tr_status remove_unprepared_files(void *argument, tr_error *err) {
    const iceberg_writer *self = argument;
    return remove_files(self->sink, tr_iceberg_get_written_files(self->changes), err);
}

static void close_writer(tr_writer *writer) {
    iceberg_writer *self = (iceberg_writer *)writer;
    if (self->changes) (void)tr_catch_errors(remove_unprepared_files, self, &(tr_error){});
    tr_arena_destroy(self->arena);
    tr_arena_destroy(self->scratch);
    free(self);
}

/* ---- Commits ---- */

typedef struct {
    uint64_t id;
    tr_iceberg_pending pending;
} checkpoint;

/* It has several checkpoints only in a cluster, where each is of another slot. */
typedef struct {
    const iceberg_sink *sink;
    TR_LIST(checkpoint) checkpoints;
    tr_iceberg_files files; /* Of all checkpoints. */
} sink_commit;

/* An equality delete in a partition misses the rows that were written under another spec. */
static void assign_global_deletes(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_iceberg_files files,
                                  json_t *updates) {
    const tr_iceberg_spec *global = nullptr;
    for (int i = 0; i < metadata->specs.count; i++)
        if (tr_iceberg_is_unpartitioned(&metadata->specs.items[i])) global = &metadata->specs.items[i];
    for (tr_iceberg_file *file = files.items; files.count && file < files.items + files.count; file++) {
        if (file->content != TR_ICEBERG_EQUALITY_DELETES || (file->spec_id >= 0 && metadata->specs.count == 1))
            continue;
        if (!global) {
            tr_iceberg_add_spec_update(arena, updates, &(tr_iceberg_spec){tr_iceberg_get_next_spec_id(metadata)});
            return;
        }
        file->spec_id = global->id;
        file->partition = TR_NEW_ARRAY(arena, tr_iceberg_value, global->fields.count);
    }
}

static tr_status add_global_spec(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                                 tr_error *err) {
    const tr_iceberg_files *files = user;
    tr_iceberg_files copy = {tr_arena_copy(arena, files->items, (size_t)files->count * sizeof *files->items),
                             files->count};
    assign_global_deletes(arena, &base->metadata, copy, updates);
    return TR_OK;
}

/* The live files in the partitions that are written, except those of this write's earlier checkpoints. */
static tr_status find_overwritten_files(const sink_commit *self, tr_arena *arena, const tr_iceberg_metadata *metadata,
                                        const tr_iceberg_snapshot *parent, tr_iceberg_files *removed, tr_error *err) {
    const tr_iceberg_spec *spec = self->sink->delta.data.metadata->spec;
    bool replaces_all = tr_iceberg_is_unpartitioned(spec) || self->sink->config.truncates;
    tr_iceberg_key_map partitions = {arena};
    for (int i = 0; i < self->files.count; i++) tr_iceberg_map_insert(&partitions, self->files.items[i].partition_key);
    const char *own_prefix = make_file_prefix(self->sink, arena);
    tr_iceberg_files live;
    TR_TRY(tr_iceberg_list_live_files(self->sink->handle, arena, metadata, parent, &live, err));
    for (int i = 0; i < live.count; i++) {
        const tr_iceberg_file *file = &live.items[i];
        if (tr_starts_with(tr_get_base_name(file->path), own_prefix)) continue;
        if (replaces_all || tr_iceberg_map_find(&partitions, file->partition_key))
            TR_PUSH(arena, *removed, *file);
        else if (file->content == TR_ICEBERG_DATA && file->spec_id != spec->id && partitions.count)
            return tr_with_hint(
                err,
                tr_fail(err, TR_UNSUPPORTED, "cannot overwrite partitions: '%s' has an earlier partitioning",
                        file->path),
                "its rows may be in any of them; to replace the whole table, set 'overwrite-all-partitions'");
    }
    return TR_OK;
}

/* Adds the files of the checkpoints that are not committed yet, and the table properties that mark those as committed.
 */
static tr_status add_uncommitted_files(const sink_commit *self, tr_arena *arena, const tr_iceberg_metadata *metadata,
                                       tr_iceberg_files *added, json_t *markers, tr_error *err) {
    /* Otherwise the job has gone back to an earlier checkpoint, and is using the later IDs again. */
    bool may_repeat = !self->sink->has_writers || self->sink->context->epoch > 0;
    for (int i = 0; i < self->checkpoints.count; i++) {
        const checkpoint *current = &self->checkpoints.items[i];
        const char *key = tr_arena_printf(arena, TR_ICEBERG_COMMIT_PROPERTY "%s", current->pending.sink_id);
        const char *id_text = tr_arena_printf(arena, "%" PRIu64, current->id);
        int64_t committed_id = 0;
        TR_TRY(tr_options_get_int(&metadata->properties, key, 0, INT64_MAX, &committed_id, err));
        if (current->id && may_repeat && (uint64_t)committed_id >= current->id) continue;
        /* All slots restore the same output if the job starts from the checkpoint of one process. */
        if (strcmp(tr_json_get_string(markers, key, ""), id_text) == 0) continue;
        tr_json_set_string(markers, key, id_text);
        for (int j = 0; j < current->pending.files.count; j++) TR_PUSH(arena, *added, current->pending.files.items[j]);
    }
    return TR_OK;
}

static bool is_staging(const iceberg_sink *self) {
    return self->is_refresh && strcmp(self->config.branch, TR_ICEBERG_STAGING_BRANCH) == 0;
}

static tr_status build_change(void *user, tr_arena *arena, const tr_iceberg_table *base,
                              const tr_iceberg_snapshot *parent, tr_iceberg_change *change, json_t *updates,
                              tr_error *err) {
    const sink_commit *self = user;
    const iceberg_sink *sink = self->sink;
    const tr_iceberg_metadata *metadata = &base->metadata;
    json_t *markers = tr_json_pack(arena, "{}");
    TR_TRY(add_uncommitted_files(self, arena, metadata, &change->added, markers, err));
    if (json_object_size(markers) == 0) return TR_OK;
    assign_global_deletes(arena, metadata, change->added, updates);
    if (json_array_size(updates)) return tr_fail(err, TR_IO, "the table's partitioning has changed during a commit");
    if (sink->config.overwrites) TR_TRY(find_overwritten_files(self, arena, metadata, parent, &change->removed, err));
    if (sink->deletion) {
        tr_iceberg_file_layout layout = sink->delta.data;
        layout.metadata = metadata;
        TR_TRY(tr_iceberg_apply_row_deletion(sink->deletion, arena, &layout, parent, change, err));
    }
    const tr_options *options = &sink->spec->table->options;
    for (int i = 0; i < options->count; i++)
        if (tr_starts_with(options->items[i].key, "snapshot-property."))
            TR_PUSH(arena, change->summary,
                    (tr_option){strchr(options->items[i].key, '.') + 1, options->items[i].value});
    if (is_staging(sink)) TR_PUSH(arena, change->summary, (tr_option){TR_ICEBERG_STAGED_KEY, "true"});
    if (self->checkpoints.items[0].id == 0 || change->added.count + change->removed.count == 0) return TR_OK;
    TR_PUSH(arena, change->summary, (tr_option){TR_ICEBERG_SINK_ID_KEY, self->checkpoints.items[0].pending.sink_id});
    tr_iceberg_add_update(updates, "set-properties", tr_json_pack(arena, "{s:O}", "updates", markers));
    return TR_OK;
}

static void expire_snapshots(const iceberg_sink *self) {
    tr_error err;
    if (tr_iceberg_expire_snapshots(self->handle, &err) != TR_OK)
        tr_notice(self->context->notices, "cannot expire the snapshots of table '%s': %s", self->spec->table->name,
                  err.message);
}

/* The table stays correct without maintenance, so a failure does not fail the job. */
static tr_status maintain_table(void *argument, tr_error *err) {
    iceberg_sink *self = argument;
    const tr_iceberg_sink_config *config = &self->config;
    const char *name = self->spec->table->name;
    /* A compacted file would no longer be recognized as part of an overwrite. */
    tr_status status = config->compacts && !config->overwrites
                           ? tr_iceberg_compact(self->handle, config->branch, (int)config->compaction_min_files,
                                                &self->is_cancelled, err)
                           : TR_OK;
    if (status == TR_CANCELLED) return TR_OK;
    if (status != TR_OK) tr_notice(self->context->notices, "cannot compact table '%s': %s", name, err->message);
    expire_snapshots(self);
    return TR_OK;
}

static void schedule_maintenance(iceberg_sink *self, bool is_last) {
    if (is_last) (void)tr_async_task_wait(&self->maintenance, nullptr);
    bool is_due = self->unmaintained_file_count >= self->config.compaction_min_files ||
                  (self->is_refresh && (is_last || self->unmaintained_delete_count >= TR_ICEBERG_MAX_EQUALITY_DELETES));
    /* Short jobs, such as repeated overwrites, may never have enough files for a compaction. */
    if (!is_due && is_last) expire_snapshots(self);
    if (!is_due || (self->has_started_maintenance && !tr_async_task_is_done(&self->maintenance))) return;
    self->unmaintained_file_count = self->unmaintained_delete_count = 0;
    self->has_started_maintenance = true;
    tr_async_task_start(&self->maintenance, maintain_table, self);
    if (is_last) (void)tr_async_task_wait(&self->maintenance, nullptr);
}

static tr_status commit_checkpoints(iceberg_sink *self, tr_commit_requests requests, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    sink_commit commit = {self};
    const tr_iceberg_table *table;
    /* Other slots commit too, and may have started with a later partition spec. */
    TR_TRY(tr_iceberg_get_table(self->handle, arena, self->context->epoch > 0, &table, err));
    for (int i = 0; i < requests.count; i++) {
        checkpoint next = {requests.items[i].checkpoint_id};
        TR_TRY(tr_iceberg_decode_pending(arena, &table->metadata, requests.items[i].pending, &next.pending, err));
        if (next.pending.sink_id) TR_PUSH(arena, commit.checkpoints, next);
        for (int j = 0; j < next.pending.files.count; j++) TR_PUSH(arena, commit.files, next.pending.files.items[j]);
    }
    if (commit.checkpoints.count == 0) return TR_OK;
    if (!self->config.branch)
        return tr_with_hint(err, tr_fail(err, TR_BAD_DATA, "a later job has replaced the rows of this one"),
                            "compute the table again with ALTER MATERIALIZED TABLE ... REFRESH");
    /* A server renumbers a new spec, so it is added in a commit of its own. */
    if (commit.files.count) TR_TRY(tr_iceberg_commit_updates(self->handle, add_global_spec, &commit.files, err));
    self->unmaintained_file_count += commit.files.count;
    for (int i = 0; i < commit.files.count; i++)
        if (commit.files.items[i].content == TR_ICEBERG_EQUALITY_DELETES)
            self->unmaintained_delete_count += commit.files.items[i].record_count;
    return tr_iceberg_commit_snapshot(self->handle, self->config.branch, build_change, &commit, err);
}

/* A continuous job commits often until it has caught up, so that its rows appear soon whatever the freshness. Then it
 * commits after half of the freshness, which leaves the other half for the checkpoint and the commit. */
static tr_status publish_if_complete(iceberg_sink *self, const tr_commit_request *request, tr_error *err) {
    bool is_complete = request->is_last || (self->commit_delay_ms && request->has_caught_up);
    if (!is_complete) request_commit(self);
    if (!is_complete || !self->config.branch) return TR_OK;
    if (self->commit_delay_ms) self->commit_delay_ms = tr_get_freshness_ms(&self->spec->table->options) / 2;
    if (!is_staging(self)) return TR_OK;
    (void)tr_async_task_wait(&self->maintenance, nullptr); /* It reads the branch. */
    TR_TRY(tr_iceberg_publish_refresh(&self->refresh, err));
    self->config.branch = TR_ICEBERG_MAIN_BRANCH;
    TR_SCOPED_ARENA(arena);
    tr_iceberg_remove_orphans(self->handle, make_file_prefix(self, arena));
    return TR_OK;
}

/* A job that fails before its first checkpoint leaves the table to its predecessor. */
static tr_status claim_branch(tr_sink *base, const tr_commit_request *request, tr_error *err) {
    iceberg_sink *self = (iceberg_sink *)base;
    return self->config.branch ? TR_OK : tr_iceberg_begin_refresh(&self->refresh, &self->config.branch, err);
}

static tr_status commit_group(tr_sink *base, tr_commit_requests requests, tr_error *err) {
    iceberg_sink *self = (iceberg_sink *)base;
    self->has_failed_commit = true;
    tr_status status = commit_checkpoints(self, requests, err);
    if (status == TR_OK && self->is_refresh) status = publish_if_complete(self, &requests.items[0], err);
    self->has_failed_commit = status != TR_OK;
    if (status != TR_OK) tr_error_add_prefix(err, "cannot commit to table '%s'", self->spec->table->name);
    if (status == TR_OK && self->has_writers) schedule_maintenance(self, requests.items[0].is_last);
    return status;
}

static tr_status commit_output(tr_sink *base, const tr_commit_request *request, tr_error *err) {
    const iceberg_sink *self = (iceberg_sink *)base;
    /* A batch job that is stopped must not replace rows with a part of its output. */
    if (self->context->batch_mode && (self->deletion || self->config.overwrites) && !request->is_last &&
        !request->checkpoint_id)
        return TR_OK;
    return commit_group(base, (tr_commit_requests){(tr_commit_request[]){*request}, 1}, err);
}

typedef struct {
    const iceberg_sink *sink;
    tr_bytes pending;
} aborted_output;

static tr_status remove_pending_files(void *argument, tr_error *err) {
    const aborted_output *self = argument;
    TR_SCOPED_ARENA(arena);
    tr_iceberg_pending pending;
    TR_TRY(tr_iceberg_decode_pending(arena, self->sink->delta.data.metadata, self->pending, &pending, err));
    return remove_files(self->sink, pending.files, err);
}

static void abort_output(tr_sink *base, tr_bytes pending) {
    const iceberg_sink *self = (iceberg_sink *)base;
    if (!self->has_failed_commit)
        (void)tr_catch_errors(remove_pending_files, &(aborted_output){self, pending}, &(tr_error){});
}

static bool is_own_file(const void *user, const char *path) { return strstr(tr_get_base_name(path), user) != nullptr; }

/* Files that an earlier run completed but did not checkpoint are left as orphans, unless the sink is the only writer.
 */
static tr_status recover_sink(tr_sink *base, tr_error *err) {
    iceberg_sink *self = (iceberg_sink *)base;
    TR_SCOPED_ARENA(arena);
    tr_path directory;
    TR_TRY(tr_iceberg_resolve_file(self->handle, arena, tr_iceberg_get_data_directory(arena, self->delta.data.metadata),
                                   &directory, err));
    /* Vended credentials may not permit the listing. */
    tr_abandoned_filter filter = {is_own_file, tr_arena_printf(arena, "-%s-", self->sink_id), .fence = base->fence};
    if (tr_abort_abandoned_files(directory, &filter, err) != TR_OK)
        tr_notice(self->context->notices, "cannot remove the incomplete files of table '%s': %s",
                  self->spec->table->name, err->message);
    if (self->is_refresh && self->config.branch) tr_iceberg_remove_orphans(self->handle, nullptr);
    return tr_fence_verify(base->fence, err);
}

static void destroy_sink(tr_sink *base) {
    iceberg_sink *self = (iceberg_sink *)base;
    self->is_cancelled = true;
    (void)tr_async_task_wait(&self->maintenance, nullptr);
    tr_arena_destroy(self->arena);
}

/* ---- Creation ---- */

tr_status tr_iceberg_check_sink(const tr_table *table, const tr_context *context, tr_arena *arena,
                                tr_table_traits *traits, tr_error *err) {
    tr_iceberg_sink_config config = {};
    TR_TRY(tr_iceberg_check_declaration(arena, table, err));
    TR_TRY(tr_parse_table_options(table, context, tr_iceberg_sink_options, &config, err));
    if (tr_options_find(&table->options, TR_ICEBERG_METADATA_TABLE_OPTION))
        return tr_fail(err, TR_BAD_SQL, "the metadata table '%s' cannot be written", table->name);
    bool has_deletes = strcmp(tr_options_get_string(&table->options, "format-version", ""), "1") != 0;
    traits->upsert = has_deletes && table->primary_key.count > 0;
    if (traits->upsert) traits->changes = TR_UPSERTS;
    if (tr_options_find(&table->options, TR_MULTISET_OPTION)) traits->changes = TR_ALL_CHANGES;
    traits->can_overwrite = true;
    if (tr_iceberg_is_upsert_enabled(&table->options) && !traits->upsert)
        return tr_fail(err, TR_BAD_SQL, "upserts into table '%s' need a PRIMARY KEY, and a 'format-version' of 2 or 3",
                       table->name);
    return tr_read_sink_parallelism(table, context, traits, err);
}

/* The table's properties, overridden by the options of the declaration and of hints. */
static tr_options merge_properties(const iceberg_sink *self, const tr_iceberg_metadata *metadata) {
    static const char *const aliases[][2] = {{"target-file-size-bytes", "write.target-file-size-bytes"},
                                             {"compression-codec", "write.parquet.compression-codec"},
                                             {"compression-level", "write.parquet.compression-level"},
                                             {"write-format", "write.format.default"}};
    const tr_options *options = &self->spec->table->options;
    tr_options merged = {};
    const tr_options *layers[] = {&metadata->properties, options};
    for (size_t i = 0; i < TR_COUNT(layers); i++)
        for (int j = 0; j < layers[i]->count; j++)
            if (tr_starts_with(layers[i]->items[j].key, "write."))
                tr_options_set(&merged, self->arena, layers[i]->items[j]);
    for (size_t i = 0; i < TR_COUNT(aliases); i++) {
        const tr_option *option = tr_options_find(options, aliases[i][0]);
        if (option) tr_options_set(&merged, self->arena, (tr_option){aliases[i][1], option->value, option->pos});
    }
    /* Level 3 doubles a job's CPU time, for files that are a tenth smaller. A compaction still uses it. */
    if (strcasecmp(tr_options_get_string(&merged, "write.parquet.compression-codec", "zstd"), "zstd") == 0 &&
        !tr_options_find(&merged, "write.parquet.compression-level"))
        tr_options_set(&merged, self->arena, (tr_option){"write.parquet.compression-level", "1"});
    const char *format = tr_options_get_string(&merged, "write.format.default", TR_ICEBERG_PARQUET);
    if (strcasecmp(format, TR_ICEBERG_PARQUET) != 0)
        tr_notice(self->context->notices, "table '%s' is written as Parquet, since the format '%s' is not supported",
                  self->spec->table->name, format);
    return merged;
}

static tr_status plan_columns(iceberg_sink *self, const tr_iceberg_metadata *metadata, tr_iceberg_columns *stored,
                              tr_error *err) {
    const tr_iceberg_field *root = &metadata->schema->root;
    tr_fields fields = {self->spec->table->row->fields.items, self->spec->table->row->fields.count};
    if (self->is_multiset)
        TR_PUSH(self->arena, fields, (tr_field){TR_ROW_HASH_COLUMN, tr_type_from_kind(TR_VARBINARY)});
    tr_iceberg_columns declared;
    TR_TRY(tr_iceberg_bind_columns(self->arena, root, tr_type_make_row(self->arena, fields), true, &declared, err));
    for (int i = 0; i < root->children.count; i++) {
        const tr_iceberg_field *field = &root->children.items[i];
        column_source source = {tr_iceberg_find_column_index(declared, field->id)};
        if (field->kind == TR_ICEBERG_UNKNOWN || (source.input < 0 && !field->write_default && !field->is_required))
            continue;
        if (source.input >= 0) {
            TR_PUSH(self->arena, *stored,
                    (tr_iceberg_column){field, tr_iceberg_get_stored_type(self->arena, declared.items[source.input])});
        } else {
            TR_TRY(tr_iceberg_add_column(self->arena, field, stored, err));
            TR_TRY(tr_iceberg_make_default(self->arena, stored->items[stored->count - 1], field->write_default,
                                           &source.write_default, err));
        }
        TR_PUSH(self->arena, self->sources, source);
    }
    return TR_OK;
}

static tr_status configure_modification(iceberg_sink *self, const tr_iceberg_metadata *metadata, tr_error *err) {
    const tr_options *options = &self->spec->table->options;
    const char *verb = tr_options_get_string(options, TR_MODIFICATION_OPTION, nullptr);
    if (!verb) return TR_OK;
    if (metadata->format_version == 1)
        return tr_fail(err, TR_UNSUPPORTED, "%s needs a 'format-version' of 2 or 3", verb);
    if (tr_is_checkpointing_enabled(self->context))
        return tr_with_hint(err,
                            tr_fail(err, TR_UNSUPPORTED, "%s is one commit, and cannot run with checkpoints", verb),
                            "RESET 'execution.checkpointing.dir'");
    /* An UPDATE would restore a row that has been deleted since it was read. */
    int64_t base_sequence_number = INT64_MAX;
    self->only_deletes = strcmp(verb, "DELETE") == 0;
    if (!self->only_deletes)
        TR_TRY(tr_options_get_int(options, TR_MODIFICATION_BASE_OPTION, 0, INT64_MAX, &base_sequence_number, err));
    self->deletion = tr_iceberg_create_row_deletion(self->arena, base_sequence_number);
    return TR_OK;
}

static tr_status configure_writers(iceberg_sink *self, const tr_iceberg_metadata *metadata, tr_error *err) {
    const tr_table *table = self->spec->table;
    tr_iceberg_delta_config *delta = &self->delta;
    tr_iceberg_columns columns = {}, keys = {};
    TR_TRY(configure_modification(self, metadata, err));
    TR_TRY(plan_columns(self, metadata, &columns, err));
    delta->data = delta->deletes =
        (tr_iceberg_file_layout){self->handle, metadata, merge_properties(self, metadata),
                                 self->context->epoch ? nullptr : make_file_prefix(self, self->arena)};
    tr_ints key = self->is_multiset           ? tr_ints_make_range(self->arena, table->row->fields.count - 1, 2)
                  : self->spec->traits.upsert ? table->primary_key
                                              : (tr_ints){};
    for (int i = 0; i < columns.count && metadata->format_version > 1; i++) {
        if (tr_ints_find(key, self->sources.items[i].input) < 0) continue;
        TR_PUSH(self->arena, delta->key_columns, i);
        TR_PUSH(self->arena, keys, columns.items[i]);
    }
    bool is_upsert_table = tr_iceberg_is_upsert_enabled(&delta->data.properties);
    delta->is_upsert =
        !self->config.overwrites && tr_iceberg_is_enabled(&table->options, "upsert-enabled", is_upsert_table);
    if (self->is_refresh) delta->is_upsert = self->commit_delay_ms && self->spec->traits.upsert;
    if ((delta->is_upsert || self->spec->traits.upsert) && keys.count == 0)
        return tr_with_hint(
            err,
            tr_fail(err, TR_BAD_SQL, "the Iceberg table has format version %d, and is declared with %s PRIMARY KEY",
                    metadata->format_version, table->primary_key.count ? "a" : "upserts but no"),
            "upserts need a PRIMARY KEY and version 2 or 3; for version 1, declare 'format-version' = '1'");
    if (tr_options_find(&metadata->properties, "encryption.key-id"))
        return tr_fail(err, TR_UNSUPPORTED, "encrypted tables are not supported");
    TR_TRY(tr_iceberg_complete_layout(self->arena, &delta->data, TR_ICEBERG_DATA, columns, err));
    return tr_iceberg_complete_layout(self->arena, &delta->deletes, TR_ICEBERG_EQUALITY_DELETES, keys, err);
}

static void configure_refresh(iceberg_sink *self, const tr_iceberg_metadata *metadata) {
    const tr_options *options = &self->spec->table->options;
    self->is_refresh = true;
    self->is_multiset = tr_options_find(options, TR_MULTISET_OPTION);
    self->refresh = (tr_iceberg_refresh){self->handle, self->sink_id, self->spec, self->context->zone};
    self->config.overwrites = false;
    self->config.branch = tr_iceberg_find_refresh_branch(metadata, self->sink_id);
    if (tr_is_refreshed_continuously(options))
        self->commit_delay_ms = TR_MIN(tr_get_freshness_ms(options) / 2, CATCH_UP_COMMIT_DELAY_MS);
}

tr_status tr_iceberg_create_sink(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                 tr_arena *arena, tr_sink **sink, tr_error *err) {
    static const tr_sink_ops ops = {.open = open_writer,
                                    .write = write_rows,
                                    .prepare = prepare_output,
                                    .close = close_writer,
                                    .persist = claim_branch,
                                    .commit = commit_output,
                                    .abort = abort_output,
                                    .recover = recover_sink,
                                    .destroy = destroy_sink,
                                    .commit_group = commit_group};
    iceberg_sink *self = TR_NEW(arena, iceberg_sink);
    *self = (iceberg_sink){{.ops = &ops, .roll_interval_ms = ROLL_INTERVAL_MS},
                           arena,
                           spec,
                           context,
                           .sink_id = tr_arena_printf(arena, "%s-%d", job_id, spec->position)};
    TR_TRY(tr_parse_table_options(spec->table, nullptr, tr_iceberg_sink_options, &self->config, err));
    self->config.overwrites |= spec->overwrite;
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_open_declared_table(arena, spec->table, context, &self->handle, err));
    TR_TRY(tr_iceberg_get_table(self->handle, arena, false, &table, err));
    if (*table->metadata.uuid) self->base.target_id = table->metadata.uuid;
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_ref(&table->metadata, self->config.branch);
    if (tr_is_refreshed(&spec->table->options)) configure_refresh(self, &table->metadata);
    tr_status status = configure_writers(self, &table->metadata, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot write table '%s'", spec->table->name);
    /* Short jobs maintain a small table too, without each planning a scan of a large one. */
    int64_t file_count = snapshot ? tr_saturating_add(tr_iceberg_get_summary_count(snapshot, "total-data-files"),
                                                      tr_iceberg_get_summary_count(snapshot, "total-delete-files"))
                                  : 0;
    if (file_count <= MAX_INHERITED_FILES || self->is_refresh) self->unmaintained_file_count = file_count;
    *sink = &self->base;
    return status;
}
