"""The definitions of OVER windows, for `Over` and for the keywords of `Expression.over`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from tailrace._native import parse_duration_ms
from tailrace.table._node import Node, Scope


@dataclass(frozen=True, repr=False)
class FrameBoundary:
    """A number of rows or a duration, before or after the current row."""

    _direction: str
    _distance: int | str | timedelta

    def __repr__(self) -> str:
        return f"{self._direction}({self._distance!r})"


def render_over_definition(
    scope: Scope, keys: Sequence[Node], order: Node, preceding: Node | None, following: Node | None
) -> str:
    def render_bound(bound: Node | None, default: str, direction: str) -> str:
        sql = default if bound is None else bound._render(scope)
        return sql if sql == "CURRENT ROW" else f"{sql} {direction}"

    partition = f"PARTITION BY {scope.render_list(keys)} " if keys else ""
    unit = "ROWS" if preceding is not None and preceding._rows is not None else "RANGE"
    first, last = render_bound(preceding, "UNBOUNDED", "PRECEDING"), render_bound(following, "CURRENT ROW", "FOLLOWING")
    return f"{partition}ORDER BY {order._render(scope)} {unit} BETWEEN {first} AND {last}"


def _convert_distance(distance: object, unit: str) -> Node:
    if unit == "rows":
        if type(distance) is not int:
            raise TypeError(f"rows takes a number of rows, not {distance!r}")
        if distance < 1:
            raise ValueError(f"rows must be at least 1, not {distance}")
        return Node._build(str(distance), lambda scope: str(distance), _rows=distance)
    if isinstance(distance, str):
        distance = timedelta(milliseconds=parse_duration_ms(unit, distance))
    if not isinstance(distance, timedelta):
        raise TypeError(f"range takes a timedelta or a duration such as '5 min', not {distance!r}")
    if distance < timedelta(0):
        raise ValueError(f"range must not be negative, but is {distance}")
    return Node._wrap(distance)


def _convert_bound(bound: object, unit: str, direction: str) -> Node:
    if isinstance(bound, FrameBoundary):
        if bound._direction != direction or (type(bound._distance) is int) != (unit == "rows"):
            raise ValueError(f"this bound of {unit} must be {direction}(...) in its unit, not {bound}")
        return _convert_distance(bound._distance, unit)
    if not isinstance(bound, Node) or not str(bound).endswith("Row()" if unit == "rows" else "Range()"):
        raise TypeError(f"a bound of {unit} is {direction}(...), or a CURRENT_ or UNBOUNDED_ constant, not {bound!r}")
    return bound


def convert_frame(rows: Any, time_range: Any) -> tuple[Node | None, Node | None]:
    """The preceding and the following bound. Each argument is a pair of bounds, or how far back the frame reaches."""
    if rows is not None and time_range is not None:
        raise ValueError("over() takes rows or range, not both")
    unit, frame = ("range", time_range) if rows is None else ("rows", rows)
    if frame is None:
        return None, None
    if not isinstance(frame, tuple):
        is_constant = isinstance(frame, Node)
        return _convert_bound(frame, unit, "preceding") if is_constant else _convert_distance(frame, unit), None
    if len(frame) != 2:
        raise TypeError(f"{unit} takes a pair of bounds, not {len(frame)}")
    return _convert_bound(frame[0], unit, "preceding"), _convert_bound(frame[1], unit, "following")
