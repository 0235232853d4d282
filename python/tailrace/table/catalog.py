"""The Catalog API. Each method executes the equivalent SQL."""

from __future__ import annotations

from functools import cached_property

from tailrace._core.session import Session
from tailrace._core.sql import format_options, quote_identifier, quote_string
from tailrace.table._catalog_models import CatalogModel, ModelCatalog
from tailrace.table._catalog_objects import (
    CatalogBaseTable,
    CatalogDatabase,
    CatalogDescriptor,
    CatalogFunction,
    ObjectIdentifier,
    ObjectPath,
)
from tailrace.table._catalog_partitions import (
    CatalogColumnStatistics,
    CatalogPartition,
    CatalogPartitionSpec,
    CatalogTableStatistics,
    PartitionCatalog,
    TableMetadata,
)
from tailrace.table._context import TableContext
from tailrace.table._definitions import read_table
from tailrace.table._functions import PERMANENT
from tailrace.table.resolved_schema import (
    Column,
    ComputedColumn,
    Constraint,
    MetadataColumn,
    PhysicalColumn,
    ResolvedSchema,
    UniqueConstraint,
    WatermarkSpec,
)
from tailrace.util import exceptions

__all__ = [
    "Catalog",
    "CatalogBaseTable",
    "CatalogColumnStatistics",
    "CatalogDatabase",
    "CatalogDescriptor",
    "CatalogFunction",
    "CatalogModel",
    "CatalogPartition",
    "CatalogPartitionSpec",
    "CatalogTableStatistics",
    "Column",
    "ComputedColumn",
    "Constraint",
    "HiveCatalog",
    "JdbcCatalog",
    "MetadataColumn",
    "ObjectIdentifier",
    "ObjectPath",
    "PhysicalColumn",
    "ResolvedSchema",
    "UniqueConstraint",
    "WatermarkSpec",
]


def format_clauses(comment: str | None, options: dict[str, str]) -> str:
    return (
        "" if comment is None else f" COMMENT {quote_string(comment)}"
    ) + f" WITH ({format_options(options)})" * bool(options)


def create_catalog(context: TableContext, name: str, comment: str | None, options: dict[str, str]) -> None:
    context.execute_ddl(f"CREATE CATALOG {quote_identifier(name)}{format_clauses(comment, options)}")
    context.default_databases[name] = options.get("default-database", "default")


def _require(condition: bool, ignore: bool, error_class: type[Exception], message: str) -> bool:
    """Returns `condition`, or raises `error_class` if it is false and `ignore` is not set."""
    if not condition and not ignore:
        raise error_class(message)
    return condition


