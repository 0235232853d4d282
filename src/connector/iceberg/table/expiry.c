#include "connector/iceberg/table/expiry.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "catalog/materialized.h"
#include "connector/iceberg/table/compaction.h"
#include "connector/iceberg/table/key_map.h"
#include "filesystem/listing.h"

#define MAX_AGE_KEY "history.expire.max-snapshot-age-ms"
#define READER_TAG_PREFIX "tailrace-reader-"
#define WINDOW_TAG_PREFIX "tailrace-window-"

static constexpr int64_t READER_RETENTION_MS = INT64_C(7) * 24 * 3'600'000;
static constexpr int64_t WINDOW_SNAPSHOTS = 16; /* After the tagged one. */

typedef struct {
    tr_arena *arena;
    const tr_iceberg_table *base; /* Of the last attempt. */
    tr_iceberg_snapshots expired;
} expiry;

bool tr_iceberg_has_expiry(const tr_iceberg_metadata *metadata) {
    return tr_options_find(&metadata->properties, MAX_AGE_KEY) &&
           tr_iceberg_is_enabled(&metadata->properties, "gc.enabled", true);
}

/* ---- Choosing snapshots ---- */

/* `first` may be nullptr. */
static bool is_in_window(const tr_iceberg_snapshot *first, int64_t sequence_number) {
    return first && sequence_number >= first->sequence_number &&
           sequence_number - first->sequence_number <= WINDOW_SNAPSHOTS;
}

static bool is_window_abandoned(const tr_iceberg_metadata *metadata, const tr_iceberg_snapshot *first, int64_t now_ms) {
    for (int i = 0; i < metadata->snapshots.count; i++)
        if (metadata->snapshots.items[i].sequence_number - first->sequence_number == WINDOW_SNAPSHOTS)
            return tr_saturating_add(metadata->snapshots.items[i].timestamp_ms, READER_RETENTION_MS) < now_ms;
    return false;
}

/* Whether it may be the last snapshot with some file, which a scan that started after `since_ms` may still read. */
static bool has_recently_removed_files(const tr_iceberg_metadata *metadata, const tr_iceberg_snapshot *snapshot,
                                       int64_t since_ms) {
    const tr_iceberg_snapshot *next = nullptr;
    for (int i = 0; i < metadata->snapshots.count; i++) {
        const tr_iceberg_snapshot *other = &metadata->snapshots.items[i];
        if (other->sequence_number > snapshot->sequence_number &&
            (!next || other->sequence_number < next->sequence_number))
            next = other;
    }
    if (!next) return snapshot->timestamp_ms >= since_ms;
    return next->timestamp_ms >= since_ms &&
           (next->parent_id != snapshot->id || json_object_get(next->summary, "deleted-data-files") ||
            json_object_get(next->summary, "removed-delete-files"));
}

