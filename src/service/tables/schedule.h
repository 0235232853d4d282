/* schedule.h: when a full refresh is due, and which partition it replaces. Periods have the length of the freshness,
 * and are aligned in the table's time zone. Times are in milliseconds since 1970. */
#pragma once

#include "catalog/definition.h"
#include "column/zone.h"

/* Checks the options 'partition.fields.COLUMN.date-formatter' of `table`. */
tr_status tr_check_date_formatters(const tr_catalog_table *table, tr_error *err);
bool tr_has_date_formatters(const tr_catalog_table *table);

int64_t tr_get_period_start_ms(const tr_catalog_table *table, const tr_zone *zone, int64_t time_ms);
/* The next refresh of a table that has every period before `covered_ms`, which is earlier than the start of the current
 * one. As in Flink, it replaces the partition of a period that has ended. Periods of one partition are combined.
 * Returns the end of the last of them. `*partition` maps each column with a formatter to a SQL literal. */
int64_t tr_plan_next_period(tr_arena *arena, const tr_catalog_table *table, const tr_zone *zone, int64_t covered_ms,
                            int64_t now_ms, tr_options *partition);
