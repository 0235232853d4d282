"""Retry limits and backoff for asynchronous calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from tailrace._core.exceptions import ValueAssertionError

__all__ = ["ExponentialBackoffDelayRetryStrategy", "FixedDelayRetryStrategy", "NoRetryStrategy", "RetryPredicate"]


ResultPredicate = Callable[[list[Any]], bool] | None
ExceptionPredicate = Callable[[Exception], bool] | None


class AsyncRetryPredicate[OUT](ABC):
    @abstractmethod
    def result_predicate(self) -> ResultPredicate: ...

    @abstractmethod
    def exception_predicate(self) -> ExceptionPredicate: ...


class AsyncRetryStrategy[OUT](ABC):
    @abstractmethod
    def can_retry(self, current_attempts: int) -> bool: ...

    @abstractmethod
    def get_backoff_time_millis(self, current_attempts: int) -> int: ...

    @abstractmethod
    def get_retry_predicate(self) -> AsyncRetryPredicate[OUT]: ...

    @staticmethod
    def no_restart() -> AsyncRetryStrategy[Any]:
        return NoRetryStrategy()

    @staticmethod
    def fixed_delay(
        max_attempts: int,
        backoff_time_millis: int,
        result_predicate: ResultPredicate,
        exception_predicate: ExceptionPredicate,
    ) -> AsyncRetryStrategy[Any]:
        return FixedDelayRetryStrategy(max_attempts, backoff_time_millis, result_predicate, exception_predicate)

    @staticmethod
    def exponential_backoff(
        max_attempts: int,
        initial_delay: int,
        max_retry_delay: int,
        multiplier: float,
        result_predicate: ResultPredicate,
        exception_predicate: ExceptionPredicate,
    ) -> AsyncRetryStrategy[Any]:
        return ExponentialBackoffDelayRetryStrategy(
            max_attempts, initial_delay, max_retry_delay, multiplier, result_predicate, exception_predicate
        )


class RetryPredicate(AsyncRetryPredicate[Any]):
    def __init__(self, result_predicate: ResultPredicate, exception_predicate: ExceptionPredicate) -> None:
        self._result_predicate = result_predicate
        self._exception_predicate = exception_predicate

    def result_predicate(self) -> ResultPredicate:
        return self._result_predicate

    def exception_predicate(self) -> ExceptionPredicate:
        return self._exception_predicate


class ExponentialBackoffDelayRetryStrategy(AsyncRetryStrategy[Any]):
    def __init__(
        self,
        max_attempts: int,
        initial_delay: int,
        max_retry_delay: int,
        multiplier: float,
        result_predicate: ResultPredicate,
        exception_predicate: ExceptionPredicate,
    ) -> None:
        if min(max_attempts, initial_delay, max_retry_delay, multiplier) < 0:
            raise ValueAssertionError("the attempts, delays and multiplier of a retry strategy cannot be negative")
        self._max_retries = max_attempts
        self._initial_delay_ms, self._max_delay_ms, self._multiplier = initial_delay, max_retry_delay, multiplier
        self._predicate = RetryPredicate(result_predicate, exception_predicate)

    def can_retry(self, current_attempts: int) -> bool:
        return current_attempts <= self._max_retries

    def get_backoff_time_millis(self, current_attempts: int) -> int:
        try:
            return int(
                min(self._initial_delay_ms * self._multiplier ** max(current_attempts - 1, 0), self._max_delay_ms)
            )
        except OverflowError:
            return self._max_delay_ms

    def get_retry_predicate(self) -> AsyncRetryPredicate[Any]:
        return self._predicate


class FixedDelayRetryStrategy(ExponentialBackoffDelayRetryStrategy):
    def __init__(
        self,
        max_attempts: int,
        backoff_time_millis: int,
        result_predicate: ResultPredicate,
        exception_predicate: ExceptionPredicate,
    ) -> None:
        super().__init__(
            max_attempts, backoff_time_millis, backoff_time_millis, 1, result_predicate, exception_predicate
        )


class NoRetryStrategy(FixedDelayRetryStrategy):
    def __init__(self) -> None:
        super().__init__(0, 0, None, None)
