"""The configuration of a TableEnvironment."""

from __future__ import annotations

import os
import sys
from datetime import timedelta

from tailrace._core.session import Session
from tailrace.common._settings import get_duration_ms
from tailrace.common.configuration import Configuration
from tailrace.table._legacy_config import LegacyTableConfig
from tailrace.table.sql_dialect import SqlDialect

__all__ = ["TableConfig"]

_ZONE_KEY, _TTL_KEY, _CODE_LENGTH_KEY = (
    "table.local-time-zone",
    "table.exec.state.ttl",
    "table.generated-code.max-length",
)


class _SessionConfiguration(Configuration):
    """A view of the session's settings, so that each change is validated and applied immediately."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._values = session.settings

    def _store(self, key: str, value: str) -> None:
        self._session.set(key, value)

    def _discard(self, key: str) -> None:
        self._session.reset(key)


class TableConfig(LegacyTableConfig):
    def __init__(self, session: Session | None = None) -> None:
        self._configuration = _SessionConfiguration(session or Session())

    @staticmethod
    def get_default() -> TableConfig:
        return TableConfig()

    def get[T](self, key: str, default_value: T) -> str | T:
        return self._configuration.get_string(key, default_value)

    def set(self, key: str, value: str) -> TableConfig:
        self._configuration.set_string(key, value)
        return self

    def get_configuration(self) -> Configuration:
        return self._configuration

    def add_configuration(self, configuration: Configuration) -> None:
        self._configuration.add_all(configuration)

    def to_map(self) -> dict[str, str]:
        return self._configuration.to_dict()

    def get_local_timezone(self) -> str:
        name = self.get(_ZONE_KEY, "default")
        if name != "default":
            return name
        return os.environ.get("TZ") or os.path.realpath("/etc/localtime").partition("zoneinfo/")[2] or "UTC"

    def set_local_timezone(self, timezone_id: str) -> None:
        self.set(_ZONE_KEY, timezone_id)

    def get_idle_state_retention(self) -> timedelta:
        return timedelta(milliseconds=get_duration_ms(self._configuration, _TTL_KEY, 0))

    def set_idle_state_retention(self, duration: timedelta) -> None:
        self.set(_TTL_KEY, f"{duration // timedelta(milliseconds=1)} ms")

    def get_max_generated_code_length(self) -> int:
        return self._configuration.get_integer(_CODE_LENGTH_KEY, 4000)

    def set_max_generated_code_length(self, max_generated_code_length: int) -> None:
        self._configuration.set_integer(_CODE_LENGTH_KEY, max_generated_code_length)

    def get_sql_dialect(self) -> int:
        return SqlDialect.HIVE if self.get("table.sql-dialect", "default").lower() == "hive" else SqlDialect.DEFAULT

    def set_sql_dialect(self, sql_dialect: int) -> None:
        if sql_dialect not in (SqlDialect.DEFAULT, SqlDialect.HIVE):
            raise TypeError(f"sql_dialect must be a SqlDialect, not {sql_dialect!r}")
        self.set("table.sql-dialect", "default" if sql_dialect == SqlDialect.DEFAULT else "hive")

    def get_python_executable(self) -> str:
        return self.get("python.executable", sys.executable)

    def set_python_executable(self, python_exec: str) -> None:
        self.set("python.executable", python_exec)
