/* budget.c: the jobs of a memory pool share the memory limit. Each job that has a significant amount of state is
 * entitled to an equal part, spread over its workers. It may also use what the others leave, until they claim it. */
#include "state/internal.h"

static constexpr size_t JOB_WEIGHT = 1 << 20;
/* A backend starts to count when its state exceeds its undivided budget divided by this. It also reports its usage in
 * steps of that size, since every other backend then has to read the whole pool. */
static constexpr size_t SIGNIFICANCE_DIVISOR = 64;

static void report_usage(tr_backend *backend, size_t step_bytes, size_t worker_count) {
    tr_memory_account *account = &backend->memory_account;
    size_t used_bytes = backend->memory_used + backend->reserved_bytes + backend->index_bytes;
    size_t reported_bytes = account->usage.used_bytes;
    if (TR_MAX(used_bytes, reported_bytes) - TR_MIN(used_bytes, reported_bytes) > step_bytes)
        tr_memory_account_set_usage(account, (tr_memory_usage){used_bytes, JOB_WEIGHT / worker_count});
}

static size_t update_worker_budget(tr_backend *backend) {
    /* The last quarter is for sorting and moving entries. */
    size_t max_bytes = backend->options.memory_bytes / 4 * 3;
    size_t worker_count = (size_t)TR_MAX(backend->options.worker_count, 1);
    report_usage(backend, max_bytes / SIGNIFICANCE_DIVISOR, worker_count);
    tr_memory_usage total = tr_memory_account_get_total(&backend->memory_account);
    if (total.weight <= JOB_WEIGHT) return max_bytes;
    double entitled_bytes = (double)max_bytes * JOB_WEIGHT / (double)total.weight;
    double unused_bytes = (double)max_bytes * (double)worker_count - (double)total.used_bytes +
                          (double)backend->memory_account.usage.used_bytes;
    return unused_bytes >= (double)max_bytes ? max_bytes : (size_t)TR_MAX(entitled_bytes, unused_bytes);
}

bool tr_store_reserve_memory(tr_store *store, size_t total_bytes) {
    tr_backend *backend = store->backend;
    if (!backend) return true;
    size_t reserved_bytes = backend->reserved_bytes - store->reserved_bytes + total_bytes;
    if (total_bytes > store->reserved_bytes && reserved_bytes > update_worker_budget(backend) / 2) return false;
    backend->reserved_bytes = reserved_bytes;
    store->reserved_bytes = total_bytes;
    return true;
}

size_t tr_update_map_budget(tr_backend *backend) {
    size_t budget_bytes = update_worker_budget(backend);
    budget_bytes -= TR_MIN(backend->reserved_bytes, budget_bytes / 2);
    return backend->budget_bytes = budget_bytes;
}

void tr_release_map_budget(tr_backend *backend) {
    if (backend->memory_account.usage.weight)
        tr_memory_account_set_usage(&backend->memory_account, (tr_memory_usage){});
}
