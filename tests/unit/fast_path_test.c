/* The decoders' short cuts must agree with the plain way of doing the same. */
#include "test.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/lanes.h"
#include "base/memory.h"
#include "base/random.h"
#include "format/csv/short_number.h"
#include "format/csv/simd_splitter.h"

static bool is_structural(char c, char third) { return (signed char)c < ' ' || c == '"' || c == '\\' || c == third; }

static void every_simd_level_builds_the_same_index(void **state) {
    tr_random random = {1};
    for (int round = 0; round < 60; round++) {
        size_t length = tr_random_next_below(&random, round < 30 ? 200 : 30000),
               rarity = 1 + tr_random_next_below(&random, 300);
        char *text = (char *)tr_arena_alloc_zeroed(*state, length + 64 + TR_INPUT_PADDING) + round;
        for (size_t i = 0; i < length; i++)
            text[i] = (char)(tr_random_next_below(&random, rarity) ? 'a' : tr_random_next(&random));
        for (tr_simd_level method = TR_SIMD_PORTABLE; method <= tr_detect_simd_level(); method++) {
            tr_structural_index index = tr_structural_index_make('"', '\\', round % 2 ? ',' : '"');
            index.simd_level = method;
            tr_structural_index_reset(&index, text, text + length);
            for (const char *at = text; at <= text + length;) {
                const char *expected = at;
                while (!is_structural(*expected, index.characters[2])) expected++;
                tr_structural_index_ensure(&index, at);
                const char *found = tr_find_structural(&index, at);
                assert_ptr_equal(found, TR_MIN(expected, index.indexed_end));
                at = found + (found == expected);
            }
            tr_structural_index_free(&index);
        }
    }
}

/* Long runs of one layout are read in blocks. Each odd record differs from the layout at another step. */
static void json_lines_read_in_blocks_equal_the_written_rows(void **state) {
    enum { ROW_COUNT = 6000 };
    static const struct {
        const char *before_id, *after_id, *after_text, *after_time;
    } layouts[] = {
        {"{\"id\":", ",\"a key of more than sixteen bytes\":1.5,\"text\":\"", "\",\"time\":\"", "\"}\n"},
        {"{\"id\": ", ",\"a key of more than sixteen bytes\":1.5,\"text\":\"", "\",\"time\":\"", "\"}\n"},
        {"{\"id\":", ",\"a key of more than sixteen bytes\":null,\"text\":\"", "\",\"time\":\"", "\"}\n"},
        {"{\"id\":", ",\"a key of more than sixteen bytes\":1.5,\"text\":\"", "\",\n\"time\":\"", "\"}\n"},
        {"{\"id\":", ",\"a key of more than sixteen bytes\":1.5,\"text\":\"", "\",\"time\":\"", "\"}\r\n"},
        {"{\"id\":", ",\"a key of more than sixteen bytes\":1.5,\"text\":\"", "\",\"time\":\"", "\"}"},
    };
    tr_arena *arena = *state;
    tr_random random = {6};
    tr_buffer file = {};
    int64_t *ids = TR_RAW_ARRAY(arena, int64_t, ROW_COUNT);
    tr_bytes *texts = TR_RAW_ARRAY(arena, tr_bytes, ROW_COUNT);
    for (int row = 0; row < ROW_COUNT; row++) {
        const size_t layout = tr_random_next_below(&random, 150) ? 0 : tr_random_next_below(&random, TR_COUNT(layouts));
        const uint64_t id_bits = tr_random_next_below(&random, 500) ? 1 + tr_random_next_below(&random, 53) : 63;
        ids[row] = (int64_t)(tr_random_next(&random) >> (64 - id_bits)) - 1;
        const char *value =
            tr_arena_printf(arena, "%*d%s", (int)tr_random_next_below(&random, row % 2000 < 1000 ? 40 : 300), row,
                            tr_random_next_below(&random, 500) ? "!#" : "é");
        texts[row] = tr_bytes_from_string(value);
        tr_buffer_printf(&file, "%s%lld%s%s%s1970-01-01 00:%02d:%02d.007%s", layouts[layout].before_id,
                         (long long)ids[row], layouts[layout].after_id, value, layouts[layout].after_text,
                         row / 60 % 60, row % 60, layouts[layout].after_time);
    }
    char *text = memcpy(tr_alloc(file.length + TR_INPUT_PADDING), file.data, file.length); /* Without spare capacity. */

    tr_field fields[] = {{"id", tr_type_from_kind(TR_BIGINT)},
                         {"text", tr_type_from_kind(TR_VARCHAR)},
                         {"time", tr_type_make_sized(arena, TR_TIMESTAMP, 3)}};
    const tr_format_spec spec = {&tr_json_format, &(tr_options){},
                                 .row = tr_type_make_row(arena, (tr_fields){fields, TR_COUNT(fields)}),
                                 .projection = tr_ints_make_range(arena, 0, TR_COUNT(fields))};
    tr_error err = {};
    tr_decoder *decoder;
    assert_ok(tr_decoder_create(&spec, &decoder, &err));
    tr_text_cursor cursor = {text, text + file.length, true};
    for (size_t row = 0; row < ROW_COUNT;) {
        tr_decoder_output decoded = tr_decoder_output_make(decoder, arena, 1 + tr_random_next_below(&random, 700));
        decoder->decode(decoder, &cursor, &decoded);
        const tr_batch batch = tr_decoder_output_get_batch(&decoded);
        assert_int_equal(decoded.errors.count, 0);
        assert_int_equal(batch.row_count, TR_MIN(decoded.requested_rows, ROW_COUNT - row));
        for (size_t i = 0; i < batch.row_count; i++, row++) {
            assert_int_equal(TR_VALUES(&batch.columns[0], int64_t)[i], ids[row]);
            assert_true(tr_bytes_equal(tr_get_bytes(&batch.columns[1], i), texts[row]));
            assert_int_equal(TR_VALUES(&batch.columns[2], int64_t)[i], row % 3600 * 1000 + 7);
        }
    }
    assert_int_equal(cursor.line, tr_count_lines(text, cursor.end));
    tr_decoder_destroy(decoder);
    free(text);
    tr_buffer_free(&file);
}

