"""Checks of arguments. A wrong type raises TypeError, and a wrong value ValueError."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tailrace.table.expression import Expression
from tailrace.table.expressions import col
from tailrace.table.table import Table
from tailrace.util.exceptions import ValidationException

Column = str | Expression[Any]
Columns = Column | Sequence[Column]
Names = str | Sequence[str]


def check_type[T](value: T, parameter: str, *classes: type) -> T:
    """A bool is not an int."""
    if not isinstance(value, classes) or (isinstance(value, bool) and bool not in classes):
        expected = " or ".join(allowed.__name__ for allowed in classes)
        raise TypeError(f"{parameter} must be of type {expected}, not {type(value).__name__}")
    return value


def check_name(name: Any, parameter: str) -> str:
    if not check_type(name, parameter, str).strip():
        raise ValueError(f"{parameter} must not be empty")
    return str(name)


def check_count(count: int, parameter: str, min_count: int = 0) -> int:
    if not min_count <= check_type(count, parameter, int) < 1 << 31:
        raise ValueError(f"{parameter} must be from {min_count} to {(1 << 31) - 1}, not {count}")
    return count


def check_choice(value: str, parameter: str, choices: Collection[str]) -> str:
    if check_type(value, parameter, str) not in choices:
        raise ValueError(f"{parameter} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_options(options: Mapping[str, str] | None, parameter: str) -> dict[str, str]:
    pairs = check_type({} if options is None else options, parameter, Mapping).items()
    return {
        check_name(key, f"a key of {parameter}"): check_type(text, f"{parameter}[{key!r}]", str) for key, text in pairs
    }


def to_list(value: Any, parameter: str, *classes: type) -> list[Any]:
    """Takes one item, or a list of at least one. None gives an empty list."""
    if value is None:
        return []
    items = list(value) if isinstance(value, list | tuple) else [value]
    if not items:
        raise ValueError(f"{parameter} must not be empty")
    return [check_type(item, parameter, *classes) for item in items]


def to_names(names: Names | None, parameter: str) -> list[str]:
    """Distinct names, none of them empty."""
    checked = [check_name(name, parameter) for name in to_list(names, parameter, str)]
    if len(set(checked)) < len(checked):
        raise ValueError(f"the names in {parameter} must be distinct, but are {checked}")
    return checked


def to_column(column: Column, parameter: str) -> Expression[Any]:
    check_type(column, parameter, str, Expression)
    return col(column) if isinstance(column, str) else column


def check_columns_exist(table: Table, columns: Sequence[Column], parameter: str) -> None:
    names = table._get_column_names()
    if missing := [column for column in columns if isinstance(column, str) and column not in names]:
        raise ValueError(f"{parameter} names {missing}, but the columns are {names}")


def resolve_columns(table: Table, columns: Columns | None, parameter: str) -> list[Expression[Any]]:
    items = to_list(columns, parameter, str, Expression)
    check_columns_exist(table, items, parameter)
    return [to_column(item, parameter) for item in items]


def check_names_unused(used_names: Collection[str], names: Collection[str], operation: str) -> None:
    if conflicts := [name for name in names if name in used_names]:
        raise ValueError(f"{operation}() would produce two columns for each of {conflicts}; rename them first")


def collect_expressions(
    positional: Sequence[Expression[Any]], named: Mapping[str, Expression[Any]], operation: str
) -> list[Expression[Any]]:
    """Each of `named` gets its keyword as its alias."""
    for expression in (*positional, *named.values()):
        check_type(expression, f"an argument of {operation}()", Expression)
    return [*positional, *(expression.alias(name) for name, expression in named.items())]


@contextmanager
def raise_as_value_error() -> Iterator[None]:
    """This API reports an invalid definition or path as ValueError."""
    try:
        yield
    except ValidationException as error:
        raise ValueError(str(error)) from error
