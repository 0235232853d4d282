"""TO_CHANGELOG and FROM_CHANGELOG, which convert between a table's row kinds and a column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tailrace.table._legacy_expressions import Field
from tailrace.table.expression import Expression

if TYPE_CHECKING:
    from tailrace.table.table import Table


@dataclass(frozen=True, eq=False)
class PartitionedTable:
    """A table as the argument of a table function, which processes each partition separately."""

    _table: Table
    _keys: Sequence[Expression[Any]] = ()
    _order: Sequence[Expression[Any]] = ()

    def order_by(self, *fields: Field) -> PartitionedTable:
        return replace(self, _order=self._table._to_expressions(fields))

    def _call(self, function: str, arguments: Sequence[Expression[Any]]) -> Table:
        scope = self._table._create_scope()
        table_argument = f"TABLE {self._table._create_hidden_view()}"
        if self._keys:
            table_argument += f" PARTITION BY ({scope.render_list(self._keys)})"
        if self._order:
            table_argument += f" ORDER BY ({scope.render_list(self._order)})"
        if any(argument._parameter for argument in arguments):
            table_argument = f"`input` => {table_argument}"
        rendered = ", ".join([table_argument, *(argument._render(scope) for argument in arguments)])
        return self._table._derive(f"SELECT * FROM {function.upper()}({rendered})", function)

    def to_changelog(self, *arguments: Expression[Any]) -> Table:
        return self._call("to_changelog", arguments)

    def from_changelog(self, *arguments: Expression[Any]) -> Table:
        return self._call("from_changelog", arguments)
