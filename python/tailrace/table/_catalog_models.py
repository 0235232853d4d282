"""The methods of Catalog for models."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping

from tailrace._core.sql import quote_identifier
from tailrace.table._catalog_objects import ObjectIdentifier, ObjectPath, _Definition
from tailrace.table._context import TableContext
from tailrace.table._definitions import parse_comment, parse_options, read_model_columns
from tailrace.table.model_descriptor import ModelDescriptor
from tailrace.table.schema import Schema, resolve_schema
from tailrace.util.exceptions import ModelAlreadyExistException, ModelNotExistException


class CatalogModel(_Definition):
    _input_schema: Schema
    _output_schema: Schema

    @staticmethod
    def create_model(
        input_schema: Schema,
        output_schema: Schema,
        options: Mapping[str, str] | None = None,
        comment: str | None = None,
    ) -> CatalogModel:
        return CatalogModel(options or {}, comment)._copy_with(_input_schema=input_schema, _output_schema=output_schema)

    def get_options(self) -> dict[str, str]:
        return dict(self._options)


class ModelCatalog(ABC):
    _context: TableContext
    _name: str

    @abstractmethod
    def database_exists(self, database_name: str) -> bool: ...

    @abstractmethod
    def _list_objects(self, kind: str, database: str) -> list[str]: ...

    def _qualify_model(self, path: ObjectPath) -> ObjectIdentifier:
        return ObjectIdentifier(self._name, *path._parts)

    def list_models(self, database_name: str) -> list[str]:
        return self._list_objects("MODEL", database_name)

    def model_exists(self, model_path: ObjectPath) -> bool:
        database, name = model_path._parts
        return self.database_exists(database) and name in self.list_models(database)

    def _check_model_exists(self, path: ObjectPath, ignore: bool = False) -> bool:
        if not (exists := self.model_exists(path)) and not ignore:
            raise ModelNotExistException(f"there is no model '{path}'")
        return exists

    def _check_model_absent(self, path: ObjectPath, ignore: bool = False) -> bool:
        if (exists := self.model_exists(path)) and not ignore:
            raise ModelAlreadyExistException(f"there is already a model '{path}'")
        return not exists

    def get_model(self, model_path: ObjectPath) -> CatalogModel:
        self._check_model_exists(model_path)
        model = self._qualify_model(model_path)
        input_schema, output_schema = (
            Schema.new_builder().from_resolved_schema(resolve_schema(columns)).build()
            for columns in read_model_columns(self._context.session, model)
        )
        definition = self._context.get_create_statement(model, ["MODEL"])
        return CatalogModel.create_model(
            input_schema, output_schema, parse_options(definition), parse_comment(definition)
        )

    def create_model(self, model_path: ObjectPath, model: CatalogModel, ignore_if_exists: bool) -> None:
        if self._check_model_absent(model_path, ignore_if_exists):
            definition = ModelDescriptor({})._copy_with(**vars(model))._to_ddl()
            self._context.execute_ddl(f"CREATE MODEL {self._qualify_model(model_path)} {definition}")

    def drop_model(self, model_path: ObjectPath, ignore_if_not_exists: bool) -> None:
        if self._check_model_exists(model_path, ignore_if_not_exists):
            self._context.execute_ddl(f"DROP MODEL {self._qualify_model(model_path)}")

    def _rename_model(self, path: ObjectPath, name: str) -> None:
        self._context.execute_ddl(f"ALTER MODEL {self._qualify_model(path)} RENAME TO {quote_identifier(name)}")

    def rename_model(self, model_path: ObjectPath, new_model_name: str, ignore_if_not_exists: bool) -> None:
        if self._check_model_exists(model_path, ignore_if_not_exists):
            self._check_model_absent(ObjectPath(model_path.get_database_name(), new_model_name))
            self._rename_model(model_path, new_model_name)

    def alter_model(self, model_path: ObjectPath, new_model: CatalogModel, ignore_if_not_exists: bool) -> None:
        if self._check_model_exists(model_path, ignore_if_not_exists):
            # Drop the old model only after the new definition has been validated.
            draft_path = ObjectPath(model_path.get_database_name(), self._context.session.generate_name("draft"))
            self.create_model(draft_path, new_model, False)
            self.drop_model(model_path, False)
            self._rename_model(draft_path, model_path.get_object_name())
