"""The bounds of a frame, for the `rows` and `range` of `Expression.over`."""

from datetime import timedelta

from tailrace.table._over_frames import FrameBoundary

__all__ = ["FrameBoundary", "following", "preceding"]


def preceding(value: int | str | timedelta) -> FrameBoundary:
    return FrameBoundary("preceding", value)


def following(value: int | str | timedelta) -> FrameBoundary:
    return FrameBoundary("following", value)
