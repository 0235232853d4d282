"""The methods of StreamExecutionEnvironment that PyFlink 2 removed."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Self

from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.watermark_strategy import WatermarkStrategy
from tailrace.datastream.checkpoint_config import CheckpointConfig
from tailrace.datastream.connectors.base import Source
from tailrace.datastream.data_stream import DataStream
from tailrace.datastream.state_backend import StateBackend
from tailrace.datastream.time_characteristic import TimeCharacteristic

if TYPE_CHECKING:
    from tailrace.common.restart_strategy import RestartStrategyConfiguration


class _IngestionTimeAssigner:
    def __init__(self) -> None:
        self._latest_ms = 0

    def __call__(self, value: object, record_timestamp: int) -> int:
        """Monotonic, so that a step back of the wall clock makes no record late."""
        self._latest_ms = max(self._latest_ms, time.time_ns() // 1_000_000)
        return self._latest_ms


class LegacyEnvironment(ABC):
    _config: ExecutionConfig
    _state_backend: StateBackend | None = None
    _time_characteristic = TimeCharacteristic.EventTime

    @abstractmethod
    def add_source(self, source_func: Source, source_name: str) -> DataStream: ...

    @abstractmethod
    def get_checkpoint_config(self) -> CheckpointConfig: ...

    @property
    def _j_stream_execution_environment(self) -> Self:
        """Programs pass this to `get_j_env_configuration`."""
        return self

    def read_text_file(self, file_path: str, charset_name: str = "UTF-8") -> DataStream:
        from tailrace.datastream.connectors.file_system import FileSource, StreamFormat

        source = FileSource.for_record_stream_format(StreamFormat.text_line_format(charset_name), file_path).build()
        return self.add_source(source, "Text File Source")

    def set_stream_time_characteristic(self, characteristic: TimeCharacteristic) -> None:
        self._time_characteristic = TimeCharacteristic(characteristic)

    def get_stream_time_characteristic(self) -> TimeCharacteristic:
        return self._time_characteristic

    def _apply_time_characteristic(self, source: DataStream) -> DataStream:
        """For the sources that take no WatermarkStrategy."""
        if self._time_characteristic is not TimeCharacteristic.IngestionTime:
            return source
        strategy = WatermarkStrategy.for_monotonous_timestamps().with_timestamp_assigner(_IngestionTimeAssigner())
        return source._with_source_watermarks(strategy)

    def set_state_backend(self, state_backend: StateBackend) -> Self:
        """Applies the backend's checkpoint directory. There is one implementation of state, which spills to disk."""
        if not isinstance(state_backend, StateBackend):
            raise TypeError(f"state_backend must be a StateBackend, not {state_backend!r}")
        if (storage := state_backend._get_checkpoint_storage()) is not None:
            self.get_checkpoint_config().set_checkpoint_storage(storage)
        self._state_backend = state_backend
        return self

    def get_state_backend(self) -> StateBackend | None:
        return self._state_backend

    def set_restart_strategy(self, restart_strategy_configuration: RestartStrategyConfiguration) -> None:
        self._config.set_restart_strategy(restart_strategy_configuration)

    def get_restart_strategy(self) -> RestartStrategyConfiguration:
        return self._config.get_restart_strategy()

    def add_default_kryo_serializer(self, type_class_name: str, serializer_class_name: str) -> None:
        self._config.add_default_kryo_serializer(type_class_name, serializer_class_name)

    def register_type_with_kryo_serializer(self, type_class_name: str, serializer_class_name: str) -> None:
        self._config.register_type_with_kryo_serializer(type_class_name, serializer_class_name)

    def register_type(self, type_class_name: str) -> None:
        self._config.register_pojo_type(type_class_name)
