#!/usr/bin/env python3
"""Compares the CPU time of Flink and Tailrace for copying Nexmark's bids from Kafka to an Iceberg table.

Both write zstd Parquet through a Hadoop catalog on the local disk, each at its default level: 3 in Flink, and 1 in
Tailrace. Flink's JVM first runs each job unmeasured, and its start and planning are left out. Tailrace is measured as a
whole process, with its compaction.

`--flink-python` needs PyFlink 2.1, the latest for which Iceberg has a connector."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from nexmark_topics import Topics, load_topics, start_broker

# isort: split
from compare import MAX_CPU_RATIO, install_flink_connector
from engines import Flink, Tailrace
from options import add_options, prepare_dataset
from servers import ensure_installed
from servers.kafka import fetch_jars

ICEBERG_VERSION = "1.11.0"
ARTIFACTS = [
    f"org.apache.iceberg:iceberg-flink-runtime-2.1:{ICEBERG_VERSION}",
    "org.apache.hadoop:hadoop-client-runtime:3.4.2",
]
COLUMNS = (
    "auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time TIMESTAMP(6), extra STRING"
)
TABLES = {
    "append": f"({COLUMNS})",
    "upsert": f"({COLUMNS}, PRIMARY KEY (auction, bidder) NOT ENFORCED) WITH ('write.upsert.enabled' = 'true')",
}
# Which row of a key comes last depends on the order in which the partitions are read, so upserts compare only keys.
CHECKSUMS = {
    "append": "SUM(auction), SUM(bidder), SUM(price), SUM(CHAR_LENGTH(channel || url || extra)), MAX(date_time)",
    "upsert": "SUM(auction), SUM(bidder)",
}


def install_flink_jars() -> None:
    install_flink_connector()
    home = ensure_installed(f"flink-iceberg-{ICEBERG_VERSION}", lambda directory: fetch_jars(directory, *ARTIFACTS))
    jars = [jar for jar in (home / "jars").iterdir() if not jar.name.startswith("slf4j")]
    os.environ["HADOOP_CLASSPATH"] += "".join(f":{jar}" for jar in jars)


def define_catalog(warehouse: Path) -> str:
    return f"CREATE CATALOG lake WITH ('type' = 'iceberg', 'catalog-type' = 'hadoop', 'warehouse' = '{warehouse}')"


def run_job(engine: Flink | Tailrace, job: str, topics: Topics, work_directory: Path) -> tuple[float, Path]:
    """Return the CPU seconds and the warehouse."""
    warehouse = Path(mkdtemp(dir=work_directory))
    statements = [
        *filter(str.strip, topics.format_ddl().split(";")),
        define_catalog(warehouse),
        "CREATE DATABASE lake.db",
        f"CREATE TABLE lake.db.bids {TABLES[job]}",
        "INSERT INTO lake.db.bids SELECT auction, bidder, price, channel, url, date_time, extra FROM bid",
    ]
    cost = engine.run(job, statements) if isinstance(engine, Flink) else engine.run(statements, [], subprocess.DEVNULL)
    assert cost is not None
    return cost.cpu_s, warehouse


def compute_checksum(tailrace: Tailrace, job: str, warehouse: Path) -> str:
    query = f"SELECT COUNT(*), {CHECKSUMS[job]} FROM lake.db.bids"
    statements = ["SET 'execution.runtime-mode' = 'batch'", define_catalog(warehouse), query]
    with (warehouse / "checksum").open("wb") as stdout:
        tailrace.run(statements, ["--output", "changelog"], stdout)
    return (warehouse / "checksum").read_text().splitlines()[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser, events=1_000_000, rate=10_000)
    args = parser.parse_args()
    install_flink_jars()
    with TemporaryDirectory() as directory, start_broker(work_directory := Path(directory)) as kafka:
        topics = load_topics(kafka, prepare_dataset(args, work_directory))
        with closing(Flink(args, work_directory)) as flink:
            for job in TABLES:
                run_job(flink, job, topics, work_directory)
            expected = {job: run_job(flink, job, topics, work_directory) for job in TABLES}
        with closing(Tailrace(args, work_directory)) as tailrace:
            actual = {job: run_job(tailrace, job, topics, work_directory) for job in TABLES}
            for job in TABLES:
                checksums = [compute_checksum(tailrace, job, results[job][1]) for results in (expected, actual)]
                if checksums[0] != checksums[1]:
                    sys.exit(f"{job}: Flink's table has the checksum {checksums[0]}, and Tailrace's {checksums[1]}")
    print("| job | Flink, CPU s | Tailrace, CPU s | share |\n| --- | --- | --- | --- |")
    ratios = {job: actual[job][0] / expected[job][0] for job in TABLES}
    for job, ratio in ratios.items():
        print(f"| {job} | {expected[job][0]:.2f} | {actual[job][0]:.2f} | {ratio:.1%} |")
    return 0 if max(ratios.values()) <= MAX_CPU_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
