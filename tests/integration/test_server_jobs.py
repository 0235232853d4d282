"""The jobs of `tailrace serve`: submission, the statements on them, supervision and recovery."""

import contextlib
import itertools
import json
import os
import random
import re
import shutil
import signal
import socket
import struct
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path

import psycopg
import pytest
from psycopg.rows import dict_row
from runner import format_with_clause, get_checkpoint_settings
from served import find_processes, signal_process
from servers import wait_until
from web.tables import InputDirectory

# The working directory of a stopped server, without its token and logs. Never regenerate it. It can be moved, because
# that server's getcwd and realpath were made to return /proc/self/cwd for the directory.
STORED_SERVER = Path(__file__).parent / "stored/server-1"
FREQUENT_CHECKPOINTS = "-Dexecution.checkpointing.interval=50ms"
ROLLING_OPTIONS = {"sink.rolling-policy.rollover-interval": "1 ms", "sink.rolling-policy.check-interval": "1 ms"}
WINDOW_COLUMNS = "item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts"
WINDOW_INSERT = """INSERT INTO counts SELECT MINUTE(window_start), COUNT(*)
    FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end"""


class Client:
    def __init__(self, server):
        self.server, self.connection = server, server.connect(row_factory=dict_row)

    def execute(self, *statements):
        """Return the rows of the last statement, or None."""
        for statement in statements:
            cursor = self.connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def get_error(self, statement):
        with pytest.raises(psycopg.Error) as raised:
            self.execute(statement)
        return str(raised.value)

    def submit(self, name, statement):
        self.execute(f"SET 'pipeline.name' = '{name}'", statement)
        return self.describe(name)["job id"]

    def describe(self, job):
        [row] = self.execute(f"DESCRIBE JOB '{job}'")
        return row

    def list_states(self):
        return [(row["job name"], row["status"]) for row in self.execute("SHOW JOBS")]

    def wait_for_state(self, job, expected_state):
        wait_until(lambda: self.describe(job)["status"] == expected_state, f"job {job} is {expected_state}")
        return self.describe(job)


@pytest.fixture
def connect(tmp_path):
    clients = []

    def open_client(server):
        clients.append(Client(server))
        return clients[-1]

    yield open_client
    for client in clients:
        client.connection.close()
    for client in clients:
        if client.server.is_running:
            client.server.stop()
    for log in tmp_path.glob("data/jobs/*/job.log*"):
        assert "Sanitizer" not in log.read_text(), log.read_text()


def make_sink_options(path):
    return format_with_clause({"connector": "filesystem", "path": path, "format": "json"} | ROLLING_OPTIONS)


def read_output(directory):
    """Return the committed rows as sorted tuples."""
    lines = (line for path in directory.glob("part-*") for line in path.read_text().splitlines())
    return sorted(tuple(json.loads(line).values()) for line in lines)


def wait_for_output(directory, expected_rows):
    wait_until(lambda: len(read_output(directory)) >= len(expected_rows), f"{directory.name} has {expected_rows}")
    assert read_output(directory) == expected_rows


def define_copy_tables(client, tmp_path):
    numbers = InputDirectory(tmp_path / "in")
    client.execute(numbers.define_table("numbers", "n INT"), f"CREATE TABLE copied (n INT) {make_sink_options('out')}")
    return numbers


def find_stored_job(name):
    records = STORED_SERVER.glob("data/jobs/*/job.json")
    return next(path.parent for path in records if json.loads(path.read_text())["name"] == name)


def make_sale(minute):
    return {"item": "tea", "ts": f"2026-01-01 00:{minute:02}:30"}


