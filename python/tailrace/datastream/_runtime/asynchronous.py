"""The operator for an AsyncFunction. Its calls run on an event loop in a thread of their own, and continue across
batches. They complete before a checkpoint, and the watermark waits for them."""

from __future__ import annotations

import asyncio
import threading
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

from tailrace.common.time import to_ms
from tailrace.datastream._runtime.subtask import MIN_TIMESTAMP, Subtask
from tailrace.datastream.functions import AsyncFunction, AsyncFunctionDescriptor

_POLL_INTERVAL_MS = 5


@dataclass(eq=False, slots=True)
class _Call:
    value: Any
    timestamp: int | None
    max_watermark_ms: int  # The highest that may precede its results.
    task: asyncio.Task[list[Any]] | None = None
    is_done: bool = False


class AsyncOperator:
    def __init__(self, subtask: Subtask, descriptor: AsyncFunctionDescriptor) -> None:
        context, runner = subtask.stage_context, asyncio.Runner()
        self._loop, self._task = runner.get_loop(), subtask.task
        context.on_close.append(runner.close)
        self._function: AsyncFunction[Any, Any] = subtask.ensure_open(descriptor.async_function)
        self._retry_strategy, self._capacity = descriptor.async_retry_strategy, descriptor.capacity
        self._is_ordered = descriptor.output_mode is descriptor.OutputMode.ORDERED
        timeout_ms = to_ms(descriptor.timeout)
        self._timeout_s = timeout_ms / 1000 if timeout_ms > 0 else None
        self._emit_all = subtask.create_emitter()
        self._pending_calls: dict[_Call, None] = {}  # Not yet emitted, in input order.
        self._unstarted_calls: list[_Call] = []
        self._completed_calls: SimpleQueue[_Call] = SimpleQueue()
        context.on_batch_end.append(self._poll)
        for hooks in (context.on_drain, context.on_end):
            hooks.append(lambda: self._emit_results(max_pending=0))
        # The loop runs only between the function's open() and close(), which may run it themselves.
        self._thread = threading.Thread(target=self._loop.run_forever, name="tailrace async", daemon=True)
        self._thread.start()
        context.functions.append(self)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def push(self, value: Any, timestamp: Any) -> None:
        if len(self._pending_calls) >= self._capacity:
            self._emit_results(max_pending=self._capacity - 1)
        watermark_ms = self._task.get_watermark()
        if timestamp is not None:  # A timer emits records at or before the current watermark.
            watermark_ms = max(MIN_TIMESTAMP, min(watermark_ms, timestamp - 1))
        self._unstarted_calls.append(call := _Call(value, timestamp, watermark_ms))
        self._pending_calls[call] = None

    def _poll(self) -> None:
        self._emit_results(max_pending=self._capacity)
        if self._pending_calls:
            self._task.defer(min(call.max_watermark_ms for call in self._pending_calls), _POLL_INTERVAL_MS)

    def _emit_results(self, max_pending: int) -> None:
        """Emits those that are ready, and waits for more until at most `max_pending` calls remain."""
        calls, self._unstarted_calls = self._unstarted_calls, []
        if calls:
            self._loop.call_soon_threadsafe(self._start_calls, calls)
        while len(self._pending_calls) > max_pending or not self._completed_calls.empty():
            call = self._completed_calls.get()
            call.is_done = True
            if not self._is_ordered:
                self._emit_call(call)
            while self._pending_calls and (oldest := next(iter(self._pending_calls))).is_done:
                self._emit_call(oldest)

    def _emit_call(self, call: _Call) -> None:
        assert call.task is not None
        del self._pending_calls[call]
        self._emit_all(call.task.result(), call.timestamp)

    # ---- On the loop's thread ----

    def _start_calls(self, calls: list[_Call]) -> None:
        for call in calls:
            call.task = self._loop.create_task(self._invoke_with_timeout(call.value))
            call.task.add_done_callback(partial(self._report_completion, call))

    def _report_completion(self, call: _Call, task: object) -> None:
        self._completed_calls.put(call)

    async def _invoke_with_timeout(self, value: Any) -> list[Any]:
        try:
            async with asyncio.timeout(self._timeout_s) as timeout:
                return await self._invoke_with_retries(value)
        except (SystemExit, KeyboardInterrupt) as error:  # These would end the loop, and leave the other calls pending.
            raise RuntimeError(f"the function raised {error!r}") from error
        except TimeoutError:
            if not timeout.expired():
                raise
        return self._function.timeout(value)

    async def _invoke_with_retries(self, value: Any) -> list[Any]:
        predicate = self._retry_strategy.get_retry_predicate()
        is_retryable_result, is_retryable_error = predicate.result_predicate(), predicate.exception_predicate()
        attempts = 1
        while True:
            may_retry = self._retry_strategy.can_retry(attempts)
            try:
                results = await self._function.async_invoke(value)
                if not (may_retry and is_retryable_result and is_retryable_result(results)):
                    return results
            except Exception as error:
                if not (may_retry and is_retryable_error and is_retryable_error(error)):
                    raise
            await asyncio.sleep(self._retry_strategy.get_backoff_time_millis(attempts) / 1000)
            attempts += 1
