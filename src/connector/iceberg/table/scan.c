#include "connector/iceberg/table/scan.h"

#include <stdlib.h>

#include "base/io_executor.h"

/* The delete files of a partition, or those for one data file. */
typedef struct {
    tr_iceberg_file_list positions;
    tr_iceberg_equality_groups groups;
} delete_set;

typedef struct {
    tr_arena *arena;
    const tr_iceberg_metadata *metadata;
    int64_t snapshot_id;
    tr_iceberg_key_map by_partition, by_path; /* Of delete_set. */
    delete_set global;
} delete_index;

tr_bytes tr_iceberg_get_referenced_path(const tr_iceberg_file *deletes) {
    if (deletes->referenced_path) return tr_bytes_from_string(deletes->referenced_path);
    const tr_iceberg_column_metrics *paths = tr_iceberg_find_metrics(deletes, TR_ICEBERG_DELETE_PATH_ID);
    return paths && paths->upper.data && tr_bytes_equal(paths->lower, paths->upper) ? paths->lower : (tr_bytes){};
}

const tr_iceberg_task *tr_iceberg_find_task(const tr_iceberg_scan *scan, const char *path) {
    const int *index = tr_iceberg_map_find(&scan->task_indexes, tr_bytes_from_string(path));
    return index ? &scan->tasks.items[*index] : nullptr;
}

static bool is_top_level(const tr_iceberg_metadata *metadata, int field_id) {
    for (int i = 0; i < metadata->schemas.count; i++)
        for (int j = 0; j < metadata->schemas.items[i].root.children.count; j++)
            if (metadata->schemas.items[i].root.children.items[j].id == field_id) return true;
    return false;
}

static tr_status add_equality_file(delete_index *self, delete_set *set, const tr_iceberg_file *file, tr_error *err) {
    for (int i = 0; i < set->groups.count; i++) {
        tr_iceberg_equality_group *group = set->groups.items[i];
        tr_ints ids = group->files.items[0]->equality_ids;
        if (ids.count != file->equality_ids.count ||
            memcmp(ids.items, file->equality_ids.items, (size_t)ids.count * sizeof(int)) != 0)
            continue;
        TR_PUSH(self->arena, group->files, file);
        return TR_OK;
    }
    if (file->equality_ids.count == 0)
        return tr_fail(err, TR_BAD_DATA, "the equality delete file '%s' has no field IDs", file->path);
    tr_iceberg_equality_group *group = TR_NEW(self->arena, tr_iceberg_equality_group);
    *group = (tr_iceberg_equality_group){.lock = PTHREAD_MUTEX_INITIALIZER,
                                         .sequence_numbers = {tr_arena_create_child(self->arena), sizeof(int64_t)}};
    for (int i = 0; i < file->equality_ids.count; i++) {
        int id = file->equality_ids.items[i];
        if (!is_top_level(self->metadata, id))
            return tr_fail(err, TR_UNSUPPORTED,
                           "the equality delete file '%s' uses field %d, which is not a top-level column", file->path,
                           id);
        TR_TRY(tr_iceberg_add_column(self->arena, tr_iceberg_find_field_in_history(self->metadata, id), &group->columns,
                                     err));
    }
    TR_PUSH(self->arena, group->files, file);
    TR_PUSH(self->arena, set->groups, group);
    return TR_OK;
}

static tr_status index_delete_file(delete_index *self, const tr_iceberg_spec *spec, const tr_iceberg_file *file,
                                   tr_error *err) {
    if (file->content == TR_ICEBERG_EQUALITY_DELETES)
        return add_equality_file(self,
                                 tr_iceberg_is_unpartitioned(spec)
                                     ? &self->global
                                     : tr_iceberg_map_insert(&self->by_partition, file->partition_key),
                                 file, err);
    tr_bytes path = tr_iceberg_get_referenced_path(file);
    delete_set *set = path.data ? tr_iceberg_map_insert(&self->by_path, path)
                                : tr_iceberg_map_insert(&self->by_partition, file->partition_key);
    TR_PUSH(self->arena, set->positions, file);
    return TR_OK;
}

static void attach_deletes(const delete_index *self, const delete_set *set, tr_iceberg_task *task) {
    const tr_iceberg_file *data = task->file;
    for (int i = 0; set && i < set->positions.count; i++) {
        const tr_iceberg_file *deletes = set->positions.items[i];
        if (deletes->sequence_number < data->sequence_number) continue;
        TR_PUSH(self->arena, task->position_deletes, deletes);
        task->last_delete_sequence_number = TR_MAX(task->last_delete_sequence_number, deletes->file_sequence_number);
    }
    for (int i = 0; set && i < set->groups.count; i++) {
        tr_iceberg_equality_group *group = set->groups.items[i];
        bool is_used = false;
        for (int j = 0; j < group->files.count; j++) {
            const tr_iceberg_file *deletes = group->files.items[j];
            bool is_new = deletes->file_sequence_number > task->last_delete_sequence_number;
            bool applies = deletes->sequence_number > data->sequence_number && (!is_used || is_new);
            for (int k = 0; applies && k < group->columns.count; k++)
                applies = tr_iceberg_may_overlap(group->columns.items[k].field, data, deletes);
            is_used |= applies;
            if (applies && is_new) task->last_delete_sequence_number = deletes->file_sequence_number;
        }
        if (is_used) TR_PUSH(self->arena, task->equality_deletes, group);
    }
}

