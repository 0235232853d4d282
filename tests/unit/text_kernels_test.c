/* Text from outside can be anything. These tests hand the text kernels malformed UTF-8 and broken patterns, each value
 * in a heap block of its own so that the sanitizers see any read past its end. */
#include <regex.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "expr/evaluator.h"
#include "expr/text/date_pattern.h"
#include "expr/text/json_tree.h"
#include "expr/text/utf8.h"
#include "test.h"

enum { COLUMNS = 3 };

typedef struct {
    const char *const *items;
    size_t count;
} fragments;
#define FRAGMENTS(...) ((fragments){(const char *const[]){__VA_ARGS__}, TR_COUNT(((const char *const[]){__VA_ARGS__}))})

static tr_bytes make_random_text(tr_random *random, fragments from, uint64_t max) {
    tr_buffer text = {0};
    for (uint64_t left = tr_random_next_below(random, max + 1); left > 0; left--)
        tr_buffer_add_string(&text, from.items[tr_random_next_below(random, from.count)]);
    tr_bytes exact = {text.length ? tr_alloc(text.length) : nullptr, text.length};
    tr_bytes_put((char *)exact.data, tr_buffer_get_bytes(&text));
    tr_buffer_free(&text);
    return exact;
}

/* In `shape`, a digit is that text column, n a number, a comma itself, and a capital the keyword with that initial. */
static tr_evaluator *create_evaluator(tr_arena *arena, const tr_context *context, const char *name, const char *shape) {
    tr_fields columns = {0};
    for (int i = 0; i < COLUMNS; i++) TR_PUSH(arena, columns, (tr_field){"c", tr_type_from_kind(TR_VARCHAR)});
    tr_exprs args = {0};
    for (; *shape; shape++) {
        const char *keyword = *shape == 'N' ? "NULL" : *shape == 'V' ? "VALUE" : *shape == ',' ? "," : "CONDITIONAL";
        TR_PUSH(arena, args,
                tr_is_digit(*shape) ? tr_expr_make_column(arena, tr_type_make_row(arena, columns), *shape - '0')
                : *shape == 'n'     ? tr_expr_make_integer(arena, tr_type_from_kind(TR_INT), 3)
                                    : tr_expr_make_string(arena, tr_bytes_from_string(keyword)));
    }
    tr_error err;
    const tr_expr *call = nullptr;
    assert_ok(tr_expr_make_call(arena, name, args, (tr_pos){0}, &call, &err));
    return tr_evaluator_create_one(call, context);
}

static tr_status run_kernel(tr_arena *arena, tr_evaluator *evaluator, tr_bytes texts[COLUMNS], tr_vector *result) {
    tr_error err;
    tr_batch batch = tr_batch_make(arena, COLUMNS, 1);
    for (int i = 0; i < COLUMNS; i++) batch.columns[i] = (tr_vector){tr_type_from_kind(TR_VARCHAR), 1, &texts[i]};
    tr_status status = tr_evaluate(evaluator, &batch, arena, result, &err);
    if (status == TR_OK) *result = tr_vector_copy(arena, result, nullptr);
    return status;
}

static void free_texts(tr_bytes texts[COLUMNS]) {
    for (int i = 0; i < COLUMNS; i++) free((char *)texts[i].data);
}

/* Each call is "NAME:shape". The first column is made of `subjects`, the others of `patterns`. */
static void check_no_crash(tr_arena *arena, fragments calls, fragments subjects, fragments patterns, int trials) {
    tr_context context = {.zone = tr_zone_get_utc()};
    tr_random random = {5};
    for (size_t i = 0; i < calls.count; i++) {
        tr_arena_reset(arena);
        const char *shape = strchr(calls.items[i], ':') + 1;
        const char *name =
            tr_arena_copy_string(arena, (tr_bytes){calls.items[i], (size_t)(shape - 1 - calls.items[i])});
        tr_evaluator *evaluator = create_evaluator(arena, &context, name, shape);
        int results = 0;
        for (int trial = 0; trial < trials; trial++) {
            tr_bytes texts[] = {make_random_text(&random, subjects, 8), make_random_text(&random, patterns, 6),
                                make_random_text(&random, patterns, 1)};
            tr_vector result;
            results += run_kernel(arena, evaluator, texts, &result) == TR_OK && !tr_is_null(&result, 0);
            free_texts(texts);
        }
        tr_evaluator_destroy(evaluator);
        if (results == 0) fail_msg("%s never gave a value", name);
    }
}