/* Each odd message matches the usual layout up to some point, or completes a record that the previous one starts. */
static void json_messages_read_in_blocks_equal_those_read_singly(void **state) {
    enum { MESSAGE_COUNT = 4000 };
    static const char *const odd_messages[] = {"",
                                               "{\"id\":1,\"text\":\"a\"}\n{\"id\":2,\"text\":\"b\"}",
                                               "{\"id\":1,\"text\":\"a\"}\n",
                                               "[{\"id\":1,\"text\":\"a\"},{\"id\":2,\"text\":\"b\"}]",
                                               "{\"id\":1,\"text\":\"a",
                                               "\"}",
                                               "{\"id\":1,",
                                               "{\"id\":null,\"text\":\"é\\n\"}",
                                               "{\"id\":01,\"text\":\"a\"}",
                                               "{\"text\":\"a\",\"id\":1}",
                                               nullptr};
    tr_arena *arena = *state;
    tr_random random = {7};
    tr_bytes *messages = TR_NEW_ARRAY(arena, tr_bytes, MESSAGE_COUNT);
    for (int i = 0; i < MESSAGE_COUNT; i++) {
        const char *text = tr_random_next_below(&random, i < MESSAGE_COUNT / 2 ? 100 : 4)
                               ? tr_arena_printf(arena, "{\"id\":%d,\"text\":\"%*d\"}", i - 50, i % 200, i)
                               : odd_messages[tr_random_next_below(&random, TR_COUNT(odd_messages))];
        if (text) messages[i] = tr_bytes_from_string(text);
    }
    tr_options options = {};
    tr_options_set(&options, arena, (tr_option){"json.ignore-parse-errors", "true"});
    tr_field fields[] = {{"id", tr_type_from_kind(TR_BIGINT)}, {"text", tr_type_from_kind(TR_VARCHAR)}};
    const tr_format_spec spec = {&tr_json_format, &options,
                                 .row = tr_type_make_row(arena, (tr_fields){fields, TR_COUNT(fields)}),
                                 .projection = tr_ints_make_range(arena, 0, TR_COUNT(fields)), .is_message_mode = true};
    tr_error err = {};
    tr_decoder *reference, *decoder;
    assert_ok(tr_decoder_create(&spec, &reference, &err));
    assert_ok(tr_decoder_create(&spec, &decoder, &err));
    tr_decoder_output expected = tr_decoder_output_make(reference, arena, 1),
                      actual = tr_decoder_output_make(decoder, arena, 1);
    size_t total_simple_count = 0;
    for (size_t i = 0; i < MESSAGE_COUNT;) {
        const size_t simple_count = decoder->decode_simple_messages(decoder, messages + i, MESSAGE_COUNT - i, &actual);
        total_simple_count += simple_count;
        if (!simple_count) assert_ok(tr_decode_message(decoder, messages[i], &actual, &err));
        for (const size_t end = i + TR_MAX(simple_count, 1); i < end; i++)
            assert_ok(tr_decode_message(reference, messages[i], &expected, &err));
        assert_int_equal(actual.row_count, expected.row_count);
        assert_int_equal(actual.errors.count, expected.errors.count);
    }
    assert_true(total_simple_count > MESSAGE_COUNT / 2 || tr_detect_simd_level() < TR_SIMD_AVX2);
    const tr_batch expected_rows = tr_decoder_output_get_batch(&expected),
                   actual_rows = tr_decoder_output_get_batch(&actual);
    for (int column = 0; column < expected_rows.column_count; column++)
        for (size_t row = 0; row < expected_rows.row_count; row++)
            assert_int_equal(tr_vector_compare(&actual_rows.columns[column], row, &expected_rows.columns[column], row),
                             0);
    tr_decoder_destroy(reference);
    tr_decoder_destroy(decoder);
}

