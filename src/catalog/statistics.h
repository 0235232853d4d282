/* statistics.h: the statistics of a table, which are options of its definition. Connectors never see them. */
#pragma once

#include "catalog/definition.h"

/* Catalogs store these keys. */
#define TR_STATISTICS_PREFIX "tailrace.statistics."
#define TR_ROW_COUNT_OPTION TR_STATISTICS_PREFIX "row-count"

typedef enum { TR_DISTINCT_COUNT, TR_MINIMUM, TR_MAXIMUM } tr_statistic;

const char *tr_make_statistic_key(tr_arena *arena, const char *column_name, tr_statistic statistic);
bool tr_has_range_statistics(const tr_type *type);
/* Overrides the estimates in `traits` with those in `options`. `row` is that of the connector's table. */
tr_status tr_apply_statistics(tr_arena *arena, const tr_options *options, const tr_type *row, tr_table_traits *traits,
                              tr_error *err);
