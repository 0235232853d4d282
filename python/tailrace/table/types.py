"""SQL data types."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any, ClassVar, Self

from tailrace._core.exceptions import TypeAssertionError, ValueAssertionError
from tailrace._core.sql import PICKLED_TYPE_SQL, ParsedType, parse_type, quote_identifier, quote_string
from tailrace.common._conversions import to_fields
from tailrace.common.types import Row, RowKind
from tailrace.table import _type_conversions as conversions

__all__ = ["DataTypes", "Row", "RowKind", "UserDefinedType"]

_MAX_LENGTH = 0x7FFFFFFF
_INTERVAL_UNITS = (("YEAR", "MONTH"), ("DAY", "HOUR", "MINUTE", "SECOND"))


class DataType(conversions.Conversion):
    _keyword: ClassVar[str] = ""

    def __init__(self, nullable: bool = True) -> None:
        self._nullable = nullable

    def _get_parameters(self) -> tuple[Any, ...]:
        return ()

    def _to_nullable_sql(self) -> str:
        parameters = ", ".join(map(str, self._get_parameters()))
        return (self._keyword or self.type_name()) + (f"({parameters})" if parameters else "")

    def _to_sql(self) -> str:
        return self._to_nullable_sql() + ("" if self._nullable else " NOT NULL")

    def _with_nullable(self, nullable: bool) -> Self:
        copied = copy.copy(self)
        copied._nullable = nullable
        return copied

    def not_null(self) -> Self:
        return self._with_nullable(False)

    def nullable(self) -> Self:
        return self._with_nullable(True)

    @classmethod
    def type_name(cls) -> str:
        return cls.__name__.removesuffix("Type").upper()

    def bridged_to(self, conversion_cls: object) -> Self:
        """Returns the same type: conversion classes exist only on a JVM."""
        return self

    def __str__(self) -> str:
        return self.type_name()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join([*map(repr, self._get_parameters()), str(self._nullable).lower()])})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DataType) and self._to_sql() == other._to_sql()

    def __hash__(self) -> int:
        return hash(self._to_sql())


def _require_range(value: int, min_value: int, max_value: int, description: str) -> int:
    if not isinstance(value, int) or not min_value <= value <= max_value:
        raise ValueAssertionError(f"{description} must be from {min_value} to {max_value}, not {value!r}")
    return value


class AtomicType(DataType): ...


class NullType(AtomicType): ...


class BooleanType(AtomicType): ...


class DateType(AtomicType, conversions.DateConversion): ...


class UuidType(AtomicType): ...


class VariantType(AtomicType): ...


class BitmapType(AtomicType): ...


class RawType(DataType):
    """The pickled records of a stream with no declared type."""

    def _to_nullable_sql(self) -> str:
        return PICKLED_TYPE_SQL

    def _decode(self, encoded: bytes) -> Any:
        import pickle

        return pickle.loads(encoded)


class NumericType(AtomicType): ...


class IntegralType(NumericType): ...


class TinyIntType(IntegralType): ...


class SmallIntType(IntegralType): ...


class IntType(IntegralType): ...


class BigIntType(IntegralType): ...


class FractionalType(NumericType): ...


class FloatType(FractionalType): ...


class DoubleType(FractionalType): ...


class DecimalType(FractionalType):
    def __init__(self, precision: int = 10, scale: int = 0, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.precision = _require_range(precision, 1, 38, "a DECIMAL's precision")
        self.scale = _require_range(scale, 0, precision, "a DECIMAL's scale")

    def _get_parameters(self) -> tuple[Any, ...]:
        return self.precision, self.scale


class _SizedType(AtomicType):
    _unbounded_keyword: ClassVar[str] = ""

    def __init__(self, length: int = 1, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.length = _require_range(length, 0, _MAX_LENGTH, "a length")

    def _get_parameters(self) -> tuple[Any, ...]:
        return (self.length,)

    def _to_nullable_sql(self) -> str:
        return (
            self._unbounded_keyword
            if self._unbounded_keyword and self.length == _MAX_LENGTH
            else super()._to_nullable_sql()
        )


class CharType(_SizedType): ...


class BinaryType(_SizedType): ...


class VarCharType(_SizedType):
    _unbounded_keyword = "STRING"


class VarBinaryType(_SizedType):
    _unbounded_keyword = "BYTES"


class _TemporalType(AtomicType):
    def __init__(self, precision: int | None = None, nullable: bool = True) -> None:
        super().__init__(nullable)
        default = 0 if isinstance(self, TimeType) else 6
        self.precision = _require_range(default if precision is None else precision, 0, 9, "the precision of a time")

    def _get_parameters(self) -> tuple[Any, ...]:
        return (self.precision,)


class TimeType(_TemporalType, conversions.TimeConversion): ...


class TimestampType(_TemporalType, conversions.TimestampConversion): ...


class LocalZonedTimestampType(_TemporalType, conversions.LocalZonedTimestampConversion):
    _keyword = "TIMESTAMP_LTZ"


class ZonedTimestampType(_TemporalType, conversions.ZonedTimestampConversion):
    """As in Flink, no table can have this type."""

    def _to_nullable_sql(self) -> str:
        return f"TIMESTAMP({self.precision}) WITH TIME ZONE"


class _IntervalType(AtomicType):
    def __init__(self, resolution: Enum, precisions: dict[str, int], nullable: bool) -> None:
        """`precisions` has those of the units that take one."""
        super().__init__(nullable)
        self.resolution, self._precisions = resolution, precisions

    def _to_nullable_sql(self) -> str:
        units = self.resolution.name.split("_TO_")
        return "INTERVAL " + " TO ".join(
            f"{unit}({self._precisions[unit]})" if unit in self._precisions else unit for unit in units
        )


class YearMonthIntervalType(_IntervalType):
    YearMonthResolution = Enum(
        "YearMonthResolution", "YEAR MONTH YEAR_TO_MONTH", qualname="YearMonthIntervalType.YearMonthResolution"
    )
    DEFAULT_PRECISION = 2

    def __init__(self, resolution: Enum | int, precision: int = DEFAULT_PRECISION, nullable: bool = True) -> None:
        self.precision = _require_range(precision, 1, 4, "the precision of a year")
        super().__init__(self.YearMonthResolution(resolution), {"YEAR": precision}, nullable)


class DayTimeIntervalType(_IntervalType, conversions.DurationConversion):
    DayTimeResolution = Enum(
        "DayTimeResolution",
        "DAY DAY_TO_HOUR DAY_TO_MINUTE DAY_TO_SECOND HOUR HOUR_TO_MINUTE HOUR_TO_SECOND MINUTE MINUTE_TO_SECOND SECOND",
        qualname="DayTimeIntervalType.DayTimeResolution",
    )
    DEFAULT_DAY_PRECISION = 2
    DEFAULT_FRACTIONAL_PRECISION = 6

    def __init__(
        self,
        resolution: Enum,
        day_precision: int = DEFAULT_DAY_PRECISION,
        fractional_precision: int = DEFAULT_FRACTIONAL_PRECISION,
        nullable: bool = True,
    ) -> None:
        self.day_precision = _require_range(day_precision, 1, 6, "the precision of a day")
        self.fractional_precision = _require_range(fractional_precision, 0, 9, "the precision of a second")
        super().__init__(resolution, {"DAY": day_precision, "SECOND": fractional_precision}, nullable)


class Resolution:
    IntervalUnit = Enum(
        "IntervalUnit", "SECOND MINUTE HOUR DAY MONTH YEAR", start=0, qualname="Resolution.IntervalUnit"
    )

    def __init__(self, unit: Enum, precision: int = -1) -> None:
        self.unit, self.precision = unit, precision

    def __str__(self) -> str:
        return self.unit.name if self.precision < 0 else f"{self.unit.name}({self.precision})"


class _CollectionType(DataType):
    def _to_nullable_sql(self) -> str:
        return f"{self._keyword}<{', '.join(child._to_sql() for child in self._get_parameters())}>"

    def need_conversion(self) -> bool:
        return any(child.need_conversion() for child in self._get_parameters())


class _ElementsType(_CollectionType):
    def __init__(self, element_type: DataType, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.element_type = _to_data_type(element_type)

    def _get_parameters(self) -> tuple[Any, ...]:
        return (self.element_type,)

    def _encode(self, value: Any) -> Any:
        return list(map(self.element_type.to_sql_type, value)) if self.need_conversion() else value

    def _decode(self, encoded: Any) -> Any:
        return list(map(self.element_type.from_sql_type, encoded)) if self.need_conversion() else encoded


class ArrayType(_ElementsType):
    _keyword = "ARRAY"


class ListViewType(ArrayType): ...


class MultisetType(_ElementsType):
    _keyword = "MULTISET"


class MapType(_CollectionType):
    _keyword = "MAP"

    def __init__(self, key_type: DataType, value_type: DataType, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.key_type = _to_data_type(key_type)
        self.value_type = _to_data_type(value_type)

    def _get_parameters(self) -> tuple[Any, ...]:
        return self.key_type, self.value_type

    def _encode(self, value: Any) -> Any:
        return {self.key_type.to_sql_type(key): self.value_type.to_sql_type(item) for key, item in value.items()}

    def _decode(self, encoded: Any) -> Any:
        return {self.key_type.from_sql_type(key): self.value_type.from_sql_type(item) for key, item in encoded.items()}


class MapViewType(MapType): ...


class RowField:
    def __init__(self, name: str, data_type: DataType, description: str | None = None) -> None:
        if not isinstance(name, str):
            raise TypeAssertionError(f"the name of a field must be a str, not {name!r}")
        self.name = name
        self.data_type = _to_data_type(data_type)
        self.description = "..." if description is None else description

    def need_conversion(self) -> bool:
        return self.data_type.need_conversion()

    def to_sql_type(self, obj: Any) -> Any:
        return self.data_type.to_sql_type(obj)

    def from_sql_type(self, obj: Any) -> Any:
        return self.data_type.from_sql_type(obj)

    def __str__(self) -> str:
        return f"RowField({self.name}, {self.data_type})"

    def __repr__(self) -> str:
        return f"RowField({self.name}, {self.data_type!r}, {self.description})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RowField) and vars(self) == vars(other)


class RowType(DataType):
    def __init__(self, fields: Sequence[RowField] | None = None, nullable: bool = True) -> None:
        super().__init__(nullable)
        self.fields = list(fields or ())
        if not all(isinstance(field, RowField) for field in self.fields):
            raise TypeAssertionError("a ROW takes a list of DataTypes.FIELD(name, type)")

    def add(self, field: RowField | str, data_type: DataType | None = None) -> Self:
        if isinstance(field, str) and data_type is None:
            raise ValueError(f"the field '{field}' needs a type")
        self.fields.append(RowField(field, data_type) if isinstance(field, str) and data_type is not None else field)  # type: ignore[arg-type]
        return self

    @property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    def field_names(self) -> list[str]:
        return self.names

    def field_types(self) -> list[DataType]:
        return [field.data_type for field in self.fields]

    def _to_nullable_sql(self) -> str:
        return (
            f"ROW<{', '.join(f'{quote_identifier(field.name)} {field.data_type._to_sql()}' for field in self.fields)}>"
        )

    def _encode(self, value: Any) -> tuple[Any, ...]:
        """The number of the row's kind, followed by its fields."""
        values = value if isinstance(value, tuple | list) else to_fields(value, self.names)
        if values is NotImplemented:
            raise ValueError(f"{value!r} is not a row with the fields {self.names}")
        kind = value.get_row_kind() if isinstance(value, Row) else RowKind.INSERT
        return kind.value, *map(RowField.to_sql_type, self.fields, values, strict=True)

    def _decode(self, encoded: Any) -> Row:
        """Takes the fields alone."""
        if isinstance(encoded, Row):
            return encoded
        row = Row(*map(RowField.from_sql_type, self.fields, encoded, strict=True))
        row.set_field_names(self.names)
        return row

    def __iter__(self) -> Iterator[RowField]:
        return iter(self.fields)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, str):
            return {field.name: field for field in self.fields}[key]
        return RowType(self.fields[key]) if isinstance(key, slice) else self.fields[key]

    def __repr__(self) -> str:
        return f"RowType({','.join(map(repr, self.fields))})"


