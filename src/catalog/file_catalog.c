#include "catalog/file_catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/json_tree.h"
#include "base/memory.h"
#include "catalog/memory_catalog.h"
#include "filesystem/filesystem.h"

static constexpr char FORMAT_NAME[] = "tailrace-catalog";
static constexpr int FORMAT_VERSION = 1;

/* A version of the file and its definitions. A new version is built aside, and then exchanged with the current one. */
typedef struct {
    tr_catalog *entries; /* A memory catalog. */
    tr_buffer content;
} file_version;

typedef struct {
    tr_catalog base;
    const tr_definition_codec *codec;
    char *path;
    file_version current; /* As last read or written. */
    int lock_fd;
} file_catalog;

static void free_version(file_version *version) {
    tr_catalog_destroy(version->entries);
    tr_buffer_free(&version->content);
}

static void swap_versions(file_version *a, file_version *b) {
    file_version saved = *a;
    *a = *b;
    *b = saved;
}

/* ---- Reading ---- */

static tr_status restore_definition(const file_catalog *self, json_t *json, tr_catalog *target, tr_error *err) {
    TR_SCOPED_ARENA(arena);
    const char *sql = nullptr;
    tr_stored_definition definition = {.query_namespace = TR_DEFAULT_NAMESPACE};
    if (tr_json_tree_unpack(json, "{s:s, s?s, s?s}", "sql", &sql, "catalog", &definition.query_namespace.catalog,
                            "database", &definition.query_namespace.database) != 0)
        return tr_fail(err, TR_BAD_DATA, "a definition has no \"sql\"");
    const json_t *columns = json_object_get(json, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *column = json_string_value(json_array_get(columns, i));
        if (!column) return tr_fail(err, TR_BAD_DATA, "element %zu of a view's \"columns\" is not a string", i);
        TR_PUSH(arena, definition.query_columns, column);
    }
    definition.sql =
        tr_script_create(arena, tr_arena_printf(arena, "a definition in %s", self->path), tr_bytes_from_string(sql));
    return self->codec->restore_definition(target, arena, &definition, err);
}

static tr_status parse_content(const file_catalog *self, tr_bytes content, tr_catalog *target, tr_error *err) {
    TR_TRY(tr_catalog_add_defaults(target, err));
    if (content.length == 0) return TR_OK;
    json_error_t json_error;
    json_t *root = tr_json_tree_parse(content, 0, &json_error), *definitions = nullptr;
    TR_DEFER(json_decref, root);
    if (!root)
        return tr_fail(err, TR_BAD_DATA, "it is not valid JSON at line %d, column %d", json_error.line,
                       json_error.column);
    const char *format = "";
    int version = 0;
    if (tr_json_tree_unpack(root, "{s:s, s:i, s?o}", "format", &format, "version", &version, "definitions",
                            &definitions) ||
        strcmp(format, FORMAT_NAME) != 0)
        return tr_fail(err, TR_BAD_DATA, "it is not a Tailrace catalog");
    if (version != FORMAT_VERSION)
        return tr_fail(err, TR_UNSUPPORTED, "it has version %d, and this release reads version %d", version,
                       FORMAT_VERSION);
    if (!json_is_array(definitions)) return tr_fail(err, TR_BAD_DATA, "it has no array \"definitions\"");
    for (size_t i = 0; i < json_array_size(definitions); i++)
        TR_TRY(restore_definition(self, json_array_get(definitions, i), target, err));
    return TR_OK;
}

static tr_status refresh_catalog(tr_catalog *catalog, tr_error *err) {
    file_catalog *self = (file_catalog *)catalog;
    if (access(self->path, F_OK) != 0 && errno == ENOENT) return TR_OK;
    file_version next = {};
    TR_DEFER(free_version, &next);
    TR_TRY(tr_file_read_all(tr_make_local_path(self->path), &next.content, err));
    tr_bytes content = tr_buffer_get_bytes(&next.content);
    if (tr_bytes_equal(content, tr_buffer_get_bytes(&self->current.content))) return TR_OK;
    next.entries = tr_memory_catalog_create();
    tr_status status = parse_content(self, content, next.entries, err);
    if (status != TR_OK) {
        tr_error_add_prefix(err, "cannot use the catalog file '%s'", self->path);
        return tr_with_hint(err, status, "the file is unchanged: fix it, or specify another file");
    }
    swap_versions(&self->current, &next);
    return TR_OK;
}

static tr_status get_entry(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry *entry, tr_error *err) {
    tr_catalog *entries = ((file_catalog *)catalog)->current.entries;
    return entries->ops->get_entry(entries, arena, entry, err);
}

static tr_status list_keys(tr_catalog *catalog, tr_arena *arena, tr_catalog_entry_kind kind, tr_namespace scope,
                           tr_catalog_keys *keys, tr_error *err) {
    tr_catalog *entries = ((file_catalog *)catalog)->current.entries;
    return entries->ops->list_keys(entries, arena, kind, scope, keys, err);
}

