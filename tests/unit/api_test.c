/* The public header's jobs, values and functions, as a program uses them. */
#include "tailrace.h"
/* The public header comes first, to show that it stands alone. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "test.h"

static int open_session(void **state) {
    *state = tailrace_open();
    return !*state || tailrace_set(*state, "parallelism.default", "2");
}

static int close_session(void **state) {
    tailrace_close(*state);
    return 0;
}

static tailrace_job *start_job(tailrace_session *session, const char *sql) {
    tailrace_job *job;
    if (tailrace_prepare(session, "test", sql, strlen(sql), &job)) fail_msg("%s", tailrace_error(session));
    if (job) assert_int_equal(tailrace_job_start(job, session), TAILRACE_OK);
    return job;
}

/* The cells of every row, or the job's error. */
static const char *get_outcome(tailrace_session *session, const char *sql) {
    static char text[2048];
    size_t used = 0;
    tailrace_job *job = start_job(session, sql);
    const tailrace_column *rows;
    tailrace_status status;
    text[0] = '\0';
    while ((status = tailrace_job_next(job, -1, &rows, nullptr)) == TAILRACE_OK && rows) {
        for (size_t row = 0; row < tailrace_column_rows(rows); row++) {
            for (size_t field = 0; field < tailrace_type_children(tailrace_job_type(job)); field++) {
                const char *cell = tailrace_job_cell(job, row, field, nullptr);
                used += (size_t)snprintf(text + used, sizeof text - used, "%s%s",
                                         field  ? ","
                                         : used ? ";"
                                                : "",
                                         cell ? cell : "-");
            }
        }
    }
    if (status != TAILRACE_OK) snprintf(text, sizeof text, "%s", tailrace_job_error(job));
    tailrace_job_close(job);
    return text;
}

#define assert_contains(text, part)                                                                                    \
    do {                                                                                                               \
        const char *whole_ = (text);                                                                                   \
        if (!strstr(whole_, part)) fail_msg("'%s' is not in: %s", part, whole_);                                       \
    } while (0)

static void register_function(tailrace_session *session, const char *name, tailrace_function function) {
    function.size = sizeof function;
    if (tailrace_register(session, name, &function)) fail_msg("%s", tailrace_error(session));
}

static int64_t get_first_argument(const tailrace_call *call, size_t row) {
    return tailrace_get_integer(tailrace_column_child(tailrace_arguments(call), 0), row);
}

static size_t collect_rows(const tailrace_call *call) { return tailrace_column_rows(tailrace_arguments(call)); }

static tailrace_status double_values(void *instance, tailrace_call *call) {
    for (size_t row = 0; row < collect_rows(call); row++)
        if (tailrace_add_integer(tailrace_results(call), 2 * get_first_argument(call, row)))
            return tailrace_fail(call, "too large");
    return TAILRACE_OK;
}

static atomic_int open_instances, releases;
static tailrace_status count_open(void *user, tailrace_call *call, void **instance) {
    open_instances++;
    return tailrace_call_owner(call) == user ? TAILRACE_OK : tailrace_fail(call, "wrong owner");
}
static tailrace_status count_close(void *instance, tailrace_call *call) {
    open_instances--;
    return TAILRACE_OK;
}
static void count_release(void *user) { releases++; }

static void a_scalar_function_hides_a_built_in_one_and_its_failure_is_the_jobs(void **state) {
    register_function(*state, "abs",
                      (tailrace_function){.argument_types = "ROW<x BIGINT>",
                                          .result_type = "TINYINT",
                                          .user = *state,
                                          .open = count_open,
                                          .evaluate = double_values,
                                          .close = count_close});
    assert_string_equal(get_outcome(*state, "SELECT ABS(x) FROM (VALUES -1, 5) t(x)"), "-2;10");
    assert_contains(get_outcome(*state, "SELECT abs(64)"), "test:1:8: function 'abs' failed: too large");
    assert_int_equal(open_instances, 0);
    tailrace_job *job;
    assert_int_equal(tailrace_prepare(*state, "test", "SELECT abs(TRUE)", 16, &job), TAILRACE_FAILED);
    assert_contains(tailrace_error(*state), "must be BIGINT, but is BOOLEAN");
    assert_int_equal(tailrace_register(*state, "ABS", nullptr), TAILRACE_OK);
    assert_string_equal(get_outcome(*state, "SELECT ABS(-1)"), "1");
}

static int64_t get_total(const tailrace_call *call, size_t group) {
    size_t length;
    int64_t total = 0;
    const void *bytes = tailrace_accumulator(call, group, &length);
    return *(int64_t *)memcpy(&total, bytes, length);
}

