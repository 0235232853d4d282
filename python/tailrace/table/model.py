"""A model of the catalog, which ML_PREDICT applies to a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tailrace.table._catalog_objects import ObjectIdentifier
from tailrace.table._context import TableContext
from tailrace.table._definitions import read_model_columns
from tailrace.table._literals import format_literal
from tailrace.table.expressions import descriptor
from tailrace.table.model_descriptor import ModelDescriptor
from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.schema import resolve_schema
from tailrace.table.table import Table

__all__ = ["Model"]


class Model:
    def __init__(self, context: TableContext, model: str | ModelDescriptor) -> None:
        """`model` is a path, or the descriptor of an anonymous model."""
        self._context = context
        self._identifier: ObjectIdentifier = (
            context.resolve_path(model)
            if isinstance(model, str)
            else context.create_hidden("MODEL", "model", model._to_ddl())
        )
        self._input_columns, self._output_columns = read_model_columns(context.session, self._identifier)

    def get_resolved_input_schema(self) -> ResolvedSchema:
        return resolve_schema(self._input_columns)

    def get_resolved_output_schema(self) -> ResolvedSchema:
        return resolve_schema(self._output_columns)

    def predict(
        self, input_table: Table, input_columns: Sequence[str], options: Mapping[str, str] | None = None
    ) -> Table:
        """Appends the model's output columns to each row."""
        arguments = [
            f"TABLE {input_table._create_hidden_view()}",
            f"MODEL {self._identifier}",
            descriptor(*input_columns)._render(input_table._create_scope()),
        ]
        if options:
            arguments.append(format_literal({str(key): str(value) for key, value in options.items()}))
        return input_table._derive(f"SELECT * FROM ML_PREDICT({', '.join(arguments)})", "predict")
