"""An INSERT statement that has not been executed."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace._core.job import ColumnInfo
from tailrace.table._catalog_objects import ObjectIdentifier
from tailrace.table._context import TableContext
from tailrace.table.compiled_plan import CompiledPlan
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_result import TableResult

__all__ = ["TablePipeline"]


class TablePipeline:
    def __init__(
        self,
        context: TableContext,
        query: str,
        columns: Sequence[ColumnInfo],
        sink: str | TableDescriptor,
        overwrite: bool,
    ) -> None:
        self._context = context
        self._is_named = isinstance(sink, str)
        if isinstance(sink, str):
            self._sink = self._context.resolve_path(sink)
        else:
            self._sink = self._context.create_hidden(
                "TABLE", "sink", sink._to_ddl([(name, sql) for name, sql, _ in columns])
            )
        self._sql = f"INSERT {'OVERWRITE' if overwrite else 'INTO'} {self._sink} {query}"

    def compile_plan(self) -> CompiledPlan:
        return CompiledPlan._compile(self._sql, self._context)

    def execute(self) -> TableResult:
        return TableResult(self._context.session.prepare(self._sql, "<insert>"))

    def explain(self, *extra_details: int) -> str:
        return self._context.explain(self._sql, extra_details)

    def print_explain(self, *extra_details: int) -> None:
        print(self.explain(*extra_details))

    def get_sink_identifier(self) -> ObjectIdentifier | None:
        return self._sink if self._is_named else None

    def __str__(self) -> str:
        return self._sql
