/* general_functions.c: the operators, and the functions on strings, arrays and groups. */
#include "base/cleanup.h"
#include "base/memory.h"
#include "expr/text/regex.h"
#include "expr/text/utf8.h"
#include "service/postgres/catalog/functions.h"
#include "service/postgres/catalog/lexer.h"

static constexpr size_t REGEX_BYTES = 1 << 20; /* An estimate, with its matching stack. */

static bool has_name(const pg_call *call, const char *names) { return tr_pgc_contains_word(names, call->expr->name); }
static tr_bytes get_text(const pg_call *call, int index) { return tr_bytes_from_string(call->arguments[index].text); }
static pg_value copy_text(const pg_call *call, tr_bytes text) {
    return pg_make_text(tr_pgc_copy_text(call->context, text));
}
static int compare_arguments(const pg_call *call, int first, int second) {
    return tr_pgc_compare(call->context, call->arguments[first], call->arguments[second]);
}

/* ---- Logic and numbers ---- */

static pg_value evaluate_comparison(const pg_call *call) {
    const int order = compare_arguments(call, 0, 1);
    return pg_make_bool(has_name(call, order < 0 ? "< <= <> !=" : order > 0 ? "> >= <> !=" : "= <= >="));
}

static pg_value evaluate_between(const pg_call *call) {
    return pg_make_bool(compare_arguments(call, 0, 1) >= 0 && compare_arguments(call, 0, 2) <= 0);
}

static pg_value evaluate_not(const pg_call *call) { return pg_make_bool(!call->arguments[0].integer); }
static pg_value evaluate_is_null(const pg_call *call) { return pg_make_bool(pg_is_null(call->arguments[0])); }
static pg_value evaluate_is_distinct(const pg_call *call) { return pg_make_bool(compare_arguments(call, 0, 1)); }
static pg_value evaluate_nullif(const pg_call *call) {
    return compare_arguments(call, 0, 1) ? call->arguments[0] : PG_NULL;
}

[[noreturn]] static void raise_overflow(const pg_call *call) {
    tr_pgc_raise(TR_BAD_DATA, call->expr->pos, "the result is out of range for type bigint");
}

static pg_value evaluate_arithmetic(const pg_call *call) {
    const int64_t a = call->arguments[0].integer, b = call->arguments[1].integer;
    if (has_name(call, "/ %") && !b) tr_pgc_raise(TR_BAD_DATA, call->expr->pos, "division by zero");
    if (has_name(call, ">>") && (b < 0 || b > 63)) raise_overflow(call);
    tr_int128 result = a;
    switch (*call->expr->name) {
    case '+': result += b; break;
    case '-': result -= b; break;
    case '*': result *= b; break;
    case '/': result /= b; break;
    case '%': result %= b; break;
    case '&': result &= b; break;
    case '|': result |= b; break;
    default: result >>= b;
    }
    if (result != (int64_t)result) raise_overflow(call);
    return tr_pgc_cast(call->context, pg_make_integer((int64_t)result), PG_INT8, call->expr->type, call->expr->pos);
}

static pg_value find_extreme(const pg_call *call, const pg_value *values, int count) {
    const int sign = has_name(call, "max greatest bool_or") ? 1 : -1;
    pg_value extreme = PG_NULL;
    for (int i = 0; i < count; i++)
        if (pg_is_null(extreme) ||
            (!pg_is_null(values[i]) && sign * TR_COMPARE(tr_pgc_compare(call->context, values[i], extreme), 0) > 0))
            extreme = values[i];
    return extreme;
}

static pg_value evaluate_greatest(const pg_call *call) { return find_extreme(call, call->arguments, call->count); }

/* ---- Patterns ---- */

