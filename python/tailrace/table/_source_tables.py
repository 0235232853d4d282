"""Hidden tables whose rows come from a source in the program. Each `create_` function returns a query for one."""

from collections.abc import Callable, Sequence
from zlib import crc32

from tailrace._core.enums import FunctionFlag, FunctionRole
from tailrace._core.settings import get_checkpoint_directory
from tailrace._core.sources import ListSource
from tailrace._core.sql import quote_string
from tailrace.table._context import TableContext
from tailrace.table.schema import Schema

_MAX_EAGER_CHECKSUM_ROWS = 10_000


def compute_version(context: TableContext, row_count: int, compute_checksum: Callable[[], int]) -> str:
    """A suffix for a source's name, so that no checkpoint's position is applied to other rows."""
    # The checksum of many rows is slow, and only checkpoints need it. A program may still enable those later.
    needs_checksum = row_count <= _MAX_EAGER_CHECKSUM_ROWS or get_checkpoint_directory(context.session.settings)
    return f" {row_count} {compute_checksum() if needs_checksum else 0:08x}"


def create_source_query(
    context: TableContext, create_source: Callable[[], object], columns_ddl: str, flags: FunctionFlag, version: str
) -> str:
    name = context.session.generate_name("rows") + version
    context.session.register(name, lambda job_context: create_source(), FunctionRole.SOURCE, flags)
    definition = f"{columns_ddl} WITH ('connector' = 'application', 'name' = {quote_string(name)})"
    return f"SELECT * FROM {context.create_hidden('TABLE', 'table', definition)}"


def create_list_query(context: TableContext, rows: Sequence[object], schema: Schema) -> str:
    version = compute_version(context, len(rows), lambda: crc32(ascii(rows).encode()))
    return create_source_query(context, lambda: ListSource(rows), schema._to_ddl(), FunctionFlag.BOUNDED, version)
