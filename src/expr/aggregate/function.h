/* function.h: the interface of aggregate functions. Each family of functions is a table in its own file.
 *
 * An accumulator consists of tr_buffers and fixed-size state inside a group, which is a value in the state store. A
 * zeroed accumulator represents no rows. The fixed-size state and the buffers contain no pointers, so the store saves
 * and spills them verbatim: their layout is part of the checkpoint format. accumulators.h applies DISTINCT and FILTER
 * and skips NULL arguments before a function sees a row. */
#pragma once

#include "column/builder.h"
#include "expr/aggregate_call.h"
#include "expr/context.h"

typedef enum {
    TR_RETRACTS_NONE,
    TR_RETRACTS_OLDEST, /* Rows are retracted in FIFO order, and accumulators are never merged. */
    TR_RETRACTS_ANY,
} tr_retraction;

typedef struct tr_aggregator tr_aggregator;
typedef struct tr_map tr_map;

/* Input rows of an aggregate function, each with its group. */
typedef struct {
    size_t rows;
    void *const *groups;
    const tr_vector *args;       /* One for each of the aggregator's `inputs`. */
    const int8_t *weights;       /* 1 adds the row, -1 retracts it and 0 skips it. */
    tr_builder *running_results; /* Optional. Receives the group's result after each row that `needs_result` selects. */
    const uint8_t *needs_result; /* nullptr selects every row. */
    tr_arena *scratch;
    tr_map *const *maps; /* Optional. Each group's map, to whose overflow pages a large count table then moves. */
} tr_accumulator_input;

/* An accumulator implementation; fold.h generates one from per-row callbacks. Results share no memory with a group.
 * Reading a result may compact the accumulator, but never changes its logical value. */
typedef struct {
    int buffer_count;
    size_t fixed_bytes;
    tr_status (*accumulate)(const tr_aggregator *self, const tr_accumulator_input *input, tr_error *err);
    /* The rows of from[i] are ordered after those of into[i]. `from` is not modified. */
    tr_status (*merge)(const tr_aggregator *self, void *const *into, void *const *from, size_t count, tr_arena *scratch,
                       tr_error *err);
    tr_status (*get_results)(const tr_aggregator *self, void *const *groups, size_t count, tr_builder *out,
                             tr_error *err);
    void (*release)(const tr_aggregator *self); /* Optional. Frees what `prepare` allocated outside its arena. */
    /* Only if the first buffer and the fixed-size state are a count table with one counter, which may be paged (see
     * paged_counts.h). As `merge`, for one group of `map`. The table of `from` is not paged. */
    void (*merge_with_pages)(const tr_aggregator *self, void *into, tr_map *map, const void *from);
} tr_accumulator_ops;

/* The runtime instance of a call in one operator. */
struct tr_aggregator {
    const tr_aggregate_call *call;
    tr_retraction retraction;
    bool partial; /* A pre-aggregation: it may see a retraction without the matching insert, and produces no results. */
    /* Set by the function's `prepare`. */
    const tr_accumulator_ops *ops;
    tr_exprs inputs;        /* Evaluated for each row. Defaults to the call's arguments. */
    bool keeps_nulls;       /* If false, a row with a NULL input is skipped. */
    const void *settings;   /* Private to the function, such as its constant arguments. */
    size_t first_row_bytes; /* Memory that a group allocates for its first row, if significant. */
    /* Offsets of the accumulator in a group. */
    size_t buffers_offset, fixed_offset;
};

enum {
    TR_ORDER_SENSITIVE = 1, /* The result depends on arrival order, so the call is never split into phases. */
    TR_CANNOT_RETRACT = 2,
    TR_IGNORES_DUPLICATES = 4,     /* DISTINCT has no effect. */
    TR_ACCEPTS_NULL_TREATMENT = 8, /* Accepts RESPECT NULLS. */
    TR_REQUIRES_OVER = 16,
    TR_INTERNAL_AGGREGATE = 32, /* Used by the planner only; not listed. */
    TR_NON_NULL_ON_EMPTY = 64,  /* The result for no rows is not NULL. */
    TR_RESULT_GROWS = 128,      /* The size of the result grows with the number of rows. */
    TR_USER_DEFINED = 256,      /* Not in a family table: the creator of the call sets its `function`. */
    TR_CANNOT_MERGE = 512,
    /* Cannot retract a row that it has not added, so it is not split on updating input. */
    TR_RETRACTS_ONLY_ADDED = 1024,
    TR_EXPENSIVE_RESULT = 2048, /* A streaming GROUP BY reads the result periodically, not after every row. */
};