static pg_value evaluate_like(const pg_call *call) {
    const tr_bytes text = get_text(call, 0), pattern = get_text(call, 1);
    const char *escape = call->count > 2 ? call->arguments[2].text : "\\";
    if (strlen(escape) > 1) tr_pgc_raise_unsupported(call->expr->pos, "an ESCAPE of more than one byte");
    const bool ignores_case = strchr(call->expr->name, '*'), is_negated = *call->expr->name == '!';
    size_t offset = 0, pattern_offset = 0, retry_offset = 0, retry_pattern_offset = 0;
    while (offset < text.length || pattern_offset < pattern.length) {
        tr_pgc_count_step(call->context);
        const bool is_escaped = pattern_offset + 1 < pattern.length && pattern.data[pattern_offset] == *escape;
        const char expected = pattern.data[pattern_offset + is_escaped], actual = text.data[offset];
        if (expected == '%' && !is_escaped) {
            retry_pattern_offset = ++pattern_offset;
            retry_offset = offset;
        } else if (actual && expected == '_' && !is_escaped) {
            offset = tr_utf8_advance(text, offset, 1);
            pattern_offset++;
        } else if (actual && (ignores_case ? tr_ascii_lower(expected) == tr_ascii_lower(actual) : expected == actual)) {
            offset++;
            pattern_offset += 1 + is_escaped;
        } else if (retry_pattern_offset && retry_offset < text.length) {
            offset = retry_offset = tr_utf8_advance(text, retry_offset, 1);
            pattern_offset = retry_pattern_offset;
        } else {
            return pg_make_bool(is_negated);
        }
    }
    return pg_make_bool(!is_negated);
}

static pg_value evaluate_regex(const pg_call *call) {
    pg_context *context = call->context;
    pg_expr *expr = call->expr;
    const char *pattern = call->arguments[1].text;
    tr_error err;
    if (!expr->pattern || strcmp(expr->pattern, pattern) != 0) {
        tr_pgc_count_bytes(context, REGEX_BYTES + strlen(pattern));
        const char *source = tr_arena_printf(context->arena, "(?s%s)%s", strchr(expr->name, '*') ? "i" : "", pattern);
        if (tr_regex_compile(context->arena, tr_bytes_from_string(source), &expr->regex, &err) != TR_OK)
            tr_unwind(&err);
        tr_arena_on_destroy(context->arena, tr_regex_release, expr->regex);
        const char *problem = tr_regex_get_error(expr->regex);
        if (problem) tr_pgc_raise(TR_BAD_DATA, expr->pos, "invalid regular expression '%.200s': %s", pattern, problem);
        expr->pattern = pattern;
    }
    tr_pgc_check_interrupts(context);
    tr_regex_scan scan = {get_text(call, 0)};
    if (tr_regex_next(expr->regex, &scan, &err) != TR_OK) tr_unwind(&err);
    return pg_make_bool(scan.found != (*expr->name == '!'));
}

/* ---- Strings. Only ASCII letters have a case, as in the C locale that pg_database reports. ---- */

/* Skips NULLs. */
static pg_value join_text(const pg_call *call, const pg_value *values, int count, pg_type type, const char *separator) {
    TR_SCOPED_BUFFER(text);
    for (int i = 0, joined_count = 0; i < count; i++) {
        if (pg_is_null(values[i])) continue;
        if (joined_count++) tr_pgc_append_text(&text, separator);
        tr_pgc_append_text(&text, tr_pgc_cast(call->context, values[i], type, PG_TEXT, call->expr->pos).text);
    }
    return tr_pgc_copy_buffer(call->context, &text);
}

static pg_value evaluate_concat(const pg_call *call) {
    return join_text(call, call->arguments, call->count, PG_TEXT, "");
}

static pg_value evaluate_lower(const pg_call *call) {
    return pg_make_text(tr_pgc_fold_case(call->context, get_text(call, 0)));
}

static pg_value evaluate_upper(const pg_call *call) {
    const tr_bytes text = get_text(call, 0);
    char *upper = tr_pgc_allocate(call->context, text.length + 1);
    for (size_t i = 0; i < text.length; i++)
        upper[i] = (char)(text.data[i] & (tr_is_letter(text.data[i]) ? ~0x20 : ~0));
    return pg_make_text(upper);
}

static pg_value evaluate_length(const pg_call *call) {
    return pg_make_integer((int64_t)tr_utf8_count_characters(get_text(call, 0)));
}

/* The characters with indexes from `start` to below `end`. */
static pg_value slice_text(const pg_call *call, tr_int128 start, tr_int128 end) {
    const tr_bytes text = get_text(call, 0);
    const size_t first = tr_utf8_advance(text, 0, (size_t)TR_MIN(TR_MAX(start, 0), INT32_MAX));
    const size_t last = tr_utf8_advance(text, 0, (size_t)TR_MIN(TR_MAX(end, 0), INT32_MAX));
    return copy_text(call, (tr_bytes){text.data + first, TR_MAX(first, last) - first});
}

