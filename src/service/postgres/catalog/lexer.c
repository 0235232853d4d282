#include "service/postgres/catalog/lexer.h"

#include "base/cleanup.h"
#include "base/sanitize.h"

static constexpr size_t MAX_QUERY_BYTES = 1 << 20;

const char tr_pgc_reserved_words[] =
    "all and any array as asc between both case cast check collate column constraint create cross current_catalog "
    "current_date current_role current_schema current_time current_timestamp current_user default desc distinct do "
    "else "
    "end except false fetch for foreign from full grant group having ilike in inner intersect into is isnull join "
    "lateral leading left like limit natural not notnull null offset on only or order outer primary references right "
    "select session_user similar some table then to trailing true union unique user using when where window with";

bool tr_pgc_contains_word(const char *words, const char *word) {
    const tr_bytes expected = tr_bytes_from_string(word);
    while (*words) {
        const size_t length = strcspn(words, " ");
        if (tr_bytes_equal((tr_bytes){words, length}, expected)) return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool tr_pgc_token_matches(const pg_token *token, const char *words) {
    return (token->kind == PG_WORD_TOKEN || token->kind >= PG_OPERATOR_TOKEN) &&
           tr_pgc_contains_word(words, token->text);
}

const char *tr_pgc_fold_case(pg_context *context, tr_bytes text) {
    char *folded = tr_pgc_allocate(context, text.length + 1);
    for (size_t i = 0; i < text.length; i++) folded[i] = tr_ascii_lower(text.data[i]);
    return folded;
}

void tr_pgc_write_quoted(tr_buffer *out, const char *text, char quote) {
    tr_buffer_add_char(out, quote);
    for (; *text; text++) {
        if (*text == quote) tr_buffer_add_char(out, quote);
        tr_buffer_add_char(out, *text);
    }
    tr_pgc_append_text(out, (char[]){quote, '\0'});
}

void tr_pgc_write_identifier(tr_buffer *out, const char *name) {
    if (*name && !tr_is_digit(*name) && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz_0123456789")] &&
        !tr_pgc_contains_word(tr_pgc_reserved_words, name))
        tr_pgc_append_text(out, name);
    else
        tr_pgc_write_quoted(out, name, '"');
}

typedef struct {
    pg_context *context;
    const tr_script *script;
    size_t offset;
} lexer;

static char peek_byte(const lexer *self, size_t distance) {
    const tr_bytes text = self->script->text;
    return self->offset + distance < text.length ? text.data[self->offset + distance] : '\0';
}

static bool is_at_pair(const lexer *self, const char pair[static 2]) {
    return peek_byte(self, 0) == pair[0] && peek_byte(self, 1) == pair[1];
}

static bool is_one_of(char c, const char *characters) { return c && strchr(characters, c); }
static bool is_word_start(char c) {
    return (tr_ascii_lower(c) >= 'a' && tr_ascii_lower(c) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

static tr_pos get_span(const lexer *self, size_t start) {
    return (tr_pos){self->script, (uint32_t)start, (uint32_t)(self->offset - start)};
}

static void skip_block_comment(lexer *self) {
    const tr_pos start = get_span(self, self->offset);
    int depth = 0;
    do {
        if (!peek_byte(self, 0)) tr_pgc_raise(TR_BAD_SQL, start, "this comment is never closed");
        const int change = is_at_pair(self, "/*") - is_at_pair(self, "*/");
        depth += change;
        self->offset += change ? 2 : 1;
    } while (depth);
}

static void skip_whitespace(lexer *self) {
    for (;;) {
        if (is_one_of(peek_byte(self, 0), " \t\r\n\f"))
            self->offset++;
        else if (is_at_pair(self, "/*"))
            skip_block_comment(self);
        else if (is_at_pair(self, "--"))
            while (peek_byte(self, 0) && peek_byte(self, 0) != '\n') self->offset++;
        else
            return;
    }
}

static char read_escape(lexer *self) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    const char c = peek_byte(self, 0);
    if (is_one_of(c, "xuU01234567")) tr_pgc_raise_unsupported(get_span(self, self->offset), "a numeric escape");
    self->offset++;
    return is_one_of(c, letters) ? controls[strchr(letters, c) - letters] : c;
}

static const char *read_quoted(lexer *self, bool has_escapes) {
    const tr_pos start = get_span(self, self->offset);
    const char quote = peek_byte(self, 0);
    TR_SCOPED_BUFFER(text);
    for (self->offset++;;) {
        char c = peek_byte(self, 0);
        if (!c) tr_pgc_raise(TR_BAD_SQL, start, "this quote is never closed");
        self->offset++;
        if (c == quote) {
            if (peek_byte(self, 0) != quote) return tr_pgc_copy_text(self->context, tr_buffer_get_bytes(&text));
            self->offset++;
        } else if (c == '\\' && has_escapes) {
            c = read_escape(self);
        }
        tr_buffer_add_char(&text, c);
    }
}

/* As in PostgreSQL, "=-1" is two operators and a number. */
static void skip_operator(lexer *self) {
    const bool is_sign = is_one_of(peek_byte(self, 0), "+-");
    self->offset++;
    while (!is_sign && is_one_of(peek_byte(self, 0), "*/<>=~!@#%^&|?") && !is_at_pair(self, "/*")) self->offset++;
}

static pg_token read_token(lexer *self) {
    skip_whitespace(self);
    const size_t start = self->offset;
    const char first = peek_byte(self, 0);
    pg_token token = {};
    if (tr_ascii_lower(first) == 'e' && peek_byte(self, 1) == '\'') {
        self->offset++;
        token = (pg_token){PG_STRING_TOKEN, read_quoted(self, true)};
    } else if (is_one_of(first, "'\"`")) {
        token = (pg_token){first == '\'' ? PG_STRING_TOKEN : PG_QUOTED_TOKEN, read_quoted(self, false)};
    } else if (is_word_start(first)) {
        token.kind = PG_WORD_TOKEN;
        for (char c = first; is_word_start(c) || tr_is_digit(c) || c == '$'; c = peek_byte(self, 0)) self->offset++;
    } else if (tr_is_digit(first) || (first == '$' && tr_is_digit(peek_byte(self, 1)))) {
        token.kind = first == '$' ? PG_PARAMETER_TOKEN : PG_NUMBER_TOKEN;
        for (self->offset++; is_one_of(peek_byte(self, 0), "0123456789.");) self->offset++;
    } else if (is_one_of(first, "+-*/<>=~!@#%^&|?")) {
        token.kind = PG_OPERATOR_TOKEN;
        skip_operator(self);
    } else if (first) {
        token.kind = PG_PUNCTUATION_TOKEN;
        self->offset += is_at_pair(self, "::") ? 2 : 1;
    }
    token.pos = get_span(self, start);
    if (token.text) return token;
    const size_t text_start = start + (token.kind == PG_PARAMETER_TOKEN);
    token.text =
        tr_pgc_fold_case(self->context, (tr_bytes){self->script->text.data + text_start, self->offset - text_start});
    return token;
}

const pg_token *tr_pgc_tokenize(pg_context *context, tr_bytes text) {
    if (text.length > MAX_QUERY_BYTES)
        tr_pgc_raise(TR_BAD_SQL, (tr_pos){}, "the catalog query is longer than %zu MiB", MAX_QUERY_BYTES >> 20);
    if (!text.length) text = TR_BYTES("");
    if (!tr_is_valid_utf8(text) || memchr(text.data, '\0', text.length))
        tr_pgc_raise(TR_BAD_SQL, (tr_pos){}, "the catalog query is not valid UTF-8 text");
    tr_script *script = PG_NEW_ARRAY(context, tr_script, 1);
    *script = (tr_script){"query", text};
    lexer self = {context, script};
    TR_LIST(pg_token) tokens = {};
    for (int end_count = 0; end_count < PG_LOOKAHEAD_TOKENS;) {
        const pg_token token = read_token(&self);
        PG_PUSH(context, tokens, token);
        end_count += token.kind == PG_END_TOKEN;
    }
    return tokens.items;
}
