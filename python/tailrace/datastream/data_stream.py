"""DataStream and KeyedStream, with their transformations."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, overload

from tailrace._core.exceptions import IllegalArgumentError
from tailrace.common.execution_config import ExecutionConfig
from tailrace.common.typeinfo import RowTypeInfo, TupleTypeInfo, TypeInformation, Types
from tailrace.common.watermark_strategy import WatermarkStrategy
from tailrace.datastream import functions as fn
from tailrace.datastream._assigners import CountSlidingWindowAssigner, CountTumblingWindowAssigner
from tailrace.datastream._collect import CloseableIterator, CollectSink
from tailrace.datastream._graph import Build, Edge, Node, Partitioning, SinkTable
from tailrace.datastream._runtime import operators, stateless
from tailrace.datastream._user_code import UserCode, capture_function
from tailrace.datastream._windows import WindowAssigner
from tailrace.datastream.connected_streams import BroadcastConnectedStream, BroadcastStream, ConnectedStreams
from tailrace.datastream.connectors.base import Sink
from tailrace.datastream.joins import CoGroupedStreams, IntervalJoin, JoinedStreams, Selector
from tailrace.datastream.output_tag import OutputTag, resolve_type_info
from tailrace.datastream.state import MapStateDescriptor
from tailrace.datastream.windowed_stream import AllWindowedStream, WindowedStream

if TYPE_CHECKING:
    from tailrace.datastream.slot_sharing_group import SlotSharingGroup
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment

__all__ = [
    "AllWindowedStream",
    "BroadcastConnectedStream",
    "BroadcastStream",
    "CachedDataStream",
    "CloseableIterator",
    "ConnectedStreams",
    "DataStream",
    "DataStreamSink",
    "KeyedStream",
    "WindowedStream",
]

OutputType = TypeInformation | list[TypeInformation] | None


class _OperatorSettings:
    """The settings of the operator that was added last."""

    _env: StreamExecutionEnvironment
    _operator_node: Node | None

    def _get_node(self) -> Node:
        if self._operator_node is None:
            raise TypeError("key_by, union and partitioning create no operator; set this on the preceding operator")
        return self._operator_node

    def name(self, name: str) -> Self:
        self._get_node().name = name
        return self

    def uid(self, uid: str) -> Self:
        """Identifies the operator's state in a checkpoint, regardless of other edits to the program."""
        self._get_node().uid = uid
        return self

    def set_uid_hash(self, uid_hash: str) -> Self:
        return self.uid(uid_hash)

    def set_description(self, description: str) -> Self:
        self._get_node().description = description
        return self

    def set_parallelism(self, parallelism: int) -> Self:
        if parallelism < 1 and parallelism != ExecutionConfig.PARALLELISM_DEFAULT:
            raise IllegalArgumentError(f"the parallelism must be at least 1, or -1 for the default, not {parallelism}")
        self._get_node().parallelism = max(parallelism, 0) or None
        return self

    def disable_chaining(self) -> Self:
        node = self._get_node()
        node.starts_chain = node.ends_chain = True
        return self

    def slot_sharing_group(self, slot_sharing_group: str | SlotSharingGroup) -> Self:
        self._env._log_no_effect("slot_sharing_group", "every worker runs every operator")
        return self


class DataStreamSink(_OperatorSettings):
    def __init__(self, env: StreamExecutionEnvironment, node: Node) -> None:
        self._env, self._operator_node = env, node


