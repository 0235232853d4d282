/* template.h: translates a client's statement to the text that the engine parses. Double quotes become backticks,
 * `value::type` becomes a CAST, and each parameter becomes a typed constant (literal.h). */
#pragma once

#include "column/zone.h"
#include "service/postgres/types.h"
#include "sql/parser/lexer.h"

constexpr int TR_PG_MAX_PARAMETERS = UINT16_MAX;

typedef enum {
    TR_PG_ROLE_VALUE,
    TR_PG_ROLE_LIST,  /* The array in `= ANY ($1)`. */
    TR_PG_ROLE_LIMIT, /* Also in FETCH FIRST. */
    TR_PG_ROLE_OFFSET,
} tr_pg_parameter_role;

static inline bool tr_pg_is_row_count(tr_pg_parameter_role role) { return role >= TR_PG_ROLE_LIMIT; }

/* Replaces a range of the source, which may be empty. */
typedef struct {
    uint32_t offset, length;
    const char *text; /* If it is nullptr, the replacement is a parameter's value. */
    int parameter_index;
    tr_pg_parameter_role role;
    tr_pg_type cast_type; /* From `$1::type`. */
} tr_pg_edit;

typedef struct {
    tr_bytes source;
    TR_LIST(tr_pg_edit) edits; /* In the order of the source. */
    int parameter_count;       /* The highest number of a parameter. */
} tr_pg_template;

typedef struct {
    tr_pg_type type;          /* `base` is nullptr until it has been inferred. */
    const char *text;         /* In PostgreSQL's text format; nullptr for NULL. */
    tr_type_kind column_kind; /* Of the column, or its elements, that the parameter is written to; TR_NULL for none. */
} tr_pg_parameter;
typedef TR_LIST(tr_pg_parameter) tr_pg_parameters;

/* `tokens` are those of one statement, without an END. Unless `has_parameters`, $1 is a name.
 * The template is in `arena`, and does not refer to the tokens. */
tr_status tr_pg_template_parse(tr_arena *arena, tr_tokens tokens, bool has_parameters, const tr_zone *zone,
                               tr_pg_template *template, tr_error *err);

typedef struct {
    const char *sql;
    tr_ints edit_offsets; /* Where each replacement starts and ends in `sql`. */
} tr_pg_rendering;

/* A parameter without a type stays $1.  */
tr_status tr_pg_template_render(tr_arena *arena, const tr_pg_template *template, tr_pg_parameters parameters,
                                const tr_zone *zone, tr_pg_rendering *rendering, tr_error *err);
/* Maps an offset in the rendered text to one in the source. */
size_t tr_pg_template_get_source_offset(const tr_pg_template *template, const tr_pg_rendering *rendering,
                                        size_t offset);
