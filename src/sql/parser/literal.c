/* literal.c: numbers, strings, dates, times and UUIDs, as constants of the types that Flink gives them. */
#include "sql/parser/parser.h"

#include <math.h>

#include "column/number_text.h"
#include "column/time_text.h"
#include "column/uuid.h"

static const tr_expr *make_integer_constant(tr_parser *p, const tr_type *type, tr_int128 value) {
    return tr_expr_make_integer(p->arena, tr_type_with_nullability(p->arena, type, false), value);
}

static const tr_expr *parse_exact_number(tr_parser *p, const char *text, tr_pos pos) {
    const char *digits = text + (text[0] == '-');
    const char *point = strchr(digits, '.');
    size_t scale = point ? strlen(point + 1) : 0;
    size_t integer_length = strcspn(digits, ".");
    int64_t integer = 0;
    if (scale == 0 && tr_parse_int64((tr_bytes){text, strcspn(text, ".")}, &integer) == TR_NUMBER_OK)
        return make_integer_constant(p, tr_type_from_kind(integer == (int32_t)integer ? TR_INT : TR_BIGINT), integer);

    /* Leading zeros count as digits, unless there is no room for them. */
    size_t precision = integer_length + scale;
    if (precision > TR_MAX_DIGITS) precision -= strspn(digits, "0");
    tr_int128 unscaled = 0;
    if (precision > TR_MAX_DIGITS ||
        tr_parse_decimal(tr_bytes_from_string(text), (int)precision, (int)scale, &unscaled) != TR_NUMBER_OK) {
        tr_parser_fail(p, TR_BAD_SQL, pos, "add E0 to make it a DOUBLE", "the number %.60s has over %d digits", text,
                       TR_MAX_DIGITS);
        return tr_expr_make_null(p->arena, tr_type_from_kind(TR_INT));
    }
    return make_integer_constant(p, tr_type_make_decimal(p->arena, (int)precision, (int)scale), unscaled);
}

static const tr_expr *read_number(tr_parser *p) {
    tr_peek(p, 0)->is_sign = tr_is_ahead(p, 0, "-");
    size_t negative = tr_accept(p, "-");
    const tr_token *token = tr_advance(p);
    char *text = tr_arena_alloc_zeroed(p->scratch, token->value.length + 2);
    text[0] = '-';
    tr_bytes_put(text + negative, token->value);
    if (!strpbrk(text, "eE")) return parse_exact_number(p, text, token->pos);
    double value = 0;
    if (!tr_parse_double(tr_bytes_from_string(text), &value) || isinf(value))
        tr_parser_fail(p, TR_BAD_SQL, token->pos, nullptr, "the number %.60s is too large for a DOUBLE", text);
    return tr_expr_make_double(p->arena, value);
}

/* A literal may continue in further quotes on the next line. */
static tr_bytes read_continued_literal(tr_parser *p) {
    tr_token_kind kind = tr_peek(p, 0)->kind;
    size_t length = tr_peek(p, 0)->value.length;
    int parts = 1;
    for (; tr_peek(p, parts)->kind == kind; parts++) {
        tr_pos before = tr_peek(p, parts - 1)->pos, next = tr_peek(p, parts)->pos;
        uint32_t end = before.offset + before.length;
        if (!memchr(before.script->text.data + end, '\n', next.offset - end)) break;
        length += tr_peek(p, parts)->value.length;
    }
    char *text = tr_arena_alloc(p->arena, length);
    for (char *end = text; parts > 0; parts--) end = tr_bytes_put(end, tr_advance(p)->value);
    return (tr_bytes){text, length};
}

static int count_fraction_digits(tr_bytes text, int max) {
    const char *point = text.length ? memchr(text.data, '.', text.length) : nullptr;
    return point ? (int)TR_MIN(text.data + text.length - point - 1, max) : 0;
}

static void reject_literal(tr_parser *p, const tr_token *token, const char *type, const char *example) {
    tr_parser_fail(p, TR_BAD_SQL, token->pos, tr_arena_printf(p->scratch, "write it like %s '%s'", type, example),
                   "'%.*s' is not a valid %s", TR_BYTES_ARGS(token->value), type);
}

static const tr_expr *read_date(tr_parser *p) {
    const tr_token *token = tr_advance(p);
    int32_t days = 0;
    if (!tr_parse_date(tr_bytes_trim(token->value), &days)) reject_literal(p, token, "DATE", "2024-03-09");
    return make_integer_constant(p, tr_type_from_kind(TR_DATE), days);
}