static tr_status build_updates(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                               tr_error *err) {
    expiry *self = user;
    const tr_iceberg_metadata *metadata = &base->metadata;
    self->expired.count = 0;
    if (!tr_iceberg_has_expiry(metadata)) return TR_OK;
    int64_t max_age_ms = 0, min_count = 1, max_ref_age_ms = INT64_MAX, now_ms = tr_get_wall_clock_ms();
    TR_TRY(tr_options_get_int(&metadata->properties, MAX_AGE_KEY, 0, INT64_MAX, &max_age_ms, err));
    TR_TRY(tr_options_get_int(&metadata->properties, "history.expire.min-snapshots-to-keep", 1, INT32_MAX, &min_count,
                              err));
    TR_TRY(
        tr_options_get_int(&metadata->properties, "history.expire.max-ref-age-ms", 1, INT64_MAX, &max_ref_age_ms, err));
    const tr_iceberg_snapshot *snapshots = metadata->snapshots.items;
    enum { UNREFERENCED, EXPIRED, RETAINED } *states = TR_NEW_ARRAY(arena, typeof(*states), metadata->snapshots.count);
    bool is_sparse = tr_iceberg_is_enabled(&metadata->properties, TR_SPARSE_HISTORY_PROPERTY, false);
    int64_t reader_timestamp_ms = INT64_MAX;
    const char *name;
    json_t *ref;
    json_object_foreach(metadata->refs, name, ref) {
        const tr_iceberg_snapshot *head = tr_iceberg_find_ref(metadata, name);
        bool is_window = tr_starts_with(name, WINDOW_TAG_PREFIX);
        int64_t expires_at_ms =
            tr_saturating_add(head->timestamp_ms, tr_json_get_integer(ref, "max-ref-age-ms", max_ref_age_ms));
        if (is_window ? is_window_abandoned(metadata, head, now_ms)
                      : strcmp(name, TR_ICEBERG_MAIN_BRANCH) != 0 && expires_at_ms < now_ms) {
            tr_iceberg_add_update(updates, "remove-snapshot-ref", tr_json_pack(arena, "{s:s}", "ref-name", name));
            continue;
        }
        states[head - snapshots] = RETAINED;
        for (int i = 0; is_window && i < metadata->snapshots.count; i++)
            if (is_in_window(head, snapshots[i].sequence_number)) states[i] = RETAINED;
        if (tr_starts_with(name, READER_TAG_PREFIX))
            reader_timestamp_ms = TR_MIN(reader_timestamp_ms, head->timestamp_ms);
        if (strcmp(tr_json_get_string(ref, "type", ""), "branch") != 0) continue;
        tr_iceberg_snapshots ancestors = tr_iceberg_list_ancestors(arena, metadata, head, TR_ICEBERG_NO_SNAPSHOT);
        int64_t branch_age_ms = tr_json_get_integer(ref, "max-snapshot-age-ms", max_age_ms);
        for (int i = 0; i < ancestors.count; i++) {
            bool is_retained =
                i < tr_json_get_integer(ref, "min-snapshots-to-keep", min_count) ||
                (!is_sparse && tr_saturating_add(ancestors.items[i]->timestamp_ms, branch_age_ms) >= now_ms);
            if (states[ancestors.items[i] - snapshots] != RETAINED)
                states[ancestors.items[i] - snapshots] = is_retained ? RETAINED : EXPIRED;
        }
    }
    json_t *ids = tr_json_pack(arena, "[]");
    for (int i = 0; i < metadata->snapshots.count; i++) {
        if (states[i] == RETAINED || snapshots[i].timestamp_ms >= reader_timestamp_ms ||
            (is_sparse
                 ? has_recently_removed_files(metadata, &snapshots[i], now_ms - max_age_ms)
                 : states[i] == UNREFERENCED && tr_saturating_add(snapshots[i].timestamp_ms, max_age_ms) >= now_ms))
            continue;
        tr_json_append(ids, tr_json_pack(arena, "I", (json_int_t)snapshots[i].id));
        TR_PUSH(self->arena, self->expired, &snapshots[i]);
    }
    tr_arena_pin(self->arena, base->memory);
    self->base = base;
    if (self->expired.count)
        tr_iceberg_add_update(updates, "remove-snapshots", tr_json_pack(arena, "{s:O}", "snapshot-ids", ids));
    return TR_OK;
}

/* ---- Removing files ---- */

/* Inserts the paths that `snapshot` refers to into `seen`, and appends the new ones to `paths`. */
static tr_status collect_paths(tr_iceberg_handle *handle, const tr_iceberg_metadata *metadata,
                               const tr_iceberg_snapshot *snapshot, tr_iceberg_key_map *seen, tr_names *paths,
                               tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_iceberg_manifests manifests;
    tr_names found = {};
    TR_TRY(tr_iceberg_read_manifest_list(handle, arena, snapshot, &manifests, err));
    for (int i = 0; i < manifests.count; i++) {
        if (tr_iceberg_map_find(seen, tr_bytes_from_string(manifests.items[i].path))) continue;
        tr_iceberg_files files;
        TR_TRY(tr_iceberg_read_manifest(handle, arena, metadata, &manifests.items[i], &files, err));
        for (int j = 0; j < files.count; j++)
            if (files.items[j].status != TR_ICEBERG_DELETED) TR_PUSH(arena, found, files.items[j].path);
        TR_PUSH(arena, found, manifests.items[i].path);
    }
    TR_PUSH(arena, found, snapshot->manifest_list);
    for (int i = 0; i < found.count; i++) {
        size_t previous_count = seen->count;
        tr_iceberg_map_insert(seen, tr_bytes_from_string(found.items[i]));
        if (paths && seen->count > previous_count)
            TR_PUSH(seen->arena, *paths, tr_arena_printf(seen->arena, "%s", found.items[i]));
    }
    return TR_OK;
}

