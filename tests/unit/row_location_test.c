/* A file source must report the line on which each row starts. In each input, a row's id is that line. */
#include "connector_harness.h"

#include "base/random.h"

static tr_status ignore_reject(tr_source_context *host, bool skipped, const char *location, const char *reason,
                               tr_bytes record, tr_error *err) {
    return TR_OK;
}

static void ignore_wakeup(tr_source_context *host) {}

/* Writes `text` as the table's file and frees it. Returns the number of chunks that were decoded ahead. */
static int check_locations(harness *r, tr_buffer *text, int64_t expected_row_count, uint64_t rows_per_check) {
    tr_error err;
    const char *path = tr_arena_printf(r->arena, "%s/input", r->directory);
    assert_ok(tr_file_replace(tr_make_local_path(path), tr_buffer_get_bytes(text), &err));
    tr_source_context host = {ignore_reject, ignore_wakeup, .wake_idle_worker = ignore_wakeup,
                              .wake_readers = ignore_wakeup};
    tr_scan_spec scan = {.table = &r->table, .read = tr_ints_make_range(r->arena, 0, 2)};
    tr_source *source;
    tr_reader *reader;
    tr_splits splits = {};
    assert_ok(tr_source_create(&scan, &r->context, &host, &source, &err));
    const tr_source_ops *ops = source->ops;
    assert_ok(source->enumerator->ops->discover_splits(source->enumerator, r->arena, &splits, &err));
    assert_ok(ops->open(source, splits.items, splits.items[0].position, &reader, &err));
    tr_random random = {1};
    int64_t actual_row_count = 0;
    int chunk_count = 0;
    for (tr_read_result result = {}; result.outcome != TR_READ_END; chunk_count += ops->decode_ahead(source)) {
        assert_ok(ops->read(reader, &result, &err));
        for (size_t row = 0; result.outcome == TR_READ_ROWS && row < result.rows.row_count; row++, actual_row_count++) {
            if (tr_random_next_below(&random, rows_per_check)) continue;
            size_t row_index = tr_random_next_below(&random, 8) ? row : row / 2;
            text->length = 0;
            ops->locate_row(reader, row_index, text);
            long long expected_line = TR_VALUES(result.rows.columns, int64_t)[row_index];
            assert_string_equal(tr_buffer_get_string(text), tr_arena_printf(r->arena, "%s:%lld", path, expected_line));
        }
    }
    assert_int_equal(actual_row_count, expected_row_count);
    ops->close(reader);
    ops->destroy(source);
    tr_buffer_free(text);
    return chunk_count;
}

static void csv_rows_are_located_past_comments_multiline_and_skipped_records(void **state) {
    harness *r = *state;
    set_option(r, "csv.ignore-parse-errors", "true");
    set_option(r, "csv.allow-comments", "true");
    r->context.batch_rows = 100;
    tr_buffer text = {};
    tr_buffer_add_string(&text, "id,s\r\n");
    for (int line = 2; line < 2 + 7 * 8000; line += 7)
        tr_buffer_printf(&text, "%d,%0200d\r\n\r\n# comment\r\n%d,\"a\r\nb\"\r\n1,\"a\"b\r\n%d,c\r\n", line, 0,
                         line + 3, line + 6);
    assert_true(check_locations(r, &text, 3 * 8000, 20) > 1);
}

static void json_rows_are_located_past_unterminated_records(void **state) {
    harness *r = *state;
    set_option(r, "format", "json");
    set_option(r, "json.ignore-parse-errors", "true");
    tr_buffer text = {};
    for (int line = 1; line < 1 + 7 * 100; line += 7)
        tr_buffer_printf(&text, "{\"id\":%d} {\n\"id\":%d}\n\n{\"id\":\n{\"id\":%d}\n\n{\"id\":%d}\n", line, line,
                         line + 4, line + 6);
    text.length--;
    check_locations(r, &text, 4 * 100, 1);
}

static void all_rows_of_an_envelope_have_its_line(void **state) {
    harness *r = *state;
    set_option(r, "format", "canal-json");
    r->context.batch_rows = 2;
    tr_buffer text = {};
    for (int line = 2; line < 2 + 2 * 200; line += 2)
        tr_buffer_printf(&text, "%c\n{\"type\":\"INSERT\",\n\"data\":[{\"id\":%d},{\"id\":%d},{\"id\":%d}]}",
                         line == 2 ? '[' : ',', line, line, line);
    tr_buffer_add_char(&text, ']');
    check_locations(r, &text, 3 * 200, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        harness_test(csv_rows_are_located_past_comments_multiline_and_skipped_records),
        harness_test(json_rows_are_located_past_unterminated_records),
        harness_test(all_rows_of_an_envelope_have_its_line),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
