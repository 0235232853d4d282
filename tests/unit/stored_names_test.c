/* A failure here means that existing checkpoints no longer restore: fix the constant, not the expected value. */
#include "plan/stored_names.h"

#include "column/batch.h"
#include "plan/enum_names.h"
#include "test.h"

static void state_names_are_unchanged(void **state) {
    assert_string_equal(TR_STATE_GROUPS, "groups");
    assert_string_equal(TR_STATE_CLOSING_WINDOW, "closing window");
    assert_string_equal(TR_STATE_ACCUMULATED_INPUTS, "accumulated inputs");
    assert_string_equal(TR_STATE_TRIGGERED_GROUPS, "triggered groups");
    assert_string_equal(TR_STATE_SESSIONS, "sessions");
    assert_string_equal(TR_STATE_SESSION_END_TIMERS, "session ends");
    assert_string_equal(TR_STATE_OVER_PARTITIONS, "partitions");
    assert_string_equal(TR_STATE_OVER_CHANGED_PARTITIONS, "changed");
    assert_string_equal(TR_STATE_OVER_ROW_TIMERS, "row times");
    assert_string_equal(TR_STATE_JOIN_LEFT_ROWS, "left rows");
    assert_string_equal(TR_STATE_JOIN_RIGHT_ROWS, "right rows");
    assert_string_equal(TR_STATE_JOIN_RIGHT_COUNTS, "right counts");
    assert_string_equal(TR_STATE_JOIN_ROWS, "rows");
    assert_string_equal(TR_STATE_JOIN_ROWS_AND_VERSIONS, "rows and versions");
    assert_string_equal(TR_STATE_JOIN_EARLY_ROWS, "early rows");
    assert_string_equal(TR_STATE_JOIN_EMITTED_MATCHES, "emitted matches");
    assert_string_equal(TR_STATE_JOIN_EARLY_FIRE_TIMERS, "early fire timers");
    assert_string_equal(TR_STATE_SORT_BLOCKS, "sorted blocks");
    assert_string_equal(TR_STATE_SORT_ROW_COUNTS, "row counts");
    assert_string_equal(TR_STATE_RANK_ROWS, "top rows");
    assert_string_equal(TR_STATE_MATCH_PARTITIONS, "partial matches");
    assert_string_equal(TR_STATE_MATCH_DUE_TIMERS, "due partitions");
    assert_string_equal(TR_STATE_MATCH_HOLD_TIMERS, "held matches");
    assert_string_equal(TR_STATE_NORMALIZE_ROWS, "current rows");
    assert_string_equal(TR_STATE_MATERIALIZE_ROWS, "standing rows");
    assert_string_equal(TR_STATE_MEMOIZE_VALUES, "emitted values");
    assert_string_equal(TR_STATE_VERIFIED_ROW_COUNTS, "sparse rows");
    assert_string_equal(TR_STATE_SAMPLE_RECENT_ROWS, "recent rows");
    assert_string_equal(TR_STATE_GRAPH_VERTEX_IDS, "vertex numbers");
    assert_string_equal(TR_STATE_COMPONENTS_FOREST, "forest");
    assert_string_equal(TR_STATE_SPANNER_LIST_HEADS, "first links");
    assert_string_equal(TR_STATE_SPANNER_LINKS, "links");
    assert_string_equal(TR_STATE_PROCESS_KEYED, "keyed state");
    assert_string_equal(TR_STATE_PROCESS_WORKER, "worker state");
    assert_string_equal(TR_STATE_PROCESS_BROADCAST, "replicated state");
    assert_string_equal(TR_STATE_PROCESS_DECLARATIONS, "declared states");
    assert_string_equal(TR_STATE_PROCESS_EVENT_TIMERS, "event-time timers");
    assert_string_equal(TR_STATE_PROCESS_PROCESSING_TIMERS, "processing-time timers");
    assert_string_equal(TR_STATE_PENDING_ROWS, "waiting rows");
    assert_string_equal(TR_STATE_DUE_TIMERS, "due");
    assert_string_equal(TR_STATE_EXPIRY_TIMERS, "expiries");
}

