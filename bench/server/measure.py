#!/usr/bin/env python3
"""Measure `tailrace serve` through psycopg.

visibility  the time from a new input file to its row in a table of freshness 1 s, and in a second table on the first
lookup      a SELECT by key in a table of a million rows, idle and while 1,000 rows change each second
sessions    the same in 100 sessions beside 20 jobs, each session asking 4 times a second
memory      the server's resident memory over 100,000 statements

Times are wall-clock times at the client, so run it on an idle machine. It exits with status 1 if a target is missed.
Run it with the Python of `make test-services`: build/services/venv/bin/python.
"""

import argparse
import contextlib
import itertools
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

ROOT = Path(__file__).resolve().parents[2]
MAX_VISIBILITY_MS, MAX_LOOKUP_MS, MAX_MEMORY_GROWTH = 2000, 10, 0.1
TIMEOUT_SECONDS = 300
LATEST = "SELECT id, MAX(version) AS version, CONCAT('item ', CAST(id AS STRING)) AS label FROM {} GROUP BY id"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {TIMEOUT_SECONDS} s")
        time.sleep(0.01)


class Server:
    """A server with the table `events`, which reads the files of a watched directory."""

    def __init__(self, program: Path, directory: Path) -> None:
        self.input_directory, self.file_numbers = directory / "input", itertools.count()
        self.input_directory.mkdir()
        log_path = directory / "server.log"
        with log_path.open("w") as log:
            command = [str(program), "serve", "--data-directory", str(directory / "data"), "--postgres", "0"]
            self.process = subprocess.Popen(command, stderr=log)
        wait_until(lambda: "is ready" in log_path.read_text() or self.process.poll() is not None)
        if not (match := re.search(r"port (\d+)", log_path.read_text())):
            raise RuntimeError(log_path.read_text())
        self.port = int(match[1])
        self.connection = self.connect()
        self.execute(
            f"""CREATE TABLE events (id BIGINT, version BIGINT) WITH ('connector' = 'filesystem', 'format' = 'csv',
            'path' = '{self.input_directory}', 'source.monitor-interval' = '50 ms')"""
        )

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(host="127.0.0.1", port=self.port, autocommit=True)

    def execute(self, statement: str) -> psycopg.Cursor:
        return self.connection.execute(statement.encode())

    def create_table(self, name: str, query: str) -> None:
        self.execute(f"CREATE MATERIALIZED TABLE {name} FRESHNESS = INTERVAL '1' SECOND AS {query}")

    def wait_for_row_count(self, table: str, row_count: int) -> None:
        wait_until(lambda: self.execute(f"SELECT COUNT(*) FROM {table}").fetchall() == [(row_count,)])

    def write_events(self, ids: Iterable[int]) -> int:
        """Return the version that the rows get."""
        version, hidden = next(self.file_numbers), self.input_directory / ".next"
        hidden.write_text("".join(f"{id},{version}\n" for id in ids))
        hidden.rename(self.input_directory / f"{version:06}.csv")
        return version

    def get_resident_mib(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024

    def close(self) -> None:
        self.connection.close()
        self.process.terminate()
        self.process.wait()


@contextlib.contextmanager
def update_continuously(server: Server, row_count: int, rows_per_second: int) -> Iterator[None]:
    is_done, rng = threading.Event(), random.Random(1)

    def write_until_done() -> None:
        while not is_done.wait(0.2):
            server.write_events(rng.choices(range(row_count), k=rows_per_second // 5))

    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(write_until_done)
        try:
            yield
        finally:
            is_done.set()
        future.result()


def report_times(name: str, times_ms: list[float]) -> float:
    """Return the 95th percentile."""
    percentiles = statistics.quantiles(times_ms, n=100, method="inclusive")
    print(
        f"{name}: median {percentiles[49]:.1f} ms, p95 {percentiles[94]:.1f} ms, p99 {percentiles[98]:.1f} ms,"
        f" max {max(times_ms):.1f} ms, {len(times_ms)} samples"
    )
    return percentiles[94]


def time_lookups(server: Server, table: str, row_count: int, seconds: float, pause_seconds: float) -> list[float]:
    times_ms: list[float] = []
    rng, deadline = random.Random(), time.monotonic() + seconds
    with server.connect() as connection:
        while time.monotonic() < deadline or len(times_ms) < 2:
            time.sleep(rng.uniform(0, 2 * pause_seconds))
            key, start = rng.randrange(row_count), time.perf_counter()
            rows = connection.execute(f"SELECT label, version FROM {table} WHERE id = %s".encode(), [key]).fetchall()
            times_ms.append(1000 * (time.perf_counter() - start))
            if [label for label, _ in rows] != [f"item {key}"]:
                raise AssertionError(f"key {key} has the rows {rows}")
    return times_ms


def measure_visibility(server: Server, scale: float) -> bool:
    server.create_table("latest", LATEST.format("events"))
    server.create_table("chained", LATEST.format("latest"))
    times_ms: dict[str, list[float]] = {"latest": [], "chained": []}
    rng = random.Random(2)
    for _ in range(max(2, round(15 * scale))):
        time.sleep(rng.random() / 2)
        version, start = server.write_events([0]), time.perf_counter()
        for table, times in times_ms.items():
            query = f"SELECT 1 FROM {table} WHERE version = {version}"
            while not server.execute(query).fetchall():
                time.sleep(0.01)
            times.append(1000 * (time.perf_counter() - start))
    report_times("visibility in one table", times_ms["latest"])
    report_times("visibility through two tables", times_ms["chained"])
    return max(times_ms["chained"]) < MAX_VISIBILITY_MS


def measure_lookup(server: Server, scale: float) -> bool:
    """The table always has a million rows. Their keys are shuffled, so that no file is sorted by them."""
    row_count = 1_000_000
    server.write_events(random.Random(3).sample(range(row_count), row_count))
    server.create_table("latest", LATEST.format("events"))
    server.wait_for_row_count("latest", row_count)
    idle_ms = report_times("lookup, idle", time_lookups(server, "latest", row_count, 3 * scale, 0.002))
    with update_continuously(server, row_count, 1000):
        busy_ms = report_times("lookup, updating", time_lookups(server, "latest", row_count, 20 * scale, 0.01))
    return max(idle_ms, busy_ms) < MAX_LOOKUP_MS


def measure_sessions(server: Server, scale: float) -> bool:
    row_count, tables, session_count = 10_000, [f"latest{index}" for index in range(20)], 100
    server.write_events(range(row_count))
    for table in tables:
        server.create_table(table, LATEST.format("events"))
    for table in tables:
        server.wait_for_row_count(table, row_count)
    with update_continuously(server, row_count, 100), ThreadPoolExecutor(session_count) as executor:
        futures = [
            executor.submit(time_lookups, server, tables[index % len(tables)], row_count, 10 * scale, 0.25)
            for index in range(session_count)
        ]
        report_times("lookup in 100 sessions beside 20 jobs", [ms for future in futures for ms in future.result()])
    states = [state for _, _, state, _ in server.execute("SHOW JOBS")]
    print(f"jobs running: {states.count('RUNNING')}; server memory: {server.get_resident_mib():.0f} MiB")
    return states == ["RUNNING"] * len(tables)


def measure_memory(server: Server, scale: float) -> bool:
    """The first tenth of the statements fills the caches."""
    statements = [
        "SELECT label FROM latest WHERE id = {0} / 1000",
        "SELECT {0} + 1, 'text {0}'",
        "SET 'pipeline.name' = 'name {0}'",
        "CREATE TEMPORARY VIEW view{0} AS SELECT {0} AS n",
        "DROP TEMPORARY VIEW view{0}",
        "SHOW MATERIALIZED TABLES",
        "DESCRIBE latest",
        "SHOW JOBS",
        "SELECT missing{0} FROM latest",
        "EXPLAIN SELECT version, COUNT(*) FROM latest WHERE id < {0} GROUP BY version",
    ]
    server.write_events(range(1000))
    server.create_table("latest", LATEST.format("events"))
    server.wait_for_row_count("latest", 1000)
    round_count, sizes_mib = max(10, round(100_000 * scale) // len(statements) // 10 * 10), []
    with update_continuously(server, 1000, 100):
        for index in range(round_count):
            for statement in statements:
                with (
                    contextlib.suppress(psycopg.ProgrammingError)
                    if "missing" in statement
                    else contextlib.nullcontext()
                ):
                    server.execute(statement.format(index))
            if (index + 1) % (round_count // 10) == 0:
                sizes_mib.append(server.get_resident_mib())
    sizes = ", ".join(f"{size:.1f}" for size in sizes_mib)
    print(f"memory after each tenth of {round_count * len(statements)} statements: {sizes} MiB")
    return sizes_mib[-1] <= sizes_mib[len(sizes_mib) // 2] * (1 + MAX_MEMORY_GROWTH)


MEASUREMENTS = {
    "visibility": measure_visibility,
    "lookup": measure_lookup,
    "sessions": measure_sessions,
    "memory": measure_memory,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", choices=MEASUREMENTS, help="the measurements to take; all by default")
    parser.add_argument("--tailrace", type=Path, default=ROOT / "build/tailrace")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the durations and the numbers of samples")
    arguments = parser.parse_args()
    missed = []
    for name in arguments.names or MEASUREMENTS:
        with (
            tempfile.TemporaryDirectory() as directory,
            contextlib.closing(Server(arguments.tailrace.resolve(), Path(directory))) as server,
        ):
            if not MEASUREMENTS[name](server, arguments.scale):
                missed.append(name)
    if missed:
        print(f"missed targets: {', '.join(missed)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
