/* mysql.h: the parts of the dialect for MySQL and MariaDB. A function that is named like an operation of tr_cdc_dialect
 * is that operation. */
#pragma once

#include "connector/cdc/dialect.h"
#include "connector/cdc/mysql/binlog.h"
#include "connector/cdc/mysql/gtid_set.h"
#include "connector/cdc/mysql/statement.h"

/* InnoDB changes the rows of `child` for a change of the key's parent, and does not log that. */
typedef struct {
    const tr_cdc_table *child;
    tr_mysql_foreign_key key;
    tr_ints parent_indexes; /* Of the key's columns. */
} tr_mysql_cascade;

typedef struct {
    bool is_mariadb, has_binary_log_status, logs_cascades, folds_table_names;
    uint32_t replica_id;
    TR_LIST(tr_mysql_cascade) cascades;

    /* While the position `is_seeking`. */
    tr_mysql_gtid_set excluded_gtids;
    uint64_t excluded_end_offset; /* No transaction of `excluded_gtids` follows it. */
    bool is_skipping;             /* The startup mode excludes the current transaction. */

    /* The stream. */
    uint64_t connection_number; /* Of the log's connection on which it runs; 0 for none. */
    bool has_checksums, has_read_file;
    uint64_t file_number;
    uint32_t last_end_offset;
    bool is_past_4_gib; /* Offsets in this file have wrapped around, so no stream can start in the rest of it. */
    bool has_begun;     /* The transaction ends with a commit, instead of with its one statement. */
    bool is_xa, has_captured_rows;
    tr_arena *scratch; /* Reset for each event. */

    tr_arena *map_arena; /* Holds `maps`; nullptr while there is none. */
    TR_LIST(struct tr_mysql_table_map *) maps;
} tr_mysql_state;

/* A session's offset is the number of a binary log, then an offset within it in this many bits. */
constexpr int TR_MYSQL_OFFSET_BITS = 32;
constexpr uint32_t TR_MYSQL_FIRST_EVENT_OFFSET = 4;
static inline uint64_t tr_mysql_make_offset(uint64_t file_number, uint32_t offset) {
    return file_number << TR_MYSQL_OFFSET_BITS | offset;
}

/* catalog.c */
tr_status tr_mysql_list_tables(tr_cdc_session *session, const tr_cdc_scan *scan, tr_arena *arena,
                               tr_cdc_table_names *names, tr_error *err);
tr_status tr_mysql_describe_table(tr_cdc_session *session, tr_cdc_table *table, tr_arena *arena,
                                  tr_cdc_columns *columns, tr_error *err);
bool tr_mysql_is_system_database(const char *name);

/* log_files.c */
tr_status tr_mysql_prepare_log(tr_cdc_session *session, tr_error *err);
tr_status tr_mysql_check_position(tr_cdc_session *session, tr_error *err); /* That the server still has it. */
tr_status tr_mysql_get_log_end(tr_cdc_session *session, uint64_t *offset, tr_error *err);
tr_status tr_mysql_measure_backlog(tr_cdc_session *session, int64_t *backlog_bytes, tr_error *err);
uint64_t tr_mysql_get_file_number(const char *file_name);
const char *tr_mysql_format_file_name(tr_arena *arena, const tr_cdc_log_position *position);

/* schema_changes.c */
tr_status tr_mysql_apply_statement(tr_cdc_session *session, const tr_mysql_statement *statement, tr_error *err);
/* Sets the table's columns to those that `names` lists, each with its known or else its current type. */
tr_status tr_mysql_set_column_names(tr_cdc_session *session, tr_cdc_table *table, tr_names names, tr_error *err);

/* row_events.c */
tr_status tr_mysql_apply_table_map(tr_cdc_session *session, const tr_binlog_event *event, tr_error *err);
tr_status tr_mysql_apply_rows(tr_cdc_session *session, const tr_binlog_event *event, tr_error *err);
void tr_mysql_forget_table_maps(tr_mysql_state *state);

/* stream.c */
tr_status tr_mysql_receive(void *argument, tr_error *err);
tr_status tr_mysql_apply_message(tr_cdc_session *session, tr_bytes bytes, tr_error *err);
/* `problem` completes "the binary log ...". `remedy` may be nullptr. */
tr_status tr_mysql_fail_event(const tr_cdc_session *session, const char *problem, const char *remedy, tr_error *err);
