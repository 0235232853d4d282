#include "test.h"

#include "sql/parser/command.h"
#include "sql/parser/parse.h"

static tr_status parse(tr_arena *arena, const char *sql, tr_asts *statements, tr_error *err) {
    tr_script *script = TR_NEW(arena, tr_script);
    *script = (tr_script){"job.sql", tr_bytes_from_string(sql)};
    return tr_parse_script(arena, script, false, statements, err);
}

static const tr_ast *parse_statement(tr_arena *arena, const char *sql) {
    tr_error err;
    tr_asts statements;
    assert_ok(parse(arena, sql, &statements, &err));
    assert_int_equal(statements.count, 1);
    return statements.items[0];
}

static const tr_ast *parse_expression(tr_arena *arena, const char *text) {
    return parse_statement(arena, tr_arena_printf(arena, "SELECT %s", text))->select->items.items[0].value;
}

/* Calls in prefix form, string constants in quotes, and anything else as it was written. */
static const char *format_tree(tr_arena *arena, const tr_ast *ast) {
    if (ast->kind == TR_AST_LITERAL && tr_is_null(&ast->literal->value, 0)) return "NULL";
    if (ast->kind == TR_AST_LITERAL && tr_is_string(ast->literal->type))
        return tr_arena_printf(arena, "'%.*s'", TR_BYTES_ARGS(tr_get_bytes(&ast->literal->value, 0)));
    if (ast->kind != TR_AST_CALL) return tr_arena_copy_string(arena, tr_pos_get_text(ast->pos));
    const char *text = ast->call.name;
    for (int i = 0; i < ast->call.args.count; i++)
        text = tr_arena_printf(arena, "%s %s", text, format_tree(arena, ast->call.args.items[i]));
    return tr_arena_printf(arena, "(%s)", text);
}

