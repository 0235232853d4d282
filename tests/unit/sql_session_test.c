#include "test.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filesystem/filesystem.h"
#include "filesystem/local/file.h"
#include "sql/session.h"

typedef struct {
    tr_arena *arena;
    tr_notices *notices;
    tr_names notices_text;
    tr_sql_session *session;
    const char *directory, *path; /* The path is of a file in the directory, which a test may make. */
    tr_statement last;
    tr_error err;
} fixture;

static void record_notice(void *user, const char *text) {
    fixture *f = user;
    TR_PUSH(f->arena, f->notices_text, tr_arena_copy_string(f->arena, tr_bytes_from_string(text)));
}

static int set_up(void **state) {
    tr_arena *arena = tr_arena_create();
    fixture *f = *state = TR_NEW(arena, fixture);
    f->arena = arena;
    f->notices = tr_notices_create(record_notice, f);
    f->session = tr_sql_session_create(f->notices);
    f->directory = mkdtemp(tr_arena_printf(arena, "/tmp/tailrace-sql-XXXXXX"));
    f->path = tr_arena_printf(arena, "%s/file", f->directory);
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    unlink(f->path);
    int leftovers = rmdir(f->directory);
    tr_sql_session_destroy(f->session);
    tr_notices_destroy(f->notices);
    tr_arena_destroy(f->arena);
    return leftovers;
}

static tr_status run_in(fixture *f, tr_sql_session *session, const char *sql) {
    tr_asts statements;
    TR_TRY(tr_sql_parse(session, f->arena, "job.sql", tr_bytes_from_string(sql), &statements, &f->err));
    for (int i = 0; i < statements.count; i++)
        TR_TRY(tr_sql_prepare(session, statements.items[i], f->arena, &f->last, &f->err));
    return TR_OK;
}

static void run(fixture *f, const char *sql) {
    if (run_in(f, f->session, sql) != TR_OK) fail_msg("%s: %s", sql, f->err.message);
}

static void assert_contains(const fixture *f, const char *words) {
    if (!strstr(f->err.message, words) && !strstr(f->err.hint, words)) fail_msg("%s (%s)", f->err.message, f->err.hint);
}

static void assert_rejected(fixture *f, const char *sql, tr_status status, const char *words) {
    assert_int_equal(run_in(f, f->session, sql), status);
    assert_contains(f, words);
}

/* The first column of a SHOW, with commas between its rows. */
static const char *get_result_text(fixture *f, const char *sql) {
    run(f, sql);
    tr_expr_rows rows = tr_node_get_input(f->last.plan.sinks.items[0], 0)->values;
    const char *text = "";
    for (int i = 0; i < rows.count; i++) {
        tr_bytes cell = tr_get_bytes(&rows.items[i].items[0]->value, 0);
        text = tr_arena_printf(f->arena, "%s%s%s", text, i ? "," : "", tr_arena_copy_string(f->arena, cell));
    }
    return text;
}

static void write_file(fixture *f, const char *text) {
    assert_int_equal(tr_file_replace(tr_make_local_path(f->path), tr_bytes_from_string(text), &f->err), TR_OK);
}

static void restart_with_catalog(fixture *f, const char *path) {
    tr_sql_session_destroy(f->session);
    f->session = tr_sql_session_create(f->notices);
    if (tr_sql_open_catalog(f->session, path, &f->err) != TR_OK) fail_msg("%s", f->err.message);
}

static const char *get_setting(const fixture *f, const char *key) {
    return tr_options_get_string(tr_sql_get_settings(f->session), key, "unset");
}

