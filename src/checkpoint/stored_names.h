/* stored_names.h: the strings in the names and the contents of checkpoint files. They are part of the format, so a
 * value must never change. docs/checkpoints.md describes the files. */
#pragma once

/* File and directory names. A number follows each prefix. state/run_directory.h has that of runs. */
static constexpr char TR_JOB_PREFIX[] = "job-";
static constexpr char TR_MANIFEST_PREFIX[] = "checkpoint-";
static constexpr char TR_SAVEPOINT_PREFIX[] = "savepoint-";
static constexpr char TR_RESERVATION_PREFIX[] = "reserved-";
static constexpr char TR_OWNER_FILE_NAME[] = "owner";

/* The start of the first line of a file. */
static constexpr char TR_MANIFEST_MAGIC[] = "tailrace checkpoint ";
static constexpr char TR_OWNER_TOKEN_PREFIX[] = "tailrace owner 1 ";

/* The JSON keys of a manifest. A key that several objects have is listed under the first. */

/* Of a manifest. */
static constexpr char TR_MANIFEST_KEY_NUMBER[] = "number";
static constexpr char TR_MANIFEST_KEY_WRITTEN_MS[] = "written_ms";
static constexpr char TR_MANIFEST_KEY_JOB_ID[] = "job";
static constexpr char TR_MANIFEST_KEY_ORIGIN[] = "origin";
static constexpr char TR_MANIFEST_KEY_QUERY[] = "query";
static constexpr char TR_MANIFEST_KEY_EARLIER_QUERIES[] = "earlier_queries";
static constexpr char TR_MANIFEST_KEY_BATCH_MODE[] = "batch_mode";
static constexpr char TR_MANIFEST_KEY_FINISHED[] = "finished";
static constexpr char TR_MANIFEST_KEY_ZONE[] = "zone";
static constexpr char TR_MANIFEST_KEY_RUNS[] = "runs";
static constexpr char TR_MANIFEST_KEY_NODES[] = "nodes";
static constexpr char TR_MANIFEST_KEY_PLAN[] = "plan";
static constexpr char TR_MANIFEST_KEY_DESCRIPTOR[] = "descriptor";
static constexpr char TR_MANIFEST_KEY_INITIAL[] = "initial";

/* Of a job descriptor. */
static constexpr char TR_MANIFEST_KEY_NAME[] = "name";
static constexpr char TR_MANIFEST_KEY_TEXT_HASH[] = "text";
static constexpr char TR_MANIFEST_KEY_GROUP_FILTERS[] = "group_filters";
static constexpr char TR_MANIFEST_KEY_SOURCES[] = "sources";
static constexpr char TR_MANIFEST_KEY_SINKS[] = "sinks";
static constexpr char TR_MANIFEST_KEY_UPCOMING_TEXTS[] = "upcoming_texts";
static constexpr char TR_MANIFEST_KEY_CONCURRENT_QUERIES[] = "concurrent_queries";
static constexpr char TR_MANIFEST_KEY_REPLACED_QUERY[] = "replaced_query";

/* Of a source or sink. */
static constexpr char TR_MANIFEST_KEY_NODE_ID[] = "node";
static constexpr char TR_MANIFEST_KEY_TABLE[] = "table";
static constexpr char TR_MANIFEST_KEY_KIND[] = "kind";
static constexpr char TR_MANIFEST_KEY_KEYS[] = "keys";
static constexpr char TR_MANIFEST_KEY_RANGE[] = "range";

/* Of a node. */
static constexpr char TR_MANIFEST_KEY_ID[] = "id";
static constexpr char TR_MANIFEST_KEY_IDENTITY[] = "identity";
static constexpr char TR_MANIFEST_KEY_LABEL[] = "label";
static constexpr char TR_MANIFEST_KEY_WATERMARK_MS[] = "watermark_ms";
static constexpr char TR_MANIFEST_KEY_STATES[] = "states";
static constexpr char TR_MANIFEST_KEY_SCALARS[] = "numbers";
static constexpr char TR_MANIFEST_KEY_SPLITS[] = "splits";
static constexpr char TR_MANIFEST_KEY_PENDING[] = "pending";
static constexpr char TR_MANIFEST_KEY_SPOOL_FILES[] = "spool_files";
static constexpr char TR_MANIFEST_KEY_TARGET_ID[] = "target_id";

/* Of a state. */
static constexpr char TR_MANIFEST_KEY_VALUE_BYTES[] = "value_bytes";
static constexpr char TR_MANIFEST_KEY_BTREE_COUNT[] = "row_sets";
static constexpr char TR_MANIFEST_KEY_BUFFER_COUNT[] = "buffers";
static constexpr char TR_MANIFEST_KEY_TRANSIENT[] = "transient";
static constexpr char TR_MANIFEST_KEY_KEY_TYPE[] = "key_type";
static constexpr char TR_MANIFEST_KEY_ROW_TYPES[] = "row_types";

/* Of a scalar state. */
static constexpr char TR_MANIFEST_KEY_VALUES[] = "values";

/* Of a split. */
static constexpr char TR_MANIFEST_KEY_POSITION[] = "position";
static constexpr char TR_MANIFEST_KEY_DONE[] = "done";

/* The start of the identities and labels of scans and sinks, in a manifest that has no job descriptor. */
static constexpr char TR_V1_SCAN_IDENTITY_PREFIX[] = "Scan:";
static constexpr char TR_V1_SINK_IDENTITY_PREFIX[] = "Sink:";
static constexpr char TR_V1_SCAN_LABEL_PREFIX[] = "FROM ";
static constexpr char TR_V1_SINK_LABEL_PREFIX[] = "INSERT INTO ";
