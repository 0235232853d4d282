"""Moves a function that takes much CPU time to a worker process, where it does not contend for the program's GIL.

Each subtask measures its own instance. The instance is pickled as it is at that moment, with its attributes, closure
and globals, so it continues as if it had not moved.
"""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from tailrace._core.metrics import MetricSource
from tailrace._core.settings import log_notice

if TYPE_CHECKING:
    from tailrace._core.worker_process import WorkerProcess

# Takes the user's callable and the arguments of one call, and returns that call's results. It must be importable.
Adapter = Callable[..., Iterable[Any]]

_MIN_CALL_TIME_S = 20e-6  # Well above the cost of sending a small record to a worker and back.
_MIN_TOTAL_TIME_S = 0.1  # About the cost of starting a worker.
_MIN_CALL_TO_ENCODING_RATIO = 8
_SAMPLE_CALLS = 64
_SAMPLE_INTERVAL_S = 1


def adapt_scalar(apply: Callable[..., Any], *arguments: Any) -> tuple[Any]:
    return (apply(*arguments),)


def can_use_workers(settings: Mapping[str, str], parallelism: int) -> bool:
    is_allowed = settings.get("python.execution-mode", "").strip().lower() != "thread"
    return is_allowed and min(parallelism, len(os.sched_getaffinity(0))) > 1 and sys._is_gil_enabled()


@cache  # Every subtask finds the same cause.
def _log_refusal(name: str, reason: str) -> None:
    log_notice(f"'{name}' takes much CPU time, but cannot move to worker processes and so shares one core: {reason}")


class Offloader:
    """While `is_bypassed` is set, the owner calls `apply` itself, and otherwise `sample_call` or `worker`."""

    def __init__(
        self,
        name: str,
        apply: Callable[..., Any],
        close: Callable[[], None] | None,
        adapter: Adapter,
        metrics: MetricSource,
        is_enabled: bool,
    ) -> None:
        self.apply, self._close, self._adapter = apply, close, adapter
        self._name, self._metrics = name, metrics
        self.worker: WorkerProcess | None = None
        self.is_bypassed = not is_enabled
        self._next_sample_s = float("inf")
        self._call_count, self._total_time_s, self._max_time_s = 0, 0.0, 0.0

    def resume_sampling(self) -> None:
        """Called between batches, since a function's cost may change with its input."""
        if self.is_bypassed and time.monotonic() >= self._next_sample_s:
            self.is_bypassed = False
            self._call_count, self._total_time_s, self._max_time_s = 0, 0.0, 0.0

    def _bypass(self, duration_s: float) -> None:
        self.is_bypassed, self._next_sample_s = True, time.monotonic() + duration_s

    def sample_call(self, arguments: tuple[Any, ...], emit: Callable[[Any], None]) -> None:
        """Calls the function in this process, and may then move it or set `is_bypassed`."""
        result, call_time_s = None, -time.thread_time()
        for result in self._adapter(self.apply, *arguments):
            call_time_s += time.thread_time()
            emit(result)
            call_time_s -= time.thread_time()
        call_time_s += time.thread_time()
        self._call_count += 1
        self._total_time_s += call_time_s
        self._max_time_s = max(self._max_time_s, call_time_s)
        usual_time_s = self._total_time_s - self._max_time_s  # One call may include an import or a garbage collection.
        mean_time_s = usual_time_s / self._call_count
        if mean_time_s < _MIN_CALL_TIME_S and self._call_count >= _SAMPLE_CALLS:
            self._bypass(_SAMPLE_INTERVAL_S)
        elif usual_time_s >= _MIN_TOTAL_TIME_S:
            self._move_to_worker((arguments, result), mean_time_s)

    def _move_to_worker(self, sample: object, mean_time_s: float) -> None:
        from tailrace._core import worker_process  # Importing cloudpickle and multiprocessing is slow.

        try:
            if worker_process.measure_encoding_time_s(sample) * _MIN_CALL_TO_ENCODING_RATIO > mean_time_s:
                return self._bypass(_SAMPLE_INTERVAL_S)
            if sys.gettrace() or sys.getprofile():
                raise RuntimeError("a debugger or a profiler is attached")
            if any(self._metrics._iter_readers((), {})):
                raise RuntimeError("it has metrics")
            self.worker = worker_process.WorkerProcess(
                self._name, self._adapter, self.apply, self._close, self._metrics
            )
        except Exception as error:
            _log_refusal(self._name, str(error))
            return self._bypass(float("inf"))
        del self.apply  # Frees this process's copy.
        self._close = self.worker.close

    def map_rows(self, rows: Iterable[tuple[Any, ...]]) -> list[Any]:
        """The results of a call for each row, in any state."""
        results: list[Any] = []
        for row in rows:
            if self.worker:
                self.worker.submit(row)
            elif self.is_bypassed:
                results += self._adapter(self.apply, *row)
            else:
                self.sample_call(row, results.append)
        if self.worker:
            self.worker.run(lambda _, result: results.append(result))
        return results

    def close(self) -> None:
        if self._close:
            self._close()
