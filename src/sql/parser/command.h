/* command.h: the syntax of every statement that is not a query, as a tagged union. */
#pragma once

#include "sql/parser/ast.h"

/* ---- DDL ---- */

typedef enum {
    TR_OBJECT_TABLE,
    TR_OBJECT_VIEW,
    TR_OBJECT_DATABASE,
    TR_OBJECT_CATALOG,
    TR_OBJECT_AGGREGATE,
    TR_OBJECT_FUNCTION,
    TR_OBJECT_MODEL,
    TR_OBJECT_MATERIALIZED_TABLE,
} tr_object_kind;

/* The object that a DDL statement acts on. */
typedef struct {
    tr_object_kind kind;
    tr_identifiers name;
    bool is_temporary;
    bool is_conditional; /* IF EXISTS or IF NOT EXISTS. */
} tr_object_ref;

typedef struct {
    tr_catalog_column column;
    bool first;          /* ALTER TABLE only. */
    tr_identifier after; /* ALTER TABLE only. */
} tr_column_clause;

/* The elements in the parentheses of CREATE TABLE, or after ADD or MODIFY. */
typedef struct {
    TR_LIST(tr_column_clause) columns;
    tr_identifier watermark_column;
    tr_pos watermark;
    tr_identifiers primary_key;
    tr_identifier constraint;
    const char *distribution;
} tr_schema_clause;

enum {
    TR_LIKE_OPTIONS,
    TR_LIKE_GENERATED,
    TR_LIKE_METADATA,
    TR_LIKE_WATERMARKS,
    /* These cannot be OVERWRITING. */
    TR_LIKE_CONSTRAINTS,
    TR_LIKE_PARTITIONS,
    TR_LIKE_DISTRIBUTION,
    TR_LIKE_PART_COUNT,
};

typedef enum { TR_LIKE_INCLUDING, TR_LIKE_EXCLUDING, TR_LIKE_OVERWRITING } tr_like_strategy;

typedef struct {
    tr_identifiers source; /* Empty if there is no LIKE clause. */
    tr_like_strategy strategies[TR_LIKE_PART_COUNT];
} tr_like_clause;

typedef struct {
    tr_object_ref object;
    bool replaces, must_exist; /* CREATE OR REPLACE sets the first, and REPLACE TABLE both. */
    tr_schema_clause schema;
    tr_identifiers columns; /* Names without types, which order the columns of `query`. */
    const char *comment;
    tr_identifiers partition_columns;
    tr_options options;
    tr_like_clause like;
    const tr_ast *query; /* CREATE TABLE AS; otherwise nullptr. */
} tr_create_table_command;

typedef enum {
    TR_CREATE_MATERIALIZED,
    TR_ALTER_MATERIALIZED, /* ALTER ... AS */
    TR_SUSPEND_MATERIALIZED,
    TR_RESUME_MATERIALIZED,
    TR_REFRESH_MATERIALIZED,
    TR_DROP_MATERIALIZED,
} tr_materialized_action;

typedef struct {
    tr_materialized_action action;
    tr_create_table_command table; /* `replaces` is OR ALTER, and `options` also holds those of RESUME. */
    int64_t freshness_ms;          /* 0 if it is omitted. */
    const char *refresh_mode;      /* As in catalog/materialized.h, or nullptr. */
    tr_ast_items partition;        /* Of REFRESH. */
} tr_materialized_command;

typedef struct {
    tr_object_ref object;
    bool replaces;
    tr_identifiers columns;
    const char *comment;
    const tr_ast *query;
} tr_create_view_command;

typedef struct {
    tr_object_ref object;
    const char *comment;
    tr_options options;
} tr_create_namespace_command;

typedef struct {
    tr_object_ref object;
    bool replaces;
    tr_catalog_aggregate definition;
} tr_create_aggregate_command;

/* PARTITION (a = 1, b = 'x') WITH (...) */
typedef struct {
    tr_ast_items values;
    tr_options options;
} tr_partition_clause;

