#include "connector/iceberg/catalog/catalog.h"

#include <strings.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "config/environment.h"
#include "connector/iceberg/catalog/parsed_cache.h"
#include "connector/location.h"
#include "format/byte_stream/decompressor.h"

static constexpr size_t MAX_METADATA_BYTES = 1 << 30;
static constexpr size_t MAX_CACHED_METADATA_BYTES = 1 << 20;

static const tr_iceberg_catalog_ops *const catalogs[] = {&tr_iceberg_hadoop_catalog, &tr_iceberg_rest_catalog,
                                                         &tr_iceberg_jdbc_catalog, &tr_iceberg_hive_catalog};

bool tr_iceberg_is_enabled(const tr_options *properties, const char *key, bool fallback) {
    return strcasecmp(tr_options_get_string(properties, key, fallback ? "true" : "false"), "true") == 0;
}

/* Nessie serves the REST protocol beside its own API. */
static bool is_nessie(const tr_options *options) {
    return strcasecmp(tr_options_get_string(options, "catalog-type", ""), "nessie") == 0 ||
           tr_ends_with(tr_options_get_string(options, "catalog-impl", ""), ".NessieCatalog");
}

tr_status tr_iceberg_select_catalog(const tr_options *options, const tr_iceberg_catalog_ops **ops, tr_error *err) {
    const char *java_class = tr_options_get_string(options, "catalog-impl", nullptr);
    const char *type = java_class ? java_class : tr_options_get_string(options, "catalog-type", "hive");
    *ops = is_nessie(options) ? &tr_iceberg_rest_catalog : nullptr;
    for (size_t i = 0; i < TR_COUNT(catalogs); i++)
        if (strcasecmp(type, java_class ? catalogs[i]->java_class : catalogs[i]->name) == 0) *ops = catalogs[i];
    if (!*ops)
        return tr_with_hint(err, tr_fail(err, TR_UNSUPPORTED, "Iceberg catalogs of type '%s' are not supported", type),
                            "set 'catalog-type' to 'rest', 'hive', 'hadoop', 'jdbc' or 'nessie'");
    if ((*ops)->required_option && !*tr_options_get_string(options, (*ops)->required_option, ""))
        return tr_fail(err, TR_BAD_SQL, "an Iceberg catalog of type '%s' needs the option '%s'", type,
                       (*ops)->required_option);
    if (tr_iceberg_is_enabled(options, "rest.sigv4-enabled", false))
        return tr_fail(err, TR_UNSUPPORTED, "'rest.sigv4-enabled' is not supported");
    return TR_OK;
}

/* From http://HOST/api/v2 to http://HOST/iceberg/REF. The warehouse of the native API is a location, not a name. */
static void translate_nessie_options(tr_arena *arena, tr_options *options) {
    const char *uri = tr_options_get_string(options, "uri", ""), *api = strstr(uri, "/api/v");
    if (api)
        tr_options_set(options, arena,
                       (tr_option){"uri", tr_arena_printf(arena, "%.*s/iceberg/%s", (int)(api - uri), uri,
                                                          tr_options_get_string(options, "ref", "main"))});
    const char *token = tr_options_get_string(options, "authentication.token", nullptr);
    if (token) tr_options_set(options, arena, (tr_option){"token", token});
    if (strchr(tr_options_get_string(options, "warehouse", ""), '/')) tr_options_remove(options, "warehouse");
}

