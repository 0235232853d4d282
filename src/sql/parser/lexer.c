#include "sql/parser/lexer.h"

#include <ctype.h>
#include <utf8proc.h>

typedef struct {
    tr_arena *arena;
    const tr_script *script;
    const char *cursor, *end;
    bool in_hint, accepts_double_quotes;
    tr_error *err;
} lexer;

static tr_pos get_span_from(const lexer *lex, const char *start) {
    return (tr_pos){lex->script, (uint32_t)(start - lex->script->text.data), (uint32_t)(lex->cursor - start)};
}

static tr_pos make_span(const lexer *lex, const char *start, uint32_t length) {
    return (tr_pos){lex->script, (uint32_t)(start - lex->script->text.data), length};
}

static char peek_char(const lexer *lex, ptrdiff_t ahead) {
    return lex->end - lex->cursor > ahead ? lex->cursor[ahead] : '\0';
}

static bool starts_with(const lexer *lex, const char *text) {
    size_t length = strlen(text);
    return (size_t)(lex->end - lex->cursor) >= length && memcmp(lex->cursor, text, length) == 0;
}

static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static char to_upper(char c) { return c >= 'a' && c <= 'z' ? (char)(c - 'a' + 'A') : c; }

static int parse_hex_digit(char c) {
    if (is_digit(c)) return c - '0';
    return to_upper(c) >= 'A' && to_upper(c) <= 'F' ? to_upper(c) - 'A' + 10 : -1;
}

/* The length of the character at `cursor`; not positive where it is not UTF-8. */
static int decode_character(const lexer *lex, const char *cursor, int32_t *character) {
    return (int)utf8proc_iterate((const uint8_t *)cursor, lex->end - cursor, character);
}

static tr_status check_encoding(const lexer *lex) {
    for (const char *cursor = lex->cursor; cursor < lex->end;) {
        int32_t character = 0;
        int length = decode_character(lex, cursor, &character);
        if (length <= 0 || character == 0)
            return tr_with_hint(lex->err,
                                tr_fail_at(lex->err, TR_BAD_SQL, make_span(lex, cursor, 1),
                                           "the script is not UTF-8 text: it has the byte 0x%02x", (uint8_t)*cursor),
                                "save it as UTF-8");
        cursor += length;
    }
    return TR_OK;
}

/* Pasted text brings no-break spaces and byte-order marks. */
static bool is_space(int32_t character) {
    if (character < 0x80) return character == ' ' || (character >= '\t' && character <= '\r');
    return character == 0xFEFF || utf8proc_category(character) == UTF8PROC_CATEGORY_ZS;
}

static bool is_word_character(int32_t character) {
    if (character < 0x80) return isalnum(character) || character == '_' || character == '$';
    utf8proc_category_t category = utf8proc_category(character);
    return category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NO;
}

static void skip_while(lexer *lex, bool (*predicate)(int32_t character)) {
    while (lex->cursor < lex->end) {
        int32_t character = 0;
        int length = decode_character(lex, lex->cursor, &character);
        if (!predicate(character)) return;
        lex->cursor += length;
    }
}

static tr_status skip_whitespace_and_comments(lexer *lex) {
    for (;;) {
        skip_while(lex, is_space);
        if (starts_with(lex, "--") || starts_with(lex, "//")) {
            while (lex->cursor < lex->end && *lex->cursor != '\n' && *lex->cursor != '\r') lex->cursor++;
        } else if (starts_with(lex, "/*") && peek_char(lex, 2) != '+') {
            const char *close = memmem(lex->cursor + 2, (size_t)(lex->end - lex->cursor - 2), "*/", 2);
            if (!close)
                return tr_with_hint(lex->err,
                                    tr_fail_at(lex->err, TR_BAD_SQL, make_span(lex, lex->cursor, 2),
                                               "this comment " TR_UNTERMINATED_SUFFIX),
                                    "end it with */");
            lex->cursor = close + 2;
        } else {
            return TR_OK;
        }
    }
}

