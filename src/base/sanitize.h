/* sanitize.h: makes users' names and data safe for a log, a terminal or JSON. */
#pragma once

#include "base/arena.h"

/* Returns valid UTF-8 without control characters, truncated to about `max_bytes`. */
const char *tr_sanitize_text(tr_arena *arena, tr_bytes text, size_t max_bytes);
bool tr_is_valid_utf8(tr_bytes text);
void tr_replace_invalid_utf8(char *text); /* Each byte that is not part of a character becomes a question mark. */