static void a_statement_that_fails_or_is_explained_changes_nothing(void **state) {
    fixture *f = *state;
    run(f, "CREATE TABLE t (a INT, b AS a + 1) WITH ('connector' = 'blackhole'); CREATE VIEW v AS SELECT 1 AS x");
    const char *before = get_result_text(f, "SHOW CREATE TABLE t");
    assert_rejected(f, "CREATE TABLE u WITH ('connector' = 'blackhole') AS SELECT nothing", TR_BAD_SQL, "nothing");
    assert_rejected(f, "CREATE OR REPLACE TABLE t WITH ('connector' = 'blackhole', 'odd' = '') AS SELECT 1", TR_BAD_SQL,
                    "odd");
    assert_rejected(f, "ALTER TABLE t DROP a", TR_BAD_SQL, "cannot alter table 't'");
    assert_int_not_equal(run_in(f, f->session, "ALTER VIEW v AS SELECT * FROM v"), TR_OK);
    run(f, "EXPLAIN CREATE TABLE w WITH ('connector' = 'blackhole') AS SELECT * FROM v");
    assert_int_equal(f->last.kind, TR_STATEMENT_EXPLAIN);
    assert_string_equal(get_result_text(f, "SHOW TABLES"), "t,v");
    assert_string_equal(get_result_text(f, "SHOW CREATE TABLE t"), before);
}

static void undo_reverts_only_create_table_as(void **state) {
    fixture *f = *state;
    run(f, "CREATE TABLE t (a INT) WITH ('connector' = 'blackhole')");
    assert_int_equal(tr_sql_undo(f->session, f->last.undo, &f->err), TR_OK);
    static const char *const undone[] = {"CREATE TABLE u", "REPLACE TABLE t", "CREATE TABLE IF NOT EXISTS t"};
    for (size_t i = 0; i < TR_COUNT(undone); i++) {
        run(f, tr_arena_printf(f->arena, "%s WITH ('connector' = 'blackhole') AS SELECT 1 AS z", undone[i]));
        assert_int_equal(tr_sql_undo(f->session, f->last.undo, &f->err), TR_OK);
        assert_string_equal(get_result_text(f, "SHOW TABLES"), "t");
        assert_string_equal(get_result_text(f, "DESCRIBE t"), "a");
    }
}

static void both_forms_of_a_statement_set_are_one_plan(void **state) {
    fixture *f = *state;
    run(f, "CREATE TABLE t (a INT) WITH ('connector' = 'blackhole')");
    static const char *const openings[] = {"BEGIN STATEMENT SET;", "EXECUTE STATEMENT SET BEGIN"};
    for (size_t i = 0; i < TR_COUNT(openings); i++) {
        run(f, tr_arena_printf(f->arena, "%s INSERT INTO t VALUES (1); INSERT INTO t SELECT 2; END;", openings[i]));
        assert_int_equal(f->last.kind, TR_STATEMENT_INSERT);
        assert_int_equal(f->last.plan.sinks.count, 2);
    }
}

static void show_create_hides_secrets(void **state) {
    fixture *f = *state;
    run(f, "CREATE TABLE t (a INT) WITH ('user' = 'ann', 'password' = 'hunter2');"
           "CREATE VIEW v AS SELECT * FROM t /*+ OPTIONS('password' = 'hunter2', 'user' = 'ann') */");
    static const char *const statements[] = {"SHOW CREATE TABLE t", "SHOW CREATE VIEW v"};
    for (size_t i = 0; i < TR_COUNT(statements); i++) {
        const char *text = get_result_text(f, statements[i]);
        assert_null(strstr(text, "hunter2"));
        assert_non_null(strstr(text, "'password' = '******'"));
        assert_non_null(strstr(text, "'user' = 'ann'"));
    }
}

static void settings_fill_the_context(void **state) {
    fixture *f = *state;
    run(f,
        "SET 'execution.runtime-mode' = 'Batch'; SET parallelism.default=3; SET 'table.local-time-zone' = 'Asia/Tokyo';"
        "SET 'table.exec.mini-batch.size' = '7'; SELECT 1");
    assert_true(f->last.context.batch_mode);
    assert_int_equal(f->last.context.workers, 3);
    assert_int_equal(f->last.context.mini_batch_rows, 0);
    assert_string_equal(tr_zone_get_name(f->last.context.zone), "Asia/Tokyo");
    run(f, "SET 'table.exec.mini-batch.enabled' = 'true'; SET table.exec.mini-batch.allow-latency = 2 s; SELECT 1");
    assert_int_equal(f->last.context.mini_batch_rows, 7);
    assert_int_equal(f->last.context.mini_batch_latency_ms, 2000);
}

