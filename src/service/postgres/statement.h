/* statement.h: a prepared statement. It holds no plan: each execution is planned with its own values, as constants. */
#pragma once

#include "service/postgres/catalog/catalog_query.h"
#include "service/postgres/connection.h"
#include "service/postgres/template.h"

typedef struct tr_pg_statement {
    tr_arena *arena;
    int reference_count;
    const char *name;
    tr_pg_command command; /* Without its `body`. */
    bool is_catalog_query;
    tr_pg_template template;     /* Of the body. That of a catalog query has no edits. */
    size_t character_offset;     /* Of the body, in the text that the client sent. */
    tr_pg_parameters parameters; /* Their types. */
    bool is_described;
    const tr_type *described_row; /* As the client last saw it. */
} tr_pg_statement;

/* The text of a message, in the connection's scratch arena. */
typedef struct {
    tr_tokens tokens;                     /* Those that no statement has taken yet. */
    size_t byte_offset, character_offset; /* Of the last statement's body, so that no character is counted twice. */
} tr_pg_source;

tr_status tr_pg_source_open(tr_pg_connection *connection, tr_bytes sql, tr_pg_source *source, tr_error *err);
bool tr_pg_source_has_statement(const tr_pg_source *source);

/* Creates an unnamed statement from the next one of `source`, or an empty one. `parameter_oids` is nullptr in a simple
 * query. The caller releases `*statement`, even after a failure. */
tr_status tr_pg_statement_create(tr_pg_connection *connection, tr_pg_source *source, const tr_ints *parameter_oids,
                                 tr_pg_statement **statement, tr_error *err);
void tr_pg_statement_release(tr_pg_statement **statement); /* Sets `*statement`, which may be nullptr, to nullptr. */

/* The connection takes its own reference. An unnamed statement replaces the previous one. */
tr_status tr_pg_add_statement(tr_pg_connection *connection, const char *name, tr_pg_statement *statement,
                              tr_error *err);
tr_status tr_pg_get_statement(tr_pg_connection *connection, const char *name, tr_pg_statement **statement,
                              tr_error *err);
void tr_pg_close_statement(tr_pg_connection *connection, const char *name); /* It need not exist. */
void tr_pg_close_statements(tr_pg_connection *connection);

tr_pg_catalog_session tr_pg_make_catalog_session(tr_pg_connection *connection);
