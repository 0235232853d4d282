/* parser.h: the internal interface of the recursive-descent parser.
 *
 * Only the first error is recorded. It moves the parser to the END token, where nothing matches, so every rule
 * terminates without checking for it, and returns a placeholder node rather than nullptr. */
#pragma once

#include "sql/parser/command.h"
#include "sql/parser/lexer.h"

typedef struct {
    int first; /* Token. */
    int height, size;
} tr_subtree;

typedef struct {
    tr_arena *arena;   /* For trees. */
    tr_arena *scratch; /* For tokens. */
    tr_tokens tokens;
    int position;
    int depth;
    bool in_statement_set;
    bool is_type_string;                  /* See tr_parse_type_string. */
    TR_LIST(tr_subtree) pending_subtrees; /* Finished nodes that have no parent yet. */
    const char *attempted_phrases[128];   /* The phrases that did not match at this token, for "did you mean". */
    int attempted_count;
    TR_LIST(tr_identifiers) table_names; /* Of every table that is read or written. */
    tr_status status;
    tr_error *err;
} tr_parser;

/* ---- Tokens (parser.c). A phrase is keywords in upper case or symbols, with single spaces between them. ---- */

static inline tr_token *tr_peek(const tr_parser *p, int ahead) {
    return &p->tokens.items[TR_MIN(p->position + ahead, p->tokens.count - 1)];
}
tr_token *tr_advance(tr_parser *p); /* Returns the consumed token. */
bool tr_is_ahead(const tr_parser *p, int ahead, const char *phrase);
bool tr_is_at(tr_parser *p, const char *phrase);
bool tr_accept(tr_parser *p, const char *phrase);
void tr_expect(tr_parser *p, const char *phrase);
/* `phrases` ends with NULL. Each returns the index of the first that matches, or -1. */
int tr_find_ahead(const tr_parser *p, int ahead, const char *const *phrases);
int tr_accept_one(tr_parser *p, const char *const *phrases);
int tr_expect_one(tr_parser *p, const char *const *phrases); /* 0 after an error. */
#define TR_PHRASES(...) ((const char *const[]){__VA_ARGS__, nullptr})
tr_pos tr_get_span_since(const tr_parser *p, int first);

/* ---- Errors ---- */

void tr_report_expected(tr_parser *p, const char *what); /* "expected WHAT, found ..." */
/* `hint` may be NULL. */
void tr_parser_fail(tr_parser *p, tr_status status, tr_pos pos, const char *hint, const char *format, ...) TR_PRINTF(5);
/* Every rule that can recurse without a parenthesis calls these two, which limit the depth. */
void tr_enter_rule(tr_parser *p);
static inline void tr_leave_rule(tr_parser *p) { p->depth--; }

/* ---- Names and simple values ---- */

bool tr_is_name(const tr_token *token);
tr_identifier tr_read_name(tr_parser *p, const char *what);
tr_identifier tr_read_any_name(tr_parser *p, const char *what); /* Reserved words too. */
tr_identifiers tr_read_path(tr_parser *p, const char *what);    /* a.b.c */
tr_identifiers tr_read_path_or_file(tr_parser *p, const char *what);
tr_identifiers tr_read_name_list(tr_parser *p); /* (a, b) */
tr_identifier tr_read_alias(tr_parser *p);      /* [[AS] name] */
tr_identifier tr_read_string(tr_parser *p, const char *what);
const char *tr_read_comment(tr_parser *p); /* [COMMENT 'text'] */
int64_t tr_read_count(tr_parser *p, const char *what, int64_t min, int64_t max);
void tr_mark_as_options(tr_parser *p, int first); /* The tokens read since `first`. */
tr_options tr_read_options(tr_parser *p);         /* In brackets. */

/* ---- Nodes. `first` is the token that a node begins at; it ends at the last token read. ---- */

const tr_ast *tr_make_node(tr_parser *p, int first, tr_ast node);
const tr_ast *tr_make_call(tr_parser *p, int first, const char *name, tr_asts args);
const tr_ast *tr_make_constant(tr_parser *p, tr_pos pos, const tr_expr *constant);
const tr_ast *tr_make_keyword(tr_parser *p, const char *word); /* A constant string. */
const tr_ast *tr_make_null(tr_parser *p, const tr_type *type);
tr_asts tr_make_list(tr_parser *p, const tr_ast *const *items); /* Up to a NULL. */
#define TR_ASTS(p, ...) tr_make_list(p, (const tr_ast *const[]){__VA_ARGS__, nullptr})

/* ---- The grammar ---- */

const tr_type *tr_read_type(tr_parser *p);

const tr_ast *tr_try_literal(tr_parser *p); /* NULL where none is next. */
const tr_expr *tr_read_datetime_literal(tr_parser *p,
                                        tr_type_kind kind); /* The string of a date, a time or a timestamp. */