class StructuredType(RowType):
    def __init__(self, class_name: str, fields: Sequence[RowField], nullable: bool = True) -> None:
        super().__init__(fields, nullable)
        self.class_name = class_name

    def _to_nullable_sql(self) -> str:
        fields = super()._to_nullable_sql().removeprefix("ROW<")
        return f"STRUCTURED<{quote_string(self.class_name)}{', ' * bool(self.fields)}{fields}"


class UserDefinedType(DataType):
    """Lets from_elements take a program's own objects, which the table holds as values of `sql_type()`. A class whose
    attribute `__UDT__` is such a type needs no schema."""

    @classmethod
    def type_name(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def sql_type(cls) -> DataType:
        raise NotImplementedError(f"{cls.__name__} must implement the class method sql_type()")

    @classmethod
    def module(cls) -> str:
        return cls.__module__

    def serialize(self, obj: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must implement serialize(obj)")

    def deserialize(self, datum: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must implement deserialize(datum)")

    def _encode(self, value: Any) -> Any:
        return self.sql_type().to_sql_type(self.serialize(value))

    def _decode(self, encoded: Any) -> Any:
        return self.deserialize(self.sql_type().from_sql_type(encoded))

    def _to_nullable_sql(self) -> str:
        return self.sql_type()._to_nullable_sql()


class DataTypes:
    """Factories for all types. Where the parameters equal the constructor's, the factory is the class."""

    NULL = NullType
    BOOLEAN = BooleanType
    TINYINT = TinyIntType
    SMALLINT = SmallIntType
    INT = IntType
    BIGINT = BigIntType
    FLOAT = FloatType
    DOUBLE = DoubleType
    DECIMAL = DecimalType
    CHAR = CharType
    VARCHAR = VarCharType
    BINARY = BinaryType
    VARBINARY = VarBinaryType
    UUID = UuidType
    VARIANT = VariantType
    BITMAP = BitmapType
    DATE = DateType
    TIME = TimeType
    TIMESTAMP = TimestampType
    TIMESTAMP_LTZ = TIMESTAMP_WITH_LOCAL_TIME_ZONE = LocalZonedTimestampType
    ARRAY = ArrayType
    LIST_VIEW = ListViewType
    MULTISET = MultisetType
    MAP = MapType
    MAP_VIEW = MapViewType
    FIELD = RowField

    @staticmethod
    def STRING(nullable: bool = True) -> VarCharType:
        return VarCharType(_MAX_LENGTH, nullable)

    @staticmethod
    def BYTES(nullable: bool = True) -> VarBinaryType:
        return VarBinaryType(_MAX_LENGTH, nullable)

    @staticmethod
    def ROW(row_fields: Sequence[RowField] = (), nullable: bool = True) -> RowType:
        return RowType(row_fields, nullable)

    @staticmethod
    def YEAR(precision: int = 2) -> Resolution:
        return Resolution(Resolution.IntervalUnit.YEAR, precision)

    @staticmethod
    def MONTH() -> Resolution:
        return Resolution(Resolution.IntervalUnit.MONTH)

    @staticmethod
    def DAY(precision: int = 2) -> Resolution:
        return Resolution(Resolution.IntervalUnit.DAY, precision)

    @staticmethod
    def HOUR() -> Resolution:
        return Resolution(Resolution.IntervalUnit.HOUR)

    @staticmethod
    def MINUTE() -> Resolution:
        return Resolution(Resolution.IntervalUnit.MINUTE)

    @staticmethod
    def SECOND(precision: int = 6) -> Resolution:
        return Resolution(Resolution.IntervalUnit.SECOND, precision)

    @staticmethod
    def INTERVAL(upper_resolution: Resolution, lower_resolution: Resolution | None = None) -> DataType:
        resolutions = [resolution for resolution in (upper_resolution, lower_resolution) if resolution]
        units = [resolution.unit.name for resolution in resolutions]
        if not any(units == [unit for unit in group if unit in units] for group in _INTERVAL_UNITS):
            raise ValueError(f"there is no INTERVAL {' TO '.join(units)}")
        return _create_interval_type(" TO ".join(map(str, resolutions)))


def _create_interval_type(fields: str) -> DataType:
    """`fields` is SQL, such as `DAY(3) TO SECOND`."""
    name = re.sub(r"\(.*?\)", "", fields).strip().replace(" ", "_")
    precisions = {unit: int(digits) for unit, digits in re.findall(r"(\w+)\((\d+)\)", fields)}
    if name.startswith(("YEAR", "MONTH")):
        return YearMonthIntervalType(YearMonthIntervalType.YearMonthResolution[name], precisions.get("YEAR", 2))
    resolution = DayTimeIntervalType.DayTimeResolution[name]
    return DayTimeIntervalType(resolution, precisions.get("DAY", 2), precisions.get("SECOND", 6))


def _convert_parsed_type(parsed: ParsedType) -> DataType:
    children = [_convert_parsed_type(child) for child in parsed.children]
    data_type: DataType
    if parsed.sql == PICKLED_TYPE_SQL:
        data_type = RawType()
    elif parsed.keyword in ("ROW", "STRUCTURED"):
        fields = [RowField(*field) for field in zip(parsed.field_names, children, strict=True)]
        class_name = re.match(r"STRUCTURED<'((?:[^']|'')*)'", parsed.sql)
        data_type = StructuredType(class_name[1].replace("''", "'"), fields) if class_name else RowType(fields)
    elif parsed.keyword == "INTERVAL":
        data_type = _create_interval_type(parsed.sql.removeprefix("INTERVAL ").removesuffix(" NOT NULL"))
    else:
        data_type = getattr(DataTypes, parsed.keyword)(*(children or parsed.get_parameters()))
    return data_type if parsed.is_nullable else data_type.not_null()


@lru_cache(maxsize=1024)
def _parse_type(text: str) -> DataType:
    return _convert_parsed_type(parse_type(text))


def _to_data_type(value: DataType | str) -> DataType:
    if isinstance(value, str):
        return copy.deepcopy(_parse_type(value))
    if not isinstance(value, DataType):
        raise TypeAssertionError(f"expected a type, such as DataTypes.INT() or 'INT', not {value!r}")
    return value


def _to_type_sql(value: DataType | str) -> str:
    return _to_data_type(value)._to_sql()
