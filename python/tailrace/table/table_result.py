"""The result of a statement: its rows and its job."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from tailrace import _native
from tailrace._core.enums import BYTEARRAYS, SHORTEST_FLOATS, UNNAMED_ROWS, JobTrait
from tailrace._core.job import ColumnInfo, Job
from tailrace._core.sql import PICKLED_TYPE_SQL
from tailrace.common.job_client import JobClient
from tailrace.common.types import Row, RowKind
from tailrace.table import _printer
from tailrace.table.resolved_schema import ResolvedSchema
from tailrace.table.result_kind import ResultKind
from tailrace.table.schema import resolve_schema
from tailrace.table.table_schema import TableSchema
from tailrace.table.types import _parse_type
from tailrace.util.exceptions import TableException

__all__ = ["CloseableIterator", "TableResult"]

_ROW_KIND_SYMBOLS = [str(row_kind) for row_kind in RowKind]


def format_row_kinds(row_kinds: bytes | None, row_count: int) -> list[str]:
    """`row_kinds` is None if all rows are inserts."""
    return [_ROW_KIND_SYMBOLS[row_kind] for row_kind in row_kinds or bytes(row_count)]


def iter_formatted_rows(job: Job, with_row_kinds: bool) -> Iterator[list[_printer.Cells]]:
    """A job's rows as text, a batch at a time."""

    def read(native: _native.Job) -> list[_printer.Cells]:
        columns = [native.format_column(field) for field in range(len(job.columns or ()))]
        if with_row_kinds:
            columns.insert(0, [*format_row_kinds(native.get_row_kinds(), len(columns[0]))])
        return list(zip(*columns, strict=True))

    while (rows := job.read_batch(read)) is not None:
        yield rows


class JobStream:
    """The producer for _native.export_stream. Consumers often request only the schema, so `start` is called at the
    first batch. The job stops when this object releases the result."""

    def __init__(self, planned_job: Job, start: Callable[[], TableResult]) -> None:
        self._planned_job = planned_job
        self._start = start
        self._result: TableResult | None = None

    def get_schema(self) -> object:
        return self._planned_job.native.export_schema()

    def get_next_array(self) -> Any:
        self._result = self._result or self._start()
        assert self._result._job is not None
        return self._result._job.read_batch(_read_inserts)


def _read_inserts(native: _native.Job) -> object:
    if any(native.get_row_kinds() or b""):
        raise TableException("Arrow cannot represent updates; pass the Table itself, which exports its final rows")
    return native.export_batch()


class CloseableIterator:
    """Closing it stops its job."""

    def __init__(self, rows: Iterator[Row], result: TableResult) -> None:
        self._rows = rows
        self._result = result

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Row:
        return next(self._rows)

    def next(self) -> Row:
        return self.__next__()

    def close(self) -> None:
        self._rows = iter(())
        job = self._result._job
        if job is not None and job.columns is not None:
            job.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TableResult:
    def __init__(self, job: Job | None = None, is_text: bool = False) -> None:
        """Starts `job`. None stands for a statement that has taken effect already."""
        self._job = job and job.start()
        self._is_text = is_text
        self._client = JobClient(job) if job and JobTrait.DESCRIBES not in job.traits else None
        self._fields: Sequence[ColumnInfo] = [("result", "STRING", 0)]
        if job and job.columns is not None:
            self._fields = job.columns
            weakref.finalize(self._client or self, job.stop).atexit = False  # Its rows are then unreachable.
        elif job:
            self._fields = [(name, "BIGINT", 0) for name in job.list_sink_names()]

    def get_job_client(self) -> JobClient | None:
        return self._client

    def wait(self, timeout_ms: int | None = None) -> None:
        """Waits for an INSERT to end, or for a query's first rows. Raises what made the job fail."""
        timeout_s = None if timeout_ms is None else timeout_ms / 1000
        if self._job and self._job.columns is None:
            self._job.wait(timeout_s)
        elif self._job:
            self._job.prefetch_batch(timeout_s)

    def get_resolved_schema(self) -> ResolvedSchema:
        return resolve_schema(self._fields)

    def get_table_schema(self) -> TableSchema:
        return TableSchema()._copy_with(_schema=self.get_resolved_schema())

    def get_result_kind(self) -> int:
        return ResultKind.SUCCESS_WITH_CONTENT if self._job else ResultKind.SUCCESS

    def _iter_rows(self) -> Iterator[Row]:
        if self._job is None:
            yield Row("OK")
        elif self._job.columns is None:
            self._job.wait()
            yield Row(*[-1] * len(self._fields))  # As in Flink, the rows written are not counted.
        else:
            for rows in self._iter_batches():
                yield from rows

    def _iter_batches(self) -> Iterator[list[Row]]:
        """The rows of a query."""
        assert self._job is not None
        pickled_indexes = [index for index, (_, sql, _) in enumerate(self._fields) if sql == PICKLED_TYPE_SQL]
        for rows in self._job.iter_batches(UNNAMED_ROWS | BYTEARRAYS | SHORTEST_FLOATS):
            for index in pickled_indexes:
                for row in rows:
                    row[index] = row[index] and _native.decode(bytes(row[index][0]))
            yield rows

    def collect(self) -> CloseableIterator:
        """Iterates over the rows incrementally, each with its RowKind."""
        return CloseableIterator(self._iter_rows(), self)

    def print(self) -> None:
        job, names = self._job, [name for name, _, _ in self._fields]
        if job is None:
            print("OK")
        elif job.columns is None:
            print(*next(self._iter_rows()), sep=", ")
        elif JobTrait.DESCRIBES in job.traits:
            rows = [row for batch in iter_formatted_rows(job, False) for row in batch]
            if self._is_text:
                print(rows[0][0])
            else:
                _printer.print_untruncated(names, rows)
        else:
            max_width = int(job.context.settings.get("table.display.max-column-width", 30))
            widths = [
                max(
                    _printer.get_type_width(_parse_type(sql), max_width),
                    _printer.get_display_width(name),
                    len(_printer.NULL),
                )
                for name, sql, _ in self._fields
            ]
            is_streaming = JobTrait.BATCH_MODE not in job.traits
            _printer.print_table(
                ["op"] * is_streaming + names, [2] * is_streaming + widths, iter_formatted_rows(job, is_streaming)
            )

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        if self._job is None or self._job.columns is None:
            raise TypeError("only a query's result can be exported as Arrow")
        return _native.export_stream(JobStream(self._job, lambda: self))
