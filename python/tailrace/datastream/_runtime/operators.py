"""The per-record operators. Each `create_` function returns the Build callback of one."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from tailrace._native import copy_record
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.types import Row
from tailrace.datastream import _stored_names as stored_names
from tailrace.datastream._graph import Build
from tailrace.datastream._runtime.state import (
    REPLICATED,
    CachedMapState,
    CachedValueState,
    EngineListState,
    ReadOnlyMapState,
    StateCursor,
    StateStore,
)
from tailrace.datastream._runtime.subtask import EVENT_TIME, MAX_TIMESTAMP, MIN_TIMESTAMP, ProcessContext, Push, Subtask
from tailrace.datastream._types import format_for_print
from tailrace.datastream._user_code import UserCode
from tailrace.datastream.functions import Function
from tailrace.datastream.state import MapStateDescriptor, StateDescriptor


def create_internal_descriptor(name: str) -> StateDescriptor:
    return StateDescriptor(name, Types.PICKLED_BYTE_ARRAY())


def build_pass_through(subtask: Subtask) -> list[Push]:
    return [subtask.emit]


def create_timestamp_assigner(assigner: UserCode | None) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        function: Any = assigner and assigner.create_instance()
        extract, emit = getattr(function, "extract_timestamp", function), subtask.emit

        def push(value: Any, timestamp: Any) -> None:
            if extract is not None:
                timestamp = extract(value, MIN_TIMESTAMP if timestamp is None else timestamp)
            if timestamp is None:
                raise ValueError(f"{value!r} has no timestamp: call with_timestamp_assigner on the WatermarkStrategy")
            emit(value, int(timestamp))

        return [push]

    return build


# ---- Rolling aggregates ----


def create_reduce(code: UserCode) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        reduce, emit = subtask.open_method(code, "reduce"), subtask.emit
        state = subtask.get_keyed_state_store().get_or_create(
            CachedValueState, create_internal_descriptor(stored_names.REDUCE_STATE)
        )
        latest_ms = None

        def push(value: Any, timestamp: Any) -> None:
            current = state.value()
            if current is not None:
                value = reduce(current, value)
            state.update(value)
            emit(copy_record(value), timestamp)

        def push_without_emitting(value: Any, timestamp: Any) -> None:
            nonlocal latest_ms
            current, latest_ms = state.value(), timestamp
            if current is None:
                subtask.change_timer(EVENT_TIME, MAX_TIMESTAMP, b"", True)
            state.update(value if current is None else reduce(current, value))

        def on_timer(clock: int, time_ms: int, tag: bytes) -> None:
            emit(state.value(), latest_ms)
            state.clear()

        subtask.stage_context.on_timer = on_timer
        return [push_without_emitting if subtask.stage_context.job.is_batch_mode else push]

    return build


def make_field_reducer(
    position: int | str, combine: Callable[[Any, Any], Any], selects_record: bool
) -> Callable[[Any, Any], Any]:
    """Combines one field, and keeps the first record's other fields. With `selects_record`, it returns the record that
    has the selected value."""

    def reduce(first: Any, second: Any) -> Any:
        if not isinstance(first, tuple | list | Row | dict):
            if position != 0:
                raise TypeError(f"{first!r} has no field {position!r}; omit the position for a scalar record")
            return combine(first, second)
        fields: Any = first
        combined = combine(fields[position], second[position])
        if selects_record:
            return first if combined is fields[position] else second
        if isinstance(first, tuple):
            values: Any = list(first)
            values[position] = combined
            return tuple(values)
        fields[position] = combined
        return first

    return reduce


# ---- Process functions ----


def _bind_context(subtask: Subtask, method: Callable[..., Any], context: ProcessContext) -> Push:
    emit_all = subtask.create_emitter()

    def push(value: Any, timestamp: Any) -> None:
        context.time_ms = timestamp
        results = method(value, context)
        if results is not None:
            emit_all(results, timestamp)

    return push


def _bind_on_timer(subtask: Subtask, function: Any, context: ProcessContext) -> Callable[[int, int, bytes], None]:
    emit_all = subtask.create_emitter()

    def on_timer(clock: int, time_ms: int, tag: bytes) -> None:
        context.clock, context.time_ms = clock, time_ms
        emit_all(function.on_timer(time_ms, context), time_ms if clock == EVENT_TIME else None)

    return on_timer


def create_process(code: UserCode, *methods: str) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        function, context = subtask.open_function(code), ProcessContext(subtask)
        if subtask.node.is_keyed and hasattr(function, "on_timer"):
            subtask.stage_context.on_timer = _bind_on_timer(subtask, function, context)
        return [_bind_context(subtask, getattr(function, name), context) for name in methods]

    return build


def create_sink(code: UserCode) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        function = subtask.open_function(code)
        if isinstance(function, Function):
            return [_bind_context(subtask, function.invoke, ProcessContext(subtask))]  # type: ignore[attr-defined]
        return [lambda value, timestamp: function(value)]

    return build


class _BroadcastContext(ProcessContext):
    def __init__(
        self, subtask: Subtask, descriptors: list[MapStateDescriptor], state_class: type[CachedMapState]
    ) -> None:
        super().__init__(subtask)
        store = StateStore(subtask.task, StateCursor(), REPLICATED, subtask.ensure_open)
        self._states = {descriptor.name: store.get_or_create(state_class, descriptor) for descriptor in descriptors}

    def get_broadcast_state(self, state_descriptor: MapStateDescriptor) -> CachedMapState:
        if state_descriptor.name not in self._states:
            raise ValueError(
                f"there is no broadcast state {state_descriptor.name!r}; pass its descriptor to broadcast()"
            )
        return self._states[state_descriptor.name]


def _buffer_until_broadcast_ends(subtask: Subtask, push: Push) -> Push:
    """In batch mode the broadcast input is processed first, so the other input is buffered in state until its end."""
    stage_context, is_keyed, descriptor = (
        subtask.stage_context,
        subtask.node.is_keyed,
        create_internal_descriptor(stored_names.BROADCAST_BUFFER_STATE),
    )
    store = subtask.get_keyed_state_store() if is_keyed else subtask.get_operator_state_store().local_store
    buffered, user_on_timer = store.get_or_create(EngineListState, descriptor), stage_context.on_timer

    def flush_buffer() -> None:
        records = buffered.get()
        buffered.clear()
        if is_keyed:
            records.sort(key=lambda record: MIN_TIMESTAMP if record[1] is None else record[1])
        for value, timestamp in records:
            push(value, timestamp)

    def on_timer(clock: int, time_ms: int, tag: bytes) -> None:
        if tag:
            flush_buffer()
        elif user_on_timer:
            user_on_timer(clock, time_ms, tag)

    def buffer_record(value: Any, timestamp: Any) -> None:
        buffered.add((value, timestamp))
        if is_keyed:
            subtask.change_timer(EVENT_TIME, MIN_TIMESTAMP, stored_names.BROADCAST_FLUSH_TIMER, True)

    stage_context.on_timer = on_timer
    if not is_keyed:
        stage_context.on_end.append(flush_buffer)
    return buffer_record


def create_broadcast_process(code: UserCode, descriptors: list[MapStateDescriptor]) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        function = subtask.open_function(code)
        read_only_context, writable_context = (
            _BroadcastContext(subtask, descriptors, state_class) for state_class in (ReadOnlyMapState, CachedMapState)
        )
        if subtask.node.is_keyed:
            subtask.stage_context.on_timer = _bind_on_timer(subtask, function, read_only_context)
        push = _bind_context(subtask, function.process_element, read_only_context)
        return [
            _buffer_until_broadcast_ends(subtask, push) if subtask.stage_context.job.is_batch_mode else push,
            _bind_context(subtask, function.process_broadcast_element, writable_context),
        ]

    return build


def create_print(label: str | None, type_info: TypeInformation) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        parts = [label] * bool(label) + [str(subtask.stage_context.worker + 1)] * (subtask.parallelism > 1)
        prefix = f"{':'.join(map(str, parts))}> " if parts else ""
        out = sys.stdout
        subtask.stage_context.on_batch_end.append(out.flush)

        def push(value: Any, timestamp: Any) -> None:
            out.write(f"{prefix}{format_for_print(value, type_info)}\n")

        return [push]

    return build