def test_job_is_listed_stopped_and_continued_from_its_savepoint(start_server, connect, tmp_path):
    server = start_server(FREQUENT_CHECKPOINTS)
    client, sales = connect(server), InputDirectory(tmp_path / "in")
    client.execute(
        sales.define_table("sales", WINDOW_COLUMNS),
        f"CREATE TABLE counts (m BIGINT, n BIGINT) {make_sink_options('out')}",
    )
    sales.put(make_sale(0), make_sale(1))
    client.execute(WINDOW_INSERT)
    [listed] = client.execute("SHOW JOBS")
    job_id = listed["job id"]
    assert list(listed) == ["job id", "job name", "status", "start time"]
    assert re.fullmatch("[0-9a-f]{32}", job_id) and listed["status"] == "RUNNING"
    assert listed["job name"].startswith("insert-into_") and listed["start time"] <= datetime.now(UTC)
    wait_for_output(tmp_path / "out", [(0, 1)])

    (tmp_path / "file").touch()
    client.execute("SET 'execution.checkpointing.savepoint-dir' = 'file/saved'")
    assert "the job was not stopped" in client.get_error(f"STOP JOB '{job_id}' WITH SAVEPOINT")
    assert "only a stopped or failed job" in client.get_error(f"RESTART JOB '{job_id}'")
    [stopped] = client.execute("RESET 'execution.checkpointing.savepoint-dir'", f"STOP JOB '{job_id}' WITH SAVEPOINT")
    savepoint = Path(stopped["savepoint path"])
    described = client.describe(job_id)
    assert savepoint.parent == server.data_directory / "savepoints"
    assert (described["status"], described["savepoint path"], described["error"]) == ("FINISHED", str(savepoint), None)
    assert described["end time"] >= described["start time"] and not find_processes(job_id)
    assert "has already ended" in client.get_error(f"STOP JOB '{job_id}'")

    sales.put(make_sale(1), make_sale(2))
    client.execute(f"SET 'execution.state-recovery.path' = '{savepoint}'")
    client.submit("continued", WINDOW_INSERT)
    wait_for_output(tmp_path / "out", [(0, 1), (1, 2)])

    server.stop()
    assert list(savepoint.parent.iterdir()) == [savepoint]
    shutil.rmtree(savepoint)
    client = connect(server.start())
    client.wait_for_state("continued", "RUNNING")
    assert client.describe(job_id) == described

    [drained] = client.execute("STOP JOB 'continued' WITH SAVEPOINT WITH DRAIN")
    assert read_output(tmp_path / "out") == [(0, 1), (1, 2), (2, 1)]
    client.execute(f"SET 'execution.state-recovery.path' = '{drained['savepoint path']}'")
    assert "was drained" in client.get_error(WINDOW_INSERT)
    assert [state for _, state in client.list_states()] == ["FINISHED", "FINISHED"]


def test_rest_route_drains_a_job_outside_the_server(tailrace, tmp_path):
    sales = InputDirectory(tmp_path / "in")
    sales.put(make_sale(0), make_sale(1))
    sink = f"CREATE TABLE counts (m BIGINT, n BIGINT) {make_sink_options('out')};"
    sql = sales.define_table("sales", WINDOW_COLUMNS) + sink + WINDOW_INSERT
    job = tailrace.start(sql, "tailrace.web=0", *get_checkpoint_settings())
    wait_for_output(tmp_path / "out", [(0, 1)])
    url = re.search(r"http://\S+", job.stderr)[0] + "jobs"
    url += "/" + json.load(urllib.request.urlopen(url))["jobs"][0]["id"]
    body = json.dumps({"targetDirectory": "saved", "drain": True}).encode()
    request = urllib.request.Request(f"{url}/stop", body, {"Content-Type": "application/json"})
    request_id = json.load(urllib.request.urlopen(request))["request-id"]
    with contextlib.suppress(OSError):  # The process waits only briefly for the result to be read.
        wait_until(lambda: json.load(urllib.request.urlopen(f"{url}/savepoints/{request_id}"))["operation"], "a result")
    job.finish()
    assert read_output(tmp_path / "out") == [(0, 1), (1, 1)]
    assert len(list((tmp_path / "saved").iterdir())) == 1


