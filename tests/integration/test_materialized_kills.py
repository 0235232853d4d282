"""Materialized tables that real clients have created stay right through kills of the server and of its jobs."""

import contextlib
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import psycopg
import sqlalchemy
from kafka_tables import define_kafka_table
from materialized import EVERY_SECOND, repeat_in_background
from servers import TIMEOUT_SECONDS, wait_until
from servers.databases import find_program
from servers.flink_clients import parse_tables, run_sql_client
from servers.kafka import JAVA
from servers.postgres_clients import get_pgjdbc_class_path

KILL_COUNT, ACCOUNT_COUNT, PARTITION_COUNT = 20, 60, 3

# ---- Clients. Each executes statements, and returns the rows of all of them as tuples of strings. ----


def run_program(*command):
    completed = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False)
    assert completed.returncode == 0, completed.stderr
    return [tuple(line.split("|")) for line in completed.stdout.splitlines()]


def format_rows(rows):
    return [tuple(map(str, row)) for row in rows]


def run_psycopg(server, statements):
    with server.connect() as connection:
        cursors = [connection.execute(statement) for statement in statements]
        return format_rows(row for cursor in cursors if cursor.description for row in cursor)


def run_psql(server, statements):
    options = ["-XqAt", "-vON_ERROR_STOP=1", "-h127.0.0.1", f"-p{server.ports['postgres']}"]
    return run_program(find_program("psql"), *options, *(f"-c{statement}" for statement in statements))


def run_sqlalchemy(server, statements):
    url = f"postgresql+psycopg://127.0.0.1:{server.ports['postgres']}"
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        results = [connection.execute(sqlalchemy.text(statement)) for statement in statements]
        return format_rows(row for result in results if result.returns_rows for row in result)


def run_pgjdbc(server, statements):
    source = Path(__file__).parent / "java/RunStatements.java"
    url = f"jdbc:postgresql://127.0.0.1:{server.ports['postgres']}/"
    return run_program(*JAVA, "-cp", get_pgjdbc_class_path(), source, url, *statements)


def run_flink(server, statements):
    script = "".join(f"{statement};\n" for statement in ["SET 'execution.runtime-mode' = 'batch'", *statements])
    output = run_sql_client(server.tailrace.directory, server.ports["gateway"], script)
    assert "[ERROR]" not in output, output
    return [tuple(row) for table in parse_tables(output) for row in table[1:]]


# For each client, its queries over the captured table and over the topic. Each has two columns.
BALANCES = "SELECT branch, SUM(balance) AS balance FROM accounts GROUP BY branch"
COUNTS = "SELECT page, COUNT(*) AS n FROM clicks GROUP BY page"
QUERIES = {
    run_psycopg: (BALANCES, "SELECT id, page FROM clicks"),
    run_psql: ("SELECT branch, balance FROM accounts", COUNTS),
    run_sqlalchemy: ("SELECT id, balance FROM accounts", f"SELECT n, COUNT(*) AS pages FROM ({COUNTS}) GROUP BY n"),
    run_pgjdbc: (BALANCES, "SELECT page, MAX(id) AS last_id FROM clicks GROUP BY page"),
    run_flink: (BALANCES, COUNTS),
}


def list_tables(run_client):
    return zip((f"{run_client.__name__[4:]}_{source}" for source in ("cdc", "kafka")), QUERIES[run_client], strict=True)


# ---- Kills ----