class DataStream(_OperatorSettings):
    def __init__(
        self, env: StreamExecutionEnvironment, edges: Sequence[Edge], operator_node: Node | None = None
    ) -> None:
        self._env, self._edges, self._operator_node = env, tuple(edges), operator_node

    def _add_node(self, kind: str, build: Build, others: Sequence[DataStream] = (), **fields: Any) -> Node:
        if any(other._env is not self._env for other in others):
            raise ValueError("the streams belong to different environments; create both from one")
        return self._env._add_node(kind, [self._edges, *(other._edges for other in others)], build, **fields)

    def _transform(
        self,
        kind: str,
        build: Build,
        output_type: OutputType,
        code: UserCode | None = None,
        others: Sequence[DataStream] = (),
        is_stateful: bool = False,
    ) -> DataStream:
        type_info = resolve_type_info(output_type)
        node = self._add_node(kind, build, others, is_stateful=is_stateful or self._needs_state(code))
        return DataStream(self._env, [Edge(node, type_info)], node)

    def _needs_state(self, code: UserCode | None) -> bool:
        function = code and code.original
        is_keyed = isinstance(self, KeyedStream) and isinstance(function, fn.Function)
        return is_keyed or isinstance(function, fn.CheckpointedFunction)

    def _add_sink(
        self, kind: str, build: Build, sink_table: SinkTable | None = None, code: UserCode | None = None
    ) -> DataStreamSink:
        node = self._add_node(kind, build, sink_table=sink_table or SinkTable(), is_stateful=self._needs_state(code))
        return DataStreamSink(self._env, node)

    def _repartition_edges(self, partitioning: Partitioning, **fields: Any) -> list[Edge]:
        return [Edge(edge.node, edge.type, edge.side_output_tag, partitioning, **fields) for edge in self._edges]

    # ---- Settings ----

    def get_name(self) -> str:
        return self._get_node().name

    def get_type(self) -> TypeInformation:
        return self._edges[0].type

    def get_execution_environment(self) -> StreamExecutionEnvironment:
        return self._env

    def get_execution_config(self) -> ExecutionConfig:
        return self._env.get_config()

    def set_max_parallelism(self, max_parallelism: int) -> Self:
        self._get_node().max_parallelism = max_parallelism
        return self

    def force_non_parallel(self) -> Self:
        return self.set_parallelism(1).set_max_parallelism(1)

    def start_new_chain(self) -> Self:
        self._get_node().starts_chain = True
        return self

    def set_buffer_timeout(self, timeout_millis: int) -> Self:
        self._env._log_no_effect("set_buffer_timeout", "records never wait for a buffer to fill")
        return self

    # ---- Per-record transformations ----

    def map(self, func: fn.MapFunction | Callable[[Any], Any], output_type: OutputType = None) -> DataStream:
        code = capture_function(func, fn.MapFunction)
        return self._transform("Map", stateless.create_map(code, "map"), output_type, code)

    def flat_map(self, func: fn.FlatMapFunction | Callable[[Any], Any], output_type: OutputType = None) -> DataStream:
        code = capture_function(func, fn.FlatMapFunction)
        return self._transform("FlatMap", stateless.create_flat_map(code, "flat_map"), output_type, code)

    def filter(self, func: fn.FilterFunction | Callable[[Any], Any]) -> DataStream:
        code = capture_function(func, fn.FilterFunction)
        return self._transform("Filter", stateless.create_filter(code), self.get_type(), code)

    def process(self, func: fn.Function, output_type: OutputType = None) -> DataStream:
        is_keyed = isinstance(self, KeyedStream)
        if isinstance(func, fn.KeyedProcessFunction) and not is_keyed:
            raise TypeError(f"{type(func).__name__} is a KeyedProcessFunction: call key_by before process")
        code = capture_function(func, *[fn.KeyedProcessFunction] * is_keyed, fn.ProcessFunction, allow_callable=False)
        return self._transform("Process", operators.create_process(code, "process_element"), output_type, code)

    def project(self, *field_indexes: int) -> DataStream:
        type_info = self.get_type()
        if not isinstance(type_info, TupleTypeInfo):
            raise TypeError(f"project needs a stream of Types.TUPLE, not of {type_info}; use map instead")
        projected_type = Types.TUPLE([type_info.get_field_types()[index] for index in field_indexes])
        return self.map(lambda value: tuple(value[index] for index in field_indexes), projected_type).name("Projection")

    def assign_timestamps_and_watermarks(self, watermark_strategy: WatermarkStrategy) -> DataStream:
        strategy = watermark_strategy
        if strategy._alignment:
            self._env._log_no_effect("with_watermark_alignment", "a stream's watermarks do not throttle its source")
        assigns_timestamps = strategy._assigner is not None or strategy._delay_ms is not None
        build = (
            operators.create_timestamp_assigner(UserCode(strategy._assigner))
            if assigns_timestamps
            else operators.build_pass_through
        )
        stream = DataStream(self._env, self._get_unkeyed_edges())._transform("Timestamps", build, self.get_type())
        stream._get_node().watermark_delay_ms, stream._get_node().idle_timeout_ms = (
            strategy._delay_ms,
            strategy._idle_timeout_ms,
        )
        return stream

    def _with_source_watermarks(self, strategy: WatermarkStrategy) -> DataStream:
        """The result's settings, such as its uid, still apply to the source."""
        return DataStream(self._env, self.assign_timestamps_and_watermarks(strategy)._edges, self._operator_node)

    def get_side_output(self, output_tag: OutputTag) -> DataStream:
        node = self._get_node()
        if node.side_output_types.setdefault(output_tag.tag_id, output_tag.type_info) != output_tag.type_info:
            raise ValueError(f"two side outputs named {output_tag.tag_id!r} have different types; rename one")
        return DataStream(self._env, [Edge(node, output_tag.type_info, output_tag.tag_id)])

    def cache(self) -> CachedDataStream:
        """In batch mode, keeps the records on disk, so that later jobs need not compute them again."""
        return CachedDataStream(self)

    # ---- Partitioning ----

    def key_by(self, key_selector: Selector, key_type: TypeInformation | None = None) -> KeyedStream:
        selector = capture_function(key_selector, fn.KeySelector)
        return KeyedStream(self._env, self._repartition_edges(Partitioning.HASH, selector=selector, key_type=key_type))

    def partition_custom(
        self, partitioner: fn.Partitioner | Callable[[Any, int], int], key_selector: Selector
    ) -> DataStream:
        selector, partitioner_code = (
            capture_function(key_selector, fn.KeySelector),
            capture_function(partitioner, fn.Partitioner),
        )
        return DataStream(
            self._env, self._repartition_edges(Partitioning.CUSTOM, selector=selector, partitioner=partitioner_code)
        )

    def shuffle(self) -> DataStream:
        return DataStream(self._env, self._repartition_edges(Partitioning.RANDOM))

    def rebalance(self) -> DataStream:
        return DataStream(self._env, self._repartition_edges(Partitioning.ROUND_ROBIN))

    def rescale(self) -> DataStream:
        return self.rebalance()

    def forward(self) -> DataStream:
        return DataStream(self._env, self._repartition_edges(Partitioning.FORWARD))

    @overload
    def broadcast(self) -> DataStream: ...

    @overload
    def broadcast(
        self, broadcast_state_descriptor: MapStateDescriptor, *other_broadcast_state_descriptors: MapStateDescriptor
    ) -> BroadcastStream: ...

    def broadcast(
        self,
        broadcast_state_descriptor: MapStateDescriptor | None = None,
        *other_broadcast_state_descriptors: MapStateDescriptor,
    ) -> DataStream | BroadcastStream:
        replicated = DataStream(self._env, self._repartition_edges(Partitioning.BROADCAST))
        if broadcast_state_descriptor is None:
            return replicated
        descriptors = [broadcast_state_descriptor, *other_broadcast_state_descriptors]
        if not all(isinstance(descriptor, MapStateDescriptor) for descriptor in descriptors):
            raise TypeError(f"broadcast takes instances of MapStateDescriptor, not {descriptors!r}")
        return BroadcastStream(replicated, descriptors)

    # ---- Multiple inputs ----

    def _get_unkeyed_edges(self) -> list[Edge]:
        return self._repartition_edges(Partitioning.FORWARD) if isinstance(self, KeyedStream) else list(self._edges)

    def union(self, *streams: DataStream) -> DataStream:
        for other in streams:
            if other._env is not self._env or other.get_type() != self.get_type():
                raise TypeError(
                    f"a union needs streams of one environment and one type, not {self.get_type()} and "
                    f"{other.get_type()}; set the same output_type, or use connect"
                )
        return DataStream(
            self._env,
            [
                replace(edge, type=self.get_type())
                for stream in (self, *streams)
                for edge in stream._get_unkeyed_edges()
            ],
        )

    @overload
    def connect(self, ds: DataStream) -> ConnectedStreams: ...

    @overload
    def connect(self, ds: BroadcastStream) -> BroadcastConnectedStream: ...

    def connect(self, ds: DataStream | BroadcastStream) -> ConnectedStreams | BroadcastConnectedStream:
        if isinstance(ds, BroadcastStream):
            return BroadcastConnectedStream(self, ds, ds.broadcast_state_descriptors)
        return ConnectedStreams(self, ds)

    def join(self, other: DataStream) -> JoinedStreams:
        return JoinedStreams(self, other)

    def co_group(self, other: DataStream) -> CoGroupedStreams:
        return CoGroupedStreams(self, other)

    def window_all(self, window_assigner: WindowAssigner[Any, Any]) -> AllWindowedStream:
        return AllWindowedStream(self, window_assigner)

    # ---- Sinks ----

    def print(self, sink_identifier: str | None = None) -> DataStreamSink:
        return self._add_sink("Print", operators.create_print(sink_identifier, self.get_type()))

    def sink_to(self, sink: Sink) -> DataStreamSink:
        if not isinstance(sink, Sink):
            raise TypeError(f"sink_to takes a Sink, such as a FileSink, not {sink!r}; for a function use add_sink")
        return self._add_sink(*sink._create_operator(self.get_type()))

    def add_sink(self, sink_func: fn.SinkFunction | Sink | Callable[[Any], object]) -> DataStreamSink:
        if isinstance(sink_func, Sink):
            return self.sink_to(sink_func)
        code = capture_function(sink_func, fn.SinkFunction)
        return self._add_sink("Sink", operators.create_sink(code), code=code)

    @overload
    def execute_and_collect(self, job_execution_name: str | None = None) -> CloseableIterator: ...

    @overload
    def execute_and_collect(self, job_execution_name: str | None = None, *, limit: int) -> list[Any]: ...

    def execute_and_collect(
        self, job_execution_name: str | None = None, limit: int | None = None
    ) -> CloseableIterator | list[Any]:
        """Starts the job, with any other sinks that it has, and returns this stream's records incrementally."""
        self._add_sink("Collect", sink := CollectSink(self.get_type()))
        # A restart would emit records that the program has already received.
        job = self._env._start_job(job_execution_name, {"restart-strategy.type": "none"}, is_collected=True)
        records = CloseableIterator(job, sink)
        if limit is None:
            return records
        with records:
            return [record for _, record in zip(range(limit), records, strict=False)]


