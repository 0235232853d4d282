#include "connector/iceberg/table/handle.h"

#include <poll.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/random.h"
#include "connector/iceberg/catalog/parsed_cache.h"

enum {
    MAX_CACHED_BYTES = 64 << 10,
    CREDENTIAL_REFRESH_MS = 5 * 60'000,
    MAX_TRANSIENT_ERRORS = 4,
    MAX_BACKOFF_MS = 1000,
    CONFLICT_TIMEOUT_MS = 30 * 60'000,
};

struct tr_iceberg_handle {
    tr_iceberg_catalog *catalog;
    tr_iceberg_name name;
    /* Acquired in this order. `commit_lock` keeps the threads of one process from conflicting with each other. */
    pthread_mutex_t commit_lock, catalog_lock, state_lock;
    const tr_iceberg_table *current; /* Changed with `catalog_lock` and `state_lock` held. */
};

static void close_handle(void *argument) {
    tr_iceberg_handle *self = argument;
    if (self->current) tr_shared_arena_release(self->current->memory);
}

static void set_current(tr_iceberg_handle *self, const tr_iceberg_table *table) {
    TR_SCOPED_LOCK(&self->state_lock);
    tr_shared_arena_retain(table->memory);
    if (self->current) tr_shared_arena_release(self->current->memory);
    self->current = table;
}

static tr_status reload_table(tr_iceberg_handle *self, tr_arena *arena, const tr_iceberg_table **table, tr_error *err) {
    TR_SCOPED_LOCK(&self->catalog_lock);
    TR_TRY(self->catalog->ops->load_table(self->catalog, arena, self->name, self->current, table, err));
    const char *uuid = self->current ? self->current->metadata.uuid : "";
    if (!*table || (*uuid && strcmp(uuid, (*table)->metadata.uuid) != 0))
        return tr_fail(err, TR_BAD_DATA, "Iceberg table '%s.%s' %s", self->name.database, self->name.table,
                       *table ? "has been dropped and created again" : "does not exist");
    set_current(self, *table);
    return TR_OK;
}

tr_status tr_iceberg_create_table(tr_iceberg_catalog *catalog, tr_iceberg_name name,
                                  const tr_iceberg_table_definition *definition, bool *is_created, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    json_t *properties;
    TR_TRY(catalog->ops->load_database(catalog, arena, name.database, &properties, err));
    if (!properties)
        TR_TRY(catalog->ops->store_database(catalog, name.database, nullptr, tr_json_pack(arena, "{}"), err));
    return catalog->ops->create_table(catalog, name, definition, is_created, err);
}

tr_status tr_iceberg_open_handle(tr_arena *arena, tr_iceberg_catalog *catalog, tr_iceberg_name name,
                                 const tr_iceberg_table_definition *definition, tr_iceberg_handle **handle,
                                 tr_error *err) {
    tr_iceberg_handle *self = *handle = TR_NEW(arena, tr_iceberg_handle);
    *self = (tr_iceberg_handle){catalog, name, PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_MUTEX_INITIALIZER};
    tr_arena_on_destroy(arena, close_handle, self);
    TR_SCOPED_ARENA(scratch);
    const tr_iceberg_table *table;
    TR_TRY(catalog->ops->load_table(catalog, scratch, name, nullptr, &table, err));
    if (table) {
        set_current(self, table);
        return TR_OK;
    }
    if (definition) TR_TRY(tr_iceberg_create_table(catalog, name, definition, &(bool){}, err));
    return reload_table(self, scratch, &table, err);
}

tr_status tr_iceberg_get_table(tr_iceberg_handle *self, tr_arena *arena, bool refreshes, const tr_iceberg_table **table,
                               tr_error *err) {
    if (!refreshes) {
        TR_SCOPED_LOCK(&self->state_lock);
        *table = self->current;
        tr_arena_pin(arena, self->current->memory);
        if (!(*table)->vended.count || tr_get_monotonic_ms() - (*table)->vended_at_ms < CREDENTIAL_REFRESH_MS)
            return TR_OK;
    }
    return reload_table(self, arena, table, err);
}

bool tr_iceberg_adopt_version(tr_iceberg_handle *self, tr_iceberg_handle *other) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    {
        TR_SCOPED_LOCK(&other->state_lock);
        table = other->current;
        tr_arena_pin(arena, table->memory);
    }
    TR_SCOPED_LOCK(&self->catalog_lock);
    const tr_iceberg_metadata *own = &self->current->metadata;
    bool is_same = *own->uuid && strcmp(own->uuid, table->metadata.uuid) == 0 &&
                   strcmp(self->catalog->name, other->catalog->name) == 0 &&
                   strcmp(self->name.database, other->name.database) == 0 &&
                   strcmp(self->name.table, other->name.table) == 0 && own->schema->id == table->metadata.schema->id;
    if (is_same) set_current(self, table);
    return is_same;
}

tr_status tr_iceberg_resolve_file(tr_iceberg_handle *self, tr_arena *arena, const char *location, tr_path *path,
                                  tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_get_table(self, scratch, false, &table, err));
    return tr_path_resolve(location, &table->storage, arena, path, err);
}

/* ---- Manifests ---- */

static tr_status read_file(tr_iceberg_handle *self, const char *location, tr_buffer *content, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_path path;
    TR_TRY(tr_iceberg_resolve_file(self, arena, location, &path, err));
    return tr_file_read_all(path, content, err);
}

