/* compaction.h: keeps the number of a table's files bounded. It merges small data files, rewrites those with many
 * deleted rows, and replaces equality deletes with position deletes, which needs only the key columns. */
#pragma once

#include <stdatomic.h>

#include "connector/iceberg/table/handle.h"

#define TR_ICEBERG_FILE_PREFIX                                                                                         \
    "tailrace-" /* Starts the name of each data file and delete file that is written here.                             \
                 */

/* This many equality deletes are converted even if they are in few files, since each scan loads them. */
constexpr int64_t TR_ICEBERG_MAX_EQUALITY_DELETES = 50'000;

/* Commits at most one snapshot. It gives up, with TR_OK, if another commit has changed the files that it has read, and
 * returns TR_CANCELLED once `*is_cancelled` is set. `min_file_count` files are needed for a merge. */
tr_status tr_iceberg_compact(tr_iceberg_handle *handle, const char *branch, int min_file_count,
                             const atomic_bool *is_cancelled, tr_error *err);
