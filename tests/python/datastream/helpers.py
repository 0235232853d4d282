"""Helpers for the DataStream tests."""

from tailrace.common import Configuration, Duration, WatermarkStrategy
from tailrace.datastream import StreamExecutionEnvironment


class SharedList(list):
    """It cannot be pickled, so a job's functions share it with the test."""

    def __reduce_ex__(self, protocol):
        raise TypeError("a SharedList cannot be pickled")


def create_environment(parallelism=1, **settings):
    configuration = {key.replace("__", "-").replace("_", "."): value for key, value in settings.items()}
    env = StreamExecutionEnvironment.get_execution_environment(Configuration.from_dict(configuration))
    return env.set_parallelism(parallelism)


def create_timestamped_stream(env, records, delay_ms=0):
    """Each record's last field is its time, and a watermark may follow each record."""
    env.get_config().set_auto_watermark_interval(1)
    strategy = WatermarkStrategy.for_bounded_out_of_orderness(Duration.of_millis(delay_ms))
    stream = env.from_collection(records)
    return stream.assign_timestamps_and_watermarks(strategy.with_timestamp_assigner(lambda record, _: record[-1]))


def collect(stream):
    with stream.execute_and_collect() as records:
        return list(records)


def get_first_field(record):
    return record[0]
