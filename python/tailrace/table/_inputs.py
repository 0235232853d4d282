"""The methods of TableEnvironment that create a table from the program's data."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from tailrace._core.enums import FunctionFlag
from tailrace._core.sources import ArrowSource, IteratorSource, to_iterable_factory
from tailrace.table import _arrow, _inference
from tailrace.table._context import TableContext
from tailrace.table._node import Node, Scope
from tailrace.table._source_tables import compute_version, create_list_query, create_source_query
from tailrace.table.schema import Schema
from tailrace.table.table import Table
from tailrace.table.types import DataType, RowField, RowType, _to_data_type
from tailrace.util.exceptions import ValidationException


def _require_row_type(schema: DataType | str) -> RowType:
    row = _to_data_type(schema)
    if not isinstance(row, RowType):
        raise TypeError(f"a table's row type must be a ROW, not {row._to_sql()}")
    return row


def _to_schema(schema: Schema | DataType | str) -> Schema:
    return (
        schema
        if isinstance(schema, Schema)
        else Schema.new_builder().from_row_data_type(_require_row_type(schema)).build()
    )


class InputMethods:
    _context: TableContext

    def _create_source_table(
        self,
        create_source: Callable[[], object],
        schema: Schema,
        bounded: bool = True,
        defaults: Sequence[RowField] = (),
        *,
        is_read_once: bool = False,
        version: str = "",
    ) -> Table:
        flags = (FunctionFlag.BOUNDED if bounded else FunctionFlag.NONE) | (
            FunctionFlag.READ_ONCE if is_read_once else FunctionFlag.NONE
        )
        columns = schema._to_ddl([(field.name, field.data_type._to_sql()) for field in defaults])
        return Table(self._context, create_source_query(self._context, create_source, columns, flags, version), schema)

    def _compute_arrow_version(self, data: Any) -> str:
        """Empty unless `data` is in memory: reading anything else here could consume its rows."""
        row_count = _arrow.get_row_count(data)
        if row_count is None:
            return ""
        return compute_version(
            self._context, row_count, lambda: self._context.session.hash_arrow(_arrow.iter_batches(data))
        )

    def _create_list_source(self, values: Sequence[Any], schema: Schema) -> Table:
        return Table(self._context, create_list_query(self._context, values, schema), schema)

    def _from_expressions(self, elements: Sequence[Any], schema: DataType | str | Sequence[str] | None) -> Table:
        if not all(isinstance(element, Node) for element in elements):
            raise ValueError("either all of the elements must be expressions, or none")
        scope = Scope(self._context.session, self._context.functions)
        rows = [element._row_fields or [element] for element in elements]
        names = ", ".join(f"f{index}" for index in range(len(rows[0])))
        values = ", ".join(f"ROW({scope.render_list(row)})" for row in rows)
        table = Table(self._context, f"SELECT * FROM (VALUES {values}) AS `$values`({names})", step="from_elements")
        if not isinstance(schema, DataType | str):
            return table.alias(*schema) if schema else table
        fields, columns = _require_row_type(schema).fields, table._get_columns()
        if len(fields) != len(columns):
            raise ValidationException(f"the schema has {len(fields)} fields for rows of {len(columns)} values")
        return table.select(
            *(column.cast(field.data_type).alias(field.name) for column, field in zip(columns, fields, strict=True))
        )

    def from_elements(
        self, elements: Iterable[Any], schema: DataType | str | Sequence[str] | None = None, verify_schema: bool = True
    ) -> Table:
        """`schema` is a ROW type, or the names of the columns, whose types then follow from the values."""
        elements = list(elements)
        if any(issubclass(element_class, Node) for element_class in set(map(type, elements))):
            return self._from_expressions(elements, schema)
        if not isinstance(schema, DataType | str):
            row, values = _inference.infer_row_type(elements, schema or ())
        else:
            declared = _to_data_type(schema)
            row = declared if isinstance(declared, RowType) else RowType([RowField("value", declared)])
            values = _inference.to_value_rows(elements if row is declared else zip(elements), row.field_names())
            if verify_schema:
                _inference.verify_rows(values, row)
        values = _inference.serialize_rows(values, row)
        return self._create_list_source(values, _to_schema(row))

    def from_iterable(
        self, rows: Iterable[Any] | Callable[[], Iterable[Any]], schema: Schema | DataType | str, bounded: bool = True
    ) -> Table:
        """Rows that are read while the job runs, and may block or be unbounded. An iterator serves one job; a function
        that creates one serves any number. A Schema may have computed columns and a watermark."""
        create_iterable = to_iterable_factory(rows)
        return self._create_source_table(
            lambda: IteratorSource(create_iterable),
            _to_schema(schema),
            bounded,
            is_read_once=isinstance(rows, Iterator),
        )

    def from_arrow(self, data: Any, schema: Schema | DataType | str | None = None, bounded: bool = True) -> Table:
        """Anything with __arrow_c_stream__ or __arrow_c_array__: a table of pyarrow or Polars, a DuckDB relation."""
        capsule, first_stream = _arrow.read_schema_capsule(data)
        row = _require_row_type(self._context.session.convert_arrow_schema(capsule))
        # A reader yields its rows once, to the stream that supplied its schema. Each job reopens any other object.
        is_reader = hasattr(data, "read_next_batch") or hasattr(data, "__next__")
        create_iterable = to_iterable_factory(
            _arrow.iter_batches(data, first_stream) if is_reader else lambda: _arrow.iter_batches(data)
        )
        return self._create_source_table(
            lambda: IteratorSource(create_iterable, is_arrow=True),
            _to_schema(schema or row),
            bounded,
            row.fields,
            is_read_once=is_reader,
            version=self._compute_arrow_version(data) if bounded and not is_reader else "",
        )

    def from_pandas(
        self, pdf: Any, schema: RowType | Sequence[str] | Sequence[DataType] | None = None, splits_num: int = 1
    ) -> Table:
        """`schema` is a ROW type, or the columns' names, or their types. The rows are one split, regardless of
        `splits_num`."""
        from tailrace.table import _pandas

        if not _pandas.is_frame(pdf):
            raise TypeError(f"from_pandas takes a DataFrame, not a {type(pdf).__name__}")
        columns = list(pdf.columns.astype(str) if schema is None else schema)
        if len(columns) != pdf.shape[1]:
            raise ValueError(f"the schema has {len(columns)} columns, but the DataFrame has {pdf.shape[1]}")
        row = RowType()
        for index, (column, name) in enumerate(zip(columns, pdf.columns.astype(str), strict=True)):
            if isinstance(column, str):
                column = RowField(
                    column,
                    _to_data_type(self._context.session.convert_arrow_schema(_pandas.infer_schema(pdf.iloc[:, index]))),
                )
            row.add(column if isinstance(column, RowField) else RowField(name, column))
        rows = _pandas.convert(pdf.copy(), row, None)  # A copy, as the table must not change with the frame.
        if isinstance(rows, list):
            return self._create_list_source(rows, _to_schema(row))
        return self._create_source_table(
            lambda: ArrowSource(rows), _to_schema(row), version=self._compute_arrow_version(rows)
        )
