/* lexer.h: SQL text as tokens. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum { TR_MAX_NESTING = 200 }; /* Of parentheses, and of any other recursive construct. */

typedef enum {
    TR_TOKEN_END,
    TR_TOKEN_WORD,   /* A keyword or a bare name. */
    TR_TOKEN_QUOTED, /* A name in backticks. */
    TR_TOKEN_STRING,
    TR_TOKEN_BINARY,
    TR_TOKEN_NUMBER,
    TR_TOKEN_SYMBOL, /* Also any character that is not SQL syntax, and the delimiters of a hint. */
} tr_token_kind;

typedef struct {
    tr_token_kind kind;
    tr_pos pos;
    const char *word;  /* A WORD in upper case, or a SYMBOL; "" for the others. */
    tr_bytes value;    /* Without quotes and escapes. */
    int closing_index; /* For '(', the index of its ')', or else of the END. */
    /* Set by the parser. */
    bool is_name, is_bare_alias, is_function, is_sign;
    bool is_option; /* Part of a WITH clause or an OPTIONS hint, or a hint's own punctuation. */
} tr_token;
typedef TR_LIST(tr_token) tr_tokens;

#define TR_UNTERMINATED_SUFFIX "is never closed" /* Ends the message of an error that more text could fix. */

/* The tokens of the text at `span`, then an END. */
tr_status tr_lex(tr_arena *arena, tr_pos span, tr_tokens *tokens, tr_error *err);
/* Like tr_lex, but a name may also be in double quotes. */
tr_status tr_lex_with_double_quotes(tr_arena *arena, tr_pos span, tr_tokens *tokens, tr_error *err);
