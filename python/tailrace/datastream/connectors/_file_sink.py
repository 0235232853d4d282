"""The exactly-once file sink, on the engine's filesystem connector."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

from tailrace._core.files import strip_file_scheme
from tailrace._core.sql import quote_identifier, quote_string
from tailrace.common.serialization import BulkWriterFactory, Encoder
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.datastream._graph import SinkOperator, SinkTable
from tailrace.datastream._runtime.subtask import Push, Subtask
from tailrace.datastream._types import create_coercer, format_as_java, format_column_list
from tailrace.datastream.connectors._file_compaction import FileCompactor, FileCompactStrategy
from tailrace.datastream.connectors.base import Sink

_BUCKET = "$bucket"


@dataclass(eq=False, repr=False)
class BucketAssigner:
    """Selects the subdirectory for each record."""

    _pattern: str | None
    _zone: str | None = None

    @staticmethod
    def base_path_bucket_assigner() -> BucketAssigner:
        return BucketAssigner(None)

    @staticmethod
    def date_time_bucket_assigner(format_str: str = "yyyy-MM-dd--HH", timezone_id: str | None = None) -> BucketAssigner:
        """Formats the processing time with a Java date pattern."""
        return BucketAssigner(format_str, timezone_id)

    def _to_sql(self) -> str:
        assert self._pattern is not None
        now = "LOCALTIMESTAMP"
        if self._zone is not None:
            utc = "CAST(TIMESTAMPADD(SECOND, UNIX_TIMESTAMP(), TIMESTAMP '1970-01-01 00:00:00') AS STRING)"
            now = f"CAST(CONVERT_TZ({utc}, 'UTC', {quote_string(self._zone)}) AS TIMESTAMP(3))"
        return f"DATE_FORMAT({now}, {quote_string(self._pattern)})"


@dataclass(eq=False, repr=False)
class RollingPolicy:
    """When a file is closed and committed. Every checkpoint and the end of the job also commit."""

    _options: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def default_rolling_policy(
        part_size: int = 128 << 20, rollover_interval: int = 60_000, inactivity_interval: int = 60_000
    ) -> DefaultRollingPolicy:
        return DefaultRollingPolicy(
            {
                "sink.rolling-policy.file-size": f"{part_size} bytes",
                "sink.rolling-policy.rollover-interval": f"{rollover_interval} ms",
                "sink.rolling-policy.inactivity-interval": f"{inactivity_interval} ms",
            }
        )

    @staticmethod
    def on_checkpoint_rolling_policy() -> OnCheckpointRollingPolicy:
        return OnCheckpointRollingPolicy()


class DefaultRollingPolicy(RollingPolicy):
    pass


class OnCheckpointRollingPolicy(RollingPolicy):
    pass


@dataclass(eq=False, repr=False)
class OutputFileConfig:
    part_prefix: str
    part_suffix: str

    @staticmethod
    def builder() -> OutputFileConfig.OutputFileConfigBuilder:
        return OutputFileConfig.OutputFileConfigBuilder()

    def get_part_prefix(self) -> str:
        return self.part_prefix

    def get_part_suffix(self) -> str:
        return self.part_suffix

    class OutputFileConfigBuilder:
        def __init__(self) -> None:
            self._prefix, self._suffix = "part", ""

        def with_part_prefix(self, prefix: str) -> Self:
            self._prefix = prefix
            return self

        def with_part_suffix(self, suffix: str) -> Self:
            self._suffix = suffix
            return self

        def build(self) -> OutputFileConfig:
            return OutputFileConfig(self._prefix, self._suffix)


@dataclass(eq=False, repr=False)
class FileSink(Sink):
    _path: str
    _writer: Encoder | BulkWriterFactory
    _bucket_assigner: BucketAssigner = BucketAssigner.date_time_bucket_assigner()
    _options: dict[str, str] = field(default_factory=dict)

    @classmethod
    def for_row_format(cls, base_path: str, encoder: Encoder) -> FileSink.BaseBuilder:
        return cls.BaseBuilder(cls(strip_file_scheme(base_path), encoder))

    @classmethod
    def for_bulk_format(cls, base_path: str, writer_factory: BulkWriterFactory) -> FileSink.BaseBuilder:
        return cls.BaseBuilder(cls(strip_file_scheme(base_path), writer_factory))

    def _create_operator(self, input_type: TypeInformation) -> SinkOperator:
        writer, type_info = self._writer, input_type
        if isinstance(writer, Encoder):
            columns, options = [("line", "STRING")], {"format": "raw", "raw.charset": writer._charset.upper()}
        else:
            columns, options = writer._columns, writer._options
        options = {"connector": "filesystem", "path": self._path, **options, **self._options}
        coerce: Any = create_coercer(
            Types.ROW_NAMED([name for name, _ in columns], [Types.PICKLED_BYTE_ARRAY()] * len(columns))
        )

        def build(subtask: Subtask) -> list[Push]:
            emit_row, table, zone = subtask.task.emit_row, subtask.sink_output_index, subtask.stage_context.zone
            if isinstance(writer, Encoder):
                return [lambda value, timestamp: emit_row(table, (format_as_java(value, type_info),), 0, None)]
            to_row = writer._to_row or coerce
            return [lambda value, timestamp: emit_row(table, to_row(value)._values, 0, zone)]

        if self._bucket_assigner._pattern is None:
            return SinkOperator("FileSink", build, SinkTable(format_column_list(columns), options=options))
        options["sink.partition.folder-names"] = "value"
        partition = (quote_identifier(_BUCKET), self._bucket_assigner._to_sql())
        return SinkOperator(
            "FileSink", build, SinkTable(format_column_list(columns), options=options, partition=partition)
        )

    class BaseBuilder:
        def __init__(self, sink: FileSink) -> None:
            self._sink = sink

        def _add_options(self, options: dict[str, str]) -> Self:
            self._sink = replace(self._sink, _options=self._sink._options | options)
            return self

        def with_bucket_assigner(self, bucket_assigner: BucketAssigner) -> Self:
            self._sink = replace(self._sink, _bucket_assigner=bucket_assigner)
            return self

        def with_bucket_check_interval(self, interval: int) -> Self:
            return self._add_options({"sink.rolling-policy.check-interval": f"{interval} ms"})

        def with_output_file_config(self, output_file_config: OutputFileConfig) -> Self:
            config = output_file_config
            return self._add_options({"sink.part-prefix": config.part_prefix, "sink.part-suffix": config.part_suffix})

        def with_rolling_policy(self, rolling_policy: RollingPolicy) -> Self:
            return self._add_options(rolling_policy._options)

        def enable_compact(self, strategy: FileCompactStrategy, compactor: FileCompactor) -> Self:
            return self._add_options(strategy._to_options())

        def disable_compact(self) -> Self:
            options = {key: value for key, value in self._sink._options.items() if "compaction" not in key}
            self._sink = replace(self._sink, _options=options)
            return self

        def build(self) -> FileSink:
            return self._sink

    RowFormatBuilder = BulkFormatBuilder = BaseBuilder


class StreamingFileSink(FileSink):
    """The legacy name, for `add_sink`."""

    class BaseBuilder(FileSink.BaseBuilder):
        def with_rolling_policy(self, policy: RollingPolicy) -> Self:
            return super().with_rolling_policy(policy)

    DefaultRowFormatBuilder = DefaultBulkFormatBuilder = BaseBuilder
