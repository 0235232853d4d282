"""Applies a declared type to records: coercion, printing, and conversion to and from table columns."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from tailrace._core.sql import PICKLED_TYPE_SQL, ParsedType, parse_type, quote_identifier
from tailrace._native import Task, decode
from tailrace.common import typeinfo as ti
from tailrace.common.time import Instant
from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.types import ROW_KINDS, Row, RowKind, make_row

Converter = Callable[[Any], Any]
_BYTES = Types.PRIMITIVE_ARRAY(Types.BYTE())
_FLOAT = struct.Struct("f")

# ---- Coercion ----


def _round_to_float32(value: Any) -> float:
    try:
        return float(_FLOAT.unpack(_FLOAT.pack(value))[0])
    except OverflowError:
        return math.copysign(math.inf, value)


def _skip_none(convert: Converter) -> Converter:
    return lambda value: None if value is None else convert(value)


def _identity(value: Any) -> Any:
    return value


def _create_fields_coercer(type_info: ti.RowTypeInfo | ti.TupleTypeInfo) -> Converter:
    field_count = len(type_info.get_field_types())
    converted = [
        (index, convert)
        for index, field in enumerate(type_info.get_field_types())
        if (convert := create_coercer(field))
    ]

    def coerce(value: Any) -> Any:
        if isinstance(value, str) or not hasattr(value, "__len__") or len(value) < field_count:
            raise TypeError(f"{value!r} does not have the {field_count} fields of its declared type, {type_info}")
        values = list(value)[:field_count]  # PyFlink serializes only the declared fields.
        for index, convert in converted:
            values[index] = convert(values[index])
        return values

    return coerce


def _create_tuple_coercer(type_info: ti.TupleTypeInfo) -> Converter:
    coerce_fields, field_count = _create_fields_coercer(type_info), len(type_info.get_field_types())
    needs_no_coercion = not any(map(create_coercer, type_info.get_field_types()))
    return lambda value: (
        value
        if (needs_no_coercion and type(value) is tuple and len(value) == field_count) or value is None
        else tuple(coerce_fields(value))
    )


def _create_row_coercer(type_info: ti.RowTypeInfo) -> Converter:
    coerce_fields, names = _create_fields_coercer(type_info), type_info.get_field_names()

    def coerce(value: Any) -> Row:
        if isinstance(value, Row):
            is_by_name = value._fields is not None and value._fields != names and set(value._fields) >= set(names)
            return make_row(
                coerce_fields(value.get_fields_by_names(names) if is_by_name else value._values), names, value._row_kind
            )
        return make_row(
            coerce_fields([value.get(name) for name in names] if isinstance(value, Mapping) else value), names
        )

    return _skip_none(coerce)


def create_coercer(type_info: TypeInformation) -> Converter | None:
    """Returns a function that converts a record as Flink's serializer would; None if it would change nothing."""
    if isinstance(type_info, ti.RowTypeInfo):
        return _create_row_coercer(type_info)
    if isinstance(type_info, ti.TupleTypeInfo):
        return _create_tuple_coercer(type_info)
    if type_info == _BYTES:
        return _skip_none(lambda value: value if isinstance(value, bytes) else bytes(byte & 255 for byte in value))
    if isinstance(type_info, ti.SequenceTypeInfo):
        convert_element = create_coercer(type_info.elem_type)
        return _skip_none(lambda value: list(map(convert_element, value) if convert_element else value))
    if isinstance(type_info, ti.MapTypeInfo):
        convert_key, convert_value = (
            create_coercer(type_info._key_type_info) or _identity,
            create_coercer(type_info._value_type_info) or _identity,
        )
        return _skip_none(lambda value: {convert_key(k): convert_value(v) for k, v in value.items()})
    return {Types.DOUBLE(): _skip_none(float), Types.FLOAT(): _skip_none(_round_to_float32)}.get(type_info)  # type: ignore[call-overload, no-any-return]


# ---- Java's toString ----


def _format_double(value: float, digits: str) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(float(digits))
    exact = Decimal(digits).normalize()
    first, *rest = exact.as_tuple().digits
    return f"{'-' * (value < 0)}{first}.{''.join(map(str, rest)) or 0}E{exact.adjusted()}"


def find_shortest_digits(value: float) -> str:
    """The shortest decimal that identifies the 32-bit `value`."""
    candidates = (f"{value:.{precision}g}" for precision in range(1, 10))
    return next((text for text in candidates if _round_to_float32(float(text)) == value), repr(value))


