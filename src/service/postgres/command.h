/* command.h: classifies a statement, and parses those that exist only in PostgreSQL. It does no I/O. */
#pragma once

#include "sql/parser/lexer.h"

typedef enum {
    TR_PG_COMMAND_EMPTY,
    TR_PG_COMMAND_SQL,        /* `body` is a statement for the engine, or a query on the system catalog. */
    TR_PG_COMMAND_DECLARE,    /* `name` and `body`. */
    TR_PG_COMMAND_FETCH,      /* `name` and `row_count`. */
    TR_PG_COMMAND_MOVE,       /* Likewise. */
    TR_PG_COMMAND_CLOSE,      /* `name`, which is nullptr for ALL. */
    TR_PG_COMMAND_DEALLOCATE, /* Likewise. */
    TR_PG_COMMAND_RESET,      /* Likewise. */
    TR_PG_COMMAND_SHOW,       /* Likewise. */
    TR_PG_COMMAND_SET,        /* `name` and `value`, which is nullptr for DEFAULT. */
    TR_PG_COMMAND_DISCARD_ALL,
    TR_PG_COMMAND_DISCARD_PLANS,
    TR_PG_COMMAND_UNLISTEN,
    TR_PG_COMMAND_BEGIN, /* This and the next two have `modes`. */
    TR_PG_COMMAND_SET_TRANSACTION,
    TR_PG_COMMAND_SET_DEFAULT_TRANSACTION,
    TR_PG_COMMAND_COMMIT,
    TR_PG_COMMAND_ROLLBACK,
    TR_PG_COMMAND_SAVEPOINT, /* This and the next two have `name`. */
    TR_PG_COMMAND_RELEASE,
    TR_PG_COMMAND_ROLLBACK_TO,
} tr_pg_command_kind;

typedef enum { TR_PG_NO_COPY, TR_PG_COPY_TEXT, TR_PG_COPY_CSV } tr_pg_copy_format;

typedef struct {
    tr_pg_command_kind kind;
    const char *tag; /* For CommandComplete, without a number of rows. */
    const char *name, *value;
    int64_t row_count;
    struct {
        bool is_read_only, is_read_write, needs_isolation;
    } modes;

    tr_tokens body; /* Points into the statement's tokens. */
    bool is_query, is_subscription;
    bool is_write;    /* It may change a definition, a job or a table's rows. */
    bool is_holdable; /* A cursor WITH HOLD. */
    tr_pg_copy_format copy_format;
    bool has_copy_header;
} tr_pg_command;

/* The strings of `command` are in `arena`. */
tr_status tr_pg_parse_command(tr_arena *arena, tr_tokens tokens, tr_pg_command *command, tr_error *err);
