/* metastore.h: the metastore's databases, tables, partitions and locks. It uses only methods that exist from Hive 2.3
 * to Hive 4. Results are allocated in `arena`, and a missing object is nullptr. */
#pragma once

#include "connector/hive/client.h"

/* Field IDs, from hive_metastore.thrift. */
enum { TR_HIVE_DATABASE_COMMENT = 2, TR_HIVE_DATABASE_LOCATION, TR_HIVE_DATABASE_PARAMETERS };
enum {
    TR_HIVE_TABLE_NAME = 1,
    TR_HIVE_TABLE_DATABASE,
    TR_HIVE_TABLE_OWNER,
    TR_HIVE_TABLE_STORAGE = 7,
    TR_HIVE_TABLE_PARTITION_KEYS,
    TR_HIVE_TABLE_PARAMETERS,
    TR_HIVE_TABLE_ORIGINAL_QUERY,
    TR_HIVE_TABLE_EXPANDED_QUERY,
    TR_HIVE_TABLE_TYPE,
};
enum {
    TR_HIVE_STORAGE_COLUMNS = 1,
    TR_HIVE_STORAGE_LOCATION,
    TR_HIVE_STORAGE_INPUT_FORMAT,
    TR_HIVE_STORAGE_BUCKET_COUNT = 6,
    TR_HIVE_STORAGE_SERDE,
};
enum { TR_HIVE_SERDE_CLASS = 2, TR_HIVE_SERDE_PARAMETERS };
enum { TR_HIVE_COLUMN_NAME = 1, TR_HIVE_COLUMN_TYPE, TR_HIVE_COLUMN_COMMENT };
enum { TR_HIVE_PARTITION_VALUES = 1, TR_HIVE_PARTITION_CREATE_TIME = 4, TR_HIVE_PARTITION_STORAGE = 6 };

/* The exceptions of tr_metastore_alter_table. */
enum { TR_HIVE_INVALID_ALTERATION = 1, TR_HIVE_FAILED_ALTERATION };

typedef struct {
    const char *database, *table;
} tr_hive_name;

typedef struct {
    const char *name, *input_format, *output_format, *serde;
} tr_hive_storage_format;

/* ---- Databases ---- */

tr_status tr_metastore_list_databases(tr_metastore *self, tr_arena *arena, tr_names *names, tr_error *err);
tr_status tr_metastore_get_database(tr_metastore *self, tr_arena *arena, const char *name, tr_hive_value **database,
                                    tr_error *err);
/* Creates or alters it. `comment` and `location` may be nullptr. */
tr_status tr_metastore_store_database(tr_metastore *self, const char *name, const char *comment, const char *location,
                                      tr_options parameters, tr_error *err);
/* With `cascades`, also drops its tables, and the files that the metastore manages. */
tr_status tr_metastore_drop_database(tr_metastore *self, const char *name, bool cascades, tr_error *err);

/* ---- Tables ---- */

/* A table without columns or parameters. `location` may be nullptr. */
tr_hive_value *tr_hive_make_table(tr_arena *arena, tr_hive_name name, const char *type,
                                  const tr_hive_storage_format *format, const char *location);
tr_hive_value *tr_hive_make_column(tr_arena *arena, const char *name, const char *type, const char *comment);
tr_hive_name tr_hive_get_table_name(const tr_hive_value *table);

tr_status tr_metastore_list_tables(tr_metastore *self, tr_arena *arena, const char *database, tr_names *names,
                                   tr_error *err);
tr_status tr_metastore_get_tables(tr_metastore *self, tr_arena *arena, const char *database, tr_names names,
                                  tr_hive_values *tables, tr_error *err);
/* A table that is not nullptr has a storage descriptor. */
tr_status tr_metastore_get_table(tr_metastore *self, tr_arena *arena, tr_hive_name name, tr_hive_value **table,
                                 tr_error *err);
/* Like tr_metastore_get_table, but a missing table is an error. */
tr_status tr_metastore_require_table(tr_metastore *self, tr_arena *arena, tr_hive_name name, tr_hive_value **table,
                                     tr_error *err);
/* `*is_created` is false if the table exists. */
tr_status tr_metastore_create_table(tr_metastore *self, tr_hive_value *table, bool *is_created, tr_error *err);
/* `expected` is nullptr, or a parameter that the stored table must still have. Older servers ignore it, and newer ones
 * need their direct SQL for it. */
tr_status tr_metastore_alter_table(tr_metastore *self, tr_hive_name name, tr_hive_value *table,
                                   const tr_option *expected, tr_error *err);
tr_status tr_metastore_rename_table(tr_metastore *self, tr_hive_name from, tr_hive_name to, const tr_option *expected,
                                    tr_error *err);
/* `deletes_files` applies only to a table whose files the metastore manages. */
tr_status tr_metastore_drop_table(tr_metastore *self, tr_hive_name name, bool deletes_files, tr_error *err);

/* ---- Partitions. `values` has one for each partition key. ---- */

tr_status tr_metastore_list_partitions(tr_metastore *self, tr_arena *arena, tr_hive_name name,
                                       tr_hive_values *partitions, tr_error *err);
tr_status tr_metastore_get_partition(tr_metastore *self, tr_arena *arena, tr_hive_name name, tr_names values,
                                     tr_hive_value **partition, tr_error *err);
/* `location` is nullptr for the default. `*is_added` is false if the partition exists. */
tr_status tr_metastore_add_partition(tr_metastore *self, const tr_hive_value *table, tr_names values,
                                     const char *location, tr_options parameters, bool *is_added, tr_error *err);
tr_status tr_metastore_drop_partition(tr_metastore *self, tr_hive_name name, tr_names values, tr_error *err);

/* ---- Locks ---- */

/* Waits for an exclusive lock on the table. After an error, a `*lock_id` other than 0 must be unlocked too. */
tr_status tr_metastore_lock_table(tr_metastore *self, tr_hive_name name, int64_t *lock_id, tr_error *err);
tr_status tr_metastore_renew_lock(tr_metastore *self, int64_t lock_id, tr_error *err); /* Fails if it has expired. */
tr_status tr_metastore_unlock(tr_metastore *self, int64_t lock_id, tr_error *err);
