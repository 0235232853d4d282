"""Type inference and validation for the rows of from_elements."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from tailrace.common._conversions import to_fields
from tailrace.common.time import Instant
from tailrace.common.types import Row
from tailrace.table import types
from tailrace.table.types import ArrayType, DataType, DataTypes, MapType, RowField, RowType

# A class comes before its bases.
_INFERRED_TYPES: list[tuple[type | tuple[type, ...], DataType]] = [
    (bool, DataTypes.BOOLEAN()),
    (int, DataTypes.BIGINT()),
    (float, DataTypes.DOUBLE()),
    (str, DataTypes.STRING()),
    ((bytes, bytearray), DataTypes.BYTES()),
    (Decimal, DataTypes.DECIMAL(38, 18)),
    ((datetime, Instant), DataTypes.TIMESTAMP_LTZ()),
    (date, DataTypes.DATE()),
    (time, DataTypes.TIME()),
    (timedelta, DataTypes.INTERVAL(DataTypes.DAY(), DataTypes.SECOND(3))),
]
_ACCEPTED_CLASSES: list[tuple[type | tuple[type, ...], tuple[type, ...]]] = [
    (types.BooleanType, (bool,)),
    (types.IntegralType, (int,)),
    (types.NumericType, (int, float, Decimal)),
    ((types.CharType, types.VarCharType), (str,)),
    ((types.BinaryType, types.VarBinaryType), (bytes, bytearray)),
    (types.DateType, (date,)),
    (types.TimeType, (time,)),
    ((types.TimestampType, types.LocalZonedTimestampType), (datetime, Instant)),
    (types.MapType, (Mapping, list, tuple)),
]
_INTEGER_BITS: dict[type, int] = {types.TinyIntType: 8, types.SmallIntType: 16, types.IntType: 32}


def _get_field_names(row: Any) -> list[str]:
    if isinstance(row, Mapping):
        return sorted(row)
    if isinstance(row, Row | tuple | list):
        return list(getattr(row, "_fields", None) or (f"_{index + 1}" for index in range(len(row))))
    if hasattr(row, "__dict__"):
        return sorted(vars(row))
    raise TypeError(f"a row must be a tuple, a list, a Row, a dict or an object, not {row!r}")


def to_value_rows(rows: Iterable[Any], names: list[str]) -> list[Sequence[Any]]:
    values = [
        row if type(row) is tuple else tuple(row) if isinstance(row, tuple | list) else _get_field_values(row, names)
        for row in rows
    ]
    for row_number, row in enumerate(values, 1):
        if len(row) != len(names):
            raise ValueError(f"row {row_number} has {len(row)} values for the {len(names)} columns {names}")
    return values


def _get_field_values(row: Any, names: list[str]) -> Sequence[Any]:
    values = to_fields(row, names)
    if values is NotImplemented:
        raise TypeError(f"{row!r} is not a row with the fields {names}; pass a tuple, a list, a Row or a dict")
    return tuple(values)


def _infer_column(values: Sequence[Any], name: str) -> DataType:
    present = [value for value in values if value is not None]
    if not present:
        raise ValueError(f"cannot infer the type of '{name}', which has no value; pass a schema with types")
    if isinstance(user_type := getattr(present[0], "__UDT__", None), types.UserDefinedType):
        return user_type
    samples = {type(value): value for value in present}.values()
    builtin_samples = [sample.tolist() if type(sample).__module__ == "numpy" else sample for sample in samples]
    inferred_types = {
        next((sql for classes, sql in _INFERRED_TYPES if isinstance(sample, classes)), None)
        for sample in builtin_samples
    }
    if len(inferred_types) > 1:
        classes = " and ".join(sorted(type(sample).__name__ for sample in builtin_samples))
        raise TypeError(f"'{name}' has values of {classes}; convert them to one type, or pass a schema with types")
    if (inferred_type := inferred_types.pop()) is not None:
        return inferred_type
    if isinstance(builtin_samples[0], list | array):
        return ArrayType(_infer_column([item for value in present for item in value], name))
    if isinstance(builtin_samples[0], Mapping):
        keys = _infer_column([key for value in present for key in value], name)
        return MapType(keys.not_null(), _infer_column([item for value in present for item in value.values()], name))
    return infer_row_type(present, ())[0]


def infer_row_type(rows: Sequence[Any], column_names: Sequence[str]) -> tuple[RowType, list[Sequence[Any]]]:
    if not rows:
        raise ValueError("cannot infer types from zero rows; pass a schema with types")
    names = _get_field_names(rows[0])
    if isinstance(rows[0], Mapping):
        names = sorted({key for row in rows for key in row})
    if set(column_names) == set(names):
        names = list(column_names)
    if len(column_names) > len(names):
        raise ValueError(f"there are {len(column_names)} names for rows of {len(names)} values")
    values = to_value_rows(rows, names)
    names[: len(column_names)] = column_names
    columns = zip(*values, strict=True)
    return RowType(
        [RowField(name, _infer_column(column, name)) for name, column in zip(names, columns, strict=True)]
    ), values


def _has_user_defined_type(data_type: DataType) -> bool:
    parts = data_type.field_types() if isinstance(data_type, RowType) else data_type._get_parameters()
    return isinstance(data_type, types.UserDefinedType) or any(
        isinstance(child, DataType) and _has_user_defined_type(child) for child in parts
    )


def _serialize_value(value: Any, data_type: DataType) -> Any:
    if value is None or not _has_user_defined_type(data_type):
        return value
    if isinstance(data_type, types.UserDefinedType):
        return _serialize_value(data_type.serialize(value), data_type.sql_type())
    if isinstance(data_type, RowType):
        return tuple(
            map(
                _serialize_value,
                to_value_rows([value], data_type.field_names())[0],
                data_type.field_types(),
                strict=False,
            )
        )
    first, *others = data_type._get_parameters()
    if isinstance(value, Mapping):
        return {
            _serialize_value(key, first): _serialize_value(item, *others) if others else item
            for key, item in value.items()
        }
    return [_serialize_value(item, first) for item in value]


def serialize_rows(values: list[Sequence[Any]], row_type: RowType) -> list[Sequence[Any]]:
    """Replaces each value of a UserDefinedType with its SQL value."""
    return (
        [_serialize_value(row_values, row_type) for row_values in values]
        if _has_user_defined_type(row_type)
        else values
    )


def _verify_limits(column: Sequence[Any], field: RowField) -> None:
    data_type = field.data_type
    if (bit_count := _INTEGER_BITS.get(type(data_type))) is not None:
        min_value, max_value, measure = -(1 << bit_count - 1), (1 << bit_count - 1) - 1, "the value"
        measurements = [value for value in column if type(value) is int]
    elif isinstance(data_type, types._SizedType) and data_type.length < types._MAX_LENGTH:
        min_value, max_value, measure = 0, data_type.length, "a value of length"
        measurements = [len(value) for value in column if isinstance(value, str | bytes | bytearray)]
    else:
        return
    for extreme in (min(measurements), max(measurements)) if measurements else ():
        if not min_value <= extreme <= max_value:
            raise ValueError(f"'{field.name}' is of type {data_type._to_sql()}, but has {measure} {extreme}")


def verify_rows(values: Sequence[Sequence[Any]], row_type: RowType) -> None:
    """Detects common type errors eagerly. The engine detects the others when a job reads the rows."""
    for field, column in zip(row_type.fields, zip(*values, strict=True), strict=False):
        _verify_limits(column, field)
        accepted = next((classes for sql, classes in _ACCEPTED_CLASSES if isinstance(field.data_type, sql)), (object,))
        for value_class, value in {type(value): value for value in column}.items():
            if value is None and not field.data_type._nullable:
                raise ValueError(f"'{field.name}' is NOT NULL, but has a None")
            if (
                value is not None
                and not issubclass(value_class, accepted)
                and not value_class.__module__.startswith(("numpy", "pandas"))
            ):
                raise TypeError(
                    f"'{field.name}' is of type {field.data_type._to_sql()}, but has the {value_class.__name__} "
                    f"{value!r}"
                )
