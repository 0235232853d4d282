"""Converts batches to and from pandas with pyarrow. Importing this module imports both libraries."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any

from tailrace._core.job import Job
from tailrace._native import Call
from tailrace.table._arrow import ArrayCapsules, SchemaCapsule
from tailrace.table.types import (
    ArrayType,
    DataType,
    LocalZonedTimestampType,
    MapType,
    MultisetType,
    RowType,
    VarCharType,
)

try:
    import pandas as pd
    import pyarrow as pa
except ImportError as error:
    raise ImportError(f"this operation needs pandas and pyarrow ({error}): pip install 'tailrace[pandas]'") from error

_MAX_EXACT_FLOAT_INTEGER = 2**53


def _resolve_zone(zone: tzinfo | None) -> tzinfo | None:
    if zone is not None or datetime.now().astimezone().tzname() == "UTC":
        return zone or datetime.now().astimezone().tzinfo
    from dateutil.tz import tzlocal

    return tzlocal()  # type: ignore[no-any-return]


def _would_round(array: Any) -> bool:
    """pyarrow converts integers with NULLs to float64, at any depth."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_struct(array.type):
        return any(map(_would_round, array.flatten()))
    if pa.types.is_list(array.type) or pa.types.is_map(array.type):
        return _would_round(array.values)
    if not pa.types.is_int64(array.type) or not array.null_count:
        return False
    values = array.drop_null().to_numpy()
    return bool(((values > _MAX_EXACT_FLOAT_INTEGER) | (values < -_MAX_EXACT_FLOAT_INTEGER)).any())


def _convert_array(array: Any, zone: tzinfo | None) -> Any:
    if _would_round(array):
        return array.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get, integer_object_nulls=True)
    series = array.to_pandas()
    return series.dt.tz_convert(_resolve_zone(zone)) if pa.types.is_timestamp(array.type) and array.type.tz else series


def to_series(capsules: tuple[object, object], zone: tzinfo | None) -> Any:
    """A ROW becomes a DataFrame, and an instant has the time zone `zone`."""
    array = to_arrow_array(capsules)
    if pa.types.is_struct(array.type):
        return to_frame(
            [field.name for field in array.type], [_convert_array(child, zone) for child in array.flatten()]
        )
    series = _convert_array(array, zone)
    # pyarrow shares numbers with the array and marks them read-only, but functions may change their arguments.
    return series.copy() if series.dtype.kind in "iufmM" else series


def to_frame(names: Sequence[str], columns: Sequence[Any]) -> Any:
    series_list = [
        pd.Series(column.to_dict("records")) if isinstance(column, pd.DataFrame) else column for column in columns
    ]
    return pd.DataFrame(dict(zip(names, series_list, strict=True)), copy=False)


def to_flat_frame(names: Sequence[str], columns: Sequence[Any]) -> Any:
    """The argument of a row-based function, in which the fields of a ROW are columns too."""
    return pd.concat(
        [column if is_frame(column) else column.rename(name) for name, column in zip(names, columns, strict=True)],
        axis=1,
    )


def to_arrow_array(capsules: tuple[object, object]) -> Any:
    return pa.array(ArrayCapsules(*capsules))


def concatenate_arrays(arrays: Sequence[Any]) -> Any:
    for array in arrays:
        if not isinstance(array, pa.Array | pa.ChunkedArray):
            raise TypeError(f"an arrow function must return a pyarrow Array, not a {type(array).__name__}")
    chunks = [chunk for array in arrays for chunk in getattr(array, "chunks", [array])]
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def to_struct_array(names: Sequence[str], columns: Sequence[Any]) -> Any:
    return pa.StructArray.from_arrays([concatenate_arrays([column]) for column in columns], names)


def is_frame(value: object) -> bool:
    return isinstance(value, pd.DataFrame)


def slice_arguments(arguments: Sequence[Any], start: int, end: int) -> list[Any]:
    return [argument.iloc[start:end].reset_index(drop=True) for argument in arguments]


def job_to_frame(job: Job) -> Any:
    schema, batches = job.native.export_schema, []
    while (array := job.read_batch(lambda native: native.export_batch())) is not None:
        batches.append(pa.record_batch(ArrayCapsules(schema(), array)))
    table, zone = pa.Table.from_batches(batches, pa.schema(SchemaCapsule(schema()))), job.context.get_time_zone()
    return to_frame(table.column_names, [_convert_array(column, zone) for column in table.columns]).copy()


def infer_schema(series: Any) -> Any:
    arrow_type = _to_array(series, None, None).type
    return (pa.string() if pa.types.is_null(arrow_type) else arrow_type).__arrow_c_schema__()


def _has_map(data_type: DataType) -> bool:
    if isinstance(data_type, RowType):
        return any(_has_map(field.data_type) for field in data_type.fields)
    return (
        _has_map(data_type.element_type)
        if isinstance(data_type, ArrayType)
        else isinstance(data_type, MapType | MultisetType)
    )


def _to_array(values: Any, data_type: DataType | None, zone: tzinfo | None) -> Any:
    if isinstance(values, pd.DataFrame):
        types: list[DataType | None] = [None] * values.shape[1]
        if isinstance(data_type, RowType) and len(data_type.fields) == len(types):
            types = [field.data_type for field in data_type.fields]
        columns = [_to_array(values.iloc[:, index], field_type, zone) for index, field_type in enumerate(types)]
        return pa.StructArray.from_arrays(columns, [str(name) for name in values.columns])
    if isinstance(data_type, LocalZonedTimestampType):
        values = pd.to_datetime(pd.Series(values))
        values = values.dt.tz_localize(_resolve_zone(zone)) if values.dt.tz is None else values
    if isinstance(data_type, RowType) or (data_type is not None and _has_map(data_type)):
        raise pa.ArrowInvalid("pyarrow would infer the field order, or convert a dict to a struct")
    array = pa.array(values, pa.string() if isinstance(data_type, VarCharType) else None, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _to_values(values: Any) -> list[Any]:
    if isinstance(values, pd.DataFrame):
        return list(zip(*(_to_values(values.iloc[:, index]) for index in range(values.shape[1])), strict=True))
    return [None if isinstance(value, float) and value != value else value for value in values]


def convert(values: Any, data_type: DataType | None, zone: tzinfo | None) -> Any:
    """An Arrow array or, if pyarrow cannot convert the values, a list that the engine converts value by value."""
    try:
        return _to_array(values, data_type, zone)
    except pa.ArrowInvalid, pa.ArrowTypeError:
        if data_type is None:
            raise
        return _to_values(values)


def emit_results(call: Call, parts: list[Any], data_type: DataType, zone: tzinfo | None) -> None:
    for part in parts:
        if not hasattr(part, "__len__") or isinstance(part, str | bytes | dict):
            raise TypeError(f"a pandas function must return a Series or a DataFrame, not a {type(part).__name__}")
    if len(parts) > 1:
        parts = [pd.concat([part if isinstance(part, pd.DataFrame) else pd.Series(part) for part in parts])]
    converted = convert(parts[0], data_type, zone)
    if isinstance(converted, list):
        call.add_results(converted, zone)
    else:
        call.set_arrow_result(converted)
