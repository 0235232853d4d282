"""Windowed streams."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from tailrace.common._legacy import accept_legacy_keyword
from tailrace.common.time import DurationLike, to_ms
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream import _stored_names as stored_names
from tailrace.datastream import functions as fn
from tailrace.datastream._evictors import Evictor
from tailrace.datastream._runtime.windows import WindowSpec
from tailrace.datastream._user_code import UserCode, capture_function
from tailrace.datastream._windows import Trigger, WindowAssigner
from tailrace.datastream.output_tag import OutputTag

if TYPE_CHECKING:
    from tailrace.datastream.data_stream import DataStream
    from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment

AnyWindowFunction = fn.Function | None


class WindowSettings:
    """The trigger, evictor and allowed lateness, which are set before the window function."""

    def __init__(self, streams: list[DataStream], assigner: WindowAssigner[Any, Any]) -> None:
        self._streams = streams
        code = capture_function(assigner, WindowAssigner, allow_callable=False)
        trigger = UserCode(assigner.get_default_trigger(streams[0].get_execution_environment()))
        self._spec = WindowSpec(code, trigger, input_count=len(streams))

    def trigger(self, trigger: Trigger[Any, Any]) -> Self:
        self._spec = replace(self._spec, trigger=capture_function(trigger, Trigger, allow_callable=False))
        return self

    def evictor(self, evictor: Evictor) -> Self:
        """With an evictor, a window keeps all its records, even for `reduce` and `aggregate`."""
        self._spec = replace(self._spec, evictor=capture_function(evictor, Evictor, allow_callable=False))
        return self

    def allowed_lateness(self, time_ms: DurationLike) -> Self:
        if to_ms(time_ms) < 0:
            raise ValueError(f"the allowed lateness must be at least 0, not {time_ms}")
        self._spec = replace(self._spec, lateness_ms=to_ms(time_ms))
        return self

    def _create_window_operator(
        self, aggregator: UserCode | None, function: UserCode | None, output_type: TypeInformation | None
    ) -> DataStream:
        # The kind is hashed into the operator ID, and includes what determines the layout of its state.
        assigner = self._spec.assigner.original
        description = repr(assigner) if type(assigner).__module__.startswith("tailrace.") else type(assigner).__name__
        suffix = stored_names.AGGREGATED_SUFFIX * (aggregator is not None)
        suffix += stored_names.EVICTED_SUFFIX * (self._spec.evictor is not None)
        kind = f"Window({description}{suffix})"
        build = replace(self._spec, aggregator=aggregator, function=function)
        return self._streams[0]._transform(kind, build, output_type, others=self._streams[1:], is_stateful=True)


class _BaseWindowedStream(WindowSettings):
    _window_function_class: type[fn.Function]
    _process_function_class: type[fn.Function]

    def get_execution_environment(self) -> StreamExecutionEnvironment:
        return self._streams[0].get_execution_environment()

    def get_input_type(self) -> TypeInformation:
        return self._streams[0].get_type()

    def side_output_late_data(self, output_tag: OutputTag) -> Self:
        self._spec = replace(self._spec, late_output_tag=output_tag)
        return self

    def _capture_window_function(self, function: AnyWindowFunction) -> UserCode | None:
        return (
            None
            if function is None
            else capture_function(
                function, self._window_function_class, self._process_function_class, allow_callable=False
            )
        )

    def reduce(
        self,
        reduce_function: fn.ReduceFunction | Callable[[Any, Any], Any],
        window_function: AnyWindowFunction = None,
        output_type: TypeInformation | None = None,
    ) -> DataStream:
        if window_function is None:
            output_type = output_type or self.get_input_type()
        return self._create_window_operator(
            capture_function(reduce_function, fn.ReduceFunction),
            self._capture_window_function(window_function),
            output_type,
        )

    def aggregate(
        self,
        aggregate_function: fn.AggregateFunction,
        window_function: AnyWindowFunction = None,
        accumulator_type: TypeInformation | None = None,
        output_type: TypeInformation | None = None,
    ) -> DataStream:
        aggregator = capture_function(aggregate_function, fn.AggregateFunction, allow_callable=False)
        return self._create_window_operator(aggregator, self._capture_window_function(window_function), output_type)

    @accept_legacy_keyword("result_type", "output_type")
    def apply(self, window_function: fn.Function, output_type: TypeInformation | None = None) -> DataStream:
        return self._create_window_operator(
            None, capture_function(window_function, self._window_function_class, allow_callable=False), output_type
        )

    @accept_legacy_keyword("result_type", "output_type")
    def process(self, process_window_function: fn.Function, output_type: TypeInformation | None = None) -> DataStream:
        return self._create_window_operator(
            None,
            capture_function(process_window_function, self._process_function_class, allow_callable=False),
            output_type,
        )


class WindowedStream(_BaseWindowedStream):
    _window_function_class, _process_function_class = fn.WindowFunction, fn.ProcessWindowFunction

    def __init__(self, keyed_stream: DataStream, window_assigner: WindowAssigner[Any, Any]) -> None:
        super().__init__([keyed_stream], window_assigner)


class AllWindowedStream(_BaseWindowedStream):
    """Non-keyed windows, which run on one worker."""

    _window_function_class, _process_function_class = fn.AllWindowFunction, fn.ProcessAllWindowFunction

    def __init__(self, data_stream: DataStream, window_assigner: WindowAssigner[Any, Any]) -> None:
        super().__init__([data_stream.key_by(fn.NullByteKeySelector())], window_assigner)
