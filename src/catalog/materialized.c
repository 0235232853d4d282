#include "catalog/materialized.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

bool tr_is_refreshed(const tr_options *options) { return tr_options_find(options, TR_REFRESH_MODE_OPTION); }

bool tr_is_refreshed_continuously(const tr_options *options) {
    return strcmp(tr_options_get_string(options, TR_REFRESH_MODE_OPTION, ""), TR_CONTINUOUS_REFRESH) == 0;
}

int64_t tr_get_freshness_ms(const tr_options *options) {
    int64_t freshness_ms = strtoll(tr_options_get_string(options, TR_FRESHNESS_OPTION, ""), nullptr, 10);
    return TR_MAX(freshness_ms, TR_MIN_FRESHNESS_MS);
}

bool tr_follow_commits(tr_arena *arena, tr_options *options, int64_t freshness_ms) {
    if (strcasecmp(tr_options_get_string(options, "connector", ""), "iceberg") != 0 || tr_is_refreshed(options) ||
        tr_options_find(options, "streaming"))
        return false;
    tr_options_set(options, arena, (tr_option){TR_REFRESH_MODE_OPTION, TR_CONTINUOUS_REFRESH});
    tr_options_set(options, arena, (tr_option){TR_FRESHNESS_OPTION, tr_arena_printf(arena, "%" PRId64, freshness_ms)});
    return true;
}

tr_ints tr_get_derived_key(tr_arena *arena, const tr_options *options) {
    tr_ints key = {};
    char *end;
    for (const char *rest = tr_options_get_string(options, TR_DERIVED_KEY_OPTION, ""); tr_is_digit(*rest);
         rest = end + (*end == ','))
        TR_PUSH(arena, key, (int)strtol(rest, &end, 10));
    return key;
}

const tr_type *tr_substitute_intervals(tr_arena *arena, const tr_type *type) {
    if (tr_is_interval(type))
        return tr_type_with_nullability(arena, tr_type_from_kind(type->kind == TR_INTERVAL_MONTHS ? TR_INT : TR_BIGINT),
                                        type->nullable);
    tr_type *copy = nullptr;
    for (int i = 0; i < type->fields.count; i++) {
        const tr_type *child = tr_substitute_intervals(arena, tr_type_get_child(type, i));
        if (child == tr_type_get_child(type, i)) continue;
        if (!copy) copy = (tr_type *)tr_type_copy(arena, type);
        copy->fields.items[i].type = child;
    }
    return copy ? copy : type;
}

tr_options tr_options_without_prefix(tr_arena *arena, const tr_options *options, const char *prefix) {
    tr_options kept = {};
    for (int i = 0; i < options->count; i++)
        if (!tr_starts_with(options->items[i].key, prefix)) TR_PUSH(arena, kept, options->items[i]);
    return kept;
}

tr_catalog_table *tr_make_storage_table(tr_arena *arena, const tr_catalog_table *table) {
    tr_catalog_table *storage = tr_catalog_table_clone(arena, table);
    storage->is_temporary = true;
    storage->materialized_query = (tr_pos){};
    storage->stored_id = nullptr;
    storage->options = tr_options_without_prefix(arena, &storage->options, TR_SAVED_SETTING_PREFIX);
    for (int i = 0; i < table->connector_options.count; i++)
        tr_options_set(&storage->options, arena, table->connector_options.items[i]);
    storage->connector_options = (tr_options){};
    return storage;
}
