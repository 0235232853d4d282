/* hadoop.c: a catalog that is only a directory tree. Version N of a table is DATABASE/TABLE/metadata/vN.metadata.json,
 * and a commit creates that file exclusively. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "connector/iceberg/catalog/catalog.h"

#define HINT_FILE "version-hint.text"

typedef struct {
    const char *location;
    tr_path path;
} directory;

static tr_status open_catalog(tr_iceberg_catalog *self, tr_error *err) {
    return tr_iceberg_resolve_path(self, self->arena, self->warehouse, &(tr_path){}, err);
}

/* `suffix` is "" or "/metadata". */
static tr_status find_directory(const tr_iceberg_catalog *self, tr_arena *arena, tr_iceberg_name name,
                                const char *suffix, directory *out, tr_error *err) {
    TR_TRY(tr_iceberg_get_default_location(self, arena, name, &out->location, err));
    out->location = tr_arena_printf(arena, "%s%s", out->location, suffix);
    return tr_iceberg_resolve_path(self, arena, out->location, &out->path, err);
}

/* A missing directory is empty. */
static tr_status list_directory(tr_arena *arena, tr_path path, tr_names *names, tr_error *err) {
    tr_file_info info;
    *names = (tr_names){};
    TR_TRY(tr_directory_stat(path, &info, err));
    return info.kind == TR_FILE_DIRECTORY ? tr_directory_list(path, arena, names, err) : TR_OK;
}

static int64_t parse_version(const char *file_name) {
    return *file_name == 'v' && tr_ends_with(file_name, ".metadata.json") ? strtoll(file_name + 1, nullptr, 10) : 0;
}

/* `*file_name` is nullptr if the version does not exist. */
static tr_status find_version(tr_arena *arena, tr_path metadata, int64_t version, const char **file_name,
                              tr_error *err) {
    for (int is_gzip = 0; is_gzip <= 1; is_gzip++) {
        tr_file_info info;
        *file_name = tr_arena_printf(arena, "v%" PRId64 "%s.metadata.json", version, is_gzip ? ".gz" : "");
        TR_TRY(tr_file_stat(tr_path_join(arena, metadata, *file_name), &info, err));
        if (info.kind == TR_FILE_REGULAR) return TR_OK;
    }
    *file_name = nullptr;
    return TR_OK;
}

/* The hint may be missing, stale or corrupt. `*file_name` is nullptr if the table does not exist. */
static tr_status find_latest_version(tr_arena *arena, tr_path metadata, const char **file_name, tr_error *err) {
    TR_SCOPED_BUFFER(hint);
    (void)tr_file_read_all(tr_path_join(arena, metadata, HINT_FILE), &hint, err);
    TR_TRY(find_version(arena, metadata, strtoll(tr_buffer_get_string(&hint), nullptr, 10), file_name, err));
    tr_names names = {};
    if (!*file_name) TR_TRY(list_directory(arena, metadata, &names, err));
    for (int i = 0; i < names.count; i++)
        if (parse_version(names.items[i]) > (*file_name ? parse_version(*file_name) : 0)) *file_name = names.items[i];
    for (const char *next = *file_name; next;) {
        *file_name = next;
        TR_TRY(find_version(arena, metadata, tr_saturating_add(parse_version(next), 1), &next, err));
    }
    return TR_OK;
}

static tr_status list_databases(tr_iceberg_catalog *self, tr_arena *arena, tr_names *names, tr_error *err) {
    directory warehouse;
    tr_names entries;
    TR_TRY(find_directory(self, arena, (tr_iceberg_name){}, "", &warehouse, err));
    TR_TRY(list_directory(arena, warehouse.path, &entries, err));
    for (int i = 0; i < entries.count; i++) {
        tr_file_info info;
        TR_TRY(tr_file_stat(tr_path_join(arena, warehouse.path, entries.items[i]), &info, err));
        if (info.kind == TR_FILE_DIRECTORY) TR_PUSH(arena, *names, entries.items[i]);
    }
    return TR_OK;
}