def test_drain_ends_change_capture_between_transactions(start_server, connect, captured_postgresql, tmp_path):
    database, client = captured_postgresql, connect(start_server(FREQUENT_CHECKPOINTS))
    for name in "orders", "payments":
        database.run(f"CREATE TABLE {name} (id INT PRIMARY KEY)")
        client.execute(database.define_source(name, "id INT, PRIMARY KEY (id) NOT ENFORCED"))
    options = {"connector": "filesystem", "path": "out", "format": "debezium-json"} | ROLLING_OPTIONS
    client.execute(f"CREATE TABLE changes (id INT) {format_with_clause(options)}")
    client.submit("capture", "INSERT INTO changes SELECT id FROM orders UNION ALL SELECT -id FROM payments")
    is_stopped = threading.Event()

    def read_ids():
        lines = (line for path in tmp_path.glob("out/part-*") for line in path.read_text().splitlines())
        return sorted(json.loads(line)["after"]["id"] for line in lines)

    def write_transactions():
        for key in itertools.count(2):
            database.run(f"WITH o AS (INSERT INTO orders VALUES ({key})) INSERT INTO payments VALUES ({key})")
            if is_stopped.wait(0.005):
                return

    database.run("INSERT INTO orders VALUES (1)", "INSERT INTO payments VALUES (1)")
    wait_until(lambda: read_ids() == [-1, 1], "both snapshots are read")
    thread = threading.Thread(target=write_transactions)
    thread.start()
    try:
        wait_until(lambda: len(read_ids()) > 20, "the job reads the log")
        client.execute("STOP JOB 'capture' WITH DRAIN")
    finally:
        is_stopped.set()
        thread.join()
    actual_ids = read_ids()
    count = len(actual_ids) // 2
    assert actual_ids == [*range(-count, 0), *range(1, count + 1)]
    assert client.list_states() == [("capture", "FINISHED")]


def test_each_row_is_written_once_through_kills_of_the_job_and_the_server(start_server, connect, tmp_path):
    server, generator = start_server(FREQUENT_CHECKPOINTS), random.Random(1)
    client = connect(server)
    numbers = define_copy_tables(client, tmp_path)
    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    faults = [signal.SIGKILL, "server", signal.SIGTERM, "frozen", signal.SIGKILL, "server"]
    for index, fault in enumerate(faults):
        client.wait_for_state(job_id, "RUNNING")
        numbers.put(*({"n": n} for n in range(index * 100, index * 100 + 100)))
        if generator.random() < 0.5:
            wait_for_output(tmp_path / "out", [(n,) for n in range(index * 100 + 100)])
        restart_count = client.describe(job_id)["restarts"]
        if isinstance(fault, str):
            [pid] = [signal_process(job_id, signal.SIGSTOP)] if fault == "frozen" else find_processes(job_id)
            server.kill()
            client = connect(server.start())
        else:
            pid = signal_process(job_id, fault)
            wait_until(lambda: client.describe(job_id)["restarts"] > restart_count, "the restart")  # noqa: B023
        wait_until(lambda: pid not in find_processes(job_id), "the old process has ended")  # noqa: B023
    expected_rows = [(n,) for n in range(len(faults) * 100)]
    wait_for_output(tmp_path / "out", expected_rows)
    described = client.wait_for_state(job_id, "RUNNING")
    assert client.list_states() == [("copy", "RUNNING")] and described["restarts"] == 3

    url = re.findall(r"http://\S+", Path(described["log file"]).read_text())[-1]
    request = urllib.request.Request(f"{url}jobs/{job_id}", headers={"Authorization": f"Bearer {server.token}"})
    assert json.load(urllib.request.urlopen(request))["name"] == "copy"
    assert client.execute("STOP JOB 'copy' WITH DRAIN") is None
    assert read_output(tmp_path / "out") == expected_rows


def test_kill_during_a_submission_or_a_stop_leaves_whole_jobs(start_server, connect, tmp_path):
    server = start_server(FREQUENT_CHECKPOINTS)
    client = connect(server)
    define_copy_tables(client, tmp_path).put({"n": 1})
    jobs_directory = server.data_directory / "jobs"

    def kill_during(statement, has_begun):
        def execute():
            with contextlib.suppress(psycopg.Error):
                client.execute(statement)

        thread = threading.Thread(target=execute)
        thread.start()
        wait_until(has_begun, f"{statement} has begun")
        server.kill()
        thread.join()
        return connect(server.start())

    client = kill_during("INSERT INTO copied SELECT n FROM numbers", lambda: list(jobs_directory.glob("*/job.json")))
    [job_id] = [row["job id"] for row in client.execute("SHOW JOBS")]
    client.wait_for_state(job_id, "RUNNING")
    wait_for_output(tmp_path / "out", [(1,)])

    client = kill_during(f"STOP JOB '{job_id}' WITH SAVEPOINT", (server.data_directory / "savepoints").exists)
    if client.describe(job_id)["status"] == "FINISHED":
        client.execute(f"RESTART JOB '{job_id}'")
    client.execute(f"STOP JOB '{job_id}' WITH DRAIN")
    assert read_output(tmp_path / "out") == [(1,)]


