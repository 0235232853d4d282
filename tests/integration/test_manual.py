"""Runs the tutorial, the guide to change capture and the examples, as their readers would."""

import contextlib
import csv
import json
import os
import re
import signal
import sqlite3
import subprocess
from collections import Counter

import pytest
from runner import PROGRAM, Job
from servers import ROOT, find_free_ports, wait_until

EXAMPLES = ROOT / "examples"


def read_code_blocks(page, language):
    """Return the text of each block in `language`, with that of the `text` block that directly follows it, or ""."""
    return re.findall(rf"```{language}\n(.*?)```\n(?:```text\n(.*?)```)?", (ROOT / page).read_text(), re.DOTALL)


class Shell:
    """One bash process, which keeps its variables and background jobs between commands."""

    def __init__(self, directory):
        self.directory, self.command_count = directory, 0
        (directory / "work").mkdir()
        environment = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
        self.process = subprocess.Popen(
            ["bash"], cwd=directory / "work", env=environment, stdin=subprocess.PIPE, text=True, start_new_session=True
        )

    def run(self, commands):
        """Return the exit status and the output of `commands`."""
        self.command_count += 1
        output, status = (self.directory / f"{self.command_count}.{suffix}" for suffix in ("out", "status"))
        self.process.stdin.write(f"{{ {commands}}} </dev/null >{output} 2>>../stderr; echo $? >{status}\n")
        self.process.stdin.flush()
        return int(wait_until(lambda: status.exists() and status.read_text(), commands)), output.read_text()

    @property
    def stderr(self):
        return (self.directory / "stderr").read_text()


@pytest.fixture
def shell(tmp_path):
    instance = Shell(tmp_path)
    yield instance
    os.killpg(instance.process.pid, signal.SIGKILL)
    instance.process.communicate()


def test_tutorial_prints_what_it_shows(shell):
    blocks = read_code_blocks("docs/tutorial.md", "sh")
    assert sum(bool(expected_output) for _, expected_output in blocks) >= 6
    ports = dict(zip(["5433", "8081"], map(str, find_free_ports(2)), strict=True))
    for documented_commands, expected_output in blocks:
        commands = re.sub("5433|8081", lambda match: ports[match[0]], documented_commands)
        if expected_output:  # A reader also repeats such a command until a background job has caught up.
            wait_until(lambda: shell.run(commands) == (0, expected_output), f"the output of {commands}")  # noqa: B023
        else:
            assert shell.run(commands)[0] == 0, shell.stderr
        if "tailrace serve" in commands:
            wait_until(lambda: "the server is ready" in shell.stderr, "the server")
    assert "ERROR" not in shell.stderr and "Sanitizer" not in shell.stderr, shell.stderr


def test_change_capture_guide_copies_a_table_and_follows_it(tailrace, captured_postgresql):
    database = captured_postgresql
    _, (setup, _) = read_code_blocks("docs/guides/change-capture.md", "sql")
    database.run(setup.replace("shop TO", f"{database.name} TO").replace("tailrace", "guide_reader"))
    environment = {
        "PGHOST": "127.0.0.1",
        "PGPORT": str(database.server.port),
        "PGDATABASE": database.name,
        "PGUSER": "guide_reader",
        "PGPASSWORD": "choose one",
    }
    query = re.search(r'-e "(.*)"', read_code_blocks("docs/guides/change-capture.md", "sh")[1][0], re.DOTALL)[1]

    def query_lake():
        reader = tailrace.spawn("run", "--output", "csv", "-e", query)
        reader.process.wait()
        return reader.stdout

    job = tailrace.spawn("run", EXAMPLES / "postgres_to_iceberg.sql", env=environment)
    job.wait_until(lambda: list(tailrace.directory.glob("warehouse/shop/orders/metadata/v2.metadata.json")))
    assert query_lake() == "shop,revenue\nnorth,4.50\nsouth,12.00\n"
    job.kill()
    database.run("UPDATE orders SET price = 5 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    job = tailrace.spawn("run", EXAMPLES / "postgres_to_iceberg.sql", env=environment)
    job.wait_until(lambda: list(tailrace.directory.glob("warehouse/shop/orders/metadata/v3.metadata.json")))
    job.wait_until(lambda: query_lake() == "shop,revenue\nnorth,5.00\n")
    job.stop()


def test_kafka_example_writes_closed_windows(tailrace, kafka):
    for topic in ("orders", "revenue"):
        kafka.create_topic(name=topic)
    orders = [("north", 4.5, "09:00:05"), ("north", 3, "09:00:41"), ("south", 8, "09:01:10")]
    messages = [{"shop": shop, "price": price, "placed_at": f"2025-03-04 {time}"} for shop, price, time in orders]
    kafka.write("orders", map(json.dumps, messages))
    job = tailrace.spawn("run", EXAMPLES / "kafka_windows.sql", env={"BROKERS": kafka.servers})
    job.wait_until(lambda: kafka.read("revenue"))
    job.stop()
    rows = [json.loads(message.value()) for message in kafka.read("revenue")]
    assert rows == [{"window_start": "2025-03-04 09:00:00", "shop": "north", "revenue": 7.5}]
    for topic in ("orders", "revenue"):
        kafka.delete_topic(topic)


def test_database_example_writes_totals(tailrace, tmp_path):
    script, payments = EXAMPLES / "database_totals.sql", EXAMPLES / "payments.csv"
    counts, totals = Counter(), Counter()
    for account, amount, _ in csv.reader(payments.read_text().splitlines()):
        counts[account] += 1
        totals[account] += int(amount)
    with contextlib.closing(sqlite3.connect(tmp_path / "totals.db")) as database:
        database.execute(re.search(r"sqlite3 totals.db '(.*)'", script.read_text())[1])
        environment = {"PAYMENTS": str(payments), "DATABASE_URL": "jdbc:sqlite:totals.db"}
        tailrace.spawn("run", script, env=environment).finish()
        rows = database.execute("SELECT * FROM totals").fetchall()
    assert sorted(rows) == sorted((account, counts[account], totals[account]) for account in counts)


def test_source_example_resumes_after_its_last_complete_line(tailrace, tmp_path):
    for appended_text, expected_change in [
        ("INFO a\nWARN b\nINFO c\nWA", ["+U", "INFO", "2"]),
        ("RN d\n", ["+U", "WARN", "2"]),
    ]:
        with (tmp_path / "app.log").open("a") as log:
            log.write(appended_text)
        job = Job([PROGRAM.parent / "log_source", "app.log", "checkpoints"], tmp_path, "log_source", {})
        tailrace.jobs.append(job)
        job.wait_until(lambda: expected_change in job.read_changes())  # noqa: B023
        job.stop()
    assert job.read_changes() == [["-U", "WARN", "1"], ["+U", "WARN", "2"]]
