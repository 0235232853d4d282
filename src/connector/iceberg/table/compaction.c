#include "connector/iceberg/table/compaction.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "connector/iceberg/table/file_writer.h"
#include "connector/iceberg/table/snapshot.h"
#include "connector/iceberg/table/task_reader.h"

enum {
    TINY_FILE_BYTES = 256 << 10,
    SMALL_FILE_BYTES = 64 << 20,
    MAX_INPUT_BYTES = 1 << 30, /* For one compaction. */
    DELETED_PERCENT_TO_REWRITE = 40,
    BATCH_ROWS = 1024,
};

typedef TR_LIST(const tr_iceberg_task *) task_list;

typedef struct {
    tr_arena *arena;
    int min_file_count;
    const atomic_bool *is_cancelled;
    const tr_iceberg_snapshot *snapshot;
    tr_iceberg_scan scan;
    tr_iceberg_file_layout layout;
    bool has_time_column;
    int64_t input_bytes;
    /* Sets of paths: the data files whose deletes are replaced, and among them those that are rewritten. */
    tr_iceberg_key_map affected, rewritten;
    tr_iceberg_change change;
    bool may_be_committed;
} compaction;

static bool contains_file(const tr_iceberg_key_map *set, const tr_iceberg_file *file) {
    return tr_iceberg_map_find(set, tr_bytes_from_string(file->path)) != nullptr;
}

static tr_status read_rows(const compaction *self, tr_iceberg_task_reader *reader, tr_iceberg_rows *rows,
                           tr_error *err) {
    if (*self->is_cancelled) return tr_fail(err, TR_CANCELLED, "the job has ended");
    return tr_iceberg_read_task(reader, rows, err);
}

/* ---- Data files ---- */

static bool has_time(const tr_iceberg_field *field) {
    for (int i = 0; i < field->children.count; i++)
        if (has_time(&field->children.items[i])) return true;
    return field->kind == TR_ICEBERG_TIME;
}

/* A TIME holds milliseconds, so another writer's microseconds would be lost. */
static bool can_rewrite(const compaction *self, const tr_iceberg_file *file) {
    return (strcmp(file->format, TR_ICEBERG_PARQUET) == 0 || strcmp(file->format, TR_ICEBERG_AVRO) == 0) &&
           (!self->has_time_column || tr_starts_with(tr_get_base_name(file->path), TR_ICEBERG_FILE_PREFIX));
}

static bool is_mostly_deleted(const tr_iceberg_task *task) {
    int64_t deleted_count = 0;
    for (int i = 0; i < task->position_deletes.count; i++)
        if (tr_iceberg_get_referenced_path(task->position_deletes.items[i]).data)
            deleted_count += task->position_deletes.items[i]->record_count;
    return deleted_count > task->file->record_count * DELETED_PERCENT_TO_REWRITE / 100;
}

static int compare_sizes(const void *a, const void *b) { return TR_COMPARE(*(const int64_t *)a, *(const int64_t *)b); }

/* The size of the largest file to merge, or -1. A file is merged only with as many bytes again of smaller ones, so a
 * row is rewritten a logarithmic number of times. */
static int64_t choose_size_limit(const compaction *self, task_list tasks) {
    int64_t *sizes = TR_RAW_ARRAY(self->arena, int64_t, tasks.count), total_bytes = 0, limit = -1;
    int64_t max_bytes = TR_MIN(SMALL_FILE_BYTES, self->layout.target_size_bytes / 2);
    for (int i = 0; i < tasks.count; i++) sizes[i] = tasks.items[i]->file->size_bytes;
    qsort(sizes, (size_t)tasks.count, sizeof *sizes, compare_sizes);
    for (int i = 0; i < tasks.count && sizes[i] <= max_bytes; total_bytes += sizes[i++])
        if (i + 1 >= self->min_file_count && sizes[i] <= TR_MAX(total_bytes, TINY_FILE_BYTES)) limit = sizes[i];
    return limit;
}

static tr_status copy_rows(compaction *self, const tr_iceberg_task *task, tr_iceberg_file_writer *writer,
                           tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_read_config config = {self->layout.handle, self->layout.metadata, self->layout.columns,
                                     .batch_rows = BATCH_ROWS};
    tr_iceberg_task_reader *reader;
    TR_TRY(tr_iceberg_open_task(arena, &config, (tr_iceberg_read_range){task, .end_offset = INT64_MAX}, &reader, err));
    tr_iceberg_rows rows;
    tr_status status;
    while ((status = read_rows(self, reader, &rows, err)) == TR_OK) {
        if (rows.batch.row_count == 0) continue;
        TR_TRY(tr_iceberg_prepare_file(writer, err));
        /* Equality deletes that are committed meanwhile must still apply to the rows. */
        writer->current->sequence_number = self->snapshot->sequence_number;
        TR_TRY(tr_iceberg_add_rows(writer, &rows.batch, err));
    }
    return status == TR_CLOSED ? TR_OK : status;
}

