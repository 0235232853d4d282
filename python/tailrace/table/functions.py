"""SQL's aggregates as Python classes, which `udaf` accepts. All but Count1AggFunction ignore NULL."""

from collections.abc import Iterable
from decimal import Decimal
from statistics import pvariance
from typing import Any, ClassVar

from tailrace.table.udf import AggregateFunction


class _TotalFunction(AggregateFunction[Any, list[Any]]):
    """The accumulator has the number of values and their sum."""

    _zero: ClassVar[Any] = 0

    def _get_term(self, *args: Any) -> Any:
        return args[0]

    def create_accumulator(self) -> list[Any]:
        return [0, self._zero]

    def accumulate(self, accumulator: list[Any], *args: Any) -> None:
        if (term := self._get_term(*args)) is not None:
            self.merge(accumulator, [[1, term]])

    def retract(self, accumulator: list[Any], *args: Any) -> None:
        if (term := self._get_term(*args)) is not None:
            self.merge(accumulator, [[-1, -term]])

    def merge(self, accumulator: list[Any], accumulators: Iterable[list[Any]]) -> None:
        for count, total in accumulators:
            accumulator[:] = accumulator[0] + count, accumulator[1] + total


class AvgAggFunction(_TotalFunction):
    def get_value(self, accumulator: list[Any]) -> Any:
        return accumulator[1] / accumulator[0] if accumulator[0] else None


class SumAggFunction(_TotalFunction):
    def get_value(self, accumulator: list[Any]) -> Any:
        return accumulator[1] if accumulator[0] else None


class Sum0AggFunction(_TotalFunction):
    def get_value(self, accumulator: list[Any]) -> Any:
        return accumulator[1]


class FloatSum0AggFunction(Sum0AggFunction):
    _zero = 0.0


class DecimalSum0AggFunction(Sum0AggFunction):
    _zero = Decimal(0)


class CountAggFunction(Sum0AggFunction):
    def _get_term(self, *args: Any) -> Any:
        return None if args[0] is None else 1


class Count1AggFunction(Sum0AggFunction):
    def _get_term(self, *args: Any) -> Any:
        return 1


class _ValuesFunction(AggregateFunction[Any, list[Any]]):
    """The accumulator has the values, in the order of arrival."""

    def _reduce(self, values: list[Any]) -> Any:
        raise NotImplementedError

    def create_accumulator(self) -> list[Any]:
        return []

    def accumulate(self, accumulator: list[Any], *args: Any) -> None:
        if args[0] is not None:
            accumulator.append(self._get_item(*args))

    def retract(self, accumulator: list[Any], *args: Any) -> None:
        if (item := self._get_item(*args)) in accumulator:
            accumulator.remove(item)

    def _get_item(self, *args: Any) -> Any:
        return args[0]

    def merge(self, accumulator: list[Any], accumulators: Iterable[list[Any]]) -> None:
        for values in accumulators:
            accumulator += values

    def get_value(self, accumulator: list[Any]) -> Any:
        return self._reduce(accumulator) if accumulator else None


class FirstValueWithRetractAggFunction(_ValuesFunction):
    def _reduce(self, values: list[Any]) -> Any:
        return values[0]


class LastValueWithRetractAggFunction(_ValuesFunction):
    def _reduce(self, values: list[Any]) -> Any:
        return values[-1]


class MaxWithRetractAggFunction(_ValuesFunction):
    def _reduce(self, values: list[Any]) -> Any:
        return max(values)


class MinWithRetractAggFunction(_ValuesFunction):
    def _reduce(self, values: list[Any]) -> Any:
        return min(values)


class WelfordM2AggFunction(_ValuesFunction):
    """The sum of the squared deviations from the mean, or NULL if that is 0."""

    def _reduce(self, values: list[Any]) -> Any:
        return pvariance(map(float, values)) * len(values) or None


class ListAggFunction(_ValuesFunction):
    """The second argument is the separator."""

    def _get_item(self, *args: Any) -> Any:
        return args[0], args[1] if len(args) > 1 else ","

    def _reduce(self, values: list[Any]) -> Any:
        return values[-1][1].join(text for text, _ in values)


def _create_bounded_function(name: str, function_class: type[_ValuesFunction]) -> type:
    """A function that keeps only its result. Without `retract`, a query that needs one keeps the group's rows."""
    reducer = function_class()

    class BoundedFunction(AggregateFunction[Any, list[Any]]):
        def create_accumulator(self) -> list[Any]:
            return []

        def accumulate(self, accumulator: list[Any], *args: Any) -> None:
            self.merge(accumulator, [[] if args[0] is None else [args[0]]])

        def merge(self, accumulator: list[Any], accumulators: Iterable[list[Any]]) -> None:
            reducer.merge(accumulator, accumulators)
            accumulator[:] = [reducer.get_value(accumulator)] if accumulator else []

        def get_value(self, accumulator: list[Any]) -> Any:
            return reducer.get_value(accumulator)

    BoundedFunction.__name__ = BoundedFunction.__qualname__ = name
    return BoundedFunction


FirstValueAggFunction = _create_bounded_function("FirstValueAggFunction", FirstValueWithRetractAggFunction)
LastValueAggFunction = _create_bounded_function("LastValueAggFunction", LastValueWithRetractAggFunction)
MaxAggFunction = _create_bounded_function("MaxAggFunction", MaxWithRetractAggFunction)
MinAggFunction = _create_bounded_function("MinAggFunction", MinWithRetractAggFunction)
IntSum0AggFunction = Sum0AggFunction
SumWithRetractAggFunction = SumAggFunction
ListAggWithRetractAggFunction = ListAggWsWithRetractAggFunction = ListAggFunction
