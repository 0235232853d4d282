#include "format/protobuf/tokenizer.h"

#include "column/json_text.h"
#include "expr/text/utf8.h"
#include "format/text_input.h"

static bool is_word_character(char c) { return tr_is_letter(c) || tr_is_digit(c) || c == '_' || c == '.'; }

void tr_proto_reject_token(tr_proto_tokenizer *tokens, const char *expected) {
    if (tokens->has_failed) return;
    const bool is_binary = memchr(tokens->text.data, 0, tokens->text.length);
    const tr_bytes found = tokens->kind == TR_PROTO_END ? TR_BYTES("the end of the file")
                           : is_binary                  ? TR_BYTES("binary data")
                                                        : tokens->token;
    const char *quote = tokens->kind == TR_PROTO_END || is_binary ? "" : "'";
    tr_error_set(tokens->err, TR_BAD_DATA, (tr_pos){}, "%s, line %lld: expected %s, but found %s%.*s%s",
                 tokens->file_name, (long long)tr_count_lines(tokens->text.data, tokens->token.data) + 1, expected,
                 quote, TR_BYTES_ARGS(found), quote);
    if (is_binary) tr_error_set_hint(tokens->err, "the file contains NUL bytes; save it as UTF-8");
    tokens->has_failed = true;
    tokens->kind = TR_PROTO_END;
    tokens->token.length = 0;
}

/* Stops at a block comment that is not closed. */
static const char *skip_whitespace(const char *at, const char *end) {
    while (true) {
        at += strspn(at, " \t\r\n\f\v");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char *close = at[1] == '*' ? memmem(at + 2, (size_t)(end - at - 2), "*/", 2) : nullptr;
        if (at[1] == '*' && !close) return at;
        at = close ? close + 2 : tr_find_line_end(at, end);
    }
}

void tr_proto_advance(tr_proto_tokenizer *tokens) {
    if (tokens->has_failed) return;
    const char *end = tokens->text.data + tokens->text.length;
    const char *start = skip_whitespace(tokens->token.data + tokens->token.length, end), *at = start;
    const char *missing = nullptr;
    if (at == end) {
        tokens->kind = TR_PROTO_END;
    } else if (is_word_character(*at)) {
        tokens->kind = TR_PROTO_WORD;
        const bool is_number = tr_is_digit(*at) || (*at == '.' && tr_is_digit(at[1]));
        while (is_word_character(*at) || (is_number && (*at == '-' || *at == '+') && tr_ascii_lower(at[-1]) == 'e'))
            at++;
    } else if (*at == '"' || *at == '\'') {
        tokens->kind = TR_PROTO_STRING;
        for (at++; at < end && *at != *start && *at != '\n'; at++) at += *at == '\\' && at + 1 < end;
        if (*at == *start)
            at++;
        else
            missing = "a string with a closing quote";
    } else {
        tokens->kind = TR_PROTO_SYMBOL;
        if (at[0] == '/' && at[1] == '*') missing = "a comment that ends with */";
        do at++;
        while (tr_utf8_is_continuation(*at));
    }
    tokens->token = (tr_bytes){start, (size_t)(at - start)};
    if (missing) tr_proto_reject_token(tokens, missing);
}

tr_proto_tokenizer tr_proto_tokenizer_make(const char *file_name, tr_bytes text, tr_error *err) {
    const size_t mark_length = tr_starts_with(text.data, "\xEF\xBB\xBF") ? 3 : 0;
    tr_proto_tokenizer tokens = {file_name, text, err, .token = {text.data, mark_length}};
    tr_proto_advance(&tokens);
    return tokens;
}

/* Returns the number of digits that it consumed. */
static int read_digits(tr_bytes text, size_t *at, unsigned base, int max_count, uint32_t *value) {
    int count = 0;
    for (*value = 0; count < max_count && *at < text.length; count++, ++*at) {
        const int digit = tr_parse_hex_digit(text.data[*at]);
        if (digit < 0 || (unsigned)digit >= base) break;
        *value = *value * base + (uint32_t)digit;
    }
    return count;
}

/* `*at` follows the backslash. */
static bool unescape_sequence(tr_bytes text, size_t *at, tr_buffer *out) {
    static const char letters[] = "abfnrtv\\'\"?", characters[] = "\a\b\f\n\r\t\v\\'\"?";
    uint32_t code;
    if (!read_digits(text, at, 8, 3, &code)) {
        if (*at == text.length) return false;
        const char c = text.data[(*at)++], *letter = memchr(letters, c, sizeof letters - 1);
        if (c == 'u' || c == 'U') {
            const int count = c == 'u' ? 4 : 8;
            if (read_digits(text, at, 16, count, &code) != count || code > 0x10FFFF) return false;
            tr_utf8_write(out, (int32_t)code);
            return true;
        }
        if (letter)
            code = (uint8_t)characters[letter - letters];
        else if (tr_ascii_lower(c) != 'x' || !read_digits(text, at, 16, 2, &code))
            return false;
    }
    tr_buffer_add_char(out, (char)code);
    return true;
}

bool tr_proto_unescape(tr_bytes text, tr_buffer *out) {
    for (size_t at = 0; at < text.length;) {
        const char c = text.data[at++];
        if (c != '\\')
            tr_buffer_add_char(out, c);
        else if (!unescape_sequence(text, &at, out))
            return false;
    }
    return true;
}
