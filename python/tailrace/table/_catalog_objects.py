"""The identifiers and definitions of catalog objects."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from functools import total_ordering
from typing import Self

from tailrace._core.sql import quote_identifier
from tailrace.common.configuration import Configuration
from tailrace.table._value_object import ValueObject
from tailrace.table.schema import Schema
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_schema import TableSchema
from tailrace.table.types import _parse_type


@total_ordering
class ObjectPath(ValueObject):
    def __init__(self, database_name: str | None = None, object_name: str | None = None) -> None:
        if not database_name or not object_name:
            raise ValueError("an ObjectPath needs the names of a database and of an object")
        self._parts = database_name, object_name

    @staticmethod
    def from_string(full_name: str) -> ObjectPath:
        database, _, name = full_name.partition(".")
        return ObjectPath(database, name)

    def get_database_name(self) -> str:
        return self._parts[0]

    def get_object_name(self) -> str:
        return self._parts[1]

    def compare_to(self, other: ObjectPath) -> int:
        return (self._parts > other._parts) - (self._parts < other._parts)

    def __lt__(self, other: ObjectPath) -> bool:
        return self._parts < other._parts

    def __str__(self) -> str:
        return ".".join(self._parts)

    get_full_name = __str__


class ObjectIdentifier(ValueObject):
    def __init__(self, catalog_name: str, database_name: str, object_name: str) -> None:
        self._parts = catalog_name, database_name, object_name

    @staticmethod
    def of(catalog_name: str, database_name: str, object_name: str) -> ObjectIdentifier:
        return ObjectIdentifier(catalog_name, database_name, object_name)

    def get_catalog_name(self) -> str:
        return self._parts[0]

    def get_database_name(self) -> str:
        return self._parts[1]

    def get_object_name(self) -> str:
        return self._parts[2]

    def to_object_path(self) -> ObjectPath:
        return ObjectPath(*self._parts[1:])

    def to_list(self) -> list[str]:
        return list(self._parts)

    def as_summary_string(self) -> str:
        return ".".join(self._parts)

    def __str__(self) -> str:
        return ".".join(map(quote_identifier, self._parts))

    as_serializable_string = __str__


class CatalogDescriptor(ValueObject):
    def __init__(self, catalog_name: str, configuration: Configuration, comment: str | None = None) -> None:
        self._name = catalog_name
        self._options = configuration.to_dict()
        self._comment = comment

    @staticmethod
    def of(catalog_name: str, configuration: Configuration, comment: str | None = None) -> CatalogDescriptor:
        return CatalogDescriptor(catalog_name, configuration, comment)


class _Definition(ValueObject):
    def __init__(self, properties: Mapping[str, str], comment: str | None) -> None:
        self._options = dict(properties)
        self._comment = comment

    def get_comment(self) -> str | None:
        return self._comment

    def copy(self) -> Self:
        return copy.deepcopy(self)

    get_description = get_detailed_description = get_comment


class CatalogDatabase(_Definition):
    @staticmethod
    def create_instance(properties: Mapping[str, str], comment: str | None = None) -> CatalogDatabase:
        return CatalogDatabase(properties, comment)

    def get_properties(self) -> dict[str, str]:
        return dict(self._options)


class CatalogBaseTable(_Definition):
    _schema: Schema
    _partition_keys: Sequence[str] = ()
    _query: str | None = None

    @staticmethod
    def create_table(
        schema: Schema | TableSchema,
        partition_keys: Sequence[str] = (),
        properties: Mapping[str, str] | None = None,
        comment: str | None = None,
    ) -> CatalogBaseTable:
        if isinstance(schema, TableSchema):
            schema = Schema.new_builder().from_resolved_schema(schema._schema).build()
        return CatalogBaseTable(properties or {}, comment)._copy_with(
            _schema=schema, _partition_keys=list(partition_keys)
        )

    @staticmethod
    def create_view(
        original_query: str,
        expanded_query: str,
        schema: Schema | TableSchema,
        properties: Mapping[str, str],
        comment: str | None = None,
    ) -> CatalogBaseTable:
        return CatalogBaseTable.create_table(schema, (), properties, comment)._copy_with(_query=expanded_query)

    def get_options(self) -> dict[str, str]:
        return dict(self._options)

    def get_unresolved_schema(self) -> Schema:
        return self._schema

    def get_schema(self) -> TableSchema:
        """PyFlink 1's form, here of the columns whose types are declared."""
        types = {column.name: _parse_type(column.type.sql) for column in self._schema._columns if column.type}
        return TableSchema(list(types), list(types.values()))

    def _to_descriptor(self) -> TableDescriptor:
        return TableDescriptor(self._options)._copy_with(
            _schema=self._schema, _partition_keys=self._partition_keys, _comment=self._comment
        )


class CatalogFunction(_Definition):
    _class_name: str
    _language: str

    @staticmethod
    def create_instance(class_name: str, function_language: str = "Python") -> CatalogFunction:
        if function_language.upper() not in ("PYTHON", "JAVA", "SCALA"):
            raise ValueError(f"function_language must be Python, Java or Scala, not {function_language!r}")
        return CatalogFunction({}, None)._copy_with(_class_name=class_name, _language=function_language.upper())

    def get_class_name(self) -> str:
        return self._class_name

    def is_generic(self) -> bool:
        return True

    def get_function_language(self) -> str:
        return self._language

    def get_options(self) -> dict[str, str]:
        return dict(self._options)
