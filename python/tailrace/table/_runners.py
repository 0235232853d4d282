"""Runs user functions on the engine's batches. Each runner serves one thread and one call site."""

from __future__ import annotations

import os
import pickle
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, repeat
from typing import Any

from tailrace._core.callbacks import JobContext
from tailrace._core.offloading import Offloader, adapt_scalar, can_use_workers
from tailrace._core.pickling import to_pickle
from tailrace._core.snapshot import Snapshot
from tailrace._native import Call, parse_duration_ms
from tailrace.common.types import Row, make_row
from tailrace.metrics import MetricGroup
from tailrace.table.types import RowType
from tailrace.table.udf import (
    FunctionContext,
    ImperativeAggregateFunction,
    UserDefinedFunction,
    UserDefinedFunctionWrapper,
)

_KEY_GROUPS = 128
_ASYNC_KEY_PREFIX = "table.exec.async-scalar."


def _parse_job_parameters(settings: dict[str, str]) -> dict[str, str]:
    key = "pipeline.global-job-parameters"
    pairs = re.findall(r"""\s*([^:,]+?)\s*:\s*(?:'([^']*)'|"([^"]*)"|([^,]*))""", settings.get(key, "").strip("{}"))
    parameters = {name: "".join(value).strip() for name, *value in pairs}
    return parameters | {name[len(key) + 1 :]: value for name, value in settings.items() if name.startswith(key + ".")}


class Runner:
    def __init__(self, wrapper: UserDefinedFunctionWrapper, snapshot: Snapshot, job_context: JobContext) -> None:
        self.wrapper = wrapper
        self.settings = job_context.settings
        self.zone = job_context.get_time_zone()
        self.function = snapshot.create_instance()
        self.is_class_based = isinstance(self.function, UserDefinedFunction)
        self.apply: Callable[..., Any] = (
            getattr(self.function, "eval", self.function) if self.is_class_based else self.function
        )
        self.thread_count = thread_count = int(self.settings.get("parallelism.default", 0)) or len(
            os.sched_getaffinity(0)
        )
        self.metrics = MetricGroup()
        if self.is_class_based:
            index, name = job_context.get_thread_index() % thread_count, wrapper._name
            task_name = f"{name} ({index + 1}/{thread_count})#0"
            parameters = _parse_job_parameters(job_context.settings)
            self.metrics = job_context.metrics.register_group(id(wrapper), name, index, self.metrics)
            self.function.open(
                FunctionContext(self.metrics, parameters, name, task_name, thread_count, _KEY_GROUPS, index, 0)
            )

    def read_arguments(self, call: Call) -> Sequence[Iterable[Any]]:
        """A sequence of values for each argument."""
        columns = call.get_arguments(self.zone)
        if self.wrapper._row_fields is None:
            return columns
        return [map(make_row, map(list, zip(*columns, strict=True)), repeat(self.wrapper._row_fields))]

    def read_argument_rows(self, call: Call) -> Iterable[tuple[Any, ...]]:
        columns = self.read_arguments(call)
        return zip(*columns, strict=True) if columns else repeat((), call.get_row_count())

    def close(self, call: Call) -> None:
        if self.is_class_based:
            self.function.close()


class _StatelessRunner(Runner):
    """Its function may move to a worker process."""

    adapter = staticmethod(adapt_scalar)

    def __init__(self, wrapper: UserDefinedFunctionWrapper, snapshot: Snapshot, job_context: JobContext) -> None:
        super().__init__(wrapper, snapshot, job_context)
        close = self.function.close if self.is_class_based else None
        is_enabled = can_use_workers(self.settings, self.thread_count)
        self.offloader = Offloader(wrapper._name, self.apply, close, self.adapter, self.metrics, is_enabled)
        del self.function, self.apply

    def close(self, call: Call) -> None:
        self.offloader.close()


class ScalarRunner(_StatelessRunner):
    def evaluate(self, call: Call) -> None:
        self.offloader.resume_sampling()
        if not self.offloader.is_bypassed:
            return call.add_results(self.offloader.map_rows(self.read_argument_rows(call)), self.zone)
        # A comprehension, since map() would take a StopIteration from the function for the end of the rows.
        columns, apply = self.read_arguments(call), self.offloader.apply
        if len(columns) == 1:
            results = [apply(value) for value in columns[0]]
        elif len(columns) == 2:
            results = [apply(start, second) for start, second in zip(*columns, strict=True)]
        elif columns:
            results = [apply(*row) for row in zip(*columns, strict=True)]
        else:
            results = [apply() for _ in range(call.get_row_count())]
        call.add_results(results, self.zone)