/* Counts the texts that the short cut took, having checked each against the general reader. */
static int compare_with_general(tr_arena *arena, const tr_type *type, const char *const *samples, size_t count) {
    tr_random random = {2};
    tr_minute_cache minute = TR_EMPTY_MINUTE_CACHE;
    int parsed_count = 0;
    for (int round = 0; round < 10000; round++) {
        char text[48 + TR_INPUT_PADDING] = {0};
        size_t length = (size_t)snprintf(text, 48, "%s", samples[tr_random_next_below(&random, count)]);
        for (uint64_t edits = tr_random_next_below(&random, 3); edits > 0; edits--)
            text[tr_random_next_below(&random, length)] = "0123456789695-.:/ Te\xB1"[tr_random_next_below(&random, 21)];
        if (tr_random_next_below(&random, 4) == 0) text[length = tr_random_next_below(&random, length)] = '\0';
        tr_int128 fast;
        const char *end = tr_fast_parse_value(tr_get_fast_kind(type), type, &minute, text, &fast, 0);
        tr_int128 short_number;
        if (tr_csv_has_short_numbers(tr_get_fast_kind(type), type) &&
            tr_csv_parse_short_number(tr_get_fast_kind(type), type, (tr_bytes){text, length}, &short_number, 0)) {
            assert_ptr_equal(end, text + length);
            assert_memory_equal(&short_number, &fast, tr_type_get_width(type));
        }
        if (end != text + length) continue;
        tr_arena_reset(arena);
        tr_builder column = tr_builder_make(arena, type, 1);
        tr_read_scalar((tr_bytes){text, length}, "c", &column, &(tr_decoder_output){.arena = arena},
                       &(tr_record_error){0});
        if (column.nulls || memcmp(column.values, &fast, column.width) != 0) fail_msg("they differ on '%s'", text);
        parsed_count++;
    }
    return parsed_count;
}

static void fast_number_parser_matches_general_parser(void **state) {
    static const char *const samples[] = {"127",
                                          "-32767",
                                          "16777215",
                                          "0",
                                          "-7",
                                          "12345678",
                                          "123456789",
                                          "-9999999999999999",
                                          "12345678901234567",
                                          "9999.99",
                                          "10000.00",
                                          "0.1",
                                          "-0.0",
                                          "2.675",
                                          "9007199254740993.0",
                                          "123456789.123456789"};
    tr_type decimal = {.kind = TR_DECIMAL, .nullable = true, .precision = 6, .scale = 2}, widest = decimal;
    widest.precision = 18;
    const tr_type wide = {.kind = TR_DECIMAL, .nullable = true, .precision = 20, .scale = 12};
    const tr_type *types[] = {tr_type_from_kind(TR_INT),
                              tr_type_from_kind(TR_BIGINT),
                              tr_type_from_kind(TR_DOUBLE),
                              &decimal,
                              &widest,
                              &wide,
                              tr_type_from_kind(TR_TINYINT),
                              tr_type_from_kind(TR_SMALLINT),
                              tr_type_from_kind(TR_FLOAT)};
    for (size_t i = 0; i < TR_COUNT(types); i++)
        assert_true(compare_with_general(*state, types[i], samples, TR_COUNT(samples)) > 1000);
}

