/* snapshot.h: commits a snapshot that adds and removes files. It merges small manifests on the way. */
#pragma once

#include "connector/iceberg/table/handle.h"

/* In the summary of a snapshot that changes files, but no row. */
#define TR_ICEBERG_COMPACTION_KEY "tailrace.compaction"

static inline bool tr_iceberg_changes_rows(const tr_iceberg_snapshot *snapshot) {
    return strcmp(snapshot->operation, "replace") != 0 &&
           !json_object_get(snapshot->summary, TR_ICEBERG_COMPACTION_KEY);
}

typedef struct {
    const char *operation; /* nullptr derives it from the files. */
    /* An added file inherits the snapshot's sequence number unless it has one. A removed file is live in the parent. */
    tr_iceberg_files added, removed;
    tr_options summary;
} tr_iceberg_change;

/* Describes the change to `parent`, which may be nullptr, for each attempt. It may append `updates` that commit with
 * the snapshot. A change without files commits nothing. */
typedef tr_status tr_iceberg_change_builder(void *user, tr_arena *arena, const tr_iceberg_table *base,
                                            const tr_iceberg_snapshot *parent, tr_iceberg_change *change,
                                            json_t *updates, tr_error *err);

/* A missing `branch` starts from the main one. */
tr_status tr_iceberg_commit_snapshot(tr_iceberg_handle *handle, const char *branch,
                                     tr_iceberg_change_builder *build_change, void *user, tr_error *err);

/* The data files and delete files of `snapshot`, which may be nullptr. */
tr_status tr_iceberg_list_live_files(tr_iceberg_handle *handle, tr_arena *arena, const tr_iceberg_metadata *metadata,
                                     const tr_iceberg_snapshot *snapshot, tr_iceberg_files *files, tr_error *err);
/* Identifies a file within its table. A path does not, since deletion vectors share one. */
tr_bytes tr_iceberg_get_file_key(tr_arena *arena, const tr_iceberg_file *file);
