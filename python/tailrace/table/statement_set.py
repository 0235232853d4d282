"""Several INSERTs that run as one job."""

from __future__ import annotations

import re

from tailrace._core.messages import USER_STATEMENT
from tailrace.table._context import TableContext
from tailrace.table.compiled_plan import CompiledPlan
from tailrace.table.table import Table
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_pipeline import TablePipeline
from tailrace.table.table_result import TableResult
from tailrace.util.exceptions import ValidationException

__all__ = ["StatementSet"]


class StatementSet:
    def __init__(self, context: TableContext) -> None:
        self._context = context
        self._inserts: list[str] = []

    def add(self, table_pipeline: TablePipeline) -> StatementSet:
        return self._add(table_pipeline._sql, "<add_insert()>")

    def add_insert(
        self, target_path_or_descriptor: str | TableDescriptor, table: Table, overwrite: bool = False
    ) -> StatementSet:
        return self.add(table.insert_into(target_path_or_descriptor, overwrite))

    def add_insert_sql(self, stmt: str) -> StatementSet:
        return self._add(re.sub(r"[;\s]+\Z", "", stmt), USER_STATEMENT)

    def _add(self, insert: str, statement_name: str) -> StatementSet:
        self._context.explain(_format_statement_set([insert]), (), statement_name)  # Validates it at this call.
        self._inserts.append(insert)
        return self

    def _to_sql(self) -> str:
        if not self._inserts:
            raise ValidationException("the statement set is empty; add an INSERT to it")
        return _format_statement_set(self._inserts)

    def explain(self, *extra_details: int) -> str:
        return self._context.explain(self._to_sql(), extra_details)

    def print_explain(self, *extra_details: int) -> None:
        print(self.explain(*extra_details))

    def compile_plan(self) -> CompiledPlan:
        return CompiledPlan._compile(self._to_sql(), self._context)

    def execute(self) -> TableResult:
        """Starts the job, and leaves the set empty."""
        sql = self._to_sql()
        self._inserts = []
        return TableResult(self._context.session.prepare(f"EXECUTE {sql}", "<statement set>"))

    def attach_as_datastream(self) -> None:
        """Moves the INSERTs to the stream environment's next execute()."""
        if self._context.attach_inserts is None:
            raise ValidationException("attach_as_datastream() needs a StreamTableEnvironment; call execute() instead")
        self._context.attach_inserts(self._inserts)
        self._inserts = []


def _format_statement_set(inserts: list[str]) -> str:
    return "STATEMENT SET BEGIN\n" + "".join(f"{insert}\n;\n" for insert in inserts) + "END"
