/* plan.h: the plan of a job as plain data. The binder builds a logical plan; the optimizer rewrites it, fills in the
 * fields marked "physical" and adds exchanges. The plan is a DAG. A column index of -1 means none. */
#pragma once

#include "column/sort_key.h"
#include "expr/aggregate_call.h"
#include "plan/table.h"

typedef struct tr_node tr_node;
typedef TR_LIST(tr_node *) tr_nodes;

typedef enum {
    TR_NODE_SCAN,
    TR_NODE_VALUES,
    TR_NODE_FILTER,
    TR_NODE_PROJECT,
    TR_NODE_EXPAND,
    TR_NODE_UNNEST,
    TR_NODE_UNION, /* UNION ALL of inputs with equal types. */
    TR_NODE_WINDOW,
    TR_NODE_AGGREGATE,
    TR_NODE_OVER,
    TR_NODE_JOIN,
    TR_NODE_SORT,
    TR_NODE_MATCH,
    TR_NODE_STREAM_FUNCTION,
    TR_NODE_PROCESS,
    TR_NODE_OUTPUT, /* One of the outputs of a PROCESS, which is its input. */
    TR_NODE_WATERMARK,
    TR_NODE_SINK,
    /* Physical only. */
    TR_NODE_RANK,
    TR_NODE_NORMALIZE,
    TR_NODE_MATERIALIZE,
    TR_NODE_RECONCILE,
    TR_NODE_MEMOIZE,
    TR_NODE_EXCHANGE,
} tr_node_kind;

/* Each path has the index of a table column, and then that of a field at each level of ROW. */
typedef TR_LIST(tr_ints) tr_field_paths;

/* Outputs `columns`. The source computes them, since each split's watermark may depend on them. */
typedef struct {
    const tr_table *table;
    tr_table_traits traits;
    tr_ints read;     /* The table columns that are decoded, in ascending order. */
    tr_exprs columns; /* Over the read columns. */
    int time_column;  /* The output column that holds the event time. */
    /* Over the output. The optimizer removes it and `time_column` if nothing uses event time. */
    const tr_expr *watermark;
    /* Physical. */
    const tr_expr *partition_filter; /* Over the partition columns, in order. Directories that fail it are not read. */
    /* Two watermarks are equivalent downstream unless watermark + 1 crosses a multiple of this between them, so a late
     * row splits a batch only in that case. 0 or 1 if every watermark is significant. */
    int64_t watermark_granularity_ms;
    /* CURRENT_WATERMARK is used, so each row must follow the watermark of the preceding rows. */
    bool watermark_per_row;
    int phase; /* The scan starts when all scans of earlier phases have ended. Only bounded scans precede others. */
    bool is_lookup; /* It emits no rows: the lookup join above it queries the table by key. See plan/lookup.h. */
    /* Advisory: the plan still applies both. See connector/pushdown.h. */
    const tr_expr *pushed_filter; /* Over the table's row; NULL for none. */
    int64_t pushed_limit;         /* The maximum number of matching rows that are used; 0 for no limit. */
    /* Advisory: of a column that starts one of these paths, no other fields are used. Compiled plans omit it. */
    tr_field_paths used_fields;
    bool accepts_any_order; /* Advisory: no result depends on the order of its rows. Compiled plans omit it. */
    /* The names of the primary key's columns if the next operator merges changes by that key, else empty. Only then
     * may the source emit partial changes: see tr_format_spec. */
    tr_names merge_key;
} tr_scan_spec;

typedef TR_LIST(tr_exprs) tr_expr_rows;

/* Outputs the input's columns, then the element's (a ROW's fields; a map's key and value; a multiset's element,
 * repeated by its multiplicity), then the position if `ordinality` is set. */
typedef struct {
    const tr_expr *collection;
    const tr_expr *condition; /* Over the output; NULL for none. */
    bool keep_empty;          /* LEFT JOIN: a row without a matching element is padded with NULLs. */
    bool ordinality;
} tr_unnest_spec;

typedef enum { TR_NO_WINDOW, TR_TUMBLE, TR_HOP, TR_CUMULATE, TR_SESSION, TR_ATTACHED } tr_window_kind;

/* Adds three columns: window_start and window_end, as TIMESTAMP(3) in the session time zone, and window_time, of the
 * time column's kind. That column's type selects event or processing time; batch mode accepts any timestamp. */
