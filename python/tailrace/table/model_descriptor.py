"""A descriptor that defines a model without SQL."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tailrace._core.sql import format_option_value, format_options, quote_string
from tailrace.common.config_options import ConfigOption
from tailrace.table._value_object import ValueObject
from tailrace.table.schema import Schema
from tailrace.table.table_descriptor import get_key_name

__all__ = ["ModelDescriptor"]


class ModelDescriptor(ValueObject):
    def __init__(self, options: Mapping[str, str]) -> None:
        self._options = dict(options)
        self._input_schema: Schema | None = None
        self._output_schema: Schema | None = None
        self._comment: str | None = None

    @staticmethod
    def for_provider(provider: str) -> ModelDescriptor.Builder:
        return ModelDescriptor.Builder(provider)

    def get_options(self) -> dict[str, str]:
        return dict(self._options)

    def get_input_schema(self) -> Schema | None:
        return self._input_schema

    def get_output_schema(self) -> Schema | None:
        return self._output_schema

    def get_comment(self) -> str | None:
        return self._comment

    def _to_ddl(self) -> str:
        schemas = {"INPUT": self._input_schema, "OUTPUT": self._output_schema}
        clauses = [f"{keyword} {schema._to_ddl()}" for keyword, schema in schemas.items() if schema is not None]
        comment = [] if self._comment is None else [f"COMMENT {quote_string(self._comment)}"]
        return " ".join([*clauses, *comment, f"WITH ({format_options(self._options)})"])

    class Builder:
        def __init__(self, provider: str) -> None:
            self._model = ModelDescriptor({"provider": provider})

        def input_schema(self, input_schema: Schema) -> ModelDescriptor.Builder:
            self._model._input_schema = input_schema
            return self

        def output_schema(self, output_schema: Schema) -> ModelDescriptor.Builder:
            self._model._output_schema = output_schema
            return self

        def option(self, key: str | ConfigOption[Any], value: Any) -> ModelDescriptor.Builder:
            self._model._options[get_key_name(key)] = format_option_value(value)
            return self

        def comment(self, comment: str) -> ModelDescriptor.Builder:
            self._model._comment = comment
            return self

        def build(self) -> ModelDescriptor:
            return self._model._copy_with(_options=dict(self._model._options))
