"""`tailrace run`: options, output formats and exit statuses."""

import json
import select
import signal
import subprocess

import pytest

PAIR = "SELECT * FROM (VALUES (1, 'a,b', 1.50), (2, CAST(NULL AS STRING), 100.00)) AS v (n, s, d)"
COUNTS = "SELECT k, COUNT(*) AS n FROM (VALUES 'a', 'b', 'a') AS v (k) GROUP BY k"
UNBOUNDED_TABLE = "CREATE TABLE g (n INT) WITH ('connector' = 'datagen');"
LONG_INSERT = """
CREATE TABLE g (n INT) WITH ('connector' = 'datagen', 'number-of-rows' = '100000', 'rows-per-second' = '100');
CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
INSERT INTO nowhere SELECT n FROM g"""


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["launch"], "not a command"),
        (["job.sql"], "tailrace run job.sql"),
        (["run"], "specify one script"),
        (["run", "a.sql", "b.sql"], "specify one script"),
        (["run", "absent.sql"], "absent.sql"),
        (["run", "."], "directory"),
        (["run", "-p"], "needs a value"),
        (["run", "-p", "0", "-e", "SELECT 1"], "from 1"),
        (["run", "-x", "-e", "SELECT 1"], "'-x'"),
        (["run", "--fast", "-e", "SELECT 1"], "'--fast'"),
        (["run", "-D", "bare", "-e", "SELECT 1"], "KEY=VALUE"),
        (["run", "-D", "paralelism.default=2", "-e", "SELECT 1"], "did you mean 'parallelism.default'"),
        (["run", "--output", "xml", "-e", "SELECT 1"], "table, changelog, csv or json"),
        (["run", "--config", "absent.yaml", "-e", "SELECT 1"], "absent.yaml"),
        (["run", "-i", "absent.sql", "-e", "SELECT 1"], "absent.sql"),
        (["-p", "2", "run", "job.sql"], "comes before"),
        (["describe"], "one file"),
    ],
)
def test_invalid_usage_exits_with_2(tailrace, arguments, expected_message):
    result = tailrace(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert expected_message in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["help"], ["run", "-h"]])
def test_help_has_examples(tailrace, arguments):
    result = tailrace(*arguments)
    assert result.returncode == 0
    assert "Examples:" in result.stdout


def test_error_shows_its_source_location(tailrace, tmp_path):
    (tmp_path / "job.sql").write_text("SELECT 1;\nSELECT nme FROM (VALUES 1) AS v (name);\n")
    result = tailrace("run", "job.sql")
    assert result.returncode == 1
    assert result.stderr.startswith("job.sql:2:8: ")
    assert "^^^" in result.stderr
    assert "did you mean 'name'" in result.stderr


def test_syntax_error_anywhere_runs_nothing(tailrace):
    result = tailrace("run", "-e", "SELECT 1; SELEKT 2")
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [
        ("csv", 'n,s,d\n1,"a,b",1.50\n2,,100.00\n'),
        ("json", '{"n":1,"s":"a,b","d":1.50}\n{"n":2,"s":null,"d":100.00}\n'),
        (
            "table",
            "+---+--------+--------+\n| n | s      |      d |\n+---+--------+--------+\n"
            "| 1 | a,b    |   1.50 |\n| 2 | <NULL> | 100.00 |\n+---+--------+--------+\n2 rows\n",
        ),
    ],
)
def test_each_output_format_prints_the_result(tailrace, output_format, expected):
    assert tailrace("run", "--output", output_format, "-e", PAIR).stdout == expected


def test_only_changelog_output_shows_intermediate_changes(tailrace):
    header, *changes = map(json.loads, tailrace("run", "-p", "1", "-e", COUNTS).stdout.splitlines())
    assert [name for name, _ in header["columns"]] == ["k", "n"]
    assert changes == [["+I", "a", "1"], ["+I", "b", "1"], ["-U", "a", "1"], ["+U", "a", "2"]]
    assert tailrace("run", "--output", "csv", "-e", COUNTS).stdout == "k,n\na,2\nb,1\n"


@pytest.mark.parametrize("command", [["run", "-"], []])
def test_script_can_be_read_from_stdin(tailrace, command):
    assert tailrace(*command, "--output", "csv", stdin="SELECT 7 AS n;").stdout == "n\n7\n"


def test_flags_override_the_config_file_and_set_overrides_both(tailrace, tmp_path):
    (tmp_path / "config.yaml").write_text("table:\n  local-time-zone: Asia/Tokyo\n")
    hour = "SELECT HOUR(TO_TIMESTAMP_LTZ(0, 0)) AS h"
    flags = ["run", "--output", "csv", "-D", "table.local-time-zone=Asia/Dubai"]
    assert tailrace(*flags[:3], "--config", "config.yaml", "-e", hour).stdout == "h\n9\n"
    assert tailrace(*flags, "--config", "config.yaml", "-e", hour).stdout == "h\n4\n"
    assert tailrace(*flags, "-e", f"SET 'table.local-time-zone' = 'UTC'; {hour}").stdout == "h\n0\n"


