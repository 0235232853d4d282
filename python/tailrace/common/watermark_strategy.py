"""Timestamp assignment and watermark generation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tailrace._core.exceptions import IllegalArgumentError
from tailrace.common.time import DurationLike, to_ms

__all__ = ["TimestampAssigner", "WatermarkStrategy"]


class TimestampAssigner(ABC):
    @abstractmethod
    def extract_timestamp(self, value: Any, record_timestamp: int) -> int:
        """Returns milliseconds since 1970. `record_timestamp` is the record's current timestamp."""


@dataclass(eq=False, repr=False)
class WatermarkStrategy:
    _delay_ms: int | None  # None for no watermarks.
    _assigner: TimestampAssigner | Callable[[Any, int], int] | None = None
    _idle_timeout_ms: int = 0
    _alignment: tuple[str, int] | None = None  # The group, and the maximum drift in milliseconds.

    @staticmethod
    def for_monotonous_timestamps() -> WatermarkStrategy:
        return WatermarkStrategy(0)

    @staticmethod
    def for_bounded_out_of_orderness(max_out_of_orderness: DurationLike) -> WatermarkStrategy:
        if to_ms(max_out_of_orderness) < 0:
            raise IllegalArgumentError(f"max_out_of_orderness must be at least 0, not {max_out_of_orderness}")
        return WatermarkStrategy(to_ms(max_out_of_orderness))

    @staticmethod
    def no_watermarks() -> WatermarkStrategy:
        return WatermarkStrategy(None)

    def with_timestamp_assigner(
        self, timestamp_assigner: TimestampAssigner | Callable[[Any, int], int]
    ) -> WatermarkStrategy:
        return replace(self, _assigner=timestamp_assigner)

    def with_idleness(self, idle_timeout: DurationLike) -> WatermarkStrategy:
        if to_ms(idle_timeout) <= 0:
            raise IllegalArgumentError(f"idle_timeout must be greater than 0, not {idle_timeout}")
        return replace(self, _idle_timeout_ms=to_ms(idle_timeout))

    def with_watermark_alignment(
        self,
        watermark_group: str,
        max_allowed_watermark_drift: DurationLike,
        update_interval: DurationLike | None = None,
    ) -> WatermarkStrategy:
        return replace(self, _alignment=(watermark_group, to_ms(max_allowed_watermark_drift)))