typedef enum {
    TR_ALTER_SET,             /* `options` */
    TR_ALTER_RESET,           /* `keys` */
    TR_ALTER_COMMENT,         /* `comment` */
    TR_ALTER_RENAME,          /* `new_name` */
    TR_ALTER_QUERY,           /* `query` */
    TR_ALTER_RENAME_COLUMN,   /* `renamed_column` */
    TR_ALTER_DROP_COLUMNS,    /* `columns` */
    TR_ALTER_ADD_PARTITIONS,  /* `partitions` */
    TR_ALTER_DROP_PARTITIONS, /* `partitions` */
    TR_ALTER_ANALYZE,         /* `columns`: ANALYZE TABLE. */
    TR_ALTER_ADD,             /* `schema`, as do all that follow. */
    TR_ALTER_MODIFY,
    TR_ALTER_DROP_KEY,          /* Only `schema.constraint` may be set. */
    TR_ALTER_DROP_WATERMARK,    /* The schema is empty. */
    TR_ALTER_DROP_DISTRIBUTION, /* The schema is empty. */
} tr_alter_action;

typedef struct {
    tr_object_ref object;
    tr_alter_action action;
    union {
        tr_schema_clause schema;
        tr_options options;
        tr_identifiers keys, new_name, columns;
        const char *comment;
        const tr_ast *query;
        struct {
            tr_identifier from, to;
        } renamed_column;
        struct {
            TR_LIST(tr_partition_clause) clauses;
            bool is_conditional;
        } partitions;
    };
    bool analyzes_all_columns;
} tr_alter_command;

typedef struct {
    tr_object_ref object;
    bool cascades;
} tr_drop_command;

typedef struct {
    tr_object_ref object;
    tr_pos body; /* See routine.h. */
} tr_create_model_command;

typedef enum { TR_CREATE_FUNCTION, TR_REPLACE_FUNCTION, TR_ALTER_FUNCTION, TR_DROP_FUNCTION } tr_function_action;

typedef struct {
    tr_identifiers name;
    const char *identifier, *language; /* nullptr for DROP. */
    bool is_temporary, is_system, is_conditional;
    tr_function_action action;
    tr_pos body; /* See routine.h. */
} tr_function_command;

typedef struct {
    enum { TR_ADD_JAR, TR_REMOVE_JAR, TR_LOAD_MODULE, TR_UNLOAD_MODULE, TR_USE_MODULES } action;
    tr_identifiers names; /* Of jars or modules. */
    tr_options options;
} tr_resource_command;

/* ---- Other statements ---- */

typedef enum {
    TR_SHOW_CATALOGS,
    TR_SHOW_CURRENT_CATALOG,
    TR_SHOW_DATABASES,
    TR_SHOW_CURRENT_DATABASE,
    TR_SHOW_TABLES,
    TR_SHOW_VIEWS,
    TR_SHOW_MATERIALIZED_TABLES,
    TR_SHOW_COLUMNS,
    TR_SHOW_PARTITIONS,
    TR_SHOW_CREATE,
    TR_SHOW_CATALOG,
    TR_SHOW_FUNCTIONS,
    TR_SHOW_USER_FUNCTIONS,
    TR_SHOW_FUNCTION,
    TR_SHOW_MODELS,
    TR_SHOW_MODEL,
    TR_SHOW_MODULES,
    TR_SHOW_JARS,
    TR_SHOW_SETTINGS,
} tr_show_subject;

/* SHOW, DESCRIBE, or SET without arguments. */
typedef struct {
    tr_show_subject subject;
    tr_object_ref object; /* `name` is the object to describe or the namespace to list; `kind` is for SHOW CREATE. */
    const char *pattern;  /* After LIKE or ILIKE. */
    bool is_negated, ignores_case, is_extended, uses_or_alter;
    tr_ast_items partition; /* The filter of SHOW PARTITIONS. */
} tr_show_command;

