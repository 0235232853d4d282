/* catalog.h: the interface of an Iceberg catalog, which maps names to table metadata and swaps that atomically. One
 * thread at a time uses a catalog. To add a kind, define a tr_iceberg_catalog_ops and list it in catalog.c. */
#pragma once

#include "base/shared_arena.h"
#include "connector/iceberg/spec/updates.h"
#include "filesystem/filesystem.h"

typedef struct {
    const char *database, *table;
} tr_iceberg_name;

/* One version of a table. It is immutable, so threads may share it. */
typedef struct {
    tr_shared_arena *memory; /* Holds this struct. */
    const char *metadata_location;
    tr_iceberg_metadata metadata;
    tr_options storage;   /* The settings for tr_path_resolve. */
    tr_options vended;    /* The storage properties that a REST catalog returned. */
    int64_t vended_at_ms; /* On the monotonic clock. */
} tr_iceberg_table;

typedef struct tr_iceberg_catalog tr_iceberg_catalog;

/* Results are allocated or pinned in `arena`. A missing database or table is nullptr, not an error. */
typedef struct {
    const char *name, *java_class; /* Values of 'catalog-type' and 'catalog-impl'. */
    const char *required_option;   /* May be nullptr. */
    size_t size; /* Of the implementation's struct, which is zeroed and starts with a tr_iceberg_catalog. */
    tr_status (*open)(tr_iceberg_catalog *self, tr_error *err);

    tr_status (*list_databases)(tr_iceberg_catalog *self, tr_arena *arena, tr_names *names, tr_error *err);
    tr_status (*load_database)(tr_iceberg_catalog *self, tr_arena *arena, const char *database, json_t **properties,
                               tr_error *err);
    /* `previous` is nullptr to create the database. */
    tr_status (*store_database)(tr_iceberg_catalog *self, const char *database, json_t *previous, json_t *properties,
                                tr_error *err);
    tr_status (*drop_database)(tr_iceberg_catalog *self, const char *database, tr_error *err); /* It has no tables. */

    tr_status (*list_tables)(tr_iceberg_catalog *self, tr_arena *arena, const char *database, tr_names *names,
                             tr_error *err);
    /* `previous` is an earlier version or nullptr. The result is `previous` itself if that is known to be current. */
    tr_status (*load_table)(tr_iceberg_catalog *self, tr_arena *arena, tr_iceberg_name name,
                            const tr_iceberg_table *previous, const tr_iceberg_table **table, tr_error *err);
    /* `*is_created` is false if the table exists. */
    tr_status (*create_table)(tr_iceberg_catalog *self, tr_iceberg_name name,
                              const tr_iceberg_table_definition *definition, bool *is_created, tr_error *err);
    /* `*table` is nullptr if another commit conflicts. After an error, the commit may or may not have happened. */
    tr_status (*commit)(tr_iceberg_catalog *self, tr_arena *arena, tr_iceberg_name name, const tr_iceberg_table *base,
                        json_t *updates, const tr_iceberg_table **table, tr_error *err);
    tr_status (*drop_table)(tr_iceberg_catalog *self, tr_iceberg_name name, tr_error *err);
    tr_status (*rename_table)(tr_iceberg_catalog *self, tr_iceberg_name from, tr_iceberg_name to, tr_error *err);
} tr_iceberg_catalog_ops;

struct tr_iceberg_catalog {
    const tr_iceberg_catalog_ops *ops;
    tr_arena *arena;
    const char *name;
    tr_options options;
    const tr_options *settings;
    const char *warehouse; /* Absolute and without a final slash, unless the catalog is REST. May be nullptr. */
};

extern const tr_iceberg_catalog_ops tr_iceberg_hadoop_catalog, tr_iceberg_rest_catalog, tr_iceberg_jdbc_catalog,
    tr_iceberg_hive_catalog;

/* Validates `options` without I/O. */
tr_status tr_iceberg_select_catalog(const tr_options *options, const tr_iceberg_catalog_ops **ops, tr_error *err);
/* The catalog is closed when `arena` is destroyed. The arguments must outlive that. */
tr_status tr_iceberg_open_catalog(tr_arena *arena, const char *name, const tr_options *options,
                                  const tr_options *settings, tr_iceberg_catalog **catalog, tr_error *err);

/* ---- For implementations ---- */

/* Adds a reference to `json`, and copies the other arguments. */
tr_status tr_iceberg_make_table(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *metadata_location,
                                json_t *json, tr_options vended, tr_iceberg_table **table, tr_error *err);
/* Reads a metadata file, unless it is that of `previous`. */
tr_status tr_iceberg_read_table(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *metadata_location,
                                const tr_iceberg_table *previous, const tr_iceberg_table **table, tr_error *err);
/* Writes `json` to a new metadata file whose name starts with `version`. */
tr_status tr_iceberg_write_version(const tr_iceberg_catalog *self, tr_arena *arena, json_t *json, long version,
                                   tr_iceberg_table **table, tr_error *err);
tr_status tr_iceberg_resolve_path(const tr_iceberg_catalog *catalog, tr_arena *arena, const char *location,
                                  tr_path *path, tr_error *err);
/* WAREHOUSE/DATABASE, with /TABLE unless that is nullptr. Fails for a name that is not one path component. */
tr_status tr_iceberg_get_default_location(const tr_iceberg_catalog *catalog, tr_arena *arena, tr_iceberg_name name,
                                          const char **location, tr_error *err);

/* ---- The files of a table ---- */

const char *tr_iceberg_get_data_directory(tr_arena *arena, const tr_iceberg_metadata *metadata);
const char *tr_iceberg_get_metadata_directory(tr_arena *arena, const tr_iceberg_metadata *metadata);
/* Durable. Creates the directory. `location` must be new. */
tr_status tr_iceberg_write_file(const tr_iceberg_table *table, const char *location, tr_bytes content, tr_error *err);
/* Best effort. A file outside the table's directories may belong to another table, and is kept. */
void tr_iceberg_remove_file(const tr_iceberg_table *table, const char *location);
/* Removes the files that have left the metadata log, if the table's properties say so. */
void tr_iceberg_remove_old_metadata(const tr_iceberg_table *table, tr_names locations);
bool tr_iceberg_removes_old_metadata(const tr_iceberg_table *table);
bool tr_iceberg_is_enabled(const tr_options *properties, const char *key, bool fallback);
