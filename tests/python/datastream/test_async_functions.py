"""Calls of an AsyncFunction that outlast their batch."""

import asyncio
import queue
import threading

import pytest
from helpers import collect, create_environment, create_timestamped_stream
from tailrace.common import Time
from tailrace.datastream import AsyncDataStream, AsyncFunction
from tailrace.datastream.window import TumblingEventTimeWindows

TIMEOUT = Time.seconds(60)


class DelayFirst(AsyncFunction):
    """The call for the record (0,) returns once `may_return` is set."""

    def __init__(self):
        self.may_return, self.has_started = threading.Event(), threading.Event()

    async def async_invoke(self, value):
        self.has_started.set()
        while value == (0,) and not self.may_return.is_set():
            await asyncio.sleep(0.001)
        return [value]


def test_slow_call_blocks_no_later_record_of_an_idle_stream():
    inputs, function = queue.Queue(), DelayFirst()
    stream = create_environment().from_collection(iter(inputs.get, None))
    with AsyncDataStream.unordered_wait(stream, function, TIMEOUT).execute_and_collect() as results:
        inputs.put((0,))
        assert function.has_started.wait(60)
        for number in (1, 2, 3):
            inputs.put((number,))
            assert next(results) == (number,)
        function.may_return.set()
        assert next(results) == (0,)
        inputs.put(None)
        assert list(results) == []


def test_watermark_waits_for_a_slow_call():
    function, records = DelayFirst(), [(time_ms,) for time_ms in range(50)]
    may_return = function.may_return
    stream = create_timestamped_stream(create_environment(tailrace_batch__rows=1), records)
    results = AsyncDataStream.unordered_wait(stream, function, TIMEOUT)
    numbers = results.map(lambda record: (record == (49,) and may_return.set(), [record[0]])[1])
    windows = numbers.window_all(TumblingEventTimeWindows.of(Time.milliseconds(10))).reduce(lambda a, b: a + b)
    assert [sorted(window) for window in collect(windows)] == [list(range(n, n + 10)) for n in range(0, 50, 10)]


@pytest.mark.parametrize("wait", [AsyncDataStream.ordered_wait, AsyncDataStream.unordered_wait])
def test_checkpoint_includes_the_results_of_pending_calls(tmp_path, wait):
    function, received, has_ended = DelayFirst(), queue.Queue(), threading.Event()

    def generate_then_block():
        yield (0,)
        has_ended.wait(60)

    env = create_environment(execution_checkpointing_dir=str(tmp_path))
    wait(env.from_collection(generate_then_block()), function, TIMEOUT).add_sink(received.put)
    client = env.execute_async()
    assert function.has_started.wait(60)
    stopped = client.cancel()
    threading.Timer(0.05, function.may_return.set).start()
    stopped.result()
    has_ended.set()
    assert list(received.queue) == [(0,)]