class CachedDataStream(DataStream):
    """A stream whose records one job stores on disk, and later jobs read from there."""

    def __init__(self, stream: DataStream) -> None:
        from tailrace.datastream._cache import StreamCache  # Importing tempfile is slow.

        self._cache = StreamCache(
            lambda build: stream._env._add_node("Cache", [tuple(stream._get_unkeyed_edges())], build)
        )
        super().__init__(stream._env, [Edge(self._cache.node, stream.get_type())], self._cache.node)
        stream._env._caches.append(self._cache)

    def invalidate(self) -> None:
        """The next job computes the records again."""
        self._cache.invalidate()


class KeyedStream(DataStream):
    """A stream that is partitioned by key."""

    def reduce(self, func: fn.ReduceFunction | Callable[[Any, Any], Any]) -> DataStream:
        return self._transform(
            "Reduce",
            operators.create_reduce(capture_function(func, fn.ReduceFunction)),
            self.get_type(),
            is_stateful=True,
        )

    def _reduce_field(
        self, position: int | str, combine: Callable[[Any, Any], Any], selects_record: bool = False
    ) -> DataStream:
        type_info = self.get_type()
        if not isinstance(position, int | str):
            raise TypeError(f"the position must be the index or the name of a field, not {position!r}")
        if (
            isinstance(type_info, RowTypeInfo)
            and isinstance(position, str)
            and position not in type_info.get_field_names()
        ):
            raise ValueError(f"there is no field {position!r}; the fields are {type_info.get_field_names()}")
        return self.reduce(operators.make_field_reducer(position, combine, selects_record))

    def sum(self, position_to_sum: int | str = 0) -> DataStream:
        return self._reduce_field(position_to_sum, operator.add)

    def min(self, position_to_min: int | str = 0) -> DataStream:
        return self._reduce_field(position_to_min, min)

    def max(self, position_to_max: int | str = 0) -> DataStream:
        return self._reduce_field(position_to_max, max)

    def min_by(self, position_to_min_by: int | str = 0) -> DataStream:
        return self._reduce_field(position_to_min_by, min, selects_record=True)

    def max_by(self, position_to_max_by: int | str = 0) -> DataStream:
        return self._reduce_field(position_to_max_by, max, selects_record=True)

    def window(self, window_assigner: WindowAssigner[Any, Any]) -> WindowedStream:
        return WindowedStream(self, window_assigner)

    def count_window(self, size: int, slide: int = 0) -> WindowedStream:
        return self.window(CountSlidingWindowAssigner(size, slide) if slide else CountTumblingWindowAssigner(size))

    def interval_join(self, other: KeyedStream) -> IntervalJoin:
        if not isinstance(other, KeyedStream):
            raise TypeError("an interval join needs two keyed streams: call key_by on the other one too")
        return IntervalJoin(self, other)
