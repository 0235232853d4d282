"""The initial settings of a TableEnvironment."""

from __future__ import annotations

from enum import Enum

from tailrace.common.configuration import Configuration

__all__ = ["EnvironmentSettings"]

_MODE_KEY, CATALOG_KEY, DATABASE_KEY = (
    "execution.runtime-mode",
    "table.builtin-catalog-name",
    "table.builtin-database-name",
)


class EnvironmentSettings:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration

    @staticmethod
    def new_instance() -> EnvironmentSettings.Builder:
        return EnvironmentSettings.Builder()

    @staticmethod
    def in_streaming_mode() -> EnvironmentSettings:
        return EnvironmentSettings.Builder().in_streaming_mode().build()

    @staticmethod
    def in_batch_mode() -> EnvironmentSettings:
        return EnvironmentSettings.Builder().in_batch_mode().build()

    def get_built_in_catalog_name(self) -> str:
        return self._configuration.get_string(CATALOG_KEY, "default_catalog")

    def get_built_in_database_name(self) -> str:
        return self._configuration.get_string(DATABASE_KEY, "default_database")

    def is_streaming_mode(self) -> bool:
        return self._configuration.get_string(_MODE_KEY, "").upper() != "BATCH"

    def get_configuration(self) -> Configuration:
        return self._configuration

    to_configuration = get_configuration

    @staticmethod
    def from_configuration(config: Configuration) -> EnvironmentSettings:
        return EnvironmentSettings.Builder().with_configuration(config).build()

    class Builder:
        def __init__(self) -> None:
            self._configuration = Configuration()

        def _set(self, key: str, value: str) -> EnvironmentSettings.Builder:
            self._configuration.set_string(key, value)
            return self

        def with_configuration(self, config: Configuration) -> EnvironmentSettings.Builder:
            self._configuration.add_all(config)
            return self

        def in_batch_mode(self) -> EnvironmentSettings.Builder:
            return self._set(_MODE_KEY, "BATCH")

        def in_streaming_mode(self) -> EnvironmentSettings.Builder:
            return self._set(_MODE_KEY, "STREAMING")

        def in_runtime_execution_mode(self, mode: Enum) -> EnvironmentSettings.Builder:
            """`mode` is a RuntimeExecutionMode."""
            return self._set(_MODE_KEY, mode.name)

        def with_built_in_catalog_name(self, built_in_catalog_name: str) -> EnvironmentSettings.Builder:
            return self._set(CATALOG_KEY, built_in_catalog_name)

        def with_built_in_database_name(self, built_in_database_name: str) -> EnvironmentSettings.Builder:
            return self._set(DATABASE_KEY, built_in_database_name)

        def build(self) -> EnvironmentSettings:
            return EnvironmentSettings(Configuration(self._configuration))
