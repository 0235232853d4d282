#include "metrics/counters.h"

#include "metrics/internal.h"
#include "state/backend.h"

bool tr_stopwatch_is_running(const tr_stopwatch *stopwatch) { return stopwatch->encoded_ns % 2 != 0; }

/* Retries if the word changed while the clock was read, because the stopwatch may have stopped before that time. */
int64_t tr_stopwatch_get_ns(const tr_stopwatch *stopwatch) {
    for (;;) {
        int64_t word = stopwatch->encoded_ns;
        if (word % 2 == 0) return word / 2;
        int64_t now_ns = tr_get_monotonic_ns();
        if (stopwatch->encoded_ns == word) return (word - 1) / 2 + now_ns;
    }
}

/* Buckets count 1,024 ns, and there are two to each doubling: up to 1, 2, 3, 4, 6, 8, 12, 16 ... */
static int get_latency_bucket(int64_t latency_ns) {
    uint64_t units = (uint64_t)TR_MAX(latency_ns, 0) >> 10;
    if (units < 2) return (int)units;
    int power = 63 - __builtin_clzll(units);
    return TR_MIN(2 * power + (int)(units >> (power - 1) & 1), TR_LATENCY_BUCKETS - 1);
}

double tr_get_latency_bucket_ms(int bucket) {
    int64_t units = bucket < 2 ? bucket + 1 : (int64_t)(3 + bucket % 2) << (bucket / 2 - 1);
    return (double)units * 1024 / 1e6;
}

void tr_count_input_rows(tr_operator_counters *counters, const tr_worker_clock *clock, const tr_operator *op, int input,
                         const tr_batch *rows) {
    tr_counter_add(&counters->rows_in, (int64_t)rows->row_count);
    if (counters->latency_rows && clock->read_at_ns)
        tr_counter_add(&counters->latency_rows[get_latency_bucket(clock->now_ns - clock->read_at_ns)],
                       (int64_t)rows->row_count);
    if (counters->key_sample) tr_sample_keys(counters, clock->now_ns, op, input, rows);
}

void tr_record_state_size(tr_operator_counters *counters, const tr_store *store) {
    tr_store_size size = tr_store_get_size(store);
    tr_counter_set(&counters->state_bytes, (int64_t)size.memory_bytes);
    tr_counter_set(&counters->state_entries, (int64_t)size.entries);
    tr_counter_set(&counters->applied_rows, tr_counter_get(&counters->rows_in));
    if ((int64_t)size.memory_bytes > tr_counter_get(&counters->peak_state_bytes))
        tr_counter_set(&counters->peak_state_bytes, (int64_t)size.memory_bytes);
}

void tr_record_source_metrics(tr_operator_counters *counters, const tr_source_metrics *source) {
    pthread_mutex_lock(counters->lock);
    counters->source = *source;
    pthread_mutex_unlock(counters->lock);
}
