"""Mixins of `to_sql_type` and `from_sql_type`, which give the values that PyFlink passes to Java. No job uses them."""

import time as clock
from datetime import UTC, date, datetime, time, timedelta, timezone
from typing import Any

_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _get_local_offset() -> timedelta:
    """That of the system's zone at the epoch."""
    return timedelta(seconds=clock.localtime(0).tm_gmtoff)


class Conversion:
    """The identity."""

    def need_conversion(self) -> bool:
        return type(self)._encode is not Conversion._encode

    def to_sql_type(self, obj: Any) -> Any:
        return None if obj is None else self._encode(obj)

    def from_sql_type(self, obj: Any) -> Any:
        return None if obj is None else self._decode(obj)

    def _encode(self, value: Any) -> Any:
        return value

    def _decode(self, encoded: Any) -> Any:
        return encoded


class DateConversion(Conversion):
    """Days since the epoch."""

    def _encode(self, value: date) -> int:
        return value.toordinal() - _EPOCH.toordinal()

    def _decode(self, encoded: int) -> date:
        return date.fromordinal(_EPOCH.toordinal() + encoded)


class DurationConversion(Conversion):
    """Microseconds."""

    def _encode(self, value: timedelta) -> int:
        return value // _MICROSECOND

    def _decode(self, encoded: int) -> timedelta:
        return encoded * _MICROSECOND


class TimeConversion(Conversion):
    """Microseconds since midnight in UTC."""

    def _encode(self, value: time) -> int:
        zone = value.tzinfo or timezone(_get_local_offset())
        return (datetime.combine(_EPOCH, value, zone) - _EPOCH) // _MICROSECOND

    def _decode(self, encoded: int) -> time:
        return (_EPOCH + encoded * _MICROSECOND + _get_local_offset()).time()


def _to_epoch_microseconds(value: datetime) -> int:
    return (value.astimezone(UTC) - _EPOCH) // _MICROSECOND


class TimestampConversion(Conversion):
    """Microseconds since the epoch. A naive value is in the system's zone."""

    def _encode(self, value: datetime) -> int:
        return _to_epoch_microseconds(value)

    def _decode(self, encoded: int) -> datetime:
        return (_EPOCH + encoded * _MICROSECOND).astimezone().replace(tzinfo=None)


class LocalZonedTimestampConversion(TimestampConversion):
    """Adds the offset of the system's zone."""

    def _encode(self, value: datetime) -> int:
        return super()._encode(value) + _get_local_offset() // _MICROSECOND

    def _decode(self, encoded: int) -> datetime:
        return super()._decode(encoded - _get_local_offset() // _MICROSECOND)


class ZonedTimestampConversion(Conversion):
    """The microseconds of the local time, and its offset in seconds."""

    def _encode(self, value: datetime) -> tuple[int, int]:
        offset = (value if value.tzinfo else value.astimezone()).utcoffset() or timedelta()
        return _to_epoch_microseconds(value) + offset // _MICROSECOND, int(offset.total_seconds())

    def _decode(self, encoded: tuple[int, int]) -> datetime:
        return (_EPOCH + encoded[0] * _MICROSECOND).replace(tzinfo=timezone(timedelta(seconds=encoded[1])))
