"""SQL over frames and functions that are bound to Python names."""

import re
import sys
import warnings
from collections.abc import Mapping
from typing import Any

from tailrace._core.sql import quote_identifier
from tailrace.dataframe._arguments import check_type
from tailrace.dataframe._declaration import DeclaredFunction
from tailrace.dataframe.context import get_or_create_table_environment
from tailrace.dataframe.dataframe import DataFrame
from tailrace.table import Table
from tailrace.table._context import TableContext

__all__ = ["sql"]

# Strings and comments come first, so that no name is found inside them.
_TOKEN = re.compile(
    r"'[^']*'|--[^\n]*|/\*.*?\*/|(?:\.\s*(?:\w+|`[^`]*`))|(?P<name>\w+|`[^`]*`)(?P<call>(?=\s*\())?", re.DOTALL
)
_QUERY_START = re.compile(
    r"(?:\s|--[^\n]*|/\*.*?\*/)*+(?:\(|(?:SELECT|WITH|VALUES|TABLE)\b)", re.DOTALL | re.IGNORECASE
)


def _select_context(explicit: Mapping[str, DataFrame], automatic: Mapping[str, DataFrame]) -> TableContext:
    contexts = {frame._table._context for frame in (explicit or automatic).values()}
    if len({context.session for context in contexts}) > 1:
        raise ValueError(f"the frames {list(explicit or automatic)} belong to different environments")
    return contexts.pop() if contexts else get_or_create_table_environment()._context


def _filter_instances[T](variables: Mapping[str, Any], value_class: type[T]) -> dict[str, T]:
    return {name: value for name, value in variables.items() if isinstance(value, value_class)}


def _drop_conflicts[T](automatic: Mapping[str, T], existing_names: list[str]) -> dict[str, T]:
    for name in automatic.keys() & existing_names:
        warnings.warn(f"sql() does not bind the variable '{name}': the catalog has that name", stacklevel=3)
    return {name: value for name, value in automatic.items() if name not in existing_names}


def sql(query: str, *, auto_bind: bool = True, **bindings: Any) -> DataFrame:
    """Binds the frames and functions in `bindings` and, with `auto_bind`, those among the caller's variables."""
    if not _QUERY_START.match(check_type(query, "query", str)):
        raise ValueError("sql() takes a query; run any other statement with the environment's execute_sql")
    for name, value in bindings.items():
        check_type(value, name, DataFrame, DeclaredFunction)
    caller = sys._getframe(1)
    variables = {**caller.f_globals, **caller.f_locals} if auto_bind else {}
    tokens = [token for token in _TOKEN.finditer(query) if token["name"]]
    names = {token["name"].strip("`") for token in tokens}
    called_names = {token["name"].strip("`").lower() for token in tokens if token["call"] is not None}

    frames = _filter_instances(bindings, DataFrame)
    automatic_frames = _filter_instances(
        {name: variables.get(name) for name in sorted(names - frames.keys())}, DataFrame
    )
    context = _select_context(frames, automatic_frames)
    frames |= {
        name: frame
        for name, frame in _drop_conflicts(automatic_frames, context.fetch_column("SHOW TABLES")).items()
        if frame._table._context.session is context.session
    }
    functions = {name.lower(): function for name, function in _filter_instances(bindings, DeclaredFunction).items()}
    automatic_functions = {
        name.lower(): function
        for name, function in _filter_instances(variables, DeclaredFunction).items()
        if name.lower() in called_names - functions.keys()
    }
    functions |= _drop_conflicts(automatic_functions, [name.lower() for name in context.fetch_column("SHOW FUNCTIONS")])

    def bind_function(token: re.Match[str]) -> str:
        function = functions.get(token["name"].strip("`").lower()) if token["call"] is not None else None
        return token[0] if function is None else context.functions.get_sql_name(function._wrapper)

    # A table is resolved again when it runs, so the bindings must be part of its text.
    bound_query = _TOKEN.sub(bind_function, query).rstrip().rstrip(";") + "\n"
    definitions = [f"{quote_identifier(name)} AS {frame._table._source}" for name, frame in frames.items()]
    if definitions:
        bound_query = f"WITH {', '.join(definitions)} ({bound_query})"
    return DataFrame(Table(context, bound_query, step="sql"))
