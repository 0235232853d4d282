/* counters.h: the counters that workers update, once per batch. Each has a single writer, so an update is a relaxed
 * load and store. Only the owning worker may call these functions, unless one says otherwise. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "metrics/snapshot.h"
#include "operator/operator.h"

/* bench/metrics_cost.py sets it to 0 to measure the cost of the counters. */
#ifndef TAILRACE_METERS
#define TAILRACE_METERS 1
#endif

typedef _Atomic int64_t tr_counter;

static inline int64_t tr_counter_get(const tr_counter *counter) { /* Any thread. */
    return atomic_load_explicit(counter, memory_order_relaxed);
}
static inline void tr_counter_set(tr_counter *counter, int64_t value) {
    if (TAILRACE_METERS) atomic_store_explicit(counter, value, memory_order_relaxed);
}
static inline void tr_counter_add(tr_counter *counter, int64_t increment) {
    if (TAILRACE_METERS) tr_counter_set(counter, tr_counter_get(counter) + increment);
}

/* A single word, so that another thread can read the time of an operator that is blocked in a call. It is 2 * total
 * while stopped, and 2 * (total - start) + 1 while running. */
typedef struct {
    tr_counter encoded_ns;
} tr_stopwatch;

int64_t tr_stopwatch_get_ns(const tr_stopwatch *stopwatch);  /* Any thread. */
bool tr_stopwatch_is_running(const tr_stopwatch *stopwatch); /* Any thread. */

/* Attributes a worker's time to one stopwatch at a time. */
typedef struct {
    tr_stopwatch *running;
    int64_t now_ns;     /* When `running` was started. */
    int64_t read_at_ns; /* When the current batch was read from its source; 0 if unknown. */
} tr_worker_clock;

/* Returns the stopwatch that was running. Either may be nullptr. */
static inline tr_stopwatch *tr_switch_stopwatch(tr_worker_clock *clock, tr_stopwatch *next) {
    tr_stopwatch *last = clock->running;
    if (!TAILRACE_METERS || last == next) return last;
    clock->now_ns = tr_get_monotonic_ns();
    if (last) tr_counter_add(&last->encoded_ns, 2 * clock->now_ns - 1);
    if (next) tr_counter_add(&next->encoded_ns, 1 - 2 * clock->now_ns);
    clock->running = next;
    return last;
}

/* Evaluates `call`, and attributes its time to `stopwatch`. */
#define TR_TIMED(clock, stopwatch, call)                                                                               \
    __extension__({                                                                                                    \
        tr_stopwatch *outer_ = tr_switch_stopwatch(clock, stopwatch);                                                  \
        typeof(call) timed_ = (call);                                                                                  \
        tr_switch_stopwatch(clock, outer_);                                                                            \
        timed_;                                                                                                        \
    })

typedef struct {
    tr_counter rows_in, rows_out, late_rows;
    tr_stopwatch busy;
    tr_counter state_bytes, peak_state_bytes, state_entries;
    tr_counter applied_rows; /* `rows_in` when the state was last measured. */
    tr_counter input_watermark_ms, output_watermark_ms;
    tr_counter *latency_rows;         /* Of a sink, else nullptr. */
    struct tr_key_sample *key_sample; /* Of an operator with keyed input, else nullptr. */
    bool is_running;                  /* Guarded by the lock of the tr_metrics. */
    pthread_mutex_t *lock;            /* The worker's. Guards `key_sample` and `source`. */
    tr_source_metrics source;
} tr_operator_counters;

typedef struct {
    tr_stopwatch between_operators, idle, back_pressured;
    tr_operator_counters *operators; /* Indexed by node ID. */
    atomic_int_fast64_t *bad_rows;   /* Indexed by node ID, and shared by all workers. */
    int node_count;
    pthread_mutex_t lock;
    bool is_running; /* Guarded by the lock of the tr_metrics. */
} tr_worker_counters;

/* Counts a batch that `op` receives on `input`, records its latency, and samples its keys. */
void tr_count_input_rows(tr_operator_counters *counters, const tr_worker_clock *clock, const tr_operator *op, int input,
                         const tr_batch *rows);
void tr_record_state_size(tr_operator_counters *counters, const tr_store *store);
/* `source->slowest_split` must remain valid until the next call. */
void tr_record_source_metrics(tr_operator_counters *counters, const tr_source_metrics *source);

/* Any thread. `bad_rows` is an element of tr_worker_counters.bad_rows, or nullptr before a worker is attached. */
static inline void tr_count_bad_row(atomic_int_fast64_t *bad_rows) {
    if (bad_rows) atomic_fetch_add_explicit(bad_rows, 1, memory_order_relaxed);
}
