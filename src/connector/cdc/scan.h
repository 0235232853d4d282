/* scan.h: one scan of a CDC table, and the tables of the database that it captures.
 *
 * The coordinator thread creates and restores a scan. Once the capture has started, only its thread may change one. */
#pragma once

#include "connector/cdc/column.h"
#include "connector/cdc/options.h"
#include "connector/jdbc/table.h"
#include "expr/text/regex.h"

typedef struct tr_cdc_dialect tr_cdc_dialect;
typedef struct tr_cdc_scan tr_cdc_scan;

typedef enum {
    TR_CDC_PHYSICAL,
    TR_CDC_TABLE_NAME,
    TR_CDC_DATABASE_NAME,
    TR_CDC_COMMIT_TIME,
    TR_CDC_ROW_KIND,
    TR_CDC_SCHEMA_NAME,
} tr_cdc_metadata;

/* Maps a table's columns to cells. A row has a cell for each column that the scan reads, then for each column of `key`.
 * A layout is immutable, so any thread may use it; a schema change makes a new one. */
typedef struct {
    const tr_cdc_scan *scan;
    const char *schema, *name;
    const char *relation; /* For a FROM clause. */
    tr_cdc_columns columns;
    tr_cdc_key key; /* Empty if the table has none. */
    int read_count, cell_count;
    int *column_indexes;   /* For each cell; -1 for metadata, and for a column that this table lacks. */
    bool needs_conversion; /* Some cell of the scan is metadata, or needs more than the jdbc conversion. */
} tr_cdc_layout;

typedef struct {
    tr_cdc_scan *scan;
    /* Checkpoints store these. */
    const char *schema, *name;
    uint64_t oid;           /* PostgreSQL. */
    tr_cdc_columns columns; /* As of the log's position. */
    bool needs_snapshot, has_emitted_rows;
    /* From the catalog. */
    tr_cdc_key key;
    const char *relation;
    bool is_new; /* It has been found in this run, and the log has not been set up for it yet. */
    const tr_cdc_layout *layout;
} tr_cdc_table;

/* Where a scan is in the server's log. */
typedef struct {
    uint64_t offset;         /* Of the next transaction: an LSN, or a binary log's number and an offset within it. */
    uint64_t file_created_s; /* MySQL: identifies the contents of that file; 0 if unknown. */
    bool is_seeking;         /* MySQL: the startup mode may still exclude some of the transactions that follow. */
    const char *server_id;
    const char *log_name;    /* The slot, or the binary logs' name without the number. */
    const char *publication; /* PostgreSQL. */
} tr_cdc_log_position;

struct tr_cdc_scan {
    const tr_cdc_dialect *dialect;
    const tr_table *table;
    const tr_context *context;
    tr_arena *arena;
    tr_cdc_config config;
    bool skips_change[TR_DELETE + 1], skips_truncation;
    tr_regex *schema_pattern, *table_pattern;
    tr_jdbc_table connection; /* Its sessions are in UTC. */
    tr_jdbc_table conversion; /* Converts cells in the server's zone. */
    tr_context conversion_context;
    bool has_server_zone;
    tr_cdc_metadata *metadata; /* For each column of `table`. */

    /* Not set by tr_cdc_scan_configure. */
    const tr_scan_spec *spec;
    int index; /* Among the scans of its capture. */
    bool is_restored;
    tr_cdc_log_position restored_position;
    tr_names added_columns; /* Physical columns that the scan reads, and that some earlier run of the job did not. */
    TR_LIST(tr_cdc_table *) tables;
    bool have_tables_changed; /* Since the last position was encoded. */
    /* The snapshot of `cursor_table` has emitted the rows whose key is at most `cursor`, and no others. */
    tr_cdc_table *cursor_table;
    tr_buffer cursor;
    const char *cursor_key_names;
};

/* Parses and validates the table's options. `arena` owns all that `scan` holds. */
tr_status tr_cdc_scan_configure(tr_cdc_scan *scan, const tr_cdc_dialect *dialect, const tr_table *table,
                                const tr_context *context, tr_arena *arena, tr_error *err);
void tr_cdc_scan_set_server_zone(tr_cdc_scan *scan, const tr_zone *zone);
tr_status tr_cdc_scan_match_table(const tr_cdc_scan *scan, const char *schema, const char *name, bool *matches,
                                  tr_error *err);
tr_cdc_table *tr_cdc_scan_find_table(const tr_cdc_scan *scan, const char *schema, const char *name);
tr_cdc_table *tr_cdc_scan_add_table(tr_cdc_scan *scan, const char *schema, const char *name); /* Copies the names. */
void tr_cdc_scan_remove_table(tr_cdc_table *table); /* Its memory stays valid. */
/* Returns the declared name of the physical column that the scan reads for `name`; nullptr if it reads none. */
const char *tr_cdc_scan_find_read_column(const tr_cdc_scan *scan, const char *name);

static inline tr_field tr_cdc_get_read_field(const tr_cdc_scan *scan, int cell) {
    return scan->table->row->fields.items[scan->spec->read.items[cell]];
}
static inline tr_cdc_metadata tr_cdc_get_read_metadata(const tr_cdc_scan *scan, int cell) {
    return scan->metadata[scan->spec->read.items[cell]];
}
static inline bool tr_cdc_is_declared_key(const tr_cdc_scan *scan, int cell) {
    return tr_ints_find(scan->table->primary_key, scan->spec->read.items[cell]) >= 0;
}

/* Fails with TR_BAD_DATA and "table 'SQL_NAME': 'SCHEMA.NAME' " before the message. */
#define tr_cdc_fail(err, captured, format, ...)                                                                        \
    tr_fail_at(err, TR_BAD_DATA, (captured)->scan->table->pos, "table '%s': '%s.%s' " format,                          \
               (captured)->scan->table->name, (captured)->schema, (captured)->name __VA_OPT__(, ) __VA_ARGS__)

#define TR_CDC_RESTART_HINT "start a new job, with an empty checkpoint directory and empty sinks"
