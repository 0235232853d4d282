/* stored_names.h: the strings that are part of the checkpoint format. A constant may be renamed, but its value never
 * changes: tests/unit/stored_names_test.c pins each one, and the spellings of the plan's enums too. */
#pragma once

/* Names of maps and timer queues. A state's ID is the hash of "<operator identity>/<declaration index>/<name>". */

/* Aggregates. */
constexpr char TR_STATE_GROUPS[] = "groups";
constexpr char TR_STATE_CLOSING_WINDOW[] = "closing window";
constexpr char TR_STATE_ACCUMULATED_INPUTS[] = "accumulated inputs";
constexpr char TR_STATE_TRIGGERED_GROUPS[] = "triggered groups";

/* Session windows, as a table function and in an aggregate. */
constexpr char TR_STATE_SESSIONS[] = "sessions";
constexpr char TR_STATE_SESSION_END_TIMERS[] = "session ends";

/* OVER windows. */
constexpr char TR_STATE_OVER_PARTITIONS[] = "partitions";
constexpr char TR_STATE_OVER_CHANGED_PARTITIONS[] = "changed";
constexpr char TR_STATE_OVER_ROW_TIMERS[] = "row times";

/* Joins. */
constexpr char TR_STATE_JOIN_LEFT_ROWS[] = "left rows";
constexpr char TR_STATE_JOIN_RIGHT_ROWS[] = "right rows";
constexpr char TR_STATE_JOIN_RIGHT_COUNTS[] = "right counts";
constexpr char TR_STATE_JOIN_ROWS[] = "rows";
constexpr char TR_STATE_JOIN_ROWS_AND_VERSIONS[] = "rows and versions";
constexpr char TR_STATE_JOIN_PARTITIONS[] = "partitions";
constexpr char TR_STATE_JOIN_LEFT_BUILT_PARTITIONS[] = "left-built partitions";
constexpr char TR_STATE_JOIN_PARTITION_BLOCKS[] = "partition blocks";
constexpr char TR_STATE_JOIN_INDEXED_ROWS[] = "indexed rows";
constexpr char TR_STATE_JOIN_SCALAR_ROW[] = "scalar row";
constexpr char TR_STATE_FAILED_ROWS[] = "failed rows";
constexpr char TR_STATE_JOIN_EARLY_ROWS[] = "early rows";
constexpr char TR_STATE_JOIN_EMITTED_MATCHES[] = "emitted matches";
constexpr char TR_STATE_JOIN_EARLY_FIRE_TIMERS[] = "early fire timers";

/* Sorts and Top-N. */
constexpr char TR_STATE_SORT_BLOCKS[] = "sorted blocks";
constexpr char TR_STATE_SORT_ROW_COUNTS[] = "row counts";
constexpr char TR_STATE_RANK_ROWS[] = "top rows";

/* MATCH_RECOGNIZE. */
constexpr char TR_STATE_MATCH_PARTITIONS[] = "partial matches";
constexpr char TR_STATE_MATCH_DUE_TIMERS[] = "due partitions";
constexpr char TR_STATE_MATCH_HOLD_TIMERS[] = "held matches";

/* Changelog operators. */
constexpr char TR_STATE_NORMALIZE_ROWS[] = "current rows";
constexpr char TR_STATE_MATERIALIZE_ROWS[] = "standing rows";
constexpr char TR_STATE_MEMOIZE_VALUES[] = "emitted values";
constexpr char TR_STATE_VERIFIED_ROW_COUNTS[] = "sparse rows";

/* Stream functions. */
constexpr char TR_STATE_SAMPLE_RECENT_ROWS[] = "recent rows";
constexpr char TR_STATE_GRAPH_VERTEX_IDS[] = "vertex numbers";
constexpr char TR_STATE_COMPONENTS_FOREST[] = "forest";
constexpr char TR_STATE_SPANNER_LIST_HEADS[] = "first links";
constexpr char TR_STATE_SPANNER_LINKS[] = "links";

/* User-defined process operators. */
constexpr char TR_STATE_PROCESS_KEYED[] = "keyed state";
constexpr char TR_STATE_PROCESS_WORKER[] = "worker state";
constexpr char TR_STATE_PROCESS_BROADCAST[] = "replicated state";
constexpr char TR_STATE_PROCESS_DECLARATIONS[] = "declared states";
constexpr char TR_STATE_PROCESS_EVENT_TIMERS[] = "event-time timers";
constexpr char TR_STATE_PROCESS_PROCESSING_TIMERS[] = "processing-time timers";

/* Names that several operators use. */
constexpr char TR_STATE_PENDING_ROWS[] = "waiting rows";
constexpr char TR_STATE_DUE_TIMERS[] = "due";
constexpr char TR_STATE_EXPIRY_TIMERS[] = "expiries";

/* Names of scalar states. A restore fails if the checkpoint has one that the operator does not declare. */
constexpr char TR_SCALAR_AGGREGATE_FINISHED[] = "finished";
constexpr char TR_SCALAR_WINDOW_CLOSED_MS[] = "closed";
constexpr char TR_SCALAR_SEQUENCE[] = "serial";
constexpr char TR_SCALAR_JOIN_LEFT_SEQUENCE[] = "left serial";
constexpr char TR_SCALAR_JOIN_RIGHT_SEQUENCE[] = "right serial";
constexpr char TR_SCALAR_JOIN_OPEN_BLOCK[] = "open block";
constexpr char TR_SCALAR_JOIN_LOAD_PHASE[] = "load phase";
constexpr char TR_SCALAR_RANK_IS_MINIBATCH[] = "folded";
constexpr char TR_SCALAR_SORT_ROW_COUNT[] = "rows seen";
constexpr char TR_SCALAR_SORT_RUN_COUNT[] = "runs";
constexpr char TR_SCALAR_SORT_LAST_EMITTED_MS[] = "last time given";
constexpr char TR_SCALAR_NORMALIZE_LACKS_EARLIER_ROWS[] = "lacks earlier rows";
constexpr char TR_SCALAR_VERIFIER_DISABLED[] = "disabled";
constexpr char TR_SCALAR_SPANNER_LINK_COUNT[] = "link count";
/* Saved by the load shedder, beside the operator's own scalar states. The suffix is the version of its layout. */
constexpr char TR_SCALAR_DROPPED_WINDOWS[] = "dropped windows 1";

/* Parts of operator identities (identity.h). */
constexpr char TR_IDENTITY_STRING_TYPE[] = "text";
constexpr char TR_IDENTITY_BINARY_TYPE[] = "bytes";
constexpr char TR_IDENTITY_RESULT_TABLE[] = ""; /* The table name of a sink that returns rows to the client. */
constexpr char TR_IDENTITY_KIND_SEPARATOR[] = ":";
constexpr char TR_IDENTITY_ORDINAL_PREFIX[] = "#";
constexpr char TR_IDENTITY_CONVERSION_PREFIX[] = "@"; /* Before the ID of the manifest whose state was converted. */