#define MALFORMED "\x80", "\xC3", "\xE6\x9D", "\xF0\x9F\x98", "\xFF", "\xED\xA0\x80", "é", "😀"

static void string_functions_take_malformed_text(void **state) {
    fragments pieces =
        FRAGMENTS(MALFORMED, "a", "Σ", " ", "%", "_", "%C3", "1.", "http://a@b:", "?a=", "0123456789abcdef", "\"");
    check_no_crash(*state,
                   FRAGMENTS("CHAR_LENGTH:0", "SUBSTRING:0nn", "LEFT:0n", "RIGHT:0n", "BTRIM:01", "POSITION:20n",
                             "INSTR:02nn", "UPPER:0", "LOWER:0", "INITCAP:0", "LPAD:2n1", "RPAD:0n1", "REPLACE:021",
                             "OVERLAY:01n", "TRANSLATE:012", "REVERSE:0", "SPLIT:02", "SPLIT_INDEX:02n",
                             "STR_TO_MAP:022", "LIKE:012", "IS_ALPHA:0", "IS_DECIMAL:0", "URL_DECODE:0", "URL_ENCODE:0",
                             "UNHEX:0", "JSON_QUOTE:0", "JSON_UNQUOTE:0", "CONCAT_WS:012", "MD5:0"),
                   pieces, pieces, 300);
}

static void patterns_take_malformed_text(void **state) {
    fragments subjects = FRAGMENTS(MALFORMED, "a", "b", "\r\n", "0123456789abcdef");
    check_no_crash(*state, FRAGMENTS("REGEXP_REPLACE:012", "REGEXP_INSTR:01", "SIMILAR TO:01"), subjects,
                   FRAGMENTS(MALFORMED, "a", ".", "*", "?", "(", ")", "[", "]", "^", "$", "\\", "&&", "-", "{2", "}",
                             "(?i", "(?<", "=", "\\b", "\\p{", "\\Q", "\\1", "\\u", "|", "(?x)", "#"),
                   1500);
    check_no_crash(*state, FRAGMENTS("PRINTF:10n"), subjects,
                   FRAGMENTS(MALFORMED, "%", "%s", "%2$", "S", "d", "x", "c", "-", "0", ".", "2", "<", ","), 1500);
    check_no_crash(
        *state, FRAGMENTS("TO_TIMESTAMP:01", "UNIX_TIMESTAMP:01", "TO_DATE:01", "TO_DATE:0", "FROM_UNIXTIME:n1"),
        FRAGMENTS("\xC3", "2024", "999999999", "-", "1", "Mar", "+01", " "),
        FRAGMENTS("\xC3", "y", "yyyy", "M", "d", "D", "w", "H", "S", "n", "X", "E", "-", "'", "[", "]"), 1500);
}

static void json_functions_take_malformed_text(void **state) {
    fragments documents = FRAGMENTS("{\"a\":[1,{\"a\":2.50}],\"b\":\"\\u00e9\x80\"}", "[0,[1],{\"a\":\"x\"}]", "[", "]",
                                    "{", "\"", "\\", ":", ",", "-1e", "9", "null");
    check_no_crash(*state, FRAGMENTS("IS JSON:0V", "TRY_PARSE_JSON:0", "JSON_VALUE:01NN2N2", "JSON_QUERY:01NCNN"),
                   documents,
                   FRAGMENTS("$", "$..", ".a", ".*", "[*]", "[-1]", "[1:]", "[", "]", "['a','b']", "'", "\\", "[?(@.a",
                             " > 1)]", " in [2.5])]", "!", ".sum()", "\xC3"),
                   3000);
}

static const char *translate_like_to_posix(tr_arena *arena, tr_bytes pattern) {
    const char *posix = "^";
    for (size_t at = 0; at < pattern.length; at++) {
        char c = pattern.data[at];
        posix = tr_arena_printf(arena, "%s%s", posix, c == '%' ? ".*" : c == '_' ? "." : (char[]){c, '\0'});
    }
    return tr_arena_printf(arena, "%s$", posix);
}

