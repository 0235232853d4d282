/* Holds docs/functions.md to the tables of functions. With TAILRACE_WRITE_DOCS=1 it rewrites the page. */
#include "test.h"

#include <stdlib.h>

#include "expr/aggregate/function.h"
#include "expr/function.h"
#include "filesystem/filesystem.h"

#define PAGE "docs/functions.md"

extern const tr_function tr_comparison_functions[], tr_conditional_functions[], tr_arithmetic_functions[],
    tr_string_functions[], tr_like_functions[], tr_encoding_functions[], tr_clock_functions[],
    tr_collection_functions[], tr_json_functions[], tr_variant_functions[], tr_bitmap_functions[],
    tr_sketch_reading_functions[];

/* Each runs from its first family to the next topic's. */
static const struct {
    const char *title;
    const tr_function *first_family;
} topics[] = {
    {"Comparison and logic", tr_comparison_functions},
    {"Choice and conversion", tr_conditional_functions},
    {"Numbers", tr_arithmetic_functions},
    {"Text", tr_string_functions},
    {"Patterns", tr_like_functions},
    {"Encodings and hashes", tr_encoding_functions},
    {"Dates and times", tr_clock_functions},
    {"Arrays, rows and maps", tr_collection_functions},
    {"JSON", tr_json_functions},
    {"VARIANT", tr_variant_functions},
    {"BITMAP", tr_bitmap_functions},
    {"Sketches and samples", tr_sketch_reading_functions},
};

static const char introduction[] =
    "# Functions\n"
    "\n"
    "<!-- Made from the tables under src/expr: TAILRACE_WRITE_DOCS=1 function_reference_test. -->\n"
    "\n"
    "Names may be in any letter case. A scalar function returns NULL where an argument is NULL, unless its line says\n"
    "otherwise. Operators are listed as calls: `+ (a, b)` is `a + b`.\n"
    "\n"
    "| In a signature | Meaning |\n"
    "| --- | --- |\n"
    "| `[, INT]`, `...` | Optional arguments; the last may repeat. |\n"
    "| `INT`, `BIGINT`, `DOUBLE` | That type or a narrower number. `INT` also takes a BIGINT, as the nearest INT. |\n"
    "| `INTEGER`, `NUMERIC`, `ANY` | Any integer type, any number, any type. |\n"
    "| `MONTHS`, `MILLIS` | An interval of years and months; one of days down to seconds. |\n"
    "| `JSON` | A STRING of JSON text, a VARIANT or a number. |\n"
    "| `T` | One type that holds all the arguments so marked. |\n"
    "| `$1` | The type of the first argument. |\n"
    "\n"
    "## Types of numbers\n"
    "\n"
    "Arithmetic on two integers has the wider type, and a remainder has the divisor's. With a FLOAT it is FLOAT; with "
    "a\n"
    "DOUBLE, or with a FLOAT and a DECIMAL, it is DOUBLE. Beside a DECIMAL, the integer types count as 3, 5, 10 and "
    "19\n"
    "digits. For operands of precisions p1 and p2 and scales s1 and s2:\n"
    "\n"
    "| Operator | Digits before the point | Scale |\n"
    "| --- | --- | --- |\n"
    "| `+`, `-` | max(p1 - s1, p2 - s2) + 1 | max(s1, s2) |\n"
    "| `*` | p1 - s1 + p2 - s2 + 1 | s1 + s2 |\n"
    "| `/` | p1 - s1 + s2 | max(6, s1 + p2 + 1) |\n"
    "| `%` | min(p1 - s1, p2 - s2) | max(s1, s2) |\n"
    "\n"
    "Where that needs more than 38 digits, the scale shrinks, though not below 6, and a result that does not fit "
    "is\n"
    "NULL. Halves round away from zero.\n"
    "\n"
    "## Casts\n"
    "\n"
    "| From | To | Result |\n"
    "| --- | --- | --- |\n"
    "| any type | CHAR, VARCHAR, STRING | Its text, truncated to the length. CHAR is padded with spaces. Bytes must be "
    "UTF-8. |\n"
    "| text, bytes | BINARY, VARBINARY, BYTES | The UTF-8 bytes, truncated to the length. BINARY is padded with zeros. "
    "|\n"
    "| text | a number | Spaces around it are ignored. An integer drops a fraction. Fails outside the type's range. |\n"
    "| text | FLOAT, DOUBLE | Also NaN, Inf and Infinity, in any letter case. |\n"
    "| text | BOOLEAN | true, t, yes, y, 1 and false, f, no, n, 0, in any letter case. |\n"
    "| text | DATE, TIME, timestamps | `2024-03-09`, `08:07:06.5`, `2024-03-09 08:07:06.5`, or a date alone. |\n"
    "| a number | an integer | Drops the fraction and wraps. FLOAT and DOUBLE first stop at the ends of INT or BIGINT. "
    "|\n"
    "| a number | DECIMAL | Rounded; NULL if it does not fit. |\n"
    "| a number, BOOLEAN | BOOLEAN, a number | 0 is FALSE, and TRUE is 1. |\n"
    "| an integer, an interval | an interval, an integer | Counts months or milliseconds; a literal counts the unit "
    "that it is cast to. |\n"
    "| a timestamp | DATE, TIME, a timestamp | Cut to the precision. TIMESTAMP_LTZ uses `table.local-time-zone`. |\n"
    "| DATE, TIME | a timestamp | Midnight; that time on 1970-01-01. |\n"
    "| ARRAY, MAP, MULTISET, ROW | the same kind | Part by part. With TRY_CAST, one bad part makes the whole NULL. |\n"
    "\n"
    "[VARIANT, UUID, BITMAP and STRUCTURED](types.md) have a page of their own.\n";

