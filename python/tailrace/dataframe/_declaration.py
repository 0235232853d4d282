"""What udf, udtf and udaf share: reading a function's type hints, and calling it from the Table API."""

from __future__ import annotations

import inspect
import re
import typing
from annotationlib import Format, ForwardRef, get_annotations
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tailrace.dataframe._arguments import check_name, check_type
from tailrace.dataframe.datatype import DataType
from tailrace.table.expression import Expression
from tailrace.table.udf import FunctionContext, UserDefinedFunction, UserDefinedFunctionWrapper

_BATCH_HINTS = {
    "pandas": re.compile(r"(pd|pandas[\w.]*)\.(Series|DataFrame)"),
    "arrow": re.compile(r"(pa|pyarrow[\w.]*)\.\w*Array"),
}


def _unwrap_partial(function: Any) -> Any:
    return _unwrap_partial(function.func) if isinstance(function, partial) else function


class Declaration:
    """`source` is a callable, an instance of one of `base_classes`, or a class of either that takes no arguments."""

    def __init__(
        self, source: Any, base_classes: tuple[type, ...], name: str | None, deterministic: bool, method: str = "eval"
    ) -> None:
        inner = _unwrap_partial(source)
        source_class = inner if isinstance(inner, type) else type(inner)
        is_derived = issubclass(source_class, UserDefinedFunction)
        if not (issubclass(source_class, base_classes) if is_derived else "__call__" in dir(source_class)):
            raise TypeError(f"expected a callable or a {base_classes[0].__name__}, not {source!r}")
        if isinstance(source, type):
            inspect.signature(source).bind()  # Raises TypeError if the constructor needs arguments.
        check_type(deterministic, "deterministic", bool)
        if isinstance(source, UserDefinedFunction) and source.is_deterministic() != deterministic:
            raise ValueError(f"deterministic is {deterministic}, but the function's is_deterministic() is not")
        self.name = getattr(inner, "__name__", source_class.__name__) if name is None else check_name(name, "name")
        self.target = inner if inspect.isroutine(inner) else getattr(inner, method if is_derived else "__call__")
        self.is_async = inspect.iscoroutinefunction(self.target) or inspect.isasyncgenfunction(self.target)
        self._hints = get_annotations(self.target, format=Format.FORWARDREF)

    def get_return_hint(self) -> Any:
        if "return" not in self._hints:
            raise TypeError(f"'{self.name}' needs a return_dtype, or a type hint for its result")
        hint = self._hints["return"]
        if not isinstance(hint, str | ForwardRef):
            return hint
        try:
            reference = ForwardRef(hint) if isinstance(hint, str) else hint
            return typing.evaluate_forward_ref(reference, globals=inspect.unwrap(self.target).__globals__)
        except NameError as error:
            raise TypeError(f"cannot resolve the return hint of '{self.name}' ({error}); pass return_dtype") from None

    def detect_func_type(self) -> str:
        """By the names in the hints, so that neither library is imported."""
        names = [
            f"{hint.__module__}.{hint.__name__}"
            if isinstance(hint, type)
            else getattr(hint, "__forward_arg__", str(hint))
            for hint in self._hints.values()
        ]
        func_types = [func_type for func_type, pattern in _BATCH_HINTS.items() if any(map(pattern.fullmatch, names))]
        if len(func_types) > 1:
            raise ValueError(f"the hints of '{self.name}' name both pandas and Arrow; pass func_type")
        return func_types[0] if func_types else "general"


class Adapter(UserDefinedFunction):
    """Instantiates and opens the source of a Declaration, once for each thread."""

    apply: Callable[..., Any]

    def __init__(self, source: Any, deterministic: bool) -> None:
        self._source = source
        self._deterministic = deterministic

    def open(self, function_context: FunctionContext) -> None:
        self._instance: Any = self._source() if isinstance(self._source, type) else self._source
        self.apply = self._instance
        if isinstance(self._instance, UserDefinedFunction):
            self._instance.open(function_context)
            self.apply = getattr(self._instance, "eval")  # noqa: B009

    def close(self) -> None:
        if isinstance(self._instance, UserDefinedFunction):
            self._instance.close()

    def is_deterministic(self) -> bool:
        return self._deterministic


@dataclass(frozen=True, eq=False, repr=False)
class DeclaredFunction:
    """The result of udf, udtf and udaf. Calling it creates an expression."""

    _wrapper: UserDefinedFunctionWrapper
    _source: Any
    return_dtype: DataType

    @property
    def __name__(self) -> str:
        return self._wrapper._name

    def __call__(self, *args: Any) -> Expression[Any]:
        return self._wrapper(*args)
