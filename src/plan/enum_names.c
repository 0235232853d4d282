#include "plan/enum_names.h"

#include "column/batch.h"
#include "expr/function.h"

const char *const tr_stored_type_kinds[] = {[TR_NULL] = "NULL",
                                            [TR_BOOLEAN] = "BOOLEAN",
                                            [TR_TINYINT] = "TINYINT",
                                            [TR_SMALLINT] = "SMALLINT",
                                            [TR_INT] = "INT",
                                            [TR_BIGINT] = "BIGINT",
                                            [TR_DECIMAL] = "DECIMAL",
                                            [TR_FLOAT] = "FLOAT",
                                            [TR_DOUBLE] = "DOUBLE",
                                            [TR_CHAR] = "CHAR",
                                            [TR_VARCHAR] = "VARCHAR",
                                            [TR_BINARY] = "BINARY",
                                            [TR_VARBINARY] = "VARBINARY",
                                            [TR_DATE] = "DATE",
                                            [TR_TIME] = "TIME",
                                            [TR_TIMESTAMP] = "TIMESTAMP",
                                            [TR_TIMESTAMP_LTZ] = "TIMESTAMP_LTZ",
                                            [TR_INTERVAL_MONTHS] = "INTERVAL_MONTHS",
                                            [TR_INTERVAL_MILLIS] = "INTERVAL_MILLIS",
                                            [TR_UUID] = "UUID",
                                            [TR_VARIANT] = "VARIANT",
                                            [TR_BITMAP] = "BITMAP",
                                            [TR_ARRAY] = "ARRAY",
                                            [TR_MAP] = "MAP",
                                            [TR_MULTISET] = "MULTISET",
                                            [TR_ROW] = "ROW",
                                            nullptr};

const char *const tr_stored_time_attributes[] = {
    [TR_NOT_TIME] = "not_time", [TR_EVENT_TIME] = "event_time", [TR_PROCESSING_TIME] = "processing_time", nullptr};

const char *const tr_stored_expr_kinds[] = {
    [TR_EXPR_COLUMN] = "column", [TR_EXPR_CONSTANT] = "constant", [TR_EXPR_CALL] = "call",
    [TR_EXPR_OUTER] = "outer",   [TR_EXPR_AND] = "and",           [TR_EXPR_OR] = "or",
    [TR_EXPR_CASE] = "case",     [TR_EXPR_COALESCE] = "coalesce", nullptr};

const char *const tr_stored_node_kinds[] = {[TR_NODE_SCAN] = "Scan",
                                            [TR_NODE_VALUES] = "Values",
                                            [TR_NODE_FILTER] = "Filter",
                                            [TR_NODE_PROJECT] = "Project",
                                            [TR_NODE_EXPAND] = "Expand",
                                            [TR_NODE_UNNEST] = "Unnest",
                                            [TR_NODE_UNION] = "Union",
                                            [TR_NODE_WINDOW] = "Window",
                                            [TR_NODE_AGGREGATE] = "Aggregate",
                                            [TR_NODE_OVER] = "Over",
                                            [TR_NODE_JOIN] = "Join",
                                            [TR_NODE_SORT] = "Sort",
                                            [TR_NODE_MATCH] = "Match",
                                            [TR_NODE_STREAM_FUNCTION] = "StreamFunction",
                                            [TR_NODE_PROCESS] = "Process",
                                            [TR_NODE_OUTPUT] = "Output",
                                            [TR_NODE_WATERMARK] = "Watermark",
                                            [TR_NODE_SINK] = "Sink",
                                            [TR_NODE_RANK] = "Rank",
                                            [TR_NODE_NORMALIZE] = "Normalize",
                                            [TR_NODE_MATERIALIZE] = "Materialize",
                                            [TR_NODE_RECONCILE] = "Reconcile",
                                            [TR_NODE_MEMOIZE] = "Memoize",
                                            [TR_NODE_EXCHANGE] = "Exchange",
                                            nullptr};

const char *const tr_stored_change_kinds[] = {[TR_INSERT] = "insert",
                                              [TR_UPDATE_BEFORE] = "update_before",
                                              [TR_UPDATE_AFTER] = "update_after",
                                              [TR_DELETE] = "delete",
                                              nullptr};

const char *const tr_stored_window_kinds[] = {
    [TR_NO_WINDOW] = "no_window", [TR_TUMBLE] = "tumble",     [TR_HOP] = "hop", [TR_CUMULATE] = "cumulate",
    [TR_SESSION] = "session",     [TR_ATTACHED] = "attached", nullptr};

