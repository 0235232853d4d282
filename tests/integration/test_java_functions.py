"""Functions in Java, compiled against Flink's jars. Starting a JVM takes seconds, so the queries share one run."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from runner import Tailrace, get_checkpoint_settings
from servers.flink_jars import compile_jar, get_flink_home

SOURCE = Path(__file__).with_name("java") / "Functions.java"
CLASS_NAMES = re.findall(r"static class (\w+) extends", SOURCE.read_text())
FUNCTIONS = "".join(f"CREATE FUNCTION `{name}` AS 'example.Functions${name}';\n" for name in CLASS_NAMES)
SALES = "(VALUES ('a', 10, 1), ('a', 40, 2), ('b', 5, 3), ('a', 10, 3)) AS sales (shop, price, quantity)"
EVENTS = """CREATE TABLE events (n BIGINT, t AS TO_TIMESTAMP_LTZ(n * 10, 3), WATERMARK FOR t AS t)
    WITH ('connector' = 'datagen', 'rows-per-second' = '1000000',
          'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '299');"""

# Each query with its final rows, which are those of Flink 2.4.
QUERIES = {
    "overloads_and_varargs": (
        """SELECT overloaded(n), overloaded(n * 1.5e0), overloaded('é'), overloaded('x', n, NULL),
            HEX(CAST(overloaded(x'41', TRUE, CAST(66 AS SMALLINT), CAST(67 AS FLOAT)) AS STRING)),
            overloaded(REPEAT('x', 300)) = REPEAT('x', 300) || '[]' FROM (VALUES 1) AS v (n)""",
        [["int 1", "double 1.5", "é[]", "x[1, null]", "414243", "TRUE"]],
    ),
    "default_conversion_classes": (
        """SELECT inspect(''), inspect(1.50), inspect(TIME '01:02:03'), inspect(INTERVAL '2' HOUR),
            inspect(ARRAY[ARRAY[1, NULL]]), inspect(MAP['a', TRUE]), inspect(ROW(1, 'a')),
            inspect(CAST(NULL AS INT))""",
        [
            [
                *("String ", "BigDecimal 1.50", "LocalTime 01:02:03", "Duration PT2H", "Integer[][] [[1, null]]"),
                *("HashMap {a=true}", "Row +I[1, a]", "null"),
            ]
        ],
    ),
    "type_hints": (
        """SELECT shift(12345678901234567890123.456), shift(TIMESTAMP '1969-12-31 23:59:59.000000001'),
            shift(TO_TIMESTAMP_LTZ(1000, 3)), shift(DATE '2024-02-28'),
            `index`(ARRAY['a', 'b', 'a'], ARRAY[1, 2, 3])['a']""",
        [
            [
                *("-123456789012345678901234.56", "1969-12-31 23:59:58.999999999", "1970-01-01 00:00:01.001"),
                *("2024-02-29", "[1, 3]"),
            ]
        ],
    ),
    "pojos_and_rows": (
        "SELECT makeperson('Ann', n).age, makeperson('Ann', n), greet(makeperson('Ann', n)) FROM (VALUES 7) AS v (n)",
        [["7", "(age=7, name=Ann)", "(hello Ann, FALSE)"]],
    ),
    "type_inference": (
        "SELECT parse(s, 'INT') + 1, parse(s, 'STRING') || '!' FROM (VALUES '4') AS v (s)",
        [["5", "4!"]],
    ),
    "variant_and_bitmap": (
        """SELECT JSON_STRING(unwrap(PARSE_JSON('{"a": {"b": [1, "é"]}}'))), unwrap(BITMAP_BUILD(ARRAY[3, 1]))""",
        [['{"b":[1,"é"]}', "{3}"]],
    ),
    "named_arguments": ("SELECT named(times => 2, word => 'a'), named('a', 'b', 3)", [["a,null,2", "a,b,3"]]),
    "job_parameters": ("SELECT configured(s) FROM (VALUES 'x') AS v (s)", [["pre-x"]]),
    "non_deterministic": ("SELECT `sequence`() FROM (VALUES 1, 2, 3) AS v (n)", [["1"], ["2"], ["3"]]),
    "async_scalar": ("SELECT n, delayed(n) FROM (VALUES 1, 2, 3) AS v (n)", [["1", "2"], ["2", "4"], ["3", "6"]]),
    "async_table": (
        "SELECT n, i FROM (VALUES 0, 2) AS v (n), LATERAL TABLE(delayedrange(n)) AS r (i)",
        [["2", "0"], ["2", "1"]],
    ),
    "table_function": (
        "SELECT word, size FROM (VALUES 'to null be', ' ') AS v (s) LEFT JOIN LATERAL TABLE(words(s)) ON TRUE",
        [["to", "2"], ["be", "2"], [None, None]],
    ),
    "table_function_of_one_value": ("SELECT `EXPR$0` FROM TABLE(`each`(1, NULL))", [["1"], [None]]),
    "aggregates": (
        f"""SELECT shop, weightedaverage(price, quantity), summary(price), summary(DISTINCT price),
            sorted(CAST(quantity AS STRING)) FROM {SALES} GROUP BY shop""",
        [["a", "20", "2/60", "2/50", "[1, 2, 3]"], ["b", "5", "1/5", "1/5", "[3]"]],
    ),
    "retract": (
        f"SELECT weightedaverage(total, 1) FROM (SELECT SUM(price) AS total FROM {SALES} GROUP BY shop)",
        [["32"]],
    ),
    "merge": (
        """SELECT weightedaverage(n, 1), summary(n)
            FROM TABLE(HOP(TABLE events, DESCRIPTOR(t), INTERVAL '1' SECOND, INTERVAL '2' SECOND))
            GROUP BY window_start, window_end""",
        [["49", "100/4950"], ["99", "200/19900"], ["199", "200/39900"], ["249", "100/24950"]],
    ),
    "over": (
        """SELECT n, a, s FROM (SELECT n, summary(n) OVER w AS s, weightedaverage(n, 1) OVER w AS a FROM events
            WINDOW w AS (ORDER BY t)) WHERE n IN (1, 299)""",
        [["1", "0", "2/1"], ["299", "149", "300/44850"]],
    ),
}


def read_results(stdout):
    """Return the rows that each query's changelog leaves."""
    results = []
    for line in map(json.loads, stdout.splitlines()):
        if isinstance(line, dict):
            results.append(Counter())
        else:
            results[-1][tuple(line[1:])] += 1 if line[0] in ("+I", "+U") else -1
    return results


@pytest.fixture(scope="module")
def jar(tmp_path_factory):
    return compile_jar(SOURCE, get_flink_home(), tmp_path_factory.mktemp("java") / "functions.jar")


@pytest.fixture(scope="module")
def settings():
    return f"tailrace.java.flink-home={get_flink_home()}", "tailrace.java.options=-XX:TieredStopAtLevel=1"


@pytest.fixture(scope="module")
def shared_job(tmp_path_factory, jar, settings):
    script = f"ADD JAR '{jar}'; {FUNCTIONS} {EVENTS}" + ";\n".join(query for query, _ in QUERIES.values())
    parameters = "pipeline.global-job-parameters=prefix:pre-,log:closed.log"
    return Tailrace(tmp_path_factory.mktemp("queries")).run(script, *settings, parameters, threads=1)


@pytest.mark.parametrize("name", QUERIES)
def test_query_has_the_result_of_flink(shared_job, name):
    actual_rows = read_results(shared_job.stdout)[list(QUERIES).index(name)]
    assert actual_rows == Counter(map(tuple, QUERIES[name][1]))


def test_function_is_opened_and_closed_once_and_prints_to_stderr(shared_job):
    assert shared_job.stderr == "opened\n"
    assert (shared_job.out_path.parent / "closed.log").read_text() == "closed\n"


def test_exception_has_the_stack_trace_of_the_function(tailrace, jar, settings):
    script = f"{FUNCTIONS} SELECT failing(s) FROM (VALUES '1', 'many') AS v (s)"
    error = tailrace.query_error(script, *settings, f"pipeline.jars=file:///missing/connector.jar;{jar.as_uri()}")
    assert re.search(
        r"IllegalStateException: not a quantity\n +at example.Functions\$Failing.eval\(Functions.java:\d+", error
    )
    assert 'caused by: java.lang.NumberFormatException: For input string: "many"' in error
    assert "tailrace.bridge" not in error


def test_jar_is_read_from_s3(tailrace, bucket, jar, settings):
    bucket.put("udf.jar", jar.read_bytes())
    script = f"CREATE FUNCTION f AS 'example.Functions$Failing' USING JAR '{bucket.url}/udf.jar'; SELECT f('7')"
    assert tailrace.query_rows(script, *settings) == [["7"]]


def test_python_program_calls_functions_from_the_table_api_and_sql(tailrace, jar, settings):
    (tailrace.directory / "job.py").write_text(f"""
from pyflink.table import EnvironmentSettings, TableEnvironment
from pyflink.table.expressions import call, col
from pyflink.table.udf import udf

environment = TableEnvironment.create(EnvironmentSettings.in_batch_mode())
environment.get_config().set("pipeline.jars", "{jar.as_uri()}")
for name in ("Failing", "Words", "WeightedAverage"):
    environment.create_java_temporary_system_function(name, f"example.Functions${{name}}")
add_one = udf(lambda n: n + 1, result_type="BIGINT")
words = environment.from_elements([("10 2000",)], ["line"]).join_lateral(call("words", col("line")))
numbers = words.select(add_one(call("failing", col("word"))).alias("n"), col("size"))
print(*next(numbers.select(call("weightedaverage", col("n"), col("size"))).execute().collect()))
try:
    list(environment.execute_sql("SELECT failing('many')").collect())
except Exception as error:
    print("not a quantity" in str(error))
""")
    options = [word for setting in settings for word in ("-D", setting)]
    assert tailrace.spawn("run", *options, "job.py").finish().stdout == f"{(11 * 2 + 2001 * 4) // 6}\nTrue\n"


def test_check_reports_invalid_classes_and_calls(tailrace, jar):
    (tailrace.directory / "truncated.jar").write_bytes(jar.read_bytes()[:1000])
    cases = {
        "CREATE FUNCTION cut AS 'example.F' USING JAR 'truncated.jar'; SELECT cut()": "truncated.jar (zip END header",
        "CREATE FUNCTION absent AS 'example.Absent'; SELECT absent(1) OVER ()": "no jar has the class 'example.Absent'",
        "CREATE FUNCTION elsewhere AS 'example.F' USING JAR 'absent.jar'; SELECT elsewhere()": "the jar 'absent.jar'",
        "CREATE FUNCTION person AS 'example.Functions$Person'; SELECT person()": "UserDefinedFunction",
        "SELECT top(1)": "the kind TABLE_AGGREGATE are not supported",
        "SELECT failing(1)": "failing(text => STRING)",
        "SELECT named(suffix => 'a')": "missing argument 1",
        "SELECT named(text => 'a')": "no parameter named 'text'",
        "SELECT words('a')": "is a table function",
    }
    script = f"ADD JAR '{jar}'; {FUNCTIONS}" + ";\n".join(cases)
    errors = tailrace.spawn("check", "-e", script, env={"FLINK_HOME": str(get_flink_home())}).finish(1).stderr
    assert [message for message in cases.values() if message not in errors] == []


@pytest.mark.parametrize(
    ("environment", "expected_message"),
    [
        ({"JAVA_HOME": "/absent"}, "it needs a JVM, and '/absent/lib/server/libjvm.so' does not exist"),
        ({"JAVA_HOME": "", "PATH": ""}, "no `java` on PATH"),
        ({"FLINK_HOME": "/absent"}, "'/absent/lib' has no flink-table-runtime jar"),
    ],
)
def test_only_a_call_needs_the_jvm_and_flink(tailrace, environment, expected_message):
    job = tailrace.run(f"{FUNCTIONS} SELECT 1; SELECT failing('1')", status=1, env=environment)
    assert job.read_changes() == [["+I", "1"]]
    assert expected_message in job.stderr


def test_accumulators_survive_a_kill_and_a_rescale(tailrace, tmp_path, jar, settings):
    """The views are large enough to be stored as a snapshot and a log. SIGTERM must still reach the engine."""
    script = f"""ADD JAR '{jar}'; {FUNCTIONS}
        CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'input', 'format' = 'csv',
            'source.monitor-interval' = '20 ms');
        SELECT n % 2, summary(n % 1000), weightedaverage(n, 1) FROM numbers GROUP BY n % 2"""
    (tmp_path / "input").mkdir()

    def add_rows(job, first, end):
        (tmp_path / "draft").write_text("".join(f"{n}\n" for n in range(first, end)))
        (tmp_path / "draft").rename(tmp_path / "input" / f"{first}.csv")
        for key in (0, 1):
            numbers = range(key, end, 2)
            expected_row = [str(key), f"500/{sum(n % 1000 for n in numbers)}", str(sum(numbers) // len(numbers))]
            job.wait_until(lambda row=expected_row: row in [change[1:] for change in job.read_changes()])

    def get_last_checkpoint():
        return max((int(path.name[-12:]) for path in tmp_path.glob("checkpoints/**/checkpoint-*[0-9]")), default=0)

    job = tailrace.start(script, *settings, *get_checkpoint_settings())
    add_rows(job, 0, 3000)
    add_rows(job, 3000, 3100)
    last_checkpoint = get_last_checkpoint()
    job.wait_until(lambda: get_last_checkpoint() > last_checkpoint + 1)
    job.kill()
    job = tailrace.start(script, *settings, *get_checkpoint_settings(), threads=3)
    add_rows(job, 3100, 3200)
    assert sorted(change[0] for change in job.read_changes()) == ["+U", "+U", "-U", "-U"]
    add_rows(job, 3200, 20000)
    job.stop()
