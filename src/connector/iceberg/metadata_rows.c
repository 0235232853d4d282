#include "connector/iceberg/metadata_rows.h"

#include "base/cleanup.h"
#include "connector/iceberg/table/key_map.h"
#include "connector/iceberg/table/snapshot.h"

typedef tr_iceberg_listing listing;

static json_t *get_member(const json_t *object, const char *key) { return json_object_get(object, key); }

static json_t *make_number(const listing *self, int64_t value) {
    return value == TR_ICEBERG_ABSENT ? nullptr : tr_json_pack(self->arena, "I", (json_int_t)value);
}

static json_t *make_timestamp(const listing *self, int64_t ms) {
    return make_number(self, TR_MAX(TR_MIN(ms, INT64_MAX / 1000), 0) * 1000);
}

static json_t *make_text(const listing *self, const char *text) {
    return tr_iceberg_serialize_value(self->arena, &(tr_iceberg_field){.kind = TR_ICEBERG_STRING},
                                      tr_iceberg_make_bytes(tr_bytes_from_string(text)));
}

static json_t *make_map(const listing *self) { return tr_json_pack(self->arena, "{s:[], s:[]}", "keys", "values"); }

static void add_map_entry(json_t *map, json_t *key, json_t *value) {
    if (!value || json_is_null(value)) return;
    tr_json_append(get_member(map, "keys"), key);
    tr_json_append(get_member(map, "values"), value);
}

/* ---- From the metadata file ---- */

tr_status tr_iceberg_list_snapshot_rows(const tr_iceberg_listing *self, tr_error *err) {
    TR_JSON_FOR_EACH (snapshot, get_member(self->metadata->json, "snapshots")) {
        json_t *summary = get_member(snapshot, "summary"), *map = make_map(self), *value;
        const char *key;
        json_object_foreach(summary, key, value) {
            if (strcmp(key, "operation") != 0) add_map_entry(map, tr_json_pack(self->arena, "s", key), value);
        }
        tr_json_append(self->rows,
                       tr_json_pack(self->arena, "[O, O?, O?, O?, O?, O]",
                                    make_timestamp(self, tr_json_get_integer(snapshot, "timestamp-ms", 0)),
                                    get_member(snapshot, "snapshot-id"), get_member(snapshot, "parent-snapshot-id"),
                                    get_member(summary, "operation"), get_member(snapshot, "manifest-list"), map));
    }
    return TR_OK;
}

tr_status tr_iceberg_list_history_rows(const tr_iceberg_listing *self, tr_error *err) {
    const tr_iceberg_metadata *metadata = self->metadata;
    tr_iceberg_snapshots ancestors = tr_iceberg_list_ancestors(
        self->arena, metadata, tr_iceberg_find_ref(metadata, TR_ICEBERG_MAIN_BRANCH), TR_ICEBERG_NO_SNAPSHOT);
    bool *is_ancestor = TR_NEW_ARRAY(self->arena, bool, metadata->snapshots.count);
    for (int i = 0; i < ancestors.count; i++) is_ancestor[ancestors.items[i] - metadata->snapshots.items] = true;
    TR_JSON_FOR_EACH (entry, get_member(metadata->json, "snapshot-log")) {
        const tr_iceberg_snapshot *snapshot =
            tr_iceberg_find_snapshot(metadata, tr_json_get_integer(entry, "snapshot-id", -1));
        tr_json_append(self->rows, tr_json_pack(self->arena, "[O, O?, O?, b]",
                                                make_timestamp(self, tr_json_get_integer(entry, "timestamp-ms", 0)),
                                                get_member(entry, "snapshot-id"),
                                                snapshot ? make_number(self, snapshot->parent_id) : nullptr,
                                                snapshot && is_ancestor[snapshot - metadata->snapshots.items]));
    }
    return TR_OK;
}

static void add_log_entry(const listing *self, const json_t *entry) {
    int64_t snapshot_id = TR_ICEBERG_NO_SNAPSHOT;
    TR_JSON_FOR_EACH (change, get_member(self->metadata->json, "snapshot-log")) {
        if (tr_json_get_integer(change, "timestamp-ms", 0) <= tr_json_get_integer(entry, "timestamp-ms", 0))
            snapshot_id = tr_json_get_integer(change, "snapshot-id", TR_ICEBERG_NO_SNAPSHOT);
    }
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_snapshot(self->metadata, snapshot_id);
    tr_json_append(self->rows, tr_json_pack(self->arena, "[O, O?, O?, O?, O?]",
                                            make_timestamp(self, tr_json_get_integer(entry, "timestamp-ms", 0)),
                                            get_member(entry, "metadata-file"), make_number(self, snapshot_id),
                                            snapshot ? make_number(self, snapshot->schema_id) : nullptr,
                                            snapshot ? make_number(self, snapshot->sequence_number) : nullptr));
}

