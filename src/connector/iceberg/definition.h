/* definition.h: conversion between SQL table definitions and Iceberg metadata. */
#pragma once

#include "catalog/definition.h"
#include "connector/iceberg/spec/updates.h"

/* The table option for partition transforms, such as 'day(ts), bucket(16, id)'. */
#define TR_ICEBERG_PARTITIONING "partitioning"
/* Followed by a sink's ID, the table property that holds its last committed checkpoint. Part of the checkpoint format.
 */
#define TR_ICEBERG_COMMIT_PROPERTY "tailrace.committed-checkpoint."
/* In the summary of a checkpoint's snapshot: the ID of the sink that committed it. */
#define TR_ICEBERG_SINK_ID_KEY "tailrace.sink-id"

tr_status tr_iceberg_make_definition(tr_arena *arena, const tr_catalog_table *table,
                                     tr_iceberg_table_definition *definition, tr_error *err);
/* Fills the columns, the key, the partitioning, the comment and the options of `table`. They point into `metadata`. */
tr_status tr_iceberg_describe_table(tr_arena *arena, const tr_iceberg_metadata *metadata, tr_catalog_table *table,
                                    tr_error *err);
tr_status tr_iceberg_describe_columns(tr_arena *arena, const tr_iceberg_field *root, tr_catalog_table *table,
                                      tr_error *err);
/* Appends the updates that turn `metadata` into `altered`, which is a modified description of it. */
tr_status tr_iceberg_plan_alteration(tr_arena *arena, const tr_iceberg_metadata *metadata,
                                     const tr_catalog_table *altered, json_t *updates, tr_error *err);
