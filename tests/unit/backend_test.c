/* Maps against a model, through evictions, compactions, checkpoints and rescales. */
#include "state_checkpoint.h"

#include <fcntl.h>
#include <sched.h>

#include "base/random.h"
#include "column/sort_key.h"
#include "state/internal.h"

enum { NAMESPACES = 4, KEYS = 300, MAX_WORKERS = 3, SMALL_BUDGET_BYTES = 40 << 10 };

typedef struct {
    tr_btree rows;
    tr_buffer text;
    int64_t writes;
} value;

typedef struct {
    tr_backend *backend;
    tr_store *store;
    tr_namespaced_map *state;
} worker;

typedef struct {
    tr_arena *arena;
    test_checkpoint checkpoint;
    tr_state_descriptor descriptor;
    worker workers[MAX_WORKERS];
    int worker_count;
    int64_t expected_writes[NAMESPACES][KEYS];
} fixture;

static fixture *create_fixture(tr_arena *arena, tr_state_descriptor descriptor) {
    fixture *self = TR_NEW(arena, fixture);
    *self = (fixture){arena, .descriptor = descriptor};
    return self;
}

static void close_workers(fixture *self) {
    while (self->worker_count) {
        worker *closed = &self->workers[--self->worker_count];
        tr_store_destroy(closed->store);
        assert_int_equal(closed->backend->memory_used + closed->backend->index_bytes, 0);
        tr_backend_destroy(closed->backend);
    }
}

static void restore_workers(fixture *self, int worker_count, size_t memory_bytes) {
    close_workers(self);
    for (self->worker_count = 0; self->worker_count < worker_count; self->worker_count++) {
        worker *opened = &self->workers[self->worker_count];
        opened->backend = tr_backend_create((tr_backend_options){
            self->worker_count, worker_count, memory_bytes, get_test_storage(&self->checkpoint), !self->worker_count});
        opened->store = tr_store_create();
        tr_backend_register_store(opened->backend, opened->store, "test");
        opened->state = tr_store_declare_namespaced_map(opened->store, &self->descriptor);
        restore_test_checkpoint(&self->checkpoint, opened->backend);
    }
}

static void take_checkpoint(fixture *self) {
    tr_backend *backends[MAX_WORKERS];
    for (int i = 0; i < self->worker_count; i++) {
        tr_store_release_deferred(self->workers[i].store);
        tr_store_snapshot(self->workers[i].store);
        backends[i] = self->workers[i].backend;
    }
    complete_test_checkpoint(&self->checkpoint, backends, self->worker_count);
}

static void destroy_fixture(fixture *self) {
    close_workers(self);
    remove_test_checkpoint(&self->checkpoint);
}

static tr_key make_key(char bytes[static 8], int64_t number) {
    return tr_key_make_in_group(tr_sort_key_from_int(bytes, number), (uint32_t)(number * 37 % TR_KEY_GROUPS));
}

/* ---- The model ---- */

static void apply_random_change(fixture *self, tr_random *random) {
    int64_t namespace_id = (int64_t)tr_random_next_below(random, NAMESPACES);
    int64_t number = (int64_t)tr_random_next_below(random, KEYS),
            *expected = &self->expected_writes[namespace_id][number];
    uint64_t choice = tr_random_next_below(random, 2000);
    for (int i = 0; choice < 2 && i < self->worker_count; i++) {
        tr_namespaced_map *state = self->workers[i].state;
        choice ? tr_namespaced_map_drop(state, namespace_id)
               : tr_map_clear(tr_namespaced_map_find(state, namespace_id, true));
        memset(self->expected_writes[namespace_id], 0, sizeof self->expected_writes[namespace_id]);
    }
    tr_key key = make_key((char[8]){}, number);
    /* Half of the keys collide, in four positions. A restore does not rehash them. */
    if (number % 2) key = (tr_key){key.data, key.length, number % 4 == 1 ? 1 : 1000, (uint64_t)number % 3 / 2};
    tr_map *map = tr_namespaced_map_find(self->workers[tr_key_group_get_owner(key.group, self->worker_count)].state,
                                         namespace_id, true);
    if (choice >= 1900 && *expected) {
        tr_map_discard(map, key);
        *expected = 0;
        return;
    }
    if (choice % 3 == 0) assert_int_equal(tr_map_find(map, key, TR_READ) != nullptr, *expected > 0);
    if (choice % 3 == 1) assert_int_equal(((value *)tr_map_find(map, key, TR_READ_OR_CREATE))->writes, *expected);
    value *found[2];
    tr_map_find_all(map, (tr_key[]){key, key}, 2, TR_CREATE, (void **)found);
    assert_ptr_equal(found[0], found[1]);
    assert_int_equal(found[0]->writes, *expected);
    if (choice < 400) {
        tr_map_remove(map, found[0]);
        *expected = 0;
        return;
    }
    *expected = ++found[0]->writes;
    tr_btree_insert(map, &found[0]->rows, TR_BYTES(""), TR_BYTES("row"))->tag = -*expected;
    tr_buffer_add_char(&found[0]->text, 'x');
}