/* Reads from the opening quote to past the closing one. A doubled quote stands for one. */
static tr_status read_quoted(lexer *lex, bool backslashes, tr_bytes *value) {
    const char *open = lex->cursor++;
    char quote = *open;
    for (;; lex->cursor++) {
        if (lex->cursor >= lex->end)
            return tr_with_hint(lex->err,
                                tr_fail_at(lex->err, TR_BAD_SQL, make_span(lex, open, 1),
                                           "this %s " TR_UNTERMINATED_SUFFIX, quote == '\'' ? "string" : "quoted name"),
                                "end it with %c, and double any %c inside it", quote, quote);
        bool pair = *lex->cursor == quote ? peek_char(lex, 1) == quote
                                          : backslashes && *lex->cursor == '\\' && peek_char(lex, 1);
        if (pair)
            lex->cursor++;
        else if (*lex->cursor == quote)
            break;
    }
    char *text = tr_arena_alloc(lex->arena, (size_t)(lex->cursor - open));
    size_t length = 0;
    for (const char *from = open + 1; from < lex->cursor; from++) {
        if (backslashes && *from == '\\')
            text[length++] = *from++;
        else if (*from == quote)
            from++;
        text[length++] = *from;
    }
    lex->cursor++;
    *value = (tr_bytes){text, length};
    return TR_OK;
}

/* Takes from `min` to `max` digits off the front of `text`. Gives -1 where there are too few. */
static int64_t take_digits(tr_bytes *text, int base, size_t min, size_t max) {
    int64_t value = 0;
    size_t count = 0;
    for (; count < max && count < text->length; count++) {
        int digit = parse_hex_digit(text->data[count]);
        if (digit < 0 || digit >= base) break;
        value = value * base + digit;
    }
    *text = (tr_bytes){text->data + count, text->length - count};
    return count >= min ? value : -1;
}

static char take_char(tr_bytes *text) {
    text->length--;
    return *text->data++;
}

/* What follows the escape character in U&'...'. */
static int64_t take_unicode_escape(tr_bytes *text, char escape) {
    if (text->data[0] == escape) return take_char(text);
    if (text->data[0] != '+') return take_digits(text, 16, 4, 4);
    take_char(text);
    return take_digits(text, 16, 6, 6);
}

/* What follows the backslash in E'...'. */
static int64_t take_c_escape(tr_bytes *text, char escape) {
    if (text->data[0] >= '0' && text->data[0] <= '7') return take_digits(text, 8, 1, 3);
    if (text->data[0] & 0x80) return -1;
    char letter = take_char(text);
    switch (letter) {
    case 'b': return '\b';
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case 'x': return text->length && parse_hex_digit(text->data[0]) >= 0 ? take_digits(text, 16, 1, 2) : letter;
    case 'u': return take_digits(text, 16, 4, 4);
    case 'U': return take_digits(text, 16, 8, 8);
    default: return letter;
    }
}

typedef int64_t escape_reader(tr_bytes *text, char escape);

static int64_t take_escaped_character(tr_bytes *text, char escape, escape_reader *take_escape) {
    if (text->length < 2 || take_char(text) != escape) return -1;
    return take_escape(text, escape);
}

static tr_status unescape(lexer *lex, const char *start, char escape, escape_reader *take_escape, tr_bytes *value) {
    tr_bytes rest = *value;
    uint8_t *text = tr_arena_alloc(lex->arena, rest.length);
    size_t length = 0;
    while (rest.length > 0) {
        if (rest.data[0] != escape) {
            text[length++] = (uint8_t)take_char(&rest);
            continue;
        }
        int64_t character = take_escaped_character(&rest, escape, take_escape);
        if (character >= 0xD800 && character < 0xDC00) {
            int64_t low = take_escaped_character(&rest, escape, take_escape);
            character = low >= 0xDC00 && low < 0xE000 ? 0x10000 + (character - 0xD800) * 0x400 + low - 0xDC00 : -1;
        }
        if (character < 0 || character > 0x10FFFF || !utf8proc_codepoint_valid((int32_t)character))
            return tr_with_hint(lex->err,
                                tr_fail_at(lex->err, TR_BAD_SQL, get_span_from(lex, start),
                                           "this string has an escape that stands for no character"),
                                "write a character as U&'\\00e9', U&'\\+01F600' or E'\\u00e9'");
        length += (size_t)utf8proc_encode_char((int32_t)character, text + length);
    }
    *value = (tr_bytes){(const char *)text, length};
    return TR_OK;
}

