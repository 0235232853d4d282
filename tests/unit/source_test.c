/* A source must give each row once and in order, wherever it is stopped and whoever decodes it. */
#include "connector_harness.h"

#include <zlib.h>
#include <zstd.h>

#include "base/random.h"

typedef struct {
    tr_source_context source_context;
    int64_t rows, bad_records, decoded_chunks, reopen_count;
    char last_location[400];
} read_counts;

static tr_status count_bad_record(tr_source_context *host, bool skipped, const char *location, const char *reason,
                                  tr_bytes record, tr_error *err) {
    read_counts *counts = (read_counts *)host;
    counts->bad_records++;
    snprintf(counts->last_location, sizeof counts->last_location, "%s", location);
    return TR_OK;
}

static void ignore_wakeup(tr_source_context *host) {}

/* Checks that the ids count up from 0, while helping at random and reopening after one read in `reads_per_opening`. */
static tr_status read_all(harness *fixture, uint64_t reads_per_opening, read_counts *counts, tr_error *err) {
    *counts = (read_counts){
        {count_bad_record, ignore_wakeup, .wake_idle_worker = ignore_wakeup, .wake_readers = ignore_wakeup}};
    tr_scan_spec scan = {.table = &fixture->table, .read = tr_ints_make_range(fixture->arena, 0, 2)};
    tr_random random = {reads_per_opening};
    tr_source *source;
    tr_reader *reader;
    tr_splits splits = {};
    tr_buffer position = {0};
    TR_TRY(tr_source_create(&scan, &fixture->context, &counts->source_context, &source, err));
    const tr_source_ops *ops = source->ops;
    assert_int_equal(source->enumerator->ops->discover_splits(source->enumerator, fixture->arena, &splits, err), TR_OK);
    assert_int_equal(splits.count, 1);
    assert_int_equal(ops->open(source, splits.items, (tr_bytes){0}, &reader, err), TR_OK);
    tr_read_result result;
    tr_status status;
    while ((status = ops->read(reader, &result, err)) == TR_OK && result.outcome != TR_READ_END) {
        size_t rows = result.outcome == TR_READ_ROWS ? result.rows.row_count : 0;
        assert_in_range(rows, 0, fixture->context.batch_rows);
        for (size_t row = 0; row < rows; row++)
            assert_int_equal(TR_VALUES(result.rows.columns, int64_t)[row], counts->rows++);
        while (ops->decode_ahead && tr_random_next_below(&random, 2) && ops->decode_ahead(source))
            counts->decoded_chunks++;
        if (tr_random_next_below(&random, reads_per_opening)) continue;
        position.length = 0;
        ops->save_position(reader, &position);
        ops->close(reader);
        assert_int_equal(ops->open(source, splits.items, tr_buffer_get_bytes(&position), &reader, err), TR_OK);
        counts->reopen_count++;
    }
    ops->close(reader);
    ops->destroy(source);
    tr_buffer_free(&position);
    return status;
}

/* Saves `text` as the table's one file, and frees it. */
static void write_input_file(harness *fixture, tr_buffer *text) {
    FILE *file = fopen(tr_arena_printf(fixture->arena, "%s/in", fixture->directory), "w");
    assert(file);
    assert_int_equal(fwrite(text->data, 1, text->length, file), text->length);
    fclose(file);
    tr_buffer_free(text);
}

/* Every third record spans lines, and its second line would pass for a record. Returns the number of lines. */
static int write_csv(tr_buffer *text, int rows, const char *line_end) {
    tr_buffer_printf(text, "S;Id%s", line_end);
    for (int id = 0; id < rows; id++) {
        if (id % 3 == 0) tr_buffer_printf(text, "\"%0*d%sdecoy;-1%s", id % 50, 0, line_end, line_end);
        tr_buffer_printf(text, "%0*d%s;%d%s", id % 200, 0, id % 3 ? "" : "\"", id, line_end);
    }
    return 1 + rows + 2 * ((rows + 2) / 3);
}

static void decoding_ahead_changes_neither_rows_nor_line_numbers(void **state) {
    harness *fixture = *state;
    tr_error err;
    read_counts counts;
    const char *line_ends[] = {"\n", "\r\n", "\r"};
    for (size_t i = 0; i < TR_COUNT(line_ends); i++) {
        tr_buffer text = {0};
        int lines = write_csv(&text, 30000, line_ends[i]);
        tr_buffer_printf(&text, "x;oops%s", line_ends[i]);
        for (int row = 0; row < 9000; row++) tr_buffer_printf(&text, "%0100d;1%s", 0, line_ends[i]);
        write_input_file(fixture, &text);
        assert_int_equal(read_all(fixture, 25 + 500 * i, &counts, &err), TR_BAD_DATA);
        assert_int_equal(counts.rows, 30000);
        assert_true(counts.decoded_chunks > 3);
        assert_non_null(
            strstr(err.message, tr_arena_printf(fixture->arena, "/in:%d: column 'id': cannot read 'oops'", lines + 1)));
    }
}

