"""User-defined functions: base classes, and the decorators that declare their types."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from tailrace._core.sql import quote_identifier
from tailrace.metrics import MetricGroup
from tailrace.table._node import Scope
from tailrace.table.expression import Expression
from tailrace.table.types import DataType, RowField, RowType, _to_data_type
from tailrace.util.exceptions import ValidationException

__all__ = [
    "AggregateFunction",
    "AsyncScalarFunction",
    "FunctionContext",
    "ScalarFunction",
    "TableAggregateFunction",
    "TableFunction",
    "udaf",
    "udf",
    "udtaf",
    "udtf",
]

Types = DataType | str | Sequence[DataType | str]


class _MissingTypeError(TypeError, RuntimeError):
    """PyFlink raises a RuntimeError."""


class FunctionContext:
    """The job information that a function's `open` receives."""

    def __init__(
        self,
        base_metric_group: MetricGroup,
        job_parameters: Mapping[str, str],
        task_name: str | None = None,
        task_name_with_subtasks: str | None = None,
        number_of_parallel_subtasks: int | None = None,
        max_number_of_parallel_subtasks: int | None = None,
        index_of_this_subtask: int | None = None,
        attempt_number: int | None = None,
    ) -> None:
        self._metrics = base_metric_group
        self._parameters = job_parameters
        self._names = task_name, task_name_with_subtasks
        self._subtasks = number_of_parallel_subtasks, max_number_of_parallel_subtasks, index_of_this_subtask
        self._attempt = attempt_number

    def get_metric_group(self) -> MetricGroup:
        return self._metrics

    def get_job_parameter[T](self, key: str, default_value: T) -> str | T:
        return self._parameters.get(key, default_value)

    def get_task_name(self) -> str | None:
        return self._names[0]

    def get_task_name_with_subtasks(self) -> str | None:
        return self._names[1]

    def get_number_of_parallel_subtasks(self) -> int | None:
        return self._subtasks[0]

    def get_max_number_of_parallel_subtasks(self) -> int | None:
        return self._subtasks[1]

    def get_index_of_this_subtask(self) -> int | None:
        return self._subtasks[2]

    def get_attempt_number(self) -> int | None:
        return self._attempt


class UserDefinedFunction:
    """Each thread gets its own copy, opens it before its first row, and closes it when the job ends."""

    def open(self, function_context: FunctionContext) -> None:
        pass

    def close(self) -> None:
        pass

    def is_deterministic(self) -> bool:
        return True


class ScalarFunction(UserDefinedFunction, ABC):
    @abstractmethod
    def eval(self, *args: Any) -> Any: ...


class AsyncScalarFunction(UserDefinedFunction, ABC):
    """The calls for a batch of rows run together, and their results keep the rows' order."""

    @abstractmethod
    async def eval(self, *args: Any) -> Any: ...


class TableFunction(UserDefinedFunction, ABC):
    @abstractmethod
    def eval(self, *args: Any) -> Any: ...


