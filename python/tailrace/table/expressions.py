"""The functions that create expressions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from tailrace.common.types import Row
from tailrace.table._node import Scope, make_nullable
from tailrace.table.expression import Expression, JsonOnNull, TimePointUnit
from tailrace.table.types import DataType, RowField, RowType, _to_data_type
from tailrace.table.udf import UserDefinedFunctionWrapper, build_function_call
from tailrace.util.exceptions import ValidationException

__all__ = [
    "CURRENT_RANGE",
    "CURRENT_ROW",
    "UNBOUNDED_RANGE",
    "UNBOUNDED_ROW",
    "and_",
    "array",
    "atan2",
    "call",
    "call_sql",
    "coalesce",
    "col",
    "concat",
    "concat_ws",
    "convert_tz",
    "current_database",
    "current_date",
    "current_time",
    "current_timestamp",
    "current_watermark",
    "date_format",
    "descriptor",
    "e",
    "from_unixtime",
    "if_then_else",
    "is_nan",
    "json",
    "json_array",
    "json_array_agg",
    "json_object",
    "json_object_agg",
    "json_string",
    "lag",
    "lead",
    "lit",
    "local_time",
    "local_timestamp",
    "log",
    "map_",
    "map_from_arrays",
    "negative",
    "not_",
    "null_of",
    "object_of",
    "or_",
    "pi",
    "rand",
    "rand_integer",
    "range_",
    "row",
    "row_interval",
    "source_watermark",
    "temporal_overlaps",
    "timestamp_diff",
    "to_date",
    "to_timestamp",
    "to_timestamp_ltz",
    "unix_timestamp",
    "uuid",
    "uuid_v4",
    "uuid_v7",
    "with_all_columns",
    "with_columns",
    "without_columns",
]


def col(name: str) -> Expression[Any]:
    return Expression._build_column(name)


def lit(v: Any, data_type: DataType | str | None = None) -> Expression[Any]:
    if data_type is None:
        return Expression._wrap(v)
    if isinstance(v, dict) and isinstance(row_type := _to_data_type(data_type), RowType):
        v = Row(*map(v.get, row_type.names))
    return Expression._build(str(v), Expression._wrap(v).cast(data_type)._render, _constant=v)


def null_of(data_type: DataType | str) -> Expression[Any]:
    return Expression._build("null", Expression._wrap(None).cast(data_type)._render)


def call_sql(sql_expression: str) -> Expression[Any]:
    """The text is SQL and is run as such, so never build it from untrusted input."""
    # The newline terminates a trailing `--` comment.
    return Expression._build(f"[{sql_expression}]", lambda scope: f"({sql_expression}\n)")


def call(f: str | UserDefinedFunctionWrapper, *args: Any) -> Expression[Any]:
    """Calls a function that is built in or registered by this name, or one created by udf(), udtf(), udaf() or
    udtaf()."""
    return build_function_call(f, [Expression._wrap(arg) for arg in args])


def _build_list(name: str, opening: str, separator: str, closing: str, *values: Any) -> Expression[Any]:
    parts = [Expression._wrap(value) for value in values]
    return Expression._build(
        f"{name}({', '.join(map(str, parts))})",
        lambda scope: opening + separator.join(part._render(scope) for part in scope.expand_all(parts)) + closing,
    )


def row(head: Any, *tail: Any) -> Expression[Any]:
    parts = [Expression._wrap(value) for value in (head, *tail)]

    def render(scope: Scope) -> str:
        fields = scope.expand_all(parts)
        row_sql = f"ROW({scope.render_list(fields)})"
        row_type = scope.infer_type(unnamed_row, row_sql)
        if not isinstance(row_type, RowType):
            return row_sql
        renamed_fields = [RowField(f"f{index}", field.data_type) for index, field in enumerate(row_type.fields)]
        return f"CAST({row_sql} AS {RowType(renamed_fields)._to_sql()})"

    unnamed_row = Expression._build_call("row", *parts)
    return Expression._build(str(unnamed_row), render, _row_fields=parts)


def row_interval(rows: int) -> Expression[Any]:
    return Expression._build(str(rows), Expression._wrap(rows)._render, _rows=rows)


UNBOUNDED_ROW = Expression._build("unboundedRow()", lambda scope: "UNBOUNDED", _rows=-1)
UNBOUNDED_RANGE = Expression._build("unboundedRange()", lambda scope: "UNBOUNDED")
CURRENT_ROW = Expression._build("currentRow()", lambda scope: "CURRENT ROW", _rows=0)
CURRENT_RANGE = Expression._build("currentRange()", lambda scope: "CURRENT ROW")


def _resolve_column_index(scope: Scope, bound: Any) -> int:
    """The index of a column that is specified by its name or its 1-based position."""
    names, selector = list(scope.columns), Expression._wrap(bound)
    if isinstance(selector._constant, int) and 1 <= selector._constant <= len(names):
        return selector._constant - 1
    name = selector._column or selector._constant
    if name not in names:
        raise ValidationException(f"{selector} is not a column name or a 1-based position; the columns are {names}")
    return names.index(name)


def range_(start: str | int, end: str | int) -> Expression[Any]:
    def expand(scope: Scope) -> list[Expression[Any]]:
        first, last = _resolve_column_index(scope, start), _resolve_column_index(scope, end)
        if first > last:
            raise ValidationException(f"the range of columns from {start!r} to {end!r} is reversed")
        return [col(name) for name in list(scope.columns)[first : last + 1]]

    return _build_column_set(f"rangeTo({start}, {end})", expand)


def _build_column_set(text: str, expand: Callable[[Scope], list[Expression[Any]]]) -> Expression[Any]:
    def render(scope: Scope) -> str:
        raise ValidationException(f"{text} expands to several columns, but one value is required here")

    return Expression._build(text, render, _expand=expand)


def _resolve_column_names(scope: Scope, choices: Sequence[Any]) -> list[str]:
    selectors: list[Expression[Any]] = [Expression._wrap(choice) for choice in choices]
    return [list(scope.columns)[_resolve_column_index(scope, selector)] for selector in scope.expand_all(selectors)]


def with_columns(head: Any, *tails: Any) -> Expression[Any]:
    return _build_column_set(
        "withColumns()", lambda scope: [col(name) for name in _resolve_column_names(scope, (head, *tails))]
    )


def without_columns(head: Any, *tails: Any) -> Expression[Any]:
    def expand(scope: Scope) -> list[Expression[Any]]:
        excluded = _resolve_column_names(scope, (head, *tails))
        return [col(name) for name in scope.columns if name not in excluded]

    return _build_column_set("withoutColumns()", expand)


def with_all_columns() -> Expression[Any]:
    return Expression._build_column("*")


def timestamp_diff(time_point_unit: TimePointUnit, time_point1: Any, time_point2: Any) -> Expression[Any]:
    return Expression._build_template(
        "timestampDiff", f"TIMESTAMPDIFF({time_point_unit.name}, {{}}, {{}})", time_point1, time_point2
    )


def json_object(on_null: JsonOnNull = JsonOnNull.NULL, *args: Any) -> Expression[Any]:
    if len(args) % 2:
        raise ValidationException("json_object takes alternating keys and values, but the last key has no value")
    pairs = ", ".join(["KEY {} VALUE {}"] * (len(args) // 2))
    return Expression._build_template(
        "JSON_OBJECT", f"JSON_OBJECT({pairs} {on_null.name} ON NULL)" if args else "JSON_OBJECT()", *args
    )


def json_array(on_null: JsonOnNull = JsonOnNull.ABSENT, *args: Any) -> Expression[Any]:
    return _build_list("JSON_ARRAY", "JSON_ARRAY(", ", ", f" {on_null.name} ON NULL)" if args else ")", *args)


def json_object_agg(on_null: JsonOnNull, key_expr: Any, value_expr: Any) -> Expression[Any]:
    template = f"JSON_OBJECTAGG(KEY {{}} VALUE {{}} {on_null.name} ON NULL)"
    return Expression._build_aggregate("JSON_OBJECTAGG", key_expr, value_expr, template=template)


def json_array_agg(on_null: JsonOnNull, item_expr: Any) -> Expression[Any]:
    return Expression._build_aggregate(
        "JSON_ARRAYAGG", item_expr, template=f"JSON_ARRAYAGG({{}} {on_null.name} ON NULL)"
    )


def if_then_else(condition: Any, if_true: Any, if_false: Any) -> Expression[Any]:
    return Expression._wrap(condition).then(if_true, if_false)


def not_(expression: Any) -> Expression[Any]:
    return ~Expression._wrap(expression)


def negative(v: Any) -> Expression[Any]:
    return -Expression._wrap(v)


def and_(predicate0: Any, predicate1: Any, *predicates: Any) -> Expression[Any]:
    return _build_list("and", "(", " AND ", ")", predicate0, predicate1, *predicates)


def or_(predicate0: Any, predicate1: Any, *predicates: Any) -> Expression[Any]:
    return _build_list("or", "(", " OR ", ")", predicate0, predicate1, *predicates)


def array(head: Any, *tail: Any) -> Expression[Any]:
    return _build_list("array", "ARRAY[", ", ", "]", head, *tail)


def map_(key: Any, value: Any, *tail: Any) -> Expression[Any]:
    return _build_list("map", "MAP[", ", ", "]", key, value, *tail)


def map_from_arrays(key: Any, value: Any) -> Expression[Any]:
    return Expression._build_call("MAP_FROM_ARRAYS", key, value)


def coalesce(*args: Any) -> Expression[Any]:
    return Expression._build_call("COALESCE", *args)


def current_database() -> Expression[Any]:
    return Expression._build_call("CURRENT_DATABASE")


def current_date() -> Expression[Any]:
    return Expression._build_template("currentDate", "CURRENT_DATE")


def current_time() -> Expression[Any]:
    return Expression._build_template("currentTime", "CURRENT_TIME")


def current_timestamp() -> Expression[Any]:
    return Expression._build_template("currentTimestamp", "CURRENT_TIMESTAMP")


def local_time() -> Expression[Any]:
    return Expression._build_template("localTime", "LOCALTIME")


def local_timestamp() -> Expression[Any]:
    return Expression._build_template("localTimestamp", "LOCALTIMESTAMP")


def current_watermark(rowtimeAttribute: Any) -> Expression[Any]:
    return Expression._build_call("CURRENT_WATERMARK", rowtimeAttribute)


def source_watermark() -> Expression[Any]:
    return Expression._build_call("SOURCE_WATERMARK")


def temporal_overlaps(
    left_time_point: Any, left_temporal: Any, right_time_point: Any, right_temporal: Any
) -> Expression[Any]:
    return Expression._build_template(
        "temporalOverlaps",
        "(({}, {}) OVERLAPS ({}, {}))",
        left_time_point,
        left_temporal,
        right_time_point,
        right_temporal,
    )


def date_format(timestamp: Any, format: Any) -> Expression[Any]:
    return Expression._build_call("DATE_FORMAT", timestamp, format)


def to_timestamp_ltz(*args: Any, numeric_epoch_time: Any = None, precision: Any = None) -> Expression[Any]:
    """The keywords are PyFlink 1's names for the first two arguments."""
    named = [value for value in (numeric_epoch_time, precision) if value is not None]
    return Expression._build_call("TO_TIMESTAMP_LTZ", *args, *named)


