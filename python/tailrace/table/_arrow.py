"""Reads Arrow data through the PyCapsule interface, which needs no Arrow library."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from dataclasses import dataclass
from typing import Any

from tailrace import _native


@dataclass
class ArrayCapsules:
    schema: object
    array: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema, self.array


@dataclass
class SchemaCapsule:
    capsule: object

    def __arrow_c_schema__(self) -> object:
        return self.capsule


def read_schema_capsule(data: Any) -> tuple[object, object | None]:
    """The schema's capsule, and any stream that was opened to read it."""
    if hasattr(data, "__arrow_c_stream__"):
        stream = data.__arrow_c_stream__()
        return _native.read_stream_schema(stream), stream
    if hasattr(data, "__arrow_c_array__"):
        return data.__arrow_c_array__()[0], None
    raise TypeError(f"a {type(data).__name__} is not Arrow data: it has no __arrow_c_stream__ or __arrow_c_array__")


def get_row_count(data: Any) -> int | None:
    """For an array, a pyarrow Table or a Polars DataFrame, whose rows are in memory; else None."""
    if hasattr(data, "__arrow_c_array__") and isinstance(data, Sized):
        return len(data)
    return next((count for name in ("num_rows", "height") if isinstance(count := getattr(data, name, None), int)), None)


def iter_batches(data: Any, stream: object | None = None) -> Iterator[Any]:
    if not hasattr(data, "__arrow_c_stream__"):
        yield data
        return
    stream = stream or data.__arrow_c_stream__()
    schema = _native.read_stream_schema(stream)
    while (array := _native.read_stream_batch(stream)) is not None:
        yield ArrayCapsules(schema, array)