static tr_status load_database(tr_iceberg_catalog *self, tr_arena *arena, const char *database, json_t **properties,
                               tr_error *err) {
    directory found;
    tr_file_info info;
    TR_TRY(find_directory(self, arena, (tr_iceberg_name){database}, "", &found, err));
    TR_TRY(tr_file_stat(found.path, &info, err));
    *properties = info.kind == TR_FILE_DIRECTORY ? tr_json_pack(arena, "{}") : nullptr;
    return TR_OK;
}

static tr_status store_database(tr_iceberg_catalog *self, const char *database, json_t *previous, json_t *properties,
                                tr_error *err) {
    if (json_object_size(properties))
        return tr_fail(err, TR_BAD_SQL, "a Hadoop catalog cannot store the options or the comment of a database");
    TR_SCOPED_ARENA(arena);
    directory created;
    TR_TRY(find_directory(self, arena, (tr_iceberg_name){database}, "", &created, err));
    return tr_directory_create_explicit(created.path, err);
}

static tr_status drop_database(tr_iceberg_catalog *self, const char *database, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    directory dropped;
    TR_TRY(find_directory(self, arena, (tr_iceberg_name){database}, "", &dropped, err));
    return tr_file_remove(tr_path_join(arena, dropped.path, ""), err);
}

static tr_status list_tables(tr_iceberg_catalog *self, tr_arena *arena, const char *database, tr_names *names,
                             tr_error *err) {
    directory parent;
    tr_names entries;
    TR_TRY(find_directory(self, arena, (tr_iceberg_name){database}, "", &parent, err));
    TR_TRY(list_directory(arena, parent.path, &entries, err));
    for (int i = 0; i < entries.count; i++) {
        const char *file_name, *metadata = tr_arena_printf(arena, "%s/metadata", entries.items[i]);
        TR_TRY(find_latest_version(arena, tr_path_join(arena, parent.path, metadata), &file_name, err));
        if (file_name) TR_PUSH(arena, *names, entries.items[i]);
    }
    return TR_OK;
}

static tr_status load_table(tr_iceberg_catalog *self, tr_arena *arena, tr_iceberg_name name,
                            const tr_iceberg_table *previous, const tr_iceberg_table **table, tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    directory metadata;
    const char *file_name;
    *table = nullptr;
    TR_TRY(find_directory(self, scratch, name, "/metadata", &metadata, err));
    TR_TRY(find_latest_version(scratch, metadata.path, &file_name, err));
    while (file_name) {
        const char *location = tr_arena_printf(scratch, "%s/%s", metadata.location, file_name),
                   *failed_name = file_name;
        tr_status status = tr_iceberg_read_table(self, arena, location, previous, table, err);
        if (status != TR_IO) return status;
        /* Later commits may have removed this version since it was found. */
        if (find_latest_version(scratch, metadata.path, &file_name, &(tr_error){}) != TR_OK ||
            (file_name && strcmp(file_name, failed_name) == 0))
            return status;
    }
    return TR_OK;
}

static tr_status publish_version(tr_arena *arena, tr_path metadata, int64_t version, const json_t *json,
                                 bool *is_created, tr_error *err) {
    /* Old versions may have been removed, so the absence of this one does not show that it is the next. */
    const char *latest;
    TR_TRY(find_latest_version(arena, metadata, &latest, err));
    *is_created = (latest ? parse_version(latest) : 0) == version - 1;
    if (!*is_created) return TR_OK;
    tr_path path = tr_path_join(arena, metadata, tr_arena_printf(arena, "v%" PRId64 ".metadata.json", version));
    TR_TRY(tr_file_create_exclusively(path, tr_bytes_from_string(tr_json_dump(arena, json)), is_created, err));
    if (!*is_created) return TR_OK;
    /* The commit has happened, and readers tolerate a stale hint. Hadoop would reject a stale checksum file. */
    tr_error ignored;
    if (tr_path_is_local(metadata)) (void)tr_file_remove(tr_path_join(arena, metadata, "." HINT_FILE ".crc"), &ignored);
    (void)tr_file_replace(tr_path_join(arena, metadata, HINT_FILE),
                          tr_bytes_from_string(tr_arena_printf(arena, "%" PRId64, version)), &ignored);
    return TR_OK;
}

