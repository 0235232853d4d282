/* task.h: one worker's instance of a user-defined process operator, as the C API calls see it. */
#pragma once

#include "column/builder.h"
#include "operator/operator.h"
#include "state/map.h"
#include "state/timers.h"

typedef struct tailrace_task tr_process_task;

typedef enum {
    TR_ON_OPEN,
    TR_ON_ROWS,
    TR_ON_TIMERS,
    TR_ON_POLL,
    TR_ON_DRAIN,
    TR_ON_PAUSE,
    TR_ON_END,
    TR_ON_CLOSE
} tr_process_event;

/* The entry point into the application. */
typedef struct tr_process_handler {
    /* True on success. */
    bool (*call)(const struct tr_process_handler *code, tr_process_event event, tr_process_task *task);
    bool has_timer_callback;
} tr_process_handler;

typedef enum { TR_EVENT_CLOCK, TR_PROCESSING_CLOCK, TR_CLOCK_COUNT } tr_process_clock;
typedef enum { TR_KEYED_STATE, TR_WORKER_STATE, TR_REPLICATED_STATE, TR_STATE_SCOPE_COUNT } tr_state_scope;

typedef struct {
    tr_operator_output *output; /* nullptr if the output has no consumer. */
    tr_builder rows;            /* Its type is nullptr until the first row is added. */
    tr_builder changes;         /* The same. */
} tr_process_output_rows;

struct tailrace_task {
    tr_operator base;
    void *instance;
    bool opened;
    tr_error failure; /* The first error of the current callback. */

    /* The state of the current callback. */
    tr_process_event event;
    int input;
    const tr_batch *batch; /* NULL outside TR_ON_ROWS. */
    tr_vector rows;        /* `batch` as one ROW vector. */
    const tr_key *keys;    /* The key of each row; nullptr until a row is selected. */
    tr_key key;            /* The current key; `data` is nullptr if there is none. */
    int64_t due_ms[TR_CLOCK_COUNT];
    size_t timers_left;

    tr_process_output_rows *outputs;
    tr_arena *output_arena;
    int64_t poll_at_ms, held_watermark_ms; /* See tailrace_task_defer. Both INT64_MAX if no result is pending. */

    const tr_type *key_type; /* NULL without a keyed input. */
    tr_map *states[TR_STATE_SCOPE_COUNT];
    tr_timers *timers[TR_CLOCK_COUNT], *expiries; /* All nullptr in a process without a uid. */
    tr_map *declarations;                         /* The same. */
    int declaration_count;
    bool has_reported_rename;
    uint64_t run_id;          /* Distinguishes this run's declarations from restored ones. */
    uint32_t local_key_group; /* A key group that this worker owns. */
    tr_buffer name;           /* The encoded key of the current state or timer. */
    int active_iterations;    /* The number of running tr_process_visit_entries calls. */
};

/* process.c */
tr_builder *tr_process_get_builder(tr_process_task *task, int output);
tr_status tr_process_flush(tr_process_task *task, tr_error *err);
tr_status tr_process_select_row(tr_process_task *task, size_t row, tr_error *err);
tr_status tr_process_require_state(const tr_process_task *task, bool keyed, tr_error *err);

/* timers.c */
typedef struct {
    tr_process_clock clock;
    int64_t time_ms;
    tr_bytes tag;
} tr_process_timer;

/* Cancels it if `set` is false. */
tr_status tr_process_set_timer(tr_process_task *task, tr_process_timer timer, bool set, tr_error *err);
bool tr_process_take_timer(tr_process_task *task, tr_process_timer *timer);
bool tr_process_has_due_timer(tr_process_task *task);
/* Concatenates `key` and `suffix` in the key group of `key`. The result is valid until the next call. */
tr_key tr_process_join_key(tr_process_task *task, tr_key key, tr_bytes suffix);

/* state.c */
typedef struct {
    tr_bytes name;
    tr_state_scope scope;
    bool refresh_on_read;
    int64_t ttl_ms;
} tr_process_state;
typedef bool tr_entry_visitor(void *user, tr_bytes key, tr_bytes value);

void tr_process_declare_state(tr_process_task *task);
void tr_process_gather_worker_state(tr_process_task *task); /* After a restore. */
void tr_process_expire_state(tr_process_task *task, int64_t now_ms);
/* These require a successful tr_process_require_state. A tr_bytes whose `data` is nullptr means absent. */
tr_bytes tr_process_get_value(tr_process_task *task, tr_process_state state);
void *tr_process_edit_value(tr_process_task *task, tr_process_state state, size_t size);
tr_bytes tr_process_get_entry(tr_process_task *task, tr_process_state state, tr_bytes key);
void tr_process_put_entry(tr_process_task *task, tr_process_state state, tr_bytes key, tr_bytes value);
void tr_process_add_entry(tr_process_task *task, tr_process_state state, tr_bytes key, tr_bytes value);
void tr_process_visit_entries(tr_process_task *task, tr_process_state state, tr_bytes from, tr_entry_visitor *visit,
                              void *user);
void tr_process_clear_state(tr_process_task *task, tr_process_state state);
void tr_process_remove_named_states(tr_process_task *task, tr_process_state state); /* For every key. */

/* declarations.c */
void tr_process_open_declarations(tr_process_task *task);
void tr_process_gather_declarations(tr_process_task *task); /* After a restore, and before the `open` callback. */
/* Fails if the restored declaration of `state` has another `description`. */
tr_status tr_process_declare_named_state(tr_process_task *task, tr_process_state state, tr_bytes description,
                                         tr_error *err);
/* After the `open` callback: fails if that has omitted a state which it declared before the restore. */
tr_status tr_process_check_declarations(tr_process_task *task, tr_error *err);
