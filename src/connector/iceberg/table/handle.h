/* handle.h: a job's access to one table: its latest known version, its manifests, and commits with retries.
 * Thread-safe. Results are allocated or pinned in `arena`. */
#pragma once

#include "connector/iceberg/catalog/catalog.h"
#include "connector/iceberg/spec/manifest.h"

typedef struct tr_iceberg_handle tr_iceberg_handle;

/* The handle lives until `arena` is destroyed, and nothing else may use `catalog` concurrently. If the table is
 * missing, it is created from `definition` unless that is nullptr. */
tr_status tr_iceberg_open_handle(tr_arena *arena, tr_iceberg_catalog *catalog, tr_iceberg_name name,
                                 const tr_iceberg_table_definition *definition, tr_iceberg_handle **handle,
                                 tr_error *err);
/* Without `refreshes`, the catalog is contacted only to renew vended credentials. */
tr_status tr_iceberg_get_table(tr_iceberg_handle *self, tr_arena *arena, bool refreshes, const tr_iceberg_table **table,
                               tr_error *err);
/* If both are for the same table, gives `self` the version of `other`. Returns whether they do. */
bool tr_iceberg_adopt_version(tr_iceberg_handle *self, tr_iceberg_handle *other);
tr_status tr_iceberg_resolve_file(tr_iceberg_handle *self, tr_arena *arena, const char *location, tr_path *path,
                                  tr_error *err);

/* `snapshot` may be nullptr. The entries of each list are shared, and must not be modified. */
tr_status tr_iceberg_read_manifest_list(tr_iceberg_handle *self, tr_arena *arena, const tr_iceberg_snapshot *snapshot,
                                        tr_iceberg_manifests *manifests, tr_error *err);
tr_status tr_iceberg_read_manifest(tr_iceberg_handle *self, tr_arena *arena, const tr_iceberg_metadata *metadata,
                                   const tr_iceberg_manifest *manifest, tr_iceberg_files *files, tr_error *err);

/* Appends the updates for `base`, or none if there is nothing to commit. After a conflict or a transient error it is
 * called again with newer metadata, which may already contain the earlier attempt. */
typedef tr_status tr_iceberg_update_builder(void *user, tr_arena *arena, const tr_iceberg_table *base, json_t *updates,
                                            tr_error *err);
tr_status tr_iceberg_commit_updates(tr_iceberg_handle *self, tr_iceberg_update_builder *build_updates, void *user,
                                    tr_error *err);

/* Creates the database too if it is missing. */
tr_status tr_iceberg_create_table(tr_iceberg_catalog *catalog, tr_iceberg_name name,
                                  const tr_iceberg_table_definition *definition, bool *is_created, tr_error *err);
