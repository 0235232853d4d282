/* restore.c: a restore reads only the footers of the worker's runs. Lookups then load entries on demand, while a
 * warm-up loads the rest, a little after each callback, for as long as it fits in the budget. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "state/internal.h"

/* A worker with less state loads and verifies it before it starts. */
static constexpr uint64_t MAX_EAGER_BYTES = 4 << 20;
static constexpr size_t WARM_UP_STEP_ENTRIES = 4096;
static constexpr size_t WARM_UP_STEP_BYTES = 1 << 20;
static constexpr size_t INSERTS_PER_ACCOUNTING = 1024;
static constexpr size_t LARGE_VALUE_BYTES = 1024;

static tr_namespaced_map *find_state(const tr_backend *backend, uint64_t state_id) {
    tr_namespaced_map *state = nullptr;
    for (size_t i = 0; !state && i < backend->stores.count; i++)
        state = tr_store_find_state(backend->stores.items[i], state_id);
    return state;
}

tr_key_groups tr_backend_get_key_groups(const tr_backend *backend, uint64_t state_id) {
    const tr_namespaced_map *state = find_state(backend, state_id);
    if (!state || state->info.descriptor.transient) return (tr_key_groups){};
    if (state->info.descriptor.broadcast || state->store->owns_all_key_groups) return TR_ALL_KEY_GROUPS;
    return (tr_key_groups){tr_get_first_key_group(backend->options.worker, backend->options.worker_count),
                           tr_get_first_key_group(backend->options.worker + 1, backend->options.worker_count)};
}

/* The map is never marked as in use, since releasing it would expire entries whose pages have yet to be inserted. */
void tr_backend_account_for_inserts(tr_backend *backend) {
    tr_map *map = backend->last_restored_map;
    if (!map) return;
    backend->last_restored_map = nullptr;
    tr_map_update_size(map);
    map->created_count = 0;
    tr_evict_if_over_budget(backend);
}

tr_status tr_backend_insert_record(tr_backend *backend, const tr_record *record, tr_error *err) {
    tr_map *map = backend->last_restored_map;
    if (!map || map->state->info.id != record->state_id || map->namespace_id != record->namespace_id ||
        map->created_count >= INSERTS_PER_ACCOUNTING || record->value.length > LARGE_VALUE_BYTES) {
        tr_backend_account_for_inserts(backend);
        map = tr_namespaced_map_find(find_state(backend, record->state_id), record->namespace_id, true);
        backend->last_restored_map = map;
    }
    tr_entry *entry = tr_hash_table_add(map, tr_record_get_key(record));
    tr_entry_mark_dirty(map, entry);
    return tr_map_decode_record(map, entry, record, err);
}

/* ---- Warming up ---- */

/* Returns false after the last map. */
static bool begin_next_scan(tr_store *store) {
    tr_warm_up *self = &store->warm_up;
    while (!self->scan.map && self->state_index < store->states.count) {
        int64_t namespace_id = INT64_MAX;
        tr_map *map =
            tr_namespaced_map_seek(store->states.items[self->state_index], self->next_namespace_id, &namespace_id);
        if (map && map->disk_count) tr_disk_scan_begin(&self->scan, map);
        self->state_index += namespace_id == INT64_MAX;
        self->next_namespace_id = namespace_id == INT64_MAX ? INT64_MIN : namespace_id + 1;
    }
    return self->scan.map != nullptr;
}

void tr_store_continue_warm_up(tr_store *store) {
    tr_warm_up *self = &store->warm_up;
    const tr_backend *backend = store->backend;
    self->is_active = !backend->has_spilled && backend->memory_used < backend->budget_bytes / 8 * 7;
    size_t max_bytes = TR_MIN(WARM_UP_STEP_BYTES, backend->budget_bytes / 16), loaded_bytes = 0;
    for (size_t i = 0; self->is_active && i < WARM_UP_STEP_ENTRIES && loaded_bytes <= max_bytes; i++) {
        self->is_active = begin_next_scan(store);
        if (!self->is_active) break;
        tr_map_mark_in_use(self->scan.map);
        if (tr_disk_scan_next(&self->scan)) loaded_bytes += self->scan.merge.heap[0]->record.value.length;
    }
    if (!self->is_active) tr_disk_scan_end(&self->scan);
}

bool tr_backend_warm_up(tr_backend *backend) {
    for (size_t i = 0; i < backend->stores.count; i++) {
        tr_store *store = backend->stores.items[i];
        if (!store->warm_up.is_active) continue;
        tr_store_continue_warm_up(store);
        tr_store_release_pointers(store);
        store->now_ms = 0;
        return true;
    }
    tr_evict_if_over_budget(backend); /* Another job may have claimed its part, and this one may stay idle. */
    return false;
}

/* ---- Downloading ---- */

typedef struct {
    tr_run_file *file;
    uint64_t offset, bytes;
} file_range;

/* Fills the local cache with the worker's part of the runs on an object store. */
typedef struct tr_prefetch {
    tr_async_task task;
    atomic_bool is_cancelled;
    TR_HEAP_LIST(file_range) ranges; /* Each retains its file until it is downloaded. */
} tr_prefetch;