def from_unixtime(unixtime: Any, format: Any = None) -> Expression[Any]:
    return Expression._build_optional_call("FROM_UNIXTIME", unixtime, format)


def to_date(date_str: Any, format: Any = None) -> Expression[Any]:
    return Expression._build_optional_call("TO_DATE", date_str, format)


def to_timestamp(timestamp_str: Any, format: Any = None) -> Expression[Any]:
    return Expression._build_optional_call("TO_TIMESTAMP", timestamp_str, format)


def convert_tz(date_str: Any, tz_from: Any, tz_to: Any) -> Expression[Any]:
    return Expression._build_call("CONVERT_TZ", date_str, tz_from, tz_to)


def unix_timestamp(date_str: Any = None, format: Any = None) -> Expression[Any]:
    return Expression._build_optional_call("UNIX_TIMESTAMP", date_str, format)


def pi() -> Expression[Any]:
    return Expression._build_call("PI")


def e() -> Expression[Any]:
    return Expression._build_call("E")


def rand(seed: Any = None) -> Expression[Any]:
    return Expression._build_optional_call("RAND", seed)


def rand_integer(bound: Any, seed: Any = None) -> Expression[Any]:
    return (
        Expression._build_call("RAND_INTEGER", bound)
        if seed is None
        else Expression._build_call("RAND_INTEGER", seed, bound)
    )


