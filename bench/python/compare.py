#!/usr/bin/env python3
"""Time the same Python programs on Tailrace and on PyFlink, one after the other. Run it with a Python that has pandas
and pyarrow, such as build/venv/bin/python, which Tailrace then uses."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

JOBS = Path(__file__).with_name("jobs.py")
SMALL = 1000
ROWS = {"scalar": 2_000_000, "pandas": 10_000_000, "keyed": 500_000}


def run_jobs(command: list[str], job: str, *sizes: int) -> tuple[float, list[float]]:
    """Return the seconds of the whole process, and of each job in it."""
    path = f"{Path(command[0]).absolute().parent}{os.pathsep}{os.environ['PATH']}"  # PyFlink's workers run `python`.
    environment = os.environ | {"PATH": path, "TAILRACE_PYTHON": sys.executable}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its byte code, as PyFlink does.
    started = time.perf_counter()
    output = subprocess.run(
        [*command, str(JOBS), job, *map(str, sizes)], env=environment, stdout=subprocess.PIPE, text=True, check=True
    ).stdout
    job_seconds = [float(line.split()[1]) for line in output.splitlines() if line.startswith("seconds")]
    return time.perf_counter() - started, job_seconds


def measure_throughput(command: list[str], job: str) -> float:
    """The first small job warms the engine. The second measures the fixed cost, which is subtracted."""
    _, (_, small, large) = run_jobs(command, job, SMALL, SMALL, ROWS[job])
    return (ROWS[job] - SMALL) / (large - small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["three_rows", *ROWS])
    parser.add_argument("--tailrace", default="build/tailrace")
    parser.add_argument("--flink-python", required=True, help="a Python with apache-flink; Tailrace uses this script's")
    args = parser.parse_args()
    tailrace_command, pyflink_command = [args.tailrace, "run"], [args.flink_python]
    print("| job | Tailrace | PyFlink | ratio |\n| --- | --- | --- | --- |")
    for job in args.jobs:
        if job == "three_rows":
            tailrace_value, pyflink_value = (
                statistics.median(run_jobs(tailrace_command, job, 3)[0] for _ in range(5)),
                run_jobs(pyflink_command, job, 3)[0],
            )
            print(
                f"| {job} | {tailrace_value:.2f} s | {pyflink_value:.1f} s | {pyflink_value / tailrace_value:.0f} |",
                flush=True,
            )
        else:
            tailrace_value, pyflink_value = (
                measure_throughput(tailrace_command, job),
                measure_throughput(pyflink_command, job),
            )
            print(
                (
                    f"| {job} | {tailrace_value:,.0f} rows/s | {pyflink_value:,.0f}"
                    f" rows/s | {tailrace_value / pyflink_value:.1f} |"
                ),
                flush=True,
            )


if __name__ == "__main__":
    main()