class Catalog(PartitionCatalog, ModelCatalog):
    def __init__(self, context: TableContext, name: str) -> None:
        self._context = context
        self._name = name

    def _qualify_database(self, name: str) -> str:
        return f"{quote_identifier(self._name)}.{quote_identifier(name)}"

    def _qualify_table(self, path: ObjectPath) -> ObjectIdentifier:
        return ObjectIdentifier(self._name, *path._parts)

    def get_default_database(self) -> str:
        return self._context.default_databases.get(self._name) or self.list_databases()[0]

    def list_databases(self) -> list[str]:
        return self._context.fetch_column(f"SHOW DATABASES FROM {quote_identifier(self._name)}")

    def _get_type(self) -> str:
        rows = self._context.session.fetch_rows(f"DESCRIBE CATALOG {quote_identifier(self._name)}")
        return str({row[0]: row[1] for row in rows}["type"] or "generic_in_memory")

    def _is_listed(self, name: str, listed_names: list[str]) -> bool:
        """A metastore lists names in lower case, and a JDBC catalog accepts a table without its schema `public`."""
        if name in listed_names:
            return True
        alternatives = {"hive": name.lower(), "jdbc": f"public.{name}"}
        return alternatives.get(self._get_type()) in listed_names

    def database_exists(self, database_name: str) -> bool:
        return self._is_listed(database_name, self.list_databases())

    def _check_database_exists(self, name: str, ignore: bool = False) -> bool:
        return _require(
            self.database_exists(name), ignore, exceptions.DatabaseNotExistException, f"there is no database '{name}'"
        )

    def get_database(self, database_name: str) -> CatalogDatabase:
        """Has only the properties and the comment that were set through a Catalog."""
        self._check_database_exists(database_name)
        return self._context.databases.get(self._qualify_database(database_name), CatalogDatabase({}, None)).copy()

    def create_database(self, name: str, database: CatalogDatabase, ignore_if_exists: bool) -> None:
        message = f"there is already a database '{name}'"
        if _require(
            not self.database_exists(name), ignore_if_exists, exceptions.DatabaseAlreadyExistException, message
        ):
            self._context.execute_ddl(
                f"CREATE DATABASE {self._qualify_database(name)}{format_clauses(database._comment, database._options)}"
            )
            self._context.databases[self._qualify_database(name)] = database.copy()

    def alter_database(self, name: str, new_database: CatalogDatabase, ignore_if_not_exists: bool) -> None:
        if self._check_database_exists(name, ignore_if_not_exists):
            if new_database._options:
                self._context.execute_ddl(
                    f"ALTER DATABASE {self._qualify_database(name)} SET ({format_options(new_database._options)})"
                )
            self._context.databases[self._qualify_database(name)] = new_database.copy()

    def drop_database(self, name: str, ignore_if_exists: bool) -> None:
        if self._check_database_exists(name, ignore_if_exists):
            _require(
                not self.list_tables(name),
                False,
                exceptions.DatabaseNotEmptyException,
                f"the database '{name}' has tables",
            )
            self._context.execute_ddl(f"DROP DATABASE {self._qualify_database(name)}")
            self._context.databases.pop(self._qualify_database(name), None)

    def _list_objects(self, kind: str, database: str) -> list[str]:
        self._check_database_exists(database)
        names = self._context.fetch_column(f"SHOW {kind}S FROM {self._qualify_database(database)}")
        kinds = ["MODEL"] if kind == "MODEL" else ["TABLE", "VIEW"]
        return [
            name
            for name in names
            if not self._context.is_temporary(ObjectIdentifier(self._name, database, name), kinds)
        ]

    def list_tables(self, database_name: str) -> list[str]:
        return self._list_objects("TABLE", database_name)

    def list_views(self, database_name: str) -> list[str]:
        return self._list_objects("VIEW", database_name)

    def list_materialized_tables(self, database_name: str) -> list[str]:
        return self._list_objects("MATERIALIZED TABLE", database_name)

    def table_exists(self, table_path: ObjectPath) -> bool:
        database, name = table_path._parts
        return self.database_exists(database) and self._is_listed(name, self.list_tables(database))

    def _check_table_exists(self, path: ObjectPath, ignore: bool = False) -> bool:
        return _require(
            self.table_exists(path), ignore, exceptions.TableNotExistException, f"there is no table '{path}'"
        )

    def _check_table_absent(self, path: ObjectPath, ignore: bool = False) -> bool:
        return _require(
            not self.table_exists(path),
            ignore,
            exceptions.TableAlreadyExistException,
            f"there is already a table '{path}'",
        )

    def _get_metadata(self, path: ObjectPath, ignore: bool = False) -> TableMetadata:
        """Only a catalog of the session has its partitions and statistics here."""
        if (catalog_type := self._get_type()) != "generic_in_memory":
            raise NotImplementedError(
                f"alter_table, partitions and statistics are not supported on the {catalog_type} catalog "
                f"'{self._name}'; use ALTER TABLE and SHOW PARTITIONS"
            )
        if not self._check_table_exists(path, ignore):
            return TableMetadata()
        return self._context.table_metadata.setdefault(str(self._qualify_table(path)), TableMetadata())

    def _get_table_kind(self, path: ObjectPath) -> str:
        return "VIEW" if self._is_listed(path.get_object_name(), self.list_views(path.get_database_name())) else "TABLE"

    def get_table(self, table_path: ObjectPath) -> CatalogBaseTable:
        self._check_table_exists(table_path)
        return read_table(
            self._context.session, self._qualify_table(table_path), self._get_table_kind(table_path) == "VIEW"
        )

    def create_table(self, table_path: ObjectPath, table: CatalogBaseTable, ignore_if_exists: bool) -> None:
        if self._check_database_exists(table_path.get_database_name()) and self._check_table_absent(
            table_path, ignore_if_exists
        ):
            if table._query is None:
                self._context.create_table(str(self._qualify_table(table_path)), table._to_descriptor())
            else:
                self._context.execute_ddl(
                    f"CREATE VIEW {self._qualify_table(table_path)}{format_clauses(table._comment, {})} AS "
                    f"{table._query}"
                )

    def drop_table(self, table_path: ObjectPath, ignore_if_not_exists: bool) -> None:
        if self._check_table_exists(table_path, ignore_if_not_exists):
            self._context.execute_ddl(f"DROP {self._get_table_kind(table_path)} {self._qualify_table(table_path)}")
            self._context.table_metadata.pop(str(self._qualify_table(table_path)), None)

    def rename_table(self, table_path: ObjectPath, new_table_name: str, ignore_if_not_exists: bool) -> None:
        renamed = ObjectPath(table_path.get_database_name(), new_table_name)
        if self._check_table_exists(table_path, ignore_if_not_exists) and self._check_table_absent(renamed):
            self._context.execute_ddl(
                f"ALTER {self._get_table_kind(table_path)} {self._qualify_table(table_path)} RENAME TO "
                f"{self._qualify_table(renamed)}"
            )
            metadata = self._context.table_metadata
            metadata[str(self._qualify_table(renamed))] = metadata.pop(
                str(self._qualify_table(table_path)), TableMetadata()
            )

    def alter_table(self, table_path: ObjectPath, new_table: CatalogBaseTable, ignore_if_not_exists: bool) -> None:
        if not self._check_table_exists(table_path, ignore_if_not_exists):
            return
        metadata = self._get_metadata(table_path)
        # Drop the old table only after the new definition has been validated.
        temporary_path = ObjectPath(table_path.get_database_name(), self._context.session.generate_name("draft"))
        self.create_table(temporary_path, new_table, False)
        self._context.table_metadata[str(self._qualify_table(temporary_path))] = metadata
        self.drop_table(table_path, False)
        self.rename_table(temporary_path, table_path.get_object_name(), False)

    def list_functions(self, database_name: str) -> list[str]:
        """Functions belong to the environment, so every database lists the same."""
        self._check_database_exists(database_name)
        return sorted(self._context.functions.by_scope[PERMANENT])

    def function_exists(self, function_path: ObjectPath) -> bool:
        return function_path.get_object_name().lower() in self._context.functions.by_scope[PERMANENT]

    def _check_function_exists(self, path: ObjectPath, ignore: bool = False) -> bool:
        return _require(
            self.function_exists(path), ignore, exceptions.FunctionNotExistException, f"there is no function '{path}'"
        )

    def get_function(self, function_path: ObjectPath) -> CatalogFunction:
        self._check_function_exists(function_path)
        return CatalogFunction.create_instance(
            self._context.functions.identifiers[function_path.get_object_name().lower()]
        )

    def create_function(self, function_path: ObjectPath, function: CatalogFunction, ignore_if_exists: bool) -> None:
        _require(
            function._language == "PYTHON",
            False,
            exceptions.CatalogException,
            "there is no JVM, so a function must be in Python",
        )
        message = f"there is already a function '{function_path}'"
        if _require(
            not self.function_exists(function_path), ignore_if_exists, exceptions.FunctionAlreadyExistException, message
        ):
            self._context.functions.create(PERMANENT, function_path.get_object_name(), function._class_name)

    def drop_function(self, function_path: ObjectPath, ignore_if_not_exists: bool) -> None:
        if self._check_function_exists(function_path, ignore_if_not_exists):
            self._context.functions.drop(PERMANENT, function_path.get_object_name())

    def alter_function(
        self, function_path: ObjectPath, new_function: CatalogFunction, ignore_if_not_exists: bool
    ) -> None:
        if self._check_function_exists(function_path, ignore_if_not_exists):
            previous = self.get_function(function_path)
            self.drop_function(function_path, False)
            try:
                self.create_function(function_path, new_function, False)
            except Exception:
                self.create_function(function_path, previous, False)
                raise


