"""The intermediate tables that precede a select(): grouped, windowed and aggregated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tailrace._core.sql import quote_identifier
from tailrace.table._legacy_expressions import Field
from tailrace.table._node import Scope, make_nullable
from tailrace.table.expression import Expression
from tailrace.table.expressions import col
from tailrace.table.types import RowType
from tailrace.table.udf import UserDefinedFunctionWrapper
from tailrace.table.window import GroupWindow, OverWindow
from tailrace.util.exceptions import ValidationException

if TYPE_CHECKING:
    from tailrace.table.table import Table

Callee = Field | UserDefinedFunctionWrapper


def _describe_engine_call(table: Table, call: Expression[Any], kind: str) -> list[str]:
    """The output column names of a function that is not in Python."""
    scope = table._create_scope()
    if kind != "udtf":
        return call._get_field_names(scope) or ["f0"]
    joined = table._derive(f"SELECT * {scope.from_clause}, LATERAL TABLE({call._render(scope)})", "join_lateral")
    return joined._get_column_names()[len(scope.columns) :]


def resolve_row_call(
    table: Table, callee: Callee, kind: str, operation: str, excluded_column: str | None = None
) -> tuple[Expression[Any], list[str]]:
    """Returns the call and its output column names. A function passed without arguments receives the whole row, except
    for `excluded_column`."""
    wrapper: UserDefinedFunctionWrapper | None = None
    if isinstance(callee, str):
        callee = table._to_expression(callee)
    if isinstance(callee, UserDefinedFunctionWrapper):
        wrapper, aliases = callee, list(callee._aliases)
        columns = [name for name in table._get_column_names() if name != excluded_column]
        call: Expression[Any] = callee._with_row_argument(columns)(*map(col, columns))
    elif isinstance(callee, Expression) and callee._callee is not None:
        wrapper, aliases, call = table._context.functions.find(callee._callee), list(callee._names), callee
        if wrapper is None and kind != "udtaf":
            return call, aliases or _describe_engine_call(table, call, kind)
    if wrapper is None or wrapper._kind != kind:
        raise ValidationException(f"{operation}() takes a function created by {kind}(), or a call of one")
    result = wrapper._result_type
    names = result.field_names() if isinstance(result, RowType) else ["f0"]
    if wrapper._has_scalar_result and kind == "udtf":
        names = ["EXPR$0"]
    if aliases and len(aliases) != len(names):
        raise ValidationException(f"'{wrapper._name}' returns {len(names)} columns, but has {len(aliases)} aliases")
    return call, aliases or names


class WindowGroupedTable:
    def __init__(self, table: Table, keys: Sequence[Expression[Any]], window: GroupWindow | None = None) -> None:
        self._table = table
        self._time_column = window._validate()._column if window else None
        scope = table._create_scope()
        self._keys = scope.render_select_items(keys)
        aliased = {name: sql for sql, name in self._keys if sql != quote_identifier(name)}
        self._scope = replace(scope, keys=aliased, window_name=window._name if window else None)
        grouping = [sql for sql, _ in self._keys]
        if window and window._size._rows is not None:
            self._scope = self._create_count_window_scope(window, grouping)
            return
        if window:
            grouping.append(window._render_call(scope))
            properties = {
                name: make_nullable(window._render_call(scope, f"_{name.upper()}")) for name in ("start", "end")
            }
            properties |= {name: window._render_call(scope, f"_{name.upper()}") for name in ("rowtime", "proctime")}
            self._scope = replace(self._scope, window_properties=properties)
        if grouping:
            self._scope = replace(self._scope, from_clause=f"{scope.from_clause} GROUP BY {', '.join(grouping)}")

    def _create_count_window_scope(self, window: GroupWindow, keys: list[str]) -> Scope:
        """A count window is a sliding OVER frame, filtered to one result per slide."""
        size, slide = window._size._rows or 0, (window._size if window._slide is None else window._slide)._rows or 0
        if window._function == "SESSION" or size < 1 or slide < 1:
            raise ValidationException(
                "a count window must be a Tumble or a Slide, whose size and slide are row_interval(n)"
            )
        time = window._validate()._render(self._scope)
        frame = f" OVER ({'PARTITION BY ' * bool(keys)}{', '.join(keys)} ORDER BY {time} ROWS BETWEEN "
        row_number = f"COUNT(*){frame}UNBOUNDED PRECEDING AND CURRENT ROW)"
        qualify_clause = f"QUALIFY {row_number} >= {size} AND MOD({row_number} - {size}, {slide}) = 0"
        return replace(
            self._scope,
            from_clause=f"{self._scope.from_clause} {qualify_clause}",
            over_clause=f"{frame}{size - 1} PRECEDING AND CURRENT ROW)",
            window_properties={"proctime": time},
        )

    def select(self, *fields: Field) -> Table:
        return self._table._project(
            self._scope.render_select_items(self._table._to_expressions(fields)), "select", self._scope.from_clause
        )

    def _create_aggregated_table(self, func: Callee, kind: str, operation: str) -> AggregatedTable:
        call, names = resolve_row_call(self._table, func, kind, operation, self._time_column)
        return AggregatedTable(self, call._render(self._scope), names, kind == "udtaf")

    def aggregate(self, func: Callee) -> AggregatedTable:
        return self._create_aggregated_table(func, "udaf", "aggregate")

    def flat_aggregate(self, func: Callee) -> AggregatedTable:
        return self._create_aggregated_table(func, "udtaf", "flat_aggregate")


class GroupedTable(WindowGroupedTable):
    pass


class AggregatedTable:
    def __init__(self, groups: WindowGroupedTable, call: str, names: list[str], is_table_aggregate: bool) -> None:
        self._groups = groups
        self._call = call
        self._names = names
        self._is_table_aggregate = is_table_aggregate

    def select(self, *fields: Field) -> Table:
        groups, scope = self._groups, self._groups._scope
        selected = groups._table._to_expressions(fields)
        # A window has a rowtime or a proctime, never both, so only the referenced properties are computed.
        referenced = {
            name: sql
            for name, sql in scope.window_properties.items()
            if any(f"{name}(" in str(field) for field in selected)
        }
        items = groups._keys + [(sql, f"${name}") for name, sql in referenced.items()]
        table = groups._table._project([*items, (self._call, "$row")], "aggregate", scope.from_clause)
        names = [name for _, name in items]
        prefix = "TMP_0$" if set(names) & set(self._names) else ""  # As Flink avoids a key's name.
        result_names = [prefix + name for name in self._names]
        if self._is_table_aggregate:
            table = table._unnest("UNNEST(`$row`)", names, result_names, "flat_aggregate")
        else:
            table = table._flatten_row(names, result_names, "aggregate")
        properties = {name: f"`${name}`" for name in referenced}
        visible = {
            name: sql
            for name, sql in table._create_scope().columns.items()
            if quote_identifier(name) not in properties.values()
        }
        outer = replace(
            table._create_scope(), columns=visible, window_name=scope.window_name, window_properties=properties
        )
        return table._project(outer.render_select_items(selected), "select")


class GroupWindowedTable:
    def __init__(self, table: Table, window: GroupWindow) -> None:
        window._validate()
        self._table = table
        self._window = window

    def group_by(self, *fields: Field) -> WindowGroupedTable:
        grouping = self._table._to_expressions(fields)
        keys = [field for field in grouping if field._column != self._window._name]
        if len(keys) != len(grouping) - 1:
            raise ValidationException(f"group_by() must name the window once, as col({self._window._name!r})")
        return WindowGroupedTable(self._table, keys, self._window)


class OverWindowedTable:
    def __init__(self, table: Table, windows: Sequence[OverWindow]) -> None:
        self._table = table
        self._scope = replace(
            table._create_scope(),
            over_windows=dict(window._render_definition(table._create_scope()) for window in windows),
        )

    def select(self, *fields: Field) -> Table:
        return self._table._project(self._scope.render_select_items(self._table._to_expressions(fields)), "select")
