"""A Table is a SQL query. Each operation wraps it in another query, which the engine validates immediately."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tailrace import _native
from tailrace._core.job import Job
from tailrace._core.sql import quote_identifier
from tailrace.table import _export
from tailrace.table._catalog_objects import ObjectIdentifier
from tailrace.table._changelog_functions import PartitionedTable
from tailrace.table._context import TableContext
from tailrace.table._grouped import (
    AggregatedTable,
    Callee,
    GroupedTable,
    GroupWindowedTable,
    OverWindowedTable,
    WindowGroupedTable,
    resolve_row_call,
)
from tailrace.table._legacy_expressions import Field, to_expression, to_expressions
from tailrace.table._node import Scope, Subquery, format_select_list
from tailrace.table.expression import Expression
from tailrace.table.expressions import col
from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.schema import Schema, resolve_schema
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_pipeline import TablePipeline
from tailrace.table.table_result import JobStream, TableResult
from tailrace.table.table_schema import TableSchema
from tailrace.table.window import GroupWindow, OverWindow
from tailrace.util.exceptions import ValidationException

__all__ = [
    "AggregatedTable",
    "FlatAggregateTable",
    "GroupWindowedTable",
    "GroupedTable",
    "OverWindowedTable",
    "PartitionedTable",
    "Table",
    "WindowGroupedTable",
]

FlatAggregateTable = AggregatedTable


@dataclass(frozen=True)
class _Paging:
    """The ORDER BY, OFFSET and FETCH at the end of a query, which later calls extend."""

    query: str
    order: str = ""
    offset: int | None = None
    fetch: int | None = None

    def to_sql(self) -> str:
        offset = "" if self.offset is None else f" OFFSET {self.offset} ROWS"
        fetch = "" if self.fetch is None else f" FETCH NEXT {self.fetch} ROWS ONLY"
        return self.query + self.order + offset + fetch


class Table(Subquery):
    def __init__(
        self,
        context: TableContext,
        sql: str,
        declared: Schema | Callable[[], Schema] | None = None,
        step: str | None = None,
    ) -> None:
        self._context = context
        self._sql = sql
        self._fields = context.session.describe_query(sql, f"<{step}()>" if step else "<query>")
        self._statement_name = "<query>"
        self._declared = declared
        self._source = f"({sql})"  # For another query's FROM clause.
        self._paging: _Paging | None = None
        self._operator: str | None = None  # Set if it is a chain of this set operation.
        self._view_name: str | None = None

    # ---- Building queries ----

    def _get_column_names(self) -> list[str]:
        return [name for name, _, _ in self._fields]

    def _get_columns(self) -> list[Expression[Any]]:
        return [col(name) for name in self._get_column_names()]

    def _create_hidden_view(self) -> ObjectIdentifier:
        """For the clauses that take the name of a table, and not a query."""
        return self._context.create_hidden("VIEW", "view", f"AS {self._sql}")

    def _create_scope(self) -> Scope:
        return Scope(
            self._context.session,
            self._context.functions,
            f"FROM {self._source}",
            {name: sql for name, sql, _ in self._fields},
        )

    def _to_expressions(self, fields: Sequence[Field]) -> list[Expression[Any]]:
        return to_expressions(fields, self._context.functions.is_registered)

    def _to_expression(self, field: Field) -> Expression[Any]:
        return to_expression(field, self._context.functions.is_registered)

    def _derive(self, sql: str, operation: str, keeps_schema: bool = False) -> Table:
        return Table(self._context, sql, self._declared if keeps_schema else None, operation)

    def _project(self, items: Sequence[tuple[str, str]], operation: str, source: str | None = None) -> Table:
        _reject_duplicate_names([name for _, name in items], operation)
        if not items:
            raise ValidationException(f"{operation}() would leave no column")
        return self._derive(f"SELECT {format_select_list(items)} {source or f'FROM {self._source}'}", operation)

    def _get_select_items(self) -> list[tuple[str, str]]:
        return [(quote_identifier(name), name) for name in self._get_column_names()]

    def _resolve_columns(self, fields: Sequence[Field], operation: str) -> list[Expression[Any]]:
        columns = self._create_scope().expand_all(self._to_expressions(fields))
        for column in columns:
            if column._column is None or (
                operation != "drop_columns" and column._column not in self._get_column_names()
            ):
                raise ValidationException(
                    f"{operation}() takes columns, and {column} is not among {self._get_column_names()}"
                )
        return columns

    def select(self, *fields: Field) -> Table:
        return self._project(self._create_scope().render_select_items(self._to_expressions(fields)), "select")

    def alias(self, field: str, *fields: str) -> Table:
        is_list = not fields and len(self._fields) > 1 and "," in field  # PyFlink 1.15's alias("a, b").
        names = [name.strip() for name in field.split(",")] if is_list else [field, *fields]
        if len(names) > len(self._fields):
            raise ValidationException(f"alias() has {len(names)} names for {len(self._fields)} columns")
        items = self._get_select_items()
        return self._project(
            [(sql, name) for (sql, _), name in zip(items, names, strict=False)] + items[len(names) :], "alias"
        )

    def filter(self, predicate: Field) -> Table:
        condition = self._to_expression(predicate)._render(self._create_scope())
        return self._derive(f"SELECT * FROM {self._source} WHERE {condition}", "filter", keeps_schema=True)

    def where(self, predicate: Field) -> Table:
        return self.filter(predicate)

    def distinct(self) -> Table:
        return self._derive(f"SELECT DISTINCT * FROM {self._source}", "distinct")

    def add_columns(self, *fields: Field) -> Table:
        return self._project(
            self._get_select_items()
            + self._create_scope().render_select_items(self._to_expressions(fields), len(self._fields)),
            "add_columns",
        )

    def add_or_replace_columns(self, *fields: Field) -> Table:
        items = self._get_select_items() + self._create_scope().render_select_items(
            self._to_expressions(fields), len(self._fields)
        )
        return self._project(
            [(sql, name) for name, sql in {name: sql for sql, name in items}.items()], "add_or_replace_columns"
        )

    def rename_columns(self, *fields: Field) -> Table:
        columns = self._resolve_columns(fields, "rename_columns")
        renamed = {column._column: column._names[0] for column in columns if column._names}
        if len(renamed) != len(columns):
            raise ValidationException("rename_columns() takes each column once, with an alias: col('a').alias('b')")
        return self._project(
            [(sql, renamed.get(name, name)) for sql, name in self._get_select_items()], "rename_columns"
        )

    def drop_columns(self, *fields: Field) -> Table:
        dropped = {column._column for column in self._resolve_columns(fields, "drop_columns")}
        return self._project([item for item in self._get_select_items() if item[1] not in dropped], "drop_columns")

    # ---- Joins and sets ----

    def _check_same_environment(self, right: Table, operation: str) -> None:
        if not isinstance(right, Table) or right._context.session is not self._context.session:
            raise ValidationException(f"{operation}() takes a table of the same environment")

    def _build_join(self, join: str, right_source: str, predicate: Field | None, operation: str) -> Table:
        source = f"FROM {self._source} {join} {right_source} ON "
        unconditional = self._derive(f"SELECT * {source}TRUE", operation)
        if predicate is None:
            return unconditional
        return self._derive(
            f"SELECT * {source}{self._to_expression(predicate)._render(unconditional._create_scope())}",
            operation,
        )

    def _join(self, join: str, right: Table, predicate: Field | None) -> Table:
        self._check_same_environment(right, "join")
        _reject_duplicate_names(self._get_column_names() + right._get_column_names(), "join")
        return self._build_join(join, right._source, predicate, "join")

    def join(self, right: Table, join_predicate: Field | None = None) -> Table:
        return self._join("JOIN", right, join_predicate)

    def left_outer_join(self, right: Table, join_predicate: Field | None = None) -> Table:
        return self._join("LEFT JOIN", right, join_predicate)

    def right_outer_join(self, right: Table, join_predicate: Field) -> Table:
        return self._join("RIGHT JOIN", right, join_predicate)

    def full_outer_join(self, right: Table, join_predicate: Field) -> Table:
        return self._join("FULL JOIN", right, join_predicate)

    def _render_lateral(self, callee: Callee, operation: str) -> tuple[str, list[str]]:
        call, names = resolve_row_call(self, callee, "udtf", operation)
        return f"LATERAL TABLE({call._render(self._create_scope())})", names

    def _join_lateral(self, join: str, callee: Callee, predicate: Field | None) -> Table:
        call, names = self._render_lateral(callee, "join_lateral")
        _reject_duplicate_names(self._get_column_names() + names, "join_lateral")
        return self._build_join(
            join, f"{call} AS `$rows`({', '.join(map(quote_identifier, names))})", predicate, "join_lateral"
        )

    def join_lateral(self, table_function_call: Callee, join_predicate: Field | None = None) -> Table:
        return self._join_lateral("JOIN", table_function_call, join_predicate)

    def left_outer_join_lateral(self, table_function_call: Callee, join_predicate: Field | None = None) -> Table:
        return self._join_lateral("LEFT JOIN", table_function_call, join_predicate)

    def _apply_set_operation(self, operator: str, right: Table) -> Table:
        operation = operator.lower().replace("except", "minus").replace(" ", "_")
        self._check_same_environment(right, operation)
        left = self._sql if self._operator == operator else f"SELECT * FROM {self._source}"
        combined = self._derive(f"{left} {operator} SELECT * FROM {right._source}", operation)
        combined._operator = operator
        return combined

    def union(self, right: Table) -> Table:
        return self._apply_set_operation("UNION", right)

    def union_all(self, right: Table) -> Table:
        return self._apply_set_operation("UNION ALL", right)

    def intersect(self, right: Table) -> Table:
        return self._apply_set_operation("INTERSECT", right)

    def intersect_all(self, right: Table) -> Table:
        return self._apply_set_operation("INTERSECT ALL", right)

    def minus(self, right: Table) -> Table:
        return self._apply_set_operation("EXCEPT", right)

    def minus_all(self, right: Table) -> Table:
        return self._apply_set_operation("EXCEPT ALL", right)

    # ---- Order ----

    def _apply_paging(self, paging: _Paging, operation: str) -> Table:
        table = self._derive(paging.to_sql(), operation, keeps_schema=True)
        table._paging = paging
        # SQL discards the order of a subquery without OFFSET or FETCH, but the Table API preserves it.
        table._source = (
            f"({replace(paging, offset=paging.offset or 0).to_sql()})" if paging.fetch is None else table._source
        )
        return table

    def order_by(self, *fields: Field) -> Table:
        scope = self._create_scope()
        sort_keys = scope.expand_all(self._to_expressions(fields))
        keys = scope.render_list(column if column._is_sort_key else column.asc for column in sort_keys)
        return self._apply_paging(_Paging(f"SELECT * FROM {self._source}", f" ORDER BY {keys}"), "order_by")

    def _get_extensible_paging(self, count: int, operation: str) -> _Paging:
        if not isinstance(count, int) or count < 0:
            raise ValidationException(f"{operation}() takes a number of rows, not {count!r}")
        is_closed = (
            self._paging is None or self._paging.fetch is not None or (operation == "offset" and self._paging.offset)
        )
        return _Paging(f"SELECT * FROM {self._source}") if is_closed or self._paging is None else self._paging

    def offset(self, offset: int) -> Table:
        return self._apply_paging(
            replace(self._get_extensible_paging(offset, "offset"), offset=offset or None), "offset"
        )

    def fetch(self, fetch: int) -> Table:
        return self._apply_paging(replace(self._get_extensible_paging(fetch, "fetch"), fetch=fetch), "fetch")

    def limit(self, fetch: int, offset: int = 0) -> Table:
        return (self.offset(offset) if offset else self).fetch(fetch)

    # ---- Groups, windows and whole rows ----

    def group_by(self, *fields: Field) -> GroupedTable:
        return GroupedTable(self, self._to_expressions(fields))

    def window(self, window: GroupWindow) -> GroupWindowedTable:
        return GroupWindowedTable(self, window)

    def over_window(self, *over_windows: OverWindow) -> OverWindowedTable:
        return OverWindowedTable(self, over_windows)

    def map(self, func: Callee) -> Table:
        call, names = resolve_row_call(self, func, "udf", "map")
        return self._project([(call._render(self._create_scope()), "$row")], "map")._flatten_row([], names, "map")

    def _flatten_row(self, kept_names: list[str], names: list[str], operation: str) -> Table:
        """Selects `kept_names`, followed by the fields of the column `$row`, renamed to `names`."""
        parts = self._create_scope().render_select_items([col("$row").flatten])
        items = [(sql, name) for (sql, _), name in zip(parts, names, strict=True)]
        return self._project([(quote_identifier(name), name) for name in kept_names] + items, operation)

    def _unnest(self, rows: str, kept_names: list[str], names: list[str], operation: str) -> Table:
        hidden = [f"`${index}`" for index in range(len(names))]
        items = [(quote_identifier(name), name) for name in kept_names] + list(zip(hidden, names, strict=True))
        return self._project(items, operation, f"FROM {self._source} CROSS JOIN {rows} AS `$rows`({', '.join(hidden)})")

    def flat_map(self, func: Callee) -> Table:
        call, names = self._render_lateral(func, "flat_map")
        return self._unnest(call, [], names, "flat_map")

    def aggregate(self, func: Callee) -> AggregatedTable:
        return self.group_by().aggregate(func)

    def flat_aggregate(self, func: Callee) -> AggregatedTable:
        return self.group_by().flat_aggregate(func)

    def partition_by(self, *fields: Field) -> PartitionedTable:
        return PartitionedTable(self, self._to_expressions(fields))

    def to_changelog(self, *arguments: Expression[Any]) -> Table:
        """An insert-only table, with each row's kind in a column."""
        return PartitionedTable(self).to_changelog(*arguments)

    def from_changelog(self, *arguments: Expression[Any]) -> Table:
        """An updating table, with each row's kind taken from a column."""
        return PartitionedTable(self).from_changelog(*arguments)

    # ---- Schemas and plans ----

    def get_resolved_schema(self) -> ResolvedSchema:
        if callable(self._declared):
            self._declared = self._declared()
        return resolve_schema(self._fields, self._declared)

    def get_schema(self) -> TableSchema:
        return TableSchema()._copy_with(_schema=self.get_resolved_schema())

    def print_schema(self) -> None:
        print(self.get_resolved_schema())

    def explain(self, *extra_details: int) -> str:
        return self._context.explain(self._sql, extra_details)

    def print_explain(self, *extra_details: int) -> None:
        print(self.explain(*extra_details))

    # ---- Running ----

    def _prepare_job(self) -> Job:
        return self._context.session.prepare_job(self._sql, self._statement_name)

    def execute(self) -> TableResult:
        return TableResult(self._prepare_job())

    def insert_into(self, table_path_or_descriptor: str | TableDescriptor, overwrite: bool = False) -> TablePipeline:
        return TablePipeline(self._context, self._sql, self._fields, table_path_or_descriptor, overwrite)

    def execute_insert(self, table_path_or_descriptor: str | TableDescriptor, overwrite: bool = False) -> TableResult:
        return self.insert_into(table_path_or_descriptor, overwrite).execute()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        """Runs the query for pyarrow, Polars, DuckDB and the like. An updating query returns its final rows."""
        return _native.export_stream(
            JobStream(
                self._prepare_job(),
                lambda: TableResult(_export.prepare_final_rows_job(self._context, self._sql, self._fields)),
            )
        )

    def to_pandas(self) -> Any:
        from tailrace.table import _pandas

        return _pandas.job_to_frame(_export.prepare_final_rows_job(self._context, self._sql, self._fields).start())

    def _repr_html_(self) -> str:
        return _export.render_preview(self._context, self._sql)

    def __getattr__(self, name: str) -> Expression[Any]:
        if "_fields" not in vars(self) or name not in self._get_column_names():
            raise AttributeError(
                f"the table has no column '{name}'; it has "
                f"{self._get_column_names() if '_fields' in vars(self) else []}"
            )
        return col(name)

    def __repr__(self) -> str:
        return f"<Table {', '.join(f'{name} {sql}' for name, sql, _ in self._fields)}>"

    def _create_temporary_view(self, path: str, context: TableContext) -> None:
        view = context.resolve_path(path)
        context.execute_ddl(f"CREATE TEMPORARY VIEW {view} AS {self._sql}")
        context.views[str(view)] = context.get_create_statement(view), self

    def __str__(self) -> str:
        """Registers the table as a view, and returns its name."""
        if self._view_name is None:
            name = self._context.generate_view_name()
            self._create_temporary_view(name, self._context)
            self._view_name = name
        return self._view_name


def _reject_duplicate_names(names: Sequence[str], operation: str) -> None:
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise ValidationException(
            f"{operation}() would produce two columns named {', '.join(map(repr, duplicates))}; rename one with alias()"
        )
