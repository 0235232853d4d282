"""DataFrame: a Table, with the method names that data frame libraries use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import reduce
from operator import and_
from typing import Any

from tailrace.common.types import Row
from tailrace.dataframe import _explode, _joins, _missing_values, _ordering
from tailrace.dataframe._arguments import (
    Column,
    Columns,
    Names,
    check_choice,
    check_columns_exist,
    check_count,
    check_names_unused,
    check_type,
    collect_expressions,
    to_column,
    to_list,
)
from tailrace.dataframe._ordering import Flags
from tailrace.dataframe._writers import WriterMethods
from tailrace.dataframe.datatype import DataType, unwrap_type
from tailrace.dataframe.iteration import ChangelogReader, CloseableIterator
from tailrace.dataframe.llm import LLMAccessor
from tailrace.dataframe.udf import map_table
from tailrace.dataframe.udtf import flat_map_table
from tailrace.table import Expression, Table, TableSchema, expressions
from tailrace.table.expressions import col

__all__ = ["DataFrame", "GroupedDataFrame", "col", "lit", "proctime"]

_Interval = timedelta | Expression[Any]
_ExpressionSource = Expression[Any] | Callable[["DataFrame"], Expression[Any]]
_ROW_KIND_FIELD = "__row_kind__"


def lit(value: Any, data_type: DataType | None = None) -> Expression[Any]:
    return expressions.lit(value, None if data_type is None else unwrap_type(data_type, "data_type"))


def proctime() -> Expression[Any]:
    return Expression._build_call("PROCTIME")


def _create_set_operation(operation: Callable[[Table, Table], Table]) -> Callable[[DataFrame, DataFrame], DataFrame]:
    def apply(self: DataFrame, other: DataFrame) -> DataFrame:
        return DataFrame(operation(self._table, check_type(other, "other", DataFrame)._table))

    return apply


class DataFrame(WriterMethods):
    """A string that is passed for a column is its name. Only `filter` takes SQL."""

    def __init__(self, table: Table) -> None:
        self._table = table

    @property
    def schema(self) -> TableSchema:
        return self._table.get_schema()

    @property
    def columns(self) -> list[str]:
        return self._table._get_column_names()

    @property
    def llm(self) -> LLMAccessor[DataFrame]:
        return LLMAccessor(self._table, DataFrame)

    def __getitem__(self, key: Columns) -> Any:
        """A column for a name, a projection for a list, and the matching rows for a predicate."""
        if isinstance(key, str):
            return col(key)
        return self.filter(key) if isinstance(key, Expression) else self.select(check_type(key, "key", list, tuple))

    def __getattr__(self, name: str) -> Expression[Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._table.__getattr__(name)

    __iter__ = None  # Otherwise Python would iterate through __getitem__.

    def pipe[T](self, func: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        return func(self, *args, **kwargs)

    # ---- Columns and rows ----

    def _evaluate(self, source: _ExpressionSource, parameter: str) -> Expression[Any]:
        expression: Any = source(self) if callable(source) and not isinstance(source, type) else source
        return Expression._wrap(check_type(expression, parameter, Expression))

    def select(self, *columns: Columns, **projections: Expression[Any]) -> DataFrame:
        items: list[Any] = [
            item for column in columns for item in (column if isinstance(column, list | tuple) else [column])
        ]
        positional = [to_column(item, "a column") for item in items]
        return DataFrame(self._table.select(*collect_expressions(positional, projections, "select")))

    def filter(self, *predicates: _ExpressionSource | str, **constraints: Any) -> DataFrame:
        """Keeps the rows that satisfy all `predicates`, and whose columns equal the values of `constraints`."""
        conditions = [
            expressions.call_sql(predicate) if isinstance(predicate, str) else self._evaluate(predicate, "a predicate")
            for predicate in predicates
        ]
        conditions += [
            col(name).is_null if value is None else col(name) == value for name, value in constraints.items()
        ]
        if not conditions:
            raise ValueError("filter() needs a predicate or a constraint")
        return DataFrame(self._table.filter(reduce(and_, conditions)))

    where = filter

    def with_column(self, name: str, expr: _ExpressionSource) -> DataFrame:
        return self.with_columns(self._evaluate(expr, "expr").alias(check_type(name, "name", str)))

    def with_columns(self, *exprs: Expression[Any], **named_exprs: Expression[Any]) -> DataFrame:
        return DataFrame(self._table.add_or_replace_columns(*collect_expressions(exprs, named_exprs, "with_columns")))

    def drop_columns(self, *columns: Column, strict: bool = True) -> DataFrame:
        if check_type(strict, "strict", bool):
            check_columns_exist(self._table, columns, "drop_columns()")
        return DataFrame(self._table.drop_columns(*(to_column(column, "a column") for column in columns)))

    drop = drop_columns

    def rename_columns(self, *args: Any, mapping: Mapping[str, str] | Callable[[str], str] | None = None) -> DataFrame:
        """Takes a mapping, a function of the name, or old and new names in turn. Unknown names are ignored."""
        if (args and mapping is not None) or (len(args) > 1 and len(args) % 2):
            raise ValueError("rename_columns() takes one mapping or function, or pairs of an old and a new name")
        renaming = mapping if not args else args[0] if len(args) == 1 else dict(zip(args[::2], args[1::2], strict=True))
        if callable(renaming):
            names = [renaming(name) for name in self.columns]
        elif isinstance(renaming, Mapping):
            names = [renaming.get(name, name) for name in self.columns]
        else:
            raise TypeError(f"mapping must be a dict or a function, not {type(renaming).__name__}")
        return self.select(
            [col(old).alias(check_type(new, "a new name", str)) for old, new in zip(self.columns, names, strict=True)]
        )

    rename = rename_columns

    def explode(
        self, column: Columns, *, output_column: Names | None = None, ignore_empty_and_null: bool = False
    ) -> DataFrame:
        """A row for each element. Several arrays are expanded together, and must have equal lengths."""
        check_type(ignore_empty_and_null, "ignore_empty_and_null", bool)
        return DataFrame(_explode.explode_table(self._table, column, output_column, ignore_empty_and_null))

    # ---- Missing values ----

    def drop_null(self, subset: list[str] | None = None) -> DataFrame:
        columns = _missing_values.select_types(self._table, subset)
        return DataFrame(_missing_values.keep_rows(self._table, columns, lambda column: column.is_not_null))

    def drop_nan(self, subset: list[str] | None = None) -> DataFrame:
        columns = _missing_values.select_types(self._table, subset, only_floats=True)
        return DataFrame(_missing_values.keep_rows(self._table, columns, lambda column: column.is_nan.is_not_true))

    def fill_null(self, value: Any, subset: list[str] | None = None) -> DataFrame:
        columns = _missing_values.select_types(self._table, subset)
        return DataFrame(_missing_values.fill_columns(self._table, columns, lambda column: column.is_null, value))

    def fill_nan(self, value: Any, subset: list[str] | None = None) -> DataFrame:
        columns = _missing_values.select_types(self._table, subset, only_floats=True)
        return DataFrame(_missing_values.fill_columns(self._table, columns, lambda column: column.is_nan, value))

    # ---- Functions of whole rows ----

    def map(self, func: Any, *, return_dtype: Any = None) -> DataFrame:
        """`func` takes a row as a dict, and returns one."""
        return DataFrame(map_table(self._table, func, return_dtype, "general"))

    def map_batches(self, func: Any, *, return_dtype: Any = None, batch_format: str) -> DataFrame:
        """`func` takes a dict of columns, and returns one with as many rows."""
        check_choice(batch_format, "batch_format", ("pandas", "arrow"))
        return DataFrame(map_table(self._table, func, return_dtype, batch_format))

    def flat_map(self, func: Any, *, return_dtype: Any = None) -> DataFrame:
        """`func` takes a row as a dict, and returns any number of rows."""
        return DataFrame(flat_map_table(self._table, func, return_dtype))

    # ---- Order ----

    def sort(self, by: Columns, *, descending: Flags = False, nulls_first: Flags | None = None) -> DataFrame:
        return DataFrame(_ordering.sort_table(self._table, by, descending, nulls_first))

    def top_n(
        self,
        n: int,
        *,
        partition_by: Names | None = None,
        order_by: Columns | None = None,
        descending: Flags = False,
        nulls_first: Flags | None = None,
    ) -> DataFrame:
        return DataFrame(_ordering.keep_top_rows(self._table, n, partition_by, order_by, descending, nulls_first))

    def drop_duplicates(
        self,
        subset: Names | None = None,
        *,
        keep: str = "first",
        order_by: Columns | None = None,
        nulls_first: Flags | None = None,
    ) -> DataFrame:
        """Keeps one row for each value of `subset`. Without `order_by`, the order is that of arrival."""
        return DataFrame(_ordering.deduplicate_table(self._table, subset, keep, order_by, nulls_first))

    distinct = unique = drop_duplicates

    def limit(self, n: int) -> DataFrame:
        return DataFrame(self._table.fetch(check_count(n, "n")))

    head = limit

    def offset(self, n: int) -> DataFrame:
        return DataFrame(self._table.offset(check_count(n, "n")))

    # ---- Joins and sets ----

    def join(
        self,
        other: DataFrame,
        *,
        on: Columns | None = None,
        how: str = "inner",
        left_on: Columns | None = None,
        right_on: Columns | None = None,
    ) -> DataFrame:
        """`on` has the names of shared keys, or a predicate."""
        right = check_type(other, "other", DataFrame)._table
        return DataFrame(_joins.join_tables(self._table, right, on, how, left_on, right_on))

    def join_asof(
        self,
        other: DataFrame,
        *,
        how: str = "inner",
        on: Column | None = None,
        by: Columns | None = None,
        left_by: Columns | None = None,
        right_by: Columns | None = None,
    ) -> DataFrame:
        """Joins the version of `other` that was valid at the time attribute `on`."""
        right = check_type(other, "other", DataFrame)._table
        return DataFrame(_joins.join_as_of(self._table, right, how, on, by, left_by, right_by))

    def join_lateral(
        self, table_function_call: Expression[Any], *, on: Expression[Any] | None = None, ignore_empty: bool = True
    ) -> DataFrame:
        check_type(on, "on", Expression, type(None))
        if not (names := check_type(table_function_call, "table_function_call", Expression)._names):
            raise ValueError(f"the columns of {table_function_call} have no names; call alias() on it")
        check_names_unused(self.columns, names, "join_lateral")
        if not check_type(ignore_empty, "ignore_empty", bool):
            return DataFrame(self._table.left_outer_join_lateral(table_function_call, on))
        joined = self._table.join_lateral(table_function_call)
        return DataFrame(joined if on is None else joined.filter(on))

    union = _create_set_operation(Table.union)
    union_all = _create_set_operation(Table.union_all)
    intersect = _create_set_operation(Table.intersect)
    intersect_all = _create_set_operation(Table.intersect_all)
    minus = _create_set_operation(Table.minus)
    minus_all = _create_set_operation(Table.minus_all)

    # ---- Groups and windows ----

    def group_by(self, *columns: Column) -> GroupedDataFrame:
        keys = [
            to_column(column, "a column") for column in to_list(columns, "the columns of group_by()", str, Expression)
        ]
        return GroupedDataFrame(self._table, keys)

    def agg(self, *aggs: Expression[Any], **named_aggs: Expression[Any]) -> DataFrame:
        return GroupedDataFrame(self._table, []).agg(*aggs, **named_aggs)

    def _assign_windows(
        self, function: str, on: Column, intervals: Mapping[str, _Interval], partition_by: Columns | None = None
    ) -> DataFrame:
        """Appends window_start, window_end and window_time."""
        table, scope = self._table, self._table._create_scope()
        keys = [to_column(key, "partition_by") for key in to_list(partition_by, "partition_by", str, Expression)]
        arguments = [
            f"TABLE {table._create_hidden_view()}" + f" PARTITION BY ({scope.render_list(keys)})" * bool(keys),
            f"DESCRIPTOR({to_column(on, 'on')._render(scope)})",
            *(
                Expression._wrap(check_type(size, name, timedelta, Expression))._render(scope)
                for name, size in intervals.items()
            ),
        ]
        return DataFrame(table._derive(f"SELECT * FROM TABLE({function.upper()}({', '.join(arguments)}))", function))

    def tumble(self, *, on: Column, size: _Interval) -> DataFrame:
        return self._assign_windows("tumble", on, {"size": size})

    def hop(self, *, on: Column, slide: _Interval, size: _Interval) -> DataFrame:
        return self._assign_windows("hop", on, {"slide": slide, "size": size})

    def cumulate(self, *, on: Column, step: _Interval, size: _Interval) -> DataFrame:
        return self._assign_windows("cumulate", on, {"step": step, "size": size})

    def session(self, *, on: Column, gap: _Interval, partition_by: Columns | None = None) -> DataFrame:
        return self._assign_windows("session", on, {"gap": gap}, partition_by)

    # ---- Results ----

    def to_table(self) -> Table:
        return self._table

    def to_pandas(self) -> Any:
        return self._table.to_pandas()

    def collect(self) -> list[Row]:
        """The whole changelog."""
        with self._table.execute().collect() as rows:
            return list(rows)

    def iter_rows(
        self, *, include_row_kind: bool = False, row_kind_field: str = _ROW_KIND_FIELD
    ) -> CloseableIterator[dict[str, Any]]:
        return ChangelogReader(self._table, include_row_kind, row_kind_field).iter_rows()

    def iter_batches(
        self,
        *,
        batch_size: int = 1000,
        batch_format: str = "pandas",
        include_row_kind: bool = False,
        row_kind_field: str = _ROW_KIND_FIELD,
    ) -> CloseableIterator[Any]:
        return ChangelogReader(self._table, include_row_kind, row_kind_field).iter_batches(batch_size, batch_format)

    def take(
        self,
        n: int,
        *,
        timeout: float | None = None,
        include_row_kind: bool = False,
        row_kind_field: str = _ROW_KIND_FIELD,
    ) -> list[dict[str, Any]]:
        """The first `n` rows, or those that arrive within `timeout` seconds."""
        return ChangelogReader(self._table, include_row_kind, row_kind_field, timeout).take_rows(n)

    def take_batch(
        self,
        n: int,
        *,
        timeout: float | None = None,
        batch_format: str = "pandas",
        include_row_kind: bool = False,
        row_kind_field: str = _ROW_KIND_FIELD,
    ) -> Any:
        return ChangelogReader(self._table, include_row_kind, row_kind_field, timeout).take_batch(n, batch_format)


class GroupedDataFrame:
    def __init__(self, table: Table, keys: Sequence[Expression[Any]]) -> None:
        self._table, self._keys = table, keys

    def agg(self, *aggs: Expression[Any], **named_aggs: Expression[Any]) -> DataFrame:
        """The keys, followed by the aggregates."""
        if not aggs and not named_aggs:
            raise ValueError("agg() needs at least one aggregate")
        aggregates = collect_expressions(aggs, named_aggs, "agg")
        return DataFrame(self._table.group_by(*self._keys).select(*self._keys, *aggregates))