tr_status tr_iceberg_list_metadata_log_rows(const tr_iceberg_listing *self, tr_error *err) {
    const json_t *json = self->metadata->json;
    TR_JSON_FOR_EACH (entry, get_member(json, "metadata-log")) add_log_entry(self, entry);
    add_log_entry(self, tr_json_pack(self->arena, "{s:O?, s:O}", "timestamp-ms", get_member(json, "last-updated-ms"),
                                     "metadata-file", make_text(self, self->metadata_location)));
    return TR_OK;
}

tr_status tr_iceberg_list_ref_rows(const tr_iceberg_listing *self, tr_error *err) {
    const char *name;
    json_t *ref;
    json_object_foreach(self->metadata->refs, name, ref) {
        tr_json_append(self->rows,
                       tr_json_pack(self->arena, "[s, s, O?, O?, O?, O?]", name,
                                    strcmp(tr_json_get_string(ref, "type", ""), "tag") == 0 ? "TAG" : "BRANCH",
                                    get_member(ref, "snapshot-id"), get_member(ref, "max-ref-age-ms"),
                                    get_member(ref, "min-snapshots-to-keep"), get_member(ref, "max-snapshot-age-ms")));
    }
    return TR_OK;
}

/* ---- From manifests ---- */

static json_t *make_binary(const listing *self, tr_bytes bytes) {
    const tr_iceberg_field type = {.kind = TR_ICEBERG_BINARY};
    return tr_iceberg_serialize_value(self->arena, &type, tr_iceberg_decode_value(&type, bytes));
}

static tr_iceberg_snapshots select_snapshots(const listing *self) {
    tr_iceberg_snapshots snapshots = {};
    if (tr_starts_with(self->name, "all_"))
        for (int i = 0; i < self->metadata->snapshots.count; i++)
            TR_PUSH(self->arena, snapshots, &self->metadata->snapshots.items[i]);
    else if (self->snapshot)
        TR_PUSH(self->arena, snapshots, self->snapshot);
    return snapshots;
}

static bool insert_new_key(tr_iceberg_key_map *set, tr_bytes key) {
    size_t previous_count = set->count;
    tr_iceberg_map_insert(set, key);
    return set->count > previous_count;
}

static json_t *make_partition_bound(const listing *self, const tr_iceberg_partition_field *field, tr_bytes bound) {
    tr_iceberg_value value = tr_iceberg_decode_value(&field->result, bound);
    return value.kind == TR_ICEBERG_NULL_VALUE
               ? nullptr
               : make_text(self, tr_iceberg_format_partition_value(self->arena, field, value));
}

static json_t *describe_manifest(const listing *self, const tr_iceberg_manifest *manifest) {
    static const tr_iceberg_entry_status order[] = {TR_ICEBERG_ADDED, TR_ICEBERG_EXISTING, TR_ICEBERG_DELETED};
    json_t *row =
        tr_json_pack(self->arena, "[i, O, I, i, O?]", manifest->has_deletes, make_text(self, manifest->path),
                     (json_int_t)manifest->size_bytes, manifest->spec_id, make_number(self, manifest->snapshot_id));
    for (size_t i = 0; i < 2 * TR_COUNT(order); i++) {
        int64_t count =
            (i >= TR_COUNT(order)) == manifest->has_deletes ? manifest->file_counts[order[i % TR_COUNT(order)]] : 0;
        tr_json_append(row, tr_json_pack(self->arena, "O?", make_number(self, count)));
    }
    const tr_iceberg_spec *spec = tr_iceberg_find_spec(self->metadata, manifest->spec_id);
    json_t *summaries = tr_json_pack(self->arena, "[]");
    for (int i = 0; spec && i < TR_MIN(spec->fields.count, manifest->partitions.count); i++) {
        tr_iceberg_partition_summary summary = manifest->partitions.items[i];
        tr_json_append(summaries,
                       tr_json_pack(self->arena, "[b, b, O?, O?]", summary.contains_null, summary.contains_nan,
                                    make_partition_bound(self, &spec->fields.items[i], summary.lower),
                                    make_partition_bound(self, &spec->fields.items[i], summary.upper)));
    }
    tr_json_append(row, summaries);
    return row;
}

