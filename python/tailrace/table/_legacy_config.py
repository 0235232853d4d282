"""The methods of TableConfig that PyFlink 2 removed."""

from abc import ABC, abstractmethod
from datetime import timedelta

from tailrace._core.exceptions import IllegalArgumentError

_MIN_RETENTION_RANGE = timedelta(minutes=5)


class LegacyTableConfig(ABC):
    """As in Flink 1.15, the NULL check and the decimal context are stored and change no query."""

    _checks_null = True
    _decimal_context = (34, "HALF_EVEN")

    @abstractmethod
    def get_idle_state_retention(self) -> timedelta: ...

    @abstractmethod
    def set_idle_state_retention(self, duration: timedelta) -> None: ...

    def set_idle_state_retention_time(self, min_time: timedelta, max_time: timedelta) -> None:
        if (min_time or max_time) and max_time - min_time < _MIN_RETENTION_RANGE:
            raise IllegalArgumentError(f"max_time ({max_time}) must be at least 5 minutes above min_time ({min_time})")
        self.set_idle_state_retention(min_time)

    def get_min_idle_state_retention_time(self) -> int:
        return self.get_idle_state_retention() // timedelta(milliseconds=1)

    def get_max_idle_state_retention_time(self) -> int:
        return self.get_min_idle_state_retention_time() * 3 // 2

    def get_null_check(self) -> bool:
        return self._checks_null

    def set_null_check(self, null_check: bool) -> None:
        if not isinstance(null_check, bool):
            raise TypeError(f"null_check must be a bool, not {null_check!r}")
        self._checks_null = null_check

    def get_decimal_context(self) -> tuple[int, str]:
        return self._decimal_context

    def set_decimal_context(self, precision: int, rounding_mode: str) -> None:
        modes = ("UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN", "UNNECESSARY")
        if rounding_mode not in modes:
            raise ValueError(f"rounding_mode must be one of {modes}, not {rounding_mode!r}")
        self._decimal_context = precision, rounding_mode
