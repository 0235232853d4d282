"""PyFlink 1's table sources, as descriptors of the filesystem connector."""

from collections.abc import Sequence

from tailrace.table.schema import Schema
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.types import DataType

__all__ = ["CsvTableSource", "TableSource"]


class TableSource:
    def __init__(self, descriptor: TableDescriptor) -> None:
        self._descriptor = descriptor


def _create_csv_descriptor(
    path: str, field_names: Sequence[str], field_types: Sequence[DataType], csv_options: dict[str, object]
) -> TableDescriptor:
    """Omits the options whose value is None."""
    schema = Schema.new_builder().from_fields(field_names, field_types).build()
    builder = TableDescriptor.for_connector("filesystem").schema(schema).option("path", path).format("csv")
    for key, value in csv_options.items():
        if value is not None:
            builder.option(f"csv.{key}", value)
    return builder.build()


class CsvTableSource(TableSource):
    def __init__(
        self,
        source_path: str,
        field_names: Sequence[str],
        field_types: Sequence[DataType],
        field_delim: str | None = None,
        line_delim: str | None = None,
        quote_character: str | None = None,
        ignore_first_line: bool | None = None,
        ignore_comments: str | None = None,
        lenient: bool | None = None,
        empty_column_as_null: bool | None = None,
    ) -> None:
        if quote_character is not None and len(quote_character) != 1:
            raise ValueError(f"quote_character must be one character, not {quote_character!r}")
        if line_delim not in (None, "\n", "\r\n"):
            raise NotImplementedError(f"line_delim {line_delim!r} is not supported: lines end with a newline")
        if ignore_comments not in (None, "#"):
            raise NotImplementedError(f"ignore_comments {ignore_comments!r} is not supported: comments start with '#'")
        options: dict[str, object] = {
            "field-delimiter": field_delim,
            "quote-character": quote_character,
            "disable-quote-character": quote_character is None or None,
            "header": False,
            "ignore-first-line": ignore_first_line or None,
            "allow-comments": ignore_comments is not None,
            "ignore-parse-errors": bool(lenient),
            "ignore-trailing-unmappable": True,
            "null-literal": "" if empty_column_as_null else None,
        }
        if ignore_first_line:
            del options["header"]
        super().__init__(_create_csv_descriptor(source_path, field_names, field_types, options))
