/* manifest.h: manifests, which list data and delete files, and manifest lists. */
#pragma once

#include "connector/iceberg/spec/metadata.h"

/* The values of both enumerations are those of the format. */
typedef enum { TR_ICEBERG_EXISTING, TR_ICEBERG_ADDED, TR_ICEBERG_DELETED } tr_iceberg_entry_status;
typedef enum { TR_ICEBERG_DATA, TR_ICEBERG_POSITION_DELETES, TR_ICEBERG_EQUALITY_DELETES } tr_iceberg_content;

#define TR_ICEBERG_PARQUET "PARQUET"
#define TR_ICEBERG_AVRO "AVRO"
#define TR_ICEBERG_PUFFIN "PUFFIN"

/* For a number that is unknown, or that a new entry inherits from its manifest. */
constexpr int64_t TR_ICEBERG_ABSENT = -1;

typedef struct {
    int field_id;
    int64_t size_bytes, value_count, null_count, nan_count; /* Each may be TR_ICEBERG_ABSENT. */
    tr_bytes lower, upper;                                  /* `data` is nullptr if there is no bound. */
} tr_iceberg_column_metrics;

/* A manifest entry. */
typedef struct {
    tr_iceberg_entry_status status;
    int64_t snapshot_id, sequence_number, file_sequence_number;

    tr_iceberg_content content;
    const char *path, *format;
    int spec_id;
    const tr_iceberg_value *partition;
    tr_bytes partition_key;
    int64_t record_count, size_bytes;
    TR_LIST(tr_iceberg_column_metrics) metrics;
    tr_bytes key_metadata; /* `data` is nullptr unless the file is encrypted. */
    TR_LIST(int64_t) split_offsets;
    tr_ints equality_ids;
    int64_t sort_order_id, first_row_id;
    const char *referenced_path;                /* The one data file that position deletes are for, or nullptr. */
    int64_t content_offset, content_size_bytes; /* Of a deletion vector within its Puffin file. */
} tr_iceberg_file;
typedef TR_LIST(tr_iceberg_file) tr_iceberg_files;

typedef struct {
    bool contains_null, contains_nan;
    tr_bytes lower, upper;
} tr_iceberg_partition_summary;

/* An entry of a manifest list. */
typedef struct {
    const char *path;
    int64_t size_bytes;
    int spec_id;
    bool has_deletes;
    int64_t sequence_number, min_sequence_number, snapshot_id;
    int64_t file_counts[3], row_counts[3]; /* By tr_iceberg_entry_status. Version 1 may leave them absent. */
    TR_LIST(tr_iceberg_partition_summary) partitions;
    tr_bytes key_metadata;
    int64_t first_row_id;
} tr_iceberg_manifest;
typedef TR_LIST(tr_iceberg_manifest) tr_iceberg_manifests;

/* An added Parquet file without a partition, whose optional numbers are absent. */
tr_iceberg_file tr_iceberg_make_file(tr_iceberg_content content, const char *path);
const tr_iceberg_column_metrics *tr_iceberg_find_metrics(const tr_iceberg_file *file, int field_id); /* Or nullptr. */
static inline bool tr_iceberg_is_deletion_vector(const tr_iceberg_file *file) {
    return strcmp(file->format, TR_ICEBERG_PUFFIN) == 0;
}
static inline bool tr_iceberg_has_live_files(const tr_iceberg_manifest *manifest) {
    return manifest->file_counts[TR_ICEBERG_ADDED] != 0 || manifest->file_counts[TR_ICEBERG_EXISTING] != 0;
}

/* The results share nothing with the arguments. Entries inherit their absent numbers from `manifest`. */
tr_status tr_iceberg_decode_manifest(tr_arena *arena, tr_bytes content, const tr_iceberg_manifest *manifest,
                                     const tr_iceberg_spec *spec, tr_iceberg_files *files, tr_error *err);
tr_status tr_iceberg_decode_manifest_list(tr_arena *arena, tr_bytes content, tr_iceberg_manifests *manifests,
                                          tr_error *err);

/* `files` is not empty, and has either data files or delete files of `spec`. */
tr_status tr_iceberg_encode_manifest(const tr_iceberg_metadata *metadata, const tr_iceberg_spec *spec,
                                     tr_iceberg_files files, tr_buffer *out, tr_error *err);
/* The list entry of such a manifest that `snapshot` adds, without `path` and `size_bytes`. */
tr_iceberg_manifest tr_iceberg_summarize_manifest(tr_arena *arena, const tr_iceberg_spec *spec, tr_iceberg_files files,
                                                  const tr_iceberg_snapshot *snapshot);
/* No count of `manifests` is absent. */
tr_status tr_iceberg_encode_manifest_list(const tr_iceberg_metadata *metadata, const tr_iceberg_snapshot *snapshot,
                                          tr_iceberg_manifests manifests, tr_buffer *out, tr_error *err);