/* A file is live in a contiguous part of the history. So if an expired snapshot shares it with a retained one, it is in
 * one at a boundary of the retained history, or in one that has been copied from another branch. */
static bool is_at_boundary(const expiry *self, const tr_iceberg_metadata *metadata,
                           const tr_iceberg_snapshot *snapshot) {
    for (int i = 0; i < self->expired.count; i++)
        if (self->expired.items[i]->parent_id == snapshot->id) return true;
    return !tr_iceberg_find_snapshot(metadata, snapshot->parent_id) ||
           json_object_get(snapshot->summary, "source-snapshot-id") || json_object_get(snapshot->summary, "wap.id");
}

tr_status tr_iceberg_expire_snapshots(tr_iceberg_handle *handle, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    expiry self = {arena};
    TR_TRY(tr_iceberg_commit_updates(handle, build_updates, &self, err));
    if (self.expired.count == 0) return TR_OK;
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_get_table(handle, arena, false, &table, err));
    const tr_iceberg_metadata *metadata = &table->metadata;
    tr_iceberg_key_map seen = {arena};
    for (int i = 0; i < metadata->snapshots.count; i++)
        if (is_at_boundary(&self, metadata, &metadata->snapshots.items[i]))
            TR_TRY(collect_paths(handle, metadata, &metadata->snapshots.items[i], &seen, nullptr, err));
    const char *name;
    json_t *ref;
    json_object_foreach(metadata->refs, name, ref) {
        TR_TRY(collect_paths(handle, metadata, tr_iceberg_find_ref(metadata, name), &seen, nullptr, err));
    }
    tr_names unreachable = {};
    for (int i = 0; i < self.expired.count; i++)
        if (!tr_iceberg_find_snapshot(metadata, self.expired.items[i]->id))
            TR_TRY(collect_paths(handle, &self.base->metadata, self.expired.items[i], &seen, &unreachable, err));
    for (int i = 0; i < unreachable.count; i++) tr_iceberg_remove_file(table, unreachable.items[i]);
    return TR_OK;
}

/* Only names that are written here are considered, and only in a directory that belongs to this table alone. */
static tr_status remove_unlisted_files(tr_iceberg_handle *handle, const tr_iceberg_table *table, const char *directory,
                                       const tr_iceberg_key_map *live_names, const char *kept_prefix, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    if (!tr_starts_with(directory, tr_arena_printf(arena, "%s/", table->metadata.location))) return TR_OK;
    tr_listing listing = {arena, .includes_hidden = true, .skips_directory_links = true};
    tr_path path;
    TR_TRY(tr_iceberg_resolve_file(handle, arena, directory, &path, err));
    TR_TRY(tr_list_files(&listing, path, err));
    for (int i = 0; i < listing.files.count; i++) {
        const char *name = tr_get_base_name(listing.files.items[i].path);
        bool is_own = tr_starts_with(name + (*name == '.'), TR_ICEBERG_FILE_PREFIX) ||
                      (tr_path_is_local(path) && strstr(name, ".avro"));
        if (is_own && !(kept_prefix && strstr(name, kept_prefix)) &&
            !tr_iceberg_map_find(live_names, tr_bytes_from_string(name)))
            TR_TRY(tr_file_remove(tr_path_with_text(path, listing.files.items[i].path), err));
    }
    return TR_OK;
}

