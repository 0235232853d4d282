"""The subcommands that inspect a script or file without running a job: check and describe."""

FLINK_JOB = """ADD JAR '/opt/udf.jar';
LOAD MODULE hive;
SET 'execution.state-recovery.path' = 'savepoint';
CREATE TABLE clicks (url STRING) WITH ('connector' = 'hbase-2.2');
CREATE TABLE pages (url STRING) WITH ('connector' = 'filesystem', 'path' = 'pages', 'format' = 'thrift');
CREATE VIEW tidied AS SELECT tidy(url) AS url FROM (VALUES 'a') AS v (url);
INSERT INTO pages SELECT url FROM clicks;
INSERT INTO pages SELECT url FROM tidied;
"""


def test_check_reports_every_problem_once(tailrace, tmp_path):
    (tmp_path / "job.sql").write_text(FLINK_JOB)
    (tmp_path / "savepoint").mkdir()
    (tmp_path / "savepoint" / "_metadata").write_bytes(bytes.fromhex("4960672d00000004"))
    result = tailrace("check", "job.sql")
    assert result.returncode == 1
    *findings, summary = [line for line in result.stderr.splitlines() if line.startswith("job.sql:")]
    expected_texts = ["cannot read the jar", "module 'hive'", "Flink savepoint", "hbase-2.2", "thrift", "tidy"]
    assert [line.split(":")[1] for line in findings] == list("123456")
    assert all(expected_text in line for expected_text, line in zip(expected_texts, findings, strict=True))
    assert summary == "job.sql: 6 problems; 1 statement that used a failed definition went unchecked"


def test_check_reports_planner_errors(tailrace):
    sql = """CREATE TABLE o (n BIGINT) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
             INSERT INTO o SELECT COUNT(*) FROM (VALUES 1, 2)"""
    result = tailrace("check", "-e", sql)
    assert result.returncode == 1
    assert "1 problem" in result.stderr


def test_check_continues_after_each_error(tailrace):
    sql = """CREATE TABLE unused (n INT) WITH ('connector' = 'kinesis');
        CREATE TABLE clicks (url STRING) WITH ('connector' = 'hbase-2.2');
        CREATE TABLE out (url STRING) WITH ('connector' = 'blackhole');
        SELECT 1 FORM clicks;
        CREATE TABLE broken (n INTT);
        SELECT n FROM broken;
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO out SELECT urls FROM clicks;
          INSERT INTO out SELECT 1;
        END"""
    *findings, summary = [line for line in tailrace("check", "-e", sql).stderr.splitlines() if line.startswith("<-e>")]
    assert [line.split(":")[1] for line in findings] == list("124589")
    assert summary == "<-e>: 6 problems; 1 statement that used a failed definition went unchecked"


def test_check_writes_nothing(tailrace, tmp_path):
    sql = """CREATE TABLE t WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv') AS SELECT 1 AS n;
             SELECT n FROM t"""
    result = tailrace("check", "--catalog", "catalog.json", "-e", sql)
    assert (result.returncode, result.stdout, result.stderr) == (0, "<-e>: no problems\n", "")
    assert list(tmp_path.iterdir()) == []


def test_describe_prints_a_table_that_reads_the_file(tailrace, tmp_path):
    (tmp_path / "ann's orders.csv").write_text("id,unit price\n1,2.5\n2,4\n")
    definition = tailrace("describe", "ann's orders.csv").stdout
    assert definition.startswith("CREATE TABLE `ann's orders` (")
    query = "SELECT SUM(id * `unit price`) > 10 AS large FROM `ann's orders`"
    assert tailrace("run", "--output", "csv", "-e", definition + query).stdout == "large\ntrue\n"


def test_describe_reports_a_missing_file(tailrace):
    result = tailrace("describe", "absent.json")
    assert result.returncode == 1
    assert "absent.json" in result.stderr


def test_file_path_can_be_used_as_a_table(tailrace, tmp_path):
    (tmp_path / "events.jsonl").write_text('{"who": {"name": "ann"}, "n": 2}\n{"who": {"name": "ann"}, "n": 3}\n')
    sql = "SELECT events.who.name AS name, SUM(n) AS total FROM 'events.jsonl' GROUP BY events.who.name"
    assert tailrace("run", "--output", "csv", "-e", sql).stdout == "name,total\nann,5\n"


def test_inference_ignores_padding_spaces_and_a_trailing_comma(tailrace, tmp_path):
    (tmp_path / "spaced.csv").write_text("id, name\n1, ann\n")
    (tmp_path / "ended.csv").write_text("id,name,\n1,ann,\n")
    for name in ("spaced.csv", "ended.csv"):
        assert tailrace("run", "--output", "csv", "-e", f"TABLE '{name}'").stdout == "id,name\n1,ann\n"
    declared = """CREATE TABLE t (id INT, name STRING)
        WITH ('connector' = 'filesystem', 'path' = 'spaced.csv', 'format' = 'csv'); TABLE t"""
    assert "csv.trim-spaces" in tailrace("run", "-e", declared).stderr