static void scalar_state_names_are_unchanged(void **state) {
    assert_string_equal(TR_SCALAR_AGGREGATE_FINISHED, "finished");
    assert_string_equal(TR_SCALAR_WINDOW_CLOSED_MS, "closed");
    assert_string_equal(TR_SCALAR_SEQUENCE, "serial");
    assert_string_equal(TR_SCALAR_JOIN_LEFT_SEQUENCE, "left serial");
    assert_string_equal(TR_SCALAR_JOIN_RIGHT_SEQUENCE, "right serial");
    assert_string_equal(TR_SCALAR_JOIN_OPEN_BLOCK, "open block");
    assert_string_equal(TR_SCALAR_JOIN_LOAD_PHASE, "load phase");
    assert_string_equal(TR_SCALAR_RANK_IS_MINIBATCH, "folded");
    assert_string_equal(TR_SCALAR_SORT_ROW_COUNT, "rows seen");
    assert_string_equal(TR_SCALAR_SORT_RUN_COUNT, "runs");
    assert_string_equal(TR_SCALAR_SORT_LAST_EMITTED_MS, "last time given");
    assert_string_equal(TR_SCALAR_NORMALIZE_LACKS_EARLIER_ROWS, "lacks earlier rows");
    assert_string_equal(TR_SCALAR_VERIFIER_DISABLED, "disabled");
    assert_string_equal(TR_SCALAR_SPANNER_LINK_COUNT, "link count");
    assert_string_equal(TR_SCALAR_DROPPED_WINDOWS, "dropped windows 1");
}

static void identity_parts_are_unchanged(void **state) {
    assert_string_equal(TR_IDENTITY_STRING_TYPE, "text");
    assert_string_equal(TR_IDENTITY_BINARY_TYPE, "bytes");
    assert_string_equal(TR_IDENTITY_RESULT_TABLE, "");
    assert_string_equal(TR_IDENTITY_KIND_SEPARATOR, ":");
    assert_string_equal(TR_IDENTITY_ORDINAL_PREFIX, "#");
    assert_string_equal(TR_IDENTITY_CONVERSION_PREFIX, "@");
}