static void like_agrees_with_the_c_library(void **state) {
    tr_context context = {.zone = tr_zone_get_utc()};
    tr_evaluator *like = create_evaluator(*state, &context, "LIKE", "01");
    tr_random random = {6};
    for (int trial = 0; trial < 3000; trial++) {
        tr_bytes texts[COLUMNS] = {make_random_text(&random, FRAGMENTS("a", "b", "aaaaab"), 7),
                                   make_random_text(&random, FRAGMENTS("a", "b", "%", "%", "_"), 7)};
        regex_t posix;
        tr_vector result;
        assert_int_equal(regcomp(&posix, translate_like_to_posix(*state, texts[1]), REG_NOSUB), 0);
        assert_int_equal(run_kernel(*state, like, texts, &result), TR_OK);
        assert_int_equal(tr_is_true(&result, 0),
                         regexec(&posix, tr_arena_copy_string(*state, texts[0]), 0, nullptr, 0) == 0);
        regfree(&posix);
        free_texts(texts);
    }
    tr_evaluator_destroy(like);
}

static void searching_agrees_with_memmem(void **state) {
    tr_random random = {7};
    for (int trial = 0; trial < 5000; trial++) {
        fragments letters = FRAGMENTS("a", "b", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa");
        tr_bytes texts[COLUMNS] = {make_random_text(&random, letters, 12), make_random_text(&random, letters, 3)};
        tr_bytes text = texts[0], needle = texts[1];
        tr_search search = tr_search_start(text, needle, 0);
        for (size_t from = 0, at = 0; text.length && needle.length && at != TR_NOT_FOUND; from = at + needle.length) {
            const char *expected = memmem(text.data + from, text.length - from, needle.data, needle.length);
            at = tr_search_next(&search);
            assert_int_equal(at, expected ? (size_t)(expected - text.data) : TR_NOT_FOUND);
        }
        free_texts(texts);
    }
}

static void counting_and_skipping_characters_agree_with_single_steps(void **state) {
    tr_random random = {8};
    for (int trial = 0; trial < 300; trial++) {
        tr_bytes texts[COLUMNS] = {make_random_text(&random, FRAGMENTS(MALFORMED, "abc"), 40)};
        size_t character_count = 0;
        for (size_t at = 0; at < texts[0].length; at = tr_utf8_advance(texts[0], at, 1)) character_count++;
        assert_int_equal(tr_utf8_count_characters(texts[0]), character_count);
        for (size_t count = 0, expected = 0; count < 60; count++, expected = tr_utf8_advance(texts[0], expected, 1))
            assert_int_equal(tr_utf8_advance(texts[0], 0, count), expected);
        free_texts(texts);
    }
}

/* A new evaluator has an empty cache, so it converts no character in place. */
static void case_conversion_of_a_batch_equals_that_of_each_row(void **state) {
    enum { ROW_COUNT = 300 };
    const tr_context context = {.zone = tr_zone_get_utc()};
    const fragments pieces = FRAGMENTS(MALFORMED, "aB", "É", "ß", "Σ", "İ", "ı", "ⱥ", "ḿ", "𐐀", "𐐨", "\xA9", " ");
    tr_random random = {9};
    tr_bytes texts[ROW_COUNT];
    for (size_t row = 0; row < ROW_COUNT; row++) texts[row] = make_random_text(&random, pieces, 3);
    tr_batch batch = tr_batch_make(*state, COLUMNS, ROW_COUNT);
    for (int i = 0; i < COLUMNS; i++) batch.columns[i] = (tr_vector){tr_type_from_kind(TR_VARCHAR), ROW_COUNT, texts};
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        const char *name = is_upper ? "UPPER" : "LOWER";
        tr_evaluator *evaluator = create_evaluator(*state, &context, name, "0");
        tr_vector actual, expected;
        tr_error err;
        assert_ok(tr_evaluate(evaluator, &batch, *state, &actual, &err));
        for (size_t row = 0; row < ROW_COUNT; row++) {
            tr_evaluator *fresh = create_evaluator(*state, &context, name, "0");
            assert_int_equal(run_kernel(*state, fresh, (tr_bytes[COLUMNS]){texts[row]}, &expected), TR_OK);
            assert_true(tr_bytes_equal(tr_get_bytes(&actual, row), tr_get_bytes(&expected, 0)));
            tr_evaluator_destroy(fresh);
        }
        tr_evaluator_destroy(evaluator);
    }
    for (size_t row = 0; row < ROW_COUNT; row++) free((char *)texts[row].data);
}