def test_init_scripts_run_first_and_in_order(tailrace, tmp_path):
    (tmp_path / "a.sql").write_text("CREATE VIEW a AS SELECT 1 AS n;")
    (tmp_path / "b.sql").write_text("CREATE VIEW b AS SELECT n + 1 AS n FROM a;")
    assert tailrace("run", "--output", "csv", "-i", "a.sql", "-i", "b.sql", "-e", "TABLE b").stdout == "n\n2\n"
    failed = tailrace("run", "-i", "b.sql", "-e", "SELECT 1")
    assert (failed.returncode, failed.stdout) == (1, "")


def test_catalog_file_persists_between_runs(tailrace):
    flags = ["run", "--catalog", "catalog.json", "--output", "csv", "-e"]
    assert tailrace(*flags, "CREATE VIEW kept AS SELECT 1; CREATE TEMPORARY VIEW lost AS SELECT 2").returncode == 0
    failed = tailrace(*flags, "CREATE TABLE broken WITH ('connector' = 'blackhole') AS SELECT 1 / 0")
    assert failed.returncode == 1
    assert tailrace(*flags, "SHOW TABLES").stdout.splitlines()[1:] == ["kept"]


def test_catalog_file_keeps_a_table_without_columns(tailrace):
    flags = ["run", "--catalog", "catalog.json", "--output", "csv", "-e"]
    assert tailrace(*flags, "CREATE TABLE template COMMENT 'shared' WITH ('connector' = 'print')").returncode == 0
    result = tailrace(*flags, "CREATE TABLE copy (n INT) LIKE template; INSERT INTO copy VALUES (7)")
    assert (result.returncode, result.stdout) == (0, "+I[7]\n")


def test_closed_stdout_ends_the_job_without_an_error(program):
    command = [program, "run", "-e", UNBOUNDED_TABLE + "TABLE g"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        job.stdout.readline()
        job.stdout.close()
        assert job.wait(30) == 0
        assert job.stderr.read() == b""


def test_each_stdin_line_produces_output_immediately(program):
    sql = "CREATE TABLE i (s STRING) WITH ('connector' = 'stdin', 'format' = 'raw'); SELECT UPPER(s) AS s FROM i"
    command = [program, "run", "--output", "json", "-e", sql]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for word in ("one", "two"):
            job.stdin.write(f"{word}\n".encode())
            assert select.select([job.stdout], [], [], 30)[0]
            assert json.loads(job.stdout.readline()) == {"s": word.upper()}
        job.stdin.close()
        assert job.wait(30) == 0


@pytest.mark.parametrize(("later_statement", "expected_status"), [("", 0), ("SELECT 'later'", 130)])
def test_signal_stops_an_unbounded_job_and_skips_later_statements(program, later_statement, expected_status):
    command = [program, "run", "--output", "csv", "-e", UNBOUNDED_TABLE + "TABLE g;" + later_statement]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGTERM)
        assert b"later" not in job.stdout.read()
        assert job.wait(30) == expected_status


def test_terminal_shows_progress_and_ctrl_c_exits_with_130(terminal):
    session = terminal("run", "-e", LONG_INSERT)
    session.expect("rows/s")
    session.send_keys("\x03")
    session.expect("stopped before the end")
    assert session.wait_for_exit() == 130


def test_background_job_shows_no_progress(terminal):
    sql = LONG_INSERT.replace("100000", "150")  # Runs for longer than the delay before the first progress line.
    session = terminal("run", "-e", sql, wrapper=["bash", "-mc", '"$@" & wait $!; echo "status $?."', "bash"])
    assert "rows/s" not in session.expect("status 0.")


def test_terminal_output_escapes_control_characters(terminal):
    output = terminal("run", "-e", r"SELECT U&'\001b[2J' AS s").expect("1 row")
    assert r"| \x1b[2J |" in output
    assert "\x1b[2J" not in output


@pytest.mark.parametrize(
    ("sql", "value"),
    [
        ("SELECT " + " + ".join(["n"] * 2400) + " FROM v", 2400),
        ("SELECT n FROM v WHERE " + " OR ".join(f"n = {i}" for i in range(5000)), 1),
        (f"SELECT n FROM v WHERE n IN {tuple(range(20000))}", 1),
        ("SELECT SUM(n) FROM (" + " UNION ALL ".join(["SELECT n FROM v"] * 1000) + ")", 1000),
        ("SELECT " + "ABS(" * 199 + "n" + ")" * 199 + " FROM v", 1),
        ("SELECT n FROM (" * 199 + "TABLE v" + ")" * 199, 1),
    ],
    ids=["sum", "or", "in", "union", "calls", "subqueries"],
)
def test_statements_near_the_limits_run(tailrace, sql, value):
    view = """CREATE TABLE v (n INT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence',
              'fields.n.start' = '1', 'fields.n.end' = '1');"""
    result = tailrace("run", "--output", "csv", "-", stdin=view + sql)
    assert result.stdout.splitlines()[1:] == [str(value)], result.stderr[:500]