/* Removes some of the entries that it visits. Returns how many it visited. */
static size_t visit_map(tr_store *store, tr_map *map, int64_t expected_writes[static KEYS], tr_random *random) {
    bool is_visited[KEYS] = {};
    size_t visited_count = 0, reported_count = tr_map_get_count(map);
    tr_map_iterator iterator = {};
    for (value *found; (found = tr_map_next(map, &iterator)); visited_count++, tr_store_release_pointers(store)) {
        int64_t number = tr_sort_key_to_int(tr_map_get_key(map, found).data);
        assert_false(is_visited[number]);
        is_visited[number] = true;
        assert_int_equal(found->writes, expected_writes[number]);
        assert_int_equal(found->text.length, found->writes);
        assert_int_equal(found->rows.count, found->writes);
        assert_int_equal(tr_btree_seek_last(&found->rows).entry->tag, -found->writes);
        if (tr_random_next_below(random, 20)) continue;
        tr_map_remove(map, found);
        expected_writes[number] = 0;
    }
    assert_int_equal(reported_count, visited_count);
    return visited_count;
}

static void assert_entries_match_model(fixture *self, tr_random *random) {
    size_t expected_count = 0, visited_count = 0;
    for (int namespace_id = 0; namespace_id < NAMESPACES; namespace_id++)
        for (int number = 0; number < KEYS; number++) expected_count += self->expected_writes[namespace_id][number] > 0;
    for (const worker *at = self->workers; at < self->workers + self->worker_count; at++) {
        tr_map *map;
        for (int64_t namespace_id = -1; (map = tr_namespaced_map_seek(at->state, namespace_id + 1, &namespace_id));)
            visited_count += visit_map(at->store, map, self->expected_writes[namespace_id], random);
        tr_store_release_deferred(at->store);
    }
    assert_int_equal(visited_count, expected_count);
}

static void run_against_the_model(tr_arena *arena, size_t memory_bytes) {
    fixture *self = create_fixture(
        arena, (tr_state_descriptor){"values", .value_bytes = sizeof(value), .btree_count = 1, .buffer_count = 1});
    tr_random random = {memory_bytes};
    restore_workers(self, 1, memory_bytes);
    for (int round = 0; round < 40; round++) {
        for (int step = 0; step < 600; step++) {
            apply_random_change(self, &random);
            if (step % 10 == 0) tr_store_release_deferred(self->workers[step / 10 % self->worker_count].store);
        }
        if (round % 3 == 0) assert_entries_match_model(self, &random);
        take_checkpoint(self);
        if (tr_random_next_below(&random, 4) == 0)
            restore_workers(self, 1 + (int)tr_random_next_below(&random, MAX_WORKERS), memory_bytes);
    }
    destroy_fixture(self);
}

static void state_is_restored_on_any_worker_count(void **state) { run_against_the_model(*state, SIZE_MAX); }
static void spilled_state_matches_model(void **state) { run_against_the_model(*state, SMALL_BUDGET_BYTES); }
static void state_without_memory_matches_model(void **state) { run_against_the_model(*state, 1); }

/* ---- Costs ---- */

static constexpr int64_t BATCH_KEYS = 100;

/* Adds `increment` to the first byte of each value, and returns the sum of those bytes. */
static int64_t update_keys(const worker *owner, int64_t first_key, int64_t key_count, int increment) {
    tr_map *map = tr_namespaced_map_find(owner->state, 0, true);
    int64_t sum = 0;
    for (int64_t first = first_key; first < first_key + key_count; first += BATCH_KEYS) {
        char bytes[BATCH_KEYS][8];
        tr_key keys[BATCH_KEYS];
        uint8_t *values[BATCH_KEYS];
        for (int i = 0; i < BATCH_KEYS; i++) keys[i] = make_key(bytes[i], first + i);
        tr_map_find_all(map, keys, BATCH_KEYS, increment ? TR_CREATE : TR_READ, (void **)values);
        for (int i = 0; i < BATCH_KEYS; i++) sum += values[i] ? *values[i] += increment : 0;
        tr_store_release_deferred(owner->store);
        assert_true(owner->backend->memory_used + owner->backend->index_bytes <= owner->backend->options.memory_bytes);
    }
    return sum;
}