tr_status tr_iceberg_list_manifest_rows(const tr_iceberg_listing *self, tr_error *err) {
    tr_iceberg_snapshots snapshots = select_snapshots(self);
    for (int i = 0; i < snapshots.count; i++) {
        tr_iceberg_manifests manifests;
        TR_TRY(tr_iceberg_read_manifest_list(self->handle, self->arena, snapshots.items[i], &manifests, err));
        for (int j = 0; j < manifests.count; j++) {
            json_t *row = describe_manifest(self, &manifests.items[j]);
            tr_json_append(row, tr_json_pack(self->arena, "I", (json_int_t)snapshots.items[i]->id));
            tr_json_append(row, make_binary(self, manifests.items[j].key_metadata));
            tr_json_append(self->rows, row);
        }
    }
    return TR_OK;
}

/* Keyed by field ID, since the fields of different specs may share a name. */
static json_t *make_partition(const listing *self, const tr_iceberg_file *file) {
    const tr_iceberg_spec *spec = tr_iceberg_find_spec(self->metadata, file->spec_id);
    json_t *partition = tr_json_pack(self->arena, "{}");
    for (int i = 0; i < spec->fields.count; i++) {
        const tr_iceberg_field *field = &spec->fields.items[i].result;
        if (field->kind != TR_ICEBERG_UNKNOWN)
            tr_json_set(partition, tr_arena_printf(self->arena, "%d", field->id),
                        tr_iceberg_serialize_value(self->arena, field, file->partition[i]));
    }
    return partition;
}

static json_t *describe_file(const listing *self, const tr_iceberg_file *file) {
    tr_arena *arena = self->arena;
    json_t *row = tr_json_pack(arena, "[i, O, O, i, O, I, I]", file->content, make_text(self, file->path),
                               make_text(self, file->format), file->spec_id, make_partition(self, file),
                               (json_int_t)file->record_count, (json_int_t)file->size_bytes);
    json_t *maps[6], *offsets = tr_json_pack(arena, "[]"), *ids = tr_json_pack(arena, "[]");
    for (size_t i = 0; i < TR_COUNT(maps); i++) tr_json_append(row, maps[i] = make_map(self));
    for (int i = 0; i < file->metrics.count; i++) {
        const tr_iceberg_column_metrics *metrics = &file->metrics.items[i];
        json_t *values[] = {make_number(self, metrics->size_bytes), make_number(self, metrics->value_count),
                            make_number(self, metrics->null_count), make_number(self, metrics->nan_count),
                            make_binary(self, metrics->lower),      make_binary(self, metrics->upper)};
        for (size_t j = 0; j < TR_COUNT(maps); j++)
            add_map_entry(maps[j], tr_json_pack(arena, "i", metrics->field_id), values[j]);
    }
    for (int i = 0; i < file->split_offsets.count; i++)
        tr_json_append(offsets, tr_json_pack(arena, "I", (json_int_t)file->split_offsets.items[i]));
    for (int i = 0; i < file->equality_ids.count; i++)
        tr_json_append(ids, tr_json_pack(arena, "i", file->equality_ids.items[i]));
    tr_json_append(row, make_binary(self, file->key_metadata));
    tr_json_append(row, file->split_offsets.count ? offsets : json_null());
    tr_json_append(row, file->equality_ids.count ? ids : json_null());
    json_t *optional[] = {make_number(self, file->sort_order_id), make_number(self, file->first_row_id),
                          file->referenced_path ? make_text(self, file->referenced_path) : nullptr,
                          make_number(self, file->content_offset), make_number(self, file->content_size_bytes)};
    for (size_t i = 0; i < TR_COUNT(optional); i++) tr_json_append(row, optional[i] ? optional[i] : json_null());
    return row;
}

static json_t *make_readable_metrics(const listing *self, const tr_iceberg_file *file) {
    if (!self->readable_metrics) return json_null();
    json_t *columns = tr_json_pack(self->arena, "{}");
    for (int i = 0; i < self->readable_metrics->children.count; i++) {
        const tr_iceberg_field *field =
            tr_iceberg_find_field(&self->metadata->schema->root, self->readable_metrics->children.items[i].id);
        const tr_iceberg_column_metrics *metrics = tr_iceberg_find_metrics(file, field->id);
        tr_json_set(
            columns, self->readable_metrics->children.items[i].name,
            !metrics
                ? tr_json_pack(self->arena, "[]")
                : tr_json_pack(
                      self->arena, "[O?, O?, O?, O?, O, O]", make_number(self, metrics->size_bytes),
                      make_number(self, metrics->value_count), make_number(self, metrics->null_count),
                      make_number(self, metrics->nan_count),
                      tr_iceberg_serialize_value(self->arena, field, tr_iceberg_decode_value(field, metrics->lower)),
                      tr_iceberg_serialize_value(self->arena, field, tr_iceberg_decode_value(field, metrics->upper))));
    }
    return columns;
}

