"""Start and stop cursors and key ranges of the Pulsar source."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from tailrace.datastream.connectors._pulsar_client import import_pulsar

MessagePosition = tuple[int, int, int]  # Ledger ID, entry ID and batch index.


def get_message_position(message_id: Any) -> MessagePosition:
    return message_id.ledger_id(), message_id.entry_id(), max(message_id.batch_index(), 0)


def _decode_position(message_id: bytes) -> MessagePosition:
    return get_message_position(import_pulsar().MessageId.deserialize(message_id))


@dataclass(frozen=True)
class StartCursor:
    """The start of a new subscription. An existing one resumes from its own position, if that is later."""

    _is_latest: bool = False
    _position: MessagePosition | None = None
    _is_inclusive: bool = True
    _publish_time_ms: int | None = None

    @staticmethod
    def earliest() -> StartCursor:
        return StartCursor()

    default_start_cursor = earliest

    @staticmethod
    def latest() -> StartCursor:
        return StartCursor(_is_latest=True)

    @staticmethod
    def from_message_id(message_id: bytes, inclusive: bool = True) -> StartCursor:
        return StartCursor(_position=_decode_position(message_id), _is_inclusive=inclusive)

    @staticmethod
    def from_publish_time(timestamp: int) -> StartCursor:
        return StartCursor(_publish_time_ms=timestamp)

    from_message_time = from_publish_time

    def _is_after(self, message: Any, position: MessagePosition) -> bool:
        if self._position is not None:
            return position < self._position or (position == self._position and not self._is_inclusive)
        return self._publish_time_ms is not None and message.publish_timestamp() < self._publish_time_ms


@dataclass(frozen=True)
class StopCursor:
    """Each partition ends at its first message that reaches the limit. Only an `after_` cursor includes it."""

    _criterion: Literal["nothing", "end", "id", "event_timestamp", "publish_timestamp"] = "nothing"
    _limit: Any = None
    _is_inclusive: bool = False

    @staticmethod
    def never() -> StopCursor:
        return StopCursor()

    default_stop_cursor = never

    @staticmethod
    def latest() -> StopCursor:
        return StopCursor("end", None, True)

    @staticmethod
    def at_event_time(timestamp: int) -> StopCursor:
        return StopCursor("event_timestamp", timestamp)

    @staticmethod
    def after_event_time(timestamp: int) -> StopCursor:
        return StopCursor("event_timestamp", timestamp, True)

    @staticmethod
    def at_publish_time(timestamp: int) -> StopCursor:
        return StopCursor("publish_timestamp", timestamp)

    @staticmethod
    def after_publish_time(timestamp: int) -> StopCursor:
        return StopCursor("publish_timestamp", timestamp, True)

    @staticmethod
    def at_message_id(message_id: bytes) -> StopCursor:
        return StopCursor("id", _decode_position(message_id))

    @staticmethod
    def after_message_id(message_id: bytes) -> StopCursor:
        return StopCursor("id", _decode_position(message_id), True)

    def _excludes(self, message: Any, position: MessagePosition) -> bool:
        if self._criterion == "nothing":
            return False
        value = position if self._criterion in ("end", "id") else getattr(message, self._criterion)()
        return bool(value > self._limit or (value == self._limit and not self._is_inclusive))

    def _ends_with(self, position: MessagePosition) -> bool:
        return self._criterion in ("end", "id") and position >= self._limit


@dataclass(frozen=True)
class RangeGenerator:
    _keys: frozenset[str] | None = None

    @staticmethod
    def full() -> RangeGenerator:
        return RangeGenerator()

    @staticmethod
    def fixed_key(
        support_null_key: bool = False,
        keys: str | list[str] | None = None,
        key_bytes: bytes | None = None,
        ordering_key_bytes: bytes | None = None,
    ) -> RangeGenerator:
        """Only the messages that have one of these keys. The others are read, and skipped."""
        from base64 import b64encode

        accepted_keys = {keys} if isinstance(keys, str) else set(keys or ())
        accepted_keys |= {""} if support_null_key else set()
        accepted_keys |= {b64encode(key_bytes).decode()} if key_bytes else set()
        accepted_keys |= {ordering_key_bytes.decode()} if ordering_key_bytes else set()
        if not accepted_keys:
            raise ValueError("fixed_key needs a key, or support_null_key")
        return RangeGenerator(frozenset(accepted_keys))

    def _accepts(self, message: Any) -> bool:
        return self._keys is None or (message.ordering_key() or message.partition_key()) in self._keys