def atan2(y: Any, x: Any) -> Expression[Any]:
    return Expression._build_call("ATAN2", y, x)


def log(v: Any, base: Any = None) -> Expression[Any]:
    return Expression._wrap(v).log(base)


def concat(first: Any, *others: Any) -> Expression[Any]:
    return Expression._build_call("CONCAT", first, *others)


def concat_ws(separator: Any, first: Any, *others: Any) -> Expression[Any]:
    joined = Expression._build_call("CONCAT_WS", separator, first, *others)
    return Expression._build(str(joined), lambda scope: make_nullable(joined._render(scope)))


def uuid() -> Expression[Any]:
    return Expression._build_call("UUID")


def uuid_v4() -> Expression[Any]:
    return Expression._build_call("UUID_V4")


def uuid_v7() -> Expression[Any]:
    return Expression._build_call("UUID_V7")


def is_nan(expr: Any) -> Expression[Any]:
    return Expression._wrap(expr).is_nan


def object_of(class_name: str, *args: Any) -> Expression[Any]:
    """`args` are the names and the values of the fields, in turn."""
    return Expression._build_call("OBJECT_OF", class_name, *args)


def descriptor(*column_names: str) -> Expression[Any]:
    return Expression._build_call("DESCRIPTOR", *map(col, column_names))


class _JsonFunction:
    """Marks a string as JSON. A star import of this module shadows the standard `json` module, so this also proxies
    that."""

    def __call__(self, value: Any) -> Expression[Any]:
        return Expression._build_call("JSON", value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module("json"), name)


json = _JsonFunction()


def json_string(value: Any) -> Expression[Any]:
    return Expression._build_call("JSON_STRING", value)


def lag(expr: Any, offset: Any = 1, default: Any = None) -> Expression[Any]:
    return Expression._build_aggregate("LAG", expr, offset, *([] if default is None else [default]))


def lead(expr: Any, offset: Any = 1, default: Any = None) -> Expression[Any]:
    return Expression._build_aggregate("LEAD", expr, offset, *([] if default is None else [default]))