typedef struct {
    tr_window_kind kind;
    int time_column;
    int64_t size_ms; /* For SESSION, the gap. */
    int64_t step_ms; /* HOP's slide, CUMULATE's step. */
    int64_t offset_ms;
    tr_ints session_keys; /* SESSION's PARTITION BY. */
    /* ATTACHED: the input rows already have their window bounds in these columns. `time_column` is unused. */
    int start_column, end_column;
    /* The time column is a TIMESTAMP_LTZ, so window ends are converted with the session time zone. */
    bool is_local_time_zone;
    bool processing_time;
} tr_window_spec;

/* A LOCAL aggregate outputs the keys, then (with a window) a BIGINT that identifies the slice, then the partial result
 * as BYTES. The GLOBAL aggregate after the exchange has the same calls and window, and its keys are its first
 * columns. */
typedef enum { TR_SINGLE_PHASE, TR_LOCAL, TR_GLOBAL } tr_aggregate_phase;

/* When a window aggregate emits a group's result besides at the window's end: table.exec.emit.*. A delay is the
 * processing time from a change to its output; with 0, each row causes an output. */
typedef struct {
    bool fires_early;
    int64_t early_delay_ms, late_delay_ms;
    int64_t allowed_lateness_ms; /* How long after its end a window accepts rows; 0 without late firing. */
} tr_window_trigger;

/* Outputs the keys, the calls' results and, with a window, its three columns. The binder sets `window` for GROUP BY
 * TUMBLE(...), HOP and SESSION; the optimizer sets it for a GROUP BY on the bounds from a WINDOW node. */
typedef struct {
    tr_ints keys;
    tr_aggregate_calls calls;
    tr_window_spec window;
    tr_aggregate_phase phase;  /* Physical. */
    bool source_updates;       /* Physical: the rows being aggregated (before any LOCAL phase) may be retracted. */
    tr_window_trigger trigger; /* Physical. */
} tr_aggregate_spec;

static inline bool tr_aggregate_has_trigger(const tr_aggregate_spec *aggregate) {
    return aggregate->trigger.fires_early || aggregate->trigger.allowed_lateness_ms > 0;
}

constexpr int64_t TR_UNBOUNDED_PRECEDING = INT64_MIN;
constexpr int64_t TR_UNBOUNDED_FOLLOWING = INT64_MAX;
constexpr int TR_MAX_FRAME_SCALE = 18;

/* Bounds are offsets from the current row, negative for PRECEDING. They count rows or, for a RANGE, units of the sort
 * column (ms for a timestamp, days for a DATE, the unscaled value for a DECIMAL). It is empty if `from` > `to`. */
typedef struct {
    bool range;
    int64_t from, to;
    int scale; /* The bounds count 10^-`scale` units: positive over a floating-point column, negative over a DECIMAL. */
} tr_window_frame;

static inline bool tr_frames_equal(tr_window_frame a, tr_window_frame b) {
    return a.range == b.range && a.from == b.from && a.to == b.to && a.scale == b.scale;
}

/* Outputs the input's columns, then the calls' results. */
typedef struct {
    tr_ints keys;
    tr_sort_order order;
    tr_aggregate_calls calls;
    tr_window_frame *frames; /* One for each call. */
} tr_over_spec;

typedef enum {
    TR_INNER,
    TR_LEFT,
    TR_RIGHT,
    TR_FULL,
    TR_SEMI, /* SEMI and ANTI output only the left columns. */
    TR_ANTI,
} tr_join_type;

typedef enum {
    TR_JOIN_REGULAR,
    TR_JOIN_INTERVAL, /* Physical. */
    TR_JOIN_WINDOW,   /* Physical. */
    TR_JOIN_TEMPORAL, /* FOR SYSTEM_TIME AS OF an event time. The right input is a changelog of versions, by key. */
    TR_JOIN_LOOKUP,   /* FOR SYSTEM_TIME AS OF a processing time. The right input is bounded. */
    TR_JOIN_SNAPSHOT, /* LATERAL SNAPSHOT: a left row is joined with the right rows that are current when it arrives. */
} tr_join_method;

