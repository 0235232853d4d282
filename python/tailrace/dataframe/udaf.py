"""Aggregate functions, for `agg`."""

from functools import partial
from typing import Any

from tailrace.dataframe._arguments import check_choice
from tailrace.dataframe._declaration import Declaration, DeclaredFunction
from tailrace.dataframe.datatype import DataType, resolve_type
from tailrace.table.udf import AggregateFunction
from tailrace.table.udf import udaf as table_udaf

__all__ = ["udaf"]


def udaf(
    func: Any = None,
    *,
    return_dtype: Any = None,
    accumulator_type: Any = None,
    func_type: str = "general",
    deterministic: bool = True,
    name: str | None = None,
) -> Any:
    """Declares an AggregateFunction or, with "pandas", a function of whole columns. Accumulators need no type."""
    check_choice(func_type, "func_type", ("general", "pandas"))
    if func is None:
        return partial(udaf, return_dtype=return_dtype, func_type=func_type, deterministic=deterministic, name=name)
    function = func() if isinstance(func, type) else func
    declaration = Declaration(function, (AggregateFunction,), name, deterministic, "get_value")
    if declaration.is_async:
        raise TypeError(f"the aggregate function '{declaration.name}' cannot be async")
    if return_dtype is not None:
        result_type = resolve_type(return_dtype)
    elif getattr(type(function), "get_result_type", None) in (None, AggregateFunction.get_result_type):
        result_type = resolve_type(declaration.get_return_hint())
    else:
        result_type = function.get_result_type()
    wrapper = table_udaf(
        function, result_type=result_type, deterministic=deterministic, name=declaration.name, func_type=func_type
    )
    return DeclaredFunction(wrapper, func, DataType(wrapper._result_type))