class ExternalCatalog(Catalog):
    """The options of a CREATE CATALOG statement, which `TableEnvironment.register_catalog` executes."""

    def __init__(self, name: str, options: dict[str, str | None]) -> None:
        self._name = name
        self._options = {key: value for key, value in options.items() if value is not None}

    @cached_property
    def _context(self) -> TableContext:  # type: ignore[override]
        """An unregistered catalog runs its statements in a session of its own."""
        context = TableContext(Session())
        create_catalog(context, self._name, None, self._options)
        return context


class HiveCatalog(ExternalCatalog):
    def __init__(
        self,
        catalog_name: str,
        default_database: str | None = None,
        hive_conf_dir: str | None = None,
        hadoop_conf_dir: str | None = None,
        hive_version: str | None = None,
    ) -> None:
        options = {
            "type": "hive",
            "default-database": default_database,
            "hive-conf-dir": hive_conf_dir,
            "hadoop-conf-dir": hadoop_conf_dir,
            "hive-version": hive_version,
        }
        super().__init__(catalog_name, options)


class JdbcCatalog(ExternalCatalog):
    def __init__(self, catalog_name: str, default_database: str, username: str, pwd: str, base_url: str) -> None:
        super().__init__(
            catalog_name,
            {
                "type": "jdbc",
                "default-database": default_database,
                "username": username,
                "password": pwd,
                "base-url": base_url,
            },
        )
