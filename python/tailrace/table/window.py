"""Group windows and over windows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from tailrace.table._legacy_expressions import Field, to_expression, to_expressions
from tailrace.table._node import Scope
from tailrace.table._over_frames import render_over_definition
from tailrace.table.expression import Expression
from tailrace.util.exceptions import ValidationException

__all__ = ["GroupWindow", "Over", "OverWindow", "Session", "Slide", "Tumble"]


@dataclass(frozen=True, eq=False)
class GroupWindow:
    """An immutable, possibly incomplete window definition. Each method returns a new one."""

    _function: str
    _size: Expression[Any]
    _slide: Expression[Any] | None = None
    _time: Expression[Any] | None = None
    _name: str | None = None

    def every(self, slide: Field) -> GroupWindow:
        if self._function != "HOP":
            raise ValidationException("only a Slide window takes every()")
        return replace(self, _slide=to_expression(slide))

    def on(self, time_field: Field) -> GroupWindow:
        return replace(self, _time=to_expression(time_field))

    def alias(self, alias: str) -> GroupWindow:
        return replace(self, _name=alias)

    def _validate(self) -> Expression[Any]:
        if self._time is None or self._name is None or (self._function == "HOP" and self._slide is None):
            raise ValidationException("a window needs on() and alias(), and a Slide needs every() before them")
        return self._time

    def _render_call(self, scope: Scope, suffix: str = "") -> str:
        arguments = [argument for argument in (self._validate(), self._slide, self._size) if argument is not None]
        return f"{self._function}{suffix}({scope.render_list(arguments)})"


class Tumble:
    @classmethod
    def over(cls, size: Field) -> GroupWindow:
        return GroupWindow("TUMBLE", to_expression(size))


class Slide:
    @classmethod
    def over(cls, size: Field) -> GroupWindow:
        return GroupWindow("HOP", to_expression(size))


class Session:
    @classmethod
    def with_gap(cls, gap: Field) -> GroupWindow:
        return GroupWindow("SESSION", to_expression(gap))


@dataclass(frozen=True, eq=False)
class OverWindow:
    _keys: tuple[Expression[Any], ...] = ()
    _order: Expression[Any] | None = None
    _preceding: Expression[Any] | None = None
    _following: Expression[Any] | None = None
    _name: str | None = None

    def order_by(self, order_by: Field) -> OverWindow:
        return replace(self, _order=to_expression(order_by))

    def preceding(self, preceding: Field) -> OverWindow:
        return replace(self, _preceding=to_expression(preceding))

    def following(self, following: Field) -> OverWindow:
        return replace(self, _following=to_expression(following))

    def alias(self, alias: str) -> OverWindow:
        return replace(self, _name=alias)

    def _render_definition(self, scope: Scope) -> tuple[str, str]:
        if self._order is None or self._name is None:
            raise ValidationException("an over window needs order_by() and alias()")
        return self._name, render_over_definition(scope, self._keys, self._order, self._preceding, self._following)


class Over:
    @classmethod
    def order_by(cls, order_by: Field) -> OverWindow:
        return OverWindow(_order=to_expression(order_by))

    @classmethod
    def partition_by(cls, *partition_by: Field) -> OverWindow:
        return OverWindow(tuple(to_expressions(partition_by)))


# PyFlink has a class for each incomplete definition.
SessionWithGap = SessionWithGapOnTime = TumbleWithSize = TumbleWithSizeOnTime = GroupWindow
SlideWithSize = SlideWithSizeAndSlide = SlideWithSizeAndSlideOnTime = GroupWindow
OverWindowPartitioned = OverWindowPartitionedOrdered = OverWindowPartitionedOrderedPreceding = OverWindow
