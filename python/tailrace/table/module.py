"""Function modules. The only one contains the built-in functions."""

from functools import total_ordering

from tailrace.table._value_object import ValueObject

__all__ = ["HiveModule", "Module", "ModuleEntry"]


class Module:
    def __init__(self, module_type: str = "core") -> None:
        self._type = module_type


class HiveModule(Module):
    """Loading it fails, because Hive's functions are not built in."""

    def __init__(self, hive_version: str | None = None) -> None:
        super().__init__("hive")


@total_ordering
class ModuleEntry(ValueObject):
    def __init__(self, name: str, used: bool) -> None:
        self._name = name
        self._used = used

    def name(self) -> str:
        return self._name

    def used(self) -> bool:
        return self._used

    def __lt__(self, other: ModuleEntry) -> bool:
        return self._name < other._name

    def __repr__(self) -> str:
        return f"ModuleEntry{{name='{self._name}', used={str(self._used).lower()}}}"
