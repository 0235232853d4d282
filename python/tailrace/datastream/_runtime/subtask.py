"""One operator on one worker: its outputs, and the runtime context of its functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from tailrace._core.callbacks import JobContext
from tailrace._native import Task, decode
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream import state as api
from tailrace.datastream._runtime.state import KEYED, PER_WORKER, REPLICATED, CachedMapState, StateCursor, StateStore
from tailrace.datastream._user_code import UserCode
from tailrace.datastream.functions import CheckpointedFunction, Function, RuntimeContext
from tailrace.datastream.output_tag import OutputTag
from tailrace.datastream.time_domain import TimeDomain
from tailrace.datastream.timerservice import TimerService
from tailrace.metrics import MetricGroup

EVENT_TIME, PROCESSING_TIME = range(2)
MIN_TIMESTAMP, MAX_TIMESTAMP = -(1 << 63), (1 << 63) - 1


Push = Callable[[Any, Any], None]  # Takes a record and its timestamp, which may be None.


class OperatorInfo(Protocol):
    """The properties of a graph node that a subtask reads."""

    name: str
    max_parallelism: int | None
    side_output_types: dict[str, TypeInformation]

    @property
    def is_keyed(self) -> bool: ...


class Closeable(Protocol):
    def close(self) -> None: ...


@dataclass(eq=False, repr=False)
class JobProperties:
    is_batch_mode: bool
    parameters: dict[str, str]
    max_parallelism: int


class StageContext:
    """Shared by the operators of one stage on one worker."""

    def __init__(self, task: Task, job: JobProperties, job_context: JobContext, worker: int, attempt: int) -> None:
        self.task, self.job, self.zone, self.worker, self.attempt = (
            task,
            job,
            job_context.get_time_zone(),
            worker,
            attempt,
        )
        self.metrics, self.settings = job_context.metrics, job_context.settings
        self.cursor = StateCursor()
        self.is_key_exhausted = False  # In batch mode, event time ends separately for each key.
        self.stores: list[StateStore] = []
        self.functions: list[Closeable] = []  # The open ones, which close in reverse order.
        # Hooks that operators register. Upstream operators run first.
        self.on_batch_end: list[Callable[[], None]] = []
        self.on_drain: list[Callable[[], None]] = []
        self.on_pause: list[Callable[[], None]] = []
        self.on_end: list[Callable[[], None]] = []
        self.on_close: list[Callable[[], None]] = []
        self.on_timer: Callable[[int, int, bytes], None] | None = None  # Takes the clock, the time and the tag.


def _discard(value: Any, timestamp: Any) -> None:
    """The consumer of an unused output."""


class Subtask(RuntimeContext, CheckpointedFunction.Context):
    def __init__(
        self,
        stage_context: StageContext,
        node: OperatorInfo,
        parallelism: int,
        outputs: dict[str | None, Push],
        sink_output_index: int,
    ):
        self.stage_context = stage_context
        self.task = stage_context.task
        self.node = node
        self.parallelism = parallelism
        self.emit = outputs.get(None, _discard)
        self.sink_output_index = sink_output_index  # The index of its sink table among the outputs.
        self._outputs = outputs
        self._metrics = stage_context.metrics.register_group(id(node), node.name, stage_context.worker, MetricGroup())
        self._keyed_store = self.create_store(stage_context.cursor) if node.is_keyed else None

    def create_store(self, cursor: StateCursor, scope: int = KEYED) -> StateStore:
        store = StateStore(self.task, cursor, scope, self.ensure_open)
        self.stage_context.stores.append(store)
        return store

    def ensure_open(self, function: Any) -> Any:
        if isinstance(function, CheckpointedFunction):
            function.initialize_state(self)
            self.stage_context.on_pause.append(lambda: function.snapshot_state(self))
        if isinstance(function, Function) and not any(function is other for other in self.stage_context.functions):
            function.open(self)
            self.stage_context.functions.append(function)
        return function

    def open_function(self, code: UserCode) -> Any:
        return self.ensure_open(code.create_instance())

    def open_method(self, code: UserCode, name: str) -> Callable[..., Any]:
        """The named method of a function object, or the function itself."""
        function = self.open_function(code)
        method: Callable[..., Any] = getattr(function, name) if isinstance(function, Function) else function
        return method

    def get_side_output(self, tag: OutputTag) -> Push:
        return self._outputs.get(tag.tag_id, _discard)

    def create_emitter(self) -> Callable[[Iterable[Any] | None, Any], None]:
        """Emits a function's results. A pair of an OutputTag and a value goes to that side output."""
        emit, get_side_output = self.emit, self.get_side_output

        def emit_all(results: Iterable[Any] | None, timestamp: Any) -> None:
            for result in results if results is not None else ():
                if type(result) is tuple and len(result) == 2 and type(result[0]) is OutputTag:
                    get_side_output(result[0])(result[1], timestamp)
                else:
                    emit(result, timestamp)

        return emit_all

    def get_watermark(self) -> int:
        return MAX_TIMESTAMP if self.stage_context.is_key_exhausted else self.task.get_watermark()

    def change_timer(self, clock: int, time_ms: int, tag: bytes, is_set: bool) -> None:
        cursor = self.stage_context.cursor
        if self._keyed_store is None or cursor.key is None:
            raise RuntimeError("timers require a keyed stream: call key_by before process")
        self.task.change_timer(cursor.row, clock, time_ms, tag, is_set)

    def get_current_key(self) -> Any:
        key = self.stage_context.cursor.key
        return None if key is None else decode(key)

    def get_keyed_state_store(self) -> StateStore:
        if self._keyed_store is None:
            raise RuntimeError(f"'{self.node.name}' uses keyed state, but its stream is not keyed: call key_by first")
        return self._keyed_store

    def get_operator_state_store(self) -> SubtaskOperatorStateStore:
        return SubtaskOperatorStateStore(self)

    def get_state(self, state_descriptor: api.ValueStateDescriptor) -> api.ValueState[Any]:
        return self.get_keyed_state_store().get_state(state_descriptor)

    def get_list_state(self, state_descriptor: api.ListStateDescriptor) -> api.ListState[Any]:
        return self.get_keyed_state_store().get_list_state(state_descriptor)

    def get_map_state(self, state_descriptor: api.MapStateDescriptor) -> api.MapState[Any, Any]:
        return self.get_keyed_state_store().get_map_state(state_descriptor)

    def get_reducing_state(self, state_descriptor: api.ReducingStateDescriptor) -> api.ReducingState[Any]:
        return self.get_keyed_state_store().get_reducing_state(state_descriptor)

    def get_aggregating_state(self, state_descriptor: api.AggregatingStateDescriptor) -> api.AggregatingState[Any, Any]:
        return self.get_keyed_state_store().get_aggregating_state(state_descriptor)

    def get_task_name(self) -> str:
        return self.node.name

    def get_task_name_with_subtasks(self) -> str:
        return f"{self.node.name} ({self.stage_context.worker + 1}/{self.parallelism})#{self.stage_context.attempt}"

    def get_number_of_parallel_subtasks(self) -> int:
        return self.parallelism

    def get_max_number_of_parallel_subtasks(self) -> int:
        return self.node.max_parallelism or self.stage_context.job.max_parallelism

    def get_index_of_this_subtask(self) -> int:
        return self.stage_context.worker

    def get_attempt_number(self) -> int:
        return self.stage_context.attempt

    def get_job_parameter(self, key: str, default_value: str) -> str:
        return self.stage_context.job.parameters.get(key, default_value)

    def get_metrics_group(self) -> MetricGroup:
        return self._metrics


