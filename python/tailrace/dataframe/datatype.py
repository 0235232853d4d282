"""Column types under Arrow's names, and their inference from type hints."""

from __future__ import annotations

import datetime as dt
import decimal
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tailrace.dataframe._arguments import check_type, raise_as_value_error
from tailrace.table import types
from tailrace.table.types import DataTypes

__all__ = ["DataType"]

_TYPES_BY_HINT: dict[Any, types.DataType] = {
    bool: DataTypes.BOOLEAN(),
    int: DataTypes.BIGINT(),
    float: DataTypes.DOUBLE(),
    str: DataTypes.STRING(),
    bytes: DataTypes.BYTES(),
    bytearray: DataTypes.BYTES(),
    decimal.Decimal: DataTypes.DECIMAL(38, 18),
    dt.date: DataTypes.DATE(),
    dt.time: DataTypes.TIME(3),
    dt.datetime: DataTypes.TIMESTAMP(),
}


def _create_factory(table_type: types.DataType) -> staticmethod[[], DataType]:
    return staticmethod(lambda: DataType(table_type))


@dataclass(frozen=True, repr=False)
class DataType:
    _table_type: types.DataType

    def __post_init__(self) -> None:
        if self._table_type == DataTypes.NULL().not_null():
            raise ValueError("the type of NULL cannot be NOT NULL")

    def __repr__(self) -> str:
        return f"DataType({self._table_type!r})"

    def not_null(self) -> DataType:
        return DataType(self._table_type.not_null())

    def nullable(self) -> DataType:
        return DataType(self._table_type.nullable())

    null = _create_factory(DataTypes.NULL())
    bool = _create_factory(DataTypes.BOOLEAN())
    int8 = _create_factory(DataTypes.TINYINT())
    int16 = _create_factory(DataTypes.SMALLINT())
    int32 = _create_factory(DataTypes.INT())
    int64 = _create_factory(DataTypes.BIGINT())
    float32 = _create_factory(DataTypes.FLOAT())
    float64 = _create_factory(DataTypes.DOUBLE())
    string = _create_factory(DataTypes.STRING())
    binary = _create_factory(DataTypes.BYTES())
    date = _create_factory(DataTypes.DATE())

    @staticmethod
    def decimal(precision: int, scale: int) -> DataType:
        return DataType(DataTypes.DECIMAL(precision, scale))

    @staticmethod
    def fixed_size_string(length: int) -> DataType:
        return DataType(DataTypes.CHAR(length))

    @staticmethod
    def fixed_size_binary(length: int) -> DataType:
        return DataType(DataTypes.BINARY(length))

    @staticmethod
    def time(precision: int = 0) -> DataType:
        return DataType(DataTypes.TIME(precision))

    @staticmethod
    def timestamp(precision: int = 6) -> DataType:
        return DataType(DataTypes.TIMESTAMP(precision))

    @staticmethod
    def timestamp_ltz(precision: int = 6) -> DataType:
        return DataType(DataTypes.TIMESTAMP_LTZ(precision))

    @staticmethod
    def list(dtype: DataType) -> DataType:
        return DataType(DataTypes.ARRAY(unwrap_type(dtype, "dtype")))

    @staticmethod
    def map(key_type: DataType, value_type: DataType) -> DataType:
        return DataType(DataTypes.MAP(unwrap_type(key_type, "key_type"), unwrap_type(value_type, "value_type")))

    @staticmethod
    def struct(fields: Mapping[str, DataType] | Iterable[tuple[str, DataType]]) -> DataType:
        pairs = fields.items() if isinstance(fields, Mapping) else fields
        return DataType(DataTypes.ROW([DataTypes.FIELD(name, unwrap_type(dtype, name)) for name, dtype in pairs]))


def unwrap_type(dtype: DataType, parameter: str) -> types.DataType:
    return check_type(dtype, parameter, DataType)._table_type


def convert_hint(hint: Any, enclosing_hints: tuple[Any, ...] = ()) -> types.DataType:
    """The type is NOT NULL unless the hint admits None."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return DataTypes.STRING()
    if origin is typing.Union and len(arguments) == 2 and type(None) in arguments:
        return convert_hint(arguments[arguments[0] is type(None)], enclosing_hints).nullable()
    if (origin, len(arguments)) in ((list, 1), (dict, 2)):
        children = [convert_hint(argument, enclosing_hints) for argument in arguments]
        return types.ArrayType(children[0], False) if origin is list else types.MapType(children[0], children[1], False)
    if hasattr(hint, "__optional_keys__") and hint not in enclosing_hints:  # A TypedDict.
        row = types.RowType(nullable=False)
        for name, field_hint in typing.get_type_hints(hint).items():
            field_type = convert_hint(field_hint, (*enclosing_hints, hint))
            row.add(name, field_type.nullable() if name in hint.__optional_keys__ else field_type)
        return row
    if isinstance(hint, type) and hint in _TYPES_BY_HINT:
        return _TYPES_BY_HINT[hint].not_null()
    raise TypeError(f"the type hint {hint!r} has no SQL type; pass a DataType")


def resolve_type(dtype: Any) -> types.DataType:
    """Takes a DataType, the SQL of a type, or a type hint."""
    if isinstance(dtype, str):
        with raise_as_value_error():
            return types._to_data_type(dtype)
    return dtype._table_type if isinstance(dtype, DataType) else convert_hint(dtype)