def _format_float(value: float) -> str:
    return _format_double(value, find_shortest_digits(value))


def _format_instant(value: Instant) -> str:
    fraction = f"{value.nanos:09}".removesuffix("000").removesuffix("000").removesuffix("000")
    return f"{(datetime(1970, 1, 1) + timedelta(seconds=value.seconds)).isoformat()}{'.' * bool(fraction)}{fraction}Z"


_FORMATTERS: dict[TypeInformation, Callable[[Any], str]] = {
    Types.BOOLEAN(): lambda value: "true" if value else "false",
    Types.DOUBLE(): lambda value: _format_double(value, repr(value)),
    Types.FLOAT(): _format_float,
    Types.INSTANT(): _format_instant,
    Types.SQL_TIME(): lambda value: value.isoformat("seconds"),
    Types.SQL_TIMESTAMP(): lambda value: (
        f"{value.isoformat(' ', 'seconds')}.{f'{value.microsecond:06}'.rstrip('0') or 0}"
    ),
    _BYTES: lambda value: str([byte - 256 * (byte > 127) for byte in value]),
}


def format_as_java(value: Any, type_info: TypeInformation) -> str:
    if isinstance(type_info, ti.PickledBytesTypeInfo):
        return str(value)
    if value is None:
        return "null"
    if isinstance(type_info, ti.TupleTypeInfo):
        return f"({','.join(map(format_as_java, value, type_info.get_field_types(), strict=False))})"
    if isinstance(type_info, ti.RowTypeInfo):
        fields = map(format_as_java, value, type_info.get_field_types(), strict=False)
        return f"{value.get_row_kind()}[{', '.join(fields)}]"
    if isinstance(type_info, ti.SequenceTypeInfo) and type_info != _BYTES:
        return f"[{', '.join(format_as_java(item, type_info.elem_type) for item in value)}]"
    if isinstance(type_info, ti.MapTypeInfo):
        entries = (
            f"{format_as_java(k, type_info._key_type_info)}={format_as_java(v, type_info._value_type_info)}"
            for k, v in value.items()
        )
        return f"{{{', '.join(entries)}}}"
    return _FORMATTERS.get(type_info, str)(value)


def format_for_print(value: Any, type_info: TypeInformation) -> str:
    """PyFlink prints a Row in Python, and any other typed value in Java."""
    if isinstance(type_info, ti.RowTypeInfo) and value is not None:
        return f"{get_row_kind(value)}[{','.join(map(str, value))}]"
    return format_as_java(value, type_info)


# ---- Tables ----

_SQL_TYPES: dict[TypeInformation, str] = {
    Types.STRING(): "STRING",
    Types.CHAR(): "CHAR(1)",
    Types.BOOLEAN(): "BOOLEAN",
    Types.BYTE(): "TINYINT",
    Types.SHORT(): "SMALLINT",
    Types.INT(): "INT",
    Types.LONG(): "BIGINT",
    Types.FLOAT(): "FLOAT",
    Types.DOUBLE(): "DOUBLE",
    Types.BIG_DEC(): "DECIMAL(38, 18)",
    Types.BIG_INT(): "DECIMAL(38, 0)",
    Types.SQL_DATE(): "DATE",
    Types.SQL_TIME(): "TIME(0)",
    Types.SQL_TIMESTAMP(): "TIMESTAMP(9)",
    Types.INSTANT(): "TIMESTAMP_LTZ(9)",
    _BYTES: "BYTES",
}
_PRIMITIVES = ("BOOLEAN", "TINYINT", "SMALLINT", "INT", "BIGINT", "FLOAT", "DOUBLE")


def to_sql_type(type_info: TypeInformation, is_primitive: bool = False) -> str:
    """A value that Java stores as a primitive is NOT NULL."""
    if type_info in _SQL_TYPES:
        return _SQL_TYPES[type_info] + " NOT NULL" * (is_primitive and _SQL_TYPES[type_info] in _PRIMITIVES)
    if isinstance(type_info, ti.RowTypeInfo | ti.TupleTypeInfo):
        return f"ROW<{format_column_list(to_sql_columns(type_info))}>"
    if isinstance(type_info, ti.SequenceTypeInfo):
        is_primitive = isinstance(type_info, ti.PrimitiveArrayTypeInfo | ti.ListTypeInfo)
        return f"ARRAY<{to_sql_type(type_info.elem_type, is_primitive)}>"
    if isinstance(type_info, ti.MapTypeInfo):
        return f"MAP<{to_sql_type(type_info._key_type_info)}, {to_sql_type(type_info._value_type_info)}>"
    raise TypeError(f"{type_info} has no SQL type; set the stream's output_type, such as Types.ROW_NAMED(...)")


