"""The operators map, flat_map and filter, whose function may move to a worker process."""

from collections.abc import Callable, Iterable
from typing import Any

from tailrace._core.offloading import Adapter, Offloader, adapt_scalar, can_use_workers
from tailrace.datastream._graph import Build
from tailrace.datastream._runtime.subtask import Push, Subtask
from tailrace.datastream._user_code import UserCode
from tailrace.datastream.functions import CheckpointedFunction, Function

_MAX_BATCH_RECORDS = 1024  # An upstream flat_map may yield any number of records in one callback.


def _adapt_flat_map(apply: Callable[[Any], Any], value: Any) -> Iterable[Any]:
    results: Iterable[Any] | None = apply(value)
    return () if results is None else results


def _adapt_filter(apply: Callable[[Any], Any], value: Any) -> Iterable[Any]:
    return (value,) if apply(value) else ()


def _create_offloaded_push(subtask: Subtask, offloader: Offloader, emit: Push) -> Push:
    """For the records that arrive while `offloader` is not bypassed."""
    timestamps: list[Any] = []

    def flush() -> None:
        if offloader.worker:
            offloader.worker.run(lambda index, result: emit(result, timestamps[index]))
            timestamps.clear()
        offloader.resume_sampling()

    def push(value: Any, timestamp: Any) -> None:
        if offloader.worker is None:
            return offloader.sample_call((value,), lambda result: emit(result, timestamp))
        offloader.worker.submit((value,))
        timestamps.append(timestamp)
        if len(timestamps) == _MAX_BATCH_RECORDS:
            flush()

    context = subtask.stage_context
    for hooks in (context.on_batch_end, context.on_drain, context.on_pause, context.on_end):
        hooks.append(flush)
    return push


def _open_offloaders(subtask: Subtask, code: UserCode, methods: tuple[str, ...], adapter: Adapter) -> list[Offloader]:
    """One for each input. Together they close the function."""
    function, context = subtask.open_function(code), subtask.stage_context
    is_object = isinstance(function, Function)
    is_stateful = isinstance(function, CheckpointedFunction) or (is_object and subtask.node.is_keyed)
    is_enabled = len(methods) == 1 and not is_stateful and can_use_workers(context.settings, subtask.parallelism)
    offloaders = [
        Offloader(
            subtask.node.name,
            getattr(function, method) if is_object else function,
            function.close if is_object and method == methods[0] else None,
            adapter,
            subtask.get_metrics_group(),
            is_enabled,
        )
        for method in methods
    ]
    context.functions[:] = [*(other for other in context.functions if other is not function), *offloaders]
    return offloaders


def _create_result_emitter(subtask: Subtask) -> Push:
    emit_all = subtask.create_emitter()
    return lambda result, timestamp: emit_all((result,), timestamp)


def create_map(code: UserCode, *methods: str) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        emit = _create_result_emitter(subtask) if subtask.node.side_output_types else subtask.emit

        def create_push(offloader: Offloader) -> Push:
            offloaded = _create_offloaded_push(subtask, offloader, emit)
            return lambda value, timestamp: (
                emit(offloader.apply(value), timestamp) if offloader.is_bypassed else offloaded(value, timestamp)
            )

        return list(map(create_push, _open_offloaders(subtask, code, methods, adapt_scalar)))

    return build


def create_flat_map(code: UserCode, *methods: str) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        emit_all = subtask.create_emitter()

        def create_push(offloader: Offloader) -> Push:
            offloaded = _create_offloaded_push(subtask, offloader, _create_result_emitter(subtask))
            return lambda value, timestamp: (
                emit_all(offloader.apply(value), timestamp) if offloader.is_bypassed else offloaded(value, timestamp)
            )

        return list(map(create_push, _open_offloaders(subtask, code, methods, _adapt_flat_map)))

    return build


def create_filter(code: UserCode) -> Build:
    def build(subtask: Subtask) -> list[Push]:
        (offloader,) = _open_offloaders(subtask, code, ("filter",), _adapt_filter)
        emit, offloaded = subtask.emit, _create_offloaded_push(subtask, offloader, subtask.emit)

        def push(value: Any, timestamp: Any) -> None:
            if not offloader.is_bypassed:
                offloaded(value, timestamp)
            elif offloader.apply(value):
                emit(value, timestamp)

        return [push]

    return build
