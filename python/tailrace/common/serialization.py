"""Serialization schemas and encoders for connectors."""

from __future__ import annotations

import codecs
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tailrace.common.typeinfo import TypeInformation, Types
from tailrace.common.types import Row

__all__ = [
    "BulkWriterFactory",
    "ByteArraySchema",
    "DeserializationSchema",
    "Encoder",
    "RowFieldExtractorSchema",
    "SerializationSchema",
    "SimpleStringSchema",
]


class SerializationSchema:
    def serialize(self, element: Any) -> bytes:
        raise NotImplementedError(f"{type(self).__name__} must implement serialize(element)")


class DeserializationSchema:
    def deserialize(self, message: bytes) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must implement deserialize(message)")

    def _get_produced_type(self) -> TypeInformation:
        return Types.PICKLED_BYTE_ARRAY()


class SimpleStringSchema(SerializationSchema, DeserializationSchema):
    def __init__(self, charset: str = "UTF-8") -> None:
        self._charset = codecs.lookup(charset).name

    def serialize(self, element: str) -> bytes:
        return element.encode(self._charset)

    def deserialize(self, message: bytes) -> str:
        return message.decode(self._charset, "replace")

    def _get_produced_type(self) -> TypeInformation:
        return Types.STRING()


class ByteArraySchema(SerializationSchema, DeserializationSchema):
    def serialize(self, element: bytes) -> bytes:
        return bytes(element)

    def deserialize(self, message: bytes) -> bytes:
        return message

    def _get_produced_type(self) -> TypeInformation:
        return Types.PRIMITIVE_ARRAY(Types.BYTE())


class RowFieldExtractorSchema(SerializationSchema):
    """Returns one field of a row, which must contain bytes."""

    def __init__(self, field_index: int) -> None:
        if field_index < 0:
            raise ValueError(f"field_index must be at least 0, not {field_index}")
        self._field_index = field_index

    def serialize(self, element: Row) -> bytes:
        field = element[self._field_index]
        if field is not None and not isinstance(field, bytes | bytearray):
            raise TypeError(f"field {self._field_index} is a {type(field).__name__}; encode it to bytes first")
        return bytes(field or b"")


@dataclass(eq=False, repr=False)
class Encoder:
    """Writes each record as a line of text."""

    _charset: str

    @staticmethod
    def simple_string_encoder(charset_name: str = "UTF-8") -> Encoder:
        return Encoder(codecs.lookup(charset_name).name)


@dataclass(eq=False, repr=False)
class BulkWriterFactory:
    """Writes rows with these columns (names and SQL types) in one of the engine's formats."""

    _columns: list[tuple[str, str]]
    _options: dict[str, str]
    _to_row: Callable[[Any], Row] | None = None  # Converts a record that is not a Row.


RowDataBulkWriterFactory = BulkWriterFactory
