"""Reads a frame's changelog incrementally, as dicts or as batches."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Self

from tailrace import _native
from tailrace.dataframe._arguments import check_choice, check_count, check_name, check_names_unused, check_type
from tailrace.table._arrow import ArrayCapsules, SchemaCapsule
from tailrace.table.table import Table
from tailrace.table.table_result import TableResult, format_row_kinds

__all__ = ["CloseableIterator"]


class CloseableIterator[T](Iterator[T]):
    """Its job stops when it is closed or exhausted, and when it raises."""

    def __init__(self, items: Generator[T], result: TableResult) -> None:
        self._items, self._result = items, result

    def __next__(self) -> T:
        try:
            return next(self._items)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._items.close()
        self._result.collect().close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class ChangelogReader:
    """Reads until `timeout_s` has elapsed. With `include_row_kind`, each row has its kind in `row_kind_field`."""

    def __init__(
        self, table: Table, include_row_kind: bool, row_kind_field: str, timeout_s: float | None = None
    ) -> None:
        self._table = table
        self._row_kind_field = check_name(row_kind_field, "row_kind_field") if include_row_kind else None
        check_names_unused(table._get_column_names(), [row_kind_field] * include_row_kind, "include_row_kind")
        if timeout_s is not None and not 0 <= check_type(timeout_s, "timeout", int, float) < float("inf"):
            raise ValueError(f"timeout must be a finite number of seconds, at least 0, not {timeout_s}")
        self._deadline = None if timeout_s is None else time.monotonic() + timeout_s

    def _wait_for_batch(self, result: TableResult) -> bool:
        with suppress(TimeoutError):
            if self._deadline is None:
                return True
            if (remaining_s := self._deadline - time.monotonic()) > 0:
                result.wait(int(remaining_s * 1000))
                return True
        if result._job and result._job.has_failed:
            result.wait()  # The TimeoutError was a function's own.
        return False

    def _iter_dicts(self, result: TableResult) -> Generator[dict[str, Any]]:
        names, batches = self._table._get_column_names(), result._iter_batches()
        while self._wait_for_batch(result) and (rows := next(batches, None)):
            for row in rows:
                row_kind = {self._row_kind_field: str(row.get_row_kind())} if self._row_kind_field else {}
                yield dict(zip(names, row, strict=True)) | row_kind

    def iter_rows(self) -> CloseableIterator[dict[str, Any]]:
        result = self._table.execute()
        return CloseableIterator(self._iter_dicts(result), result)

    def take_rows(self, row_count: int) -> list[dict[str, Any]]:
        if not check_count(row_count, "n"):
            return []
        with self.iter_rows() as rows:
            return list(islice(rows, row_count))

    def _create_empty_table(self) -> Any:
        import pyarrow as pa

        schema = pa.schema(SchemaCapsule(self._table._prepare_job().native.export_schema()))
        if self._row_kind_field:
            schema = schema.append(pa.field(self._row_kind_field, pa.string(), nullable=False))
        return schema.empty_table()

    def _iter_tables(self, result: TableResult, row_count: int, batch_format: str) -> Generator[Any]:
        import pyarrow as pa

        def read_table(native: _native.Job) -> Any:
            row_kinds = native.get_row_kinds()
            table = pa.table(pa.record_batch(ArrayCapsules(native.export_schema(), native.export_batch())))
            if self._row_kind_field:
                table = table.append_column(pending.schema.field(-1), [format_row_kinds(row_kinds, len(table))])
            return table

        assert result._job is not None
        pending = self._create_empty_table()
        while self._wait_for_batch(result) and (table := result._job.read_batch(read_table)) is not None:
            pending = pa.concat_tables([pending, table])
            while len(pending) >= row_count:
                yield _convert_table(pending.slice(0, row_count), batch_format)
                pending = pending.slice(row_count)
        if len(pending):
            yield _convert_table(pending, batch_format)

    def iter_batches(self, batch_size: int, batch_format: str) -> CloseableIterator[Any]:
        check_count(batch_size, "batch_size", 1)
        check_choice(batch_format, "batch_format", _BATCH_FORMATS)
        result = self._table.execute()
        return CloseableIterator(self._iter_tables(result, batch_size, batch_format), result)

    def take_batch(self, row_count: int, batch_format: str) -> Any:
        if check_count(row_count, "n"):
            with self.iter_batches(row_count, batch_format) as batches:
                if (batch := next(batches, None)) is not None:
                    return batch
        return _convert_table(self._create_empty_table(), check_choice(batch_format, "batch_format", _BATCH_FORMATS))


_BATCH_FORMATS = ("pandas", "pyarrow")


def _convert_table(table: Any, batch_format: str) -> Any:
    return table.to_pandas(integer_object_nulls=True) if batch_format == "pandas" else table
