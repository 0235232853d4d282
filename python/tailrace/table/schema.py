"""The declared columns, watermark and primary key of a table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tailrace._core.job import ColumnInfo
from tailrace._core.sql import quote_identifier, quote_string
from tailrace.table._node import Scope
from tailrace.table._value_object import ValueObject
from tailrace.table.expression import Expression
from tailrace.table.resolved_expression import ResolvedExpression
from tailrace.table.resolved_schema import (
    Column,
    ComputedColumn,
    MetadataColumn,
    PhysicalColumn,
    ResolvedSchema,
    UniqueConstraint,
    WatermarkSpec,
)
from tailrace.table.types import DataType, RowType, _parse_type, _to_type_sql
from tailrace.util.exceptions import ValidationException

__all__ = ["Schema"]


class _SqlFragment(NamedTuple):
    sql: str
    display_text: str

    def render(self, for_display: bool) -> str:
        # The marker makes DESCRIBE show the SQL verbatim. The newline terminates a trailing `--` comment.
        return (
            self.display_text if for_display else f"{self.sql}\n" if "--" in self.sql else f"/* verbatim */{self.sql}"
        )


class _Column(NamedTuple):
    name: str
    type: _SqlFragment | None = None
    expression: _SqlFragment | None = None
    is_metadata: bool = False
    metadata_key: str | None = None
    is_virtual: bool = False

    def render(self, for_display: bool) -> str:
        if self.expression:
            return f"{quote_identifier(self.name)} AS {self.expression.render(for_display)}"
        assert self.type is not None
        key = "" if self.metadata_key is None else f" FROM {quote_string(self.metadata_key)}"
        return (
            f"{quote_identifier(self.name)} {self.type[for_display]}"
            + f" METADATA{key}{' VIRTUAL' * self.is_virtual}" * self.is_metadata
        )


def _to_type_fragment(value: DataType | str) -> _SqlFragment:
    return _SqlFragment(_to_type_sql(value), f"[{value}]" if isinstance(value, str) else value._to_sql())


def _to_expression_fragment(value: Expression[Any] | str, columns: Sequence[_Column]) -> _SqlFragment:
    if isinstance(value, str):
        return _SqlFragment(value.strip(), f"[{value}]")
    types = {column.name: column.type.sql for column in columns if column.type}
    return _SqlFragment(value._render(Scope(columns=types)), str(value))


class Schema(ValueObject):
    def __init__(self) -> None:
        self._columns: list[_Column] = []
        self._watermark: tuple[str, _SqlFragment] | None = None
        self._key: tuple[str, Sequence[str]] | None = None

    @staticmethod
    def new_builder() -> Schema.Builder:
        return Schema.Builder()

    def _render_elements(self, columns: Sequence[_Column], for_display: bool) -> list[str]:
        lines = [column.render(for_display) for column in columns]
        if self._watermark:
            lines.append(
                f"WATERMARK FOR {quote_identifier(self._watermark[0])} AS {self._watermark[1].render(for_display)}"
            )
        if self._key:
            names = ", ".join(map(quote_identifier, self._key[1]))
            lines.append(f"CONSTRAINT {quote_identifier(self._key[0])} PRIMARY KEY ({names}) NOT ENFORCED")
        return lines

    def _has_physical_columns(self) -> bool:
        return any(column.type and not column.is_metadata for column in self._columns)

    def _to_elements_sql(self, default_columns: Sequence[tuple[str, str]] = ()) -> str:
        """The table elements of a CREATE TABLE. `default_columns` come first, unless it has physical columns."""
        defaults = [] if self._has_physical_columns() else default_columns
        columns = [*(_Column(name, _SqlFragment(sql, sql)) for name, sql in defaults), *self._columns]
        return ", ".join(self._render_elements(columns, for_display=False))

    def _to_ddl(self, default_columns: Sequence[tuple[str, str]] = ()) -> str:
        return f"({self._to_elements_sql(default_columns)})"

    def _with_missing_fields(self, fields: Sequence[tuple[str, str]]) -> Schema:
        """Adds a physical column for each of `fields` that is not declared, so that expressions can reference it."""
        declared_names = {column.name for column in self._columns}
        added = [_Column(name, _SqlFragment(sql, sql)) for name, sql in fields if name not in declared_names]
        return self._copy_with(_columns=[*added, *self._columns])

    def _without_computed_columns(self) -> Schema:
        """For a sink, which also has no use for the watermark."""
        return self._copy_with(_columns=[column for column in self._columns if not column.expression], _watermark=None)

    def __str__(self) -> str:
        return (
            "(\n" + ",\n".join("  " + line for line in self._render_elements(self._columns, for_display=True)) + "\n)"
        )

    class Builder:
        def __init__(self) -> None:
            self._schema = Schema()

        def _add_column(self, column: _Column) -> Schema.Builder:
            self._schema._columns.append(column)
            return self

        def from_schema(self, unresolved_schema: Schema) -> Schema.Builder:
            self._schema._columns += unresolved_schema._columns
            self._schema._watermark = unresolved_schema._watermark or self._schema._watermark
            self._schema._key = unresolved_schema._key or self._schema._key
            return self

        def from_resolved_schema(self, resolved_schema: ResolvedSchema) -> Schema.Builder:
            for column in resolved_schema.get_columns():
                if isinstance(column, ComputedColumn):
                    self.column_by_expression(column._name, str(column._expression))
                elif isinstance(column, MetadataColumn):
                    self.column_by_metadata(column._name, column._type, column._key, column._virtual)
                else:
                    self.column(column._name, column._type)
            for spec in resolved_schema.get_watermark_specs():
                self.watermark(spec.get_rowtime_attribute(), str(spec.get_watermark_expression()))
            key = resolved_schema.get_primary_key()
            return self.primary_key_named(key.get_name(), *key.get_columns()) if key else self

        def from_row_data_type(self, data_type: RowType) -> Schema.Builder:
            return self.from_fields(data_type.field_names(), data_type.field_types())

        def from_fields(self, field_names: Sequence[str], field_data_types: Sequence[DataType]) -> Schema.Builder:
            if len(field_names) != len(field_data_types):
                raise ValidationException(f"there are {len(field_names)} names for {len(field_data_types)} types")
            for name, data_type in zip(field_names, field_data_types, strict=True):
                self.column(name, data_type)
            return self

        def column(self, column_name: str, data_type: DataType | str) -> Schema.Builder:
            return self._add_column(_Column(column_name, _to_type_fragment(data_type)))

        def column_by_expression(self, column_name: str, expr: Expression[Any] | str) -> Schema.Builder:
            return self._add_column(
                _Column(column_name, expression=_to_expression_fragment(expr, self._schema._columns))
            )

        def column_by_metadata(
            self, column_name: str, data_type: DataType | str, metadata_key: str | None = None, is_virtual: bool = False
        ) -> Schema.Builder:
            return self._add_column(
                _Column(column_name, _to_type_fragment(data_type), None, True, metadata_key, is_virtual)
            )

        def watermark(self, column_name: str, watermark_expr: Expression[Any] | str) -> Schema.Builder:
            if self._schema._watermark:
                raise ValidationException("a schema can have only one watermark")
            self._schema._watermark = column_name, _to_expression_fragment(watermark_expr, self._schema._columns)
            return self

        def primary_key(self, *column_names: str) -> Schema.Builder:
            return self.primary_key_named("_".join(["PK", *column_names]), *column_names)

        def primary_key_named(self, constraint_name: str, *column_names: str) -> Schema.Builder:
            if self._schema._key or not column_names:
                raise ValidationException("a schema can have one primary key, of one column or more")
            self._schema._key = constraint_name, column_names
            return self

        def build(self) -> Schema:
            return self._schema._copy_with(_columns=list(self._schema._columns))


def resolve_schema(fields: Sequence[ColumnInfo], declared: Schema | None = None) -> ResolvedSchema:
    """Combines the engine's columns with the expressions, metadata keys and constraints of `declared`."""
    declarations = {column.name: column for column in (declared._columns if declared else ())}
    resolved = ResolvedSchema()
    for name, sql, time in fields:
        declaration, data_type = declarations.get(name), _parse_type(sql)
        column: Column = PhysicalColumn(name, data_type)
        if declaration and declaration.expression:
            column = Column.computed(name, ResolvedExpression(declaration.expression.sql, data_type))
        elif declaration and declaration.is_metadata:
            column = Column.metadata(name, data_type, declaration.metadata_key, declaration.is_virtual)
        resolved._columns.append(column._copy_with(_time=time))
        if declared and declared._watermark and declared._watermark[0] == name:
            resolved._watermarks.append(WatermarkSpec(name, ResolvedExpression(declared._watermark[1].sql, data_type)))
    resolved._key = UniqueConstraint(*declared._key) if declared and declared._key else None
    return resolved