typedef struct {
    uint64_t read_bytes, written_bytes, read_count;
} io_counters;

static uint64_t parse_counter(const char *text, const char *label) {
    const char *line = strstr(text, label);
    if (!line) abort();
    return strtoull(line + strlen(label), nullptr, 10);
}

static io_counters read_io_counters(void) {
    char text[512] = {};
    int fd = open("/proc/self/io", O_RDONLY);
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0) abort();
    close(fd);
    return (io_counters){parse_counter(text, "rchar:"), parse_counter(text, "wchar:"), parse_counter(text, "syscr:")};
}

static void finish_compactions(tr_store *store) {
    while (store->compaction) {
        sched_yield();
        tr_compaction_start_if_due(store);
    }
}

static void spilling_costs_a_bounded_amount_of_io_per_key(void **state) {
    constexpr int64_t KEY_COUNT = 100'000;
    constexpr int64_t HOT_KEY_COUNT = 1000;
    constexpr int64_t RECORD_BYTES = 36;
    fixture *self = create_fixture(*state, (tr_state_descriptor){"counts", .value_bytes = 16});
    restore_workers(self, 1, 1 << 20);
    const worker *only = self->workers;

    io_counters before = read_io_counters();
    assert_int_equal(update_keys(only, 0, KEY_COUNT, 1), KEY_COUNT);
    assert_int_equal(update_keys(only, 0, KEY_COUNT, 1), 2 * KEY_COUNT);
    take_checkpoint(self);
    finish_compactions(only->store);
    io_counters after = read_io_counters();
    assert_in_range(after.written_bytes - before.written_bytes, KEY_COUNT * RECORD_BYTES,
                    12 * KEY_COUNT * RECORD_BYTES);
    assert_in_range(after.read_count - before.read_count, KEY_COUNT / 2, 2 * KEY_COUNT);

    /* Clean entries are evicted without a write, and hot ones not at all. */
    update_keys(only, 0, HOT_KEY_COUNT, 0);
    uint64_t eviction_count = only->state->maps.items[0]->eviction_count;
    for (int64_t first = HOT_KEY_COUNT; first < KEY_COUNT / 2; first += HOT_KEY_COUNT) {
        assert_int_equal(update_keys(only, first, HOT_KEY_COUNT, 0), 2 * HOT_KEY_COUNT);
        size_t loaded_count = only->state->maps.items[0]->table.count;
        update_keys(only, 0, HOT_KEY_COUNT, 0);
        assert_int_equal(only->state->maps.items[0]->table.count, loaded_count);
    }
    assert_true(only->state->maps.items[0]->eviction_count > eviction_count + 3);
    assert_int_equal(read_io_counters().written_bytes, after.written_bytes);
    destroy_fixture(self);
}

static void frequent_keys_outlast_a_scan_that_is_larger_than_memory(void **state) {
    constexpr int64_t HOT_KEY_COUNT = 1000;
    constexpr int64_t SCANNED_KEY_COUNT = 15'000;
    fixture *self = create_fixture(*state, (tr_state_descriptor){"counts", .value_bytes = 32});
    restore_workers(self, 1, 1 << 20);
    const worker *only = self->workers;
    int64_t next_key = HOT_KEY_COUNT;
    for (; next_key < 30 * HOT_KEY_COUNT; next_key += HOT_KEY_COUNT) {
        update_keys(only, next_key, HOT_KEY_COUNT, 1);
        update_keys(only, 0, HOT_KEY_COUNT, 1);
    }
    update_keys(only, next_key, SCANNED_KEY_COUNT, 1);
    tr_map *map = only->state->maps.items[0];
    assert_null(tr_hash_table_find(map, make_key((char[8]){}, next_key)));
    for (int64_t number = 0; number < HOT_KEY_COUNT; number++)
        assert_non_null(tr_hash_table_find(map, make_key((char[8]){}, number)));

    /* An iteration leaves the cache as it was. */
    size_t cached_count = map->table.count, visited_count = 0;
    tr_map_iterator iterator = {};
    for (; tr_map_next(map, &iterator); visited_count++) tr_store_release_pointers(only->store);
    assert_int_equal(visited_count, next_key + SCANNED_KEY_COUNT);
    assert_int_equal(map->table.count, cached_count);
    destroy_fixture(self);
}

