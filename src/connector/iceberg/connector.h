/* connector.h: what the source, the lookup and the sink of the Iceberg connector share. */
#pragma once

#include "catalog/external.h"
#include "connector/iceberg/table/task_reader.h"
#include "connector/registry.h"

/* A table of an Iceberg catalog has the catalog's options under this prefix, apart from its own properties. */
#define TR_ICEBERG_CATALOG_PREFIX "src-catalog."
#define TR_ICEBERG_METADATA_TABLE_OPTION TR_ICEBERG_CATALOG_PREFIX "metadata-table"

/* A table with 'connector' = 'iceberg' is created if it is missing. The handle lives until `arena` is destroyed. */
tr_status tr_iceberg_open_declared_table(tr_arena *arena, const tr_table *table, const tr_context *context,
                                         tr_iceberg_handle **handle, tr_error *err);
/* Only reads the catalog. `*stored` is pinned in `arena`, and is nullptr if the table is missing. */
tr_status tr_iceberg_load_declared_table(tr_arena *arena, const tr_table *table, const tr_context *context,
                                         const tr_iceberg_table **stored, tr_error *err);
/* Also sets the handle, the metadata and the columns of `reading`. */
tr_status tr_iceberg_open_for_reading(tr_arena *arena, const tr_table *table, tr_ints columns,
                                      const tr_context *context, tr_iceberg_read_config *reading, tr_error *err);
tr_status tr_iceberg_check_declaration(tr_arena *arena, const tr_table *table, tr_error *err); /* Without I/O. */
bool tr_iceberg_is_upsert_enabled(const tr_options *options);

tr_status tr_iceberg_check_source(const tr_table *table, const tr_context *context, tr_arena *arena,
                                  tr_table_traits *traits, tr_error *err);
tr_status tr_iceberg_create_source(const tr_scan_spec *scan, const tr_context *context,
                                   tr_source_context *source_context, tr_arena *arena, tr_source **source,
                                   tr_error *err);
tr_status tr_iceberg_list_new_commits(const tr_table *table, const tr_context *context, tr_bytes state, tr_arena *arena,
                                      tr_names *writers, tr_error *err);
tr_status tr_iceberg_create_lookup(const tr_lookup_spec *spec, const tr_context *context, tr_arena *arena,
                                   tr_lookup **lookup, tr_error *err);
tr_status tr_iceberg_check_sink(const tr_table *table, const tr_context *context, tr_arena *arena,
                                tr_table_traits *traits, tr_error *err);
tr_status tr_iceberg_create_sink(const tr_sink_spec *spec, const tr_context *context, const char *job_id,
                                 tr_arena *arena, tr_sink **sink, tr_error *err);

extern const tr_catalog_type tr_iceberg_catalog_type;