tr_status tr_iceberg_open_catalog(tr_arena *arena, const char *name, const tr_options *options,
                                  const tr_options *settings, tr_iceberg_catalog **catalog, tr_error *err) {
    const tr_iceberg_catalog_ops *ops;
    tr_options expanded = tr_options_copy(options, arena);
    TR_TRY(tr_options_expand(&expanded, arena, err));
    TR_TRY(tr_iceberg_select_catalog(&expanded, &ops, err));
    if (is_nessie(&expanded)) translate_nessie_options(arena, &expanded);
    const char *warehouse = tr_options_get_string(&expanded, "warehouse", nullptr);
    if (warehouse && ops != &tr_iceberg_rest_catalog) {
        if (!strstr(warehouse, "://")) warehouse = tr_canonicalize_path(arena, warehouse);
        size_t length = strlen(warehouse);
        while (length > 1 && warehouse[length - 1] == '/') length--;
        warehouse = tr_arena_copy_string(arena, (tr_bytes){warehouse, length});
    }
    *catalog = tr_arena_alloc_zeroed(arena, ops->size);
    **catalog = (tr_iceberg_catalog){ops, tr_arena_create_child(arena), name, expanded, settings, warehouse};
    return ops->open(*catalog, err);
}

/* ---- Storage ---- */

static void apply_storage_properties(tr_arena *arena, const tr_options *properties, tr_options *settings) {
    static const char *const keys[][3] = {
        {"s3.access-key", "s3.access-key-id", "hadoop.fs.s3a.access.key"},
        {"s3.secret-key", "s3.secret-access-key", "hadoop.fs.s3a.secret.key"},
        {"s3.session.token", "s3.session-token", "hadoop.fs.s3a.session.token"},
        {"s3.endpoint", "s3.endpoint", "hadoop.fs.s3a.endpoint"},
        {"s3.endpoint.region", "client.region", "s3.region"},
        {"s3.path.style.access", "s3.path-style-access", "hadoop.fs.s3a.path.style.access"},
        {"s3.sse.type", "s3.sse.type"},
        {"s3.encryption.key", "s3.sse.key"},
        {"s3.assume-role.arn", "client.assume-role.arn"},
        {"s3.assume-role.external-id", "client.assume-role.external-id"},
    };
    if (tr_options_find(properties, keys[0][1])) tr_options_remove(settings, "s3.session.token");
    for (size_t i = 0; i < TR_COUNT(keys); i++) {
        for (size_t j = 1; j < TR_COUNT(keys[i]) && keys[i][j]; j++) {
            const char *value = tr_options_get_string(properties, keys[i][j], nullptr);
            if (!value) continue;
            if (strcmp(keys[i][0], "s3.sse.type") == 0 && strcasecmp(value, "none") != 0)
                value = strcasecmp(value, "custom") == 0 ? "sse-c" : tr_arena_printf(arena, "sse-%s", value);
            tr_options_set(settings, arena, (tr_option){keys[i][0], value});
        }
    }
}

static tr_options make_storage_settings(const tr_iceberg_catalog *catalog, tr_arena *arena) {
    tr_options settings = tr_options_copy(catalog->settings, arena);
    apply_storage_properties(arena, &catalog->options, &settings);
    return settings;
}

tr_status tr_iceberg_resolve_path(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *location,
                                  tr_path *path, tr_error *err) {
    tr_options settings = make_storage_settings(catalog, arena);
    return tr_path_resolve(location, &settings, arena, path, err);
}

tr_status tr_iceberg_get_default_location(const tr_iceberg_catalog *catalog, tr_arena *arena, tr_iceberg_name name,
                                          const char **location, tr_error *err) {
    if (!catalog->warehouse) return tr_fail(err, TR_BAD_SQL, "the catalog needs the option 'warehouse'");
    *location = catalog->warehouse;
    const char *parts[] = {name.database, name.table};
    for (size_t i = 0; i < TR_COUNT(parts) && parts[i]; i++) {
        if (strchr(parts[i], '/') || !parts[i][strspn(parts[i], ".")])
            return tr_fail(err, TR_BAD_SQL, "'%s' cannot be the name of a directory in the warehouse", parts[i]);
        *location = tr_arena_printf(arena, "%s/%s", *location, parts[i]);
    }
    return TR_OK;
}

typedef struct {
    tr_shared_arena *memory; /* Holds this struct. */
    tr_iceberg_metadata metadata;
} parsed_metadata;

