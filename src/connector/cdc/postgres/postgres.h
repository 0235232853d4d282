/* postgres.h: the parts of the PostgreSQL dialect. Each function is the operation of tr_cdc_dialect with its name. */
#pragma once

#include "connector/cdc/dialect.h"

typedef struct {
    bool has_created_slot;
    /* The stream. */
    uint64_t connection_number; /* Of the log's connection on which it runs; 0 for none. */
    uint64_t reported_offset;
    int64_t reported_at_ms;
    TR_LIST(struct tr_postgres_relation *) relations;
    uint64_t discovery_count; /* Relations are matched with tables again after each discovery. */
    tr_arena *scratch;        /* Reset for each message. */
} tr_postgres_state;

/* catalog.c */
void tr_postgres_classify_column(tr_cdc_column *column);
tr_status tr_postgres_list_tables(tr_cdc_session *session, const tr_cdc_scan *scan, tr_arena *arena,
                                  tr_cdc_table_names *names, tr_error *err);
tr_status tr_postgres_describe_table(tr_cdc_session *session, tr_cdc_table *table, tr_arena *arena,
                                     tr_cdc_columns *columns, tr_error *err);
const char *tr_postgres_quote_table(tr_arena *arena, const tr_cdc_table *table);

/* publication.c: selects the session's publication, and makes it carry all tables. */
tr_status tr_postgres_prepare_publication(tr_cdc_session *session, bool reads_earlier_changes, tr_error *err);

#define TR_POSTGRES_PUBLICATION_FORMAT "tailrace_%.54s" /* From the name of the slot. */

/* slot.c */
tr_status tr_postgres_prepare_log(tr_cdc_session *session, tr_error *err);
tr_status tr_postgres_check_slot(tr_cdc_session *session, tr_error *err); /* That it has the session's position. */
/* Drops the slot of the session's first scan, and the publication that was created for it, if they exist. */
tr_status tr_postgres_release_slot(tr_cdc_session *session, tr_error *err);
tr_status tr_postgres_drop_slot(tr_cdc_session *session, tr_error *err);
tr_status tr_postgres_get_log_end(tr_cdc_session *session, uint64_t *offset, tr_error *err);
tr_status tr_postgres_measure_backlog(tr_cdc_session *session, int64_t *backlog_bytes, tr_error *err);

/* stream.c */
tr_status tr_postgres_receive(void *argument, tr_error *err);
tr_status tr_postgres_apply_message(tr_cdc_session *session, tr_bytes bytes, tr_error *err);
void tr_postgres_report_progress(tr_cdc_session *session);
