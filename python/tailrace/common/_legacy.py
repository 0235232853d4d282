"""The methods of ExecutionConfig that PyFlink 2 removed, and support for parameters that it renamed."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

from tailrace.common.configuration import Configuration
from tailrace.common.execution_mode import ExecutionMode
from tailrace.common.input_dependency_constraint import InputDependencyConstraint

if TYPE_CHECKING:
    from tailrace.common.restart_strategy import RestartStrategyConfiguration


def accept_legacy_keyword[**P, R](legacy_name: str, name: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            if legacy_name in keywords and name not in keywords:
                keywords[name] = keywords.pop(legacy_name)
            return function(*arguments, **keywords)

        return call

    return decorate


class LegacyExecutionConfig:
    """Only the restart strategy changes a job. The other values are about Java objects, and are only stored."""

    def __init__(self, settings: Configuration) -> None:
        self._settings = settings
        self._restart_strategy: RestartStrategyConfiguration | None = None
        self._execution_mode = ExecutionMode.PIPELINED
        self._input_constraint = InputDependencyConstraint.ANY
        self._default_serializers: dict[str, str] = {}
        self._serializers: dict[str, str] = {}
        self._kryo_types: list[str] = []
        self._pojo_types: list[str] = []
        self._registers_types = True

    def set_restart_strategy(self, restart_strategy_configuration: RestartStrategyConfiguration) -> Self:
        for key in self.get_restart_strategy()._get_settings():
            self._settings.remove_config(key)
        self._settings.add_all(Configuration.from_dict(restart_strategy_configuration._get_settings()))
        self._restart_strategy = restart_strategy_configuration
        return self

    def get_restart_strategy(self) -> RestartStrategyConfiguration:
        from tailrace.common.restart_strategy import RestartStrategies  # Importing it is slow.

        return self._restart_strategy or RestartStrategies.fall_back_restart()

    def set_execution_mode(self, execution_mode: ExecutionMode) -> Self:
        self._execution_mode = execution_mode
        return self

    def get_execution_mode(self) -> ExecutionMode:
        return self._execution_mode

    def set_default_input_dependency_constraint(self, input_dependency_constraint: InputDependencyConstraint) -> Self:
        self._input_constraint = input_dependency_constraint
        return self

    def get_default_input_dependency_constraint(self) -> InputDependencyConstraint:
        return self._input_constraint

    def add_default_kryo_serializer(self, type_class_name: str, serializer_class_name: str) -> Self:
        self._default_serializers[type_class_name] = serializer_class_name
        return self

    def get_default_kryo_serializer_classes(self) -> dict[str, str]:
        return dict(self._default_serializers)

    def register_type_with_kryo_serializer(self, type_class_name: str, serializer_class_name: str) -> Self:
        self._serializers[type_class_name] = serializer_class_name
        return self

    def get_registered_types_with_kryo_serializer_classes(self) -> dict[str, str]:
        return dict(self._serializers)

    def register_kryo_type(self, type_class_name: str) -> Self:
        self._kryo_types.append(type_class_name)
        return self

    def get_registered_kryo_types(self) -> list[str]:
        return list(self._kryo_types)

    def register_pojo_type(self, type_class_name: str) -> Self:
        self._pojo_types.append(type_class_name)
        return self

    def get_registered_pojo_types(self) -> list[str]:
        return list(self._pojo_types)

    def disable_auto_type_registration(self) -> Self:
        self._registers_types = False
        return self

    def is_auto_type_registration_disabled(self) -> bool:
        return not self._registers_types