void tr_iceberg_remove_orphans(tr_iceberg_handle *handle, const char *kept_prefix) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    tr_error ignored;
    if (tr_iceberg_get_table(handle, arena, true, &table, &ignored) != TR_OK) return;
    const tr_iceberg_metadata *metadata = &table->metadata;
    tr_iceberg_key_map seen = {arena}, live_names = {arena};
    tr_names paths = {};
    for (int i = 0; i < metadata->snapshots.count; i++)
        if (collect_paths(handle, metadata, &metadata->snapshots.items[i], &seen, &paths, &ignored) != TR_OK) return;
    for (int i = 0; i < paths.count; i++)
        tr_iceberg_map_insert(&live_names, tr_bytes_from_string(tr_get_base_name(paths.items[i])));
    (void)remove_unlisted_files(handle, table, tr_iceberg_get_data_directory(arena, metadata), &live_names, kept_prefix,
                                &ignored);
    (void)remove_unlisted_files(handle, table, tr_iceberg_get_metadata_directory(arena, metadata), &live_names,
                                kept_prefix, &ignored);
}

/* ---- Readers ---- */

typedef struct {
    uint64_t reader_id;
    const tr_iceberg_snapshot *snapshot;
    int64_t checkpointed_sequence_number;
} window_request;

static tr_status build_window_tag(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                                  tr_error *err) {
    const window_request *request = user;
    if (!tr_iceberg_has_expiry(&base->metadata)) return TR_OK;
    const char *names[2];
    const tr_iceberg_snapshot *tagged[2];
    for (int i = 0; i < 2; i++) {
        names[i] = tr_arena_printf(arena, WINDOW_TAG_PREFIX "%016" PRIx64 "-%d", request->reader_id, i);
        tagged[i] = tr_iceberg_find_ref(&base->metadata, names[i]);
        if (is_in_window(tagged[i], request->snapshot->sequence_number)) return TR_OK;
    }
    if (!tr_iceberg_find_snapshot(&base->metadata, request->snapshot->id))
        return tr_mark_permanent(err, tr_fail(err, TR_IO, "snapshot %" PRId64 " has expired", request->snapshot->id));
    tr_iceberg_add_update(updates, "set-snapshot-ref",
                          tr_json_pack(arena, "{s:s, s:s, s:I}", "ref-name",
                                       names[is_in_window(tagged[0], request->checkpointed_sequence_number)], "type",
                                       "tag", "snapshot-id", (json_int_t)request->snapshot->id));
    return TR_OK;
}

tr_status tr_iceberg_retain_window(tr_iceberg_handle *handle, uint64_t reader_id, const tr_iceberg_snapshot *snapshot,
                                   int64_t checkpointed_sequence_number, tr_error *err) {
    return tr_iceberg_commit_updates(handle, build_window_tag,
                                     &(window_request){reader_id, snapshot, checkpointed_sequence_number}, err);
}

typedef struct {
    uint64_t reader_id;
    int64_t snapshot_id;
} reader_position;

static tr_status build_tag(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates, tr_error *err) {
    const reader_position *position = user;
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_snapshot(&base->metadata, position->snapshot_id);
    if (!snapshot || !tr_iceberg_has_expiry(&base->metadata)) return TR_OK;
    /* The age of a tag is that of its snapshot. */
    int64_t age_ms = tr_get_wall_clock_ms() - snapshot->timestamp_ms;
    tr_iceberg_add_update(updates, "set-snapshot-ref",
                          tr_json_pack(arena, "{s:s, s:s, s:I, s:I}", "ref-name",
                                       tr_arena_printf(arena, READER_TAG_PREFIX "%016" PRIx64, position->reader_id),
                                       "type", "tag", "snapshot-id", (json_int_t)snapshot->id, "max-ref-age-ms",
                                       (json_int_t)(TR_MAX(age_ms, 0) + READER_RETENTION_MS)));
    return TR_OK;
}

tr_status tr_iceberg_retain_for_reader(tr_iceberg_handle *handle, uint64_t reader_id, int64_t snapshot_id,
                                       tr_error *err) {
    return tr_iceberg_commit_updates(handle, build_tag, &(reader_position){reader_id, snapshot_id}, err);
}
