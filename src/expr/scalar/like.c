/* LIKE and SIMILAR TO. */
#include "expr/text/regex.h"
#include "expr/text/text_call.h"

TR_INLINE bool has_constant_pattern(const tr_call *call) {
    return call->args[1].is_constant && call->args[call->arg_count - 1].is_constant;
}

/* What is compiled depends on two arguments, so its source is the escape's length, the escape, and the pattern. */
static tr_status compile_pattern(tr_call *call, size_t row, const tr_compiler *compiler, void *compiled,
                                 tr_error *err) {
    if (TR_LIKELY(*(void **)compiled && has_constant_pattern(call))) return TR_OK;
    tr_bytes escape = tr_get_text_arg_or(call, 2, row, TR_BYTES(""));
    if (escape.length > TR_UTF8_MAX_BYTES || tr_utf8_count_characters(escape) > 1)
        return tr_fail(err, TR_BAD_DATA, "the ESCAPE of %s must be one character, not '%.*s'",
                       call->expr->function->name, TR_BYTES_ARGS(escape));
    call->buffer->length = 0;
    tr_buffer_add_char(call->buffer, (char)escape.length);
    tr_buffer_add(call->buffer, escape);
    tr_buffer_add(call->buffer, tr_get_text_arg(call, 1, row));
    return tr_find_or_compile(call, 1, compiler, tr_buffer_get_bytes(call->buffer), compiled, err);
}

typedef struct {
    tr_bytes pattern, escape;
    size_t offset;
    tr_bytes character; /* The one last read. */
    bool escaped;
} pattern_reader;

static pattern_reader make_reader(tr_bytes source) {
    size_t pattern_start = 1 + (size_t)source.data[0];
    return (pattern_reader){tr_slice_bytes(source, pattern_start, source.length),
                            tr_slice_bytes(source, 1, pattern_start)};
}

static void consume_character(pattern_reader *in) {
    in->character = tr_utf8_get_character(in->pattern, in->offset);
    in->offset += in->character.length;
}

static bool is_one_of(const pattern_reader *in, const char *characters) {
    return in->character.length == 1 && in->character.data[0] && strchr(characters, in->character.data[0]);
}

static tr_status read_character(pattern_reader *in, const char *special, tr_error *err) {
    consume_character(in);
    in->escaped = tr_bytes_equal(in->character, in->escape);
    if (in->escaped) consume_character(in);
    if (!in->escaped || is_one_of(in, special) || tr_bytes_equal(in->character, in->escape)) return TR_OK;
    return tr_with_hint(
        err, tr_fail(err, TR_BAD_DATA, "the pattern '%.*s' has an invalid escape sequence", TR_BYTES_ARGS(in->pattern)),
        "'%.*s' may only precede itself or one of %s", TR_BYTES_ARGS(in->escape), special);
}

typedef struct {
    size_t wildcards; /* Underscores before the text. */
    tr_bytes text;
} like_literal;

/* The text between two percent signs. */
typedef struct {
    TR_LIST(like_literal) literals; /* At least one. */
    size_t characters;
} like_segment;

typedef TR_LIST(like_segment) like_pattern;

static void start_segment(tr_arena *arena, like_pattern *pattern, const char *text) {
    like_segment segment = {0};
    TR_PUSH(arena, segment.literals, (like_literal){0, {text, 0}});
    TR_PUSH(arena, *pattern, segment);
}

static tr_status compile_like(const tr_call *call, tr_arena *arena, tr_bytes source, void **compiled, tr_error *err) {
    like_pattern *pattern = *compiled = TR_NEW(arena, like_pattern);
    char *text = tr_arena_alloc(arena, source.length);
    start_segment(arena, pattern, text);
    for (pattern_reader in = make_reader(source); in.offset < in.pattern.length;) {
        TR_TRY(read_character(&in, "%_", err));
        like_segment *segment = &pattern->items[pattern->count - 1];
        like_literal *literal = &segment->literals.items[segment->literals.count - 1];
        if (!in.escaped && is_one_of(&in, "%")) {
            start_segment(arena, pattern, text);
            continue;
        }
        segment->characters++;
        if (in.escaped || !is_one_of(&in, "_")) {
            text = tr_bytes_put(text, in.character);
            literal->text.length += in.character.length;
        } else if (literal->text.length == 0) {
            literal->wildcards++;
        } else {
            TR_PUSH(arena, segment->literals, (like_literal){1, {text, 0}});
        }
    }
    return TR_OK;
}

/* Where the segment ends if it starts at `offset`, or TR_NOT_FOUND. */
TR_INLINE size_t match_at(const like_segment *segment, tr_bytes text, size_t at) {
    for (int i = 0; i < segment->literals.count; i++) {
        const like_literal *literal = &segment->literals.items[i];
        for (size_t left = literal->wildcards; left > 0; left--, at = tr_utf8_advance(text, at, 1))
            if (at == text.length) return TR_NOT_FOUND;
        if (!tr_has_prefix(tr_slice_bytes(text, at, text.length), literal->text)) return TR_NOT_FOUND;
        at += literal->text.length;
    }
    return at;
}

TR_INLINE size_t match_leftmost(const like_segment *segment, tr_bytes text, size_t from) {
    const like_literal *first = &segment->literals.items[0];
    for (;; from = tr_utf8_advance(text, from, 1)) {
        if (first->wildcards == 0) {
            from = tr_find_substring(text, first->text, from);
            if (from == TR_NOT_FOUND) return from;
            if (segment->literals.count == 1) return from + first->text.length;
        }
        size_t end = match_at(segment, text, from);
        if (end != TR_NOT_FOUND || from == text.length) return end;
    }
}