def test_job_keeps_the_definitions_settings_and_directory_of_its_submission(start_server, connect, tailrace, tmp_path):
    server = start_server(FREQUENT_CHECKPOINTS, env={"SCALE_PATH": "scale.json"})
    client, numbers = connect(server), InputDirectory(tmp_path / "in")
    (tmp_path / "scale.json").write_text('{"factor": 10}\n')
    scale_options = format_with_clause({"connector": "filesystem", "path": "${SCALE_PATH}", "format": "json"})
    client.execute(
        "CREATE CATALOG shop WITH ('type' = 'generic_in_memory')",
        "CREATE DATABASE shop.`it's`",
        "CREATE TABLE unrelated (n INT) WITH ('connector' = 'jdbc', 'password' = 'unrelated-secret')",
        "CREATE CATALOG unrelated WITH ('type' = 'generic_in_memory')",
        "USE shop.`it's`",
        "CREATE FUNCTION increment(x INT) RETURNS INT RETURN x + 1",
        "CREATE TEMPORARY FUNCTION add_two(x INT) RETURNS INT RETURN increment(increment(x))",
        numbers.define_table("numbers", "n INT, next AS increment(n)"),
        "CREATE VIEW all_columns AS SELECT * FROM numbers",
        "CREATE TEMPORARY VIEW shifted (a, b) AS SELECT add_two(n), next FROM all_columns",
        "CREATE OR REPLACE VIEW all_columns AS SELECT * FROM numbers WHERE n > 0",
        "ALTER TABLE numbers ADD added INT FIRST",
        "USE default_catalog.default_database",
        "CREATE TABLE scale (factor INT) WITH ('connector' = 'blackhole')",
        f"CREATE TEMPORARY TABLE scale (factor INT) {scale_options}",
        f"CREATE TEMPORARY TABLE results (a INT, b INT, n INT, next INT, epoch STRING) {make_sink_options('out')}",
        "SET 'table.local-time-zone' = 'Asia/Tokyo'",
        "SET 's3.secret-key' = 'session-secret'",
    )
    insert = """INSERT INTO results SELECT a * factor, b, v.*, FROM_UNIXTIME(0)
        FROM shop.`it's`.shifted JOIN shop.`it's`.all_columns v ON b = v.next CROSS JOIN scale"""
    job_id = client.submit("snapshot", insert)
    client.execute("DROP TABLE shop.`it's`.numbers", "SET 'table.local-time-zone' = 'UTC'")

    script = server.data_directory / "jobs" / job_id / "job.sql"
    assert script.stat().st_mode & 0o777 == 0o600 and script.parent.stat().st_mode & 0o777 == 0o700
    assert "session-secret" in script.read_text() and "unrelated" not in script.read_text()
    assert "${SCALE_PATH}" in script.read_text()
    [pid] = find_processes(job_id)
    visible_text = [Path(f"/proc/{pid}/cmdline").read_text(), str(client.describe(job_id)), server.job.stderr]
    server.stop()
    for text in [*visible_text, *(path.read_text() for path in script.parent.glob("job.[jl]*"))]:
        assert "session-secret" not in text and server.token not in text

    tailrace.directory = tmp_path / "elsewhere"
    tailrace.directory.mkdir()
    connect(server.start())
    numbers.put({"n": 0}, {"n": 1})
    wait_for_output(tmp_path / "out", [(30, 2, 1, 2, "1970-01-01 09:00:00")])


def test_statement_set_create_table_as_and_compiled_plan_become_jobs(start_server, connect, tmp_path):
    client = connect(start_server(FREQUENT_CHECKPOINTS))
    define_copy_tables(client, tmp_path).put({"n": 1})
    client.execute(*(f"CREATE TABLE {name} (n INT) {make_sink_options(name)}" for name in ("doubled", "planned")))
    inserts = "INSERT INTO copied SELECT n FROM numbers; INSERT INTO doubled SELECT 2 * n FROM numbers;"
    client.submit("set", f"EXECUTE STATEMENT SET BEGIN {inserts} END")
    client.submit("plan", "COMPILE AND EXECUTE PLAN 'plan.json' FOR INSERT INTO planned SELECT 3 * n FROM numbers")
    client.execute("SET 'execution.checkpointing.dir' = 'custom'")
    create = f"CREATE TABLE made (note STRING) {make_sink_options('made')} AS SELECT 4 * n AS n FROM numbers"
    job_id = client.submit("create", create)
    for directory, row in {"out": (1,), "doubled": (2,), "planned": (3,), "made": (None, 4)}.items():
        wait_for_output(tmp_path / directory, [row])
    assert client.describe(job_id)["checkpoint directory"] == f"custom/{job_id}"
    assert (tmp_path / "custom" / job_id / "job-1").is_dir()


