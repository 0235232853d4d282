/* expiry.h: removes old snapshots, and the files that only they refer to. */
#pragma once

#include "connector/iceberg/table/handle.h"

/* Whether the table's properties set a maximum age. Without one, its history is kept. */
bool tr_iceberg_has_expiry(const tr_iceberg_metadata *metadata);
tr_status tr_iceberg_expire_snapshots(tr_iceberg_handle *handle, tr_error *err);

/* Removes the files that no snapshot refers to. It is best effort. Nothing else may be writing the table, except
 * files whose names have `kept_prefix`, which may be nullptr. */
void tr_iceberg_remove_orphans(tr_iceberg_handle *handle, const char *kept_prefix);

/* For a reader that needs only the snapshot at its position. It has two tags, each of which retains a short window of
 * snapshots. Unless one has `snapshot`, this moves a tag there: not the one with the reader's last checkpoint. A window
 * is released a week after the table has moved past it. */
tr_status tr_iceberg_retain_window(tr_iceberg_handle *handle, uint64_t reader_id, const tr_iceberg_snapshot *snapshot,
                                   int64_t checkpointed_sequence_number, tr_error *err);
/* Tags `snapshot_id` for a streaming reader, so that expiry keeps it and all later snapshots for a week. */
tr_status tr_iceberg_retain_for_reader(tr_iceberg_handle *handle, uint64_t reader_id, int64_t snapshot_id,
                                       tr_error *err);
