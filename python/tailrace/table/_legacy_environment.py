"""The methods of TableEnvironment that PyFlink 2 removed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from tailrace._core.job import Job
from tailrace._core.sql import quote_identifier
from tailrace.table._context import TableContext
from tailrace.table._functions import SYSTEM
from tailrace.table.sinks import TableSink
from tailrace.table.sources import TableSource
from tailrace.table.table import Table
from tailrace.table.table_descriptor import TableDescriptor


class _RegisteredSink:
    """A SinkListener."""

    def __init__(self, context: TableContext, name: str, sink: TableSink) -> None:
        self._context, self._name, self._sink = context, name, sink
        self._identifier = context.resolve_path(quote_identifier(name))
        self._definition = context.get_create_statement(self._identifier)

    def is_target(self, job: Job, sql: str) -> bool:
        """A job has only the unqualified names of its sinks, and a table may have been defined again."""
        if (
            self._name not in job.list_sink_names()
            or self._context.get_create_statement(self._identifier) != self._definition
        ):
            return False
        return (
            str(self._identifier) in sql or self._context.resolve_path(quote_identifier(self._name)) == self._identifier
        )

    def on_job_finish(self, settings: Mapping[str, str]) -> None:
        self._sink._complete_output(settings)


class LegacyEnvironment(ABC):
    """A `name` is one identifier, never a path."""

    _context: TableContext

    @abstractmethod
    def from_path(self, path: str) -> Table: ...

    @abstractmethod
    def from_descriptor(self, descriptor: TableDescriptor) -> Table: ...

    @abstractmethod
    def create_java_temporary_system_function(self, name: str, function_class_name: str) -> None: ...

    def scan(self, *table_path: str) -> Table:
        return self.from_path(".".join(map(quote_identifier, table_path)))

    def from_table_source(self, table_source: TableSource) -> Table:
        return self.from_descriptor(table_source._descriptor)

    def register_table(self, name: str, table: Table) -> None:
        table._create_temporary_view(quote_identifier(name), self._context)

    def register_table_source(self, name: str, table_source: TableSource) -> None:
        self._context.create_table(quote_identifier(name), table_source._descriptor, is_temporary=True)

    def register_table_sink(self, name: str, table_sink: TableSink) -> None:
        self._context.create_table(quote_identifier(name), table_sink._descriptor, is_temporary=True)
        self._context.session.sink_listeners.append(_RegisteredSink(self._context, name, table_sink))

    def register_function(self, name: str, function: Any) -> None:
        """Replaces any function of that name."""
        self._context.functions.drop(SYSTEM, name)
        self._context.functions.create(SYSTEM, name, function)

    def register_java_function(self, name: str, function_class_name: str) -> None:
        self.create_java_temporary_system_function(name, function_class_name)