def test_job_writes_to_an_external_catalog(start_server, connect, tmp_path):
    client = connect(start_server())
    define_copy_tables(client, tmp_path).put({"n": 1})
    options = {"type": "iceberg", "catalog-type": "hadoop", "warehouse": tmp_path / "lake"}
    client.execute(f"CREATE CATALOG lake {format_with_clause(options)}", "CREATE DATABASE lake.shop")
    client.execute("SET 'execution.checkpointing.interval' = '50 ms'")
    client.submit("load", "CREATE TABLE lake.shop.loaded AS SELECT n FROM numbers")
    assert wait_until(lambda: client.execute("SELECT n FROM lake.shop.loaded"), "a commit") == [{"n": 1}]


def test_failed_job_shows_its_error_spares_the_others_and_can_be_restarted(start_server, connect, tmp_path):
    server = start_server(FREQUENT_CHECKPOINTS)
    client = connect(server)
    numbers, others = define_copy_tables(client, tmp_path), InputDirectory(tmp_path / "others")
    client.execute(others.define_table("others", "n INT"))
    (tmp_path / "file").touch()
    assert "file" in client.get_error(f"CREATE TABLE made {make_sink_options('file/made')} AS SELECT n FROM numbers")
    assert client.list_states() == [] and not list((server.data_directory / "jobs").iterdir())
    client.submit("healthy", f"CREATE TABLE made {make_sink_options('made')} AS SELECT n FROM others")

    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    numbers.put({"n": 1})
    wait_for_output(tmp_path / "out", [(1,)])
    (tmp_path / "out").rename(tmp_path / "moved")
    (tmp_path / "out").touch()
    numbers.put({"n": 2})
    assert "'out" in client.wait_for_state("copy", "FAILED")["error"]
    others.put({"n": 7})
    wait_for_output(tmp_path / "made", [(7,)])

    (tmp_path / "out").unlink()
    (tmp_path / "moved").rename(tmp_path / "out")
    client.execute("RESTART JOB 'copy'")
    wait_for_output(tmp_path / "out", [(1,), (2,)])
    assert client.describe(job_id)["error"] is None

    client.execute("SET 'pipeline.name' = 'copy'", "INSERT INTO copied SELECT n FROM others")
    assert "2 jobs are named 'copy'" in client.get_error("STOP JOB 'copy'")
    client.execute(f"STOP JOB '{job_id}'", "STOP JOB 'copy'")
    assert client.list_states() == [("healthy", "RUNNING"), ("copy", "CANCELED"), ("copy", "CANCELED")]
    assert "there is no job with the ID or name 'other'" in client.get_error("DESC JOB 'other'")


def test_job_that_keeps_crashing_fails(start_server, connect, tmp_path):
    client = connect(start_server("-Dexecution.checkpointing.interval=1h"))
    define_copy_tables(client, tmp_path)
    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    for restart_count in range(5):
        wait_until(lambda: client.describe(job_id)["restarts"] == restart_count, "the restart")  # noqa: B023
        client.wait_for_state(job_id, "RUNNING")
        signal_process(job_id, signal.SIGALRM)
    assert f"terminated by signal {int(signal.SIGALRM)}" in client.wait_for_state(job_id, "FAILED")["error"]


def test_resumed_job_waits_for_a_database_that_is_down(start_server, connect, closed_port, tmp_path):
    stored_directory = find_stored_job("stopped job")
    directory = tmp_path / "data/jobs" / stored_directory.name
    shutil.copytree(STORED_SERVER / "in", tmp_path / "in")
    shutil.copytree(stored_directory, directory, ignore=shutil.ignore_patterns("checkpoints"))
    record = json.loads((directory / "job.json").read_text()) | {"name": "running job", "state": "running", "end_ms": 0}
    (directory / "job.json").write_text(json.dumps(record))
    options = f"'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:{closed_port}/shop', 'table-name' = 'numbers'"
    (directory / "job.sql").write_text((directory / "job.sql").read_text().replace("'blackhole'", options))
    client = connect(start_server())
    wait_until(lambda: client.describe("running job")["restarts"] >= 3, "two more attempts")
    described = client.describe("running job")
    assert described["status"] == "RESTARTING" and str(closed_port) in described["error"]
    assert "the job was not stopped" in client.get_error("STOP JOB 'running job' WITH SAVEPOINT")
    client.execute("STOP JOB 'running job'")
    assert client.list_states() == [("running job", "CANCELED")]


