#include "connector/iceberg/refresh.h"

#include "base/cleanup.h"
#include "catalog/materialized.h"
#include "column/value_text.h"
#include "connector/iceberg/definition.h"
#include "connector/iceberg/table/snapshot.h"

#define PUBLISHED_PROPERTY "tailrace.refresh.published-sink"
#define STAGED_PROPERTY "tailrace.refresh.staged-sink"

const char *tr_iceberg_find_refresh_branch(const tr_iceberg_metadata *metadata, const char *sink_id) {
    if (strcmp(tr_options_get_string(&metadata->properties, PUBLISHED_PROPERTY, ""), sink_id) == 0)
        return TR_ICEBERG_MAIN_BRANCH;
    bool is_staged = strcmp(tr_options_get_string(&metadata->properties, STAGED_PROPERTY, ""), sink_id) == 0;
    return is_staged ? TR_ICEBERG_STAGING_BRANCH : nullptr;
}

static void set_owner(tr_arena *arena, const char *property, const char *sink_id, json_t *updates) {
    tr_iceberg_add_update(updates, "set-properties", tr_json_pack(arena, "{s:{s:s}}", "updates", property, sink_id));
}

static void remove_staging(tr_arena *arena, const tr_iceberg_metadata *metadata, json_t *updates) {
    if (tr_iceberg_find_ref(metadata, TR_ICEBERG_STAGING_BRANCH))
        tr_iceberg_add_update(updates, "remove-snapshot-ref",
                              tr_json_pack(arena, "{s:s}", "ref-name", TR_ICEBERG_STAGING_BRANCH));
    if (tr_options_find(&metadata->properties, STAGED_PROPERTY))
        tr_iceberg_add_update(updates, "remove-properties",
                              tr_json_pack(arena, "{s:[s]}", "removals", STAGED_PROPERTY));
}

/* ---- Beginning ---- */

/* Discards what an earlier sink has staged and not published. */
static tr_status build_reset(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                             tr_error *err) {
    const tr_iceberg_refresh *self = user;
    const tr_iceberg_metadata *metadata = &base->metadata;
    const char *branch = tr_iceberg_find_refresh_branch(metadata, self->sink_id);
    if (branch && strcmp(branch, TR_ICEBERG_STAGING_BRANCH) == 0) return TR_OK;
    remove_staging(arena, metadata, updates);
    if (tr_is_refreshed_continuously(&self->spec->table->options) && metadata->snapshots.count == 0 &&
        !tr_options_find(&metadata->properties, PUBLISHED_PROPERTY))
        set_owner(arena, PUBLISHED_PROPERTY, self->sink_id, updates);
    return TR_OK;
}

static bool has_partition_value(const tr_iceberg_refresh *self, tr_arena *arena, const tr_iceberg_spec *spec,
                                const tr_iceberg_file *file, const tr_option *expected) {
    const tr_type *row = self->spec->table->row;
    for (int i = 0; i < spec->fields.count; i++) {
        const tr_iceberg_partition_field *field = &spec->fields.items[i];
        if (field->transform != TR_ICEBERG_IDENTITY || strcmp(field->source.name, expected->key) != 0) continue;
        tr_builder builder = tr_builder_make(arena, tr_type_get_child(row, tr_type_find_field(row, expected->key)), 1);
        if (file->partition[i].kind == TR_ICEBERG_NULL_VALUE ||
            !tr_iceberg_build_value(&field->source, file->partition[i], &builder))
            return false;
        tr_vector value = tr_builder_finish(&builder);
        TR_SCOPED_BUFFER(text);
        tr_value_write(&text, &value, 0, TR_TEXT_CAST, self->zone);
        return tr_bytes_equal(tr_buffer_get_bytes(&text), tr_bytes_from_string(expected->value));
    }
    return false;
}

static tr_status build_truncation(void *user, tr_arena *arena, const tr_iceberg_table *base,
                                  const tr_iceberg_snapshot *parent, tr_iceberg_change *change, json_t *updates,
                                  tr_error *err) {
    const tr_iceberg_refresh *self = user;
    const tr_options *partition = &self->spec->static_partition;
    if (tr_iceberg_find_refresh_branch(&base->metadata, self->sink_id)) return TR_OK;
    tr_iceberg_files live;
    TR_TRY(tr_iceberg_list_live_files(self->handle, arena, &base->metadata, parent, &live, err));
    for (int i = 0; i < live.count; i++) {
        const tr_iceberg_spec *spec = tr_iceberg_find_spec(&base->metadata, live.items[i].spec_id);
        bool is_replaced = true;
        for (int j = 0; j < partition->count && is_replaced; j++)
            is_replaced = has_partition_value(self, arena, spec, &live.items[i], &partition->items[j]);
        if (is_replaced) TR_PUSH(arena, change->removed, live.items[i]);
    }
    TR_PUSH(arena, change->summary, (tr_option){TR_ICEBERG_STAGED_KEY, "true"});
    set_owner(arena, STAGED_PROPERTY, self->sink_id, updates);
    return TR_OK;
}

tr_status tr_iceberg_begin_refresh(const tr_iceberg_refresh *self, const char **branch, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const tr_iceberg_table *table;
    TR_TRY(tr_iceberg_commit_updates(self->handle, build_reset, (void *)self, err));
    TR_TRY(tr_iceberg_commit_snapshot(self->handle, TR_ICEBERG_STAGING_BRANCH, build_truncation, (void *)self, err));
    TR_TRY(tr_iceberg_get_table(self->handle, arena, false, &table, err));
    *branch = tr_iceberg_find_refresh_branch(&table->metadata, self->sink_id);
    return *branch ? TR_OK
                   : tr_fail(err, TR_IO, "another job has begun to refresh table '%s'", self->spec->table->name);
}

/* ---- Publishing ---- */

static tr_status build_publication(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                                   tr_error *err) {
    const tr_iceberg_refresh *self = user;
    const tr_iceberg_metadata *metadata = &base->metadata;
    const char *branch = tr_iceberg_find_refresh_branch(metadata, self->sink_id);
    if (!branch) return tr_fail(err, TR_BAD_DATA, "another job has refreshed table '%s'", self->spec->table->name);
    if (strcmp(branch, TR_ICEBERG_MAIN_BRANCH) == 0) return TR_OK;
    const tr_iceberg_snapshot *head = tr_iceberg_find_ref(metadata, TR_ICEBERG_STAGING_BRANCH);
    if (head) tr_iceberg_add_branch_update(arena, updates, metadata, TR_ICEBERG_MAIN_BRANCH, head->id);
    remove_staging(arena, metadata, updates);
    set_owner(arena, PUBLISHED_PROPERTY, self->sink_id, updates);
    json_t *earlier_markers = tr_json_pack(arena, "[]");
    for (int i = 0; i < metadata->properties.count; i++) {
        const char *key = metadata->properties.items[i].key;
        if (tr_starts_with(key, TR_ICEBERG_COMMIT_PROPERTY) && !tr_ends_with(key, self->sink_id))
            tr_json_append(earlier_markers, tr_json_pack(arena, "s", key));
    }
    if (json_array_size(earlier_markers))
        tr_iceberg_add_update(updates, "remove-properties", tr_json_pack(arena, "{s:O}", "removals", earlier_markers));
    return TR_OK;
}

tr_status tr_iceberg_publish_refresh(const tr_iceberg_refresh *self, tr_error *err) {
    return tr_iceberg_commit_updates(self->handle, build_publication, (void *)self, err);
}
