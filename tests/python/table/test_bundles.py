"""python.fn-execution.bundle.time, for a pandas function on a slow stream."""

import queue
from datetime import datetime

import pytest
from tailrace.table import Schema
from tailrace.table.udf import udf


@pytest.fixture
def inputs(t_env):
    """The rows of the table `readings`, up to a None. The function `batch_size` gives the size of its argument."""
    inputs = queue.Queue()
    schema = Schema.new_builder().column("n", "INT").column("ts", "TIMESTAMP(3)").watermark("ts", "ts").build()
    t_env.create_temporary_view("readings", t_env.from_iterable(iter(inputs.get, None), schema, bounded=False))
    t_env.create_temporary_function("batch_size", udf(lambda n: n * 0 + len(n), result_type="INT", func_type="pandas"))
    t_env.get_config().set("tailrace.batch-rows", "1")
    yield inputs
    inputs.put(None)


def put_readings(inputs, count):
    for second in range(count):
        inputs.put((second, datetime(2031, 1, 1, 0, 0, second)))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT batch_size(n) FROM readings", [3, 3, 3, 3, 3, 3, 1]),
        ("SELECT n FROM readings WHERE batch_size(n) = 1", [6]),
        (
            "SELECT SUM(size) FROM (SELECT ts, batch_size(n) AS size FROM readings) "
            "GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)",
            [3, 3, 3, 3, 3, 3, 1],
        ),
    ],
)
def test_bundle_ends_at_its_size_or_with_the_input_and_holds_the_watermark(t_env, inputs, query, expected):
    t_env.get_config().set("python.fn-execution.bundle.time", "600000").set("python.fn-execution.bundle.size", "3")
    put_readings(inputs, 7)
    inputs.put(None)
    assert [row[0] for row in t_env.execute_sql(query).collect()] == expected


def test_bundle_ends_after_its_time(t_env, inputs):
    t_env.get_config().set("python.fn-execution.bundle.time", "20")
    put_readings(inputs, 1)
    with t_env.execute_sql("SELECT batch_size(n) FROM readings").collect() as rows:
        assert next(rows)[0] == 1


def test_stop_emits_the_bundle(t_env, inputs, capsys):
    has_read = queue.Queue()
    t_env.create_temporary_function("report", udf(lambda n: has_read.put(n) or n, result_type="INT"))
    t_env.get_config().set("python.fn-execution.bundle.time", "600000")
    t_env.execute_sql("CREATE TABLE sizes (size INT) WITH ('connector' = 'print')")
    put_readings(inputs, 2)
    result = t_env.execute_sql("INSERT INTO sizes SELECT batch_size(n) FROM readings WHERE report(n) >= 0")
    assert [has_read.get(timeout=60) for _ in range(2)] == [0, 1]
    result.get_job_client().cancel().result()
    assert capsys.readouterr().out == "+I[2]\n+I[2]\n"
