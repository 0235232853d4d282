"""The legacy schema class: field names and types."""

from __future__ import annotations

from collections.abc import Sequence

from tailrace._core.exceptions import IllegalArgumentError
from tailrace.table._value_object import ValueObject
from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.types import DataType, RowType

__all__ = ["TableSchema"]


class TableSchema(ValueObject):
    def __init__(self, field_names: Sequence[str] | None = None, data_types: Sequence[DataType] | None = None) -> None:
        self._schema = ResolvedSchema.physical(field_names or (), data_types or ())

    def copy(self) -> TableSchema:
        return self._copy_with()

    def get_field_data_types(self) -> list[DataType]:
        return self._schema.get_column_data_types()

    def get_field_data_type(self, field: int | str) -> DataType | None:
        if not isinstance(field, int | str):
            raise TypeError(f"field must be an index or a name, not {field!r}")
        column = self._schema.get_column(field)
        return column.get_data_type() if column else None

    def get_field_count(self) -> int:
        return self._schema.get_column_count()

    def get_field_names(self) -> list[str]:
        return self._schema.get_column_names()

    def get_field_name(self, field_index: int) -> str | None:
        column = self._schema.get_column(field_index)
        return column.get_name() if column else None

    def to_row_data_type(self) -> RowType:
        return self._schema.to_source_row_data_type()

    def __repr__(self) -> str:
        lines = [f"{column._name}: {column._describe_type()}" for column in self._schema._columns]
        for spec in self._schema._watermarks:
            lines.append(f"WATERMARK FOR {spec._column}: {spec._expression._type._to_sql()} AS {spec._expression}")
        if key := self._schema._key:
            lines.append(f"CONSTRAINT {key._name} PRIMARY KEY ({', '.join(key._columns)})")
        return "root\n" + "".join(f" |-- {line}\n" for line in lines)

    @classmethod
    def builder(cls) -> TableSchema.Builder:
        return TableSchema.Builder()

    class Builder:
        def __init__(self) -> None:
            self._fields: dict[str, DataType] = {}

        def field(self, name: str, data_type: DataType) -> TableSchema.Builder:
            if name in self._fields:
                raise IllegalArgumentError(f"there is already a field named '{name}'")
            self._fields[name] = data_type
            return self

        def build(self) -> TableSchema:
            return TableSchema(list(self._fields), list(self._fields.values()))