static void reset_restores_the_initial_value(void **state) {
    fixture *f = *state;
    assert_int_equal(tr_sql_set(f->session, (tr_option){"table.local-time-zone", "Europe/Oslo"}, &f->err), TR_OK);
    run(f, "SET 'table.local-time-zone' = 'Asia/Tokyo'; SET 'state.checkpoints.dir' = '/x'");
    assert_string_equal(get_setting(f, "execution.checkpointing.dir"), "/x");
    run(f, "RESET 'state.checkpoints.dir'");
    assert_string_equal(get_setting(f, "execution.checkpointing.dir"), "unset");
    run(f, "RESET; SELECT 1");
    assert_string_equal(tr_zone_get_name(f->last.context.zone), "Europe/Oslo");
}

static void setting_is_applied_or_ignored_or_rejected(void **state) {
    fixture *f = *state;
    assert_rejected(f, "SET 'table.exec.state.tll' = '1 h'", TR_BAD_SQL, "did you mean 'table.exec.state.ttl'");
    assert_rejected(f, "SET 'tailrace.turbo' = 'on'", TR_BAD_SQL, "no setting");
    assert_rejected(f, "SET 'table.exec.state.ttl' = 'soon'", TR_BAD_SQL, "duration");
    assert_rejected(f, "SET 'table.catalog-store.kind' = 'file'", TR_UNSUPPORTED, "--catalog");
    run(f, "SET 'table.sql-dialect' = 'default'; SET 'table.exec.state.ttl' = '1 h'");
    assert_int_equal(f->notices_text.count, 0);
    run(f, "SET 'execution.checkpointing.timeout' = '1 min'; SET 'execution.checkpointing.timeout' = '2 min'");
    assert_int_equal(f->notices_text.count, 1);
}

static void a_config_file_may_be_nested_or_flat(void **state) {
    fixture *f = *state;
    write_file(f, "# A cluster's.\nparallelism:\n  default: 3\ntable.exec:\n  state.ttl: '1 h'\npipeline.name:\n"
                  "pipeline.jars: [a.jar, b.jar]\nstate.backend: rocksdb\njobmanager:\n  rpc: {port: 6123}\n");
    assert_int_equal(tr_sql_read_config(f->session, f->path, &f->err), TR_OK);
    assert_string_equal(get_setting(f, "parallelism.default"), "3");
    assert_string_equal(get_setting(f, "table.exec.state.ttl"), "1 h");
    assert_string_equal(get_setting(f, "pipeline.name"), "unset");
    assert_string_equal(get_setting(f, "pipeline.jars"), "a.jar;b.jar");
    assert_string_equal(get_setting(f, "state.backend.type"), "rocksdb");
    assert_int_equal(f->notices_text.count, 1);
    assert_non_null(strstr(f->notices_text.items[0], "'state.backend', 'jobmanager.rpc.port'"));
}