class ImperativeAggregateFunction[T, ACC](UserDefinedFunction, ABC):
    """An accumulator may be anything that pickles. Without `retract` or `merge`, a query that needs one keeps rows."""

    @abstractmethod
    def create_accumulator(self) -> ACC: ...

    @abstractmethod
    def accumulate(self, accumulator: ACC, *args: Any) -> None: ...

    def retract(self, accumulator: ACC, *args: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define retract")

    def merge(self, accumulator: ACC, accumulators: Iterable[ACC]) -> None:
        raise NotImplementedError(f"{type(self).__name__} does not define merge")

    def get_result_type(self) -> DataType | str:
        raise _MissingTypeError(f"{type(self).__name__} needs a result_type, or a get_result_type method")

    def get_accumulator_type(self) -> DataType | str:
        raise _MissingTypeError(f"{type(self).__name__} does not define get_accumulator_type")


class AggregateFunction[T, ACC](ImperativeAggregateFunction[T, ACC]):
    @abstractmethod
    def get_value(self, accumulator: ACC) -> T: ...


class TableAggregateFunction[T, ACC](ImperativeAggregateFunction[T, ACC]):
    @abstractmethod
    def emit_value(self, accumulator: ACC) -> Iterable[T]: ...


class UserDefinedFunctionWrapper:
    """A function with its types. Calling it creates an expression."""

    def __init__(
        self,
        kind: str,
        func: Any,
        input_types: Types | None,
        result_type: Types | None,
        deterministic: bool | None,
        name: str | None,
        func_type: str = "general",
        concurrency: int | None = None,
        batch_size: int | None = None,
    ) -> None:
        _check_function(kind, func, func_type)
        for parameter, count in (("concurrency", concurrency), ("batch_size", batch_size)):
            if count is not None and (type(count) is not int or count < 1):
                raise ValueError(f"{parameter} must be an integer of at least 1, not {count!r}")
        if batch_size is not None and func_type == "general":
            raise ValueError("batch_size needs the func_type 'pandas' or 'arrow'")
        if result_type is None and isinstance(func, ImperativeAggregateFunction):
            result_type = func.get_result_type()
        if result_type is None:
            raise TypeError(f"{kind}() needs a result type")
        declared_deterministic = func.is_deterministic() if isinstance(func, UserDefinedFunction) else None
        if None not in (declared_deterministic, deterministic) and declared_deterministic != deterministic:
            raise ValueError(
                f"deterministic is {deterministic}, but the function's is_deterministic() returns "
                f"{declared_deterministic}"
            )
        self._kind = kind
        self._func = func
        self._func_type = func_type
        self._batch_size = batch_size
        self._input_types = None if input_types is None else _to_row_type(input_types, flatten=False)
        if kind in ("udtf", "udtaf"):
            self._result_type: DataType = _to_row_type(result_type, flatten=True)
        elif isinstance(result_type, DataType | str):
            self._result_type = _to_data_type(result_type)
        else:
            raise TypeError(f"{kind}() takes one result type, not {result_type!r}; use a ROW for several values")
        self._has_scalar_result = isinstance(result_type, DataType | str) and not isinstance(
            _to_data_type(result_type), RowType
        )
        self._is_deterministic = deterministic is not False and declared_deterministic is not False
        self._name: str = name or getattr(func, "__name__", type(func).__name__)
        self._aliases: tuple[str, ...] = ()
        self._row_fields: list[str] | None = None  # If set, it receives one Row with these fields.

    def __call__(self, *args: Any) -> Expression[Any]:
        return build_function_call(self, [Expression._wrap(arg) for arg in args])

    def alias(self, *alias_names: str) -> UserDefinedFunctionWrapper:
        renamed = copy.copy(self)
        renamed._aliases = alias_names
        return renamed

    def _with_function(self, func: UserDefinedFunction) -> UserDefinedFunctionWrapper:
        copied = copy.copy(self)
        copied._func = func
        return copied

    def _with_row_argument(self, fields: list[str]) -> UserDefinedFunctionWrapper:
        copied = copy.copy(self)
        copied._row_fields = fields
        return copied


# PyFlink has a subclass for each kind of function.
UserDefinedScalarFunctionWrapper = UserDefinedAsyncScalarFunctionWrapper = UserDefinedFunctionWrapper
UserDefinedTableFunctionWrapper = UserDefinedAggregateFunctionWrapper = UserDefinedFunctionWrapper


def _check_function(kind: str, func: Any, func_type: str) -> None:
    if func_type not in {"udf": ("general", "pandas", "arrow"), "udaf": ("general", "pandas")}.get(kind, ("general",)):
        raise ValueError(f"func_type cannot be {func_type!r} for {kind}()")
    if func_type != "general":
        from inspect import iscoroutinefunction

        if iscoroutinefunction(getattr(func, "eval", func)):
            raise ValueError(f"an async function cannot have func_type={func_type!r}")
    classes = {
        "udf": (ScalarFunction, AsyncScalarFunction),
        "udtf": (TableFunction,),
        "udaf": (AggregateFunction,),
        "udtaf": (TableAggregateFunction,),
    }[kind]
    takes_callable = kind in ("udf", "udtf") or func_type == "pandas"
    if not isinstance(func, classes) and not (takes_callable and callable(func) and not isinstance(func, type)):
        expected = f"an instance of {classes[0].__name__}" + " or a function" * takes_callable
        raise TypeError(f"{kind}() takes {expected}, not {func!r}")


def _to_row_type(types: Types, flatten: bool) -> RowType:
    """With `flatten`, a single ROW type is the row type itself."""
    if isinstance(types, DataType | str):
        data_type = _to_data_type(types)
        if flatten and isinstance(data_type, RowType):
            return data_type
        types = [data_type]
    return RowType([RowField(f"f{index}", _to_data_type(field_type)) for index, field_type in enumerate(types)])


def build_function_call(callee: UserDefinedFunctionWrapper | str, args: Sequence[Expression[Any]]) -> Expression[Any]:
    def render(scope: Scope) -> str:
        if scope.functions is None and not isinstance(callee, str):
            raise ValidationException(f"register the function '{callee._name}' and call it by its name here")
        name = quote_identifier(callee) if scope.functions is None else scope.functions.get_sql_name(callee)  # type: ignore[arg-type]
        if scope.functions is None or not scope.functions.is_aggregate(callee):
            return f"{name}({scope.render_list(args)})"
        return scope.register_aggregate(
            f"{name}({'DISTINCT ' * scope.is_distinct}{scope.enter_aggregate().render_list(args)})"
        )

    display_name = callee if isinstance(callee, str) else callee._name
    return Expression._build(f"{display_name}({', '.join(map(str, args))})", render, _callee=callee)


def _wrap(kind: str, f: Any, **options: Any) -> Any:
    wrap: Callable[[Any], UserDefinedFunctionWrapper] = partial(UserDefinedFunctionWrapper, kind, **options)
    return wrap if f is None else wrap(f)


def udf(
    f: Any = None,
    input_types: Types | None = None,
    result_type: DataType | str | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
    func_type: str = "general",
    concurrency: int | None = None,
    batch_size: int | None = None,
    *,
    udf_type: str | None = None,
) -> Any:
    """A function that returns a value for each row; or with "pandas" or "arrow", a column for a batch of them. It runs
    on every worker, whatever its `concurrency`. `udf_type` is PyFlink 1's name for `func_type`."""
    return _wrap(
        "udf",
        f,
        input_types=input_types,
        result_type=result_type,
        deterministic=deterministic,
        name=name,
        func_type=udf_type or func_type,
        concurrency=concurrency,
        batch_size=batch_size,
    )


def udtf(
    f: Any = None,
    input_types: Types | None = None,
    result_types: Types | None = None,
    deterministic: bool | None = None,
    name: str | None = None,
) -> Any:
    """A function that returns any number of rows for each row."""
    return _wrap("udtf", f, input_types=input_types, result_type=result_types, deterministic=deterministic, name=name)


def _create_aggregate_decorator(kind: str) -> Callable[..., Any]:
    def decorate(
        f: Any = None,
        input_types: Types | None = None,
        result_type: DataType | str | None = None,
        accumulator_type: DataType | str | None = None,
        deterministic: bool | None = None,
        name: str | None = None,
        func_type: str = "general",
    ) -> Any:
        """A function that returns a value (udaf) or some rows (udtaf) for a group. Accumulators need no type."""
        return _wrap(
            kind,
            f,
            input_types=input_types,
            result_type=result_type,
            deterministic=deterministic,
            name=name,
            func_type=func_type,
        )

    decorate.__name__ = decorate.__qualname__ = kind
    return decorate


udaf = _create_aggregate_decorator("udaf")
udtaf = _create_aggregate_decorator("udtaf")
