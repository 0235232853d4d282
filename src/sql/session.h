/* session.h: the entry point of the SQL layer. A session holds the catalogs and the settings, and turns statements into
 * logical plans. It keeps no memory for a statement, apart from the definitions and settings that the statement leaves
 * in effect. One thread at a time uses a session. */
#pragma once

#include "catalog/definition.h"
#include "expr/context.h"
#include "expr/extension_registry.h"
#include "plan/statement_key.h"
#include "sql/compiled_plan.h"
#include "sql/parser/command.h"

typedef struct tr_sql_session tr_sql_session;

tr_sql_session *tr_sql_session_create(tr_notices *notices);
void tr_sql_session_destroy(tr_sql_session *session); /* Accepts nullptr. */

/* ---- Configuration ---- */

/* Like SET, but RESET restores this value. */
tr_status tr_sql_set(tr_sql_session *session, tr_option setting, tr_error *err);
/* Like tr_sql_set, for each setting in a Flink config.yaml. */
tr_status tr_sql_read_config(tr_sql_session *session, const char *path, tr_error *err);
/* The settings that are set, under their current keys. Their text is valid until a setting changes. */
const tr_options *tr_sql_get_settings(const tr_sql_session *session);

typedef enum { TR_MODE_BY_SETTINGS, TR_MODE_BATCH_BY_DEFAULT, TR_MODE_STREAMING } tr_mode_override;
/* Overrides execution.runtime-mode for later statements, without changing the setting. */
void tr_sql_override_runtime_mode(tr_sql_session *session, tr_mode_override mode_override);
/* The session's time zone, which is valid until `arena` is destroyed. */
tr_status tr_sql_get_zone(tr_sql_session *session, tr_arena *arena, const tr_zone **zone, tr_error *err);

/* Stores the permanent definitions in the file at `path`, and loads those that it has. Call it before any statement. */
tr_status tr_sql_open_catalog(tr_sql_session *session, const char *path, tr_error *err);

/* Registers a function, source or format of the embedding program for later statements. */
void tr_sql_register_extension(tr_sql_session *session, tr_extension entry);
/* Executes CREATE FUNCTION or DROP FUNCTION. Returns nullptr, or an error message. */
typedef const char *tr_function_handler(void *user, const tr_function_command *command);
void tr_sql_set_function_handler(tr_sql_session *session, tr_function_handler *handler, void *user);

/* ---- Statements ---- */

/* Parses a whole script, so that any syntax error is found before a statement runs. The trees are allocated in `arena`,
 * and `text` is copied. A statement set is one statement. */
tr_status tr_sql_parse(const tr_sql_session *session, tr_arena *arena, const char *name, tr_bytes text,
                       tr_asts *statements, tr_error *err);

typedef enum {
    TR_STATEMENT_DONE,    /* DDL or SET, which has taken effect. */
    TR_STATEMENT_QUERY,   /* One sink without a table. SHOW and DESCRIBE are queries over VALUES. */
    TR_STATEMENT_INSERT,  /* One or more sinks. CREATE TABLE AS has created its table. */
    TR_STATEMENT_EXPLAIN, /* Of a query or an INSERT. */
    TR_STATEMENT_COMPILE, /* An INSERT that is planned, and not run. */
} tr_statement_kind;

/* The catalog change of a CREATE TABLE AS. */
typedef struct {
    const tr_catalog_table *created; /* nullptr if there is nothing to undo. */
    const tr_catalog_table *replaced;
    uint64_t statement_number;
} tr_undo_record;

typedef struct tr_table_analysis tr_table_analysis;

typedef struct {
    tr_statement_kind kind;
    tr_pos pos;
    tr_plan plan;           /* Logical. */
    tr_context context;     /* From the settings at the time of tr_sql_prepare. */
    uint64_t fingerprint;   /* Of a query or an INSERT; see sql/fingerprint.h. */
    tr_statement_key key;   /* Likewise. */
    bool is_metadata_query; /* SHOW or DESCRIBE. */
    bool is_explain_analyze;
    tr_bytes definition;           /* SHOW CREATE: the text of its one value. */
    const tr_table *created_table; /* CREATE TABLE: the table as a source, whose options have not been validated. */
    tr_compiled_plan compiled;     /* To be applied once the plan is optimized. */
    tr_undo_record undo;
    const tr_table_analysis *analysis; /* The query is that of ANALYZE TABLE; see sql/statistics.h. */
} tr_statement;

/* `statement` is allocated in `arena`, which also pins the definitions that it uses. It points into `ast`, so the arena
 * of tr_sql_parse must outlive it. Only destroying `arena` releases the pins; a reset does not. */
tr_status tr_sql_prepare(tr_sql_session *session, const tr_ast *ast, tr_arena *arena, tr_statement *statement,
                         tr_error *err);

/* Reverts a CREATE TABLE AS whose job has failed, so that the corrected statement can run again. It does nothing if
 * a later statement has dropped or altered the table. */
tr_status tr_sql_undo(tr_sql_session *session, tr_undo_record record, tr_error *err);

/* The row type of one query, in `arena`. No connector is called. */
tr_status tr_sql_get_query_type(tr_sql_session *session, tr_arena *arena, const char *name, tr_bytes text,
                                const tr_type **row, tr_error *err);

/* ---- Checking and completion ---- */

/* From now on the catalog file is neither read nor written, external catalogs are only read, and tr_sql_prepare reports
 * syntax errors instead of tr_sql_parse. A statement that uses an object whose CREATE failed is TR_CANCELLED, to avoid
 * cascading errors. */
tr_status tr_sql_start_checking(tr_sql_session *session, tr_error *err);
/* Whether the check has failed to connect to an external catalog. A statement on its tables is then TR_CANCELLED. */
bool tr_sql_has_unreachable_catalog(const tr_sql_session *session);
/* Checks the names and types of a query without calling connectors, whose errors would hide those of the query. */
tr_status tr_sql_check_query(tr_sql_session *session, const tr_ast *query, tr_arena *arena, tr_error *err);

/* Keywords, functions, setting keys, and the names of databases, tables, views and columns, sorted and distinct. */
tr_status tr_sql_list_completions(tr_sql_session *session, tr_arena *arena, tr_names *names, tr_error *err);
