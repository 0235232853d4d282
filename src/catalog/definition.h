/* definition.h: the objects that a catalog stores, as plain data. A stored definition is immutable. Expressions and
 * queries are spans of SQL text, which the binder parses at each use; a span without a script is absent. */
#pragma once

#include "base/script.h"
#include "config/options.h"
#include "expr/aggregate/sql_aggregate.h"
#include "plan/plan.h"

typedef struct {
    const char *text; /* Unquoted. nullptr if the name is absent. */
    tr_pos pos;
    bool is_file; /* A string literal in the position of a table name: FROM 'events.jsonl'. */
} tr_identifier;
typedef TR_LIST(tr_identifier) tr_identifiers;
typedef TR_LIST(tr_pos) tr_spans;

/* A database, or a catalog if `database` is nullptr. */
typedef struct {
    const char *catalog, *database;
} tr_namespace;

#define TR_DEFAULT_CATALOG "default_catalog"
#define TR_DEFAULT_DATABASE "default_database"
#define TR_DEFAULT_NAMESPACE ((tr_namespace){TR_DEFAULT_CATALOG, TR_DEFAULT_DATABASE})

typedef struct {
    tr_namespace namespace;
    const char *comment;
    tr_options options;
} tr_catalog_namespace;

typedef enum { TR_PHYSICAL_COLUMN, TR_COMPUTED_COLUMN, TR_METADATA_COLUMN } tr_column_kind;

typedef struct {
    const char *name;
    tr_pos pos;
    tr_column_kind kind;
    /* NOT NULL for a primary key column, and never a time attribute. nullptr for a computed column. */
    const tr_type *type;
    tr_pos expression;        /* Computed column: over the physical and metadata columns. */
    const char *metadata_key; /* Metadata column: the key after FROM, or else `name`. */
    bool is_virtual;          /* A metadata column that sinks do not write. */
    const char *comment;
    int field_id; /* Identifies the column in an external catalog across a RENAME. 0 for a new column. */
} tr_catalog_column;
typedef TR_LIST(tr_catalog_column) tr_catalog_columns;

/* A process function of the embedding program. The session owns it, and the tables that it fills refer to it. */
typedef struct {
    tr_process_spec spec;
    tr_spans queries;               /* One for each input. */
    tr_namespace default_namespace; /* Resolves the unqualified names of `queries`. */
} tr_process;

constexpr unsigned TR_UPSERTS = TR_ALL_CHANGES & ~(1U << TR_UPDATE_BEFORE);

/* A table or a view. */
typedef struct {
    tr_namespace namespace;
    const char *name;
    tr_pos pos; /* The name in the statement that created or last altered it. */
    bool is_temporary;
    bool is_inferred; /* Inferred from a file that a statement names, and stored in no catalog. */
    const char *comment;

    tr_pos query;
    tr_pos materialized_query;    /* Of a materialized table, which is not a view; see catalog/materialized.h. */
    tr_namespace query_namespace; /* Resolves the unqualified names of either query. */
    tr_identifiers view_columns;  /* The aliases in CREATE VIEW v (a, b), or empty. */
    tr_names query_columns;       /* The columns of `query` at creation, which fix the expansion of a `*`. */

    tr_catalog_columns columns;
    tr_identifier watermark_column;
    tr_pos watermark;                              /* Over all columns, including computed ones. */
    tr_identifiers primary_key, partition_columns; /* Physical columns. */
    const char *constraint_name;
    const char *distribution; /* The text after DISTRIBUTED, or nullptr. */
    tr_options options;
    /* In an external catalog: the options that tell a connector where the table is. They override `options`. */
    tr_options connector_options;
    /* In an external catalog: identifies the stored table that this definition was read from. nullptr for a new one. */
    const char *stored_id;
    const tr_process *process; /* Produces the rows instead of a connector; otherwise nullptr. */
    int process_output;
} tr_catalog_table;
typedef TR_LIST(const tr_catalog_table *) tr_catalog_tables;

/* The definition in a CREATE AGGREGATE statement. */
typedef struct {
    tr_identifier name; /* It has no namespace and is case-insensitive, like the name of a built-in function. */
    bool is_temporary;
    tr_pos body; /* The text after the name. */
    tr_fields parameters, state;
    const tr_type *result;
    tr_spans clauses[TR_CLAUSE_COUNT];
} tr_catalog_aggregate;

tr_pos tr_path_get_pos(tr_identifiers path);
const char *tr_path_format(tr_arena *arena, tr_identifiers path);
static inline const char *tr_path_get_last(tr_identifiers path) { return path.items[path.count - 1].text; }

bool tr_namespace_equal(tr_namespace a, tr_namespace b);
/* Whether `inner` is `outer` or lies in it. A member of `outer` that is nullptr matches any name. */
bool tr_namespace_contains(tr_namespace outer, tr_namespace inner);
tr_namespace tr_namespace_copy(tr_arena *arena, tr_namespace namespace);
const char *tr_get_default_database(const tr_catalog_namespace *catalog);

static inline bool tr_table_is_view(const tr_catalog_table *table) { return table->query.script != nullptr; }
static inline bool tr_table_is_materialized(const tr_catalog_table *table) { return table->materialized_query.script; }
static inline bool tr_table_has_watermark(const tr_catalog_table *table) { return table->watermark.script != nullptr; }
static inline const char *tr_table_get_kind_name(const tr_catalog_table *table) {
    return tr_table_is_view(table) ? "view" : tr_table_is_materialized(table) ? "materialized table" : "table";
}
int tr_table_get_column_index(const tr_catalog_table *table, const char *name); /* -1 if there is no such column. */
/* Fails with a suggestion if there is no such column. `clause` starts the message: "the PRIMARY KEY". */
tr_status tr_table_resolve_column(const tr_catalog_table *table, tr_identifier name, const char *clause, int *column,
                                  tr_error *err);

/* Deep copies, which also pin in `arena` the scripts that they refer to. */
tr_options tr_options_clone(tr_arena *arena, const tr_options *options);
tr_catalog_namespace *tr_catalog_namespace_clone(tr_arena *arena, const tr_catalog_namespace *definition);
tr_catalog_table *tr_catalog_table_clone(tr_arena *arena, const tr_catalog_table *table);
tr_catalog_aggregate *tr_catalog_aggregate_clone(tr_arena *arena, const tr_catalog_aggregate *aggregate);