/* Outputs the left columns, then the right. */
typedef struct {
    tr_join_type type;
    tr_join_method method;
    /* Over the left columns, then the right; nullptr for none. Physical: the residual after `keys`. */
    const tr_expr *condition;
    bool dependent; /* The right input has OUTER references to the left. False after decorrelation. */
    /* A time column of each input: the time attributes of an INTERVAL or TEMPORAL join (the binder sets the left one
     * for TEMPORAL), or the window_end columns of a WINDOW join, whose bounds are among its keys. */
    int time_columns[2];
    /* LOOKUP, from its hint: a key without rows is retried this many times, each after `retry_delay_ms`. */
    int retry_count;
    int64_t retry_delay_ms;
    /* Outer INTERVAL join, from its hint: a row that is unmatched this long after its time is emitted with padding,
     * which a later match retracts. 0 without the hint. */
    int64_t early_fire_delay_ms;
    tr_time_attribute early_fire_clock; /* The optimizer replaces TR_NOT_TIME with the time of the join's bounds. */
    /* SNAPSHOT: left rows are buffered until the right input's watermark reaches `load_completed_ms` (0 for the job's
     * start), or does not advance for `load_idle_timeout_ms` (0 for no timeout). */
    int64_t load_completed_ms, load_idle_timeout_ms;
    /* Physical. */
    tr_ints keys[2];                          /* Pairs of columns of equal types. */
    bool *null_safe;                          /* For each pair: NULL matches NULL. */
    int64_t lower_bound_ms, upper_bound_ms;   /* INTERVAL: inclusive bounds of right time - left time. */
    bool is_local_time_zone, processing_time; /* As in tr_window_spec. INTERVAL also uses `processing_time`. */
    /* Inner INTERVAL join: that side is the output of a window aggregate, and its time is window_end. Its rows are
     * never late and never expire, so the result equals that of a regular join. */
    bool never_expires[2];
    /* LOOKUP: the join stores the matches of each left row, and a retraction uses those instead of the table's current
     * rows. The left input is then partitioned by `memo_keys`. */
    bool memoizes_matches;
    tr_ints memo_keys;
    /* REGULAR, which is a symmetric hash join unless one of these two is set. */
    bool is_batch_hash; /* One input is built into a hash table, and the other probes it. */
    bool builds_left;   /* With `is_batch_hash`: the hash table holds the left input, not the right. */
    /* A SEMI join without keys, whose right input has at most one row and whose condition is one comparison of a left
     * operand, which is first, with a right one. The left rows are stored in the order of their operand. */
    bool is_range_indexed;
} tr_join_spec;

static inline int tr_join_get_build_side(const tr_join_spec *join) { return !join->builds_left; }

static inline bool tr_join_has_non_expiring_side(const tr_join_spec *join) {
    return join->never_expires[0] || join->never_expires[1];
}

/* ORDER BY and LIMIT, on one worker. In streaming mode the optimizer converts a node with both to a RANK. Any other
 * emits as the watermark advances if its first column is an ascending time attribute, and else at the end of input. */
typedef struct {
    tr_sort_order order;
    int64_t offset, limit; /* -1 for no limit. */
} tr_sort_spec;

typedef enum { TR_ROW_NUMBER, TR_RANK, TR_DENSE_RANK } tr_rank_function;

/* Top-N: the rows of each key whose ranks are from `first` to `last`. Outputs the input's columns, then the rank if
 * `emits_rank` is set. Rank 1 by a single time attribute is deduplication. The output is insert-only in batch mode,
 * with a window, or when it keeps the first row by time of an insert-only input. */
typedef struct {
    tr_ints keys;
    tr_sort_order order;
    tr_rank_function function;
    int64_t first, last;
    bool emits_rank;
    tr_window_spec window; /* TR_NO_WINDOW, or ATTACHED with the bounds among the keys. */
} tr_rank_spec;

/* MATCH_RECOGNIZE. The pattern references the input's columns, so rewrites must not change that input's row. */
typedef struct {
    tr_ints keys;
    tr_sort_order order;
    const struct tr_pattern *pattern; /* plan/pattern.h */
} tr_match_spec;

typedef enum {
    TR_TABLESAMPLE,
    TR_ISTREAM,
    TR_DSTREAM,
    TR_COMPONENTS,
    TR_SPANNER,
    TR_TO_CHANGELOG,
    TR_FROM_CHANGELOG
} tr_stream_function;

constexpr int64_t TR_PROBABILITY_SCALE = INT64_C(1) << 53;

/* Reads all input columns. For COMPONENTS and SPANNER the last two are the endpoints of an edge. COMPONENTS outputs
 * (vertex, component, bipartite). TO_CHANGELOG appends each row's tr_change as a TINYINT. For FROM_CHANGELOG the last
 * two columns are an operation code and its tr_change, which is NULL for an unmapped code. The other functions output a
 * subset of the input rows. */