static int64_t *find_integer_key(const worker *owner, int64_t number, tr_access access) {
    if (number % BATCH_KEYS == 0) tr_store_release_deferred(owner->store);
    tr_key key = tr_key_make_in_group((tr_bytes){(const char *)&number, sizeof number}, number % TR_KEY_GROUPS);
    return tr_map_find(tr_namespaced_map_find(owner->state, 0, true), key, access);
}

static void ascending_integer_keys_read_no_filter(void **state) {
    constexpr int64_t KEY_COUNT = 20'000;
    fixture *self = create_fixture(*state, (tr_state_descriptor){"numbers", .value_bytes = sizeof(int64_t)});
    restore_workers(self, 1, 4 * SMALL_BUDGET_BYTES);
    const worker *only = self->workers;
    for (int64_t number = 0; number < KEY_COUNT; number++) *find_integer_key(only, number, TR_CREATE) = -number;
    assert_true(only->store->runs.count > 0);
    for (size_t i = 0; i < only->store->runs.count; i++) assert_int_equal(only->store->runs.items[i]->cached_bytes, 0);
    for (int64_t number = 0; number < KEY_COUNT; number++)
        assert_int_equal(*find_integer_key(only, number, TR_CREATE), -number);
    destroy_fixture(self);
}

static void checkpoint_writes_only_changes_and_restore_reads_on_demand(void **state) {
    constexpr int64_t KEY_COUNT = 60'000;
    constexpr int64_t VALUE_BYTES = 200;
    fixture *self = create_fixture(*state, (tr_state_descriptor){"counts", .value_bytes = VALUE_BYTES});
    restore_workers(self, 1, SIZE_MAX);
    update_keys(self->workers, 0, KEY_COUNT, 1);
    take_checkpoint(self);
    uint64_t total_bytes = self->checkpoint.new_bytes;
    update_keys(self->workers, 0, BATCH_KEYS, 1);
    take_checkpoint(self);
    assert_in_range(self->checkpoint.new_bytes, BATCH_KEYS * VALUE_BYTES, 2 * BATCH_KEYS * VALUE_BYTES);
    take_checkpoint(self);
    assert_int_equal(self->checkpoint.new_bytes, 0);

    uint64_t initial_read_bytes = read_io_counters().read_bytes;
    restore_workers(self, 2, SIZE_MAX);
    assert_true(read_io_counters().read_bytes - initial_read_bytes < total_bytes / 100);
    while (tr_backend_warm_up(self->workers[1].backend)) {
    }
    assert_in_range(read_io_counters().read_bytes - initial_read_bytes, total_bytes * 45 / 100, total_bytes * 55 / 100);
    assert_int_equal(self->workers[1].state->maps.items[0]->disk_count, 0);

    /* Changes and checkpoints during the warm-up take precedence over what it loads later. */
    restore_workers(self, 1, SIZE_MAX);
    tr_map *map = self->workers[0].state->maps.items[0];
    for (int64_t round = 1; self->workers[0].store->warm_up.is_active; round++) {
        assert_true(round < 50);
        tr_map_remove(map, tr_map_find(map, make_key((char[8]){}, KEY_COUNT - round), TR_UPDATE));
        *(uint8_t *)tr_map_find(map, make_key((char[8]){}, KEY_COUNT / 2 - round), TR_UPDATE) += 1;
        take_checkpoint(self);
    }
    assert_int_equal(map->disk_count, 0);
    assert_int_equal(update_keys(self->workers, 0, KEY_COUNT, 0), KEY_COUNT + BATCH_KEYS);

    tr_namespaced_map_drop(self->workers[0].state, 0);
    take_checkpoint(self);
    assert_int_equal(self->checkpoint.runs.count, 0);
    destroy_fixture(self);
}

/* ---- Expiry ---- */

static tr_status count_record(void *count, const tr_record *record, tr_error *err) {
    ++*(int64_t *)count;
    return TR_OK;
}