static tailrace_status sum_values(void *instance, tailrace_call *call) {
    for (size_t row = 0; row < collect_rows(call); row++) {
        size_t group = tailrace_group_of(call, row);
        int64_t total =
            get_total(call, group) + get_first_argument(call, row) * (tailrace_retracts(call, row) ? -1 : 1);
        if (tailrace_store(call, group, 0, &total, sizeof total)) return TAILRACE_FAILED;
        if (tailrace_wants_result(call, row)) tailrace_add_integer(tailrace_results(call), total);
    }
    return TAILRACE_OK;
}

static tailrace_status return_totals(void *instance, tailrace_call *call) {
    for (size_t group = 0; group < tailrace_groups(call); group++)
        tailrace_add_integer(tailrace_results(call), get_total(call, group));
    return TAILRACE_OK;
}

static void an_aggregate_agrees_with_sum_whatever_it_can_do_itself(void **state) {
    start_job(*state, "SET 'execution.runtime-mode' = 'batch'");
    start_job(*state,
              "CREATE TABLE t (x INT, k AS MOD(x, 3), ts AS TO_TIMESTAMP_LTZ(x * x, 0)) WITH ('connector' = 'datagen', "
              "'fields.x.kind' = 'sequence', 'fields.x.start' = '1', 'fields.x.end' = '200')");
    static const char *const queries[] = {
        "SELECT total(x) a, SUM(x) b FROM t GROUP BY k",
        ("SELECT total(DISTINCT x / 7) FILTER (WHERE x > 9) a, SUM(DISTINCT x / 7) FILTER (WHERE x > 9) b "
         "FROM t GROUP BY k"),
        "SELECT total(x) OVER w a, SUM(x) OVER w b FROM t WINDOW w AS (PARTITION BY k ORDER BY x ROWS 2 PRECEDING)",
        "SELECT total(x) a, SUM(x) b FROM t GROUP BY k, HOP(ts, INTERVAL '1' MINUTE, INTERVAL '3' MINUTE)",
        "SELECT total(x) a, SUM(x) b FROM t GROUP BY SESSION(ts, INTERVAL '1' MINUTE)"};
    for (unsigned flags = 0; flags <= (TAILRACE_RETRACTS | TAILRACE_RUNNING); flags += 2) {
        register_function(*state, "total",
                          (tailrace_function){.role = TAILRACE_AGGREGATE,
                                              .flags = flags,
                                              .result_type = "BIGINT",
                                              .evaluate = sum_values,
                                              .result = return_totals});
        for (size_t i = 0; i < TR_COUNT(queries); i++) {
            char sql[512];
            snprintf(sql, sizeof sql, "SELECT COUNT(*) > 2, COUNT(*) FILTER (WHERE a IS DISTINCT FROM b) FROM (%s)",
                     queries[i]);
            assert_string_equal(get_outcome(*state, sql), "TRUE,0");
        }
    }
}

static tailrace_status round_trip_arrow(void *instance, tailrace_call *call) {
    const tailrace_column *argument = tailrace_column_child(tailrace_arguments(call), 0);
    struct ArrowSchema schema;
    struct ArrowArray array;
    if (tailrace_export_column(argument, &array)) return tailrace_fail(call, "not for Arrow");
    tailrace_export_type(tailrace_column_type(argument), &schema);
    tailrace_status status = tailrace_return_arrow(call, &schema, &array);
    schema.release(&schema);
    return status;
}

static void values_of_every_type_come_back_from_arrow_unchanged(void **state) {
    static const char *const cases[][2] = {{"BOOLEAN", "TRUE"},
                                           {"SMALLINT", "-7"},
                                           {"DECIMAL(9, 2)", "-1.25"},
                                           {"DECIMAL(38, 1)", "1234567890123456789012345678901234567.8"},
                                           {"FLOAT", "0.5"},
                                           {"STRING", "'né'"},
                                           {"BYTES", "X'00ff'"},
                                           {"DATE", "DATE '0001-01-01'"},
                                           {"TIME(3)", "TIME '23:59:59.999'"},
                                           {"TIMESTAMP(6)", "TIMESTAMP '1969-12-31 23:59:59.999999'"},
                                           {"TIMESTAMP_LTZ(9)", "TIMESTAMP '2031-01-01 00:00:00.123456789'"},
                                           {"ARRAY<ARRAY<INT>>", "ARRAY[ARRAY[1, NULL], NULL, ARRAY[3]]"},
                                           {"MAP<STRING, ROW<a INT, b STRING>>", "MAP['k', ROW(1, 'x'), 'l', NULL]"}};
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        char sql[512];
        register_function(*state, "echo",
                          (tailrace_function){.result_type = cases[i][0], .evaluate = round_trip_arrow});
        snprintf(sql, sizeof sql,
                 "SELECT echo(v) IS NOT DISTINCT FROM v FROM "
                 "(SELECT CASE WHEN n <> 2 THEN CAST(%s AS %s) END v FROM (VALUES 1, 2, 3) t(n))",
                 cases[i][1], cases[i][0]);
        assert_string_equal(get_outcome(*state, sql), "TRUE;TRUE;TRUE");
    }
    register_function(*state, "echo",
                      (tailrace_function){.result_type = "TINYINT NOT NULL", .evaluate = round_trip_arrow});
    assert_contains(get_outcome(*state, "SELECT echo(300)"), "does not fit TINYINT");
    assert_contains(get_outcome(*state, "SELECT echo(1.5)"), "does not fit TINYINT");
    assert_contains(get_outcome(*state, "SELECT echo('1')"), "where TINYINT is needed");
    assert_contains(get_outcome(*state, "SELECT echo(CAST(NULL AS INT))"), "NOT NULL");
    assert_contains(get_outcome(*state, "SELECT echo(TIMESTAMP '9999-01-01 00:00:00.123456789')"), "not for Arrow");
}

