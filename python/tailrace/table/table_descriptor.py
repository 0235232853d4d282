"""Descriptors that define a table or a format without SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tailrace._core.sql import format_option_value, format_options, quote_identifier, quote_string
from tailrace.common.config_options import ConfigOption
from tailrace.table._value_object import ValueObject
from tailrace.table.schema import Schema
from tailrace.util.exceptions import ValidationException

__all__ = ["FormatDescriptor", "TableDescriptor"]


def get_key_name(key: str | ConfigOption[Any]) -> str:
    return key if isinstance(key, str) else key.key


class FormatDescriptor(ValueObject):
    def __init__(self, format: str, options: Mapping[str, str]) -> None:
        self._format = format
        self._options = dict(options)

    @staticmethod
    def for_format(format: str) -> FormatDescriptor.Builder:
        return FormatDescriptor.Builder(format)

    def get_format(self) -> str:
        return self._format

    def get_options(self) -> dict[str, str]:
        return dict(self._options)

    def __str__(self) -> str:
        return f"{self._format}[{{{', '.join(f'{key}={value}' for key, value in self._options.items())}}}]"

    class Builder:
        def __init__(self, format: str) -> None:
            self._format = format
            self._options: dict[str, str] = {}

        def option(self, key: str | ConfigOption[Any], value: Any) -> FormatDescriptor.Builder:
            self._options[get_key_name(key)] = format_option_value(value)
            return self

        def build(self) -> FormatDescriptor:
            return FormatDescriptor(self._format, self._options)


class TableDescriptor(ValueObject):
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = dict(options)
        self._schema: Schema | None = None
        self._partition_keys: Sequence[str] = ()
        self._comment: str | None = None

    @staticmethod
    def for_connector(connector: str) -> TableDescriptor.Builder:
        return TableDescriptor.Builder(connector)

    def get_schema(self) -> Schema | None:
        return self._schema

    def get_options(self) -> dict[str, str]:
        return dict(self._options)

    def get_partition_keys(self) -> list[str]:
        return list(self._partition_keys)

    def get_comment(self) -> str | None:
        return self._comment

    def _render_clauses(self) -> list[str]:
        comment = [] if self._comment is None else [f"COMMENT {quote_string(self._comment)}"]
        keys = ", ".join(map(quote_identifier, self._partition_keys))
        return comment + [f"PARTITIONED BY ({keys})"] * bool(keys)

    def _to_ddl(self, default_columns: Sequence[tuple[str, str]] = ()) -> str:
        if self._schema is None and not default_columns:
            raise ValidationException("the table needs a schema; call schema() on its descriptor's builder")
        options = [f"WITH ({format_options(self._options)})"] * bool(self._options)
        return " ".join([(self._schema or Schema())._to_ddl(default_columns), *self._render_clauses(), *options])

    def __str__(self) -> str:
        options = "WITH (\n  " + format_options(self._options, ",\n  ") + "\n)"
        return "\n".join([str(self._schema or ""), *self._render_clauses(), options])

    class Builder:
        def __init__(self, connector: str) -> None:
            self._table = TableDescriptor({"connector": connector})

        def schema(self, schema: Schema) -> TableDescriptor.Builder:
            self._table._schema = schema
            return self

        def option(self, key: str | ConfigOption[Any], value: Any) -> TableDescriptor.Builder:
            self._table._options[get_key_name(key)] = format_option_value(value)
            return self

        def format(
            self, format: str | FormatDescriptor, format_option: ConfigOption[str] | None = None
        ) -> TableDescriptor.Builder:
            descriptor = FormatDescriptor(format, {}) if isinstance(format, str) else format
            key = get_key_name(format_option or "format")
            self.option(key, descriptor._format)
            for name, value in descriptor._options.items():
                self.option(f"{key.removesuffix('format')}{descriptor._format}.{name}", value)
            return self

        def partitioned_by(self, *partition_keys: str) -> TableDescriptor.Builder:
            self._table._partition_keys = (*self._table._partition_keys, *partition_keys)
            return self

        def comment(self, comment: str) -> TableDescriptor.Builder:
            self._table._comment = comment
            return self

        def build(self) -> TableDescriptor:
            return self._table._copy_with(_options=dict(self._table._options))