static void decoding_ahead_reports_each_skipped_record_once(void **state) {
    harness *fixture = *state;
    tr_error err;
    read_counts counts;
    tr_buffer text = {0};
    for (int id = 0; id < 20000; id++)
        tr_buffer_printf(&text, "{\"id\":%d,\"nested\":[\n{\"id\":-1}],\"s\":\"%0100d\"}\n%s", id, 0,
                         id % 100 ? "" : "{\"id\":\n");
    write_input_file(fixture, &text);
    set_option(fixture, "format", "json");
    set_option(fixture, "json.ignore-parse-errors", "true");
    assert_ok(read_all(fixture, 1000, &counts, &err));
    assert_int_equal(counts.rows, 20000);
    assert_int_equal(counts.bad_records, 200);
    assert_true(counts.decoded_chunks > 3);
    assert_true(tr_ends_with(counts.last_location, tr_arena_printf(fixture->arena, "/in:%d", 2 * 19901 + 200)));
}

static void expect_rows_with_reopening(harness *fixture, int rows, uint64_t reads_per_opening) {
    tr_error err;
    read_counts counts;
    assert_ok(read_all(fixture, reads_per_opening, &counts, &err));
    assert_int_equal(counts.rows, rows);
    assert_true(counts.reopen_count > 3);
}

static void positions_are_exact_in_compressed_and_transcoded_files(void **state) {
    harness *fixture = *state;
    tr_buffer plain = {0}, file = {0};
    write_csv(&plain, 3000, "\r\n");
    fixture->context.batch_rows = 77;

    size_t half = plain.length / 2;
    for (int frame = 0; frame < 2; frame++)
        file.length += ZSTD_compress(tr_buffer_reserve(&file, plain.length), plain.length, plain.data + frame * half,
                                     frame ? plain.length - half : half, 1);
    write_input_file(fixture, &file);
    expect_rows_with_reopening(fixture, 3000, 3);

    gzFile gzip = gzopen(tr_arena_printf(fixture->arena, "%s/in", fixture->directory), "w1");
    gzwrite(gzip, plain.data, (unsigned)plain.length);
    gzclose(gzip);
    expect_rows_with_reopening(fixture, 3000, 3);

    tr_buffer_add(&file, TR_BYTES("\xFE\xFF"));
    for (size_t i = 0; i < plain.length; i++) tr_buffer_add(&file, (tr_bytes){(char[]){0, plain.data[i]}, 2});
    write_input_file(fixture, &file);
    expect_rows_with_reopening(fixture, 3000, 3);
    tr_buffer_free(&plain);
}

static void a_position_can_fall_inside_a_record_or_an_array(void **state) {
    harness *fixture = *state;
    tr_buffer text = {0};
    for (int id = 0; id < 600; id += 3)
        tr_buffer_printf(&text, "%c{\"type\":\"INSERT\",\"data\":[{\"id\":%d},{\"id\":%d},{\"id\":%d}]}",
                         id ? ',' : '[', id, id + 1, id + 2);
    tr_buffer_add_char(&text, ']');
    write_input_file(fixture, &text);
    set_option(fixture, "format", "canal-json");
    fixture->context.batch_rows = 7;
    expect_rows_with_reopening(fixture, 600, 1);
}

static void a_replaced_file_is_not_resumed(void **state) {
    harness *fixture = *state;
    tr_error err;
    tr_buffer text = {0}, position = {0};
    write_csv(&text, 10, "\n");
    write_input_file(fixture, &text);
    tr_scan_spec scan = {.table = &fixture->table};
    tr_split split = {tr_arena_printf(fixture->arena, "%s/in", fixture->directory)};
    tr_source *source;
    tr_reader *reader;
    tr_read_result result;
    assert_ok(tr_source_create(&scan, &fixture->context, nullptr, &source, &err));
    assert_ok(source->ops->open(source, &split, (tr_bytes){0}, &reader, &err));
    assert_ok(source->ops->read(reader, &result, &err));
    source->ops->save_position(reader, &position);
    source->ops->close(reader);

    write_csv(&text, 20, "\r\n");
    write_input_file(fixture, &text);
    assert_ok(source->ops->open(source, &split, tr_buffer_get_bytes(&position), &reader, &err));
    assert_int_equal(source->ops->read(reader, &result, &err), TR_BAD_DATA);
    assert_non_null(strstr(err.message, "replaced"));
    source->ops->close(reader);

    position.data[0]++;
    assert_int_equal(source->ops->open(source, &split, tr_buffer_get_bytes(&position), &reader, &err), TR_BAD_DATA);
    assert_non_null(strstr(err.message, "later version"));
    source->ops->destroy(source);
    tr_buffer_free(&position);
}

static void a_generated_sequence_resumes(void **state) {
    harness *fixture = *state;
    fixture->table.options = (tr_options){0};
    set_option(fixture, "connector", "datagen");
    set_option(fixture, "fields.id.kind", "sequence");
    set_option(fixture, "fields.id.start", "0");
    set_option(fixture, "fields.id.end", "499");
    fixture->context.batch_rows = 9;
    expect_rows_with_reopening(fixture, 500, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        harness_test(decoding_ahead_changes_neither_rows_nor_line_numbers),
        harness_test(decoding_ahead_reports_each_skipped_record_once),
        harness_test(positions_are_exact_in_compressed_and_transcoded_files),
        harness_test(a_position_can_fall_inside_a_record_or_an_array),
        harness_test(a_replaced_file_is_not_resumed),
        harness_test(a_generated_sequence_resumes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