class AsyncRunner(Runner):
    def __init__(self, wrapper: UserDefinedFunctionWrapper, snapshot: Snapshot, job_context: JobContext) -> None:
        import asyncio

        self.loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self.loop)
        super().__init__(wrapper, snapshot, job_context)
        self.max_concurrency = int(self._get_setting("max-concurrent-operations", "10"))
        self.max_attempts = int(self._get_setting("max-attempts", "3"))
        if self._get_setting("retry-strategy", "FIXED_DELAY").upper() == "NO_RETRY":
            self.max_attempts = 1
        self.timeout_s = self._get_duration_s("timeout", "3 min")
        self.delay_s = self._get_duration_s("retry-delay", "100 ms")

    def _get_setting(self, name: str, default: str) -> str:
        return self.settings.get(_ASYNC_KEY_PREFIX + name, default)

    def _get_duration_s(self, name: str, default: str) -> float:
        return parse_duration_ms(_ASYNC_KEY_PREFIX + name, self._get_setting(name, default)) / 1000

    async def _evaluate_all(self, rows: Iterable[tuple[Any, ...]]) -> list[Any]:
        import asyncio

        results: dict[int, Any] = {}

        async def call_with_retries(row: tuple[Any, ...]) -> Any:
            for _ in range(self.max_attempts - 1):
                try:
                    return await self.apply(*row)
                except Exception:
                    await asyncio.sleep(self.delay_s)
            return await self.apply(*row)

        async def run_worker(pending: Iterator[tuple[int, tuple[Any, ...]]]) -> None:
            for index, row in pending:
                results[index] = await asyncio.wait_for(call_with_retries(row), self.timeout_s)

        pending = enumerate(rows)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(max(1, self.max_concurrency)):
                    group.create_task(run_worker(pending))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from failures.exceptions[0].__cause__
        return [results[index] for index in range(len(results))]

    def evaluate(self, call: Call) -> None:
        call.add_results(self.loop.run_until_complete(self._evaluate_all(self.read_argument_rows(call))), self.zone)

    def close(self, call: Call) -> None:
        try:
            super().close(call)
        finally:
            self.loop.close()


def _to_rows(result: Any) -> list[Any]:
    """Normalizes a table function's result to a list of rows."""
    if result is None:
        return []
    if isinstance(result, Row | tuple | str | bytes | dict) or not isinstance(result, Iterable):
        result = [result]
    return [row if isinstance(row, tuple) else row._values if isinstance(row, Row) else (row,) for row in result]


def _adapt_table_function(apply: Callable[..., Any], *arguments: Any) -> tuple[Any]:
    return (_to_rows(apply(*arguments)),)


class TableRunner(_StatelessRunner):
    adapter = staticmethod(_adapt_table_function)

    def evaluate(self, call: Call) -> None:
        offloader, rows = self.offloader, self.read_argument_rows(call)
        offloader.resume_sampling()
        results = (
            [_to_rows(offloader.apply(*row)) for row in rows] if offloader.is_bypassed else offloader.map_rows(rows)
        )
        call.add_results(results, self.zone)


class AggregateRunner(Runner):
    def _get_result(self, accumulator: Any) -> Any:
        if self.wrapper._kind == "udtaf":
            return _to_rows(self.function.emit_value(accumulator))
        return self.function.get_value(accumulator)

    def _load_accumulators(self, call: Call) -> list[Any]:
        return [
            pickle.loads(pickled) if pickled else self.function.create_accumulator()
            for pickled in call.get_accumulators()
        ]

    def _store_accumulators(self, call: Call, accumulators: list[Any]) -> None:
        for group, accumulator in enumerate(accumulators):
            call.store_accumulator(group, 0, to_pickle(accumulator))

    def evaluate(self, call: Call) -> None:
        accumulators = self._load_accumulators(call)
        methods = (self.function.accumulate, self.function.retract)
        for row, group, is_retraction, needs_result in zip(
            self.read_argument_rows(call),
            call.get_group_indexes(),
            call.get_retraction_flags(),
            call.get_result_flags(),
            strict=True,
        ):
            methods[is_retraction](accumulators[group], *row)
            if needs_result:  # Emit now: the value may alias the accumulator, which the next row mutates.
                call.add_results([self._get_result(accumulators[group])], self.zone)
        self._store_accumulators(call, accumulators)

    def merge(self, call: Call) -> None:
        accumulators = self._load_accumulators(call)
        for group, pickled in zip(call.get_group_indexes(), call.get_arguments(None)[0], strict=True):
            self.function.merge(accumulators[group], [pickle.loads(pickled)])
        self._store_accumulators(call, accumulators)

    def get_results(self, call: Call) -> None:
        call.add_results([self._get_result(accumulator) for accumulator in self._load_accumulators(call)], self.zone)