static void fast_timestamp_parser_matches_general_parser(void **state) {
    static const char *const samples[] = {
        "2024-02-29 23:59:59.999", "1970-01-01 00:00:07",        "1969-12-31T19:09:50.090",
        "2023-02-28 00:10:00.5",   "0001-04-30 20:00:00.123456", "9999-12-31 23:59:59.123456789",
        "2025-06-01T12:00:00Z",    "2025-06-01 12:00:00.0012Z",  "2025-06-01"};
    assert_true(compare_with_general(*state, tr_type_from_kind(TR_DATE), samples, TR_COUNT(samples)) > 200);
    for (int precision = 0; precision <= 9; precision += precision < 4 ? 1 : 5)
        for (tr_type_kind kind = TR_TIMESTAMP; kind <= TR_TIMESTAMP_LTZ; kind++)
            assert_true(compare_with_general(*state, &(tr_type){kind, true, .precision = precision}, samples,
                                             TR_COUNT(samples)) > 200);
}

static void fast_decimal_writer_matches_general_writer(void **state) {
    tr_random random = {3};
    for (int round = 0; round < 20000; round++) {
        int64_t value = (int64_t)tr_random_next_below(&random, 2000) - 1000;
        value *= tr_short_powers_of_ten[tr_random_next_below(&random, 7)] + (int64_t)tr_random_next_below(&random, 2);
        const tr_vector vector = {&(tr_type){TR_DECIMAL, .precision = 18, .scale = round % 9}, 1, &value};
        const tr_scalar_style style = {.plain_decimals = round % 2};
        char expected[TR_SCALAR_TEXT_MAX], actual[TR_SCALAR_TEXT_MAX];
        *tr_write_scalar(expected, &vector, 0, style) = '\0';
        *tr_fast_write_scalar(actual, &vector, 0, style, &(tr_minute_text){}) = '\0';
        assert_string_equal(actual, expected);
    }
}

static tr_lanes select_quotes(tr_lanes block, const void *) { return block == '"'; }
static char *write_two_quotes(char *to, char) { return tr_bytes_put(to, TR_BYTES("\"\"")); }