const tr_ast *tr_read_escape(tr_parser *p);
const tr_ast *tr_try_interval(tr_parser *p);
/* After the parentheses of (end - start) DAY TO SECOND. */
const tr_ast *tr_try_elapsed_time(tr_parser *p, int first, const tr_ast *difference);
/* After the AS of a CAST, up to its end. A numeric literal counts the interval's unit, as in Flink; any other number
 * counts months or milliseconds. */
const tr_ast *tr_try_interval_cast(tr_parser *p, int first, const tr_ast *value);
const tr_type *tr_read_interval_type(tr_parser *p); /* After INTERVAL. */
const char *tr_read_time_unit(tr_parser *p);

const tr_ast *tr_read_expression(tr_parser *p);
const tr_ast *tr_read_operand(tr_parser *p); /* Stops before comparisons, IN and whatever binds more loosely. */
const tr_ast *tr_read_primary(tr_parser *p);
tr_asts tr_read_expressions(tr_parser *p); /* One or more, with commas. */

tr_ast_call tr_read_call(tr_parser *p, tr_identifiers name);     /* From '(' to ')'. */
void tr_read_call_suffixes(tr_parser *p, tr_ast_call *call);     /* FILTER, OVER and similar clauses. */
bool tr_read_keyword_arguments(tr_parser *p, tr_ast_call *call); /* False, reading nothing, for a plain function. */
const tr_ast *tr_try_ordered_aggregate(tr_parser *p, int first, tr_ast_call call); /* NULL for any other call. */
tr_ast_window tr_read_window(tr_parser *p);
tr_ast_sort_keys tr_read_sort_keys(tr_parser *p);

bool tr_is_query_ahead(const tr_parser *p, int ahead); /* Also one in parentheses. */
const tr_ast *tr_read_query(tr_parser *p);
const tr_ast *tr_read_bracketed_query(tr_parser *p);
tr_ast_hints tr_read_hints(tr_parser *p);

const tr_ast *tr_read_from(tr_parser *p);
const tr_ast *tr_read_table_name(tr_parser *p); /* With its hints. */
const tr_ast *tr_read_table_argument(tr_parser *p);
const tr_ast_match *tr_read_match(tr_parser *p, const tr_ast *input); /* After MATCH_RECOGNIZE. */

const tr_ast *tr_read_statement(tr_parser *p);
/* Applies the rule `read` to text that is known to parse, and returns the parser with its annotated tokens. */
tr_parser tr_reparse(tr_arena *arena, tr_pos span, const tr_ast *(*read)(tr_parser *p));

/* Each is called after the statement's first keyword, and initializes `command`. */
void tr_read_create(tr_parser *p, tr_command *command);
void tr_read_replace(tr_parser *p, tr_command *command);
void tr_read_create_materialized(tr_parser *p, tr_command *command);
void tr_read_alter_materialized(tr_parser *p, tr_command *command);
void tr_read_drop_materialized(tr_parser *p, tr_command *command);
/* `condition` is "IF EXISTS" or "IF NOT EXISTS". */
void tr_read_conditional_name(tr_parser *p, tr_object_ref *object, const char *condition);
/* From the columns of a CREATE TABLE to its options. Returns the span of the columns. */
tr_pos tr_read_table_clauses(tr_parser *p, tr_create_table_command *command, bool is_external);
/* After the columns and the comment of a CREATE TABLE. */
bool tr_is_hive_clause_ahead(const tr_parser *p);
void tr_read_hive_clauses(tr_parser *p, tr_create_table_command *command, bool is_external);
tr_ast_items tr_read_partition_values(tr_parser *p); /* After "PARTITION (". */
void tr_read_alter(tr_parser *p, tr_command *command);
void tr_read_drop(tr_parser *p, tr_command *command);
void tr_read_show(tr_parser *p, tr_command *command);
void tr_read_describe(tr_parser *p, tr_command *command);

/* After CREATE, ALTER or DROP. Each returns false, and consumes nothing, if another kind of object follows. */
bool tr_try_function_statement(tr_parser *p, tr_function_action action, tr_command *command);
bool tr_try_aggregate_name(tr_parser *p, const char *condition, tr_object_ref *object);
void tr_read_aggregate_definition(tr_parser *p, tr_catalog_aggregate *definition); /* After the name. */
tr_pos tr_read_model_body(tr_parser *p);                                           /* After the name. */
bool tr_try_job_statement(tr_parser *p, tr_command *command);                      /* At the start of a statement. */
bool tr_try_resource_statement(tr_parser *p, tr_command *command);                 /* At the start of a statement. */
void tr_reject_unsupported_object(
    tr_parser *p); /* Fails if the next token names a kind of object that is unsupported. */
