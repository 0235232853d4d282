/* dialect.h: what a capture needs from PostgreSQL or from MySQL. */
#pragma once

#include "connector/cdc/session.h"

typedef struct {
    const char *schema, *name;
    uint64_t oid; /* PostgreSQL. */
} tr_cdc_table_name;
typedef TR_LIST(tr_cdc_table_name) tr_cdc_table_names;

/* A transaction reaches the log shortly before queries see it. This tells which ones they may not see yet. */
typedef struct {
    /* PostgreSQL: those from `next_id` on, and those in `running_ids`. */
    bool has_ids;
    uint32_t next_id;
    TR_LIST(uint32_t) running_ids;
    /* MySQL commits in the order of its log: those from this sequence number on. */
    uint64_t first_uncertain_sequence;
} tr_cdc_visibility;

struct tr_cdc_dialect {
    const char *name, *url; /* The URL selects the jdbc driver. */
    const tr_option_spec *options;
    bool is_incremental_by_default;
    bool has_complete_changes;    /* The log always has whole rows. */
    bool indexes_row_comparisons; /* (a, b) > (x, y) can use an index. */
    /* How often the catalog is searched for new and dropped tables; 0 if the log reports them. */
    int64_t discovery_interval_ms;

    tr_status (*configure)(tr_cdc_scan *scan, tr_error *err); /* Checks the dialect's own options. */
    void (*classify_column)(tr_cdc_column *column);

    /* ---- The catalog ---- */
    /* The first call. It checks the server's settings, and sets `dialect_state`. */
    tr_status (*open)(tr_cdc_session *session, tr_error *err);
    tr_status (*list_tables)(tr_cdc_session *session, const tr_cdc_scan *scan, tr_arena *arena,
                             tr_cdc_table_names *names, tr_error *err);
    /* Sets the `key` and the `relation` of `table`. `columns` is empty if the table no longer exists. */
    tr_status (*describe_table)(tr_cdc_session *session, tr_cdc_table *table, tr_arena *arena, tr_cdc_columns *columns,
                                tr_error *err);

    /* ---- The log ---- */
    /* Makes the log carry the changes of all tables, and sets the session's position unless that is restored. It is
     * called again after each discovery. */
    tr_status (*prepare_log)(tr_cdc_session *session, tr_error *err);
    /* An operation on `log_client`, whose argument is a tr_cdc_receive_call. It starts the stream if necessary. */
    tr_status (*receive)(void *argument, tr_error *err);
    tr_status (*apply_message)(tr_cdc_session *session, tr_bytes message, tr_error *err); /* Calls changes.h. */
    void (*report_progress)(tr_cdc_session *session);           /* Optional. Tells the server what it may discard. */
    tr_status (*close)(tr_cdc_session *session, tr_error *err); /* Optional. The connections are cancelled. */
    /* Optional. Removes what `prepare_log` has created on the server. The session has only its control connection. */
    tr_status (*release)(tr_cdc_session *session, tr_error *err);
    tr_status (*measure_backlog)(tr_cdc_session *session, int64_t *backlog_bytes, tr_error *err);

    /* ---- For snapshots ---- */
    /* An offset that the stream will reach, and that follows every transaction that a query has seen so far. */
    tr_status (*get_log_end)(tr_cdc_session *session, uint64_t *offset, tr_error *err);
    tr_status (*get_visibility)(tr_cdc_session *session, tr_arena *arena, tr_cdc_visibility *visibility, tr_error *err);
    /* Whether a transaction up to the session's position may still be invisible to queries. */
    tr_status (*has_unfinished_commits)(tr_cdc_session *session, bool *has_any, tr_error *err);
};

typedef struct {
    tr_cdc_session *session;
    int timeout_ms;
    tr_bytes message; /* Empty if none has arrived. */
} tr_cdc_receive_call;

extern const tr_cdc_dialect tr_postgres_dialect, tr_mysql_dialect;

static inline bool tr_cdc_is_visible(const tr_cdc_visibility *visibility, const tr_cdc_transaction *transaction) {
    if (!visibility->has_ids) return transaction->sequence < visibility->first_uncertain_sequence;
    for (int i = 0; i < visibility->running_ids.count; i++)
        if (visibility->running_ids.items[i] == transaction->id) return false;
    return (int32_t)(transaction->id - visibility->next_id) < 0; /* IDs wrap around. */
}