typedef struct {
    tr_stream_function function;
    int64_t stretch;     /* SPANNER. */
    int64_t probability; /* TABLESAMPLE: of keeping a row, in units of 1 / TR_PROBABILITY_SCALE. */
    int64_t seed;        /* Chosen at random by the binder unless `repeatable`, so a resumed job keeps it. */
    bool repeatable;
    /* TO_CHANGELOG and FROM_CHANGELOG. */
    unsigned mapped_changes;  /* Bit set of the tr_change kinds in `op_mapping`. */
    bool has_partial_deletes; /* TO_CHANGELOG: a delete is NULL in all columns but `keys`. */
    tr_ints keys;             /* PARTITION BY. For partial deletes, the optimizer adds the input's key. */
} tr_stream_function_spec;

/* Whether a changelog with these tr_change kinds has updates that do not retract the previous row. */
static inline bool tr_changes_are_upserts(unsigned changes) {
    return (changes & 1U << TR_UPDATE_AFTER) && !(changes & 1U << TR_UPDATE_BEFORE);
}

typedef enum {
    TR_FORWARD, /* To the same worker. */
    TR_BY_KEY,  /* To the owner of the key group. With no keys, that is GATHER. */
    TR_GATHER,  /* To worker 0, the only one on which the consumer runs. */
    TR_BROADCAST,
    TR_ROUND_ROBIN,
    TR_CUSTOM_PARTITION, /* To the worker whose index is in the single integer key. */
} tr_routing;

/* Every input of a multi-input node is an exchange. */
typedef struct {
    tr_routing routing;
    tr_ints keys;
} tr_exchange_spec;

typedef struct {
    const tr_type *row;
    unsigned changes;
} tr_process_output;

/* A user-defined operator. It has no columns itself, and only OUTPUT nodes read it. Nodes with the same `code` are one
 * operator, which must run only once. */
typedef struct {
    const char *name;
    const char *uid;                       /* nullptr if it is stateless. */
    const struct tr_process_handler *code; /* operator/process/task.h. NULL in a plan that is only inspected. */
    TR_LIST(tr_exchange_spec) routes;      /* For each input. */
    TR_LIST(tr_process_output) outputs;
} tr_process_spec;

/* Declares an input column as the event time. */
typedef struct {
    int time_column;
    int watermark_column;    /* The watermark that each row implies; -1 forwards the input's watermarks. */
    int64_t idle_timeout_ms; /* After this long without rows, the operator is marked idle. 0 for never. */
    bool per_row;            /* Physical: as a scan's `watermark_per_row`. */
} tr_watermark_spec;

/* Completes the partial changes of a change-data source from the stored row of each primary key. Without `keys` it
 * only verifies that no delete is partial. */
typedef struct {
    tr_ints keys;
    bool is_partitioned;     /* By `keys`. Otherwise it runs on the first worker, in the order of the source. */
    bool forwards_unmatched; /* A retraction of an unknown key is emitted, since the sink may hold that row. */
    tr_ints event_columns;   /* Timestamps in which a delete keeps its own values, if it has any. */
} tr_reconcile_spec;

/* Stores the non-deterministic values of each added row, and substitutes them in its retraction. The other columns
 * identify the row. */
typedef struct {
    tr_ints volatile_columns;
    tr_ints partition_keys; /* Some of the other columns. */
} tr_memoize_spec;

/* INSERT ... ON CONFLICT: the row that is written when several have one primary key. */
typedef enum {
    TR_CONFLICT_UNSPECIFIED, /* As DEDUPLICATE. */
    TR_CONFLICT_DEDUPLICATE, /* The newest. */
    TR_CONFLICT_NOTHING,     /* The oldest. */
    TR_CONFLICT_ERROR,
} tr_conflict_action;

static inline bool tr_conflict_keeps_first(tr_conflict_action action) { return action >= TR_CONFLICT_NOTHING; }

/* The input has the columns and types of the table's row. The sink enforces NOT NULL and lengths. */
typedef struct {
    const tr_table *table; /* NULL for the result of a query. */
    tr_table_traits traits;
    bool overwrite;
    tr_options static_partition;    /* PARTITION (a = 'x'). The input still has these columns. */
    int position;                   /* Physical: the index in the plan's `sinks`. Several may write one table. */
    tr_conflict_action on_conflict; /* The optimizer implements it with a MATERIALIZE. */
} tr_sink_spec;