/* Quotes and multi-byte characters fall on every offset of the scanner's and the writer's SIMD blocks. */
static void split_csv_fields_equal_the_written_fields(void **state) {
    enum { FIELD_COUNT = 3 };
    static const char *const pieces[] = {"a", "bcdefgh", "é", "配", "\"", ",", "\n"};
    tr_random random = {4};
    tr_buffer file = {}, field = {};
    for (int round = 0; round < 40; round++) {
        tr_bytes expected[FIELD_COUNT][TR_CSV_BLOCK_RECORDS], actual[FIELD_COUNT][TR_CSV_BLOCK_RECORDS];
        file.length = 0;
        for (size_t i = 0; i < TR_CSV_BLOCK_RECORDS * FIELD_COUNT; i++) {
            const size_t piece_count = 1 + tr_random_next_below(&random, TR_COUNT(pieces));
            field.length = 0;
            for (size_t count = tr_random_next_below(&random, 2 + round * round / 4); count > 0; count--)
                tr_buffer_add_string(&field, pieces[tr_random_next_below(&random, piece_count)]);
            expected[i % FIELD_COUNT][i / FIELD_COUNT] = tr_arena_copy_bytes(*state, tr_buffer_get_bytes(&field));
            const char *quote = piece_count > 4 || tr_random_next_below(&random, 3) == 0 ? "\"" : "";
            tr_buffer_add_string(&file, quote);
            tr_append_escaped(&file, tr_buffer_get_bytes(&field), select_quotes, nullptr, write_two_quotes);
            tr_buffer_printf(&file, "%s%s", quote, (i + 1) % FIELD_COUNT ? "," : round % 2 ? "\r\n" : "\n");
        }
        memset(tr_buffer_reserve(&file, TR_INPUT_PADDING), 0, TR_INPUT_PADDING);
        const tr_text_cursor cursor = {file.data, file.data + file.length, true};
        tr_csv_scanner scanner = {tr_csv_get_default_options(), tr_structural_index_make(0, 0, 0)};
        tr_csv_scanner_reset(&scanner, &cursor, *state);
        tr_csv_block block = {FIELD_COUNT, .texts = (tr_bytes *[]){actual[0], nullptr, actual[2]}};
        tr_csv_block_allocate_index(&block, *state);
        if (round % 4 >= 2) scanner.index.simd_level = TR_SIMD_PORTABLE;
        assert_int_equal(tr_csv_split_block(&scanner, &block, TR_CSV_BLOCK_RECORDS), TR_CSV_BLOCK_RECORDS);
        assert_ptr_equal(block.starts[TR_CSV_BLOCK_RECORDS].at, cursor.end);
        assert_int_equal(block.starts[TR_CSV_BLOCK_RECORDS].line, tr_count_lines(cursor.at, cursor.end));
        for (size_t record = 0; record < TR_CSV_BLOCK_RECORDS; record++) {
            assert_true(tr_bytes_equal(actual[0][record], expected[0][record]));
            assert_true(tr_bytes_equal(actual[2][record], expected[2][record]));
        }
        tr_structural_index_free(&scanner.index);
    }
    tr_buffer_free(&file);
    tr_buffer_free(&field);
}

enum { SPLIT_FIELD_COUNT = 3 };

typedef struct {
    tr_csv_block block;
    size_t count;
} split_result;

typedef size_t split_function(tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records);

static size_t split_strict_records(tr_csv_scanner *scanner, tr_csv_block *block, size_t max_records) {
    block->starts[0].at = scanner->cursor->at;
    return tr_csv_split_strict_records(scanner, block, max_records);
}

/* `text` is padded. */
static split_result split_text(tr_arena *arena, tr_bytes text, int quote, tr_simd_level simd_level,
                               split_function *split) {
    const tr_text_cursor cursor = {text.data, text.data + text.length, true};
    tr_csv_scanner scanner = {tr_csv_get_default_options(), tr_structural_index_make(0, 0, 0)};
    scanner.options.quote = quote;
    scanner.index.simd_level = simd_level;
    tr_csv_scanner_reset(&scanner, &cursor, arena);
    split_result result = {{SPLIT_FIELD_COUNT, .texts = TR_RAW_ARRAY(arena, tr_bytes *, SPLIT_FIELD_COUNT)}};
    for (int i = 0; i < SPLIT_FIELD_COUNT; i++)
        result.block.texts[i] = TR_RAW_ARRAY(arena, tr_bytes, TR_CSV_BLOCK_RECORDS);
    tr_csv_block_allocate_index(&result.block, arena);
    result.count = split(&scanner, &result.block, TR_CSV_BLOCK_RECORDS);
    tr_structural_index_free(&scanner.index);
    return result;
}