static void a_bad_config_file_is_rejected_at_its_line(void **state) {
    fixture *f = *state;
    static const char *const cases[][3] = {
        {"pipeline.name: é\nparallelism:\n  default: many\n", ":3:3", "whole number"},
        {"a: 1\n b: 2\n", ":2:3", "not valid YAML"},
        {"parallelism.default=4\n", ":1:1", "key: value"},
        {"a: &x 1\nb: *x\n", ":2:4", "aliases"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        write_file(f, cases[i][0]);
        assert_int_not_equal(tr_sql_read_config(f->session, f->path, &f->err), TR_OK);
        assert_string_equal(f->err.location + strlen(f->path), cases[i][1]);
        assert_contains(f, cases[i][2]);
    }
}

static void a_catalog_file_keeps_what_is_not_temporary(void **state) {
    fixture *f = *state;
    restart_with_catalog(f, f->path);
    run(f, "CREATE CATALOG lab WITH ('type' = 'generic_in_memory'); CREATE DATABASE lab.`a``b`; USE lab.`a``b`;"
           "CREATE TABLE t (`it's` ROW<`x``y` INT NOT NULL> COMMENT 'it''s', k INT PRIMARY KEY NOT ENFORCED, ts "
           "TIMESTAMP(3),"
           "  m STRING METADATA FROM 'z' VIRTUAL, c AS (k + 1) * 2, WATERMARK FOR ts AS ts) DISTRIBUTED BY (k) INTO 2 "
           "BUCKETS"
           "  PARTITIONED BY (k) WITH ('password' = 'a''b');"
           "CREATE VIEW default_catalog.default_database.v (n) AS (SELECT c FROM t); ALTER TABLE t SET ('p' = 'q');"
           "CREATE TEMPORARY VIEW passing AS SELECT 1");
    const char *table = get_result_text(f, "SHOW CREATE TABLE t");
    struct stat info;
    assert_int_equal(stat(f->path, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);

    restart_with_catalog(f, f->path);
    assert_string_equal(get_result_text(f, "DESCRIBE v"), "n");
    assert_string_equal(get_result_text(f, "SHOW TABLES FROM lab.`a``b`"), "t");
    assert_string_equal(get_result_text(f, "SHOW CREATE TABLE lab.`a``b`.t"), table);
    tr_buffer content = {0};
    assert_int_equal(tr_file_read_all(tr_make_local_path(f->path), &content, &f->err), TR_OK);
    assert_non_null(strstr(tr_buffer_get_string(&content), "'password' = 'a''b'"));
    tr_buffer_free(&content);
}

static void a_version_1_catalog_file_still_reads(void **state) {
    fixture *f = *state;
    restart_with_catalog(f, "tests/unit/data/catalog_v1.json");
    assert_string_equal(get_result_text(f, "SHOW DATABASES"), "default_database,sales");
    assert_string_equal(get_result_text(f, "DESCRIBE sales.orders"), "id,price,placed,gross");
    assert_string_equal(get_result_text(f, "DESCRIBE large"), "order_id");
}

static void two_sessions_on_one_catalog_file_lose_nothing(void **state) {
    fixture *f = *state;
    restart_with_catalog(f, f->path);
    tr_sql_session *other = tr_sql_session_create(nullptr);
    assert_int_equal(tr_sql_open_catalog(other, f->path, &f->err), TR_OK);
    run(f, "CREATE TABLE a (x INT); CREATE TEMPORARY TABLE own (x INT)");
    assert_int_equal(run_in(f, other, "CREATE TABLE b LIKE a"), TR_OK);
    tr_sql_session_destroy(other);
    run(f, "CREATE TABLE c (x INT)");
    assert_string_equal(get_result_text(f, "SHOW TABLES"), "a,b,c,own");
}

static void failed_save_leaves_the_catalog_unchanged(void **state) {
    fixture *f = *state;
    restart_with_catalog(f, f->path);
    run(f, "CREATE TABLE a (x INT)");
    tr_file_fail_nth(2);
    assert_int_equal(run_in(f, f->session, "CREATE TABLE b (x INT)"), TR_IO);
    tr_file_fail_nth(0);
    assert_string_equal(get_result_text(f, "SHOW TABLES"), "a");
    restart_with_catalog(f, f->path);
    assert_string_equal(get_result_text(f, "SHOW TABLES"), "a");
}

static void a_foreign_or_newer_catalog_file_is_rejected(void **state) {
    fixture *f = *state;
    static const char *const cases[][2] = {
        {"CREATE TABLE t (a INT);", "not valid JSON"},
        {"{\"name\": \"package\"}", "not a Tailrace catalog"},
        {"{\"format\": \"tailrace-catalog\", \"version\": 2}", "version 2"},
        {"{\"format\": \"tailrace-catalog\", \"version\": 1, \"definitions\": [{\"sql\": \"DROP TABLE t\"}]}",
         "CREATE"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        write_file(f, cases[i][0]);
        assert_int_not_equal(tr_sql_open_catalog(f->session, f->path, &f->err), TR_OK);
        assert_contains(f, cases[i][1]);
    }
}

static void completions_cover_the_catalog(void **state) {
    fixture *f = *state;
    run(f, "CREATE TABLE orders (price INT)");
    tr_names names;
    assert_int_equal(tr_sql_list_completions(f->session, f->arena, &names, &f->err), TR_OK);
    static const char *const expected[] = {
        "SELECT", "UPPER", "SUM", "TUMBLE", "orders", "price", "parallelism.default"};
    for (size_t i = 0; i < TR_COUNT(expected); i++) assert_true(tr_names_find(names, expected[i]) >= 0);
    assert_int_equal(tr_names_find(names, "+"), -1);
}

static uint64_t compute_fingerprint(fixture *f, const char *columns, const char *options, const char *filter,
                                    const char *rest) {
    tr_sql_session *session = tr_sql_session_create(nullptr);
    const char *sql = tr_arena_printf(f->arena,
                                      "CREATE TABLE t (%s) WITH ('connector' = 'datagen'%s);"
                                      "CREATE VIEW v AS SELECT * FROM t WHERE %s; %s",
                                      columns, options, filter, rest);
    if (run_in(f, session, sql) != TR_OK) fail_msg("%s: %s", sql, f->err.message);
    tr_sql_session_destroy(session);
    return f->last.fingerprint;
}

static void fingerprint_ignores_formatting(void **state) {
    fixture *f = *state;
    const char *columns = "a INT, b AS a + 1", *query = "SELECT ABS(a) AS x FROM v, t AS u (c, d)";
    uint64_t first = compute_fingerprint(f, columns, "", "a > 1", query);
    /* Checkpoints hold it, so this value must never change. */
    assert_int_equal(first, UINT64_C(0x7F15E766FBB77695));
    assert_int_equal(first,
                     compute_fingerprint(f, "a INTEGER COMMENT 'why', `b` as a+1", ", 'number-of-rows' = '5'", "`a`>1",
                                         "CREATE TABLE other (z INT); select abs(a) /* no */ as `x`\n"
                                         "from v, t /*+ OPTIONS('rows-per-second' = '9') */ as u (c, d) -- end"));
    assert_int_not_equal(first, compute_fingerprint(f, "a BIGINT, b AS a + 1", "", "a > 1", query));
    assert_int_not_equal(first, compute_fingerprint(f, "a INT, b AS a + 2", "", "a > 1", query));
    assert_int_not_equal(first, compute_fingerprint(f, columns, "", "a > 2", query));
    assert_int_not_equal(first,
                         compute_fingerprint(f, columns, "", "a > 1", "SELECT ABS(a) AS X FROM v, t AS u (c, d)"));
    const char *in_batch = tr_arena_printf(f->arena, "SET 'execution.runtime-mode' = 'batch'; %s", query);
    assert_int_not_equal(first, compute_fingerprint(f, columns, "", "a > 1", in_batch));
}

#define session_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        session_test(a_statement_that_fails_or_is_explained_changes_nothing),
        session_test(undo_reverts_only_create_table_as),
        session_test(both_forms_of_a_statement_set_are_one_plan),
        session_test(show_create_hides_secrets),
        session_test(settings_fill_the_context),
        session_test(reset_restores_the_initial_value),
        session_test(setting_is_applied_or_ignored_or_rejected),
        session_test(a_config_file_may_be_nested_or_flat),
        session_test(a_bad_config_file_is_rejected_at_its_line),
        session_test(a_catalog_file_keeps_what_is_not_temporary),
        session_test(a_version_1_catalog_file_still_reads),
        session_test(two_sessions_on_one_catalog_file_lose_nothing),
        session_test(failed_save_leaves_the_catalog_unchanged),
        session_test(a_foreign_or_newer_catalog_file_is_rejected),
        session_test(fingerprint_ignores_formatting),
        session_test(completions_cover_the_catalog),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
