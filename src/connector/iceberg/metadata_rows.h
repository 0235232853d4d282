/* metadata_rows.h: the rows of the metadata tables, as JSON arrays in the order of the columns in metadata_tables.c. */
#pragma once

#include "connector/iceberg/table/handle.h"

typedef struct {
    tr_arena *arena;
    const char *name; /* Of the metadata table. With the prefix "all_", it covers every snapshot. */
    tr_iceberg_handle *handle;
    const tr_iceberg_metadata *metadata;
    const char *metadata_location;
    const tr_iceberg_snapshot *snapshot;
    const tr_iceberg_field *readable_metrics; /* That column, or nullptr if it is not read. */
    json_t *rows;
} tr_iceberg_listing;

/* Each appends to `self->rows`. */
tr_status tr_iceberg_list_snapshot_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_history_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_metadata_log_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_ref_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_manifest_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_file_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_entry_rows(const tr_iceberg_listing *self, tr_error *err);
tr_status tr_iceberg_list_partition_rows(const tr_iceberg_listing *self, tr_error *err);