static void write_heading(tr_buffer *page, const char *title) {
    tr_buffer_printf(page, "\n## %s\n\n| Function | Result |\n| --- | --- |\n", title);
}

static void write_cell(tr_buffer *page, const char *text) {
    for (; *text; text++) {
        if (*text == '|') tr_buffer_add_char(page, '\\');
        tr_buffer_add_char(page, *text);
    }
}

static void write_line(tr_buffer *page, const char *name, const char *signature, const char *doc) {
    assert_non_null(doc);
    tr_buffer_add_string(page, "| `");
    write_cell(page, name);
    tr_buffer_printf(page, " %s` | ", signature);
    write_cell(page, doc);
    tr_buffer_add_string(page, " |\n");
}

static void write_scalar_functions(tr_buffer *page) {
    for (const tr_function *const *family = tr_function_families; *family; family++) {
        for (size_t topic = 0; topic < TR_COUNT(topics); topic++)
            if (topics[topic].first_family == *family) write_heading(page, topics[topic].title);
        for (const tr_function *function = *family; function->name; function++)
            if (!(function->flags & TR_HIDDEN)) write_line(page, function->name, function->signature, function->doc);
    }
}

static void write_aggregates(tr_buffer *page, const char *title, unsigned needs_over) {
    write_heading(page, title);
    for (const tr_aggregate_function *const *family = tr_aggregate_families; *family; family++)
        for (const tr_aggregate_function *function = *family; function->name; function++)
            if ((function->flags & (TR_INTERNAL_AGGREGATE | TR_REQUIRES_OVER)) == needs_over)
                write_line(page, function->name, function->signature, function->doc);
}

static void the_page_lists_what_the_tables_hold(void **state) {
    tr_buffer page = {0}, committed = {0};
    tr_buffer_add_string(&page, introduction);
    write_scalar_functions(&page);
    write_aggregates(&page, "Aggregates", 0);
    write_aggregates(&page, "Only with OVER", TR_REQUIRES_OVER);
    tr_error err;
    if (getenv("TAILRACE_WRITE_DOCS"))
        assert_ok(tr_file_replace(tr_make_local_path(PAGE), tr_buffer_get_bytes(&page), &err));
    assert_ok(tr_file_read_all(tr_make_local_path(PAGE), &committed, &err));
    bool current = tr_bytes_equal(tr_buffer_get_bytes(&page), tr_buffer_get_bytes(&committed));
    tr_buffer_free(&page);
    tr_buffer_free(&committed);
    if (!current) fail_msg(PAGE " is out of date: run this test with TAILRACE_WRITE_DOCS=1");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_page_lists_what_the_tables_hold)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
