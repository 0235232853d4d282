/* file_catalog.h: a catalog in a local file, which several processes may share. Version 1 of the format is
 *
 *   {"format": "tailrace-catalog", "version": 1, "definitions": [{"sql": "CREATE ..."}, ...]}
 *
 * with each catalog before its databases and each database before its tables. A view's entry also has the "catalog"
 * and "database" that resolve the names in its query, and the names of the query's "columns". So does that of a
 * materialized table, whose "columns" are empty. Options are stored unredacted, so a new file has mode 0600. */
#pragma once

#include "catalog/catalog.h"

/* One element of "definitions". */
typedef struct {
    const tr_script *sql;
    tr_namespace query_namespace;
    tr_names query_columns;
} tr_stored_definition;

/* Converts between definitions and CREATE statements. The SQL layer implements it. */
typedef struct {
    void (*write_definition)(tr_buffer *sql, tr_catalog_entry entry);
    /* Puts the object into `target`. `arena` is for temporary allocations. */
    tr_status (*restore_definition)(tr_catalog *target, tr_arena *arena, const tr_stored_definition *definition,
                                    tr_error *err);
} tr_definition_codec;

/* Loads the file at `path`. If it does not exist, the catalog starts with the entries of `initial`, and its first
 * change creates the file. */
tr_status tr_file_catalog_open(const char *path, const tr_definition_codec *codec, tr_catalog *initial,
                               tr_catalog **catalog, tr_error *err);
