"""The state that a TableEnvironment shares with its tables, catalogs, statement sets and plans."""

from collections.abc import Callable, Sequence
from typing import Any

from tailrace._core.session import Session
from tailrace._core.settings import log_notice
from tailrace.table._catalog_objects import CatalogDatabase, ObjectIdentifier
from tailrace.table._catalog_partitions import TableMetadata
from tailrace.table._definitions import split_path
from tailrace.table._functions import FunctionRegistry
from tailrace.table.explain_detail import ExplainDetail
from tailrace.table.table_descriptor import TableDescriptor
from tailrace.util.exceptions import ValidationException

DEFAULT_CATALOG, DEFAULT_DATABASE = "default_catalog", "default_database"
_TABLE_KINDS = ("TABLE", "VIEW")


class TableContext:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.functions = FunctionRegistry.for_session(session)
        # By identifier: the SHOW CREATE text that shows the view to be unchanged, and the Table that defined it.
        self.views: dict[str, tuple[str, Any]] = {}
        self.default_databases = {DEFAULT_CATALOG: DEFAULT_DATABASE}
        self.databases: dict[str, CatalogDatabase] = {}
        self.table_metadata: dict[str, TableMetadata] = {}
        self.attach_inserts: Callable[[Sequence[str]], None] | None = None  # Set by a StreamTableEnvironment.
        self._unnamed_table_count = 0

    def execute_ddl(self, sql: str) -> None:
        self.session.prepare(sql, "<definition>")

    def fetch_column(self, sql: str) -> list[str]:
        """The first column of the statement's result."""
        return [row[0] for row in self.session.fetch_rows(sql)]

    def explain(self, sql: str, extra_details: Sequence[int], statement_name: str = "<query>") -> str:
        if set(extra_details) - {ExplainDetail.CHANGELOG_MODE}:
            log_notice("explain() has one output format: it shows no costs, advice or JSON")
        return str(self.session.fetch_rows(f"EXPLAIN {sql}", statement_name)[0][0])

    def get_current_catalog(self) -> str:
        return self.fetch_column("SHOW CURRENT CATALOG")[0]

    def get_current_database(self) -> str:
        return self.fetch_column("SHOW CURRENT DATABASE")[0]

    def resolve_path(self, path: str) -> ObjectIdentifier:
        parts = split_path(path)
        current = [self.get_current_catalog(), self.get_current_database()] if len(parts) < 3 else []
        return ObjectIdentifier(*current[: 3 - len(parts)], *parts)

    def get_create_statement(self, table: ObjectIdentifier, kinds: Sequence[str] = _TABLE_KINDS) -> str:
        """Empty if no object of these kinds has the name."""
        for kind in kinds:
            try:
                return self.fetch_column(f"SHOW CREATE {kind} {table}")[0]
            except ValidationException:
                continue
        return ""

    def is_temporary(self, table: ObjectIdentifier, kinds: Sequence[str] = _TABLE_KINDS) -> bool:
        return self.get_create_statement(table, kinds).startswith("CREATE TEMPORARY")

    def is_view(self, table: ObjectIdentifier) -> bool:
        return bool(self.get_create_statement(table, ["VIEW"]))

    def create_table(
        self, path: str, descriptor: TableDescriptor, *, is_temporary: bool = False, ignore_if_exists: bool = False
    ) -> None:
        keywords = f"{'TEMPORARY ' * is_temporary}TABLE {'IF NOT EXISTS ' * ignore_if_exists}"
        self.execute_ddl(f"CREATE {keywords}{self.resolve_path(path)} {descriptor._to_ddl()}")

    def create_hidden(self, kind: str, prefix: str, definition: str) -> ObjectIdentifier:
        """Creates a temporary TABLE, VIEW or MODEL that the `list_` methods omit."""
        identifier = ObjectIdentifier(DEFAULT_CATALOG, DEFAULT_DATABASE, self.session.generate_name(prefix))
        self.execute_ddl(f"CREATE TEMPORARY {kind} {identifier} {definition}")
        return identifier

    def drop(self, kind: str, path: str, ignore_if_not_exists: bool = True) -> bool:
        """`kind` may start with TEMPORARY. Returns whether the object existed."""
        identifier = self.resolve_path(path)
        exists = self.get_create_statement(identifier, [kind.removeprefix("TEMPORARY ")]).startswith(f"CREATE {kind}")
        if exists or not kind.startswith("TEMPORARY"):
            self.execute_ddl(f"DROP {kind} {'IF EXISTS ' * ignore_if_not_exists}{identifier}")
        if kind == "TABLE":
            self.table_metadata.pop(str(identifier), None)
        return exists

    def generate_view_name(self) -> str:
        existing_names = self.fetch_column("SHOW TABLES")
        while (name := f"UnnamedTable${self._unnamed_table_count}") in existing_names:
            self._unnamed_table_count += 1
        self._unnamed_table_count += 1
        return name
