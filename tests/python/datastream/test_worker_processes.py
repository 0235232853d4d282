"""Functions that take much CPU time, and so move to worker processes."""

import dataclasses
import decimal
import importlib
import itertools
import logging
import os
import sys
import threading
import time

import pytest
from helpers import collect, create_environment, create_timestamped_stream
from tailrace.datastream import MapFunction, ProcessFunction
from tailrace.table import StreamTableEnvironment
from tailrace.table.expressions import col
from tailrace.table.udf import udf, udtf

pytestmark = pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2 or not sys._is_gil_enabled(), reason="functions do not move here"
)

PROGRAM_PID = os.getpid()
call_count = 0


def is_in_worker():
    """Is slow in the program's process, so that its caller moves after a few calls."""
    end = time.thread_time() + 0.03 * (os.getpid() == PROGRAM_PID)
    while time.thread_time() < end:
        pass
    return os.getpid() != PROGRAM_PID


@dataclasses.dataclass
class Reading:
    number: int


class AccountError(Exception):
    def __init__(self, state, account):
        super().__init__(state)
        self.account = account


class CollectHistory(MapFunction):
    def open(self, runtime_context):
        self.history = []

    def map(self, reading):
        global call_count
        call_count += 1
        self.history.append(Reading(reading.number))
        self.has_moved = is_in_worker()
        assert call_count == len(self.history)
        return self.history

    def close(self):
        if self.history:
            print("closed", len(self.history), self.has_moved)
            logging.getLogger("history").info("logged %d", len(self.history))


class AddTimestamp(ProcessFunction):
    def process_element(self, value, ctx):
        yield list(value), ctx.timestamp()


def test_function_continues_with_its_state_and_the_program_gets_its_output(capsys, caplog):
    caplog.set_level(logging.INFO, "history")
    env = create_environment(2, tailrace_batch__rows=5)
    readings = create_timestamped_stream(env, [(n,) for n in range(12)]).map(lambda fields: Reading(fields[0]))
    actual = collect(readings.map(CollectHistory()).process(AddTimestamp()))
    assert actual == [([Reading(n) for n in range(last + 1)], last) for last in range(12)]
    assert (capsys.readouterr().out, caplog.messages) == ("closed 12 True\n", ["logged 12"])


def test_filter_and_an_unbounded_flat_map_move():
    def expand(number):
        return zip(itertools.count(), itertools.repeat(True)) if is_in_worker() and number > 20 else [(number, False)]

    numbers = create_environment(2).from_collection(range(30)).filter(lambda n: (is_in_worker(), n % 2)[1])
    actual = numbers.flat_map(expand).key_by(lambda _: 0).map(tuple).execute_and_collect(limit=10_000)
    assert actual == [(n, False) for n in range(1, 20, 2)] + [(n, True) for n in range(9990)]


def raise_error():
    raise AccountError("overdrawn", 7)


@pytest.mark.parametrize("fail", [raise_error, lambda: os._exit(3)])
def test_failure_in_a_worker_fails_the_job(fail):
    with pytest.raises(AccountError if fail is raise_error else RuntimeError) as caught:
        collect(create_environment(2).from_collection(range(20)).map(lambda _: is_in_worker() and fail()))
    if fail is raise_error:
        assert caught.value.account == 7
        assert "in raise_error" in str(caught.value.__cause__)
    else:
        assert "exited with status 3" in str(caught.value)


class HoldsLock(MapFunction):
    def open(self, runtime_context):
        self.lock = threading.Lock()

    def map(self, value):
        return is_in_worker()


class HasGauge(HoldsLock):
    def open(self, runtime_context):
        runtime_context.get_metrics_group().gauge("level", lambda: 1)


class OmitsState(HoldsLock):
    def __getstate__(self):
        return {}


class StartsThread(HoldsLock):
    def open(self, runtime_context):
        threading.Thread(target=setattr, args=(self, "rules", [])).start()


class ConfiguresLibrary(HoldsLock):
    def open(self, runtime_context):
        import numpy

        numpy.seterr(divide="warn")


@pytest.mark.parametrize(
    ("function", "mode", "expected_notice"),
    [
        (HoldsLock(), "process", "pickle"),
        (OmitsState(), "process", "__getstate__"),
        (StartsThread(), "process", "Thread"),
        (ConfiguresLibrary(), "process", "'numpy'"),
        (HasGauge(), "process", "metrics"),
        (lambda _: is_in_worker(), "thread", ""),
    ],
)
def test_function_stays_in_the_program(capsys, function, mode, expected_notice):
    env = create_environment(2, python_execution__mode=mode)
    assert collect(env.from_collection(range(8)).map(function)) == [False] * 8
    notice = capsys.readouterr().err
    assert expected_notice in notice and bool(notice) == bool(expected_notice)


def test_table_functions_move():
    t_env = StreamTableEnvironment.create(create_environment(2))
    t_env.get_config().set("python.fn-execution.arrow.batch.size", "1")
    scalar = udf(lambda n: n + 100 * is_in_worker(), result_type="INT")
    vectorized = udf(lambda n: n + 100 * is_in_worker(), result_type="INT", func_type="pandas")
    repeat = udtf(lambda n: [n + 100 * is_in_worker()] * 2, result_types="INT")
    table = t_env.from_elements([(n,) for n in range(10)], ["n"]).join_lateral(repeat(col("n")).alias("copy"))
    rows = list(table.select(col("copy"), scalar(col("n")), vectorized(col("n"))).execute().collect())
    assert [[value % 100 for value in row] for row in rows] == [[n // 2] * 3 for n in range(20)]
    assert (list(rows[0]), list(rows[-1])) == ([0] * 3, [109] * 3)


class UsesProgramModule(MapFunction):
    def map(self, value):
        import call_counter

        if value == 0:
            decimal.getcontext().prec = 3
        call_counter.increment()
        return is_in_worker(), call_counter.call_count, str(decimal.Decimal(1) / 3), hash("text"), sys.argv


def test_function_keeps_the_state_of_modules_and_of_the_interpreter(tmp_path, monkeypatch):
    source = "call_count = 0\ndef increment():\n    global call_count\n    call_count += 1\n"
    (tmp_path / "call_counter.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("call_counter")
    actual = collect(create_environment(2).from_collection(range(9)).map(UsesProgramModule()))
    assert [row[1:] for row in actual] == [(count, "0.333", hash("text"), sys.argv) for count in range(1, 10)]
    assert (actual[0][0], actual[-1][0]) == (False, True)
