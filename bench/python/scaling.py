#!/usr/bin/env python3
"""Time a CPU-bound Python function on one core and on two, on an idle machine. Fails if two cores are less than 1.7
times as fast as one, or if PyFlink on two cores is faster than Tailrace on the usual build.

    scaling.py --python python3.15 python3.14t --flink-python ENV/bin/python

The build needs a module for each Python; see docs/python.md. PyFlink runs in process mode, as on a cluster.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

JOB = Path(__file__).with_name("scaling_job.py")
MIN_SPEEDUP = 1.7
ROWS = 24_000


def measure_seconds(command: list[str], python: str, api: str, core_count: int, row_count: int) -> float:
    cores = sorted(os.sched_getaffinity(0))[:core_count]
    path = f"{Path(python).absolute().parent}{os.pathsep}{os.environ['PATH']}"  # PyFlink starts `python`.
    environment = os.environ | {"TAILRACE_PYTHON": python, "PATH": path}
    output = subprocess.check_output(
        ["taskset", "-c", ",".join(map(str, cores)), *command, str(JOB), api, str(core_count), str(row_count)],
        env=environment,
        text=True,
    )
    return float(output.split()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tailrace", default="build/tailrace")
    parser.add_argument("--python", nargs="+", default=[sys.executable], help="the usual build first")
    parser.add_argument("--flink-python")
    parser.add_argument("--apis", nargs="+", default=["table", "datastream"])
    parser.add_argument("--scale", type=float, default=1)
    args = parser.parse_args()
    row_count, has_failed = int(ROWS * args.scale), False
    print("| API | Python | one core | two cores | speedup |\n| --- | --- | ---: | ---: | ---: |")
    for api in args.apis:
        two_core_times_s = []
        for python in args.python:
            one_s, two_s = (measure_seconds([args.tailrace, "run"], python, api, n, row_count) for n in (1, 2))
            print(f"| {api} | {python} | {one_s:.2f} s | {two_s:.2f} s | {one_s / two_s:.2f} |", flush=True)
            has_failed |= one_s / two_s < MIN_SPEEDUP
            two_core_times_s.append(two_s)
        if args.flink_python:
            flink_s = measure_seconds([args.flink_python], args.flink_python, api, 2, row_count)
            print(f"| {api} | PyFlink | | {flink_s:.2f} s | |", flush=True)
            has_failed |= flink_s < two_core_times_s[0]
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
