"""File sources and sinks."""

import json
import time
from datetime import datetime, timedelta, timezone

import pytest
from helpers import collect, create_environment
from tailrace.common import Duration, Encoder, Row, Time, Types, WatermarkStrategy
from tailrace.datastream.connectors.file_system import (
    BucketAssigner,
    FileSink,
    FileSource,
    OutputFileConfig,
    StreamFormat,
)
from tailrace.datastream.formats.csv import CsvReaderFormat, CsvSchema
from tailrace.datastream.window import TumblingEventTimeWindows
from tailrace.util.exceptions import JavaException


def create_line_source(*paths):
    return FileSource.for_record_stream_format(StreamFormat.text_line_format(), *map(str, paths))


def create_sink(directory):
    return FileSink.for_row_format(str(directory), Encoder.simple_string_encoder())


def test_file_order_in_a_directory_makes_no_record_late(tmp_path):
    for name, times in {"a": (100, 101, 125), "b": (1, 2, 25), "c": (3, 102)}.items():
        (tmp_path / name).write_text("".join(f"{timestamp}\n" for timestamp in times))
    strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(lambda line, _: int(line))
    lines = create_environment().from_source(create_line_source(tmp_path).build(), strategy, "lines")
    counts = lines.map(lambda _: 1).window_all(TumblingEventTimeWindows.of(Time.milliseconds(10))).reduce(int.__add__)
    assert collect(counts) == [3, 1, 3, 1]


def test_monitored_directory_discovers_new_files(tmp_path):
    source = create_line_source(tmp_path).monitor_continuously(Duration.of_millis(5)).build()
    with (
        create_environment(2)
        .from_source(source, WatermarkStrategy.no_watermarks(), "watched")
        .execute_and_collect() as lines
    ):
        for name in ("one", "two"):
            (tmp_path / ".hidden").write_text(f"{name}\n")
            (tmp_path / ".hidden").rename(tmp_path / name)
            assert next(lines) == name


def test_buckets_are_directories_named_by_processing_time(tmp_path):
    def format_current_hour():
        return datetime.fromtimestamp(time.time(), timezone(timedelta(hours=9))).strftime("%Y/%m-%d--%H")

    env, hours = create_environment(), {format_current_hour()}
    sink = create_sink(tmp_path).with_bucket_assigner(
        BucketAssigner.date_time_bucket_assigner("yyyy/MM-dd--HH", "Asia/Tokyo")
    )
    type_info = Types.ROW([Types.STRING(), Types.DOUBLE(), Types.BOOLEAN()])
    env.from_collection([Row("a", 1e10, None)], type_info).sink_to(sink.build())
    env.execute()
    (part,) = tmp_path.rglob("part-*")
    assert str(part.parent.relative_to(tmp_path)) in hours | {format_current_hour()}
    assert part.read_text() == "+I[a, 1.0E10, null]\n"


def test_bucket_and_prefix_cannot_escape_the_output_directory(tmp_path):
    env = create_environment()
    traversal_assigner = BucketAssigner.date_time_bucket_assigner("'../x'")
    env.from_collection(["line"]).sink_to(
        create_sink(tmp_path / "out").with_bucket_assigner(traversal_assigner).build()
    )
    env.execute()
    assert [part.parent.relative_to(tmp_path).parts for part in tmp_path.rglob("part-*")] == [("out", "%2E.", "x")]
    env.from_collection(["line"]).sink_to(
        create_sink(tmp_path).with_output_file_config(OutputFileConfig("../p", "")).build()
    )
    with pytest.raises(JavaException, match="sink.part-prefix"):
        env.execute()


def test_failed_job_commits_no_file(tmp_path):
    env = create_environment(2, tailrace_batch__rows=1)
    env.from_collection(["1", "2", "{"]).map(json.loads).sink_to(create_sink(tmp_path).build())
    with pytest.raises(json.JSONDecodeError):
        env.execute()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_unsupported_connector_is_rejected_by_name():
    from tailrace.datastream.connectors.kinesis import KinesisStreamsSink

    with pytest.raises(NotImplementedError, match="KinesisStreamsSink is not supported"):
        KinesisStreamsSink.builder()


def test_first_row_of_csv_can_be_skipped(tmp_path):
    (tmp_path / "in.csv").write_text("1\n2\n")
    schema = CsvSchema.builder().add_number_column("n").set_skip_first_data_row().build()
    source = FileSource.for_record_stream_format(CsvReaderFormat.for_schema(schema), str(tmp_path)).build()
    stream = create_environment().from_source(source, WatermarkStrategy.no_watermarks(), "files")
    assert [row.n for row in collect(stream)] == [2]


def test_csv_schema_checks_headers_and_selects_array_separators(tmp_path):
    def read_rows(builder, text):
        (path := tmp_path / "input.csv").write_text(text)
        source = FileSource.for_record_stream_format(CsvReaderFormat.for_schema(builder.build()), str(path)).build()
        return collect(create_environment().from_source(source, WatermarkStrategy.no_watermarks(), "csv"))

    builder = CsvSchema.builder().add_array_column("tags", separator="#").set_array_element_separator("|")
    assert read_rows(builder, "a#b|c\n") == [Row(tags=["a", "b|c"])]
    builder.remove_array_element_separator(0).set_any_property_name("others")
    assert read_rows(builder, "a#b|c,extra\n") == [Row(tags=["a#b", "c"])]
    builder.set_use_header().set_strict_headers()
    assert read_rows(builder, "tags\na\n") == [Row(tags=["a"])]
    for header in ("labels", "tags,labels"):
        with pytest.raises(JavaException, match="the header"):
            read_rows(builder, f"{header}\na\n")
