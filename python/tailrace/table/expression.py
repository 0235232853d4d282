"""Expressions of the Table API. Each is rendered as SQL, with identifiers and literals quoted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Enum
from typing import Any

from tailrace._core.sql import quote_identifier
from tailrace.table._bitmap_methods import BitmapMethods
from tailrace.table._nested_methods import (
    JsonExistsOnError,
    JsonOnNull,
    JsonQueryOnEmptyOrError,
    JsonQueryWrapper,
    JsonType,
    JsonValueOnEmptyOrError,
    NestedMethods,
    to_sql_keywords,
)
from tailrace.table._node import Node, Scope, Subquery
from tailrace.table._over_frames import convert_frame, render_over_definition
from tailrace.table._properties import AggregateProperty, IntervalProperty, UnaryProperty
from tailrace.table._string_methods import StringMethods
from tailrace.table.types import CharType, DataType, VarCharType, _to_type_sql

__all__ = [
    "Expression",
    "JsonExistsOnError",
    "JsonOnNull",
    "JsonQueryOnEmptyOrError",
    "JsonQueryWrapper",
    "JsonType",
    "JsonValueOnEmptyOrError",
    "TimeIntervalUnit",
    "TimePointUnit",
]

TimeIntervalUnit = Enum(
    "TimeIntervalUnit",
    "YEAR YEAR_TO_MONTH QUARTER MONTH WEEK DAY DAY_TO_HOUR DAY_TO_MINUTE DAY_TO_SECOND HOUR "
    "SECOND HOUR_TO_MINUTE HOUR_TO_SECOND MINUTE MINUTE_TO_SECOND",
)
TimePointUnit = Enum("TimePointUnit", "YEAR MONTH DAY HOUR MINUTE SECOND QUARTER WEEK MILLISECOND MICROSECOND")


def _create_operator(name: str, template: str, is_reflected: bool = False) -> Callable[[Node, Any], Expression[Any]]:
    def apply(self: Node, other: Any) -> Expression[Any]:
        return (
            Expression._build_template(name, template, other, self)
            if is_reflected
            else Expression._build_template(name, template, self, other)
        )

    return apply


def _build_plus(*values: Any) -> Expression[Any]:
    """Adds numbers, or concatenates if either operand is a string."""
    operands = [Expression._wrap(value) for value in values]

    def is_text(scope: Scope, operand: Node, sql: str) -> bool:
        if isinstance(operand._constant, str | int | float):
            return isinstance(operand._constant, str)
        return isinstance(scope.infer_type(operand, sql), CharType | VarCharType)

    def render(scope: Scope) -> str:
        rendered = [operand._render(scope) for operand in operands]
        text_flags = [is_text(scope, operand, sql) for operand, sql in zip(operands, rendered, strict=True)]
        if not any(text_flags):
            return f"({rendered[0]} + {rendered[1]})"
        left, right = (
            sql if is_string else f"CAST({sql} AS STRING)" for sql, is_string in zip(rendered, text_flags, strict=True)
        )
        return f"({left} || {right})"

    return Expression._build(f"plus({operands[0]}, {operands[1]})", render)


class _WindowProperty(UnaryProperty):
    def _apply[N: Node](self, operand: N) -> N:
        return operand._build(
            f"{self._name}({operand})", lambda scope: scope.render_window_property(operand, self._name)
        )


class Expression[T = Any](StringMethods, NestedMethods, BitmapMethods):
    __eq__ = _create_operator("equals", "({} = {})")  # type: ignore[assignment]
    __ne__ = _create_operator("notEquals", "({} <> {})")  # type: ignore[assignment]
    __lt__ = _create_operator("lessThan", "({} < {})")
    __le__ = _create_operator("lessThanOrEqual", "({} <= {})")
    __gt__ = _create_operator("greaterThan", "({} > {})")
    __ge__ = _create_operator("greaterThanOrEqual", "({} >= {})")
    __and__ = _create_operator("and", "({} AND {})")
    __rand__ = _create_operator("and", "({} AND {})", is_reflected=True)
    __or__ = _create_operator("or", "({} OR {})")
    __ror__ = _create_operator("or", "({} OR {})", is_reflected=True)
    __sub__ = _create_operator("minus", "({} - {})")
    __rsub__ = _create_operator("minus", "({} - {})", is_reflected=True)
    __mul__ = _create_operator("times", "({} * {})")
    __rmul__ = _create_operator("times", "({} * {})", is_reflected=True)
    __truediv__ = _create_operator("divide", "({} / {})")
    __rtruediv__ = _create_operator("divide", "({} / {})", is_reflected=True)
    __mod__ = _create_operator("mod", "MOD({}, {})")
    __rmod__ = _create_operator("mod", "MOD({}, {})", is_reflected=True)
    __pow__ = _create_operator("power", "POWER({}, {})")
    __rpow__ = _create_operator("power", "POWER({}, {})", is_reflected=True)
    __hash__ = object.__hash__
    __iter__ = None  # Otherwise Python would iterate through __getitem__ indefinitely.

    def __add__(self, other: Any) -> Expression[Any]:
        return _build_plus(self, other)

    def __radd__(self, other: Any) -> Expression[Any]:
        return _build_plus(other, self)

    def __neg__(self) -> Expression[Any]:
        return self._build_template("minusPrefix", "(- {})", self)

    def __abs__(self) -> Expression[Any]:
        return self.abs

    def __invert__(self) -> Expression[Any]:
        return self._build_template("not", "(NOT {})", self)

    def __getattr__(self, name: str) -> Expression[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)

    def __getitem__(self, index: Any) -> Expression[Any]:
        return self.at(index)

    exp = UnaryProperty("EXP")
    log10 = UnaryProperty("LOG10")
    log2 = UnaryProperty("LOG2")
    ln = UnaryProperty("LN")
    cosh = UnaryProperty("COSH")
    sinh = UnaryProperty("SINH")
    sin = UnaryProperty("SIN")
    cos = UnaryProperty("COS")
    tan = UnaryProperty("TAN")
    cot = UnaryProperty("COT")
    asin = UnaryProperty("ASIN")
    acos = UnaryProperty("ACOS")
    atan = UnaryProperty("ATAN")
    tanh = UnaryProperty("TANH")
    degrees = UnaryProperty("DEGREES")
    radians = UnaryProperty("RADIANS")
    sqrt = UnaryProperty("SQRT")
    abs = UnaryProperty("ABS")
    sign = UnaryProperty("SIGN")

    is_null = UnaryProperty("({} IS NULL)", "isNull")
    is_not_null = UnaryProperty("({} IS NOT NULL)", "isNotNull")
    is_true = UnaryProperty("({} IS TRUE)", "isTrue")
    is_false = UnaryProperty("({} IS FALSE)", "isFalse")
    is_not_true = UnaryProperty("({} IS NOT TRUE)", "isNotTrue")
    is_not_false = UnaryProperty("({} IS NOT FALSE)", "isNotFalse")
    is_nan = UnaryProperty("IS_NAN", "isNan")
    to_date = UnaryProperty("CAST({} AS DATE)", "toDate")
    to_time = UnaryProperty("CAST({} AS TIME)", "toTime")
    to_timestamp = UnaryProperty("CAST({} AS TIMESTAMP(3))", "toTimestamp")

    sum = AggregateProperty("SUM")
    sum0 = AggregateProperty("SUM0")
    min = AggregateProperty("MIN")
    max = AggregateProperty("MAX")
    count = AggregateProperty("COUNT")
    avg = AggregateProperty("AVG")
    first_value = AggregateProperty("FIRST_VALUE")
    last_value = AggregateProperty("LAST_VALUE")
    stddev_pop = AggregateProperty("STDDEV_POP")
    stddev_samp = AggregateProperty("STDDEV_SAMP")
    var_pop = AggregateProperty("VAR_POP")
    var_samp = AggregateProperty("VAR_SAMP")
    collect = AggregateProperty("COLLECT")
    array_agg = AggregateProperty("ARRAY_AGG")

    start = _WindowProperty("start")
    end = _WindowProperty("end")
    rowtime = _WindowProperty("rowtime")
    proctime = _WindowProperty("proctime")

    year = years = IntervalProperty(months=12)
    quarter = quarters = IntervalProperty(months=3)
    month = months = IntervalProperty(months=1)
    week = weeks = IntervalProperty(milliseconds=7 * 86_400_000)
    day = days = IntervalProperty(milliseconds=86_400_000)
    hour = hours = IntervalProperty(milliseconds=3_600_000)
    minute = minutes = IntervalProperty(milliseconds=60_000)
    second = seconds = IntervalProperty(milliseconds=1000)
    milli = millis = IntervalProperty(milliseconds=1)

    @property
    def asc(self) -> Expression[Any]:
        """Unlike SQL, the Table API takes NULL as the largest value."""
        return self._build_sort_key(is_descending=False, are_nulls_first=False)

    @property
    def desc(self) -> Expression[Any]:
        return self._build_sort_key(is_descending=True, are_nulls_first=True)

    def log(self, base: Any = None) -> Expression[Any]:
        return self._build_call("LN", self) if base is None else self._build_call("LOG", base, self)

    def round(self, places: Any) -> Expression[Any]:
        return self._build_call("ROUND", self, places)

    def truncate(self, n: Any = 0) -> Expression[Any]:
        return self._build_optional_call("TRUNCATE", self, n)

    def between(self, lower_bound: Any, upper_bound: Any) -> Expression[Any]:
        return self._build_template("between", "({} BETWEEN {} AND {})", self, lower_bound, upper_bound)

    def not_between(self, lower_bound: Any, upper_bound: Any) -> Expression[Any]:
        return self._build_template("notBetween", "({} NOT BETWEEN {} AND {})", self, lower_bound, upper_bound)

    def then(self, if_true: Any, if_false: Any) -> Expression[Any]:
        return self._build_template("ifThenElse", "(CASE WHEN {} THEN {} ELSE {} END)", self, if_true, if_false)

    def if_null(self, null_replacement: Any) -> Expression[Any]:
        return self._build_call("IFNULL", self, null_replacement)

    def list_agg(self, separator: Any = None) -> Expression[Any]:
        return self._build_aggregate("LISTAGG", self, "," if separator is None else separator)

    def percentile(self, percentage: Any, frequency: Any = None) -> Expression[Any]:
        return self._build_aggregate("PERCENTILE", self, percentage, *([] if frequency is None else [frequency]))

    @property
    def distinct(self) -> Expression[Any]:
        """Makes an aggregate consume each distinct value once."""
        return self._build(f"distinct({self})", lambda scope: self._render(replace(scope, is_distinct=True)))

    def over(
        self, alias: Any = None, *, order_by: Any = None, partition_by: Any = None, rows: Any = None, range: Any = None
    ) -> Expression[Any]:
        """Takes the `alias` of a window from `over_window`, or the keywords that define one."""
        if alias is not None and all(value is None for value in (order_by, partition_by, rows, range)):
            window = self._to_column(alias)
            return self._build(f"over({self}, {window})", lambda scope: self._render(scope.with_over(window)))
        if alias is not None or order_by is None:
            raise TypeError("over() takes either the alias of a window, or order_by and the other keywords")
        key_list = (
            partition_by if isinstance(partition_by, list | tuple) else [partition_by] * (partition_by is not None)
        )
        keys, order, bounds = (
            list(map(self._to_column, key_list)),
            self._to_column(order_by),
            convert_frame(rows, range),
        )

        def render(scope: Scope) -> str:
            return self._render(
                replace(scope, over_clause=f" OVER ({render_over_definition(scope, keys, order, *bounds)})")
            )

        return self._build(f"over({self}, {order})", render)

    @classmethod
    def _to_column(cls, column: object) -> Node:
        if not isinstance(column, str | Node):
            raise TypeError(f"expected the name of a column or an expression, not {column!r}")
        return cls._build_column(column) if isinstance(column, str) else column

    def as_argument(self, name: str) -> Expression[Any]:
        """Passes the value by the name of its parameter."""
        return self._build(
            f"{name} => {self}", lambda scope: f"{quote_identifier(name)} => {self._render(scope)}", _parameter=name
        )

    def alias(self, name: str, *extra_names: str) -> Expression[Any]:
        names = (name, *extra_names)
        text = f"as({self}, {', '.join(map(repr, names))})"
        return self._build(text, self._render, _names=names, _column=self._column, _callee=self._callee)

    def _build_cast(self, keyword: str, data_type: DataType | str) -> Expression[Any]:
        sql = _to_type_sql(data_type)

        def get_default_name() -> str | None:
            return self._column and f"{self._column}-{sql}"

        return self._build(
            f"cast({self}, {sql})",
            lambda scope: f"{keyword}({self._render(scope)} AS {sql})",
            _default_name=get_default_name,
        )

    def cast(self, data_type: DataType | str) -> Expression[Any]:
        return self._build_cast("CAST", data_type)

    def try_cast(self, data_type: DataType | str) -> Expression[Any]:
        return self._build_cast("TRY_CAST", data_type)

    def in_(self, first_element_or_table: Any, *remaining_elements: Any) -> Expression[Any]:
        if isinstance(first_element_or_table, Subquery):
            return self._build_template(
                "in", "({} IN ({}))", self, self._build("table", lambda scope: first_element_or_table._sql)
            )
        placeholders = ", ".join(["{}"] * (1 + len(remaining_elements)))
        return self._build_template(
            "in", f"({{}} IN ({placeholders}))", self, first_element_or_table, *remaining_elements
        )

    def extract(self, time_interval_unit: TimeIntervalUnit) -> Expression[Any]:
        return self._build_template("extract", f"EXTRACT({to_sql_keywords(time_interval_unit)} FROM {{}})", self)

    def _build_rounding(self, name: str, unit: TimeIntervalUnit | None) -> Expression[Any]:
        return self._build_template(
            name.lower(), f"{name}({{}}{'' if unit is None else ' TO ' + to_sql_keywords(unit)})", self
        )

    def floor(self, time_interval_unit: TimeIntervalUnit | None = None) -> Expression[Any]:
        return self._build_rounding("FLOOR", time_interval_unit)

    def ceil(self, time_interval_unit: TimeIntervalUnit | None = None) -> Expression[Any]:
        return self._build_rounding("CEIL", time_interval_unit)
