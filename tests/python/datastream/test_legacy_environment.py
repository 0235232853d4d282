"""The DataStream API of PyFlink 1.15 and 1.16."""

import time

import pytest
from helpers import collect, create_environment
from tailrace.common import Configuration, Encoder, RestartStrategies, Time, WatermarkStrategy
from tailrace.datastream import (
    ExternalizedCheckpointCleanup,
    FsStateBackend,
    MapFunction,
    ProcessFunction,
    RocksDBStateBackend,
    TimeCharacteristic,
)
from tailrace.datastream.connectors.file_system import BucketAssigner, FileCompactor, FileCompactStrategy, FileSink
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.table import StreamTableEnvironment


class ReadTimestamp(ProcessFunction):
    def process_element(self, value, ctx):
        yield ctx.timestamp()


class FailOnFirstAttempt(MapFunction):
    def open(self, runtime_context):
        self.attempt = runtime_context.get_attempt_number()

    def map(self, value):
        return value // self.attempt


@pytest.mark.parametrize("backend_class", [FsStateBackend, RocksDBStateBackend])
def test_state_backend_sets_the_checkpoint_directory(tmp_path, backend_class):
    env = create_environment().set_state_backend(backend_class(tmp_path.as_uri())).enable_checkpointing(1000)
    env.get_checkpoint_config().enable_externalized_checkpoints(ExternalizedCheckpointCleanup.RETAIN_ON_CANCELLATION)
    env.from_collection([1]).print()
    env.execute()
    assert list(tmp_path.iterdir())
    assert env.get_checkpoint_config().get_checkpoint_storage().get_checkpoint_path() == tmp_path.as_uri()


def test_restart_strategy_decides_whether_a_failed_job_restarts(capfd):
    env = create_environment()
    env.set_restart_strategy(RestartStrategies.fixed_delay_restart(1, 0))
    env.from_collection([7]).map(FailOnFirstAttempt()).print()
    env.execute()
    assert capfd.readouterr().out == "7\n"
    env.set_restart_strategy(RestartStrategies.fall_back_restart())
    env.from_collection([7]).map(FailOnFirstAttempt()).print()
    with pytest.raises(ZeroDivisionError):
        env.execute()


def test_ingestion_time_gives_each_record_the_time_of_reading():
    env, start_ms = create_environment(), time.time_ns() // 1_000_000
    env.set_stream_time_characteristic(TimeCharacteristic.IngestionTime)
    first_ms, second_ms = collect(env.from_collection("ab").process(ReadTimestamp()))
    assert start_ms <= first_ms <= second_ms <= time.time_ns() // 1_000_000


def test_configuration_of_the_java_environment_changes_the_settings():
    from pyflink.util.java_utils import get_j_env_configuration

    env = create_environment()
    configuration = Configuration(j_configuration=get_j_env_configuration(env._j_stream_execution_environment))
    configuration.set_integer("parallelism.default", 3)
    assert env.get_parallelism() == 3


@pytest.mark.parametrize(("record_count", "expected_sum"), [(1000, 1000), (1001, 1)])
def test_only_a_collection_of_one_bundle_has_no_late_records(record_count, expected_sum):
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(lambda record, _: record[1])
    records = create_environment().from_collection([(1, 5000)] + [(1, 0)] * (record_count - 1))
    windows = records.assign_timestamps_and_watermarks(strategy).window_all(
        TumblingEventTimeWindows.of(Time.seconds(1))
    )
    assert sum(count for count, _ in collect(windows.reduce(lambda a, b: (a[0] + b[0], 0)))) == expected_sum


def test_untyped_records_pass_through_a_table():
    env = create_environment()
    t_env, records = StreamTableEnvironment.create(env), [{"id": 1}, None, ("x", 2)]
    stream = t_env.to_data_stream(t_env.from_data_stream(env.from_collection(records)))
    assert [row.f0 for row in collect(stream)] == records


def test_compaction_writes_one_file_for_all_workers(tmp_path):
    env = create_environment(2)
    builder = FileSink.for_row_format(str(tmp_path), Encoder.simple_string_encoder())
    strategy = FileCompactStrategy.builder().enable_compaction_on_checkpoint(1).set_size_threshold(1 << 20).build()
    builder.with_bucket_assigner(BucketAssigner.base_path_bucket_assigner())
    sink = builder.enable_compact(strategy, FileCompactor.concat_file_compactor()).build()
    env.from_collection("abcd").rebalance().sink_to(sink)
    env.execute()
    assert [sorted(path.read_text().split()) for path in tmp_path.iterdir()] == [list("abcd")]