const char *const tr_stored_aggregate_phases[] = {
    [TR_SINGLE_PHASE] = "whole", [TR_LOCAL] = "local", [TR_GLOBAL] = "global", nullptr};

const char *const tr_stored_join_types[] = {[TR_INNER] = "inner",
                                            [TR_LEFT] = "left",
                                            [TR_RIGHT] = "right",
                                            [TR_FULL] = "full",
                                            [TR_SEMI] = "semi",
                                            [TR_ANTI] = "anti",
                                            nullptr};

const char *const tr_stored_join_methods[] = {[TR_JOIN_REGULAR] = "regular",
                                              [TR_JOIN_INTERVAL] = "interval",
                                              [TR_JOIN_WINDOW] = "window",
                                              [TR_JOIN_TEMPORAL] = "temporal",
                                              [TR_JOIN_LOOKUP] = "lookup",
                                              [TR_JOIN_SNAPSHOT] = "snapshot",
                                              nullptr};

const char *const tr_stored_conflict_actions[] = {[TR_CONFLICT_UNSPECIFIED] = "unspecified",
                                                  [TR_CONFLICT_DEDUPLICATE] = "DEDUPLICATE",
                                                  [TR_CONFLICT_NOTHING] = "NOTHING",
                                                  [TR_CONFLICT_ERROR] = "ERROR",
                                                  nullptr};

const char *const tr_stored_rank_functions[] = {
    [TR_ROW_NUMBER] = "row_number", [TR_RANK] = "rank", [TR_DENSE_RANK] = "dense_rank", nullptr};

const char *const tr_stored_stream_functions[] = {[TR_TABLESAMPLE] = "TABLESAMPLE",
                                                  [TR_ISTREAM] = "ISTREAM",
                                                  [TR_DSTREAM] = "DSTREAM",
                                                  [TR_COMPONENTS] = "CONNECTED_COMPONENTS",
                                                  [TR_SPANNER] = "SPANNER",
                                                  [TR_TO_CHANGELOG] = "TO_CHANGELOG",
                                                  [TR_FROM_CHANGELOG] = "FROM_CHANGELOG",
                                                  nullptr};

const char *const tr_stored_routings[] = {[TR_FORWARD] = "forward",
                                          [TR_BY_KEY] = "by_key",
                                          [TR_GATHER] = "gather",
                                          [TR_BROADCAST] = "broadcast",
                                          [TR_ROUND_ROBIN] = "in_turn",
                                          [TR_CUSTOM_PARTITION] = "by_number",
                                          nullptr};

const char *const tr_stored_pattern_actions[] = {[TR_PATTERN_CONSUME] = "take", [TR_PATTERN_CONSUME_OR] = "take_or",
                                                 [TR_PATTERN_SPLIT] = "split",  [TR_PATTERN_ACCEPT] = "accept",
                                                 [TR_PATTERN_FAIL] = "fail",    nullptr};

const char *const tr_stored_pattern_terms[] = {[TR_TERM_FIRST] = "first",
                                               [TR_TERM_LAST] = "last",
                                               [TR_TERM_AGGREGATE] = "aggregate",
                                               [TR_TERM_CLASSIFIER] = "classifier",
                                               [TR_TERM_MATCH_NUMBER] = "match_number",
                                               nullptr};

const char *const tr_stored_skip_strategies[] = {[TR_SKIP_TO_NEXT_ROW] = "to_next_row",
                                                 [TR_SKIP_PAST_LAST_ROW] = "past_last_row",
                                                 [TR_SKIP_TO_FIRST] = "to_first",
                                                 [TR_SKIP_TO_LAST] = "to_last",
                                                 nullptr};

/* Each returns a STRING. */
static const struct {
    const char *name, *stored_name;
} renamed_functions[] = {{"NORMALIZE_JSON", "PARSE_JSON"}, {"TRY_NORMALIZE_JSON", "TRY_PARSE_JSON"}};

const char *tr_get_stored_function_name(const tr_expr *call) {
    for (size_t i = 0; i < TR_COUNT(renamed_functions); i++)
        if (tr_expr_is_call(call, renamed_functions[i].name)) return renamed_functions[i].stored_name;
    return call->function->name;
}

const char *tr_get_current_function_name(const char *stored_name, const tr_type *result) {
    for (size_t i = 0; i < TR_COUNT(renamed_functions) && tr_is_string(result); i++)
        if (strcmp(stored_name, renamed_functions[i].stored_name) == 0) return renamed_functions[i].name;
    return stored_name;
}
