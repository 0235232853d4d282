/* materialized.h: the options in which the definition of a materialized table holds its state, and that its connector
 * receives. SHOW CREATE omits them. Catalog files and the scripts of jobs store their keys and values. */
#pragma once

#include "catalog/definition.h"

#define TR_MATERIALIZED_PREFIX "tailrace.materialized."

#define TR_REFRESH_MODE_OPTION TR_MATERIALIZED_PREFIX "refresh-mode"
#define TR_CONTINUOUS_REFRESH "CONTINUOUS"
#define TR_FULL_REFRESH "FULL"
#define TR_FRESHNESS_OPTION TR_MATERIALIZED_PREFIX "freshness-ms"

/* Random; it tells the table from an earlier one of the same name. */
#define TR_TABLE_ID_OPTION TR_MATERIALIZED_PREFIX "id"
/* Incremented whenever the rows must be computed again from the start. */
#define TR_GENERATION_OPTION TR_MATERIALIZED_PREFIX "generation"
#define TR_REFRESH_STATE_OPTION TR_MATERIALIZED_PREFIX "state"
#define TR_REFRESH_ACTIVE "active"
#define TR_REFRESH_SUSPENDED "suspended"
#define TR_REFRESH_DROPPING "dropping"
/* Followed by a key: a setting of the session that defined the table, which each refresh applies. */
#define TR_SAVED_SETTING_PREFIX TR_MATERIALIZED_PREFIX "setting."

/* An updating query without a PRIMARY KEY has one of the next two. The first lists the indexes of physical columns that
 * are unique, as in "0,2". Readers do not see this key, since ALTER ... AS may change it. */
#define TR_DERIVED_KEY_OPTION TR_MATERIALIZED_PREFIX "key"
/* The sink receives each distinct row with its count, and stores one row for each copy. Two hidden columns identify a
 * copy: the hash of the row, and a number from 1 to the count. */
#define TR_MULTISET_OPTION TR_MATERIALIZED_PREFIX "multiset"
#define TR_ROW_HASH_COLUMN "_row_hash"
#define TR_ROW_ORDINAL_COLUMN "_row_ordinal"

/* A connector option, from the storage: the time of the current snapshot, in milliseconds since 1970. */
#define TR_REFRESH_TIME_OPTION "src-catalog.refresh-time-ms"
/* Likewise, for any table of an Iceberg catalog: the size of that snapshot's files, or 0 if there is none. */
#define TR_ICEBERG_SIZE_OPTION "src-catalog.table-size-bytes"
/* An Iceberg property: within the maximum age, expiry keeps only enough snapshots to retain every data file. */
#define TR_SPARSE_HISTORY_PROPERTY "tailrace.history.sparse"

constexpr int64_t TR_MIN_FRESHNESS_MS = 1000;
constexpr int64_t TR_MAX_FRESHNESS_MS = INT64_C(366) * 86'400'000;

static inline bool tr_is_valid_freshness(int64_t freshness_ms) {
    return freshness_ms >= TR_MIN_FRESHNESS_MS && freshness_ms <= TR_MAX_FRESHNESS_MS && freshness_ms % 1000 == 0;
}

/* Each takes the options of any table. */
bool tr_is_refreshed(const tr_options *options);
bool tr_is_refreshed_continuously(const tr_options *options);
int64_t tr_get_freshness_ms(const tr_options *options);
tr_ints tr_get_derived_key(tr_arena *arena, const tr_options *options);
/* Makes the connector read an Iceberg table as it does a materialized one. Returns false, and changes nothing, for any
 * other table and for one with the option `streaming`. */
bool tr_follow_commits(tr_arena *arena, tr_options *options, int64_t freshness_ms);

/* `type` with an integer of the same layout for each interval in it, which Iceberg lacks. It is `type` itself if that
 * has none. */
const tr_type *tr_substitute_intervals(tr_arena *arena, const tr_type *type);
/* A temporary table that reads and writes the storage of `table` in a session without its catalog. */
tr_catalog_table *tr_make_storage_table(tr_arena *arena, const tr_catalog_table *table);
/* A copy without the options whose keys start with `prefix`. It shares the others. */
tr_options tr_options_without_prefix(tr_arena *arena, const tr_options *options, const char *prefix);
