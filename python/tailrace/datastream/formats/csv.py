"""CSV files and messages."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from tailrace.common.serialization import BulkWriterFactory
from tailrace.common.typeinfo import Types
from tailrace.datastream._types import from_sql_type
from tailrace.datastream.connectors.file_system import StreamFormat
from tailrace.datastream.formats._csv_messages import CsvRowDeserializationSchema, CsvRowSerializationSchema

__all__ = [
    "CsvBulkWriters",
    "CsvReaderFormat",
    "CsvRowDeserializationSchema",
    "CsvRowSerializationSchema",
    "CsvSchema",
    "CsvSchemaBuilder",
]


@dataclass(frozen=True)
class CsvSchema:
    _columns: list[tuple[str, str]]
    _options: dict[str, str]

    @staticmethod
    def builder() -> CsvSchemaBuilder:
        return CsvSchemaBuilder()

    def size(self) -> int:
        return len(self._columns)

    __len__ = size


class CsvSchemaBuilder:
    def __init__(self) -> None:
        self._columns: list[tuple[str, str]] = []
        self._options = {"format": "csv", "csv.header": "false"}
        self._array_separators: dict[int, str] = {}  # By column index. An empty one selects the schema's.
        self._any_property_name: str | None = None

    def _add_column(self, name: str, sql_type: str) -> Self:
        self._columns.append((name, sql_type))
        return self

    def _set_option(self, option: str, value: str | bool | None) -> Self:
        self._options.pop(f"csv.{option}", None)
        if value is not None:
            self._options[f"csv.{option}"] = str(value).lower() if isinstance(value, bool) else value
        return self

    def add_string_column(self, name: str) -> Self:
        return self._add_column(name, "STRING")

    def add_boolean_column(self, name: str) -> Self:
        return self._add_column(name, "BOOLEAN")

    def add_number_column(self, name: str, number_type: Any = None) -> Self:
        return self._add_column(name, number_type._to_sql() if number_type is not None else "BIGINT")

    def add_array_column(self, name: str, separator: str = ";", element_type: Any = None) -> Self:
        self._array_separators[len(self._columns)] = separator
        return self._add_column(name, f"ARRAY<{element_type._to_sql() if element_type is not None else 'STRING'}>")

    def add_columns_from(self, schema: CsvSchema) -> Self:
        for name, sql_type in schema._columns:
            if sql_type.startswith("ARRAY"):
                self._array_separators[len(self._columns)] = schema._options["csv.array-element-delimiter"]
            self._add_column(name, sql_type)
        return self

    def clear_columns(self) -> Self:
        self._columns, self._array_separators = [], {}
        return self

    def remove_array_element_separator(self, index: int) -> Self:
        if not 0 <= index < len(self._columns):
            raise IndexError(f"index {index} is not one of the {len(self._columns)} columns")
        if index in self._array_separators:
            self._array_separators[index] = ""
        return self

    def set_any_property_name(self, name: str) -> Self:
        """Allows fields after the columns. No record has them, since `name` is not a column."""
        self._any_property_name = name
        return self._set_option("ignore-trailing-unmappable", name is not None)

    def set_strict_headers(self, strict: bool = True) -> Self:
        return self._set_option("strict-header", strict or None)

    def set_array_element_separator(self, separator: str) -> Self:
        return self._set_option("array-element-delimiter", separator)

    def disable_array_element_separator(self) -> Self:
        return self._set_option("array-element-delimiter", None)

    def set_allow_comments(self, allow: bool = True) -> Self:
        return self._set_option("allow-comments", allow)

    def set_column_separator(self, char: str) -> Self:
        return self._set_option("field-delimiter", char)

    def set_escape_char(self, char: str) -> Self:
        return self._set_option("escape-character", char)

    def disable_escape_char(self) -> Self:
        return self._set_option("escape-character", None)

    def set_quote_char(self, char: str) -> Self:
        return self._set_option("disable-quote-character", None)._set_option("quote-character", char)

    def disable_quote_char(self) -> Self:
        return self._set_option("quote-character", None)._set_option("disable-quote-character", True)

    def set_null_value(self, null_value: str) -> Self:
        return self._set_option("null-literal", null_value)

    def set_use_header(self, use: bool = True) -> Self:
        return self._set_option("header", use)

    def set_skip_first_data_row(self, skip: bool = True) -> Self:
        return self._set_option("ignore-first-line", skip or None)

    def set_line_separator(self, separator: str) -> Self:
        if separator != "\n":
            raise NotImplementedError(f"the line separator {separator!r} is not supported: lines end with a newline")
        return self

    def size(self) -> int:
        return len(self._columns)

    __len__ = size

    def build(self) -> CsvSchema:
        options = dict(self._options)
        default_separator = options.get("csv.array-element-delimiter", ";")
        if separators := {separator or default_separator for separator in self._array_separators.values()}:
            options["csv.array-element-delimiter"] = separators.pop()
        if separators:
            raise NotImplementedError("arrays with different separators in one file are not supported; use one for all")
        if self._any_property_name in dict(self._columns):
            raise NotImplementedError(
                f"collecting extra fields in the column {self._any_property_name!r} is not supported"
            )
        if options["csv.header"] != "true":
            options.pop("csv.strict-header", None)
        if "csv.ignore-first-line" in options and options.pop("csv.header") == "true":
            raise NotImplementedError("skipping a row after the header is not supported; filter it out")
        return CsvSchema(list(self._columns), options)


class CsvReaderFormat(StreamFormat):
    @staticmethod
    def for_schema(schema: CsvSchema) -> CsvReaderFormat:
        types = [from_sql_type(sql_type) for _, sql_type in schema._columns]
        return CsvReaderFormat(
            schema._columns, schema._options, Types.ROW_NAMED([name for name, _ in schema._columns], types)
        )


class CsvBulkWriters:
    @staticmethod
    def for_schema(schema: CsvSchema) -> BulkWriterFactory:
        options = {key: value for key, value in schema._options.items() if key != "csv.strict-header"}
        return BulkWriterFactory(schema._columns, options)
