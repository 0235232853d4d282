"""The entry point of the Table API and SQL."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from tailrace._core.files import add_python_files, unpack_archive
from tailrace._core.messages import USER_STATEMENT
from tailrace._core.session import Session
from tailrace._core.sql import quote_identifier, quote_string
from tailrace.common.configuration import Configuration
from tailrace.common.types import RowKind
from tailrace.table._context import DEFAULT_CATALOG, DEFAULT_DATABASE, TableContext
from tailrace.table._definitions import read_schema
from tailrace.table._functions import PERMANENT, SYSTEM, TEMPORARY
from tailrace.table._inputs import InputMethods
from tailrace.table._legacy_environment import LegacyEnvironment
from tailrace.table._legacy_expressions import to_expressions
from tailrace.table._model_methods import ModelMethods
from tailrace.table.catalog import Catalog, CatalogDescriptor, ExternalCatalog, create_catalog
from tailrace.table.changelog_mode import ChangelogMode
from tailrace.table.compiled_plan import CompiledPlan
from tailrace.table.environment_settings import CATALOG_KEY, DATABASE_KEY, EnvironmentSettings
from tailrace.table.expressions import col
from tailrace.table.module import Module, ModuleEntry
from tailrace.table.plan_reference import PlanReference
from tailrace.table.schema import Schema
from tailrace.table.statement_set import StatementSet
from tailrace.table.table import Table
from tailrace.table.table_config import TableConfig
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.table.table_result import TableResult
from tailrace.util.exceptions import ValidationException

if TYPE_CHECKING:
    from tailrace.common.typeinfo import TypeInformation
    from tailrace.datastream.data_stream import DataStream

__all__ = ["StreamTableEnvironment", "TableEnvironment"]

_COMMENTS = r"(?:\s|--[^\n]*|/\*.*?\*/)*"


class TableEnvironment(InputMethods, ModelMethods, LegacyEnvironment):
    def __init__(self, session: Session, settings: EnvironmentSettings | Configuration | None) -> None:
        self._session = session
        self._config = TableConfig(session)
        self._context = TableContext(session)
        configuration = (
            settings.get_configuration() if isinstance(settings, EnvironmentSettings) else settings or Configuration()
        )
        for key, value in configuration.to_dict().items():
            if key not in (CATALOG_KEY, DATABASE_KEY):
                session.set(key, value)
        catalog, database = (
            configuration.get_string(CATALOG_KEY, DEFAULT_CATALOG),
            configuration.get_string(DATABASE_KEY, DEFAULT_DATABASE),
        )
        self._context.default_databases[catalog] = database
        if catalog != DEFAULT_CATALOG:
            create_catalog(self._context, catalog, None, {"type": "generic_in_memory", "default-database": database})
        if (catalog, database) != (DEFAULT_CATALOG, DEFAULT_DATABASE):
            self.use_catalog(catalog)
            self._context.execute_ddl(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(database)}")
            self.use_database(database)

    @staticmethod
    def create(environment_settings: EnvironmentSettings | Configuration) -> TableEnvironment:
        if not isinstance(environment_settings, EnvironmentSettings | Configuration):
            raise TypeError(f"create() takes EnvironmentSettings or a Configuration, not {environment_settings!r}")
        return TableEnvironment(Session(), environment_settings)

    def get_config(self) -> TableConfig:
        return self._config

    # ---- SQL ----

    def execute_sql(self, stmt: str) -> TableResult:
        """Runs one statement. A query or an INSERT continues in the background."""
        job = self._session.prepare(stmt)
        if job is None and re.match(rf"{_COMMENTS}(SET|RESET)\b", stmt, re.IGNORECASE | re.DOTALL):
            self._session.reload_settings()
        return TableResult(job, is_text=bool(re.match(rf"{_COMMENTS}EXPLAIN\b", stmt, re.IGNORECASE | re.DOTALL)))

    def sql_query(self, query: str) -> Table:
        self._session.describe_query(query, USER_STATEMENT)
        table = Table(self._context, re.sub(r"(;(\s|--[^\n']*)*)+\Z", "", query) + "\n")
        table._statement_name = USER_STATEMENT
        return table

    def explain_sql(self, stmt: str, *extra_details: int) -> str:
        return self._context.explain(stmt, extra_details, USER_STATEMENT)

    def compile_plan_sql(self, stmt: str) -> CompiledPlan:
        return CompiledPlan._compile(
            re.sub(rf"\A{_COMMENTS}EXECUTE\b", "", stmt, flags=re.IGNORECASE | re.DOTALL), self._context
        )

    def load_plan(self, plan_reference: PlanReference) -> CompiledPlan:
        """Its tables must be defined, as they were when it was compiled."""
        plan = CompiledPlan(plan_reference._read_json(), self._context)
        plan.explain()  # Validates the plan.
        return plan

    def execute_plan(self, plan_reference: PlanReference) -> TableResult:
        return CompiledPlan(plan_reference._read_json(), self._context).execute()

    def create_statement_set(self) -> StatementSet:
        return StatementSet(self._context)

    # ---- Catalogs and databases ----

    def create_catalog(self, catalog_name: str, catalog_descriptor: CatalogDescriptor) -> None:
        create_catalog(self._context, catalog_name, catalog_descriptor._comment, catalog_descriptor._options)

    def register_catalog(self, catalog_name: str, catalog: Catalog) -> None:
        if not isinstance(catalog, ExternalCatalog):
            raise TypeError("catalog must be a HiveCatalog or a JdbcCatalog; use create_catalog for any other type")
        create_catalog(self._context, catalog_name, None, catalog._options)
        catalog._name, catalog._context = catalog_name, self._context

    def get_catalog(self, catalog_name: str) -> Catalog | None:
        return Catalog(self._context, catalog_name) if catalog_name in self.list_catalogs() else None

    def list_catalogs(self) -> list[str]:
        return self._context.fetch_column("SHOW CATALOGS")

    def list_databases(self) -> list[str]:
        return self._context.fetch_column("SHOW DATABASES")

    def get_current_catalog(self) -> str:
        return self._context.get_current_catalog()

    def get_current_database(self) -> str:
        return self._context.get_current_database()

    def use_catalog(self, catalog_name: str) -> None:
        self._context.execute_ddl(f"USE CATALOG {quote_identifier(catalog_name)}")

    def use_database(self, database_name: str) -> None:
        self._context.execute_ddl(f"USE {quote_identifier(database_name)}")

    def list_modules(self) -> list[str]:
        return self._context.fetch_column("SHOW MODULES")

    def list_full_modules(self) -> list[ModuleEntry]:
        return [ModuleEntry(name, is_used) for name, is_used in self._session.fetch_rows("SHOW FULL MODULES")]

    def load_module(self, module_name: str, module: Module) -> None:
        if module._type != module_name:
            raise ValidationException(f"the module '{module._type}' cannot be loaded under the name '{module_name}'")
        self._context.execute_ddl(f"LOAD MODULE {quote_identifier(module_name)}")

    def unload_module(self, module_name: str) -> None:
        self._context.execute_ddl(f"UNLOAD MODULE {quote_identifier(module_name)}")

    def use_modules(self, *module_names: str) -> None:
        self._context.execute_ddl(f"USE MODULES {', '.join(map(quote_identifier, module_names))}")

    # ---- Tables and views ----

    def create_table(self, path: str, descriptor: TableDescriptor, ignoreIfExists: bool = False) -> None:
        self._context.create_table(path, descriptor, ignore_if_exists=ignoreIfExists)

    def create_temporary_table(self, path: str, descriptor: TableDescriptor, ignoreIfExists: bool = False) -> None:
        self._context.create_table(path, descriptor, is_temporary=True, ignore_if_exists=ignoreIfExists)

    def create_view(self, view_path: str, table: Table, ignore_if_exists: bool = False) -> None:
        self._context.execute_ddl(
            f"CREATE VIEW {'IF NOT EXISTS ' * ignore_if_exists}{self._context.resolve_path(view_path)} AS {table._sql}"
        )

    def create_temporary_view(self, view_path: str, table_or_data_stream: Any, *fields_or_schema: Any) -> None:
        table = table_or_data_stream
        if not isinstance(table, Table):
            if not isinstance(self, StreamTableEnvironment):
                raise TypeError(f"a view needs a Table, not a {type(table).__name__}")
            table = self.from_data_stream(table, *fields_or_schema)
        table._create_temporary_view(view_path, self._context)

    def from_path(self, path: str) -> Table:
        table = self._context.resolve_path(path)
        # Return the Table that defined the view, which stays valid after a DROP of the view, as in Flink.
        if (view := self._context.views.get(str(table))) and view[0] == self._context.get_create_statement(table):
            view_table: Table = view[1]
            return view_table
        return Table(self._context, f"SELECT * FROM {table}", lambda: read_schema(self._session, table), "from_path")

    def from_descriptor(self, descriptor: TableDescriptor) -> Table:
        table = self._context.create_hidden("TABLE", "table", descriptor._to_ddl())
        return Table(self._context, f"SELECT * FROM {table}", descriptor._schema)

    def list_tables(self) -> list[str]:
        return self._context.fetch_column("SHOW TABLES")

    def list_views(self) -> list[str]:
        return self._context.fetch_column("SHOW VIEWS")

    def list_materialized_tables(self) -> list[str]:
        return self._context.fetch_column("SHOW MATERIALIZED TABLES")

    def list_temporary_tables(self) -> list[str]:
        return [
            name
            for name in self.list_tables()
            if self._context.is_temporary(self._context.resolve_path(quote_identifier(name)))
        ]

    def list_temporary_views(self) -> list[str]:
        return [
            name
            for name in self.list_views()
            if self._context.is_temporary(self._context.resolve_path(quote_identifier(name)))
        ]

    def drop_temporary_table(self, table_path: str) -> bool:
        return self._context.drop("TEMPORARY TABLE", table_path)

    def drop_temporary_view(self, view_path: str) -> bool:
        return self._context.drop("TEMPORARY VIEW", view_path)

    def drop_table(self, table_path: str, ignore_if_not_exists: bool = True) -> bool:
        return self._context.drop("TABLE", table_path, ignore_if_not_exists)

    def drop_view(self, view_path: str, ignore_if_not_exists: bool = True) -> bool:
        return self._context.drop("VIEW", view_path, ignore_if_not_exists)

    # ---- Functions ----

    def create_temporary_system_function(self, name: str, function: Any) -> None:
        self._context.functions.create(SYSTEM, name, function)

    def create_temporary_function(self, path: str, function: Any) -> None:
        self._context.functions.create(TEMPORARY, path, function)

    def _drop_function(self, scope: str, path: str) -> bool:
        """The engine has the functions that are not in Python."""
        if self._context.functions.drop(scope, path):
            return True
        name_sql = quote_identifier(path) if scope == SYSTEM else self._context.resolve_path(path)
        try:
            self._context.execute_ddl(f"DROP {scope} {name_sql}")
        except ValidationException:
            return False
        return True

    def drop_temporary_system_function(self, name: str) -> bool:
        return self._drop_function(SYSTEM, name)

    def drop_temporary_function(self, path: str) -> bool:
        return self._drop_function(TEMPORARY, path)

    def drop_function(self, path: str) -> bool:
        return self._drop_function(PERMANENT, path)

    def list_user_defined_functions(self) -> list[str]:
        return self._context.fetch_column("SHOW USER FUNCTIONS")

    def list_functions(self) -> list[str]:
        return self._context.fetch_column("SHOW FUNCTIONS")

    def _create_java_function(self, kind: str, name_sql: str, class_name: str) -> None:
        self._context.execute_ddl(f"CREATE {kind} {name_sql} AS {quote_string(class_name)} LANGUAGE JAVA")

    def create_java_temporary_system_function(self, name: str, function_class_name: str) -> None:
        self._create_java_function("TEMPORARY SYSTEM FUNCTION", quote_identifier(name), function_class_name)

    def create_java_temporary_function(self, path: str, function_class_name: str) -> None:
        self._create_java_function("TEMPORARY FUNCTION", str(self._context.resolve_path(path)), function_class_name)

    def create_java_function(self, path: str, function_class_name: str, ignore_if_exists: bool | None = None) -> None:
        kind = "FUNCTION IF NOT EXISTS" if ignore_if_exists else "FUNCTION"
        self._create_java_function(kind, str(self._context.resolve_path(path)), function_class_name)

    def add_python_file(self, file_path: str) -> None:
        add_python_files(file_path)

    def set_python_requirements(self, requirements_file_path: str, requirements_cache_dir: str | None = None) -> None:
        self._session.set("python.requirements", requirements_file_path)

    def add_python_archive(self, archive_path: str, target_dir: str | None = None) -> None:
        unpack_archive(archive_path, target_dir)


class StreamTableEnvironment(TableEnvironment):
    """Also converts between streams and tables. It imports the bridge on first use, so that other programs do not load
    the DataStream API."""

    def __init__(self, stream_environment: Any, settings: EnvironmentSettings | Configuration | None) -> None:
        self._stream_env = stream_environment
        super().__init__(stream_environment._session, settings)
        self._context.attach_inserts = lambda inserts: stream_environment._inserts.extend(inserts)

    @staticmethod
    def create(  # type: ignore[override]
        stream_execution_environment: Any = None, environment_settings: EnvironmentSettings | None = None
    ) -> StreamTableEnvironment:
        if stream_execution_environment is None:
            from tailrace._bridge.to_stream import create_stream_environment

            stream_execution_environment = create_stream_environment()
        return StreamTableEnvironment(stream_execution_environment, environment_settings)

    def _from_stream(self, stream: DataStream, schema: Schema | None, row_kinds: Collection[RowKind] | None) -> Table:
        """A schema with physical columns selects those fields, and may compute columns from the other fields."""
        from tailrace._bridge.to_table import define_stream_table, get_stream_columns

        extended, columns_sql = schema, None
        if schema is not None:
            fields = get_stream_columns(stream)
            extended = schema._with_missing_fields(fields) if schema._has_physical_columns() else schema
            columns_sql = extended._to_elements_sql(fields)
        name = define_stream_table(self._session, stream, columns_sql, row_kinds)
        table = Table(self._context, f"SELECT * FROM {name}", extended)
        if schema is None or extended == schema:
            return table
        return Table(self._context, table.select(*(col(column.name) for column in schema._columns))._sql, schema)

    def from_data_stream(self, data_stream: DataStream, *fields_or_schema: Any) -> Table:
        """Takes a Schema, or expressions that select columns by name, rename them by position, or add time
        attributes."""
        if not fields_or_schema or isinstance(fields_or_schema[0], Schema):
            return self._from_stream(data_stream, fields_or_schema[0] if fields_or_schema else None, None)
        from tailrace._bridge.to_table import get_stream_columns

        field_names = [name for name, _ in get_stream_columns(data_stream)]
        builder, selections = Schema.new_builder(), []
        fields = to_expressions(fields_or_schema)
        references = [expression for expression in fields if expression._column]
        is_by_name = all(expression._column in field_names for expression in references)
        if len(references) > len(field_names):
            raise ValidationException(f"there are {len(references)} names for the stream's {len(field_names)} fields")
        remaining_names = iter(field_names)
        for expression in fields:
            time_attribute = re.fullmatch(r"(rowtime|proctime)\((.*)\)", str(expression))
            if expression._column:
                selections.append(expression if is_by_name else col(next(remaining_names)).alias(expression._column))
            elif not time_attribute:
                raise ValidationException(
                    f"{expression} is not a column, a rowtime or a proctime; pass a Schema instead"
                )
            elif time_attribute[1] == "proctime":
                builder.column_by_expression("$proctime", "PROCTIME()")
                selections.append(col("$proctime").alias(time_attribute[2]))
            else:
                builder.column_by_metadata("$rowtime", "TIMESTAMP(3)", "rowtime").watermark(
                    "$rowtime", "SOURCE_WATERMARK()"
                )
                selections.append(col("$rowtime").alias(time_attribute[2]))
        return self.from_data_stream(data_stream, builder.build()).select(*selections)

    def from_changelog_stream(
        self, data_stream: DataStream, schema: Schema | None = None, changelog_mode: ChangelogMode | None = None
    ) -> Table:
        return self._from_stream(data_stream, schema, _get_row_kinds(changelog_mode))

    def to_data_stream(self, table: Table) -> Any:
        return self.to_changelog_stream(table, None, ChangelogMode.insert_only())

    def to_changelog_stream(
        self, table: Table, target_schema: Schema | None = None, changelog_mode: ChangelogMode | None = None
    ) -> Any:
        from tailrace._bridge.to_stream import create_row_stream, project_query

        sql = table._sql
        if target_schema is not None:
            columns = [(name, type_sql) for name, type_sql, _ in self._session.describe_query(sql)]
            sql = project_query(self._session, sql, target_schema._without_computed_columns()._to_elements_sql(columns))
        return create_row_stream(self._stream_env, sql, _get_row_kinds(changelog_mode))

    def to_append_stream(self, table: Table, type_info: TypeInformation) -> Any:
        from tailrace._bridge.to_stream import create_legacy_stream

        return create_legacy_stream(self._stream_env, table._sql, type_info, is_retract_stream=False)

    def to_retract_stream(self, table: Table, type_info: TypeInformation) -> Any:
        from tailrace._bridge.to_stream import create_legacy_stream

        return create_legacy_stream(self._stream_env, table._sql, type_info, is_retract_stream=True)


def _get_row_kinds(changelog_mode: ChangelogMode | None) -> Collection[RowKind]:
    return tuple(RowKind) if changelog_mode is None else changelog_mode._kinds