static void expired_entries_leave_the_runs_without_a_lookup(void **state) {
    constexpr int64_t KEY_COUNT = 5000;
    constexpr int64_t TTL_MS = 3'600'000;
    fixture *self = create_fixture(*state, (tr_state_descriptor){"expiring", .value_bytes = 8, .ttl_ms = TTL_MS});
    restore_workers(self, 1, SMALL_BUDGET_BYTES * 2);
    tr_store *store = self->workers[0].store;
    int64_t now_ms = self->workers[0].state->declared_ms;
    for (int64_t first = 0; first < KEY_COUNT; first += BATCH_KEYS) {
        store->now_ms = now_ms - (first < KEY_COUNT - BATCH_KEYS ? 2 * TTL_MS : 0);
        update_keys(self->workers, first, BATCH_KEYS, 1);
    }
    take_checkpoint(self);
    finish_compactions(store);
    take_checkpoint(self);
    int64_t record_count = 0;
    visit_test_checkpoint(&self->checkpoint, count_record, &record_count);
    assert_in_range(record_count, BATCH_KEYS, 2 * BATCH_KEYS);
    assert_int_equal(update_keys(self->workers, 0, KEY_COUNT, 0), BATCH_KEYS);
    destroy_fixture(self);
}

static void a_value_expires_unless_it_is_written(void **state) {
    enum { TTL_MS = 30 };
    tr_store *store = tr_store_create();
    tr_map *map = tr_store_declare_map(store, &(tr_state_descriptor){"expiring", .value_bytes = 1, .ttl_ms = TTL_MS});
    tr_key queried = tr_key_make_in_group(TR_BYTES("asked"), 0);
    *(char *)tr_map_find(map, queried, TR_CREATE) = 1;
    tr_map_find(map, tr_key_make_in_group(TR_BYTES("forgotten"), 0), TR_CREATE);
    usleep((TTL_MS + 5) * 1000);
    assert_non_null(tr_map_find(map, queried, TR_READ)); /* Nothing expires within one hook. */
    tr_store_release_deferred(store);
    assert_int_equal(*(char *)tr_map_find(map, queried, TR_CREATE), 0);
    tr_store_release_deferred(store);
    assert_int_equal(tr_map_get_count(map), 1);
    tr_store_destroy(store);
}

static void read_or_create_dirties_only_new_entries(void **state) {
    enum { KEY_COUNT = 100, BATCH_COUNT = 30 };
    fixture *self = create_fixture(*state, (tr_state_descriptor){"numbers", .value_bytes = sizeof(int64_t)});
    restore_workers(self, 1, SIZE_MAX);
    tr_map *map = tr_namespaced_map_find(self->workers[0].state, 0, true);
    char key_bytes[KEY_COUNT][8];
    tr_key keys[KEY_COUNT], actual_keys[BATCH_COUNT];
    void *values[KEY_COUNT];
    for (int i = 0; i < KEY_COUNT; i++) keys[i] = make_key(key_bytes[i], i);
    tr_map_find_all(map, keys, KEY_COUNT / 4, TR_CREATE, values);
    take_checkpoint(self);
    tr_map_find_all(map, keys, KEY_COUNT, TR_READ_OR_CREATE, values);
    for (int i = 0; i < KEY_COUNT; i++) assert_int_equal(tr_entry_from_value(values[i])->dirty, i >= KEY_COUNT / 4);

    tr_map_iterator iterator = {};
    for (size_t first = 0; first < KEY_COUNT; first += BATCH_COUNT) {
        const size_t count = tr_map_next_batch(map, &iterator, BATCH_COUNT, values, actual_keys);
        assert_int_equal(count, TR_MIN(KEY_COUNT - first, BATCH_COUNT));
        for (size_t i = 0; i < count; i++) assert_ptr_equal(tr_map_find(map, actual_keys[i], TR_READ), values[i]);
    }
    assert_false(map->is_iterating);
    destroy_fixture(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(state_is_restored_on_any_worker_count),
        arena_test(spilled_state_matches_model),
        arena_test(state_without_memory_matches_model),
        arena_test(spilling_costs_a_bounded_amount_of_io_per_key),
        arena_test(frequent_keys_outlast_a_scan_that_is_larger_than_memory),
        arena_test(ascending_integer_keys_read_no_filter),
        arena_test(checkpoint_writes_only_changes_and_restore_reads_on_demand),
        arena_test(expired_entries_leave_the_runs_without_a_lookup),
        arena_test(read_or_create_dirties_only_new_entries),
        cmocka_unit_test(a_value_expires_unless_it_is_written),
    };
    atexit(tr_io_executor_stop_idle_threads);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