static tr_status compact_partition(compaction *self, task_list tasks, tr_error *err) {
    const tr_iceberg_file *first = tasks.items[0]->file;
    int64_t size_limit = choose_size_limit(self, tasks);
    tr_iceberg_file_writer writer = {&self->layout, self->arena, &self->change.added,
                                     tr_iceberg_find_spec(self->layout.metadata, first->spec_id), first->partition};
    TR_DEFER(tr_iceberg_discard_file, &writer);
    for (int i = 0; i < tasks.count && self->input_bytes < MAX_INPUT_BYTES; i++) {
        const tr_iceberg_file *file = tasks.items[i]->file;
        if (file->size_bytes > size_limit && !is_mostly_deleted(tasks.items[i])) continue;
        TR_TRY(copy_rows(self, tasks.items[i], &writer, err));
        self->input_bytes = tr_saturating_add(self->input_bytes, file->size_bytes);
        tr_iceberg_map_insert(&self->affected, tr_bytes_from_string(file->path));
        tr_iceberg_map_insert(&self->rewritten, tr_bytes_from_string(file->path));
        TR_PUSH(self->arena, self->change.removed, *file);
    }
    return tr_iceberg_end_file(&writer, err);
}

static tr_status compact_data(compaction *self, tr_error *err) {
    tr_iceberg_key_map by_partition = {self->arena, sizeof(task_list)};
    TR_LIST(task_list *) partitions = {};
    for (int i = 0; i < self->scan.tasks.count; i++) {
        const tr_iceberg_task *task = &self->scan.tasks.items[i];
        if (!can_rewrite(self, task->file)) continue;
        task_list *tasks = tr_iceberg_map_insert(&by_partition, task->file->partition_key);
        if (tasks->count == 0) TR_PUSH(self->arena, partitions, tasks);
        TR_PUSH(self->arena, *tasks, task);
    }
    /* The partitions that are being written come last. */
    for (int i = partitions.count - 1; i >= 0; i--) TR_TRY(compact_partition(self, *partitions.items[i], err));
    return TR_OK;
}

/* ---- Delete files ---- */

static tr_status find_deleted_positions(compaction *self, const tr_iceberg_task *task, tr_iceberg_positions *positions,
                                        tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_read_config config = {self->layout.handle, self->layout.metadata, .batch_rows = BATCH_ROWS};
    tr_iceberg_read_range range = {&(tr_iceberg_task){task->file}, task, .end_offset = INT64_MAX};
    tr_iceberg_task_reader *reader;
    TR_TRY(tr_iceberg_open_task(arena, &config, range, &reader, err));
    tr_iceberg_rows rows;
    tr_status status;
    while ((status = read_rows(self, reader, &rows, err)) == TR_OK)
        for (size_t row = 0; row < rows.batch.row_count; row++)
            tr_iceberg_add_position(self->arena, positions, rows.positions[row]);
    return status == TR_CLOSED ? TR_OK : status;
}

static tr_status compact_deletes(compaction *self, tr_error *err) {
    tr_arena *arena = self->arena;
    int64_t equality_file_count = 0, equality_row_count = 0;
    for (int i = 0; i < self->scan.delete_files.count; i++) {
        if (self->scan.delete_files.items[i]->content != TR_ICEBERG_EQUALITY_DELETES) continue;
        equality_file_count++;
        equality_row_count = tr_saturating_add(equality_row_count, self->scan.delete_files.items[i]->record_count);
    }
    bool converts_equalities =
        equality_file_count >= self->min_file_count || equality_row_count >= TR_ICEBERG_MAX_EQUALITY_DELETES;
    bool keeps_equalities = false;
    tr_iceberg_key_map kept = {arena};
    tr_iceberg_deleted_row_sets sets = {};
    for (int i = 0; i < self->scan.tasks.count; i++) {
        const tr_iceberg_task *task = &self->scan.tasks.items[i];
        if (contains_file(&self->rewritten, task->file)) continue;
        if ((task->equality_deletes.count && converts_equalities) ||
            task->position_deletes.count >= self->min_file_count) {
            tr_iceberg_deleted_rows *set = TR_NEW(arena, tr_iceberg_deleted_rows);
            set->file = task->file;
            TR_TRY(find_deleted_positions(self, task, &set->positions, err));
            if (set->positions.count) TR_PUSH(arena, sets, set);
            tr_iceberg_map_insert(&self->affected, tr_bytes_from_string(task->file->path));
            continue;
        }
        keeps_equalities |= task->equality_deletes.count > 0;
        for (int j = 0; j < task->position_deletes.count; j++)
            tr_iceberg_map_insert(&kept, tr_iceberg_get_file_key(arena, task->position_deletes.items[j]));
    }
    if (self->affected.count == 0 && !converts_equalities) return TR_OK;
    for (int i = 0; i < self->scan.delete_files.count; i++) {
        const tr_iceberg_file *file = self->scan.delete_files.items[i];
        if (file->content == TR_ICEBERG_EQUALITY_DELETES
                ? !keeps_equalities
                : !tr_iceberg_map_find(&kept, tr_iceberg_get_file_key(arena, file)))
            TR_PUSH(arena, self->change.removed, *file);
    }
    /* Other engines' rewrites look for conflicting position deletes only in snapshots that are not "replace". */
    if (sets.count) self->change.operation = "overwrite";
    return tr_iceberg_write_position_deletes(&self->layout, arena, sets, &self->change.added, err);
}