static void fixed_width_date_parser_matches_general_parser(void **state) {
    static const char *const samples[][2] = {{"yyyy-MM-dd HH:mm:ss.SSS", "2024-02-29 23:59:59.123"},
                                             {"yyyyMMddHHmmssS", "202412310000009"},
                                             {"dd/MM/yyyy'T'HH", "31/04/0001T24"},
                                             {"SSSSSSmm", "12345601"}};
    tr_random random = {10};
    for (size_t round = 0; round < 4000; round++) {
        const char *const *sample = samples[round % TR_COUNT(samples)];
        const tr_date_dialect dialect = round / TR_COUNT(samples) % 2 ? TR_DATES_STRICT : TR_DATES_LENIENT;
        tr_date_pattern pattern;
        tr_error err;
        tr_arena_reset(*state);
        assert_ok(tr_date_pattern_compile(*state, tr_bytes_from_string(sample[0]), dialect, &pattern, &err));
        const tr_bytes text = tr_arena_copy_bytes(*state, tr_bytes_from_string(sample[1]));
        assert_int_equal(pattern.fixed_length, text.length);
        for (uint64_t edits = tr_random_next_below(&random, 3); edits > 0; edits--)
            ((char *)text.data)[tr_random_next_below(&random, text.length)] =
                "012369 -:"[tr_random_next_below(&random, 9)];
        tr_parsed_timestamp actual = {}, expected = {};
        const bool is_valid = tr_date_pattern_parse(&pattern, text, &actual);
        pattern.fixed_length = 0;
        assert_int_equal(is_valid, tr_date_pattern_parse(&pattern, text, &expected));
        assert_int_equal(actual.local.ms, expected.local.ms);
        assert_int_equal(actual.local.sub_ns, expected.local.sub_ns);
    }
}

static void split_index_at_constant_separator_agrees_with_column_separator(void **state) {
    tr_context context = {.zone = tr_zone_get_utc()};
    tr_evaluator *with_column = create_evaluator(*state, &context, "SPLIT_INDEX", "01n");
    tr_evaluator *with_constant = create_evaluator(*state, &context, "SPLIT_INDEX", "0,n");
    tr_random random = {7};
    for (int trial = 0; trial < 3000; trial++) {
        tr_bytes texts[COLUMNS] = {make_random_text(&random, FRAGMENTS(",", "a", "é", "0123456789abcde"), 24),
                                   TR_BYTES(",")};
        tr_vector expected, actual;
        assert_int_equal(run_kernel(*state, with_column, texts, &expected), TR_OK);
        assert_int_equal(run_kernel(*state, with_constant, texts, &actual), TR_OK);
        assert_int_equal(tr_vector_compare(&actual, 0, &expected, 0), 0);
        free((char *)texts[0].data);
    }
    tr_evaluator_destroy(with_column);
    tr_evaluator_destroy(with_constant);
}

static void json_may_nest_as_deep_as_the_limit_and_no_deeper(void **state) {
    enum { DEPTH = TR_JSON_MAX_DEPTH + 1 };
    char text[2 * DEPTH];
    memset(text, '[', DEPTH);
    memset(text + DEPTH, ']', DEPTH);
    tr_json_tree tree = {0};
    assert_null(tr_json_node_parse(*state, (tr_bytes){text + 1, sizeof text - 2}, true, &tree));
    assert_non_null(strstr(tr_json_node_parse(*state, (tr_bytes){text, sizeof text}, true, &tree), "nested"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(string_functions_take_malformed_text),
        arena_test(patterns_take_malformed_text),
        arena_test(json_functions_take_malformed_text),
        arena_test(like_agrees_with_the_c_library),
        arena_test(searching_agrees_with_memmem),
        arena_test(json_may_nest_as_deep_as_the_limit_and_no_deeper),
        arena_test(counting_and_skipping_characters_agree_with_single_steps),
        arena_test(case_conversion_of_a_batch_equals_that_of_each_row),
        arena_test(fixed_width_date_parser_matches_general_parser),
        arena_test(split_index_at_constant_separator_agrees_with_column_separator),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
