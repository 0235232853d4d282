#include "service/postgres/tokens.h"

static bool is_word(const tr_token *token, const char *word) { return strcmp(token->word, word) == 0; }

tr_tokens tr_pg_take_statement(tr_tokens *tokens) {
    tr_token *first = tokens->items;
    while (is_word(first, ";")) first++;
    tr_token *end = first;
    /* The statements of a set end with semicolons too. */
    bool is_in_set = false;
    for (int depth = 0; end->kind != TR_TOKEN_END; end++) {
        depth += is_word(end, "(") - is_word(end, ")");
        if (is_word(end, "STATEMENT") && is_word(end + 1, "SET") && !is_word(first, "UPDATE")) is_in_set = true;
        if (!is_word(end, ";") || depth > 0) continue;
        if (!is_in_set) break;
        is_in_set = !is_word(end + 1, "END");
    }
    *tokens = (tr_tokens){end, tokens->count - (int)(end - tokens->items)};
    return (tr_tokens){first, (int)(end - first)};
}

tr_tokens tr_pg_terminate_tokens(tr_arena *arena, tr_tokens tokens) {
    const tr_pos last = tokens.items[tokens.count - 1].pos;
    tr_tokens copy = {TR_RAW_ARRAY(arena, tr_token, tokens.count + 1), tokens.count + 1};
    memcpy(copy.items, tokens.items, (size_t)tokens.count * sizeof(tr_token));
    copy.items[tokens.count] = (tr_token){TR_TOKEN_END, {last.script, last.offset + last.length}, ""};
    return copy;
}

tr_bytes tr_pg_get_token_text(tr_tokens tokens) {
    const tr_pos first = tokens.items[0].pos, last = tokens.items[tokens.count - 1].pos;
    return (tr_bytes){first.script->text.data + first.offset, last.offset + last.length - first.offset};
}
