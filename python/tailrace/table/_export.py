"""Materializes a table for a consumer that takes no changelog: a data frame, an Arrow stream or a notebook."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from tailrace._core.enums import JobTrait
from tailrace._core.job import ColumnInfo, Job
from tailrace.common.types import RowKind
from tailrace.table._context import TableContext
from tailrace.table._source_tables import create_list_query
from tailrace.table.schema import Schema, resolve_schema
from tailrace.table.table_result import iter_formatted_rows
from tailrace.util.exceptions import TableException

_PREVIEW_ROWS, _PREVIEW_TIMEOUT_S = 20, 2.0


def _prepare_without_checkpoints(context: TableContext, sql: str) -> Job:
    """A job that resumed from a checkpoint would omit the rows that an earlier process had read."""
    job = context.session.prepare_job(sql, "<query>")
    job.native.disable_checkpoints()
    return job


def prepare_final_rows_job(context: TableContext, sql: str, columns: Sequence[ColumnInfo]) -> Job:
    """An insert-only job, not yet started, for the table's final rows."""
    job = _prepare_without_checkpoints(context, sql)
    if JobTrait.UPDATES not in job.traits:
        return job
    if JobTrait.BOUNDED not in job.traits:
        raise TableException("the table is unbounded and updating, so it has no final rows; use execute().collect()")
    rows_by_key: dict[str, list[Any]] = {}
    for rows in job.start().iter_batches(zone=UTC):
        for row in rows:
            duplicates = rows_by_key.setdefault(key := repr(row._values), [])  # Hashable, and equal for NaN.
            if row._row_kind in (RowKind.INSERT, RowKind.UPDATE_AFTER):
                duplicates.append(row._values)
            elif duplicates:
                duplicates.pop()
            if not duplicates:
                del rows_by_key[key]
    schema = Schema.new_builder().from_resolved_schema(resolve_schema(columns)).build()
    final_rows = [tuple(row) for duplicates in rows_by_key.values() for row in duplicates]
    return _prepare_without_checkpoints(context, create_list_query(context, final_rows, schema))


def _format_html_row(tag: str, cells: Sequence[str | None]) -> str:
    from html import escape

    return "<tr>" + "".join(f"<{tag}>{escape('NULL' if cell is None else cell)}</{tag}>" for cell in cells) + "</tr>"


def render_preview(context: TableContext, sql: str) -> str:
    """The first rows that arrive within the preview timeout, as HTML."""
    job = _prepare_without_checkpoints(context, sql)
    has_updates = JobTrait.UPDATES in job.traits
    rows: list[Sequence[str | None]] = []
    is_complete, deadline = False, time.monotonic() + _PREVIEW_TIMEOUT_S
    batches = iter_formatted_rows(job.start(), has_updates)
    try:
        while len(rows) <= _PREVIEW_ROWS and not is_complete:
            job.prefetch_batch(max(0, deadline - time.monotonic()))
            rows += (batch := next(batches, []))
            is_complete = not batch
    except TimeoutError:
        pass
    finally:
        job.stop()
    head = _format_html_row("th", ["op"] * has_updates + [name for name, _, _ in job.columns or ()])
    body = "".join(_format_html_row("td", row) for row in rows[:_PREVIEW_ROWS])
    note = "" if is_complete else f"<p>The first {min(len(rows), _PREVIEW_ROWS)} rows; more may follow.</p>"
    return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{note}"
