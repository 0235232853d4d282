"""Drops and replaces NULL and NaN."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from operator import and_
from typing import Any

from tailrace.dataframe._arguments import check_columns_exist, check_type
from tailrace.table import types
from tailrace.table.expression import Expression
from tailrace.table.expressions import col, lit
from tailrace.table.table import Table

Predicate = Callable[[Expression[Any]], Expression[Any]]

# The column types that a value of each class can fill.
_FILLED_TYPES: dict[type, tuple[type, ...]] = {
    type(None): (types.AtomicType,),
    bool: (types.BooleanType,),
    int: (types.NumericType,),
    float: (types.FractionalType,),
    Decimal: (types.DecimalType,),
    str: (types.CharType, types.VarCharType),
    bytes: (types.BinaryType, types.VarBinaryType),
    bytearray: (types.BinaryType, types.VarBinaryType),
    date: (types.DateType,),
    time: (types.TimeType,),
    datetime: (types.TimestampType, types.LocalZonedTimestampType),
    timedelta: (types.DayTimeIntervalType,),
}


def select_types(table: Table, subset: list[str] | None, only_floats: bool = False) -> dict[str, types.DataType]:
    """The type of each column in `subset`, which defaults to all columns."""
    for name in check_type([] if subset is None else subset, "subset", list):
        check_columns_exist(table, [check_type(name, "a name in subset", str)], "subset")
    return {
        column.get_name(): column.get_data_type()
        for column in table.get_resolved_schema().get_columns()
        if (subset is None or column.get_name() in subset)
        and (not only_floats or isinstance(column.get_data_type(), types.FloatType | types.DoubleType))
    }


def keep_rows(table: Table, columns: dict[str, types.DataType], is_present: Predicate) -> Table:
    return table.filter(reduce(and_, (is_present(col(name)) for name in columns))) if columns else table


def fill_columns(table: Table, columns: dict[str, types.DataType], is_missing: Predicate, value: Any) -> Table:
    """Skips the columns whose type cannot hold `value`."""
    replacements = [
        is_missing(col(name))
        .then(lit(value).cast(data_type.nullable() if value is None else data_type), col(name))
        .alias(name)
        for name, data_type in columns.items()
        if isinstance(data_type, _FILLED_TYPES.get(type(value), ()))
    ]
    return table.add_or_replace_columns(*replacements) if replacements else table
