"""Table functions, for `join_lateral` and `flat_map`."""

from __future__ import annotations

import typing
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tailrace.common._conversions import to_fields
from tailrace.common.types import Row
from tailrace.dataframe._declaration import Adapter, Declaration, DeclaredFunction
from tailrace.dataframe.datatype import DataType, convert_hint, resolve_type
from tailrace.table import types
from tailrace.table.expression import Expression
from tailrace.table.table import Table
from tailrace.table.udf import TableFunction
from tailrace.table.udf import udtf as table_udtf

__all__ = ["udtf"]


class _TableAdapter(Adapter, TableFunction):
    """With `input_names`, it passes the arguments as one dict."""

    def __init__(
        self, source: Any, deterministic: bool, result_type: types.DataType, input_names: Sequence[str] | None = None
    ) -> None:
        super().__init__(source, deterministic)
        self._field_names = result_type.field_names() if isinstance(result_type, types.RowType) else None
        self._input_names = input_names

    def _to_row(self, item: Any) -> tuple[Any, ...]:
        if isinstance(item, tuple) or (isinstance(item, Row) and self._field_names is None):
            return tuple(item)
        if self._field_names is None:
            return (item,)
        if item is None:
            return (None,) * len(self._field_names)
        fields = to_fields(item, self._field_names)
        if fields is NotImplemented:
            return tuple(item) if isinstance(item, list) and len(self._field_names) > 1 else (item,)
        return tuple(fields)

    def eval(self, *args: Any) -> list[tuple[Any, ...]]:
        names = self._input_names
        result = self.apply(*args) if names is None else self.apply(dict(zip(names, args, strict=True)))
        if result is None:
            return []
        is_one_row = isinstance(result, Row | tuple | Mapping | str | bytes | bytearray) or not isinstance(
            result, Iterable
        )
        return [self._to_row(item) for item in ([result] if is_one_row else result)]


@dataclass(frozen=True, eq=False, repr=False)
class _DeclaredTableFunction(DeclaredFunction):
    _field_names: list[str] | None  # None unless the declared type names the columns.

    def __call__(self, *args: Any) -> Expression[Any]:
        call = self._wrapper(*args)
        return call.alias(*self._field_names) if self._field_names else call


def _infer_row_type(hint: Any) -> tuple[types.DataType, bool]:
    """The type of one result, and whether the hint names its fields."""
    if typing.get_origin(hint) in (Iterator, Iterable, Generator, list) and typing.get_args(hint):
        hint = typing.get_args(hint)[0]
    if typing.get_origin(hint) is not tuple:
        return convert_hint(hint), True
    fields = [types.RowField(f"f{index}", convert_hint(field)) for index, field in enumerate(typing.get_args(hint))]
    return types.RowType(fields), False


def udtf(func: Any = None, *, return_dtype: Any = None, deterministic: bool = True, name: str | None = None) -> Any:
    """Declares a table function, also as a decorator. `return_dtype` is the type of one result."""
    if func is None:
        return partial(udtf, return_dtype=return_dtype, deterministic=deterministic, name=name)
    declaration = Declaration(func, (TableFunction,), name, deterministic)
    if declaration.is_async:
        raise TypeError(f"the table function '{declaration.name}' cannot be async")
    result_type, is_named = (
        _infer_row_type(declaration.get_return_hint()) if return_dtype is None else (resolve_type(return_dtype), True)
    )
    field_names = result_type.field_names() if isinstance(result_type, types.RowType) and is_named else None
    adapter = _TableAdapter(func, deterministic, result_type)
    wrapper = table_udtf(adapter, result_types=result_type, deterministic=deterministic, name=declaration.name)
    return _DeclaredTableFunction(wrapper, func, DataType(result_type), field_names)


def flat_map_table(table: Table, func: Any, return_dtype: Any) -> Table:
    if not isinstance(func, _DeclaredTableFunction):
        if func is None or isinstance(func, DeclaredFunction):
            raise TypeError(f"flat_map() takes a callable or the result of udtf(), not {func!r}")
        func = udtf(func, return_dtype=return_dtype)
    elif return_dtype is not None:
        raise ValueError(f"'{func.__name__}' already has a return type; omit return_dtype")
    wrapper = func._wrapper
    if func._field_names is None and len(wrapper._result_type) > 1:
        raise ValueError(f"the columns of '{func.__name__}' have no names; return a TypedDict, or pass a struct type")
    adapter = _TableAdapter(
        func._source, wrapper._is_deterministic, func.return_dtype._table_type, table._get_column_names()
    )
    return table.flat_map(wrapper._with_function(adapter)(*table._get_columns()).alias(*func._field_names or ["f0"]))
