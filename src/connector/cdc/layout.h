/* layout.h: keeps the layout of a captured table (scan.h) in step with its columns. */
#pragma once

#include "connector/cdc/scan.h"

/* Replaces the table's columns by a copy of `columns`, and makes a new layout. Fails if a column that the scan reads
 * has changed so that the rows emitted before may no longer be right. */
tr_status tr_cdc_table_set_columns(tr_cdc_table *table, tr_cdc_columns columns, tr_error *err);
/* `change` completes "column 'NAME' ...". Fails only if the scan reads the column, and has emitted rows of the table.
 */
tr_status tr_cdc_reject_column_change(const tr_cdc_table *table, const char *name, const char *change, tr_error *err);
/* The physical columns of the declared PRIMARY KEY. They are the key of a table that has none, if none can be NULL. */
tr_names tr_cdc_get_declared_key(const tr_cdc_scan *scan, tr_arena *arena);
/* Fails if no table of the scan has some column that it reads, other than its `added_columns`. */
tr_status tr_cdc_check_declared_columns(const tr_cdc_scan *scan, tr_error *err);