static void operators_and_keyword_forms_become_plain_calls(void **state) {
    static const char *const cases[][2] = {
        {"a + b * c - d", "(- (+ a (* b c)) d)"},
        {"a OR b AND NOT c = d OR e", "(OR a (AND b (NOT (= c d))) e)"},
        {"a = b IS NOT NULL", "(IS NOT NULL (= a b))"},
        {"a IS NOT DISTINCT FROM b + 1", "(IS NOT DISTINCT FROM a (+ b 1))"},
        {"a NOT BETWEEN 1 AND 2 AND b", "(AND (NOT (AND (>= a 1) (<= a 2))) b)"},
        {"a || b NOT LIKE 'x' ESCAPE '!'", "(NOT (LIKE (|| a b) 'x' '!'))"},
        {"-a[1] != -1", "(<> (- (ITEM a 1)) -1)"},
        {"CASE a WHEN 1, 2 THEN b END", "(CASE (OR (= a 1) (= a 2)) b NULL)"},
        {"(a, b) OVERLAPS (c, d)", "(OVERLAPS a b c d)"},
        {"trim(a)", "(TRIM 'BOTH' ' ' a)"},
        {"TRIM(LEADING FROM a)", "(TRIM 'LEADING' ' ' a)"},
        {"POSITION(a || b IN c FROM 2)", "(POSITION (|| a b) c 2)"},
        {"CEILING(a TO HOURS)", "(CEIL a 'HOUR')"},
        {"EXTRACT(DAYOFWEEK FROM a)", "(EXTRACT 'DOW' a)"},
        {"JSON_VALUE(a, '$' DEFAULT 1 ON ERROR)", "(JSON_VALUE a '$' NULL 'NULL' NULL 'DEFAULT' 1)"},
        {"JSON_QUERY(a, '$' WITH WRAPPER EMPTY ARRAY ON EMPTY)",
         "(JSON_QUERY a '$' NULL 'UNCONDITIONAL' 'EMPTY ARRAY' 'NULL')"},
        {"JSON_OBJECT(key VALUE value, KEY 'k' VALUE b ABSENT ON NULL)", "(JSON_OBJECT 'ABSENT' key value 'k' b)"},
        {"JSON_ARRAY(NULL ON NULL)", "(JSON_ARRAY 'NULL')"},
        {"date + interval + LEFT(time, year)", "(+ (+ date interval) (LEFT time year))"},
        {"U&'\\D83D\\DE00' || E'\\'''\\\\'", "(|| '\xF0\x9F\x98\x80' '''\\')"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++)
        assert_string_equal(format_tree(*state, parse_expression(*state, cases[i][0])), cases[i][1]);
}

static void expression_has_a_canonical_form_that_round_trips(void **state) {
    static const char *const cases[][2] = {
        {"ts-interval '5' second", "`ts` - INTERVAL '5' SECOND"},
        {"(a+b) -- why\n * - -c", "(`a` + `b`) * - -`c`"},
        {"cast(r.`x``y`[1] as decimal(5,2)) in(1,-2)", "CAST(`r`.`x``y`[1] AS DECIMAL(5, 2)) IN (1, -2)"},
        {"'a'\n'b' || U&'\\0041'", "'a'\n'b' || U&'\\0041'"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        const char *text = tr_format_expression(*state, parse_expression(*state, cases[i][0])->pos);
        assert_string_equal(text, cases[i][1]);
        assert_string_equal(tr_format_expression(*state, parse_expression(*state, text)->pos), text);
    }
}

static void syntax_error_has_location_and_message(void **state) {
    static const struct {
        const char *sql, *location, *words;
    } cases[] = {
        {"SELEKT 1", "job.sql:1:1", "did you mean 'SELECT'"},
        {"SELECT a\nFORM t", "job.sql:2:1", "did you mean 'FROM'"},
        {"SELECT a FROM t GROUP BYE a", "job.sql:1:23", "expected BY"},
        {"SELECT a, FROM t", "job.sql:1:9", "remove the comma"},
        {"SELECT order FROM t", "job.sql:1:8", "`order`"},
        {"SELECT 'abc", "job.sql:1:8", "never closed"},
        {"SELECT 1 /* x", "job.sql:1:10", "never closed"},
        {"SELECT (1", "job.sql:1:9", "expected ')'"},
        {"SELECT 'a\xff'", "job.sql:1:10", "UTF-8"},
        {"SELECT x'abc'", "job.sql:1:8", "two hexadecimal digits"},
        {"SELECT U&'\\D800'", "job.sql:1:8", "escape"},
        {"SELECT 1e999", "job.sql:1:8", "too large"},
        {"SELECT 1234567890123456789012345678901234567890", "job.sql:1:8", "38 digits"},
        {"SELECT INTERVAL '1:75' HOUR TO MINUTE", "job.sql:1:17", "'5:10' HOUR TO MINUTE"},
        {"SELECT INTERVAL '99999999999' YEAR", "job.sql:1:17", "not a valid INTERVAL"},
        {"SELECT INTERVAL '1' MONTH TO DAY", "job.sql:1:21", "from MONTH to DAY"},
        {"SELECT CAST(a AS DECIMAL(5, 6))", "job.sql:1:29", "from 0 to 5"},
        {"SELECT CAST(a AS STRNG)", "job.sql:1:18", "did you mean 'STRING'"},
        {"CREATE TABLE t (a TEXT)", "job.sql:1:19", "use STRING"},
        {"CREATE TABLE t (a INT) WITH ('k' = 1)", "job.sql:1:36", "single quotes"},
        {"SELECT 1\nSELECT 2", "job.sql:2:1", "expected ';'"},
        {"BEGIN STATEMENT SET; INSERT INTO t VALUES (1); SELECT 1; END", "job.sql:1:48", "INSERT or END"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        tr_error err;
        assert_int_equal(parse(*state, cases[i].sql, &(tr_asts){0}, &err), TR_BAD_SQL);
        assert_string_equal(err.location, cases[i].location);
        if (!strstr(err.message, cases[i].words) && !strstr(err.hint, cases[i].words))
            fail_msg("%s: %s (%s)", cases[i].sql, err.message, err.hint);
    }
}

static void rejected_statements_do_not_hide_those_after_them(void **state) {
    tr_error err;
    tr_asts statements;
    assert_ok(parse(*state,
                    "MERGE INTO t USING u; CREATE MODEL m WITH ('a' = 'b') AS SELECT 1;"
                    "EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CAST(a AS RAW); INSERT INTO t TABLE u; END;"
                    "SELECT 1",
                    &statements, &err));
    assert_int_equal(statements.count, 4);
    static const char *const named[] = {"MERGE INTO", "CREATE MODEL", "RAW"};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(statements.items[i]->command->kind, TR_COMMAND_INVALID);
        assert_non_null(strstr(statements.items[i]->command->invalid.error->message, named[i]));
    }
    assert_int_equal(statements.items[3]->kind, TR_AST_SELECT);
}

static const char *repeat_text(tr_arena *arena, const char *head, const char *open, const char *core, const char *close,
                               int times) {
    tr_buffer sql = {0};
    tr_buffer_add_string(&sql, head);
    for (int i = 0; i < times; i++) tr_buffer_add_string(&sql, open);
    tr_buffer_add_string(&sql, core);
    for (int i = 0; i < times; i++) tr_buffer_add_string(&sql, close);
    const char *text = tr_arena_copy_string(arena, tr_buffer_get_bytes(&sql));
    tr_buffer_free(&sql);
    return text;
}

static void deep_nesting_is_rejected_in_every_form(void **state) {
    static const char *const cases[][4] = {
        {"SELECT ", "(", "1", ")"},
        {"SELECT ", "NOT ", "a", ""},
        {"SELECT ", "- ", "a", ""},
        {"SELECT ", "ARRAY[", "1", "]"},
        {"SELECT ", "CASE WHEN ", "a", " THEN 1 END"},
        {"SELECT ", "", "a", "+a"},
        {"SELECT ", "", "a", "[1]"},
        {"SELECT CAST(a AS ", "ARRAY<", "INT", ">"},
        {"SELECT CAST(a AS ", "", "INT", " ARRAY"},
        {"SELECT * FROM ", "", "t", ",t"},
        {"", "", "TABLE t", " EXCEPT TABLE t"},
        {"SELECT * FROM t MATCH_RECOGNIZE (PATTERN (", "{-", "A", "-}"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        tr_error err;
        const char *sql =
            repeat_text(*state, cases[i][0], cases[i][1], cases[i][2], cases[i][3], i == 0 ? 100000 : 5000);
        assert_int_equal(parse(*state, sql, &(tr_asts){0}, &err), TR_BAD_SQL);
        assert_non_null(strstr(err.message, "nested"));
    }
}

static void a_tree_that_doubles_at_each_level_is_rejected(void **state) {
    tr_error err;
    const char *sql = repeat_text(*state, "SELECT ", "(", "a", " BETWEEN 1 AND 2)", 60);
    assert_int_equal(parse(*state, sql, &(tr_asts){0}, &err), TR_BAD_SQL);
    assert_non_null(strstr(err.message, "too large"));
}

static void long_chains_stay_flat(void **state) {
    enum { LINKS = 5000 };
    const tr_ast *either = parse_expression(*state, repeat_text(*state, "", "a = 1 OR ", "b", "", LINKS));
    assert_int_equal(either->call.args.count, LINKS + 1);
    assert_in_range(either->height, 1, 4);
    const tr_ast *all = parse_statement(*state, repeat_text(*state, "", "SELECT 1 UNION ALL ", "SELECT 2", "", LINKS));
    assert_int_equal(all->set.inputs.count, LINKS + 1);
    const tr_ast *choice = parse_expression(*state, repeat_text(*state, "CASE a", " WHEN 1 THEN 2", " END", "", LINKS));
    assert_int_equal(choice->call.args.count, 2 * LINKS + 1);
}

static const char every_clause[] =
    "CREATE TABLE IF NOT EXISTS c.d.t (a INT PRIMARY KEY NOT ENFORCED, m STRING METADATA FROM 'k' VIRTUAL, r ROW<x "
    "ARRAY<INT>>, p AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '1:2' MINUTE TO SECOND) DISTRIBUTED BY HASH(a) "
    "INTO "
    "2 BUCKETS PARTITIONED BY (a) WITH ('a' = 'b') LIKE u (EXCLUDING ALL); ALTER TABLE t ADD (b INT AFTER a); SET a.b "
    "= 1 s;"
    "EXPLAIN INSERT OVERWRITE t /*+ OPTIONS('a' = 'b') */ PARTITION (a = 1) (b) WITH w (x) AS (VALUES (1), (2)) SELECT "
    "DISTINCT w.*, SUM(x) FILTER (WHERE x > ANY (TABLE w)) OVER (o ROWS BETWEEN 1 PRECEDING AND CURRENT ROW) FROM w "
    "LEFT "
    "JOIN v FOR SYSTEM_TIME AS OF w.p AS v USING (x), LATERAL TABLE(f(x)), UNNEST(a) WITH ORDINALITY AS u (e, n) "
    "TABLESAMPLE SYSTEM(5) NATURAL JOIN SESSION(DATA => TABLE t PARTITION BY a, b, TIMECOL => DESCRIPTOR(ts)) CROSS "
    "JOIN t "
    "MATCH_RECOGNIZE (ORDER BY ts MEASURES FINAL LAST(A.x) AS y AFTER MATCH SKIP TO LAST A PATTERN (^ A+? (B | C){2,} "
    "{- D -} "
    "PERMUTE(E, F) $) WITHIN INTERVAL '1' DAY SUBSET S = (A, B) DEFINE A AS TRIM(BOTH 'x' FROM s) IS JSON) GROUP BY "
    "GROUPING "
    "SETS ((a, b), ROLLUP (a), ()) WINDOW o AS (ORDER BY x) QUALIFY x = 1 ORDER BY 1 LIMIT 2 OFFSET 1; SHOW TABLES "
    "FROM d LIKE 'a'";

/* An error sticks and the rules run on without tokens, so every way of running out must be safe. */
static void truncated_or_spliced_text_returns_a_tree_or_a_located_error(void **state) {
    tr_error err;
    tr_asts statements;
    assert_ok(parse(*state, every_clause, &statements, &err));
    assert_int_equal(statements.count, 5);
    size_t length = strlen(every_clause);
    for (size_t cut = 0; cut < length; cut++) {
        const char *suffixes[] = {"", every_clause + cut * 7919 % length};
        for (size_t i = 0; i < TR_COUNT(suffixes); i++) {
            tr_arena_reset(*state);
            const char *sql = tr_arena_printf(*state, "%.*s%s", (int)cut, every_clause, suffixes[i]);
            if (parse(*state, sql, &statements, &err) != TR_OK) assert_true(tr_starts_with(err.location, "job.sql:1:"));
        }
    }
}

static void a_statement_is_complete_only_at_its_own_semicolon(void **state) {
    static const char *const complete[] = {"SELECT 1;", "SELECT 1; -- done\n", "BEGIN STATEMENT SET; INSERT x; END;"};
    static const char *const open[] = {"",
                                       "SELECT 1",
                                       "SELECT ';",
                                       "SELECT 1 /* ;",
                                       "SELECT 1 -- ;",
                                       "SELECT 1; SELECT",
                                       "EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN b END;"};
    for (size_t i = 0; i < TR_COUNT(complete); i++)
        assert_true(tr_script_is_complete(tr_bytes_from_string(complete[i])));
    for (size_t i = 0; i < TR_COUNT(open); i++) assert_false(tr_script_is_complete(tr_bytes_from_string(open[i])));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        arena_test(operators_and_keyword_forms_become_plain_calls),
        arena_test(expression_has_a_canonical_form_that_round_trips),
        arena_test(syntax_error_has_location_and_message),
        arena_test(rejected_statements_do_not_hide_those_after_them),
        arena_test(deep_nesting_is_rejected_in_every_form),
        arena_test(a_tree_that_doubles_at_each_level_is_rejected),
        arena_test(long_chains_stay_flat),
        arena_test(truncated_or_spliced_text_returns_a_tree_or_a_located_error),
        cmocka_unit_test(a_statement_is_complete_only_at_its_own_semicolon),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
