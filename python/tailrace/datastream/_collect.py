"""Transfers a stream's records to the program that started the job."""

from __future__ import annotations

import queue
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tailrace._core.job import Job
from tailrace._native import copy_record
from tailrace.common import typeinfo as ti
from tailrace.common.types import make_row
from tailrace.datastream._runtime.subtask import Push, Subtask
from tailrace.datastream._types import find_shortest_digits

_MAX_QUEUED_BATCHES, _MAX_BATCH_RECORDS = 16, 4096
_MIN_POLL_INTERVAL_S, _MAX_POLL_INTERVAL_S = 0.001, 0.05


def _list_child_types(type_info: ti.TypeInformation) -> list[ti.TypeInformation]:
    if isinstance(type_info, ti.RowTypeInfo | ti.TupleTypeInfo):
        return list(type_info.get_field_types())
    if isinstance(type_info, ti.MapTypeInfo):
        return [type_info._key_type_info, type_info._value_type_info]
    return [type_info.elem_type] if isinstance(type_info, ti.SequenceTypeInfo) else []


def _has_float(type_info: ti.TypeInformation) -> bool:
    return type_info == ti.Types.FLOAT() or any(map(_has_float, _list_child_types(type_info)))


def _shorten_floats(value: Any, type_info: ti.TypeInformation) -> Any:
    """PyFlink collects a FLOAT as text, so 19.99 does not become 19.989999771118164."""
    if value is None or not _has_float(type_info):
        return value
    children = _list_child_types(type_info)
    if isinstance(type_info, ti.RowTypeInfo):
        return make_row(
            list(map(_shorten_floats, value._values, children, strict=True)), value._fields, value._row_kind
        )
    if isinstance(type_info, ti.TupleTypeInfo):
        return tuple(map(_shorten_floats, value, children, strict=True))
    if isinstance(type_info, ti.MapTypeInfo):
        return dict(map(_shorten_floats, entry, children, strict=True) for entry in value.items())  # type: ignore[misc]
    return [_shorten_floats(item, children[0]) for item in value] if children else float(find_shortest_digits(value))


class CollectSink:
    """Blocks the job while the queue is full."""

    def __init__(self, type_info: ti.TypeInformation) -> None:
        self._type = type_info
        self.batches: queue.Queue[list[Any]] = queue.Queue(_MAX_QUEUED_BATCHES)
        self.job: Callable[[], Job | None] = lambda: None  # Weak: the job's session references this object.

    def _enqueue(self, records: list[Any]) -> None:
        while records and not ((job := self.job()) and (job.is_stop_requested or job.is_done)):
            with suppress(queue.Full):
                self.batches.put(records.copy(), timeout=_MAX_POLL_INTERVAL_S)
                break
        records.clear()

    def __call__(self, subtask: Subtask) -> list[Push]:
        records: list[Any] = []
        subtask.stage_context.on_batch_end.append(lambda: self._enqueue(records))

        def push(value: Any, timestamp: Any) -> None:
            records.append(copy_record(value))
            if len(records) == _MAX_BATCH_RECORDS:
                self._enqueue(records)

        if _has_float(self._type):
            return [lambda value, timestamp: push(_shorten_floats(value, self._type), timestamp)]
        return [push]


class CloseableIterator:
    """Closing it before its end stops the job."""

    def __init__(self, job: Job, sink: CollectSink) -> None:
        self._records: deque[Any] = deque()
        self._is_closed = False
        self._job, self._sink = job, sink
        sink.job = weakref.ref(job)
        job.is_observed = True  # The program's exit then stops the job instead of waiting for it.

    def __iter__(self) -> CloseableIterator:
        return self

    def __next__(self) -> Any:
        poll_interval_s = _MIN_POLL_INTERVAL_S
        while not self._records:
            if self._is_closed:
                raise StopIteration
            is_done = self._job.is_done
            try:
                self._records.extend(self._sink.batches.get(not is_done, poll_interval_s))
            except queue.Empty:
                poll_interval_s = min(2 * poll_interval_s, _MAX_POLL_INTERVAL_S)
                if is_done:
                    self._is_closed = True
                    self._job.wait()
            except KeyboardInterrupt:
                self._job.stop()
                raise
        return self._records.popleft()

    next = __next__

    def close(self) -> None:
        self._records.clear()
        if not self._is_closed:
            self._is_closed = True
            self._job.stop()
            self._job.wait()

    def __enter__(self) -> CloseableIterator:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def __del__(self) -> None:
        if not self._is_closed:
            self._job.stop()