static void enum_spellings_are_unchanged(void **state) {
    assert_string_equal(tr_stored_type_kinds[TR_NULL], "NULL");
    assert_string_equal(tr_stored_type_kinds[TR_BOOLEAN], "BOOLEAN");
    assert_string_equal(tr_stored_type_kinds[TR_TINYINT], "TINYINT");
    assert_string_equal(tr_stored_type_kinds[TR_SMALLINT], "SMALLINT");
    assert_string_equal(tr_stored_type_kinds[TR_INT], "INT");
    assert_string_equal(tr_stored_type_kinds[TR_BIGINT], "BIGINT");
    assert_string_equal(tr_stored_type_kinds[TR_DECIMAL], "DECIMAL");
    assert_string_equal(tr_stored_type_kinds[TR_FLOAT], "FLOAT");
    assert_string_equal(tr_stored_type_kinds[TR_DOUBLE], "DOUBLE");
    assert_string_equal(tr_stored_type_kinds[TR_CHAR], "CHAR");
    assert_string_equal(tr_stored_type_kinds[TR_VARCHAR], "VARCHAR");
    assert_string_equal(tr_stored_type_kinds[TR_BINARY], "BINARY");
    assert_string_equal(tr_stored_type_kinds[TR_VARBINARY], "VARBINARY");
    assert_string_equal(tr_stored_type_kinds[TR_DATE], "DATE");
    assert_string_equal(tr_stored_type_kinds[TR_TIME], "TIME");
    assert_string_equal(tr_stored_type_kinds[TR_TIMESTAMP], "TIMESTAMP");
    assert_string_equal(tr_stored_type_kinds[TR_TIMESTAMP_LTZ], "TIMESTAMP_LTZ");
    assert_string_equal(tr_stored_type_kinds[TR_INTERVAL_MONTHS], "INTERVAL_MONTHS");
    assert_string_equal(tr_stored_type_kinds[TR_INTERVAL_MILLIS], "INTERVAL_MILLIS");
    assert_string_equal(tr_stored_type_kinds[TR_ARRAY], "ARRAY");
    assert_string_equal(tr_stored_type_kinds[TR_MAP], "MAP");
    assert_string_equal(tr_stored_type_kinds[TR_MULTISET], "MULTISET");
    assert_string_equal(tr_stored_type_kinds[TR_ROW], "ROW");
    assert_string_equal(tr_stored_time_attributes[TR_NOT_TIME], "not_time");
    assert_string_equal(tr_stored_time_attributes[TR_EVENT_TIME], "event_time");
    assert_string_equal(tr_stored_time_attributes[TR_PROCESSING_TIME], "processing_time");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_COLUMN], "column");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_CONSTANT], "constant");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_CALL], "call");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_OUTER], "outer");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_AND], "and");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_OR], "or");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_CASE], "case");
    assert_string_equal(tr_stored_expr_kinds[TR_EXPR_COALESCE], "coalesce");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_SCAN], "Scan");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_VALUES], "Values");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_FILTER], "Filter");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_PROJECT], "Project");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_EXPAND], "Expand");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_UNNEST], "Unnest");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_UNION], "Union");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_WINDOW], "Window");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_AGGREGATE], "Aggregate");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_OVER], "Over");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_JOIN], "Join");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_SORT], "Sort");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_MATCH], "Match");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_STREAM_FUNCTION], "StreamFunction");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_PROCESS], "Process");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_OUTPUT], "Output");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_WATERMARK], "Watermark");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_SINK], "Sink");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_RANK], "Rank");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_NORMALIZE], "Normalize");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_MATERIALIZE], "Materialize");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_RECONCILE], "Reconcile");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_MEMOIZE], "Memoize");
    assert_string_equal(tr_stored_node_kinds[TR_NODE_EXCHANGE], "Exchange");
    assert_string_equal(tr_stored_change_kinds[TR_INSERT], "insert");
    assert_string_equal(tr_stored_change_kinds[TR_UPDATE_BEFORE], "update_before");
    assert_string_equal(tr_stored_change_kinds[TR_UPDATE_AFTER], "update_after");
    assert_string_equal(tr_stored_change_kinds[TR_DELETE], "delete");
    assert_string_equal(tr_stored_window_kinds[TR_NO_WINDOW], "no_window");
    assert_string_equal(tr_stored_window_kinds[TR_TUMBLE], "tumble");
    assert_string_equal(tr_stored_window_kinds[TR_HOP], "hop");
    assert_string_equal(tr_stored_window_kinds[TR_CUMULATE], "cumulate");
    assert_string_equal(tr_stored_window_kinds[TR_SESSION], "session");
    assert_string_equal(tr_stored_window_kinds[TR_ATTACHED], "attached");
    assert_string_equal(tr_stored_aggregate_phases[TR_SINGLE_PHASE], "whole");
    assert_string_equal(tr_stored_aggregate_phases[TR_LOCAL], "local");
    assert_string_equal(tr_stored_aggregate_phases[TR_GLOBAL], "global");
    assert_string_equal(tr_stored_join_types[TR_INNER], "inner");
    assert_string_equal(tr_stored_join_types[TR_LEFT], "left");
    assert_string_equal(tr_stored_join_types[TR_RIGHT], "right");
    assert_string_equal(tr_stored_join_types[TR_FULL], "full");
    assert_string_equal(tr_stored_join_types[TR_SEMI], "semi");
    assert_string_equal(tr_stored_join_types[TR_ANTI], "anti");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_REGULAR], "regular");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_INTERVAL], "interval");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_WINDOW], "window");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_TEMPORAL], "temporal");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_LOOKUP], "lookup");
    assert_string_equal(tr_stored_join_methods[TR_JOIN_SNAPSHOT], "snapshot");
    assert_string_equal(tr_stored_conflict_actions[TR_CONFLICT_NOTHING], "NOTHING");
    assert_string_equal(tr_stored_conflict_actions[TR_CONFLICT_ERROR], "ERROR");
    assert_string_equal(tr_stored_rank_functions[TR_ROW_NUMBER], "row_number");
    assert_string_equal(tr_stored_rank_functions[TR_RANK], "rank");
    assert_string_equal(tr_stored_rank_functions[TR_DENSE_RANK], "dense_rank");
    assert_string_equal(tr_stored_stream_functions[TR_TABLESAMPLE], "TABLESAMPLE");
    assert_string_equal(tr_stored_stream_functions[TR_ISTREAM], "ISTREAM");
    assert_string_equal(tr_stored_stream_functions[TR_DSTREAM], "DSTREAM");
    assert_string_equal(tr_stored_stream_functions[TR_COMPONENTS], "CONNECTED_COMPONENTS");
    assert_string_equal(tr_stored_stream_functions[TR_SPANNER], "SPANNER");
    assert_string_equal(tr_stored_stream_functions[TR_TO_CHANGELOG], "TO_CHANGELOG");
    assert_string_equal(tr_stored_stream_functions[TR_FROM_CHANGELOG], "FROM_CHANGELOG");
    assert_string_equal(tr_stored_routings[TR_FORWARD], "forward");
    assert_string_equal(tr_stored_routings[TR_BY_KEY], "by_key");
    assert_string_equal(tr_stored_routings[TR_GATHER], "gather");
    assert_string_equal(tr_stored_routings[TR_BROADCAST], "broadcast");
    assert_string_equal(tr_stored_routings[TR_ROUND_ROBIN], "in_turn");
    assert_string_equal(tr_stored_routings[TR_CUSTOM_PARTITION], "by_number");
    assert_string_equal(tr_stored_pattern_actions[TR_PATTERN_CONSUME], "take");
    assert_string_equal(tr_stored_pattern_actions[TR_PATTERN_CONSUME_OR], "take_or");
    assert_string_equal(tr_stored_pattern_actions[TR_PATTERN_SPLIT], "split");
    assert_string_equal(tr_stored_pattern_actions[TR_PATTERN_ACCEPT], "accept");
    assert_string_equal(tr_stored_pattern_actions[TR_PATTERN_FAIL], "fail");
    assert_string_equal(tr_stored_pattern_terms[TR_TERM_FIRST], "first");
    assert_string_equal(tr_stored_pattern_terms[TR_TERM_LAST], "last");
    assert_string_equal(tr_stored_pattern_terms[TR_TERM_AGGREGATE], "aggregate");
    assert_string_equal(tr_stored_pattern_terms[TR_TERM_CLASSIFIER], "classifier");
    assert_string_equal(tr_stored_pattern_terms[TR_TERM_MATCH_NUMBER], "match_number");
    assert_string_equal(tr_stored_skip_strategies[TR_SKIP_TO_NEXT_ROW], "to_next_row");
    assert_string_equal(tr_stored_skip_strategies[TR_SKIP_PAST_LAST_ROW], "past_last_row");
    assert_string_equal(tr_stored_skip_strategies[TR_SKIP_TO_FIRST], "to_first");
    assert_string_equal(tr_stored_skip_strategies[TR_SKIP_TO_LAST], "to_last");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_names_are_unchanged),
        cmocka_unit_test(scalar_state_names_are_unchanged),
        cmocka_unit_test(identity_parts_are_unchanged),
        cmocka_unit_test(enum_spellings_are_unchanged),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
