/* statement.h: parses a statement of the binary log, as far as it tells which tables and columns it changes. The server
 * has accepted the statement, so nothing is validated, and any text gives some result. */
#pragma once

#include "base/arena.h"

typedef enum {
    TR_MYSQL_OTHER,
    TR_MYSQL_BEGIN,
    TR_MYSQL_XA_START,
    TR_MYSQL_COMMIT,
    TR_MYSQL_ROLLBACK,
    TR_MYSQL_ROLLBACK_TO_SAVEPOINT,
    TR_MYSQL_DML, /* Logged as a statement. `words` has its identifiers. */
    TR_MYSQL_CREATE_TABLE,
    TR_MYSQL_ALTER_TABLE,
    TR_MYSQL_RENAME_TABLES, /* `tables` has an old and a new name for each. */
    TR_MYSQL_TRUNCATE_TABLE,
    TR_MYSQL_DROP_TABLES,
    TR_MYSQL_DROP_DATABASE, /* `tables` has one entry, whose `name` is the database. */
} tr_mysql_statement_kind;

typedef struct {
    const char *database, *name;
} tr_mysql_table_name;

/* An added column has no `old_name`, and a dropped one no `new_name`. */
typedef struct {
    const char *old_name, *new_name;
    const char *after;   /* The column that it follows: empty for FIRST, and nullptr for its old index or the end. */
    bool is_conditional; /* IF EXISTS or IF NOT EXISTS. */
    bool starts_as_null; /* An added column is NULL in the existing rows. */
} tr_mysql_column_edit;

typedef struct {
    tr_mysql_table_name parent;
    tr_names parent_columns;
    bool cascades_deletes, cascades_updates; /* Also for SET NULL. */
} tr_mysql_foreign_key;

typedef struct {
    tr_mysql_statement_kind kind;
    TR_LIST(tr_mysql_table_name) tables; /* An ALTER TABLE that renames has the new name second. */
    TR_LIST(tr_mysql_column_edit) edits; /* CREATE TABLE adds each column; it has none with LIKE. */
    TR_LIST(tr_mysql_foreign_key) foreign_keys;
    tr_names words;
    const char *default_database;
    bool is_conditional;      /* CREATE TABLE IF NOT EXISTS. */
    bool changes_rows;        /* ALTER TABLE, such as by dropping a partition. */
    bool changes_all_columns; /* CONVERT TO CHARACTER SET. */
} tr_mysql_statement;

/* The result is in `arena`. */
tr_mysql_statement tr_mysql_parse_statement(tr_bytes sql, const char *default_database, tr_arena *arena);