static tailrace_status return_no_results(void *instance, tailrace_call *call) { return TAILRACE_OK; }
static tailrace_status leave_nested_value_open(void *instance, tailrace_call *call) {
    return tailrace_add_integer(tailrace_builder_child(tailrace_results(call), 0), 1);
}

static void misuse_is_an_error_and_never_a_crash(void **state) {
    register_function(*state, "few", (tailrace_function){.result_type = "INT", .evaluate = return_no_results});
    assert_contains(get_outcome(*state, "SELECT few()"), "returned 0 results, but 1 were expected");
    register_function(*state, "unended",
                      (tailrace_function){.result_type = "ARRAY<INT>", .evaluate = leave_nested_value_open});
    assert_contains(get_outcome(*state, "SELECT unended()"), "tailrace_add_nested");
    register_function(*state, "stray", (tailrace_function){.result_type = "INT", .evaluate = sum_values});
    assert_contains(get_outcome(*state, "SELECT stray(1)"), "out of range");

    tailrace_function bad = {
        .size = sizeof bad, .result_type = "INTT", .evaluate = double_values, .release = count_release};
    assert_int_equal(tailrace_register(*state, "bad", &bad), TAILRACE_FAILED);
    assert_contains(tailrace_error(*state), "INTT");
    assert_int_equal(releases, 1);

    tailrace_job *job;
    const tailrace_column *rows;
    assert_int_equal(tailrace_prepare(*state, "test", "SELECT 1; SELECT 2", 18, &job), TAILRACE_FAILED);
    assert_int_equal(tailrace_prepare(*state, "test", "SELECT 1", 8, &job), TAILRACE_OK);
    assert_int_equal(tailrace_job_next(job, -1, &rows, nullptr), TAILRACE_FAILED);
    assert_int_equal(tailrace_job_start(job, nullptr), TAILRACE_OK);
    assert_int_equal(tailrace_job_start(job, nullptr), TAILRACE_FAILED);
    assert_int_equal(tailrace_job_next(job, -1, &rows, nullptr), TAILRACE_OK);
    assert_true(tailrace_is_null(tailrace_column_child(rows, 0), 1));
    assert_int_equal(tailrace_get_integer(tailrace_column_child(rows, 9), 0), 0);
    tailrace_job_close(job);
}

static void an_unread_job_waits_and_its_exported_batch_outlives_it(void **state) {
    start_job(*state, "CREATE TABLE t (x BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000000', "
                      "'fields.x.min' = '42', 'fields.x.max' = '42')");
    tailrace_job *job = start_job(*state, "SELECT x FROM t");
    assert_int_equal(tailrace_job_traits(job), 0);
    assert_int_equal(tailrace_job_wait(job, 30), TAILRACE_TIMED_OUT);
    const tailrace_column *rows;
    struct ArrowArray array;
    assert_int_equal(tailrace_job_next(job, -1, &rows, nullptr), TAILRACE_OK);
    assert_int_equal(tailrace_job_export(job, &array), TAILRACE_OK);
    tailrace_job_close(job);
    assert_int_equal(((const int64_t *)array.children[0]->buffers[1])[array.length - 1], 42);
    array.release(&array);
}

#define session_test(name) cmocka_unit_test_setup_teardown(name, open_session, close_session)

int main(void) {
    const struct CMUnitTest tests[] = {
        session_test(a_scalar_function_hides_a_built_in_one_and_its_failure_is_the_jobs),
        session_test(an_aggregate_agrees_with_sum_whatever_it_can_do_itself),
        session_test(values_of_every_type_come_back_from_arrow_unchanged),
        session_test(misuse_is_an_error_and_never_a_crash),
        session_test(an_unread_job_waits_and_its_exported_batch_outlives_it),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
