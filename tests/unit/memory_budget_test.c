/* The jobs of a memory pool share the memory limit. */
#include "test.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "column/sort_key.h"
#include "state/internal.h"

static constexpr size_t LIMIT_BYTES = 4 << 20;
static constexpr size_t MAP_BUDGET_BYTES = LIMIT_BYTES / 4 * 3;

typedef struct {
    tr_backend *backend;
    tr_store *store;
    tr_map *map;
} worker_state;

static worker_state open_worker(int worker_count) {
    worker_state worker = {tr_backend_create((tr_backend_options){.worker_count = worker_count,
                                                                  .memory_bytes = LIMIT_BYTES,
                                                                  .storage.spill_directory = "/tmp"}),
                           tr_store_create()};
    tr_backend_register_store(worker.backend, worker.store, "test");
    worker.map = tr_store_declare_map(worker.store, &(tr_state_descriptor){"values", .value_bytes = 1000});
    return worker;
}

static void close_worker(worker_state worker) {
    tr_store_destroy(worker.store);
    tr_backend_destroy(worker.backend);
}

/* Adds keys until the state exceeds `size_bytes` or has moved to disk. */
static void grow_state(worker_state worker, size_t size_bytes) {
    while (worker.backend->memory_used <= size_bytes && !worker.backend->has_spilled) {
        tr_bytes key = tr_sort_key_from_int((char[8]){}, (int64_t)tr_map_get_count(worker.map));
        tr_map_find(worker.map, tr_key_make_in_group(key, 0), TR_CREATE);
        tr_store_release_deferred(worker.store);
    }
}

static void assert_budget_percentage(worker_state worker, size_t expected) {
    size_t tolerance = 3; /* Usage is reported in steps. */
    assert_in_range(tr_update_map_budget(worker.backend) * 100 / MAP_BUDGET_BYTES, expected - tolerance,
                    expected + tolerance);
}

static void large_job_uses_what_a_small_one_leaves_until_that_claims_its_half(void **state) {
    worker_state first = open_worker(1), second = open_worker(1);
    grow_state(first, MAP_BUDGET_BYTES * 6 / 10);
    assert_int_equal(tr_update_map_budget(first.backend), MAP_BUDGET_BYTES);

    grow_state(second, MAP_BUDGET_BYTES / 10);
    tr_backend_warm_up(first.backend); /* As its worker does when it has no input. */
    assert_budget_percentage(first, 100 - second.backend->memory_used * 100 / MAP_BUDGET_BYTES);
    assert_int_equal(tr_update_map_budget(second.backend), MAP_BUDGET_BYTES / 2);
    assert_false(first.backend->has_spilled);

    grow_state(second, MAP_BUDGET_BYTES * 3 / 10);
    assert_false(second.backend->has_spilled);
    tr_backend_warm_up(first.backend);
    assert_true(first.backend->has_spilled);
    assert_true(first.backend->memory_used + second.backend->memory_used <= MAP_BUDGET_BYTES);

    close_worker(second);
    assert_int_equal(tr_update_map_budget(first.backend), MAP_BUDGET_BYTES);
    close_worker(first);
}

static void killed_process_returns_its_share(void **state) {
    enum { CHILD_SHARE = 7 };
    int pool_fd;
    tr_error err;
    assert_int_equal(tr_memory_pool_create(&pool_fd, &err), TR_OK);
    pid_t child = fork();
    if (child == 0) {
        if (tr_memory_pool_join(pool_fd, CHILD_SHARE, &err) == TR_OK)
            tr_memory_account_set_usage(&(tr_memory_account){}, (tr_memory_usage){MAP_BUDGET_BYTES / 4, 1 << 20});
        raise(SIGKILL);
    }
    assert_int_equal(waitpid(child, nullptr, 0), child);
    worker_state worker = open_worker(1);
    grow_state(worker, MAP_BUDGET_BYTES / 10);
    assert_int_equal(tr_update_map_budget(worker.backend), MAP_BUDGET_BYTES / 4 * 3);

    tr_memory_pool_clear_share(CHILD_SHARE);
    assert_int_equal(tr_update_map_budget(worker.backend), MAP_BUDGET_BYTES);
    close_worker(worker);
    close(pool_fd);
}

static void workers_of_one_job_keep_their_budgets(void **state) {
    worker_state workers[] = {open_worker(3), open_worker(3), open_worker(3)};
    for (size_t i = 0; i < TR_COUNT(workers); i++) grow_state(workers[i], MAP_BUDGET_BYTES / 10);
    for (size_t i = 0; i < TR_COUNT(workers); i++)
        assert_int_equal(tr_update_map_budget(workers[i].backend), MAP_BUDGET_BYTES);
    for (size_t i = 0; i < TR_COUNT(workers); i++) close_worker(workers[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_job_uses_what_a_small_one_leaves_until_that_claims_its_half),
        cmocka_unit_test(killed_process_returns_its_share),
        cmocka_unit_test(workers_of_one_job_keep_their_budgets),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