static tr_status create_table(tr_iceberg_catalog *self, tr_iceberg_name name,
                              const tr_iceberg_table_definition *definition, bool *is_created, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    directory table;
    TR_TRY(find_directory(self, arena, name, "", &table, err));
    if (definition->location && strcmp(definition->location, table.location) != 0)
        return tr_fail(err, TR_BAD_SQL, "a table in a Hadoop catalog cannot have a 'location' other than '%s'",
                       table.location);
    tr_path metadata = tr_path_join(arena, table.path, "metadata");
    TR_TRY(tr_directory_create(metadata, err));
    return publish_version(arena, metadata, 1, tr_iceberg_make_initial_metadata(arena, definition, table.location),
                           is_created, err);
}

static tr_status commit_table(tr_iceberg_catalog *self, tr_arena *arena, tr_iceberg_name name,
                              const tr_iceberg_table *base, json_t *updates, const tr_iceberg_table **table,
                              tr_error *err) {
    TR_SCOPED_ARENA(scratch);
    directory metadata;
    TR_TRY(find_directory(self, scratch, name, "/metadata", &metadata, err));
    int64_t version = parse_version(tr_get_base_name(base->metadata_location)) + 1;
    const char *location = tr_arena_printf(scratch, "%s/v%" PRId64 ".metadata.json", metadata.location, version);
    tr_names dropped_files = {};
    json_t *json = tr_iceberg_apply_updates(scratch, &base->metadata, base->metadata_location, updates, &dropped_files);
    tr_iceberg_table *next;
    bool is_created;
    TR_TRY(tr_iceberg_make_table(self, arena, location, json, (tr_options){}, &next, err));
    /* While this writer stalls, others could create this version and remove it again, and its commit would be lost. */
    tr_directory_lock lock = {};
    TR_DEFER(tr_directory_lock_release, &lock);
    if (tr_path_supports_locks(metadata.path) && tr_iceberg_removes_old_metadata(next))
        TR_TRY(tr_directory_lock_acquire(metadata.path, true, &lock, err));
    TR_TRY(publish_version(scratch, metadata.path, version, json, &is_created, err));
    *table = is_created ? next : nullptr;
    if (is_created) tr_iceberg_remove_old_metadata(next, dropped_files);
    return TR_OK;
}

static tr_status drop_table(tr_iceberg_catalog *self, tr_iceberg_name name, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    directory table;
    TR_TRY(find_directory(self, arena, name, "", &table, err));
    tr_file_info info;
    TR_TRY(tr_directory_stat(table.path, &info, err));
    return info.kind == TR_FILE_MISSING ? TR_OK : tr_directory_remove_tree(table.path, err);
}

static tr_status rename_table(tr_iceberg_catalog *self, tr_iceberg_name from, tr_iceberg_name to, tr_error *err) {
    return tr_with_hint(err, tr_fail(err, TR_BAD_SQL, "a Hadoop catalog cannot rename table '%s'", from.table),
                        "copy it with CREATE TABLE ... AS SELECT");
}

const tr_iceberg_catalog_ops tr_iceberg_hadoop_catalog = {
    "hadoop",      "org.apache.iceberg.hadoop.HadoopCatalog",
    "warehouse",   sizeof(tr_iceberg_catalog),
    open_catalog,  list_databases,
    load_database, store_database,
    drop_database, list_tables,
    load_table,    create_table,
    commit_table,  drop_table,
    rename_table,
};
