/* namespaced_map.c: state declarations, each with its maps sorted by namespace. */
#include "base/clock.h"
#include "base/hash.h"
#include "state/internal.h"
#include "state/overflow.h"

static tr_namespaced_map *add_state(tr_store *store, uint64_t id, const tr_state_descriptor *descriptor) {
    assert(descriptor->value_bytes >=
           descriptor->btree_count * sizeof(tr_btree) + descriptor->buffer_count * sizeof(tr_buffer));
    tr_namespaced_map *state = TR_NEW(store->arena, tr_namespaced_map);
    state->info = (tr_state_info){id, *descriptor};
    state->info.descriptor.name = tr_arena_copy_string(store->arena, tr_bytes_from_string(descriptor->name));
    state->store = store;
    state->key_offset =
        descriptor->ttl_ms ? (descriptor->value_bytes + 7) / 8 * 8 + sizeof(int64_t) : descriptor->value_bytes;
    state->pinned = descriptor->transient || descriptor->pinned;
    if (descriptor->ttl_ms) state->declared_ms = tr_get_wall_clock_ms();
    if (store->backend && store->backend->options.storage.checkpoint_directory && !descriptor->transient)
        state->is_checkpointed = !descriptor->broadcast || store->backend->options.saves_broadcast;
    TR_PUSH(store->arena, store->states, state);
    return state;
}

tr_namespaced_map *tr_add_overflow_state(tr_store *store, const tr_state_info *owner) {
    const tr_state_descriptor descriptor = {
        .name = tr_arena_printf(store->arena, "%s" TR_OVERFLOW_STATE_SUFFIX, owner->descriptor.name),
        .value_bytes = sizeof(tr_overflow_page),
        .btree_count = 1,
        .buffer_count = 1,
        .broadcast = owner->descriptor.broadcast,
        .transient = owner->descriptor.transient};
    tr_namespaced_map *pages = add_state(store, tr_overflow_get_state_id(owner->id), &descriptor);
    return pages->pages = pages;
}

tr_namespaced_map *tr_store_declare_namespaced_map(tr_store *store, const tr_state_descriptor *descriptor) {
    const char *full_name =
        tr_arena_printf(store->arena, "%s/%d/%s", store->identity, store->declared_state_count++, descriptor->name);
    tr_namespaced_map *state = add_state(store, tr_hash(tr_bytes_from_string(full_name)), descriptor);
    if (descriptor->btree_count || descriptor->remove_pages) state->pages = tr_add_overflow_state(store, &state->info);
    return state;
}

tr_map *tr_store_declare_map(tr_store *store, const tr_state_descriptor *descriptor) {
    return tr_namespaced_map_find(tr_store_declare_namespaced_map(store, descriptor), 0, true);
}

tr_namespaced_map *tr_store_find_state(const tr_store *store, uint64_t state_id) {
    for (int i = 0; i < store->states.count; i++)
        if (store->states.items[i]->info.id == state_id) return store->states.items[i];
    return nullptr;
}

/* The index of the first map whose namespace is >= `namespace_id`. */
static size_t find_lower_bound(const tr_namespaced_map *state, int64_t namespace_id) {
    size_t low = 0, high = state->maps.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (state->maps.items[middle]->namespace_id < namespace_id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

tr_map *tr_namespaced_map_find(tr_namespaced_map *state, int64_t namespace_id, bool create) {
    size_t at = find_lower_bound(state, namespace_id);
    if (at < state->maps.count && state->maps.items[at]->namespace_id == namespace_id) return state->maps.items[at];
    if (!create) return nullptr;
    TR_APPEND(state->maps, tr_alloc(sizeof(tr_map)));
    tr_map *map = state->maps.items[state->maps.count - 1];
    map->state = state;
    map->namespace_id = namespace_id;
    memmove(&state->maps.items[at + 1], &state->maps.items[at], (state->maps.count - 1 - at) * sizeof map);
    return state->maps.items[at] = map;
}

tr_map *tr_namespaced_map_seek(tr_namespaced_map *state, int64_t from, int64_t *namespace_id) {
    size_t at = find_lower_bound(state, from);
    if (at == state->maps.count) return nullptr;
    *namespace_id = state->maps.items[at]->namespace_id;
    return state->maps.items[at];
}

void tr_namespaced_map_drop(tr_namespaced_map *state, int64_t namespace_id) {
    if (state->pages && state->pages != state) tr_namespaced_map_drop(state->pages, namespace_id);
    size_t at = find_lower_bound(state, namespace_id);
    if (at == state->maps.count || state->maps.items[at]->namespace_id != namespace_id) return;
    tr_map *map = state->maps.items[at];
    state->expected_entry_count = map->table.count;
    tr_map_drop_sections(map);
    TR_APPEND(state->store->retired_maps, map);
    memmove(&state->maps.items[at], &state->maps.items[at + 1], (--state->maps.count - at) * sizeof map);
}
