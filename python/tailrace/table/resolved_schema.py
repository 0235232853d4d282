"""A table's columns with their types, and its watermark and key."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Self

from tailrace._core.sql import quote_identifier, quote_string
from tailrace.table._value_object import ValueObject
from tailrace.table.resolved_expression import ResolvedExpression
from tailrace.table.types import DataType, RawType, RowField, RowType

_TIME_ATTRIBUTE_SUFFIXES = ("", " *ROWTIME*", " *PROCTIME*")


class Column(ValueObject):
    def __init__(self, name: str, data_type: DataType, time: int = 0) -> None:
        self._name = name
        self._type = data_type
        self._time = time
        self._comment: str | None = None

    @staticmethod
    def physical(name: str, data_type: DataType) -> PhysicalColumn:
        return PhysicalColumn(name, data_type)

    @staticmethod
    def computed(name: str, resolved_expression: ResolvedExpression) -> ComputedColumn:
        return ComputedColumn(name, resolved_expression.get_output_data_type())._copy_with(
            _expression=resolved_expression
        )

    @staticmethod
    def metadata(name: str, data_type: DataType, metadata_key: str | None, is_virtual: bool) -> MetadataColumn:
        return MetadataColumn(name, data_type)._copy_with(_key=metadata_key, _virtual=is_virtual)

    def with_comment(self, comment: str | None) -> Self:
        return self._copy_with(_comment=comment)

    def copy(self, new_type: DataType) -> Self:
        return self._copy_with(_type=new_type)

    def rename(self, new_name: str) -> Self:
        return self._copy_with(_name=new_name)

    def is_physical(self) -> bool:
        return isinstance(self, PhysicalColumn)

    def is_persisted(self) -> bool:
        return self.is_physical()

    def get_data_type(self) -> DataType:
        return self._type

    def get_name(self) -> str:
        return self._name

    def get_comment(self) -> str | None:
        return self._comment

    def explain_extras(self) -> str | None:
        return None

    def _describe_type(self) -> str:
        type_text = "RAW('[B', '...')" if isinstance(self._type, RawType) else self._type._to_sql()
        return " ".join(filter(None, [type_text + _TIME_ATTRIBUTE_SUFFIXES[self._time], self.explain_extras()]))

    def __str__(self) -> str:
        comment = "" if self._comment is None else f" COMMENT {quote_string(self._comment)}"
        return f"{quote_identifier(self._name)} {self._describe_type()}{comment}"

    as_summary_string = __str__


class _ConcreteColumn(Column):
    def copy(self, new_data_type: DataType) -> Self:
        """PyFlink's subclasses use another parameter name than their base class."""
        return super().copy(new_data_type)


class PhysicalColumn(_ConcreteColumn):
    pass


class ComputedColumn(_ConcreteColumn):
    _expression: ResolvedExpression

    def get_expression(self) -> ResolvedExpression:
        return self._expression

    def explain_extras(self) -> str:
        return f"AS {self._expression}"


class MetadataColumn(_ConcreteColumn):
    _key: str | None
    _virtual: bool

    def is_virtual(self) -> bool:
        return self._virtual

    def is_persisted(self) -> bool:
        return not self._virtual

    def get_metadata_key(self) -> str | None:
        return self._key

    def explain_extras(self) -> str:
        return (
            "METADATA" + ("" if self._key is None else f" FROM {quote_string(self._key)}") + " VIRTUAL" * self._virtual
        )


class WatermarkSpec(ValueObject):
    def __init__(self, column: str, expression: ResolvedExpression) -> None:
        self._column = column
        self._expression = expression

    @staticmethod
    def of(rowtime_attribute: str, watermark_expression: ResolvedExpression) -> WatermarkSpec:
        return WatermarkSpec(rowtime_attribute, watermark_expression)

    def get_rowtime_attribute(self) -> str:
        return self._column

    def get_watermark_expression(self) -> ResolvedExpression:
        return self._expression

    def __str__(self) -> str:
        return (
            f"WATERMARK FOR {quote_identifier(self._column)}: {self._expression._type._to_sql()} AS {self._expression}"
        )

    as_summary_string = __str__


class Constraint(ValueObject):
    class ConstraintType(Enum):
        PRIMARY_KEY = 0
        UNIQUE_KEY = 1

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self._name = name
        self._columns = list(columns)

    def get_name(self) -> str:
        return self._name

    def is_enforced(self) -> bool:
        return False

    def get_type(self) -> Constraint.ConstraintType:
        return Constraint.ConstraintType.PRIMARY_KEY

    def __str__(self) -> str:
        columns = ", ".join(map(quote_identifier, self._columns))
        return f"CONSTRAINT {quote_identifier(self._name)} PRIMARY KEY ({columns}) NOT ENFORCED"

    as_summary_string = __str__


class UniqueConstraint(Constraint):
    @staticmethod
    def primary_key(name: str, columns: Sequence[str]) -> UniqueConstraint:
        return UniqueConstraint(name, columns)

    def get_columns(self) -> list[str]:
        return list(self._columns)

    def get_type_string(self) -> str:
        return "PRIMARY KEY"


class ResolvedSchema(ValueObject):
    def __init__(
        self,
        columns: Sequence[Column] | None = None,
        watermark_specs: Sequence[WatermarkSpec] | None = None,
        primary_key: UniqueConstraint | None = None,
    ) -> None:
        self._columns = list(columns or ())
        self._watermarks = list(watermark_specs or ())
        self._key = primary_key

    @staticmethod
    def of(columns: Sequence[Column]) -> ResolvedSchema:
        return ResolvedSchema(columns)

    @staticmethod
    def physical(column_names: Sequence[str], column_data_types: Sequence[DataType]) -> ResolvedSchema:
        return ResolvedSchema([PhysicalColumn(*pair) for pair in zip(column_names, column_data_types, strict=True)])

    def get_column_count(self) -> int:
        return len(self._columns)

    def get_columns(self) -> list[Column]:
        return list(self._columns)

    def get_column_names(self) -> list[str]:
        return [column._name for column in self._columns]

    def get_column_data_types(self) -> list[DataType]:
        return [column._type for column in self._columns]

    def get_column(self, column_index_or_name: int | str) -> Column | None:
        matches = (
            column for index, column in enumerate(self._columns) if column_index_or_name in (index, column._name)
        )
        return next(matches, None)

    def get_watermark_specs(self) -> list[WatermarkSpec]:
        return list(self._watermarks)

    def get_primary_key(self) -> UniqueConstraint | None:
        return self._key

    def get_primary_key_indexes(self) -> list[int]:
        return [self.get_column_names().index(name) for name in (self._key._columns if self._key else ())]

    def _to_row_type(self, predicate: Callable[[Column], bool]) -> RowType:
        return RowType(
            [RowField(column._name, column._type) for column in self._columns if predicate(column)], nullable=False
        )

    def to_source_row_data_type(self) -> RowType:
        return self._to_row_type(lambda column: True)

    def to_physical_row_data_type(self) -> RowType:
        return self._to_row_type(lambda column: column.is_physical())

    def to_sink_row_data_type(self) -> RowType:
        return self._to_row_type(lambda column: column.is_persisted())

    def __str__(self) -> str:
        parts = [*self._columns, *self._watermarks, *([self._key] if self._key else [])]
        return "(\n" + ",\n".join(f"  {part}" for part in parts) + "\n)"
