"""HybridSource."""

import threading
import time

import pytest
from helpers import SharedList, collect, create_environment
from tailrace.common import Duration, Time, WatermarkStrategy
from tailrace.datastream.connectors.file_system import FileSource, StreamFormat
from tailrace.datastream.connectors.hybrid_source import HybridSource
from tailrace.datastream.window import TumblingEventTimeWindows


def write_numbers(path, numbers):
    path.write_text("".join(f"{number}\n" for number in numbers))
    return FileSource.for_record_stream_format(StreamFormat.text_line_format(), str(path))


def create_source(directory, part_rows):
    first = write_numbers(directory / "first", range(part_rows))
    second = write_numbers(directory / "second", range(part_rows, 2 * part_rows))
    return HybridSource.builder(first.build()).add_source(second.build()).build()


def test_parts_are_read_in_order_and_none_is_late(tmp_path):
    source = create_source(tmp_path, 3000)
    lines = create_environment().from_source(source, WatermarkStrategy.no_watermarks(), "hybrid").uid("hybrid")
    assert collect(lines) == [str(number) for number in range(6000)]

    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(lambda line, _: int(line))
    ones = create_environment(2).from_source(source, strategy, "hybrid").map(lambda line: 1)
    windows = ones.window_all(TumblingEventTimeWindows.of(Time.seconds(2)))
    assert collect(windows.reduce(lambda total, one: total + one)) == [2000] * 3


def test_only_the_last_part_may_be_unbounded(tmp_path):
    unbounded = write_numbers(tmp_path / "in", [1]).monitor_continuously(Duration.of_seconds(1)).build()
    with pytest.raises(ValueError, match="source 1 of the HybridSource is unbounded"):
        HybridSource.builder(unbounded).add_source(unbounded).build()


def test_job_resumes_in_either_part(tmp_path):
    part_rows = 30_000
    source = create_source(tmp_path, part_rows)

    def run_until(stop_number):
        """Stops with a checkpoint, shortly after `stop_number`."""
        received, has_arrived = SharedList(), threading.Event()

        def receive(line):
            received.append(int(line))
            if received[-1] == stop_number:
                has_arrived.set()
            if has_arrived.is_set() and received[-1] % 100 == 0:
                is_stopping.wait(60)
                time.sleep(0.01)  # The stop is asynchronous, so the source must not finish its part meanwhile.

        is_stopping = threading.Event()
        env = create_environment(execution_checkpointing_dir=str(tmp_path / "checkpoints"))
        env.from_source(source, WatermarkStrategy.no_watermarks(), "hybrid").add_sink(lambda line: receive(line))
        client = env.execute_async()
        if stop_number is None:
            client.get_job_execution_result().result()
            return received
        assert has_arrived.wait(60)
        stopped = client.cancel()
        is_stopping.set()
        stopped.result()
        return received

    first, second, third = run_until(100), run_until(part_rows + 100), run_until(None)
    assert first + second + third == list(range(2 * part_rows))
    assert second[0] < part_rows < third[0]