def test_stop_kills_a_process_that_does_not_respond(start_server, connect, tmp_path):
    client = connect(start_server("-Dtailrace.stop-timeout=1ms"))
    define_copy_tables(client, tmp_path)
    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    signal_process(job_id, signal.SIGSTOP)
    notices = []
    client.connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    client.execute("STOP JOB 'copy'")
    assert "stopped without a new checkpoint" in "".join(notices)
    assert client.list_states() == [("copy", "CANCELED")] and not find_processes(job_id)


def test_savepoint_of_a_process_that_does_not_respond_fails_and_the_job_restarts(start_server, connect, tmp_path):
    client = connect(start_server("-Dtailrace.stop-timeout=1ms"))
    define_copy_tables(client, tmp_path).put({"n": 1})
    client.execute("SET 'tailrace.stop-timeout' = '0'")  # Only the server times the stop.
    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    frozen_pid = signal_process(job_id, signal.SIGSTOP)
    assert "the job was not stopped: its process did not respond" in client.get_error("STOP JOB 'copy' WITH SAVEPOINT")
    wait_until(lambda: set(find_processes(job_id)) - {frozen_pid}, "the job has a new process")
    assert frozen_pid not in find_processes(job_id)


def test_submission_and_analyze_table_can_be_cancelled(start_server, connect, tmp_path):
    server = start_server()
    client = connect(server)
    define_copy_tables(client, tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as silent_database:
        url = f"jdbc:postgresql://127.0.0.1:{silent_database.getsockname()[1]}/shop?connectTimeout=600"
        slow_options = {"connector": "datagen", "rows-per-second": 1, "number-of-rows": 10**6}
        client.execute(
            f"CREATE TABLE silent (n INT) {format_with_clause({'connector': 'jdbc', 'url': url, 'table-name': 'n'})}",
            f"CREATE TABLE slow (n INT) {format_with_clause(slow_options)}",
            "SET statement_timeout = 200",
        )
        for statement in "ANALYZE TABLE slow COMPUTE STATISTICS", "INSERT INTO silent SELECT n FROM numbers":
            assert "after its statement_timeout" in client.get_error(statement)
    client.execute("SET statement_timeout = 0", "CREATE TABLE stored AS SELECT 1 AS n")
    client.execute("ALTER TABLE slow SET ('number-of-rows' = '1')", "ANALYZE TABLE slow COMPUTE STATISTICS")
    assert client.list_states() == [] and not list((server.data_directory / "jobs").iterdir())


def test_server_stops_its_jobs_and_exits_although_a_statement_is_blocked(start_server, connect, tmp_path):
    server = start_server("-Dtailrace.stop-timeout=1ms")
    client = connect(server)
    define_copy_tables(client, tmp_path)
    job_id = client.submit("copy", "INSERT INTO copied SELECT n FROM numbers")
    os.mkfifo(tmp_path / "plan.json")
    client.connection.pgconn.send_query(b"EXECUTE PLAN 'plan.json'")
    with (tmp_path / "plan.json").open("w"):  # This returns once the server has opened it, and that then waits to read.
        server.stop()
    assert "a statement has not ended" in server.job.stderr
    connect(server.start()).wait_for_state(job_id, "RUNNING")


def test_failed_create_table_as_leaves_no_table_in_the_warehouse(start_server, connect):
    client = connect(start_server())
    client.execute("CREATE TABLE numbers AS SELECT * FROM (VALUES 0, 1) AS t (n)")
    assert "division by zero" in client.get_error("CREATE TABLE made AS SELECT 1 / n AS m FROM numbers")
    client.execute("SET 'execution.runtime-mode' = 'streaming'")
    assert "accepts only inserts" in client.get_error("CREATE TABLE made AS SELECT COUNT(*) AS m FROM numbers")
    assert client.execute("CREATE TABLE made AS SELECT n FROM numbers WHERE n > 0", "SELECT * FROM made") == [{"n": 1}]


def test_bounded_insert_that_streaming_mode_rejects_runs_in_batch_mode(start_server, connect):
    client = connect(start_server())
    client.execute("CREATE TABLE counts AS SELECT COUNT(*) AS n FROM (VALUES 5, 6)")
    client.execute("INSERT INTO counts SELECT MAX(n) + 1 FROM counts")
    assert client.execute("SELECT n FROM counts ORDER BY n") == [{"n": 2}, {"n": 3}]
    client.execute("CREATE MATERIALIZED TABLE total AS SELECT SUM(n) AS n FROM counts")  # It is unbounded.
    assert "accepts only inserts" in client.get_error("INSERT INTO counts SELECT n FROM total")


def test_warehouse_table_keeps_a_bounded_history(start_server, connect):
    server = start_server()
    client = connect(server)
    client.execute("CREATE TABLE numbers (n INT) WITH ('history.expire.max-snapshot-age-ms' = '0')")
    client.execute(*(f"INSERT INTO numbers VALUES ({n})" for n in range(20)), "CREATE TABLE plain (n INT)")
    assert client.execute("SELECT SUM(n) AS total FROM numbers") == [{"total": 190}]
    assert len(client.execute("SELECT snapshot_id FROM `numbers$snapshots`")) == 16
    assert len(list(server.data_directory.glob("warehouse/*/numbers/metadata/v*.metadata.json"))) == 17
    assert "'history.expire.max-snapshot-age-ms' = '300000'" in client.execute("SHOW CREATE TABLE plain")[0]["result"]


def test_concurrent_inserts_lose_no_commit_although_old_metadata_is_removed(start_server, connect):
    server = start_server()
    clients = [connect(server) for _ in range(4)]
    clients[0].execute("CREATE TABLE numbers (n INT) WITH ('write.metadata.previous-versions-max' = '1')")

    def insert_numbers(index):
        clients[index].execute(*(f"INSERT INTO numbers VALUES ({index * 8 + n})" for n in range(8)))

    with ThreadPoolExecutor(len(clients)) as pool:
        list(pool.map(insert_numbers, range(len(clients))))
    assert clients[0].execute("SELECT n FROM numbers ORDER BY n") == [{"n": n} for n in range(32)]


def test_subscription_follows_a_table_of_the_warehouse(start_server, connect):
    server = start_server()
    client = connect(server)
    client.execute("CREATE TABLE numbers (n INT)", "INSERT INTO numbers VALUES (1)")
    with server.connect() as subscriber:
        with contextlib.closing(subscriber.cursor().stream("SUBSCRIBE SELECT n FROM numbers")) as changes:
            assert next(changes) == ("+I", 1)
            client.execute("INSERT INTO numbers VALUES (2)")
            assert next(changes) == ("+I", 2)
            client.execute("DELETE FROM numbers WHERE n = 1")
            assert next(changes) == ("-D", 1)
        bounded_query = "SUBSCRIBE SELECT n FROM numbers /*+ OPTIONS('streaming' = 'false') */"
        assert subscriber.execute(bounded_query).fetchall() == [("+I", 2)]


def test_log_is_bounded(start_server, connect, tmp_path):
    client, lines = connect(start_server()), InputDirectory(tmp_path / "in")
    lines.put(*({"line": "x" * 10_000} for _ in range(350)), {"line": "last line"})
    client.execute(
        lines.define_table("lines", "line STRING"), "CREATE TABLE shown (line STRING) WITH ('connector'='print')"
    )
    log = Path(client.describe(client.submit("print", "INSERT INTO shown SELECT line FROM lines"))["log file"])

    def has_last_line():
        with contextlib.suppress(FileNotFoundError):  # During a rotation.
            return "last line" in log.with_name("job.log.1").read_text() + log.read_text()

    wait_until(has_last_line, "the last line is logged")
    client.execute("STOP JOB 'print'")
    assert {path.name: path.stat().st_size <= 1 << 20 for path in log.parent.glob("job.log*")} == {
        "job.log": True,
        "job.log.1": True,
    }


def test_jobs_report_to_the_servers_memory_pool_and_a_killed_one_returns_its_share(start_server, connect, tmp_path):
    server = start_server("-Dtailrace.memory-limit=8mb")
    client = connect(server)
    define_copy_tables(client, tmp_path).put(*({"n": n} for n in range(20_000)))
    descriptors = Path(f"/proc/{server.job.process.pid}/fd").iterdir()
    [pool] = [path for path in descriptors if "tailrace-memory-pool" in os.path.realpath(path)]

    def get_used_bytes():
        return sum(used_bytes for used_bytes, _ in struct.iter_unpack("QQ", pool.read_bytes()[8:]))

    job_id = client.submit("distinct", "INSERT INTO copied SELECT DISTINCT n FROM numbers")
    wait_until(lambda: get_used_bytes() > 0, "the job has reported its state")
    signal_process(job_id, signal.SIGKILL)
    client.execute("STOP JOB 'distinct'")
    assert get_used_bytes() == 0


def test_stored_data_directory_opens_and_its_jobs_continue(start_server, connect, tmp_path):
    shutil.copytree(STORED_SERVER, tmp_path, dirs_exist_ok=True)
    client = connect(start_server())

    def wait_for_rows(table, expected_rows):
        def read_rows():
            return sorted(tuple(row.values()) for row in client.execute(f"SELECT * FROM {table}"))

        wait_until(lambda: read_rows() == expected_rows, f"{table} has {expected_rows}")

    refresh = "refresh of default_catalog.default_database."
    expected_states = [(f"{refresh}totals", "RUNNING"), (f"{refresh}shops", "CANCELED"), ("running job", "RUNNING")]
    expected_states += [("stopped job", "CANCELED"), ("saved job", "FINISHED"), ("failed job", "FAILED")]
    expected_states += [("finished job", "FINISHED")]
    wait_until(lambda: client.list_states() == expected_states, f"the jobs are {expected_states}")
    failed = client.describe("failed job")
    assert "division by zero" in failed["error"] and failed["end time"].date() == date(2027, 1, 8)
    assert (tmp_path / "data/savepoints" / Path(client.describe("saved job")["savepoint path"]).name).is_dir()
    assert "only a stopped or failed job" in client.get_error("RESTART JOB 'finished job'")
    wait_for_rows("totals", [("a", 30), ("b", 5)])
    wait_for_rows("shops", [("a",), ("a",), ("b",)])

    client.execute("ALTER MATERIALIZED TABLE shops RESUME", "RESTART JOB 'saved job'")
    client.execute("INSERT INTO orders VALUES (2, 'b', 1)")
    (tmp_path / "next.json").write_text('{"n": 2}\n')
    (tmp_path / "next.json").rename(tmp_path / "in/1.json")
    wait_for_rows("totals", [("a", 10), ("b", 6)])
    wait_for_rows("shops", [("a",), ("b",), ("b",)])
    wait_for_rows("copied", [(job, n) for job in ("running", "saved") for n in range(3)])


def test_history_is_bounded_and_a_bad_record_is_refused(start_server, connect, tmp_path):
    jobs_directory = tmp_path / "data/jobs"
    savepoint = tmp_path / "data/savepoints/savepoint-1"
    savepoint.mkdir(parents=True)
    record = json.loads((find_stored_job("stopped job") / "job.json").read_text()) | {"savepoint_path": str(savepoint)}
    for index in range(1, 104):
        (directory := jobs_directory / f"{index:032x}").mkdir(parents=True)
        (directory / "job.json").write_text(
            json.dumps(record | {"name": f"old {index}", "start_ms": index, "end_ms": index})
        )
    (jobs_directory / ("f" * 32) / "checkpoints").mkdir(parents=True)  # From an interrupted removal.

    server = start_server()
    assert connect(server).list_states() == [(f"old {index}", "CANCELED") for index in range(4, 104)]
    assert len(list(jobs_directory.iterdir())) == 100 and savepoint.exists()

    server.stop()
    for content, expected_text in (json.dumps(record | {"version": 2}), "has version 2"), ("{", "is corrupt"):
        (directory / "job.json").write_text(content)
        failed_server = server.tailrace.spawn("serve", "--data-directory", "data", *server.arguments).finish(1)
        assert expected_text in failed_server.stderr


def test_job_statement_outside_the_server_names_it(tailrace):
    for statement in "SHOW JOBS", "DESCRIBE JOB 'a'", "STOP JOB 'a' WITH SAVEPOINT WITH DRAIN":
        assert "tailrace serve" in tailrace.query_error(statement)
    assert tailrace.query_rows("CREATE VIEW job AS SELECT 1 AS n; DESCRIBE job")[0][0] == "n"