def to_sql_columns(type_info: TypeInformation) -> list[tuple[str, str]]:
    if isinstance(type_info, ti.RowTypeInfo):
        return list(zip(type_info.get_field_names(), map(to_sql_type, type_info.get_field_types()), strict=True))
    if isinstance(type_info, ti.PickledBytesTypeInfo):
        return [("f0", PICKLED_TYPE_SQL)]
    fields = type_info.get_field_types() if isinstance(type_info, ti.TupleTypeInfo) else [type_info]
    return [(f"f{index}", to_sql_type(field, is_primitive=True)) for index, field in enumerate(fields)]


def format_column_list(columns: list[tuple[str, str]]) -> str:
    return ", ".join(f"{quote_identifier(name)} {sql}" for name, sql in columns)


_TYPES_BY_KEYWORD = {sql.partition("(")[0]: type_info for type_info, sql in reversed(_SQL_TYPES.items())} | {
    **dict.fromkeys(("VARCHAR", "CHAR"), Types.STRING()),
    **dict.fromkeys(("VARBINARY", "BINARY"), _BYTES),
}


class _PickledColumnTypeInfo(ti.PickledBytesTypeInfo):
    """The type of a field that is read from a column of PICKLED_TYPE_SQL."""


def _convert_parsed_type(parsed: ParsedType) -> TypeInformation:
    children = [_convert_parsed_type(child) for child in parsed.children]
    if parsed.sql == PICKLED_TYPE_SQL:
        return _PickledColumnTypeInfo()
    if parsed.keyword == "ROW":
        return ti.RowTypeInfo(children, parsed.field_names)
    if parsed.keyword == "ARRAY":
        return Types.OBJECT_ARRAY(*children)
    if parsed.keyword == "MAP":
        return Types.MAP(*children)
    return _TYPES_BY_KEYWORD.get(parsed.keyword, Types.PICKLED_BYTE_ARRAY())


def from_sql_type(sql: str) -> TypeInformation:
    return _convert_parsed_type(parse_type(sql))


def _create_column_converter(type_info: TypeInformation) -> Converter | None:
    """Converts the engine's datetime values to Instant, and unpickles objects. None for a type with neither."""
    if isinstance(type_info, _PickledColumnTypeInfo):
        return _skip_none(lambda row: decode(row[0]))
    if type_info == Types.INSTANT():
        return _skip_none(
            lambda index: Instant(int(index.replace(microsecond=0).timestamp()), index.microsecond * 1000)
        )
    if isinstance(type_info, ti.RowTypeInfo) and any(map(_create_column_converter, type_info.get_field_types())):
        converters = [_create_column_converter(field) or _identity for field in type_info.get_field_types()]
        return _skip_none(
            lambda row: make_row([convert(value) for convert, value in zip(converters, row, strict=True)], row._fields)
        )
    if isinstance(type_info, ti.SequenceTypeInfo) and (
        convert_element := _create_column_converter(type_info.elem_type)
    ):
        return _skip_none(lambda items: list(map(convert_element, items)))
    if isinstance(type_info, ti.MapTypeInfo) and any(map(_create_column_converter, type_info._get_parameters())):
        convert_key, convert_value = (
            _create_column_converter(part) or _identity for part in type_info._get_parameters()
        )
        return _skip_none(lambda entries: {convert_key(k): convert_value(v) for k, v in entries.items()})
    return None


def get_row_kind(value: Any) -> RowKind:
    return value._row_kind if isinstance(value, Row) else RowKind.INSERT


def read_rows(task: Task, zone: tzinfo | None, type_info: ti.RowTypeInfo) -> list[Row]:
    """The current batch, whose first columns are the fields of `type_info`."""
    names = type_info.get_field_names()
    columns = []
    for index, field in enumerate(type_info.get_field_types()):
        convert = _create_column_converter(field)
        columns.append(map(convert, task.read_column(index, UTC)) if convert else task.read_column(index, zone))
    return [
        make_row(values, names, ROW_KINDS[row_kind])
        for row_kind, *values in zip(task.read_row_kinds(), *columns, strict=True)
    ]
