/* changelog_source.h: reads a materialized table as a changelog that starts with its contents.
 *
 * The reader moves from one state of the main branch to a later one in a step, whose rows are the difference between
 * the two. A barrier passes only between steps, so a checkpoint holds a snapshot's ID, and never half of an update. A
 * step needs none of the snapshots in between, so a reader that lags or is suspended does not make the history grow. */
#pragma once

#include "connector/source.h"

/* False in batch mode, and if the options select snapshots themselves. */
bool tr_iceberg_reads_changelog(const tr_table *table, const tr_context *context);
/* As `create_source` of a tr_connector. */
tr_status tr_iceberg_create_changelog_source(const tr_scan_spec *scan, const tr_context *context,
                                             tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                             tr_error *err);