/* A manifest that several snapshots share is read once. */
static tr_status read_entries(const listing *self, tr_iceberg_files *entries, tr_error *err) {
    tr_iceberg_snapshots snapshots = select_snapshots(self);
    tr_iceberg_key_map seen = {self->arena};
    *entries = (tr_iceberg_files){};
    for (int i = 0; i < snapshots.count; i++) {
        TR_SCOPED_ARENA(scratch);
        tr_iceberg_manifests manifests;
        TR_TRY(tr_iceberg_read_manifest_list(self->handle, scratch, snapshots.items[i], &manifests, err));
        for (int j = 0; j < manifests.count; j++) {
            tr_iceberg_files files;
            if (!insert_new_key(&seen, tr_bytes_from_string(manifests.items[j].path))) continue;
            TR_TRY(
                tr_iceberg_read_manifest(self->handle, self->arena, self->metadata, &manifests.items[j], &files, err));
            for (int k = 0; k < files.count; k++) TR_PUSH(self->arena, *entries, files.items[k]);
        }
    }
    return TR_OK;
}

tr_status tr_iceberg_list_file_rows(const tr_iceberg_listing *self, tr_error *err) {
    tr_iceberg_key_map seen = {self->arena};
    tr_iceberg_files entries;
    TR_TRY(read_entries(self, &entries, err));
    for (int i = 0; i < entries.count; i++) {
        const tr_iceberg_file *file = &entries.items[i];
        if (file->status == TR_ICEBERG_DELETED ||
            strstr(self->name, file->content == TR_ICEBERG_DATA ? "delete_" : "data_") ||
            !insert_new_key(&seen, tr_iceberg_get_file_key(self->arena, file)))
            continue;
        json_t *row = describe_file(self, file);
        tr_json_append(row, make_readable_metrics(self, file));
        tr_json_append(self->rows, row);
    }
    return TR_OK;
}

tr_status tr_iceberg_list_entry_rows(const tr_iceberg_listing *self, tr_error *err) {
    tr_iceberg_files entries;
    TR_TRY(read_entries(self, &entries, err));
    for (int i = 0; i < entries.count; i++) {
        const tr_iceberg_file *file = &entries.items[i];
        tr_json_append(self->rows,
                       tr_json_pack(self->arena, "[i, O?, O?, O?, O, O]", file->status,
                                    make_number(self, file->snapshot_id), make_number(self, file->sequence_number),
                                    make_number(self, file->file_sequence_number), describe_file(self, file),
                                    make_readable_metrics(self, file)));
    }
    return TR_OK;
}

/* Sets the last two columns of a partition's row, if `file` is its newest so far. */
static void record_update(const listing *self, const tr_iceberg_file *file, json_t *row) {
    const tr_iceberg_snapshot *snapshot = tr_iceberg_find_snapshot(self->metadata, file->snapshot_id);
    if (!snapshot) return;
    size_t time_index = json_array_size(row) - 2;
    json_t *time = make_timestamp(self, snapshot->timestamp_ms);
    if (json_integer_value(time) < json_integer_value(json_array_get(row, time_index))) return;
    json_array_set(row, time_index, time);
    json_array_set(row, time_index + 1, make_number(self, snapshot->id));
}

tr_status tr_iceberg_list_partition_rows(const tr_iceberg_listing *self, tr_error *err) {
    enum { DATA_BYTES = 4, COLUMN_COUNT = 9 };
    static const size_t record_columns[] = {2, 5, 7}; /* By content. The count of files follows each. */
    tr_iceberg_key_map rows = {self->arena, sizeof(json_t *)};
    tr_iceberg_files files;
    TR_TRY(tr_iceberg_list_live_files(self->handle, self->arena, self->metadata, self->snapshot, &files, err));
    for (int i = 0; i < files.count; i++) {
        const tr_iceberg_file *file = &files.items[i];
        json_t **row = tr_iceberg_map_insert(&rows, file->partition_key);
        if (!*row)
            tr_json_append(self->rows,
                           *row = tr_json_pack(self->arena, "[O, i, i, i, i, i, i, i, i, n, n]",
                                               make_partition(self, file), file->spec_id, 0, 0, 0, 0, 0, 0, 0));
        record_update(self, file, *row);
        int64_t increments[COLUMN_COUNT] = {[DATA_BYTES] = file->content == TR_ICEBERG_DATA ? file->size_bytes : 0};
        increments[record_columns[file->content]] = file->record_count;
        increments[record_columns[file->content] + 1] = 1;
        for (size_t j = record_columns[0]; j < COLUMN_COUNT; j++)
            json_integer_set(json_array_get(*row, j),
                             tr_saturating_add(json_integer_value(json_array_get(*row, j)), increments[j]));
    }
    return TR_OK;
}