static pg_value evaluate_substring(const pg_call *call) {
    const tr_int128 start = (tr_int128)call->arguments[1].integer - 1;
    return slice_text(call, start, call->count > 2 ? start + call->arguments[2].integer : INT32_MAX);
}

static pg_value evaluate_left(const pg_call *call) {
    const tr_int128 count = call->arguments[1].integer, length = evaluate_length(call).integer;
    if (has_name(call, "left")) return slice_text(call, 0, count < 0 ? length + count : count);
    return slice_text(call, count < 0 ? -count : length - count, length);
}

static pg_value evaluate_strpos(const pg_call *call) {
    const char *text = call->arguments[0].text, *match = strstr(text, call->arguments[1].text);
    return pg_make_integer(match ? (int64_t)tr_utf8_count_characters((tr_bytes){text, (size_t)(match - text)}) + 1 : 0);
}

static pg_value evaluate_trim(const pg_call *call) {
    const tr_bytes characters = call->count > 1 ? get_text(call, 1) : TR_BYTES(" ");
    if (!tr_is_ascii(characters)) tr_pgc_raise_unsupported(call->expr->pos, "trimming characters outside ASCII");
    const char *start = call->arguments[0].text;
    if (!has_name(call, "rtrim")) start += strspn(start, characters.data);
    size_t length = strlen(start);
    for (; !has_name(call, "ltrim") && length && strchr(characters.data, start[length - 1]); length--)
        tr_pgc_count_step(call->context);
    return copy_text(call, (tr_bytes){start, length});
}

static pg_value split_text(const pg_call *call) {
    const tr_bytes separator = get_text(call, 1);
    pg_values parts = {};
    const char *start = call->arguments[0].text;
    for (const char *end; separator.length && (end = strstr(start, separator.data)); start = end + separator.length)
        PG_PUSH(call->context, parts, copy_text(call, (tr_bytes){start, (size_t)(end - start)}));
    if (*call->arguments[0].text) PG_PUSH(call->context, parts, pg_make_text(start));
    return pg_make_array(parts);
}

static pg_value evaluate_replace(const pg_call *call) {
    const pg_value parts = split_text(call);
    return join_text(call, parts.items, parts.count, PG_TEXT, call->arguments[2].text);
}

static pg_value evaluate_split_part(const pg_call *call) {
    const pg_value parts = split_text(call);
    const int64_t number = call->arguments[2].integer, index = number < 0 ? parts.count + number : number - 1;
    return index >= 0 && index < parts.count ? parts.items[index] : pg_make_text("");
}

static pg_value evaluate_quote(const pg_call *call) {
    TR_SCOPED_BUFFER(text);
    if (has_name(call, "quote_ident"))
        tr_pgc_write_identifier(&text, call->arguments[0].text);
    else
        tr_pgc_write_quoted(&text, call->arguments[0].text, '\'');
    return tr_pgc_copy_buffer(call->context, &text);
}

static pg_value evaluate_parse_ident(const pg_call *call) {
    pg_values names = {};
    for (const pg_token *token = tr_pgc_tokenize(call->context, get_text(call, 0)); pg_is_name_token(token);
         token += 2) {
        PG_PUSH(call->context, names, pg_make_text(token->text));
        if (token[1].kind == PG_END_TOKEN) return pg_make_array(names);
        if (!tr_pgc_token_matches(token + 1, ".")) break;
    }
    tr_pgc_raise(TR_BAD_DATA, call->expr->pos, "'%.200s' is not a valid identifier", call->arguments[0].text);
}

static pg_value evaluate_format(const pg_call *call) {
    if (pg_is_null(call->arguments[0])) return PG_NULL;
    TR_SCOPED_BUFFER(text);
    int index = 1;
    for (const char *at = call->arguments[0].text; *at; at++) {
        if (*at != '%' || *++at == '%') {
            tr_buffer_add_char(&text, *at);
            continue;
        }
        if (*at != 's' && *at != 'I') tr_pgc_raise_unsupported(call->expr->pos, "a format other than %s and %I");
        if (index == call->count) tr_pgc_raise(TR_BAD_DATA, call->expr->pos, "format() has too few arguments");
        const pg_value argument = call->arguments[index++];
        (*at == 'I' ? tr_pgc_write_identifier : tr_pgc_append_text)(&text, pg_is_null(argument) ? "" : argument.text);
    }
    return tr_pgc_copy_buffer(call->context, &text);
}

