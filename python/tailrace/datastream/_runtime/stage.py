"""A stage on one worker. It receives batches and timers from the engine, and pushes the records through its
operators."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import count, cycle
from typing import Any
from weakref import WeakKeyDictionary

from tailrace._core.callbacks import JobContext
from tailrace._native import Task, copy_record
from tailrace.datastream._graph import Edge, Node, Partitioning
from tailrace.datastream._runtime.key_types import KeyTypeGuard
from tailrace.datastream._runtime.state import CURRENT_KEY
from tailrace.datastream._runtime.subtask import JobProperties, Push, StageContext, Subtask
from tailrace.datastream._types import create_coercer

# The columns of a table between two stages.
_ROUTE_COLUMN, _TIMESTAMP_COLUMN, _RECORD_COLUMN, _INPUT_COLUMN = range(4)
INPUT_FROM_COLUMN = -1


@dataclass(eq=False, repr=False)
class ChainedOperator:
    """An operator of a stage, with its chained successors and its edges to output tables."""

    node: Node
    is_non_parallel: bool  # It runs on the first worker only.
    chained: list[tuple[Edge, ChainedOperator]] = field(default_factory=list)
    output_edges: list[tuple[Edge, int]] = field(default_factory=list)
    sink_output_index: int = -1
    depth: int = 0


@dataclass(eq=False, repr=False)
class Stage:
    head: ChainedOperator
    job: JobProperties
    # For each input of the process: the index of the head's input, and whether it is keyed.
    inputs: list[tuple[int, bool]] = field(default_factory=list)
    is_sorted_by_key: bool = False
    _attempts: WeakKeyDictionary[JobContext, dict[int, count[int]]] = field(default_factory=WeakKeyDictionary)

    def __call__(self, task: Task, job_context: JobContext, worker: int, worker_count: int) -> StageRunner:
        attempt = next(self._attempts.setdefault(job_context, {}).setdefault(worker, count()))
        return StageRunner(self, StageContext(task, self.job, job_context, worker, attempt), worker_count)


def _fan_out(pushes: list[Push]) -> Push:
    """A function may mutate its argument, so every consumer but the last receives a copy."""
    *others, last = pushes

    def push(value: Any, timestamp: Any) -> None:
        for other in others:
            other(copy_record(value), timestamp)
        last(value, timestamp)

    return push if others else last


def _with_coercion(coerce: Callable[[Any], Any] | None, push: Push) -> Push:
    return push if coerce is None else lambda value, timestamp: push(coerce(value), timestamp)


class StageRunner:
    def __init__(self, stage: Stage, stage_context: StageContext, worker_count: int) -> None:
        self._stage, self._context, self._worker_count = stage, stage_context, worker_count
        self._task = stage_context.task
        self._last_key: bytes | None = None
        self._key_type_guard = KeyTypeGuard(self._task)

    # ---- Building ----

    def open(self) -> None:
        built = self._build(self._stage.head)
        if built is not None:
            self._head, self._pushes = built
        context = self._context
        for hooks in (context.on_batch_end, context.on_drain, context.on_pause, context.on_end):
            hooks.reverse()  # Operators are built from downstream to upstream.

    def _build(self, operator: ChainedOperator) -> tuple[Subtask, list[Push]] | None:
        """None for an operator that has no consumer in this job, or that does not run on this worker."""
        if operator.is_non_parallel and self._context.worker > 0:
            return None
        parallelism = 1 if operator.is_non_parallel else self._worker_count
        pushes: dict[str | None, list[Push]] = {}
        for edge, successor in operator.chained:
            if built := self._build(successor):
                # Within a linear chain a record is passed unconverted, as in PyFlink.
                is_linear = (
                    len(operator.chained) + len(operator.output_edges) == 1 and not successor.node.needs_coercion
                )
                coerce = None if is_linear and edge.side_output_tag is None else create_coercer(edge.type)
                pushes.setdefault(edge.side_output_tag, []).append(_with_coercion(coerce, built[1][0]))
        used_edges = [(edge, output) for edge, output in operator.output_edges if self._task.has_consumer(output)]
        if (
            not pushes
            and not used_edges
            and not (operator.sink_output_index >= 0 and self._task.has_consumer(operator.sink_output_index))
        ):
            return None
        partitioner_subtask = Subtask(self._context, operator.node, parallelism, {}, -1)
        for edge, output in used_edges:
            pushes.setdefault(edge.side_output_tag, []).append(
                _with_coercion(create_coercer(edge.type), self._create_output_writer(partitioner_subtask, edge, output))
            )
        outputs = {tag: _fan_out(consumers) for tag, consumers in pushes.items()}
        subtask = Subtask(self._context, operator.node, parallelism, outputs, operator.sink_output_index)
        return subtask, list(operator.node.build(subtask))

    def _create_output_writer(self, subtask: Subtask, edge: Edge, output: int) -> Push:
        emit_record, worker_count = self._task.emit_record, self._worker_count
        if edge.partitioning is Partitioning.ROUND_ROBIN:
            targets = cycle([(self._context.worker + offset) % worker_count for offset in range(worker_count)])
            return lambda value, timestamp: emit_record(output, next(targets), value, timestamp)
        if edge.partitioning is Partitioning.RANDOM:
            from random import randrange

            return lambda value, timestamp: emit_record(output, randrange(worker_count), value, timestamp)
        if edge.selector is None:
            return partial(emit_record, output, 0)
        get_key = subtask.open_method(edge.selector, "get_key")
        if edge.partitioner is None:
            coerce = edge.key_type and create_coercer(edge.key_type)
            if coerce:
                return lambda value, timestamp: emit_record(output, coerce(get_key(value)), value, timestamp)
            return lambda value, timestamp: emit_record(output, get_key(value), value, timestamp)
        partition = subtask.open_method(edge.partitioner, "partition")

        def send_to_partition(value: Any, timestamp: Any) -> None:
            worker = partition(get_key(value), worker_count)
            if not 0 <= worker < worker_count:
                raise ValueError(f"the partitioner returned {worker}, but the partitions are 0 to {worker_count - 1}")
            emit_record(output, worker, value, timestamp)

        return send_to_partition

    # ---- Running ----

    def _finish_callback(self, hooks: list[Callable[[], None]] | None = None) -> None:
        """Flushes cached state at the end of a callback or of one key."""
        on_batch_end = self._context.on_batch_end
        for hook in on_batch_end + hooks + on_batch_end if hooks else on_batch_end:  # Any hook may emit records.
            hook()
        for store in self._context.stores:
            store.flush_cache()
        self._context.cursor.key = None
        self._context.cursor.row = CURRENT_KEY

    def on_rows(self, process_input_index: int) -> None:
        task, cursor = self._task, self._context.cursor
        input_index, is_keyed = self._stage.inputs[process_input_index]
        query = self._stage.head.node.query
        values, timestamps = (
            query.read(self._head)
            if query
            else (task.read_records(_RECORD_COLUMN), task.read_integers(_TIMESTAMP_COLUMN))
        )
        if self._stage.is_sorted_by_key:
            self._push_sorted(values, timestamps)
        elif is_keyed:
            push = self._pushes[input_index]
            keys = task.read_column(_ROUTE_COLUMN)
            self._key_type_guard.check_keys(keys)
            for cursor.row, cursor.key, value, timestamp in zip(count(), keys, values, timestamps):  # noqa: B020
                push(value, timestamp)
        else:
            push = self._pushes[input_index]
            for value, timestamp in zip(values, timestamps, strict=True):
                push(value, timestamp)
        self._finish_callback()

    def _push_sorted(self, values: list[Any], timestamps: list[Any]) -> None:
        cursor = self._context.cursor
        for row, (key, input_index) in enumerate(
            zip(self._task.read_column(_ROUTE_COLUMN), self._task.read_integers(_INPUT_COLUMN), strict=True)
        ):
            if key != self._last_key:
                self._finish_callback()
                self.on_timers()
            cursor.row = row
            cursor.key = self._last_key = key
            self._pushes[input_index](values[row], timestamps[row])

    def on_timers(self) -> None:
        stage_context = self._context
        stage_context.is_key_exhausted = stage_context.job.is_batch_mode
        while timer := self._task.poll_timer():
            clock, time_ms, stage_context.cursor.key, tag = timer
            if stage_context.on_timer is not None:
                stage_context.on_timer(clock, time_ms, tag)
            for store in stage_context.stores:
                store.flush_cache()
        stage_context.is_key_exhausted = False
        self._finish_callback()

    def on_pause(self) -> None:
        self._finish_callback(self._context.on_pause)

    on_poll = on_pause  # The input may be idle, so no pause may follow the records that a poll emits.

    def on_drain(self) -> None:
        self._finish_callback(self._context.on_drain)

    def on_end(self) -> None:
        self._finish_callback(self._context.on_end)
        self._finish_callback(self._context.on_pause)
        self.close()  # Now, while an exception in a function's close() can still fail the job.

    def close(self) -> None:
        stage_context = self._context
        with ExitStack() as closing:
            for close in [*stage_context.on_close, *(function.close for function in stage_context.functions)]:
                closing.callback(close)
            stage_context.on_close.clear()
            stage_context.functions.clear()
