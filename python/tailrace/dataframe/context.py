"""The process-wide TableEnvironment in which frames are created, and its initial settings."""

from typing import Self

from tailrace.common.configuration import Configuration
from tailrace.dataframe._arguments import check_type
from tailrace.table import EnvironmentSettings, StatementSet, StreamTableEnvironment, TableEnvironment

__all__ = [
    "config",
    "create_statement_set",
    "get_or_create_table_environment",
    "get_table_environment",
    "set_table_environment",
]


class _DataFrameConfig:
    """Collects settings until the first frame creates the environment."""

    def __init__(self) -> None:
        self._settings = Configuration()
        self._environment: TableEnvironment | None = None

    def set(self, key: str, value: str) -> Self:
        check_type(key, "key", str)
        check_type(value, "value", str)
        if self._environment is not None:
            raise RuntimeError(
                f"cannot set '{key}': the environment already exists; call config.set before creating a frame, or use "
                "get_table_environment().get_config().set"
            )
        self._settings.set_string(key, value)
        return self

    def get(self, key: str, default: str | None = None) -> str | None:
        check_type(key, "key", str)
        check_type(default, "default", str, type(None))
        if self._environment is not None:
            return self._environment.get_config().get(key, default)
        return self._settings.get_string(key, default)


config = _DataFrameConfig()


def set_table_environment(t_env: TableEnvironment | None) -> None:
    """None makes the next frame create a new environment."""
    if check_type(t_env, "t_env", TableEnvironment, type(None)) is not None and config._settings.key_set():
        raise RuntimeError("the values of config.set would not apply to t_env; set them in its own get_config()")
    config._environment = t_env


def get_table_environment() -> TableEnvironment | None:
    return config._environment


def get_or_create_table_environment() -> TableEnvironment:
    if config._environment is None:
        settings = EnvironmentSettings.from_configuration(config._settings)
        config._environment = StreamTableEnvironment.create(environment_settings=settings)
    return config._environment


def create_statement_set() -> StatementSet:
    return get_or_create_table_environment().create_statement_set()