/* ---- Arrays ---- */

static pg_value evaluate_subscript(const pg_call *call) {
    const pg_value array = call->arguments[0];
    const tr_int128 index = (tr_int128)call->arguments[1].integer - pg_get_lower_bound(array);
    return index >= 0 && index < array.count ? array.items[index] : PG_NULL;
}

static pg_value evaluate_array_bound(const pg_call *call) {
    const pg_value array = call->arguments[0];
    if (!array.count || call->arguments[1].integer != 1) return PG_NULL;
    if (has_name(call, "array_length")) return pg_make_integer(array.count);
    return pg_make_integer(pg_get_lower_bound(array) + (has_name(call, "array_upper") ? array.count - 1 : 0));
}

static pg_value evaluate_array_position(const pg_call *call) {
    const pg_value array = call->arguments[0];
    for (int i = 0; i < array.count; i++)
        if (tr_pgc_compare(call->context, array.items[i], call->arguments[1]) == 0)
            return pg_make_integer(i + pg_get_lower_bound(array));
    return PG_NULL;
}

static pg_value evaluate_array_cat(const pg_call *call) {
    const pg_value a = call->arguments[0], b = call->arguments[1];
    if (pg_is_null(a) || pg_is_null(b)) return pg_is_null(a) ? b : a;
    pg_values items = {};
    for (int i = 0; i < a.count + b.count; i++)
        PG_PUSH(call->context, items, i < a.count ? a.items[i] : b.items[i - a.count]);
    return pg_make_array(items);
}

static pg_value evaluate_array_remove(const pg_call *call) {
    const pg_value array = call->arguments[0];
    pg_values items = {};
    for (int i = 0; i < array.count; i++)
        if (tr_pgc_compare(call->context, array.items[i], call->arguments[1]) != 0)
            PG_PUSH(call->context, items, array.items[i]);
    return pg_is_null(array) ? PG_NULL : pg_make_array(items);
}

/* Also string_agg. */
static pg_value evaluate_array_to_string(const pg_call *call) {
    const pg_value array = call->arguments[0], separator = call->arguments[1];
    return join_text(call, array.items, array.count, pg_get_scalar_type(call->expr->arguments.items[0]->type),
                     pg_is_null(separator) ? "" : separator.text);
}

static pg_value get_first_argument(const pg_call *call) { return call->arguments[0]; }
static pg_value get_element_count(const pg_call *call) { return pg_make_integer(call->arguments[0].count); }

static pg_value make_series(const pg_call *call, int64_t first, int64_t last, int64_t step) {
    if (!step) tr_pgc_raise(TR_BAD_DATA, call->expr->pos, "the step of generate_series() must not be 0");
    pg_values items = {};
    for (tr_int128 number = first; step > 0 ? number <= last : number >= last; number += step)
        PG_PUSH(call->context, items, pg_make_integer((int64_t)number));
    return pg_make_array(items);
}

static pg_value evaluate_generate_series(const pg_call *call) {
    const pg_value *arguments = call->arguments;
    return make_series(call, arguments[0].integer, arguments[1].integer, call->count > 2 ? arguments[2].integer : 1);
}

static pg_value evaluate_generate_subscripts(const pg_call *call) {
    const int first = pg_get_lower_bound(call->arguments[0]);
    return call->arguments[1].integer == 1 ? make_series(call, first, first + call->arguments[0].count - 1, 1)
                                           : PG_NULL;
}

static pg_value evaluate_expand_array(const pg_call *call) {
    pg_values records = {};
    for (int i = 0; i < call->arguments[0].count; i++) {
        pg_value *fields = PG_NEW_ARRAY(call->context, pg_value, 2);
        fields[0] = call->arguments[0].items[i];
        fields[1] = pg_make_integer(i + 1);
        PG_PUSH(call->context, records, pg_make_array((pg_values){fields, 2}));
    }
    return pg_make_array(records);
}

/* ---- Aggregates ---- */

