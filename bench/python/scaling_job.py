"""The PyFlink program that scaling.py times. `scaling_job.py API PARALLELISM ROWS` prints the seconds of its job."""

import os
import sys
import tempfile
import time
from pathlib import Path

from pyflink.common import Types, WatermarkStrategy
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.datastream.connectors.number_seq import NumberSequenceSource
from pyflink.table import StreamTableEnvironment
from pyflink.table.udf import udf

FILE_COUNT = 2  # A source with one split keeps its rows on one worker.


def scramble(number: int) -> int:
    for _ in range(3000):
        number = (number * 48271 + 1) % 2147483647
    return number


def run_job(api: str, parallelism: int, row_count: int) -> None:
    env = StreamExecutionEnvironment.get_execution_environment()
    env.set_parallelism(parallelism)
    if api == "datastream":
        source = NumberSequenceSource(1, row_count)
        numbers = env.from_source(source, WatermarkStrategy.no_watermarks(), "numbers", Types.LONG())
        numbers.rebalance().map(scramble, Types.LONG()).filter(lambda number: number < 0).print()
        env.execute()
        return
    t_env = StreamTableEnvironment.create(env)
    t_env.create_temporary_function("scramble", udf(scramble, result_type="BIGINT"))
    t_env.execute_sql("CREATE TABLE results (n BIGINT) WITH ('connector' = 'blackhole')")
    with tempfile.TemporaryDirectory() as directory:
        for index in range(FILE_COUNT):
            Path(directory, f"{index}.csv").write_text("".join(f"{n}\n" for n in range(index, row_count, FILE_COUNT)))
        options = f"'connector' = 'filesystem', 'path' = '{directory}', 'format' = 'csv'"
        t_env.execute_sql(f"CREATE TABLE numbers (n BIGINT) WITH ({options})")
        t_env.execute_sql("INSERT INTO results SELECT scramble(n) FROM numbers").wait()


if __name__ == "__main__":
    # Otherwise a local PyFlink runs all functions on threads of this process.
    os.environ["_python_worker_execution_mode"] = "process"  # noqa: SIM112
    api, parallelism = sys.argv[1], int(sys.argv[2])
    run_job(api, parallelism, 100)  # Starts PyFlink's JVM.
    start_s = time.perf_counter()
    run_job(api, parallelism, int(sys.argv[3]))
    print(time.perf_counter() - start_s)
