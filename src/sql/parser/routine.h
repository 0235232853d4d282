/* routine.h: the text after the name in CREATE FUNCTION and CREATE MODEL, which is what a catalog stores. */
#pragma once

#include "sql/parser/ast.h"

typedef struct {
    const char *language; /* "SQL", "JAVA", "SCALA" or "PYTHON". */
    /* In SQL. */
    tr_fields parameters;
    const tr_type *result;
    const tr_ast *expression;
    /* In any other language. */
    const char *identifier; /* The string after AS. */
    tr_names jars;
    tr_options options;
} tr_function_body;

typedef struct {
    tr_catalog_columns input, output;
    const char *comment;
    tr_options options;
} tr_model_body;

tr_status tr_parse_function_body(tr_arena *arena, tr_pos span, tr_function_body *body, tr_error *err);
tr_status tr_parse_model_body(tr_arena *arena, tr_pos span, tr_model_body *body, tr_error *err);