/* The result is pinned in `arena`. `json` may be nullptr. */
static tr_status parse_metadata(tr_arena *arena, const char *location, json_t *json, const parsed_metadata **parsed,
                                tr_error *err) {
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(arena, memory);
    parsed_metadata *self = TR_NEW(memory->arena, parsed_metadata);
    self->memory = memory;
    *parsed = self;
    tr_status status = tr_iceberg_parse_metadata(
        memory->arena, json ? tr_json_own(memory->arena, json_incref(json)) : nullptr, &self->metadata, err);
    if (status != TR_OK) tr_error_add_prefix(err, "cannot use the table metadata '%s'", location);
    return status;
}

static tr_iceberg_table *create_table(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *metadata_location,
                                      const parsed_metadata *parsed, tr_options vended) {
    tr_shared_arena *memory = tr_shared_arena_create();
    TR_DEFER(tr_shared_arena_release, memory);
    tr_arena_pin(arena, memory);
    tr_arena_pin(memory->arena, parsed->memory);
    tr_iceberg_table *self = TR_NEW(memory->arena, tr_iceberg_table);
    *self = (tr_iceberg_table){memory,
                               tr_arena_printf(memory->arena, "%s", metadata_location),
                               parsed->metadata,
                               make_storage_settings(catalog, memory->arena),
                               tr_options_copy(&vended, memory->arena),
                               tr_get_monotonic_ms()};
    apply_storage_properties(memory->arena, &vended, &self->storage);
    /* While the path exists, its filesystem keeps the credentials that it has fetched. */
    (void)tr_path_resolve(self->metadata.location, &self->storage, memory->arena, &(tr_path){}, &(tr_error){});
    return self;
}

tr_status tr_iceberg_make_table(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *metadata_location,
                                json_t *json, tr_options vended, tr_iceberg_table **table, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    const parsed_metadata *parsed;
    TR_TRY(parse_metadata(scratch, metadata_location, json, &parsed, err));
    *table = create_table(catalog, arena, metadata_location, parsed, vended);
    return TR_OK;
}

/* The result is empty if `compressed` is corrupt or too large. */
static void decompress_gzip(tr_bytes compressed, tr_buffer *out) {
    static constexpr size_t CHUNK_BYTES = 1 << 16;
    tr_decompressor *decompressor = tr_decompressor_create(TR_FRAMES_GZIP);
    TR_DEFER(tr_decompressor_destroy, decompressor);
    bool is_valid;
    size_t previous_length;
    do {
        previous_length = out->length;
        is_valid =
            !tr_decompressor_run(decompressor, &compressed, out, CHUNK_BYTES) && out->length < MAX_METADATA_BYTES;
    } while (is_valid && (compressed.length > 0 ||
                          (tr_decompressor_is_inside_frame(decompressor) && out->length > previous_length)));
    if (!is_valid || tr_decompressor_is_inside_frame(decompressor)) out->length = 0;
}

tr_status tr_iceberg_read_table(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *metadata_location,
                                const tr_iceberg_table *previous, const tr_iceberg_table **table, tr_error *err) {
    if (previous && strcmp(previous->metadata_location, metadata_location) == 0) {
        tr_arena_pin(arena, previous->memory);
        *table = previous;
        return TR_OK;
    }
    TR_SCOPED_ARENA(scratch);
    TR_SCOPED_BUFFER(content);
    TR_SCOPED_BUFFER(decompressed);
    tr_path path;
    TR_TRY(tr_iceberg_resolve_path(catalog, scratch, metadata_location, &path, err));
    TR_TRY(tr_file_read_all(path, &content, err));
    /* A table that is created again repeats the names of its versions, so the content identifies one. */
    const char *key = tr_get_parent_directory(scratch, metadata_location);
    uint64_t version = tr_hash(tr_buffer_get_bytes(&content));
    const parsed_metadata *parsed = tr_iceberg_find_parsed(scratch, key, version);
    if (!parsed) {
        bool is_gzip = tr_starts_with(tr_buffer_get_string(&content), "\x1f\x8b");
        if (is_gzip) decompress_gzip(tr_buffer_get_bytes(&content), &decompressed);
        tr_bytes text = tr_buffer_get_bytes(is_gzip ? &decompressed : &content);
        TR_TRY(parse_metadata(scratch, metadata_location, tr_json_parse(scratch, text), &parsed, err));
        if (text.length <= MAX_CACHED_METADATA_BYTES) tr_iceberg_cache_parsed(key, version, parsed->memory, parsed);
    }
    *table = create_table(catalog, arena, metadata_location, parsed, (tr_options){});
    return TR_OK;
}