/* ---- The commit ---- */

static tr_status build_change(void *user, tr_arena *arena, const tr_iceberg_table *base,
                              const tr_iceberg_snapshot *parent, tr_iceberg_change *change, json_t *updates,
                              tr_error *err) {
    compaction *self = user;
    tr_iceberg_snapshots newer = tr_iceberg_list_ancestors(arena, &base->metadata, parent, self->snapshot->id);
    int64_t start_id = newer.count ? newer.items[newer.count - 1]->parent_id : tr_iceberg_get_snapshot_id(parent);
    if (start_id != self->snapshot->id || base->metadata.format_version != self->layout.metadata->format_version)
        return TR_OK;
    tr_iceberg_files files;
    TR_TRY(tr_iceberg_list_live_files(self->layout.handle, arena, &base->metadata, parent, &files, err));
    tr_iceberg_key_map live = {arena};
    size_t affected_count = 0;
    for (int i = 0; i < files.count; i++) {
        const tr_iceberg_file *file = &files.items[i];
        tr_iceberg_map_insert(&live, tr_iceberg_get_file_key(arena, file));
        affected_count += contains_file(&self->affected, file);
        if (file->content != TR_ICEBERG_POSITION_DELETES ||
            file->file_sequence_number <= self->snapshot->sequence_number)
            continue;
        tr_bytes path = tr_iceberg_get_referenced_path(file);
        if (!path.data || tr_iceberg_map_find(&self->affected, path)) return TR_OK;
    }
    for (int i = 0; i < self->change.removed.count; i++)
        if (!tr_iceberg_map_find(&live, tr_iceberg_get_file_key(arena, &self->change.removed.items[i]))) return TR_OK;
    if (affected_count != self->affected.count) return TR_OK;
    self->may_be_committed = true;
    *change = self->change;
    return TR_OK;
}

static tr_status run_compaction(compaction *self, const char *branch, tr_error *err) {
    tr_arena *arena = self->arena;
    const tr_iceberg_metadata *metadata = self->layout.metadata;
    const tr_iceberg_field *root = &metadata->schema->root;
    tr_iceberg_columns columns = {};
    for (int i = 0; i < root->children.count; i++)
        if (root->children.items[i].kind != TR_ICEBERG_UNKNOWN)
            TR_TRY(tr_iceberg_add_column(arena, &root->children.items[i], &columns, err));
    for (size_t i = 0; metadata->format_version >= 3 && i < TR_COUNT(tr_iceberg_lineage_fields); i++)
        TR_TRY(tr_iceberg_add_column(arena, &tr_iceberg_lineage_fields[i], &columns, err));
    self->has_time_column = has_time(root);
    TR_TRY(tr_iceberg_complete_layout(arena, &self->layout, TR_ICEBERG_DATA, columns, err));
    TR_TRY(
        tr_iceberg_plan_scan(self->layout.handle, arena, metadata, self->snapshot, nullptr, false, &self->scan, err));
    TR_TRY(compact_data(self, err));
    TR_TRY(compact_deletes(self, err));
    if (self->change.removed.count == 0) return TR_OK;
    TR_PUSH(arena, self->change.summary, (tr_option){TR_ICEBERG_COMPACTION_KEY, "true"});
    return tr_iceberg_commit_snapshot(self->layout.handle, branch, build_change, self, err);
}

tr_status tr_iceberg_compact(tr_iceberg_handle *handle, const char *branch, int min_file_count,
                             const atomic_bool *is_cancelled, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_get_table(handle, arena, false, &table, err));
    compaction self = {
        arena,
        min_file_count,
        is_cancelled,
        tr_iceberg_find_ref(&table->metadata, branch),
        .layout = {handle, &table->metadata, table->metadata.properties, TR_ICEBERG_FILE_PREFIX "compacted"},
        .affected = {arena},
        .rewritten = {arena},
        .change = {"replace"}};
    if (!self.snapshot) return TR_OK;
    tr_status status = run_compaction(&self, branch, err);
    for (int i = 0; i < self.change.added.count && !self.may_be_committed; i++)
        tr_iceberg_remove_file(table, self.change.added.items[i].path);
    return status;
}
