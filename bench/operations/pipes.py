"""The time from a line in to its result out, on jobs that read a pipe."""

from __future__ import annotations

import os
import select
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path

from harness import Bench

INPUT = "CREATE TABLE lines (k BIGINT, v STRING) WITH ('connector' = 'stdin', 'format' = 'csv');"
OUTPUT = "CREATE TABLE results (k BIGINT, v STRING) WITH ('connector' = 'stdout', 'format' = '{}');"


class PipedJob:
    def __init__(self, bench: Bench, sql: str, *settings: str) -> None:
        self.process = subprocess.Popen(
            bench.build_command(sql, *settings), stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin.fileno(), self.process.stdout.fileno()

    def write(self, text: bytes) -> None:
        while text:
            text = text[os.write(self.input, text) :]

    def measure_latencies_ms(self, bursts: Iterable[bytes], results_per_burst: int, every_s: float) -> list[float]:
        """Return the sorted latencies from each burst's scheduled time to its last result, including queueing."""
        start, waiting, results = time.perf_counter(), list(bursts)[::-1], 0
        count, delays = len(waiting), list[float]()
        while len(delays) < count:
            until_due_s = start + (count - len(waiting)) * every_s - time.perf_counter() if waiting else 30
            if until_due_s <= 0:
                self.write(waiting.pop())
            if select.select([self.output], [], [], max(until_due_s, 0))[0]:
                results += os.read(self.output, 1 << 20).count(b"\n")
                while results >= (len(delays) + 1) * results_per_burst:
                    delays.append((time.perf_counter() - start - len(delays) * every_s) * 1000)
            elif not waiting and until_due_s > 0:
                raise SystemExit("results are missing")
        return sorted(delays)

    def read_cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def read_written_bytes(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/io").read_text().split("wchar:")[1].split()[0])

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def measure_latency(bench: Bench) -> None:
    queries = {
        "filter": "SELECT k, UPPER(v) FROM lines WHERE k >= 0",
        "join": "SELECT k, name FROM lines JOIN (VALUES (0, 'even'), (1, 'odd')) AS t (n, name) ON MOD(k, 2) = n",
        "deduplication": "SELECT k, v FROM"
        " (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY PROCTIME()) AS n FROM lines) WHERE n = 1",
    }
    bursts = [b"".join(b"%d,some text\n" % k for k in range(first, first + 20)) for first in range(0, 1_000_000, 20)]
    for name, query in queries.items():
        job = PipedJob(bench, f"{INPUT} {OUTPUT.format('csv')} INSERT INTO results {query}")
        time.sleep(0.2)
        delays = job.measure_latencies_ms(bursts, 20, 20 / 100_000)
        busy_s = job.read_cpu_seconds()
        time.sleep(3)
        idle = (job.read_cpu_seconds() - busy_s) / 3
        job.close()
        median, tail = delays[len(delays) // 2], delays[len(delays) * 99 // 100]
        print(f"{name:14} median {median:.2f} ms, 99th percentile {tail:.2f} ms; then idle at {idle:.2%} of a core")


def measure_checkpoint_pause(bench: Bench) -> None:
    """Ten million keys of about 100 bytes, of which 1% change each second, with a checkpoint each second."""
    keys, checkpoints = 10_000_000, bench.directory / "checkpoints"
    query = "SELECT k, SUBSTR(v, 1, 9) FROM (SELECT k, LAST_VALUE(v) AS v FROM lines GROUP BY k) WHERE v LIKE 'b%00'"
    settings = f"execution.checkpointing.dir={checkpoints}", "execution.checkpointing.interval=1s"
    job = PipedJob(bench, f"{INPUT} {OUTPUT.format('debezium-json')} INSERT INTO results {query}", *settings)
    for first in range(0, keys, 10_000):
        job.write(b"".join(b"%d,a%079d\n" % (k, k) for k in range(first, first + 10_000)))
    written = 0
    while job.read_written_bytes() - written > 1_000_000:  # Wait for compaction of the initial state to finish.
        written = job.read_written_bytes()
        time.sleep(3)
    state_bytes = sum(path.stat().st_size for path in checkpoints.glob("job-1/state-*"))
    written = job.read_written_bytes()
    scattered = (n * 7919 % (keys // 100) * 100 for n in range(10_000))
    bursts = [b"".join(b"%d,b%079d\n" % (k, k) for k in range(first, first + 100)) for first in scattered]
    delays = job.measure_latencies_ms(bursts, 1, 1 / 1000)
    time.sleep(2)
    written_ratio = (job.read_written_bytes() - written) / 10 / state_bytes
    job.close()
    print(f"{state_bytes / 1e6:,.0f} MB of state; a checkpoint wrote {written_ratio:.2%} of it, with the merging")
    print(f"the longest that a line waited for its result: {delays[-1]:.1f} ms")
