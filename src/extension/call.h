/* call.h: a call from a job into a function, source or file format of the embedding program. */
#pragma once

#include "tailrace.h"

/* These follow it, because the public header has the complete Arrow declarations. */
#include "column/arrow.h"
#include "column/nested_value.h"
#include "connector/registry.h"
#include "expr/user_function.h"
#include "format/columnar/columnar.h"

typedef struct tr_registration {
    union { /* The first member, so that an object in the extension registry can be cast to its registration. */
        tr_user_function function;
        tr_connector source;
        tr_columnar_codec codec;
    };
    const char *name;
    tailrace_function descriptor;
    struct tr_registration *next;
} tr_registration;

struct tailrace_call {
    const tr_registration *callee;
    const tr_context *context;
    tr_arena *arena;
    tr_vector arguments;
    tr_builder *results; /* nullptr if the callback returns no results. */
    /* Set by tailrace_return_arrow. The caller of the callback releases the array. */
    struct ArrowArray array;
    tr_vector imported;
    /* For an aggregate. */
    size_t group_count;
    tr_buffer **accumulators;
    const uint32_t *groups;
    const int8_t *weights;      /* nullptr if no row is retracted. */
    const uint8_t *result_mask; /* The rows that need a running result; nullptr if none does. */
    /* For a source. */
    tr_bytes position, checkpointed_position;
    tr_buffer *next_position;
    /* For a file reader or writer. */
    tr_columnar_file *file;
    bool accepts_any_type; /* The results keep the type of their Arrow array. */
    tr_error *err;
    bool failed;
};

/* A function's state for one call site on one thread. It lasts until tr_close_user_functions. */
typedef struct tr_user_instance {
    const tr_registration *callee;
    void *state;
    tr_arena *scratch;
    struct tr_user_instance *next;
} tr_user_instance;

tr_status tr_user_instance_open(const tr_registration *callee, const tr_context *context, tr_user_instance **out,
                                tr_error *err);
/* Closes all instances that the job has opened, once its workers have ended. Returns the first error. */
tr_status tr_close_user_functions(const tr_context *context, tr_error *err);

/* Records the call's first error. A transient one makes a job with checkpoints restart without limit. */
void tr_call_fail(tailrace_call *call, bool is_transient, const char *message);

/* Runs the `open` callback, if there is one. `call->err` receives an error. */
tr_status tr_call_open(tailrace_call *call, void **state);
/* Returns TR_CLOSED if a source or a file reader has reached its end. */
tr_status tr_call_run(tailrace_call *call, tailrace_callback *callback, void *state, tr_error *err);
/* The results may point into `call->array`. */
tr_status tr_call_get_results(tailrace_call *call, tr_vector *out, tr_error *err);
/* Runs a callback that must return `count` results of `type`, and leaves them in the call's arena. */
tr_status tr_call_run_for_results(tailrace_call *call, tailrace_callback *callback, void *state, const tr_type *type,
                                  size_t count, tr_vector *out, tr_error *err);
/* The ROW vector whose fields are `args`. */
tr_vector tr_make_arguments_row(tr_arena *arena, const tr_vector *args, int count, size_t rows);

/* Completes the `function` of a tr_registration with the adapter for its kind. */
void tr_user_function_attach_adapter(tr_arena *arena, tr_user_function *function, bool is_volatile);

/* The adapter for each role. */
tr_kernel tr_user_kernel;
tr_status tr_user_aggregate_prepare(tr_arena *arena, tr_aggregator *self, const tr_context *context, tr_error *err);
extern const tr_connector tr_user_source;
extern const tr_columnar_codec tr_user_codec;
