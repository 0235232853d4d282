"""PyFlink's internals and its Java gateway. Any name imports, and all but `get_j_env_configuration` raise when used."""

from typing import Any

from tailrace.common.configuration import Configuration
from tailrace.datastream._unsupported import create_unsupported_class
from tailrace.datastream.stream_execution_environment import StreamExecutionEnvironment


def get_j_env_configuration(j_env: StreamExecutionEnvironment) -> Configuration:
    """For `Configuration(j_configuration=...)`, with which programs change the settings of an environment."""
    return j_env._settings


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return create_unsupported_class(name, "it is internal to PyFlink, or needs a gateway to Java objects")