static tr_status load_manifest_list(tr_iceberg_handle *self, tr_arena *arena, const char *location, const char *key,
                                    uint64_t version, const tr_iceberg_manifests **list, tr_error *err) {
    TR_SCOPED_BUFFER(content);
    TR_TRY(read_file(self, location, &content, err));
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(arena, memory);
    tr_iceberg_manifests *manifests = TR_NEW(memory->arena, tr_iceberg_manifests);
    *list = manifests;
    tr_status status = tr_iceberg_decode_manifest_list(memory->arena, tr_buffer_get_bytes(&content), manifests, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot read the manifest list '%s'", location);
    if (status == TR_OK && content.length <= MAX_CACHED_BYTES) tr_iceberg_cache_parsed(key, version, memory, manifests);
    return status;
}

tr_status tr_iceberg_read_manifest_list(tr_iceberg_handle *self, tr_arena *arena, const tr_iceberg_snapshot *snapshot,
                                        tr_iceberg_manifests *manifests, tr_error *err) {
    *manifests = (tr_iceberg_manifests){};
    if (!snapshot) return TR_OK;
    if (!snapshot->manifest_list)
        return tr_fail(err, TR_UNSUPPORTED, "snapshot %lld has no manifest list, which is not supported",
                       (long long)snapshot->id);
    const char *key =
        tr_arena_printf(arena, "manifest list in %s", tr_get_parent_directory(arena, snapshot->manifest_list));
    uint64_t version = tr_hash(tr_bytes_from_string(snapshot->manifest_list)) ^ (uint64_t)snapshot->id;
    const tr_iceberg_manifests *list = tr_iceberg_find_parsed(arena, key, version);
    if (!list) TR_TRY(load_manifest_list(self, arena, snapshot->manifest_list, key, version, &list, err));
    *manifests = (tr_iceberg_manifests){list->items, list->count};
    return TR_OK;
}

tr_status tr_iceberg_read_manifest(tr_iceberg_handle *self, tr_arena *arena, const tr_iceberg_metadata *metadata,
                                   const tr_iceberg_manifest *manifest, tr_iceberg_files *files, tr_error *err) {
    /* The entries inherit these numbers, and the schema has the types of their partitions. */
    const int64_t inputs[] = {manifest->snapshot_id, manifest->sequence_number, manifest->first_row_id,
                              manifest->size_bytes, metadata->schema->id};
    uint64_t version =
        tr_hash((tr_bytes){(const char *)inputs, sizeof inputs}) ^ tr_hash(tr_bytes_from_string(metadata->uuid));
    const tr_iceberg_files *cached = tr_iceberg_find_parsed(arena, manifest->path, version);
    if (cached) {
        *files = *cached;
        return TR_OK;
    }
    const tr_iceberg_spec *spec = tr_iceberg_find_spec(metadata, manifest->spec_id);
    if (!spec)
        return tr_fail(err, TR_BAD_DATA, "the manifest '%s' has partition spec %d, which the table lacks",
                       manifest->path, manifest->spec_id);
    TR_SCOPED_BUFFER(content);
    TR_TRY(read_file(self, manifest->path, &content, err));
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(arena, memory);
    tr_status status =
        tr_iceberg_decode_manifest(memory->arena, tr_buffer_get_bytes(&content), manifest, spec, files, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot read the manifest '%s'", manifest->path);
    if (status == TR_OK && content.length <= MAX_CACHED_BYTES)
        tr_iceberg_cache_parsed(manifest->path, version, memory, tr_arena_copy(memory->arena, files, sizeof *files));
    return status;
}

/* ---- Commits ---- */

/* The first attempt uses the known version, which saves a request unless another process has committed. */
static tr_status attempt_commit(tr_iceberg_handle *self, tr_iceberg_update_builder *build_updates, void *user,
                                bool refreshes, bool *is_done, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *base, *next;
    json_t *updates = tr_json_pack(arena, "[]");
    TR_TRY(tr_iceberg_get_table(self, arena, refreshes, &base, err));
    TR_TRY(build_updates(user, arena, base, updates, err));
    *is_done = json_array_size(updates) == 0;
    if (*is_done) return TR_OK;
    TR_SCOPED_LOCK(&self->catalog_lock);
    TR_TRY(self->catalog->ops->commit(self->catalog, arena, self->name, base, updates, &next, err));
    *is_done = next != nullptr;
    if (next) set_current(self, next);
    return TR_OK;
}

tr_status tr_iceberg_commit_updates(tr_iceberg_handle *self, tr_iceberg_update_builder *build_updates, void *user,
                                    tr_error *err) {
    TR_SCOPED_LOCK(&self->commit_lock);
    int64_t deadline_ms = tr_get_monotonic_ms() + CONFLICT_TIMEOUT_MS;
    for (int attempt = 0, error_count = 0; tr_get_monotonic_ms() < deadline_ms; attempt++) {
        bool is_done = false;
        tr_status status = attempt_commit(self, build_updates, user, attempt > 0, &is_done, err);
        if (status == TR_OK && is_done) return TR_OK;
        /* The known version may name files that have since expired, so any first I/O error is retried. */
        if (status != TR_OK && (status != TR_IO || (attempt > 0 && err->cause == TR_CAUSE_PERMANENT) ||
                                ++error_count > MAX_TRANSIENT_ERRORS))
            return status;
        int max_delay_ms = TR_MIN(8 << TR_MIN(attempt + 2 * error_count, 10), MAX_BACKOFF_MS);
        if (attempt > 0) poll(nullptr, 0, (int)(tr_random_make_seed() % (uint64_t)max_delay_ms));
    }
    return tr_fail(err, TR_IO, "cannot commit to Iceberg table '%s.%s': other commits have conflicted for %d minutes",
                   self->name.database, self->name.table, CONFLICT_TIMEOUT_MS / 60'000);
}