struct tr_node {
    tr_node_kind kind;
    tr_pos pos;
    const tr_type *row; /* The output row type. A sink has its input's, with display names. */
    tr_nodes inputs;
    int64_t state_ttl_ms[2]; /* From a STATE_TTL hint, for each input; 0 defers to table.exec.state.ttl. */
    union {
        tr_scan_spec scan;
        tr_expr_rows values; /* Expressions that read no column. */
        const tr_expr *filter;
        tr_exprs project;
        tr_expr_rows expand; /* GROUPING SETS: each input row is emitted once per projection. */
        tr_unnest_spec unnest;
        tr_window_spec window;
        tr_aggregate_spec aggregate;
        tr_over_spec over;
        tr_join_spec join;
        tr_sort_spec sort;
        tr_match_spec match;
        tr_stream_function_spec stream_function;
        tr_process_spec process;
        int output;
        tr_watermark_spec watermark;
        tr_sink_spec sink;
        tr_rank_spec rank;
        /* NORMALIZE converts upserts or duplicate events with this key to a full changelog. MATERIALIZE converts a
         * changelog whose changes to one key may be out of order to upserts by this key. */
        struct {
            tr_ints keys;
            tr_conflict_action on_conflict; /* MATERIALIZE. */
        };
        tr_reconcile_spec reconcile;
        tr_memoize_spec memoize;
        tr_exchange_spec exchange;
    };
    /* Physical. */
    int id;           /* The node's index in the plan's `nodes`. */
    unsigned changes; /* Bit set of the tr_change kinds that it may emit. Insert-only in batch mode. */
};

typedef struct {
    tr_nodes sinks;
    tr_nodes nodes;                                 /* Physical: all nodes in topological order, inputs first. */
    const struct tr_extension_registry *extensions; /* Resolves user-defined functions; may be nullptr. */
    tr_nodes logical_sinks; /* Physical: `sinks` before optimization. Empty in a deserialized plan. */
} tr_plan;

tr_node *tr_node_create(tr_arena *arena, tr_node_kind kind, const tr_type *row, tr_node *input,
                        tr_pos pos); /* `input` may be nullptr. */
tr_node *tr_node_create_filter(tr_arena *arena, tr_node *input, const tr_expr *condition);
/* If `names` is nullptr, a column reference keeps its name and other columns are named $f0, $f1 ... */
tr_node *tr_node_create_project(tr_arena *arena, tr_node *input, tr_exprs columns, const char *const *names);
/* Derives the row type, in which padded sides are nullable. It keeps time attributes; the optimizer removes those that
 * the chosen join method does not preserve. */
tr_node *tr_node_create_join(tr_arena *arena, tr_join_type type, tr_node *left, tr_node *right,
                             const tr_expr *condition, tr_pos pos);
const tr_type *tr_join_make_row_type(tr_arena *arena, tr_join_type type, const tr_node *left, const tr_node *right);
const tr_type *tr_process_get_key_type(tr_arena *arena, const tr_node *process); /* NULL without a keyed input. */
const char *tr_get_node_kind_name(tr_node_kind kind);

static inline tr_node *tr_node_get_input(const tr_node *node, int input) { return node->inputs.items[input]; }
static inline int tr_node_get_width(const tr_node *node) { return node->row->fields.count; }
static inline bool tr_node_applies(const tr_node *node, tr_stream_function function) {
    return node->kind == TR_NODE_STREAM_FUNCTION && node->stream_function.function == function;
}
static inline bool tr_node_reads_edges(const tr_node *node) {
    return tr_node_applies(node, TR_COMPONENTS) || tr_node_applies(node, TR_SPANNER);
}
/* Whether the node is a TO_CHANGELOG that outputs no values of retracted rows, except for their keys. */
static inline bool tr_node_ignores_old_rows(const tr_node *node) {
    const tr_stream_function_spec *spec = &node->stream_function;
    return tr_node_applies(node, TR_TO_CHANGELOG) && !(spec->mapped_changes & 1U << TR_UPDATE_BEFORE) &&
           (spec->has_partial_deletes || !(spec->mapped_changes & 1U << TR_DELETE));
}
static inline bool tr_join_outputs_right(tr_join_type type) { return type != TR_SEMI && type != TR_ANTI; }
/* Whether the join pads this input's columns with NULLs for an unmatched row of the other input. */
static inline bool tr_join_pads(tr_join_type type, int input) {
    return type == TR_FULL || type == (input == 0 ? TR_RIGHT : TR_LEFT);
}

/* Whether the output includes the rows of this input that have no match. */
static inline bool tr_join_preserves(tr_join_type type, int input) {
    return type == TR_ANTI ? input == 0 : tr_join_pads(type, !input);
}

bool tr_plan_is_bounded(const tr_plan *plan); /* Whether every scan is bounded. */