static pg_value evaluate_extreme(const pg_call *call) {
    return find_extreme(call, call->arguments[0].items, call->arguments[0].count);
}

static pg_value evaluate_sum(const pg_call *call) {
    int64_t sum = 0;
    for (int i = 0; i < call->arguments[0].count; i++)
        if (__builtin_add_overflow(sum, call->arguments[0].items[i].integer, &sum)) raise_overflow(call);
    return pg_make_integer(sum);
}

const pg_function tr_pgc_general_functions[] = {
    {"= <> != < <= > >=", "b:xx", evaluate_comparison},
    {"between", "b:xxx", evaluate_between},
    {"not", "b:b", evaluate_not},
    {"is_null", "b:*", evaluate_is_null, PG_ACCEPTS_NULL},
    {"is_distinct", "b:xx", evaluate_is_distinct, PG_ACCEPTS_NULL},
    {"nullif", "x:xx", evaluate_nullif, PG_ACCEPTS_NULL},
    {"greatest least", "x:x+", evaluate_greatest, PG_ACCEPTS_NULL},
    {"+ - * / % & | >>", "d:dd", evaluate_arithmetic},

    {"~~ !~~ ~~* !~~*", "b:tt|t", evaluate_like},
    {"~ !~ ~* !~*", "b:tt", evaluate_regex},
    {"||", "t:tt", evaluate_concat},
    {"|| array_cat", "X:XX", evaluate_array_cat, PG_ACCEPTS_NULL},
    {"||", "t:##", evaluate_concat},
    {"concat", "t:#+", evaluate_concat, PG_ACCEPTS_NULL},
    {"lower", "t:t", evaluate_lower},
    {"upper", "t:t", evaluate_upper},
    {"length char_length", "i:t", evaluate_length},
    {"substring substr", "t:ti|i", evaluate_substring},
    {"left right", "t:ti", evaluate_left},
    {"strpos", "i:tt", evaluate_strpos},
    {"btrim ltrim rtrim", "t:t|t", evaluate_trim},
    {"replace", "t:ttt", evaluate_replace},
    {"split_part", "t:tti", evaluate_split_part},
    {"string_to_array", "T:tt", split_text},
    {"quote_ident quote_literal", "t:#", evaluate_quote},
    {"parse_ident", "T:t", evaluate_parse_ident},
    {"format", "t:#+", evaluate_format, PG_ACCEPTS_NULL},
    {"json_build_object", "t:*+", nullptr, PG_ACCEPTS_NULL},

    {"[]", "x:Xi", evaluate_subscript},
    {"array_length array_lower array_upper", "i:Xi", evaluate_array_bound},
    {"array_position", "i:Xx", evaluate_array_position},
    {"array_remove", "X:Xx", evaluate_array_remove, PG_ACCEPTS_NULL},
    {"array_to_string", "t:Xt", evaluate_array_to_string},
    {"cardinality", "i:X", get_element_count},
    {"unnest", "x:X", get_first_argument, PG_SET_RETURNING},
    {"generate_series", "d:dd|d", evaluate_generate_series, PG_SET_RETURNING},
    {"generate_subscripts", "i:Xi", evaluate_generate_subscripts, PG_SET_RETURNING},
    {"_pg_expandarray", "r:L", evaluate_expand_array, PG_SET_RETURNING},

    {"count", "l:*", get_element_count, PG_AGGREGATE},
    {"sum", "l:l", evaluate_sum, PG_AGGREGATE},
    {"min max", "x:x", evaluate_extreme, PG_AGGREGATE},
    {"bool_and bool_or every", "b:b", evaluate_extreme, PG_AGGREGATE},
    {"array_agg", "X:x", get_first_argument, PG_AGGREGATE},
    {"string_agg", "t:tt", evaluate_array_to_string, PG_AGGREGATE},
    {},
};

const pg_function *tr_pgc_find_function(const pg_function *table, const char *name) {
    for (; table->names; table++)
        if (tr_pgc_contains_word(table->names, name)) return table;
    return nullptr;
}

const pg_function *tr_pgc_find_first_overload(const char *name) {
    const pg_function *function = tr_pgc_find_function(tr_pgc_general_functions, name);
    return function ? function : tr_pgc_find_function(tr_pgc_system_functions, name);
}