struct tr_aggregate_function {
    const char *name;
    const char *signature; /* For documentation and messages only; `bind` checks the arguments. */
    int min_args, max_args;
    /* Checks and casts the arguments, and sets the result type for a non-empty group. */
    tr_status (*bind)(tr_arena *arena, tr_aggregate_call *call, tr_error *err);
    /* nullptr for ranking and navigation functions, which the OVER operator computes. */
    tr_status (*prepare)(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err);
    const char *doc;
    unsigned flags;
    int variant; /* Distinguishes functions that share `bind` and `prepare`. */
};

/* Each table ends with an entry whose name is nullptr. */
extern const tr_aggregate_function tr_sum_functions[], tr_variance_functions[], tr_min_max_functions[],
    tr_order_sensitive_functions[], tr_multiset_functions[], tr_bitmap_aggregate_functions[], tr_sketch_functions[],
    tr_approximate_functions[], tr_ranking_functions[];
extern const tr_aggregate_function *const tr_aggregate_families[]; /* Terminated by nullptr. */

/* The variants of tr_ranking_functions. */
typedef enum {
    TR_RANKING_ROW_NUMBER,
    TR_RANKING_RANK,
    TR_RANKING_DENSE_RANK,
    TR_RANKING_PERCENT_RANK,
    TR_RANKING_CUME_DIST,
    TR_RANKING_NTILE,
    TR_RANKING_LAG,
    TR_RANKING_LEAD,
} tr_ranking_function;

/* Helpers for `bind`. */
tr_status tr_aggregate_reject_arguments(tr_arena *arena, const tr_aggregate_call *call,
                                        tr_error *err); /* Always fails. */
tr_status tr_aggregate_cast(tr_arena *arena, tr_aggregate_call *call, int arg, const tr_type *to, tr_error *err);
/* Fails if the argument reads a column. `role` names the argument in the message. */
bool tr_aggregate_is_constant(const tr_aggregate_call *call, int arg);
tr_status tr_aggregate_require_constant(const tr_aggregate_call *call, int arg, const char *role, tr_error *err);
/* Adjusted for use as a result type. */
const tr_type *tr_aggregate_get_arg_type(tr_arena *arena, const tr_aggregate_call *call, int arg);

tr_status tr_aggregate_require_string(tr_arena *arena, tr_aggregate_call *call, int arg, tr_error *err);
/* Binds a function of one number that returns the same type. A DECIMAL gets 38 digits and at least `min_scale`. */
tr_status tr_aggregate_bind_number(tr_arena *arena, tr_aggregate_call *call, int min_scale, tr_error *err);
constexpr int TR_QUOTIENT_SCALE = 6;
/* Converts the last argument to JSON text. Under ABSENT ON NULL, a NULL stays NULL. */
tr_status tr_aggregate_bind_json(tr_arena *arena, tr_aggregate_call *call, tr_error *err);

/* Binds (number, constant percentage or array of percentages [, integer]). */
tr_status tr_aggregate_bind_percentile(tr_arena *arena, tr_aggregate_call *call, tr_error *err);

/* For `prepare`: evaluates a constant argument, and fails if it is NULL. */
tr_status tr_aggregate_get_constant(tr_arena *arena, const tr_aggregate_call *call, int arg, const tr_context *context,
                                    tr_vector *value, tr_error *err);
tr_status tr_aggregate_get_constant_integer(tr_arena *arena, const tr_aggregate_call *call, int arg,
                                            const tr_context *context, int64_t *value, tr_error *err);
/* Also fails unless the value is in [`min`, `max`]. Leaves `*value` unchanged if the call has no such argument. */
tr_status tr_aggregate_get_setting(tr_arena *arena, const tr_aggregate_call *call, int arg, const char *role,
                                   int64_t min, int64_t max, const tr_context *context, int64_t *value, tr_error *err);
typedef struct {
    const double *items;
    size_t count;
} tr_fractions;
/* The percentages of a call that tr_aggregate_bind_percentile has bound. */
tr_status tr_aggregate_get_fractions(tr_arena *arena, const tr_aggregate_call *call, const tr_context *context,
                                     tr_fractions *out, tr_error *err);

static inline bool tr_needs_running_result(const tr_accumulator_input *input, size_t row) {
    return input->running_results && (!input->needs_result || input->needs_result[row]);
}
static inline void *tr_get_fixed_state(const tr_aggregator *self, const void *group) {
    return (char *)group + self->fixed_offset;
}
static inline tr_buffer *tr_get_state_buffers(const tr_aggregator *self, const void *group) {
    return (tr_buffer *)((char *)group + self->buffers_offset);
}
