#!/usr/bin/env python3
"""Compare the CPU time of postgres-cdc and mysql-cdc with Flink CDC's, and measure the delay from commit to output.

Both engines run the same query, which reads every column and prints only marker rows. The CPU time of a phase is that
of the engine's processes between two markers, so it excludes their start, and the database's own time.

Run it with the Python of `make test-services`, whose servers it starts: build/services/venv/bin/python.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/integration"))

from cdc_fixtures import CapturedDatabase  # noqa: E402
from servers import ensure_installed, wait_until  # noqa: E402
from servers.databases import MariaDb, Postgres  # noqa: E402

FLINK_CDC_VERSION = "3.5.0"  # It runs on Flink 1.20.
MYSQL_DRIVER = "com.mysql:mysql-connector-j:8.0.33"
ROWS_PER_TRANSACTION = 50
LATENCY_SAMPLE_COUNT = 500
COLUMNS = "id BIGINT, customer INT, product STRING, note STRING, price DECIMAL(10, 2), created TIMESTAMP(3)"
QUERY = """CREATE TABLE markers (note STRING) WITH ('connector' = 'print');
INSERT INTO markers SELECT note FROM orders
WHERE note LIKE 'marker%' OR id + customer + price + CHAR_LENGTH(product) < 0
   OR created < TIMESTAMP '2000-01-01 00:00:00'"""
FLINK_PROGRAM = """
import sys
from pyflink.common import Configuration
from pyflink.table import EnvironmentSettings, TableEnvironment
settings = Configuration()
for pair in sys.argv[2:]:
    settings.set_string(*pair.split("=", 1))