static const char *get_directory(tr_arena *arena, const tr_iceberg_metadata *metadata, const char *name) {
    const char *path = tr_options_get_string(&metadata->properties, tr_arena_printf(arena, "write.%s.path", name), "");
    if (!*path) return tr_arena_printf(arena, "%s/%s", metadata->location, name);
    return tr_arena_printf(arena, "%.*s", (int)strlen(path) - tr_ends_with(path, "/"), path);
}

const char *tr_iceberg_get_data_directory(tr_arena *arena, const tr_iceberg_metadata *metadata) {
    return get_directory(arena, metadata, "data");
}

const char *tr_iceberg_get_metadata_directory(tr_arena *arena, const tr_iceberg_metadata *metadata) {
    return get_directory(arena, metadata, "metadata");
}

tr_status tr_iceberg_write_file(const tr_iceberg_table *table, const char *location, tr_bytes content, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    tr_path path;
    TR_TRY(tr_path_resolve(location, &table->storage, arena, &path, err));
    TR_TRY(tr_directory_create(tr_path_with_text(path, tr_get_parent_directory(arena, path.text)), err));
    return tr_file_replace(path, content, err);
}

tr_status tr_iceberg_write_version(const tr_iceberg_catalog *self, tr_arena *arena, json_t *json, long version,
                                   tr_iceberg_table **table, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    TR_TRY(tr_iceberg_make_table(self, arena, "", json, (tr_options){}, table, err));
    (*table)->metadata_location = tr_arena_printf((*table)->memory->arena, "%s/%05ld-%s.metadata.json",
                                                  tr_iceberg_get_metadata_directory(scratch, &(*table)->metadata),
                                                  version, tr_iceberg_generate_uuid(scratch));
    return tr_iceberg_write_file(*table, (*table)->metadata_location, tr_bytes_from_string(tr_json_dump(scratch, json)),
                                 err);
}

void tr_iceberg_remove_file(const tr_iceberg_table *table, const char *location) {
    TR_SCOPED_ARENA(arena);
    const char *directories[] = {table->metadata.location, tr_iceberg_get_data_directory(arena, &table->metadata),
                                 tr_iceberg_get_metadata_directory(arena, &table->metadata)};
    bool is_inside = false;
    for (size_t i = 0; i < TR_COUNT(directories); i++)
        is_inside |= tr_starts_with(location, tr_arena_printf(arena, "%s/", directories[i]));
    tr_path path;
    tr_error ignored;
    if (is_inside && !strstr(location, "/../") &&
        tr_path_resolve(location, &table->storage, arena, &path, &ignored) == TR_OK)
        (void)tr_file_remove(path, &ignored);
}

bool tr_iceberg_removes_old_metadata(const tr_iceberg_table *table) {
    return tr_iceberg_is_enabled(&table->metadata.properties, "write.metadata.delete-after-commit.enabled", false);
}

void tr_iceberg_remove_old_metadata(const tr_iceberg_table *table, tr_names locations) {
    if (!tr_iceberg_removes_old_metadata(table)) return;
    for (int i = 0; i < locations.count; i++) tr_iceberg_remove_file(table, locations.items[i]);
}