def list_job_processes(server):
    pids = []
    for path in Path(f"/proc/{server.job.process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # The thread has ended.
            pids += map(int, path.read_text().split())
    return pids


def kill_some_jobs(server, rng):
    pids = wait_until(lambda: list_job_processes(server), "a job has a process")
    for pid in rng.sample(pids, min(len(pids), 4)):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def test_tables_over_change_capture_and_kafka_are_exact_after_kills(
    captured_postgresql, start_server, connect_tables, kafka
):
    """PostgreSQL gets the clicks too, so that it can compute every expected result."""
    database, topic = captured_postgresql, kafka.create_topic(PARTITION_COUNT)
    database.run(
        "CREATE TABLE accounts (id INT PRIMARY KEY, branch INT, balance INT)", "CREATE TABLE clicks (id INT, page INT)"
    )
    database.insert("accounts", [(id, id % 7, 100) for id in range(ACCOUNT_COUNT)])
    server = start_server(protocols=("postgres", "gateway"))
    client = connect_tables(server)
    client.execute(
        database.define_source("accounts", "id INT PRIMARY KEY NOT ENFORCED, branch INT, balance INT"),
        define_kafka_table(kafka, "clicks", "id INT, page INT", topic, {"properties.fetch.max.wait.ms": 200}),
    )
    queries = {}
    for run_client in QUERIES:
        tables = dict(list_tables(run_client))
        run_client(server, [f"CREATE MATERIALIZED TABLE {name} {EVERY_SECOND} AS {tables[name]}" for name in tables])
        queries |= tables
    client.create("chained", "SELECT branch, SUM(balance) AS balance FROM psql_cdc GROUP BY branch")
    queries["chained"] = BALANCES

    # A transfer keeps the sum of the balances, and so must every snapshot of these tables.
    balanced_tables = [name for name in queries if not name.endswith("kafka")]
    sums = " UNION ALL ".join(f"SELECT SUM(balance) FROM {name}" for name in balanced_tables)
    expected_sums = [(100 * ACCOUNT_COUNT,)] * len(balanced_tables)
    client.wait_for_rows(f"({sums})", expected_sums)
    producer, writer_rng, click_ids = kafka.create_producer(), random.Random(1), itertools.count()

    def write_changes():
        payer, payee = writer_rng.sample(range(ACCOUNT_COUNT), 2)
        click = {"id": next(click_ids), "page": writer_rng.randrange(9)}
        database.run(
            f"""UPDATE accounts SET balance = balance - 3, branch = {writer_rng.randrange(7)} WHERE id = {payer};
            UPDATE accounts SET balance = balance + 3 WHERE id = {payee};
            INSERT INTO clicks VALUES ({click["id"]}, {click["page"]})"""
        )
        producer.produce(topic, json.dumps(click), partition=click["id"] % PARTITION_COUNT)

    rng = random.Random(20)
    with repeat_in_background(write_changes, 0.05):
        for iteration in range(KILL_COUNT):
            if iteration % 5 == 4:  # A kill then falls into the new computation of the table.
                client.execute(f"ALTER MATERIALIZED TABLE {balanced_tables[iteration // 5]} REFRESH")
            time.sleep(rng.uniform(0, 0.9))  # It only selects the phase of the jobs at the kill.
            if iteration % 2:
                kill_some_jobs(server, rng)
            else:
                server.kill()
                client = connect_tables(server.start())
            assert client.execute(sums) == expected_sums
    assert producer.flush(TIMEOUT_SECONDS) == 0

    expected_rows = {
        name: database.query_rows(query.replace(") GROUP", ") q GROUP")) for name, query in queries.items()
    }
    for name, rows in expected_rows.items():
        client.wait_for_rows(name, rows)
    for run_client in QUERIES:
        names = [name for name, _ in list_tables(run_client)]
        actual_rows = run_client(server, [f"SELECT * FROM {name}" for name in names])
        assert Counter(actual_rows) == Counter(format_rows(row for name in names for row in expected_rows[name]))

    client.execute(*(f"DROP MATERIALIZED TABLE {name}" for name in reversed(queries)))
    assert client.execute("SHOW JOBS") == []
    assert database.query_rows(f"SELECT slot_name FROM pg_replication_slots WHERE database = '{database.name}'") == []
    assert database.count_rows("pg_publication") == 0


def test_a_kill_during_a_statement_leaves_each_table_with_one_job(start_server, connect_tables):
    server = start_server()
    client = connect_tables(server)
    client.execute("CREATE TABLE numbers (n INT)", "INSERT INTO numbers VALUES (1), (2)")
    client.execute("CREATE DATABASE other")  # The first definition creates the catalog file.
    catalog_path, rng = server.data_directory / "catalog.json", random.Random(3)

    def kill_during(statement):
        """Kill the server soon after it has committed the statement's definition, and start it again."""

        def execute_until_killed():
            with contextlib.suppress(psycopg.OperationalError):
                client.execute(statement)

        old_catalog, thread = catalog_path.read_text(), threading.Thread(target=execute_until_killed)
        thread.start()
        wait_until(lambda: catalog_path.read_text() != old_catalog, "the commit", poll_seconds=0.001)
        time.sleep(rng.choice([0, 0.005, 0.02]))
        server.kill()
        thread.join()
        return connect_tables(server.start())

    for factor in (2, 3):
        client = kill_during(f"CREATE MATERIALIZED TABLE m {EVERY_SECOND} AS SELECT n FROM numbers")
        assert [name for name, _ in client.list_job_states()] == ["m"]
        client.wait_for_rows("m", [(1,), (2,)])
        client = kill_during(f"ALTER MATERIALIZED TABLE m AS SELECT n, n * {factor} AS product FROM numbers")
        assert [name for name, _ in client.list_job_states()] == ["m"]
        client.wait_for_rows("m", [(1, factor), (2, 2 * factor)])
        client = kill_during("DROP MATERIALIZED TABLE m")
        assert client.execute("SHOW JOBS") == client.execute("SHOW MATERIALIZED TABLES") == []
        assert not (server.data_directory / "warehouse/default_database/m").exists()
