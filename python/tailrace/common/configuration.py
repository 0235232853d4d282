"""Key-value configuration."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from tailrace._core.exceptions import IllegalArgumentError
from tailrace._core.sql import format_option_value

__all__ = ["Configuration"]


def _parse_boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(text)
    return text.lower() == "true"


class Configuration:
    """Stores every value as a string."""

    def __init__(self, other: Configuration | None = None, j_configuration: Configuration | None = None) -> None:
        """A copy of `other`, or a view of `j_configuration`."""
        self._values: dict[str, str] = dict(other._values) if other is not None else {}
        if j_configuration is not None:
            vars(self).update(_values=j_configuration._values, _store=j_configuration._store)
            vars(self).update(_discard=j_configuration._discard)

    @classmethod
    def from_dict(cls, map: Mapping[str, Any]) -> Configuration:
        configuration = Configuration()
        for key, value in map.items():
            configuration.set_string(key, value)
        return configuration

    # All mutations use these two methods, so that a subclass can forward them to a session.
    def _store(self, key: str, value: str) -> None:
        self._values[key] = value

    def _discard(self, key: str) -> None:
        del self._values[key]

    def _get_parsed[T](self, key: str, default_value: T, parse: Callable[[str], T], type_description: str) -> T:
        if key not in self._values:
            return default_value
        try:
            return parse(self._values[key].strip())
        except ValueError:
            raise IllegalArgumentError(
                f"the value of '{key}' is not {type_description}; read it with get_string"
            ) from None

    def get_string[T](self, key: str, default_value: T) -> str | T:
        return self._values.get(key, default_value)

    def set_string(self, key: str, value: str) -> Configuration:
        if key is None or value is None:
            raise TypeError(f"a setting needs a key and a value, but got key {key!r} and value {value!r}")
        self._store(key, format_option_value(value))
        return self

    def get_integer(self, key: str, default_value: int) -> int:
        return self._get_parsed(key, default_value, int, "an integer")

    def set_integer(self, key: str, value: int) -> Configuration:
        return self.set_string(key, str(int(value)))

    def get_boolean(self, key: str, default_value: bool) -> bool:
        return self._get_parsed(key, default_value, _parse_boolean, "true or false")

    def set_boolean(self, key: str, value: bool) -> Configuration:
        return self.set_string(key, "true" if value else "false")

    def get_float(self, key: str, default_value: float) -> float:
        return self._get_parsed(key, default_value, float, "a number")

    def set_float(self, key: str, value: float) -> Configuration:
        return self.set_string(key, repr(float(value)))

    def get_bytearray(self, key: str, default_value: bytearray) -> bytearray:
        import base64  # Few programs need it.

        return self._get_parsed(
            key, default_value, lambda text: bytearray(base64.b64decode(text, validate=True)), "bytes"
        )

    def set_bytearray(self, key: str, value: bytearray) -> Configuration:
        import base64

        return self.set_string(key, base64.b64encode(value).decode())

    @staticmethod
    def parse_list_value(value: str) -> list[str]:
        """The items of `a;b` or of `['a', 'b']`."""
        match = re.fullmatch(r"\s*\[(.*)\]\s*", value, re.DOTALL)
        if not match:
            return value.split(";") if value else []
        items = re.findall(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,]+))\s*,?""", match[1].strip())
        return [single or double or bare.strip() for single, double, bare in items]

    def key_set(self) -> set[str]:
        return set(self._values)

    def contains_key(self, key: str) -> bool:
        return key in self._values

    def to_dict(self) -> dict[str, str]:
        return dict(self._values)

    def add_all_to_dict(self, target_dict: dict[str, str]) -> None:
        target_dict.update(self._values)

    def add_all(self, other: Configuration, prefix: str | None = None) -> Configuration:
        for key, value in other.to_dict().items():
            self._store((prefix or "") + key, value)
        return self

    def remove_config(self, key: str) -> bool:
        if key not in self._values:
            return False
        self._discard(key)
        return True

    def __deepcopy__(self, memodict: object = None) -> Configuration:
        return Configuration(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Configuration) and self._values == other._values

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))

    def __str__(self) -> str:
        return "{" + ", ".join(f"{key}={value}" for key, value in self._values.items()) + "}"