static tr_status read_unicode_string(lexer *lex, const char *start, tr_bytes *value) {
    TR_TRY(read_quoted(lex, false, value));
    lexer ahead = *lex;
    skip_while(&ahead, is_space);
    const char *word = ahead.cursor;
    skip_while(&ahead, is_word_character);
    char escape = '\\';
    if (tr_bytes_equal_fold((tr_bytes){word, (size_t)(ahead.cursor - word)}, "UESCAPE")) {
        skip_while(&ahead, is_space);
        if (peek_char(&ahead, 0) != '\'' || peek_char(&ahead, 2) != '\'')
            return tr_fail_at(lex->err, TR_BAD_SQL, get_span_from(&ahead, word),
                              "UESCAPE takes one character in quotes");
        escape = peek_char(&ahead, 1);
        lex->cursor = ahead.cursor + 3;
    }
    return unescape(lex, start, escape, take_unicode_escape, value);
}

static tr_status read_binary_string(lexer *lex, const char *start, tr_bytes *value) {
    tr_bytes digits;
    TR_TRY(read_quoted(lex, false, &digits));
    char *bytes = tr_arena_alloc(lex->arena, digits.length / 2);
    *value = (tr_bytes){bytes, digits.length / 2};
    while (digits.length > 0) {
        int64_t byte = take_digits(&digits, 16, 2, 2);
        if (byte < 0)
            return tr_fail_at(lex->err, TR_BAD_SQL, get_span_from(lex, start),
                              "a binary literal takes two hexadecimal digits for each byte, as in x'00ff'");
        *bytes++ = (char)byte;
    }
    return TR_OK;
}

static void skip_digits(lexer *lex) {
    while (is_digit(peek_char(lex, 0))) lex->cursor++;
}

static void skip_number(lexer *lex) {
    skip_digits(lex);
    if (peek_char(lex, 0) == '.') {
        lex->cursor++;
        skip_digits(lex);
    }
    int sign = peek_char(lex, 1) == '+' || peek_char(lex, 1) == '-';
    if (to_upper(peek_char(lex, 0)) == 'E' && is_digit(peek_char(lex, 1 + sign))) {
        lex->cursor += 1 + sign;
        skip_digits(lex);
    }
}

static void skip_symbol(lexer *lex) {
    static const char *const long_symbols[] = {"/*+", "<>", "!=", "<=", ">=", "||", "=>", "{-", "-}", "::", "=="};
    if (lex->in_hint && starts_with(lex, "*/")) {
        lex->in_hint = false;
        lex->cursor += 2;
        return;
    }
    lex->in_hint |= starts_with(lex, "/*+");
    for (size_t i = 0; i < TR_COUNT(long_symbols); i++) {
        if (!starts_with(lex, long_symbols[i])) continue;
        lex->cursor += strlen(long_symbols[i]);
        return;
    }
    lex->cursor += decode_character(lex, lex->cursor, &(int32_t){0});
}

