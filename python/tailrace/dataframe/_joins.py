"""Joins. A key that has one name on both sides becomes one column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tailrace._core.sql import quote_identifier
from tailrace.dataframe._arguments import (
    Column,
    Columns,
    check_choice,
    check_names_unused,
    resolve_columns,
    to_list,
)
from tailrace.table._node import Scope, format_select_list
from tailrace.table.expression import Expression
from tailrace.table.table import Table

_KEYWORDS = {"inner": "JOIN", "left": "LEFT JOIN", "right": "RIGHT JOIN", "full": "FULL JOIN", "outer": "FULL JOIN"}
_SUBQUERY_KEYWORDS = {"semi": "EXISTS", "anti": "NOT EXISTS"}


class _Join:
    def __init__(self, left: Table, right: Table, operation: str) -> None:
        if left._context.session is not right._context.session:
            raise ValueError(f"{operation}() takes a frame of the same environment")
        self.left, self.right, self.operation = left, right, operation
        self.conditions: list[str] = []
        self.shared_names: list[str] = []
        self.left_scope, self.right_scope = (
            self._create_side_scope(left, "`$left`"),
            self._create_side_scope(right, "`$right`"),
        )

    @staticmethod
    def _create_side_scope(table: Table, alias: str) -> Scope:
        references = {name: f"{alias}.{quote_identifier(name)}" for name in table._get_column_names()}
        return replace(table._create_scope(), from_clause=f"FROM {table._source} AS {alias}", keys=references)

    def add_keys(self, left_keys: Columns | None, right_keys: Columns | None, parameters: tuple[str, str]) -> None:
        left_columns = resolve_columns(self.left, left_keys, parameters[0])
        right_columns = resolve_columns(self.right, right_keys, parameters[1])
        if not left_columns or len(left_columns) != len(right_columns):
            raise ValueError(
                f"{self.operation}() needs equally many keys in {' and '.join(parameters)}, or shared keys"
            )
        for left_key, right_key in zip(left_columns, right_columns, strict=True):
            self.conditions.append(f"{left_key._render(self.left_scope)} = {right_key._render(self.right_scope)}")
            if left_key._column is not None and left_key._column == right_key._column:
                self.shared_names.append(left_key._column)

    def add_predicate(self, predicate: Expression[Any]) -> None:
        left, right = self.left_scope, self.right_scope
        # An ambiguous name stays unqualified, for the engine to reject.
        references = {
            name: sql
            for name, sql in {**right.keys, **left.keys}.items()
            if name in self.shared_names or name not in left.keys or name not in right.keys
        }
        from_clause = f"{left.from_clause}, {right.from_clause.removeprefix('FROM ')}"
        self.conditions.append(predicate._render(replace(left, from_clause=from_clause, keys=references)))

    def build_subquery(self, keyword: str) -> Table:
        subquery = f"SELECT 1 {self.right_scope.from_clause} WHERE {' AND '.join(self.conditions)}"
        return self.left._derive(f"SELECT * {self.left_scope.from_clause} WHERE {keyword} ({subquery})", self.operation)

    def build(self, keyword: str, right_source: str) -> Table:
        left, right = dict(self.left_scope.keys), dict(self.right_scope.keys)
        for name in self.shared_names:
            right_key = right.pop(name, left[name])
            left[name] = {"RIGHT JOIN": right_key, "FULL JOIN": f"COALESCE({left[name]}, {right_key})"}.get(
                keyword, left[name]
            )
        check_names_unused(left, right, self.operation)
        items = format_select_list((sql, name) for name, sql in (left | right).items())
        condition = " AND ".join(self.conditions) or "TRUE"
        sql = f"SELECT {items} {self.left_scope.from_clause} {keyword} {right_source} AS `$right` ON {condition}"
        return self.left._derive(sql, self.operation)


def join_tables(
    left: Table, right: Table, on: Columns | None, how: str, left_on: Columns | None, right_on: Columns | None
) -> Table:
    check_choice(how, "how", [*_KEYWORDS, *_SUBQUERY_KEYWORDS, "cross"])
    join, has_side_keys = _Join(left, right, "join"), left_on is not None or right_on is not None
    if how == "cross":
        if on is not None or has_side_keys:
            raise ValueError("a cross join takes no keys")
    elif on is None:
        join.add_keys(left_on, right_on, ("left_on", "right_on"))
    elif has_side_keys:
        raise ValueError("join() takes either on, or left_on and right_on")
    elif isinstance(on, Expression):
        join.add_predicate(on)
    else:
        names = to_list(on, "on", str)
        join.add_keys(names, names, ("on", "on"))
    if how in _SUBQUERY_KEYWORDS:
        return join.build_subquery(_SUBQUERY_KEYWORDS[how])
    return join.build(_KEYWORDS.get(how, "JOIN"), right._source)


def join_as_of(
    left: Table,
    right: Table,
    how: str,
    on: Column | None,
    by: Columns | None,
    left_by: Columns | None,
    right_by: Columns | None,
) -> Table:
    """A temporal join: each left row meets the version of `right` that was valid at its time attribute `on`."""
    check_choice(how, "how", ("inner", "left"))
    times = resolve_columns(left, on, "on")
    if len(times) != 1 or not left.select(*times)._fields[0][2]:
        raise ValueError(f"on must be one time attribute of the left frame, not {on}")
    if times[0]._column is None:
        extended = left.add_columns(times[0].alias("$time"))
        joined = join_as_of(extended, right, how, "$time", by, left_by, right_by)
        return joined.drop_columns(Expression._build_column("$time"))
    join = _Join(left, right, "join_asof")
    if by is None:
        join.add_keys(left_by, right_by, ("left_by", "right_by"))
    elif left_by is not None or right_by is not None:
        raise ValueError("join_asof() takes either by, or left_by and right_by")
    items: Sequence[Column] = to_list(by, "by", str, Expression)
    if names := [item for item in items if isinstance(item, str)]:
        join.add_keys(names, names, ("by", "by"))
    for item in items:
        if isinstance(item, Expression):
            join.add_predicate(item)
    version = f"{right._create_hidden_view()} FOR SYSTEM_TIME AS OF {times[0]._render(join.left_scope)}"
    return join.build(_KEYWORDS[how], version)
