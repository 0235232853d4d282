"""Scalar functions, for expressions and for `map` and `map_batches`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from tailrace.dataframe._declaration import Adapter, Declaration, DeclaredFunction
from tailrace.dataframe.datatype import DataType, resolve_type
from tailrace.table.table import Table
from tailrace.table.types import RowType
from tailrace.table.udf import AsyncScalarFunction, ScalarFunction, UserDefinedFunction
from tailrace.table.udf import udf as table_udf

__all__ = ["udf"]


class _ScalarAdapter(Adapter, ScalarFunction):
    def eval(self, *args: Any) -> Any:
        return self.apply(*args)


class _AsyncAdapter(Adapter, AsyncScalarFunction):
    async def eval(self, *args: Any) -> Any:
        return await self.apply(*args)


class _MappingAdapter(Adapter):
    """Passes the columns as one dict, and takes a dict of the result's fields."""

    def __init__(self, function: DeclaredFunction, input_names: Sequence[str], output_names: Sequence[str]) -> None:
        super().__init__(function._source, function._wrapper._is_deterministic)
        self._input_names, self._output_names = input_names, output_names
        self._name, self._func_type = function.__name__, function._wrapper._func_type

    def convert_arguments(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._input_names, args, strict=True))

    def convert_result(self, result: Any) -> Any:
        if self._func_type == "general" and not isinstance(result, Mapping):
            raise TypeError(f"'{self._name}' must return a dict for each row, not a {type(result).__name__}")
        fields = [result[name] for name in self._output_names]
        if self._func_type == "general":
            return tuple(fields)
        from tailrace.table import _pandas

        return (_pandas.to_frame if self._func_type == "pandas" else _pandas.to_struct_array)(
            self._output_names, fields
        )


class _MapAdapter(_MappingAdapter, ScalarFunction):
    def eval(self, *args: Any) -> Any:
        return self.convert_result(self.apply(self.convert_arguments(args)))


class _AsyncMapAdapter(_MappingAdapter, AsyncScalarFunction):
    async def eval(self, *args: Any) -> Any:
        return self.convert_result(await self.apply(self.convert_arguments(args)))


def udf(
    func: Any = None,
    *,
    return_dtype: Any = None,
    deterministic: bool = True,
    name: str | None = None,
    func_type: str | None = None,
    concurrency: int | None = None,
    batch_size: int | None = None,
) -> Any:
    """Declares a scalar function, also as a decorator. `return_dtype` and `func_type` default to its type hints."""
    options: dict[str, Any] = {"deterministic": deterministic, "concurrency": concurrency, "batch_size": batch_size}
    if func is None:
        return partial(udf, return_dtype=return_dtype, name=name, func_type=func_type, **options)
    declaration = Declaration(func, (ScalarFunction, AsyncScalarFunction), name, deterministic)
    func_type = declaration.detect_func_type() if func_type is None else func_type
    if return_dtype is None and func_type in ("pandas", "arrow"):
        raise TypeError(f"the {func_type} function '{declaration.name}' needs a return_dtype")
    result_type = resolve_type(declaration.get_return_hint() if return_dtype is None else return_dtype)
    # Only a class needs an adapter, to be instantiated.
    adapter_class = _AsyncAdapter if declaration.is_async else _ScalarAdapter
    is_adapted = isinstance(func, type) or declaration.is_async
    function = adapter_class(func, deterministic) if is_adapted else func
    wrapper = table_udf(function, result_type=result_type, name=declaration.name, func_type=func_type, **options)
    return DeclaredFunction(wrapper, func, DataType(result_type))


def map_table(table: Table, func: Any, return_dtype: Any, func_type: str) -> Table:
    if not isinstance(func, DeclaredFunction):
        deterministic = not isinstance(func, UserDefinedFunction) or func.is_deterministic()
        func = udf(func, return_dtype=return_dtype, func_type=func_type, deterministic=deterministic)
    elif return_dtype is not None:
        raise ValueError(f"'{func.__name__}' already has a return type; omit return_dtype")
    wrapper = func._wrapper
    if wrapper._kind != "udf" or not isinstance(wrapper._result_type, RowType):
        raise TypeError(f"'{func.__name__}' must be a scalar function whose return type is a struct")
    if wrapper._func_type != func_type:
        raise ValueError(f"'{func.__name__}' has the func_type {wrapper._func_type!r}, but {func_type!r} is needed")
    adapter_class = _AsyncMapAdapter if isinstance(wrapper._func, AsyncScalarFunction) else _MapAdapter
    adapter = adapter_class(func, table._get_column_names(), wrapper._result_type.field_names())
    return table.map(wrapper._with_function(adapter)(*table._get_columns()))
