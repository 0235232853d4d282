/* tokens.h: splits the tokens of a client's text into statements. */
#pragma once

#include "sql/parser/lexer.h"

/* Removes the next statement that is not empty from `*tokens`, which end with an END. Returns it without its semicolon,
 * or no tokens if there is none. */
tr_tokens tr_pg_take_statement(tr_tokens *tokens);

/* Each takes at least one token. */
tr_tokens tr_pg_terminate_tokens(tr_arena *arena, tr_tokens tokens); /* A copy with an END, for a tr_parser. */
tr_bytes tr_pg_get_token_text(tr_tokens tokens);