def overrides_method(function: Any, method: str) -> bool:
    return getattr(type(function), method, None) not in (None, getattr(ImperativeAggregateFunction, method))


class _PandasRunner(Runner):
    def read_series(self, call: Call) -> list[Any]:
        from tailrace.table import _pandas

        series = [_pandas.to_series(capsules, self.zone) for capsules in call.export_arguments()]
        fields = self.wrapper._row_fields
        return series if fields is None else [_pandas.to_flat_frame(fields, series)]


class _VectorizedRunner(_StatelessRunner):
    def get_batch_size(self, row_count: int) -> int:
        return (
            self.wrapper._batch_size or int(self.settings.get("python.fn-execution.arrow.batch.size", 0)) or row_count
        )


class ArrowScalarRunner(_VectorizedRunner):
    def evaluate(self, call: Call) -> None:
        from tailrace.table import _pandas

        arrays, count = [*map(_pandas.to_arrow_array, call.export_arguments())], call.get_row_count()
        if self.wrapper._row_fields is not None:
            arrays = [_pandas.to_struct_array(self.wrapper._row_fields, arrays)]
        batch_size = self.get_batch_size(count)
        batches = (tuple(array.slice(start, batch_size) for array in arrays) for start in range(0, count, batch_size))
        self.offloader.resume_sampling()
        call.set_arrow_result(_pandas.concatenate_arrays(self.offloader.map_rows(batches)))


class PandasScalarRunner(_PandasRunner, _VectorizedRunner):
    def evaluate(self, call: Call) -> None:
        from tailrace.table import _pandas

        arguments, count = self.read_series(call), call.get_row_count()
        batch_size = self.get_batch_size(count)
        batches = [arguments]
        if batch_size < count:
            batches = [
                _pandas.slice_arguments(arguments, start, start + batch_size) for start in range(0, count, batch_size)
            ]
        self.offloader.resume_sampling()
        parts = self.offloader.map_rows(map(tuple, batches))
        _pandas.emit_results(call, parts, self.wrapper._result_type, self.zone)


class PandasAggregateRunner(_PandasRunner):
    def _aggregate(self, *arguments: Any) -> Any:
        if not self.is_class_based:
            return self.apply(*arguments)
        accumulator = self.function.create_accumulator()
        self.function.accumulate(accumulator, *arguments)
        return self.function.get_value(accumulator)

    def evaluate(self, call: Call) -> None:
        from tailrace.table import _pandas

        arguments = self.read_series(call)
        sizes = {group: len(list(rows)) for group, rows in groupby(call.get_group_indexes())}
        results, start = [], 0
        for group in range(len(call.get_accumulators())):
            end = start + sizes.get(group, 0)
            value = self._aggregate(*_pandas.slice_arguments(arguments, start, end))
            is_nan = isinstance(value, float) and value != value  # pandas uses NaN for NULL.
            is_series = isinstance(self.wrapper._result_type, RowType) and hasattr(value, "iloc")
            results.append(None if is_nan else list(value) if is_series else value)
            start = end
        call.add_results(results, self.zone)


def create_runner_factory(wrapper: UserDefinedFunctionWrapper) -> Callable[[JobContext], Runner]:
    from inspect import iscoroutinefunction

    function = wrapper._func
    runner: type[Runner]
    if wrapper._kind == "udtf":
        runner = TableRunner
    elif wrapper._kind != "udf":
        runner = PandasAggregateRunner if wrapper._func_type == "pandas" else AggregateRunner
    elif iscoroutinefunction(getattr(function, "eval", function)):
        runner = AsyncRunner
    else:
        runner = {"general": ScalarRunner, "pandas": PandasScalarRunner, "arrow": ArrowScalarRunner}[wrapper._func_type]
    return partial(runner, wrapper, Snapshot(function))
