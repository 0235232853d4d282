"""Sources whose records come from the program: collections, iterators and ranges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from itertools import islice
from typing import Any
from zlib import crc32

from tailrace._core.enums import FunctionFlag, FunctionRole
from tailrace._core.session import Session
from tailrace._core.sources import IteratorSource, ListSource, to_iterable_factory
from tailrace._native import Call, encode
from tailrace.common.typeinfo import TypeInformation
from tailrace.datastream._compile import define_table
from tailrace.datastream._graph import Query
from tailrace.datastream._runtime.subtask import Subtask
from tailrace.datastream._types import create_coercer

_BATCH_ROWS = 4096


class _RangeSource:
    def __init__(self, values: range) -> None:
        self._rows = zip(values)

    def evaluate(self, call: Call) -> bool:
        rows = list(islice(self._rows, _BATCH_ROWS))
        call.add_results(rows, None)
        return len(rows) < _BATCH_ROWS

    def close(self, call: Call) -> None:
        pass


def _create_source_query(
    create_source: Callable[[], object], sql_type: str, is_bounded: bool, version: str = ""
) -> Query:
    """`version` differs for different records, so that no checkpoint's position is applied to them."""

    def define(session: Session, name: str, is_batch_mode: bool) -> str:
        flags = FunctionFlag.UNLISTED | (FunctionFlag.BOUNDED if is_bounded or is_batch_mode else FunctionFlag.NONE)
        source_name = name + version
        session.register(source_name, lambda job_context: create_source(), FunctionRole.SOURCE, flags)
        table = define_table(session, name, f"`record` {sql_type}", {"connector": "application", "name": source_name})
        return f"SELECT * FROM {table}"

    def read(subtask: Subtask) -> tuple[list[Any], list[Any]]:
        records = (subtask.task.read_records if sql_type == "BYTES" else subtask.task.read_integers)(0)
        return records, [None] * len(records)

    return Query(define, read, is_on_first_worker=True, is_bounded=is_bounded)


def create_range_query(values: range) -> Query:
    return _create_source_query(lambda: _RangeSource(values), "BIGINT", True, f" {values}")


def _encode_records(records: Iterable[Any], type_info: TypeInformation) -> Iterator[tuple[bytes]]:
    coerce = create_coercer(type_info)
    return zip(map(encode, map(coerce, records) if coerce else records))


def create_iterator_query(create_records: Callable[[], Iterable[Any]], type_info: TypeInformation) -> Query:
    """`create_records` is called for each run of a job."""
    return _create_source_query(
        lambda: IteratorSource(lambda: _encode_records(create_records(), type_info)), "BYTES", False
    )


def create_collection_query(records: Iterable[Any], type_info: TypeInformation) -> Query:
    if (
        isinstance(records, range)
        and create_coercer(type_info) is None
        and max(abs(records.start), abs(records.stop)) < 1 << 63
    ):
        return replace(create_range_query(records), record_count=len(records))
    if not isinstance(records, Sized):
        return create_iterator_query(to_iterable_factory(records), type_info)
    rows = list(_encode_records(records, type_info))
    checksum = crc32(b"".join(record for (record,) in rows))
    query = _create_source_query(lambda: ListSource(rows), "BYTES", True, f" {len(rows)} {checksum:08x}")
    return replace(query, record_count=len(rows))
