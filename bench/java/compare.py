#!/usr/bin/env python3
"""Run the same jar of Java functions on Tailrace and on Flink, on one thread and one JVM release, and compare CPU time.
Tailrace's time is that of a whole process, with the start of its JVM. Flink's is that of a job on a JVM that has
already run it on a small input. Run this with a Python that has apache-flink installed, and with JAVA_HOME set."""

import argparse
import importlib.util
import os
import resource
import subprocess
import tempfile
from pathlib import Path

ROW_COUNT = 3_000_000
WARM_UP_ROW_COUNT = 20_000
QUERIES = {
    "scalar": "SELECT id, mask(text, 3) FROM input",
    "table": "SELECT size, word FROM input, LATERAL TABLE(words(text))",
    "aggregate": "SELECT average(id), 'x' FROM input GROUP BY id % 10000",
    "map_view": "SELECT distinctcount(id % 200003), 'x' FROM input GROUP BY id % 10",
}


def format_definitions(jar: Path, input_path: Path) -> list[str]:
    classes = ("Mask", "Words", "Average", "DistinctCount")
    return [
        f"ADD JAR '{jar}'",
        *(f"CREATE FUNCTION {name} AS 'bench.Functions${name}'" for name in classes),
        f"""CREATE TABLE input (id BIGINT, text STRING)
            WITH ('connector' = 'filesystem', 'path' = '{input_path}', 'format' = 'csv')""",
        "CREATE TABLE discarded (n BIGINT, s STRING) WITH ('connector' = 'blackhole')",
    ]


def write_input(path: Path, row_count: int) -> Path:
    with path.open("w") as file:
        file.writelines(f"{n},user{n % 977} viewed item{n % 7919}\n" for n in range(row_count))
    return path


def compile_jar(flink_home: Path, directory: Path) -> Path:
    tools, jar = Path(os.environ["JAVA_HOME"], "bin"), directory / "functions.jar"
    source, classes = Path(__file__).with_name("Functions.java"), directory / "classes"
    subprocess.run([tools / "javac", "-proc:none", "-cp", flink_home / "lib/*", "-d", classes, source], check=True)
    subprocess.run([tools / "jar", "cf", jar, "-C", classes, "."], check=True)
    return jar


def measure_tailrace(program: str, flink_home: Path, definitions: list[str], query: str) -> float:
    script = ";".join([*definitions, f"INSERT INTO discarded {query}"])
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [program, "run", "-p", "1", "-D", f"tailrace.java.flink-home={flink_home}", "-e", script], check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_flink(definitions: list[str], query: str) -> float:
    from pyflink.java_gateway import get_gateway
    from pyflink.table import EnvironmentSettings, TableEnvironment

    environment = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    environment.get_config().set("parallelism.default", "1")
    environment.get_config().set("pipeline.object-reuse", "true")
    for definition in definitions:
        environment.execute_sql(definition)
    stat_path = Path("/proc", get_gateway().jvm.java.io.File("/proc/self").getCanonicalFile().getName(), "stat")

    def read_cpu_seconds() -> float:
        return sum(map(int, stat_path.read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")

    start_seconds = read_cpu_seconds()
    environment.execute_sql(f"INSERT INTO discarded {query}").wait()
    return read_cpu_seconds() - start_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(QUERIES))
    parser.add_argument("--tailrace", default="build/tailrace")
    parser.add_argument("--scale", type=float, default=1, help=f"times {ROW_COUNT:,} rows")
    args = parser.parse_args()
    pyflink = importlib.util.find_spec("pyflink")
    if pyflink is None or pyflink.origin is None:
        parser.error("this Python lacks apache-flink")
    flink_home = Path(pyflink.origin).parent
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        jar = compile_jar(flink_home, directory)
        small = format_definitions(jar, write_input(directory / "small.csv", WARM_UP_ROW_COUNT))
        large = format_definitions(jar, write_input(directory / "large.csv", int(ROW_COUNT * args.scale)))
        print("| job | Tailrace, CPU s | Flink, CPU s | ratio |\n| --- | --- | --- | --- |")
        for job in args.jobs:
            tailrace_seconds = measure_tailrace(args.tailrace, flink_home, large, QUERIES[job])
            measure_flink(small, QUERIES[job])
            flink_seconds = measure_flink(large, QUERIES[job])
            ratio = flink_seconds / tailrace_seconds
            print(f"| {job} | {tailrace_seconds:.2f} | {flink_seconds:.2f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