typedef struct {
    tr_identifiers table;
    bool overwrites;
    tr_ast_hints hints;
    tr_ast_items partition; /* PARTITION (a = 1, b): `value` is nullptr for b. */
    tr_identifiers columns;
    const tr_ast *query;
    tr_conflict_action on_conflict;
    /* nullptr, or "UPDATE", "DELETE" or "TRUNCATE". Then `query` selects the rows, and the new values of `columns`. */
    const char *modification;
} tr_insert_command;

typedef struct {
    tr_names details; /* ANALYZE, CHANGELOG_MODE and the like. */
    const tr_ast *statement;
} tr_explain_command;

typedef enum { TR_PLAN_COMPILE, TR_PLAN_EXECUTE, TR_PLAN_EXPLAIN } tr_plan_action;

/* A statement about a compiled plan. */
typedef struct {
    tr_plan_action action;
    const char *path;
    bool is_conditional;     /* An existing file is not an error. */
    const tr_ast *statement; /* The statement to compile, or nullptr. */
} tr_plan_command;

typedef enum { TR_JOB_SHOW, TR_JOB_DESCRIBE, TR_JOB_STOP, TR_JOB_RESTART } tr_job_action;

/* A statement on the jobs of a server. */
typedef struct {
    tr_job_action action;
    tr_identifier job; /* An ID or a name. Absent for TR_JOB_SHOW. */
    bool writes_savepoint, drains;
} tr_job_command;

/* A statement that is unsupported or, during a check, has a syntax error. The rest of its script still parses. */
typedef struct {
    const tr_error *error;
    tr_identifiers created_name; /* Empty unless it is a CREATE. */
} tr_invalid_command;

typedef enum {
    TR_COMMAND_CREATE_TABLE,
    TR_COMMAND_CREATE_VIEW,
    TR_COMMAND_CREATE_NAMESPACE,
    TR_COMMAND_CREATE_AGGREGATE,
    TR_COMMAND_MATERIALIZED,
    TR_COMMAND_ALTER,
    TR_COMMAND_DROP,
    TR_COMMAND_USE,
    TR_COMMAND_FUNCTION,
    TR_COMMAND_CREATE_MODEL,
    TR_COMMAND_RESOURCE,
    TR_COMMAND_SHOW,
    TR_COMMAND_SET,
    TR_COMMAND_RESET,
    TR_COMMAND_INSERT,
    TR_COMMAND_STATEMENT_SET,
    TR_COMMAND_JOB,
    TR_COMMAND_EXPLAIN,
    TR_COMMAND_PLAN,
    TR_COMMAND_INVALID,
} tr_command_kind;

typedef struct tr_command {
    tr_command_kind kind;
    union { /* `kind` selects the member of the same name. */
        tr_create_table_command create_table;
        tr_create_view_command create_view;
        tr_create_namespace_command create_namespace;
        tr_create_aggregate_command create_aggregate;
        tr_materialized_command materialized;
        tr_alter_command alter;
        tr_drop_command drop;
        tr_object_ref use;
        tr_function_command function;
        tr_create_model_command create_model;
        tr_resource_command resource;
        tr_show_command show;
        tr_option set;
        const char *reset; /* The key, or nullptr for all settings. */
        tr_insert_command insert;
        tr_asts statement_set; /* INSERT commands. */
        tr_job_command job;
        tr_explain_command explain;
        tr_plan_command plan;
        tr_invalid_command invalid;
    };
} tr_command;

static inline bool tr_ast_is_command(const tr_ast *statement, tr_command_kind kind) {
    return statement->kind == TR_AST_COMMAND && statement->command->kind == kind;
}

/* The object of a CREATE TABLE, MATERIALIZED TABLE, VIEW, DATABASE, CATALOG, AGGREGATE or MODEL; otherwise nullptr. */
const tr_object_ref *tr_command_get_created_object(const tr_command *command);
/* `statement` itself if it is a query; the query of an INSERT, a CREATE TABLE AS or a view; otherwise nullptr. */
const tr_ast *tr_statement_get_query(const tr_ast *statement);