/* A word, or a string with a word for a prefix. */
static tr_status read_word(lexer *lex, const char *start, tr_token *token) {
    tr_bytes word = {start, (size_t)(lex->cursor - start)};
    token->kind = TR_TOKEN_STRING;
    if (tr_bytes_equal_fold(word, "U") && starts_with(lex, "&'")) {
        lex->cursor++;
        return read_unicode_string(lex, start, &token->value);
    }
    if (peek_char(lex, 0) == '\'') {
        if (tr_bytes_equal_fold(word, "N") || *start == '_') return read_quoted(lex, false, &token->value);
        if (tr_bytes_equal_fold(word, "E")) {
            TR_TRY(read_quoted(lex, true, &token->value));
            return unescape(lex, start, '\\', take_c_escape, &token->value);
        }
        if (tr_bytes_equal_fold(word, "X")) {
            token->kind = TR_TOKEN_BINARY;
            return read_binary_string(lex, start, &token->value);
        }
    }
    token->kind = TR_TOKEN_WORD;
    return TR_OK;
}

static tr_status read_token(lexer *lex, tr_token *token) {
    const char *start = lex->cursor;
    *token = (tr_token){.kind = TR_TOKEN_END, .word = ""};
    if (peek_char(lex, 0) == '\'' || peek_char(lex, 0) == '`' ||
        (lex->accepts_double_quotes && peek_char(lex, 0) == '"')) {
        token->kind = *start == '\'' ? TR_TOKEN_STRING : TR_TOKEN_QUOTED;
        TR_TRY(read_quoted(lex, false, &token->value));
    } else if (is_digit(peek_char(lex, 0)) || (peek_char(lex, 0) == '.' && is_digit(peek_char(lex, 1)))) {
        token->kind = TR_TOKEN_NUMBER;
        skip_number(lex);
    } else if (lex->cursor < lex->end) {
        skip_while(lex, is_word_character);
        if (lex->cursor > start) {
            TR_TRY(read_word(lex, start, token));
        } else {
            token->kind = TR_TOKEN_SYMBOL;
            skip_symbol(lex);
        }
    }
    token->pos = get_span_from(lex, start);
    if (!token->value.data) token->value = (tr_bytes){start, token->pos.length};
    if (token->kind == TR_TOKEN_WORD || token->kind == TR_TOKEN_SYMBOL) {
        char *word = tr_arena_copy_string(lex->arena, token->value);
        for (char *c = word; *c; c++) *c = to_upper(*c);
        token->word = word;
    }
    return TR_OK;
}

static tr_status read_tokens(tr_arena *arena, tr_pos span, bool accepts_double_quotes, tr_tokens *tokens,
                             tr_error *err) {
    const char *start = span.script->text.data + span.offset;
    lexer lex = {.arena = arena,
                 .script = span.script,
                 .cursor = start,
                 .end = start + span.length,
                 .accepts_double_quotes = accepts_double_quotes,
                 .err = err};
    TR_TRY(check_encoding(&lex));
    int open[TR_MAX_NESTING];
    int depth = 0;
    tr_token token;
    *tokens = (tr_tokens){0};
    do {
        TR_TRY(skip_whitespace_and_comments(&lex));
        TR_TRY(read_token(&lex, &token));
        if (token.word[0] == '(') {
            if (depth == TR_MAX_NESTING)
                return tr_with_hint(
                    err, tr_fail_at(err, TR_BAD_SQL, token.pos, "parentheses are nested over %d deep", TR_MAX_NESTING),
                    "move inner parts into views, or remove redundant parentheses");
            open[depth++] = tokens->count;
        } else if (token.word[0] == ')' && depth > 0) {
            tokens->items[open[--depth]].closing_index = tokens->count;
        }
        TR_PUSH(arena, *tokens, token);
    } while (token.kind != TR_TOKEN_END);
    while (depth > 0) tokens->items[open[--depth]].closing_index = tokens->count - 1;
    return TR_OK;
}

tr_status tr_lex(tr_arena *arena, tr_pos span, tr_tokens *tokens, tr_error *err) {
    return read_tokens(arena, span, false, tokens, err);
}

tr_status tr_lex_with_double_quotes(tr_arena *arena, tr_pos span, tr_tokens *tokens, tr_error *err) {
    return read_tokens(arena, span, true, tokens, err);
}