/* The leftmost match of each segment leaves the most text for the rest, so no backtracking is needed. */
TR_INLINE bool is_like(const like_pattern *pattern, tr_bytes text) {
    size_t at = pattern->items[0].characters ? match_at(&pattern->items[0], text, 0) : 0;
    if (pattern->count == 1) return at == text.length;
    for (int i = 1; i < pattern->count - 1 && at != TR_NOT_FOUND; i++)
        at = match_leftmost(&pattern->items[i], text, at);
    if (at == TR_NOT_FOUND) return false;
    const like_segment *last = &pattern->items[pattern->count - 1];
    if (!last->characters) return true;
    size_t start = tr_utf8_rewind(text, text.length, last->characters);
    return start >= at && match_at(last, text, start) == text.length;
}

TR_VECTORIZED static tr_status like(tr_call *call, tr_error *err) {
    static const tr_compiler compiler = {compile_like};
    uint8_t *out = tr_call_allocate_result(call);
    const like_pattern *pattern = nullptr;
    TR_EACH_VALID_ROW(call, row) {
        if (!pattern || !has_constant_pattern(call)) TR_TRY(compile_pattern(call, row, &compiler, &pattern, err));
        out[row] = is_like(pattern, tr_get_text_arg(call, 0, row));
    }
    return TR_OK;
}

/* The members of the [:NAME:] whose bracket was just read, or NULL. */
static const char *read_named_class(pattern_reader *in) {
    static const char *const classes[][2] = {{":ALPHA:]", "a-zA-Z"},  {":UPPER:]", "A-Z"},       {":LOWER:]", "a-z"},
                                             {":DIGIT:]", "0-9"},     {":ALNUM:]", "a-zA-Z0-9"}, {":SPACE:]", " "},
                                             {":WHITESPACE:]", "\\s"}};
    for (size_t i = 0; i < TR_COUNT(classes); i++) {
        size_t end = in->offset + strlen(classes[i][0]);
        if (end > in->pattern.length ||
            !tr_bytes_equal_fold(tr_slice_bytes(in->pattern, in->offset, end), classes[i][0]))
            continue;
        in->offset = end;
        return classes[i][1];
    }
    return nullptr;
}

static tr_status write_as_regex(tr_buffer *out, pattern_reader in, tr_error *err) {
    tr_buffer_add_string(out, "(?s)\\A(?:");
    for (bool in_class = false; in.offset < in.pattern.length;) {
        TR_TRY(read_character(&in, "[]()|^-+*_%?{}", err));
        const char *named = in_class && !in.escaped && is_one_of(&in, "[") ? read_named_class(&in) : nullptr;
        if (named) {
            tr_buffer_add_string(out, named);
        } else if (in.escaped || is_one_of(&in, "\\$&")) {
            tr_buffer_printf(out, "\\x{%x}", (unsigned)tr_utf8_decode(in.character, &(size_t){0}));
        } else if (!in_class && is_one_of(&in, "%_")) {
            tr_buffer_add_string(out, is_one_of(&in, "%") ? "(?:.*)" : ".");
        } else {
            if (is_one_of(&in, "[]")) in_class = is_one_of(&in, "[");
            tr_buffer_add(out, in.character);
        }
    }
    tr_buffer_add_string(out, ")\\z");
    return TR_OK;
}

static tr_status compile_similar(const tr_call *call, tr_arena *arena, tr_bytes source, void **compiled,
                                 tr_error *err) {
    pattern_reader in = make_reader(source);
    call->buffer->length = 0;
    TR_TRY(write_as_regex(call->buffer, in, err));
    TR_TRY(tr_regex_compile(arena, tr_arena_copy_bytes(arena, tr_buffer_get_bytes(call->buffer)), (tr_regex **)compiled,
                            err));
    const char *error_message = tr_regex_get_error(*compiled);
    if (!error_message) return TR_OK;
    return tr_with_hint(err,
                        tr_fail(err, TR_BAD_DATA, "the pattern '%.*s' of SIMILAR TO is malformed: %s",
                                TR_BYTES_ARGS(in.pattern), error_message),
                        "to match a special character itself, put an ESCAPE character before it");
}

static tr_status similar_to(tr_call *call, tr_error *err) {
    static const tr_compiler compiler = {compile_similar, tr_regex_release};
    uint8_t *out = tr_call_allocate_result(call);
    tr_regex *regex = nullptr;
    TR_EACH_VALID_ROW(call, row) {
        tr_regex_scan scan = {tr_get_text_arg(call, 0, row)};
        TR_TRY(compile_pattern(call, row, &compiler, &regex, err));
        TR_TRY(tr_regex_next(regex, &scan, err));
        out[row] = scan.found;
    }
    return TR_OK;
}

const tr_function tr_like_functions[] = {
    {"LIKE", "(STRING, STRING) -> BOOLEAN", like,
     "Written text LIKE pattern: % stands for any characters and _ for one."},
    {"LIKE", "(STRING, STRING, STRING) -> BOOLEAN", like,
     "Likewise, with ESCAPE and the character that makes % and _ literal.", TR_MAY_FAIL},
    {"SIMILAR TO", "(STRING, STRING [, STRING]) -> BOOLEAN", similar_to,
     "As LIKE, with the brackets, alternatives and repetitions of a regular expression.", TR_MAY_FAIL},
    {0},
};