static const tr_expr *read_time(tr_parser *p) {
    const tr_token *token = tr_advance(p);
    tr_bytes text = tr_bytes_trim(token->value);
    int32_t ms = 0;
    if (!tr_parse_time(text, &ms)) reject_literal(p, token, "TIME", "08:07:06");
    return make_integer_constant(p, tr_type_make_sized(p->arena, TR_TIME, count_fraction_digits(text, 3)), ms);
}

static const tr_expr *read_timestamp(tr_parser *p, tr_type_kind kind) {
    const tr_token *token = tr_advance(p);
    tr_bytes text = tr_bytes_trim(token->value);
    tr_parsed_timestamp parsed = {0};
    if (!tr_parse_timestamp(text, &parsed) || parsed.has_offset) {
        reject_literal(p, token, "TIMESTAMP", "2024-03-09 08:07:06.500");
        parsed = (tr_parsed_timestamp){0};
    }
    const tr_type *type = tr_type_make_sized(p->arena, kind, count_fraction_digits(text, 9));
    tr_vector value = tr_vector_make(p->arena, tr_type_with_nullability(p->arena, type, false), 1);
    tr_timestamp_store(type, value.values, parsed.local);
    return tr_expr_make_constant(p->arena, &value, 0);
}

const tr_expr *tr_read_datetime_literal(tr_parser *p, tr_type_kind kind) {
    return kind == TR_DATE ? read_date(p) : kind == TR_TIME ? read_time(p) : read_timestamp(p, kind);
}

static const tr_expr *read_uuid(tr_parser *p) {
    const tr_token *token = tr_advance(p);
    tr_bytes uuid = {};
    if (!tr_parse_uuid(p->scratch, token->value, &uuid))
        reject_literal(p, token, "UUID", "0d9f6c1e-52b7-4a83-9c40-7be1a2f35d68");
    const tr_type *type = tr_type_with_nullability(p->arena, tr_type_from_kind(TR_UUID), false);
    return tr_expr_make_constant(p->arena, &(tr_vector){type, 1, &uuid}, 0);
}

/* A type's name is a column's unless a string follows it. */
static bool accept_before_string(tr_parser *p, const char *phrase, int words) {
    return tr_peek(p, words)->kind == TR_TOKEN_STRING && tr_accept(p, phrase);
}

static const tr_expr *try_constant(tr_parser *p) {
    tr_token_kind kind = tr_peek(p, 0)->kind;
    if (kind == TR_TOKEN_NUMBER || (tr_is_ahead(p, 0, "-") && tr_peek(p, 1)->kind == TR_TOKEN_NUMBER))
        return read_number(p);
    if (kind == TR_TOKEN_STRING) return tr_expr_make_string(p->arena, read_continued_literal(p));
    if (kind == TR_TOKEN_BINARY) return tr_expr_make_binary(p->arena, read_continued_literal(p));
    if (tr_accept(p, "NULL")) return tr_expr_make_null(p->arena, tr_type_from_kind(TR_NULL));
    if (tr_accept(p, "TRUE")) return tr_expr_make_boolean(p->arena, true);
    if (tr_accept(p, "FALSE")) return tr_expr_make_boolean(p->arena, false);
    if (tr_accept(p, "UNKNOWN")) return tr_expr_make_null(p->arena, tr_type_from_kind(TR_BOOLEAN));
    if (accept_before_string(p, "UUID", 1)) return read_uuid(p);
    if (accept_before_string(p, "DATE", 1)) return read_date(p);
    if (accept_before_string(p, "TIME", 1)) return read_time(p);
    if (accept_before_string(p, "TIMESTAMP", 1)) return read_timestamp(p, TR_TIMESTAMP);
    /* As in Flink, this is the time in UTC, whatever the session's zone. */
    if (accept_before_string(p, "TIMESTAMP WITH LOCAL TIME ZONE", 5)) return read_timestamp(p, TR_TIMESTAMP_LTZ);
    return nullptr;
}

const tr_ast *tr_try_literal(tr_parser *p) {
    int first = p->position;
    const tr_expr *constant = try_constant(p);
    return constant ? tr_make_constant(p, tr_get_span_since(p, first), constant) : tr_try_interval(p);
}
