/* scan.h: plans the scan of a snapshot: its data files, each with the delete files that apply to it. */
#pragma once

#include <pthread.h>

#include "connector/iceberg/table/handle.h"
#include "connector/iceberg/table/key_map.h"
#include "connector/iceberg/table/pruning.h"

typedef TR_LIST(const tr_iceberg_file *) tr_iceberg_file_list;

/* The equality delete files with the same partition and the same columns. The first reader loads them all. */
typedef struct tr_iceberg_equality_group {
    tr_iceberg_columns columns;
    tr_iceberg_file_list files;
    pthread_mutex_t lock;
    bool is_loaded;
    tr_iceberg_key_map sequence_numbers; /* For each encoded key, the highest that deletes it: an int64_t. */
} tr_iceberg_equality_group;
typedef TR_LIST(tr_iceberg_equality_group *) tr_iceberg_equality_groups;

typedef struct {
    const tr_iceberg_file *file;
    tr_iceberg_file_list position_deletes;
    tr_iceberg_equality_groups equality_deletes;
    int64_t last_delete_sequence_number; /* Of the last commit that has added one that may apply; otherwise 0. */
} tr_iceberg_task;

typedef struct {
    TR_LIST(tr_iceberg_task) tasks; /* In order of sequence number. */
    tr_iceberg_file_list delete_files;
    tr_iceberg_key_map task_indexes;
} tr_iceberg_scan;

/* `snapshot` and `filter` may be nullptr. With `is_incremental`, the scan has only the data files that `snapshot` has
 * added, and no deletes. */
tr_status tr_iceberg_plan_scan(tr_iceberg_handle *handle, tr_arena *arena, const tr_iceberg_metadata *metadata,
                               const tr_iceberg_snapshot *snapshot, const tr_iceberg_filter *filter,
                               bool is_incremental, tr_iceberg_scan *scan, tr_error *err);
const tr_iceberg_task *tr_iceberg_find_task(const tr_iceberg_scan *scan, const char *path); /* Or nullptr. */
/* The one data file that a position delete file is for. `data` is nullptr if there may be several. */
tr_bytes tr_iceberg_get_referenced_path(const tr_iceberg_file *deletes);