static void simd_splitter_matches_field_splitter_on_malformed_csv(void **state) {
    static const char *const fields[] = {"", "1", "abcdefghijk", "é", "\"\"", "\"a,\"\"b\"\"\"", "\"\n配\r\n\""};
    static const char edits[] = ",\n\r\" a\0\x80\xC3\xE9";
    tr_random random = {8};
    tr_buffer file = {};
    for (int round = 0; round < 3000; round++) {
        tr_arena_reset(*state);
        file.length = 0;
        const size_t field_count = SPLIT_FIELD_COUNT * (1 + tr_random_next_below(&random, round % 50 ? 20 : 140));
        for (size_t i = 1; i <= field_count; i++)
            tr_buffer_printf(&file, "%s%s", fields[tr_random_next_below(&random, round % 3 ? TR_COUNT(fields) : 4)],
                             i % SPLIT_FIELD_COUNT ? ","
                             : round % 5           ? "\n"
                                                   : "\r\n");
        for (uint64_t count = tr_random_next_below(&random, 3); count > 0; count--)
            file.data[tr_random_next_below(&random, file.length)] =
                edits[tr_random_next_below(&random, sizeof edits - 1)];
        const tr_bytes text = {memcpy(tr_alloc(file.length + TR_INPUT_PADDING), file.data, file.length), file.length};
        const int quote = round % 7 ? '"' : TR_NO_CHARACTER;
        const split_result expected = split_text(*state, text, quote, TR_SIMD_PORTABLE, tr_csv_split_block);
        const split_result actual = split_text(*state, text, quote, tr_detect_simd_level(), tr_csv_split_block);
        assert_int_equal(actual.count, expected.count);
        assert_memory_equal(actual.block.starts, expected.block.starts,
                            (actual.count + 1) * sizeof *actual.block.starts);
        for (int i = 0; i < SPLIT_FIELD_COUNT; i++)
            for (size_t record = 0; record < actual.count; record++)
                assert_true(tr_bytes_equal(actual.block.texts[i][record], expected.block.texts[i][record]));
        free((char *)text.data);
    }
    tr_buffer_free(&file);
}

/* The bytes are those at the limits of UTF-8's ranges, and lie on either side of the end of a vector or a chunk. */
static void simd_splitter_accepts_exactly_valid_utf8(void **state) {
    static const char bytes[] = "a\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xE1\xED\xEF\xF0\xF1\xF4\xF5\xFF";
    enum { BYTE_COUNT = sizeof bytes - 1, LINE_BYTES = 80 };
    static const char tails[][2] = {{'a', 'a'}, {'\x80', 'a'}, {'\xBF', '\x80'}, {'\xC2', '\x80'}, {'a', '\x80'}};
    static const size_t offsets[] = {0, 29, 30, 31, 61, 62, 63};
    if (tr_detect_simd_level() < TR_SIMD_AVX2) skip();
    for (size_t i = 0; i < (size_t)BYTE_COUNT * BYTE_COUNT * TR_COUNT(tails); i++) {
        char line[LINE_BYTES + TR_INPUT_PADDING] = {};
        tr_bytes_put((char *)memset(line, 'a', LINE_BYTES) + LINE_BYTES - 3, TR_BYTES(",,\n"));
        char *character = line + offsets[i % TR_COUNT(offsets)];
        character[0] = bytes[i % BYTE_COUNT];
        character[1] = bytes[i / BYTE_COUNT % BYTE_COUNT];
        memcpy(character + 2, tails[i / BYTE_COUNT / BYTE_COUNT], 2);
        const tr_bytes text = {line, LINE_BYTES};
        tr_arena_reset(*state);
        assert_int_equal(split_text(*state, text, '"', TR_SIMD_AVX2, split_strict_records).count,
                         tr_utf8_is_valid(text));
    }
}

static void utf8_validation_is_strict(void **state) {
    static const struct {
        char bytes[8];
        int length;
    } cases[] = {
        {"\xC2\x80", 2},         {"\xC1\xBF", 0},         {"\xE0\xA0\x80", 3}, {"\xE0\x9F\xBF", 0},
        {"\xED\x9F\xBF", 3},     {"\xED\xA0\x80", 0},     {"\xE2\x82", 0},     {"\xF0\x90\x80\x80", 4},
        {"\xF0\x8F\xBF\xBF", 0}, {"\xF4\x8F\xBF\xBF", 4}, {"\x80", 0},         {"\xF4\x90\x80\x80", 0},
        {"\xF0\x90\x80", 0},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) assert_int_equal(tr_utf8_get_length(cases[i].bytes), cases[i].length);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(every_simd_level_builds_the_same_index),
        arena_test(json_lines_read_in_blocks_equal_the_written_rows),
        arena_test(json_messages_read_in_blocks_equal_those_read_singly),
        arena_test(fast_number_parser_matches_general_parser),
        arena_test(fast_timestamp_parser_matches_general_parser),
        cmocka_unit_test(fast_decimal_writer_matches_general_writer),
        arena_test(split_csv_fields_equal_the_written_fields),
        arena_test(simd_splitter_matches_field_splitter_on_malformed_csv),
        arena_test(simd_splitter_accepts_exactly_valid_utf8),
        cmocka_unit_test(utf8_validation_is_strict),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