class SubtaskOperatorStateStore(api.OperatorStateStore):
    def __init__(self, subtask: Subtask) -> None:
        self.local_store = StateStore(subtask.task, StateCursor(), PER_WORKER, subtask.ensure_open)
        self._replicated_store = StateStore(subtask.task, StateCursor(), REPLICATED, subtask.ensure_open)

    def get_broadcast_state(self, state_descriptor: api.MapStateDescriptor) -> CachedMapState:
        return self._replicated_store.get_map_state(state_descriptor)

    def get_list_state(self, state_descriptor: api.ListStateDescriptor) -> api.ListState[Any]:
        return self.local_store.get_list_state(state_descriptor)


class ProcessContext(TimerService):
    """The context of every kind of process function, and also its timer service."""

    def __init__(self, subtask: Subtask) -> None:
        self._subtask = subtask
        self.time_ms: int | None = None
        self.clock = EVENT_TIME

    def timestamp(self) -> int:
        return MIN_TIMESTAMP if self.time_ms is None else self.time_ms

    def timer_service(self) -> TimerService:
        return self

    def get_current_key(self) -> Any:
        return self._subtask.get_current_key()

    def time_domain(self) -> TimeDomain:
        return TimeDomain(self.clock)

    def current_processing_time(self) -> int:
        return self._subtask.task.get_processing_time()

    def current_watermark(self) -> int:
        return self._subtask.get_watermark()

    def register_processing_time_timer(self, timestamp: int) -> None:
        self._subtask.change_timer(PROCESSING_TIME, timestamp, b"", True)

    def register_event_time_timer(self, timestamp: int) -> None:
        self._subtask.change_timer(EVENT_TIME, timestamp, b"", True)

    def delete_processing_time_timer(self, timestamp: int) -> None:
        self._subtask.change_timer(PROCESSING_TIME, timestamp, b"", False)

    def delete_event_time_timer(self, timestamp: int) -> None:
        self._subtask.change_timer(EVENT_TIME, timestamp, b"", False)
