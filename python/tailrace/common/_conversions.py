"""The conversions between Python values and SQL values that the extension module delegates to Python."""

import operator
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any, NoReturn

from tailrace.common.time import Instant
from tailrace.common.types import ROW_KINDS, Row

__all__ = ["ROW_KINDS", "Decimal", "Row", "timedelta"]

EPOCH = datetime(1970, 1, 1)
ROW_SLOTS = ("_values", "_fields", "_row_kind")
_UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

to_date = date.fromordinal


def to_time(milliseconds: int) -> time:
    return (EPOCH + milliseconds * _MILLISECOND).time()


def to_instant(seconds: int, microseconds: int, zone: tzinfo | None, is_aware: int) -> datetime:
    instant = (_UTC_EPOCH + timedelta(0, seconds, microseconds)).astimezone(zone)
    return instant if zone or is_aware else instant.replace(tzinfo=None)


def to_uuid(data: bytes) -> object:
    import uuid

    return uuid.UUID(bytes=data)


def from_json(text: str) -> Any:
    import json

    return json.loads(text)


def raise_conversion_error(error_class: type[Exception], value: object, sql_type: str) -> NoReturn:
    description = "None" if value is None else f"the {type(value).__name__} {reprlib.repr(value)}"
    raise error_class(f"{description} does not fit the type {sql_type}; convert the value, or declare another type")


def _convert_integer(value: Any) -> Any:
    if hasattr(value, "__index__"):
        return operator.index(value)
    return int(value) if isinstance(value, float | Decimal) and value == int(value) else NotImplemented


def _convert_boolean(value: Any) -> Any:
    return bool(value) if isinstance(value, int) else NotImplemented


def _convert_float(value: Any) -> Any:
    return float(value) if hasattr(value, "__float__") else NotImplemented


def _convert_decimal(value: Any) -> Any:
    return str(value) if isinstance(value, Decimal | int | float) else NotImplemented


def _convert_bytes(value: Any) -> Any:
    return bytes(value) if isinstance(value, bytes | bytearray | memoryview) else NotImplemented


def _convert_uuid(value: Any) -> Any:
    import uuid

    return value.bytes if isinstance(value, uuid.UUID) else _convert_bytes(value)


def _convert_variant(value: Any) -> Any:
    import json

    try:
        return json.dumps(value).encode()
    except TypeError:
        return NotImplemented


def _convert_date(value: Any) -> Any:
    return value.toordinal() - EPOCH.toordinal() if isinstance(value, date) else NotImplemented


def _convert_time(value: Any) -> Any:
    if not isinstance(value, time):
        return NotImplemented
    return (datetime.combine(EPOCH, value, None) - EPOCH) // _MILLISECOND


def _convert_interval(value: Any) -> Any:
    return value // _MILLISECOND if isinstance(value, timedelta) else NotImplemented


def _convert_timestamp(value: Any, is_instant: bool, zone: tzinfo | None) -> Any:
    if isinstance(value, Instant):
        return value.seconds, value.nanos
    if not isinstance(value, datetime):
        return NotImplemented
    if not is_instant:
        since_epoch = value.replace(tzinfo=None) - EPOCH
    elif value.tzinfo is None:
        since_epoch = (value.replace(tzinfo=zone) if zone else datetime.astimezone(value)) - _UTC_EPOCH
    else:
        since_epoch = value - _UTC_EPOCH
    return since_epoch.days * 86400 + since_epoch.seconds, since_epoch.microseconds * 1000 + getattr(
        value, "nanosecond", 0
    )


# By tailrace_kind.
_TIMESTAMP, _TIMESTAMP_LTZ = 13, 14
_CONVERTERS: dict[int, Callable[[Any], Any]] = {
    1: _convert_boolean,
    **dict.fromkeys((2, 3, 4, 5, 15), _convert_integer),
    6: _convert_decimal,
    7: _convert_float,
    8: _convert_float,
    9: lambda value: value if isinstance(value, str) else NotImplemented,
    10: _convert_bytes,
    11: _convert_date,
    12: _convert_time,
    16: _convert_interval,
    21: _convert_uuid,
    22: _convert_variant,
    23: _convert_bytes,
}


def to_native(kind: int, value: Any, zone: tzinfo | None) -> Any:
    """The value in the representation that the extension module accepts for this tailrace_kind; None for NULL; or
    NotImplemented."""
    module_name = type(value).__module__
    if module_name == "numpy" and hasattr(value, "item") and not getattr(value, "shape", ()):
        value = (value.astype("datetime64[us]") if type(value).__name__ == "datetime64" else value).item()
    if value is None or (module_name.startswith("pandas") and type(value).__name__ in ("NAType", "NaTType")):
        return None
    if kind in (_TIMESTAMP, _TIMESTAMP_LTZ):
        return _convert_timestamp(value, kind == _TIMESTAMP_LTZ, zone)
    return _CONVERTERS[kind](value) if kind in _CONVERTERS else NotImplemented


def to_fields(value: Any, names: list[str]) -> Any:
    """A row's values in the order of `names`. A Row with other field names is matched by position."""
    if isinstance(value, Row):
        return value.get_fields_by_names(names) if set(value._fields or ()) >= set(names) else value._values
    if isinstance(value, Mapping):
        return [value.get(name) for name in names]
    if hasattr(value, "__dict__") and all(hasattr(value, name) for name in names):
        return [getattr(value, name) for name in names]
    return NotImplemented


def to_entries(value: Any, is_multiset: bool) -> Any:
    if not isinstance(value, Mapping):
        if not isinstance(value, Iterable) or isinstance(value, str | bytes):
            return NotImplemented
        value = Counter(value) if is_multiset else dict(value)
    return list(value), list(value.values())
