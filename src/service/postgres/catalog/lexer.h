/* lexer.h: text in PostgreSQL's dialect as tokens. */
#pragma once

#include "service/postgres/catalog/context.h"

typedef enum {
    PG_END_TOKEN,
    PG_WORD_TOKEN,   /* A keyword or a bare name, in lower case. */
    PG_QUOTED_TOKEN, /* A name in double quotes or in backticks. */
    PG_STRING_TOKEN,
    PG_NUMBER_TOKEN,
    PG_PARAMETER_TOKEN,
    PG_OPERATOR_TOKEN,
    PG_PUNCTUATION_TOKEN,
} pg_token_kind;

typedef struct {
    pg_token_kind kind;
    const char *text; /* Without quotes, escapes and a parameter's '$'. */
    tr_pos pos;
} pg_token;

constexpr int PG_LOOKAHEAD_TOKENS = 6;

/* The tokens of `text`, then PG_LOOKAHEAD_TOKENS of PG_END_TOKEN. They point into `text`. */
const pg_token *tr_pgc_tokenize(pg_context *context, tr_bytes text);

/* Whether `token` is an unquoted word or a symbol that is one of `words`, which spaces separate. */
bool tr_pgc_token_matches(const pg_token *token, const char *words);
static inline bool pg_is_name_token(const pg_token *token) {
    return token->kind == PG_WORD_TOKEN || token->kind == PG_QUOTED_TOKEN;
}

extern const char tr_pgc_reserved_words[];
bool tr_pgc_contains_word(const char *words, const char *word);
const char *tr_pgc_fold_case(pg_context *context, tr_bytes text); /* ASCII letters to lower case. */
void tr_pgc_write_identifier(tr_buffer *out, const char *name);   /* Quoted if necessary. */
void tr_pgc_write_quoted(tr_buffer *out, const char *text, char quote);