typedef struct {
    tr_iceberg_handle *handle;
    const tr_iceberg_metadata *metadata;
    const tr_iceberg_manifest *manifest;
    tr_arena *arena;
    tr_iceberg_files entries;
} manifest_request;

static tr_status read_manifest(void *argument, int index, tr_error *err) {
    manifest_request *request = (manifest_request *)argument + index;
    return tr_iceberg_read_manifest(request->handle, request->arena, request->metadata, request->manifest,
                                    &request->entries, err);
}

static int compare_tasks(const void *a, const void *b) {
    const tr_iceberg_file *x = ((const tr_iceberg_task *)a)->file, *y = ((const tr_iceberg_task *)b)->file;
    int order = TR_COMPARE(x->sequence_number, y->sequence_number);
    return order ? order : strcmp(x->path, y->path);
}

tr_status tr_iceberg_plan_scan(tr_iceberg_handle *handle, tr_arena *arena, const tr_iceberg_metadata *metadata,
                               const tr_iceberg_snapshot *snapshot, const tr_iceberg_filter *filter,
                               bool is_incremental, tr_iceberg_scan *scan, tr_error *err) {
    *scan = (tr_iceberg_scan){.task_indexes = {arena, sizeof(int)}};
    delete_index deletes = {arena,
                            metadata,
                            tr_iceberg_get_snapshot_id(snapshot),
                            {arena, sizeof(delete_set)},
                            {arena, sizeof(delete_set)}};
    tr_iceberg_manifests manifests;
    TR_TRY(tr_iceberg_read_manifest_list(handle, arena, snapshot, &manifests, err));
    TR_LIST(manifest_request) requests = {};
    for (int i = 0; i < manifests.count; i++) {
        const tr_iceberg_manifest *manifest = &manifests.items[i];
        const tr_iceberg_spec *spec = tr_iceberg_find_spec(metadata, manifest->spec_id);
        if (is_incremental && (manifest->has_deletes || manifest->snapshot_id != deletes.snapshot_id)) continue;
        if (tr_iceberg_has_live_files(manifest) && (!spec || tr_iceberg_may_match_manifest(filter, spec, manifest)))
            TR_PUSH(arena, requests, (manifest_request){handle, metadata, manifest, tr_arena_create_child(arena)});
    }
    /* Only an object store has the latency to repay the threads. */
    if (tr_is_remote_location(metadata->location))
        TR_TRY(tr_parallel_for(requests.count, read_manifest, requests.items, err));
    else
        for (int i = 0; i < requests.count; i++) TR_TRY(read_manifest(requests.items, i, err));

    for (int i = 0; i < requests.count; i++) {
        const tr_iceberg_spec *spec = tr_iceberg_find_spec(metadata, requests.items[i].manifest->spec_id);
        for (int j = 0; j < requests.items[i].entries.count; j++) {
            const tr_iceberg_file *file = &requests.items[i].entries.items[j];
            if (file->status == TR_ICEBERG_DELETED || (is_incremental && file->snapshot_id != deletes.snapshot_id) ||
                !tr_iceberg_may_match_file(filter, spec, file))
                continue;
            if (file->content == TR_ICEBERG_DATA) {
                TR_PUSH(arena, scan->tasks, (tr_iceberg_task){file});
            } else {
                TR_PUSH(arena, scan->delete_files, file);
                TR_TRY(index_delete_file(&deletes, spec, file, err));
            }
        }
    }
    if (scan->tasks.count) qsort(scan->tasks.items, (size_t)scan->tasks.count, sizeof(tr_iceberg_task), compare_tasks);
    for (int i = 0; i < scan->tasks.count; i++) {
        tr_iceberg_task *task = &scan->tasks.items[i];
        tr_bytes path = tr_bytes_from_string(task->file->path);
        *(int *)tr_iceberg_map_insert(&scan->task_indexes, path) = i;
        attach_deletes(&deletes, tr_iceberg_map_find(&deletes.by_path, path), task);
        attach_deletes(&deletes, tr_iceberg_map_find(&deletes.by_partition, task->file->partition_key), task);
        attach_deletes(&deletes, &deletes.global, task);
    }
    return TR_OK;
}