environment = TableEnvironment.create(EnvironmentSettings.new_instance().with_configuration(settings).build())
results = [environment.execute_sql(statement) for statement in sys.argv[1].split(";\\n")]
results[-1].wait()
"""


def download_jars(connector: str) -> list[Path]:
    artifacts = [f"org.apache.flink:flink-sql-connector-{connector}:{FLINK_CDC_VERSION}"]
    artifacts += [MYSQL_DRIVER] if connector == "mysql-cdc" else []

    def install(directory: Path) -> None:
        for artifact in artifacts:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
            subprocess.run(
                ["mvn", "-B", "-q", goal, f"-Dartifact={artifact}", "-DoutputDirectory=."], cwd=directory, check=True
            )

    return sorted(ensure_installed(f"flink-{connector}-{FLINK_CDC_VERSION}", install).glob("*.jar"))


def get_cpu_seconds(group_id: int) -> float:
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = path.read_text().rsplit(")", 1)[1].split()
            ticks += int(fields[11]) + int(fields[12]) if int(fields[2]) == group_id else 0
    return ticks / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def start_engine(command: list[str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def wait_for_marker(process: subprocess.Popen[str], name: str) -> None:
    assert process.stdout
    if not any(f"marker {name}" in line for line in process.stdout):
        sys.exit(f"the engine ended before marker '{name}'")


def create_orders(database: Any, row_count: int) -> None:
    timestamp = "TIMESTAMP(3)" if database.is_postgresql else "DATETIME(3)"
    database.run(
        "CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, product VARCHAR(40), note VARCHAR(100),"
        f" price DECIMAL(10, 2), created {timestamp})",
        "INSERT INTO orders VALUES (1, 1, 'product', 'note', 1, '2026-01-02 03:04:05.678')",
    )
    if database.is_postgresql:
        database.run("ALTER TABLE orders REPLICA IDENTITY FULL")  # Flink CDC needs it.
    for count in (2**i for i in range((row_count - 1).bit_length())):
        database.run(
            f"INSERT INTO orders SELECT id + {count}, MOD(id, 9973), CONCAT('product ', MOD(id, 500)),"
            f" CONCAT('deliver to entrance ', id + {count}), MOD(id, 10000) / 100.0, created FROM orders"
            f" WHERE id <= {row_count - count}"
        )
    database.run("ANALYZE orders" if database.is_postgresql else "ANALYZE TABLE orders")


def set_marker(database: Any, row_id: int, name: str) -> None:
    database.run(f"UPDATE orders SET note = 'marker {name}' WHERE id = {row_id}")


def measure_phases(database: Any, process: subprocess.Popen[str], row_count: int) -> dict[str, float]:
    """The log phase updates half of the rows."""
    wait_for_marker(process, "first")
    first_s = get_cpu_seconds(process.pid)
    wait_for_marker(process, "last")
    snapshot_s = get_cpu_seconds(process.pid) - first_s
    set_marker(database, 2, "begin")
    wait_for_marker(process, "begin")
    begin_s = get_cpu_seconds(process.pid)
    for start in range(3, row_count // 2, ROWS_PER_TRANSACTION):
        database.run(f"UPDATE orders SET price = price + 1 WHERE id >= {start} AND id < {start + ROWS_PER_TRANSACTION}")
    set_marker(database, 2, "end")
    wait_for_marker(process, "end")
    return {"snapshot": snapshot_s, "log": get_cpu_seconds(process.pid) - begin_s}


def measure_latency_ms(database: Any, process: subprocess.Popen[str]) -> float:
    """Return the 99th percentile, from before the statement is sent."""
    delays = []
    for i in range(LATENCY_SAMPLE_COUNT):
        time.sleep(0.005)
        started = time.monotonic()
        set_marker(database, 2, f"{i}.")
        wait_for_marker(process, f"{i}.")
        delays.append(1000 * (time.monotonic() - started))
    return sorted(delays)[len(delays) * 99 // 100]


def build_command(engine: str, database: Any, arguments: argparse.Namespace, directory: str) -> list[str]:
    connector = "postgres-cdc" if database.is_postgresql else "mysql-cdc"
    options = {"scan.incremental.snapshot.enabled": "true"}
    if engine == "flink":  # The markers must stay in order.
        options |= {"scan.incremental.snapshot.unbounded-chunk-first.enabled": "false"}
    if database.is_postgresql:
        options |= {"schema-name": "public", "slot.name": engine, "decoding.plugin.name": "pgoutput"}
    else:
        options |= {"server-time-zone": "UTC"}
    script = database.define_source("orders", f"{COLUMNS}, PRIMARY KEY (id) NOT ENFORCED", options) + QUERY
    settings = [
        f"execution.checkpointing.dir=file://{directory}",
        "execution.checkpointing.interval=5 s",
        "parallelism.default=1",
    ]
    if engine == "tailrace":
        return [arguments.tailrace, "run", *(word for setting in settings for word in ("-D", setting)), "-e", script]
    jars = ";".join(jar.as_uri() for jar in download_jars(connector))
    return [
        arguments.flink_python,
        "-c",
        FLINK_PROGRAM,
        script,
        f"pipeline.jars={jars}",
        "restart-strategy.type=none",
        *settings,
    ]


def compare_engines(name: str, database: Any, arguments: argparse.Namespace) -> None:
    create_orders(database, arguments.rows)
    set_marker(database, 1, "first")
    set_marker(database, arguments.rows, "last")
    results = {}
    for engine in ["tailrace", "flink"] if arguments.flink_python else ["tailrace"]:
        database.run("UPDATE orders SET note = 'note' WHERE id = 2")
        with (
            tempfile.TemporaryDirectory() as directory,
            start_engine(build_command(engine, database, arguments, directory)) as process,
        ):
            results[engine] = measure_phases(database, process, arguments.rows)
            if engine == "tailrace":
                print(
                    f"{name} latency: {measure_latency_ms(database, process):.1f} ms at the 99th percentile", flush=True
                )
    for phase, seconds in results["tailrace"].items():
        line = f"{name} {phase}: {seconds:.2f} CPU s"
        if "flink" in results:
            flink_seconds = results["flink"][phase]
            line += f"; Flink CDC {flink_seconds:.2f}, {flink_seconds / max(seconds, 0.01):.1f} times as much"
        print(line, flush=True)
    if database.is_postgresql:
        wait_until(lambda: not database.count_streams(), "the slots to be released")


def main() -> None:
    servers = {"postgresql": Postgres, "mariadb": MariaDb}  # Flink CDC cannot read MySQL 9.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=400_000, help="the row count of the table")
    parser.add_argument("--database", choices=servers, action="append", help="by default, both")
    parser.add_argument("--tailrace", default=str(ROOT / "build/tailrace"))
    parser.add_argument("--flink-python", help="a Python with apache-flink 1.20; without it, only Tailrace runs")
    arguments = parser.parse_args()
    for name in arguments.database or servers:
        server = servers[name]()
        server.logs_changes = True
        with server, server.create_database() as database:
            compare_engines(name, CapturedDatabase(database), arguments)


if __name__ == "__main__":
    main()
