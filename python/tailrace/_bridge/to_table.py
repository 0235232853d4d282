"""Defines a stream as a table of the same job."""

from collections.abc import Collection
from typing import Any

from tailrace._core.exceptions import IllegalArgumentError
from tailrace._core.session import Session
from tailrace._core.sql import quote_identifier
from tailrace._native import encode
from tailrace.common.time import Instant
from tailrace.common.typeinfo import PickledBytesTypeInfo, RowTypeInfo, TupleTypeInfo
from tailrace.common.types import Row, RowKind
from tailrace.datastream._compile import define_table
from tailrace.datastream._graph import Changelog, SinkTable
from tailrace.datastream._runtime.subtask import Push, Subtask
from tailrace.datastream._types import format_column_list, get_row_kind, to_sql_columns
from tailrace.datastream.data_stream import DataStream

_RECORD_TIMESTAMP = -1  # Instead of a field index.


def get_stream_columns(stream: DataStream) -> list[tuple[str, str]]:
    """The name and the SQL type of each field of the stream's records."""
    return to_sql_columns(stream.get_type())


def _map_columns_to_fields(session: Session, name: str, columns_sql: str, field_names: list[str]) -> list[int]:
    """The index of the field that supplies each column, computed columns excepted."""
    table = define_table(session, name, columns_sql, {"connector": "process"})
    field_indexes = []
    for column, _, _, _, extras, *_ in session.fetch_rows(f"DESCRIBE {table}"):
        if (extras or "").startswith("METADATA"):
            if column != "rowtime" and "'rowtime'" not in extras:
                raise IllegalArgumentError(
                    f"a stream has no metadata for column {column!r}; its only metadata is 'rowtime'"
                )
            field_indexes.append(_RECORD_TIMESTAMP)
        elif not extras:
            if column not in field_names:
                raise IllegalArgumentError(
                    f"the schema has a column {column!r}, but the stream's fields are {field_names}"
                )
            field_indexes.append(field_names.index(column))
    return field_indexes


def define_stream_table(
    session: Session, stream: DataStream, columns_sql: str | None, row_kinds: Collection[RowKind] | None
) -> str:
    """Returns the table's quoted name. `columns_sql` defaults to the stream's fields. `row_kinds` are those of a
    changelog, or None for a stream of inserts."""
    env, type_info = stream._env, stream.get_type()
    if session is not env._session:
        raise IllegalArgumentError(
            "the stream belongs to another environment; pass that one to StreamTableEnvironment.create"
        )
    if row_kinds is not None and not isinstance(type_info, RowTypeInfo):
        raise TypeError(f"a changelog must be a stream of Types.ROW, which has row kinds, not of {type_info}")
    fields = get_stream_columns(stream)
    name = session.generate_name("stream")
    field_indexes = all_indexes = list(range(len(fields)))
    if columns_sql is None:
        columns_sql = format_column_list(fields)
    else:
        field_indexes = _map_columns_to_fields(session, name, columns_sql, [field for field, _ in fields])
    has_fields, is_identity = isinstance(type_info, RowTypeInfo | TupleTypeInfo), field_indexes == all_indexes
    is_pickled = isinstance(type_info, PickledBytesTypeInfo)

    def build(subtask: Subtask) -> list[Push]:
        emit_row, table, zone = subtask.task.emit_row, subtask.sink_output_index, subtask.stage_context.zone

        def push(value: Any, timestamp: Any) -> None:
            if has_fields:
                values = value._values if type(value) is Row else value
            else:
                values = ((encode(value),),) if is_pickled else (value,)
            if not is_identity:
                instant = None if timestamp is None else Instant.of_epoch_milli(timestamp)
                values = [instant if index == _RECORD_TIMESTAMP else values[index] for index in field_indexes]
            emit_row(table, values, get_row_kind(value).value, zone)

        return [push]

    stream._add_sink(
        "Table", build, SinkTable(columns_sql, Changelog.from_row_kinds(row_kinds or ()), quote_identifier(name))
    )
    env._define_graph([])
    return quote_identifier(name)
