"""Expands arrays, maps and multisets into rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tailrace._core.sql import quote_identifier
from tailrace.dataframe._arguments import Columns, Names, check_names_unused, resolve_columns, to_names
from tailrace.table.expression import Expression
from tailrace.table.table import Table
from tailrace.table.types import ArrayType, DataType, MapType, MultisetType, RowType
from tailrace.table.udf import udtf


def _list_positions(*lengths: int | None) -> range:
    distinct_lengths = {length or 0 for length in lengths}
    if len(distinct_lengths) > 1:
        raise ValueError(f"explode() needs arrays of equal length in each row, but found the lengths {lengths}")
    return range(1, distinct_lengths.pop() + 1)


def _unnest_collection(sql: str, data_type: DataType) -> tuple[str, list[list[str]]]:
    """The table reference that expands the collection, and the SQL of its output columns."""
    if not isinstance(data_type, ArrayType | MultisetType | MapType):
        raise TypeError(f"explode() takes an array, a map or a multiset, not {data_type._to_sql()}")
    if isinstance(data_type, MapType):
        return f"UNNEST({sql}) AS `$rows`(`$key`, `$value`)", [["`$key`", "`$value`"]]
    element_type = data_type.element_type
    if not isinstance(element_type, RowType):
        return f"UNNEST({sql}) AS `$rows`(`$value`)", [["`$value`"]]
    # UNNEST gives a column for each field of a row.
    fields = ", ".join(f"`${index}`" for index in range(len(element_type)))
    if isinstance(data_type, ArrayType):
        return f"UNNEST({sql}) WITH ORDINALITY AS `$rows`({fields}, `$position`)", [[f"({sql})[`$position`]"]]
    return f"UNNEST({sql}) AS `$rows`({fields})", [[f"CAST(ROW({fields}) AS {element_type.nullable()._to_sql()})"]]


def _zip_arrays(
    table: Table, arrays: Sequence[Expression[Any]], data_types: Sequence[DataType]
) -> tuple[str, list[list[str]]]:
    if not all(isinstance(data_type, ArrayType) for data_type in data_types):
        raise TypeError("explode() takes several columns only if all are arrays")
    scope = table._create_scope()
    call = udtf(_list_positions, result_types="INT", name="explode")(*(array.cardinality for array in arrays))
    reference = f"LATERAL TABLE({call._render(scope)}) AS `$rows`(`$position`)"
    return reference, [[f"({array._render(scope)})[`$position`]"] for array in arrays]


def explode_table(table: Table, column: Columns, output_column: Names | None, ignore_empty_and_null: bool) -> Table:
    """The elements of a column replace it. Those of any other expression are appended."""
    if not (collections := resolve_columns(table, column, "column")):
        raise TypeError("explode() needs a column")
    sources = [collection._column for collection in collections]
    to_names([name for name in sources if name] or None, "column")
    schema = table.select(*collections).get_resolved_schema()
    data_types = schema.get_column_data_types()
    reference, outputs = (
        _unnest_collection(collections[0]._render(table._create_scope()), data_types[0])
        if len(collections) == 1
        else _zip_arrays(table, collections, data_types)
    )
    names = to_names(output_column, "output_column") or schema.get_column_names()
    if len(names) != (output_count := sum(map(len, outputs))):
        raise ValueError(f"output_column must have {output_count} names, not {len(names)}")
    check_names_unused(set(table._get_column_names()) - set(sources), names, "explode")
    items_by_source: dict[str | int, list[tuple[str, str]]] = {
        name: [(quote_identifier(name), name)] for name in table._get_column_names()
    }
    remaining_names = iter(names)
    for index, (source, output) in enumerate(zip(sources, outputs, strict=True)):
        items_by_source[source or index] = [(sql, next(remaining_names)) for sql in output]
    join = f"CROSS JOIN {reference}" if ignore_empty_and_null else f"LEFT JOIN {reference} ON TRUE"
    return table._project(
        [item for items in items_by_source.values() for item in items], "explode", f"FROM {table._source} {join}"
    )
