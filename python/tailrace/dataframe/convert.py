"""Frames of the program's own data. `schema` is a list of column names."""

import builtins
from collections.abc import Mapping, Sequence
from typing import Any

from tailrace.dataframe._arguments import check_type, to_names
from tailrace.dataframe._schemas import Watermark, check_watermark, extend_schema
from tailrace.dataframe.context import get_or_create_table_environment
from tailrace.dataframe.dataframe import DataFrame
from tailrace.table import Schema, Table, _arrow, _inference
from tailrace.table.types import LocalZonedTimestampType, RowType, TimestampType, _to_data_type

__all__ = ["from_arrow", "from_dict", "from_pandas", "from_records", "from_table", "range"]


def _check_sequence(values: Any, parameter: str) -> Sequence[Any]:
    if isinstance(values, str | bytes | bytearray) or not isinstance(values, Sequence):
        raise TypeError(f"{parameter} must be a sequence such as a list, not {type(values).__name__}")
    return values


def _check_schema(schema: list[str]) -> list[str]:
    return to_names(check_type(schema, "schema", list), "schema")


def _create_schema(row_type: RowType, watermark: Watermark | None) -> Schema:
    """Reduces the precision of the watermark's column in `row_type` to milliseconds."""
    if watermark is not None:
        name = check_watermark(watermark)[0]
        time_type = row_type[name].data_type if name in row_type.names else None
        if not isinstance(time_type, TimestampType | LocalZonedTimestampType):
            raise ValueError(f"the column of watermark must be a timestamp among {row_type.names}, not {name!r}")
        row_type[name].data_type = type(time_type)(3, time_type._nullable)
    return extend_schema(Schema.new_builder().from_row_data_type(row_type).build(), None, watermark)


def _create_frame(rows: Sequence[tuple[Any, ...]], names: list[str], watermark: Watermark | None) -> DataFrame:
    if not rows:
        raise ValueError("data must have at least one row, from which the types are inferred")
    row_type = _inference.infer_row_type(rows, ())[0]
    for field, name in zip(row_type, names, strict=True):
        field.name = name
    schema = _create_schema(row_type, watermark)
    return DataFrame(
        get_or_create_table_environment()._create_list_source(_inference.serialize_rows(list(rows), row_type), schema)
    )


def from_table(table: Table) -> DataFrame:
    return DataFrame(check_type(table, "table", Table))


def from_dict(
    data: Mapping[str, Sequence[Any]], schema: list[str] | None = None, watermark: Watermark | None = None
) -> DataFrame:
    """`data` has the values of each column, and `schema` selects columns."""
    names = _check_schema(list(check_type(data, "data", Mapping)) if schema is None else schema)
    if missing := [name for name in names if name not in data]:
        raise ValueError(f"schema names {missing}, but data has the columns {list(data)}")
    lengths = {name: len(_check_sequence(data[name], f"data[{name!r}]")) for name in names}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the columns must have equal lengths, but have {lengths}")
    return _create_frame(list(zip(*(data[name] for name in names), strict=True)), names, watermark)


def _get_named_fields(record: Any) -> Mapping[str, Any] | None:
    """None unless `record` is a mapping or a named tuple."""
    if isinstance(record, tuple) and hasattr(record, "_fields"):
        return dict(zip(record._fields, record, strict=True))
    return record if isinstance(record, Mapping) else None


def from_records(data: Sequence[Any], schema: list[str] | None = None, watermark: Watermark | None = None) -> DataFrame:
    """`schema` names the values of sequences, or selects the fields of mappings and named tuples."""
    if not _check_sequence(data, "data"):
        raise ValueError("data must have at least one record")
    first_fields = _get_named_fields(data[0])
    if first_fields is None and schema is None:
        _check_sequence(data[0], "record 0")
        raise ValueError("records without field names need a schema")
    names, rows = _check_schema(list(first_fields or ()) if schema is None else schema), []
    for index, record in enumerate(data):
        if first_fields is None:
            row = tuple(_check_sequence(record, f"record {index}"))
        elif (fields := _get_named_fields(record)) is None:
            raise TypeError(f"record {index} must have field names, as record 0 does")
        elif not fields.keys() >= set(names) or (schema is None and len(fields) > len(names)):
            raise ValueError(f"record {index} has the fields {list(fields)}, but the columns are {names}")
        else:
            row = tuple(fields[name] for name in names)
        if len(row) != len(names):
            raise ValueError(f"record {index} has {len(row)} values for the {len(names)} columns {names}")
        rows.append(row)
    return _create_frame(rows, names, watermark)


def from_arrow(table: Any, schema: list[str] | None = None, watermark: Watermark | None = None) -> DataFrame:
    """`table` is a pyarrow Table, and `schema` renames its columns."""
    import pyarrow as pa

    column_count = check_type(table, "table", pa.Table).num_columns
    names = _check_schema(table.column_names if schema is None else schema)
    if len(names) != column_count:
        raise ValueError(f"schema has {len(names)} names for {column_count} columns")
    table = table.rename_columns(names)
    if untyped := [field.name for field in table.schema if pa.types.is_null(field.type)]:
        raise TypeError(f"the columns {untyped} have only nulls and no type; cast them")
    environment = get_or_create_table_environment()
    row_type = _to_data_type(environment._session.convert_arrow_schema(_arrow.read_schema_capsule(table)[0]))
    assert isinstance(row_type, RowType)
    return DataFrame(environment.from_arrow(table, _create_schema(row_type, watermark)))


def from_pandas(pdf: Any, schema: list[str] | None = None, watermark: Watermark | None = None) -> DataFrame:
    import pandas as pd
    import pyarrow as pa

    names = [str(name) for name in check_type(pdf, "pdf", pd.DataFrame).columns]
    # pyarrow shares numbers with the frame, and the result must not change with it.
    arrays = [pa.array(column.copy(), from_pandas=True) for _, column in pdf.items()]
    return from_arrow(pa.Table.from_arrays(arrays, names), schema, watermark)


def range(start_or_end: int, end: int | None = None, step: int = 1) -> DataFrame:
    """One BIGINT column, `id`, with the values of Python's range."""
    values = builtins.range(0, start_or_end, step) if end is None else builtins.range(start_or_end, end, step)
    if values and not all(-(1 << 63) <= value < 1 << 63 for value in (values[0], values[-1])):
        raise ValueError(f"{values} exceeds the range of BIGINT")
    return DataFrame(get_or_create_table_environment().from_iterable(lambda: zip(values), "ROW<id BIGINT>"))