/* The last ranges are the newest, which lookups probe first. A failure is left to the lookup that needs the data. */
static tr_status run_prefetch(void *argument, tr_error *err) {
    tr_prefetch *self = argument;
    for (; self->ranges.count; tr_run_file_release(self->ranges.items[--self->ranges.count].file)) {
        const file_range *range = &self->ranges.items[self->ranges.count - 1];
        TR_TRY(tr_run_file_prefetch(range->file, range->offset, range->bytes, &self->is_cancelled, err));
    }
    return TR_OK;
}

static void add_prefetch_range(tr_backend *backend, const tr_section *section) {
    if (!backend->prefetch) backend->prefetch = tr_alloc(sizeof *backend->prefetch);
    TR_APPEND(backend->prefetch->ranges,
              (file_range){section->run->file, section->partitions[0].header.offset, section->bytes});
    tr_run_file_retain(section->run->file);
}

void tr_prefetch_cancel(tr_backend *backend) {
    tr_prefetch *self = backend->prefetch;
    if (!self) return;
    self->is_cancelled = true;
    (void)tr_async_task_wait(&self->task, nullptr);
    for (size_t i = 0; i < self->ranges.count; i++) tr_run_file_release(self->ranges.items[i].file);
    free(self->ranges.items);
    free(self);
    backend->prefetch = nullptr;
}

/* ---- Adopting runs ---- */

typedef struct {
    const tr_run_reference *reference;
    tr_run_file *file;
    tr_run_footer footer;
} restored_run;

typedef struct {
    tr_backend *backend;
    tr_path directory;
    tr_record_filter filter;
    const tr_store *store; /* The one that is adopting. */
    TR_HEAP_LIST(restored_run) runs;
} adoption;

static void free_adoption(adoption *self) {
    for (size_t i = 0; i < self->runs.count; i++) {
        tr_run_file_release(self->runs.items[i].file);
        tr_run_footer_free(&self->runs.items[i].footer);
    }
    free(self->runs.items);
}

static tr_status read_footer(void *argument, int index, tr_error *err) {
    const adoption *self = argument;
    restored_run *run = &self->runs.items[index];
    TR_TRY(tr_run_file_open(self->backend->options.storage, self->directory, run->reference, &run->file, err));
    return tr_run_footer_read(run->file, &run->footer, err);
}

static tr_key_groups get_store_key_groups(const void *user, uint64_t state_id) {
    const adoption *self = user;
    return tr_store_find_state(self->store, state_id) ? tr_record_filter_apply(self->filter, state_id)
                                                      : (tr_key_groups){};
}

static tr_key_groups get_needed_key_groups(const adoption *self) {
    tr_key_groups groups = {};
    for (size_t i = 0; i < self->backend->stores.count; i++) {
        const tr_store *store = self->backend->stores.items[i];
        for (int at = 0; at < store->states.count; at++)
            groups =
                tr_key_groups_enclose(groups, tr_record_filter_apply(self->filter, store->states.items[at]->info.id));
    }
    return groups;
}

/* Returns the bytes that the store has left on disk. */
static uint64_t prepare_maps(tr_store *store) {
    uint64_t bytes = 0;
    for (int i = 0; i < store->states.count; i++) {
        const tr_namespaced_map *state = store->states.items[i];
        for (size_t at = 0; at < state->maps.count; at++) {
            tr_map *map = state->maps.items[at];
            map->disk_count = tr_map_count_section_records(map);
            map->is_disk_count_estimated = map->disk_count > 0;
            for (size_t index = 0; map->disk_count && index < map->sections.count; index++) {
                const tr_section *section = map->sections.items[index];
                bytes += section->bytes;
                if (tr_run_file_is_cached(section->run->file)) add_prefetch_range(store->backend, section);
            }
            tr_map_update_size(map);
        }
    }
    store->warm_up = (tr_warm_up){.is_active = bytes > 0, .next_namespace_id = INT64_MIN};
    return bytes;
}

tr_status tr_backend_adopt_runs(tr_backend *backend, tr_path directory, tr_run_references runs, tr_record_filter filter,
                                tr_error *err) {
    adoption self = {backend, directory, filter};
    TR_DEFER(free_adoption, &self);
    tr_key_groups needed_groups = get_needed_key_groups(&self);
    for (int i = 0; i < runs.count; i++)
        if (!tr_key_groups_are_empty(tr_key_groups_intersect(runs.items[i].key_groups, needed_groups)))
            TR_APPEND(self.runs, (restored_run){&runs.items[i]});
    if (!self.runs.count) return TR_OK;
    TR_TRY(tr_parallel_for((int)self.runs.count, read_footer, &self, err));

    uint64_t bytes = 0;
    for (size_t i = 0; i < backend->stores.count; i++) {
        tr_store *store = backend->stores.items[i];
        self.store = store;
        for (size_t at = 0; store->states.count && at < self.runs.count; at++) {
            const restored_run *run = &self.runs.items[at];
            tr_store_append_run(store, run->file, &run->footer, run->reference,
                                (tr_record_filter){get_store_key_groups, &self});
        }
        bytes += prepare_maps(store);
    }
    /* The runs may hold a few obsolete versions of each entry. */
    backend->has_spilled |= bytes / 2 > tr_update_map_budget(backend);
    tr_index_cache_rebalance(backend);
    if (bytes <= MAX_EAGER_BYTES)
        while (tr_backend_warm_up(backend)) {
        }
    if (backend->prefetch) tr_async_task_start(&backend->prefetch->task, run_prefetch, backend->prefetch);
    return TR_OK;
}