/* ---- Writing ---- */

/* The lock is on the directory, because each write replaces the file. */
static tr_status lock_catalog(tr_catalog *catalog, tr_error *err) {
    file_catalog *self = (file_catalog *)catalog;
    char *path = tr_strdup(self->path);
    TR_DEFER(free, path);
    TR_SCOPED_DESCRIPTOR(fd, open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0)
        return tr_fail_errno(err, "cannot lock the directory of the catalog file '%s'", self->path);
    self->lock_fd = fd;
    fd = -1;
    return TR_OK;
}

static void unlock_catalog(tr_catalog *catalog) { tr_close_descriptor(&((file_catalog *)catalog)->lock_fd); }

static void add_definition(const file_catalog *self, json_t *definitions, tr_catalog_entry entry) {
    TR_SCOPED_BUFFER(sql);
    self->codec->write_definition(&sql, entry);
    json_t *json = json_pack("{s:s}", "sql", tr_buffer_get_string(&sql));
    if (json_array_append_new(definitions, json) != 0) tr_raise_out_of_memory();
    if (entry.key.kind != TR_TABLE_ENTRY || !entry.table->query_namespace.catalog) return;
    const tr_catalog_table *view = entry.table;
    if (json_object_update_new(json, json_pack("{s:s, s:s, s:[]}", "catalog", view->query_namespace.catalog, "database",
                                               view->query_namespace.database, "columns")) != 0)
        tr_raise_out_of_memory();
    for (int i = 0; i < view->query_columns.count; i++)
        if (json_array_append_new(json_object_get(json, "columns"), json_string(view->query_columns.items[i])) != 0)
            tr_raise_out_of_memory();
}

static void serialize_entries(const file_catalog *self, file_version *version) {
    TR_SCOPED_ARENA(arena);
    json_t *root = json_pack("{s:s, s:i, s:[]}", "format", FORMAT_NAME, "version", FORMAT_VERSION, "definitions");
    TR_DEFER(json_decref, root);
    tr_catalog_entries entries = tr_memory_catalog_list_entries(version->entries, arena);
    for (tr_catalog_entry_kind kind = TR_NAMESPACE_ENTRY; kind < TR_ENTRY_KIND_COUNT; kind++)
        for (int i = 0; i < entries.count; i++)
            if (entries.items[i].key.kind == kind)
                add_definition(self, json_object_get(root, "definitions"), entries.items[i]);
    tr_json_tree_write(&version->content, root, JSON_INDENT(2));
}

/* A replaced file keeps its permissions, so a new one is first created empty with mode 0600. */
static tr_status write_private_file(const char *path, tr_bytes content, tr_error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return tr_fail_errno(err, "cannot write the catalog file '%s'", path);
    close(fd);
    return tr_file_replace(tr_make_local_path(path), content, err);
}

static tr_status apply_changes(tr_catalog *catalog, tr_catalog_entries changes, tr_error *err) {
    file_catalog *self = (file_catalog *)catalog;
    file_version next = {tr_memory_catalog_fork(self->current.entries)};
    TR_DEFER(free_version, &next);
    TR_TRY(next.entries->ops->apply_changes(next.entries, changes, err));
    serialize_entries(self, &next);
    tr_bytes content = tr_buffer_get_bytes(&next.content);
    if (!tr_bytes_equal(content, tr_buffer_get_bytes(&self->current.content)))
        TR_TRY(write_private_file(self->path, content, err));
    swap_versions(&self->current, &next);
    return TR_OK;
}

static void destroy_catalog(tr_catalog *catalog) {
    file_catalog *self = (file_catalog *)catalog;
    free_version(&self->current);
    free(self->path);
    free(self);
}

tr_status tr_file_catalog_open(const char *path, const tr_definition_codec *codec, tr_catalog *initial,
                               tr_catalog **catalog, tr_error *err) {
    static const tr_catalog_ops ops = {.get_entry = get_entry,
                                       .list_keys = list_keys,
                                       .apply_changes = apply_changes,
                                       .refresh = refresh_catalog,
                                       .lock = lock_catalog,
                                       .unlock = unlock_catalog,
                                       .destroy = destroy_catalog};
    file_catalog *self = tr_alloc(sizeof *self);
    *self = (file_catalog){{&ops}, codec, .lock_fd = -1};
    TR_ON_UNWIND(destroy_catalog, &self->base);
    self->path = tr_strdup(path);
    self->current.entries = tr_memory_catalog_create();
    tr_status status = tr_catalog_copy_entries(initial, self->current.entries, err);
    if (status == TR_OK) status = refresh_catalog(&self->base, err);
    if (status == TR_OK)
        *catalog = &self->base;
    else
        destroy_catalog(&self->base);
    return status;
}
