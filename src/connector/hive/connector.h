/* connector.h: the tables of a Hive catalog. The filesystem connector reads and writes their files, and the metastore
 * supplies the location, the format and the partitions. */
#pragma once

#include "connector/hive/metastore.h"
#include "connector/registry.h"

/* The options with which a catalog identifies a table to the connector. */
#define TR_HIVE_CATALOG_CONF_DIR_OPTION "catalog." TR_HIVE_CONF_DIR_OPTION
#define TR_HIVE_DATABASE_OPTION "catalog.database"
#define TR_HIVE_TABLE_OPTION "catalog.table"

#define TR_HIVE_STREAMING_OPTION "streaming-source.enable"
#define TR_HIVE_MONITOR_INTERVAL_OPTION "streaming-source.monitor-interval"

/* Opens the metastore that `options` name, and fetches the table. */
tr_status tr_hive_load_table(tr_arena *arena, const tr_options *options, const tr_options *settings,
                             tr_metastore **metastore, tr_hive_value **table, tr_error *err);
tr_status tr_hive_create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                                tr_lookup **lookup, tr_error *err);
