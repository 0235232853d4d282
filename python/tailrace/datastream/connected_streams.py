"""Two streams of different types that one function processes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream import functions as fn
from tailrace.datastream._graph import Build, Partitioning
from tailrace.datastream._runtime import operators, stateless
from tailrace.datastream._user_code import UserCode, capture_function
from tailrace.datastream.joins import Selector
from tailrace.datastream.state import MapStateDescriptor

if TYPE_CHECKING:
    from tailrace.datastream.data_stream import DataStream


def _is_keyed(stream: DataStream) -> bool:
    return stream._edges[0].partitioning is Partitioning.HASH


class ConnectedStreams:
    def __init__(self, stream1: DataStream, stream2: DataStream) -> None:
        self.stream1, self.stream2 = stream1, stream2

    def key_by(
        self, key_selector1: Selector, key_selector2: Selector, key_type: TypeInformation | None = None
    ) -> ConnectedStreams:
        return ConnectedStreams(
            self.stream1.key_by(key_selector1, key_type), self.stream2.key_by(key_selector2, key_type)
        )

    def _transform(self, kind: str, build: Build, output_type: TypeInformation | None, code: UserCode) -> DataStream:
        return self.stream1._transform(kind, build, output_type, code, [self.stream2], self.stream2._needs_state(code))

    def map(self, func: fn.CoMapFunction, output_type: TypeInformation | None = None) -> DataStream:
        code = capture_function(func, fn.CoMapFunction, allow_callable=False)
        return self._transform("Co-Map", stateless.create_map(code, "map1", "map2"), output_type, code)

    def flat_map(self, func: fn.CoFlatMapFunction, output_type: TypeInformation | None = None) -> DataStream:
        code = capture_function(func, fn.CoFlatMapFunction, allow_callable=False)
        return self._transform(
            "Co-Flat Map", stateless.create_flat_map(code, "flat_map1", "flat_map2"), output_type, code
        )

    def process(
        self, func: fn.CoProcessFunction | fn.KeyedCoProcessFunction, output_type: TypeInformation | None = None
    ) -> DataStream:
        if isinstance(func, fn.KeyedCoProcessFunction) and not (_is_keyed(self.stream1) and _is_keyed(self.stream2)):
            raise TypeError(f"{type(func).__name__} is a KeyedCoProcessFunction: call key_by before process")
        code = capture_function(func, fn.CoProcessFunction, fn.KeyedCoProcessFunction, allow_callable=False)
        build = operators.create_process(code, "process_element1", "process_element2")
        return self._transform("Co-Process", build, output_type, code)


class BroadcastStream:
    """A stream that is replicated to every subtask, and the broadcast states that its records may modify."""

    def __init__(self, input_stream: DataStream, broadcast_state_descriptors: list[MapStateDescriptor]) -> None:
        for descriptor in broadcast_state_descriptors:
            if not isinstance(descriptor, MapStateDescriptor):
                raise TypeError(f"broadcast() takes a MapStateDescriptor, not {descriptor!r}")
        self.input_stream = input_stream
        self.broadcast_state_descriptors = broadcast_state_descriptors


class BroadcastConnectedStream:
    def __init__(
        self,
        non_broadcast_stream: DataStream,
        broadcast_stream: BroadcastStream,
        broadcast_state_descriptors: list[MapStateDescriptor],
    ) -> None:
        self.non_broadcast_stream = non_broadcast_stream
        self.broadcast_stream = broadcast_stream
        self.broadcast_state_descriptors = broadcast_state_descriptors

    def process(self, func: fn.BaseBroadcastProcessFunction, output_type: TypeInformation | None = None) -> DataStream:
        stream = self.non_broadcast_stream
        function_class = fn.KeyedBroadcastProcessFunction if _is_keyed(stream) else fn.BroadcastProcessFunction
        build = operators.create_broadcast_process(
            capture_function(func, function_class, allow_callable=False), self.broadcast_state_descriptors
        )
        return stream._transform(
            "Broadcast-Process", build, output_type, others=[self.broadcast_stream.input_stream], is_stateful=True
        )
